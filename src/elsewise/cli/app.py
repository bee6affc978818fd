"""The commands, their flags, and how they end. Each imports its code when it runs, so that `--help` is quick."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import fields
from importlib import import_module
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import typer

from elsewise.cli import terminal
from elsewise.cli.options import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_SAMPLE, Host, Options, Port, flag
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
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
) -> None:
    """Explain a model of real diabetes patients. Needs no files."""
    with running(None if serve else out):
        module = import_module("elsewise.cli.demo")
        if serve:
            module.serve(host, port)
        else:
            module.run(out, overwrite)


def _add_command(command: str, text: str, required: str, optional: str, **reworded: Any) -> None:
    """Its flags are the named fields of `Options`, and its code is `run` in the module of its name."""

    def run(**given: Any) -> None:
        options = Options(command=command, **given)
        with running(given.get("out")):
            import_module(f"elsewise.cli.{command.replace('-', '_')}").run(options)

    declared = {item.name: item for item in fields(Options)}
    defaults: dict[str, Any] = dict.fromkeys(required.split(), Parameter.empty)
    defaults |= {name: declared[name].default for name in optional.split()}
    run.__annotations__ = {name: reworded.get(name, declared[name].type) for name in defaults}
    run.__signature__ = Signature(  # type: ignore[attr-defined]
        [
            Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=run.__annotations__[name])
            for name, default in defaults.items()
        ]
    )
    app.command(command, help=text)(run)


_MODEL = "label model policy"
_TARGET = "target at_least range change"
_CONSTRAINTS = "immutable mutable move step special_codes clock window constraints"
_READERS = "reasons letters letter_template letter_field letter_column glossary"
_READING = "categorical text ignore classes trust_model encoding decimal"

_add_command(
    "init",
    "Draft limits.toml and words.toml, for you to edit.\n\nThe model and the rows are chosen as by `explain`.",
    "data out",
    f"{_MODEL} rows limit id {_TARGET} seed {_READING} overwrite",
    limit=Annotated[
        int | None, flag("--limit", "N", f"Try the advice on the first N rows. Default: {DEFAULT_SAMPLE}.", min=1)
    ],
    overwrite=Annotated[bool, flag("--overwrite", None, "Replace the two files, even if edited.")],
)
_add_command(
    "explain",
    "Find counterfactuals, and write tables and a report.\n\nWithout --model, a gradient-boosted model is trained and "
    "saved in DIR. Without --rows, the first rows of DATA that miss the target are explained.",
    "data out",
    f"{_MODEL} rows limit id {_TARGET} {_CONSTRAINTS} method survive likely graph n seed jobs time_limit scheduler "
    f"group actions {_READERS} {_READING} overwrite",
)
_add_command(
    "follow-up",
    "Say whose earlier advice still holds, and what is left of it.\n\nThe model is chosen as by `explain`. --rows "
    "holds the people's values today, matched by --id. Without it, the stored rows are used.",
    "data earlier out",
    f"{_MODEL} rows limit id {_TARGET} {_CONSTRAINTS} method survive likely graph n seed jobs time_limit "
    f"group {_READERS} {_READING} overwrite",
    limit=Annotated[int | None, flag("--limit", "N", "Only the first N rows.", min=1)],
)
_add_command(
    "evaluate",
    "Score counterfactuals, whoever made them.",
    "data out rows counterfactuals",
    f"{_MODEL} id {_TARGET} {_CONSTRAINTS} metrics seed {_READING} overwrite",
)
_add_command(
    "compare",
    "Run several methods on the same rows, and score them.\n\nThe model and the rows are chosen as by `explain`.",
    "data out",
    f"{_MODEL} rows limit id {_TARGET} {_CONSTRAINTS} methods survive likely graph metrics n seed jobs time_limit "
    f"{_READING} overwrite",
)
_add_command(
    "serve",
    "Start a what-if page and a JSON API.\n\nThe model is chosen as by `explain`. The page can look up the rows of "
    "--rows, or else those of DATA.",
    "data",
    f"{_MODEL} rows id {_TARGET} {_CONSTRAINTS} method survive likely graph seed jobs glossary earlier "
    f"{_READING} host port",
)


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
