"""Lists every candidate of a row, where there are few enough."""

import numpy as np

from elsewise.constraints import snapping
from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.groups import Group
from elsewise.core.arrays import Array, differs


def space_sizes(bounds: RowBounds) -> Array:
    """For each row, an upper bound on the number of candidates that the constraints permit."""
    constraints = bounds.constraints
    units = [open_to.sum(axis=1) for _, open_to in _groups(bounds)]
    units += [_option_counts(bounds, position) for position in _lone_columns(bounds)]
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
    units += [(np.array([position]), _options(bounds, row, position)[:, None]) for position in _lone_columns(bounds)]
    codes, changes = own[None], np.zeros(1, int)
    for columns, options in units:
        options = options[differs(options, own[columns]).any(axis=1)]
        room = np.flatnonzero(changes < bounds.constraints.max_changes)
        more = codes[room.repeat(len(options))]
        more[:, columns] = np.tile(options, (len(room), 1))
        codes, changes = np.vstack([codes, more]), np.append(changes, changes[room].repeat(len(options)) + 1)
    return codes[(differs(codes, own) | bounds.stays[row] | bounds.constraints.is_derived).all(axis=1)]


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
    return [position for position in np.flatnonzero(bounds.free.any(axis=0)).tolist() if position not in grouped]


def _option_counts(bounds: RowBounds, position: int) -> Array:
    domain, low, high = bounds.constraints.domain, bounds.low[:, position], bounds.high[:, position]
    own, choices = bounds.rows[:, position], domain.choices(position)
    if bounds.constraints.schema.categorical[position]:
        return bounds.open_levels(position).sum(axis=1)
    with np.errstate(invalid="ignore"):
        if len(choices):
            count = np.searchsorted(choices, high, "right") - np.searchsorted(choices, low) - 0.0
        else:
            count = np.rint((high - low) * 10.0 ** domain.layout[position, snapping.DECIMALS]) + 1
    return np.where(bounds.free[:, position], np.maximum(count - ((low <= own) & (own <= high)), 1), 0)


def _options(bounds: RowBounds, row: int, position: int) -> Array:
    domain, low, high = bounds.constraints.domain, bounds.low[row, position], bounds.high[row, position]
    choices = domain.choices(position)
    if not bounds.free[row, position]:
        return np.zeros(0)
    if bounds.constraints.schema.categorical[position]:
        return np.flatnonzero(bounds.open_levels(position)[row]).astype(float)
    if len(choices):
        return choices[(low <= choices) & (choices <= high)]
    count = round((high - low) * 10.0 ** domain.layout[position, snapping.DECIMALS]) + 1
    return domain.on_grid(np.array(position), np.linspace(low, high, count), 0)
