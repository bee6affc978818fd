"""Everything that one call found, as plain tables: what is shown, stored and loaded."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import pandas as pd

from elsewise.core.frames import Table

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
