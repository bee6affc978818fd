"""How finely a column of numbers is recorded, judged by the bulk of its rows."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.disclosure import fewest_rows

FEW_VALUES = 20  # a number column with at most this many distinct values keeps to them
REPEATS_PER_VALUE = 4  # ... if they recur often enough to be a set, not a small sample
FINEST_DIGITS = 6  # a change is never finer than a millionth of the column's spread
BULK_OF_VALUES = 0.9  # a precision is the column's if it spells this share of the distinct values
BULK_OF_ROWS = 0.8  # ... or of the rows, leaving out the commonest value, which is often 0
_FEWEST_ON_GRID = 8  # distinct values; a ratio that is mostly 0 or 1 is not a count
_FLOAT_DIGITS = 14  # significant digits that arithmetic leaves intact
_MOST_DECIMALS = 300  # ten to this power is still finite
_OUTLYING_SPREAD = 10  # a standard deviation beyond this many interquartile ranges comes from a few huge values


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
