"""Rows as points with one coordinate per feature, for distances between many of them."""

import numpy as np

from elsewise.constraints.rulebook import Rulebook
from elsewise.core.arrays import Array


class FeatureSpace:
    """A `one_hot` group is one category. Dates and IDs have no coordinate. A blank number sits at the mean."""

    def __init__(self, rulebook: Rulebook) -> None:
        self.rulebook = rulebook
        schema = rulebook.schema
        self.measured = (schema.numeric | schema.categorical)[rulebook.lead]  # by feature
        self._lead = rulebook.lead[self.measured]
        self.categorical = ~rulebook.numeric[self._lead]
        self.names = [name for name, kept in zip(rulebook.feature_names, self.measured, strict=True) if kept]
        self.ranges = np.where(schema.high > schema.low, schema.high - schema.low, np.inf)  # by column
        self.key = rulebook.feature.tobytes(), rulebook.is_dummy.tobytes()

    def standard(self, codes: Array) -> Array:
        """Numbers as z-scores, and each category as a number that only tells its levels apart."""
        rulebook = self.rulebook
        points = rulebook.schema.standardise(codes)
        for feature in np.unique(rulebook.feature[rulebook.is_dummy]):
            dummies = np.flatnonzero(rulebook.feature == feature)
            # Irrational weights, so that a group with two columns on is not taken for a third.
            weights = 1 + np.pi * np.arange(len(dummies))
            points[:, dummies[0]] = (np.nan_to_num(codes[:, dummies], nan=-1) * weights).sum(axis=1)
        return points[:, self._lead]

    def by_range(self, codes: Array) -> Array:
        """Points whose Manhattan distance is Gower's distance times the number of features."""
        per_range = (self.rulebook.schema.scale / self.ranges)[self._lead]
        return self.standard(codes) * np.where(self.categorical, 1.0, per_range)
