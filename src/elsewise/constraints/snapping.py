"""Compiled kernels that move a value to the nearest one that its column may take.

`cells[row, column]` and `layout[column]` hold the fields below. `table[start:stop]` lists a number column's only
values, in order; for a category it gives each level's rank, or NaN for a level that no change may lead to.
"""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel

ORIGIN, LOW, HIGH, FREE, STAYS = range(5)  # FREE: it may change. STAYS: it may also keep its value.
CATEGORY, DECIMALS, UNIT, SINGLE, START, STOP = range(6)  # UNIT is 10 to the power of |DECIMALS|.


@inner_kernel
def on_grid(layout: Array, table: Array, column: int, value: float, way: int) -> float:
    """The column's nearest value: at or above `value` if `way` is 1, at or below if -1. Infinite if there is none."""
    start, stop = int(layout[column, START]), int(layout[column, STOP])
    if stop > start:
        above, end = start, stop
        while above < end:
            middle = (above + end) // 2
            above, end = (middle + 1, end) if table[middle] < value else (above, middle)
        higher = table[above] if above < stop else np.inf
        lower = higher if higher == value else table[above - 1] if above > start else -np.inf
        return higher if way > 0 or (way == 0 and higher - value < value - lower) else lower
    unit, fine = layout[column, UNIT], layout[column, DECIMALS] > 0
    steps = np.rint(value * unit if fine else value / unit)
    rounded = value
    for _ in range(2):
        rounded = steps / unit if fine else steps * unit
        if layout[column, SINGLE]:
            rounded = np.float64(np.float32(rounded))
        if way * (rounded - value) >= 0:
            break
        steps += way
    return rounded + 0.0  # never -0.0


@inner_kernel
def snapped(cells: Array, layout: Array, table: Array, row: int, column: int, value: float) -> float:
    origin, low, high = cells[row, column, ORIGIN], cells[row, column, LOW], cells[row, column, HIGH]
    stays = cells[row, column, STAYS] != 0
    value = origin if np.isnan(value) else value
    if not cells[row, column, FREE] or (stays and value == origin):
        return origin
    if layout[column, CATEGORY]:
        start, count = int(layout[column, START]), int(layout[column, STOP] - layout[column, START])
        wanted = int(min(max(np.rint(value), 0), count - 1))
        for distance in range(1 if stays else count):
            for level in (wanted - distance, wanted + distance):
                if 0 <= level < count and low <= table[start + level] <= high:
                    return float(level)
        return origin
    value = min(max(value, min(low, origin)), max(high, origin))  # from infinitely far, all values are equally near
    nearest = min(max(on_grid(layout, table, column, min(max(value, low), high), 0), low), high)
    return origin if stays and abs(value - origin) <= abs(value - nearest) else nearest


@kernel
def snap_cells(cells: Array, layout: Array, table: Array, owner: Array, column: Array, values: Array) -> Array:
    result = np.empty(len(values))
    for i in range(len(values)):
        result[i] = snapped(cells, layout, table, owner[i], column[i], values[i])
    return result


@kernel
def snap_rows(cells: Array, layout: Array, table: Array, owner: Array, codes: Array) -> Array:
    result = codes.copy()
    for i in range(len(codes)):
        for column in range(codes.shape[1]):
            if codes[i, column] != cells[owner[i], column, ORIGIN] or not cells[owner[i], column, STAYS]:
                result[i, column] = snapped(cells, layout, table, owner[i], column, codes[i, column])
    return result


@kernel
def grid_values(layout: Array, table: Array, column: Array, values: Array, way: Array) -> Array:
    result = np.empty(len(values))
    for i in range(len(values)):
        result[i] = on_grid(layout, table, column[i], values[i], way[i])
    return result
