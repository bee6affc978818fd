"""A file's cells as text, and where in them the table starts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from elsewise.core.errors import InputError
from elsewise.io.writing import unescape

HEAD_ROWS = 200  # in which the header and the separator are looked for
NUMBER_LIKE = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)


@dataclass(frozen=True)
class Written:
    """A column's name and cells exactly as the file has them."""

    name: str
    text: pa.Array


@dataclass
class Cells:
    """One column as text. A blank cell is the empty string."""

    name: str
    text: pa.Array
    lines: np.ndarray
    unit: str = "line"
    stored_as_numbers: bool = False  # The format itself holds fractions, so that their point is beyond doubt.
    written: Written | None = None

    def at(self, position: int) -> str:
        """A cell's place and content, to start a message."""
        return f"Column {self.name!r}, {self.unit} {self.lines[position]}, holds {self.text[position].as_py()[:60]!r}"


@dataclass
class Grid:
    columns: list[Cells]
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    sheet_rows: np.ndarray | None = None  # where a spreadsheet shows each record, counting from 1


def clean(text: str) -> str:
    """Text as it was meant: accents composed, and our own guard against formulas undone."""
    return unicodedata.normalize("NFC", unescape(text.strip()))


def used_width(row: Sequence[str]) -> int:
    return next((position for position in range(len(row), 0, -1) if row[position - 1].strip()), 0)


def find_header(head: Sequence[Sequence[str]]) -> int:
    """The position of the header among a file's first rows, below any title, remarks and empty rows."""
    rows = {position: [cell.strip() for cell in row] for position, row in enumerate(head) if used_width(row)}
    if not rows:
        raise InputError("The file is empty.", "It needs a header and at least one row.")
    filled = {position: sum(map(bool, row)) for position, row in rows.items()}
    # The later rows are data, even below a long preamble; a short file has only its widest row to go by.
    counts = Counter(list(filled.values())[len(filled) // 2 :])
    usual = max(counts, key=lambda count: (counts[count], count))
    if len(rows) <= 3:
        usual = max(usual, sorted(filled.values())[len(rows) // 2])
    plausible = [position for position in rows if 2 * filled[position] > usual]
    first = plausible[0]
    if filled[first] >= usual and not rows[first][0].startswith("# "):
        return first
    # A row with gaps is a remark if a row of names follows it, and otherwise a header that lacks a name.
    for position in plausible[1:20]:
        if filled[position] >= usual:
            below = [row for later, row in rows.items() if later > position]
            return position if below and _only_names(rows[position], below) else first
    return first


def _only_names(row: list[str], below: list[list[str]]) -> bool:
    recurs = any(name and name == cell for other in below for name, cell in zip(row, other, strict=False))
    return not recurs and not any(NUMBER_LIKE.fullmatch(name) for name in row)


def tidy(grid: Grid, gaps: bool) -> None:
    """Drop stray spaces, empty rows and nameless empty columns; refuse what cannot be a table of named columns.

    With `gaps`, empty rows stay.
    """
    kept, any_filled = [], np.zeros(len(grid.columns[0].lines), dtype=bool)
    for position, cells in enumerate(grid.columns):
        cells.written = Written(cells.name, cells.text)
        cells.name, cells.text = clean(cells.name), pc.utf8_trim_whitespace(cells.text)
        filled = pc.not_equal(cells.text, "").to_numpy(zero_copy_only=False)
        if not cells.name and filled.any():
            if position or not _is_row_index(cells.text.filter(filled)):
                raise InputError(
                    f"Column {position + 1} has no name, but {cells.unit} {cells.lines[filled.argmax()]} has a value "
                    "there.",
                    "Name the column in the header, or remove it.",
                )
            grid.notes.append("Left out the first column, which holds row numbers and has no name.")
        elif cells.name:
            kept.append(cells)
            any_filled |= filled
    empty = ~any_filled
    # Files that were joined end to end repeat their header. Under the names 0, 1, ... such a row is a record.
    if len(kept) > 1 and not all(NUMBER_LIKE.fullmatch(cells.name) for cells in kept):
        any_filled &= ~_in_all_columns(kept, lambda cells: pc.equal(cells.text, cells.name))
    if len(kept) > 1:  # A line of dashes under the header is a rule, or says that there are no units.
        any_filled &= ~_in_all_columns(kept, lambda cells: pc.equal(pc.utf8_trim(cells.text, "-–—=_"), ""))
    any_filled |= empty & gaps
    if not kept or not (gaps or any_filled.any()):
        raise InputError("There are no rows below the header.")
    check_distinct([cells.name for cells in kept])
    if not any_filled.all():
        lines = kept[0].lines[any_filled]
        for cells in kept:
            cells.text, cells.lines = cells.text.filter(any_filled), lines
            cells.written = cells.written and Written(cells.written.name, cells.written.text.filter(any_filled))
    grid.columns, grid.sheet_rows = kept, None if grid.sheet_rows is None else grid.sheet_rows[any_filled]


def _in_all_columns(columns: list[Cells], test: Callable[[Cells], pa.Array]) -> np.ndarray:
    return reduce(pc.and_, map(test, columns)).to_numpy(zero_copy_only=False)


def _is_row_index(text: pa.Array) -> bool:
    return pc.all(pc.ascii_is_decimal(text)).as_py() and len(text.unique()) == len(text)


def check_distinct(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}.", "The header must give each a name of its own.")


def check_last_row(columns: list[Cells]) -> None:
    """A spreadsheet's closing row of sums, or a footnote, would pass for one more, very unusual, record."""
    last = [cells for cells in columns if cells.text[-1].as_py()]
    if not last:
        return
    label, *others = last
    word = label.text[-1].as_py()
    sums = others and all(NUMBER_LIKE.fullmatch(cells.text[-1].as_py()) for cells in others)
    if len(label.text) < 3 or pc.sum(pc.equal(label.text, word)).as_py() > 1:
        return
    if sums and _TOTAL.fullmatch(word):
        raise InputError(f"{label.at(-1)}: this looks like a row of totals.", "Remove it.")
    if not others and label is columns[0] and len(columns) > 2 and " " in word:
        raise InputError(f"{label.at(-1)} and nothing follows: this looks like a footnote.", "Remove it.")
