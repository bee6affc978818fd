"""The constraints as they bind a batch of rows: bounds for each cell, and the check of candidates."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from elsewise.constraints import snapping
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.groups import Group
from elsewise.core.arrays import Array, differs

OPEN_END_SPANS = 10  # towards an infinite bound, the search goes this many times the data's range past it


class RowBounds:
    """Each array is (rows, columns). Candidates come as `codes`, with `owner` giving the row that each one changes.

    `free`: the cell may change. `stays`: it may keep its value. `low` and `high` bound a change to a number, and
    are values that it may take; for a category they bound its rank.
    """

    def __init__(self, constraints: CompiledConstraints, rows: Array) -> None:
        self.constraints, self.rows = constraints, rows
        domain, schema = constraints.domain, constraints.schema
        self._default_low, self._default_high = self._default_range()
        self.low, self.high = self._number_bounds()
        self.free = (self.low <= self.high) & ((self.low != rows) | (self.high != rows))
        for position in np.flatnonzero(schema.categorical).tolist():
            self._bound_category(position)
        self.free &= ~np.isnan(rows) & ~domain.fixed & ~constraints.is_derived
        self.stays = np.ones(rows.shape, bool)
        for position in self._ranged:
            self.stays[:, position] = ~domain.outside(position, rows[:, position])
        self.cells = snapping.CellBounds(
            np.array(rows, order="C"),
            *map(np.ascontiguousarray, (self.low, self.high, self.free, self.stays)),
            domain.grid,
        )
        self.kernel_arguments = (
            np.dstack([rows, self.low, self.high, self.free, self.stays]),
            domain.layout,
            domain.table,
        )

    def snap(self, owner: Array, codes: Array) -> Array:
        """Each cell at the nearest value that it may take: in bounds, at its precision, or back at the row's own."""
        return snapping.snap_rows(self.cells, _indices(owner), np.array(codes, float, order="C"))

    def snap_cells(self, owner: Array, column: Array, values: Array) -> Array:
        return snapping.snap_cells(self.cells, _indices(owner), _indices(column), np.array(values, float))

    def open_levels(self, position: int) -> Array:
        """(rows, levels): the levels of a category that each row may change to."""
        ranks = self.constraints.domain.choices(position)
        inside = (self.low[:, [position]] <= ranks) & (ranks <= self.high[:, [position]])
        return inside & (np.arange(len(ranks)) != self.rows[:, [position]]) & self.free[:, [position]]

    def option_counts(self, position: int) -> Array:
        """For each row, an upper bound on the number of values that one column may change to."""
        domain, low, high = self.constraints.domain, self.low[:, position], self.high[:, position]
        if self.constraints.schema.categorical[position]:
            return self.open_levels(position).sum(axis=1)
        own, choices = self.rows[:, position], domain.choices(position)
        with np.errstate(invalid="ignore", over="ignore"):
            if len(choices):
                count = np.searchsorted(choices, high, "right") - np.searchsorted(choices, low) - 0.0
            else:
                count = np.rint((high - low) / domain.step[position]) + 1
        return np.where(self.free[:, position], np.maximum(count - ((low <= own) & (own <= high)), 1), 0)

    def options(self, row: int, position: int) -> Array:
        """Every value that one cell may change to, and perhaps its own. See `option_counts` first: they may be many."""
        domain, low, high = self.constraints.domain, self.low[row, position], self.high[row, position]
        if not self.free[row, position]:
            return np.zeros(0)
        if self.constraints.schema.categorical[position]:
            return np.flatnonzero(self.open_levels(position)[row]).astype(float)
        if len(choices := domain.choices(position)):
            return choices[(low <= choices) & (choices <= high)]
        count = round((high - low) / domain.step[position]) + 1
        return domain.on_grid(np.array(position), np.linspace(low, high, count), 0)

    @cached_property
    def open_combinations(self) -> list[Array]:
        """For each group, (rows, combinations): those that each row may change to."""
        return [self._open_combinations(group) for group in self.constraints.groups]

    def holds(self, owner: Array, codes: Array) -> Array:
        return ~np.any([np.zeros(len(codes), bool), *self.broken(owner, codes).values()], axis=0)

    def holds_once_snapped(self, owner: Array, codes: Array) -> Array:
        """`holds`, for candidates that have been snapped, skipping what snapping makes sure of."""
        constraints = self.constraints
        if constraints.has_dependencies or not self.stays.all():
            return self.holds(owner, codes)
        if constraints.spec.max_changes is None:
            return np.ones(len(codes), bool)
        return constraints.changed(self.rows[owner], codes).sum(axis=1) <= constraints.max_changes

    def broken(self, owner: Array, codes: Array, *, stated_only: bool = False) -> dict[str, Array]:
        """For each constraint, by a readable name, the candidates that break it."""
        rows = self.rows[owner]
        found: dict[str, Array] = {}
        for name, breaks in (*self._column_violations(rows, codes), *self._dependency_violations(rows, codes)):
            found[name] = breaks | found.get(name, False)
        if not stated_only:
            beyond = (codes < self._default_low[owner]) | (codes > self._default_high[owner])
            found["the data's range"] = np.any(beyond & self.constraints.schema.numeric, axis=1)
            found["blanks"] = (np.isnan(rows) != np.isnan(codes)).any(axis=1)
            found["dates and IDs"] = np.any(differs(rows, codes) & self.constraints.domain.fixed, axis=1)
        return found

    def _column_violations(self, rows: Array, codes: Array) -> Iterator[tuple[str, Array]]:
        domain, names, changed = self.constraints.domain, self.constraints.schema.names, differs(rows, codes)
        for position in np.flatnonzero(domain.immutable).tolist():
            yield f"immutable: {names[position]}", changed[:, position]
        for position in np.flatnonzero(domain.way).tolist():
            rise = domain.height(position, codes[:, position]) - domain.height(position, rows[:, position])
            kind = "increase" if domain.way[position] > 0 else "decrease"
            yield f"{kind}: {names[position]}", changed[:, position] & ~(rise * domain.way[position] > 0)
        for position in self._ranged:
            yield f"ranges: {names[position]}", domain.outside(position, codes[:, position])
        for position, values in domain.allowed.items():
            yield f"allowed: {names[position]}", changed[:, position] & ~np.isin(codes[:, position], values)
        if self.constraints.spec.max_changes is not None:
            yield "max_changes", self.constraints.per_feature(changed).sum(axis=1) > self.constraints.max_changes

    def _dependency_violations(self, rows: Array, codes: Array) -> Iterator[tuple[str, Array]]:
        constraints, names = self.constraints, self.constraints.schema.names
        for group in constraints.groups:
            yield group.name, differs(rows[:, group.columns], codes[:, group.columns]).any(axis=1) & ~group.known(codes)
        for follower, leader in constraints.follows:
            yield f"follows: {names[follower]}", self.rises(leader, rows, codes) & ~self.rises(follower, rows, codes)
        for item in constraints.derived:
            given = codes[:, item.position]
            yield (
                f"derived: {names[item.position]}",
                ~np.isnan(given) & ~self.agree(item.position, given, item.compute(codes)),
            )
        for rule in constraints.rules:
            yield f"rules: {rule.name}", rule.gap(codes) != 0

    def rises(self, position: int, rows: Array, codes: Array) -> Array:
        height = self.constraints.domain.height
        return height(position, codes[:, position]) > height(position, rows[:, position])

    def agree(self, position: int, given: Array, computed: Array) -> Array:
        """Whether a derived column's values match its formula's, but for the last bits."""
        column = self.constraints.schema.columns[position]
        tolerance = 0 if column.whole else 1e-6 if column.float_bits < 64 else 1e-12
        return np.isclose(given, computed, rtol=tolerance, atol=0)

    @cached_property
    def _ranged(self) -> Array:
        domain = self.constraints.domain
        return np.flatnonzero(~np.isnan(domain.low) | ~np.isnan(domain.high))

    def _default_range(self) -> tuple[Array, Array]:
        """The data's range, widened to hold the row and what is stated. A stated bound replaces it."""
        domain, schema = self.constraints.domain, self.constraints.schema
        low, high = schema.low.copy(), schema.high.copy()
        for position, values in domain.allowed.items():
            low[position], high[position] = min(low[position], values[0]), max(high[position], values[-1])
        everywhere = np.arange(len(low))
        numbers = schema.numeric & np.isfinite(domain.high), schema.numeric & np.isfinite(domain.low)
        low[numbers[0]] = np.fmin(low, np.minimum(domain.on_grid(everywhere, domain.high, -1), domain.high))[numbers[0]]
        high[numbers[1]] = np.fmax(high, np.maximum(domain.on_grid(everywhere, domain.low, 1), domain.low))[numbers[1]]
        return (
            np.where(np.isnan(domain.low), np.fmin(low, self.rows), -np.inf),
            np.where(np.isnan(domain.high), np.fmax(high, self.rows), np.inf),
        )

    def _number_bounds(self) -> tuple[Array, Array]:
        domain, schema, rows = self.constraints.domain, self.constraints.schema, self.rows
        low, high = np.fmax(self._default_low, domain.low), np.fmin(self._default_high, domain.high)
        reach = OPEN_END_SPANS * np.maximum(schema.high - schema.low, schema.scale)
        low = np.where(np.isinf(low), np.fmin(np.fmin(schema.low, rows), high) - reach, low)
        high = np.where(np.isinf(high), np.fmax(np.fmax(schema.high, rows), low) + reach, high)
        low, high = (
            np.where(domain.way > 0, np.fmax(low, rows), low),
            np.where(domain.way < 0, np.fmin(high, rows), high),
        )
        everywhere = np.arange(rows.shape[1])
        low, high = np.fmax(low, schema.least), np.fmin(high, schema.greatest)
        return domain.on_grid(everywhere, low, 1), domain.on_grid(everywhere, high, -1)

    def _bound_category(self, position: int) -> None:
        domain = self.constraints.domain
        way = domain.way[position]
        own = domain.height(position, self.rows[:, position]) if way else 0
        self.low[:, position], self.high[:, position] = own if way > 0 else -np.inf, own if way < 0 else np.inf
        self.free[:, position] = True
        self.free[:, position] = self.open_levels(position).any(axis=1)

    def _open_combinations(self, group: Group) -> Array:
        domain = self.constraints.domain
        open_to = np.ones((len(self.rows), len(group.combinations)), bool)
        for position, values in zip(group.columns, group.combinations.T, strict=True):
            if self.constraints.is_derived[position]:
                continue
            if self.constraints.schema.categorical[position]:
                reachable = self.open_levels(position)[:, np.nan_to_num(values).astype(np.intp)] & ~np.isnan(values)
            else:
                reachable = (self.low[:, [position]] <= values) & (values <= self.high[:, [position]])
                reachable &= self.free[:, [position]] & np.isin(values, domain.allowed.get(position, values))
            open_to &= reachable | (~differs(self.rows[:, [position]], values) & self.stays[:, [position]])
        return open_to


def _indices(values: Array) -> Array:
    return np.array(values, dtype=np.int64)
