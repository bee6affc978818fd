"""The commands' signatures, and how they end. Each imports its code when it runs, so that `--help` is quick."""

import os
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from elsewise.cli import flags, terminal
from elsewise.cli.options import DEFAULT_HOST, DEFAULT_PORT, Options
from elsewise.cli.process import BAD_INPUT, FAILED, running
from elsewise.core.errors import InputError
from elsewise.core.version import VERSION

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def _print_version(asked: bool) -> None:
    if asked:
        terminal.show(f"elsewise {VERSION}")
        raise typer.Exit


@app.callback()
def _elsewise(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """What would have to change for this model to decide otherwise?"""


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")] = Path("elsewise-demo"),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the results of another run.")] = False,
    serve: Annotated[bool, typer.Option("--serve", help="Start the what-if page on these patients.")] = False,
    host: flags.Host = DEFAULT_HOST,
    port: flags.Port = DEFAULT_PORT,
) -> None:
    """Explain a model of real diabetes patients. Needs no files."""
    with running(None if serve else out):
        module = import_module("elsewise.cli.demo")
        if serve:
            module.serve(host, port)
        else:
            module.run(out, overwrite)


@app.command()
def init(
    data: flags.Data,
    label: flags.Label,
    out: flags.Out,
    model: flags.Model = None,
    rows: flags.Rows = None,
    limit: flags.Sample = None,
    id: flags.Id = None,
    target: flags.Target = None,
    at_least: flags.AtLeast = None,
    range: flags.Range = None,
    change: flags.Change = None,
    seed: flags.Seed = 0,
    categorical: flags.Categorical = None,
    text: flags.Text = None,
    ignore: flags.Ignore = None,
    classes: flags.Classes = None,
    trust_model: flags.TrustModel = False,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the two files, even if edited.")] = False,
) -> None:
    """Draft limits.toml and words.toml, for you to edit.

    The model and the rows are chosen as by `explain`.
    """
    _run(Options(command="init", **locals()))


