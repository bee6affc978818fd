"""The dimensions of an answer's box, and the round numbers at which each may end.

A *lever* is a number that the person changes, or the wait. The ends of a box are codes in which only the levers differ
from the answer. In them the first clock's column holds the wait, in months or in the steps of a finer clock.
"""

from dataclasses import dataclass, replace

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.clocks import Clocks
from elsewise.constraints.repair import with_derived
from elsewise.core.arrays import Array, differs

# Distances from the new value, each with the unit to which it is rounded inwards. That costs under a fifth of it.
_DISTANCES, _UNITS = np.array(
    [(distance, 1) for distance in range(6)]
    + [
        (tens * size, tens * (1 if size <= 25 else 5))
        for tens in (1, 10, 100)
        for size in (*range(6, 26), *range(30, 51, 5))
    ]
    + [(tens * size, tens) for tens in (10**4, 10**5, 10**6, 10**7) for size in (1, 2, 5)],
    float,
).T
_FINEST = 50  # the first unit is about this part of the change, unless the column's step is larger


@dataclass(frozen=True)
class Levers:
    """One entry for each lever, sorted by answer. Both tables of ends start at the new value and move away from it."""

    line: Array
    column: Array
    way: Array  # 1 if the change is a rise, -1 if a fall
    old: Array
    onwards: Array  # (levers, ends)
    back: Array  # (levers, ends), as far as the old value
    opens: Array  # the last of `onwards` is the data's end or past it, beyond the new value and within the limits

    @property
    def new(self) -> Array:
        return self.onwards[:, 0]

    @classmethod
    def joined(cls, parts: list["Levers"]) -> "Levers":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, which: Array) -> "Levers":
        return Levers(*(part[which] for part in vars(self).values()))

    def start(self, clocks: Clocks, codes: Array) -> Array:
        """The answers as boxes of one point."""
        start = codes.copy()
        start[:, clocks.positions[:1]] = 0
        start[self.line, self.column] = self.new
        return start

    def at_least(self, shares: Array) -> Array:
        """(levers, shares): the first ends that lie so many times the change beyond it, or the last that there are."""
        wanted = np.abs(self.new - self.old)[:, None] * shares * (1 - 1e-12)
        short = (np.abs(self.onwards - self.new[:, None])[:, :-1, None] < wanted[:, None]).sum(axis=1)
        return self.onwards[np.arange(len(short))[:, None], short]

    def within(self, near: Array, far: Array) -> "Levers":
        """The levers with no end past these."""
        low, high = np.minimum(near, far)[:, None], np.maximum(near, far)[:, None]
        opens = self.opens & (far == self.onwards[:, -1])
        return replace(self, onwards=self.onwards.clip(low, high), back=self.back.clip(low, high), opens=opens)


def levers_of(bounds: RowBounds, owner: Array, codes: Array) -> Levers:
    levers = _numbers(bounds, owner, codes)
    if not bounds.constraints.clocks:
        return levers
    levers = Levers.joined([levers, _waits(bounds, owner, codes)])
    return levers.take(np.argsort(levers.line, kind="stable"))


def followed(bounds: RowBounds, owner: Array, ends: Array) -> Array:
    """Points of boxes as whole rows, in which the clocks and the derived columns follow."""
    return with_derived(bounds, owner, with_clocks(bounds, owner, ends))


def with_clocks(bounds: RowBounds, owner: Array, ends: Array) -> Array:
    """Points of boxes, with the clocks' values in place of the wait."""
    clocks, ends = bounds.constraints.clocks, ends.copy()
    if clocks:
        after = clocks.after(bounds.rows[owner], years_of(clocks, ends))
        ends[:, clocks.positions] = np.minimum(after, bounds.constraints.schema.greatest[clocks.positions])
    return ends


def years_of(clocks: Clocks, ends: Array) -> Array:
    return ends[:, clocks.positions[0]] * _beat(clocks)


def ticks(bounds: RowBounds, row: Array, low: float, high: float) -> Array:
    """The waits from `low` to `high` at which a clock moves, a window expires or a range may end."""
    clocks, steps = bounds.constraints.clocks, bounds.constraints.domain.step
    beat, found = _beat(clocks), [clocks.lengths]
    for own, rate, step in zip(clocks.readings(row[None])[0], clocks.rates, steps[clocks.rising], strict=True):
        if not np.isnan(own):
            first, last = ((own + rate * beat * end) / step for end in (low, high))
            found.append((np.arange(np.floor(first), last + 1) * step - own) / rate)
    return np.unique(np.append(np.concatenate(found) / beat, np.arange(np.floor(low), high + 1)).clip(low, high))


