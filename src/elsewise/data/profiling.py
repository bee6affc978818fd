"""Works out what a column of the data is: its kind, precision, range and spread, and what it seems to mean."""

import re
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.data import vocabulary
from elsewise.data.column import FREE_TEXT, ID, LARGEST_EXACT_INTEGER, UNKNOWN, Column
from elsewise.data.disclosure import fewest_rows, rounded_limit

ROWS_TO_SPOT_AN_ID = 20
_NUMBERS = {"integer", "floating", "mixed-integer-float"}
_TIMES = {"datetime64", "datetime", "date", "time", "timedelta64", "timedelta", "period"}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|key|index|no|nr|number|unnamed)($|[\W_]))|[a-z](Id|ID|Number)$")
_PROSE_WORDS = 3  # in the mean category of free text
_NINES = re.compile(r"9+[5-9]")  # 99, 998, 9999
_MOST_CODES = 4  # at one end of a column
_FEWEST_AMOUNTS = 5  # distinct values beside the codes
_FEWEST_CODED = 3  # rows that hold the codes
_GAP = 3  # a negative code stands apart if it is this many of the column's smallest gaps below its amounts
_SPIKE = 5  # ... or, for -1, if it is this many times as common as the values next to it
_FAR = 10  # any recurring whole number stands apart if it is this many times the range of the rest away from them
FEW_VALUES = 20  # a number column with at most this many distinct values keeps to them
REPEATS_PER_VALUE = 4  # ... if they recur often enough to be a set, not a small sample
FINEST_DIGITS = 6  # a change is never finer than a millionth of the column's spread
BULK_OF_VALUES = 0.9  # a precision is the column's if it spells this share of the distinct values
BULK_OF_ROWS = 0.8  # ... or of the rows, leaving out the commonest value, which is often 0
_FEWEST_ON_GRID = 8  # distinct values; a ratio that is mostly 0 or 1 is not a count
_FLOAT_DIGITS = 14  # significant digits that arithmetic leaves intact
_MOST_DECIMALS = 300  # ten to this power is still finite
_OUTLYING_SPREAD = 10  # a standard deviation beyond this many interquartile ranges comes from a few huge values


def profile(values: pd.Series, *, categorical: bool, is_id: bool) -> Column:
    content = "category" if isinstance(values.dtype, pd.CategoricalDtype) else infer_dtype(values, skipna=True)
    if content in ("decimal", "complex"):
        raise InputError(f"Column {values.name!r} holds {content} numbers.", "Convert it to float.")
    if is_id or content in _TIMES:
        return replace(_levelled(values, "fixed"), meaning=ID if is_id else "")
    if categorical or content not in _NUMBERS:
        return _with_meaning_of_levels(_levelled(values, "category"), values)
    bare = Column(values.name, values.dtype, "number", blank=_blank_spelling(values), whole=content == "integer")
    codes = bare.encode(values, "data")[1]
    distinct, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    column = _measured(replace(bare, evident_codes=_evident_codes(distinct, counts)), codes, distinct, counts)
    return replace(column, meaning=_meaning_by_name(column, len(distinct)))


def measured(column: Column, codes: Array) -> Column:
    """A number column with the precision, range and spread of `codes`, but for its blanks and special codes."""
    numbers = codes[~np.isnan(codes) & ~np.isin(codes, column.special)]
    kept = ("blank", "whole", "special", "meaning", "evident_codes")
    bare = Column(column.name, column.dtype, "number", **{name: getattr(column, name) for name in kept})
    return _measured(bare, numbers, *np.unique(numbers, return_counts=True))


