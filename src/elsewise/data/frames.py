"""Users' tables (pandas, polars, NumPy) to pandas and back."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, listing

try:
    from pandas.api.internals import create_dataframe_from_blocks as _from_blocks
except ImportError:  # before pandas 3
    _from_blocks = None

Table = Any  # a pandas or polars frame, or a two-dimensional NumPy array


def is_polars(table: object) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(table, polars.DataFrame)


def to_pandas(table: Table, what: str) -> pd.DataFrame:
    """`table` as a pandas frame, which may share its memory and must not be written to."""
    if is_polars(table):
        return _from_polars(table)
    if isinstance(table, np.ndarray):
        if table.ndim != 2:
            raise InputError(f"`{what}` has {table.ndim} dimension(s).", "Give an array of shape (rows, features).")
        return pd.DataFrame(table, dtype=object if table.dtype.kind in "OUS" else None)
    if not isinstance(table, pd.DataFrame):
        hint = " Its `toarray()` gives one." if hasattr(table, "toarray") else ""
        raise InputError(
            f"`{what}` is a {type(table).__name__}.", f"Give a pandas or polars frame, or a NumPy array.{hint}"
        )
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()].unique()
        raise InputError(f"`{what}` has more than one column named {listing(twice)}.", "Rename or drop the copies.")
    return table


def without_unused_categories(tables: Sequence[Table], dispensable: Mapping[Hashable, pd.Index]) -> list[Table]:
    """Tables with the same columns, whose dtypes list none of the `dispensable` categories that no table holds."""
    if not dispensable:
        return list(tables)
    frames, dropped = [to_pandas(table, "") for table in tables], list(tables)
    for name, categories in dispensable.items():
        unused = categories[~categories.isin(pd.concat([frame[name].astype(object) for frame in frames]))]
        for place, table in enumerate(dropped):
            if not is_polars(table):
                dropped[place] = table = table.copy(deep=False)
                table[name] = table[name].cat.remove_categories(unused.intersection(table[name].cat.categories))
            elif hasattr(dtype := table.schema[name], "categories") and type(dtype).__name__ == "Enum":
                kept = dtype.categories.filter(~dtype.categories.is_in(unused.tolist()))
                dropped[place] = table.with_columns(table[name].cast(str).cast(type(dtype)(kept)))
    return dropped


def without_unused_labels(table: Table) -> Table:
    """A categorical index lists the labels of rows that the table does not hold."""
    if not isinstance(table, pd.DataFrame):
        return table
    levels = [table.index.get_level_values(level) for level in range(table.index.nlevels)]
    if not any(isinstance(level, pd.CategoricalIndex) for level in levels):
        return table
    own = [level.remove_unused_categories() if isinstance(level, pd.CategoricalIndex) else level for level in levels]
    return table.set_axis(pd.MultiIndex.from_arrays(own) if isinstance(table.index, pd.MultiIndex) else own[0])


def rows_to_pandas(rows: Any, what: str) -> pd.DataFrame:
    """Like `to_pandas`, but one row may also be a Series, a dict or a flat array, and several a list."""
    # Cells stay as they were given: to guess a dtype would turn long whole numbers beside a blank into floats.
    if isinstance(rows, pd.Series):
        return _one_row(rows.to_dict(), 0 if rows.name is None else rows.name)
    if isinstance(rows, Mapping):
        return _one_row(rows, 0)
    if isinstance(rows, list | tuple):
        several = all(isinstance(row, Mapping | list | tuple | np.ndarray | pd.Series) for row in rows)
        return pd.DataFrame(list(rows) if several else [rows], dtype=object)
    if isinstance(rows, np.ndarray) and rows.ndim == 1:
        rows = rows[None]
    return to_pandas(rows, what)


def _one_row(cells: Mapping[Any, Any], label: Any) -> pd.DataFrame:
    line = np.fromiter(cells.values(), object, len(cells))
    return pd.DataFrame(line[None], index=[label], columns=list(cells), dtype=object)


def assembled(blocks: list[tuple[Any, Array]], index: pd.Index, names: pd.Index) -> pd.DataFrame:
    """A frame from pairs of values and the positions of their columns.

    The values are a NumPy array of shape (columns, rows), or one column as an extension array.
    """
    if _from_blocks is not None:  # a tenth of the constructor's time
        return _from_blocks(blocks, index, names)
    columns = {
        position: line
        for values, positions in blocks
        for position, line in zip(positions, values if isinstance(values, np.ndarray) else [values], strict=True)
    }
    # Without a Series round it, pandas would guess another dtype for an object array of dates.
    lines = [pd.Series(line, dtype=object) if line.dtype == object else line for _, line in sorted(columns.items())]
    frame = pd.DataFrame(dict(enumerate(lines)), copy=False)
    frame.index, frame.columns = index, names
    return frame


def _from_polars(table: Table) -> pd.DataFrame:
    frame = table.to_pandas()
    for name, dtype in table.schema.items():
        # pandas would turn these into floats, which loses the last digits of long whole numbers.
        if dtype.is_integer() and table[name].null_count():
            frame[name] = pd.array(table[name].to_list(), dtype=str(dtype))
        elif isinstance(dtype, sys.modules["polars"].Enum):  # polars 1 hands it over without its order
            frame[name] = pd.Categorical(table[name].to_list(), dtype.categories.to_list(), ordered=True)
    return frame


@dataclass(frozen=True)
class Container:
    """The kind of table that the data came in, so that the model and the caller get the same kind back."""

    array_dtype: np.dtype[Any] | None = None
    polars_schema: Mapping[str, Any] | None = None
    nan_columns: tuple[str, ...] = ()  # polars columns whose blanks are NaN rather than null
    sparse_fills: tuple[tuple[Hashable, Any], ...] = ()  # each sparse pandas column, with the value that it leaves out

    @classmethod
    def of(cls, table: Table) -> "Container":
        if isinstance(table, np.ndarray):
            return cls(array_dtype=table.dtype)
        if is_polars(table):
            floats = [name for name, dtype in table.schema.items() if dtype.is_float()]
            return cls(
                polars_schema=dict(table.schema), nan_columns=tuple(n for n in floats if table[n].is_nan().any())
            )
        sparse = [(name, dtype.fill_value) for name, dtype in table.dtypes.items() if isinstance(dtype, pd.SparseDtype)]
        return cls(sparse_fills=tuple(sparse))

    def wrap(self, frame: pd.DataFrame) -> Table:
        if self.array_dtype is not None:
            return np.array(frame.to_numpy(), dtype=str if self.array_dtype.kind == "U" else None, order="C")
        if self.polars_schema is None:
            for name, fill in self.sparse_fills:
                frame[name] = pd.arrays.SparseArray(frame[name].to_numpy(), fill_value=fill)
            return frame
        import polars as pl

        try:
            table = pl.from_pandas(frame).cast(dict(self.polars_schema))
        except pl.exceptions.InvalidOperationError as error:
            raise InputError(f"A value in the rows does not fit its column's type in the data: {error}") from error
        return table.with_columns(pl.col(name).fill_null(float("nan")) for name in self.nan_columns)
