"""Compiled kernels that move a value to the nearest one that its column may take."""

from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel


class Grid(NamedTuple):
    """The values that each column may take. Every array but `table` has one entry, or line, per column.

    `table[start:stop]` lists a number column's only values, in order. Without such a list its values are the whole
    multiples of `multiple / unit`. For a category the list gives each level's place, or NaN for a level that no
    change may lead to.
    """

    is_category: Array
    multiple: Array  # both are whole numbers, so that 3 * 1 / 10 is the float that 0.3 spells
    unit: Array
    single: Array  # the column holds single-precision floats
    start: Array
    stop: Array
    table: Array
    special: Array  # the column's special codes, padded with NaN; `table` holds none of them


class CellBounds(NamedTuple):
    """What each cell of a batch of rows may become. The arrays are (rows, columns), as in `RowBounds`."""

    origin: Array
    low: Array
    high: Array
    free: Array
    stays: Array
    grid: Grid


@inner_kernel
def grid_value(grid: Grid, column: int, value: float, way: int) -> float:
    """The column's nearest value: at or above `value` if `way` is 1, at or below if -1. Infinite if there is none."""
    start, stop, table = grid.start[column], grid.stop[column], grid.table
    if stop > start:
        above, end = start, stop
        while above < end:
            middle = (above + end) // 2
            above, end = (middle + 1, end) if table[middle] < value else (above, middle)
        higher = table[above] if above < stop else np.inf
        lower = higher if higher == value else table[above - 1] if above > start else -np.inf
        return higher if way > 0 or (way == 0 and higher - value < value - lower) else lower
    multiple, unit = grid.multiple[column], grid.unit[column]
    steps = np.rint(value * unit / multiple)
    rounded = value
    for _ in range(2 + grid.special.shape[1]):
        rounded = steps * multiple / unit
        if grid.single[column]:
            rounded = np.float64(np.float32(rounded))
        is_special = False
        for code in range(grid.special.shape[1]):
            is_special |= rounded == grid.special[column, code]
        if way * (rounded - value) >= 0 and not is_special:
            break
        way = way if way else 1 if value >= rounded else -1
        steps += way
    return rounded + 0.0  # never -0.0


@inner_kernel
def snap_value(cells: CellBounds, row: int, column: int, value: float) -> float:
    """The nearest value that the cell may take, which may be its own."""
    origin, low, high = cells.origin[row, column], cells.low[row, column], cells.high[row, column]
    stays, grid = cells.stays[row, column], cells.grid
    value = origin if np.isnan(value) else value
    if not cells.free[row, column] or (stays and value == origin):
        return origin
    if grid.is_category[column]:
        start, count = grid.start[column], grid.stop[column] - grid.start[column]
        wanted = int(min(max(np.rint(value), 0), count - 1))
        for distance in range(1 if stays else count):
            for level in (wanted - distance, wanted + distance):
                if 0 <= level < count and low <= grid.table[start + level] <= high:
                    return float(level)
        return origin
    value = min(max(value, min(low, origin)), max(high, origin))  # from infinitely far, all values are equally near
    nearest = min(max(grid_value(grid, column, min(max(value, low), high), 0), low), high)
    return origin if stays and abs(value - origin) <= abs(value - nearest) else nearest


@kernel
def snap_cells(cells: CellBounds, owner: Array, column: Array, values: Array) -> Array:
    result = np.empty(len(values))
    for i in range(len(values)):
        result[i] = snap_value(cells, owner[i], column[i], values[i])
    return result


@kernel
def snap_rows(cells: CellBounds, owner: Array, codes: Array) -> Array:
    result = codes.copy()
    for i in range(len(codes)):
        for column in range(codes.shape[1]):
            if codes[i, column] != cells.origin[owner[i], column] or not cells.stays[owner[i], column]:
                result[i, column] = snap_value(cells, owner[i], column, codes[i, column])
    return result


@kernel
def grid_values(grid: Grid, column: Array, values: Array, way: Array) -> Array:
    result = np.empty(len(values))
    for i in range(len(values)):
        result[i] = grid_value(grid, column[i], values[i], way[i])
    return result


@kernel
def narrow_to_grid(grid: Grid, rows: Array, low: Array, high: Array, free: Array) -> None:
    """Moves each number's bounds in to values that it may take, and clears `free` where they leave no change."""
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            own, least, most = rows[row, column], low[row, column], high[row, column]
            found = False
            if grid.is_category[column]:
                for level in range(grid.stop[column] - grid.start[column]):
                    if level != own and least <= grid.table[grid.start[column] + level] <= most:
                        found = True
                        break
            else:
                least, most = grid_value(grid, column, least, 1), grid_value(grid, column, most, -1)
                low[row, column], high[row, column] = least, most
                found = least <= most and (least != own or most != own)
            free[row, column] &= found
