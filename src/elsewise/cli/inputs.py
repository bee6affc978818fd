"""The tables that the flags name, and what each of their columns is for."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd

from elsewise.cli import terminal
from elsewise.cli.names import Spellings, find_column, fold_header
from elsewise.cli.options import Options
from elsewise.cli.tables.columns import kind_of
from elsewise.cli.tables.reading import Table, read_table
from elsewise.core.errors import InputError, listing


@dataclass(frozen=True)
class Data:
    """DATA. Its `candidates` are the columns that a model may take: all but the label, the ID and the ignored."""

    table: Table
    label: str | None  # a policy needs none
    id: str | None
    candidates: list[str]
    codes: Collection[str] = ()  # categories such as 007, which the model takes as numbers

    @property
    def frame(self) -> pd.DataFrame:
        return self.table.frame

    @property
    def labels(self) -> pd.Series:
        """The labels that are there. Whole numbers are whole, even where a blank among them made them floats."""
        if self.label is None:
            return pd.Series(dtype=object)
        known = self.frame[self.label].dropna().astype(object).infer_objects()
        whole = known.dtype.kind == "f" and (known.abs() < 2**53).all() and (known % 1 == 0).all()
        return known.astype(np.int64) if whole else known

    def with_header_as_written(self) -> "Data | None":
        """The same, with the candidates named exactly as in the file; None if they already are."""
        written = self.table.written
        names = {name: written[name].header for name in self.candidates if name in written}
        if all(name == header for name, header in names.items()):
            return None

        def renamed(by_name: Mapping[str, Any]) -> dict[str, Any]:
            return {names.get(name, name): value for name, value in by_name.items()}

        table = replace(
            self.table,
            frame=self.frame.rename(columns=names),
            columns=tuple(replace(read, name=names.get(read.name, read.name)) for read in self.table.columns),
            written=renamed(written),
            notation=renamed(self.table.notation),
            refusals=renamed(self.table.refusals),
        )
        return replace(self, table=table, candidates=[names.get(name, name) for name in self.candidates])


def read_data(options: Options, check_header: Callable[[list[str]], None]) -> Data:
    terminal.say(f"Reading {options.data}")
    table = _read(options.data, options, text=options.text or (), check_header=check_header)
    names = list(table.frame.columns)
    label = None if options.label is None else column("--label", options.label, names)
    identifier = id_column(options, names)
    if label is not None and identifier == label:
        raise InputError(f"--id and --label both name {label!r}.", "Give --id the column that names each row.")
    others = {label, identifier, *(column("--ignore", name, names) for name in options.ignore or ())}
    if not (candidates := [name for name in names if name not in others]):
        raise InputError(
            f"{options.data} has no column beside {listing(names)}.", "Give a table with the features too."
        )
    table.require([label] if label else [])
    return Data(_with_label_codes(table, label, options) if label else table, label, identifier, candidates)


def _with_label_codes(table: Table, label: str, options: Options) -> Table:
    """A label with value labels is read as its codes if the target is given in those."""
    labels = table.notation[label].labels
    in_codes = any(typed in labels.keys() - labels.values() for typed in options.target or ())
    if not (labels and (in_codes or options.range or options.change)):
        return table
    codes = pd.to_numeric(table.frame[label].map({word: code for code, word in labels.items()}), errors="coerce")
    read = tuple(replace(read, kind=kind_of(codes)) if read.name == label else read for read in table.columns)
    return replace(table, frame=table.frame.assign(**{label: codes}), columns=read)


def read_like(path: Path, data: Data, features: list[str], options: Options, gaps: bool = False) -> Table:
    """A file of rows, with DATA's names, kinds and spellings."""
    terminal.say(f"Reading {path}")
    table = _read(path, options, like=data.frame[data.candidates], notation=data.table.notation, gaps=gaps)
    if missing := [name for name in features if name not in table.frame]:
        spare = [name for name in table.frame if name not in data.frame]
        hint = f" It has {listing(spare)}, which {options.data} does not." if spare else ""
        raise InputError(f"{path} lacks the column {listing(missing)}.{hint} Give every column that the model takes.")
    table.require(features)
    for note in table.notes:
        terminal.show(f"{path}: {note}")
    for read in table.columns:
        if read.name in features and read.remark:
            line = f"{path}, column {read.name!r}: {read.remark}."
            # A category that the data lacks is often a slip, which the model would not mention.
            if read.kind == "text":
                warn(line, stacklevel=1)
            else:
                terminal.show(line)
    return replace(table, written={})


def read_rows(data: Data, features: list[str], options: Options) -> Table | None:
    """The rows file, unless a cluster reads it. The columns that --id and --group name are checked either way."""
    if options.scheduler is not None:
        return None
    rows = None if options.rows is None else read_like(options.rows, data, features, options)
    for flag, name in (("--id", options.id), ("--group", options.group)):
        if name is not None:
            table = rows or data.table
            table.require([column(f"{flag}, in {options.rows or options.data}", name, table.frame)])
    return rows


def column(flag: str, name: str, columns: Iterable[str]) -> str:
    try:
        return find_column(name, columns)
    except InputError as error:
        raise error._within(flag) from error


def id_column(options: Options, columns: Iterable[str]) -> str | None:
    """The ID may be in some of the files only: new applicants have one, and the training rows need none."""
    return None if options.id is None else Spellings(columns, fold_header).get(options.id)


def _read(path: Path, options: Options, **how: Any) -> Table:
    how |= {"encoding": options.encoding, "decimal": options.decimal, "identifier": options.id}
    table = read_table(path, ignored=options.ignore or (), **how)
    for name, values in table.frame.items():
        # scikit-learn's encoders and CatBoost refuse pandas' NA among categories, and take NaN.
        if getattr(values.dtype, "na_value", None) is pd.NA and values.dtype.kind in "OUb" and values.hasnans:
            table.frame[name] = values.astype(object).where(values.notna(), np.nan)
    return table
