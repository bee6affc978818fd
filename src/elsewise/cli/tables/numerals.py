"""Numbers as people write them: either decimal mark, grouped thousands, and a percent or currency sign.

Arrow converts the digits. Where the marks may stand is checked here, because pandas' `thousands=` and Babel's
`parse_decimal` read 1,5 as 15, and Babel's strict mode refuses 1,00,000 and +1,250.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from babel.numbers import is_currency

from elsewise.cli.tables.cells import Cells, mask, matches, without_missing
from elsewise.core.errors import InputError, listing
from elsewise.data.column import LARGEST_EXACT_INTEGER

_AS_TEXT = "If the column holds categories, say so with --text COLUMN."
_SIGN = r"[A-Z]{0,2}\p{Sc}|%|\b[A-Z]{3}\b"
# With more different numbers than this, a column is a measurement and not a list of options such as 1, 2, "3+".
MOST_OPTIONS = 12


@dataclass
class Numerals:
    """A column of numbers, still as text, and the decimal marks under which all of it can be read."""

    cells: Cells
    text: pa.Array
    marks: str = ".,"
    sign: str = ""  # % or a currency, which `text` is without

    def read(self, decimal: str | None, separator: str | None = None) -> tuple[pd.Series, str]:
        """The values and a remark on how they were read. `decimal` settles a column that fits either mark."""
        mark = self.marks if len(self.marks) == 1 else decimal or self._only_sensible_mark(separator)
        text, remarks = self.text, [f"without {self.sign}"] * bool(self.sign)
        for group in ("," if mark == "." else ".", " ", "'", "’"):
            if _holds(text, group):
                text = pc.replace_substring(text, group, "")
                remarks.append(f"{group!r} between thousands")
        if _holds(text, ","):
            text = pc.replace_substring(text, ",", ".")
            remarks.append("decimal comma")
        if text.null_count and (words := set(self.cells.text.filter(text.is_null()).unique().to_pylist()) - {""}):
            remarks.append(f"{listing(sorted(words), 3)} for a blank")
        return _converted(pc.ascii_ltrim(text, "+")), ", ".join(remarks)

    def _only_sensible_mark(self, separator: str | None) -> str:
        if not (_holds(self.text, ".") or _holds(self.text, ",")):
            return "."
        # Among commas the point is the standard. 951 beside 1.169 speaks against it, and beside "1,169" for it.
        if separator == "," and matches(self.text, r"^-?\d{3}$").any() == _holds(self.text, ","):
            return "."
        raise InputError(
            f"{self.cells.at(matches(self.text, '[.,]'))}, where the mark could set off either decimals or thousands.",
            "Give the decimal mark with --decimal . or --decimal , or save the numbers in another way.",
        )


def find_numerals(cells: Cells, *, required: bool = False) -> Numerals | None:
    """The column as numbers, or None if it is text. Numbers with a few words among them are an error."""
    text, sign = without_missing(cells.text), ""
    present = mask(text.is_valid())
    if not present.any():
        return Numerals(cells, text) if required or pc.all(pc.equal(cells.text, "")).as_py() else None
    if pc.all(pc.ascii_is_decimal(text)).as_py():
        return Numerals(cells, text) if required or not _is_code(text) else None
    distinct = text.unique() if len(text[:1000].unique()) < 500 else text
    if not required and not matches(distinct, rf"^[^\pL]*({_SIGN})?[^\pL]*(\p{{Nd}}|(?i:inf))").any():
        return None
    fits = {".": _fits(text, ".")}
    if not fits["."].all():
        text, sign = _plain(cells, text, required)
        fits = {".": _fits(text, ".")}
    # One value such as 0.5 rules out the decimal comma, which spares most columns the second pass.
    if not cells.stored_as_numbers and (not fits["."].all() or _fits(text[:100], ",").all()):
        fits[","] = _fits(text, ",")
    if marks := "".join(mark for mark, fit in fits.items() if fit.all()):
        is_amount = required or sign or _holds(text, ".") or not _is_code(text)
        return Numerals(cells, text, marks, sign) if is_amount else None

    stray = ~max(fits.values(), key=np.count_nonzero)
    place, cure = cells.at(stray), "Write a plain number, or leave the cell empty."
    if np.logical_or.reduce(list(fits.values())).all():
        raise InputError(
            f"{place}, but other numbers there use another decimal mark.", f"Use one throughout. {_AS_TEXT}"
        )
    if stray[0] and not any(map(str.isdigit, text[0].as_py())):
        cure += " If that row holds units, or is the header below a title, leave only one row of names."
    if required:
        raise InputError(f"{place}, but the data has numbers in that column.", cure)
    numbers, words = text.filter(present & ~stray), text.filter(stray)
    if matches(words, r"^\d+[xX*#]+$|^[xX*#]+\d+$").any():  # Codes with masked digits, such as 104xx.
        return None
    if sign == "%" and len(numbers.unique()) <= MOST_OPTIONS:  # Options such as 5%, 10% and "other".
        return None
    if _meant_as_numbers(numbers, words):
        raise InputError(f"{place}, but the column otherwise holds numbers.", f"{cure} {_AS_TEXT}")
    if _has_one_unit(text.drop_null().unique()):
        raise InputError(f"{place}, a number with a unit.", f"Move the unit into the header. {_AS_TEXT}")
    return None


def _fits(text: pa.Array, decimal: str) -> np.ndarray:
    """Which cells are blank, or numbers under that decimal mark."""
    group = "," if decimal == "." else "."
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"  # Also 1,00,000.
    number = rf"^[+-]?(?:(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity))$"
    return matches(text.fill_null("0"), number)


def _plain(cells: Cells, text: pa.Array, required: bool) -> tuple[pa.Array, str]:
    """Without typographic digits, spaces and minus signs, accountants' negatives, and the one sign that is returned."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        plain = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
        text = pc.if_else(matches(text, r"\p{No}"), text, plain)  # 10² is not 102.
    found = pc.extract_regex(text, rf"^[-+(]*(?P<before>{_SIGN})?[-+(\d.,'’ ]+\)? ?(?P<after>{_SIGN})?[-)]?$")
    beside = pc.binary_join_element_wise(*found.flatten(), "")
    is_measured = required or len(text.unique()) > MOST_OPTIONS
    takes_codes = is_measured or matches(text, r"[.,]\d").any()  # TOP 10 is no amount in Tongan money.
    signs = [sign for sign in beside.unique().to_pylist() if sign]
    signs = [sign for sign in signs if not sign.isalpha() or (takes_codes and is_currency(sign))]
    # A plain 0.5 beside 50% may be the same share, or a hundredth of it.
    unsigned = mask(pc.equal(beside, "")) & matches(text, "[1-9]") & (signs == ["%"])
    if len(signs) == 1 and not unsigned.any():
        text = pc.utf8_trim_whitespace(pc.replace_substring_regex(text, rf" ?\Q{signs[0]}\E ?", ""))
    elif signs and found.null_count == text.null_count and is_measured:
        odd = unsigned if unsigned.any() else mask(pc.equal(beside, signs[1]))
        raise InputError(f"{cells.at(odd)}, but others there are in {signs[0]}.", f"Use one unit. {_AS_TEXT}")
    return pc.replace_substring_regex(text, r"^(?:\(([\d.,' ]+)\)|([\d.,' ]+)-)$", r"-\1\2"), "".join(signs[:1])


