"""One column: how its values become float codes, and come back in their own dtype."""

import math
import sys
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from threading import Lock
from typing import Any, Literal

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, listing, suggestion

ID, FREE_TEXT, UNKNOWN = "ID", "free text", "unknown"  # what a column may mean, besides a protected trait
LARGEST_EXACT_INTEGER = 2**53
LARGEST_NUMBER = 1e300  # leaves room for differences, and for a search past the data's range
_LEVELS_AT_HAND = 10_000  # kept in a dictionary; the rest, of an ID say, are looked up in the index
_LOOKUP = Lock()  # an index builds its hash table at the first look-up, and a second thread would see it half built


@dataclass(frozen=True, eq=False)
class Column:
    """A number is its own code. A category's code is its position in `levels`. A blank is NaN.

    A "fixed" column (a date, an ID) is coded like a category, but never changes and counts in no distance.
    """

    name: Hashable
    dtype: Any
    kind: Literal["number", "category", "fixed"]
    levels: pd.Index = field(default_factory=lambda: pd.Index([]))
    known_levels: int = 0  # levels past this count were met only in the rows being explained
    ordered: bool = False
    values: Array | None = None  # the codes that a change keeps to: the categories in use, or a few distinct numbers
    blank: Any = np.nan  # how an object column spells a blank
    special: tuple[float, ...] = ()  # the codes of its special codes, which count in none of the figures below
    whole: bool = False
    decimals: int = 0
    low: float = 0.0
    high: float = 0.0
    mean: float = 0.0
    scale: float = 1.0  # the standard deviation; 1 for a constant column or a category
    mad: float = 1.0  # the median absolute deviation, which may be 0
    mean_deviation: float = 1.0
    rounded_low: float = 0.0  # these two are the ends as they may be shown: rounded inwards if few rows hold them
    rounded_high: float = 0.0
    meaning: str = ""  # a protected trait, ID, FREE_TEXT, or UNKNOWN for a flag that marks a missing value
    evident_codes: tuple[int, ...] = ()  # numbers that look like special codes
    unknown: tuple[Any, ...] = ()  # the categories that stand for a missing value
    rare: tuple[Any, ...] = ()  # the other categories in use that too few rows hold

    @property
    def is_flag(self) -> bool:
        """Whether it holds only 0 and 1, or truth values."""
        if self.kind == "number":
            return self.decimals == 0 and self.low >= 0 and self.high <= 1
        return self.level_numbers is not None and bool(np.isin(self.level_numbers[: self.known_levels], (0, 1)).all())

    @cached_property
    def float_bits(self) -> int:
        """The width of the column's floats; 64 for every other dtype."""
        dtype = getattr(self.dtype, "numpy_dtype", self.dtype)
        return 8 * dtype.itemsize if getattr(dtype, "kind", "") == "f" else 64

    @cached_property
    def dust(self) -> float:
        """The share of a value by which storing it, and a little arithmetic, can leave it off."""
        return float(np.finfo(f"float{self.float_bits}").eps) if self.float_bits < 64 else 4 * sys.float_info.epsilon

    @cached_property
    def level_numbers(self) -> Array | None:
        """The levels as floats, if they are numbers or truth values."""
        numbers = all(isinstance(level, Real | np.bool_) for level in self.levels)
        return self.levels.to_numpy(dtype=float) if numbers else None

    def plain_code(self, cell: Any) -> float | None:
        """The code of one cell that needs no conversion and no widening. For any other, None: ask `encode`."""
        if cell is None or cell is pd.NA or (type(cell) is float and math.isnan(cell)):
            return math.nan if self._holds_blanks else None
        if self.kind != "number":
            return self._level_codes.get(cell) if isinstance(cell, Hashable) else None
        low, high = self.dtype_limits
        if type(cell) not in (int, float) or not low <= cell <= high or (self.whole and cell % 1):
            return None
        return cell if self.float_bits >= 64 else float(np.dtype(f"float{self.float_bits}").type(cell))

    def encode(self, values: pd.Series, what: str) -> tuple["Column", Array]:
        """The codes of `values`, and this column widened, if need be, to hold their blanks and new levels."""
        values = dense(values)
        blank = values.isna().to_numpy()
        column = self._with_blanks if blank.any() else self
        if self.kind == "number":
            return column, self._numbers(values, what)
        present = self._as_levels(values[~blank] if blank.any() else values, what)
        with _LOOKUP:
            found = self.levels.get_indexer(present)
        if (unseen := found < 0).any():
            places, new = present[unseen].factorize()
            column, found[unseen] = column._holding_levels(new), len(self.levels) + places
        codes = np.full(len(values), np.nan)
        codes[~blank] = found
        return column, codes

    def decode(self, codes: Array) -> Any:
        """A new array of this column's dtype."""
        if self.kind != "number":
            places = np.fmin(codes, len(self.levels)).astype(np.intp)  # a blank comes after the levels
            if len(places) == 1:  # for Arrow's arrays a slice costs a tenth of a `take`
                return self._level_values[places[0] : places[0] + 1].copy()
            return self._level_values.take(places)
        if not isinstance(self.dtype, np.dtype):
            return pd.array(codes, dtype="Float64").astype(self.dtype)
        if self.dtype.kind != "O":
            return codes.astype(self.dtype)
        return np.array([self.value(code) for code in codes], dtype=object)

    def value(self, code: float) -> Any:
        """One code as a plain Python value."""
        if np.isnan(code):
            return self.blank
        if self.kind != "number":
            level = self.levels[int(code)]
            return level.item() if isinstance(level, np.generic) else level
        return int(code) if self.whole else float(code)

    def text(self, code: float) -> str:
        """One code as text, with every digit that the column holds."""
        if np.isnan(code):
            return ""
        if self.kind != "number":
            return str(self.value(code))
        return np.format_float_positional(np.dtype(f"float{min(self.float_bits, 64)}").type(code), trim="-")

    def code(self, level: object) -> int:
        """The code of a category that the user names."""
        known = list(self.levels[: self.known_levels])
        if level not in known:
            raise InputError(
                f"Column {self.name!r} has no category {level!r}.", suggestion(level, known), column=self.name
            )
        return known.index(level)

    @cached_property
    def _level_codes(self) -> dict[Any, float]:
        return {level: float(code) for code, level in enumerate(self.levels[:_LEVELS_AT_HAND])}

    @cached_property
    def _level_values(self) -> Any:
        """The levels in the column's dtype, then a blank if the dtype can hold one."""
        if not isinstance(self.dtype, np.dtype) or self.dtype.kind in "mM":
            positions = np.append(np.arange(len(self.levels)), -1)
            return pd.array(self.levels, dtype=self.dtype).take(positions, allow_fill=True)
        levels = self.levels.to_numpy().astype(self.dtype)
        return levels if self.dtype.kind in "iub" else np.append(levels, np.array([self.blank], dtype=self.dtype))

    def _numbers(self, values: pd.Series, what: str) -> Array:
        where = f"Column {self.name!r} of `{what}`"
        if values.dtype.kind not in "iufb":
            parsed = pd.to_numeric(values.astype(object), errors="coerce")
            if (unread := parsed.isna() & values.notna()).any():
                raise InputError(
                    f"{where} holds {listing(values[unread].unique(), 3)}.", "Give numbers, as in the data."
                )
            values = parsed
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        if self.float_bits < 64:
            with np.errstate(over="ignore"):
                numbers = numbers.astype(f"float{self.float_bits}").astype(float)
        if np.isinf(numbers).any():
            raise InputError(
                f"{where} is infinite.",
                "Replace it with a number, or drop the row.",
                column=self.name,
                row=int(np.isinf(numbers).argmax()),
            )
        if (huge := np.abs(numbers) > LARGEST_NUMBER).any():
            raise InputError(
                f"{where} holds {numbers[huge][0]:g}; the limit is {LARGEST_NUMBER:g}.",
                "Rescale the column, or make the cell blank.",
                column=self.name,
            )
        if self.whole:
            low, high = self.dtype_limits
            if (unfit := (numbers % 1 > 0) | (numbers < low) | (numbers > high)).any():
                raise InputError(
                    f"{where} holds {listing(numbers[unfit], 3)}, which does not fit its dtype in the data, "
                    f"{self.dtype}, as a number that can change.",
                    "Correct the value, or make the data's column a float.",
                    column=self.name,
                )
        return numbers

    @cached_property
    def dtype_limits(self) -> tuple[float, float]:
        """The least and greatest numbers that the column can hold exactly."""
        dtype = getattr(self.dtype, "numpy_dtype", self.dtype)
        if dtype.kind in "iu":
            limits = np.iinfo(dtype)
            return max(limits.min, 1 - LARGEST_EXACT_INTEGER), min(limits.max, LARGEST_EXACT_INTEGER - 1)
        widest = float(np.finfo(f"float{min(self.float_bits, 64)}").max)
        largest = LARGEST_EXACT_INTEGER - 1 if self.whole else min(widest, LARGEST_NUMBER)
        return -largest, largest

    def _as_levels(self, values: pd.Series, what: str) -> pd.Index:
        """`values` in the dtype of the levels, so that 1, 1.0 and True find the same one."""
        if values.dtype == self.levels.dtype:
            return pd.Index(values, dtype=values.dtype)
        given = pd.Index(values.astype(object), dtype=object)
        try:
            cast = given.astype(self.levels.dtype)
            if self.levels.dtype.kind in "iub" and (cast.astype(object) != given).any():
                raise ValueError("a value would change")
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"Column {self.name!r} of `{what}` holds {listing(given.unique(), 3)}, but in the data it holds "
                f"values like {listing(self.levels[:3])} ({self.dtype}).",
                "Give them in that form.",
            ) from error
        return cast

    @cached_property
    def _holds_blanks(self) -> bool:
        return not (isinstance(self.dtype, np.dtype) and self.dtype.kind in "iub")

    @property
    def _with_blanks(self) -> "Column":
        return self if self._holds_blanks else self._in_wider_dtype

    @cached_property
    def _in_wider_dtype(self) -> "Column":
        """As floats, like pandas, unless that would change a value."""
        too_long = self.kind == "category" and np.abs(self.levels.to_numpy(float)).max() >= LARGEST_EXACT_INTEGER
        as_object = self.dtype.kind == "b" or self.kind == "fixed" or too_long
        return replace(self, dtype=np.dtype(object if as_object else float))

    def _holding_levels(self, new: pd.Index) -> "Column":
        levels = pd.Index(self.levels.append(new), dtype=self.levels.dtype) if len(self.levels) else new
        if isinstance(self.dtype, pd.CategoricalDtype):
            return replace(self, levels=levels, dtype=pd.CategoricalDtype(levels, self.dtype.ordered))
        return replace(self, levels=levels)


def dense(values: pd.Series) -> pd.Series:
    return values.sparse.to_dense() if isinstance(values.dtype, pd.SparseDtype) else values
