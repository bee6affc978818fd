"""One table as a Parquet file, and the layout that restores what Parquet does not keep."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from elsewise.core.errors import InputError
from elsewise.data.frames import Table, is_polars, to_pandas
from elsewise.results import cells

_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def write(table: Table, path: Path) -> dict[str, Any]:
    """Write `table`, and return its layout."""
    if is_polars(table):
        table.write_parquet(path)
        return {"container": "polars"}
    frame = to_pandas(table, path.stem)
    arrays: dict[str, pa.Array] = {}

    def add(values: pd.Series | pd.Index, name: str) -> dict[str, Any]:
        while name in arrays:
            name += "_"
        arrays[name], layout = _to_arrow(values)
        return {"field": name, "dtype": cells.pack_dtype(values.dtype)} | layout

    layout = {
        "container": "pandas",
        "names": cells.pack_labels(frame.columns),
        "columns": [add(values, str(name)) for name, values in frame.items()],
        "index": cells.pack_index(frame.index, lambda level: add(level, str(level.name or "index"))),
    }
    pq.write_table(pa.table(arrays), path)
    return layout | ({"container": "numpy", "dtype": table.dtype.str} if isinstance(table, np.ndarray) else {})


def read(content: bytes, layout: dict[str, Any]) -> Table:
    if layout["container"] == "polars":
        try:
            import polars as pl
        except ModuleNotFoundError as error:
            raise InputError("The result holds polars frames.", "Install polars to open it.") from error
        return pl.read_parquet(content)
    stored = pq.ParquetFile(pa.BufferReader(content)).read()

    def column(described: dict[str, Any]) -> pd.Series:
        return _from_arrow(stored[described["field"]], described)

    frame = pd.DataFrame(dict(enumerate(map(column, layout["columns"]))))
    frame.columns, frame.index = cells.unpack_labels(layout["names"]), cells.unpack_index(layout["index"], column)
    return np.array(frame.to_numpy(), dtype=layout["dtype"], order="C") if layout["container"] == "numpy" else frame


def _to_arrow(values: pd.Series | pd.Index) -> tuple[pa.Array, dict[str, Any]]:
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufmM":
        return pa.array(values.to_numpy()), {"as": "native"}
    if isinstance(dtype, pd.DatetimeTZDtype | pd.ArrowDtype) or isinstance(values.array, _MASKED):
        return pa.array(values.array), {"as": "native"}
    objects = values.tolist()
    others = (value for value in objects if type(value) is not str)
    blank = next(others, None)
    if all(value is blank for value in others) and pd.isna(blank) is True:
        texts = [None if value is blank else value for value in objects]
        return pa.array(texts, pa.large_string()), {"as": "text", "blank": cells.pack(blank)}
    return pa.array([json.dumps(cells.pack(value)) for value in objects], pa.large_string()), {"as": "json"}


def _from_arrow(stored: pa.ChunkedArray, layout: dict[str, Any]) -> pd.Series:
    dtype = cells.unpack_dtype(layout["dtype"])
    if layout["as"] == "json":
        return cells.as_series([cells.unpack(json.loads(text)) for text in stored.to_pylist()], dtype)
    if layout["as"] == "text":
        blank = cells.unpack(layout["blank"])
        return cells.as_series([blank if text is None else text for text in stored.to_pylist()], dtype)
    if isinstance(dtype, np.dtype):
        return pd.Series(stored.to_numpy().astype(dtype))
    # Parquet has no timestamps in seconds, so they come back in another unit.
    if isinstance(dtype, pd.DatetimeTZDtype):
        return stored.to_pandas().astype(dtype)
    return pd.Series(dtype.__from_arrow__(stored))
