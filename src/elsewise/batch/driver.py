"""A job from start to end: ingest the source, agree with the folder, and explain the chunks that it lacks."""

from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from elsewise.batch import blocks, sources
from elsewise.batch.identity import check_format, check_same, identify
from elsewise.batch.job import Job, load
from elsewise.batch.runners import Runner, pool
from elsewise.batch.work import Work
from elsewise.core.errors import InputError
from elsewise.core.progress import progress_bar
from elsewise.core.signals import Terminated, interrupted_by_sigterm, raise_if_stopped
from elsewise.core.targets import Target
from elsewise.data.frames import is_polars, to_pandas
from elsewise.explaining.explainer import Explainer, engine_of
from elsewise.results.job_folder import Folder, local_path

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
    reasons: int = 0,
) -> Job:
    """Explain every row of `source` into the folder `out`. The same call again resumes a job that was stopped.

    The rows are explained a chunk at a time, so they need not fit in memory. Whatever ends the job, the stored rows are
    kept, and `load` opens them. Ctrl-C then raises `KeyboardInterrupt`, SIGTERM raises a `SystemExit` whose `result` is
    the unfinished job, and a model that starts to fail raises `InputError`. A row that the model cannot score does not
    end the job: its `status` has the cause "model".

    Parameters
    ----------
    explainer : Explainer
        The model, data, method and constraints.
    source : path or table
        A Parquet file, a folder of them, a Dask frame, or a pandas, polars or NumPy table. Extra columns are ignored.
    out : str or Path
        A new or empty folder, or that of the job to resume.
    target : label, list of labels, Probability, Range or Change, optional
        What the model should say instead, as for `Explainer.explain`.
    n : int, default 1
        The most answers to give for each row.
    client : distributed.Client or str, optional
        A Dask client, or a scheduler's address. Without one, the explainer's `n_jobs` processes do the work.
    chunk_size : int, optional
        The rows in one task, up to 100,000. By default it is a 32nd of the source, but from 25 to 2,000. A resumed job
        keeps the size that it began with.
    id_column : column name, optional
        A column or named index of the source, which is copied into every table.
    progress : bool, optional
        Whether to show a progress bar. By default it shows only on a terminal or in a notebook.
    reasons : int, default 0
        The most principal reasons to give for each row that misses the target, in the table "reasons".

    Returns
    -------
    Job
        The finished job, from which the tables are read.

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> data = pd.DataFrame({"income": range(100)})
    >>> explainer = ew.Explainer(ew.Model(lambda rows: rows["income"] >= 50, output="label"), data)
    >>> job = ew.batch.explain(explainer, data[45:55], "job", target=True)
    >>> job.found, job.already_met
    (5, 5)
    """
    engine = engine_of(explainer)
    if chunk_size is not None and (not isinstance(chunk_size, Integral) or not 1 <= chunk_size <= MAX_CHUNK_SIZE):
        raise InputError(f"`chunk_size` must be a whole number from 1 to {MAX_CHUNK_SIZE:,}, not {chunk_size!r}.")
    folder = Folder(local_path(out, "out", "Parts appear by an atomic rename, which object stores lack."))
    source, stored = _checked_source(source, folder), folder.manifest()
    alone = replace(engine, n_jobs=1)  # chunks are shared out here
    work = Work(alone, target, n, reasons, id_column, folder, resuming=stored is not None)
    alone.explain(work.no_rows()[0], target, n=n, reasons=reasons)  # refuses bad arguments
    identity = identify(engine, target, n, id_column) | {"reasons": int(reasons)}
    if stored is not None:
        check_format(stored, folder.path)
        check_same(stored["identity"], identity, folder.path)

    processes = effective_n_jobs(engine.n_jobs)
    with _ended_by_sigterm(folder), folder.claimed(), _runner(work, client, processes) as runner:
        taken = [block for piece in _ingest(source, runner) for block in piece]
        rows = sum(block.rows for block in taken)
        seen = {"rows": rows, "digest": blocks.digest_source(taken)}
        size = int(chunk_size or np.clip(-(-rows // _CHUNKS_TO_SHARE), *_USUAL_CHUNK_SIZES))
        id_type = blocks.common_id_type(taken)
        seen |= {} if id_column is None else {"id_type": str(id_type)}
        words = engine.glossary and engine.glossary._as_json()
        manifest = folder.begin({"identity": identity, "source": seen, "chunk_size": size, "glossary": words})
        check_same(manifest["identity"] | {"source": manifest["source"]}, identity | {"source": seen}, folder.path)

        to_do = folder.missing(manifest)
        outcomes = runner.run(Work.explain, blocks.chunks(taken, to_do, id_type))
        with closing(outcomes), progress_bar(sum(map(len, to_do)), "Explaining", " rows", progress) as bar:
            for chunk, stopped in outcomes:
                raise_if_stopped(stopped)
                bar.update(len(chunk.rows))
    job = load(folder.path)
    if not job.finished:
        raise InputError(
            f"Parts that were written are not in {folder.path}.", "Check the storage, and run the job again."
        )
    return job


@contextmanager
def _ended_by_sigterm(folder: Folder) -> Iterator[None]:
    try:
        with interrupted_by_sigterm():
            yield
    except Terminated as stop:
        stop.result = None if folder.manifest() is None else load(folder.path)
        raise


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
