"""Where the table lies among the rows of a text file or a worksheet: below any title, and above totals and notes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from elsewise.cli.tables import limits
from elsewise.cli.tables.cells import Cells, mask, without_missing
from elsewise.cli.tables.numerals import find_numerals
from elsewise.core.errors import InputError, listing

EDGE_ROWS = 200  # at each end of a file, in which titles and footnotes are looked for
_NUMBER = re.compile(r"[+\-−($€£¥₹]*[.,]?\d[\d.,\s']*([eE][+-]?\d+)?[%)$€£¥₹]?")
_TOTAL = re.compile(r"\b((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|average|mean)\b:?", re.IGNORECASE)
_FOOTNOTE = re.compile(r"[*†©#]+ ?\D|(?i:sources?|notes?):")
_BATCH_ROWS = 500  # More rows at once would keep the garbage collector busy.


def find_header(head: Sequence[Sequence[str]]) -> int:
    """The position of the header among a file's first rows."""
    limits.check_columns(max(map(len, head), default=0))
    rows = {position: [cell.strip() for cell in row] for position, row in enumerate(head) if "".join(row).strip()}
    if not rows:
        raise InputError("The file is empty.", "It needs a header and at least one row.")
    filled = {position: sum(map(bool, row)) for position, row in rows.items()}
    # Most cells are in the table's rows, even below a long preamble.
    usual = max((count * often, count) for count, often in Counter(filled.values()).items())[1]
    first, *later = (position for position in rows if 2 * filled[position] > usual)
    if filled[first] >= usual and not rows[first][0].startswith("# "):
        return first
    # A row with gaps is a remark if a row of names follows it, and otherwise a header that lacks a name.
    full = next((position for position in later[:20] if filled[position] >= usual), first)
    below = [row for position, row in rows.items() if position > full]
    recurs = any(name and name == cell for row in below for name, cell in zip(rows[full], row, strict=False))
    return full if below and not recurs and not any(map(_NUMBER.fullmatch, rows[full])) else first


def find_table(rows: Iterable[Sequence[str]], unit: str, gaps: bool) -> tuple[dict[int, Cells], list[str]]:
    """The named columns by their position, and sentences on what was left out. `gaps` keeps rows of empty cells."""
    remaining = iter(rows)
    head = list(islice(remaining, EDGE_ROWS))
    top = find_header(head)
    header, batches = head[top], [pa.array(head[top + 1 :], pa.list_(pa.string()))]
    while batch := list(islice(remaining, _BATCH_ROWS)):
        batches.append(pa.array(batch, batches[0].type))
    body = _Body(pa.concat_arrays(batches), header, top + 2, unit)
    notes = []
    if "".join(map("".join, head[:top])).strip():
        notes.append(
            f"The header is {'on line' if unit == 'line' else 'in row'} {top + 1}; what stands above it was left out."
        )

    kept = np.flatnonzero(body.used)
    if footer := body.footer(kept, gaps):
        texts = [" ".join(body.filled(row).values())[:40] for row in kept[-footer:]]
        notes.append(f"Left out totals or notes from {unit} {kept[-footer] + top + 2} on: {listing(texts, 3)}.")
    is_record = (body.used > 0) | (gaps & (body.lengths >= body.named))
    is_record[kept[-footer] if footer else len(is_record) :] = False
    if (ragged := is_record & body.ragged).any():
        raise InputError(
            f"Line {ragged.argmax() + top + 2} has {body.lengths[ragged][0]} cells, but the header on line {top + 1} "
            f"has {body.named}.",
            "Add what is missing, remove a remark, or put quotes around values that hold the separator.",
        )
    records = body.without_dividers(np.flatnonzero(is_record), gaps)
    if not (gaps or len(records)):
        raise InputError("There are no rows below the header.")
    columns = {position: body.column(position, records) for position in range(len(header))}
    _check_has_header(list(columns.values()))
    for position, cells in columns.items():
        if cells.name or not (filled := mask(pc.not_equal(cells.text, ""))).any():
            continue
        numbers = cells.text.filter(filled)
        if position or not pc.all(pc.ascii_is_decimal(numbers)).as_py() or len(numbers.unique()) < len(numbers):
            raise InputError(
                f"Column {position + 1} has no name, but {unit} {cells.lines[filled][0]} has a value there.",
                "Name the column in the header, or remove it.",
            )
        notes.append("Left out the first column, which holds row numbers and has no name.")
    return {position: cells for position, cells in columns.items() if cells.name}, notes


