"""The objective of the genetic presets: the published terms, and nearness and support."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel

_DIFFUSION_PER_DEVIATION = 0.1
TIE_BREAK = 1e-6  # of two answers that the terms rate alike, the smaller wins
# An incoherent change seldom wins on its own, but a law can bring one along with a strong change. It counts this often.
_LINKED = 16.0
_LARGEST_STEP = 1e100  # in standard deviations, so that a cost stays finite however far out its row lies


@dataclass(frozen=True)
class Weights:
    diffusion: float = 0.0
    categories: float = 0.0  # the share of categories that change
    realism: float = 0.0  # a category's further steps and its level's rarity, as multiples of a plain change
    sparsity: float = 0.0  # the share of features that change
    coherence: float = 0.0  # the share of features that point away from the target
    nearness: float = 0.0  # the mean change of the numbers, in standard deviations
    support: float = 0.0  # how much sparser the data is at the answer than it may be for free
    l1_mad: float = 0.0  # the summed change of the numbers, in median absolute deviations
    distance: float = 0.0  # the summed change in standard deviations, and 1 per category
    further: float = 0.0  # an answer that fails when its numbers go further costs more by this multiple
    needless: float = 0.0  # and one with a change that can be undone, by this multiple


class Prices(NamedTuple):
    """What a change to one cell costs. The first five are by column, and the rest by level, as in `Domain`."""

    fixed: Array
    per_unit: Array
    scale: Array  # of a number; NaN for any other column
    realism: Array  # what each unit of a level's rarity, and each step after the first, adds
    start: Array
    weight: Array
    place: Array
    rarity: Array


class FeatureCosts:
    """The terms that add up over features: each change has a fixed cost, and one for each unit of its size.

    `linked` marks the columns that the search ties together by laws.
    """

    def __init__(self, weights: Weights, constraints: CompiledConstraints, linked: Array) -> None:
        self.weights, self.constraints, schema, lead = weights, constraints, constraints.schema, constraints.lead
        numeric, feature, domain = constraints.numeric[lead], constraints.feature, constraints.domain
        categories = (~numeric & (schema.numeric | schema.categorical)[lead]).sum()
        per_deviation = weights.nearness / max(numeric.sum(), 1) + weights.l1_mad * (schema.scale / schema.mad)[lead]
        self.user = constraints.per_feature(domain.weights[None])[0]
        per_unit = np.where(numeric, per_deviation, weights.categories / max(categories, 1)) + weights.distance
        self.prices = Prices(
            (weights.sparsity / len(lead) * self.user)[feature],
            (per_unit * self.user)[feature],
            np.where(constraints.numeric, schema.scale, np.nan),
            weights.realism * (per_unit * self.user)[feature],
            domain.level_start,
            domain.level_weights,
            *constraints.places_and_rarities,
        )
        windows = constraints.clocks.windows  # each falls in one step, whatever its count
        self.prices.scale[windows] = np.nan
        self.prices.per_unit[windows] *= constraints.clocks.window_sizes
        self.linked = linked
        self.incoherence = (
            weights.coherence / len(lead) * np.where(constraints.per_feature(linked[None])[0], _LINKED, 1)
        )
        self.is_even = bool((self.user == 1).all())

    @cached_property
    def guiding(self) -> Prices:
        """With a rough rate for diffusion distance, to guide a search where looking up neighbours is too dear."""
        rate = self.weights.diffusion * _DIFFUSION_PER_DEVIATION * self.user[self.constraints.feature]
        return self.prices._replace(per_unit=self.prices.per_unit + rate * self.constraints.numeric)

    def of(self, rows: Array, owner: Array, codes: Array, incoherent: Array) -> tuple[Array, Array, Array]:
        """Each candidate's cost, its `step_sizes`, and its number of changes. `incoherent` marks features."""
        return _costs(rows, owner, codes, incoherent, self.constraints.feature, self.prices, self.incoherence)

    def of_cells(self, column: Array, old: Array, new: Array) -> Array:
        """The guiding cost of each change to one cell."""
        return _cell_costs(self.guiding, column, old, new)

    def diffusion_factor(self, sizes: Array) -> Array:
        """Diffusion distance is not a sum over features, so it takes the mean user weight of the numbers that move."""
        moved = sizes * self.constraints.numeric[self.constraints.lead]
        return np.einsum("ij,j->i", moved, self.user) / np.maximum(moved.sum(axis=1), 1e-300)


@inner_kernel
def _size(prices: Prices, column: int, old: float, new: float) -> float:
    if old == new or (old != old and new != new):
        return 0.0
    size = abs(new - old) / prices.scale[column]
    return min(size, _LARGEST_STEP) if size == size else 1.0


@inner_kernel
def cell_cost(prices: Prices, column: int, old: float, new: float) -> float:
    size, first = _size(prices, column, old, new), prices.start[column]
    if size == 0:
        return 0.0
    cost = prices.fixed[column] + size * prices.per_unit[column]
    levels = prices.start[column + 1] - first
    if 0 <= new < levels:
        level = first + int(new)
        steps = abs(prices.place[level] - prices.place[first + int(old)]) if 0 <= old < levels else 1.0
        cost += prices.realism[column] * (prices.rarity[level] + (steps - 1 if steps > 1 else 0.0))
        cost *= prices.weight[level]
    return cost + TIE_BREAK * (size + 0.01)


@kernel
def _cell_costs(prices: Prices, column: Array, old: Array, new: Array) -> Array:
    costs = np.empty(len(column))
    for i in range(len(column)):
        costs[i] = cell_cost(prices, column[i], old[i], new[i])
    return costs


@kernel
def _costs(
    rows: Array, owner: Array, codes: Array, incoherent: Array, feature: Array, prices: Prices, incoherence: Array
) -> tuple[Array, Array, Array]:
    costs, sizes, changes = np.empty(len(codes)), np.empty(incoherent.shape), np.empty(len(codes), np.int64)
    paid = np.empty(len(incoherence))
    for i in range(len(codes)):
        row, own = rows[owner[i]], sizes[i]
        for j in range(len(own)):
            own[j] = paid[j] = 0.0
        for j in range(len(row)):
            if row[j] != codes[i, j]:
                own[feature[j]] = max(own[feature[j]], _size(prices, j, row[j], codes[i, j]))
                paid[feature[j]] = max(paid[feature[j]], cell_cost(prices, j, row[j], codes[i, j]))
        cost, count = 0.0, 0
        for j in range(len(own)):
            cost += paid[j] + incoherent[i, j] * incoherence[j]
            count += own[j] > 0
        costs[i], changes[i] = cost, count
    return costs, sizes, changes
