"""The values that each column may take, whatever the other columns hold."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints import snapping
from elsewise.constraints.assumptions import Assumption
from elsewise.constraints.entries import amount_and_share
from elsewise.constraints.snapping import Grid
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array, by_level
from elsewise.core.errors import InputError, listing, suggestion
from elsewise.core.targets import is_number
from elsewise.data.column import Column
from elsewise.data.schema import Schema

_DUST = 4 * np.finfo(float).eps


class Domain:
    """One entry per column. `low` and `high` are the stated bounds, NaN where none is stated.

    `places` gives, for each category that moves along its order, the number of levels below each level.
    `fixed`, `way` and `barred` hold the assumed limits too, and `immutable` and `stated_way` only the user's own.
    A change costs its column's entry in `weights` times its level's in `level_weights`, where the levels of each
    category, or the 0 and 1 of a dummy, lie from its `level_start`.
    """

    def __init__(self, spec: Constraints, schema: Schema, assumed: Sequence[Assumption] = ()) -> None:
        self.spec, self.schema = spec, schema
        size = len(schema.columns)
        self._orders = {schema.position(name, "`order`"): levels for name, levels in spec.order.items()}
        self._orders |= {
            schema.positions[name]: order for name, limit, _, order in assumed if limit == "increase" and order
        }
        self._ranks: dict[int, Array] = {}
        for position in self._orders:
            self.ranks(position, "`order`")
        self.immutable = self._left_out_of_mutable()
        self.immutable[self.positions(spec.immutable, "`immutable`")] = True
        self.fixed = self.immutable | ~(schema.numeric | schema.categorical)
        self.stated_way = self._signs(dict.fromkeys(spec.increase, 1), "`increase`")
        self.stated_way += self._signs(dict.fromkeys(spec.decrease, -1), "`decrease`")
        self.way = self.stated_way.copy()
        self.barred: dict[int, Array] = {}  # the codes of the categories that no change leads to
        for assumption in assumed:
            self._assume(assumption)
        self.directions = self._signs({k: 1 if v == "up" else -1 for k, v in spec.directions.items()}, "`directions`")
        self.weights = np.ones(size)
        counts = np.array([len(column.levels) for column in schema.columns]) * schema.categorical
        dummies = self.positions(spec.one_hot, "`one_hot`")
        counts[dummies] = np.where(schema.numeric[dummies], 2, counts[dummies])
        self.level_start = np.cumsum([0, *counts])
        self.level_weights = np.ones(self.level_start[-1])
        for name, weight in spec.weights.items():
            if isinstance(weight, Mapping):
                self._set_prices(name, weight)
            else:
                self.weights[self.positions([name], "`weights`")] = weight
        self.low, self.high = np.full((2, size), np.nan)
        for name, bounds in spec.ranges.items():
            self._set_range(self.movable(name, "`ranges`"), *bounds)
        self.ranged = np.flatnonzero(~np.isnan(self.low) | ~np.isnan(self.high)).tolist()
        self.allowed: dict[int, Array] = {}
        for name, values in spec.allowed.items():
            self._set_allowed(name, values)
        self.allowed |= {self.movable(name, "`windows`"): np.zeros(1) for name in spec.windows}
        self.steps = {self._stepped(name, step): step for name, step in spec.steps.items()}
        self.moves = Moves(schema, {self.ordered(name, "`moves`"): ends for name, ends in spec.moves.items()})
        along = [*np.flatnonzero(self.way).tolist(), *self.moves.positions.tolist()]
        self.places = {position: self._places(position) for position in along if schema.categorical[position]}
        self.grid = self._laid_out()
        self.step = self.grid.multiple / self.grid.unit
        self.changeable = ~self.fixed  # but for a column whose other limits exclude all its `allowed` values
        self.changeable[[position for position in self.allowed if not len(self.choices(position))]] = False

    def positions(self, names: Iterable[Hashable], where: str) -> list[int]:
        """The columns that `names` stand for; the name of a `one_hot` group stands for all of its own."""
        return [self.schema.position(part, where) for name in names for part in self.spec.one_hot.get(name, [name])]

    def movable(self, name: Hashable, where: str) -> int:
        position = self.schema.position(name, where)
        if self.schema.columns[position].kind == "fixed":
            raise InputError(
                f"{where} names {name!r}, a date or an ID, which never changes.",
                "Make it a number or drop the entry.",
                column=name,
            )
        return position

    def ordered(self, name: Hashable, where: str) -> int:
        """The position of a number, or of a category that has an order."""
        position = self.movable(name, where)
        if self.schema.categorical[position]:
            self.ranks(position, where)
        return position

    def ranks(self, position: int, where: str) -> Array:
        """A number for each level of an ordered category, which rises along the order; NaN for a level not in it."""
        if position not in self._ranks:
            ranks = self._ranks_of(position, where).copy()
            ranks[np.array(self.schema.columns[position].special, np.intp)] = np.nan
            self._ranks[position] = ranks
        return self._ranks[position]

    def _ranks_of(self, position: int, where: str) -> Array:
        column = self.schema.columns[position]
        if position in self._orders:
            return _stated_ranks(column, list(self._orders[position]))
        if column.kind == "category" and column.ordered and hasattr(column.dtype, "categories"):
            return np.where(np.arange(len(column.levels)) < column.known_levels, np.arange(len(column.levels)), np.nan)
        if column.level_numbers is None:
            raise InputError(
                f"{where} needs an order for the categories of {column.name!r}.",
                "List them under `order`.",
                column=column.name,
            )
        return column.level_numbers

    def height(self, position: int, codes: Array) -> Array:
        """Codes of one column as numbers that rise when the feature does."""
        if self.schema.numeric[position]:
            return codes
        return by_level(self.ranks(position, ""), codes)

    def heights(self, codes: Array) -> Array:
        """Codes with each category in `places` as its place, and each special code as NaN."""
        heights = self.schema.amounts(codes)
        if self.places:
            heights = heights.copy()
            for position, places in self.places.items():
                heights[:, position] = by_level(places, codes[:, position])
        return heights

    def numbers(self, position: int, codes: Array) -> Array:
        """The amounts that codes of one column stand for; NaN for a blank or a special code."""
        column = self.schema.columns[position]
        codes = np.where(np.isin(codes, column.special), np.nan, codes) if column.special else codes
        return (
            codes if column.kind == "number" or column.level_numbers is None else by_level(column.level_numbers, codes)
        )

    def outside(self, position: int, codes: Array) -> Array:
        """Whether codes of one column break its stated range."""
        numbers = self.numbers(position, codes)
        return (numbers < self.low[position]) | (numbers > self.high[position])

    def off_step(self, position: int, codes: Array) -> Array:
        """Whether codes of one column are amounts that are no multiple of its stated step."""
        numbers = self.numbers(position, codes)
        return ~np.isnan(numbers) & ~is_multiple(self.schema.columns[position], numbers, self.steps[position])

    def admits(self, position: int, codes: Array) -> Array:
        """Whether the column's range, step and special codes let a change lead to each of `codes`."""
        barred = self.outside(position, codes) | np.isin(codes, self.schema.columns[position].special)
        return ~(barred | self.off_step(position, codes) if position in self.steps else barred)

    @cached_property
    def data_range(self) -> tuple[Array, Array]:
        """The data's range, widened to hold what is stated. It is infinite where a stated bound replaces it."""
        schema = self.schema
        low, high = schema.low.copy(), schema.high.copy()
        for position, values in self.allowed.items():
            low[position], high[position] = min(low[position], values[0]), max(high[position], values[-1])
        if self.ranged:  # a bound past the data's other end must leave a value to take
            everywhere = np.arange(len(low))
            below, above = self.on_grid(everywhere, self.high, -1), self.on_grid(everywhere, self.low, 1)
            low = np.where(np.isfinite(self.high), np.fmin(low, np.minimum(below, self.high)), low)
            high = np.where(np.isfinite(self.low), np.fmax(high, np.maximum(above, self.low)), high)
        return (
            np.where(np.isnan(self.low) & schema.numeric, low, -np.inf),
            np.where(np.isnan(self.high) & schema.numeric, high, np.inf),
        )

    def on_grid(self, column: Array, values: Array, way: Array | int) -> Array:
        """Numbers at their columns' precision: rounded up where `way` is 1, down where -1, else to the nearest."""
        shape = np.broadcast(column, values, way).shape
        columns, numbers, ways = np.empty(shape, np.int64), np.empty(shape), np.empty(shape, np.int64)
        columns[...], numbers[...], ways[...] = column, values, way
        return snapping.grid_values(self.grid, columns.ravel(), numbers.ravel(), ways.ravel()).reshape(shape)

    def choices(self, position: int) -> Array:
        return self.grid.table[self.grid.start[position] : self.grid.stop[position]]

    def levels(self, position: int) -> slice:
        return slice(*self.level_start[position : position + 2])

    def weights_at(self, column: Array, values: Array) -> Array:
        """The user's weight of a change to each value."""
        first = self.level_start[column]
        is_level = (values >= 0) & (values < self.level_start[column + 1] - first)
        level = np.where(is_level, first + values, -1).astype(np.intp)
        return np.asarray(self.weights[column] * np.append(self.level_weights, 1.0)[level])

    def ordered_places(self, position: int) -> Array | None:
        """For a category that is known to have an order, the number of levels below each level."""
        column = self.schema.columns[position]
        has_order = position in self._orders or (column.ordered and hasattr(column.dtype, "categories"))
        return self._places(position) if has_order else self.places.get(position)

    def _set_prices(self, name: Hashable, prices: Mapping[Any, float]) -> None:
        if name in self.spec.one_hot:
            self._check_dummies(name, prices)
            # A group costs as much as its dearest column, so one that is off must not outbid the one that is on.
            for dummy, position in zip(self.spec.one_hot[name], self.positions([name], "`weights`"), strict=True):
                own = self.level_weights[self.levels(position)]
                is_on = self.numbers(position, np.arange(len(own), dtype=float)) == 1
                own[:] = np.where(is_on, prices.get(dummy, 1.0), min([1.0, *prices.values()]))
            return
        position = self.movable(name, "`weights`")
        column = self.schema.columns[position]
        if column.kind != "category":
            raise InputError(
                f"`weights` prices the levels of {name!r}, which holds numbers.",
                "Give it one weight, or name it in `categorical`.",
                column=name,
            )
        levels = list(column.levels)
        as_text = {str(level).lower(): level for level in levels}  # a file's keys are always text
        for level, price in prices.items():
            try:
                code = column.code(level if level in levels else as_text.get(str(level).lower(), level))
            except InputError as error:
                raise error._within("`weights`") from None
            self.level_weights[self.level_start[position] + code] = price

    def _check_dummies(self, group: Hashable, names: Iterable[Hashable]) -> None:
        dummies = self.spec.one_hot[group]
        for stranger in (name for name in names if name not in dummies):
            raise InputError(
                f"The `one_hot` group {group!r} has no column {stranger!r}.", suggestion(stranger, dummies)
            )

    def _left_out_of_mutable(self) -> Array:
        """A derived column follows its sources, and all the clocks run if one may."""
        spec = self.spec
        left_out = np.full(len(self.schema.columns), spec.mutable is not None)
        if spec.mutable is not None:
            clocks = spec._timed() if set(spec._timed()) & set(spec.mutable) else ()
            left_out[self.positions(spec.mutable, "`mutable`")] = False
            left_out[self.positions(spec.derived, "`derived`") + self.positions(clocks, "`clocks`")] = False
        return left_out

    def _assume(self, assumption: Assumption) -> None:
        position = self.schema.positions[assumption.column]
        if assumption.limit == "immutable":
            self.fixed[position] = True
        elif assumption.limit in ("increase", "decrease"):
            self.way[position] = 1 if assumption.limit == "increase" else -1
        elif assumption.limit == "allowed":
            codes = np.flatnonzero(self.schema.columns[position].levels.isin(assumption.values))
            self.barred[position] = np.union1d(self.barred.get(position, codes), codes)

    def _laid_out(self) -> snapping.Grid:
        tables, steps = [], []
        for position, column in enumerate(self.schema.columns):
            tables.append(self._open_places(position) if column.kind == "category" else self._listed_numbers(position))
            steps.append(step_of(column, self.steps.get(position), self.low[position], self.high[position]))
        return lay_out(self.schema, tables, steps)

    def _open_places(self, position: int) -> Array:
        column = self.schema.columns[position]
        permitted = np.asarray(self.allowed.get(position, column.values), dtype=np.intp)
        if position in self.barred:
            permitted = np.setdiff1d(permitted, self.barred[position])
        places = np.full(len(column.levels), np.nan)
        places[permitted] = self.places[position][permitted] if position in self.places else permitted
        if column.special or position in self.ranged or position in self.steps:
            places[~self.admits(position, np.arange(len(places), dtype=float))] = np.nan
        return places

    def _listed_numbers(self, position: int) -> Array:
        column = self.schema.columns[position]
        if position in self.allowed:
            return self.allowed[position][self.admits(position, self.allowed[position])]
        if column.kind == "fixed" or column.values is None or position in self.steps or column.name in self.spec.clocks:
            return np.zeros(0)
        return column.values[~self.outside(position, column.values)] if position in self.ranged else column.values

    def _signs(self, by_name: dict[Any, int], where: str) -> Array:
        signs = np.zeros(len(self.schema.columns))
        for name, sign in by_name.items():
            signs[self.ordered(name, where)] = sign
        return signs

    def _places(self, position: int) -> Array:
        """Levels that are numbers are counted too: from 12 to 24 is one level if there is none between."""
        column, ranks = self.schema.columns[position], self.ranks(position, "")
        if position in self._orders:
            return ranks
        known = np.sort(ranks[: column.known_levels])
        places = (np.searchsorted(known, ranks, "left") + np.searchsorted(known, ranks, "right") - 1) / 2
        return np.where(np.isnan(ranks), np.nan, places)

    def _stepped(self, name: Hashable, step: float) -> int:
        position = self.movable(name, "`steps`")
        column = self.schema.columns[position]
        if column.kind == "category" and column.level_numbers is None:
            raise InputError(
                f"`steps` names {name!r}, which holds no numbers.", "List its values under `allowed`.", column=name
            )
        if column.whole and step % 1:
            raise InputError(
                f"`steps` gives {step!r} for {name!r}, which holds whole numbers.",
                "Give a whole step, or make the data's column a float.",
                column=name,
            )
        return position

    def _set_range(self, position: int, low: float | None, high: float | None) -> None:
        column = self.schema.columns[position]
        if column.kind == "category" and column.level_numbers is None:
            raise InputError(
                f"`ranges` names {column.name!r}, which holds no numbers.",
                "List its values under `allowed`.",
                column=column.name,
            )
        self.low[position], self.high[position] = (np.nan if bound is None else bound for bound in (low, high))
        if column.whole and np.ceil(self.low[position]) > self.high[position]:
            raise InputError(
                f"`ranges`: {column.name!r} holds whole numbers, and its range {(low, high)} has none.",
                "Widen it.",
                column=column.name,
            )

    def _set_allowed(self, name: Hashable, values: Any) -> None:
        if name in self.spec.one_hot:
            self._check_dummies(name, values)
            for barred in (dummy for dummy in self.spec.one_hot[name] if dummy not in values):
                self._set_allowed(barred, [0])
            return
        position = self.movable(name, "`allowed`")
        column = self.schema.columns[position]
        if column.kind == "category":
            try:
                codes = np.array([column.code(value) for value in values], dtype=float)
            except InputError as error:
                raise error._within("`allowed`") from None
        elif all(is_number(value) for value in values):
            codes = column.encode(pd.Series(values, dtype=float), "allowed")[1]
        else:
            raise InputError(
                f"`allowed` gives {listing(values)} for {name!r}, which holds numbers.", "Give numbers.", column=name
            )
        self.allowed[position] = np.unique(codes)


