"""Random search in ever wider shells round each row, in any space from which candidates can be made."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array, best_per_owner, first_of_each, memory_blocks
from elsewise.problem import Problem


class Draws(NamedTuple):
    """One entry per candidate."""

    owner: Array
    codes: Array  # repaired, and within every constraint
    length: Array
    miss: Array
    valid: Array

    def take(self, positions: Array) -> "Draws":
        return Draws(*(values[positions] for values in self))


class ShellSearch:
    """`place(owner, offsets)` makes codes from offsets. They are repaired here, before the model sees them.

    `axes` is (rows, dimensions) and marks those along which each row may move. Offsets are uniform over a shell's
    volume, or with `by_volume=False` uniform in length. Hits are ranked by their offset's length, or by
    `length(owner, codes)` if that is given. `best` holds each row's `keep` shortest distinct hits so far, shortest
    first; for a row with none, its nearest miss.
    """

    def __init__(
        self,
        problem: Problem,
        place: Callable[[Array, Array], Array],
        axes: Array,
        *,
        draws: int,
        keep: int,
        by_volume: bool = True,
        length: Callable[[Array, Array], Array] | None = None,
    ) -> None:
        self._problem, self._place, self._axes, self._length = problem, place, axes, length
        self._draws, self._keep, self._by_volume = draws, keep, by_volume
        self._rngs = [problem.rng(row) for row in range(len(problem.rows))]
        self.best = Draws(np.zeros(0, np.int64), problem.rows[:0], np.zeros(0), np.zeros(0), np.zeros(0, bool))

    def grow(self, start: Array | float, width: Array | float, limit: Array | float, growth: float = 0.0) -> Draws:
        """Moves outwards from `start` until each row has `keep` hits or is past `limit`.

        A shell is `width` thick, or `growth` times its inner radius if that is more.
        """
        inner = np.zeros(len(self._rngs)) + start
        while len(rows := np.flatnonzero((self.hits < self._keep) & (inner < limit))):
            outer = inner + np.maximum(width, growth * inner)
            self.sample(rows, inner, outer)
            inner = outer
        return self.best

    @property
    def hits(self) -> Array:
        """How many hits each row has in `best`."""
        return np.bincount(self.best.owner[self.best.valid], minlength=len(self._rngs))

    def sample(self, rows: Array, inner: Array, outer: Array) -> Array:
        """Draws one shell for each of `rows`, and tells which had a hit. The radii have an entry for every row."""
        problem, hit = self._problem, np.zeros(len(self._rngs), bool)
        for block in memory_blocks(len(rows), self._draws * max(self._axes.shape[1], 1)):
            problem.budget.check_time()
            owner = np.repeat(rows[block], self._draws)
            offsets = np.vstack([self._offsets(row, inner[row], outer[row]) for row in rows[block]])
            codes = problem.repair(owner, self._place(owner, offsets))
            length = np.linalg.norm(offsets, axis=1) if self._length is None else self._length(owner, codes)
            order = np.lexsort((length, owner))
            order = order[first_of_each(owner[order], codes[order])]  # rounding makes many draws the same
            order = order[problem.bounds.holds_once_snapped(owner[order], codes[order])]
            predictions = problem.assess(owner[order], codes[order])
            hit[owner[order][predictions.valid]] = True
            self._merge(Draws(owner[order], codes[order], length[order], predictions.miss, predictions.valid))
        return hit[rows]

    def _offsets(self, row: int, inner: float, outer: float) -> Array:
        rng, axes = self._rngs[row], self._axes[row]
        directions = rng.standard_normal((self._draws, int(axes.sum())))
        power = max(directions.shape[1], 1) if self._by_volume else 1
        # As a share of the outer radius, since a radius to the power of many dimensions would overflow.
        radii = outer * rng.uniform((inner / outer) ** power, 1, self._draws) ** (1 / power)
        offsets = np.zeros((self._draws, len(axes)))
        offsets[:, axes] = directions / np.linalg.norm(directions, axis=1, keepdims=True) * radii[:, None]
        return offsets

    def _merge(self, new: Draws) -> None:
        new = new.take(best_per_owner(new.owner, ~new.valid, new.miss, new.length, count=self._keep))
        both = Draws(*map(np.concatenate, zip(self.best, new, strict=True)))
        both = both.take(np.lexsort((both.length, both.miss, ~both.valid, both.owner)))
        both = both.take(first_of_each(both.owner, both.codes))
        first = np.diff(both.owner, prepend=-1) > 0
        both = both.take(np.flatnonzero(both.valid | first))
        self.best = both.take(best_per_owner(both.owner, count=self._keep))
