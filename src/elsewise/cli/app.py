"""The commands and their exit status. Nothing heavy is imported until a command runs."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import MISSING, fields
from importlib import import_module
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import typer

from elsewise.cli import terminal
from elsewise.cli.options import Options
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
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace results that are not the demo's.")] = False,
) -> None:
    """Explain a model of real diabetes patients. Needs no files."""
    import_module("elsewise.cli.demo").run(out, overwrite)


def _add(command: str, description: str, own: str, required: Sequence[str] = ()) -> None:
    """A command that takes the shared flags and its `own`, and is run by the module of its name."""

    def run(**given: Any) -> None:
        import_module(f"elsewise.cli.{command}").run(Options(command=command, **given))

    shared = (
        "data label out model rows id target at_least range change immutable constraints seed "
        "categorical text ignore classes trust_model encoding decimal overwrite"
    )
    taken = [item for item in fields(Options) if item.name in f"{shared} {own}".split()]
    defaults = [Parameter.empty if item.default is MISSING or item.name in required else item.default for item in taken]
    run.__annotations__ = {item.name: item.type for item in taken}
    run.__signature__ = Signature(  # type: ignore[attr-defined]
        [
            Parameter(item.name, Parameter.KEYWORD_ONLY, default=default, annotation=item.type)
            for item, default in zip(taken, defaults, strict=True)
        ]
    )
    app.command(command, help=description)(run)


_add(
    "explain",
    "Find counterfactuals, and write tables and a report.\n\nWithout --model, a gradient-boosted model is trained and "
    "saved in DIR. Without --rows, the first rows of DATA that miss the target are explained.",
    "limit method n jobs time_limit scheduler group",
)
_add(
    "evaluate",
    "Score counterfactuals, whoever made them.",
    "counterfactuals metrics",
    required=["model", "rows", "counterfactuals"],
)
_add(
    "compare",
    "Run several methods on the same rows, and score them.\n\nThe model and the rows are chosen as by `explain`.",
    "limit methods metrics n jobs time_limit",
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 0 done, 1 failed, 2 bad input, 130 interrupted."""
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
            terminal.say(f"Error: {error}")
            return 2
        except Exception as error:
            if os.environ.get("ELSEWISE_DEBUG"):
                raise
            terminal.say(f"Failed with {type(error).__name__}: {error}. Set ELSEWISE_DEBUG=1 to see where.")
            return 1
    return 0
