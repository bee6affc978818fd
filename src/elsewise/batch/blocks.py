"""The source's rows, checked and set aside in small files, from which any chunk can be cut.

Parquet cannot be entered in the middle of a row group, and a Dask partition would be computed again for each chunk.
"""

import pickle
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b, sha256
from itertools import accumulate

import numpy as np
import pandas as pd
import pyarrow as pa

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.data.schema import Schema
from elsewise.results.job_folder import Folder

# A polynomial hash, so that the digest of the source does not depend on how it is cut into files or partitions.
_MODULUS, _BASE = 2**127 - 1, 0x5BD1E9955BD1E9959E3779B97F4A7C15


@dataclass(frozen=True)
class Block:
    name: str  # of its file, and the SHA-256 of that file
    rows: int
    digest: int
    id_type: pa.DataType


@dataclass(frozen=True)
class Chunk:
    rows: range  # of the source
    cuts: list[tuple[str, slice]]  # rows of blocks
    id_type: pa.DataType


def store(folder: Folder, rows: pd.DataFrame, ids: pd.Series | None) -> str:
    content = pickle.dumps((rows, ids))
    name = sha256(content).hexdigest()
    folder.write_scratch(name, content)
    return name


def fetch(folder: Folder, chunk: Chunk) -> tuple[pd.DataFrame, pd.Series | None]:
    frames, ids = [], []
    for name, cut in chunk.cuts:
        try:
            content = (folder.scratch / name).read_bytes()
            if sha256(content).hexdigest() != name:  # only what this run wrote is ever unpickled
                raise OSError("it has been altered")
        except OSError as error:
            raise InputError(
                f"A worker cannot read {folder.scratch / name}: {error.strerror or error}. `out` must be on storage "
                "that every worker reaches by the same path.",
                "Finished parts are kept.",
            ) from error
        rows, carried = pickle.loads(content)
        frames.append(rows.iloc[cut])
        ids += [] if carried is None else [carried.iloc[cut].astype(object)]
    return pd.concat(frames, ignore_index=True), pd.concat(ids, ignore_index=True) if ids else None


def digest_rows(schema: Schema, codes: Array, ids: pd.Series | None) -> int:
    """Of the values alone, whatever their dtypes. A level that the data lacks counts by its text."""
    values, texts = np.where(np.isnan(codes), np.inf, codes) + 0.0, [""] * len(codes)
    if ids is not None:
        texts = ["" if blank else repr(str(value)) for value, blank in zip(ids, ids.isna(), strict=True)]
    for position in np.flatnonzero(~schema.numeric).tolist():
        column = schema.columns[position]
        for row in np.flatnonzero(codes[:, position] >= column.known_levels):
            values[row, position] = -1
            texts[row] += repr(column.text(codes[row, position]))
    digest = 0
    for line, text in zip(values, texts, strict=True):
        digest = (digest * _BASE + int.from_bytes(blake2b(line.tobytes() + text.encode()).digest())) % _MODULUS
    return digest


def digest_source(blocks: Sequence[Block]) -> str:
    digest = 0
    for block in blocks:
        digest = (digest * pow(_BASE, block.rows, _MODULUS) + block.digest) % _MODULUS
    return f"{digest:032x}"


def common_id_type(blocks: Sequence[Block]) -> pa.DataType:
    schemas = [pa.schema({"id": kind}) for kind in dict.fromkeys([pa.null(), *(block.id_type for block in blocks)])]
    try:
        kind = pa.unify_schemas(schemas, promote_options="permissive").field("id").type
    except pa.ArrowException:
        return pa.string()
    return pa.string() if kind == pa.null() else kind


def chunks(blocks: Sequence[Block], to_do: Sequence[range], id_type: pa.DataType) -> Iterator[Chunk]:
    edges = [0, *accumulate(block.rows for block in blocks)]
    for rows in to_do:
        touched = range(bisect_right(edges, rows.start) - 1, min(bisect_left(edges, rows.stop), len(blocks)))
        cuts = [(blocks[i].name, slice(max(rows.start - edges[i], 0), rows.stop - edges[i])) for i in touched]
        yield Chunk(rows, cuts, id_type)
