"""The ways in which constraints can be loosened, one at a time."""

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from elsewise.constraints.clauses import name_of
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.spec import DECLARATIONS, Constraints
from elsewise.core.arrays import Array
from elsewise.core.text import joined
from elsewise.objectives.distance import step_sizes

DATA_RANGE = "ranges: the data's own"
Need = tuple[float, str]  # how far an answer goes past a constraint, in standard deviations or changes; and in words


@dataclass(frozen=True, eq=False)
class Relaxation:
    constraint: str
    lift: Callable[[Constraints], Constraints]
    need: Callable[[Array, Array], Need]  # from the codes of a row and of its answer
    field: str = ""  # of `Constraints`; none for a limit that the data sets
    entry: Any = None  # its key, or the item of its list
    feature: Hashable | None = None  # the one that it frees


def relaxations(constraints: CompiledConstraints) -> list[Relaxation]:
    """One for each entry of the constraints, but for those that say what the columns mean."""
    dropped = list(_dropped_entries(constraints))
    on_columns, on_several = ([way for way in dropped if (way.feature is None) == flag] for flag in (False, True))
    return [*on_columns, *_widened_ranges(constraints), *on_several, *_of_the_rest(constraints)]


def _dropped_entries(constraints: CompiledConstraints) -> Iterator[Relaxation]:
    for field, declaration in DECLARATIONS.items():
        if not declaration.relaxation:
            continue
        for key, entry in dict(declaration.entries(getattr(constraints.spec, field))).items():
            wording = declaration.relaxation.format(key=key, entry=joined(_names(entry)))
            name, lift = f"{field}: {', '.join(_names(key))}", partial(_without, field, key)
            if declaration.optional:  # it ties several columns together, so no one column measures it
                yield Relaxation(name, lift, partial(_once, wording), field, key)
            else:
                yield Relaxation(name, lift, partial(_to_move, constraints, key, wording), field, key, key)


def _names(entry: Any) -> list[str]:
    return [name_of(item) if callable(item) else str(item) for item in (entry if isinstance(entry, tuple) else [entry])]


def _without(field: str, entry: Any, spec: Constraints) -> Constraints:
    stated = getattr(spec, field)
    if isinstance(stated, dict):
        rest: Any = {key: value for key, value in stated.items() if key != entry}
    else:
        rest = [item for item in stated if item != entry]
    return replace(spec, **{field: rest})


def _once(wording: str, row: Array, answer: Array) -> Need:
    return 1.0, wording


def _widened_ranges(constraints: CompiledConstraints) -> Iterator[Relaxation]:
    for name in constraints.spec.ranges:
        need = partial(_to_widen, constraints, [constraints.schema.position(name, "")])
        yield Relaxation(f"ranges: {name}", partial(_widened, constraints, name), need, "ranges", name, name)


def _of_the_rest(constraints: CompiledConstraints) -> Iterator[Relaxation]:
    spec, schema = constraints.spec, constraints.schema

    def more_changes(row: Array, answer: Array) -> Need:
        count = int(constraints.changed(row[None], answer[None]).sum())
        return count - constraints.max_changes, f"raise max_changes from {constraints.max_changes} to {count}"

    if spec.max_changes is not None:
        yield Relaxation("max_changes", partial(replace, max_changes=None), more_changes, "max_changes")
    unbounded = [
        position
        for position in np.flatnonzero(constraints.numeric).tolist()
        if schema.names[position] not in spec.ranges and schema.columns[position].values is None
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


def _to_move(constraints: CompiledConstraints, name: Hashable, wording: str, row: Array, answer: Array) -> Need:
    position = constraints.domain.positions([name], "")[0]
    size = float(step_sizes(constraints, row[None], answer[None])[0, constraints.feature[position]])
    column = constraints.schema.columns[position]
    if not constraints.is_dummy[position]:
        wording += f" (from {column.text(row[position])} to {column.text(answer[position])})"
    return size, wording


def _to_widen(constraints: CompiledConstraints, positions: list[int], row: Array, answer: Array) -> Need:
    domain, size, parts = constraints.domain, 0.0, []
    for position in positions:
        column = constraints.schema.columns[position]
        value = float(column.value(answer[position]))
        low = min(column.low, row[position]) if np.isnan(domain.low[position]) else domain.low[position]
        high = max(column.high, row[position]) if np.isnan(domain.high[position]) else domain.high[position]
        if (past := max(low - value, value - high)) > 0:
            size += past / column.scale
            parts.append(f"{column.name} {'down' if value < low else 'up'} to {column.text(answer[position])}")
    return size, f"widen the range of {joined(parts)}"
