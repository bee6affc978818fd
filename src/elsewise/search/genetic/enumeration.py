"""Lists every candidate of a row, where there are few enough."""

import numpy as np

from elsewise.constraints import snapping
from elsewise.constraints.groups import Group
from elsewise.constraints.limits import Limits
from elsewise.core.arrays import Array, differs


def space_sizes(limits: Limits) -> Array:
    """For each row, an upper bound on the number of candidates that the constraints permit."""
    rulebook = limits.rulebook
    units = [open_to.sum(axis=1) for _, open_to in _groups(limits)]
    units += [_option_counts(limits, position) for position in _lone_columns(limits)]
    with np.errstate(over="ignore", invalid="ignore"):
        if rulebook.max_changes >= len(units):
            return np.prod([np.ones(len(limits.rows)), *(1.0 + options for options in units)], axis=0)
        ways = np.zeros((rulebook.max_changes + 1, len(limits.rows)))  # by the number of changes
        ways[0] = 1
        for options in units:
            ways[1:] += np.where(options > 0, ways[:-1] * options, 0)
    return ways.sum(axis=0)


def whole_space(limits: Limits, row: int) -> Array:
    """Every permitted candidate of one row, and some that are not, before derived columns are recomputed."""
    own = limits.rows[row]
    units = [(group.columns, group.combinations[open_to[row]]) for group, open_to in _groups(limits)]
    units += [(np.array([position]), _options(limits, row, position)[:, None]) for position in _lone_columns(limits)]
    codes, changes = own[None], np.zeros(1, int)
    for columns, options in units:
        options = options[differs(options, own[columns]).any(axis=1)]
        room = np.flatnonzero(changes < limits.rulebook.max_changes)
        more = codes[room.repeat(len(options))]
        more[:, columns] = np.tile(options, (len(room), 1))
        codes, changes = np.vstack([codes, more]), np.append(changes, changes[room].repeat(len(options)) + 1)
    return codes[(differs(codes, own) | limits.stays[row] | limits.rulebook.is_derived).all(axis=1)]


def _groups(limits: Limits) -> list[tuple[Group, Array]]:
    """The groups that share no column with an earlier one, each with the combinations open to each row."""
    found, taken = [], set[int]()
    for group, open_to in zip(limits.rulebook.groups, limits.open_combinations, strict=True):
        if taken.isdisjoint(group.columns):
            found.append((group, open_to))
            taken.update(group.columns)
    return found


def _lone_columns(limits: Limits) -> list[int]:
    grouped = {position for group, _ in _groups(limits) for position in group.columns}
    return [position for position in np.flatnonzero(limits.free.any(axis=0)).tolist() if position not in grouped]


def _option_counts(limits: Limits, position: int) -> Array:
    domain, low, high = limits.rulebook.domain, limits.low[:, position], limits.high[:, position]
    own, choices = limits.rows[:, position], domain.choices(position)
    if limits.rulebook.schema.categorical[position]:
        return limits.open_levels(position).sum(axis=1)
    with np.errstate(invalid="ignore"):
        if len(choices):
            count = np.searchsorted(choices, high, "right") - np.searchsorted(choices, low) - 0.0
        else:
            count = np.rint((high - low) * 10.0 ** domain.layout[position, snapping.DECIMALS]) + 1
    return np.where(limits.free[:, position], np.maximum(count - ((low <= own) & (own <= high)), 1), 0)


def _options(limits: Limits, row: int, position: int) -> Array:
    domain, low, high = limits.rulebook.domain, limits.low[row, position], limits.high[row, position]
    choices = domain.choices(position)
    if not limits.free[row, position]:
        return np.zeros(0)
    if limits.rulebook.schema.categorical[position]:
        return np.flatnonzero(limits.open_levels(position)[row]).astype(float)
    if len(choices):
        return choices[(low <= choices) & (choices <= high)]
    count = round((high - low) * 10.0 ** domain.layout[position, snapping.DECIMALS]) + 1
    return domain.on_grid(np.array(position), np.linspace(low, high, count), 0)
