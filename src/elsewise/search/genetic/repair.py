"""Moves a child onto the boundary that its row's ICE curves predict."""

import numpy as np

from elsewise.constraints.snapping import Grid, grid_value
from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel
from elsewise.search.genetic.child import Gene, cost_at, gain_at, is_changed, propose, put, totals, undo
from elsewise.search.genetic.ice import CATEGORY, EFFECT, GAIN, SMOOTH, VALUE

_LARGEST_STRETCH = 4.0
_HALVINGS = 9  # find the stretch to within 1 %; `grow` and `cut_back` do the rest
_TINY = 1e-9  # keeps a ratio finite when a change is free


@inner_kernel
def least_value(gene: Gene, points: Array, wanted: float, grid: Grid, column: int) -> float:
    """The number nearest to the row's, and no farther than the child's, that gains at least `wanted`."""
    own, far = gene.own, gene.value
    way = 1 if far > own else -1
    near, near_gain, far_gain = own, 0.0, gene.gain
    for step in range(gene.stop - gene.start):
        point = gene.start + step if way > 0 else gene.stop - 1 - step
        value = points[point, VALUE]
        if way * (value - own) > 0 and way * (far - value) > 0:
            if points[point, GAIN] >= wanted:
                far, far_gain = value, points[point, GAIN]
            else:
                near, near_gain = value, points[point, GAIN]
    if gene.kind != SMOOTH or far_gain <= near_gain:
        return far
    value = near + (far - near) * (wanted - near_gain) / (far_gain - near_gain)
    value = grid_value(grid, column, value, way)
    return value if way * (far - value) > 0 and way * (value - own) > 0 else far


@inner_kernel
def scale(genes: Array, points: Array, listed: Array, need: float, pinned: int) -> None:
    """Stretches or shrinks all changed numbers but the pinned one by one factor, until they just gain `need`.

    `listed` is scratch space.
    """
    count, low, high = 0, 0.0, _LARGEST_STRETCH
    for j in range(len(genes)):
        if is_changed(genes[j]) and j != pinned and genes[j].kind != CATEGORY:
            listed[count], count = j, count + 1
        else:
            need -= genes[j].gain
    for _ in range(_HALVINGS):
        factor, gain = (low + high) / 2, 0.0
        for at in range(count):
            gene = genes[listed[at]]
            gain += gain_at(gene, points, gene.own + factor * (gene.value - gene.own))
        low, high = (low, factor) if gain >= need else (factor, high)
    for at in range(count if high < _LARGEST_STRETCH else 0):
        gene = genes[listed[at]]
        propose(gene, min(max(gene.own + low * (gene.value - gene.own), gene.low), gene.high))


@inner_kernel
def grow(genes: Array, points: Array, grid: Grid, need: float, room: int, thrifty: bool) -> None:
    """Adds or extends changes until they gain `need`: those that gain most for their cost, or simply most."""
    for j in range(len(genes)):
        genes[j].merit = np.inf if genes[j].rise_stop > genes[j].rise_start and genes[j].preference else 0.0
    for _ in range(2 * len(genes)):
        gain, count = totals(genes)
        lacking, best, best_column, best_point = need - gain, 0.0, -1, -1
        if lacking <= 0:
            return
        for j in range(len(genes)):
            gene = genes[j]
            # A merit only falls as less is lacking, so most columns need no second look.
            if gene.merit > best and (is_changed(gene) or (count < room and not _group_is_taken(genes, gene))):
                point = _best_point(gene, points, lacking, thrifty)
                if gene.merit > best:
                    best, best_column, best_point = gene.merit, j, point
        if best_column < 0:
            return
        gene = genes[best_column]
        wanted, gene.merit = gene.gain + lacking, np.inf
        put(gene, points, points[best_point, VALUE])
        if gene.kind == SMOOTH and gene.gain > wanted > 0:
            put(gene, points, least_value(gene, points, wanted, grid, best_column))


@inner_kernel
def _best_point(gene: Gene, points: Array, lacking: float, thrifty: bool) -> int:
    """The point of the gene's curve that does most towards what is `lacking`. Its merit is left in the gene."""
    spent, entry = abs(gene.value - gene.own), 0.0 if is_changed(gene) else gene.fixed_cost
    best, chosen = 0.0, -1
    for point in range(gene.rise_start, gene.rise_stop):
        extra = points[point, GAIN] - gene.gain
        if extra > 1e-12:
            useful = min(extra, lacking)
            cost = max(abs(points[point, VALUE] - gene.own) - spent, 0.0) * gene.unit_cost
            cost *= useful / extra if gene.kind == SMOOTH else 1.0
            cost += entry + (gene.fixed_cost if points[point, EFFECT] < 0 else 0.0)
            merit = useful / (cost + _TINY) if thrifty else useful
            if merit > best:
                best, chosen = merit, point
    gene.merit = gene.preference * best
    return chosen


@inner_kernel
def cut_back(genes: Array, points: Array, grid: Grid, need: float, pinned: int) -> None:
    """Spends any gain beyond `need` on undoing or shortening changes, the worst bargains first."""
    spare = totals(genes)[0] - need
    while spare >= 0:
        worst, column = np.inf, -1
        for j in range(len(genes)):
            gene = genes[j]
            if is_changed(gene) and gene.preference > 0:
                bargain = 1e300 if j == pinned else gene.preference * gene.gain / (cost_at(gene, gene.value) + _TINY)
                if bargain < worst:
                    worst, column = bargain, j
        if column < 0:
            return
        gene = genes[column]
        before = gene.gain
        if before <= spare and column != pinned:
            undo(gene)
        elif gene.kind != CATEGORY and before > spare:
            put(gene, points, least_value(gene, points, before - spare, grid, column))
        spare -= before - gene.gain
        gene.preference = 0.0  # done


@inner_kernel
def keep_at_most(genes: Array, room: int, pinned: int) -> None:
    """Undoes the changes that gain least."""
    for _ in range(totals(genes)[1] - max(room, 0)):
        least, column = np.inf, pinned
        for j in range(len(genes)):
            worth = (genes[j].gain + 1e-6) * genes[j].preference
            if is_changed(genes[j]) and j != pinned and worth < least:
                least, column = worth, j
        undo(genes[column])


@inner_kernel
def _group_is_taken(genes: Array, gene: Gene) -> bool:
    """A change to one column of a group moves the others, so their gains do not add."""
    if gene.group >= 0:
        for j in range(len(genes)):
            if genes[j].group == gene.group and is_changed(genes[j]):
                return True
    return False
