"""The constraints as they bind a batch of rows: bounds for each cell, and the check of candidates."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from elsewise.constraints import limits, snapping, violations
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.groups import Group
from elsewise.core.arrays import Array, differs

OPEN_END_SPANS = 10  # towards an infinite bound, the search goes this many times the data's range past it


class RowBounds:
    """Each array is (rows, columns). Candidates come as `codes`, with `owner` giving the row that each one changes.

    `free`: the cell may change. `stays`: it may keep its value. `low` and `high` bound a change to a number, and
    are values that it may take; for a category they bound its entry in `Domain.choices`. Of a row's clocks only
    the finest is free, any that runs on after all finer ones have stopped, and any window that expires between two
    of their values. The others follow.

    `first` holds the rows at the first visit, from which `moves` and `old.` count. `held` marks cells that must stay.
    """

    def __init__(
        self, constraints: CompiledConstraints, rows: Array, first: Array | None = None, held: Array | None = None
    ) -> None:
        self.constraints, self.rows, self._held = constraints, rows, held
        self.first = rows if first is None else first
        domain, origin = constraints.domain, np.array(rows, float, order="C")
        self._heights = heights = domain.heights(origin)
        (least, most), (low, high) = self._searched_range(), self._stated_bounds()
        self.low, self.high = np.maximum(least, low, order="C"), np.minimum(most, high, order="C")
        self.free = ~np.isnan(heights) & constraints.changeable
        if held is not None:
            self.free &= ~held
        snapping.narrow_to_grid(domain.grid, origin, self.low, self.high, self.free)
        self.stays = ~((heights < constraints.range[0]) | (heights > constraints.range[1]))
        if len(moved := domain.moves.positions):
            self.stays[:, moved] &= ~domain.moves.forces(heights, domain.heights(self.first))
        for position in domain.ranged:
            if domain.schema.categorical[position]:
                self.stays[:, position] &= ~domain.outside(position, origin[:, position])
        self.searched_range, self.stated_bounds = (least, most), (low, high)
        self.cells = snapping.CellBounds(origin, self.low, self.high, self.free, self.stays, domain.grid)
        self.stays_alone = self.stays  # by the cell's own limits, whatever the wait
        if constraints.clocks:
            self.stays_alone = self.stays.copy()
            constraints.clocks.bind(self.cells)

    def of_row(self, row: int) -> "RowBounds":
        return RowBounds(
            self.constraints, self.rows[[row]], self.first[[row]], None if self._held is None else self._held[[row]]
        )

    def stated_limits(self, row: int) -> list[limits.Limit]:
        """What the user's constraints ask of one row."""
        return limits.stated_limits(self.constraints, self.rows[row])

    def inferred_limits(self, row: int, columns: Iterable[int] | None = None) -> list[limits.Limit]:
        """The limits on one row that are assumed or come from the data. A proof is the user's only without any."""
        stated, searched = ((low[row], high[row]) for low, high in (self.stated_bounds, self.searched_range))
        is_permitted = self.holds(np.array([row]), self.rows[[row]])[0]
        own = limits.RowLimits(self.constraints, self.rows[row], self.free[row], stated, searched, is_permitted)
        return limits.inferred_limits(own, columns)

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
        return np.unique(domain.on_grid(np.array(position), np.linspace(low, high, count), 0))

    @cached_property
    def open_combinations(self) -> list[Array]:
        """For each group, (rows, combinations): those that each row may change to."""
        return [self._open_combinations(group) for group in self.constraints.groups]

    def shown_waits(self, owner: Array, codes: Array) -> Array:
        """(candidates, clocks): the years that each free clock shows, or 0 while a finer one would still run."""
        waits = self.constraints.clocks.waits(self.rows[owner], codes)
        return np.where(waits > self._leads_after[owner], waits, 0.0)

    @cached_property
    def _leads_after(self) -> Array:
        clocks = self.constraints.clocks
        starts = np.pad(clocks.leads_after(self.rows), ((0, 0), (0, len(clocks.windows))))
        return np.where(self.free[:, clocks.positions], starts, np.inf)

    def holds(self, owner: Array, codes: Array) -> Array:
        breaks = np.concatenate([found.breaks for found in self._violations(owner, codes)], axis=1)
        return np.logical_not(breaks.any(axis=1))

    def holds_once_snapped(self, owner: Array, codes: Array) -> Array:
        """`holds`, for candidates that have been snapped, skipping what snapping makes sure of."""
        constraints = self.constraints
        if constraints.has_dependencies or not self.stays.all():
            return self.holds(owner, codes)
        if constraints.spec.max_changes is None:
            return np.ones(len(codes), bool)
        return constraints.changed(self.rows[owner], codes).sum(axis=1) <= constraints.max_changes

    def broken(self, owner: Array, codes: Array, *, stated_only: bool = False) -> dict[str, Array]:
        """For each constraint, by its name, the candidates that break it."""
        names, named = self.constraints.schema.names, dict[str, Array]()
        for found in self._violations(owner, codes, stated_only):
            for subject, line in zip(found.subjects, found.breaks.T, strict=True):
                limit = subject if isinstance(subject, limits.Limit) else limits.Limit(found.kind, names[subject])
                named[limit.name] = line | named.get(limit.name, False)
        return named

    def broken_limits(self, owner: Array, codes: Array) -> list[list[limits.Limit]]:
        """For each candidate, the limits that it breaks. One that is stated is not given again as assumed."""
        broken: list[dict[str, limits.Limit]] = [{} for _ in codes]
        for found in self._violations(owner, codes):
            for line, place in np.argwhere(found.breaks).tolist():
                limit = found.limit(self.constraints, place)
                broken[line].setdefault(limit.name, limit)
        return [list(own.values()) for own in broken]

    def _violations(self, owner: Array, codes: Array, stated_only: bool = False) -> Iterator[violations.Violations]:
        rows = self.rows[owner]
        yield from violations.stated(
            self.constraints, rows, codes, None if self.first is self.rows else self.first[owner]
        )
        if self._held is not None:
            yield violations.Violations("immutable", range(rows.shape[1]), self._held[owner] & differs(rows, codes))
        if not stated_only:
            yield from violations.unstated(self.constraints, rows, codes)

    def _searched_range(self) -> tuple[Array, Array]:
        """How far each number goes where no stated bound stops it: the data's range, widened to hold the row.

        A direction that is only assumed ends it at the row's own value.
        """
        domain, schema, own = self.constraints.domain, self.constraints.schema, self._heights
        low, high = np.fmin(domain.data_range[0], own), np.fmax(domain.data_range[1], own)
        if (assumed_way := domain.way - domain.stated_way).any():
            low, high = (
                np.where(assumed_way > 0, np.fmax(low, own), low),
                np.where(assumed_way < 0, np.fmin(high, own), high),
            )
        if not domain.ranged:
            return low, high
        low, high = np.fmax(low, self.constraints.range[0]), np.fmin(high, self.constraints.range[1])
        reach = OPEN_END_SPANS * np.maximum(schema.high - schema.low, schema.scale)
        low = np.where(np.isinf(low) & schema.numeric, np.fmin(np.fmin(schema.low, own), high) - reach, low)
        high = np.where(np.isinf(high) & schema.numeric, np.fmax(np.fmax(schema.high, own), low) + reach, high)
        return np.fmax(low, schema.least), np.fmin(high, schema.greatest)

    def _stated_bounds(self) -> tuple[Array, Array]:
        """The bounds from `ranges`, the one-way rules, `clocks` and `moves`. They are infinite where there is none."""
        constraints, own = self.constraints, self._heights
        (low, high), (down, up), moves = constraints.range, constraints.ways, constraints.domain.moves
        low, high = np.fmax(low, own + down), np.fmin(high, own + up)
        if len(moves.positions):
            least, most = moves.reach(own, constraints.domain.heights(self.first))
            low[:, moves.positions] = np.fmax(low[:, moves.positions], least)
            high[:, moves.positions] = np.fmin(high[:, moves.positions], most)
        return low, high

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
                reachable &= domain.admits(position, values)
            open_to &= reachable | (~differs(self.rows[:, [position]], values) & self.stays[:, [position]])
        return open_to


def _indices(values: Array) -> Array:
    return np.array(values, dtype=np.int64)
