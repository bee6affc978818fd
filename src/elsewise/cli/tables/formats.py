"""Each table format, opened by its library as far as its columns."""

import csv
import gzip
import json
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from elsewise.cli.names import fold
from elsewise.cli.tables import limits
from elsewise.cli.tables.cells import Cells, Sheet, spell, spelt, whole
from elsewise.cli.tables.layout import EDGE_ROWS, find_header, find_table
from elsewise.core.errors import InputError, listing
from elsewise.data.column import LARGEST_EXACT_INTEGER

HeaderCheck = Callable[[list[str]], None]
# On a tie the earlier one wins: commas also turn up inside numbers and names.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_START = 2**20  # characters, from which a large file's width shows
_UNCALCULATED_ID = 124519  # the `calcId` of workbooks from XlsxWriter, which stores 0 as each formula's result


def open_sheet(path: Path, encoding: str | None, gaps: bool, check_header: HeaderCheck) -> Sheet:
    limits.check_file(path)
    if not path.is_file():
        raise InputError("This is a pipe or a device.", "Save the table to a file first.")
    with path.open("rb") as file:
        magic = file.read(4)
    gzipped, suffix = magic.startswith(b"\x1f\x8b"), Path(path.name.lower().removesuffix(".gz")).suffix
    if magic == b"PAR1":
        return _parquet(path, check_header)
    if magic == b"PK\x03\x04" and suffix == ".zip":
        raise InputError("This is a zip archive.", "Unpack it, and give the table inside.")
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return _workbook(path, gaps, check_header)
    if gzipped:  # Its trailer gives the size only modulo 4 GB, so it is counted, before any of it is held.
        with gzip.open(path) as unpacked:
            while unpacked.read(_START):
                limits.check_bytes(unpacked.tell())
    if suffix in (".sav", ".zsav", ".dta", ".sas7bdat", ".xpt"):
        return _statistical(path, suffix, encoding)
    cure = "Name its encoding with --encoding, such as cp1252 or utf-16, or save it as UTF-8."
    try:
        with (gzip.open if gzipped else open)(path, "rt", encoding=encoding or "utf-8", newline="") as stream:
            if suffix == ".arff":
                return _arff(stream)
            text = stream.read(_START).removeprefix("\ufeff")
            is_json = suffix in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith(('{"', '[{"'))
            if len(text) >= _START - 1:
                check_header(_first_names(text.rpartition("\n")[0], is_json))
            text += stream.read()
    except LookupError as error:
        raise InputError(f"--encoding {encoding!r} is unknown.", "Try utf-8, cp1252 or utf-16.") from error
    except UnicodeError as error:
        raise InputError(f"The file is not {encoding or 'utf-8'} text.", cure) from error
    if "\0" in text:
        raise InputError("The file holds NUL characters, so it is not a table in this encoding.", cure)
    return _json(text) if is_json else _delimited(text, gaps)


def _first_names(start: str, is_json: bool) -> list[str]:
    names = []
    with suppress(ValueError, AttributeError):  # Reading the whole file shows what is wrong, if anything is.
        if is_json:
            names = list(json.loads(start.partition("\n")[0]).keys())
        else:
            head = list(islice(_records(*_separated(start)), EDGE_ROWS))
            names = head[find_header(head)]
    limits.check_columns(len(names))
    return names


# CSV and its relatives


def _delimited(text: str, gaps: bool) -> Sheet:
    text, separator = _separated(text)
    columns, notes = find_table(_records(text, separator), "line", gaps)
    if separator != ",":
        notes.insert(0, f"Columns are separated by {_SEPARATORS.get(separator, repr(separator))}.")
    return Sheet(list(columns.values()), notes, separator, opens_in_a_spreadsheet=True)


def _separated(text: str) -> tuple[str, str]:
    """The text and its separator. `csv.Sniffer` is misled by titles and by decimal commas."""
    if declared := re.match(r'"?sep=([^\w"\r\n])"?(\r\n?|\n)', text):  # Excel's way to say it, in a line that it hides.
        return text[declared.end() :], declared[1]

    def fit(separator: str) -> tuple[int, bool]:
        """How many of the first rows it splits: at all, outside quotes, and into equally many cells."""
        rows: list[list[str]] = []
        with suppress(InputError):
            rows.extend(row for row in islice(_records(text[: 5 * _START], separator), EDGE_ROWS) if len(row) > 1)
        intact = [row for row in rows if not any(cell.endswith('"') and cell.count('"') % 2 for cell in row)]
        alike = max(Counter(map(len, rows)).values(), default=0)
        return len(rows) + len(intact) + alike, not rows and separator == ","

    return text, max(_SEPARATORS, key=fit)


