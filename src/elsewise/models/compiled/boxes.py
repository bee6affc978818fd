"""Proves that a goal is met throughout a box, by bounding the outputs and splitting the box where that is too loose.

The boxes of one line are nested. The piece that touches the smallest of them is always taken next, so that wherever
the proof fails or runs out of work, every box that is clear of that piece has been proved.
"""

from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.core.targets import Probability
from elsewise.models.compiled.bounds import HIGH, LOW, POINT, RANGE, SLOPES, bound_heads, least_lead
from elsewise.models.compiled.scoring import cell_at
from elsewise.models.compiled.structure import COLUMN, INSIDE, LAST, LEAF, LIKELIEST, OUTSIDE, SET, Decision, child_of
from elsewise.models.goal import Goal

# A proof ends after this many steps through trees and weights, though not before it has bounded the fewest pieces.
WORK, FEWEST_PIECES, MOST_PIECES = 300_000, 32, 1_000
_NOWHERE = -1


class BoxArrays(NamedTuple):
    """A structure as flat arrays. See `ScoringArrays`."""

    cuts: Array
    cell_start: Array
    declined: Array
    term_stop: Array  # by cell: the last of the cells from there on that have the same term
    intercept: Array
    terms: Array
    nodes: Array
    sets: Array
    leaves: Array
    trees: Array
    program: Array
    parameters: Array
    widest: int  # of the stages
    largest_tree: int
    tree_doubt: float  # how far the model's rounding may leave a raw score off
    term_doubt: float  # the same, as a share of the size of the score's terms


class Requirement(NamedTuple):
    """For each line, the `counted` outputs add up to between `least` and `most`.

    If `leads`, one of them must instead exceed all that are not counted by more than `least`.
    """

    counted: Array
    least: Array
    most: Array
    leads: bool


def requirement_of(goal: Goal, owner: Array, decision: Decision, rounding: float, on_scores: bool) -> Requirement:
    """The goal with the margin for the model's precision. `on_scores` says that the last link is left out."""
    wanted, margin, chances = goal.wanted[owner], goal.margin, goal.predictor.gives_probabilities
    unbounded = np.full(len(owner), np.inf)
    if goal.predictor.is_regressor:
        ends = np.stack([goal.low[owner], goal.high[owner]])
        inset = np.maximum(margin * goal.profile.spread, rounding * np.abs(np.where(np.isfinite(ends), ends, 0.0)))
        return Requirement(wanted, ends[0] + inset[0], ends[1] - inset[1], False)
    if goal.by_decision and decision.position == LIKELIEST:
        lead = margin / 2 if chances and not on_scores else margin
        return Requirement(wanted, np.full(len(owner), max(lead, rounding)), unbounded, True)
    edge = goal.target.at_least if isinstance(goal.target, Probability) else decision.threshold
    margin = max(margin * (edge * (1 - edge) if chances else 1.0), rounding * abs(edge))
    if not goal.by_decision:
        return Requirement(wanted, np.full(len(owner), edge + margin), unbounded, False)
    above, counted = wanted[:, decision.position], np.zeros(wanted.shape, bool)
    counted[:, decision.position] = True
    below = np.nextafter(edge - margin, -np.inf)
    return Requirement(counted, np.where(above, edge + margin, -np.inf), np.where(above, np.inf, below), False)


