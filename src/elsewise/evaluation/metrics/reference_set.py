"""The rows that counterfactuals are compared with: real ones that meet their target, or samples from the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.memo import Memo, once
from elsewise.core.targets import Change
from elsewise.core.text import class_name, counted, prediction_range
from elsewise.data.neighbours.mixed import MixedKDTree
from elsewise.evaluation.metrics.inputs import DoesNotApply, FeatureSpace, MetricInputs
from elsewise.models.goal import Goal

OUTLIER_ROWS = 50_000
BASELINE_ROWS = 500
FEWEST_ROWS = 21
MOST_RANGES = 5  # for metrics that fit a model to each


class OutlierFactor:
    """The index's rows must be distinct. A row's neighbours are found when first needed, and kept."""

    def __init__(self, index: MixedKDTree, neighbours: int) -> None:
        self.index = index
        size = len(index.points)
        self.neighbours = min(neighbours, size - 1)
        self._gaps, self._near = np.zeros((size, self.neighbours)), np.full((size, self.neighbours), -1, np.int32)

    def score(self, points: Array, own: Array) -> Array:
        """About 1 among the rows, and more where they are sparser than round the point's neighbours."""
        return self._factor(*self.index.nearest(points, self.neighbours, own))

    @cached_property
    def own_scores(self) -> Array:
        return self._factor(*self._around(np.arange(len(self._near))))

    def _factor(self, gaps: Array, near: Array) -> Array:
        rows, place = np.unique(near, return_inverse=True)
        densities = self._density(*self._around(rows))
        return densities[place.reshape(near.shape)].mean(axis=1) / self._density(gaps, near)

    def _density(self, gaps: Array, near: Array) -> Array:
        self._around(np.unique(near))
        return 1 / (np.maximum(gaps, self._gaps[near, -1]).mean(axis=1) + 1e-10)

    def _around(self, rows: Array) -> tuple[Array, Array]:
        new = rows[self._near[rows, 0] < 0]
        self._gaps[new], self._near[new] = self.index.nearest(self.index.points[new], self.neighbours, new)
        return self._gaps[rows], self._near[rows]


class ReferenceSet(Memo):
    """`codes` are in random order, so the first few are a fair sample. What is fitted to them is kept."""

    def __init__(self, codes: Array, space: FeatureSpace, origin: str = "") -> None:
        self.codes, self.space, self.origin = codes, space, origin

    @once
    def index(self, norm: int) -> MixedKDTree:
        return MixedKDTree(self.space.standard(self.codes), self.space.categorical, norm)

    @once
    def outlier_factor(self, neighbours: int, gower: bool) -> OutlierFactor:
        codes = self.codes[self.distinct[0]]
        if len(codes) < 2:
            raise DoesNotApply("The rows that meet the target are all the same, so they have no density.")
        points = self.space.by_range(codes) if gower else self.space.standard(codes)
        return OutlierFactor(MixedKDTree(points, self.space.categorical, 1 if gower else 2), neighbours)

    @cached_property
    def distinct(self) -> tuple[Array, Array]:
        """The positions of the distinct rows, and for each row its place among them; -1 if a copy stands in for it."""
        points = self.space.standard(self.codes[:OUTLIER_ROWS])
        _, first, copies = np.unique(points, axis=0, return_index=True, return_counts=True)
        place = np.full(len(self.codes), -1)
        place[first[copies == 1]] = np.flatnonzero(copies == 1)
        return first, place


