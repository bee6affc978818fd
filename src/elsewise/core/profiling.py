"""Works out what a column of the data is: its kind, precision, range and spread."""

import re
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from elsewise.core.arrays import Array
from elsewise.core.column import LARGEST_EXACT_INTEGER, Column
from elsewise.core.errors import InputError
from elsewise.core.precision import precision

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
    bare = Column(values.name, values.dtype, "number", blank=_blank_spelling(values), whole=content == "integer")
    return measured(bare, bare.encode(values, "data")[1])


def measured(column: Column, codes: Array) -> Column:
    """A number column with the precision, range and spread of `codes`, but for its blanks and special codes."""
    bare = Column(column.name, column.dtype, "number", blank=column.blank, whole=column.whole, special=column.special)
    numbers = codes[~np.isnan(codes) & ~np.isin(codes, column.special)]
    if not len(numbers):
        return bare
    distinct, counts = np.unique(numbers, return_counts=True)
    size = 2.0 ** np.frexp(np.abs(distinct).max())[1]  # dividing by it is exact, and keeps squares and sums finite
    scaled = numbers / size
    spread = float(scaled.std(ddof=1) * size) if len(distinct) > 1 else 0.0
    decimals, values = precision(distinct, counts, spread, bare.float_bits)
    deviations = np.abs(scaled - np.median(scaled))
    return replace(
        bare,
        values=values,
        decimals=decimals,
        low=float(distinct[0]),
        high=float(distinct[-1]),
        mean=float(scaled.mean() * size),
        scale=spread or 1.0,
        mad=float(np.median(deviations) * size),
        mean_deviation=float(deviations.mean() * size),
    )


def looks_like_id(values: pd.Series) -> bool:
    """Text that hardly ever repeats; whole numbers too long for a float; or ones that never repeat, and are named
    like an ID or count rows.
    """
    present = values.dropna()
    whole = values.dtype.kind in "iu" or (values.dtype == object and infer_dtype(present) == "integer")
    if len(present) and whole and max(int(present.max()), -int(present.min())) >= LARGEST_EXACT_INTEGER:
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
    blank_spelling = _blank_spelling(values)
    return Column(values.name, values.dtype, kind, levels, len(levels), ordered, used.astype(float), blank_spelling)


def _blank_spelling(values: pd.Series) -> Any:
    return next(iter(values[values.isna()]), np.nan) if values.dtype == object else np.nan
