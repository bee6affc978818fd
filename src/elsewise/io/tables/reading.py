"""Reading a table from a user's file."""

import json
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from elsewise.core.errors import InputError, listing
from elsewise.io import limits
from elsewise.io.names import Spellings, find_column, fold_header
from elsewise.io.tables import columns, dates, delimited, sources
from elsewise.io.tables.columns import Column, Kind, kind_of
from elsewise.io.tables.grid import NUMBER_LIKE, Cells, Grid, Written, check_last_row, tidy
from elsewise.io.tables.numerals import Numerals, find_numerals

_NUMERIC = ("whole number", "number")


@dataclass(frozen=True)
class Table:
    """A file's rows, how each column was read, and sentences on anything that was decided about the whole file."""

    frame: pd.DataFrame
    columns: tuple[Column, ...]
    notes: tuple[str, ...] = ()
    sheet_rows: np.ndarray | None = None  # where a spreadsheet shows each row, counting from 1, if one opens the file
    written: Mapping[str, Written] = field(default_factory=dict)  # of a file that states no types

    @property
    def dates(self) -> list[str]:
        """The columns of dates. Outside Parquet they stay text, as written, so the frame alone does not tell."""
        return [column.name for column in self.columns if column.kind == "date"]


def read_table(
    path: str | Path,
    *,
    encoding: str | None = None,
    like: pd.DataFrame | None = None,
    decimal: str | None = None,
    text: Iterable[str] = (),
    identifier: str | None = None,
    gaps: bool = False,
    check_header: Callable[[list[str]], None] = lambda names: None,
) -> Table:
    """Read CSV, TSV, JSON or JSON Lines (each also gzipped), Parquet or xlsx.

    Columns that `like` also has take its names, kinds and spellings of categories; the others are read as usual.
    `decimal` ("." or ",") settles numbers such as 1.234. `text` names columns that are text whatever they hold, as is
    the column `identifier` if the file has it. `gaps` keeps rows of empty cells, and admits a file with no rows.
    `check_header` may refuse a large file by its columns' names, before the rows are read.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be . or , and not {decimal!r}.")
    try:
        source = _open(Path(path), encoding or "utf-8-sig", gaps, check_header)
        if isinstance(source, Grid):
            tidy(source, gaps)
        names = [cells.name for cells in source.columns] if isinstance(source, Grid) else list(source.columns)
        if identifier and (named := Spellings(names, fold_header).get(identifier)):
            text = [*text, named]
            like = None if like is None else like[[name for name in like if fold_header(name) != fold_header(named)]]
        if isinstance(source, pd.DataFrame):
            return _from_frame(source, like, decimal, text)
        return _from_grid(source, like, decimal, text)
    except InputError as error:
        raise error._within(path) from error
    except (OSError, EOFError, UnicodeError, zlib.error, BadZipFile, CalamineError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read ({error}).", "Check the file, or save it again.") from error


def _open(path: Path, encoding: str, gaps: bool, check_header: Callable[[list[str]], None]) -> Grid | pd.DataFrame:
    limits.check_file(path)
    if not path.is_file():
        raise InputError("This is a pipe or a device.", "Save the table to a file first.")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return sources.parquet_frame(path, check_header)
    if magic == b"\xd0\xcf\x11\xe0":
        raise InputError("This is an old or password-protected Excel file.", "Save it as plain xlsx or CSV.")
    if magic == b"PK\x03\x04":
        if path.suffix.lower() == ".zip":
            raise InputError("This is a zip archive.", "Unpack it, and give the table inside.")
        return sources.workbook_grid(path, check_header)
    gzipped = magic.startswith(b"\x1f\x8b")
    if start := sources.read_start(path, encoding, gzipped=gzipped):
        names = _first_names(path, start)
        limits.check_columns(len(names))
        check_header(names)
    text = sources.read_text(path, encoding, gzipped=gzipped)
    return sources.json_grid(text) if _is_json(path, text) else delimited.split(text, gaps)


def _is_json(path: Path, text: str) -> bool:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix in (".json", ".jsonl", ".ndjson") or text[:100].lstrip().startswith(('{"', '[{"'))


def _first_names(path: Path, start: str) -> list[str]:
    try:
        if _is_json(path, start):
            return list(json.loads(start.partition("\n")[0]).keys())
        return delimited.header_names(start)
    except (ValueError, AttributeError):  # Reading the whole file shows what is wrong, if anything is.
        return []


def _names_like(names: list[str], like: pd.DataFrame | None) -> list[str]:
    """Each name as the data spells it."""
    if like is None:
        return names
    spellings, exact = Spellings(like.columns, fold_header), set(names)
    taken: dict[str, str] = {}
    for name in names:
        found = spellings.get(name)
        # Our own `rank` beside the data's `Rank` is another column.
        meant = name if found is None or found in exact else found
        if taken.setdefault(meant, name) != name:
            raise InputError(f"Both {listing([taken[meant], name])} could be the column {meant!r}.", "Remove one.")
    return list(taken)


def _from_grid(grid: Grid, like: pd.DataFrame | None, decimal: str | None, text: Iterable[str]) -> Table:
    found = grid.columns
    names = _names_like([cells.name for cells in found], like)
    if not len(found[0].text):
        return Table(pd.DataFrame(columns=names), ())
    check_last_row(found)
    as_text = {find_column(name, names) for name in text}
    references = {} if like is None else {name: like[name] for name in names if name in like}
    numerals: dict[str, Numerals] = {}
    for name, cells in zip(names, found, strict=True):
        wanted = kind_of(references[name]) in _NUMERIC if name in references else name not in as_text
        if wanted and (numbers := find_numerals(cells, required=name in references)):
            numerals[name] = numbers
    if not references:
        _check_has_header(list(numerals))
    # One file has one decimal mark, so a column that shows it settles those that do not.
    shown = {numbers.marks for numbers in numerals.values() if not numbers.cells.stored_as_numbers} - {".,"}
    decimal = decimal or (shown.pop() if len(shown) == 1 else None)

    values, readings = {}, []
    for name, cells in zip(names, found, strict=True):
        kind: Kind | None = None
        if name in numerals:
            read, remark = numerals.pop(name).read(decimal, grid.separator)
            column = columns.numbers_like(read, references[name]) if name in references else read
        elif name in references:
            column, kind, remark = _read_like(cells, references[name])
        elif name not in as_text and columns.holds_truth_values(cells.text):
            column, remark = columns.read_truth_values(cells), ""
        else:
            column, remark = columns.read_text(cells)
            if name not in as_text and dates.holds_dates(cells.text):
                kind, remark = "date", "kept as written"
        values[name] = column
        readings.append(_reading(name, column, remark, kind))
    written = {name: cells.written for name, cells in zip(names, found, strict=True) if cells.written}
    return Table(pd.DataFrame(values), tuple(readings), tuple(grid.notes), grid.sheet_rows, written)


def _read_like(cells: Cells, reference: pd.Series) -> tuple[pd.Series, Kind | None, str]:
    if kind_of(reference) == "date":
        return dates.read_dates_like(cells, reference), None, ""
    if kind_of(reference) == "true/false":
        truth = columns.read_truth_values(cells)
        return truth if truth.hasnans and reference.dtype == bool else truth.astype(reference.dtype), None, ""
    values, remark = columns.read_categories_like(dates.respell_like(cells, reference), reference)
    return (values, "date", "kept as written") if dates.holds_dates(cells.text) else (values, "text", remark)


def _reading(name: str, values: pd.Series, remark: str = "", kind: Kind | None = None) -> Column:
    return Column(name, kind or kind_of(values), int(values.isna().sum()), remark)


def _check_has_header(number_columns: list[str]) -> None:
    """Numbers as the names of all number columns are a first record, unless they count up as 0, 1, 2 or years do."""
    if not number_columns or not all(NUMBER_LIKE.fullmatch(name) for name in number_columns):
        return
    whole = [int(name) for name in number_columns if name.isdecimal()]
    if len(whole) < len(number_columns) or (np.diff(whole) != 1).any() or (len(whole) == 1 and whole != [0]):
        raise InputError(f"The header holds values ({listing(number_columns, 3)}).", "Add a first row of column names.")


def _from_frame(frame: pd.DataFrame, like: pd.DataFrame | None, decimal: str | None, text: Iterable[str]) -> Table:
    """A typed file keeps its types, except where the caller asks for others."""
    names = _names_like(list(frame.columns), like)
    frame = frame.set_axis(names, axis=1)
    as_text = {find_column(name, names) for name in text}
    readings = []
    for name in names:
        kind, remark = None, ""
        if like is not None and name in like:
            frame[name], kind, remark = _convert(name, frame[name], like[name], decimal)
        elif name in as_text and kind_of(frame[name]) != "text":
            frame[name], remark = columns.read_text(sources.frame_cells(name, frame[name]))
        elif _is_date_text(name, frame[name]):
            kind, remark = "date", "kept as written"
        readings.append(_reading(name, frame[name], remark, kind))
    return Table(frame, tuple(readings))


def _is_date_text(name: str, values: pd.Series) -> bool:
    return kind_of(values) == "text" and dates.holds_dates(sources.frame_cells(name, values[:1000]).text)


def _convert(
    name: str, values: pd.Series, reference: pd.Series, decimal: str | None
) -> tuple[pd.Series, Kind | None, str]:
    if values.dtype == reference.dtype and (kind_of(values) != "text" or values.isin(reference).all()):
        return values, "date" if _is_date_text(name, values) else None, ""
    cells = sources.frame_cells(name, values)
    if kind_of(reference) in _NUMERIC and (numbers := find_numerals(cells, required=True)):
        read, remark = numbers.read(decimal, None)
        return columns.numbers_like(read, reference), None, remark
    return _read_like(cells, reference)
