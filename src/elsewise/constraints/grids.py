"""The values that a change may lead to in each column, laid out for the kernels of `snapping`."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from elsewise.constraints.snapping import Grid
from elsewise.core.arrays import Array
from elsewise.core.column import Column
from elsewise.core.schema import Schema


def lay_out(schema: Schema, tables: Sequence[Array], steps: Sequence[tuple[float, float]]) -> Grid:
    """From each column's part of `Grid.table`, and its `step_of`."""
    multiple, unit = np.array(steps).T.copy()
    stop = np.cumsum([len(table) for table in tables])
    single = np.array([column.float_bits == 32 for column in schema.columns])
    start, special = np.append(0, stop[:-1]), np.array(schema.special_codes.T, order="C")
    return Grid(schema.categorical, multiple, unit, single, start, stop, np.concatenate(tables), special)


def is_multiple(column: Column, numbers: Array, step: float) -> Array:
    """But for the last bits: 0.1 * 3 is a multiple of 0.1."""
    if column.whole:
        return numbers % step == 0
    return np.abs(numbers - np.rint(numbers / step) * step) <= column.dust * np.abs(numbers)


def step_of(column: Column, stated: float | None, low: float, high: float) -> tuple[float, float]:
    """The stated step, or else the precision within the stated range, as the two whole numbers of a fraction."""
    if stated is not None:
        step = Fraction(str(stated))
        return float(step.numerator), float(step.denominator)
    decimals = _decimals_within(column, low, high)
    return (1.0, 10.0**decimals) if decimals > 0 else (10.0**-decimals, 1.0)


def _decimals_within(column: Column, low: float, high: float) -> int:
    """The column's decimals, or as many more as it takes to spell a number in the stated range."""
    decimals = column.decimals
    if not high - low < 10.0**-decimals:
        return decimals
    while decimals < 15 and np.ceil(np.round(low * 10.0**decimals, 6)) > np.round(high * 10.0**decimals, 6):
        decimals += 1
    return decimals
