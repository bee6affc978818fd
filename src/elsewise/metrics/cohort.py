"""Counterfactuals that share a target, together with real rows that meet it and are scored beside them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.targets import Change
from elsewise.core.text import class_name, counted
from elsewise.metrics.audit import Audit, DoesNotApply
from elsewise.metrics.crowd import Crowd
from elsewise.models.goal import Goal

BASELINE_ROWS = 500
FEWEST_ROWS = 21
MOST_RANGES = 5  # for metrics that fit a model to each


@dataclass(frozen=True, eq=False)
class Cohort:
    """A metric scores `codes`: the counterfactuals at `lines` of the audit, then the first `real` rows of `peers`."""

    audit: Audit
    lines: Array
    targets: int  # how many cohorts the audit has

    @cached_property
    def goal(self) -> Goal:
        return self.audit.problem.goal.take(self.audit.owner[self.lines[:1]])

    @property
    def wording(self) -> str:
        predictor = self.goal.predictor
        return self.goal.wording(0) if predictor.is_regressor else class_name(predictor.classes[self.goal.position[0]])

    @property
    def key(self) -> tuple[float, ...]:
        return int(self.goal.position[0]), float(self.goal.low[0]), float(self.goal.high[0])

    @cached_property
    def members(self) -> Array:
        """The positions in the data, in random order, of the rows whose labels meet the target."""
        reference, goal = self.audit.problem.reference, self.goal
        if not goal.predictor.is_regressor:
            return class_members(self.audit, goal.position[0])
        labels = reference.labels[reference.shuffled]
        miss = np.maximum(np.maximum(goal.low - labels, labels - goal.high), 0)
        fewest = max(FEWEST_ROWS, self.audit.settings.lof_neighbors + 1)
        if isinstance(goal.target, Change) and (miss == 0).sum() < fewest:
            self.audit.notes["reference rows"] = (
                f"Where a row's own range holds fewer than {fewest} rows of the data, "
                f"the {fewest} with the nearest outcomes stand in."
            )
            return reference.shuffled[np.sort(np.argsort(miss, kind="stable")[:fewest])]
        return reference.shuffled[miss == 0]

    def require_peers(self, count: int, what: str) -> None:
        if len(self.members) < count:
            source = "`labels`" if self.audit.problem.reference.has_labels else "the model's predictions"
            raise InputError(
                f"Too few target-class rows: by {source}, the data has {counted(len(self.members), 'row')} with "
                f"{self.wording}, and {what} needs {count}.",
                "Give more such rows, or name only metrics that need none, such as 'validity' and 'gower'.",
            )

    @cached_property
    def peers(self) -> Crowd:
        reference, space = self.audit.problem.reference, self.audit.space
        self.require_peers(2, "a comparison with real rows")
        if not space.measured.any():
            raise DoesNotApply("The data has only dates and IDs.")
        if isinstance(self.goal.target, Change):  # every row has its own, and keeping them all would fill the memory
            return Crowd(reference.codes[self.members], space)
        return reference.fitted(("peers", self.key, space.key), lambda: Crowd(reference.codes[self.members], space))

    @property
    def held_out(self) -> int:
        """How many of the first peers no autoencoder is trained on: a fifth, but enough for a mean."""
        size = len(self.peers.codes)
        return min(BASELINE_ROWS, max(size // 5, min(20, size // 2)))

    @cached_property
    def real(self) -> int:
        """Each target has a share of the baseline like its share of the counterfactuals."""
        return int(np.ceil(self.held_out * len(self.lines) / len(self.audit.codes)))

    @cached_property
    def codes(self) -> Array:
        return np.vstack([self.audit.codes[self.lines], self.peers.codes[: self.real]])

    @cached_property
    def own(self) -> Array:
        """For each line of `codes`, its position among the peers; -1 for a counterfactual."""
        return np.concatenate([np.full(len(self.lines), -1), np.arange(self.real)])

    @cached_property
    def like(self) -> Array:
        """For each line of `codes`, a line of the audit. A real row borrows a counterfactual's changed features."""
        spread = np.linspace(0, len(self.lines), self.real, endpoint=False).astype(np.intp)
        return np.concatenate([self.lines, self.lines[spread]])

    def require_shared_target(self) -> None:
        if self.goal.predictor.is_regressor and self.targets > MOST_RANGES:
            raise DoesNotApply(
                f"It needs a fit for each target, and a Change gives these rows {self.targets:,} different ranges.",
                "Give one Range as the target.",
            )


def class_members(audit: Audit, position: int) -> Array:
    reference = audit.problem.reference
    return reference.shuffled[reference.labels[reference.shuffled] == position]


def cohorts(audit: Audit) -> Iterator[Cohort]:
    goal = audit.problem.goal
    targets = np.column_stack([goal.position, goal.low, goal.high])[audit.owner]
    _, which, sizes = np.unique(targets, axis=0, return_inverse=True, return_counts=True)
    for lines in np.split(np.argsort(which.ravel(), kind="stable"), np.cumsum(sizes)[:-1]):
        yield Cohort(audit, lines, len(sizes))
