"""Numbers as people write them: either decimal mark, grouped thousands, a currency sign, a mark for no value."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from elsewise.core.column import LARGEST_EXACT_INTEGER
from elsewise.core.errors import InputError
from elsewise.io.tables.grid import Cells

_MISSING = ("", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "-", "--", "–", "—", ".")
_CURRENCIES = "$€£¥₹"
_AS_TEXT = "If the column holds categories, say so with --text COLUMN."
# With more different numbers than this, a column is a measurement and not a list of options such as 1, 2, "3+".
_MOST_OPTIONS = 12


def _pattern(decimal: str) -> str:
    group = "," if decimal == "." else "."
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"  # Also 1,00,000.
    return rf"^[+-]?(?:(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity))$"


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def without_missing(text: pa.Array) -> pa.Array:
    """The same cells, with null for each way to write "no value"."""
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(_MISSING)), None, text)


@dataclass
class Numerals:
    """A column of numbers, still as text, and the decimal marks under which all of it can be read."""

    cells: Cells
    text: pa.Array
    marks: str
    remark: str = ""

    def read(self, decimal: str | None, separator: str | None) -> tuple[pd.Series, str]:
        """The values and a remark on how they were read. `decimal` settles a column that fits either mark."""
        mark = self.marks if len(self.marks) == 1 else decimal or self._only_sensible_mark(separator)
        text, remarks = self.text, [self.remark]
        for sign in ("," if mark == "." else ".", " ", "'", "’"):
            if _holds(text, sign):
                text = pc.replace_substring(text, sign, "")
                remarks.append(f"{sign!r} between thousands")
        if _holds(text, ","):
            text = pc.replace_substring(text, ",", ".")
            remarks.append("decimal comma")
        text = pc.ascii_ltrim(text, "+")
        whole = pc.all(pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))).as_py()
        numbers = pd.Series(text.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True))
        if whole and (numbers.abs() >= LARGEST_EXACT_INTEGER).any():  # A float would lose digits.
            numbers = _long_numbers(text, numbers)
        elif whole and not text.null_count:
            numbers = numbers.astype(np.int64)
        return numbers, ", ".join(filter(None, remarks))

    def _only_sensible_mark(self, separator: str | None) -> str:
        if not (_holds(self.text, ".") or _holds(self.text, ",")):
            return "."
        # Among commas the point is the standard. 951 beside 1.169 speaks against it, and beside "1,169" for it.
        if separator == "," and matches(self.text, r"^-?\d{3}$").any() == _holds(self.text, ","):
            return "."
        raise InputError(
            f"{self.cells.at(int(matches(self.text, '[.,]').argmax()))}, where the mark could set off either decimals "
            "or thousands.",
            "Give the decimal mark with --decimal . or --decimal , or save the numbers in another way.",
        )


def _long_numbers(text: pa.Array, floats: pd.Series) -> pd.Series:
    for kind, dtype in ((pa.int64(), "Int64"), (pa.uint64(), "UInt64")):
        with suppress(pa.ArrowInvalid):
            return pd.Series(text.cast(kind).to_pylist(), dtype=dtype if text.null_count else dtype.lower())
    return floats


def _holds(text: pa.Array, sign: str) -> bool:
    return bool(pc.any(pc.match_substring(text, sign)).as_py())


def find_numerals(cells: Cells, *, required: bool = False) -> Numerals | None:
    """The column as numbers, or None if it is text. Numbers with a few words among them are an error."""
    text, remark = without_missing(cells.text), ""
    present = text.is_valid().to_numpy(zero_copy_only=False)
    if not present.any():
        blank = pc.all(pc.equal(cells.text, "")).as_py()
        return Numerals(cells, text, ".,") if required or blank else None
    if pc.all(pc.ascii_is_decimal(text)).as_py():
        return Numerals(cells, text, ".,") if required or not is_code(text) else None
    if not required and not matches(text.unique() if _repeats(text) else text, r"^[^\pL]*(\p{Nd}|(?i:inf))").any():
        return None
    fits = {".": matches(text, _pattern("."))}
    if not fits["."][present].all():
        text, remark = _plain_signs(text)
        fits = {".": matches(text, _pattern("."))}
    # One value such as 0.5 rules out the decimal comma, which spares most columns the second pass.
    settled = fits["."][present].all() and not matches(text[:100], _pattern(","))[present[:100]].all()
    if not settled and not cells.stored_as_numbers:
        fits[","] = matches(text, _pattern(","))
    marks = "".join(mark for mark, fit in fits.items() if fit[present].all())
    if marks:
        return Numerals(cells, text, marks, remark) if required or _holds(text, ".") or not is_code(text) else None
    fit = max(fits.values(), key=np.count_nonzero)
    stray = present & ~fit
    place = cells.at(int(stray.argmax()))
    if np.logical_or.reduce(list(fits.values()))[present].all():
        raise InputError(
            f"{place}, but other numbers there use another decimal mark.", f"Use one throughout. {_AS_TEXT}"
        )
    cure = "Write a plain number, or leave the cell empty."
    if stray[0] and not any(map(str.isdigit, text[0].as_py())):
        cure += " If that row holds units, or is the header below a title, leave only one row of names."
    if required:
        raise InputError(f"{place}, but the data has numbers in that column.", cure)
    if _meant_as_numbers(text, fit, stray):
        raise InputError(f"{place}, but the column otherwise holds numbers.", f"{cure} {_AS_TEXT}")
    if _has_one_unit(text):
        raise InputError(f"{place}, a number with a unit.", f"Move the unit into the header. {_AS_TEXT}")
    return None


def _repeats(text: pa.Array) -> bool:
    return len(text[:1000].unique()) < 500


def is_code(text: pa.Array) -> bool:
    """Digits that a number would not keep: leading zeros, or more of them than a float holds."""
    return bool(matches(text, r"^(0\d+|-?\d{16,})$").any())


def _plain_signs(text: pa.Array) -> tuple[pa.Array, str]:
    """Rewrite typographic digits, spaces and minus signs, accountants' negatives, and one currency's sign."""
    remark = ""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        plain = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
        text = pc.if_else(matches(text, r"\p{No}"), text, plain)  # 10² is not 102.
    currencies = [sign for sign in _CURRENCIES if _holds(text, sign)]
    if len(currencies) == 1:
        text, remark = pc.replace_substring_regex(text, f" ?[{currencies[0]}] ?", ""), f"without {currencies[0]}"
    return pc.replace_substring_regex(text, r"^(?:\(([\d.,' ]+)\)|([\d.,' ]+)-)$", r"-\1\2"), remark


def _meant_as_numbers(text: pa.Array, fit: np.ndarray, stray: np.ndarray) -> bool:
    numbers, words = text.filter(fit), text.filter(stray)
    if not len(numbers) or is_code(numbers):
        return False
    if len(words) <= max(1, len(numbers) // 50):
        return len(numbers) > 1
    many_codes = len(words.unique()) > _MOST_OPTIONS and len(words) > len(numbers) / 10
    return len(numbers.unique()) > _MOST_OPTIONS and not many_codes


def _has_one_unit(text: pa.Array) -> bool:
    distinct = text.drop_null().unique()
    if len(distinct) <= _MOST_OPTIONS or not matches(distinct, r"^[+-]?\d[\d.,]* ?[\pL%°/²³]{1,12}$").all():
        return False
    return len(pc.replace_substring_regex(distinct, r"^[-+\d., ]+", "").unique()) == 1
