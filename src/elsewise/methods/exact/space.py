"""The values over which a proof runs: those that an answer may hold, or all that the stated constraints permit.

A *segment* is a run of evenly spaced values that lie in one of the model's cells and on one side of the row's own
value. Within it, the cost and the model's scores are linear. The row's own value is a segment by itself.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.snapping import CellBounds, Grid, grid_value
from elsewise.core.arrays import Array, differs
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.models.compiled import CompiledModel
from elsewise.models.compiled.scoring import cell_at
from elsewise.models.compiled.structure import cell_of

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


@dataclass(frozen=True)
class Space:
    """Unlike in `RowBounds`, derived columns and every clock are free here. The program ties them to the rest."""

    bounds: RowBounds
    cells: CellBounds
    model: CompiledModel
    widened: Array  # by column: it is freed from the limits that come from the data

    def segments(self, row: int) -> Segments:
        structure = self.model.structure
        columns, cell, near, step, count = _divide(self.cells, row, self.model.cell_ends, structure.cell_start)
        found = Segments(columns.astype(np.intp), cell.astype(np.intp), near, step, count)
        for group, open_to in zip(self.bounds.constraints.groups, self.bounds.open_combinations, strict=True):
            for column, values in zip(group.columns, group.combinations[open_to[row]].T, strict=True):
                found = self._listing(found, row, column, values)
        return found.take(~structure.declined[structure.cell_start[found.column] + found.cell])

    def narrowed(self, column: int, low: float, high: float) -> "Space":
        cells, own = _copied(self.cells), self.cells.origin[:, column]
        cells.low[:, column], cells.high[:, column] = (
            np.fmax(cells.low[:, column], low),
            np.fmin(cells.high[:, column], high),
        )
        cells.stays[:, column] &= ~((own < low) | (own > high))
        return replace(self, cells=cells)

    def _listing(self, found: Segments, row: int, column: int, values: Array) -> Segments:
        """A column of a group takes the values of the data's combinations, whatever its precision."""
        own = self.bounds.rows[row, column]
        values = np.unique(values[differs(values, own) & ~np.isnan(values)])
        if self.bounds.constraints.schema.numeric[column]:
            values = values[(self.cells.low[row, column] <= values) & (values <= self.cells.high[row, column])]
        cell, flat = cell_of(self.model.structure.cuts[column], values), np.zeros(len(values))
        listed = Segments(np.full(len(values), column), cell, values, flat, flat)
        kept = found.take((found.column != column) | ~differs(found.near, own))
        joined = Segments(*map(np.concatenate, zip(kept, listed, strict=True)))
        return joined.take(np.argsort(joined.column, kind="stable"))


def answer_space(bounds: RowBounds, model: CompiledModel) -> Space:
    constraints, widened = bounds.constraints, np.zeros(bounds.rows.shape[1], bool)
    if not constraints.derived and not constraints.clocks:
        return Space(bounds, bounds.cells, model, widened)
    cells, domain = _copied(bounds.cells), constraints.domain
    (least, most), (low, high) = bounds.searched_range, bounds.stated_bounds
    known = ~np.isnan(constraints.schema.amounts(bounds.rows))
    tied = constraints.is_derived | constraints.is_clock
    cells.low[:, tied], cells.high[:, tied] = np.maximum(least, low)[:, tied], np.minimum(most, high)[:, tied]
    cells.free[:, tied] = known[:, tied]
    cells.stays[:, tied] = bounds.stays_alone[:, tied] | ~known[:, tied]
    cells.free[:, constraints.is_clock] &= bounds.free[:, constraints.is_clock].any(axis=1, keepdims=True)
    for item in constraints.derived:
        if item.position not in domain.allowed and item.position not in domain.steps:
            step = CONTINUOUS if item.decimals is None else 10.0**-item.decimals
            _set_step(cells, item.position, step)
    return Space(bounds, cells, model, widened)


def stated_space(bounds: RowBounds, model: CompiledModel) -> Space | None:
    """For the only row of `bounds`, a space that holds all that the user's constraints permit, and perhaps more.

    None if that includes values of which the copy knows nothing.
    """
    constraints, structure = bounds.constraints, model.structure
    cells, domain = _copied(answer_space(bounds, model).cells), constraints.domain
    widened = np.array([bool(bounds.inferred_limits(0, [column])) for column in range(bounds.rows.shape[1])])
    coded = [constraints.schema.positions[item.column] for item in constraints.assumed if item.limit == "special_codes"]
    if model.used[coded].any():  # the cells are laid out without the codes, which nobody stated
        return None
    widened &= ~np.isnan(constraints.schema.amounts(bounds.rows)[0])
    if constraints.derived:  # whether it is in reach of the data's limits depends on its sources
        widened |= constraints.is_derived & cells.free[0]
    for position in np.flatnonzero(widened).tolist():
        column = constraints.schema.columns[position]
        unknown = column.kind == "fixed" or len(domain.spec.order.get(column.name, ())) > column.known_levels
        unknown |= bool(structure.declined[structure.cells(position)][1:].any())
        if structure.lacks_levels[position] or (model.used[position] and unknown):
            return None
        cells.low[0, position], cells.high[0, position] = (ends[0, position] for ends in bounds.stated_bounds)
        cells.free[0, position] = column.kind != "fixed"
        if column.kind == "category":
            levels = np.arange(len(column.levels), dtype=float)
            places = np.where(domain.admits(position, levels), domain.places.get(position, levels), np.nan)
            cells.grid.table[cells.grid.start[position] : cells.grid.stop[position]] = places
        elif position not in domain.steps:
            _set_step(cells, position, 1.0 if column.whole else CONTINUOUS)
    return Space(bounds, cells, model, widened)


def _copied(cells: CellBounds) -> CellBounds:
    grid = Grid(*(part.copy() for part in cells.grid))
    return CellBounds(cells.origin, cells.low.copy(), cells.high.copy(), cells.free.copy(), cells.stays.copy(), grid)


def _set_step(cells: CellBounds, position: int, step: float) -> None:
    grid = cells.grid
    grid.multiple[position], grid.unit[position] = (1.0, round(1 / step)) if 0 < step < 1 else (step, 1.0)
    grid.stop[position] = grid.start[position]


@kernel
def _divide(cells: CellBounds, row: int, cuts: Array, cell_start: Array) -> Array:
    """The fields of a row's segments. `cuts` holds the greatest code in each cell, from `cell_start[column]`."""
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
