"""Turns a candidate into a nearby one that obeys the constraints, so that tight ones still leave answers."""

from functools import partial

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.formulas import Rule
from elsewise.constraints.groups import nearest_combination
from elsewise.constraints.violations import rises
from elsewise.core.arrays import Array, best_per_owner, differs, memory_blocks

_HALVINGS = 40
_LEVELS_TRIED = 24


def repair(bounds: RowBounds, owner: Array, codes: Array) -> Array:
    """New codes, snapped and with their dependencies mended. What cannot be mended is left for `RowBounds.holds`."""
    return repair_dependencies(bounds, owner, bounds.snap(owner, codes))


def repair_dependencies(bounds: RowBounds, owner: Array, snapped: Array) -> Array:
    constraints = bounds.constraints
    if not constraints.has_dependencies or not len(owner):
        return snapped
    codes = _settled(bounds, owner, snapped.copy())
    rules = [*constraints.rules, *_derived_bounds(bounds)]
    for _ in range(min(len(rules), 2)):  # mending one rule may break another
        for rule in rules:
            broken = np.flatnonzero(rule.gap_since(bounds.first[owner], bounds.rows[owner], codes))
            columns = _levers(bounds, rule)
            for block in memory_blocks(len(broken), codes.shape[1] * 3 * max(len(columns), 1)):
                part = broken[block]
                codes[part] = _settled(bounds, owner[part], _mended(bounds, rule, columns, owner[part], codes[part]))
    return codes


def follow_on(bounds: RowBounds, owner: Array, codes: Array) -> Array:
    """The codes with the clocks and derived columns set to what the other columns imply. Nothing else is mended.

    The wait is that of the row's free clocks or, where they have not moved, the longest that any clock shows.
    """
    clocks = bounds.constraints.clocks
    if not clocks and not bounds.constraints.derived:
        return codes
    codes = codes.copy()
    if clocks:
        rows, years = bounds.rows[owner], _wait(bounds, owner, codes)
        codes[:, clocks.positions] = clocks.after(rows, np.where(years > 0, years, clocks.wait(rows, codes)))
    return with_derived(bounds, owner, codes)


def after_edit(bounds: RowBounds, owner: Array, codes: Array) -> Array:
    """Rows that were edited by hand, with what follows. An edited clock keeps its value, even if no wait gives it."""
    edited = differs(bounds.rows[owner], codes)
    return with_derived(bounds, owner, np.where(edited, codes, follow_on(bounds, owner, codes)))


def trim(bounds: RowBounds, owner: Array, codes: Array, priority: Array | None = None) -> Array:
    """Undoes the changes past `max_changes`, keeping those of highest `priority` (by default, the largest)."""
    constraints, rows = bounds.constraints, bounds.rows[owner]
    if constraints.spec.max_changes is None:
        return codes
    if priority is None:
        priority = np.where(constraints.numeric, np.abs(codes - rows) / constraints.schema.scale, 1.0)
    priority = np.where(differs(rows, codes), np.where(bounds.stays[owner], priority, np.inf), -np.inf)
    place = np.argsort(np.argsort(-constraints.per_feature(priority), axis=1, kind="stable"), axis=1)
    return np.where(place[:, constraints.feature] < constraints.max_changes, codes, rows)


def _settled(bounds: RowBounds, owner: Array, codes: Array) -> Array:
    constraints = bounds.constraints
    _keep_groups(bounds, owner, codes)
    for _ in constraints.follows:  # a follower may lead in its turn
        _keep_follows(bounds, owner, _derive(bounds, owner, codes))
    if constraints.follows:
        _keep_groups(bounds, owner, codes)
    return _derive(bounds, owner, codes)


def _keep_groups(bounds: RowBounds, owner: Array, codes: Array) -> None:
    schema = bounds.constraints.schema
    for group, open_to in zip(bounds.constraints.groups, bounds.open_combinations, strict=True):
        origins = np.ascontiguousarray(bounds.rows[:, group.columns])
        stray = np.flatnonzero(differs(origins[owner], codes[:, group.columns]).any(axis=1) & ~group.known(codes))
        cells = np.ix_(stray, group.columns)
        scale = np.where(schema.numeric, schema.scale, 0.0)[group.columns]
        options = np.ascontiguousarray(group.combinations)
        codes[cells] = nearest_combination(options, open_to, scale, origins, owner[stray], codes[cells].copy())


