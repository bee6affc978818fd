"""A column's values as JSON holds them, in both directions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, suggestion
from elsewise.core.targets import is_number
from elsewise.data.column import Column
from elsewise.data.disclosure import fewest_rows
from elsewise.data.frames import Table, to_pandas
from elsewise.data.schema import Schema
from elsewise.results.record import plain

Row = dict[str, Any]
_LONGEST_QUOTED = 60  # characters of a refused value


def as_json(value: Any) -> Any:
    """JSON has no NaN or infinity, so both are null, like every other blank."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return None if value is pd.NA or value is pd.NaT else plain(value)


class JsonColumn:
    """One column. A level that JSON lacks, such as a date, travels as its text.

    `public` holds the codes that may be shown to anyone, in order. Any other is read, and shown only in its own row.
    """

    def __init__(self, column: Column, public: Array) -> None:
        self.column, self.key, self.public = column, str(column.name), public
        # An ID column can have millions of levels, and text and whole numbers need no table.
        as_they_are = column.kind == "fixed" and column.levels.inferred_type in ("string", "integer")
        self._levels = {} if as_they_are else {_typed(self.write(level)): level for level in column.levels}

    @property
    def levels(self) -> list[Any]:
        """A category's public ones."""
        return [self.write(self.column.value(code)) for code in self.public] if self.column.kind == "category" else []

    @property
    def json_schema(self) -> dict[str, Any]:
        if self.column.kind == "category":
            listed = {"enum": [*self.levels, None]}
            is_whole = len(self.public) == len(self._levels)
            return listed if is_whole else {"anyOf": [listed, {"type": ["string", "number", "boolean"]}]}
        kinds = ["integer" if self.column.whole else "number"] if self.column.kind == "number" else ["string", "number"]
        return {"anyOf": [{"type": kind} for kind in (*kinds, "null")]}

    def read(self, value: Any) -> Any:
        if value is None:
            return None
        is_amount = type(value) in (int, float) and abs(value) < 1e308
        if self.column.kind == "number":
            if not is_amount:
                raise InputError(f"{_quoted(value)} is not a finite number.", "Give one, or null for a blank.")
            return value
        if not (is_amount or isinstance(value, str) or (isinstance(value, bool) and self.column.kind == "category")):
            raise InputError(f"{_quoted(value)} is not text or a number.")
        if self.column.kind == "category" and _typed(value) not in self._levels:
            cure = suggestion(str(value)[:_LONGEST_QUOTED], self.levels) if len(self.public) else ""
            raise InputError(f"{_quoted(value)} is not one of its categories.", cure)
        if _typed(value) not in self._levels:
            try:
                self.column.encode(pd.Series([value], dtype=object), "rows")
            except InputError:  # Its own message gives other rows' values as examples.
                raise InputError(f"{_quoted(value)} is not of the column's type, {self.column.dtype}.") from None
        return self._levels.get(_typed(value), value)

    def write(self, value: Any) -> Any:
        if self.column.kind == "number" and is_number(value):
            return int(value) if self.column.whole else float(self.column.text(value))
        written = as_json(value)
        return str(value) if isinstance(written, list | dict) else written


class JsonColumns:
    """Every column. A row's keys are the columns' names as text."""

    def __init__(self, schema: Schema, data: Array, spec: Constraints) -> None:
        self._names = schema.names
        self.each = [
            JsonColumn(column, _public(column, codes, spec))
            for column, codes in zip(schema.columns, data.T, strict=True)
        ]
        self.by_key = {cell.key: cell for cell in self.each}
        if len(self.by_key) < len(self.each):
            raise InputError("Two columns have the same name as text, such as 1 and '1'.", "Rename one.")

    def frame(self, rows: Sequence[Row]) -> pd.DataFrame:
        """From rows whose cells have been read."""
        return pd.DataFrame([[row[key] for key in self.by_key] for row in rows], columns=self._names, dtype=object)

    def rows(self, table: Table) -> list[Row]:
        """From a table with the data's columns, in their order."""
        lines = to_pandas(table, "rows").to_numpy(object).tolist()
        return [{cell.key: cell.write(value) for cell, value in zip(self.each, line, strict=True)} for line in lines]

    def row(self, schema: Schema, codes: Array) -> Row:
        pairs = zip(self.each, schema.columns, codes, strict=True)
        return {cell.key: cell.write(column.value(code)) for cell, column, code in pairs}


def _public(column: Column, codes: Array, spec: Constraints) -> Array:
    """The codes that enough rows of the data hold, and the categories that the user has stated."""
    distinct, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    common = distinct[counts >= fewest_rows(len(codes))]
    if column.kind != "category":
        return common
    stated = [level for field in (spec.allowed, spec.order, spec.special_codes) for level in field.get(column.name, ())]
    is_stated = column.levels[: column.known_levels].isin(stated) | column.ordered | column.is_flag
    return np.union1d(common, np.flatnonzero(is_stated))


def _typed(value: Any) -> tuple[bool, Any]:
    """Python finds True under the key 1, and JSON does not."""
    return isinstance(value, bool), value


def _quoted(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= _LONGEST_QUOTED else f"{text[:_LONGEST_QUOTED]}..."
