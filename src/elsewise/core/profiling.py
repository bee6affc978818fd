"""Works out what a column of the data is: its kind, precision, range and spread."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from elsewise.core.arrays import Array
from elsewise.core.column import LARGEST_EXACT_INTEGER, Column
from elsewise.core.errors import InputError

FEW_VALUES = 20  # a number column with at most this many distinct values keeps to them
REPEATS_PER_VALUE = 4  # ... if they recur often enough to be a set, not a small sample
FINEST_DIGITS = 6  # a change is never finer than a millionth of the column's spread
STRAY_SHARE = 0.002  # of a column's distinct values may have more decimals than it is given
ROWS_TO_SPOT_AN_ID = 20
_NUMBERS = {"integer", "floating", "mixed-integer-float"}
_TIMES = {"datetime64", "datetime", "date", "time", "timedelta64", "timedelta", "period"}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|key|index|no|nr|number|unnamed)($|[\W_]))|[a-z](Id|ID|Number)$")


def profile(values: pd.Series, *, categorical: bool, fixed: bool) -> Column:
    content = "category" if isinstance(values.dtype, pd.CategoricalDtype) else infer_dtype(values, skipna=True)
    if content in ("decimal", "complex"):
        raise InputError(f"Column {values.name!r} holds {content} numbers.", "Convert it to float.")
    if fixed or content in _TIMES:
        return _levelled(values, "fixed")
    if categorical or content not in _NUMBERS:
        return _levelled(values, "category")
    return _numeric(values, whole=content == "integer")


def looks_like_id(values: pd.Series) -> bool:
    """Text that hardly ever repeats; or whole numbers that never do and are named like an ID or count rows."""
    present = values.dropna()
    if len(present) and values.dtype.kind in "iu" and present.astype(float).abs().max() >= LARGEST_EXACT_INTEGER:
        return True
    if len(present) < ROWS_TO_SPOT_AN_ID or values.dtype.kind in "bmM":
        return False
    named = bool(_ID_NAME.search(str(values.name)))
    if values.dtype.kind not in "iuf":
        is_text = infer_dtype(present.astype(object)) == "string"
        return is_text and present.nunique() > 0.9 * len(present)
    if (values.dtype.kind == "f" and not (named and (present % 1 == 0).all())) or not present.is_unique:
        return False
    counts_rows = len(present) >= 100 and float(present.max()) - float(present.min()) < 2 * len(present)
    return named or counts_rows


def _levelled(values: pd.Series, kind: Literal["category", "fixed"]) -> Column:
    blank = values.isna()
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels, ordered = values.cat.categories, bool(values.dtype.ordered)
        used = np.unique(values.cat.codes[~blank])
    else:
        try:
            levels = pd.Index(values[~blank].unique(), dtype=values.dtype)
        except TypeError as error:
            raise InputError(
                f"Column {values.name!r} holds lists or the like.", "Give one plain value per cell."
            ) from error
        ordered = infer_dtype(levels) in {*_NUMBERS, "boolean"}
        if kind == "category":
            levels = levels.sort_values() if ordered else levels[np.argsort([str(v) for v in levels], kind="stable")]
        used = np.arange(len(levels))
    spelling: Any = values[blank].iloc[0] if values.dtype == object and blank.any() else np.nan
    return Column(values.name, values.dtype, kind, levels, len(levels), ordered, used.astype(float), spelling)


def _numeric(values: pd.Series, whole: bool) -> Column:
    bare = Column(values.name, values.dtype, "number", whole=whole)
    numbers = bare.encode(values, "data")[1]
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers):
        return bare
    distinct = np.unique(numbers)
    spread = float(numbers.std(ddof=1)) if len(distinct) > 1 else 0.0
    decimals = _decimals(distinct, spread, bare.float_bits)
    evenly_filled = round((distinct[-1] - distinct[0]) * 10.0**decimals) == len(distinct) - 1
    few = len(distinct) <= min(FEW_VALUES, len(numbers) / REPEATS_PER_VALUE) and not evenly_filled
    deviations = np.abs(numbers - np.median(numbers))
    return Column(
        values.name,
        values.dtype,
        "number",
        values=distinct if few else None,
        whole=whole,
        decimals=decimals,
        low=float(distinct[0]),
        high=float(distinct[-1]),
        mean=float(numbers.mean()),
        scale=spread or 1.0,
        mad=float(np.median(deviations)),
        mean_deviation=float(deviations.mean()),
    )


def _decimals(distinct: Array, spread: float, float_bits: int) -> int:
    """The fewest decimals that spell the values; -2 if many values are all whole hundreds."""
    size = float(np.abs(distinct).max()) or 1.0
    finest = min(FINEST_DIGITS - int(np.floor(np.log10(spread or size))), 14 - int(np.floor(np.log10(size))))
    coarsest = -int(np.floor(np.log10(size))) if len(distinct) > FEW_VALUES else 0
    # Arithmetic leaves dust in the last bits: 0.1 + 0.2 still has one decimal.
    dust = 4 * np.finfo(f"float{min(float_bits, 64)}").eps * np.abs(distinct)
    for decimals in range(min(coarsest, 0), max(finest, 0)):
        # One mean put in for the blanks, or one slip of the pen, does not make a column finer.
        strays = np.ceil(STRAY_SHARE * len(distinct)) if decimals >= 0 and len(distinct) > 2 * FEW_VALUES else 0
        if np.count_nonzero(np.abs(np.round(distinct, decimals) - distinct) > dust) <= strays:
            return decimals
    return max(finest, 0)
