"""The compiled kernel that makes children: one move on a parent, then a fit to the predicted boundary."""

from enum import IntEnum

import numpy as np

from elsewise.constraints.snapping import FREE, HIGH, LOW, START, STOP, snapped
from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.search.genetic.fitting import (
    FEE,
    GAINED,
    KIND,
    LIKING,
    NOW,
    OWN,
    RATE,
    cut_back,
    grow,
    is_changed,
    keep_at_most,
    predicted,
    put,
    scale,
    totals,
)
from elsewise.search.genetic.sweep import CATEGORY, EFFECT, GAIN, SMOOTH, STEPPED, VALUE


class Move(IntEnum):
    # From the row itself:
    GREEDY = 0  # the changes that gain most for their cost
    STRONGEST = 1  # the changes that gain most
    SINGLE = 2  # one helpful change, completed greedily
    DONOR = 3  # a real row that meets the target
    TOWARDS_DONOR = 4  # its changes, scaled
    PART_OF_DONOR = 5  # the most useful of them, scaled
    CORNER = 6  # some of its changes, each only as far as the last jump before it
    RANDOM = 7
    # From a parent:
    REFIT = 8  # a near miss, corrected by its true score
    DROP = 9
    ADD = 10
    SWAP = 11
    CROSS = 12
    NUDGE = 13  # one number, with the rest making up for it
    BORROW = 14  # one value from a real row
    BLEND = 15  # part of the way to a real row
    WILD = 16  # any value in one column, with no fit
    SHRINK = 17  # towards the row, with no fit
    HOP = 18  # one change cut short and a few small ones made, with no fit: for features that only help together


# Fields of `plans[row]`: where its parents lie, valid ones first; how many changes it may make; the base's score;
# the score to aim at; and how far off the sweep's predictions have been.
FIRST, FIRST_MISS, LAST, ROOM, BASE_SCORE, AIM, ERROR = range(7)


@kernel
def breed(
    rows: Array,
    moves: Array,
    seeds: Array,
    plans: Array,
    parents: Array,
    parent_scores: Array,
    donors: Array,
    earlier: Array,
    traits: Array,
    base: Array,
    all_starts: Array,
    points: Array,
    cells: Array,
    layout: Array,
    table: Array,
    coherent: bool,
    spare_pays: bool,
) -> tuple[Array, Array]:
    """One child per row and move, and its predicted score.

    `earlier[row]` marks the columns of answers that a child should differ from. `coherent` undoes most incoherent
    changes. `spare_pays` says that a change may be worth keeping though the target does not need it.
    """
    size = base.shape[1]
    children, expected = np.empty((len(rows) * len(moves), size)), np.empty(len(rows) * len(moves))
    sheet, state = traits.copy(), np.zeros(1, np.uint64)
    for slot in range(len(rows)):
        row = rows[slot]
        starts, plan, state[0] = all_starts[row], plans[row], seeds[row]
        for turn in range(len(moves)):
            move = moves[turn] if plan[LAST] > plan[FIRST] or moves[turn] < Move.REFIT else Move.RANDOM.value
            parent = _parent(state, plan, move == Move.REFIT) if move >= Move.REFIT else -1
            spread = 0.0 if turn == 0 else 1.5 * _uniform(state)
            for j in range(size):
                sheet[j, OWN], sheet[j, LIKING] = base[row, j], 1.0 + spread * (_uniform(state) - 0.5)
                put(sheet, starts, points, j, parents[parent, j] if parent >= 0 else base[row, j])
            offset = parent_scores[parent] - totals(sheet)[0] if parent >= 0 else plan[BASE_SCORE]

            mate = parents[_parent(state, plan, False)] if move == Move.CROSS else base[row]
            if Move.DONOR <= move <= Move.CORNER or move in (Move.BORROW, Move.BLEND):
                mate = donors[row, turn % donors.shape[1] if move < Move.CORNER else _pick(state, donors.shape[1])]
            pinned = _mutate(sheet, starts, points, cells, layout, table, row, state, move, mate, int(plan[ROOM]))
            fitted = move not in (Move.DONOR, Move.CORNER, Move.RANDOM, Move.WILD, Move.SHRINK, Move.HOP)
            for answer in range(earlier.shape[1]):
                _bar_one(sheet, state, earlier[row, answer])
            if coherent and fitted and _uniform(state) < 0.95:
                for j in range(size):
                    if predicted(sheet, starts, points, j, sheet[j, NOW], EFFECT) < 0:
                        put(sheet, starts, points, j, sheet[j, OWN])
            keep_at_most(sheet, int(plan[ROOM]), pinned)

            if fitted:
                need = plan[AIM] + plan[ERROR] * max(2 * _uniform(state) - 0.8, 0.0) - offset
                follows_data = move in (Move.TOWARDS_DONOR, Move.PART_OF_DONOR, Move.BORROW, Move.BLEND)
                if move > Move.SINGLE and _uniform(state) < (0.9 if follows_data or spare_pays else 0.4):
                    scale(sheet, starts, points, cells, layout, table, row, need, pinned)
                thrifty = move != Move.STRONGEST and (parent < 0 or plan[FIRST_MISS] > plan[FIRST] or turn % 2 == 0)
                grow(sheet, starts, points, layout, table, need, int(plan[ROOM]), thrifty)
                if not spare_pays or move <= Move.SINGLE or _uniform(state) < 0.5:
                    cut_back(sheet, starts, points, layout, table, need, pinned)
            for j in range(size):
                children[slot * len(moves) + turn, j] = sheet[j, NOW]
            expected[slot * len(moves) + turn] = offset + totals(sheet)[0] if fitted else np.nan
    return children, expected


