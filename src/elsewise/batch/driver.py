"""A job from start to end: ingest the source, agree with the folder, and explain the chunks that it lacks."""

import copy
from collections.abc import Hashable
from contextlib import AbstractContextManager, closing, nullcontext
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from elsewise.batch import blocks, sources
from elsewise.batch.folder import Folder, local_path
from elsewise.batch.identity import check_same, identify
from elsewise.batch.job import Job, load
from elsewise.batch.runners import Runner, pool
from elsewise.batch.work import Work
from elsewise.core.errors import InputError
from elsewise.core.frames import is_polars, to_pandas
from elsewise.core.progress import progress_bar
from elsewise.core.targets import Target
from elsewise.explaining.explainer import Explainer

MAX_CHUNK_SIZE = 100_000
_USUAL_CHUNK_SIZES = 25, 2_000
_CHUNKS_TO_SHARE = 32  # so that a small job also keeps several workers busy, and loses little when it is stopped


def explain(
    explainer: Explainer,
    source: Any,
    out: str | Path,
    target: Target = None,
    *,
    n: int = 1,
    client: Any = None,
    chunk_size: int | None = None,
    id_column: Hashable = None,
    progress: bool | None = None,
) -> Job:
    """Explain every row of `source` into the folder `out`. The same call again resumes a job that was stopped.

    `source` is a Parquet file, a folder of them, a Dask frame or a table in memory. `client` is a Dask client or a
    scheduler's address; without one, the explainer's `n_jobs` processes do the work. `chunk_size` is the number of rows
    in a part; a resumed job keeps the one that it began with. `id_column` is copied from the source into every table.
    """
    if not isinstance(explainer, Explainer):
        raise InputError(f"`explainer` is a {type(explainer).__name__}.", "Give an ew.Explainer.")
    if chunk_size is not None and (not isinstance(chunk_size, Integral) or not 1 <= chunk_size <= MAX_CHUNK_SIZE):
        raise InputError(f"`chunk_size` must be a whole number from 1 to {MAX_CHUNK_SIZE:,}, not {chunk_size!r}.")
    folder = Folder(local_path(out, "out", "Parts appear by an atomic rename, which object stores lack."))
    source, stored = _checked_source(source, folder), folder.manifest()
    alone = copy.copy(explainer)
    alone._n_jobs = 1  # chunks are shared out here
    work = Work(alone, target, n, id_column, folder, resuming=stored is not None)
    alone.explain(work.no_rows()[0], target, n=n, progress=False)  # refuses a bad target or `n`
    identity = identify(explainer, target, n, id_column)
    if stored is not None:
        check_same(stored["identity"], identity, folder.path)

    with folder.claimed(), _runner(work, client, effective_n_jobs(explainer._n_jobs)) as runner:
        taken = [block for piece in _ingest(source, runner) for block in piece]
        rows = sum(block.rows for block in taken)
        seen = {"rows": rows, "digest": blocks.digest_source(taken)}
        size = int(chunk_size or np.clip(-(-rows // _CHUNKS_TO_SHARE), *_USUAL_CHUNK_SIZES))
        id_type = blocks.common_id_type(taken)
        seen |= {} if id_column is None else {"id_type": str(id_type)}
        manifest = folder.begin({"identity": identity, "source": seen, "chunk_size": size})
        check_same(manifest["identity"] | {"source": manifest["source"]}, identity | {"source": seen}, folder.path)

        starts, size = folder.missing(manifest), manifest["chunk_size"]
        outcomes = runner.run(Work.explain, blocks.chunks(taken, starts, size, id_type))
        to_do = sum(min(size, rows - start) for start in starts)
        with closing(outcomes), progress_bar(to_do, "Explaining", " rows", progress) as bar:
            for chunk, written in outcomes:
                if not written:
                    raise KeyboardInterrupt
                bar.update(min(size, rows - chunk.start))
    job = load(folder.path)
    if not job.finished:
        raise InputError(
            f"Parts that were written are not in {folder.path}.", "Check the storage, and run the job again."
        )
    return job


def _checked_source(source: Any, folder: Folder) -> Any:
    if sources.is_dask_frame(source):
        return source
    if isinstance(source, pd.DataFrame | np.ndarray) or is_polars(source):
        return to_pandas(source, "source")
    path = local_path(source, "source", "Give Parquet, a table, or a Dask frame, which can read other storage.")
    if folder.path.resolve().is_relative_to(path.resolve()):
        raise InputError(f"`out` is inside the source, {path}, and would become part of it.", "Choose another folder.")
    return path


def _runner(work: Work, client: Any, processes: int) -> AbstractContextManager[Runner]:
    if client is not None:
        from elsewise.batch.cluster import cluster

        return cluster(work, client)
    return pool(work, processes) if processes > 1 else nullcontext(Runner(work))


def _ingest(source: Any, runner: Runner) -> list[list[blocks.Block]]:
    """The blocks of each piece of the source, in order."""
    work = runner.work
    if isinstance(source, Path):
        pieces = sources.parquet_pieces(source, work.schema, work.types, work.id_column)
        taken = {(piece.name, piece.first, *piece.groups): found for piece, found in runner.run(Work.ingest, pieces)}
        return [taken[piece.name, piece.first, *piece.groups] for piece in pieces]
    frame = sources.with_id(source, work.id_column)
    columns = sources.matched(list(frame.columns), work.schema, work.id_column, "the source")
    if sources.is_dask_frame(frame):
        return runner.ingest_frame(frame, columns)
    return [work.ingest(sources.FramePiece(frame, columns, "the source"))]
