"""Branch and bound over boxes, for a sum of trees where no constraint ties columns together.

A *direction* is one side of one column, and a place along it is given by what it costs to go there. A box is held as
its cheapest point, with the leaves that an affordable point of the box can reach. The best such leaf of each tree
bounds the scores. A box is split by whether it goes at least so far in the direction that those leaves need most.

The bound is far weaker than a linear program's, but takes microseconds. In case it is too weak for some model, the
work is limited to about what the general solver would need.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array, differs
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.methods.exact.formulation import VOTE_PARTS, RowOptions
from elsewise.methods.exact.target import Conditions
from elsewise.models.compiled.structure import COLUMN, LEAF, SET, TREE, child_of

# Work is counted in visits to a leaf, of which some 30 million take a second.
_WORK_PER_SQUARED_LEAF = 20
_WORK_AT_ONCE = 1_000_000  # between two looks at the clock
_LITTLE_WORK = 30_000
_FAST_GROWTH, _SLOW_GROWTH = 1.6, 1.15  # of the ceiling; the work grows with about its tenth power
_MOST_CELLS = 5_000_000  # leaves times columns
_MOST_RUNS = 16  # for each node, into which categories may divide the leaves
_MOST_DEPTH, _MOST_LISTED = 1_000, 20_000_000
_SPLIT = 0.7  # of the mean distance that the best leaves need
_NOTHING = 1e-100  # a cost that is smaller only tells free places apart
_DEAD, _MET = -1, -2  # in place of a condition


class _Leaves(NamedTuple):
    """The affordable leaves that gain anything, sorted by tree."""

    tree: Array
    gains: Array  # (conditions, leaves): how far each is above the worst of its tree
    wanted: Array  # by condition: the sum of gains that meets it
    needs: Array  # (directions, leaves): how far a point must go to be in the leaf
    limits: Array  # and how far it may
    needs_by_leaf: Array


class _Stack(NamedTuple):
    """The boxes that are still open. Box i lists its leaves from `spans[i, 0]` to `spans[i, 1]`."""

    points: Array  # (boxes, directions)
    spans: Array
    leaf: Array
    cost: Array  # of the cheapest point of the box in that leaf
    unmet: Array  # in how many directions that lies beyond the box's own


class BoxSearch:
    """One row's search. `best` is the cheapest candidate found, and none costs less than `bound`."""

    def __init__(self, options: RowOptions, target: Conditions, gap: float) -> None:
        """The row must have candidates."""
        self._options, self._target, self._gap = options, target, gap
        constraints, segments, costs = options.space.bounds.constraints, options.segments, options.costs[0]
        own = options.space.bounds.rows[options.row]
        numeric, changed = constraints.numeric[segments.column], differs(segments.near, own[segments.column])
        # In this order each column's costs rise on both sides of its cheapest segment, its home.
        self._order = order = np.lexsort([np.where(numeric, segments.near, costs), changed & ~numeric, segments.column])
        column, costs, changed, self._cells = segments.column[order], costs[order], changed[order], segments.cell[order]
        self._starts = starts = np.searchsorted(column, np.arange(len(own) + 1))
        home = np.lexsort([changed, costs, column])[starts[:-1]]
        steps = np.arange(len(order)) - home[column]
        # Segments of equal cost still need places of their own.
        self._places = (costs - costs[home][column]) * (np.sign(steps) + 1e-15 * steps) + _NOTHING**2 * steps
        falls = np.append(False, (np.diff(self._cells) < 0) & (np.diff(column) == 0)) | (self._cells == 0)
        self._sorted = ~np.logical_or.reduceat(falls, starts[:-1])
        self._is_change, self._changes = np.tile(~changed[home], 2), constraints.max_changes - changed[home].sum()
        self._base, self._work = float(costs[home].sum()), 0
        self._dearest = float(np.maximum.reduceat(np.abs(self._places), starts[:-1]).sum())
        self.best: Array | None = None
        self.bound = self._base
        self._search(_NOTHING**3, math.inf)  # so the kernels are compiled before the row's time starts

    def run(self, deadline: float) -> None:
        """Raises the ceiling until an answer lies under it, since a low one leaves little of the trees."""
        weights = self._options.space.bounds.constraints.domain.weights
        ceiling, before = max(float(np.median(weights)), self._dearest / 1_000) / 4 + _NOTHING, 0
        while self.best is None and self.bound < math.inf and self._search(ceiling, deadline):
            ceiling *= _FAST_GROWTH if self._work - before < _LITTLE_WORK else _SLOW_GROWTH
            before = self._work

    def _search(self, ceiling: float, deadline: float) -> bool:
        """Among the candidates that cost less than `ceiling` more than the cheapest. Returns whether it finished."""
        ceiling = math.inf if ceiling > self._dearest else ceiling
        if time.time() >= deadline or (reached := self._leaves(ceiling)) is None:
            return False
        leaves, directions = reached
        count, best = len(leaves.tree), np.full(len(directions) + 1, np.nan)
        size = min(_MOST_DEPTH * (count + 1), _MOST_LISTED)
        points, spans = np.empty((_MOST_DEPTH, len(directions))), np.empty((_MOST_DEPTH, 2), np.int64)
        stack = _Stack(points, spans, np.empty(size, np.uint32), np.empty(size), np.empty(size, np.int32))
        points[0], spans[0], stack.leaf[:count] = 0, (0, count), np.arange(count)
        stack.cost[:count], stack.unmet[:count] = leaves.needs.sum(axis=0), (leaves.needs > 0).sum(axis=0)
        boxes, work, most = 1, 1, _WORK_PER_SQUARED_LEAF * count**2 + _WORK_AT_ONCE
        allowance = self._base, self._gap, self._is_change[directions], int(self._changes)
        while boxes and work and self._work < most and time.time() < deadline:
            boxes, work, ceiling = _branch(leaves, stack, boxes, ceiling, *allowance, best)
            self._work += work
        if not np.isnan(best[-1]):
            self.best = self._candidate(directions, best[:-1])
        if not boxes:
            self.bound = max(self._base + ceiling, 0.0)
        return not boxes

    def _leaves(self, ceiling: float) -> tuple[_Leaves, Array] | None:
        """Also returns the directions that any of them needs. None if they are too many."""
        options, target, columns = self._options, self._target, len(self._sorted)
        structure, trees = options.space.model.structure, options.space.model.structure.trees
        room = np.empty((min(_MOST_CELLS // columns, _MOST_RUNS * len(trees.nodes)), 2 * columns + 1), np.int32)
        walked = self._starts, self._cells, self._sorted, self._places
        if (count := _walk(trees.nodes, trees.sets, trees.roots, *walked, ceiling, room)) < 0:
            return None
        node, first, last = room[:count, -1], room[:count, :columns], room[:count, columns:-1]
        tree, values = trees.nodes[node, TREE], trees.leaves[node]
        scores = trees.first_score[tree, None] + np.arange(values.shape[1])
        weights = np.zeros((len(target.least), len(structure.intercept)))  # a policy has spare scores at the end
        weights[:, : target.weights.shape[1]] = target.weights
        gains = (weights[:, scores] * values).sum(axis=2)
        doubt = np.abs(weights).sum(axis=1) * options.rounding
        wanted = target.least - doubt
        if target.exact_votes:  # a tie is in doubt only if some leaf's share of a vote is rounded
            wanted = np.minimum(np.ceil(target.least * VOTE_PARTS) / VOTE_PARTS - doubt, target.least + doubt)
            gains += 3 * doubt[:, None] * (values * VOTE_PARTS % 1).any(axis=1)
        worst = np.minimum.reduceat(gains, np.searchsorted(tree, np.arange(len(trees.roots))), axis=1)
        gains, wanted = gains - worst[:, tree], wanted - worst.sum(axis=1) - weights @ structure.intercept
        kept = np.flatnonzero(gains.any(axis=0))
        low, high = self._places[first[kept].T], self._places[last[kept].T]
        needs, limits = np.vstack([low, -high]).clip(0), np.vstack([high, -low]).clip(0)
        directions = np.flatnonzero(needs.any(axis=1))
        parts = tree[kept], gains[:, kept], wanted, needs[directions], limits[directions], needs[directions].T
        return _Leaves(*map(np.ascontiguousarray, parts)), directions

    def _candidate(self, directions: Array, point: Array) -> Array:
        up, down = np.bincount(directions, point, 2 * len(self._sorted)).reshape(2, -1)
        chosen = self._order[self._places == np.repeat(up - down, np.diff(self._starts))]
        return self._options.candidate(chosen, np.zeros(len(chosen)))


@kernel
def _walk(
    nodes: Array,
    sets: Array,
    roots: Array,
    starts: Array,
    cells: Array,
    is_sorted: Array,
    places: Array,
    ceiling: float,
    found: Array,
) -> int:
    """Lists each affordable leaf as its columns' first segments, their last ones and its node. Returns how many, or -1.

    A leaf whose categories do not lie side by side is listed once for each run of them.
    """
    columns, count, costs = len(is_sorted), 0, np.empty(len(found))
    for root in roots:
        top = len(found) - 1  # the branches that are still to walk are stacked from the end of `found`
        for column in range(columns):
            found[top, column], found[top, columns + column] = starts[column], starts[column + 1] - 1
        found[top, -1], costs[top] = root, 0.0
        while top < len(found):
            node = found[top, -1]
            column = nodes[node, COLUMN]
            if count + 1 >= top:
                return -1
            if costs[top] >= ceiling:
                top += 1
            elif column == LEAF:
                _copy(found[top], found[count])
                count, top = count + 1, top + 1
            else:
                first, last = found[top, column], found[top, columns + column]
                child, end, beyond = child_of(nodes, sets, node, cells[first]), first, last + 1
                while end + 1 < beyond:
                    probe = (end + beyond) >> 1 if is_sorted[column] and not nodes[node, SET] else end + 1
                    end, beyond = (
                        (probe, beyond) if child_of(nodes, sets, node, cells[probe]) == child else (end, probe)
                    )
                if end < last:
                    _copy(found[top], found[top - 1])
                    found[top, column], found[top - 1, columns + column] = end + 1, end
                    costs[top - 1] = costs[top] + (min(places[last], 0.0) - min(places[end], 0.0))
                    costs[top] += max(places[end + 1], 0.0) - max(places[first], 0.0)
                    top -= 1
                found[top, -1] = child
    return count


@inner_kernel
def _copy(source: Array, target: Array) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@kernel
def _branch(
    leaves: _Leaves,
    stack: _Stack,
    boxes: int,
    ceiling: float,
    base: float,
    gap: float,
    is_change: Array,
    most_changes: int,
    best: Array,
) -> tuple[int, int, float]:
    """Works through some of the stack. Returns the boxes that are left, the work, which is 0 if the stack is full, and
    the ceiling. Each answer lowers that, and is written to `best` with its cost last.
    """
    size = len(leaves.wanted), leaves.tree[-1] + 1 if len(leaves.tree) else 0
    tops, regrets, pulls, work = np.empty(size, np.uint32), np.empty(size), np.empty((2, len(is_change))), 0
    while boxes and work < _WORK_AT_ONCE:
        point, start, stop = stack.points[boxes - 1], stack.spans[boxes - 1, 0], stack.spans[boxes - 1, 1]
        if boxes == len(stack.points) or 2 * stop - start >= len(stack.leaf):
            break
        work, spent, changes = work + 1 + (stop - start) * len(tops), 0.0, 0
        for direction in range(len(point)):
            spent, changes = spent + point[direction], changes + (is_change[direction] and point[direction] > 0)
        condition, trees = _DEAD, 0
        if spent < ceiling and changes <= most_changes:
            condition, trees = _tightest(leaves, stack, start, stop, tops, regrets)
        if condition == _MET:
            _copy(point, best)
            best[-1], ceiling = spent, spent - gap * (base + spent) - _NOTHING
        if condition < 0:
            boxes -= 1
            continue
        direction, distance = _most_needed(leaves, point, tops[condition, :trees], regrets[condition], pulls)
        if changes == most_changes and is_change[direction] and point[direction] == 0:
            distance = 0.0  # no step at all is permitted
        _split(leaves, stack, boxes - 1, direction, distance, ceiling)
        boxes += 1
    return boxes, work, ceiling


@inner_kernel
def _tightest(leaves: _Leaves, stack: _Stack, start: int, stop: int, tops: Array, regrets: Array) -> tuple[int, int]:
    """Of the conditions that the box's point misses, the one with least room under its bound; or `_DEAD` or `_MET`.

    Also notes the cheapest of each tree's best leaves, and what the point loses against it, and counts those trees.
    """
    tightest, least, count = _MET, np.inf, 0
    for condition in range(len(tops)):
        gains, bound, reached, trees, at = leaves.gains[condition], 0.0, 0.0, 0, np.uint64(start)
        while at < stop:
            tree, first, top, gain, cost, own = leaves.tree[stack.leaf[at]], at, stack.leaf[at], -1.0, 0.0, 0.0
            while at < stop and leaves.tree[stack.leaf[at]] == tree:
                leaf = stack.leaf[at]
                better = (gains[leaf] > gain) | ((gains[leaf] == gain) & (stack.cost[at] < cost))
                top, gain, cost = (leaf, gains[leaf], stack.cost[at]) if better else (top, gain, cost)
                own, at = own + gains[leaf] * (stack.unmet[at] == 0), at + np.uint64(1)
            # A tree with many leaves left says less about where to go.
            tops[condition, trees], regrets[condition, trees] = top, (gain - own) / np.sqrt(at - first)
            bound, reached, trees = bound + gain, reached + own, trees + (gain > own)
        if bound < leaves.wanted[condition]:
            return _DEAD, 0
        if reached < leaves.wanted[condition] and bound - leaves.wanted[condition] < least:
            tightest, least, count = condition, bound - leaves.wanted[condition], trees
    return tightest, count


@inner_kernel
def _most_needed(leaves: _Leaves, point: Array, tops: Array, regrets: Array, pulls: Array) -> tuple[int, float]:
    """The direction in which the trees' best leaves lie furthest from the point, and how far along it to split."""
    distances, weights, chosen = pulls[0], pulls[1], 0
    for direction in range(len(point)):
        distances[direction], weights[direction] = 0.0, 0.0
    for tree in range(len(tops)):
        needs, regret = leaves.needs_by_leaf[tops[tree]], regrets[tree]
        for direction in range(len(point)):
            distances[direction] += regret * max(needs[direction] - point[direction], 0.0)
            weights[direction] += regret if needs[direction] > point[direction] else 0.0
    for direction in range(len(point)):
        chosen = direction if distances[direction] > distances[chosen] or not weights[chosen] else chosen
    return chosen, _SPLIT * distances[chosen] / weights[chosen]


@inner_kernel
def _split(leaves: _Leaves, stack: _Stack, box: int, direction: int, distance: float, ceiling: float) -> None:
    """The box keeps the points short of the first leaf that is `distance` away. A new one on top gets the rest."""
    needs, limits, old = leaves.needs[direction], leaves.limits[direction], stack.points[box, direction]
    start, stop, new = np.uint64(stack.spans[box, 0]), np.uint64(stack.spans[box, 1]), np.inf
    for at in range(start, stop):
        need = needs[stack.leaf[at]]
        new = min(new, need if need - old >= distance and need > old else np.inf)
    near, far = start, stop
    for at in range(start, stop):
        leaf, cost, unmet = stack.leaf[at], stack.cost[at], stack.unmet[at]
        need = needs[leaf]
        stack.leaf[near], stack.cost[near], stack.unmet[near] = leaf, cost, unmet
        near += np.uint64((need < new) & (cost < ceiling))
        cost += max(new, need) - max(old, need)
        stack.leaf[far], stack.cost[far], stack.unmet[far] = leaf, cost, unmet - ((old < need) & (need <= new))
        far += np.uint64((limits[leaf] >= new) & (cost < ceiling))
    _copy(stack.points[box], stack.points[box + 1])
    stack.points[box + 1, direction] = new
    stack.spans[box, 1], stack.spans[box + 1, 0], stack.spans[box + 1, 1] = near, stop, far
