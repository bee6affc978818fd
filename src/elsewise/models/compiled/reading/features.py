"""One input of a step or an estimator, as a function of one column's codes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from elsewise.core.arrays import Array
from elsewise.data.column import Column
from elsewise.models.compiled.structure import cell_of, code_in_each_cell

REFUSED = np.inf  # the value where a step would raise; no data holds it, and arithmetic carries it along
_ROUNDING_STEPS = 16  # units in the last place by which a chain of scalers may stray from its slope and shift
_SIGN = np.int64(-(2**63))


@dataclass(frozen=True, eq=False)
class Feature:
    """In each cell of `cuts` the feature is the constant in `table`, or, where it `follows` the code, `scaled(code)`.

    `scaled` never falls. It repeats the scalers' arithmetic bit for bit, and is close to slope × code + shift.
    """

    column: int
    dtype: Any
    cuts: Array
    table: Array
    follows: Array
    scaled: Callable[[Array], Array] = np.asarray
    slope: float = 1.0
    shift: float = 0.0
    precision: float = float(np.finfo(float).eps)  # of the coarsest floats that `scaled` passes through
    sparse: bool = False  # it is a column of a sparse matrix
    name: Hashable = None  # its column's, while it is part of a frame and not of a matrix
    lacks_levels: bool = False  # a category that is not among its column's levels could give it another value

    @classmethod
    def of(cls, position: int, column: Column) -> "Feature":
        """A column as the model receives it."""
        if column.kind == "number":
            plain = cls(position, column.dtype, np.zeros(0), np.full(2, np.nan), np.array([False, True]))
            return replace(plain, name=column.name).as_floats(np.dtype(f"float{column.float_bits}"), keep_dtype=True)
        levels = np.concatenate([np.array([column.blank], object), column.levels.to_numpy(object), [REFUSED]])
        cuts, follows = np.arange(len(column.levels)) + 0.5, np.zeros(len(levels), bool)
        complete = len(column.levels) == 2 and infer_dtype(column.levels) == "boolean"
        return cls(position, column.dtype, cuts, levels, follows, name=column.name, lacks_levels=not complete)

    def at(self, codes: Array) -> Array:
        cells = cell_of(self.cuts, codes)
        if not self.follows.any():
            return self.table[cells]
        return np.where(self.follows[cells], self.scaled(codes), self.table[cells])

    def by_cell(self) -> Array:
        """The value at one code of each cell."""
        return self.at(code_in_each_cell(self.cuts)) if self.follows.any() else self.table

    def as_floats(self, dtype: np.dtype = np.dtype(float), keep_dtype: bool = False) -> "Feature":  # noqa: B008
        scaled, table = self.scaled, self.table
        if table.dtype == object:
            table = np.where(pd.isna(table), np.nan, table)
        return replace(
            self,
            dtype=self.dtype if keep_dtype else dtype,
            table=table.astype(dtype),
            scaled=lambda codes: scaled(codes).astype(dtype),
            precision=max(self.precision, float(np.finfo(dtype).eps)),
        )

    def mapped(self, operation: np.ufunc, operand: Any) -> "Feature":
        """After adding, subtracting, multiplying or dividing in place, which rounds to the feature's own dtype."""
        scaled, dtype = self.scaled, self.dtype
        stretches = operation in (np.multiply, np.divide)
        # The scalers compute with arrays, whose precision NumPy 1 keeps where it would drop a scalar's.
        array = np.atleast_1d(operand) if isinstance(operand, np.floating) else operand
        return replace(
            self,
            table=operation(self.table, array).astype(dtype),
            scaled=lambda codes: operation(scaled(codes), array).astype(dtype),
            slope=operation(self.slope, float(operand)) if stretches else self.slope,
            shift=operation(self.shift, float(operand)),
        )

    def split_above(self, values: Array) -> "Feature":
        """With cuts such that no cell holds both a value of at most one of `values` and a greater one."""
        if not self.follows.any():
            return self
        cuts = np.union1d(self.cuts, self.last_codes_up_to(values))
        cells = cell_of(self.cuts, code_in_each_cell(cuts))
        return replace(self, cuts=cuts, table=self.table[cells], follows=self.follows[cells])

    def split_around(self, values: Array) -> "Feature":
        """With cuts that give each of `values` a cell of its own."""
        values = np.asarray(values, dtype=float)
        return self.split_above(np.concatenate([np.nextafter(values, -np.inf), values]))

    def set_where(self, cells: Array, value: Any) -> "Feature":
        return replace(
            self, table=np.where(cells, np.asarray(value, self.table.dtype), self.table), follows=self.follows & ~cells
        )

    def tabulated(self, table: Array) -> "Feature":
        """The feature that is `table`'s constant in each of this one's cells."""
        follows = np.zeros(len(table), bool)
        return Feature(
            self.column, table.dtype, self.cuts, table, follows, name=self.name, lacks_levels=self.lacks_levels
        )

    def blank_between(self, low: float, high: float) -> "Feature":
        """With the values from `low` to `high` read as blanks."""
        feature = self.split_around(np.array([low, high]))
        values = feature.by_cell().astype(float)
        return feature.set_where((values >= low) & (values <= high), np.nan)

    def last_codes_up_to(self, values: Array) -> Array:
        """For each finite value, the greatest code whose `scaled` value is no greater, to the last bit."""
        values = np.asarray(values, dtype=float)
        values = values[np.abs(values) < np.finfo(np.float32).max]
        guess = (values - self.shift) / self.slope
        doubt = _ROUNDING_STEPS * self.precision * (np.abs(guess) + abs(self.shift / self.slope))
        doubt += np.finfo(np.float32).tiny * (self.precision > np.finfo(float).eps or self.slope != 1)
        low, high = _in_order((guess - doubt).view(np.int64)), _in_order((guess + doubt).view(np.int64)) + 1
        while (high > low + 1).any():
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            within = self.scaled(_in_order(middle).view(float)) <= values
            low, high = np.where(within, middle, low), np.where(within, high, middle)
        return _in_order(low).view(float)


def _in_order(bits: Array) -> Array:
    """Between the bits of floats and integers that sort as those floats do. It is its own inverse."""
    return np.where(bits < 0, _SIGN - bits, bits)


def as_float_matrix(features: Sequence[Feature]) -> list[Feature]:
    """The features as scikit-learn's steps take them: float32 if their NumPy dtypes all fit it, and else float64."""
    dtypes = {feature.dtype for feature in features}
    single = all(isinstance(dtype, np.dtype) for dtype in dtypes) and np.result_type(*dtypes) == np.float32
    return [feature.as_floats(np.dtype(np.float32 if single else float)) for feature in features]


def last_double_up_to(thresholds: Array) -> Array:
    """The greatest float64 that rounds to a float32 of at most each threshold."""
    with np.errstate(over="ignore", invalid="ignore"):
        single = thresholds.astype(np.float32)
        single = np.where(single > thresholds, np.nextafter(single, np.float32(-np.inf)), single)
        halfway = (single.astype(float) + np.nextafter(single, np.float32(np.inf))) / 2
        return np.where(halfway.astype(np.float32) <= single, halfway, np.nextafter(halfway, -np.inf))
