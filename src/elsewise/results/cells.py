"""Single values and dtypes as JSON that tells 1 from 1.0, None from NaN and a date from its text.

A value that JSON lacks becomes {"$": its kind, "value": its parts}. These spellings are part of the stored format.
"""

import datetime as dt
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

from elsewise.core.errors import InputError


def _zone(zone: dt.tzinfo | None) -> str | None:
    return None if zone is None else pa.timestamp("s", zone).tz


def _timestamp_parts(value: pd.Timestamp) -> list[Any]:
    return [int(value.asm8.astype(np.int64)), value.unit, _zone(value.tz)]


def _timestamp(parts: list[Any]) -> pd.Timestamp:
    count, unit, zone = parts
    moment = pd.Timestamp(np.datetime64(count, unit))
    return moment if zone is None else moment.tz_localize("UTC").tz_convert(zone)


def _numpy_parts(value: Any) -> list[Any]:
    return [value.dtype.str, (value.astype(np.int64) if value.dtype.kind in "mM" else value).item()]


# Name: type, to parts, from parts. A subclass stands before its base.
_KINDS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "NA": (type(pd.NA), lambda _: None, lambda _: pd.NA),
    "NaT": (type(pd.NaT), lambda _: None, lambda _: pd.NaT),
    "numpy": (np.generic, _numpy_parts, lambda parts: np.array(parts[1]).astype(parts[0])[()]),
    "float": (float, repr, float),
    "tuple": (tuple, list, tuple),
    "dict": (dict, lambda value: [list(pair) for pair in value.items()], dict),
    "timestamp": (pd.Timestamp, _timestamp_parts, _timestamp),
    "datetime": (dt.datetime, pd.Timestamp, pd.Timestamp.to_pydatetime),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "duration": (pd.Timedelta, lambda value: value.asm8, pd.Timedelta),
    "timedelta": (dt.timedelta, lambda v: [v.days, v.seconds, v.microseconds], lambda parts: dt.timedelta(*parts)),
    "period": (pd.Period, lambda v: [v.ordinal, v.freqstr], lambda parts: pd.Period(ordinal=parts[0], freq=parts[1])),
    "interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], lambda parts: pd.Interval(*parts)),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "uuid": (UUID, str, UUID),
}


def pack(value: Any) -> Any:
    if value is None or type(value) in (str, bool, int) or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, list):
        return [pack(item) for item in value]
    if isinstance(value, dict) and all(type(key) is str and key != "$" for key in value):
        return {key: pack(item) for key, item in value.items()}
    for name, (kind, parts, _) in _KINDS.items():
        if isinstance(value, kind):
            return {"$": name, "value": pack(parts(value))}
    raise InputError(f"A {type(value).__name__} cannot be stored without pickle.", "Convert such values to text first.")


def unpack(packed: Any) -> Any:
    if isinstance(packed, list):
        return [unpack(item) for item in packed]
    if not isinstance(packed, dict):
        return packed
    if "$" in packed:
        return _KINDS[packed["$"]][2](unpack(packed["value"]))
    return {key: unpack(item) for key, item in packed.items()}


def pack_dtype(dtype: Any) -> dict[str, Any]:
    if isinstance(dtype, pd.CategoricalDtype):
        return {"kind": "category", "categories": pack_labels(dtype.categories), "ordered": bool(dtype.ordered)}
    if isinstance(dtype, pd.StringDtype):
        return {"kind": "string", "storage": dtype.storage, "blank": pack(dtype.na_value)}
    if isinstance(dtype, pd.DatetimeTZDtype):
        return {"kind": "zoned", "unit": dtype.unit, "zone": _zone(dtype.tz)}
    if isinstance(dtype, pd.ArrowDtype):
        return {"kind": "arrow", "schema": pa.schema({"": dtype.pyarrow_dtype}).serialize().to_pybytes().hex()}
    if isinstance(dtype, pd.SparseDtype):
        return {"kind": "sparse", "name": str(dtype.subtype), "fill": pack(dtype.fill_value)}
    return {"kind": "named", "name": str(dtype)}


def unpack_dtype(packed: dict[str, Any]) -> Any:
    match packed["kind"]:
        case "category":
            return pd.CategoricalDtype(unpack_labels(packed["categories"]), packed["ordered"])
        case "string" if unpack(packed["blank"]) is pd.NA:
            return pd.StringDtype(packed["storage"])
        case "string":
            try:
                return pd.StringDtype(packed["storage"], np.nan)
            except TypeError:  # Before 2.3, pandas keeps such text as objects.
                return np.dtype(object)
        case "zoned":
            return pd.DatetimeTZDtype(packed["unit"], packed["zone"])
        case "arrow":
            return pd.ArrowDtype(pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(packed["schema"]))).types[0])
        case "sparse":
            return pd.SparseDtype(packed["name"], unpack(packed["fill"]))
    return pd.api.types.pandas_dtype(packed["name"])


def as_series(values: list[Any], dtype: Any) -> pd.Series:
    return pd.Series(np.fromiter(values, object, len(values)), dtype=object).astype(dtype)


def pack_index(index: pd.Index, pack_level: Callable[[pd.Index], Any]) -> dict[str, Any]:
    names = pack(list(index.names))
    if isinstance(index, pd.RangeIndex):
        return {"names": names, "range": [index.start, index.stop, index.step]}
    levels = [pack_level(index.get_level_values(level)) for level in range(index.nlevels)]
    multi, freq = isinstance(index, pd.MultiIndex), index.freqstr if isinstance(index, pd.DatetimeIndex) else None
    return {"names": names, "levels": levels, "multi": multi, "freq": freq}


def unpack_index(packed: dict[str, Any], unpack_level: Callable[[Any], pd.Series]) -> pd.Index:
    names = unpack(packed["names"])
    if "range" in packed:
        return pd.RangeIndex(*packed["range"], name=names[0])
    levels = [pd.Index(level, dtype=level.dtype, tupleize_cols=False) for level in map(unpack_level, packed["levels"])]
    if packed["multi"]:
        return pd.MultiIndex.from_arrays(levels, names=names)
    return (pd.DatetimeIndex(levels[0], freq=packed["freq"]) if packed["freq"] else levels[0]).set_names(names)


def pack_labels(labels: pd.Index) -> dict[str, Any]:
    """Column names or categories, which are few enough to stand in the JSON file."""
    return pack_index(labels, lambda level: {"dtype": pack_dtype(level.dtype), "values": pack(level.tolist())})


def unpack_labels(packed: dict[str, Any]) -> pd.Index:
    return unpack_index(packed, lambda level: as_series(unpack(level["values"]), unpack_dtype(level["dtype"])))
