"""The dimensions of an answer's box, and the round numbers at which each may end.

A *lever* is a number that the person changes, or the wait. A wait is measured on its finest clock, as if that never
stopped. A box is given by `low` and `high`: codes in which only the levers differ from the answer.
"""

from dataclasses import dataclass, replace

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.domain import Domain
from elsewise.constraints.repair import after_edit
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
    opens: Array  # the last of `onwards` is the end of the data's range or past it, and no stated limit lies before

    @property
    def new(self) -> Array:
        return self.onwards[:, 0]

    @classmethod
    def joined(cls, parts: list["Levers"]) -> "Levers":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, which: Array) -> "Levers":
        return Levers(*(part[which] for part in vars(self).values()))

    def start(self, codes: Array) -> Array:
        """The answers as boxes of one point."""
        start = codes.copy()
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
    constraints, rows = bounds.constraints, bounds.rows[owner]
    domain, schema, clocks = constraints.domain, constraints.schema, constraints.clocks
    changed = differs(rows, codes) & constraints.numeric
    moves = changed & bounds.free[owner] & ~constraints.is_derived & ~constraints.is_clock
    for group in constraints.groups:
        moves[:, group.columns] = False
    new, stated = codes.copy(), [end[owner] for end in bounds.stated_bounds]
    limits, ends = (
        [bounds.low[owner], bounds.high[owner]],
        [np.tile(end, (len(rows), 1)) for end in (schema.low, schema.high)],
    )
    for position, values in domain.allowed.items():
        for side, (inner, value) in enumerate(((np.maximum, values[0]), (np.minimum, values[-1]))):
            stated[side][:, position] = inner(stated[side][:, position], value)
    if len(waiting := np.flatnonzero(changed[:, clocks.positions].any(axis=1))):
        cells, own = (waiting, _finest_clock(bounds, rows[waiting])), rows[waiting]
        now, last, limit = (
            _on_finest_clock(bounds, own, years) for years in _waits(bounds, owner[waiting], codes[waiting])
        )
        moves[cells], new[cells], ends[1][cells], stated[1][cells] = True, now, last, limit
        limits[0][cells], limits[1][cells] = rows[cells], domain.on_grid(cells[1], np.minimum(last, limit), -1)

    cells = line, column = np.nonzero(moves)
    old, new = rows[cells], new[cells]
    way = np.where(new > old, 1, -1)
    # From here on, signs are such that every change is a rise.
    near, limit, stated, end = (
        way * np.where(way > 0, first[cells], second[cells])
        for first, second in (limits, limits[::-1], stated[::-1], ends[::-1])
    )
    opens = (stated >= end) & (stated > way * new)
    limit = np.maximum(limit, way * new)
    near = np.clip(near, way * old, way * new)
    onwards, back = (
        _round_ends(domain, column, old, new, way * last, way * side) for last, side in ((limit, 1), (near, -1))
    )
    last = way * np.where(opens, np.maximum(limit, end), limit)
    return Levers(line, column, way, old, np.column_stack([onwards, last]), back, opens)


def followed(bounds: RowBounds, owner: Array, codes: Array, ends: Array) -> Array:
    """Points of the boxes round `codes` as whole rows, in which the clocks and the derived columns follow."""
    has_followers = bounds.constraints.clocks or bounds.constraints.derived
    return after_edit(bounds, owner, with_clocks(bounds, owner, codes, ends)) if has_followers else ends


def with_clocks(bounds: RowBounds, owner: Array, codes: Array, ends: Array) -> Array:
    """Corners of the boxes round `codes`, with every clock set to what their wait implies."""
    clocks, rows = bounds.constraints.clocks, bounds.rows[owner]
    if not clocks:
        return ends
    cells, rates = (np.arange(len(rows)), _finest_clock(bounds, rows)), _rates(bounds)
    years, ends = (ends[cells] - rows[cells]) / rates[cells[1]], ends.copy()
    after = np.minimum(clocks.after(rows, years), bounds.constraints.schema.greatest[clocks.positions])
    ends[:, clocks.positions] = np.where(np.isnan(years)[:, None], codes[:, clocks.positions], after)
    return ends