@inner_kernel
def _mutate(
    sheet: Array,
    starts: Array,
    points: Array,
    cells: Array,
    layout: Array,
    table: Array,
    row: int,
    state: Array,
    move: int,
    mate: Array,
    room: int,
) -> int:
    """Makes the move, and returns the column that the fit must leave alone, or -1."""
    size, share, column, value = len(sheet), _uniform(state), -1, 0.0
    if move in (Move.DROP, Move.SWAP) or (move == Move.WILD and share < 0.3):
        dropped = _any_column(sheet, cells, row, state, sheet[:, NOW], True)
        if dropped >= 0:
            sheet[dropped, NOW], sheet[dropped, GAINED], sheet[dropped, LIKING] = sheet[dropped, OWN], 0.0, 0.0
    if move in (Move.SINGLE, Move.ADD, Move.SWAP):
        column, value = _helpful_change(sheet, starts, points, state)
    elif move == Move.NUDGE:
        column = _any_column(sheet, cells, row, state, sheet[:, NOW], True)
        value = sheet[column, OWN] + 2 * share * (sheet[column, NOW] - sheet[column, OWN])
        if column >= 0 and sheet[column, KIND] != SMOOTH:
            value = _any_value(sheet, starts, points, cells, layout, row, state, column)
    elif move == Move.BORROW:
        column = _any_column(sheet, cells, row, state, mate, True)
        value = mate[column]
        if sheet[column, KIND] != CATEGORY:
            value = sheet[column, NOW] + min(0.3 + share, 1.0) * (value - sheet[column, NOW])
    elif move == Move.WILD:
        column = _any_column(sheet, cells, row, state, sheet[:, NOW], _uniform(state) < 0.3)
        value = _any_value(sheet, starts, points, cells, layout, row, state, column) if column >= 0 else 0.0
    elif move == Move.HOP:
        _hop(sheet, starts, points, cells, row, state)
    elif move == Move.RANDOM:
        for _ in range(1 + _pick(state, min(room, size)) if share < 0.5 else min(room, size)):
            j = _any_column(sheet, cells, row, state, mate, False)
            if j >= 0:
                value = _any_value(sheet, starts, points, cells, layout, row, state, j)
                put(sheet, starts, points, j, snapped(cells, layout, table, row, j, value))
    elif move not in (Move.GREEDY, Move.STRONGEST, Move.REFIT, Move.DROP):
        _mix(sheet, starts, points, cells, layout, table, row, state, move, mate, share)
        if move == Move.PART_OF_DONOR:
            keep_at_most(sheet, 1 + int(share * share * totals(sheet)[1]), -1)
    if column >= 0:
        put(sheet, starts, points, column, snapped(cells, layout, table, row, column, value))
        sheet[column, LIKING] *= 1e-3  # so that `grow` turns to the other columns first
    return column


@inner_kernel
def _mix(
    sheet: Array,
    starts: Array,
    points: Array,
    cells: Array,
    layout: Array,
    table: Array,
    row: int,
    state: Array,
    move: int,
    mate: Array,
    share: float,
) -> None:
    """Moves every column some of the way to the mate's value, or all of the way by some chance."""
    chance, way = 1.0, 1.0
    if move == Move.CROSS:
        chance = 0.5
    elif move == Move.CORNER:
        chance = (1.5 + 3 * share) / min(len(sheet), 16)
    elif move == Move.BLEND:
        chance, way = (1.0, 1.2 * share * share) if _uniform(state) < 0.5 else (0.3, share)
    elif move == Move.SHRINK:
        chance, way = (1.0 if _uniform(state) < 0.5 else 0.4), share * share
    only_changed = move == Move.BLEND and _uniform(state) < 0.3
    for j in range(len(sheet)):
        now = sheet[j, NOW]
        if starts[j + 1] == starts[j] and move not in (Move.DONOR, Move.CROSS, Move.SHRINK):
            continue  # the fit knows nothing of a column that was not swept
        if (
            mate[j] == now
            or np.isnan(mate[j])
            or _uniform(state) >= chance
            or (only_changed and not is_changed(sheet, j))
        ):
            continue
        if move == Move.CORNER and sheet[j, KIND] == STEPPED:
            for point in range(starts[j], starts[j + 1]):
                if (points[point, VALUE] - sheet[j, NOW]) * (mate[j] - points[point, VALUE]) >= 0:
                    put(sheet, starts, points, j, points[point, VALUE])
        elif sheet[j, KIND] != CATEGORY:
            put(sheet, starts, points, j, snapped(cells, layout, table, row, j, now + way * (mate[j] - now)))
        elif _uniform(state) < way:
            put(sheet, starts, points, j, snapped(cells, layout, table, row, j, mate[j]))


