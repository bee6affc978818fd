"""The ways in which constraints can be loosened, one at a time."""

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from elsewise.constraints import violations
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.limits import Limit, stated_limit
from elsewise.constraints.spec import DECLARATIONS, Constraints
from elsewise.core.arrays import Array
from elsewise.presentation import loosening

DATA_RANGE = "ranges: the data's own"
Need = tuple[float, str]  # how far an answer goes past a constraint, in standard deviations or changes; and in words
Allowance = tuple[int, float, float]  # a column of numbers, and the interval from whose ends that is measured
_MOST_AMOUNTS = 1_000  # that are offered in place of a special code


@dataclass(frozen=True, eq=False)
class Relaxation:
    constraint: str
    lift: Callable[[Constraints], Constraints]
    need: Callable[[Array, Array], Need]  # from the codes of a row and of its answer
    field: str = ""  # of `Constraints`; none for a limit that the data sets
    entry: Any = None  # its key, or the item of its list
    feature: Hashable | None = None  # the one that it frees
    allowance: Callable[[Array], Allowance] | None = None  # from the codes of a row
    concerns: Callable[[Array], bool] = lambda rows: True  # whether it can make a difference to any of some rows


def relaxations(constraints: CompiledConstraints) -> list[Relaxation]:
    """One for each entry of the constraints, but for `order`, `one_hot` and `derived`, which define the columns."""
    dropped = list(_dropped_entries(constraints))
    on_columns, on_several = ([way for way in dropped if (way.feature is None) == flag] for flag in (False, True))
    return [*on_columns, *_widened_ranges(constraints), *on_several, *_of_the_rest(constraints)]


def _dropped_entries(constraints: CompiledConstraints) -> Iterator[Relaxation]:
    for field, declaration in DECLARATIONS.items():
        if not declaration.relaxable:
            continue
        for key in dict(declaration.entries(getattr(constraints.spec, field))):
            limit, lift = stated_limit(constraints, field, key), partial(_without, field, key)
            if field == "special_codes":
                yield from _leaving_a_code(constraints, limit)
            elif declaration.optional and field not in ("clocks", "windows"):  # no one column measures it
                yield Relaxation(limit.name, lift, partial(_once, limit), field, key)
            else:
                need = partial(_to_move, constraints, limit)
                yield Relaxation(limit.name, lift, need, field, key, key, _allowance(constraints, field, key))


