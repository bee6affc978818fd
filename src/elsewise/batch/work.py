"""The two kinds of task: ingest a piece of the source, and explain a chunk."""

import threading
import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import pyarrow as pa

from elsewise.batch import blocks, tables
from elsewise.batch.blocks import Block, Chunk
from elsewise.batch.folder import Folder
from elsewise.batch.sources import FramePiece, ParquetPiece
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.schema import Schema
from elsewise.core.targets import Target
from elsewise.explaining.explainer import Explainer
from elsewise.results.tables import ALREADY_MET, FOUND, NOT_FOUND

_ROWS_PER_BLOCK, _CELLS_PER_BLOCK = 5_000, 1_000_000
_LOCK = threading.RLock()


@contextmanager
def _one_thread_at_a_time() -> Iterator[None]:
    """A user's model need not be safe in threads, and the pandas indexes of the schema's categories are not."""
    with _LOCK:
        yield


@dataclass(frozen=True)
class Work:
    """All that a worker needs, and receives once."""

    explainer: Explainer
    target: Target
    n: int
    id_column: Hashable
    folder: Folder
    resuming: bool

    @property
    def schema(self) -> Schema:
        return self.explainer._reference.schema

    @cached_property
    def types(self) -> list[pa.DataType]:
        return [tables.stored_type(column) for column in self.schema.columns]

    @_one_thread_at_a_time()
    def ingest(self, piece: FramePiece | ParquetPiece) -> list[Block]:
        width, position, taken = len(self.schema.columns), piece.first, []
        for frame in piece.read(min(_ROWS_PER_BLOCK, _CELLS_PER_BLOCK // width)):
            rows = frame.iloc[:, :width].set_axis(self.schema.names, axis=1)
            ids = None if self.id_column is None else frame.iloc[:, width].reset_index(drop=True)
            try:
                schema, codes = self._checked(rows)
            except InputError as error:
                raise self._located(error, rows, position, piece.name) from error
            name = blocks.store(self.folder, schema.to_pandas(codes), ids)
            id_type = pa.null() if ids is None else tables.plain_type(ids)
            taken.append(Block(name, len(rows), blocks.digest_rows(schema, codes, ids), id_type))
            position += len(rows)
        return taken

    def ingest_partition(self, columns: list[Hashable], partition: pd.DataFrame, number: int) -> list[Block]:
        return self.ingest(FramePiece(partition, columns, f"partition {number} of the source"))

    def explain(self, chunk: Chunk) -> bool:
        """Whether the chunk's part now exists. It does not after Ctrl-C."""
        if self.folder.counts(chunk.start):  # by another client, or by a worker that died before it could say so
            return True
        try:
            return self._explain(chunk)
        except InputError:
            if self.folder.counts(chunk.start):  # another client has finished the job, and cleared up
                return True
            raise

    @_one_thread_at_a_time()
    def _explain(self, chunk: Chunk) -> bool:
        rows, ids = blocks.fetch(self.folder, chunk) if chunk.cuts else self.no_rows()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Interrupted with")  # it says that finished rows are kept
            try:
                result = self.explainer.explain(rows, self.target, n=self.n, progress=False)
            except InputError as error:
                where = f"rows {chunk.start:,} to {chunk.start + len(rows) - 1:,}"
                raise type(error)(
                    f"In {where} of the source: {error.cause}",
                    f"{error.cure} Finished parts are kept.",
                    column=error.column,
                ) from error
        if result.run["stopped"]:
            return False
        counts = {state: int((result.status["status"] == state).sum()) for state in (FOUND, ALREADY_MET, NOT_FOUND)}
        part = tables.tabulate(result, self.schema, self.types, chunk.start, ids, chunk.id_type)
        self.folder.write_part(chunk.start, part, counts | {"counterfactuals": len(result.summary)})
        return True

    def no_rows(self) -> tuple[pd.DataFrame, pd.Series | None]:
        ids = None if self.id_column is None else pd.Series(name=self.id_column, dtype=object)
        return self.schema.to_pandas(self.explainer._reference.sample(0)), ids

    def _checked(self, rows: pd.DataFrame) -> tuple[Schema, Array]:
        """A bad row must show before the job begins: once it is mended the source differs, and cannot resume."""
        schema, codes = self.schema.encode(rows, "source")
        if not self.resuming:
            tables.features(schema, codes, self.types)
            self.explainer._reference.ask(codes, schema)
        return schema, codes

    def _located(self, error: InputError, rows: pd.DataFrame, first: int, name: str) -> InputError:
        """The error of the first row at fault, found by halving."""
        half = len(rows) // 2
        for offset, part in ((0, rows.iloc[:half]), (half, rows.iloc[half:])) if half else ():
            try:
                self._checked(part)
            except InputError as narrower:
                return self._located(narrower, part, first + offset, name)
        where = f"rows {first:,} to {first + len(rows) - 1:,}" if half else f"row {first:,}"
        return type(error)(f"In {where} of {name}, counting from 0: {error.cause}", error.cure, column=error.column)
