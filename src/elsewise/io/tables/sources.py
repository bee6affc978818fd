"""Each table format, opened as far as its cells."""

import datetime
import gzip
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from elsewise.core.column import LARGEST_EXACT_INTEGER
from elsewise.core.errors import InputError, listing
from elsewise.io import limits
from elsewise.io.names import fold
from elsewise.io.tables.grid import HEAD_ROWS, Cells, Grid, check_distinct, find_header

# A formula's result may be empty text (t="str"), but not an empty number.
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
_ERROR = re.compile(rb'<c r="(\w+)"[^>]* t="e"')
_FILLED = re.compile(rb'<c r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)><(?:v|f|is)\b')
_START_BYTES = 2**20


def read_start(path: Path, encoding: str, *, gzipped: bool) -> str:
    """The first whole lines of a large file, from which its width shows. Empty for a small file."""
    with gzip.open(path) if gzipped else path.open("rb") as file:
        start = file.read(_START_BYTES)
    if len(start) < _START_BYTES:
        return ""
    try:
        return start.decode(encoding, "replace").rpartition("\n")[0]
    except LookupError:  # `read_text` reports it
        return ""


def read_text(path: Path, encoding: str, *, gzipped: bool) -> str:
    if gzipped:  # Its trailer gives the size only modulo 4 GB, so it is counted, before any of it is held.
        with gzip.open(path) as file:
            while file.read(_START_BYTES):
                limits.check_bytes(file.tell())
    with gzip.open(path) if gzipped else path.open("rb") as file:
        content = file.read()
    cure = "Name its encoding with --encoding, such as cp1252 or utf-16, or save it as UTF-8."
    try:
        text = content.decode(encoding)
    except LookupError as error:
        raise InputError(f"--encoding {encoding!r} is unknown.", "Try utf-8, cp1252 or utf-16.") from error
    except UnicodeError as error:
        raise InputError(f"The file is not {encoding.removesuffix('-sig')} text ({error}).", cure) from error
    if "\0" in text:
        raise InputError("The file holds NUL characters, so it is not a table in this encoding.", cure)
    return text.removeprefix("\ufeff")


def _spell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)


def _cells(name: str, values: Sequence[Any], lines: np.ndarray, unit: str) -> Cells:
    text = pa.array([_spell(value) for value in values], pa.string())
    return Cells(name, text, lines, unit, stored_as_numbers=any(isinstance(value, float) for value in values))


def workbook_grid(path: Path, check_header: Callable[[list[str]], None]) -> Grid:
    notes = _check_workbook(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheet = max(map(book.get_sheet_by_name, visible), key=lambda sheet: sheet.height * sheet.width)
    limits.check_cells(sheet.height, sheet.width, limits.MAX_SHEET_CELLS)
    head = [[_spell(_whole(cell)) for cell in row] for row in sheet.to_python(nrows=HEAD_ROWS)]
    position = find_header(head)
    check_header(head[position])
    rows = [list(map(_whole, row)) for row in sheet.to_python()]
    header_line = (sheet.start or (0, 0))[0] + position + 1
    lines = np.arange(len(rows) - position - 1) + header_line + 1
    if len(visible) > 1:
        notes.append(f"Read the sheet {sheet.name!r}, the largest of {len(visible)}.")
    if position:
        notes.append(f"The header is in row {header_line}; what stands above it was left out.")
    columns = zip(*rows[position:], strict=True)
    return Grid([_cells(_spell(column[0]), column[1:], lines, "row") for column in columns], notes, sheet_rows=lines)


def _whole(cell: Any) -> Any:
    """A workbook stores every number as a float."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < LARGEST_EXACT_INTEGER else cell


def _check_workbook(path: Path) -> list[str]:
    """The reader allocates a sheet's whole rectangle, however far off one value is, and leaves some cells blank."""
    errors: list[str] = []
    with ZipFile(path) as archive:
        limits.check_archive(archive)
        for name in archive.namelist():
            sheet = archive.read(name) if name.startswith("xl/worksheets/") else b""
            _check_extent(sheet)
            if formula := _UNCALCULATED.search(sheet):
                raise InputError(
                    f"Cell {formula[1].decode()} holds a formula that was never calculated.",
                    "Open the file in a spreadsheet program and save it again.",
                )
            errors += map(bytes.decode, _ERROR.findall(sheet))
    return [f"Spreadsheet errors such as #DIV/0! count as missing values: {listing(errors, 3)}."] if errors else []


def _check_extent(sheet: bytes) -> None:
    """Only cells with values count. The sheet's stated size also covers those that are merely formatted."""
    rows, letters = 0, set()
    for cell in _FILLED.finditer(sheet):
        rows = max(rows, int(cell[2]))
        letters.add(cell[1])
    last = max(letters, key=lambda name: (len(name), name), default=b"")
    width = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(last[::-1]))
    try:
        limits.check_cells(rows, width, limits.MAX_SHEET_CELLS)
    except InputError as error:
        stray = f"Values reach row {rows} and column {last.decode()}: delete any that are not the table's."
        raise InputError(error.cause, f"{error.cure} {stray}") from error


