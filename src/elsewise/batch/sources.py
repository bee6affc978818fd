"""A source as pieces that workers can read apart, each a few thousand rows at a time."""

import re
import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from pyarrow import dataset, parquet

from elsewise.core.arrays import blocks
from elsewise.core.errors import InputError, listing, suggestion
from elsewise.data.schema import Schema

_ROWS_PER_PIECE = 200_000
_READ_BUFFER = 2**16  # per column; without one, pyarrow loads a whole row group
_HIVE_BLANK = "__HIVE_DEFAULT_PARTITION__"


def is_dask_frame(source: object) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(source, frames.DataFrame)


def matched(offered: Sequence[Hashable], schema: Schema, id_column: Hashable, where: str) -> list[Hashable]:
    """The offered columns that stand for the data's, in order, then the ID column. Parquet spells any name as text."""
    by_text = {str(name): name for name in offered}
    if len(by_text) < len(offered):
        raise InputError(f"Two columns of {where} have the same name.", "Rename or drop one.")
    if id_column is not None and str(id_column) not in by_text:
        raise InputError(f"There is no ID column {id_column!r} in {where}.", suggestion(id_column, offered))
    carried = [] if id_column is None else [by_text[str(id_column)]]
    missing = [name for name in schema.names if str(name) not in by_text]
    if not missing:
        return [by_text[str(name)] for name in schema.names] + carried
    if schema.container.array_dtype is None and list(offered) != list(range(len(offered))):
        raise InputError(f"The data's column {listing(missing)} is not in {where}.", "Give every column of the data.")
    others = [name for name in offered if name not in carried and not str(name).startswith("__index_level_")]
    if len(others) != len(schema.names):
        raise InputError(
            f"There are {len(others)} columns in {where}, and {len(schema.names)} in the data.", "Give the same."
        )
    return others + carried


def with_id(frame: Any, id_column: Hashable) -> Any:
    """A pandas or Dask frame whose index has become a column, if that is where the IDs are."""
    in_index = id_column is not None and id_column not in frame.columns and frame.index.name == id_column
    return frame.reset_index() if in_index else frame


@dataclass(frozen=True)
class FramePiece:
    frame: pd.DataFrame
    columns: list[Hashable]
    name: str
    first: int = 0

    def read(self, size: int) -> Iterator[pd.DataFrame]:
        return (self.frame.iloc[block][self.columns] for block in blocks(len(self.frame), size))


@dataclass(frozen=True)
class ParquetPiece:
    """Consecutive row groups of the file `name`, the first of which begins at its row `first`."""

    name: str
    groups: list[int]
    first: int
    columns: list[Hashable]
    constants: Mapping[Hashable, Any]  # the columns that the file's folders spell

    def read(self, size: int) -> Iterator[pd.DataFrame]:
        stored = [name for name in dict.fromkeys(self.columns) if name not in self.constants]
        # Spark's INT96 times are read as nanoseconds by default, which wrap round after the year 2262.
        how = {"buffer_size": _READ_BUFFER, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
        with _reading(self.name), parquet.ParquetFile(self.name, **how) as file:
            for batch in file.iter_batches(size, self.groups, stored, use_threads=False):
                table = pa.Table.from_batches([batch])
                for name, value in self.constants.items():
                    table = table.append_column(name, pa.repeat(value, len(batch)))
                # As floats, whole numbers with blanks would lose their last digits.
                yield table.to_pandas(ignore_metadata=True, integer_object_nulls=True)[self.columns]


def parquet_pieces(path: Path, schema: Schema, types: list[pa.DataType], id_column: Hashable) -> list[ParquetPiece]:
    """Reads only the files' footers."""
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.", "Give a Parquet file, or a folder of them.")
    with _reading(path):
        files = dataset.dataset(path, format="parquet", schema=pa.schema([])).files
    if not files:
        raise InputError(f"{path} holds no files.", "Give a Parquet file, or a folder of them.")
    kinds = [pa.float64() if number else kind for number, kind in zip(schema.numeric, types, strict=True)]
    pieces = []
    for name in sorted(files, key=_natural):
        with _reading(name), parquet.ParquetFile(name) as file:
            stored, footer = file.schema_arrow.names, file.metadata
            spelt = {key: text for key, text in _partitions(Path(name).relative_to(path)) if key not in stored}
            columns = matched([*stored, *spelt], schema, id_column, name)
            kind_of = dict(zip(columns, kinds, strict=False))
            constants: dict[Hashable, Any] = {
                key: pa.scalar(text, pa.string()).cast(kind_of.get(key, pa.string()))
                for key, text in spelt.items()
                if key in columns
            }
        groups, first, end = [], 0, 0
        for group in range(footer.num_row_groups):
            groups.append(group)
            end += footer.row_group(group).num_rows
            if end - first >= _ROWS_PER_PIECE or group == footer.num_row_groups - 1:
                pieces.append(ParquetPiece(name, groups, first, columns, constants))
                groups, first = [], end
    return pieces


def _partitions(relative: Path) -> Iterator[tuple[str, str | None]]:
    for key, equals, text in (folder.partition("=") for folder in relative.parent.parts):
        if equals:
            yield unquote(key), None if text == _HIVE_BLANK else unquote(text)


def _natural(name: str) -> tuple[list[str | int], str]:
    """part.2 before part.10, which is the order in which they were written."""
    return [int(run) if position % 2 else run for position, run in enumerate(re.split(r"(\d+)", name))], name


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {path} as Parquet: {str(error).rstrip('.')}.",
            "A source holds only Parquet files, at a path that every worker can reach.",
        ) from error
