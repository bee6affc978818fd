"""The region in which the model is sampled."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.metrics.space import FeatureSpace
from elsewise.reference import Reference

REACH = 3.0  # standard deviations from the mean


class SamplingRegion:
    """A point has a coordinate per feature. A number's is its z-score, kept within the data's range, where the model
    is sure to be defined. A category's is rounded down to pick one of the levels that the data uses.
    """

    def __init__(self, reference: Reference, space: FeatureSpace) -> None:
        self.schema = schema = reference.schema
        constraints, data = space.constraints, reference.codes[reference.shuffled]
        self.unordered, self._template = space.categorical, data[0]
        features = np.flatnonzero(space.measured)
        self.numbers = numbers = constraints.lead[features[~self.unordered]]
        self._levels = []
        for axis, levels in zip(np.flatnonzero(self.unordered), space.standard(data).T[self.unordered], strict=True):
            columns = np.flatnonzero(constraints.feature == features[axis])
            self._levels.append((axis, columns, data[np.unique(levels, return_index=True)[1]][:, columns]))
        # Half a unit more for whole numbers, so that rounding gives the ends their fair share.
        margin = np.array([0.499 * column.whole for column in schema.columns])
        self.low, self.high = np.zeros((2, len(features)))
        self.low[~self.unordered] = np.maximum(schema.standardise(schema.low - margin)[numbers], -REACH)
        self.high[~self.unordered] = np.minimum(schema.standardise(schema.high + margin)[numbers], REACH)
        self.high[self.unordered] = [len(choices) for _, _, choices in self._levels]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return rng.uniform(self.low, self.high, (count, len(self.low)))

    def unrounded(self, points: Array) -> Array:
        """Dates and IDs are those of one real row."""
        schema, codes = self.schema, np.tile(self._template, (len(points), 1))
        codes[:, self.numbers] = points[:, ~self.unordered] * schema.scale[self.numbers] + schema.mean[self.numbers]
        for axis, columns, choices in self._levels:
            codes[:, columns] = choices[np.minimum(points[:, axis].astype(np.intp), len(choices) - 1)]
        return codes

    def codes(self, points: Array) -> Array:
        return self.schema.representable(self.unrounded(points))
