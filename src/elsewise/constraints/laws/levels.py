"""What a level says of another column: it determines it, bounds it, or excludes some of its levels."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from elsewise.constraints.laws import spelling
from elsewise.constraints.laws.law import (
    AT_LEAST,
    AT_MOST,
    DETERMINES,
    NONE_OF,
    ONE_OF,
    Claim,
    Clause,
    Evidence,
    Law,
    tolerated,
)
from elsewise.constraints.laws.observations import Observations
from elsewise.core.arrays import Array, best_per_owner
from elsewise.data.column import Column
from elsewise.data.disclosure import FEWEST_ROWS, rounded_limit

MOST_LEVELS = 2_000  # of a column, the commonest, take part in exclusions
_PURITY = 0.9  # of a level's rows must share one value before that level is said to determine it
# A level that is shown to exclude others needs no correction for all the candidates again. Any further level that it
# never meets is excluded too, if chance would give this many such rows, and so none with a probability under 1 %.
_FURTHER_EXPECTED = 5

# A bound moves in past a stretch of values only if the level is this many times rarer there than chance would have it.
# A level that merely thins out then gathers too many exceptions to pass, while one with an edge is cut at the edge.
_RARER = 4
_SEARCHED = 3  # times the tolerated exceptions: far enough to see that the best bound has too many
# A level's least value is always a bound on the data at hand. It is a law only if it cuts off more than a thin tail.
_TAIL_ROWS, _TAIL_SHARE = 40, 0.1


def find_dependency(data: Observations, given: int, dependent: int) -> Law | None:
    """The functional dependency of one column on a discrete one. As a whole it can pass where rare levels could not."""
    both = (data.index[given] >= 0) & ~np.isnan(data.values[dependent])
    index, (place, values) = data.index[given, both].astype(np.int64), pd.factorize(data.values[dependent, both])
    cells, counts = np.unique(index * len(values) + place, return_counts=True)
    level, value = np.divmod(cells, len(values))
    usual = best_per_owner(level, -counts)
    sizes = np.bincount(index)[level[usual]]
    # A level's first row agrees with itself, and so shows nothing.
    expected = (len(index) - len(sizes)) * (1 - np.bincount(place).max() / len(index))
    exceptions = sizes - counts[usual]
    if not data.test.passes(exceptions.sum(), expected):
        return None
    pure = usual[(counts[usual] >= _PURITY * sizes) | (exceptions == 1)]
    pure = pure[counts[pure] >= FEWEST_ROWS]  # a rarer pair of values would quote those who hold it
    if not len(pure):
        return None
    pairs = sorted(zip(data.levels[given][level[pure]], values[value[pure]], strict=True))
    first, second = data.schema.columns[given], data.schema.columns[dependent]
    parts = [
        spelling.implication(first, own, f"{spelling.name(second)} == {spelling.literal(second, other)}")
        for own, other in pairs
    ]
    text = " and ".join(f"({part})" for part in parts)
    return Law(
        spelling.unless_too_long(text, f"{spelling.name(first)} determines {spelling.name(second)}"),
        Claim(DETERMINES, (first.name, second.name), (len(pairs),)),
        Evidence(exceptions.sum(), len(index), expected),
        [Clause((dependent,), low=other, high=other, given=given, level=own) for own, other in pairs],
    )


class CrossTable:
    """How often each level of column `a` meets each level of `b`, and which pairs the listed laws already forbid."""

    def __init__(self, data: Observations, a: int, b: int) -> None:
        self._data, self._columns = data, (a, b)
        self._levels = data.levels[a][:MOST_LEVELS], data.levels[b][:MOST_LEVELS]
        first, second = data.index[a], data.index[b]
        both = (first >= 0) & (second >= 0)
        height, width = map(len, self._levels)
        # The last line and column gather the rarest levels, which count only in the totals.
        cells = np.minimum(first[both], height) * (width + 1) + np.minimum(second[both], width)
        table = np.bincount(cells, minlength=(height + 1) * (width + 1)).reshape(height + 1, width + 1)
        self._totals = table.sum(axis=1)[:-1], table.sum(axis=0)[:-1]
        self._observed, self._expected = table[:-1, :-1], np.outer(*self._totals) / max(len(cells), 1)
        self._forbidden = np.zeros((height, width), bool)

    def forbid(self, clauses: Sequence[Clause]) -> bool:
        """Marks the pairs of levels that break the clauses, and tells whether any was not marked before."""
        before = self._forbidden.sum()
        for clause in clauses:
            side = self._columns.index(clause.given if len(clause.columns) == 1 else clause.columns[0])
            own, other, forbidden = self._levels[side], self._levels[1 - side], self._facing(self._forbidden, side)
            if len(clause.columns) == 1:
                forbidden[own == clause.level] |= (other < clause.low) | (other > clause.high)
            else:
                forbidden |= own[:, None] > other
        return bool(self._forbidden.sum() > before)

    def exclusions(self) -> Iterator[Law]:
        """One law for each level that excludes others, said from the side that needs fewer laws."""
        sure = self._data.test.passes(self._observed, self._expected)
        related = sure.any(axis=1, keepdims=True) | sure.any(axis=0)
        excluded = sure | (related & (self._observed == 0) & (self._expected >= _FURTHER_EXPECTED))
        for cells, implied in ((excluded & ~self._forbidden, False), (sure & self._forbidden, True)):
            side = int(cells.any(axis=0).sum() < cells.any(axis=1).sum())
            for place in np.flatnonzero(cells.any(axis=1 - side)).tolist():
                yield self._law(side, place, self._facing(cells, side)[place], implied)

    @staticmethod
    def _facing(table: Array, side: int) -> Array:
        return table.T if side else table

    def _law(self, side: int, place: int, barred: Array, implied: bool) -> Law:
        position, other_position = self._columns[side], self._columns[1 - side]
        given, other = self._data.schema.columns[position], self._data.schema.columns[other_position]
        level, excluded = self._levels[side][place], np.sort(self._levels[1 - side][barred]).tolist()
        is_left = ~np.isin(self._data.levels[other_position], excluded)
        left = np.sort(self._data.levels[other_position][is_left]).tolist()
        name = spelling.name(other)
        # A number may take values that the data lacks, so only a category can be told by what is left.
        is_common = (self._data.counts[other_position][is_left] >= FEWEST_ROWS).all()
        if len(left) <= len(excluded) and other.kind == "category" and is_common:
            consequence = " or ".join(f"{name} == {spelling.literal(other, value)}" for value in left)
            kind, values = ONE_OF, left
        else:
            consequence = " and ".join(f"{name} != {spelling.literal(other, value)}" for value in excluded)
            consequence = f"({consequence})" if len(excluded) > 1 else consequence
            kind, values = NONE_OF, excluded
        observed, expected = (self._facing(t, side)[place, barred].sum() for t in (self._observed, self._expected))
        text = spelling.implication(given, level, consequence)
        return Law(
            spelling.unless_too_long(text, f"{spelling.name(given)} == {spelling.literal(given, level)} limits {name}"),
            _claim(kind, given, level, other, values),
            Evidence(observed, self._totals[side][place], expected),
            [Clause((other_position,), excluded=tuple(excluded), given=position, level=level)],
            implied,
        )


def find_bounds(data: Observations, given: int, bounded: int) -> Iterator[Law]:
    """For each level and end, the bound that leaves out a few stray rows, and the one that no row passes."""
    order = data.ascending(bounded)
    order = order[data.index[given, order] >= 0]
    index, everyone = data.index[given, order], data.values[bounded, order]
    sizes = np.bincount(index)
    by_level = np.split(everyone[np.argsort(index, kind="stable")], np.cumsum(sizes)[:-1])
    mirrored = -everyone[::-1]
    for place in np.flatnonzero(sizes >= data.test.least_expected).tolist():
        own = by_level[place]
        for sign, ends in ((1, _lower_bounds(data, own, everyone)), (-1, _lower_bounds(data, -own[::-1], mirrored))):
            for rank, (value, observed, expected) in enumerate(ends):
                low, high = (value, np.inf) if sign > 0 else (-np.inf, -value)
                clause = Clause((bounded,), low=low, high=high, given=given, level=data.levels[given][place])
                yield _bound_law(data, clause, (observed, len(own), expected), implied=rank > 0)


def _lower_bounds(data: Observations, own: Array, everyone: Array) -> list[tuple[float, float, float]]:
    """(bound, rows below it, rows expected below it) of those that pass, tightest first. Both arrays ascend."""
    values = own[: int(_SEARCHED * tolerated(len(own))) + 2]
    observed, expected = np.searchsorted(own, values), np.searchsorted(everyone, values) * len(own) / len(everyone)
    best = int(np.argmax(expected - _RARER * observed))
    found: dict[float, tuple[float, float]] = {}
    for at in dict.fromkeys((best, 0)):
        if data.test.passes(observed[at], expected[at]) and expected[at] >= min(_TAIL_ROWS, _TAIL_SHARE * len(own)):
            for value in _impersonal(values[at], everyone):
                counts = np.searchsorted(own, value), np.searchsorted(everyone, value) * len(own) / len(everyone)
                if data.test.passes(*counts):
                    found[value] = float(counts[0]), float(counts[1])
    return [(value, *found[value]) for value in sorted(found, reverse=True)]


def _impersonal(bound: float, everyone: Array) -> list[float]:
    """A lower bound that few rows hold would quote them, so the round numbers on either side stand in."""
    if np.searchsorted(everyone, bound, "right") - np.searchsorted(everyone, bound) >= FEWEST_ROWS:
        return [bound]
    # Rounding to the spread of most rows, since one huge amount must not make every bound coarse.
    span = everyone[len(everyone) * 9 // 10] - everyone[len(everyone) // 10] or everyone[-1] - everyone[0]
    return [rounded_limit(bound, span, way) for way in (1, -1)]


def _bound_law(data: Observations, clause: Clause, counts: tuple[float, float, float], implied: bool) -> Law:
    given, bounded = data.schema.columns[clause.given], data.schema.columns[clause.columns[0]]
    sign, kind, value = (">=", AT_LEAST, clause.low) if np.isfinite(clause.low) else ("<=", AT_MOST, clause.high)
    text = spelling.implication(given, clause.level, f"{spelling.name(bounded)} {sign} {spelling.numeral(value)}")
    return Law(text, _claim(kind, given, clause.level, bounded, [value]), Evidence(*counts), [clause], implied)


def _claim(kind: str, given: Column, level: float, other: Column, values: Sequence[float]) -> Claim:
    held = (spelling.value_of(given, level), *(spelling.value_of(other, value) for value in values))
    return Claim(kind, (given.name, other.name), held)
