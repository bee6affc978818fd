"""Exact nearest neighbours for points that differ from a known row in only a few features.

The squared distances from each row to all of the data are computed once. A candidate's are those, corrected for the
features that it changes, so its cost does not grow with the number of features that it leaves alone.
"""

import numpy as np

from elsewise.core.arrays import Array, blocks
from elsewise.core.kernels import inner_kernel, kernel

_LANES = 64
_UNWANTED = 1e6  # added to a squared distance


class NeighbourIndex:
    """Euclidean distance over numbers; a differing category adds 1 to the squared distance."""

    def __init__(self, points: Array, categorical: Array) -> None:
        self.points = np.array(points, dtype=float, order="C")
        self.categorical = np.array(categorical)
        self.by_feature = np.array(points.T, dtype=np.float32, order="C")

    def around(self, anchors: Array) -> "Neighbourhood":
        return Neighbourhood(self, anchors)

    def nearest(self, points: Array, count: int) -> tuple[Array, Array]:
        """Distances to, and positions of, each point's `count` nearest rows, nearest first."""
        found = [
            self.around(points[block]).nearest(np.arange(block.stop - block.start), points[block], count)
            for block in blocks(len(points), 64)
        ]
        return np.vstack([gaps for gaps, _ in found]), np.vstack([near for _, near in found])


class Neighbourhood:
    def __init__(self, index: NeighbourIndex, anchors: Array) -> None:
        self.index = index
        self.anchors = np.array(anchors, dtype=float, order="C")
        self.squared = _squared_distances(index.by_feature, index.categorical, self.anchors)

    def nearest(self, owner: Array, points: Array, count: int) -> tuple[Array, Array]:
        """As `NeighbourIndex.nearest`, for points that are edits of the anchors at positions `owner`."""
        index = self.index
        edits = np.ascontiguousarray(points, float)
        count = min(count, len(index.points))
        return _nearest(
            index.by_feature, index.points, index.categorical, self.anchors, self.squared, owner, edits, count
        )

    def nearest_wanted(self, wanted: Array, count: int) -> Array:
        """The positions of each anchor's nearest rows among those that its line of `wanted` marks, then others."""
        return _nearest_wanted(self.squared, wanted, min(count, len(self.index.points)))


@kernel
def _squared_distances(by_feature: Array, categorical: Array, anchors: Array) -> Array:
    features, size = by_feature.shape
    padded = (size + _LANES - 1) // _LANES * _LANES
    squared = np.empty((len(anchors), padded), np.float32)
    for row in range(len(anchors)):
        total = squared[row]
        for i in range(len(total)):
            total[i] = 0.0 if i < size else np.inf
        for feature in range(features):
            value, line = _single(anchors[row, feature]), by_feature[feature]
            if categorical[feature]:
                for i in range(size):
                    total[i] += np.float32(line[i] != value)
            else:
                for i in range(size):
                    total[i] += (line[i] - value) * (line[i] - value)
    return squared


@inner_kernel
def _single(value: float) -> np.float32:
    """Clipped, so that its square stays finite in single precision."""
    return np.float32(min(max(value, -1e15), 1e15))


@kernel
def _nearest(
    by_feature: Array,
    points: Array,
    categorical: Array,
    anchors: Array,
    squared: Array,
    owner: Array,
    edits: Array,
    count: int,
) -> tuple[Array, Array]:
    features, size = by_feature.shape
    gaps = np.empty((len(edits), count))
    near = np.zeros((len(edits), count), np.int64)
    total, lanes = np.empty(squared.shape[1], np.float32), np.empty(_LANES, np.float32)
    for row in range(len(edits)):
        start = squared[owner[row]]
        for i in range(len(total)):
            total[i] = start[i]
        for feature in range(features):
            if edits[row, feature] == anchors[owner[row], feature]:
                continue
            old, new, line = _single(anchors[owner[row], feature]), _single(edits[row, feature]), by_feature[feature]
            if categorical[feature]:
                for i in range(size):
                    total[i] += np.float32(line[i] == old) - np.float32(line[i] == new)
            else:
                step, middle = new - old, new + old
                for i in range(size):
                    total[i] += step * (middle - line[i] - line[i])
        _smallest(total, lanes, near[row], gaps[row])
        # Single precision is enough to choose the neighbours; their distances are then taken exactly.
        _exact_distances(edits[row], points, categorical, near[row], gaps[row])
    return gaps, near


@inner_kernel
def _exact_distances(edit: Array, points: Array, categorical: Array, near: Array, gaps: Array) -> None:
    """Feature by feature, so that no addition waits for the one before it."""
    for kth in range(len(near)):
        gaps[kth] = 0.0
    for feature in range(len(edit)):
        value, is_category = edit[feature], categorical[feature]
        for kth in range(len(near)):
            gap = value - points[np.uint64(near[kth]), feature]
            gaps[kth] += (gap != 0) if is_category else gap * gap
    for kth in range(len(near)):
        gaps[kth] = np.sqrt(gaps[kth])


@kernel
def _nearest_wanted(squared: Array, wanted: Array, count: int) -> Array:
    near, gaps = np.zeros((len(squared), count), np.int64), np.empty(count)
    total, lanes = np.empty(squared.shape[1], np.float32), np.empty(_LANES, np.float32)
    for row in range(len(squared)):
        own, marks = squared[row], wanted[row]
        for i in range(len(total)):
            total[i] = own[i]
        for i in range(len(marks)):
            total[i] += np.float32(0.0 if marks[i] else _UNWANTED)
        _smallest(total, lanes, near[row], gaps)
    return near


@inner_kernel
def _smallest(values: Array, lanes: Array, positions: Array, smallest: Array) -> None:
    """Fills in the smallest values and their positions. Minima over strided lanes rule out most lanes unread."""
    for lane in range(len(lanes)):
        lanes[lane] = np.inf
    for start in range(0, len(values), _LANES):
        part = values[start : start + _LANES]
        for lane in range(len(part)):
            lanes[lane] = part[lane] if part[lane] < lanes[lane] else lanes[lane]
    limit = np.float32(np.inf)
    for lane in range(len(lanes)):  # counting has no branch to mispredict, as sorting has
        least, within = lanes[lane], np.int32(0)
        for other in range(len(lanes)):
            within = np.int32(within + (lanes[other] <= least))
        limit = least if (within >= len(smallest)) & (least < limit) else limit
    for slot in range(len(smallest)):
        smallest[slot] = np.inf
    found, last = 0, len(smallest) - 1
    for lane in range(len(lanes)):
        for i in range(lane, len(values) if lanes[lane] <= limit else 0, _LANES):
            if values[i] <= limit and values[i] < smallest[last]:
                slot, found = min(found, last), found + 1
                while slot > 0 and smallest[slot - 1] > values[i]:
                    smallest[slot], positions[slot] = smallest[slot - 1], positions[slot - 1]
                    slot -= 1
                smallest[slot], positions[slot] = values[i], i
