"""Everything that one call found, as plain tables: what is shown, stored and loaded."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import MISSING, dataclass, field, fields
from functools import cached_property, partial
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from elsewise.core.errors import InputError
from elsewise.data.frames import Table
from elsewise.results.record import Run
from elsewise.results.schema import (
    BY_ASKED_ROW,
    ChangeLine,
    DetailsLine,
    FollowUpLine,
    OutcomeLine,
    ReasonLine,
    StatusLine,
    SummaryLine,
    empty_table,
)


@dataclass(frozen=True, eq=False, repr=False)
class ResultTables:
    """`schema` has their columns. A table that is None is one that only some results have."""

    counterfactuals: Table  # of the data's kind
    summary: pd.DataFrame
    changes: pd.DataFrame
    status: pd.DataFrame
    details: pd.DataFrame
    rows: Table  # the asked rows, in the data's kind, columns and dtypes
    outcomes: pd.DataFrame
    run: Run
    reasons: pd.DataFrame = field(default_factory=lambda: Lazy(partial(empty_table, "reasons")))
    first_rows: Table | None = None  # of a follow-up: the rows as they were at the first visit
    progress: pd.DataFrame | None = None  # of a follow-up: the steps of the option that it refers back to


@dataclass(frozen=True)
class Lazy:
    """Stands in for a table until it is first read. For one row, making every frame costs as much as the search."""

    make: Callable[[], Table]

    @cached_property
    def table(self) -> Table:
        return self.make()


class _Field:
    """A field of `ResultTables`, which may be given a `Lazy` table."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, tables: ResultTables | None, _: type) -> Any:
        if tables is None:
            return self
        given = vars(tables)[self.name]
        if isinstance(given, Lazy):
            given = vars(tables)[self.name] = given.table
        return given

    def __set__(self, tables: ResultTables, value: Any) -> None:
        vars(tables)[self.name] = value


for _field in fields(ResultTables):
    setattr(ResultTables, _field.name, _Field(_field.name))


@dataclass(kw_only=True)
class AnswerLine(SummaryLine, DetailsLine):
    """Of `summary` and `details`."""


@dataclass(kw_only=True)
class RowLine(StatusLine, OutcomeLine, FollowUpLine):
    """Of `status` and `outcomes`."""

    @property
    def starting_value(self) -> float:
        """The prediction from which a `Change` counts."""
        return self.before if math.isnan(self.base) else self.base


class Answer(NamedTuple):
    line: AnswerLine
    changes: list[ChangeLine]


Line = TypeVar("Line", ChangeLine, AnswerLine, RowLine, ReasonLine)
EVERY_ROW = slice(None)


def with_row_numbers(tables: ResultTables, name: str) -> pd.DataFrame:
    """One of the schema's tables for a flat file, where each line says in `row` whose it is."""
    table = getattr(tables, name)
    return table.assign(row=np.arange(len(table)))[["row", *table]] if name in BY_ASKED_ROW else table


def checked_row(tables: ResultTables, row: Any) -> slice:
    """The slice that holds just that row."""
    if not isinstance(row, Integral) or isinstance(row, bool) or not 0 <= int(row) < len(tables.status):
        raise InputError(
            f"`row` must be a position among the {len(tables.status):,} asked rows, counted from 0, not {row!r}.",
            "result.status.index.get_loc(label) gives a label's position.",
        )
    return slice(int(row), int(row) + 1)


def row_lines(tables: ResultTables, rows: slice = EVERY_ROW) -> dict[int, RowLine]:
    """By position among the asked rows."""
    positions = range(len(tables.status))[rows]
    return dict(zip(positions, _read(RowLine, rows, tables.status, tables.outcomes), strict=True))


def answers(tables: ResultTables, rows: slice = EVERY_ROW) -> list[Answer]:
    """The answers to some of the asked rows, in the order of `summary`. A range that is not proved has no ends."""
    lines = _read(AnswerLine, of_rows(tables.summary, rows), tables.summary, tables.details)
    found = {(line.row, line.rank): Answer(line, []) for line in lines}
    for change in _read(ChangeLine, of_rows(tables.changes, rows), tables.changes):
        answer = found[change.row, change.rank]
        if not answer.line.ranges_proved:
            change.works_from, change.works_to, change.open_ended = math.nan, math.nan, False
        answer.changes.append(change)
    return list(found.values())


def by_row(found: list[Answer]) -> defaultdict[int, list[Answer]]:
    options = defaultdict(list)
    for answer in found:
        options[answer.line.row].append(answer)
    return options


def reason_lines(tables: ResultTables, rows: slice = EVERY_ROW) -> list[ReasonLine]:
    return _read(ReasonLine, of_rows(tables.reasons, rows), tables.reasons) if len(tables.reasons) else []


def of_rows(table: pd.DataFrame, rows: slice) -> slice:
    """Where the lines of `rows` are. Every table is sorted by row."""
    if rows == EVERY_ROW:
        return rows
    return slice(*np.searchsorted(table["row"].to_numpy(), [rows.start or 0, rows.stop]))


def _read(kind: type[Line], where: slice, *tables: pd.DataFrame) -> list[Line]:
    """`tables` run line for line. A blank in an optional column reads as its default."""
    held = dict[Hashable, list[Any]]()
    for table in reversed(tables):  # whole, since pandas takes longer to hand out a column than a few lines
        part = table if where == EVERY_ROW else table.iloc[where]
        held.update(zip(table.columns.tolist(), part.to_numpy(object).T.tolist(), strict=True))
    columns = {
        item.name: [item.default if item.default is not MISSING and _is_blank(own) else own for own in held[item.name]]
        for item in fields(kind)
        if item.name in held
    }
    return [kind(**dict(zip(columns, line, strict=True))) for line in zip(*columns.values(), strict=True)]


def _is_blank(value: Any) -> bool:
    return value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value))