def _leaving_a_code(constraints: CompiledConstraints, limit: Limit) -> Iterator[Relaxation]:
    """A special code may become one of the data's amounts. Advice to turn an amount into a code would mean nothing."""
    key, spec, schema = limit.column, constraints.spec, constraints.schema
    position = schema.position(key, "")
    column = schema.columns[position]
    if constraints.is_clock[position] or constraints.is_derived[position]:
        return

    def lift(spec: Constraints) -> Constraints:
        codes = constraints.domain.allowed[position] if key in spec.allowed else constraints._data[:, position]
        amounts = np.setdiff1d(codes[~np.isnan(codes)], column.special)
        values = [column.value(code) for code in amounts[:: len(amounts) // _MOST_AMOUNTS + 1]]
        return (
            replace(spec, special_codes={**spec.special_codes, key: []}, allowed={**spec.allowed, key: values})
            if values
            else spec
        )

    def need(row: Array, answer: Array) -> Need:
        leaves = row[position] in column.special and answer[position] != row[position]
        return 1.0 * leaves, loosening.dropped(limit, column.text(row[position]), column.text(answer[position]))

    if spec.special_codes[key]:
        yield Relaxation(
            limit.name,
            lift,
            need,
            "special_codes",
            key,
            key,
            None,
            lambda rows: bool(np.isin(rows[:, position], column.special).any()),
        )


def _allowance(constraints: CompiledConstraints, field: str, name: Hashable) -> Callable[[Array], Allowance] | None:
    domain, position = constraints.domain, constraints.domain.positions([name], "")[0]

    def of_row(row: Array) -> Allowance:
        if field == "ranges":
            return position, constraints.range[0][position], constraints.range[1][position]
        if field == "moves":
            low, high = (
                ends[0, domain.moves.positions.tolist().index(position)] for ends in domain.moves.reach(row[None])
            )
            return position, np.fmax(low, -np.inf), np.fmin(high, np.inf)
        own = row[position]
        return position, -np.inf if field == "decrease" else own, np.inf if field == "increase" else own

    return of_row if constraints.numeric[position] else None


def _without(field: str, entry: Any, spec: Constraints) -> Constraints:
    stated = getattr(spec, field)
    if isinstance(stated, dict):
        rest: Any = {key: value for key, value in stated.items() if key != entry}
    else:
        rest = [item for item in stated if item != entry]
    return replace(spec, **{field: rest})


def _once(limit: Limit, row: Array, answer: Array) -> Need:
    return 1.0, loosening.dropped(limit)


def _widened_ranges(constraints: CompiledConstraints) -> Iterator[Relaxation]:
    for name in constraints.spec.ranges:
        need = partial(_to_widen, constraints, [constraints.schema.position(name, "")])
        lift, allowance = partial(_widened, constraints, name), _allowance(constraints, "ranges", name)
        yield Relaxation(f"ranges: {name}", lift, need, "ranges", name, name, allowance)


def _of_the_rest(constraints: CompiledConstraints) -> Iterator[Relaxation]:
    spec, schema = constraints.spec, constraints.schema

    def more_changes(row: Array, answer: Array) -> Need:
        count = int(constraints.changed(row[None], answer[None]).sum())
        return count - constraints.max_changes, loosening.more_changes(int(constraints.max_changes), count)

    if spec.max_changes is not None:
        yield Relaxation("max_changes", partial(replace, max_changes=None), more_changes, "max_changes")
    unbounded = [
        position
        for position in np.flatnonzero(constraints.numeric).tolist()
        if schema.names[position] not in spec.ranges and not len(constraints.domain.choices(position))
    ]
    # A column that the data never has below 0 is a count or an amount, and stays so.
    opened = {
        schema.names[position]: (0 if schema.low[position] >= 0 else -math.inf, math.inf) for position in unbounded
    }
    if opened:
        need = partial(_to_widen, constraints, unbounded)
        yield Relaxation(DATA_RANGE, lambda spec: replace(spec, ranges={**opened, **spec.ranges}), need)


def _widened(constraints: CompiledConstraints, name: Hashable, spec: Constraints) -> Constraints:
    """The range stretched to the data's, on each side where that is wider."""
    column = constraints.schema.columns[constraints.schema.position(name, "")]
    if column.kind != "number":
        return _without("ranges", name, spec)
    low, high = spec.ranges[name]
    wider = (
        low if low is not None and low < column.low else None,
        high if high is not None and high > column.high else None,
    )
    return replace(spec, ranges={**spec.ranges, name: wider})


def _to_move(constraints: CompiledConstraints, limit: Limit, row: Array, answer: Array) -> Need:
    field, name = limit.kind, limit.column
    positions = constraints.domain.positions([name], "")
    position, column, size = positions[0], constraints.schema.columns[positions[0]], 1.0
    if (allowance := _allowance(constraints, field, name)) is not None:
        _, low, high = allowance(row)
        size = max(low - answer[position], answer[position] - high, 0.0) / column.scale
    if field in ("clocks", "windows"):  # one that stands still while the others run breaks it too
        size, positions = size or 1.0, constraints.clocks.positions.tolist()
    broken = any(
        found.breaks[0, np.isin(found.subjects, positions)].any()
        for found in violations.stated(constraints, row[None], answer[None])
        if found.kind == field
    )
    move = () if constraints.is_dummy[position] else (column.text(row[position]), column.text(answer[position]))
    return size if broken else 0.0, loosening.dropped(limit, *move)


def _to_widen(constraints: CompiledConstraints, positions: list[int], row: Array, answer: Array) -> Need:
    domain, size, parts = constraints.domain, 0.0, []
    for position in positions:
        column = constraints.schema.columns[position]
        value = float(column.value(answer[position]))
        low = min(column.low, row[position]) if np.isnan(domain.low[position]) else domain.low[position]
        high = max(column.high, row[position]) if np.isnan(domain.high[position]) else domain.high[position]
        if (past := max(low - value, value - high)) > 0:
            size += past / column.scale
            parts.append((column.name, value > high, column.text(answer[position])))
    return size, loosening.widened(parts)
