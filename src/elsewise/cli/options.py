"""What a command was given, in one value that its parts pass round. Each flag is declared here, with its help."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

DEFAULT_LIMIT = 100
DEFAULT_SAMPLE = 40  # the rows that `init` explains
DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8000
_FLAGS = {"n": "-n", "methods": "--method", "metrics": "--metric", "classes": "--class"}  # the others follow the name
_IN_A_LETTER = 4  # reasons
_MOST_ACTIONS = 50  # what `Explainer.shared_actions` takes, which should not show only after the search
_LARGEST_SEED = 2**32 - 1  # what scikit-learn takes


def flag(name: str, metavar: str | None, text: str, **more: Any) -> Any:
    return Option(name, metavar=metavar, help=text, show_default=False, **more)


Host = Annotated[str, flag("--host", "ADDRESS", f"Default: {DEFAULT_HOST}. Any other needs ELSEWISE_TOKEN.")]
Port = Annotated[int, flag("--port", "N", f"Default: {DEFAULT_PORT}. 0 takes a free one.", min=0, max=65_535)]


@dataclass(frozen=True, kw_only=True)
class Options:
    command: str
    data: Annotated[Path, Argument(metavar="DATA", help="Reference rows: CSV, TSV, Parquet, xlsx or JSON Lines.")]
    label: Annotated[str | None, flag("--label", "COLUMN", "The column of DATA that holds the outcome.")] = None
    out: Annotated[Path, flag("--out", "DIR", "The folder for the results.")] = Path(os.devnull)
    model: Annotated[
        str | None, flag("--model", "FILE", "A skops, LightGBM, XGBoost, CatBoost or ONNX file, or module:object.")
    ] = None
    policy: Annotated[
        Path | None, flag("--policy", "FILE", "Models and formulas that a row must all pass, in TOML or JSON.")
    ] = None
    rows: Annotated[Path | None, flag("--rows", "FILE", "The rows that are explained.")] = None
    counterfactuals: Annotated[
        Path | None, flag("--counterfactuals", "FILE", "Our counterfactuals.csv, or one line per line of --rows.")
    ] = None
    earlier: Annotated[Path | None, flag("--earlier", "DIR", "The folder of the earlier advice.")] = None
    limit: Annotated[
        int | None, flag("--limit", "N", f"Only the first N rows. Default: {DEFAULT_LIMIT}, or all of --rows.", min=1)
    ] = None
    id: Annotated[str | None, flag("--id", "COLUMN", "The column that names each row. It is no feature.")] = None
    target: Annotated[
        list[str] | None,
        flag(
            "--target",
            "LABEL",
            "The class wanted. Repeat it if any will do. Default: the other of two, and no letters.",
        ),
    ] = None
    at_least: Annotated[float | None, flag("--at-least", "P", "The least probability of --target, as 0.7.")] = None
    range: Annotated[
        tuple[str, str] | None, flag("--range", "LOW HIGH", "The prediction wanted. Write none for an open end.")
    ] = None
    change: Annotated[
        tuple[str, str] | None, flag("--change", "LOW HIGH", "The relative change wanted, as -0.10 -0.05.")
    ] = None
    immutable: Annotated[list[str] | None, flag("--immutable", "COLUMN", "Never change it. Repeatable.")] = None
    mutable: Annotated[
        list[str] | None, flag("--mutable", "COLUMN", "Change only these, even a protected trait. Repeatable.")
    ] = None
    move: Annotated[
        list[str] | None, flag("--move", "COLUMN=LOW:HIGH", "How far it may move, as loan=-20%:0. Repeatable.")
    ] = None
    step: Annotated[list[str] | None, flag("--step", "COLUMN=SIZE", "It moves to multiples of SIZE. Repeatable.")] = (
        None
    )
    special_codes: Annotated[
        list[str] | None, flag("--special-codes", "COLUMN=CODES", "Codes, not amounts, as late=-7,-8. Repeatable.")
    ] = None
    clock: Annotated[
        list[str] | None, flag("--clock", "COLUMN=RATE", "Only time moves it, by RATE a year. Repeatable.")
    ] = None
    window: Annotated[
        list[str] | None, flag("--window", "COLUMN=YEARS", "It counts the events of the last YEARS. Repeatable.")
    ] = None
    constraints: Annotated[Path | None, flag("--constraints", "FILE", "Constraints in TOML or JSON.")] = None
    method: Annotated[
        str, flag("--method", "NAME", "The method, such as nearest, exact or durable. Default: codice.")
    ] = "codice"
    methods: Annotated[list[str] | None, flag("--method", "NAME", "A method to compare. Repeatable.")] = None
    survive: Annotated[
        float | None, flag("--survive", "P", "Answers that a retrained model accepts with this probability, as 0.9.")
    ] = None
    likely: Annotated[
        float | None, flag("--likely", "Q", "Answers as likely as this quantile of rows that meet the target, as 0.25.")
    ] = None
    graph: Annotated[
        Path | None, flag("--graph", "FILE", "Each column's causes, in TOML or JSON, for the causal methods.")
    ] = None
    metrics: Annotated[list[str] | None, flag("--metric", "NAME", "A metric to compute. Repeatable.")] = None
    n: Annotated[int, flag("-n", "N", "Up to this many answers per row. Default: 1.", min=1)] = 1
    seed: Annotated[int, flag("--seed", "N", "The random seed. Default: 0.", min=0, max=_LARGEST_SEED)] = 0
    jobs: Annotated[int, flag("--jobs", "N", "Processes to use; -1 for every core. Default: 1.")] = 1
    time_limit: Annotated[
        float | None, flag("--time-limit", "SECONDS", "Stop the search then, and keep what is finished.", min=0)
    ] = None
    scheduler: Annotated[
        str | None, flag("--scheduler", "ADDRESS", "Explain the Parquet at --rows on this Dask cluster.")
    ] = None
    group: Annotated[str | None, flag("--group", "COLUMN", "Compare its groups, in the report and groups.csv.")] = None
    actions: Annotated[
        int | None, flag("--actions", "K", "Also find K actions that serve the most rows.", min=1, max=_MOST_ACTIONS)
    ] = None
    reasons: Annotated[
        int | None,
        flag(
            "--reasons", "K", f"Up to K principal reasons for each row. With letters: {_IN_A_LETTER}.", min=0, max=100
        ),
    ] = None
    letters: Annotated[bool, flag("--letters", None, "Also write one page for each row, in DIR/letters.")] = False
    letter_template: Annotated[Path | None, flag("--letter-template", "FILE", "Your own letter, in Jinja.")] = None
    letter_field: Annotated[
        list[str] | None, flag("--letter-field", "NAME=TEXT", "A field of every letter, as sender=Ann. Repeatable.")
    ] = None
    letter_column: Annotated[
        list[str] | None, flag("--letter-column", "NAME=COLUMN", "A field from the row, as recipient=name. Repeatable.")
    ] = None
    glossary: Annotated[Path | None, flag("--glossary", "FILE", "Names, units and words, in TOML or JSON.")] = None
    categorical: Annotated[
        list[str] | None, flag("--categorical", "COLUMN", "Its numbers are codes of categories. Repeatable.")
    ] = None
    text: Annotated[list[str] | None, flag("--text", "COLUMN", "Read it as text, whatever it holds. Repeatable.")] = (
        None
    )
    ignore: Annotated[list[str] | None, flag("--ignore", "COLUMN", "It is no feature. Repeatable.")] = None
    classes: Annotated[
        list[str] | None, flag("--class", "LABEL", "Names the model's classes 0, 1, ... Give one each, in order.")
    ] = None
    trust_model: Annotated[bool, flag("--trust-model", None, "Load a model file that can run code.")] = False
    encoding: Annotated[str | None, flag("--encoding", "NAME", "Of the text tables. Default: UTF-8.")] = None
    decimal: Annotated[str | None, flag("--decimal", "MARK", "The decimal mark, . or , if in doubt.")] = None
    host: Host = DEFAULT_HOST
    port: Port = DEFAULT_PORT
    overwrite: Annotated[bool, flag("--overwrite", None, "Replace the results in DIR.")] = False

    @property
    def reason_count(self) -> int:
        return _IN_A_LETTER * self.letters if self.reasons is None else self.reasons

    def stated(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {item.name: getattr(self, item.name) for item in fields(self)[1:]}
        return {name: value for name, value in values.items() if value not in (getattr(Options, name, None), [])}

    def arguments(self) -> list[str]:
        """What to type after `elsewise` to run this again."""
        words = [self.command, str(self.data)]
        for name, value in self.stated().items():
            for item in [] if name == "data" else value if isinstance(value, list) else [value]:
                values = [] if item is True else item if isinstance(item, tuple) else [str(item)]
                words += [flag_of(name), *values]
        return words


def flag_of(name: str) -> str:
    """How one of the options is typed."""
    return _FLAGS.get(name, "--" + name.replace("_", "-"))
