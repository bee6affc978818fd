"""Nearest neighbours among points that have only numbers, found by scikit-learn."""

import numpy as np
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors

from elsewise.core.arrays import Array


class EuclideanIndex:
    """Finds the `count` nearest of `points`, or all of them if there are fewer."""

    def __init__(self, points: Array, count: int) -> None:
        self.points, self.count = points, min(count, len(points))
        # Centred, because the brute-force search expands squares and loses digits far from the origin.
        self._centre = points.mean(axis=0)
        self._search = NearestNeighbors(n_neighbors=self.count).fit(points - self._centre)

    def nearest(self, points: Array) -> tuple[Array, Array]:
        """Exact distances to, and positions of, each point's neighbours, nearest first."""
        near = self._search.kneighbors(points - self._centre, return_distance=False)
        return np.column_stack([np.linalg.norm(points - self.points[kth], axis=1) for kth in near.T]), near


def closest_pair(a: Array, b: Array) -> tuple[int, int]:
    """The positions in `a` and in `b` of the two points that are nearest each other."""
    partner = pairwise_distances_argmin(a, b)
    closest = int(np.linalg.norm(a - b[partner], axis=1).argmin())
    return closest, int(partner[closest])


def nearest_by_distance(squared: Array, count: int) -> tuple[Array, Array]:
    """As `EuclideanIndex.nearest`, from a matrix of squared distances in which infinity bars a pair."""
    count = min(count, squared.shape[1])
    near = np.sort(np.argpartition(squared, count - 1, axis=1)[:, :count], axis=1)
    near = np.take_along_axis(near, np.argsort(np.take_along_axis(squared, near, 1), axis=1, kind="stable"), 1)
    return np.sqrt(np.take_along_axis(squared, near, 1), dtype=float), near