def _numbers(bounds: RowBounds, owner: Array, codes: Array) -> Levers:
    constraints, rows = bounds.constraints, bounds.rows[owner]
    domain, schema = constraints.domain, constraints.schema
    moves = differs(rows, codes) & bounds.free[owner]
    moves &= constraints.numeric & ~constraints.is_derived & ~constraints.is_clock
    for group in constraints.groups:
        moves[:, group.columns] = False
    line, column = np.nonzero(moves)
    old, new, cells = rows[line, column], codes[line, column], (owner[line], column)
    way, (least, most) = np.where(new > old, 1, -1), (end[cells] for end in bounds.stated_bounds)
    for position, values in domain.allowed.items():
        own = column == position
        least[own], most[own] = least[own].clip(values[0]), most[own].clip(None, values[-1])
    # These are times `way`, so that every change is a rise.
    near, limit, stated, end = (
        np.where(way > 0, rising, -falling)
        for rising, falling in (
            (bounds.low[cells], bounds.high[cells]),
            (bounds.high[cells], bounds.low[cells]),
            (most, least),
            (schema.high[column], schema.low[column]),
        )
    )
    near, limit = near.clip(way * old, way * new), limit.clip(way * new)
    opens = (stated >= end) & (np.maximum(limit, end) > way * new)

    def ends(last: Array, towards: Array) -> Array:
        values = _round_numbers(old, new, domain.step[column], towards)
        values[domain.grid.single[column]] = values[domain.grid.single[column]].astype(np.float32)
        return _between(new, domain.on_grid(column[:, None], values, -towards[:, None]), last, towards)

    onwards = np.column_stack([ends(way * limit, way), way * np.where(opens, np.maximum(limit, end), limit)])
    return Levers(line, column, way, old, onwards, ends(way * near, -way), opens)


def _waits(bounds: RowBounds, owner: Array, codes: Array) -> Levers:
    """The longest takes every clock to its end. Whether the stated limits permit it is left to the proof."""
    constraints, clocks = bounds.constraints, bounds.constraints.clocks
    years = clocks.wait(bounds.rows[owner], codes)
    line = np.flatnonzero(years > 0)
    searched = np.maximum(constraints.schema.high, bounds.searched_range[1][owner[line]])[:, clocks.rising]
    lasts = np.where(np.isfinite(clocks.maxima), clocks.maxima, searched) - clocks.readings(bounds.rows[owner[line]])
    longest = np.fmax.reduce(lasts / clocks.rates, axis=1, initial=clocks.lengths.max(initial=0.0))
    new, old, way = years[line] / _beat(clocks), np.zeros(len(line)), np.ones(len(line), int)
    last = np.maximum(longest / _beat(clocks), new)
    onwards, back = (
        _between(new, _round_numbers(old, new, old + 1, side), end, side) for end, side in ((last, way), (old, -way))
    )
    return Levers(line, way * clocks.positions[0], way, old, np.column_stack([onwards, last]), back, way > 0)


def _beat(clocks: Clocks) -> float:
    """In years: a month, or the step of a finer clock."""
    return float(clocks.periods.min(initial=1 / 12))


def _round_numbers(old: Array, new: Array, step: Array, way: Array) -> Array:
    """(levers, ends): ever farther from `new`, and ever rounder."""
    decade = np.floor(np.log10(np.maximum(np.abs(new - old) / _FINEST, step)) + 1e-9)[:, None]
    up, down = 10.0 ** np.maximum(decade, 0), 10.0 ** np.maximum(-decade, 0)  # 3 / 10 is the float that 0.3 spells
    units = np.floor(((way * new)[:, None] * down / up + _DISTANCES) / _UNITS + 1e-6) * _UNITS
    return way[:, None] * units * up / down


def _between(new: Array, values: Array, last: Array, way: Array) -> Array:
    """The values, made to start at `new`, never to turn back, and to end at `last`."""
    values[:, 0], values[:, -1], way = new, last, way[:, None]
    return way * np.minimum(np.maximum.accumulate(way * values, axis=1), way * last[:, None]) + 0.0
