"""The data's columns together: tables in, a float matrix of codes out, and back."""

import warnings
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.core.column import Column
from elsewise.core.errors import InputError, listing, suggestion
from elsewise.core.frames import Container, Table, to_pandas
from elsewise.core.profiling import looks_like_id, profile

MAX_COLUMNS = 5_000
MAX_CATEGORIES = 10_000
_FARTHEST = 1e60  # standard deviations; the square must stay finite


@dataclass(frozen=True, eq=False)
class Schema:
    columns: Sequence[Column]
    container: Container
    names: pd.Index

    @classmethod
    def infer(
        cls,
        data: Table,
        categorical: Collection[Hashable] = (),
        movable: Collection[Hashable] = (),
        immutable: Collection[Hashable] = (),
    ) -> tuple["Schema", Array]:
        """The schema of `data`, and its codes. Columns named `categorical` or `movable` are never taken for IDs."""
        frame = to_pandas(data, "data")
        if frame.empty:
            raise InputError(
                f"`data` is empty ({frame.shape[0]} rows, {frame.shape[1]} columns).", "Give the training rows."
            )
        if frame.shape[1] > MAX_COLUMNS:
            raise InputError(f"`data` has {frame.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.", "Select fewer.")
        for name in categorical:
            if name not in frame.columns:
                raise InputError(f"There is no column {name!r} to treat as categorical.", suggestion(name, frame))
        suspects = [name for name in frame if name not in categorical and name not in movable and frame.shape[1] > 1]
        ids = [name for name in suspects if looks_like_id(frame[name])]
        if unannounced := [name for name in ids if name not in immutable]:
            warnings.warn(
                f"Held fixed, because it looks like an ID: column {listing(unannounced)}. "
                "To let one change, name it in `categorical` or in the `ranges` of the explainer's constraints.",
                stacklevel=4,
            )
        columns = [profile(frame[name], categorical=name in categorical, fixed=name in ids) for name in frame]
        for column in columns:
            if column.kind == "category" and len(column.levels) > MAX_CATEGORIES and column.name not in immutable:
                raise InputError(
                    f"Column {column.name!r} has {len(column.levels):,} categories; the limit for one that may change "
                    f"is {MAX_CATEGORIES:,}.",
                    "Make it immutable, or group its rare categories.",
                )
        return cls(columns, Container.of(data), frame.columns).encode(frame, "data")

    def encode(self, frame: pd.DataFrame, what: str) -> tuple["Schema", Array]:
        """The codes of `frame`, and the schema that decodes them: this one, widened for new levels and blanks."""
        frame = self.matched(frame, what)
        codes = np.empty((len(frame), len(self.columns)))
        columns = list(self.columns)
        for position, column in enumerate(self.columns):
            columns[position], codes[:, position] = column.encode(frame[column.name], what)
        unchanged = all(new is old for new, old in zip(columns, self.columns, strict=True))
        return self if unchanged else replace(self, columns=columns), codes

    def decode(self, codes: Array, index: pd.Index | None = None) -> Table:
        """A new table of the data's kind, columns and dtypes."""
        if self._shared_dtype is not None and self.container.array_dtype is not None:
            return codes.astype(self._shared_dtype)
        return self.container.wrap(self.to_pandas(codes, index))

    def to_pandas(self, codes: Array, index: pd.Index | None = None) -> pd.DataFrame:
        rows = pd.RangeIndex(len(codes))
        if self._shared_dtype is not None:
            frame = pd.DataFrame(codes.astype(self._shared_dtype), index=rows, copy=False)
        else:
            arrays = [column.decode(line) for column, line in zip(self.columns, codes.T.copy(), strict=True)]
            # Without a Series round it, pandas 3 would turn an object array of text into its string dtype.
            arrays = [pd.Series(a, rows, dtype=object, copy=False) if a.dtype == object else a for a in arrays]
            frame = pd.DataFrame(dict(enumerate(arrays)), index=rows, copy=False)
        frame.columns = self.names
        if index is not None:
            frame.index = index
        return frame

    def position(self, name: Hashable, where: str) -> int:
        if name not in self.names:
            raise InputError(
                f"{where} names {name!r}, which is not a column of the data.", suggestion(name, self.names)
            )
        return int(self.names.get_loc(name))

    def representable(self, codes: Array) -> Array:
        """The codes as they would be after decoding: whole numbers whole, single precision single."""
        codes = np.clip(codes, self.least, self.greatest)
        for position, column in enumerate(self.columns):
            if column.whole or column.kind != "number":
                codes[:, position] = np.rint(codes[:, position])
            elif column.float_bits < 64:
                codes[:, position] = codes[:, position].astype(f"float{column.float_bits}")
        return codes

    def standardise(self, codes: Array) -> Array:
        """Numbers as z-scores, a blank at the mean; categories as their codes, a blank as -1."""
        scores = np.clip((codes - self.mean) / self.scale, -_FARTHEST, _FARTHEST)
        return np.where(np.isnan(codes), np.where(self.numeric, 0.0, -1.0), scores)

    @cached_property
    def numeric(self) -> Array:
        return np.array([column.kind == "number" for column in self.columns])

    @cached_property
    def categorical(self) -> Array:
        return np.array([column.kind == "category" for column in self.columns])

    @cached_property
    def mean(self) -> Array:
        return np.array([column.mean for column in self.columns])

    @cached_property
    def scale(self) -> Array:
        return np.array([column.scale for column in self.columns])

    @cached_property
    def mad(self) -> Array:
        """The median absolute deviation; where that is 0, the mean absolute deviation from the median."""
        return np.array([column.mad or column.mean_deviation or 1.0 for column in self.columns])

    @cached_property
    def low(self) -> Array:
        return np.array([column.low for column in self.columns])

    @cached_property
    def high(self) -> Array:
        return np.array([column.high for column in self.columns])

    @cached_property
    def least(self) -> Array:
        """The least number that each column's dtype can hold."""
        return np.array([column.dtype_limits[0] if column.kind == "number" else -np.inf for column in self.columns])

    @cached_property
    def greatest(self) -> Array:
        return np.array([column.dtype_limits[1] if column.kind == "number" else np.inf for column in self.columns])

    @cached_property
    def _shared_dtype(self) -> np.dtype | None:
        """The one NumPy dtype of an all-numeric table, which decodes in a single cast."""
        dtype = self.columns[0].dtype
        plain = isinstance(dtype, np.dtype) and dtype.kind != "O" and self.numeric.all()
        return dtype if plain and all(column.dtype == dtype for column in self.columns) else None

    def matched(self, frame: pd.DataFrame, what: str) -> pd.DataFrame:
        """`frame` with the data's column names. Where either side has no names, columns are matched by position."""
        nameless = self.container.array_dtype is not None or isinstance(frame.columns, pd.RangeIndex)
        missing = [name for name in self.names if name not in frame.columns]
        if nameless and (missing or self.container.array_dtype is not None):
            if frame.shape[1] != len(self.names):
                raise InputError(
                    f"`{what}` has {frame.shape[1]} columns and the data has {len(self.names)}.", "Give the same."
                )
            return frame.set_axis(self.names, axis=1) if missing else frame
        if missing:
            spare = [name for name in frame.columns if name not in self.names]
            hint = f" It has {listing(spare)}, which the data does not." if spare else ""
            raise InputError(
                f"`{what}` lacks the data's column {listing(missing)}.{hint} Give every column of the data."
            )
        return frame