def _records(text: str, separator: str) -> Iterator[list[str]]:
    # Only a space before a quote is skipped, since a model may know its categories with theirs.
    spaced = ' "' in text and re.search(rf'(?:^|[\r\n{re.escape(separator)}]) +"', text) is not None
    lines, done = text.encode().splitlines(keepends=True), 0
    reader = csv.reader(map(bytes.decode, lines), delimiter=separator, skipinitialspace=spaced)
    try:
        for row in reader:
            # An unclosed quote swallows the lines after it. Strict mode tells, but would also refuse `"a" ,b`.
            if reader.line_num > done + 1:
                list(csv.reader(map(bytes.decode, lines[done : reader.line_num]), reader.dialect, strict=True))
            done = reader.line_num
            yield row
    except csv.Error as error:
        raise InputError(
            f"Line {done + 1} has an unclosed quote or an overlong cell ({error}).",
            'Close the quote, and write a quote inside text as "".',
        ) from error


# Workbooks


def _workbook(path: Path, gaps: bool, check_header: HeaderCheck) -> Sheet:
    formulas, stores_zeros, notes = _survey(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in visible)
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    limits.check_cells(sheet.height, sheet.width, limits.MAX_SHEET_CELLS)
    if len(visible) > 1:
        notes.append(f"Read the sheet {sheet.name!r}, the largest of {len(visible)}.")
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    places = formulas.get(sheet.name, [])
    # calamine's rectangle ends at the last value, and so before any formulas that have none.
    height, width = (max(sizes) + 1 for sizes in zip(sheet.end or (0, 0), *places, strict=True))
    values = [row + [None] * (width - len(row)) for row in values + [[]] * (height - len(values))]
    rows = [["" if isinstance(cell, CellError) else spell(whole(cell)) for cell in row] for row in values]
    results = {(row, column): values[row][column] for row, column in places}
    no_result = (None, 0) if stores_zeros and not any(results.values()) else (None,)
    uncalculated = [place for place, result in results.items() if result in no_result]
    for row, column in uncalculated:
        rows[row][column] = "0"  # so that a row of totals is known as one
    columns, left_out = find_table(rows, "row", gaps)
    check_header([cells.header for cells in columns.values()])
    for position, cells in columns.items():
        stored = {line: values[line - 1][position] for line in cells.lines}
        errors = [_address(line - 1, position) for line, cell in stored.items() if isinstance(cell, CellError)]
        if errors:
            left_out.append(f"Spreadsheet errors such as #DIV/0! count as missing values: {listing(errors, 3)}.")
        unknown = [_address(row, at) for row, at in uncalculated if at == position and row + 1 in stored]
        refusal = unknown and InputError(
            f"Cell {unknown[0]} holds a formula that was never calculated.",
            "Open the file in a spreadsheet program and save it again.",
        )
        fractions = any(isinstance(whole(cell), float) for cell in stored.values())
        columns[position] = replace(cells, stored_as_numbers=fractions, refusal=refusal or None)
    return Sheet(list(columns.values()), notes + left_out, opens_in_a_spreadsheet=True)


def _survey(path: Path) -> tuple[dict[str, list[tuple[int, int]]], bool, list[str]]:
    """Where each sheet has formulas, whether 0 may stand for no result, and a note if that cannot be told.

    calamine shows no formulas, and allocates a sheet's whole rectangle, however far off one value is. openpyxl streams.
    """
    from openpyxl import load_workbook

    if is_zipfile(path):
        with ZipFile(path) as archive:
            limits.check_archive(archive)
    formulas: dict[str, list[tuple[int, int]]] = {}
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            path.open("rb") as file,
            closing(load_workbook(file, read_only=True, keep_links=False)) as book,
        ):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # The stated size also covers cells that are merely formatted.
                formulas[sheet.title], height, width = [], 0, 0
                for row in filter(None, sheet.iter_rows()):
                    if filled := [cell for cell in row if cell.value is not None]:
                        formulas[sheet.title] += [(c.row - 1, c.column - 1) for c in filled if c.data_type == "f"]
                        height, width = filled[-1].row, max(width, filled[-1].column)
                limits.check_cells(height, width, limits.MAX_SHEET_CELLS)
            return formulas, book.calculation is not None and book.calculation.calcId == _UNCALCULATED_ID, []
    except InputError as error:
        stray = f"Values reach {_address(height - 1, width - 1)}: delete any that are not the table's."
        raise InputError(error.cause, f"{error.cure} {stray}") from error
    except Exception:  # calamine opens more: xls, xlsb, ods, and files with faulty styles.
        return {}, False, ["This workbook's formulas cannot be checked. One with no stored result counts as missing."]


