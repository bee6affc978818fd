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
from elsewise.batch.sources import FramePiece, ParquetPiece
from elsewise.core import causes
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, ModelError
from elsewise.core.signals import even_if_terminated, signals_deferred
from elsewise.core.targets import Target
from elsewise.data.schema import Schema
from elsewise.explaining.engine import Engine
from elsewise.explaining.result import Result
from elsewise.results.job_folder import STATES, Folder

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

    engine: Engine
    target: Target
    n: int
    reasons: int
    id_column: Hashable
    folder: Folder
    resuming: bool

    @property
    def schema(self) -> Schema:
        return self.engine.reference.schema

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

    def explain(self, chunk: Chunk) -> str | None:
        """Stores the chunk's rows, or those that were finished when a signal came. Returns the kind of that stop."""
        # Another client, or a worker that died before it could say so, may have stored some of them.
        to_do, stopped = self.folder.progress(chunk.rows)[1], None
        while to_do and not stopped:
            try:
                stopped = self._explain(chunk, to_do.start)
            except InputError:
                if self.folder.progress(to_do)[1]:  # or another client has finished the job, and cleared up
                    raise
            if (left := self.folder.progress(to_do)[1]) == to_do:
                break
            to_do = left
        return stopped

    @_one_thread_at_a_time()
    def _explain(self, chunk: Chunk, start: int) -> str | None:
        rows, ids = blocks.fetch(self.folder, chunk) if chunk.cuts else self.no_rows()
        rest = slice(start - chunk.rows.start, None)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Interrupted with")  # it counts the rows of this chunk alone
            try:
                result = even_if_terminated(
                    self.engine.explain, rows.iloc[rest], self.target, n=self.n, reasons=self.reasons
                )
            except InputError as error:
                raise _in_rows(error, range(start, chunk.rows.stop)) from error
        with signals_deferred():
            done = self._store(result, start, None if ids is None else ids.iloc[rest], chunk.id_type)
        if result.run["stopped"] == "error":
            raise _in_rows(ModelError(result.run["error"] or ""), range(start + done, chunk.rows.stop))
        return result.run["stopped"]

    def _store(self, result: Result, start: int, ids: pd.Series | None, id_type: pa.DataType) -> int:
        """Stores the rows before the first that was not reached, and says how many they are."""
        done = int((result.status["cause"] != causes.STOPPED).cummin().sum())
        if done or result.status.empty:
            part = tables.tabulate(result, self.schema, self.types, range(start, start + done), ids, id_type)
            counts = {state: int((result.status["status"].iloc[:done] == state).sum()) for state in STATES}
            self.folder.write_part(start, part, counts | {"counterfactuals": len(part["summary"])})
        return done

    def no_rows(self) -> tuple[pd.DataFrame, pd.Series | None]:
        ids = None if self.id_column is None else pd.Series(name=self.id_column, dtype=object)
        return self.schema.to_pandas(self.engine.reference.sample(0)), ids

    def _checked(self, rows: pd.DataFrame) -> tuple[Schema, Array]:
        """A bad row must show before the job begins: once it is mended the source differs, and cannot resume."""
        schema, codes = self.schema.encode(rows, "source")
        if not self.resuming:
            tables.features(schema, codes, self.types)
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


def _in_rows(error: InputError, rows: range) -> InputError:
    return type(error)(
        f"In rows {rows.start:,} to {rows.stop - 1:,} of the source: {error.cause}",
        f"{error.cure} Finished parts are kept.",
        column=error.column,
    )