def _stated_ranks(column: Column, order: list[Any]) -> Array:
    if column.kind != "category":
        raise InputError(f"`order` names {column.name!r}, which is not a category.", "Name it in `categorical` too.")
    place = {level: rank for rank, level in enumerate(order)}
    ranks = np.array([place.get(level, np.nan) for level in column.levels], dtype=float)
    in_use = np.setdiff1d(np.asarray(column.values), column.special).astype(int)
    if missing := list(column.levels[in_use[np.isnan(ranks[in_use])]]):
        strangers = [level for level in order if level not in list(column.levels)]
        hint = f" It has {listing(strangers)}, which the data does not." if strangers else ""
        raise InputError(f"The `order` of {column.name!r} leaves out {listing(missing)}.{hint} List every category.")
    return ranks


class Moves:
    """`positions` lists the columns that have a stated move."""

    def __init__(self, schema: Schema, stated: Mapping[int, tuple[Any, Any]]) -> None:
        self.positions = np.array(list(stated), np.intp)
        limits = [(amount_and_share(low, max), amount_and_share(high, min)) for low, high in stated.values()]
        self._amounts, self._shares = np.array(limits, float).reshape(-1, 2, 2).T  # each is (low and high, columns)
        self._is_still = ((self._amounts == 0) | (self._shares == 0)).all(axis=0)
        columns = [schema.columns[position] for position in stated]
        self._dust = np.array([0.0 if column.whole else column.dust for column in columns])
        for column, amounts, shares in zip(columns, self._amounts.T, self._shares.T, strict=True):
            if column.kind == "category" and (np.nan_to_num(shares).any() or (amounts[np.isfinite(amounts)] % 1).any()):
                raise InputError(
                    f"`moves` gives a fraction or a percentage for {column.name!r}, which is a category.",
                    "Give whole numbers of levels.",
                    column=column.name,
                )

    def forces(self, heights: Array, first: Array) -> Array:
        """(rows, positions): the cells that must change. One that has left its reach since the first visit need not."""
        (low, high), own, start = self.reach(heights, first), heights[:, self.positions], first[:, self.positions]
        return np.asarray((np.maximum(own, start) < low) | (np.minimum(own, start) > high))

    def reach(self, heights: Array, first: Array | None = None) -> tuple[Array, Array]:
        """(rows, positions) twice: the least and greatest heights that rows may move to. NaN is no limit.

        They count from the heights at the `first` visit, but a column that may not move at all stays where it is now.
        """
        own = heights[:, self.positions]
        own = own if first is None else np.where(self._is_still, own, first[:, self.positions])
        size = np.abs(own)
        down = np.fmax(self._amounts[0], self._shares[0] * size)
        up = np.fmin(self._amounts[1], self._shares[1] * size)
        return own + down - self._slack(size, down), own + up + self._slack(size, up)

    def _slack(self, size: Array, move: Array) -> Array:
        """From 0.7, a move of 0.1 must reach 0.8."""
        return np.where(np.isfinite(move) & (move != 0), self._dust * size + _DUST * np.abs(move), 0.0)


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
