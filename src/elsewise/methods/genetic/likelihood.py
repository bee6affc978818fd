"""Likelihood in the genetic search: a score that every answer must reach, and a repair that climbs towards it.

An answer that only just reaches a quantile by one estimate falls short of it by another about half of the time. So
each part of the score also has an *aim* above the quantile, and falling short of that is a cost like any other.
"""

from typing import NamedTuple

import numpy as np

from elsewise.constraints.repair import repair_dependencies
from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.data.density import Density, Tables, bin_of, parts_of, score_parts, tree_term
from elsewise.methods.genetic.costs import FeatureCosts, Prices, cell_cost
from elsewise.methods.problem import Problem

_PRICE = 3.0  # of falling short of an aim by the spread of real rows
_BELOW_LEAST = 50.0  # the same for the least score, as the repair sees it, so that it pays nearly anything
_MARGIN = 1e-3  # the repair goes this far past the least score, since it only estimates what a move does
_UNSEEN = 1e-3  # a cluster that a row is less likely than this to be in does not steer its repair


class Demand(NamedTuple):
    """What is asked of a score under a density."""

    tables: Tables
    least: float
    mixture_aim: float
    tree_aim: float

    @classmethod
    def of(cls, density: Density, quantile: float) -> "Demand":
        aim = 1 - (1 - quantile) ** 2
        mixture, tree = np.quantile(density.held_out, aim, axis=0).tolist() if quantile else (-np.inf, -np.inf)
        return cls(density.tables, density.least_score(quantile), mixture, tree)


class BinValues(NamedTuple):
    """The repair moves a cell to one value in each bin. Both of those arrays are (rows, bins)."""

    origin: Array
    values: Array
    costs: Array  # infinite where the row cannot take the value
    prices: Prices


class Likelihood:
    def __init__(self, problem: Problem, costs: FeatureCosts, demand: Demand) -> None:
        self.demand, constraints, bins = demand, problem.constraints, demand.tables.bins
        self._bounds = problem.bounds
        count, column = len(problem.rows), bins.column
        owner, columns = np.arange(count).repeat(len(column)), np.tile(column, count)
        values = problem.bounds.snap_cells(owner, columns, np.tile(bins.typical, count))
        prices = costs.of_cells(columns, problem.rows[owner, columns], values).reshape(count, -1)
        values = values.reshape(count, -1)
        alone = ~constraints.is_clock  # the others move several columns at once, which breeding is left to do
        for group in constraints.groups:
            alone[group.columns] = False
        usable = alone[column] & (bins.low <= values) & (values <= bins.high) & (prices > 0)
        self._moves = BinValues(problem.bounds.cells.origin, values, np.where(usable, prices, np.inf), costs.guiding)

    def cost(self, codes: Array) -> Array:
        """Of falling short of the aims. It is infinite below the least score."""
        parts, demand = score_parts(self.demand.tables, codes), self.demand
        short = np.maximum([demand.mixture_aim, demand.tree_aim] - parts, 0)
        return np.where(parts.sum(axis=1) < demand.least, np.inf, _PRICE * short.sum(axis=1))

    def raised(self, owner: Array, genes: Array, limit: Array, most_changes: Array) -> Array:
        """The candidates with the changes that are worth their cost, which may add up to `limit`.

        A change that a candidate has already may be taken further, but never cut short.
        """
        codes = repair_dependencies(self._bounds, owner, genes)
        raised = _raised(self.demand, self._moves, owner, codes, limit, most_changes)
        return np.where(raised == codes, genes, raised)


