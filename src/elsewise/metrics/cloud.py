"""Exact Euclidean and Manhattan distances from points to a large set of mixed rows, in linear memory.

The rows are split into small boxes, and a search for neighbours opens only those that could hold one.
"""

import numpy as np
from numba import njit

from elsewise.core.arrays import Array

_BOX_ROWS = 128


class Cloud:
    """A differing category adds 1 to the sum of |difference| ** `norm`.

    Where a method takes `own`, it gives for each point the position of a row to leave out, or -1.
    """

    def __init__(self, points: Array, categorical: Array, norm: int = 2) -> None:
        self.points, self.categorical, self.norm = points, np.array(categorical, dtype=bool), int(norm)
        boxes = self._split(np.arange(len(points)))
        self._members = np.full((len(boxes), _BOX_ROWS), -1, np.int64)
        self._values = np.zeros((len(boxes), points.shape[1], _BOX_ROWS))
        self._low, self._high = np.zeros((2, points.shape[1], len(boxes)))
        for box, members in enumerate(boxes):
            self._members[box, : len(members)] = members
            self._values[box, :, : len(members)] = points[members].T
            self._low[:, box], self._high[:, box] = points[members].min(axis=0), points[members].max(axis=0)

    def nearest(self, points: Array, count: int, own: Array) -> tuple[Array, Array]:
        """Distances to, and positions of, each point's `count` nearest rows. There must be that many."""
        sums, near = _nearest(*self._arguments(points, own), self._low, self._high, int(count))
        return sums ** (1 / self.norm), near

    def mean_distance(self, points: Array, own: Array, nearest: int | None = None) -> Array:
        """The mean distance to all rows, or to the `nearest` few."""
        if nearest is not None and nearest < len(self.points):
            return self.nearest(points, nearest, own)[0].mean(axis=1)
        return _total_distance(*self._arguments(points, own)) / (len(self.points) - (own >= 0))

    def _arguments(self, points: Array, own: Array) -> tuple[Array, Array, Array, Array, Array, int]:
        queries = np.array(points, dtype=float, order="C")
        return queries, np.array(own, dtype=np.int64), self._values, self._members, self.categorical, self.norm

    def _split(self, members: Array) -> list[Array]:
        """Cuts along the feature that varies most, until the parts fit a box."""
        if len(members) <= _BOX_ROWS:
            return [members]
        seen = self.points[members[:: 1 + len(members) // 256]]
        gaps = np.abs(seen - np.roll(seen, len(seen) // 2, axis=0))
        feature = np.where(self.categorical, gaps > 0, gaps**self.norm).sum(axis=0).argmax()
        members = members[np.argsort(self.points[members, feature], kind="stable")]
        # Between two different values if the parts stay large enough: a box of one category is easy to rule out.
        cuts, middle = 1 + np.flatnonzero(np.diff(self.points[members, feature])), len(members) // 2
        cuts = cuts[np.abs(cuts - middle) < 0.4 * len(members)]
        cut = cuts[np.abs(cuts - middle).argmin()] if len(cuts) else middle
        return self._split(members[:cut]) + self._split(members[cut:])


@njit(cache=True, nogil=True)
def _add_gaps(sums: Array, value: float, low: Array, high: Array, is_category: bool, norm: int) -> None:
    """Adds one feature's term for the gap from `value` to each interval."""
    for i in range(len(sums)):
        gap = max(low[i] - value, value - high[i], 0.0)
        sums[i] += (1.0 if gap > 0 else 0.0) if is_category else gap * gap if norm == 2 else gap


@njit(cache=True, nogil=True)
def _sums(sums: Array, point: Array, low: Array, high: Array, categorical: Array, norm: int) -> None:
    sums[:] = 0.0
    for feature in range(len(point)):
        _add_gaps(sums, point[feature], low[feature], high[feature], categorical[feature], norm)


@njit(cache=True, nogil=True)
def _total_distance(points: Array, own: Array, values: Array, members: Array, categorical: Array, norm: int) -> Array:
    totals, sums = np.zeros(len(points)), np.zeros(_BOX_ROWS)
    for box in range(len(values)):
        size = np.count_nonzero(members[box] >= 0)
        for row in range(len(points)):
            _sums(sums[:size], points[row], values[box], values[box], categorical, norm)
            for i in range(size):
                if members[box, i] != own[row]:
                    totals[row] += np.sqrt(sums[i]) if norm == 2 else sums[i]
    return totals


@njit(cache=True, nogil=True)
def _nearest(
    points: Array,
    own: Array,
    values: Array,
    members: Array,
    categorical: Array,
    norm: int,
    low: Array,
    high: Array,
    count: int,
) -> tuple[Array, Array]:
    found, near = np.full((len(points), count), np.inf), np.zeros((len(points), count), np.int64)
    sums, bounds = np.zeros(_BOX_ROWS), np.zeros(len(values))
    sizes = (members >= 0).sum(axis=1)
    for row in range(len(points)):
        best, which = found[row], near[row]
        _sums(bounds, points[row], low, high, categorical, norm)
        first = bounds.argmin()
        for turn in range(len(values)):
            box = (first + (turn + 1) // 2 * (1 if turn % 2 else -1)) % len(values)  # outwards from the nearest box
            if bounds[box] >= best[-1]:
                continue
            _sums(sums[: sizes[box]], points[row], values[box], values[box], categorical, norm)
            for i in range(sizes[box]):
                if sums[i] < best[-1] and members[box, i] != own[row]:
                    slot = count - 1
                    while slot > 0 and best[slot - 1] > sums[i]:
                        best[slot], which[slot] = best[slot - 1], which[slot - 1]
                        slot -= 1
                    best[slot], which[slot] = sums[i], members[box, i]
    return found, near
