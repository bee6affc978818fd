"""Branch and bound for a model that adds one term per column, where no constraint ties columns together.

That program is a knapsack problem with one choice per column. Setting up a general solver takes far longer than this.
"""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.methods.exact.formulation import RowOptions

_MOST_NODES = 100_000  # a few milliseconds, after which the general solver takes over
_COST, _GAIN, _STEP_COST, _STEP_GAIN, _COUNT = range(5)


def cheapest_sum(options: RowOptions, way: float, least: float, gap: float) -> tuple[Array | None, float]:
    """The cheapest candidate whose `way * score` reaches `least`, to within the share `gap` of its cost, and a bound.

    None and 0 if there is none, or if the search grew too long.
    """
    column, count = options.segments.column, options.segments.length
    (cost, step_cost), (gain, step_gain) = options.costs, (way * part[:, 0] for part in options.scores)
    count = np.where(step_gain > 0, count, 0.0)
    columns = options.space.bounds.rows.shape[1]
    sizes = np.bincount(column)
    # The finest columns come last, where they fill what the coarser ones leave.
    fineness = np.full(columns, np.inf)
    np.minimum.at(fineness, column, np.where(count > 0, step_cost, np.inf))
    order = np.lexsort([-gain, cost, column, -fineness[column]])
    starts = np.append(0, np.cumsum(sizes[np.argsort(-fineness, kind="stable")]))
    need = least - way * options.space.model.structure.intercept[0] - options.rounding
    found = _search(np.column_stack([cost, gain, step_cost, step_gain, count])[order], starts, need, gap)
    if found[0, 0] < 0:
        return None, 0.0
    segments = order[found[0].astype(np.intp)]
    by_column = np.argsort(column[segments])
    paid = float((cost[segments] + found[1] * step_cost[segments]).sum())
    return options.candidate(segments[by_column], found[1, by_column]), paid * (1 - gap)


@kernel
def _search(items: Array, starts: Array, need: float, gap: float) -> Array:
    """Each column's segment and its steps, or -1. A column's segments are sorted by cost."""
    columns = len(starts) - 1
    edges, rest = _hull_edges(items, starts), np.zeros((columns + 1, 2))
    for depth in range(columns - 1, -1, -1):
        rest[depth, _COST] = rest[depth + 1, _COST] + items[starts[depth], _COST]
        rest[depth, _GAIN] = rest[depth + 1, _GAIN] + items[starts[depth], _GAIN]
    # A node is a run of steps in one segment: its bound, depth, segment, first, last and best step, and what the
    # columns before it have spent and still need.
    stack, size = np.empty((len(items) + 4 * columns, 8)), 0
    path, best, ceiling = np.zeros((2, columns)), np.full((2, columns), -1.0), np.inf
    depth, spent = -1, 0.0
    for _ in range(_MOST_NODES):
        if depth == columns - 1:
            best, ceiling = path.copy(), spent * (1 - gap)
        else:
            floor = size
            for segment in range(starts[depth + 1], starts[depth + 2]):
                last = items[segment, _COUNT]
                size = _push(
                    stack, size, floor, items, edges, rest, depth + 1, segment, 0.0, last, spent, need, ceiling
                )
        while size and stack[size - 1, 0] >= ceiling:
            size -= 1
        if not size:
            return best
        size -= 1
        depth, segment = int(stack[size, 1]), int(stack[size, 2])
        first, last, steps, spent, need = stack[size, 3], stack[size, 4], stack[size, 5], stack[size, 6], stack[size, 7]
        if size + 2 + starts[-1] - starts[depth + 1] > len(stack):
            break
        floor = size
        size = _push(stack, size, floor, items, edges, rest, depth, segment, first, steps - 1, spent, need, ceiling)
        size = _push(stack, size, floor, items, edges, rest, depth, segment, steps + 1, last, spent, need, ceiling)
        path[0, depth], path[1, depth] = segment, steps
        spent += items[segment, _COST] + steps * items[segment, _STEP_COST]
        need -= items[segment, _GAIN] + steps * items[segment, _STEP_GAIN]
    return np.full((2, columns), -1.0)


@kernel
def _hull_edges(items: Array, starts: Array) -> Array:
    """The edges of each column's convex hull as cost, gain and depth, by rising cost per gain."""
    edges, size = np.empty((2 * len(items), 4)), 0
    for depth in range(len(starts) - 1):
        cost, gain = items[starts[depth], _COST], items[starts[depth], _GAIN]
        while True:
            rate, next_cost, next_gain = np.inf, cost, gain
            for segment in range(starts[depth], starts[depth + 1]):
                for steps in (0.0, items[segment, _COUNT]):
                    end_cost = items[segment, _COST] + steps * items[segment, _STEP_COST]
                    end_gain = items[segment, _GAIN] + steps * items[segment, _STEP_GAIN]
                    if end_gain > gain and (end_cost - cost) / (end_gain - gain) < rate:
                        rate, next_cost, next_gain = (end_cost - cost) / (end_gain - gain), end_cost, end_gain
            if rate == np.inf:
                break
            at = size
            while at and edges[at - 1, 3] > rate:
                at -= 1
                for field in range(4):
                    edges[at + 1, field] = edges[at, field]
            edges[at, 0], edges[at, 1], edges[at, 2], edges[at, 3] = next_cost - cost, next_gain - gain, depth, rate
            cost, gain, size = next_cost, next_gain, size + 1
    return edges[:size]


@inner_kernel
def _push(
    stack: Array,
    size: int,
    floor: int,
    items: Array,
    edges: Array,
    rest: Array,
    depth: int,
    segment: int,
    first: float,
    last: float,
    spent: float,
    need: float,
    ceiling: float,
) -> int:
    """Adds a node if its bound is below the ceiling. Above `floor`, the stack stays sorted with the best on top."""
    if first > last:
        return size
    step_cost, step_gain = items[segment, _STEP_COST], items[segment, _STEP_GAIN]
    base = spent + items[segment, _COST] + rest[depth + 1, _COST]
    missing, steps = need - items[segment, _GAIN] - rest[depth + 1, _GAIN], first
    if last > first:  # the bound is convex in the steps, and least beside the point where cheaper edges take over
        left = missing
        for edge in range(len(edges)):
            left -= edges[edge, _GAIN] * (edges[edge, 2] > depth and edges[edge, 3] < step_cost / step_gain)
        steps = min(max(np.floor(left / step_gain), first), last)
    bound = base + steps * step_cost + _filling(edges, depth, missing - steps * step_gain)
    if steps < last:
        further = base + (steps + 1) * step_cost + _filling(edges, depth, missing - (steps + 1) * step_gain)
        bound, steps = (further, steps + 1) if further < bound else (bound, steps)
    if bound >= ceiling:
        return size
    at = size
    while at > floor and stack[at - 1, 0] <= bound:
        at -= 1
        for field in range(8):
            stack[at + 1, field] = stack[at, field]
    stack[at, 0], stack[at, 1], stack[at, 2], stack[at, 3] = bound, depth, segment, first
    stack[at, 4], stack[at, 5], stack[at, 6], stack[at, 7] = last, steps, spent, need
    return size + 1


@inner_kernel
def _filling(edges: Array, depth: int, missing: float) -> float:
    """The least that the later columns spend on a gain, if they may take fractions of their edges."""
    cost = 0.0
    for edge in range(len(edges)):
        if missing <= 0:
            break
        if edges[edge, 2] > depth:
            cost += edges[edge, 3] * min(missing, edges[edge, _GAIN])
            missing -= edges[edge, _GAIN]
    return cost if missing <= 0 else np.inf