@kernel
def count_proved(copy: BoxArrays, requirement: Requirement, codes: Array, low: Array, high: Array) -> Array:
    """For each line, how many of its boxes are proved. They all hold its `codes`, and the first is taken as proved."""
    lines, boxes, columns = low.shape
    proved, count = np.empty(lines, np.int64), len(copy.intercept)
    kept, stack = np.empty((len(copy.nodes), 2), np.int32), np.empty(copy.largest_tree, np.int32)
    cells, fixed = np.empty((2, columns), np.int64), np.empty((2, count))
    varied, place = np.empty(columns, np.int64), np.empty(columns, np.int64)
    entries, ends = np.empty(MOST_PIECES + 2, np.int64), np.empty((2, copy.leaves.shape[1]))
    roots = np.empty((2, copy.trees.shape[1]), np.int32)
    for line in range(lines):
        lows, highs, size = low[line], high[line], 0
        for column in range(columns):
            varied[size], place[column] = column, size
            size += lows[boxes - 1, column] < highs[boxes - 1, column]
        dimensions, pieces = varied[:size], np.empty((MOST_PIECES + 2, 2, size))
        scores, outputs = (
            np.empty((2, SLOPES + size, count)),
            np.empty((2, SLOPES + size, requirement.counted.shape[1])),
        )
        scratch, reach, pull = np.empty((2, 2, SLOPES + size, copy.widest)), np.empty((2, size)), np.empty(size)
        if not _start(copy, lows, highs, dimensions, cells, fixed, pieces[0]):
            proved[line] = 1
            continue
        touched = roots[:, : _prune(copy, cells, stack, kept, roots, fixed[0])]
        waiting, work, bounded, entries[0], proved[line] = 1, 0, 0, 0, boxes
        while waiting:
            waiting, bounded = waiting - 1, bounded + 1
            _bring_to_end(pieces, entries, waiting)
            piece, entry = pieces[waiting], entries[waiting]
            split, cut, spread = _bound_terms(copy, codes[line], dimensions, piece, fixed, cells, reach, scores)
            node, steps = _bound_trees(copy, cells, kept, touched, stack, ends, spread, scores)
            work += steps + (len(copy.parameters) // 4 + 8 * count) * (SLOPES + size)
            sloped = bound_heads(copy.program, copy.parameters, scores, reach, scratch, outputs, pull)
            if spread < np.inf and _meets(requirement, line, outputs, RANGE, sloped, reach):
                continue
            if node != _NOWHERE:
                column = copy.nodes[node, COLUMN]
                split = place[column]
                cut = copy.cuts[copy.cell_start[column] + _turn(copy, node, cells[LOW, column], cells[HIGH, column])]
            elif split == _NOWHERE and spread < np.inf:
                split, cut = _middle(piece, pull)
                if split == _NOWHERE and _touches(piece, dimensions, lows[0], highs[0]):
                    continue  # the model computes the very same as at a point that is known to hold
            stops = bounded >= (FEWEST_PIECES if work > WORK else MOST_PIECES)
            if (
                stops
                or split == _NOWHERE
                or not (spread == np.inf or _meets(requirement, line, outputs, POINT, False, reach))
            ):
                proved[line] = max(entry, 1)
                break
            waiting = _split(pieces, entries, waiting, split, cut, dimensions, lows, highs)
    return proved


@inner_kernel
def _start(
    copy: BoxArrays, low: Array, high: Array, dimensions: Array, cells: Array, fixed: Array, piece: Array
) -> bool:
    """Notes the largest box's cells, the sum and size of the terms that do not vary, and what there is to prove.

    Returns whether the copy covers the columns that do not vary.
    """
    for score in range(len(copy.intercept)):
        fixed[0, score], fixed[1, score] = copy.intercept[score], abs(copy.intercept[score])
    for column in range(low.shape[1]):
        start, code = copy.cell_start[column], low[-1, column]
        for side in range(2):
            end = high[-1, column] if side else code
            cells[side, column] = cell_at(copy.cuts, start, copy.cell_start[column + 1], end)
        if not code < high[-1, column]:
            cell = start + cells[LOW, column]
            if copy.declined[cell]:
                return False
            for score in range(len(copy.intercept)):
                offset, rise = copy.terms[cell, 0, score], copy.terms[cell, 1, score] * (code if code == code else 0.0)
                fixed[0, score] += offset + rise
                fixed[1, score] += abs(offset) + abs(rise)
    moved, last = 0, 0
    for dimension, column in enumerate(dimensions):
        piece[LOW, dimension], piece[HIGH, dimension] = low[-1, column], high[-1, column]
        faces = int(low[-1, column] < low[0, column]) + int(high[-1, column] > high[0, column])
        moved, last = moved + faces, dimension if faces else last
    if moved == 1:  # all that is new lies beyond one face of the first box
        column = dimensions[last]
        if high[-1, column] > high[0, column]:
            piece[LOW, last] = high[0, column]
        else:
            piece[HIGH, last] = low[0, column]
    return True


@inner_kernel
def _turn(copy: BoxArrays, node: int, first: int, last: int) -> int:
    """A cell from `first` to before `last` that the node tells from the next, or `_NOWHERE`."""
    line, cell = copy.nodes[node, SET], int(copy.nodes[node, LAST])
    if not line:
        return cell if first <= cell < last else _NOWHERE
    for cell in range(first, last):
        if copy.sets[line + cell] != copy.sets[line + cell + 1]:
            return cell
    return _NOWHERE


@inner_kernel
def _prune(copy: BoxArrays, cells: Array, stack: Array, kept: Array, roots: Array, fixed: Array) -> int:
    """Lists the trees that turn within the box and returns their number. The others' leaves are added to `fixed`.

    A line of `kept` is a node that turns, or a leaf. Its inside comes next, and its outside at the line that it gives.
    """
    nodes, size, touched = copy.nodes, 0, 0
    for tree in range(copy.trees.shape[1]):
        node, depth, root, first = np.int64(copy.trees[0, tree]), 0, size, copy.trees[1, tree]
        while True:
            column = nodes[node, COLUMN]
            if column != LEAF:
                low, high = cells[LOW, column], cells[HIGH, column]
                if low == high or _turn(copy, node, low, high) == _NOWHERE:
                    node = np.int64(child_of(nodes, copy.sets, node, low))
                    continue
            kept[size, 0], size = node, size + 1
            if column != LEAF:
                stack[depth], depth, node = size - 1, depth + 1, np.int64(nodes[node, INSIDE])
            elif depth:
                depth -= 1
                kept[stack[depth], 1], node = size, np.int64(nodes[kept[stack[depth], 0], OUTSIDE])
            else:
                break
        if size > root + 1:
            roots[0, touched], roots[1, touched], touched = root, first, touched + 1
        else:
            size = root
            for score in range(copy.leaves.shape[1]):
                fixed[first + score] += copy.leaves[node, score]
    return touched


@inner_kernel
def _bound_terms(
    copy: BoxArrays,
    codes: Array,
    dimensions: Array,
    piece: Array,
    fixed: Array,
    cells: Array,
    reach: Array,
    scores: Array,
) -> tuple[int, float, float]:
    """Starts the bounds of the raw scores, around the piece's point that is nearest to `codes`.

    Returns the dimension whose term jumps or bends the most, a cut at which it does, and its spread. That is infinite
    if the copy declines a part of the piece.
    """
    split, cut, widest = _NOWHERE, 0.0, 0.0
    for score in range(scores.shape[2]):
        doubt = copy.tree_doubt + copy.term_doubt * fixed[1, score]
        scores[LOW, POINT, score], scores[HIGH, POINT, score] = fixed[0, score] - doubt, fixed[0, score] + doubt
        scores[LOW, RANGE, score], scores[HIGH, RANGE, score] = -np.inf, np.inf
    for dimension, column in enumerate(dimensions):
        start, low, high = copy.cell_start[column], piece[LOW, dimension], piece[HIGH, dimension]
        point = min(max(codes[column], low), high)
        for side in range(2):
            cells[side, column] = cell_at(copy.cuts, start, copy.cell_start[column + 1], piece[side, dimension])
            reach[side, dimension] = piece[side, dimension] - point
        first, last = start + cells[LOW, column], start + cells[HIGH, column]
        straight, spread = copy.term_stop[first] >= last, 0.0
        for score in range(scores.shape[2]):
            cell, least, most = first, np.inf, -np.inf
            while cell <= last:
                stop, offset, slope = copy.term_stop[cell], copy.terms[cell, 0, score], copy.terms[cell, 1, score]
                left = point if straight else low if cell == first else copy.cuts[cell - 1]
                right = point if straight else min(high, copy.cuts[stop])
                doubt = copy.term_doubt * (abs(offset) + abs(slope) * max(abs(left), abs(right)))
                least = min(least, offset + min(slope * left, slope * right) - doubt)
                most = max(most, offset + max(slope * left, slope * right) + doubt)
                spread, cell = np.inf if copy.declined[cell] else spread, stop + 1
            scores[LOW, POINT, score] += least
            scores[HIGH, POINT, score] += most
            for side in range(2):
                scores[side, SLOPES + dimension, score] = copy.terms[first, 1, score] if straight else 0.0
            spread += 0.0 if straight else most - least
        if spread > widest and straight:
            split, widest = _NOWHERE, spread
        elif spread > widest:
            stop = copy.term_stop[(first + last - 1) // 2]
            split, cut, widest = dimension, copy.cuts[stop if stop < last else copy.term_stop[first]], spread
    return split, cut, widest


@inner_kernel
def _bound_trees(
    copy: BoxArrays, cells: Array, kept: Array, roots: Array, stack: Array, ends: Array, widest: float, scores: Array
) -> tuple[int, int]:
    """Adds each tree's least and greatest leaf within the cells.

    Returns the first turning node of the tree that spreads the most, if that is more than `widest`, and the steps.
    """
    nodes, split, steps = copy.nodes, _NOWHERE, 0
    for tree in range(roots.shape[1]):
        at, depth, top = np.int64(roots[0, tree]), 0, _NOWHERE
        for score in range(ends.shape[1]):
            ends[LOW, score], ends[HIGH, score] = np.inf, -np.inf
        while True:
            node, steps = int(kept[at, 0]), steps + 1
            column = nodes[node, COLUMN]
            if column == LEAF:
                for score in range(ends.shape[1]):
                    ends[LOW, score] = min(ends[LOW, score], copy.leaves[node, score])
                    ends[HIGH, score] = max(ends[HIGH, score], copy.leaves[node, score])
                if not depth:
                    break
                depth -= 1
                at = np.int64(stack[depth])
            elif _turn(copy, node, cells[LOW, column], cells[HIGH, column]) != _NOWHERE:
                stack[depth], depth, at, top = kept[at, 1], depth + 1, at + 1, node if top == _NOWHERE else top
            elif child_of(nodes, copy.sets, node, cells[LOW, column]) == nodes[node, INSIDE]:
                at += 1
            else:
                at = np.int64(kept[at, 1])
        spread = 0.0
        for score in range(ends.shape[1]):
            scores[LOW, POINT, roots[1, tree] + score] += ends[LOW, score]
            scores[HIGH, POINT, roots[1, tree] + score] += ends[HIGH, score]
            spread += ends[HIGH, score] - ends[LOW, score]
        if spread > widest:
            split, widest = top, spread
    return split, steps


@inner_kernel
def _meets(requirement: Requirement, line: int, outputs: Array, slot: int, sloped: bool, reach: Array) -> bool:
    """Whether the requirement is surely met over the RANGE, or may be met at the POINT."""
    counted, worst = requirement.counted[line], LOW if slot == RANGE else HIGH
    least, most = 0.0, 0.0
    for own in range(len(counted)):
        if counted[own]:
            least, most = least + outputs[worst, slot, own], most + outputs[1 - worst, slot, own]
            leads = requirement.leads
            for rival in range(len(counted)):
                if leads and not counted[rival]:
                    first, second = (own, rival) if slot == RANGE else (rival, own)
                    leads = (1 - 2 * worst) * least_lead(
                        outputs, slot, first, second, sloped, reach
                    ) > requirement.least[line]
            if leads:
                return True
    return not requirement.leads and requirement.least[line] <= least and most <= requirement.most[line]


@inner_kernel
def _middle(piece: Array, pull: Array) -> tuple[int, float]:
    """The dimension that moves the outputs the most, if any does, and its middle."""
    split, strongest = _NOWHERE, 0.0
    for dimension in range(len(pull)):
        if not pull[dimension] <= strongest:
            split, strongest = dimension, pull[dimension]
    return split, (piece[LOW, split] + piece[HIGH, split]) / 2 if split != _NOWHERE else 0.0


@inner_kernel
def _touches(piece: Array, dimensions: Array, low: Array, high: Array) -> bool:
    touches = True
    for dimension, column in enumerate(dimensions):
        touches &= piece[LOW, dimension] <= high[column] and piece[HIGH, dimension] >= low[column]
    return touches


@inner_kernel
def _split(
    pieces: Array, entries: Array, at: int, split: int, cut: float, dimensions: Array, low: Array, high: Array
) -> int:
    """Puts the halves of the last piece in its place, unless the first box holds them. Returns the number of pieces.

    An entry is the first box that a piece touches.
    """
    entry, top, count = entries[at], pieces[at, HIGH, split], at
    for half in range(2):
        for side in range(2):
            for dimension in range(len(dimensions)):
                pieces[count, side, dimension] = pieces[at, side, dimension]
        piece = pieces[count]
        piece[HIGH, split] = top if half else cut
        piece[LOW, split] = min(np.nextafter(cut, np.inf), top) if half else piece[LOW, split]
        entries[count], is_new = entry, False
        while not _touches(piece, dimensions, low[entries[count]], high[entries[count]]):
            entries[count] += 1
        for dimension, column in enumerate(dimensions):
            is_new |= piece[LOW, dimension] < low[0, column] or piece[HIGH, dimension] > high[0, column]
        count += is_new
    return count


@inner_kernel
def _bring_to_end(pieces: Array, entries: Array, last: int) -> None:
    """Swaps the last piece with the latest of those that have the least entry."""
    first = last
    for at in range(last - 1, -1, -1):
        first = at if entries[at] < entries[first] else first
    entries[first], entries[last] = entries[last], entries[first]
    for side in range(2):
        for dimension in range(pieces.shape[2]):
            own = pieces[first, side, dimension]
            pieces[first, side, dimension], pieces[last, side, dimension] = pieces[last, side, dimension], own
