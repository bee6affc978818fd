"""`elsewise explain`."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, cast
from warnings import warn

from elsewise.cli import display, output, result_files, terminal
from elsewise.cli.inputs import column
from elsewise.cli.options import Options
from elsewise.cli.output import Output
from elsewise.cli.preparation import Setup, prepare
from elsewise.cli.process import exit_if_stopped
from elsewise.cli.query_rows import QueryRows, query_rows
from elsewise.cli.settings import method_names
from elsewise.cli.spelling import misread_columns
from elsewise.cli.targets import stated_target
from elsewise.core.errors import InputError, ModelError, listing
from elsewise.core.signals import SIGNALLED, even_if_terminated, signals_deferred, stop_kind
from elsewise.core.text import counted
from elsewise.core.writing import write_csv
from elsewise.explaining.engine import Engine
from elsewise.explaining.explainer import Explainer, engine_of
from elsewise.explaining.result import Result
from elsewise.methods.durable.refits import METRIC_REFITS, is_cheap
from elsewise.presentation.letter import LetterWriter, require_target
from elsewise.results import storage
from elsewise.results.record import Run

_SECONDS_TO_REFIT = 10  # for all the refits together
_OF_A_FOLLOW_UP = ("first_rows.parquet", "progress.parquet")


def run(options: Options, remarks: dict[str, Any] | None = None) -> None:
    options = with_implied(options)
    if options.scheduler is not None:
        from elsewise.cli import cluster

        return cluster.run(options)
    out, letters = checked_output(options), letter_writer(options)
    if options.letters and options.policy is None:
        require_target(stated_target(options), "Name the class that people want with --target.")
    setup = prepare(options)
    asked = query_rows(setup)
    asked.record.update(remarks or {})
    return answer(setup, asked, lambda engine: engine.explain(asked.named, setup.target, **setup.search), out, letters)


def with_implied(options: Options) -> Options:
    """With the flags that others imply. A method that does not go with them is refused."""
    method_names(options)
    letters = bool(options.letters or options.letter_template or options.letter_field or options.letter_column)
    return replace(options, letters=letters)


def letter_writer(options: Options) -> LetterWriter:
    """Its template is tried now, so that it does not fail after a long search."""
    writer = LetterWriter(options.letter_template, result_files.named("--letter-field", options.letter_field))
    writer.check(result_files.named("--letter-column", options.letter_column))
    return writer


def answer(
    setup: Setup, asked: QueryRows, search: Callable[[Engine], Result], out: Output, letters: LetterWriter
) -> None:
    """Runs the search, and writes all that follows from it."""
    options = setup.options
    own_fields = result_files.own_fields(options, asked)
    if options.letters:
        out.expect(f"{output.LETTERS}/{name}" for name in result_files.letter_names(asked))
    terminal.say(f"Explaining {counted(len(asked.frame), 'row')} with {method_names(options)[0]}")
    explainer, added = setup.explainer(), asked.record | setup.words | output.provenance(setup)
    result, is_stored = even_if_terminated(search, engine_of(explainer)), False
    try:
        # The answers took long to find, so they are on disk before anything else can fail or be stopped.
        with signals_deferred():
            out.record = {**result.run, **added}
            # One record, so that run.json and the stored result agree.
            result = replace(result, run=cast(Run, out.record))
            try:
                _write_answers(result, setup, asked, out)
                is_stored = True
            except InputError as error:
                raise InputError(error.cause, _rescue(result, setup, asked)) from error
            finally:
                display.show_answers(result)
        with out.adding() as folder:
            pages = letters.pages(result, own=own_fields)
            _write_pages(result, setup, asked, explainer, pages, folder)
            _store(result, folder)
    except SIGNALLED as stop:
        if is_stored:
            out.record["stopped"] = stop_kind(stop)
            with signals_deferred(), out.adding() as folder:
                _store(result, folder)
        raise
    finally:
        if is_stored:
            out.show()
    return exit_if_stopped(out.record["stopped"])


def checked_output(options: Options) -> Output:
    out = Output(options, output.RUN)
    is_follow_up = options.earlier is not None
    out.expect(f"{storage.SUBFOLDER}/{name}" for name in storage.FILES if is_follow_up or name not in _OF_A_FOLLOW_UP)
    out.expect([output.REASONS] * bool(options.reason_count) + [output.PROGRESS] * is_follow_up)
    return out


def _store(result: Result, folder: Path) -> None:
    storage.write(result._shareable(), folder / storage.SUBFOLDER)


def _write_answers(result: Result, setup: Setup, asked: QueryRows, out: Output) -> None:
    with out.replacing(setup) as folder:
        tables = result_files.tables(result, setup, asked, out.names)
        for name, table in tables.items():
            write_csv(table, folder / f"{name}.csv")
        result_files.write_exact(tables["counterfactuals"], folder / output.EXACT)
        _store(result, folder)


def _rescue(result: Result, setup: Setup, asked: QueryRows) -> str:
    """If --out fails after the search, as when its disk has filled, the system's temporary folder may still serve."""
    folder = None
    try:
        folder = Path(mkdtemp(prefix="elsewise-"))
        out = checked_output(replace(setup.options, out=folder))
        out.record = dict(result.run)
        _write_answers(result, setup, asked, out)
    except (OSError, InputError):
        if folder is not None:
            shutil.rmtree(folder, ignore_errors=True)
        return "The temporary folder failed too, so the answers are not stored. Make room, or choose another --out."
    return f"The tables were written to {folder} instead. Move them somewhere safe."


