"""Scored candidates of many rows, and the earlier answers that they must differ from."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array, best_per_owner

_SAME_ADVICE = 0.75  # an answer that holds this much of a previous one, and more besides, adds nothing


class Population(NamedTuple):
    owner: Array
    genes: Array  # the intended changes
    codes: Array  # the same, with what the dependencies between features add
    score: Array
    miss: Array
    valid: Array
    cost: Array  # for an invalid candidate, without the terms that need neighbours
    surcharge: Array  # the part of the cost that is for a needless change, or for repeating a previous answer
    incoherent: Array  # (candidates, features)

    @classmethod
    def empty(cls, columns: int, features: int) -> "Population":
        codes, numbers, flags = np.zeros((0, columns)), np.zeros(0), np.zeros((0, features), bool)
        return cls(np.zeros(0, np.int64), codes, codes, numbers, numbers, np.zeros(0, bool), numbers, numbers, flags)

    @classmethod
    def joined(cls, populations: Iterable["Population"]) -> "Population":
        return cls(*map(np.concatenate, zip(*populations, strict=True)))

    def take(self, which: Array | slice) -> "Population":
        return Population(*[part[which] for part in self])

    def put(self, lines: Array, other: "Population") -> None:
        for part, new in zip(self, other, strict=True):
            part[lines] = new

    def best(self, count: int = 1) -> "Population":
        """Each row's cheapest valid candidates, then its nearest misses. Of equal costs, the wider margin wins."""
        merit = np.where(self.valid, self.cost, self.miss)
        return self.take(best_per_owner(self.owner, ~self.valid, merit, -self.score, count=count))

    def per_row(self, values: Array, rows: int, otherwise: float) -> Array:
        """`values`, one per candidate of a population with at most one per row, by row."""
        result = np.full((rows, *values.shape[1:]), otherwise)
        result[self.owner] = values
        return result


class PreviousAnswers:
    """The step sizes of each row's previous answers, as (rows, answers, features); all 0 where it has none."""

    def __init__(self, sizes: Array, cost: Array) -> None:
        self.sizes, self.cost = sizes, cost  # `cost`: that of each row's first answer, which scales the penalty

    def with_more(self, owner: Array, sizes: Array) -> "PreviousAnswers":
        more = np.zeros((len(self.sizes), 1, self.sizes.shape[2]))
        more[owner, 0] = sizes
        return PreviousAnswers(np.hstack([self.sizes, more]), self.cost)

    def repeats(self, owner: Array, sizes: Array) -> Array:
        """Whether each candidate changes the very features of a previous answer."""
        return ((self.sizes[owner] > 0) == (sizes > 0)[:, None]).all(axis=2).any(axis=1)

    def penalty(self, owner: Array, sizes: Array) -> Array:
        """Grows with the share of a previous answer that a candidate repeats; infinite if it is the same advice."""
        worst = np.zeros(len(owner))
        for answer in range(self.sizes.shape[1]):
            before = self.sizes[owner, answer]
            shared = np.minimum(before, sizes).sum(axis=1) / np.maximum(before.sum(axis=1), 1e-300)
            contains = ((sizes > 0) | (before == 0)).all(axis=1) & before.any(axis=1)
            same = contains & (
                (shared >= _SAME_ADVICE) | (np.count_nonzero(sizes, axis=1) == np.count_nonzero(before, axis=1))
            )
            worst = np.maximum(worst, np.where(same, np.inf, (shared + contains) * self.cost[owner]))
        return worst
