"""Likelihood in the genetic search: a score that every answer must reach, and a repair that climbs towards it.

An answer that only just reaches a quantile by one estimate falls short of it by another about half of the time. So
each part of the score also has an *aim* above the quantile, and falling short of that is a cost like any other.
"""

from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.data.density import Density, Tables, bin_of, parts_of, score_parts, tree_term
from elsewise.methods.genetic.costs import FeatureCosts, Prices, cell_cost
from elsewise.methods.problem import Problem

_PRICE = 2.0  # of falling short of an aim by the spread of real rows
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


class Moves(NamedTuple):
    """The repair moves a cell to one value in each bin. Both of those arrays are (rows, bins)."""

    origin: Array
    values: Array
    costs: Array  # infinite where the row cannot take the value
    prices: Prices


class Likelihood:
    def __init__(self, problem: Problem, costs: FeatureCosts, demand: Demand) -> None:
        self.demand, constraints, bins = demand, problem.constraints, demand.tables.bins
        count, column = len(problem.rows), bins.column
        owner, columns = np.arange(count).repeat(len(column)), np.tile(column, count)
        values = problem.bounds.snap_cells(owner, columns, np.tile(bins.typical, count))
        prices = costs.of_cells(columns, problem.rows[owner, columns], values).reshape(count, -1)
        values = values.reshape(count, -1)
        alone = ~constraints.is_clock  # the others move several columns at once, which breeding is left to do
        for group in constraints.groups:
            alone[group.columns] = False
        usable = alone[column] & (bins.low <= values) & (values <= bins.high) & (prices > 0)
        self._moves = Moves(problem.bounds.cells.origin, values, np.where(usable, prices, np.inf), costs.guiding)

    def cost(self, codes: Array) -> Array:
        """Of falling short of the aims. It is infinite below the least score."""
        parts, demand = score_parts(self.demand.tables, codes), self.demand
        short = np.maximum([demand.mixture_aim, demand.tree_aim] - parts, 0)
        return np.where(parts.sum(axis=1) < demand.least, np.inf, _PRICE * short.sum(axis=1))

    def raised(self, owner: Array, genes: Array, limit: Array, most_changes: Array) -> Array:
        """The candidates with the changes that are worth their cost, which may add up to `limit`.

        A change that a candidate has already may be taken further, but never cut short.
        """
        return _raised(self.demand, self._moves, owner, genes, limit, most_changes)


@kernel
def _raised(demand: Demand, moves: Moves, owner: Array, genes: Array, limit: Array, most_changes: Array) -> Array:
    """Greedy: always the move that saves most for its cost."""
    tables, raised, size = demand.tables, genes.copy(), genes.shape[1]
    found, chosen, spent, merit = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size), np.empty(size)
    member, is_stale = np.empty(len(tables.log_shares)), np.empty(size, np.bool_)
    ratio, gain = np.empty(len(tables.log_given)), np.empty(len(tables.log_given))
    for i in range(len(raised)):
        row, codes, left, room = owner[i], raised[i], limit[i], most_changes[i]
        for j in range(size):
            spent[j], merit[j] = cell_cost(moves.prices, j, moves.origin[row, j], codes[j]), np.inf
            left, room = left - spent[j], room - (spent[j] > 0)
        for j in range(size if left > 0 else 0):
            found[j] = bin_of(tables.bins, j, codes[j])
        while left > 0:  # each move costs something and no cell goes back, so this ends
            mixture, tree = parts_of(tables, codes, found, member)
            shortfall, column, best = _shortfall(demand, mixture, tree), -1, 1.0
            for j in range(size):
                is_stale[j] = shortfall > 0 and (spent[j] > 0 or room > 0)
            while True:
                # A merit seldom rises, so once a move will do, only the columns that were better are looked at again.
                j, highest = -1, -np.inf if column < 0 else best
                for other in range(size):
                    if is_stale[other] and merit[other] > highest:
                        j, highest = other, merit[other]
                if j < 0:
                    break
                is_stale[j], merit[j], first = False, 0.0, tables.bins.start[j]
                values, costs, way = moves.values[row], moves.costs[row], codes[j] - moves.origin[row, j]
                is_known = False
                for at in range(first, tables.bins.start[j + 1]):
                    extra = costs[at] - spent[j]
                    if 0 < extra < min(left, shortfall / max(merit[j], 1.0)) and (values[at] - codes[j]) * way >= 0:
                        if not is_known:
                            _effects(tables, codes, found, member, j, ratio, gain)
                            is_known = True
                        new = mixture + tables.mixture_scale * np.log(ratio[at - first])
                        own = (shortfall - _shortfall(demand, new, tree + tables.tree_scale * gain[at - first])) / extra
                        if own > merit[j]:
                            merit[j], chosen[j] = own, at
                if merit[j] > best:
                    column, best = j, merit[j]
            if column < 0:
                break
            at = chosen[column]
            left, room = left + spent[column] - moves.costs[row, at], room - (spent[column] == 0)
            codes[column], found[column], spent[column] = moves.values[row, at], at, moves.costs[row, at]
    return raised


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