def json_grid(text: str) -> Grid:
    """JSON Lines, one object, or an array of objects."""
    columns: dict[str, dict[int, Any]] = {}
    names: dict[str, str] = {}
    first_spelling: dict[str, str] = {}
    count = 0
    for count, record in enumerate(_json_records(text), 1):
        if not isinstance(record, dict):
            raise InputError(f"Record {count} is not a JSON object.", 'Write each row as {"column": value, ...}.')
        for key, value in record.items():
            if isinstance(value, dict | list):
                raise InputError(f"{key!r} in record {count} is nested.", "Give each row as an object of plain values.")
            if key not in names:
                # Another spelling of a key is the same column, unless one record has both.
                earlier = first_spelling.setdefault(fold(key), key)
                names[key] = key if earlier in record else earlier
                columns.setdefault(names[key], {})
                limits.check_columns(len(columns))
            columns[names[key]][count] = value
    if not columns:
        raise InputError("The file holds no rows.")
    limits.check_cells(count, len(columns), limits.MAX_SHEET_CELLS)
    lines = np.arange(1, count + 1)
    return Grid(
        [_cells(name, list(map(found.get, range(1, count + 1))), lines, "record") for name, found in columns.items()]
    )


def _json_records(text: str) -> Iterator[Any]:
    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = {key: None if value != value else value for key, value in pairs}
        if len(record) < len(pairs):
            check_distinct([key for key, _ in pairs])
        return record

    decoder, visible, position = json.JSONDecoder(object_pairs_hook=distinct), re.compile(r"\S"), 0
    while start := visible.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise InputError(f"Line {error.lineno}, character {error.colno} is not valid JSON: {error.msg}.") from error
        yield from value if isinstance(value, list) else [value]


def parquet_frame(path: Path, check_header: Callable[[list[str]], None]) -> pd.DataFrame:
    with parquet.ParquetFile(path) as file:
        limits.check_cells(file.metadata.num_rows, file.metadata.num_columns, limits.MAX_PARQUET_CELLS)
        check_distinct(file.schema_arrow.names)
        check_header([name for name in file.schema_arrow.names if not name.startswith("__index_level_")])
        for column in file.schema_arrow:
            if pa.types.is_nested(column.type):
                raise InputError(f"Column {column.name!r} is nested ({column.type}).", "Flatten or remove it.")
        table = file.read()
    frame = table.to_pandas(date_as_object=False)
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True).rename(columns=str)
    for name in set(table.column_names) & set(frame):
        kind = table[name].type
        if pa.types.is_decimal(kind) or (pa.types.is_integer(kind) and frame[name].dtype.kind == "f"):
            frame[name] = _without_lost_digits(table[name], frame[name].astype(float))
    if frame.empty:
        raise InputError("The file holds no rows.")
    return frame


def _without_lost_digits(stored: pa.ChunkedArray, floats: pd.Series) -> pd.Series:
    """Whole numbers with blanks, and decimals, become floats, unless they are too long for them."""
    if not (floats.abs() >= LARGEST_EXACT_INTEGER).any():
        return floats
    if pa.types.is_integer(stored.type):
        return pd.Series(stored.to_pylist(), dtype="UInt64" if stored.type == pa.uint64() else "Int64")
    return floats if stored.type.scale else stored.cast(pa.string()).to_pandas()


def frame_cells(name: str, column: pd.Series) -> Cells:
    """A typed column as text, so that it can be read again as another kind."""
    values = column.astype(object).where(column.notna(), None).tolist()
    if column.hasnans and all(not isinstance(_whole(value), float) for value in values):
        values = list(map(_whole, values))  # The blanks had made floats of them.
    return _cells(name, values, np.arange(1, len(values) + 1), "row")
