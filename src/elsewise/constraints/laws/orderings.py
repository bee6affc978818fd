"""Numbers of which one never exceeds the other."""

import numpy as np

from elsewise.constraints.laws import spelling
from elsewise.constraints.laws.law import ORDERED, Claim, Clause, Evidence, Law, tolerated
from elsewise.constraints.laws.observations import Observations
from elsewise.constraints.laws.screening import count_exceeding, count_out_of_order
from elsewise.core.arrays import Array

# Of rows must be out of order by chance. Columns whose ranges barely overlap are ordered by their units, not by a law.
LEAST_SHARE = 0.03
_PROMINENT = 0.25  # a higher bar than for other laws, since correlated measures are often nearly in order
MOST_ORDERINGS = 5_000


def find_orderings(data: Observations) -> dict[tuple[int, int], Law]:
    """By (lesser, greater) column."""
    lesser, greater, share = _overlapping(data)
    observed = np.zeros(len(share))
    count_out_of_order(data.values, lesser, greater, tolerated(data.size), observed)
    rows = data.together[lesser, greater]
    passed = data.test.passes(observed, share * rows, _PROMINENT)
    candidates, found = np.flatnonzero(passed), {}
    # The tightest first, since the others tend to follow from them.
    for pair in candidates[np.argsort(-share[candidates], kind="stable")[:MOST_ORDERINGS]].tolist():
        a, b = int(lesser[pair]), int(greater[pair])
        expected = share[pair] * rows[pair] if rows[pair] == data.size else _expected_beside_blanks(data, a, b)
        if data.test.passes(observed[pair], expected, _PROMINENT):
            found[a, b] = observed[pair], rows[pair], expected
    implied = _through_a_third(data, list(found))
    return {pair: _law(data, *pair, found[pair], skip) for pair, skip in zip(found, implied, strict=True)}


def _overlapping(data: Observations) -> tuple[Array, Array, Array]:
    """The pairs that chance would often put out of order, and how often."""
    sample = data.values[np.ix_(data.numbers, data.sample)]
    present = (~np.isnan(sample)).sum(axis=1)
    # One pass over all values in ascending order counts, for every pair at once, the values that each one exceeds.
    owner = np.repeat(np.arange(len(sample)), sample.shape[1])
    order = np.argsort(sample, axis=None)[: present.sum()]
    exceeding, smaller = np.zeros((len(sample), len(sample)), np.int32), np.zeros(len(sample), np.int32)
    count_exceeding(sample.ravel()[order], owner[order], smaller, exceeding)
    share = exceeding / np.maximum(np.outer(present, present), 1)
    first, second = np.nonzero((share >= LEAST_SHARE) & ~np.eye(len(sample), dtype=bool))
    return data.numbers[first], data.numbers[second], share[first, second]


def _expected_beside_blanks(data: Observations, a: int, b: int) -> float:
    """Only rows that have both values count, since those with blanks may be a different kind of row."""
    both = ~np.isnan(data.values[[a, b]]).any(axis=0)
    return float(np.searchsorted(np.sort(data.values[b, both]), np.sort(data.values[a, both])).mean())


def _through_a_third(data: Observations, pairs: list[tuple[int, int]]) -> list[bool]:
    """Which orderings follow from two others. Only those that agree with the medians count, which rules out cycles."""
    if not pairs:
        return []
    columns, ends = np.unique(pairs, return_inverse=True)
    lesser, greater = ends.reshape(-1, 2).T
    place = np.argsort(np.argsort([np.nanmedian(data.values[column]) for column in columns], kind="stable"))
    edges = np.zeros((len(columns), len(columns)), np.float32)
    edges[lesser, greater] = place[lesser] < place[greater]
    return ((edges @ edges)[lesser, greater] > 0).tolist()


def _law(data: Observations, a: int, b: int, counts: tuple[float, float, float], implied: bool) -> Law:
    lesser, greater = data.schema.columns[a], data.schema.columns[b]
    return Law(
        f"{spelling.name(lesser)} <= {spelling.name(greater)}",
        Claim(ORDERED, (lesser.name, greater.name)),
        Evidence(*counts),
        [Clause((a, b), (1.0, -1.0), high=0.0)],
        implied,
    )
