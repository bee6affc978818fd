"""Dates in the spellings that people and spreadsheets use."""

from contextlib import suppress

import pandas as pd
import pyarrow as pa

from elsewise.cli.tables.cells import Cells, matches, without_missing
from elsewise.core.errors import InputError

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?\.?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(,?[T ]\d\d?:\d\d.*)?$"
)
_YEAR_LAST = r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4})"
_RECENT_SERIALS = (32_874, 51_136)  # the years 1990 to 2039
_OFFSET = r":\d\d(\.\d+)? ?(Z|[+-]\d\d(:?\d\d)?)$"


def holds_dates(text: pa.Array) -> bool:
    if not matches(text[:1000], _DATE).any() and without_missing(text[:1000]).null_count < len(text[:1000]):
        return False
    present = without_missing(text).drop_null()
    return len(present) > 0 and bool(matches(present, _DATE).mean() >= 0.9)


def _parse(text: pa.Array) -> pd.Series:
    """Instants in UTC. NaT where the century or the order of day and month is open, or where there is no date."""
    readable = matches(text, _DATE) & matches(text, r"^[^:]*\d{4}")
    spelt = pd.Series(text.to_pylist(), dtype=object).where(readable, "")
    parts = spelt.str.extract(_YEAR_LAST)
    first, second = parts[0].astype(float), parts[2].astype(float)
    # One date such as 31/01/2024 settles its column. Nobody puts the month first between points.
    day_first, month_first = (first > 12).any() or (parts[1] == ".").any(), (second > 12).any()
    if day_first == month_first:
        spelt = spelt.where(first.isna() | (first == second), "")
    spelt = spelt.str.replace(_YEAR_LAST, r"\4-\3-\1" if day_first else r"\4-\1-\3", regex=True)
    return pd.to_datetime(spelt, format="mixed", errors="coerce", utc=True)


def read_dates_like(cells: Cells, reference: pd.Series) -> pd.Series:
    """Text as real dates, which only a typed file gives the data."""
    cells = _without_serials(cells)
    zone, text = reference.dt.tz, without_missing(cells.text)
    dates = _parse(text)
    wrong = matches(text, ".") & (dates.isna() | (matches(text, _OFFSET) != (zone is not None)))
    if wrong.any():
        raise InputError(
            f"{cells.at(wrong.to_numpy())}, which is not one clear date of the data's kind.",
            f"Write it like {'2024-12-31 09:30+01:00' if zone else '2024-12-31'}.",
        )
    dates = dates.dt.tz_convert(zone)
    with suppress(pd.errors.OutOfBoundsDatetime):  # The year 9999 does not fit into nanoseconds.
        return dates.astype(reference.dtype)
    return dates


def _layouts(text: pa.Array) -> set[str]:
    """The spellings in use, such as 0000-0-0."""
    spelt = without_missing(text).drop_null().to_pandas()
    return set(spelt.str.replace(r"\b\d\d?\b|\d", "0", regex=True).str.replace("[A-Za-z]+", "a", regex=True))


def respell_like(cells: Cells, reference: pd.Series) -> Cells:
    """Where the data keeps dates as text, a model knows them by that spelling, so give it to the same days."""
    known = pa.array([str(value) for value in reference.dropna().unique()], pa.string())
    if not (holds_dates(known) and holds_dates((cells := _without_serials(cells)).text)):
        return cells
    dates, known_dates = _parse(cells.text), _parse(known)
    spellings = dict(zip(known_dates, known.to_pylist(), strict=True))
    unclear = matches(cells.text, _DATE) & (dates.isna() | known_dates[matches(known, _DATE)].isna().any())
    if unclear.any():
        if _layouts(cells.text) <= _layouts(known):
            return cells
        raise InputError(
            f"{cells.at(unclear.to_numpy())}, and the data spells its dates like {known[0].as_py()!r}.",
            "Day, month and year cannot be matched for certain. Use one spelling in both files.",
        )
    pairs = zip(dates, cells.text.to_pylist(), strict=True)
    return cells.respelt([text if pd.isna(date) else spellings.get(date, text) for date, text in pairs])


def serial_remark(numbers: pd.Series) -> str:
    """A spreadsheet may save a date as a count of days, which nothing tells from an amount for certain."""
    if numbers.dtype.kind != "i" or not numbers.between(*_RECENT_SERIALS).all():
        return ""
    return "if these are dates that a spreadsheet saved as numbers, fix them with --immutable"


def _without_serials(cells: Cells) -> Cells:
    """Where dates are expected, five digits are a spreadsheet's count of days."""
    if not matches(without_missing(cells.text).fill_null("00000"), r"^\d{5}$").all():
        return cells
    days = pd.to_numeric(cells.text.to_pandas(), errors="coerce")
    return cells.respelt(pd.to_datetime(days, unit="D", origin="1899-12-30").dt.strftime("%Y-%m-%d").fillna(""))
