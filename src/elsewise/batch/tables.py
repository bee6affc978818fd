"""A chunk's result as Arrow tables, whose types depend on the reference data and never on the chunk."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from elsewise.core.arrays import Array
from elsewise.core.column import Column
from elsewise.core.errors import InputError
from elsewise.core.frames import to_pandas
from elsewise.core.schema import Schema
from elsewise.result import Result

_WHOLE, _REAL, _TEXT, _TRUTH = pa.int64(), pa.float64(), pa.string(), pa.bool_()
_KEYS = {"row": _WHOLE, "rank": _WHOLE}
_TYPES = {
    "summary": _KEYS
    | {"before": _REAL, "after": _REAL, "changed": _WHOLE, "distance": _REAL, "diffusion": _REAL}
    | {"coherence": _REAL, "on_data": _TRUTH},
    "changes": _KEYS
    | {"feature": _TEXT, "old": _TEXT, "new": _TEXT, "old_number": _REAL, "new_number": _REAL}
    | {"effect": _REAL, "coherent": _TRUTH},
    "status": {"row": _WHOLE, "status": _TEXT, "reason": _TEXT},
}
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
    result: Result, schema: Schema, types: list[pa.DataType], start: int, ids: pd.Series | None, id_type: pa.DataType
) -> dict[str, pa.Table]:
    """The four tables of the chunk that begins at row `start`."""
    status = result.status.assign(row=np.arange(len(result.status)))
    frames = {"summary": result.summary, "changes": result.changes, "status": status}
    tables = {}
    for table, frame in frames.items():
        placed = frame.assign(row=frame["row"] + start)
        tables[table] = {name: _array(placed[name], kind) for name, kind in _TYPES[table].items()}
    answers = features(*schema.encode(to_pandas(result.counterfactuals, "rows"), "rows"), types)
    tables["counterfactuals"] = {_free(key, answers): tables["summary"][key] for key in _KEYS} | answers
    if ids is not None:
        carried, name = _array(ids, id_type), str(ids.name)
        if any(name in own for own in _TYPES.values()):
            name = _free(f"source_{name}", answers)
        for table, columns in tables.items():
            owner = frames.get(table, result.summary)["row"].to_numpy(np.int64)
            tables[table] = {name: carried.take(owner)} | columns
    return {table: pa.table(columns) for table, columns in tables.items()}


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
