"""Everything that one call found, as plain tables: what is shown, stored and loaded."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from elsewise.core.errors import InputError
from elsewise.data.frames import Table

FOUND, ALREADY_MET, NOT_FOUND = "found", "already_met", "not_found"


@dataclass(frozen=True, eq=False, repr=False)
class ResultTables:
    """Results stored by release 0.1 lack the columns after a semicolon."""

    counterfactuals: Table  # of the data's kind
    summary: pd.DataFrame  # row, rank, before, after, changed, distance, diffusion, coherence, on_data; possible
    # row, rank, feature, old, new, old_number, new_number, effect, coherent; needed, works_from, works_to, open_ended
    changes: pd.DataFrame
    status: pd.DataFrame  # status, reason; cause. Under the asked rows' index.
    details: pd.DataFrame  # row, rank, and the method's own columns, of values that JSON can hold
    rows: Table  # the asked rows, in the data's kind, columns and dtypes
    outcomes: pd.DataFrame  # per asked row: decision (text; empty for a regression), goal (a phrase), before, closest
    run: dict[str, Any]  # the record of the call, of values that JSON can hold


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


class ChangeLine(NamedTuple):
    row: int
    rank: int
    feature: Hashable
    old: str
    new: str
    old_number: float
    new_number: float
    effect: float
    coherent: bool
    needed: bool = True
    works_from: float = math.nan
    works_to: float = math.nan
    open_ended: bool = False


class AnswerLine(NamedTuple):
    """Of `summary` and `details`."""

    row: int
    rank: int
    before: float
    after: float
    distance: float
    on_data: bool
    possible: bool = True
    broken_laws: Any = ()
    for_laws: Any = ()  # the features whose change only a law needs
    effects: Any = ()  # of a causal action, by feature
    wait: float = 0.0
    survival: float | None = None
    proof: str = ""
    lower_bound: float = math.nan


class RowLine(NamedTuple):
    """Of `status` and `outcomes`."""

    status: str
    reason: str
    decision: str
    goal: str
    before: float
    cause: str = ""


class Answer(NamedTuple):
    line: AnswerLine
    changes: list[ChangeLine]


Line = TypeVar("Line", ChangeLine, AnswerLine, RowLine)
EVERY_ROW = slice(None)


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
    """The answers to some of the asked rows, in the order of `summary`."""
    changes = defaultdict(list)
    for change in _read(ChangeLine, _of_rows(tables.changes, rows), tables.changes):
        changes[change.row, change.rank].append(change)
    lines = _read(AnswerLine, _of_rows(tables.summary, rows), tables.summary, tables.details)
    return [Answer(line, changes[line.row, line.rank]) for line in lines]


def _of_rows(table: pd.DataFrame, rows: slice) -> slice:
    """Where the lines of `rows` are. Every table is sorted by row."""
    if rows == EVERY_ROW:
        return rows
    return slice(*np.searchsorted(table["row"].to_numpy(), [rows.start or 0, rows.stop]))


def _read(kind: type[Line], where: slice, *tables: pd.DataFrame) -> list[Line]:
    """`tables` run line for line. A blank in an optional column reads as its default."""
    count, columns, held = len(range(len(tables[0]))[where]), [], dict[Hashable, list[Any]]()
    for table in reversed(tables):  # whole, since pandas takes longer to hand out a column than a few lines
        part = table if where == EVERY_ROW else table.iloc[where]
        held.update(zip(table.columns.tolist(), part.to_numpy(object).T.tolist(), strict=True))
    for name in kind._fields:
        default, optional = kind._field_defaults.get(name), name in held and name in kind._field_defaults
        values = held[name] if name in held else [default] * count
        columns.append([default if _is_blank(value) else value for value in values] if optional else values)
    return list(map(kind._make, zip(*columns, strict=True)))


def _is_blank(value: Any) -> bool:
    return value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value))
