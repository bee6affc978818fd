"""Exact Euclidean and Manhattan distances from points to a large set of mixed rows, in linear memory.

The rows are split into the small leaves of a k-d tree, and a search opens only those whose bounding box could hold a
neighbour. The libraries' trees know no categories, which one-hot coding would turn into hundreds of dimensions.
"""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import kernel

_LEAF_ROWS = 128  # enough for the loop over a leaf to use vector instructions


class MixedKDTree:
    """A differing category adds 1 to the sum of |difference| ** `norm`.

    Where a method takes `own`, it gives for each point the position of a row to leave out, or -1.
    """

    def __init__(self, points: Array, categorical: Array, norm: int = 2) -> None:
        self.points, self.categorical, self.norm = points, np.array(categorical, dtype=bool), int(norm)
        leaves = self._split(np.arange(len(points)))
        self._members = np.full((len(leaves), _LEAF_ROWS), -1, np.int64)
        self._values = np.zeros((len(leaves), points.shape[1], _LEAF_ROWS))
        self._low, self._high = np.zeros((2, points.shape[1], len(leaves)))
        for leaf, members in enumerate(leaves):
            self._members[leaf, : len(members)] = members
            self._values[leaf, :, : len(members)] = points[members].T
            self._low[:, leaf], self._high[:, leaf] = points[members].min(axis=0), points[members].max(axis=0)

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
        """Cuts along the feature that varies most, until the parts fit a leaf."""
        if len(members) <= _LEAF_ROWS:
            return [members]
        seen = self.points[members[:: 1 + len(members) // 256]]
        gaps = np.abs(seen - np.roll(seen, len(seen) // 2, axis=0))
        feature = np.where(self.categorical, gaps > 0, gaps**self.norm).sum(axis=0).argmax()
        members = members[np.argsort(self.points[members, feature], kind="stable")]
        # Between two different values if the parts stay large enough: a leaf of one category is easy to rule out.
        cuts, middle = 1 + np.flatnonzero(np.diff(self.points[members, feature])), len(members) // 2
        cuts = cuts[np.abs(cuts - middle) < 0.4 * len(members)]
        cut = cuts[np.abs(cuts - middle).argmin()] if len(cuts) else middle
        return self._split(members[:cut]) + self._split(members[cut:])


@kernel
def _add_gaps(sums: Array, value: float, low: Array, high: Array, is_category: bool, norm: int) -> None:
    """Adds one feature's term for the gap from `value` to each interval."""
    for i in range(len(sums)):
        gap = max(low[i] - value, value - high[i], 0.0)
        sums[i] += (1.0 if gap > 0 else 0.0) if is_category else gap * gap if norm == 2 else gap


@kernel
def _sums(sums: Array, point: Array, low: Array, high: Array, categorical: Array, norm: int) -> None:
    sums[:] = 0.0
    for feature in range(len(point)):
        _add_gaps(sums, point[feature], low[feature], high[feature], categorical[feature], norm)


@kernel
def _total_distance(points: Array, own: Array, values: Array, members: Array, categorical: Array, norm: int) -> Array:
    totals, sums = np.zeros(len(points)), np.zeros(_LEAF_ROWS)
    for leaf in range(len(values)):
        size = np.count_nonzero(members[leaf] >= 0)
        for row in range(len(points)):
            _sums(sums[:size], points[row], values[leaf], values[leaf], categorical, norm)
            for i in range(size):
                if members[leaf, i] != own[row]:
                    totals[row] += np.sqrt(sums[i]) if norm == 2 else sums[i]
    return totals


@kernel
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
    sums, bounds = np.zeros(_LEAF_ROWS), np.zeros(len(values))
    sizes = (members >= 0).sum(axis=1)
    for row in range(len(points)):
        best, which = found[row], near[row]
        _sums(bounds, points[row], low, high, categorical, norm)
        first = bounds.argmin()
        for turn in range(len(values)):
            leaf = (first + (turn + 1) // 2 * (1 if turn % 2 else -1)) % len(values)  # outwards from the nearest leaf
            if bounds[leaf] >= best[-1]:
                continue
            _sums(sums[: sizes[leaf]], points[row], values[leaf], values[leaf], categorical, norm)
            for i in range(sizes[leaf]):
                if sums[i] < best[-1] and members[leaf, i] != own[row]:
                    slot = count - 1
                    while slot > 0 and best[slot - 1] > sums[i]:
                        best[slot], which[slot] = best[slot - 1], which[slot - 1]
                        slot -= 1
                    best[slot], which[slot] = sums[i], members[leaf, i]
    return found, near
