"""Lists every candidate of a row, where there are few enough."""

from functools import cached_property

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.groups import Group
from elsewise.core.arrays import Array, differs, first_of_each

_FACTORS = 16  # enough columns to show that a space is too large to list, and too few to overflow


class Spaces:
    """The sizes of the rows' spaces of candidates. `known` is how many values each cell is known to have."""

    def __init__(self, bounds: RowBounds, known: Array) -> None:
        self.bounds = bounds
        known = np.maximum(known, 1.0)
        for group in bounds.constraints.groups:
            known[:, group.columns] = 1
        known[:, bounds.constraints.is_clock] = 1
        self._at_least = np.sort(known, axis=1)[:, -min(bounds.constraints.max_changes, _FACTORS) :].prod(axis=1)

    def at_most(self, limit: int, rows: Array) -> Array:
        """Those of `rows` that have no more candidates than `limit`. Most have far more, and need no counting."""
        rows = rows[self._at_least[rows] <= limit]
        return rows[self._at_most[rows] <= limit] if len(rows) else rows

    @cached_property
    def _at_most(self) -> Array:
        return _space_sizes(self.bounds)


def _space_sizes(bounds: RowBounds) -> Array:
    """For each row, an upper bound on the number of candidates that the constraints permit."""
    constraints = bounds.constraints
    units = [open_to.sum(axis=1) for _, open_to in _groups(bounds)]
    units += [bounds.option_counts(position) for position in _lone_columns(bounds)]
    if clocks := constraints.clocks:
        units.append(sum(map(bounds.option_counts, clocks.positions)))
    with np.errstate(over="ignore", invalid="ignore"):
        if constraints.max_changes >= len(units):
            return np.prod([np.ones(len(bounds.rows)), *(1.0 + options for options in units)], axis=0)
        ways = np.zeros((constraints.max_changes + 1, len(bounds.rows)))  # by the number of changes
        ways[0] = 1
        for options in units:
            ways[1:] += np.where(options > 0, ways[:-1] * options, 0)
    return ways.sum(axis=0)


def whole_space(bounds: RowBounds, row: int) -> Array:
    """Every permitted candidate of one row, and some that are not, before derived columns are recomputed."""
    own = bounds.rows[row]
    units = [(group.columns, group.combinations[open_to[row]]) for group, open_to in _groups(bounds)]
    units += [(np.array([position]), bounds.options(row, position)[:, None]) for position in _lone_columns(bounds)]
    if clocks := bounds.constraints.clocks:
        units.append((clocks.positions, _waits(bounds, row)))
    codes, changes = own[None], np.zeros(1, int)
    for columns, options in units:
        options = options[differs(options, own[columns]).any(axis=1)]
        room = np.flatnonzero(changes < bounds.constraints.max_changes)
        more = codes[room.repeat(len(options))]
        more[:, columns] = np.tile(options, (len(room), 1))
        codes, changes = np.vstack([codes, more]), np.append(changes, changes[room].repeat(len(options)) + 1)
    return codes[(differs(codes, own) | bounds.stays[row] | bounds.constraints.is_derived).all(axis=1)]


def _waits(bounds: RowBounds, row: int) -> Array:
    """(waits, clocks): the clocks after each wait that the row may make."""
    clocks, own = bounds.constraints.clocks, bounds.rows[row]
    tried = [np.where(np.arange(len(own)) == at, bounds.options(row, at)[:, None], own) for at in clocks.positions]
    years = clocks.wait(own[None], np.vstack(tried))
    after = clocks.after(np.tile(own, (len(years), 1)), years)
    return after[first_of_each(np.zeros(len(after)), after)]


def _groups(bounds: RowBounds) -> list[tuple[Group, Array]]:
    """The groups that share no column with an earlier one, each with the combinations open to each row."""
    found, taken = [], set[int]()
    for group, open_to in zip(bounds.constraints.groups, bounds.open_combinations, strict=True):
        if taken.isdisjoint(group.columns):
            found.append((group, open_to))
            taken.update(group.columns)
    return found


def _lone_columns(bounds: RowBounds) -> list[int]:
    grouped = {position for group, _ in _groups(bounds) for position in group.columns}
    lone = bounds.free.any(axis=0) & ~bounds.constraints.is_clock
    return [position for position in np.flatnonzero(lone).tolist() if position not in grouped]
