"""A set of rows that counterfactuals are compared with: real ones, or samples from the model."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from elsewise.core.arrays import Array
from elsewise.manifold.neighbours.mixed import MixedKDTree
from elsewise.metrics.inputs import DoesNotApply
from elsewise.metrics.outliers import OutlierFactor
from elsewise.metrics.space import FeatureSpace

OUTLIER_ROWS = 50_000
Fitted = TypeVar("Fitted")


class ReferenceSet:
    """`codes` are in random order, so the first few are a fair sample. What is fitted to them is kept."""

    def __init__(self, codes: Array, space: FeatureSpace, origin: str = "") -> None:
        self.codes, self.space, self.origin = codes, space, origin
        self._parts: dict[Hashable, Any] = {}

    def fitted(self, key: Hashable, fit: Callable[[], Fitted]) -> Fitted:
        if key not in self._parts:
            self._parts[key] = fit()
        return self._parts[key]

    def index(self, norm: int) -> MixedKDTree:
        return self.fitted(norm, lambda: MixedKDTree(self.space.standard(self.codes), self.space.categorical, norm))

    def outlier_factor(self, neighbours: int, gower: bool) -> OutlierFactor:
        def fit() -> OutlierFactor:
            codes = self.codes[self.distinct[0]]
            if len(codes) < 2:
                raise DoesNotApply("The rows that meet the target are all the same, so they have no density.")
            points = self.space.by_range(codes) if gower else self.space.standard(codes)
            return OutlierFactor(MixedKDTree(points, self.space.categorical, 1 if gower else 2), neighbours)

        return self.fitted(("lof", neighbours, gower), fit)

    @cached_property
    def distinct(self) -> tuple[Array, Array]:
        """The positions of the distinct rows, and for each row its place among them; -1 if a copy stands in for it."""
        points = self.space.standard(self.codes[:OUTLIER_ROWS])
        _, first, copies = np.unique(points, axis=0, return_index=True, return_counts=True)
        place = np.full(len(self.codes), -1)
        place[first[copies == 1]] = np.flatnonzero(copies == 1)
        return first, place