@inner_kernel
def _hop(sheet: Array, starts: Array, points: Array, cells: Array, row: int, state: Array) -> None:
    cut = _any_column(sheet, cells, row, state, sheet[:, NOW], True)
    if cut < 0 or starts[-1] == starts[0]:
        return
    before = _cost(sheet, cut, sheet[cut, NOW])
    value = (
        points[starts[cut] + _pick(state, starts[cut + 1] - starts[cut]), VALUE]
        if starts[cut + 1] > starts[cut]
        else np.nan
    )
    put(sheet, starts, points, cut, value if _cost(sheet, cut, value) < before else sheet[cut, OWN])
    saved, left = before - _cost(sheet, cut, sheet[cut, NOW]), 1 + _pick(state, 4)
    for _ in range(40):
        point, j = _any_point(starts, state)
        extra = _cost(sheet, j, points[point, VALUE]) - _cost(sheet, j, sheet[j, NOW])
        if left and j != cut and 0 < extra < saved and points[point, GAIN] >= sheet[j, GAINED]:
            put(sheet, starts, points, j, points[point, VALUE])
            saved, left = saved - extra, left - 1


@inner_kernel
def _cost(sheet: Array, column: int, value: float) -> float:
    return sheet[column, RATE] * abs(value - sheet[column, OWN]) + sheet[column, FEE] * (value != sheet[column, OWN])


@inner_kernel
def _any_point(starts: Array, state: Array) -> tuple[int, int]:
    """A point of the sweep at random, and its column."""
    point, column = starts[0] + _pick(state, starts[-1] - starts[0]), 0
    while starts[column + 1] <= point:
        column += 1
    return point, column


@inner_kernel
def _helpful_change(sheet: Array, starts: Array, points: Array, state: Array) -> tuple[int, float]:
    """The best for its size of a few swept changes drawn at random; of a smooth one, any part."""
    best, column, value = 0.0, -1, 0.0
    for _ in range(6 if starts[-1] > starts[0] else 0):
        point, j = _any_point(starts, state)
        merit = (points[point, GAIN] - sheet[j, GAINED]) * sheet[j, LIKING] * _uniform(state)
        if merit > best:
            best, column, value = merit, j, points[point, VALUE]
    if column >= 0 and sheet[column, KIND] == SMOOTH:
        value = sheet[column, NOW] + _uniform(state) * (value - sheet[column, NOW])
    return column, value


@inner_kernel
def _any_column(sheet: Array, cells: Array, row: int, state: Array, values: Array, differing: bool) -> int:
    """A free column at random, if `differing` one where `values` are not the base's; -1 if there is none."""
    seen, chosen = 0, -1
    for j in range(len(sheet)):
        if cells[row, j, FREE] and (values[j] != sheet[j, OWN] or not differing):
            seen += 1
            chosen = j if _pick(state, seen) == 0 else chosen
    return chosen


@inner_kernel
def _any_value(
    sheet: Array, starts: Array, points: Array, cells: Array, layout: Array, row: int, state: Array, column: int
) -> float:
    draw, swept = _uniform(state), starts[column + 1] - starts[column]
    if swept > 1 and draw < 0.5:
        return points[starts[column] + _pick(state, swept), VALUE]
    if sheet[column, KIND] == CATEGORY:
        return float(_pick(state, int(layout[column, STOP] - layout[column, START])))
    low, high = cells[row, column, LOW], cells[row, column, HIGH]
    return low + (high - low) * (1.3 * _uniform(state) - 0.15)  # past the ends, so that the bounds come up often


@inner_kernel
def _bar_one(sheet: Array, state: Array, columns: Array) -> None:
    """Usually keeps the child from one of an earlier answer's columns."""
    seen, chosen = 0, -1
    for j in range(len(sheet)):
        if columns[j]:
            seen += 1
            chosen = j if _pick(state, seen) == 0 else chosen
    if chosen >= 0 and _uniform(state) < 0.9:
        sheet[chosen, NOW], sheet[chosen, GAINED], sheet[chosen, LIKING] = sheet[chosen, OWN], 0.0, 0.0


@inner_kernel
def _parent(state: Array, plan: Array, near_miss: bool) -> int:
    """One of the row's parents, the better ones more often."""
    first, last = plan[FIRST], plan[FIRST_MISS]
    if first == last or (near_miss and plan[LAST] > last):
        first, last = last, plan[LAST]
    return int(first + (last - first) * _uniform(state) ** 2)


@inner_kernel
def _pick(state: Array, count: int) -> int:
    return int(_uniform(state) * count)


@inner_kernel
def _uniform(state: Array) -> float:
    """SplitMix64. Each row carries its own state, so that its draws do not depend on its batch."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
