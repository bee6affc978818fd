"""A file's columns, as they are before any value is read."""

import datetime
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from elsewise.core.errors import InputError
from elsewise.core.writing import unescape
from elsewise.data.column import LARGEST_EXACT_INTEGER

_MISSING = ("", "?", "na", "n/a", "n.a.", "<na>", "nan", "null", "none", "-", "--", "–", "—", ".")
_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")


@dataclass(frozen=True)
class Cells:
    """One column. `header` and `written` are exactly as the file has them, and a blank cell is the empty string."""

    header: str
    lines: pd.Index  # where a spreadsheet shows each cell; its name is the word for that, such as "row"
    written: pa.Array = None  # of a typed column, the codes of its value labels if it has any
    typed: pd.Series | None = None  # the values, where the format states their type
    stored_as_numbers: bool = False  # The format itself holds fractions, so that their point is beyond doubt.
    refusal: InputError | None = None  # why the column cannot be used
    remark: str = ""

    @property
    def name(self) -> str:
        return clean(self.header)

    @cached_property
    def text(self) -> pa.Array:
        """Without stray spaces."""
        return pc.utf8_trim_whitespace(self.written if self.typed is None else spelt(self.typed))

    def respelt(self, text: Iterable[str]) -> "Cells":
        return replace(self, written=pa.array(text, pa.string()), typed=None)

    def at(self, where: np.ndarray) -> str:
        """The place and content of the first cell in a mask, to start a message."""
        first = int(where.argmax())
        return f"Column {self.name!r}, {self.lines.name} {self.lines[first]}, holds {self.text[first].as_py()[:60]!r}"


@dataclass(frozen=True)
class Sheet:
    """A file's columns, and sentences on what was decided about the whole file."""

    columns: list[Cells]
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    opens_in_a_spreadsheet: bool = False


def clean(text: str) -> str:
    """Text as it was meant: accents composed, and our own guard against formulas undone."""
    return unicodedata.normalize("NFC", unescape(text.strip()))


def spell(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return "" if value is None else str(value)


def whole(value: Any) -> Any:
    """Workbooks and columns with blanks hold whole numbers as floats."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < LARGEST_EXACT_INTEGER
    return int(value) if is_whole else value


def spelt(column: pd.Series) -> pa.Array:
    """A typed column as text, so that it can be read again as another kind."""
    values = column.astype(object).where(column.notna(), None).tolist()
    if column.hasnans and not any(isinstance(whole(value), float) for value in values):
        values = list(map(whole, values))
    return pa.array(map(spell, values), pa.string())


def mask(truth: pa.Array) -> np.ndarray:
    return truth.fill_null(False).to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return mask(pc.match_substring_regex(text, pattern))


def without_missing(text: pa.Array) -> pa.Array:
    """The same cells, with null for each way to write "no value"."""
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(_MISSING + _SPREADSHEET_ERRORS)), None, text)
