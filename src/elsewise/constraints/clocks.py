"""`clocks`: columns that only time moves, all at once."""

from collections.abc import Hashable

import numpy as np

from elsewise.constraints.domain import Domain
from elsewise.constraints.snapping import CellBounds
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError

_SLACK = 1e-6  # of a step: twelve twelfths of a year must make a year


class Clocks:
    """`rates` gives the rise per year of the columns at `positions`. A blank or a special code does not run."""

    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self.positions = np.array([self._position(name) for name in domain.spec.clocks], np.intp)
        self.rates = np.array(list(domain.spec.clocks.values()), float)
        self._steps = domain.step[self.positions]
        self.periods = self._steps / self.rates  # the years between two values of each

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
        return np.where((risen > own + self._slack(own)) & (years[:, None] > 0), risen, rows[:, self.positions])

    def until_next(self, rows: Array, values: Array) -> Array:
        """(rows, clocks): the years until each clock passes its entry of `values`."""
        own = self._domain.schema.amounts(rows)[:, self.positions]
        return (self._domain.on_grid(self.positions, values + 2 * self._slack(own), 1) - own) / self.rates

    def reached_by(self, rows: Array, years: Array) -> Array:
        """(rows, clocks): for each clock, its first value that takes a wait of at least `years`."""
        own = self._domain.schema.amounts(rows)[:, self.positions]
        return self._domain.on_grid(self.positions, own + self.rates * years[:, None] - self._slack(own), 1)

    def skipping(self, row: Array) -> int | None:
        """The column of the row's finest clock, if another clock ticks between two of its steps.

        Searches try only waits that end on one of those steps, so for such a row they prove nothing.
        """
        first = self.until_next(row[None], row[None, self.positions])[0] if len(self) > 1 else np.zeros(0)
        if len(running := np.flatnonzero(~np.isnan(first))) < 2:
            return None
        finest = running[self.periods[running].argmin()]
        ticks = np.append(first[running] - first[finest], self.periods[running]) / self.periods[finest]
        return None if np.allclose(ticks, np.rint(ticks), rtol=0, atol=1e-6) else int(self.positions[finest])

    def bind(self, cells: CellBounds) -> None:
        """Leaves only each row's finest clock free, with bounds that keep every clock within its own."""
        rows, positions, line = cells.origin, self.positions, np.arange(len(cells.origin))
        own = self._domain.schema.amounts(rows)[:, positions]
        low, high, stays = cells.low[:, positions], cells.high[:, positions], cells.stays[:, positions]
        shortest = np.fmax.reduce(np.where(stays, 0.0, (low - own) / self.rates), axis=1, initial=0.0)
        too_long = np.fmin.reduce(self.until_next(rows, np.fmax(high, own)), axis=1)
        low = np.fmax(low, self.reached_by(rows, shortest))
        last = own + self.rates * too_long[:, None] - 2 * self._slack(own)
        high = np.fmin(high, self._domain.on_grid(positions, last, -1))
        finest = np.where(np.isnan(own), np.inf, self.periods).argmin(axis=1)
        stuck = (~stays & ~cells.free[:, positions]).any(axis=1)
        can_wait = ((low <= high) & (high > own))[line, finest] & ~stuck
        is_finest = np.arange(len(positions)) == finest[:, None]
        cells.low[:, positions], cells.high[:, positions] = low, high
        cells.free[:, positions] = is_finest & can_wait[:, None]
        cells.stays[:, positions] = np.where(can_wait[:, None], ~is_finest | stays.all(axis=1, keepdims=True), stays)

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