@app.command()
def explain(
    data: flags.Data,
    label: flags.Label,
    out: flags.Out,
    model: flags.Model = None,
    rows: flags.Rows = None,
    limit: flags.Limit = None,
    id: flags.Id = None,
    target: flags.Target = None,
    at_least: flags.AtLeast = None,
    range: flags.Range = None,
    change: flags.Change = None,
    immutable: flags.Immutable = None,
    mutable: flags.Mutable = None,
    move: flags.Move = None,
    step: flags.Step = None,
    special_codes: flags.SpecialCodes = None,
    clock: flags.Clock = None,
    constraints: flags.Constraints = None,
    method: flags.Method = "codice",
    survive: flags.Survive = None,
    graph: flags.Graph = None,
    n: flags.N = 1,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = 1,
    time_limit: flags.TimeLimit = None,
    scheduler: flags.Scheduler = None,
    group: flags.Group = None,
    actions: flags.Actions = None,
    letters: flags.Letters = False,
    glossary: flags.Glossary = None,
    categorical: flags.Categorical = None,
    text: flags.Text = None,
    ignore: flags.Ignore = None,
    classes: flags.Classes = None,
    trust_model: flags.TrustModel = False,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Find counterfactuals, and write tables and a report.

    Without --model, a gradient-boosted model is trained and saved in DIR. Without --rows, the first rows of DATA that
    miss the target are explained.
    """
    _run(Options(command="explain", **locals()))


@app.command()
def evaluate(
    data: flags.Data,
    label: flags.Label,
    out: flags.Out,
    model: flags.Model,
    rows: flags.Rows,
    counterfactuals: flags.Counterfactuals,
    id: flags.Id = None,
    target: flags.Target = None,
    at_least: flags.AtLeast = None,
    range: flags.Range = None,
    change: flags.Change = None,
    immutable: flags.Immutable = None,
    mutable: flags.Mutable = None,
    move: flags.Move = None,
    step: flags.Step = None,
    special_codes: flags.SpecialCodes = None,
    clock: flags.Clock = None,
    constraints: flags.Constraints = None,
    metrics: flags.Metrics = None,
    seed: flags.Seed = 0,
    categorical: flags.Categorical = None,
    text: flags.Text = None,
    ignore: flags.Ignore = None,
    classes: flags.Classes = None,
    trust_model: flags.TrustModel = False,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Score counterfactuals, whoever made them."""
    _run(Options(command="evaluate", **locals()))


@app.command()
def compare(
    data: flags.Data,
    label: flags.Label,
    out: flags.Out,
    model: flags.Model = None,
    rows: flags.Rows = None,
    limit: flags.Limit = None,
    id: flags.Id = None,
    target: flags.Target = None,
    at_least: flags.AtLeast = None,
    range: flags.Range = None,
    change: flags.Change = None,
    immutable: flags.Immutable = None,
    mutable: flags.Mutable = None,
    move: flags.Move = None,
    step: flags.Step = None,
    special_codes: flags.SpecialCodes = None,
    clock: flags.Clock = None,
    constraints: flags.Constraints = None,
    methods: flags.Methods = None,
    survive: flags.Survive = None,
    graph: flags.Graph = None,
    metrics: flags.Metrics = None,
    n: flags.N = 1,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = 1,
    time_limit: flags.TimeLimit = None,
    categorical: flags.Categorical = None,
    text: flags.Text = None,
    ignore: flags.Ignore = None,
    classes: flags.Classes = None,
    trust_model: flags.TrustModel = False,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Run several methods on the same rows, and score them.

    The model and the rows are chosen as by `explain`.
    """
    _run(Options(command="compare", **locals()))


@app.command()
def serve(
    data: flags.Data,
    label: flags.Label,
    model: flags.Model = None,
    rows: flags.Rows = None,
    id: flags.Id = None,
    target: flags.Target = None,
    at_least: flags.AtLeast = None,
    range: flags.Range = None,
    change: flags.Change = None,
    immutable: flags.Immutable = None,
    mutable: flags.Mutable = None,
    move: flags.Move = None,
    step: flags.Step = None,
    special_codes: flags.SpecialCodes = None,
    clock: flags.Clock = None,
    constraints: flags.Constraints = None,
    method: flags.Method = "codice",
    survive: flags.Survive = None,
    graph: flags.Graph = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = 1,
    glossary: flags.Glossary = None,
    categorical: flags.Categorical = None,
    text: flags.Text = None,
    ignore: flags.Ignore = None,
    classes: flags.Classes = None,
    trust_model: flags.TrustModel = False,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
    host: flags.Host = DEFAULT_HOST,
    port: flags.Port = DEFAULT_PORT,
) -> None:
    """Start a what-if page and a JSON API.

    The model is chosen as by `explain`. The page can look up the rows of --rows, or else those of DATA.
    """
    _run(Options(command="serve", **locals()))


def _run(options: Options) -> None:
    with running(None if options.command == "serve" else options.out):
        import_module(f"elsewise.cli.{options.command}").run(options)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status, which is 0 or one of those in `process.py`."""
    said: set[str] = set()

    def show_once(message: Warning | str, *_: Any, **__: Any) -> None:
        if (line := " ".join(str(message).split())) not in said:
            said.add(line)
            terminal.say(f"Warning: {line}")

    with warnings.catch_warnings():
        warnings.showwarning = show_once
        try:
            app(arguments, prog_name="elsewise")
        except SystemExit as ending:
            return int(ending.code or 0)
        except InputError as error:
            # A cure may show lines of code. A cause may quote the user's text, whose line breaks are spelt out.
            for line in f"Error: {terminal.printable(str(error).removesuffix(error.cure))}{error.cure}".split("\n"):
                terminal.say(line)
            return BAD_INPUT
        except Exception as error:
            if os.environ.get("ELSEWISE_DEBUG"):
                raise
            terminal.say(f"Failed with {type(error).__name__}: {error}. Set ELSEWISE_DEBUG=1 to see where.")
            return FAILED
    return 0