def ticks(bounds: RowBounds, row: Array, column: int, low: float, high: float) -> Array:
    """The waits from `low` to `high` at which any clock moves, on the finest one, which is at `column`."""
    domain, rates, own = bounds.constraints.domain, _rates(bounds), bounds.constraints.schema.amounts(row[None])[0]
    found = []
    for clock in bounds.constraints.clocks.positions[~np.isnan(own[bounds.constraints.clocks.positions])]:
        pace, step = rates[clock] / rates[column], domain.step[clock]
        first, last = (own[clock] + pace * (end - own[column]) for end in (low, high))
        found.append(own[column] + (np.arange(np.floor(first / step), last / step + 1) * step - own[clock]) / pace)
    return np.concatenate(found).clip(low, high)


def _round_ends(domain: Domain, column: Array, old: Array, new: Array, last: Array, way: Array) -> Array:
    """Round values of the columns, from `new` up to and including `last`."""
    decade = np.floor(np.log10(np.maximum(np.abs(new - old) / _FINEST, domain.step[column])) + 1e-9)[:, None]
    up, down, way = 10.0 ** np.maximum(decade, 0), 10.0 ** np.maximum(-decade, 0), way[:, None]
    start, stop = way * new[:, None], way * last[:, None]
    values = way * np.floor((start * down / up + _DISTANCES) / _UNITS + 1e-6) * _UNITS * up / down
    single = domain.grid.single[column]
    values[single] = values[single].astype(np.float32)
    values = way * domain.on_grid(column[:, None], values, -way)
    values[:, 0], values[:, -1] = start[:, 0], stop[:, 0]
    return way * np.minimum(np.maximum.accumulate(values, axis=1), stop) + 0.0


def _waits(bounds: RowBounds, owner: Array, codes: Array) -> tuple[Array, Array, Array]:
    """In years: each answer's wait, that which takes every clock to its end, and the longest that is permitted."""
    constraints, rows = bounds.constraints, bounds.rows[owner]
    clocks, positions = constraints.clocks, constraints.clocks.positions
    own, stated = constraints.schema.amounts(rows)[:, positions], bounds.stated_bounds[1][owner][:, positions]
    searched = np.maximum(constraints.schema.high, bounds.searched_range[1][owner])[:, positions]
    ends = np.where(np.isfinite(clocks.maxima), clocks.maxima, searched)
    binds = stated < clocks.maxima
    too_long = clocks.until_next(rows, np.where(binds, stated, own)) - 1e-3 * clocks.periods.min()
    return (
        clocks.wait(rows, codes),
        np.fmax.reduce((ends - own) / clocks.rates, axis=1),
        np.fmin.reduce(np.where(binds, too_long, np.inf), axis=1),
    )


def _on_finest_clock(bounds: RowBounds, rows: Array, years: Array) -> Array:
    column = _finest_clock(bounds, rows)
    values = rows[np.arange(len(rows)), column] + _rates(bounds)[column] * years
    domain = bounds.constraints.domain
    nearest = domain.on_grid(column, values, 0)
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(nearest - values) < 1e-6 * domain.step[column], nearest, values)


def _finest_clock(bounds: RowBounds, rows: Array) -> Array:
    """For each row, the column of the finest clock that runs."""
    clocks = bounds.constraints.clocks
    columns = clocks.positions[clocks.finest_first]
    return columns[np.isnan(bounds.constraints.schema.amounts(rows)[:, columns]).argmin(axis=1)]


def _rates(bounds: RowBounds) -> Array:
    rates = np.zeros(bounds.rows.shape[1])
    rates[bounds.constraints.clocks.positions] = bounds.constraints.clocks.rates
    return rates
