"""Limits as values, and those that bind one row: stated by the user, assumed, or set by the data."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from pandas.api.types import infer_dtype

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.entries import name_of
from elsewise.constraints.spec import DECLARATIONS
from elsewise.core.arrays import Array
from elsewise.data.column import ID

# The kinds of limit that are no field of `Constraints`, and what their entries hold.
BLANK = "blank"  # a blank stays, and no value becomes one
OWN_CODE = "own code"  # the special code that the row keeps
DATE_OR_ID = "date or ID"
CATEGORIES = "categories"  # only those of the data
FEW_VALUES = "few values"  # the first of the data's values, and how many there are
PRECISION = "precision"  # the step
DATA_RANGE = "data range"  # the rounded ends, or None where they are not to be told
SEARCHED_RANGE = "searched range"  # the ends
ROUNDED = "rounded"  # a derived column is
WAIT_PRECISION = "wait precision"  # a wait ends on a step of this clock
_MOST_VALUES = 5


class Limit(NamedTuple):
    """One thing that bars changes. `kind` is a field of `Constraints`, or one of the names above."""

    kind: str
    column: Any = None  # or a `one_hot` group; None for a limit on several
    entry: Any = None  # as the field states it, with a function by its name
    assumed: bool = False

    @property
    def name(self) -> str:
        """As tables name it: "ranges: income", "together: city, region" or "max_changes"."""
        subject = self.entry if self.column is None and self.kind != "max_changes" else self.column
        if subject is None:
            return self.kind
        return f"{self.kind}: {', '.join(map(str, subject)) if self.kind == 'together' else subject}"


def stated_limit(constraints: CompiledConstraints, field: str, key: Any) -> Limit:
    """The entry of one field that has this key."""
    declaration, stated = DECLARATIONS[field], getattr(constraints.spec, field)
    if declaration.form == "list":
        return Limit(field, key) if declaration.holds == "column" else Limit(field, None, _named(key))
    return Limit(field, key, stated if declaration.form == "single" else _named(stated[key]))


def _named(entry: Any) -> Any:
    return name_of(entry) if callable(entry) else entry


def limits_on(constraints: CompiledConstraints, name: Any) -> list[Limit]:
    """The stated and the assumed limits on one column or `one_hot` group."""
    spec, position = constraints.spec, constraints.schema.positions.get(name)
    found = [
        stated_limit(constraints, field, name)
        for field, declaration in DECLARATIONS.items()
        if declaration.limits and name in declaration.columns(getattr(spec, field)) and declaration.holds != "columns"
    ]
    if position is not None and constraints.domain.immutable[position] and name not in spec.immutable:
        found.append(Limit("immutable", name))
    return found + [Limit(item.limit, name, assumed=True) for item in constraints.assumed if item.column == name]


class RowLimits(NamedTuple):
    """One row's line of each array of `RowBounds`."""

    constraints: CompiledConstraints
    own: Array
    free: Array
    stated: tuple[Array, Array]
    searched: tuple[Array, Array]
    is_permitted: bool  # as it stands


def stated_limits(constraints: CompiledConstraints, own: Array) -> list[Limit]:
    spec = constraints.spec
    found = [
        stated_limit(constraints, field, key)
        for field, declaration in DECLARATIONS.items()
        if declaration.limits
        for key, _ in declaration.entries(getattr(spec, field))
    ]
    found += [Limit("mutable", None, spec.mutable)] if spec.mutable else []
    for position in np.flatnonzero(np.isnan(constraints.schema.amounts(own)) & ~constraints.domain.fixed).tolist():
        column, code = constraints.schema.columns[position], own[position]
        found.append(Limit(BLANK, column.name) if np.isnan(code) else Limit(OWN_CODE, column.name, column.value(code)))
    return found + [Limit("special_codes", name) for name, codes in spec.special_codes.items() if codes]