@kernel
def _raised(demand: Demand, moves: BinValues, owner: Array, genes: Array, limit: Array, most_changes: Array) -> Array:
    """Greedy: always the move that saves most for its cost, as long as one saves more than it costs."""
    tables, raised, size = demand.tables, genes.copy(), genes.shape[1]
    found, spent, merit, is_stale = np.empty(size, np.int64), np.empty(size), np.empty(size), np.empty(size, np.bool_)
    member, effects = np.empty(len(tables.log_shares)), np.empty((2, len(tables.log_given)))
    for i in range(len(raised)):
        row, codes, left, room = owner[i], raised[i], limit[i], most_changes[i]
        origin, values, costs = moves.origin[row], moves.values[row], moves.costs[row]
        for j in range(size):
            spent[j], merit[j] = cell_cost(moves.prices, j, origin[j], codes[j]), np.inf
            left, room, found[j] = left - spent[j], room - (spent[j] > 0), bin_of(tables.bins, j, codes[j])
        if left <= 0:
            continue
        mixture, tree = parts_of(tables, codes, found, member)
        while _shortfall(demand, mixture, tree) > 0:  # no cell goes back, so this ends
            shortfall, column, chosen, best, best_tree = _shortfall(demand, mixture, tree), -1, -1, 1.0, tree
            for j in range(size):
                is_stale[j] = spent[j] > 0 or room > 0
            # A merit seldom rises, so once a move will do, only the columns that were better are looked at again.
            while True:
                j = _highest(merit, is_stale, -np.inf if column < 0 else best)
                if j < 0:
                    break
                is_stale[j], merit[j], first, is_known = False, 0.0, tables.bins.start[j], False
                for at in range(first, tables.bins.start[j + 1]):
                    extra, onwards = costs[at] - spent[j], (values[at] - codes[j]) * (codes[j] - origin[j]) >= 0
                    if onwards and 0 < extra < min(left, shortfall / max(merit[j], 1.0)):
                        if not is_known:
                            _effects(tables, codes, found, member, j, effects[0], effects[1])
                            is_known = True
                        new_mixture = mixture + tables.mixture_scale * np.log(effects[0, at - first])
                        new_tree = tree + tables.tree_scale * effects[1, at - first]
                        merit[j] = max(merit[j], (shortfall - _shortfall(demand, new_mixture, new_tree)) / extra)
                        if merit[j] > best:
                            column, chosen, best, best_tree = j, at, merit[j], new_tree
            if column < 0:
                break
            mixture, tree = mixture + _moved(tables, member, found[column], chosen), best_tree
            left, room = left + spent[column] - costs[chosen], room - (spent[column] == 0)
            codes[column], found[column], spent[column] = values[chosen], chosen, costs[chosen]
    return raised


@inner_kernel
def _highest(merit: Array, among: Array, above: float) -> int:
    """The position of the highest merit, or -1 if none is high enough."""
    position = -1
    for j in range(len(merit)):
        if among[j] and merit[j] > above:
            position, above = j, merit[j]
    return position


@inner_kernel
def _moved(tables: Tables, member: Array, old: int, new: int) -> float:
    """Updates a row's chance of being in each cluster for a move between two bins, and gives its gain in score."""
    total = 0.0
    for k in range(len(member)):
        member[k] *= tables.blurred[k, new] / tables.blurred[k, old]
        total += member[k]
    for k in range(len(member)):
        member[k] /= total
    return tables.mixture_scale * np.log(total)


@inner_kernel
def _shortfall(demand: Demand, mixture: float, tree: float) -> float:
    aims = max(demand.mixture_aim - mixture, 0.0) + max(demand.tree_aim - tree, 0.0)
    return _PRICE * aims + _BELOW_LEAST * max(demand.least + _MARGIN - mixture - tree, 0.0)


@inner_kernel
def _effects(tables: Tables, codes: Array, found: Array, member: Array, column: int, ratio: Array, gain: Array) -> None:
    """For a move to each bin of a column: the `ratio` of the mixture's densities, and the tree's `gain` in log."""
    start, above, now = tables.bins.start, tables.parent[column], found[column]
    first, count = start[column], start[column + 1] - start[column]
    given, before = tables.log_given[found[above] - start[above], first:], tree_term(tables, codes, found, column)
    for at in range(count):
        ratio[at], gain[at] = 0.0, given[at] - before
    for k in range(len(member)):
        if member[k] > _UNSEEN:
            blurred, share = tables.blurred[k, first:], member[k] / tables.blurred[k, now]
            for at in range(count):
                ratio[at] += share * blurred[at]
    for child in range(len(found)):
        for at in range(count if tables.parent[child] == column and child != column else 0):
            gain[at] += tables.log_given[at, found[child]] - tables.log_given[now - first, found[child]]