class _Body:
    """The rows below the header, which may differ in length."""

    def __init__(self, rows: pa.ListArray, header: Sequence[str], first_line: int, unit: str) -> None:
        self.rows, self.header, self.first_line, self.unit = rows, header, first_line, unit
        self.named = max(position for position, name in enumerate(header, 1) if name.strip())
        offsets = rows.offsets.to_numpy()
        self.starts, self.lengths = offsets[:-1], np.diff(offsets)
        is_filled = mask(pc.not_equal(pc.utf8_trim_whitespace(rows.values), ""))
        so_far = np.append(np.int32(0), np.cumsum(is_filled, dtype=np.int32))
        self.used = np.diff(so_far[offsets])  # how many cells of each row are filled
        beyond = so_far[offsets[1:]] - so_far[self.starts + np.minimum(self.lengths, len(header))]
        self.ragged = (self.lengths < self.named) | (beyond > 0)

    def filled(self, row: int) -> dict[int, str]:
        """The cells that hold something, by position. A mark for no value counts only if there is nothing else."""
        text = pc.utf8_trim_whitespace(self.rows[row].values)
        known = without_missing(text)
        cells = text if known.null_count == len(known) else known
        return {position: cell for position, cell in enumerate(cells.to_pylist()) if cell}

    def column(self, position: int, rows: np.ndarray) -> Cells:
        text = self.rows.values.take(pa.array(self.starts[rows] + position, mask=self.lengths[rows] <= position))
        return Cells(self.header[position], pd.Index(rows + self.first_line, name=self.unit), text.fill_null(""))

    def without_dividers(self, rows: np.ndarray, gaps: bool) -> np.ndarray:
        """Files that were joined end to end repeat their header, and a line of dashes is a rule."""
        names = {position: name.strip() for position, name in enumerate(self.header) if name.strip()}
        if len(names) < 2:
            return rows
        # Under the names 0, 1, ... a row like the header is a record.
        repeats, rules = rows[: 0 if all(map(_NUMBER.fullmatch, names.values())) else None], rows[self.used[rows] > 0]
        for position, name in names.items():
            repeats = repeats[mask(pc.equal(self.column(position, repeats).text, name))]
            rules = rules[mask(pc.equal(pc.utf8_trim(self.column(position, rules).text, "-–—=_"), ""))]
        if gaps:  # A row with only its number is a gap, and no rule.
            rules = rules[[any(self.rows[row][position].as_py().strip() for position in names) for row in rules]]
        return rows[~np.isin(rows, np.append(repeats, rules))]

    def footer(self, rows: np.ndarray, gaps: bool) -> int:
        """How many of the last `rows` are totals or notes, which would pass for very unusual records."""
        count = 0
        for last in range(len(rows) - 1, max(len(rows) - EDGE_ROWS, 0), -1):
            row, above = rows[last], rows[:last]
            cells = self.filled(row)
            (start, label), *_ = cells.items()
            numbers = [position for position, cell in cells.items() if _NUMBER.fullmatch(cell)]
            is_label = start not in numbers and start < len(self.header)
            is_label = is_label and not mask(pc.equal(self.column(start, above).text, label)).any()
            has_gaps = self.used[row] < np.quantile(self.used[above[: last // 2 + 1]], 0.1)  # more than records have
            is_thin = is_label and start == 0 and self.used[row] <= self.named / 2 and not gaps
            is_total = 0 < len(numbers) == len(cells) - is_label and (
                _TOTAL.fullmatch(label)
                or (_TOTAL.search(label) and has_gaps and is_thin)
                or self._adds_up(row, above, numbers)
            )
            is_sentence = len(cells) == 1 and " " in label and self.named > 2
            is_apart, is_marked = above[-1] < row - 1, _FOOTNOTE.match(label)
            if is_label and self.ragged[row]:
                is_note = is_apart or is_marked or (len(cells) == 1 and not label.isalnum())
            elif is_thin or is_total:
                is_note = is_marked or is_sentence or (is_apart and has_gaps and self.named > 2)
            else:
                break
            # Any other such row is left out only if it follows totals or a note.
            count = len(rows) - last if is_total or is_note else count
        return count

    def _adds_up(self, row: int, above: np.ndarray, positions: list[int]) -> bool:
        """Whether most of the row's numbers are the sums of their columns, in whatever language it says so."""
        is_sum = []
        for position in [position for position in positions if position < len(self.header)][:3]:
            cells = self.column(position, np.append(above, row))
            with suppress(InputError):
                if numerals := find_numerals(cells):
                    numbers = numerals.read(".")[0].to_numpy(float, na_value=0)
                    values, last = numbers[:-1], numbers[-1]
                    is_sum.append(
                        np.count_nonzero(values) > 3 and abs(last) > 0 and abs(values.sum() / last - 1) < 1e-6
                    )
        return bool(2 * sum(is_sum) > len(is_sum))


def _check_has_header(columns: list[Cells]) -> None:
    """A first record passes for the header, but has numbers above numbers, and words that recur below it."""
    numbered, recurring = [], []
    for cells in columns:
        below = without_missing(cells.text[:EDGE_ROWS]).drop_null().to_pylist()
        if below and all(map(_NUMBER.fullmatch, below)):
            numbered += without_missing(pa.array([cells.name])).drop_null().to_pylist()
        elif cells.name in below:
            recurring.append(cells.name)
    if numbered:
        # Names may count up, as 0, 1, 2 or years do.
        whole = [int(name) for name in numbered if name.isdecimal()]
        counts = len(whole) == len(numbered) and (np.diff(whole) == 1).all() and (len(whole) > 1 or whole == [0])
        holds_values = all(map(_NUMBER.fullmatch, numbered)) and not counts
    else:
        holds_values = 2 * len(recurring) > max(len(columns), 2)
    if holds_values:
        raise InputError(
            f"The file has no header: its first row holds values ({listing(numbered or recurring, 3)}).",
            "Add a first row of column names.",
        )