def _keep_follows(bounds: RowBounds, owner: Array, codes: Array) -> None:
    constraints, rows = bounds.constraints, bounds.rows[owner]
    for follower, leader in constraints.follows:
        lagging = rises(constraints, leader, rows, codes) & ~rises(constraints, follower, rows, codes)
        lagging &= ~np.isnan(constraints.schema.amounts(rows)[:, follower])
        columns, steps = _raised(bounds, follower)
        mendable = np.logical_not(np.isnan(steps).all(axis=1))[owner]
        raised, undone = np.flatnonzero(lagging & mendable), np.flatnonzero(lagging & ~mendable)
        cells = np.ix_(raised, columns)
        codes[cells] = np.where(np.isnan(steps[owner[raised]]), codes[cells], steps[owner[raised]])
        cells = np.ix_(undone, constraints.clocks.positions if constraints.is_clock[leader] else np.array([leader]))
        codes[cells] = rows[cells]


def _raised(bounds: RowBounds, position: int) -> tuple[Array, Array]:
    """The columns to set so that one of them rises as little as it can, and each row's values for them, or NaN."""
    clocks, rows = bounds.constraints.clocks, bounds.rows
    if not bounds.constraints.is_clock[position]:
        return np.array([position]), _one_step_up(bounds, position)[:, None]
    columns = clocks.rising
    place = columns.tolist().index(position)
    years = clocks.until_next(rows, rows[:, columns])[:, place]
    years[rows[:, position] >= clocks.maxima[place]] = np.nan
    values = np.maximum(clocks.reached_by(rows, years), bounds.low[:, columns])
    measures = bounds.free[:, columns] & (years[:, None] > clocks.leads_after(rows))
    return columns, np.where(measures & (values <= bounds.high[:, columns]), values, np.nan)


def _one_step_up(bounds: RowBounds, position: int) -> Array:
    """For each row, the least value above its own that it may take; NaN if there is none."""
    domain, own = bounds.constraints.domain, bounds.rows[:, position]
    if bounds.constraints.schema.categorical[position]:
        ranks = domain.ranks(position, "")
        higher = bounds.open_levels(position) & (ranks > domain.height(position, own)[:, None])
        return np.where(higher.any(axis=1), np.where(higher, ranks, np.inf).argmin(axis=1), np.nan)
    step = np.maximum(domain.on_grid(np.array(position), np.nextafter(own, np.inf), 1), bounds.low[:, position])
    return np.where(bounds.free[:, position] & (step <= bounds.high[:, position]), step, np.nan)


def _wait(bounds: RowBounds, owner: Array, codes: Array) -> Array:
    """The years that each candidate's free clocks show."""
    return np.maximum.reduce(bounds.shown_waits(owner, codes), axis=1)


def _derive(bounds: RowBounds, owner: Array, codes: Array) -> Array:
    """Sets, in place, the columns that follow from the free ones."""
    if clocks := bounds.constraints.clocks:
        codes[:, clocks.positions] = clocks.after(bounds.rows[owner], _wait(bounds, owner, codes))
    return with_derived(bounds, owner, codes)


def with_derived(bounds: RowBounds, owner: Array, codes: Array) -> Array:
    """Sets, in place, the derived columns."""
    rows = bounds.rows[owner]
    for item in bounds.constraints.derived:
        own, computed = rows[:, item.position], item.compute(codes, bounds.first[owner])
        unknown = np.isnan(bounds.constraints.schema.amounts(rows)[:, item.position])
        codes[:, item.position] = np.where(unknown | np.isnan(computed) | item.agrees(own, computed), own, computed)
    return codes


def _derived_bounds(bounds: RowBounds) -> list[Rule]:
    """A bound on a derived column is met by moving its sources, as a rule is."""
    domain = bounds.constraints.domain

    def gap(position: int, codes: Array, rows: Array) -> Array:
        gaps = domain.outside(position, codes[:, position]) * np.where(codes[:, position] < domain.low[position], -1, 1)
        if position in domain.moves.positions:
            place, new = domain.moves.positions.tolist().index(position), domain.heights(codes)[:, position]
            low, high = (ends[:, place] for ends in domain.moves.reach(domain.heights(rows)))
            gaps = np.where(new < low, -1, np.where(new > high, 1, gaps))
        return gaps

    bounded = {*domain.ranged, *domain.moves.positions.tolist()}
    derived = bounds.constraints.derived
    return [
        Rule("", item.sources, partial(gap, item.position), is_relative=item.position in domain.moves.positions)
        for item in derived
        if item.position in bounded
    ]