def _address(row: int, column: int) -> str:
    from openpyxl.utils import get_column_letter

    return f"{get_column_letter(column + 1)}{row + 1}"


# JSON


def _json(text: str) -> Sheet:
    """JSON Lines, one object, or an array of objects."""
    columns: dict[str, dict[int, Any]] = {}
    names: dict[str, str] = {}
    first_spelling: dict[str, str] = {}
    count = 0
    for count, record in enumerate(_json_records(text), 1):
        if not isinstance(record, dict):
            raise InputError(f"Record {count} is not a JSON object.", 'Write each row as {"column": value, ...}.')
        for key, value in record.items():
            if key not in names:
                # Another spelling of a key is the same column, unless one record has both.
                earlier = first_spelling.setdefault(fold(key), key)
                names[key] = key if earlier in record else earlier
                limits.check_columns(len(first_spelling))
            columns.setdefault(names[key], {})[count] = value
    if not columns:
        raise InputError("The file holds no rows.")
    limits.check_cells(count, len(columns), limits.MAX_SHEET_CELLS)
    lines, found = pd.RangeIndex(1, count + 1, name="record"), []
    for name, values in columns.items():
        kinds, written = set(map(type, values.values())), pa.array(map(spell, map(values.get, lines)), pa.string())
        refusal = _nested(name) if kinds & {dict, list} else None
        found.append(Cells(name, lines, written, stored_as_numbers=float in kinds, refusal=refusal))
    return Sheet(found)


def _json_records(text: str) -> Iterator[Any]:
    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = {key: None if value != value else value for key, value in pairs}
        if len(record) < len(pairs):
            raise named_twice(*Counter(key for key, _ in pairs).most_common(1)[0])
        return record

    decoder, visible, position = json.JSONDecoder(object_pairs_hook=distinct), re.compile(r"\S"), 0
    while start := visible.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise InputError(f"Line {error.lineno}, character {error.colno} is not valid JSON: {error.msg}.") from error
        yield from value if isinstance(value, list) else [value]


def named_twice(name: str, count: int) -> InputError:
    return InputError(f"{count} columns are named {name!r}.", "The header must give each a name of its own.")


def _nested(name: str) -> InputError:
    return InputError(f"Column {name!r} is nested.", "Give each row plain values.")


# Formats that state their types


def _parquet(path: Path, check_header: HeaderCheck) -> Sheet:
    # Spark's INT96 times are read as nanoseconds by default, which wrap round after the year 2262.
    with parquet.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
        limits.check_cells(file.metadata.num_rows, file.metadata.num_columns, limits.MAX_PARQUET_CELLS)
        names = file.schema_arrow.names
        if len(set(names)) < len(names):
            raise named_twice(*Counter(names).most_common(1)[0])
        check_header([name for name in names if not name.startswith("__index_level_")])
        table = file.read()
    frame = table.to_pandas(date_as_object=False)
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True).rename(columns=str)
    columns = _typed(frame)
    for name in set(names) & set(frame):
        stored, values = table[name], frame[name]
        if pa.types.is_nested(stored.type):
            columns[name] = replace(columns[name].respelt(map(spell, stored.to_pylist())), refusal=_nested(name))
        elif pa.types.is_decimal(stored.type) or (pa.types.is_integer(stored.type) and values.dtype.kind == "f"):
            columns[name] = replace(columns[name], typed=_without_lost_digits(stored, values.astype(float)))
    return Sheet(list(columns.values()))


