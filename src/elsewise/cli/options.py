"""Every flag once, with its help. Each command takes some of them."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

DEFAULT_LIMIT = 100


def _flag(name: str, metavar: str | None, text: str, **more: Any) -> Any:
    return Option(name, metavar=metavar, help=text, show_default=False, **more)


@dataclass(frozen=True, kw_only=True)
class Options:
    command: str
    data: Annotated[Path, Argument(metavar="DATA", help="Reference rows: CSV, TSV, Parquet, xlsx or JSON Lines.")]
    label: Annotated[str, _flag("--label", "COLUMN", "The column of DATA that holds the outcome.")]
    out: Annotated[Path, _flag("--out", "DIR", "The folder for the results.")]
    model: Annotated[
        str | None, _flag("--model", "FILE", "A skops, LightGBM, XGBoost, CatBoost or ONNX file, or module:object.")
    ] = None
    rows: Annotated[Path | None, _flag("--rows", "FILE", "The rows that are explained.")] = None
    counterfactuals: Annotated[
        Path | None, _flag("--counterfactuals", "FILE", "Our counterfactuals.csv, or one line per line of --rows.")
    ] = None
    limit: Annotated[
        int | None, _flag("--limit", "N", f"Only the first N rows. Default: {DEFAULT_LIMIT}, or all of --rows.", min=1)
    ] = None
    id: Annotated[str | None, _flag("--id", "COLUMN", "The column that names each row. It is no feature.")] = None
    target: Annotated[str | None, _flag("--target", "LABEL", "The class wanted. Default: the other of two.")] = None
    at_least: Annotated[float | None, _flag("--at-least", "P", "The least probability of --target, as 0.7.")] = None
    range: Annotated[
        tuple[str, str] | None, _flag("--range", "LOW HIGH", "The prediction wanted. Write none for an open end.")
    ] = None
    change: Annotated[
        tuple[str, str] | None, _flag("--change", "LOW HIGH", "The relative change wanted, as -0.10 -0.05.")
    ] = None
    immutable: Annotated[list[str] | None, _flag("--immutable", "COLUMN", "Never change it. Repeatable.")] = None
    constraints: Annotated[Path | None, _flag("--constraints", "FILE", "Constraints in TOML or JSON.")] = None
    method: Annotated[str, _flag("--method", "NAME", "The method. Default: codice.")] = "codice"
    methods: Annotated[list[str] | None, _flag("--method", "NAME", "A method to compare. Repeatable.")] = None
    metrics: Annotated[list[str] | None, _flag("--metric", "NAME", "A metric to compute. Repeatable.")] = None
    n: Annotated[int, _flag("-n", "N", "Up to this many answers per row. Default: 1.", min=1)] = 1
    seed: Annotated[int, _flag("--seed", "N", "The random seed. Default: 0.", min=0, max=2**32 - 1)] = 0
    jobs: Annotated[int, _flag("--jobs", "N", "Processes to use; -1 for every core. Default: 1.")] = 1
    time_limit: Annotated[
        float | None, _flag("--time-limit", "SECONDS", "Stop the search then, and keep what is finished.", min=0)
    ] = None
    scheduler: Annotated[
        str | None, _flag("--scheduler", "ADDRESS", "Explain the Parquet at --rows on this Dask cluster.")
    ] = None
    group: Annotated[str | None, _flag("--group", "COLUMN", "Compare its groups in the report.")] = None
    categorical: Annotated[
        list[str] | None, _flag("--categorical", "COLUMN", "Its numbers are codes of categories. Repeatable.")
    ] = None
    text: Annotated[list[str] | None, _flag("--text", "COLUMN", "Read it as text, whatever it holds. Repeatable.")] = (
        None
    )
    ignore: Annotated[list[str] | None, _flag("--ignore", "COLUMN", "It is no feature. Repeatable.")] = None
    classes: Annotated[
        list[str] | None, _flag("--class", "LABEL", "Names the model's classes 0, 1, ... Give one each, in order.")
    ] = None
    trust_model: Annotated[bool, _flag("--trust-model", None, "Load a model file that can run code.")] = False
    encoding: Annotated[str | None, _flag("--encoding", "NAME", "Of the text tables. Default: UTF-8.")] = None
    decimal: Annotated[str | None, _flag("--decimal", "MARK", "The decimal mark, . or , if in doubt.")] = None
    overwrite: Annotated[bool, _flag("--overwrite", None, "Replace the results in DIR.")] = False

    def stated(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {item.name: getattr(self, item.name) for item in fields(self)[1:]}
        return {name: value for name, value in values.items() if value not in (getattr(Options, name, None), [])}

    def arguments(self) -> list[str]:
        """What to type after `elsewise` to run this again."""
        flags = {"n": "-n", "methods": "--method", "metrics": "--metric", "classes": "--class"}
        words = [self.command, str(self.data)]
        for name, value in self.stated().items():
            flag = flags.get(name, "--" + name.replace("_", "-"))
            for item in [] if name == "data" else value if isinstance(value, list) else [value]:
                words += [flag] if item is True else [flag, *item] if isinstance(item, tuple) else [flag, str(item)]
        return words
