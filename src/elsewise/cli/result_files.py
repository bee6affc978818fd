"""A result's tables and letters as the command writes them, each tied to its row in the user's file."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from elsewise.cli import output
from elsewise.cli.inputs import column
from elsewise.cli.options import Options
from elsewise.cli.preparation import Setup
from elsewise.cli.query_rows import QueryRows
from elsewise.core.errors import InputError
from elsewise.core.signals import signals_deferred
from elsewise.core.writing import write_csv, write_text
from elsewise.explaining.result import Result
from elsewise.results.schema import COLUMNS
from elsewise.results.tables import with_row_numbers

_LONGEST_NAME = 50  # characters, of up to four bytes each, where file systems allow 255 bytes
_UNSAFE = re.compile(r"[^\w.-]|^[.-]")
_WINDOWS_DEVICE = re.compile(r"(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", re.IGNORECASE)


def tables(result: Result, setup: Setup, asked: QueryRows, names: Collection[str]) -> dict[str, pd.DataFrame]:
    """Those whose files are among `names`."""
    own = {name: with_row_numbers(result, name) for name in COLUMNS if f"{name}.csv" in names}
    own["details"] = result.details.map(_as_json)
    if result.progress is not None:
        own["progress"] = result.progress
    keyed = {
        name: output.keyed(_with_line(table, asked), asked, setup.data.frame.columns) for name, table in own.items()
    }
    return {"counterfactuals": _records(result.summary[["row", "rank"]], result, setup, asked)} | keyed


def _with_line(table: pd.DataFrame, asked: QueryRows) -> pd.DataFrame:
    """Rows with no ID go by their lines in the report and the letters."""
    return table if asked.id else table.assign(**{str(asked.labels.name): asked.labels[table["row"].to_numpy()]})


def under_actions(result: Result, setup: Setup, asked: QueryRows) -> pd.DataFrame:
    """Each row that a shared action serves, as it is after that action."""
    return _records(result.details.reindex(columns=["row", "action"]), result, setup, asked)


def by_group(result: Result, group: pd.Series) -> pd.DataFrame:
    table = result.by_group(group)
    return table.reset_index(names=output.own_name(str(group.name), table.columns))


def write_exact(table: pd.DataFrame, path: Path) -> None:
    """Parquet keeps each value and its type, which CSV cannot. A column of text and numbers becomes text."""
    mixed = [name for name, values in table.items() if pd.api.types.infer_dtype(values) in ("mixed", "mixed-integer")]
    table.astype(dict.fromkeys(mixed, "string")).to_parquet(path, index=False)


def letter_names(asked: QueryRows) -> list[str]:
    labels = [str(label) if asked.id else f"{asked.labels.name}-{label}" for label in asked.labels]
    return file_names(labels, list(asked.frame.index))


def file_names(labels: Sequence[str], rows: Sequence[int]) -> list[str]:
    """A name that is just the label belongs to that row alone. Any other ends in `~` and the row's position."""
    stems = [_UNSAFE.sub("_", label)[:_LONGEST_NAME] for label in labels]
    stems = [f"_{stem}" if _WINDOWS_DEVICE.match(stem) else stem for stem in stems]
    # Some file systems ignore letter case, and how an accent is encoded.
    folded = [unicodedata.normalize("NFKC", stem).casefold() for stem in stems]
    uses = Counter(folded)
    return [
        f"{stem}.html" if stem and stem == label and uses[key] == 1 else f"{stem or 'row'}~{row}.html"
        for label, stem, key, row in zip(labels, stems, folded, rows, strict=True)
    ]


def named(flag: str, entries: list[str] | None) -> dict[str, str]:
    """From entries such as sender=The loans team."""
    pairs = [entry.partition("=") for entry in entries or ()]
    for name, sign, text in pairs:
        if not (sign and name.strip()):
            raise InputError(f"{flag} cannot read {name + sign + text!r}.", "Write a field's name, = and the rest.")
    return {name.strip(): text for name, _, text in pairs}


def own_fields(options: Options, asked: QueryRows) -> list[dict[str, Any]] | None:
    """The fields of each row's letter that come from its own line."""
    typed = named("--letter-column", options.letter_column)
    columns = {name: asked.frame[column("--letter-column", own, asked.frame)] for name, own in typed.items()}
    return cast(list[dict[str, Any]], pd.DataFrame(columns).astype(object).fillna("").to_dict("records")) or None


def write_letters(letters: Iterable[str], asked: QueryRows, folder: Path) -> None:
    """The list names the letters that are there, whatever ends the writing."""
    names, done = letter_names(asked), 0
    try:
        for name, page in zip(names, letters, strict=True):
            with signals_deferred():
                write_text(page, folder / output.LETTERS / name)
                done += 1
    finally:
        with signals_deferred():
            listed = pd.DataFrame({"row": np.arange(done), "letter": names[:done]})
            write_csv(output.keyed(listed, asked, ()), folder / output.LETTER_LIST)


def _records(keys: pd.DataFrame, result: Result, setup: Setup, asked: QueryRows) -> pd.DataFrame:
    """What the model does not take is copied from the asked row, so that each line is a whole record."""
    names = [name for name in setup.data.candidates if name in asked.frame and name != asked.id]
    whole = asked.frame.iloc[result.summary["row"]][names]
    answers = result.counterfactuals.reset_index(drop=True)
    whole = pd.concat([whole.drop(columns=setup.features).reset_index(drop=True), answers], axis=1)[whole.columns]
    return pd.concat([output.keyed(keys, asked, setup.data.frame.columns), whole], axis=1)


def _as_json(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list | tuple) else value
