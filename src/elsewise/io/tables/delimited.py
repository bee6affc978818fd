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


def split(text: str, gaps: bool) -> Grid:
    declared = re.match(r'"?sep=([^\w"\r\n])"?[\r\n]', text)  # Excel's own way to say it.
    separator = declared[1] if declared else max(SEPARATORS, key=lambda candidate: _fit(text, candidate))
    head = _head(text, separator)
    limits.check_columns(max((len(row) for _, row in head), default=0))
    position = find_header([[] if declared and line == 1 else row for line, row in head])
    header_line, header = head[position]
    # The fast reader cannot tell a row of empty cells from an empty line.
    body = None if gaps else _regular_body(text, separator, header_line, len(header))
    columns, lines = body or _irregular_body(text, separator, header_line, header, gaps)
    notes = [] if separator == "," else [f"Columns are separated by {SEPARATORS.get(separator, repr(separator))}."]
    if any(used_width(row) for _, row in head[:position]):
        notes.append(f"The header is on line {header_line}; what stands above it was left out.")
    return Grid([Cells(name, cells, lines) for name, cells in zip(header, columns, strict=True)], notes, separator)


def _records(text: str, separator: str, *, strict_after: float = np.inf) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of its last line."""
    pending: list[str] = []

    def lines() -> Iterator[str]:
        for line in _LINE.finditer(text):
            pending.append(line[0])
            yield line[0]

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            # An unclosed quote swallows the lines after it. Strict mode tells, but would also refuse `"a" ,b`.
            if len(pending) > 1 and reader.line_num > strict_after:
                list(csv.reader(pending, delimiter=separator, skipinitialspace=True, strict=True))
            pending.clear()
            yield reader.line_num, row
    except csv.Error as error:
        raise InputError(
            f"Line {reader.line_num - len(pending) + 1} has an unclosed quote or an overlong cell ({error}).",
            'Close the quote, and write a quote inside text as "".',
        ) from error


def _head(text: str, separator: str) -> list[tuple[int, list[str]]]:
    return list(islice(_records(text, separator), HEAD_ROWS))


def _fit(text: str, separator: str) -> tuple[int, bool]:
    """How well a separator explains the first rows: how many it splits, and how many into equally many cells."""
    try:
        rows = [row for _, row in islice(_records(text[:5_000_000], separator), HEAD_ROWS) if len(row) > 1]
    except InputError:
        rows = []
    if not rows:
        return 0, separator == ","
    # Quotes left at a cell's edge show that the cut went through quoted text.
    whole = [row for row in rows if not any(cell.endswith('"') and cell.count('"') % 2 for cell in row)]
    return len(rows) + len(whole) + max(Counter(map(len, rows)).values()), False


def _regular_body(text: str, separator: str, skip: int, width: int) -> tuple[list[pa.Array], np.ndarray] | None:
    """The cells by Arrow's fast reader, if each line is one full record."""
    start = next(islice(_LINE.finditer(text), skip - 1, None)).end()
    if text.find(f'{separator} "', start) >= 0 or text.startswith(' "', start):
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
    return [column.combine_chunks() for column in table.columns], np.arange(table.num_rows) + skip + 1


def _irregular_body(
    text: str, separator: str, skip: int, header: list[str], gaps: bool
) -> tuple[list[pa.Array], np.ndarray]:
    width, named = len(header), used_width(header)
    lines: list[int] = []

    def rows() -> Iterator[list[str]]:
        for line, row in _records(text, separator, strict_after=skip):
            used = used_width(row)
            if line <= skip or not (used or (gaps and len(row) >= named)):
                continue
            if len(row) < named or used > width:
                raise InputError(
                    f"Line {line} has {len(row)} cells, but the header on line {skip} has {named}.",
                    f"Add what is missing, remove a remark, or put quotes around values that hold {separator!r}.",
                )
            lines.append(line)
            yield row[:width] + [""] * (width - len(row))

    chunks: list[list[pa.Array]] = [[] for _ in header]
    remaining = rows()
    while batch := list(islice(remaining, _BATCH_ROWS)):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column, pa.string()).combine_chunks() for column in chunks], np.array(lines, dtype=int)
