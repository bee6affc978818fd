"""The data's columns together: tables in, a float matrix of codes out, and back."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, listing, suggestion
from elsewise.data.column import FREE_TEXT, Column, dense
from elsewise.data.frames import Container, Table, assembled, to_pandas
from elsewise.data.profiling import looks_like_id, measured, profile

MAX_COLUMNS = 5_000
MAX_CATEGORIES = 10_000
_FEW_ROWS = 32  # up to here, cells are read one by one: each call of pandas costs as much as hundreds of cells
_MOST_VARIANTS = 64  # schemas that one remembers: itself with blanks, or with other special codes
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
        mutable: Collection[Hashable] | None = None,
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
        series = {name: dense(values) for name, values in frame.items()}
        suspects = [name for name in frame if name not in categorical and name not in movable and frame.shape[1] > 1]
        ids = [name for name in suspects if looks_like_id(series[name])]
        columns = [profile(series[name], categorical=name in categorical, is_id=name in ids) for name in frame]
        for column in columns:
            unnamed = column.name not in immutable and column.meaning != FREE_TEXT
            may_change = unnamed if mutable is None else column.name in mutable
            if column.kind == "category" and len(column.levels) > MAX_CATEGORIES and may_change:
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
        for position in self._encode_plain(frame, codes) if len(frame) <= _FEW_ROWS else range(len(columns)):
            columns[position], codes[:, position] = columns[position].encode(frame[columns[position].name], what)
        return self._widened(columns), codes

    def decode(self, codes: Array, index: pd.Index | None = None) -> Table:
        """A new table of the data's kind, columns and dtypes."""
        if self.container.array_dtype is not None and len(self._blocks) == 1 and self._blocks[0][0] is not None:
            return codes.astype(self._blocks[0][0])
        return self.container.wrap(self.to_pandas(codes, index))

    def to_pandas(self, codes: Array, index: pd.Index | None = None) -> pd.DataFrame:
        blocks = []
        for dtype, positions in self._blocks:
            if dtype is not None:
                values = codes.T[positions].astype(dtype, copy=False)
            else:
                lines = [self.columns[position].decode(codes[:, position]) for position in positions.tolist()]
                values = np.array(lines) if isinstance(lines[0], np.ndarray) else lines[0]
            blocks.append((values, positions))
        return assembled(blocks, pd.RangeIndex(len(codes)) if index is None else index, self._header.view())

    def position(self, name: Hashable, where: str) -> int:
        if name not in self.positions:
            raise InputError(
                f"{where} names {name!r}, which is not a column of the data.", suggestion(name, self.names), column=name
            )
        return self.positions[name]

    def with_special_codes(self, special: Mapping[int, tuple[float, ...]], data: Array) -> "Schema":
        """The schema in which the columns at these positions, and no others, have these special codes."""
        key = frozenset((position, codes) for position, codes in special.items() if codes)
        if key == self._special_key:
            return self
        if (found := self._variants.get(key)) is None:
            columns = list(self.columns)
            for position in {position for position, _ in key ^ self._special_key}:
                column = replace(columns[position], special=special.get(position, ()))
                columns[position] = measured(column, data[:, position]) if column.kind == "number" else column
            found = self._remembered(key, replace(self, columns=columns))
        return found

    @cached_property
    def with_rounded_ranges(self) -> "Schema":
        """The schema in which no range ends on an amount that few rows hold."""
        columns = [replace(column, low=column.rounded_low, high=column.rounded_high) for column in self.columns]
        return replace(self, columns=columns)

    def is_special(self, codes: Array) -> Array:
        """Which cells hold a special code."""
        found = np.zeros(codes.shape, bool)
        for line in self.special_codes:
            found |= codes == line
        return found

    def amounts(self, codes: Array) -> Array:
        """The codes with each special code as a blank. Without any, it is `codes` itself."""
        return np.where(self.is_special(codes), np.nan, codes) if len(self.special_codes) else codes

    def representable(self, codes: Array) -> Array:
        """The codes as they would be after decoding: whole numbers whole, single precision single."""
        codes = np.clip(codes, self.least, self.greatest)
        np.rint(codes, out=codes, where=self._whole)
        for position, bits in self._narrow:
            codes[:, position] = codes[:, position].astype(f"float{bits}")
        return codes

    def standardise(self, codes: Array) -> Array:
        """Numbers as z-scores, a blank or special code at the mean; categories as their codes, a blank as -1."""
        with np.errstate(over="ignore"):
            scores = np.minimum(np.maximum((codes - self.mean) / self.scale, -_FARTHEST), _FARTHEST)
        unknown = np.isnan(codes)
        if len(self.special_codes):
            unknown |= self.is_special(codes) & self.numeric
        return np.where(unknown, np.where(self.numeric, 0.0, -1.0), scores) if np.count_nonzero(unknown) else scores

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    @cached_property
    def positions_by_text(self) -> dict[str, int]:
        """By each name as a formula spells it."""
        return {str(name): position for name, position in reversed(self.positions.items())}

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

    def matched(self, frame: pd.DataFrame, what: str) -> pd.DataFrame:
        """`frame` with the data's column names. Where either side has no names, columns are matched by position."""
        if frame.columns.equals(self.names):
            return frame
        nameless = self.container.array_dtype is not None or isinstance(frame.columns, pd.RangeIndex)
        given = set(frame.columns)
        missing = [name for name in self.positions if name not in given]
        if nameless and (missing or self.container.array_dtype is not None):
            if frame.shape[1] != len(self.names):
                raise InputError(
                    f"`{what}` has {frame.shape[1]} columns and the data has {len(self.names)}.", "Give the same."
                )
            return frame.set_axis(self.names, axis=1) if missing else frame
        if missing:
            spare = [name for name in frame.columns if name not in self.positions]
            hint = f" It has {listing(spare)}, which the data does not." if spare else ""
            raise InputError(
                f"`{what}` lacks the data's column {listing(missing)}.{hint} Give every column of the data."
            )
        return frame

    def _encode_plain(self, frame: pd.DataFrame, codes: Array) -> list[int]:
        """Fills in the columns whose cells need no conversion, and gives the positions of the others."""
        cells, rest = dict(zip(frame.columns.tolist(), frame.to_numpy(object).T.tolist(), strict=True)), []
        for position, column in enumerate(self.columns):
            plain = [column.plain_code(cell) for cell in cells[column.name]]
            if None in plain:
                rest.append(position)
            else:
                codes[:, position] = plain
        return rest

    def _widened(self, columns: list[Column]) -> "Schema":
        """The same object for the same columns, so that whatever was compiled for it is found again."""
        key = tuple(new for new, old in zip(columns, self.columns, strict=True) if new is not old)
        if not key:
            return self
        widened = self._variants.get(key) or replace(self, columns=columns)
        recurs = all(column.levels is self.columns[self.positions[column.name]].levels for column in key)
        return self._remembered(key, widened) if recurs else widened

    def _remembered(self, key: Hashable, variant: "Schema") -> "Schema":
        return self._variants.setdefault(key, variant) if len(self._variants) < _MOST_VARIANTS else variant

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what is cached, which `_header` must prepare again in any case."""
        return Schema, (self.columns, self.container, self.names)

    @cached_property
    def _variants(self) -> dict[Hashable, "Schema"]:
        return {}

    @cached_property
    def _special_key(self) -> frozenset[tuple[int, tuple[float, ...]]]:
        return frozenset((position, column.special) for position, column in enumerate(self.columns) if column.special)

    @cached_property
    def _header(self) -> pd.Index:
        """The names with their hash table built, since the tables of many threads share it."""
        header = self.names.copy(deep=True)
        header.get_indexer_for(header[:1])
        return header

    @cached_property
    def _blocks(self) -> list[tuple[np.dtype | None, Array]]:
        """The positions of the columns that share an array in a frame, with their dtype if one cast decodes them."""
        found: dict[tuple[Any, bool], list[int]] = {}
        for position, column in enumerate(self.columns):
            shared = isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM"
            cast = shared and column.kind == "number" and column.dtype.kind != "O"
            found.setdefault((column.dtype.str if shared else position, cast), []).append(position)
        return [(np.dtype(dtype) if cast else None, np.array(positions)) for (dtype, cast), positions in found.items()]

    @cached_property
    def special_codes(self) -> Array:
        """Line i holds each column's i-th special code, or NaN."""
        lines = np.full((max(len(column.special) for column in self.columns), len(self.columns)), np.nan)
        for position, column in enumerate(self.columns):
            lines[: len(column.special), position] = column.special
        return lines

    @cached_property
    def _whole(self) -> Array:
        return np.array([column.whole or column.kind != "number" for column in self.columns])

    @cached_property
    def _narrow(self) -> list[tuple[int, int]]:
        """The number columns whose floats are narrower than codes, with their widths."""
        widths = [(position, column.float_bits) for position, column in enumerate(self.columns)]
        return [(position, bits) for position, bits in widths if bits < 64 and not self._whole[position]]
