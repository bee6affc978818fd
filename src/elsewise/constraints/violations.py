"""The check of candidates against each constraint. It is the one definition of what each of them means."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.formulas import Derived
from elsewise.constraints.limits import BLANK, DATA_RANGE, DATE_OR_ID, Limit, stated_limit
from elsewise.core.arrays import Array, differs


class Violations(NamedTuple):
    """`breaks` is (candidates, subjects). A subject is a column's position, or a `Limit` on several columns."""

    kind: str  # of limit
    subjects: Sequence[int | Limit]
    breaks: Array
    assumed: bool = False

    def limit(self, constraints: CompiledConstraints, place: int) -> Limit:
        """The one that the subject at this place stands for."""
        if isinstance(subject := self.subjects[place], Limit):
            return subject
        name, entries = constraints.schema.names[subject], getattr(constraints.spec, self.kind, None) or {}
        if not self.assumed and name in entries:
            return stated_limit(constraints, self.kind, name)
        if constraints.is_dummy[subject]:
            name = constraints.feature_names[constraints.feature[subject]]
        return Limit(self.kind, name, entries.get(name) if self.kind == "allowed" else None, self.assumed)


def stated(
    constraints: CompiledConstraints, rows: Array, codes: Array, first: Array | None = None
) -> Iterator[Violations]:
    """`first` holds the rows at the first visit, if this is a later one."""
    changed, first = differs(rows, codes), rows if first is None else first
    yield from _of_columns(constraints, rows, first, codes, changed)
    if constraints.spec.max_changes is not None:
        yield _of_several(
            constraints, "max_changes", None, constraints.per_feature(changed).sum(axis=1) > constraints.max_changes
        )
    if constraints.has_dependencies:
        yield from _of_dependencies(constraints, rows, first, codes, changed)


def unstated(constraints: CompiledConstraints, rows: Array, codes: Array) -> Iterator[Violations]:
    """The limits that hold although the user did not state them."""
    schema, (low, high) = constraints.schema, constraints.domain.data_range
    own, new = schema.amounts(rows), schema.amounts(codes)
    every = range(rows.shape[1])
    yield Violations(DATA_RANGE, every, (new < np.fmin(low, own)) | (new > np.fmax(high, own)))
    yield Violations(BLANK, every, np.isnan(rows) != np.isnan(codes))
    if len(fixed := constraints.dates_and_ids):
        yield Violations(DATE_OR_ID, list(fixed), differs(rows[:, fixed], codes[:, fixed]))
    if constraints.assumed:
        yield from _of_assumptions(constraints, rows, codes)


def _of_assumptions(constraints: CompiledConstraints, rows: Array, codes: Array) -> Iterator[Violations]:
    domain, is_special, changed = constraints.domain, constraints.schema.is_special, differs(rows, codes)
    barred = {"immutable": domain.fixed, "special_codes": is_special(rows) | is_special(codes)}
    if domain.way.any():
        against = ~((domain.heights(codes) - domain.heights(rows)) * domain.way > 0)
        barred |= {"increase": against & (domain.way > 0), "decrease": against & (domain.way < 0)}
    for kind, cells in barred.items():
        yield Violations(kind, range(rows.shape[1]), changed & cells, assumed=True)
    for position, levels in domain.barred.items():
        breaks = changed[:, position] & np.isin(codes[:, position], levels)
        yield Violations("allowed", [position], breaks[:, None], assumed=True)


def rises(constraints: CompiledConstraints, position: int, rows: Array, codes: Array) -> Array:
    height = constraints.domain.height
    return height(position, codes[:, position]) > height(position, rows[:, position])


def _one(kind: str, subject: int | Limit, breaks: ArrayLike) -> Violations:
    return Violations(kind, [subject], np.asarray(breaks)[:, None])


def _of_several(constraints: CompiledConstraints, field: str, key: Any, breaks: ArrayLike) -> Violations:
    return _one(field, stated_limit(constraints, field, key), breaks)


def _of_columns(
    constraints: CompiledConstraints, rows: Array, first: Array, codes: Array, changed: Array
) -> Iterator[Violations]:
    spec, domain = constraints.spec, constraints.domain
    if spec.immutable or spec.mutable:
        yield Violations("immutable", np.flatnonzero(domain.immutable).tolist(), changed[:, domain.immutable])
    if spec.increase or spec.decrease or spec.moves:
        own, new = domain.heights(rows), domain.heights(codes)
        against = changed & ~((new - own) * domain.stated_way > 0)
        for field, chosen in (("increase", domain.stated_way > 0), ("decrease", domain.stated_way < 0)):
            yield Violations(field, np.flatnonzero(chosen).tolist(), against[:, chosen])
        if spec.moves:
            moved, start = domain.moves.positions, own if first is rows else domain.heights(first)
            low, high = domain.moves.reach(own, start)
            outside = (new[:, moved] < low) | (new[:, moved] > high) | np.isnan(new - own)[:, moved]
            yield Violations(
                "moves", moved.tolist(), np.where(changed[:, moved], outside, domain.moves.forces(own, start))
            )
    for position in domain.ranged:
        yield _one("ranges", position, domain.outside(position, codes[:, position]))
    for position, values in domain.allowed.items():
        if not constraints.is_clock[position]:
            moves = changed[:, position]
            yield _one("allowed", position, moves & ~np.isin(codes[:, position], values) if moves.any() else moves)
    for position in domain.steps:
        yield _one("steps", position, changed[:, position] & domain.off_step(position, codes[:, position]))
    if coded := [constraints.schema.positions[name] for name, listed in spec.special_codes.items() if listed]:
        is_special = constraints.schema.is_special
        yield Violations("special_codes", coded, (changed & (is_special(rows) | is_special(codes)))[:, coded])


def _of_dependencies(
    constraints: CompiledConstraints, rows: Array, first: Array, codes: Array, changed: Array
) -> Iterator[Violations]:
    for group in constraints.groups:
        yield _of_several(
            constraints, group.field, group.key, changed[:, group.columns].any(axis=1) & ~group.known(codes)
        )
    for follower, leader in constraints.follows:
        known = ~np.isnan(constraints.schema.amounts(rows)[:, follower])
        lags = rises(constraints, leader, rows, codes) & ~rises(constraints, follower, rows, codes)
        yield _one("follows", follower, known & lags)
    for item in constraints.derived:
        yield _one("derived", item.position, _departs(constraints, item, rows, first, codes))
    for rule in constraints.rules:
        yield _of_several(constraints, "rules", rule.name, rule.gap_since(first, rows, codes) != 0)
    if clocks := constraints.clocks:
        due, given = clocks.after(rows, clocks.wait(rows, codes)), codes[:, clocks.positions]
        on_time = np.abs(due - given) <= 1e-6 * constraints.domain.step[clocks.positions]
        late = np.split(differs(due, given) & ~on_time, [len(clocks.rising)], axis=1)
        yield Violations("clocks", clocks.rising.tolist(), late[0])
        yield Violations("windows", clocks.windows.tolist(), late[1])


def _departs(constraints: CompiledConstraints, item: Derived, rows: Array, first: Array, codes: Array) -> Array:
    """A derived cell that is blank stays so. One that a blank leaves without a value keeps the one that it has."""
    amounts, computed = constraints.schema.amounts(codes), item.compute(codes, first)
    given = amounts[:, item.position]
    excused = np.isnan(computed) & np.isnan(amounts[:, item.reads]).any(axis=1) & (given == rows[:, item.position])
    return ~np.isnan(given) & ~excused & ~item.agrees(given, computed)
