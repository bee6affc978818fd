"""The objective of the genetic presets: the published terms, and nearness and support."""

from dataclasses import dataclass

import numpy as np

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core.arrays import Array
from elsewise.core.kernels import kernel

_TIE_BREAK = 1e-6  # of two answers that the terms rate alike, the smaller wins
# An incoherent change seldom wins on its own, but a law can bring one along with a strong change. It counts this often.
_LINKED = 16.0
_LARGEST_STEP = 1e100  # in standard deviations, so that a cost stays finite however far out its row lies


@dataclass(frozen=True)
class Weights:
    diffusion: float = 0.0
    categories: float = 0.0  # the share of categories that change
    sparsity: float = 0.0  # the share of features that change
    coherence: float = 0.0  # the share of features that point away from the target
    nearness: float = 0.0  # the mean change of the numbers, in standard deviations
    support: float = 0.0  # how much sparser the data is at the answer than it may be for free
    l1_mad: float = 0.0  # the summed change of the numbers, in median absolute deviations
    distance: float = 0.0  # the summed change in standard deviations, and 1 per category
    further: float = 0.0  # an answer that fails when its numbers go further costs more by this multiple
    needless: float = 0.0  # and one with a change that can be undone, by this multiple


class FeatureCosts:
    """The terms that add up over features: each change has a `fixed` cost, and one `per_unit` of its size.

    `linked` marks the columns that the search ties together by laws.
    """

    def __init__(self, weights: Weights, constraints: CompiledConstraints, linked: Array) -> None:
        self.weights, self.constraints, schema, lead = weights, constraints, constraints.schema, constraints.lead
        numeric = constraints.numeric[lead]
        categories = (~numeric & (schema.numeric | schema.categorical)[lead]).sum()
        per_deviation = weights.nearness / max(numeric.sum(), 1) + weights.l1_mad * (schema.scale / schema.mad)[lead]
        self.user = constraints.per_feature(constraints.domain.weights[None])[0]
        per_unit = np.where(numeric, per_deviation, weights.categories / max(categories, 1)) + weights.distance
        self.per_unit = per_unit * self.user + _TIE_BREAK
        self.fixed = weights.sparsity / len(lead) * self.user + _TIE_BREAK / 100
        self.linked = linked
        self.incoherence = (
            weights.coherence / len(lead) * np.where(constraints.per_feature(linked[None])[0], _LINKED, 1)
        )
        self.is_even = bool((self.user == 1).all())
        self._scale = np.where(constraints.numeric, schema.scale, np.nan)

    def of(self, rows: Array, owner: Array, codes: Array, incoherent: Array) -> tuple[Array, Array, Array]:
        """Each candidate's cost, its `step_sizes`, and its number of changes. `incoherent` marks features."""
        prices = self.per_unit, self.fixed, self.incoherence
        return _costs(rows, owner, codes, incoherent, self.constraints.feature, self._scale, *prices)

    def diffusion_factor(self, sizes: Array) -> Array:
        """Diffusion distance is not a sum over features, so it takes the mean user weight of the numbers that move."""
        moved = sizes * self.constraints.numeric[self.constraints.lead]
        return np.einsum("ij,j->i", moved, self.user) / np.maximum(moved.sum(axis=1), 1e-300)


@kernel
def _costs(
    rows: Array,
    owner: Array,
    codes: Array,
    incoherent: Array,
    feature: Array,
    scale: Array,
    per_unit: Array,
    fixed: Array,
    incoherence: Array,
) -> tuple[Array, Array, Array]:
    costs, sizes, changes = np.empty(len(codes)), np.empty(incoherent.shape), np.empty(len(codes), np.int64)
    for i in range(len(codes)):
        row, own = rows[owner[i]], sizes[i]
        for j in range(len(own)):
            own[j] = 0.0
        for j in range(len(row)):
            old, new = row[j], codes[i, j]
            if old != new and (old == old or new == new):
                size = abs(new - old) / scale[j]
                own[feature[j]] = max(own[feature[j]], min(size, _LARGEST_STEP) if size == size else 1.0)
        cost, count = 0.0, 0
        for j in range(len(own)):
            cost += own[j] * per_unit[j] + (own[j] > 0) * fixed[j] + incoherent[i, j] * incoherence[j]
            count += own[j] > 0
        costs[i], changes[i] = cost, count
    return costs, sizes, changes
