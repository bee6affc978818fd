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
    incoherent: Array  # (candidates, features)

    @classmethod
    def joined(cls, populations: Iterable["Population"]) -> "Population":
        return cls(*(np.concatenate(parts) for parts in zip(*populations, strict=True)))

    def take(self, which: Array | slice) -> "Population":
        return Population(*(part[which] for part in self))

    def best(self, count: int = 1) -> "Population":
        """Each row's cheapest valid candidates, then its nearest misses. Of equal costs, the wider margin wins."""
        merit = np.where(self.valid, self.cost, self.miss)
        return self.take(best_per_owner(self.owner, ~self.valid, merit, -self.score, count=count))

    def per_row(self, values: Array, rows: int, otherwise: float) -> Array:
        """`values`, one per candidate of a population with at most one per row, by row."""
        result = np.full((rows, *values.shape[1:]), otherwise)
        result[self.owner] = values
        return result
