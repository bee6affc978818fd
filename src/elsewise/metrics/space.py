"""Rows as points with one coordinate per feature, for distances between many of them."""

import numpy as np

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core.arrays import Array


class FeatureSpace:
    """A `one_hot` group is one category. Dates and IDs have no coordinate. A blank number sits at the mean."""

    def __init__(self, constraints: CompiledConstraints) -> None:
        self.constraints = constraints
        schema = constraints.schema
        self.measured = (schema.numeric | schema.categorical)[constraints.lead]  # by feature
        self._lead = constraints.lead[self.measured]
        self.categorical = ~constraints.numeric[self._lead]
        self.names = [name for name, kept in zip(constraints.feature_names, self.measured, strict=True) if kept]
        self.ranges = np.where(schema.high > schema.low, schema.high - schema.low, np.inf)  # by column
        self.key = constraints.feature.tobytes(), constraints.is_dummy.tobytes()

    def standard(self, codes: Array) -> Array:
        """Numbers as z-scores, and each category as a number that only tells its levels apart."""
        constraints = self.constraints
        points = constraints.schema.standardise(codes)
        for feature in np.unique(constraints.feature[constraints.is_dummy]):
            dummies = np.flatnonzero(constraints.feature == feature)
            # Irrational weights, so that a group with two columns on is not taken for a third.
            weights = 1 + np.pi * np.arange(len(dummies))
            points[:, dummies[0]] = (np.nan_to_num(codes[:, dummies], nan=-1) * weights).sum(axis=1)
        return points[:, self._lead]

    def by_range(self, codes: Array) -> Array:
        """Points whose Manhattan distance is Gower's distance times the number of features."""
        per_range = (self.constraints.schema.scale / self.ranges)[self._lead]
        return self.standard(codes) * np.where(self.categorical, 1.0, per_range)