def _converted(text: pa.Array) -> pd.Series:
    floats = pd.Series(text.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True))
    # Whole numbers with blanks are floats, unless a float would lose digits.
    if not text.null_count or (floats.abs() >= LARGEST_EXACT_INTEGER).any():
        for kind, nullable in ((pa.int64(), pd.Int64Dtype()), (pa.uint64(), pd.UInt64Dtype())):
            with suppress(pa.ArrowInvalid):
                text[:100].cast(kind)  # A cast that fails is slow.
                return text.cast(kind).to_pandas(types_mapper={kind: nullable}.get if text.null_count else None).copy()
    return floats


def _holds(text: pa.Array, sign: str) -> bool:
    return bool(pc.any(pc.match_substring(text, sign)).as_py())


def _is_code(text: pa.Array) -> bool:
    """Digits that a number would not keep: leading zeros, or more of them than a float holds."""
    return bool(matches(text, r"^(0\d+|-?\d{16,})$").any())


def _meant_as_numbers(numbers: pa.Array, words: pa.Array) -> bool:
    if not len(numbers) or _is_code(numbers):
        return False
    if len(words) <= max(1, len(numbers) // 50):
        return len(numbers) > 1
    many_codes = len(words.unique()) > MOST_OPTIONS and len(words) > len(numbers) / 10
    return len(numbers.unique()) > MOST_OPTIONS and not many_codes


def _has_one_unit(distinct: pa.Array) -> bool:
    if len(distinct) <= MOST_OPTIONS or not matches(distinct, r"^[+-]?\d[\d.,]* ?[\pL%°/²³]{1,12}$").all():
        return False
    return len(pc.replace_substring_regex(distinct, r"^[-+\d., ]+", "").unique()) == 1
