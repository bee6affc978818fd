"""`clocks`: columns that only time moves, all at once."""

from collections.abc import Hashable

import numpy as np

from elsewise.constraints.domain import Domain
from elsewise.constraints.snapping import CellBounds
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError

_SLACK = 1e-6  # of a step: twelve twelfths of a year must make a year


class Clocks:
    """`rates` gives the rise per year of the columns at `positions`. A blank or a special code does not run.

    A clock stops at its entry of `maxima`, the end of the data's range, while the others go on.
    """

    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self.positions = np.array([self._position(name) for name in domain.spec.clocks], np.intp)
        self.rates = np.array(list(domain.spec.clocks.values()), float)
        self._steps = domain.step[self.positions]
        self.periods = self._steps / self.rates  # the years between two values of each
        self.finest_first = np.argsort(self.periods, kind="stable")
        self.maxima = domain.data_range[1][self.positions]
        ends = np.isfinite(self.maxima)
        self.maxima[ends] = domain.on_grid(self.positions[ends], self.maxima[ends], -1)

    def __len__(self) -> int:
        return len(self.positions)

    def wait(self, rows: Array, codes: Array) -> Array:
        """The shortest wait, in years, that takes every clock as far as `codes` has it."""
        return np.fmax.reduce(self.waits(rows, codes), axis=1, initial=0.0)

    def waits(self, rows: Array, codes: Array) -> Array:
        """(rows, clocks): the years that each clock's own rise takes."""
        amounts, steps = self._domain.schema.amounts, self._steps
        own, new = amounts(rows)[:, self.positions], amounts(codes)[:, self.positions]
        ticks = (new - own) / steps
        dust = np.array([self._domain.schema.columns[position].dust for position in self.positions])
        whole = np.abs(ticks - np.rint(ticks)) <= np.minimum(dust * (np.abs(own) + np.abs(new)) / steps, 0.25)
        return np.where(whole, np.rint(ticks) * steps, new - own) / self.rates

    def after(self, rows: Array, years: Array) -> Array:
        """(rows, clocks): their values after a wait, each rounded down to its precision."""
        own = self._domain.schema.amounts(rows)[:, self.positions]
        risen = self._domain.on_grid(self.positions, own + self.rates * years[:, None] + self._slack(own), -1)
        risen = np.minimum(risen, self.maxima)
        return np.where((risen > own + self._slack(own)) & (years[:, None] > 0), risen, rows[:, self.positions])

    def until_next(self, rows: Array, values: Array) -> Array:
        """(rows, clocks): the years until each clock passes its entry of `values`."""
        own = self._domain.schema.amounts(rows)[:, self.positions]
        return (self._domain.on_grid(self.positions, values + 2 * self._slack(own), 1) - own) / self.rates

    def reached_by(self, rows: Array, years: Array) -> Array:
        """(rows, clocks): for each clock, its first value that takes a wait of at least `years`."""
        own = self._domain.schema.amounts(rows)[:, self.positions]
        return self._domain.on_grid(self.positions, own + self.rates * years[:, None] - self._slack(own), 1)

    def leads_after(self, rows: Array) -> Array:
        """(rows, clocks): the years until every finer clock has stopped. From then on, this one measures the wait."""
        lasts, starts = self._lasts(rows)[:, self.finest_first], np.zeros((len(rows), len(self)))
        starts[:, self.finest_first[1:]] = np.maximum.accumulate(lasts, axis=1)[:, :-1]
        return starts + _SLACK * self.periods

    def skipping(self, row: Array) -> int | None:
        """The column of a clock that measures the row's wait, if another clock ticks between two of its steps.

        Searches try only waits that end on one of those steps, so for such a row they prove nothing.
        """
        if len(self) < 2:
            return None
        first, lasts = self.until_next(row[None], row[None, self.positions])[0], self._lasts(row[None])[0]
        for leader, start in enumerate(self.leads_after(row[None])[0].tolist()):
            if (running := lasts > start)[leader]:
                ticks = np.append(first[running] - first[leader], self.periods[running]) / self.periods[leader]
                if not np.allclose(ticks, np.rint(ticks), rtol=0, atol=1e-6):
                    return int(self.positions[leader])
        return None

    def bind(self, cells: CellBounds) -> None:
        """Frees only the clocks that may measure a row's wait, with bounds that keep every clock within its own."""
        rows, positions = cells.origin, self.positions
        own = self._domain.schema.amounts(rows)[:, positions]
        low, high, stays = cells.low[:, positions], cells.high[:, positions], cells.stays[:, positions]
        shortest = np.fmax.reduce(np.where(stays, 0.0, (low - own) / self.rates), axis=1, initial=0.0)
        ends = np.fmax(high, own)
        too_long = np.fmin.reduce(np.where(ends < self.maxima, self.until_next(rows, ends), np.inf), axis=1)
        low = np.fmax(low, self.reached_by(rows, shortest))
        last = np.minimum(own + self.rates * too_long[:, None] - 2 * self._slack(own), ends)
        high = np.fmin(high, self._domain.on_grid(positions, last, -1))
        stuck = (~stays & ~cells.free[:, positions]).any(axis=1, keepdims=True)
        free = (low <= high) & ((high - own) / self.rates > self.leads_after(rows)) & ~stuck
        is_finest = np.arange(len(self)) == np.where(free, self.periods, np.inf).argmin(axis=1, keepdims=True)
        cells.low[:, positions], cells.high[:, positions], cells.free[:, positions] = low, high, free
        may_stay = ~is_finest | stays.all(axis=1, keepdims=True)
        cells.stays[:, positions] = np.where(free.any(axis=1, keepdims=True), may_stay, stays)

    def _lasts(self, rows: Array) -> Array:
        """(rows, clocks): the years until each one stops."""
        return np.fmax((self.maxima - self._domain.schema.amounts(rows)[:, self.positions]) / self.rates, 0.0)

    def _slack(self, own: Array) -> Array:
        dust = np.array([self._domain.schema.columns[position].dust for position in self.positions])
        return np.fmin(_SLACK * self._steps + 2 * dust * np.abs(own), self._steps / 4)

    def _position(self, name: Hashable) -> int:
        position = self._domain.movable(name, "`clocks`")
        if not self._domain.schema.numeric[position]:
            raise InputError(
                f"`clocks` names {name!r}, which is a category.", "A clock is a column of numbers.", column=name
            )
        return position
