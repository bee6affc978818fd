"""Divides the values that a row's columns may take into segments.

A *segment* is a run of evenly spaced values that lie in one of the model's cells and on one side of the row's own
value. Within it, the cost and the model's scores are linear. The row's own value is a segment by itself.
"""

from typing import NamedTuple

import numpy as np

from elsewise.constraints.snapping import CellBounds, Grid, grid_value
from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.models.compiled.scoring import cell_at

CONTINUOUS = 0.0  # in place of a grid's `multiple`: the column takes every number


class Segments(NamedTuple):
    """One entry per segment, sorted by column. Its values are `near + step * k`, for k from 0 to `length`."""

    column: Array
    cell: Array  # among the column's own
    near: Array  # the end that is nearest to the row's own value
    step: Array  # negative below the row's own value
    length: Array  # if the column is continuous, k is too

    def take(self, which: Array | slice) -> "Segments":
        return Segments(*(part[which] for part in self))


def segments_of(cells: CellBounds, row: int, cuts: Array, cell_start: Array) -> Segments:
    """`cuts` holds the greatest code in each cell of each column, from `cell_start[column]`."""
    column, cell, near, step, count = _divide(cells, row, cuts, cell_start)
    return Segments(column.astype(np.intp), cell.astype(np.intp), near, step, count)


@kernel
def _divide(cells: CellBounds, row: int, cuts: Array, cell_start: Array) -> Array:
    grid, columns = cells.grid, cells.origin.shape[1]
    found, size = np.empty((5, len(cuts) + len(grid.table) + columns * (2 + grid.special.shape[1]))), 0
    for column in range(columns):
        own, low, high = cells.origin[row, column], cells.low[row, column], cells.high[row, column]
        first, stop = cell_start[column], cell_start[column + 1]
        if cells.stays[row, column]:
            size = _add(found, size, column, cell_at(cuts, first, stop, own), own, 0.0, 0.0)
        if not cells.free[row, column]:
            continue
        if grid.is_category[column] or grid.stop[column] > grid.start[column]:
            for entry in range(grid.start[column], grid.stop[column]):
                value = float(entry - grid.start[column]) if grid.is_category[column] else grid.table[entry]
                if value != own and low <= grid.table[entry] <= high:
                    size = _add(found, size, column, cell_at(cuts, first, stop, value), value, 0.0, 0.0)
            continue
        step = grid.multiple[column] / grid.unit[column]
        value = _reached(grid, column, low, 1)
        while value <= high and value < np.inf:
            end = value
            if value != own:
                cell = cell_at(cuts, first, stop, value)
                end = min(high, cuts[first + cell], np.nextafter(own, -np.inf) if value < own else np.inf)
                for code in grid.special[column]:
                    end = min(end, np.nextafter(code, -np.inf)) if code > value else end
                last = max(_reached(grid, column, end, -1), value)
                count = np.rint((last - value) / step) if step else last - value
                near, way = (last, -1.0) if value < own else (value, 1.0)
                size = _add(found, size, column, cell, near, way * (step if step else 1.0), count)
            value = _reached(grid, column, np.nextafter(end, np.inf), 1)
    return found[:, :size].copy()


@inner_kernel
def _add(found: Array, size: int, column: int, cell: int, near: float, step: float, count: float) -> int:
    found[0, size], found[1, size], found[2, size], found[3, size], found[4, size] = column, cell, near, step, count
    return size + 1


@inner_kernel
def _reached(grid: Grid, column: int, value: float, way: int) -> float:
    """The column's first value from `value` on, upwards or downwards, even if its steps are finer than its floats."""
    if grid.multiple[column] == CONTINUOUS or np.isinf(value):
        return value
    found, ahead = grid_value(grid, column, value, way), grid.multiple[column] / grid.unit[column]
    while way * (found - value) < 0:
        found, ahead = grid_value(grid, column, value + way * ahead, way), 2 * ahead
    return found
