"""Reading a table from a user's file."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, PasswordError

from elsewise.cli.names import Spellings, find_column, fold_header
from elsewise.cli.tables import columns, dates
from elsewise.cli.tables.cells import Cells, Sheet, matches, spelt
from elsewise.cli.tables.columns import ColumnReading, Kind, kind_of
from elsewise.cli.tables.formats import HeaderCheck, named_twice, open_sheet
from elsewise.cli.tables.numerals import Numerals, find_numerals
from elsewise.core.errors import InputError, listing

_NUMERIC = ("whole number", "number")


@dataclass(frozen=True)
class Notation:
    """What a column's values no longer show, and another file must be matched with."""

    sign: str = ""  # % or a currency
    labels: Mapping[str, str] = field(default_factory=dict)  # by code


@dataclass(frozen=True)
class Table:
    """A file's rows, how each column was read, and sentences on anything that was decided about the whole file."""

    frame: pd.DataFrame
    columns: tuple[ColumnReading, ...]
    notes: tuple[str, ...] = ()
    sheet_rows: np.ndarray | None = None  # where a spreadsheet shows each row, counting from 1, if one opens the file
    written: Mapping[str, Cells] = field(default_factory=dict)  # the columns that could be read in another way
    notation: Mapping[str, Notation] = field(default_factory=dict)
    refusals: Mapping[str, InputError] = field(default_factory=dict)  # why each of these columns is mere text

    @property
    def dates(self) -> list[str]:
        """The columns of dates. In a text file they stay text, as written, so the frame alone does not tell."""
        return [column.name for column in self.columns if column.kind == "date"]

    def require(self, names: Iterable[str]) -> None:
        """Refuse the file if one of these columns could not be read."""
        for name in names:
            if name in self.refusals:
                raise self.refusals[name]