def inferred_limits(row: RowLimits, columns: Iterable[int] | None) -> list[Limit]:
    """Each limit that bars a value which the stated constraints alone might permit. It errs towards naming one."""
    constraints = row.constraints
    positions = set(range(len(row.own)) if columns is None else columns)
    if waits := not positions.isdisjoint(constraints.clocks.positions.tolist()):
        positions.update(constraints.clocks.positions.tolist())
    # The data's combinations are what `together` and `one_hot` state.
    grouped = {position for group in constraints.groups for position in group.columns.tolist()}
    unknown = np.isnan(constraints.schema.amounts(row.own)) | constraints.domain.immutable
    found = {
        position: list(_of_column(row, position))
        for position in sorted(positions - grouped)
        if not unknown[position] and not constraints.is_derived[position]
    }
    moving = {position for position, limits in found.items() if limits} | set(np.flatnonzero(row.free).tolist())
    moving |= set(constraints.clocks.positions.tolist())
    for item in constraints.derived:
        can_move = not item.sources or not moving.isdisjoint(item.sources)
        if item.position in positions and not unknown[item.position]:
            found[item.position] = list(_of_derived(row, item.position, item.decimals, can_move))
        if can_move:
            moving.add(item.position)
    assumed = [
        Limit(item.limit, item.column, assumed=True)
        for item in constraints.assumed
        if item.ground != ID and constraints.schema.positions[item.column] in positions
    ]
    inferred = [limit for limits in found.values() for limit in limits] + (_of_waiting(row) if waits else [])
    return list(dict.fromkeys([*assumed, *inferred]))


def _of_column(row: RowLimits, position: int) -> Iterator[Limit]:
    domain = row.constraints.domain
    column = domain.schema.columns[position]
    if column.kind == "fixed":
        yield Limit(DATE_OR_ID, column.name)
    elif position in domain.allowed:
        return
    elif column.kind == "category":
        # The model may know a category that the data lacks. Only truth values are known to be all there.
        if infer_dtype(column.levels) != "boolean" or len(np.asarray(column.values)) < 2:
            yield Limit(CATEGORIES, column.name)
    else:
        yield from _of_number(row, position)


def _of_number(row: RowLimits, position: int) -> Iterator[Limit]:
    domain, own = row.constraints.domain, row.own[position]
    column = domain.schema.columns[position]
    low, high = (float(ends[position]) for ends in row.stated)
    if position in domain.steps:
        low, high = domain.on_grid(np.array(position), np.array([low, high]), np.array([1, -1])).tolist()
    elif column.whole:
        low, high = np.ceil(low), np.floor(high)
    if low > high or low == high == own:
        return
    if len(choices := domain.choices(position)):
        yield Limit(FEW_VALUES, column.name, (tuple(map(column.value, choices[:_MOST_VALUES])), len(choices)))
        return
    yield from _of_range(row, position, low, high)
    if position not in domain.steps and not (column.whole and domain.step[position] == 1):
        yield Limit(PRECISION, column.name, float(domain.step[position]))


def _of_range(row: RowLimits, position: int, low: float, high: float) -> Iterator[Limit]:
    least, most = (float(ends[position]) for ends in row.searched)
    if low < least or high > most:
        domain = row.constraints.domain
        open_end = (low < least and domain.low[position] < least) or (high > most and domain.high[position] > most)
        column = domain.schema.columns[position]
        least = column.rounded_low if least == column.low else least
        most = column.rounded_high if most == column.high else most
        yield Limit(SEARCHED_RANGE if open_end else DATA_RANGE, column.name, (least, most))


def _of_derived(row: RowLimits, position: int, decimals: int | None, can_move: bool) -> Iterator[Limit]:
    column = row.constraints.schema.columns[position]
    if column.kind != "number":
        if can_move:
            yield Limit(CATEGORIES, column.name)
        return
    if can_move or not row.is_permitted:
        low, high = (float(ends[position]) for ends in row.stated)
        yield from _of_range(row, position, low, high)
        if decimals is not None and not (column.whole and decimals == 0):
            yield Limit(ROUNDED, column.name)


def _of_waiting(row: RowLimits) -> list[Limit]:
    finest = row.constraints.clocks.skipping(row.own)
    return [] if finest is None else [Limit(WAIT_PRECISION, row.constraints.schema.names[finest])]
