"""`clocks` and `windows`: columns that only time moves, all at once."""

from collections.abc import Hashable

import numpy as np

from elsewise.constraints.domain import Domain
from elsewise.constraints.snapping import CellBounds
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError

_SLACK = 1e-6  # of a step or a window: twelve twelfths of a year must make a year


class Clocks:
    """`positions` lists the `rising` columns and then the `windows`. A blank or a special code does not run.

    `rates`, `periods` and `maxima` are of the rising ones. Each stops at its maximum, the end of the data's range,
    while the others go on. A window falls to 0 after a wait of its entry in `lengths`.

    `head_start` is for rows that have been waiting already. For each of `positions`, it gives the years that have
    passed towards the column's next value.
    """

    def __init__(self, domain: Domain, head_start: Array | None = None) -> None:
        self._domain, spec = domain, domain.spec
        self.rising, self.windows = (
            np.array([self._position(field, name) for name in getattr(spec, field)], np.intp)
            for field in ("clocks", "windows")
        )
        self.positions: Array = np.append(self.rising, self.windows)
        self.head_start = np.zeros(len(self)) if head_start is None else head_start
        self.rates = np.array(list(spec.clocks.values()), float)
        self._whole_lengths = np.array(list(spec.windows.values()), float)
        self.lengths = self._whole_lengths - self.head_start[len(self.rising) :]
        self._steps = domain.step[self.rising]
        self._dust = np.array([domain.schema.columns[position].dust for position in self.rising])
        self.periods = self._steps / self.rates  # the years between two values of each
        # A window's fall is as large a change as the wait that it takes: by the slowest clock, or else 1 for a year.
        self.window_sizes = self.lengths * min(self.rates / domain.schema.scale[self.rising], default=1.0)
        self.finest_first = np.argsort(self.periods, kind="stable")
        self.maxima = domain.data_range[1][self.rising]
        ends = np.isfinite(self.maxima)
        self.maxima[ends] = domain.on_grid(self.rising[ends], self.maxima[ends], -1)

    def __len__(self) -> int:
        return len(self.positions)

    def readings(self, rows: Array) -> Array:
        """(rows, rising): where each stands with its head start, which may be between two of its values."""
        return self._domain.schema.amounts(rows)[:, self.rising] + self.rates * self.head_start[: len(self.rising)]

    def wait(self, rows: Array, codes: Array) -> Array:
        """The shortest wait, in years, that takes every column as far as `codes` has it."""
        return np.fmax.reduce(self.waits(rows, codes), axis=1, initial=0.0)

    def waits(self, rows: Array, codes: Array) -> Array:
        """(rows, positions): the years that each column's own change takes."""
        amounts, steps = self._domain.schema.amounts(codes), self._steps
        own, new = self.readings(rows), amounts[:, self.rising]
        ticks = (new - own) / steps
        whole = np.abs(ticks - np.rint(ticks)) <= np.minimum(self._dust * (np.abs(own) + np.abs(new)) / steps, 0.25)
        rises = np.where(whole, np.rint(ticks) * steps, new - own) / self.rates
        if not len(self.windows):
            return rises
        return np.hstack([rises, self.lengths * (self._counting(rows) & (amounts[:, self.windows] == 0))])

    def after(self, rows: Array, years: Array) -> Array:
        """(rows, positions): their values after a wait, each rounded down to its precision."""
        own = self.readings(rows)
        risen = self._domain.on_grid(self.rising, own + self.rates * years[:, None] + self._slack(own), -1)
        risen = np.minimum(risen, self.maxima)
        risen = np.where((risen > own + self._slack(own)) & (years[:, None] > 0), risen, rows[:, self.rising])
        if not len(self.windows):
            return risen
        expired = self._counting(rows) & (years[:, None] >= self.lengths * (1 - _SLACK))
        return np.hstack([risen, np.where(expired, 0.0, rows[:, self.windows])])

    def elapsed(self, then: Array, now: Array) -> Array:
        """The years between two states of some rows, by the finest clock that has run on without a stop or a reset."""
        old, new = (self._domain.schema.amounts(codes)[:, self.rising] for codes in (then, now))
        shown = (new - old) / self.rates
        years = np.fmax.reduce(shown, axis=1, initial=0.0)
        has_run = (shown >= 0) & (new != self.maxima) & ((shown > 0) | (new < self.maxima))
        for clock in self.finest_first[::-1]:
            years = np.where(has_run[:, clock], shown[:, clock], years)
        return years

    def head_starts(self, first: Array, then: Array, now: Array, due: Array) -> Array:
        """(rows, positions), for rows that were `first` at the first visit and `then` at the last.

        `due` is (rows, windows): the years after the last visit by which each was to expire. A count that has risen
        since, or has outlasted that time, holds a new event, and so starts again.
        """
        old, new = self.readings(first), self.readings(now)
        unshown = self.elapsed(first, now)[:, None] - (new - old) / self.rates
        is_short = (unshown > _SLACK * self.periods) & (unshown < self.until_next(now, new) - _SLACK * self.periods)
        left = np.minimum(due, self._whole_lengths) - self.elapsed(then, now)[:, None]
        is_old = self._counting(now) & (now[:, self.windows] <= then[:, self.windows])
        is_old &= left > _SLACK * self._whole_lengths
        return np.hstack([np.where(is_short, unshown, 0.0), np.where(is_old, self._whole_lengths - left, 0.0)])

    def until_next(self, rows: Array, values: Array) -> Array:
        """(rows, rising): the years until each clock passes its entry of `values`."""
        own = self.readings(rows)
        return (self._domain.on_grid(self.rising, values + 2 * self._slack(own), 1) - own) / self.rates

    def reached_by(self, rows: Array, years: Array) -> Array:
        """(rows, rising): for each clock, its first value that takes a wait of at least `years`."""
        own = self.readings(rows)
        return self._domain.on_grid(self.rising, own + self.rates * years[:, None] - self._slack(own), 1)

    def leads_after(self, rows: Array) -> Array:
        """(rows, rising): the years until every finer clock has stopped. From then on, this one measures the wait."""
        lasts, starts = self._lasts(rows)[:, self.finest_first], np.zeros((len(rows), len(self.rising)))
        starts[:, self.finest_first[1:]] = np.maximum.accumulate(lasts, axis=1)[:, :-1]
        return starts + _SLACK * self.periods

    def skipping(self, row: Array) -> int | None:
        """The column of a clock that measures the row's wait, if another clock ticks between two of its steps.

        Searches try only waits that end on one of those steps, so for such a row they prove nothing.
        """
        if len(self.rising) < 2:
            return None
        first, lasts = self.until_next(row[None], row[None, self.rising])[0], self._lasts(row[None])[0]
        for leader, start in enumerate(self.leads_after(row[None])[0].tolist()):
            if (running := lasts > start)[leader]:
                ticks = np.append(first[running] - first[leader], self.periods[running]) / self.periods[leader]
                if not np.allclose(ticks, np.rint(ticks), rtol=0, atol=1e-6):
                    return int(self.rising[leader])
        return None

    def bind(self, cells: CellBounds) -> None:
        """Frees only the columns that may measure a row's wait, with bounds that keep every one within its own."""
        rows, rising, count = cells.origin, self.rising, len(self.rising)
        own, low, high = self.readings(rows), cells.low[:, rising], cells.high[:, rising]
        stays, may_change = cells.stays[:, self.positions], cells.free[:, self.positions]
        expiry = np.where(self._counting(rows), self.lengths, np.inf)
        shortest = np.fmax.reduce(np.where(stays, 0.0, np.hstack([(low - own) / self.rates, expiry])), 1, initial=0.0)
        ends = np.fmax(high, own)
        barred = [
            np.where(ends < self.maxima, self.until_next(rows, ends), np.inf),
            np.where(may_change[:, count:], np.inf, expiry),
        ]
        too_long = np.fmin.reduce(np.hstack(barred), axis=1)
        low = np.fmax(low, self.reached_by(rows, shortest))
        last = np.minimum(own + self.rates * too_long[:, None] - 2 * self._slack(own), ends)
        high = np.fmin(high, self._domain.on_grid(rising, last, -1))
        cells.low[:, rising], cells.high[:, rising] = low, high
        stuck = (~stays & ~may_change).any(axis=1, keepdims=True)
        free = (low <= high) & ((high - own) / self.rates > self.leads_after(rows)) & ~stuck
        # A window measures the wait only if it expires between two values of the clocks.
        expires = (shortest[:, None] * (1 - _SLACK) <= expiry) & (expiry < too_long[:, None] * (1 - _SLACK)) & ~stuck
        for window, length in enumerate(self.lengths.tolist()):
            value = self.reached_by(rows, np.full(len(rows), length))
            on_time = (value - own) / self.rates <= length + _SLACK * self.periods
            expires[:, window] &= ~(free & on_time & (value <= high) & (length > self.leads_after(rows))).any(axis=1)
        free = np.hstack([free, expires])
        # Where a row must wait, one free column has to show that: a window that must expire, or the finest clock.
        order = np.where(free, np.append(self.periods, self.periods.sum() + self.lengths), np.inf)
        order[:, count:][expires & ~stays[:, count:]] = 0
        may_stay = (np.arange(len(self)) != order.argmin(axis=1, keepdims=True)) | stays.all(axis=1, keepdims=True)
        cells.free[:, self.positions] = free
        cells.stays[:, self.positions] = np.where(free.any(axis=1, keepdims=True), may_stay, stays)

    def _counting(self, rows: Array) -> Array:
        """(rows, windows): those that hold an event."""
        return np.abs(self._domain.schema.amounts(rows)[:, self.windows]) > 0

    def _lasts(self, rows: Array) -> Array:
        """(rows, rising): the years until each one stops."""
        return np.fmax((self.maxima - self.readings(rows)) / self.rates, 0.0)

    def _slack(self, own: Array) -> Array:
        return np.fmin(_SLACK * self._steps + 2 * self._dust * np.abs(own), self._steps / 4)

    def _position(self, field: str, name: Hashable) -> int:
        position = self._domain.movable(name, f"`{field}`")
        if not self._domain.schema.numeric[position]:
            raise InputError(f"`{field}` names {name!r}, which is a category.", "Time moves only numbers.", column=name)
        return position