def read_table(
    path: str | Path,
    *,
    encoding: str | None = None,
    like: pd.DataFrame | None = None,
    notation: Mapping[str, Notation] | None = None,
    decimal: str | None = None,
    text: Iterable[str] = (),
    identifier: str | None = None,
    ignored: Collection[str] | None = None,
    gaps: bool = False,
    check_header: HeaderCheck = lambda names: None,
) -> Table:
    """Read CSV, TSV, JSON or JSON Lines (each also gzipped), Parquet, a workbook, or SPSS, Stata, SAS or ARFF data.

    Columns that `like` also has take its names, kinds and spellings of categories, and are matched with its `notation`.
    `decimal` ("." or ",") settles numbers such as 1.234. `text` names columns that are text whatever they hold, as is
    the column `identifier` if the file has it. Given `ignored`, even if empty, no column is refused until the caller
    requires it. `gaps` keeps rows of empty cells, and admits a file with no rows. `check_header` may refuse a large
    file by its columns' names, before the rows are read.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be . or , and not {decimal!r}.")
    try:
        sheet = open_sheet(Path(path), encoding, gaps, check_header)
        if identifier and (named := Spellings([cells.name for cells in sheet.columns], fold_header).get(identifier)):
            text = [*text, named]
            like = None if like is None else like[[name for name in like if fold_header(name) != fold_header(named)]]
        found = _by_name(sheet.columns, like)
        as_text = {find_column(name, found) for name in text}
        references = {} if like is None else {name: like[name] for name in found if name in like}
        table = _Reading(sheet, found, references, notation or {}, as_text).table(decimal, ignored or ())
    except InputError as error:
        raise error._within(path) from error
    except PasswordError as error:
        raise InputError(f"{path} is protected by a password.", "Save it without one.") from error
    except (OSError, EOFError, UnicodeError, zlib.error, BadZipFile, CalamineError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read ({error}).", "Check the file, or save it again.") from error
    table = replace(table, refusals={name: error._within(path) for name, error in table.refusals.items()})
    table.require(found if ignored is None else ())
    return table


def _by_name(found: list[Cells], like: pd.DataFrame | None) -> dict[str, Cells]:
    """The columns, each under its name as the data spells it."""
    names = [cells.name if cells.typed is None else cells.header for cells in found]
    counts, spellings = Counter(names), Spellings(() if like is None else like.columns, fold_header)
    taken: dict[str, Cells] = {}
    for name, cells in zip(names, found, strict=True):
        known = spellings.get(name)
        # Our own `rank` beside the data's `Rank` is another column.
        meant = name if known is None or known in counts else known
        if counts[name] > 1:
            cells = replace(cells, refusal=named_twice(name, counts[name]))
        elif meant in taken:
            both = listing([taken[meant].name, name])
            cells = replace(cells, refusal=InputError(f"Both {both} could be the column {meant!r}.", "Remove one."))
        taken[meant] = cells
    return taken


@dataclass
class _Reading:
    sheet: Sheet
    found: dict[str, Cells]
    references: dict[str, pd.Series]
    notation: Mapping[str, Notation]
    as_text: set[str]

    def table(self, decimal: str | None, ignored: Collection[str]) -> Table:
        lines = self.sheet.columns[0].lines
        refusals = {name: cells.refusal for name, cells in self.found.items() if cells.refusal}
        if lines.empty:
            return Table(pd.DataFrame(columns=list(self.found)), (), refusals=refusals)
        numerals: dict[str, Numerals] = {}
        for name in self.found:
            try:
                if name not in refusals and (numbers := self._numerals(name)):
                    numerals[name] = numbers
            except InputError as error:
                refusals[name] = error
        decimal = decimal or _shown_mark(numerals, ignored)

        values, readings, notation = {}, [], {}
        for name, cells in self.found.items():
            notation[name] = Notation(numerals[name].sign if name in numerals else "", _value_labels(cells))
            try:
                if name not in refusals:
                    values[name], kind, remark = self._column(name, numerals.pop(name, None), decimal)
            except InputError as error:
                refusals[name] = error
            if name in refusals:
                values[name], kind, remark = columns.read_text(cells)[0], "text", refusals[name].cause
            readings.append(ColumnReading(name, kind or kind_of(values[name]), int(values[name].isna().sum()), remark))
        written = {name: cells for name, cells in self.found.items() if cells.written is not None}
        rows = lines.to_numpy() if self.sheet.opens_in_a_spreadsheet else None
        return Table(pd.DataFrame(values), tuple(readings), tuple(self.sheet.notes), rows, written, notation, refusals)

    def _numerals(self, name: str) -> Numerals | None:
        cells, reference = self.found[name], self.references.get(name)
        if reference is None:
            return None if name in self.as_text or cells.typed is not None else find_numerals(cells)
        if kind_of(reference) not in _NUMERIC or (cells.typed is not None and cells.typed.dtype == reference.dtype):
            return None
        labels = _value_labels(cells) or self.notation.get(name, Notation()).labels
        return find_numerals(_translated(cells, {label: code for code, label in labels.items()}), required=True)

    def _column(self, name: str, numerals: Numerals | None, decimal: str | None) -> tuple[pd.Series, Kind | None, str]:
        """The values, their kind if they do not show it, and a remark."""
        cells, reference = self.found[name], self.references.get(name)
        known, typed = self.notation.get(name, Notation()), cells.typed
        if numerals:
            values, remark = numerals.read(decimal, self.sheet.separator)
            if reference is None:
                return values, None, remark or dates.serial_remark(values)
            _check_scale(numerals, values, reference, known.sign)
            return columns.numbers_like(values, reference), None, remark
        if reference is not None:
            if (
                typed is None
                or typed.dtype != reference.dtype
                or (kind_of(typed) == "text" and not typed.isin(reference).all())
            ):
                labels = {code: label for code, label in known.labels.items() if code not in known.labels.values()}
                return _read_like(_translated(cells, labels), reference)
        elif name in self.as_text and (typed is None or kind_of(typed) != "text"):
            values, remark = columns.read_text(cells)
            return values, None, remark
        if typed is not None:
            is_date = kind_of(typed) == "text" and dates.holds_dates(spelt(typed[:1000]))
            return (typed, "date", "kept as written") if is_date else (typed, None, cells.remark)
        if columns.holds_truth_values(cells.text):
            return columns.read_truth_values(cells), None, ""
        values, remark = columns.read_text(cells)
        return (values, "date", "kept as written") if dates.holds_dates(cells.text) else (values, None, remark)


def _shown_mark(numerals: Mapping[str, Numerals], ignored: Collection[str]) -> str | None:
    """One file has one decimal mark, so a column that shows it settles those that do not."""
    marks = {name: found.marks for name, found in numerals.items() if not found.cells.stored_as_numbers}
    idle = set(map(fold_header, ignored))
    shown = {mark for name, mark in marks.items() if fold_header(name) not in idle} - {".,"}
    shown = shown or set(marks.values()) - {".,"}
    return shown.pop() if len(shown) == 1 else None


def _value_labels(cells: Cells) -> dict[str, str]:
    if cells.typed is None or cells.written is None:
        return {}
    pairs = zip(cells.written.to_pylist(), cells.text.to_pylist(), strict=True)
    return {code: label for code, label in pairs if code != label}


def _translated(cells: Cells, words: Mapping[str, str]) -> Cells:
    return cells.respelt([words.get(cell, cell) for cell in cells.text.to_pylist()]) if words else cells


def _check_scale(numerals: Numerals, values: pd.Series, reference: pd.Series, known: str) -> None:
    """Refuse another currency than the data's, and percentages where it has fractions, or the reverse."""
    sign, cells = numerals.sign, numerals.cells
    if sign == known:
        return
    if sign and known and not (sign.isalpha() != known.isalpha() and "%" not in (sign, known)):  # USD may be $.
        theirs = f"is in {known}"
    elif sign == "%" and reference.abs().quantile(0.9) <= 1:
        theirs = "has fractions there, such as 0.5"
    elif known == "%" and cells.stored_as_numbers and values.abs().max() <= 1 < reference.abs().median():
        theirs = "has percentages there, and a spreadsheet stores 50% as 0.5"
    else:
        return
    raise InputError(f"{cells.at(matches(cells.text, '[1-9]'))}, but the data {theirs}.", "Write both files alike.")


def _read_like(cells: Cells, reference: pd.Series) -> tuple[pd.Series, Kind | None, str]:
    if kind_of(reference) == "date":
        return dates.read_dates_like(cells, reference), None, ""
    if kind_of(reference) == "true/false":
        truth = columns.read_truth_values(cells)
        return truth if truth.hasnans and reference.dtype == bool else truth.astype(reference.dtype), None, ""
    respelt = dates.respell_like(cells, reference)
    values, remark = columns.read_categories_like(respelt, reference)
    return (values, "date", "kept as written") if dates.holds_dates(respelt.text) else (values, "text", remark)
