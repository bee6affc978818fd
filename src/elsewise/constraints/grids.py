"""The values that a change may lead to in each column, laid out for the kernels of `snapping`."""

from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from elsewise.constraints.snapping import Grid
from elsewise.core.arrays import Array
from elsewise.core.column import Column

if TYPE_CHECKING:
    from elsewise.constraints.domain import Domain

_NO_LIST = np.zeros(0)


def lay_out(domain: "Domain") -> Grid:
    columns = domain.schema.columns
    tables = [
        _level_places(domain, position) if column.kind == "category" else _listed_numbers(domain, position)
        for position, column in enumerate(columns)
    ]
    multiple, unit = np.array([_step(domain, position) for position in range(len(columns))]).T.copy()
    stop = np.cumsum([len(table) for table in tables])
    single = np.array([column.float_bits == 32 for column in columns])
    start, special = np.append(0, stop[:-1]), np.array(domain.schema.special_codes.T, order="C")
    return Grid(domain.schema.categorical, multiple, unit, single, start, stop, np.concatenate(tables), special)


def is_multiple(column: Column, numbers: Array, step: float) -> Array:
    """But for the last bits: 0.1 * 3 is a multiple of 0.1."""
    if column.whole:
        return numbers % step == 0
    return np.abs(numbers - np.rint(numbers / step) * step) <= column.dust * np.abs(numbers)


def _step(domain: "Domain", position: int) -> tuple[float, float]:
    """As the two whole numbers of a fraction."""
    column = domain.schema.columns[position]
    if position in domain.steps:
        step = Fraction(str(domain.steps[position]))
        return float(step.numerator), float(step.denominator)
    decimals = _decimals_within(column, domain.low[position], domain.high[position])
    return (1.0, 10.0**decimals) if decimals > 0 else (10.0**-decimals, 1.0)


def _level_places(domain: "Domain", position: int) -> Array:
    column = domain.schema.columns[position]
    permitted = np.asarray(domain.allowed.get(position, column.values), dtype=np.intp)
    places = np.full(len(column.levels), np.nan)
    places[permitted] = domain.places[position][permitted] if position in domain.places else permitted
    if column.special or position in domain.ranged or position in domain.steps:
        places[~domain.admits(position, np.arange(len(places), dtype=float))] = np.nan
    return places


def _listed_numbers(domain: "Domain", position: int) -> Array:
    column = domain.schema.columns[position]
    if position in domain.allowed:
        return domain.allowed[position][domain.admits(position, domain.allowed[position])]
    if column.kind == "fixed" or column.values is None or position in domain.steps or column.name in domain.spec.clocks:
        return _NO_LIST
    return column.values[~domain.outside(position, column.values)] if position in domain.ranged else column.values


def _decimals_within(column: Column, low: float, high: float) -> int:
    """The column's decimals, or as many more as it takes to spell a number in the stated range."""
    decimals = column.decimals
    if not high - low < 10.0**-decimals:
        return decimals
    while decimals < 15 and np.ceil(np.round(low * 10.0**decimals, 6)) > np.round(high * 10.0**decimals, 6):
        decimals += 1
    return decimals
