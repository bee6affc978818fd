"""A chunk's result as Arrow tables, whose types depend on the reference data and never on the chunk."""

import json
from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.data.column import Column
from elsewise.data.frames import to_pandas
from elsewise.data.schema import Schema
from elsewise.explaining.result import Result
from elsewise.results.job_folder import OTHER_DETAILS
from elsewise.results.record import plain
from elsewise.results.schema import COLUMNS
from elsewise.results.tables import with_row_numbers

_WHOLE, _REAL, _TEXT, _TRUTH = pa.int64(), pa.float64(), pa.string(), pa.bool_()
_KEYS = ("row", "rank")
_STORED_AS = {int: _WHOLE, float: _REAL, bool: _TRUTH, str: _TEXT, Hashable: _TEXT}
_TYPES = {
    table: {"row": _WHOLE} | {name: _STORED_AS[kind] for name, kind in columns.items() if kind is not Any}
    for table, columns in COLUMNS.items()
}
_DETAILS = {name: kind for name, kind in _TYPES["details"].items() if name not in _KEYS}
_TYPES["details"][OTHER_DETAILS] = _TEXT
CONVERSION_ERRORS = (pa.ArrowException, TypeError, ValueError, OverflowError)


def plain_type(values: pd.Series | pd.Index) -> pa.DataType:
    """The type that any Parquet reader knows for these values: text, for a mixture or a type of pandas' own."""
    try:
        kind = pa.array(values, from_pandas=True).type
    except CONVERSION_ERRORS:
        return _TEXT
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    exotic = isinstance(kind, pa.BaseExtensionType) or pa.types.is_nested(kind) or pa.types.is_large_string(kind)
    return _TEXT if exotic else kind


def stored_type(column: Column) -> pa.DataType:
    if column.kind != "number":
        return plain_type(column.levels) if len(column.levels) else _TEXT
    dtype = getattr(column.dtype, "numpy_dtype", column.dtype)
    if dtype.kind in "iu":
        return pa.from_numpy_dtype(dtype)
    return _WHOLE if column.whole else _REAL if column.float_bits >= 64 else pa.float32()


def features(schema: Schema, codes: Array, types: list[pa.DataType]) -> dict[str, pa.Array]:
    arrays = {}
    for column, line, kind in zip(schema.columns, codes.T, types, strict=True):
        try:
            arrays[str(column.name)] = _decoded(column, line, kind)
        except CONVERSION_ERRORS as error:
            raise InputError(
                f"Column {column.name!r} holds a value that does not fit its type in the data, {kind}."
            ) from error
    return arrays


def tabulate(
    result: Result, schema: Schema, types: list[pa.DataType], rows: range, ids: pd.Series | None, id_type: pa.DataType
) -> dict[str, pa.Table]:
    """The tables of a part, which holds the result's first rows. They are these `rows` of the source."""
    whole = {table: with_row_numbers(result, table) for table in _TYPES} | {"details": _packed(result.details)}
    frames = {table: frame[frame["row"].to_numpy() < len(rows)] for table, frame in whole.items()}
    tables = {}
    for table, frame in frames.items():
        placed = frame.assign(row=frame["row"] + rows.start)
        tables[table] = {name: _array(placed[name], kind) for name, kind in _TYPES[table].items()}
    for table, keyed_as, keys in (("counterfactuals", "summary", _KEYS), ("rows", "status", _KEYS[:1])):
        frames[table] = frames[keyed_as]
        kept = to_pandas(getattr(result, table), "rows").iloc[: len(frames[table])]
        own = features(*schema.encode(kept, "rows"), types)
        tables[table] = {_free(key, own): tables[keyed_as][key] for key in keys} | own
    if ids is not None:
        carried, name = _array(ids, id_type), str(ids.name)
        if any(name in columns for columns in _TYPES.values()):
            name = _free(f"source_{name}", own)
        for table, columns in tables.items():
            tables[table] = {name: carried.take(frames[table]["row"].to_numpy(np.int64))} | columns
    return {table: pa.table(columns) for table, columns in tables.items()}


def _packed(details: pd.DataFrame) -> pd.DataFrame:
    typed = [name for name, kind in _DETAILS.items() if name in details and _fits(details[name], kind)]
    others = details.drop(columns=[*_KEYS, *typed]).astype(object)
    stated = others.where(others.notna(), None).to_dict("records") or [{}] * len(details)
    entries = [{name: value for name, value in entry.items() if value is not None} for entry in stated]
    packed = details[[*_KEYS, *typed]].reindex(columns=[*_KEYS, *_DETAILS])
    return packed.assign(**{OTHER_DETAILS: [json.dumps(plain(entry)) if entry else None for entry in entries]})


def _fits(values: pd.Series, kind: pa.DataType) -> bool:
    """A user's own method may give one of our names another meaning."""
    return pd.api.types.infer_dtype(values) in (("string",) if kind == _TEXT else ("floating", "integer"))


def _decoded(column: Column, codes: Array, kind: pa.DataType) -> pa.Array:
    if column.kind == "number":
        return pa.array(codes, from_pandas=True).cast(kind)
    which, used = pd.factorize(codes)  # a column of IDs has a level for every row of the data
    return _array(column.levels[used.astype(np.intp)], kind).take(pa.array(which, mask=which < 0))


def _array(values: Any, kind: pa.DataType) -> pa.Array:
    if kind == _TEXT:
        return pa.array([None if blank else str(v) for v, blank in zip(values, pd.isna(values), strict=True)], kind)
    return pa.array(values, kind, from_pandas=True) if len(values) else pa.array([], kind)


def _free(name: str, taken: Collection[str]) -> str:
    return _free(f"_{name}", taken) if name in taken else name
