"""Every argument and option once, as a type with its help. The commands' signatures are made of these."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from elsewise.cli.options import DEFAULT_HOST, DEFAULT_LIMIT, DEFAULT_PORT, DEFAULT_SAMPLE

_MOST_ACTIONS = 50  # what `Explainer.shared_actions` takes, which should not show only after the search
_LARGEST_SEED = 2**32 - 1  # what scikit-learn takes


def _option(name: str, metavar: str | None, text: str, **more: Any) -> Any:
    return Option(name, metavar=metavar, help=text, show_default=False, **more)


# Files
Data = Annotated[Path, Argument(metavar="DATA", help="Reference rows: CSV, TSV, Parquet, xlsx or JSON Lines.")]
Rows = Annotated[Path | None, _option("--rows", "FILE", "The rows that are explained.")]
Counterfactuals = Annotated[
    Path, _option("--counterfactuals", "FILE", "Our counterfactuals.csv, or one line per line of --rows.")
]
Encoding = Annotated[str | None, _option("--encoding", "NAME", "Of the text tables. Default: UTF-8.")]
Decimal = Annotated[str | None, _option("--decimal", "MARK", "The decimal mark, . or , if in doubt.")]
Out = Annotated[Path, _option("--out", "DIR", "The folder for the results.")]
Overwrite = Annotated[bool, _option("--overwrite", None, "Replace the results in DIR.")]

# Columns
Label = Annotated[str, _option("--label", "COLUMN", "The column of DATA that holds the outcome.")]
Id = Annotated[str | None, _option("--id", "COLUMN", "The column that names each row. It is no feature.")]
Categorical = Annotated[
    list[str] | None, _option("--categorical", "COLUMN", "Its numbers are codes of categories. Repeatable.")
]
Text = Annotated[list[str] | None, _option("--text", "COLUMN", "Read it as text, whatever it holds. Repeatable.")]
Ignore = Annotated[list[str] | None, _option("--ignore", "COLUMN", "It is no feature. Repeatable.")]
Group = Annotated[str | None, _option("--group", "COLUMN", "Compare its groups, in the report and groups.csv.")]

# The model
Model = Annotated[
    str | None, _option("--model", "FILE", "A skops, LightGBM, XGBoost, CatBoost or ONNX file, or module:object.")
]
Classes = Annotated[
    list[str] | None, _option("--class", "LABEL", "Names the model's classes 0, 1, ... Give one each, in order.")
]
TrustModel = Annotated[bool, _option("--trust-model", None, "Load a model file that can run code.")]

# The target
Target = Annotated[
    list[str] | None,
    _option("--target", "LABEL", "The class wanted. Repeat it if any will do. Default: the other of two."),
]
AtLeast = Annotated[float | None, _option("--at-least", "P", "The least probability of --target, as 0.7.")]
Range = Annotated[
    tuple[str, str] | None, _option("--range", "LOW HIGH", "The prediction wanted. Write none for an open end.")
]
Change = Annotated[
    tuple[str, str] | None, _option("--change", "LOW HIGH", "The relative change wanted, as -0.10 -0.05.")
]

# Constraints
Immutable = Annotated[list[str] | None, _option("--immutable", "COLUMN", "Never change it. Repeatable.")]
Mutable = Annotated[
    list[str] | None, _option("--mutable", "COLUMN", "Change only these, even a protected trait. Repeatable.")
]
Move = Annotated[
    list[str] | None, _option("--move", "COLUMN=LOW:HIGH", "How far it may move, as loan=-20%:0. Repeatable.")
]
Step = Annotated[list[str] | None, _option("--step", "COLUMN=SIZE", "It changes to multiples of SIZE. Repeatable.")]
SpecialCodes = Annotated[
    list[str] | None, _option("--special-codes", "COLUMN=CODES", "Codes, not amounts, as late=-7,-8. Repeatable.")
]
Clock = Annotated[
    list[str] | None, _option("--clock", "COLUMN=RATE", "Only time moves it, by RATE a year. Repeatable.")
]
Constraints = Annotated[Path | None, _option("--constraints", "FILE", "Constraints in TOML or JSON.")]

# The search
Limit = Annotated[
    int | None, _option("--limit", "N", f"Only the first N rows. Default: {DEFAULT_LIMIT}, or all of --rows.", min=1)
]
Sample = Annotated[
    int | None, _option("--limit", "N", f"Try the advice on the first N rows. Default: {DEFAULT_SAMPLE}.", min=1)
]
Method = Annotated[str, _option("--method", "NAME", "The method, such as nearest, exact or durable. Default: codice.")]
Methods = Annotated[list[str] | None, _option("--method", "NAME", "A method to compare. Repeatable.")]
Survive = Annotated[
    float | None, _option("--survive", "P", "Answers that a retrained model accepts with this probability, as 0.9.")
]
Graph = Annotated[
    Path | None, _option("--graph", "FILE", "Each column's causes, in TOML or JSON, for the causal methods.")
]
Metrics = Annotated[list[str] | None, _option("--metric", "NAME", "A metric to compute. Repeatable.")]
N = Annotated[int, _option("-n", "N", "Up to this many answers per row. Default: 1.", min=1)]
Seed = Annotated[int, _option("--seed", "N", "The random seed. Default: 0.", min=0, max=_LARGEST_SEED)]
Jobs = Annotated[int, _option("--jobs", "N", "Processes to use; -1 for every core. Default: 1.")]
TimeLimit = Annotated[
    float | None, _option("--time-limit", "SECONDS", "Stop the search then, and keep what is finished.", min=0)
]
Scheduler = Annotated[
    str | None, _option("--scheduler", "ADDRESS", "Explain the Parquet at --rows on this Dask cluster.")
]

# For readers
Actions = Annotated[
    int | None, _option("--actions", "K", "Also find K actions that serve the most rows.", min=1, max=_MOST_ACTIONS)
]
Letters = Annotated[bool, _option("--letters", None, "Also write one page for each row, in DIR/letters.")]
Glossary = Annotated[Path | None, _option("--glossary", "FILE", "Names, units and words, in TOML or JSON.")]

# Serving
Host = Annotated[str, _option("--host", "ADDRESS", f"Default: {DEFAULT_HOST}. Any other needs ELSEWISE_TOKEN.")]
Port = Annotated[int, _option("--port", "N", f"Default: {DEFAULT_PORT}. 0 takes a free one.", min=0, max=65_535)]
