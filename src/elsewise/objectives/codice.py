"""The objective of the genetic presets: the published terms, and nearness and support."""

from dataclasses import dataclass

import numpy as np

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core.arrays import Array
from elsewise.objectives.distance import step_sizes

_TIE_BREAK = 1e-6  # of two answers that the terms rate alike, the smaller wins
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
    further: float = 0.0  # an answer that fails when its numbers go further costs more by this share
    needless: float = 0.0  # and one with a change that can be undone, by this share


class FeatureCosts:
    """The terms that add up over features: each change has a `fixed` cost, and one `per_unit` of its size."""

    def __init__(self, weights: Weights, constraints: CompiledConstraints) -> None:
        self.weights, self.constraints, schema, lead = weights, constraints, constraints.schema, constraints.lead
        numeric = constraints.numeric[lead]
        categories = (~numeric & (schema.numeric | schema.categorical)[lead]).sum()
        per_deviation = weights.nearness / max(numeric.sum(), 1) + weights.l1_mad * (schema.scale / schema.mad)[lead]
        self.user = constraints.per_feature(constraints.domain.weights[None])[0]
        per_unit = np.where(numeric, per_deviation, weights.categories / max(categories, 1)) + weights.distance
        self.per_unit = per_unit * self.user + _TIE_BREAK
        self.fixed = weights.sparsity / len(lead) * self.user + _TIE_BREAK / 100
        self.incoherence = weights.coherence / len(lead)

    def of(self, rows: Array, codes: Array) -> tuple[Array, Array]:
        """Each candidate's cost, and its step sizes."""
        sizes = np.minimum(step_sizes(self.constraints, rows, codes), _LARGEST_STEP)
        return np.einsum("ij,j->i", sizes, self.per_unit) + np.einsum("ij,j->i", sizes > 0, self.fixed), sizes

    def diffusion_factor(self, sizes: Array) -> Array | float:
        """Diffusion distance is not a sum over features, so it takes the mean user weight of the numbers that move."""
        if (self.user == 1).all():
            return 1.0
        moved = sizes * self.constraints.numeric[self.constraints.lead]
        return np.einsum("ij,j->i", moved, self.user) / np.maximum(moved.sum(axis=1), 1e-300)
