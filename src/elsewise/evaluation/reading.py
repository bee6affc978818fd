"""Reads other tools' counterfactuals as they come, changing no value."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, listing
from elsewise.data.column import Column
from elsewise.data.frames import Container, rows_to_pandas
from elsewise.data.schema import Schema

_FARTHEST = 1e50  # standard deviations; squares and their ratios must stay finite
_ROUNDING_ERROR = 8 * np.finfo(float).eps  # what scaling a number and scaling it back can leave


class Pairs(NamedTuple):
    schema: Schema  # widened to hold both tables
    rows: Array  # per line
    row: Array  # per line: the first line that has the same row
    present: Array  # per line: whether it has a counterfactual
    codes: Array  # of the counterfactuals that are present


def read_pairs(schema: Schema, rows: Any, counterfactuals: Any) -> Pairs:
    if isinstance(counterfactuals, list) and all(isinstance(line, Mapping | None) for line in counterfactuals):
        counterfactuals = [dict.fromkeys(schema.names) if line is None else line for line in counterfactuals]
    asked, given = rows_to_pandas(rows, "rows"), rows_to_pandas(counterfactuals, "counterfactuals")
    if len(asked) != len(given):
        raise InputError(
            f"The lengths differ: `rows` has {len(asked):,} lines and `counterfactuals` has {len(given):,}.",
            "They are "
            "paired by position: repeat a row that has several answers, and give a blank line for one that has none.",
        )
    if not len(asked):
        raise InputError("`rows` is empty, so there is nothing to evaluate.", "Give at least one row.")
    asked, given = schema.matched(asked, "rows"), schema.matched(given, "counterfactuals")
    present = given[list(schema.names)].notna().any(axis=1).to_numpy()
    schema, origins = _encode(schema, asked, "rows")
    schema, codes = _encode(schema, given[present], "counterfactuals")
    origin = origins[present]
    unchanged = schema.numeric & (
        np.abs(codes - origin) <= _ROUNDING_ERROR * (np.abs(origin) + np.abs(schema.mean) + schema.scale)
    )
    return Pairs(schema, origins, _first_copies(origins, asked.index), present, np.where(unchanged, origin, codes))


def _first_copies(rows: Array, index: pd.Index) -> Array:
    """Two people can have the same values. An index that is more than a count of lines tells them apart."""
    label = np.zeros(len(rows)) if index.equals(pd.RangeIndex(len(rows))) else index.factorize()[0]
    keyed = np.column_stack([label, np.where(np.isnan(rows), np.inf, rows)])
    _, first, which = np.unique(keyed, axis=0, return_index=True, return_inverse=True)
    return first[which.ravel()]


def _encode(schema: Schema, frame: pd.DataFrame, what: str) -> tuple[Schema, Array]:
    values = [_respelt(column, frame[column.name].reset_index(drop=True)) for column in schema.columns]
    columns = [_widened(column, given) for column, given in zip(schema.columns, values, strict=True)]
    if floats := [new.name for new, old in zip(columns, schema.columns, strict=True) if new is not old]:
        schema = replace(schema, columns=columns, container=_with_floats(schema.container, floats))
    schema, codes = schema.encode(pd.concat(values, axis=1).set_axis(schema.names, axis=1), what)
    if (absurd := (np.abs(codes - schema.mean) > _FARTHEST * schema.scale).any(axis=0)).any():
        raise InputError(
            f"Column {listing(schema.names[absurd])} of `{what}` is more than {_FARTHEST:g} standard deviations from "
            "the data, too far to measure.",
            "Correct the value, or leave the line blank.",
        )
    return schema, codes


def _respelt(column: Column, values: pd.Series) -> pd.Series:
    """Text as the number or category that it spells, and a number as the category that spells it."""
    if values.dtype == column.dtype and values.dtype.kind != "O":
        return values
    if column.kind == "number":
        numbers = pd.to_numeric(values.astype(object), errors="coerce")
        return values if (numbers.isna() & values.notna()).any() else numbers
    if column.kind == "fixed" and not pd.api.types.is_numeric_dtype(column.levels):
        return values
    levels = {level: level for level in column.levels}
    spellings = {_spelling(level): level for level in column.levels}
    numeric = column.level_numbers is not None

    def level(value: Any) -> Any:
        if value in levels:
            return levels[value]
        spelling = _spelling(value)
        return spellings.get(spelling, spelling if numeric else value)

    which, distinct = pd.factorize(values)
    return pd.Series(np.array([*map(level, distinct), np.nan], dtype=object)[which], dtype=object)


def _spelling(value: Any) -> Any:
    """The same for 1, 1.0, "1", "1.0" and "True"."""
    try:
        return float({"True": 1, "False": 0}.get(value, value))
    except (TypeError, ValueError):
        return value


def _widened(column: Column, values: pd.Series) -> Column:
    """A column of whole numbers or truth values, as floats if it is given a number that it cannot hold."""
    is_flag = pd.api.types.is_bool_dtype(column.levels)
    coded = column.kind == "category" and (is_flag or pd.api.types.is_integer_dtype(column.levels))
    if not (column.whole or coded):
        return column
    numbers = pd.to_numeric(values, errors="coerce").dropna().to_numpy(float)
    low, high = (0, 1) if is_flag else column.dtype_limits
    if ((numbers == np.rint(numbers)) & (low <= numbers) & (numbers <= high)).all():
        return column
    return replace(column, dtype=np.dtype(float), whole=False, levels=column.levels.astype(float))


def _with_floats(container: Container, names: list[Any]) -> Container:
    if container.polars_schema is not None:
        import polars as pl

        return replace(container, polars_schema={**container.polars_schema, **dict.fromkeys(names, pl.Float64)})
    if container.array_dtype is not None and container.array_dtype.kind in "iub":
        return replace(container, array_dtype=np.dtype(float))
    return container
