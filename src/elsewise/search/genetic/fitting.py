"""Compiled steps that move one child onto the boundary that its row's sweep predicts.

A child is a `sheet`: one line per column, with the fields below. `points` and `starts` are its row's part of the sweep.
"""

import numpy as np

from elsewise.constraints.snapping import HIGH, LOW, on_grid, snapped
from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel
from elsewise.search.genetic.sweep import CATEGORY, EFFECT, GAIN, SMOOTH, VALUE, looked_up

# The child's value, the base's, and the predicted gain of the difference. Then the column's kind; the rough cost of
# each unit of change and of changing at all; its group, or -1; and a random liking for it, 0 if it is barred.
NOW, OWN, GAINED, KIND, RATE, FEE, GROUP, LIKING = range(8)


@inner_kernel
def predicted(sheet: Array, starts: Array, points: Array, column: int, value: float, field: int) -> float:
    kind, own = int(sheet[column, KIND]), sheet[column, OWN]
    return looked_up(points, starts[column], starts[column + 1], kind, own, value, field)


@inner_kernel
def put(sheet: Array, starts: Array, points: Array, column: int, value: float) -> None:
    sheet[column, NOW], sheet[column, GAINED] = value, predicted(sheet, starts, points, column, value, GAIN)


@inner_kernel
def is_changed(sheet: Array, column: int) -> bool:
    return sheet[column, NOW] != sheet[column, OWN] and not np.isnan(sheet[column, OWN])


@inner_kernel
def totals(sheet: Array) -> tuple[float, int]:
    """The predicted gain, and the number of changes."""
    gain, count = 0.0, 0
    for column in range(len(sheet)):
        gain += sheet[column, GAINED]
        count += is_changed(sheet, column)
    return gain, count


@inner_kernel
def least_value(
    sheet: Array, starts: Array, points: Array, layout: Array, table: Array, column: int, wanted: float
) -> float:
    """The number nearest to the base's, and no farther than the child's, that gains at least `wanted`."""
    own, far = sheet[column, OWN], sheet[column, NOW]
    way = 1 if far > own else -1
    near, near_gain, far_gain = own, 0.0, sheet[column, GAINED]
    for step in range(starts[column + 1] - starts[column]):
        point = starts[column] + step if way > 0 else starts[column + 1] - 1 - step
        value = points[point, VALUE]
        if way * (value - own) > 0 and way * (far - value) > 0:
            if points[point, GAIN] >= wanted:
                far, far_gain = value, points[point, GAIN]
            else:
                near, near_gain = value, points[point, GAIN]
    if sheet[column, KIND] != SMOOTH or far_gain <= near_gain:
        return far
    value = on_grid(layout, table, column, near + (far - near) * (wanted - near_gain) / (far_gain - near_gain), way)
    return value if way * (far - value) > 0 and way * (value - own) > 0 else far


@inner_kernel
def scale(
    sheet: Array,
    starts: Array,
    points: Array,
    cells: Array,
    layout: Array,
    table: Array,
    row: int,
    need: float,
    pinned: int,
) -> None:
    """Stretches or shrinks all changed numbers but the pinned one by one factor, until they just gain `need`."""
    low, high = 0.0, 4.0
    for _ in range(9):
        factor, gain = (low + high) / 2, 0.0
        for j in range(len(sheet)):
            if is_changed(sheet, j) and j != pinned and sheet[j, KIND] != CATEGORY:
                gain += predicted(
                    sheet, starts, points, j, sheet[j, OWN] + factor * (sheet[j, NOW] - sheet[j, OWN]), GAIN
                )
            else:
                gain += sheet[j, GAINED]
        low, high = (low, factor) if gain >= need else (factor, high)
    if high == 4.0:
        return
    for j in range(len(sheet)):
        if is_changed(sheet, j) and j != pinned and sheet[j, KIND] != CATEGORY:
            value = min(
                max(sheet[j, OWN] + low * (sheet[j, NOW] - sheet[j, OWN]), cells[row, j, LOW]), cells[row, j, HIGH]
            )
            put(sheet, starts, points, j, snapped(cells, layout, table, row, j, value))


