"""CSV and its relatives, split into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from elsewise.core.errors import InputError
from elsewise.io import limits
from elsewise.io.tables.grid import HEAD_ROWS, Cells, Grid, find_header, used_width

# On a tie the earlier one wins: commas also turn up inside numbers and names.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_BATCH_ROWS = 10_000
_SAMPLE_CHARACTERS = 5_000_000  # on which each separator is tried
# The columns, each record's last line in the text, and how many records, empty ones too, it lies below the header.
Body = tuple[list[pa.Array], np.ndarray, np.ndarray]


def split(text: str, gaps: bool) -> Grid:
    separator, head, position, declared = _layout(text)
    limits.check_columns(max(len(row) for _, row in head))
    header_line, header = head[position]
    # The fast reader cannot tell a row of empty cells from an empty line.
    body = None if gaps else _regular_body(text, separator, header_line, len(header))
    columns, lines, below_header = body or _irregular_body(text, separator, header_line, header, gaps)
    notes = [] if separator == "," else [f"Columns are separated by {SEPARATORS.get(separator, repr(separator))}."]
    if any(used_width(row) for _, row in head[:position]):
        notes.append(f"The header is on line {header_line}; what stands above it was left out.")
    cells = [Cells(name, column, lines) for name, column in zip(header, columns, strict=True)]
    return Grid(cells, notes, separator, below_header + position + 1 - declared)


def header_names(start: str) -> list[str]:
    """The header of a file that begins with the whole lines `start`."""
    _, head, position, _ = _layout(start)
    return head[position][1]


def _layout(text: str) -> tuple[str, list[tuple[int, list[str]]], int, bool]:
    """The separator, the first records, the header's position among them, and whether a line declares the separator."""
    declared = re.match(r'"?sep=([^\w"\r\n])"?[\r\n]', text)  # Excel's own way to say it, in a line that it hides.
    separator = declared[1] if declared else max(SEPARATORS, key=lambda candidate: _fit(text, candidate))
    head = list(islice(_records(text, separator), HEAD_ROWS))
    position = find_header([[] if declared and line == 1 else row for line, row in head])
    return separator, head, position, bool(declared)


def _has_space_before_quote(text: str, separator: str) -> bool:
    return ' "' in text and re.search(rf'(?:^|[\r\n{re.escape(separator)}]) +"', text) is not None


def _records(text: str, separator: str, *, strict_after: float = np.inf) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of its last line."""
    pending: list[str] = []

    def lines() -> Iterator[str]:
        for line in _LINE.finditer(text):
            pending.append(line[0])
            yield line[0]

    # Otherwise a cell's spaces stay, since a model may know its categories with them.
    skip_spaces = _has_space_before_quote(text, separator)
    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=skip_spaces)
    try:
        for row in reader:
            # An unclosed quote swallows the lines after it. Strict mode tells, but would also refuse `"a" ,b`.
            if len(pending) > 1 and reader.line_num > strict_after:
                list(csv.reader(pending, delimiter=separator, skipinitialspace=skip_spaces, strict=True))
            pending.clear()
            yield reader.line_num, row
    except csv.Error as error:
        raise InputError(
            f"Line {reader.line_num - len(pending) + 1} has an unclosed quote or an overlong cell ({error}).",
            'Close the quote, and write a quote inside text as "".',
        ) from error


def _fit(text: str, separator: str) -> tuple[int, bool]:
    """How well a separator explains the first rows: how many it splits, and how many into equally many cells."""
    try:
        rows = [row for _, row in islice(_records(text[:_SAMPLE_CHARACTERS], separator), HEAD_ROWS) if len(row) > 1]
    except InputError:
        rows = []
    if not rows:
        return 0, separator == ","
    # Quotes left at a cell's edge show that the cut went through quoted text.
    whole = [row for row in rows if not any(cell.endswith('"') and cell.count('"') % 2 for cell in row)]
    return len(rows) + len(whole) + max(Counter(map(len, rows)).values()), False


def _regular_body(text: str, separator: str, skip: int, width: int) -> Body | None:
    """The cells by Arrow's fast reader, if each line is one full record."""
    start = next(islice(_LINE.finditer(text), skip - 1, None)).end()
    if _has_space_before_quote(text, separator):
        return None
    names = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text[start:].encode()),
            arrow_csv.ReadOptions(column_names=names, block_size=1 << 24),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != text.count("\n", start) + (not text.endswith("\n")):
        return None
    below_header = np.arange(table.num_rows) + 1
    return [column.combine_chunks() for column in table.columns], below_header + skip, below_header


def _irregular_body(text: str, separator: str, skip: int, header: list[str], gaps: bool) -> Body:
    width, named = len(header), used_width(header)
    lines: list[int] = []
    below_header: list[int] = []

    def rows() -> Iterator[list[str]]:
        body = ((line, row) for line, row in _records(text, separator, strict_after=skip) if line > skip)
        for count, (line, row) in enumerate(body, 1):
            used = used_width(row)
            if not (used or (gaps and len(row) >= named)):
                continue
            if len(row) < named or used > width:
                raise InputError(
                    f"Line {line} has {len(row)} cells, but the header on line {skip} has {named}.",
                    f"Add what is missing, remove a remark, or put quotes around values that hold {separator!r}.",
                )
            lines.append(line)
            below_header.append(count)
            yield row[:width] + [""] * (width - len(row))

    chunks: list[list[pa.Array]] = [[] for _ in header]
    remaining = rows()
    while batch := list(islice(remaining, _BATCH_ROWS)):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    columns = [pa.chunked_array(column, pa.string()).combine_chunks() for column in chunks]
    return columns, np.array(lines, dtype=int), np.array(below_header, dtype=int)