def _write_pages(
    result: Result, setup: Setup, asked: QueryRows, explainer: Explainer, letters: Iterator[str], folder: Path
) -> None:
    """All that follows from the answers, as far as a signal permits. `result.run` receives what is learnt meanwhile."""
    options, record, group = setup.options, result.run, None
    try:
        if options.group:
            group = asked.frame[column("--group", options.group, asked.frame)].reset_index(drop=True)
            write_csv(result_files.by_group(result, group), folder / output.GROUPS)
        # After SIGTERM there is little time, and a model that has failed is asked no more.
        if record["stopped"] not in ("terminate", "error"):
            try:
                _ask_the_model(result, setup, asked, explainer, folder)
                result.to_html(folder / output.REPORT, group=group)
            except ModelError as error:
                warn(f"The model failed after the search, so the report lacks what needs it. {error}", stacklevel=1)
                record |= {"stopped": "interrupt" if record["stopped"] == "interrupt" else "error", "error": str(error)}
        if not (folder / output.REPORT).exists():
            replace(result, _origin=None).to_html(folder / output.REPORT, group=group)
        if options.letters:
            result_files.write_letters(letters, asked, folder)
    except (*SIGNALLED, Exception) as error:
        if stop_kind(error) == "error":
            raise
        record["stopped"] = stop_kind(error)


def _ask_the_model(result: Result, setup: Setup, asked: QueryRows, explainer: Explainer, folder: Path) -> None:
    """What the command adds to the search. It goes into `result.run`."""
    _check_read_back(result, setup)
    if not result.run["stopped"] and setup.options.earlier is None:
        result.run.update(_survival(result, explainer))
    display.show_assurances(result)
    if setup.options.actions and result.run["stopped"]:
        warn("The search was stopped, so no shared actions were sought.", stacklevel=1)
    elif setup.options.actions:
        terminal.say(f"Looking for {counted(setup.options.actions, 'shared action')}")
        shared = explainer.shared_actions(asked.named, setup.target, k=setup.options.actions)
        write_csv(shared.actions, folder / output.ACTIONS)
        write_csv(result_files.under_actions(shared.result, setup, asked), folder / output.ACTION_ANSWERS)
        for line in shared.describe().splitlines():
            terminal.show(line)
        result.run["shared_actions"] = shared.result.run["shared_actions"]


def _survival(result: Result, explainer: Explainer) -> Run:
    """The share of answers that a retrained model would accept, if that costs little and the method has not said."""
    is_wanted = not result.summary.empty and "survival" not in result.details
    if not is_wanted or not is_cheap(engine_of(explainer).reference, _SECONDS_TO_REFIT):
        return {}
    terminal.say(f"Retraining the model {METRIC_REFITS} times, to see how many answers would last")
    scores = explainer.evaluate(result, ["survival"], permutations=0).scores
    if "survival" not in scores:
        return {}
    return {"survival": {"share": float(scores["survival"].mean()), "answers": len(scores), "models": METRIC_REFITS}}


def _check_read_back(result: Result, setup: Setup) -> None:
    answers, path = result.counterfactuals.reset_index(drop=True), setup.options.out / output.ANSWERS
    if len(answers) and (columns := misread_columns(path, answers, setup.reference.predictor)):
        warn(
            f"pandas.read_csv alters the column {listing(columns)} of {path.name}, and the model then answers "
            f"differently. Give the model {output.EXACT}, which holds the exact values.",
            stacklevel=1,
        )
