"""`elsewise explain --scheduler`: a resumable job on a Dask cluster."""

from dataclasses import replace
from pathlib import Path

import typer
from pyarrow import ArrowException, dataset

from elsewise import batch
from elsewise.cli import display, output, terminal
from elsewise.cli.inputs import column
from elsewise.cli.options import Options, flag_of
from elsewise.cli.policy import trains
from elsewise.cli.preparation import prepare
from elsewise.cli.process import STOPPED
from elsewise.core.errors import InputError, ModelError
from elsewise.core.signals import SIGNALLED, stop_kind
from elsewise.explaining.earlier import JOB_IN_OUT
from elsewise.explaining.explainer import engine_of
from elsewise.results.job_folder import Folder

_UNSERVED = ("limit", "group", "time_limit", "jobs", "actions", "letters")


def run(options: Options) -> None:
    if options.rows is None:
        raise InputError(
            "--scheduler explains the rows of a Parquet file, or of a folder of them.", "Give it as --rows."
        )
    if given := [flag_of(name) for name in _UNSERVED if name in options.stated()]:
        raise InputError(f"{given[0]} does not go with --scheduler, which explains every row and writes no report.")
    source, identifier = options.rows, _id_in(options.rows, options.id) if options.id else None
    parts, earlier = options.out / JOB_IN_OUT, output.read_record(options.out / output.RUN)
    ours, begun = "--scheduler" in earlier.get("command", ()), Folder(parts).manifest() is not None
    resuming = ours and begun and not options.overwrite
    # A run that ended before its job began, as at a wrong address, has left nothing to lose.
    again = resuming or (ours and not begun)
    out = output.Output(replace(options, overwrite=True) if again else options, output.RUN, [])
    out.expect([output.MODEL] if trains(options) and not resuming else [])
    setup = prepare(options, options.out / output.MODEL if resuming and "held_out" in earlier else None)
    explainer = setup.explainer()
    out.record = earlier
    if not resuming:
        if begun and options.overwrite:
            Folder(parts).clear()
        stated = engine_of(explainer).record(setup.target, options.n)
        with out.replacing(setup):
            out.record = stated | setup.words | output.provenance(setup) | {"finished": False}
    terminal.say(f"{'Resuming' if resuming else 'Starting'} the job on {options.scheduler}")
    try:
        done = batch.explain(
            explainer,
            source,
            parts,
            setup.target,
            n=options.n,
            reasons=options.reason_count,
            client=options.scheduler,
            id_column=identifier,
        )
    except (*SIGNALLED, ModelError) as error:
        if Folder(parts).manifest() is None:
            raise
        stopped = stop_kind(error)
        message = str(error) if stopped == "error" else None
        _record_end(out, stopped, message)
        terminal.say(f"Error: {message}" if message else "Interrupted. The finished parts are kept.")
        terminal.say("The same command resumes the job.")
        raise typer.Exit(STOPPED[stopped]) from error
    _record_end(out, None, None)
    display.show_counts(done.found, done.already_met, done.not_found, done.counterfactuals)
    terminal.show(f"The tables are Parquet files in {parts}. In Python, ew.batch.load opens that folder.")


def _record_end(out: output.Output, stopped: str | None, error: str | None) -> None:
    with out.adding():
        out.record |= {"finished": stopped is None, "stopped": stopped, "error": error}


def _id_in(source: Path, typed: str) -> str:
    try:
        names = dataset.dataset(source, format="parquet", partitioning="hive").schema.names
    except (OSError, ArrowException):
        return typed  # The job says what is wrong with the source.
    return column(f"--id, in {source}", typed, names)
