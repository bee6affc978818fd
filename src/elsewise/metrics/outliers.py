"""The local outlier factor of Breunig et al. (2000)."""

from functools import cached_property

import numpy as np

from elsewise.core.arrays import Array
from elsewise.manifold.neighbours.mixed import MixedKDTree


class OutlierFactor:
    """The index's rows must be distinct. A row's neighbours are found when first needed, and kept."""

    def __init__(self, index: MixedKDTree, neighbours: int) -> None:
        self.index = index
        size = len(index.points)
        self.neighbours = min(neighbours, size - 1)
        self._gaps, self._near = np.zeros((size, self.neighbours)), np.full((size, self.neighbours), -1, np.int32)

    def score(self, points: Array, own: Array) -> Array:
        """About 1 among the rows, and more where they are sparser than round the point's neighbours."""
        return self._factor(*self.index.nearest(points, self.neighbours, own))

    @cached_property
    def own_scores(self) -> Array:
        return self._factor(*self._around(np.arange(len(self._near))))

    def _factor(self, gaps: Array, near: Array) -> Array:
        rows, place = np.unique(near, return_inverse=True)
        densities = self._density(*self._around(rows))
        return densities[place.reshape(near.shape)].mean(axis=1) / self._density(gaps, near)

    def _density(self, gaps: Array, near: Array) -> Array:
        self._around(np.unique(near))
        return 1 / (np.maximum(gaps, self._gaps[near, -1]).mean(axis=1) + 1e-10)

    def _around(self, rows: Array) -> tuple[Array, Array]:
        new = rows[self._near[rows, 0] < 0]
        self._gaps[new], self._near[new] = self.index.nearest(self.index.points[new], self.neighbours, new)
        return self._gaps[rows], self._near[rows]
