"""The values that each column may take, whatever the other columns hold."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints import snapping
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array, by_level
from elsewise.core.column import Column
from elsewise.core.errors import InputError, listing, suggestion
from elsewise.core.schema import Schema
from elsewise.core.targets import is_number


class Domain:
    """One entry per column. `low` and `high` are the stated bounds, NaN where none is stated."""

    def __init__(self, spec: Constraints, schema: Schema) -> None:
        self.spec, self.schema = spec, schema
        size = len(schema.columns)
        self._orders = {schema.position(name, "`order`"): levels for name, levels in spec.order.items()}
        for position in self._orders:
            self.ranks(position, "`order`")
        self.immutable = np.zeros(size, bool)
        self.immutable[self.positions(spec.immutable, "`immutable`")] = True
        self.fixed = self.immutable | ~(schema.numeric | schema.categorical)
        self.way = self._signs(
            {**dict.fromkeys(spec.increase, 1), **dict.fromkeys(spec.decrease, -1)}, "A one-way rule"
        )
        self.directions = self._signs({k: 1 if v == "up" else -1 for k, v in spec.directions.items()}, "`directions`")
        self.weights = np.ones(size)
        for name, weight in spec.weights.items():
            self.weights[self.positions([name], "`weights`")] = weight
        self.low, self.high = np.full((2, size), np.nan)
        for name, bounds in spec.ranges.items():
            self._set_range(self.movable(name, "`ranges`"), *bounds)
        self.allowed: dict[int, Array] = {}
        for name, values in spec.allowed.items():
            self._set_allowed(name, values)
        self._lay_out()

    def positions(self, names: Iterable[Hashable], where: str) -> list[int]:
        """The columns that `names` stand for; the name of a `one_hot` group stands for all of its own."""
        return [self.schema.position(part, where) for name in names for part in self.spec.one_hot.get(name, [name])]

    def movable(self, name: Hashable, where: str) -> int:
        position = self.schema.position(name, where)
        if self.schema.columns[position].kind == "fixed":
            raise InputError(
                f"{where} names {name!r}, a date or an ID, which never changes.", "Make it a number or drop the entry."
            )
        return position

    def ranks(self, position: int, where: str) -> Array:
        """The place of each level of an ordered category; NaN for a level with no place."""
        column = self.schema.columns[position]
        if position in self._orders:
            return _stated_ranks(column, list(self._orders[position]))
        if column.kind == "category" and column.ordered and hasattr(column.dtype, "categories"):
            return np.where(np.arange(len(column.levels)) < column.known_levels, np.arange(len(column.levels)), np.nan)
        if column.level_numbers is None:
            raise InputError(
                f"{where} needs an order for the categories of {column.name!r}.", "List them under `order`."
            )
        return column.level_numbers

    def height(self, position: int, codes: Array) -> Array:
        """Codes of one column as numbers that rise when the feature does."""
        if self.schema.numeric[position]:
            return codes
        return by_level(self.ranks(position, ""), codes)

    def outside(self, position: int, codes: Array) -> Array:
        """Whether codes of one column break its stated range."""
        numbers = self.schema.columns[position].level_numbers
        if not self.schema.numeric[position] and numbers is not None:
            codes = by_level(numbers, codes)
        return (codes < self.low[position]) | (codes > self.high[position])

    def on_grid(self, column: Array, values: Array, way: Array | int) -> Array:
        """Numbers at their columns' precision: rounded up where `way` is 1, down where -1, else to the nearest."""
        shape = np.broadcast_shapes(np.shape(column), values.shape, np.shape(way))
        column, values, way = (
            np.array(np.broadcast_to(part, shape), dtype=kind).ravel()
            for part, kind in ((column, np.int64), (values, float), (way, np.int64))
        )
        return snapping.grid_values(self.grid, column, values, way).reshape(shape)

    def choices(self, position: int) -> Array:
        return self.grid.table[self.grid.start[position] : self.grid.stop[position]]

    def _signs(self, by_name: dict[Any, int], where: str) -> Array:
        signs = np.zeros(len(self.schema.columns))
        for name, sign in by_name.items():
            position = self.movable(name, where)
            if self.schema.categorical[position]:
                self.ranks(position, where)
            signs[position] = sign
        return signs

    def _set_range(self, position: int, low: float | None, high: float | None) -> None:
        column = self.schema.columns[position]
        if column.kind == "category" and column.level_numbers is None:
            raise InputError(
                f"`ranges` names {column.name!r}, which holds no numbers.", "List its values under `allowed`."
            )
        self.low[position], self.high[position] = (np.nan if bound is None else bound for bound in (low, high))
        if column.whole and np.ceil(self.low[position]) > self.high[position]:
            raise InputError(f"{column.name!r} holds whole numbers, and its range {(low, high)} has none.", "Widen it.")

    def _set_allowed(self, name: Hashable, values: Any) -> None:
        if name in self.spec.one_hot:
            dummies = self.spec.one_hot[name]
            for stranger in (value for value in values if value not in dummies):
                raise InputError(
                    f"The `one_hot` group {name!r} has no column {stranger!r}.", suggestion(stranger, dummies)
                )
            for barred in (dummy for dummy in dummies if dummy not in values):
                self._set_allowed(barred, [0])
            return
        position = self.movable(name, "`allowed`")
        column = self.schema.columns[position]
        if column.kind == "category":
            codes = np.array([column.code(value) for value in values], dtype=float)
        elif all(is_number(value) for value in values):
            codes = column.encode(pd.Series(values, dtype=float), "allowed")[1]
        else:
            raise InputError(f"`allowed` gives {listing(values)} for {name!r}, which holds numbers.", "Give numbers.")
        self.allowed[position] = np.unique(codes[~self.outside(position, codes)])
        if not len(self.allowed[position]):
            raise InputError(f"None of the `allowed` values of {name!r} is inside its range.", "Mend one of the two.")

    def _lay_out(self) -> None:
        """The arrays that the kernels of `snapping` read."""
        tables, lines, start = [], [], 0
        for position, column in enumerate(self.schema.columns):
            table = self._level_ranks(position) if column.kind == "category" else self._number_choices(position)
            decimals = _decimals_within(column, self.low[position], self.high[position])
            stop = start + len(table)
            lines.append(
                (column.kind == "category", decimals, 10.0 ** abs(decimals), column.float_bits == 32, start, stop)
            )
            tables.append(table)
            start = stop
        self.layout, self.table = np.array(lines, dtype=float), np.concatenate(tables)
        _, decimals, power, single, starts, stops = self.layout.T
        multiple, unit = np.where(decimals > 0, 1.0, power), np.where(decimals > 0, power, 1.0)
        self.step = multiple / unit
        self.grid = snapping.Grid(
            self.schema.categorical, multiple, unit, single != 0, starts.astype(int), stops.astype(int), self.table
        )

    def _level_ranks(self, position: int) -> Array:
        column = self.schema.columns[position]
        levels = np.arange(len(column.levels), dtype=float)
        permitted = np.asarray(self.allowed.get(position, column.values))
        open_to = np.isin(levels, permitted) & ~self.outside(position, levels)
        return np.where(open_to, self.ranks(position, "") if self.way[position] else levels, np.nan)

    def _number_choices(self, position: int) -> Array:
        column = self.schema.columns[position]
        if position in self.allowed:
            return self.allowed[position]
        if column.kind == "fixed" or column.values is None:
            return np.zeros(0)
        return column.values[~self.outside(position, column.values)]


def _stated_ranks(column: Column, order: list[Any]) -> Array:
    if column.kind != "category":
        raise InputError(f"`order` names {column.name!r}, which is not a category.", "Name it in `categorical` too.")
    place = {level: rank for rank, level in enumerate(order)}
    ranks = np.array([place.get(level, np.nan) for level in column.levels], dtype=float)
    in_use = np.asarray(column.values, dtype=int)
    if missing := list(column.levels[in_use[np.isnan(ranks[in_use])]]):
        strangers = [level for level in order if level not in list(column.levels)]
        hint = f" It has {listing(strangers)}, which the data does not." if strangers else ""
        raise InputError(f"The `order` of {column.name!r} leaves out {listing(missing)}.{hint} List every category.")
    return ranks


def _decimals_within(column: Column, low: float, high: float) -> int:
    """The column's decimals, or as many more as it takes to spell a number in the stated range."""
    decimals = column.decimals
    while decimals < 15 and np.ceil(np.round(low * 10.0**decimals, 6)) > np.round(high * 10.0**decimals, 6):
        decimals += 1
    return decimals
