"""A level that bounds a number: "where the age group is 'under 25', the age is at most 24"."""

from collections.abc import Iterator

import numpy as np

from elsewise.constraints.laws import wording
from elsewise.constraints.laws.law import Clause, Law
from elsewise.constraints.laws.observations import Observations
from elsewise.constraints.laws.significance import tolerated
from elsewise.core.arrays import Array
from elsewise.core.disclosure import FEWEST_ROWS, rounded_limit

# A bound moves in past a stretch of values only if the level is this many times rarer there than chance would have it.
# A level that merely thins out then gathers too many exceptions to pass, while one with an edge is cut at the edge.
_RARER = 4
_SEARCHED = 3  # times the tolerated exceptions: far enough to see that the best bound has too many
# A level's least value is always a bound on the data at hand. It is a law only if it cuts off more than a thin tail.
_TAIL_ROWS, _TAIL_SHARE = 40, 0.1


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
                yield _law(data, clause, (observed, len(own), expected), implied=rank > 0)


def _lower_bounds(data: Observations, own: Array, everyone: Array) -> list[tuple[float, float, float]]:
    """(bound, rows below it, rows expected below it) of those that pass, tightest first. Both arrays ascend."""
    values = own[: int(_SEARCHED * tolerated(len(own))) + 2]
    observed, expected = np.searchsorted(own, values), np.searchsorted(everyone, values) * len(own) / len(everyone)
    best = int(np.argmax(expected - _RARER * observed))
    found = {}
    for at in dict.fromkeys((best, 0)):
        if data.test.passes(observed[at], expected[at]) and expected[at] >= min(_TAIL_ROWS, _TAIL_SHARE * len(own)):
            for value in _impersonal(values[at], everyone):
                counts = np.searchsorted(own, value), np.searchsorted(everyone, value) * len(own) / len(everyone)
                if data.test.passes(*counts):
                    found[value] = counts
    return [(value, *found[value]) for value in sorted(found, reverse=True)]


def _impersonal(bound: float, everyone: Array) -> list[float]:
    """A lower bound that few rows hold would quote them, so the round numbers on either side stand in."""
    if np.searchsorted(everyone, bound, "right") - np.searchsorted(everyone, bound) >= FEWEST_ROWS:
        return [bound]
    # Rounding to the spread of most rows, since one huge amount must not make every bound coarse.
    span = everyone[len(everyone) * 9 // 10] - everyone[len(everyone) // 10] or everyone[-1] - everyone[0]
    return [rounded_limit(bound, span, way) for way in (1, -1)]


def _law(data: Observations, clause: Clause, counts: tuple[float, float, float], implied: bool) -> Law:
    given, bounded = data.schema.columns[clause.given], data.schema.columns[clause.columns[0]]
    sign, words, value = (">=", "least", clause.low) if np.isfinite(clause.low) else ("<=", "most", clause.high)
    claim = f"{wording.where(given, clause.level)}, {bounded.name!r} is at {words} {wording.numeral(value)}"
    text = wording.implication(given, clause.level, f"{wording.name(bounded)} {sign} {wording.numeral(value)}")
    return Law(text, wording.evidence(claim, *counts), [clause], implied)
