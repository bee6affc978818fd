"""Turns a candidate into a nearby one that obeys the constraints, so that tight ones still leave answers."""

from functools import partial

import numpy as np

from elsewise.constraints.formulas import Rule
from elsewise.constraints.groups import nearest_combination
from elsewise.constraints.limits import Limits
from elsewise.core.arrays import Array, best_per_owner, blocks, differs

_HALVINGS = 40
_LEVELS_TRIED = 24
_CELLS_AT_ONCE = 2_000_000


def repair(limits: Limits, owner: Array, codes: Array) -> Array:
    """New codes, snapped and with their dependencies mended. What cannot be mended is left for `Limits.holds`."""
    return mend_ties(limits, owner, limits.snap(owner, codes))


def mend_ties(limits: Limits, owner: Array, snapped: Array) -> Array:
    rulebook = limits.rulebook
    if not rulebook.has_ties or not len(owner):
        return snapped
    codes = _settled(limits, owner, snapped.copy())
    rules = [*rulebook.rules, *_derived_bounds(limits)]
    for _ in range(min(len(rules), 2)):  # mending one rule may break another
        for rule in rules:
            broken = np.flatnonzero(rule.gap(codes))
            columns = _levers(limits, rule)
            for block in blocks(len(broken), _CELLS_AT_ONCE // (codes.shape[1] * 3 * max(len(columns), 1))):
                part = broken[block]
                codes[part] = _settled(limits, owner[part], _mended(limits, rule, columns, owner[part], codes[part]))
    return codes


def trim(limits: Limits, owner: Array, codes: Array, priority: Array | None = None) -> Array:
    """Undoes the changes past `max_changes`, keeping those of highest `priority` (by default, the largest)."""
    rulebook, rows = limits.rulebook, limits.rows[owner]
    if rulebook.spec.max_changes is None:
        return codes
    if priority is None:
        priority = np.where(rulebook.numeric, np.abs(codes - rows) / rulebook.schema.scale, 1.0)
    priority = np.where(differs(rows, codes), np.where(limits.stays[owner], priority, np.inf), -np.inf)
    place = np.argsort(np.argsort(-rulebook.per_feature(priority), axis=1, kind="stable"), axis=1)
    return np.where(place[:, rulebook.feature] < rulebook.max_changes, codes, rows)


def _settled(limits: Limits, owner: Array, codes: Array) -> Array:
    rulebook = limits.rulebook
    _keep_groups(limits, owner, codes)
    for _ in rulebook.follows:  # a follower may lead in its turn
        _keep_follows(limits, owner, _derive(limits, owner, codes))
    if rulebook.follows:
        _keep_groups(limits, owner, codes)
    return _derive(limits, owner, codes)


def _keep_groups(limits: Limits, owner: Array, codes: Array) -> None:
    schema = limits.rulebook.schema
    for group, open_to in zip(limits.rulebook.groups, limits.open_combinations, strict=True):
        origins = np.ascontiguousarray(limits.rows[:, group.columns])
        stray = np.flatnonzero(differs(origins[owner], codes[:, group.columns]).any(axis=1) & ~group.known(codes))
        cells = np.ix_(stray, group.columns)
        scale = np.where(schema.numeric, schema.scale, 0.0)[group.columns]
        options = np.ascontiguousarray(group.combinations)
        codes[cells] = nearest_combination(options, open_to, scale, origins, owner[stray], codes[cells].copy())


def _keep_follows(limits: Limits, owner: Array, codes: Array) -> None:
    rows = limits.rows[owner]
    for follower, leader in limits.rulebook.follows:
        lagging = limits.rises(leader, rows, codes) & ~limits.rises(follower, rows, codes)
        step = _one_step_up(limits, follower)[owner]
        codes[:, follower] = np.where(lagging & ~np.isnan(step), step, codes[:, follower])
        codes[:, leader] = np.where(lagging & np.isnan(step), rows[:, leader], codes[:, leader])


def _one_step_up(limits: Limits, position: int) -> Array:
    """For each row, the least value above its own that it may take; NaN if there is none."""
    domain, own = limits.rulebook.domain, limits.rows[:, position]
    if limits.rulebook.schema.categorical[position]:
        ranks = domain.ranks(position, "")
        higher = limits.open_levels(position) & (ranks > domain.height(position, own)[:, None])
        return np.where(higher.any(axis=1), np.where(higher, ranks, np.inf).argmin(axis=1), np.nan)
    step = np.maximum(domain.on_grid(np.array(position), np.nextafter(own, np.inf), 1), limits.low[:, position])
    return np.where(limits.free[:, position] & (step <= limits.high[:, position]), step, np.nan)


def _derive(limits: Limits, owner: Array, codes: Array) -> Array:
    for item in limits.rulebook.derived:
        own, computed = limits.rows[owner, item.position], item.compute(codes)
        keep = np.isnan(own) | np.isnan(computed) | limits.agree(item.position, own, computed)
        codes[:, item.position] = np.where(keep, own, computed)
    return codes


def _derived_bounds(limits: Limits) -> list[Rule]:
    """A range on a derived column is met by moving its sources, as a rule is."""
    domain = limits.rulebook.domain

    def gap(position: int, codes: Array) -> Array:
        return domain.outside(position, codes[:, position]) * np.where(codes[:, position] < domain.low[position], -1, 1)

    ranged = [
        item for item in limits.rulebook.derived if limits.rulebook.schema.names[item.position] in domain.spec.ranges
    ]
    return [Rule("", item.sources, partial(gap, item.position)) for item in ranged]


def _levers(limits: Limits, rule: Rule) -> list[int]:
    """The columns that can be moved to mend a rule."""
    columns = set(rule.columns or range(limits.rows.shape[1]))
    for item in reversed(limits.rulebook.derived):
        if item.position in columns:
            columns |= set(item.sources)
    return [position for position in sorted(columns) if not limits.rulebook.is_derived[position]]


def _mended(limits: Limits, rule: Rule, levers: list[int], owner: Array, codes: Array) -> Array:
    """Each candidate with the cheapest move of one column that makes the rule hold, if there is one."""
    line, column, far = _trial_values(limits, levers, owner)
    if not len(line):
        return codes

    def moved(trials: Array, values: Array) -> Array:
        changed = codes[line[trials]]
        changed[np.arange(len(trials)), column[trials]] = values
        return _derive(limits, owner[line[trials]], changed)

    now, start = rule.gap(codes)[line], codes[line, column]
    crossing = np.flatnonzero(rule.gap(moved(np.arange(len(line)), far)) != now)
    near, narrowing = start.copy(), crossing[limits.rulebook.schema.numeric[column[crossing]]]
    for _ in range(_HALVINGS):
        middle = limits.snap_cells(owner[line[narrowing]], column[narrowing], (near[narrowing] + far[narrowing]) / 2)
        between = (middle != near[narrowing]) & (middle != far[narrowing])
        narrowing, middle = narrowing[between], middle[between]
        if not len(narrowing):
            break
        crossed = rule.gap(moved(narrowing, middle)) != now[narrowing]
        far[narrowing[crossed]], near[narrowing[~crossed]] = middle[crossed], middle[~crossed]

    rulebook, fixes = limits.rulebook, moved(crossing, far[crossing])
    own, lever = limits.rows[owner[line[crossing]], column[crossing]], column[crossing]
    size = np.where(rulebook.schema.numeric[lever], np.abs(far - start)[crossing] / rulebook.schema.scale[lever], 1.0)
    # Best: trim a change. Next: add one. Last: undo one, which throws the candidate's idea away.
    cost = size * rulebook.domain.weights[lever] + 1.0 * (start[crossing] == own) + 100.0 * (far[crossing] == own)
    too_many = rulebook.changed(limits.rows[owner[line[crossing]]], fixes).sum(axis=1) > rulebook.max_changes
    usable = np.flatnonzero(rule.gap(fixes) == 0)
    best = usable[best_per_owner(line[crossing][usable], too_many[usable], cost[usable])]
    result = codes.copy()
    result[line[crossing][best]] = fixes[best]
    return result


def _trial_values(limits: Limits, levers: list[int], owner: Array) -> tuple[Array, Array, Array]:
    """(candidate, column, value): each lever at the row's own value, and at its bounds or its other levels."""
    found = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for position in levers:
        free = np.flatnonzero(limits.free[owner, position])
        own = np.where(limits.stays[:, position], limits.rows[:, position], np.nan)
        if limits.rulebook.schema.categorical[position]:
            open_to = limits.open_levels(position)
            levels = np.argsort(~open_to, axis=1, kind="stable")[:, :_LEVELS_TRIED]
            values = np.column_stack([own, np.where(np.take_along_axis(open_to, levels, axis=1), levels, np.nan)])
        else:
            values = np.column_stack([own, limits.low[:, position], limits.high[:, position]])
        line, option = np.nonzero(~np.isnan(values[owner[free]]))
        found.append((free[line], np.full(len(line), position), values[owner[free[line]], option]))
    line, column, value = map(np.concatenate, zip(*found, strict=True))
    return line, column, value