def _without_lost_digits(stored: pa.ChunkedArray, floats: pd.Series) -> pd.Series:
    """Whole numbers with blanks, and decimals, become floats, unless they are too long for them."""
    if not (floats.abs() >= LARGEST_EXACT_INTEGER).any():
        return floats
    if pa.types.is_integer(stored.type):
        return pd.Series(stored.to_pylist(), dtype="UInt64" if stored.type == pa.uint64() else "Int64")
    return floats if stored.type.scale else stored.cast(pa.string()).to_pandas()


def _statistical(path: Path, suffix: str, encoding: str | None) -> Sheet:
    """SPSS, Stata and SAS. Their libraries make blanks of the codes that the file declares as missing."""

    def read(labels: bool) -> pd.DataFrame:
        if suffix == ".dta":
            return pd.read_stata(path, convert_categoricals=labels)
        if suffix in (".sav", ".zsav"):
            return pd.read_spss(path, convert_categoricals=labels)
        if suffix == ".sas7bdat":
            return pd.read_sas(path, encoding=encoding or "infer")
        from pyreadstat import read_xport  # pandas reads only version 5, and its 0 as 5.4e-79.

        return read_xport(str(path), encoding=encoding)[0]

    try:
        frame = labelled = read(labels=False)
    except ImportError as error:
        raise InputError(f"A {suffix} file needs pyreadstat.", "Run pip install 'elsewise[spss]'.") from error
    except Exception as error:  # Each library fails in its own way.
        raise InputError(f"This is not a readable {suffix} file ({error}).", "Save it again.") from error
    notes = []
    try:
        labelled = frame if suffix in (".sas7bdat", ".xpt") else read(labels=True)
    except ValueError:
        notes.append("Two codes share a value label, so all codes were read as numbers.")
    columns = _typed(frame.apply(_as_meant))
    for name, cells in columns.items():
        if not isinstance(labelled[name].dtype, pd.CategoricalDtype):
            continue
        codes, labels = _as_meant(frame[name]), _as_meant(labelled[name].astype(object))
        named = labels.map(lambda label: isinstance(label, str)).astype(bool)
        if named.any() and named.equals(codes.notna()):
            columns[name] = replace(cells, written=spelt(codes), typed=labels, stored_as_numbers=False)
        elif named.any():  # An amount, with a label for a code such as 99.
            pairs = dict(zip(codes[named], labels[named], strict=True))
            remark = ", ".join(f"{whole(code)} stands for {label!r}" for code, label in islice(pairs.items(), 4))
            columns[name] = replace(cells, remark=remark)
    return Sheet(list(columns.values()), notes)


def _arff(stream: Any) -> Sheet:
    from scipy.io import arff

    try:
        records, about = arff.loadarff(stream)
    except (OSError, ValueError, LookupError, NotImplementedError, StopIteration, csv.Error) as error:
        raise InputError(
            f"SciPy cannot read this ARFF file ({str(error) or 'it has no @data'}).",
            "It takes no string attributes, sparse rows or categories outside ASCII. Save the table as CSV.",
        ) from error
    frame = pd.DataFrame(records)
    columns = _typed(frame.apply(_as_meant))
    for name, kind in zip(about.names(), about.types(), strict=True):
        if kind == "nominal":
            text = frame[name].str.decode("ascii").replace("?", "")
            columns[name] = replace(columns[name], written=spelt(text), typed=_as_meant(text))
    return Sheet(list(columns.values()))


def _as_meant(values: pd.Series) -> pd.Series:
    """These formats store whole numbers as floats, and missing text as empty text."""
    if values.dtype.kind == "O":
        return values.mask(values == "")
    is_whole = values.dtype.kind == "f" and ((values % 1 == 0) & (values.abs() < LARGEST_EXACT_INTEGER)).all()
    return values.astype("int64") if is_whole or values.dtype.kind == "i" else values


def _typed(frame: pd.DataFrame) -> dict[str, Cells]:
    if frame.empty:
        raise InputError("The file holds no rows.")
    limits.check_cells(len(frame), frame.shape[1], limits.MAX_PARQUET_CELLS)
    lines = pd.RangeIndex(1, len(frame) + 1, name="row")
    return {
        name: Cells(name, lines, typed=frame[name], stored_as_numbers=frame[name].dtype.kind == "f") for name in frame
    }