def _levers(bounds: RowBounds, rule: Rule) -> list[int]:
    """The columns that can be moved to mend a rule."""
    constraints = bounds.constraints
    columns = set(rule.columns or range(bounds.rows.shape[1]))
    for item in reversed(constraints.derived):
        if item.position in columns:
            columns |= set(item.sources)
    if constraints.is_clock[list(columns)].any():
        columns.update(constraints.clocks.positions.tolist())
    return [position for position in sorted(columns) if not constraints.is_derived[position]]


def _mended(bounds: RowBounds, rule: Rule, levers: list[int], owner: Array, codes: Array) -> Array:
    """Each candidate with the cheapest move of one column that makes the rule hold, if there is one."""
    line, column, far = _trial_values(bounds, levers, owner)
    if not len(line):
        return codes

    def moved(trials: Array, values: Array) -> Array:
        changed = codes[line[trials]]
        changed[np.arange(len(trials)), column[trials]] = values
        return _derive(bounds, owner[line[trials]], changed)

    rows = bounds.first[owner]
    now, start = rule.gap(codes, rows)[line], codes[line, column]
    crossing = np.flatnonzero(rule.gap(moved(np.arange(len(line)), far), rows[line]) != now)
    near, narrowing = start.copy(), crossing[bounds.constraints.schema.numeric[column[crossing]]]
    for _ in range(_HALVINGS):
        middle = bounds.snap_cells(owner[line[narrowing]], column[narrowing], (near[narrowing] + far[narrowing]) / 2)
        between = (middle != near[narrowing]) & (middle != far[narrowing])
        narrowing, middle = narrowing[between], middle[between]
        if not len(narrowing):
            break
        crossed = rule.gap(moved(narrowing, middle), rows[line[narrowing]]) != now[narrowing]
        far[narrowing[crossed]], near[narrowing[~crossed]] = middle[crossed], middle[~crossed]

    constraints, fixes = bounds.constraints, moved(crossing, far[crossing])
    own, lever = bounds.rows[owner[line[crossing]], column[crossing]], column[crossing]
    size = np.where(
        constraints.schema.numeric[lever], np.abs(far - start)[crossing] / constraints.schema.scale[lever], 1.0
    )
    # Best: trim a change. Next: add one. Last: undo one, which throws the candidate's idea away.
    size *= constraints.domain.weights_at(lever, far[crossing])
    cost = size + 1.0 * (start[crossing] == own) + 100.0 * (far[crossing] == own)
    too_many = constraints.changed(bounds.rows[owner[line[crossing]]], fixes).sum(axis=1) > constraints.max_changes
    usable = np.flatnonzero(rule.gap(fixes, rows[line[crossing]]) == 0)
    best = usable[best_per_owner(line[crossing][usable], too_many[usable], cost[usable])]
    result = codes.copy()
    result[line[crossing][best]] = fixes[best]
    return result


def _trial_values(bounds: RowBounds, levers: list[int], owner: Array) -> tuple[Array, Array, Array]:
    """(candidate, column, value): each lever at the row's own value, and at its bounds or its other levels."""
    found = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for position in levers:
        free = np.flatnonzero(bounds.free[owner, position])
        own = np.where(bounds.stays[:, position], bounds.rows[:, position], np.nan)
        if bounds.constraints.schema.categorical[position]:
            open_to = bounds.open_levels(position)
            levels = np.argsort(~open_to, axis=1, kind="stable")[:, :_LEVELS_TRIED]
            values = np.column_stack([own, np.where(np.take_along_axis(open_to, levels, axis=1), levels, np.nan)])
        else:
            values = np.column_stack([own, bounds.low[:, position], bounds.high[:, position]])
        line, option = np.nonzero(~np.isnan(values[owner[free]]))
        found.append((free[line], np.full(len(line), position), values[owner[free[line]], option]))
    line, column, value = map(np.concatenate, zip(*found, strict=True))
    return line, column, value
