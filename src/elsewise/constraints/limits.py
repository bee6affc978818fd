"""The limits on one row in words: those that the user stated, and those that were inferred from the data."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from pandas.api.types import infer_dtype

from elsewise.constraints.assumptions import Assumption
from elsewise.constraints.clauses import amount, cannot_change
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.spec import DECLARATIONS
from elsewise.core.arrays import Array
from elsewise.core.errors import listing
from elsewise.core.text import joined
from elsewise.data.column import ID

_MOST_NAMED = 6
_ASSUMED = {
    "immutable": "to be fixed",
    "increase": "never to fall",
    "decrease": "never to rise",
    "special_codes": "to hold special codes",
    "allowed": "never to become an unknown or rare category",
}


class RowLimits(NamedTuple):
    """One row's line of each array of `RowBounds`."""

    constraints: CompiledConstraints
    own: Array
    free: Array
    stated: tuple[Array, Array]
    searched: tuple[Array, Array]
    is_permitted: bool  # as it stands


def limits_sentence(opening: str, limits: list[str]) -> str:
    """A sentence that names the first few limits, to append to a reason. It is empty if there are none."""
    more = [f"{len(limits) - _MOST_NAMED:,} more"] if len(limits) > _MOST_NAMED else []
    return f" {opening}: {joined(limits[:_MOST_NAMED] + more)}." if limits else ""


def stated_limits(constraints: CompiledConstraints, own: Array) -> list[str]:
    found = [
        declaration.limit(key, entry)
        for field, declaration in DECLARATIONS.items()
        if declaration.limit is not None
        for key, entry in declaration.entries(getattr(constraints.spec, field))
    ]
    found += [f"only {listing(constraints.spec.mutable)} can change"] if constraints.spec.mutable else []
    for position in np.flatnonzero(np.isnan(constraints.schema.amounts(own)) & ~constraints.domain.fixed).tolist():
        column = constraints.schema.columns[position]
        held = "stays blank" if np.isnan(own[position]) else f"keeps its special code {column.text(own[position])}"
        found.append(f"{column.name!r} {held}")
    coded = [name for name, codes in constraints.spec.special_codes.items() if codes]
    found += [f"no value of {listing(coded)} can become a special code"] if coded else []
    return list(filter(None, [*found, cannot_change(constraints.spec.immutable)]))


def inferred_limits(row: RowLimits, columns: Iterable[int] | None) -> list[str]:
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
    assumed = [_assumed(item) for item in constraints.assumed if constraints.schema.positions[item.column] in positions]
    inferred = [limit for limits in found.values() for limit in limits] + (_of_waiting(row) if waits else [])
    return list(dict.fromkeys([*filter(None, assumed), *inferred]))


def _assumed(assumption: Assumption) -> str:
    return "" if assumption.ground == ID else f"{assumption.column!r} is assumed {_ASSUMED[assumption.limit]}"


def _of_column(row: RowLimits, position: int) -> Iterator[str]:
    domain = row.constraints.domain
    column = domain.schema.columns[position]
    if column.kind == "fixed":
        yield f"{column.name!r} is held fixed, as a date or an ID"
    elif position in domain.allowed:
        return
    elif column.kind == "category":
        # The model may know a category that the data lacks. Only truth values are known to be all there.
        if infer_dtype(column.levels) != "boolean" or len(np.asarray(column.values)) < 2:
            yield f"{column.name!r} keeps to the categories that occur in the data"
    else:
        yield from _of_number(row, position)


def _of_number(row: RowLimits, position: int) -> Iterator[str]:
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
        yield f"{column.name!r} keeps to the data's values ({listing(map(column.value, choices), 5)})"
        return
    yield from _of_range(row, position, low, high)
    if position not in domain.steps and not (column.whole and domain.step[position] == 1):
        yield f"{column.name!r} keeps to the data's precision (steps of {amount(domain.step[position])})"


def _of_range(row: RowLimits, position: int, low: float, high: float) -> Iterator[str]:
    least, most = (float(ends[position]) for ends in row.searched)
    if low < least or high > most:
        domain = row.constraints.domain
        open_end = (low < least and domain.low[position] < least) or (high > most and domain.high[position] > most)
        whose = "the range that is searched" if open_end else "the data's range"
        column = domain.schema.columns[position]
        least = column.rounded_low if least == column.low else least
        most = column.rounded_high if most == column.high else most
        yield f"{column.name!r} stays within {whose} (about {amount(least)} to {amount(most)})"


def _of_derived(row: RowLimits, position: int, decimals: int | None, can_move: bool) -> Iterator[str]:
    column = row.constraints.schema.columns[position]
    if column.kind != "number":
        if can_move:
            yield f"{column.name!r} keeps to the categories that occur in the data"
        return
    if can_move or not row.is_permitted:
        low, high = (float(ends[position]) for ends in row.stated)
        yield from _of_range(row, position, low, high)
        if decimals is not None and not (column.whole and decimals == 0):
            yield f"{column.name!r} is rounded to the data's precision"


def _of_waiting(row: RowLimits) -> list[str]:
    finest = row.constraints.clocks.skipping(row.own)
    return [] if finest is None else [f"a wait keeps to the precision of {row.constraints.schema.names[finest]!r}"]
