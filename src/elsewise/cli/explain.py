"""`elsewise explain`."""

from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from warnings import warn

import pandas as pd

from elsewise.cli import display, letters, output, result_files, survival, terminal
from elsewise.cli.inputs import column
from elsewise.cli.job import Job, prepare
from elsewise.cli.options import Options
from elsewise.cli.process import exit_if_stopped
from elsewise.cli.query_rows import QueryRows, query_rows
from elsewise.cli.settings import method_names
from elsewise.cli.spelling import misread_columns
from elsewise.core.errors import InputError, ModelError, listing
from elsewise.core.stopping import signals_deferred
from elsewise.core.text import counted
from elsewise.explaining.explainer import Explainer
from elsewise.io.writing import write_csv, write_text
from elsewise.result import Result


def run(options: Options, remarks: dict[str, Any] | None = None) -> Result | None:
    (method,) = method_names(options)
    if options.scheduler is not None:
        from elsewise.cli import cluster

        cluster.run(options)
        return None
    names = output.explained_files(options)
    output.check_out(options, names)
    if options.letters:
        letters.check_folder(options.out, overwrite=options.overwrite)
    job = prepare(options)
    asked = query_rows(job)
    terminal.say(f"Explaining {counted(len(asked.frame), 'row')} with {method}")
    explainer, added = job.explainer(), asked.record | job.words | output.provenance(job) | (remarks or {})
    result = job.explain(explainer, asked.named)
    # The answers took long to find, so they are on disk before anything else can fail or be stopped.
    with signals_deferred():
        result = replace(result, run=result.run | added)
        try:
            _write_answers(result, job, asked, names)
        except InputError as error:
            raise _with_rescue(error, result, job, asked) from error
        finally:
            display.show_answers(result)
    stopped = result.run["stopped"]
    try:
        # After SIGTERM there is little time, and a model that has failed is asked no more.
        _write_pages(result, job, asked, None if stopped in ("terminate", "error") else explainer)
    except ModelError as error:
        warn(f"The model failed after the search, so the report lacks what needs it. {error}", stacklevel=1)
        stopped = stopped if stopped == "interrupt" else "error"
        result = replace(result, run=result.run | {"stopped": stopped, "error": str(error)})
        _write_pages(result, job, asked, None)
    finally:
        output.show_written(options, names)
    exit_if_stopped(stopped)
    return result


def _write_answers(result: Result, job: Job, asked: QueryRows, names: list[str]) -> None:
    out = job.options.out
    stale = letters.earlier_letters(out) if letters.INDEX in names else []
    with output.writing(job, names) as folder:
        tables = result_files.tables(result, job, asked)
        for name, table in tables.items():
            write_csv(table, folder / f"{name}.csv")
        result_files.write_exact(tables["counterfactuals"], folder / output.EXACT)
        output.write_record(result.run, job, folder / output.RUN)
    for path in stale:
        path.unlink(missing_ok=True)


def _with_rescue(error: InputError, result: Result, job: Job, asked: QueryRows) -> InputError:
    """If --out fails after the search, as when its disk has filled, the system's temporary folder may still serve."""
    try:
        options = replace(job.options, out=Path(mkdtemp(prefix="elsewise-")))
        _write_answers(result, replace(job, options=options), asked, [])
    except (OSError, InputError):
        return error
    return InputError(error.cause, f"The tables were written to {options.out} instead. Move them somewhere safe.")


def _write_pages(result: Result, job: Job, asked: QueryRows, explainer: Explainer | None) -> None:
    """All that follows from the answers. Without the `explainer`, only what needs no model."""
    options, out, group = job.options, job.options.out, None
    if explainer is None:
        result = replace(result, _origin=None)
    else:
        _check_read_back(result, job)
        if not result.run["stopped"]:
            result = survival.with_survival(result, explainer)
        display.show_assurances(result)
        if options.actions and result.run["stopped"]:
            warn("The search was stopped, so no shared actions were sought.", stacklevel=1)
        elif options.actions:
            result = _with_shared_actions(result, job, asked, explainer)
    output.write_record(result.run, job, out / output.RUN)
    if options.group:
        group = asked.frame[column("--group", options.group, asked.frame)].reset_index(drop=True)
        write_csv(result_files.by_group(result, group), out / output.GROUPS)
    if options.letters:
        _write_letters(result, job, asked)
    result.to_html(out / output.REPORT, group=group)


def _check_read_back(result: Result, job: Job) -> None:
    answers, path = result.counterfactuals.reset_index(drop=True), job.options.out / output.ANSWERS
    if len(answers) and (columns := misread_columns(path, answers, job.reference.predictor)):
        warn(
            f"pandas.read_csv alters the column {listing(columns)} of {path.name}, and the model then answers "
            f"differently. Give the model {output.EXACT}, which holds the exact values.",
            stacklevel=1,
        )


def _with_shared_actions(result: Result, job: Job, asked: QueryRows, explainer: Explainer) -> Result:
    assert job.options.actions is not None
    terminal.say(f"Looking for {counted(job.options.actions, 'shared action')}")
    shared = explainer.shared_actions(asked.named, job.target, k=job.options.actions)
    write_csv(shared.actions, job.options.out / output.ACTIONS)
    write_csv(result_files.under_actions(shared.result, job, asked), job.options.out / output.ACTION_ANSWERS)
    for line in shared.describe().splitlines():
        terminal.show(line)
    return replace(result, run=result.run | {"shared_actions": shared.result.run["shared_actions"]})


def _write_letters(result: Result, job: Job, asked: QueryRows) -> None:
    from elsewise.report.letter import letters as pages

    labels = [str(label) if asked.id else f"{asked.labels.name}-{label}" for label in asked.labels]
    names = letters.file_names(labels, list(asked.frame.index))
    # The list comes first, so that a later run knows every letter as ours, even if this one is stopped.
    listed = pd.DataFrame({"row": range(len(names)), letters.FILE_COLUMN: names})
    write_csv(output.keyed(listed, asked, ()), job.options.out / letters.INDEX)
    for name, page in zip(names, pages(result), strict=True):
        write_text(page, job.options.out / letters.FOLDER / name)