@dataclass(frozen=True, eq=False)
class TargetGroup:
    """A metric scores `codes`: the counterfactuals at `lines` of the inputs, then the baseline's real rows."""

    inputs: MetricInputs
    lines: Array
    targets: int  # how many groups there are

    @cached_property
    def goal(self) -> Goal:
        return self.inputs.problem.goal.take(self.inputs.owner[self.lines[:1]])

    @property
    def wording(self) -> str:
        if self.goal.predictor.is_regressor:
            return prediction_range(self.goal.low[0], self.goal.high[0])
        return class_name(self.goal.classes(0))

    @property
    def key(self) -> tuple[bytes, float, float]:
        return self.goal.wanted[0].tobytes(), float(self.goal.low[0]), float(self.goal.high[0])

    @cached_property
    def members(self) -> Array:
        """The positions in the data, in random order, of the rows whose labels meet the target."""
        reference, goal = self.inputs.problem.reference, self.goal
        if not goal.predictor.is_regressor:
            return class_members(self.inputs, np.flatnonzero(goal.wanted[0]))
        labels = reference.labels[reference.shuffled]
        miss = np.maximum(np.maximum(goal.low - labels, labels - goal.high), 0)
        fewest = max(FEWEST_ROWS, self.inputs.settings.lof_neighbors + 1)
        if isinstance(goal.target, Change) and (miss == 0).sum() < fewest:
            self.inputs.notes["reference rows"] = (
                f"Where a row's own range holds fewer than {fewest} rows of the data, "
                f"the {fewest} with the nearest outcomes stand in."
            )
            return reference.shuffled[np.sort(np.argsort(miss, kind="stable")[:fewest])]
        return reference.shuffled[miss == 0]

    def require_real_rows(self, count: int, what: str) -> None:
        if len(self.members) < count:
            source = "`labels`" if self.inputs.problem.reference.has_labels else "the model's predictions"
            raise InputError(
                f"Too few target-class rows: by {source}, the data has {counted(len(self.members), 'row')} with "
                f"{self.wording}, and {what} needs {count}.",
                "Give more such rows, or name only metrics that need none, such as 'validity' and 'gower'.",
            )

    @cached_property
    def real_rows(self) -> ReferenceSet:
        reference, space = self.inputs.problem.reference, self.inputs.space
        self.require_real_rows(2, "a comparison with real rows")
        if not space.measured.any():
            raise DoesNotApply("The data has only dates and IDs.")
        if isinstance(self.goal.target, Change):  # every row has its own, and keeping them all would fill the memory
            return ReferenceSet(reference.codes[self.members], space)
        return reference.fitted(
            (ReferenceSet, self.key, space.key), lambda: ReferenceSet(reference.codes[self.members], space)
        )

    @property
    def held_out(self) -> int:
        """How many of the first real rows no autoencoder is trained on: a fifth, but enough for a mean."""
        size = len(self.real_rows.codes)
        return min(BASELINE_ROWS, max(size // 5, min(20, size // 2)))

    @cached_property
    def baseline_size(self) -> int:
        """Each target has a share of the baseline like its share of the counterfactuals."""
        return int(np.ceil(self.held_out * len(self.lines) / len(self.inputs.codes)))

    @cached_property
    def codes(self) -> Array:
        return np.vstack([self.inputs.codes[self.lines], self.real_rows.codes[: self.baseline_size]])

    @cached_property
    def own(self) -> Array:
        """For each line of `codes`, its position among the real rows; -1 for a counterfactual."""
        return np.concatenate([np.full(len(self.lines), -1), np.arange(self.baseline_size)])

    @cached_property
    def paired(self) -> Array:
        """For each line of `codes`, a line of the inputs. A real row borrows a counterfactual's changed features."""
        spread = np.linspace(0, len(self.lines), self.baseline_size, endpoint=False).astype(np.intp)
        return np.concatenate([self.lines, self.lines[spread]])

    def require_shared_target(self) -> None:
        if self.goal.predictor.is_regressor and self.targets > MOST_RANGES:
            raise DoesNotApply(
                f"It needs a fit for each target, and a Change gives these rows {self.targets:,} different ranges. "
                "Give one Range as the target.",
            )


def class_members(inputs: MetricInputs, positions: Array | int) -> Array:
    reference = inputs.problem.reference
    return reference.shuffled[np.isin(reference.labels[reference.shuffled], positions)]


def target_groups(inputs: MetricInputs) -> Iterator[TargetGroup]:
    goal = inputs.problem.goal
    targets = np.column_stack([goal.wanted[:, ::-1], goal.low, goal.high])[inputs.owner]
    _, which, sizes = np.unique(targets, axis=0, return_inverse=True, return_counts=True)
    for lines in np.split(np.argsort(which.ravel(), kind="stable"), np.cumsum(sizes)[:-1]):
        yield TargetGroup(inputs, lines, len(sizes))