def _measured(bare: Column, codes: Array, distinct: Array, counts: Array) -> Column:
    if not len(distinct):
        return bare
    numbers, low, high = codes[~np.isnan(codes)], float(distinct[0]), float(distinct[-1])
    is_common, span = counts >= fewest_rows(len(numbers)), high - low
    size = 2.0 ** np.frexp(np.abs(distinct).max())[1]  # dividing by it is exact, and keeps squares and sums finite
    scaled = numbers / size
    spread = float(scaled.std(ddof=1) * size) if len(distinct) > 1 else 0.0
    decimals, values = precision(distinct, counts, spread, bare.float_bits)
    deviations = np.abs(scaled - np.median(scaled))
    return replace(
        bare,
        values=values,
        decimals=decimals,
        low=low,
        high=high,
        rounded_low=low if is_common[0] else rounded_limit(low, span, 1),
        rounded_high=high if is_common[-1] else rounded_limit(high, span, -1),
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


def _meaning_by_name(column: Column, distinct: int) -> str:
    trait = vocabulary.trait_by_name(column.name, distinct, column.kind == "category")
    return trait or (UNKNOWN if column.is_flag and vocabulary.marks_unknown(column.name) else "")


def _with_meaning_of_levels(column: Column, values: pd.Series) -> Column:
    counts = values.value_counts()
    counts = counts[counts > 0]
    levels, is_rare = counts.index.tolist(), counts.to_numpy() < fewest_rows(int(counts.sum()))
    if _is_free_text(column, levels, counts.to_numpy(), is_rare):
        meaning = FREE_TEXT
    else:
        meaning = _meaning_by_name(column, len(levels)) or vocabulary.trait_by_values(levels)
    unknown = tuple(filter(vocabulary.is_unknown, levels))
    rare = () if column.is_flag else tuple(level for level in counts.index[is_rare].tolist() if level not in unknown)
    return replace(column, meaning=meaning, unknown=unknown, rare=rare)


def _is_free_text(column: Column, levels: list[Any], counts: Array, is_rare: Array) -> bool:
    """Phrases that are named as notes, or that mostly do not recur. The commonest, often empty, is left out."""
    if len(levels) < 3 or not all(isinstance(level, str) for level in levels):
        return False
    is_named, seldom_recurs = vocabulary.names_free_text(column.name), counts[is_rare].sum() > counts[1:].sum() / 2
    is_prose = np.mean([len(level.split()) for level in levels[1:]]) >= _PROSE_WORDS
    return bool(is_named and (is_prose or seldom_recurs)) or bool(
        is_prose and seldom_recurs and len(levels) >= ROWS_TO_SPOT_AN_ID
    )


def _evident_codes(distinct: Array, counts: Array) -> tuple[int, ...]:
    """A few recurring whole numbers that stand apart: made of nines, far from the rest, or below 0 among amounts."""
    top = len(distinct) - _codes_at_the_top(distinct, counts)
    negative = int(np.searchsorted(distinct[:top], 0))
    bottom = negative if negative and _negatives_stand_apart(distinct[:top], counts[:top], negative) else 0
    bottom = bottom or min(_codes_at_the_top(-distinct[:top][::-1], counts[:top][::-1]), negative)
    return tuple(int(code) for code in (*distinct[:bottom], *distinct[top:]))


def _codes_at_the_top(distinct: Array, counts: Array) -> int:
    nines = 0
    while nines < min(_MOST_CODES, len(distinct)) and _is_nines(distinct[-1 - nines]):
        nines += 1
    rest = len(distinct) - max(nines, 1)
    if rest < _FEWEST_AMOUNTS or counts[rest:].sum() < _FEWEST_CODED or distinct[rest] <= 0 or distinct[rest] % 1:
        return 0
    if nines:
        return nines if distinct[rest] > 2 * abs(distinct[rest - 1]) else 0
    return int(distinct[rest] - distinct[rest - 1] > _FAR * (distinct[rest - 1] - distinct[0]))


def _negatives_stand_apart(distinct: Array, counts: Array, negative: int) -> bool:
    codes, amounts = distinct[:negative], distinct[negative:]
    if len(amounts) < _FEWEST_AMOUNTS or counts[:negative].sum() < _FEWEST_CODED * negative:
        return False
    if negative == 1 and codes[0] == -1 and counts[0] >= _SPIKE * counts[1:_FEWEST_AMOUNTS].max():
        return True
    apart = amounts[0] - codes[-1] >= _GAP * np.diff(amounts[:_FEWEST_AMOUNTS]).min()
    return bool(apart and negative <= _MOST_CODES and (codes % 1 == 0).all())


def _is_nines(value: float) -> bool:
    return value % 1 == 0 and bool(_NINES.fullmatch(f"{value:.0f}"))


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


def precision(distinct: Array, counts: Array, spread: float, float_bits: int) -> tuple[int, Array | None]:
    """A column's decimals (-2 for whole hundreds), and its values if it keeps to a few.

    `distinct` holds its values in order, `counts` their numbers of rows, and `spread` is its standard deviation.
    """
    # Arithmetic leaves dust in the last bits: 0.1 + 0.2 still has one decimal.
    dust = 4 * float(np.finfo(f"float{min(float_bits, 64)}").eps)
    if len(distinct) > 2 * FEW_VALUES:
        return _decimals(distinct, counts, spread, dust), None
    recorded = ~_filled_in(distinct, counts, dust)
    values = distinct[recorded]
    few = len(values) <= min(FEW_VALUES, counts.sum() / REPEATS_PER_VALUE)
    decimals = _decimals(values, None if len(values) <= FEW_VALUES else counts[recorded], spread, dust)
    common = values[counts[recorded] >= fewest_rows(int(counts.sum()))]  # no answer may copy a rarer one
    if not few or len(common) < 2 or _is_evenly_filled(values, decimals) or _is_evenly_filled(common, decimals):
        return decimals, None
    return decimals, common


def _is_evenly_filled(values: Array, decimals: int) -> bool:
    return bool(round(min((values[-1] - values[0]) * 10.0**decimals, FEW_VALUES)) == len(values) - 1)


def _decimals(distinct: Array, counts: Array | None, spread: float, dust: float) -> int:
    """The fewest decimals that spell the bulk of the rows; without `counts`, that spell every value."""
    lower, upper = distinct[len(distinct) // 4], distinct[(len(distinct) - 1) * 3 // 4]
    size = max(abs(lower), abs(upper)) or float(np.abs(distinct).max()) or 1.0
    spread = min(spread, _OUTLYING_SPREAD * (upper - lower) or size) or size
    finest = max(min(FINEST_DIGITS - _magnitude(spread), _FLOAT_DIGITS - _magnitude(size), _MOST_DECIMALS), 0)
    for decimals in range(finest):
        spelt = _spelt(distinct, decimals, dust)
        if spelt.all() or (counts is not None and _is_bulk(spelt, counts)):
            return decimals if decimals or counts is None else _trailing_zeros(distinct[spelt], size, dust)
    return finest if finest or counts is None else _trailing_zeros(distinct, size, dust)


def _is_bulk(spelt: Array, counts: Array) -> bool:
    rows = np.where(np.arange(len(counts)) == counts.argmax(), 0, counts)
    return spelt.mean() >= BULK_OF_VALUES or (
        spelt.sum() >= _FEWEST_ON_GRID and rows[spelt].sum() >= BULK_OF_ROWS * rows.sum()
    )


def _trailing_zeros(whole: Array, size: float, dust: float) -> int:
    """As negative decimals. One odd value among many is let pass, but people who round their ages are not."""
    strays = len(whole) // (2 * FEW_VALUES + 1) and max(len(whole) // 500, 1)
    coarse = range(-_magnitude(size), 0) if len(whole) > FEW_VALUES else ()
    return next((decimals for decimals in coarse if np.count_nonzero(~_spelt(whole, decimals, dust)) <= strays), 0)


def _filled_in(distinct: Array, counts: Array, dust: float) -> Array:
    """Among few values, those that look put in for blanks: the mean of the rest, or far finer than the rest."""
    for decimals in range(FINEST_DIGITS):
        stray = ~_spelt(distinct, decimals, dust)
        if stray.sum() > len(distinct) / 3:
            continue
        if not stray.any():
            break
        mean = np.average(distinct[~stray], weights=counts[~stray])
        is_mean = np.abs(distinct - mean) <= 0.05 * 10.0**-decimals
        inside = (distinct[~stray][0] < distinct) & (distinct < distinct[~stray][-1])
        # Tenths, quarters and eighths are fractions that people do record.
        far_finer = ~_spelt(distinct, decimals + 1, dust) & ~_spelt(8 * distinct, decimals, dust)
        if (is_mean & ~_spelt(2 * distinct, decimals, dust) | far_finer & inside)[stray].all():
            return stray
    return np.zeros(len(distinct), bool)


def _spelt(values: Array, decimals: int, dust: float) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.round(values, decimals)
        return ~np.isfinite(rounded) | (np.abs(rounded - values) <= dust * np.abs(values))


def _magnitude(value: float) -> int:
    return int(np.floor(np.log10(value)))
