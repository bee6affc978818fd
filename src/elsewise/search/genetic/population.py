"""Scored candidates of many rows, as parallel arrays."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array, best_per_owner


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