@inner_kernel
def grow(
    sheet: Array, starts: Array, points: Array, layout: Array, table: Array, need: float, room: int, thrifty: bool
) -> None:
    """Adds or extends changes until they gain `need`: those that gain most for their cost, or simply most."""
    for _ in range(2 * len(sheet)):
        gain, count = totals(sheet)
        lacking, best, best_column, best_point = need - gain, 0.0, -1, -1
        if lacking <= 0:
            return
        for j in range(len(sheet)):
            changed = is_changed(sheet, j)
            if sheet[j, LIKING] == 0 or (not changed and (count >= room or _group_is_taken(sheet, j))):
                continue
            spent = abs(sheet[j, NOW] - sheet[j, OWN])
            for point in range(starts[j], starts[j + 1]):
                extra = points[point, GAIN] - sheet[j, GAINED]
                if extra <= 1e-12:
                    continue
                useful = min(extra, lacking)
                cost = max(abs(points[point, VALUE] - sheet[j, OWN]) - spent, 0.0) * sheet[j, RATE]
                cost *= useful / extra if sheet[j, KIND] == SMOOTH else 1.0
                cost += (0.0 if changed else sheet[j, FEE]) + (sheet[j, FEE] if points[point, EFFECT] < 0 else 0.0)
                merit = sheet[j, LIKING] * (useful / (cost + 1e-9) if thrifty else useful)
                if merit > best:
                    best, best_column, best_point = merit, j, point
        if best_column < 0:
            return
        wanted = sheet[best_column, GAINED] + lacking
        put(sheet, starts, points, best_column, points[best_point, VALUE])
        if sheet[best_column, KIND] == SMOOTH and sheet[best_column, GAINED] > wanted > 0:
            put(
                sheet,
                starts,
                points,
                best_column,
                least_value(sheet, starts, points, layout, table, best_column, wanted),
            )


@inner_kernel
def cut_back(sheet: Array, starts: Array, points: Array, layout: Array, table: Array, need: float, pinned: int) -> None:
    """Spends any gain beyond `need` on undoing or shortening changes, the worst bargains first."""
    spare = totals(sheet)[0] - need
    while spare >= 0:
        worst, column = np.inf, -1
        for j in range(len(sheet)):
            if is_changed(sheet, j) and sheet[j, LIKING] > 0:
                cost = sheet[j, FEE] + sheet[j, RATE] * abs(sheet[j, NOW] - sheet[j, OWN])
                bargain = 1e300 if j == pinned else sheet[j, LIKING] * sheet[j, GAINED] / (cost + 1e-9)
                if bargain < worst:
                    worst, column = bargain, j
        if column < 0:
            return
        before = sheet[column, GAINED]
        if before <= spare and column != pinned:
            put(sheet, starts, points, column, sheet[column, OWN])
        elif sheet[column, KIND] != CATEGORY and before > spare:
            put(
                sheet, starts, points, column, least_value(sheet, starts, points, layout, table, column, before - spare)
            )
        spare -= before - sheet[column, GAINED]
        sheet[column, LIKING] = 0  # done


@inner_kernel
def keep_at_most(sheet: Array, room: int, pinned: int) -> None:
    """Undoes the changes that gain least."""
    for _ in range(totals(sheet)[1] - max(room, 0)):
        least, column = np.inf, pinned
        for j in range(len(sheet)):
            worth = (sheet[j, GAINED] + 1e-6) * sheet[j, LIKING]
            if is_changed(sheet, j) and j != pinned and worth < least:
                least, column = worth, j
        sheet[column, NOW], sheet[column, GAINED] = sheet[column, OWN], 0.0


@inner_kernel
def _group_is_taken(sheet: Array, column: int) -> bool:
    """A change to one column of a group moves the others, so their gains do not add."""
    if sheet[column, GROUP] >= 0:
        for j in range(len(sheet)):
            if sheet[j, GROUP] == sheet[column, GROUP] and is_changed(sheet, j):
                return True
    return False
