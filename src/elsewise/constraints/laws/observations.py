"""The data as the search for laws reads it: column by column, with each level counted."""

from functools import cached_property

import numpy as np
import pandas as pd

from elsewise.constraints.laws.law import Significance, holds_numbers, level_values
from elsewise.constraints.laws.repeats import one_row_each
from elsewise.core.arrays import Array, by_level
from elsewise.data.profiling import FEW_VALUES, REPEATS_PER_VALUE
from elsewise.data.schema import Schema

MOST_PAIR_ROWS = 1_000_000_000  # pairs of columns times rows; past this a random part of the rows is read
MOST_CELLS = 50_000_000  # likewise, for memory
SAMPLE_ROWS = 2_000  # for estimates that need no more, such as the share of rows that chance would put out of order


class Observations:
    """`values[column]` holds a column's values, with NaN for a blank or a special code.

    A *discrete* column is a category, or a number with few values. `levels[column]` lists its values, the commonest
    first, `counts[column]` counts them, and `index[column]` gives each row's place among them, or -1.
    """

    def __init__(self, schema: Schema, codes: Array) -> None:
        self.schema, codes = schema, one_row_each(codes, schema.numeric)
        rng, width = np.random.default_rng(0), len(schema.columns)
        most = max(min(2 * MOST_PAIR_ROWS // width**2, MOST_CELLS // width), SAMPLE_ROWS)
        if len(codes) > most:
            codes = codes[np.sort(rng.choice(len(codes), most, replace=False))]
        self.size = len(codes)
        self.sample = rng.choice(self.size, min(self.size, SAMPLE_ROWS), replace=False)
        self.values = np.array(schema.amounts(codes).T, order="C")
        self.index = np.full(self.values.shape, -1, np.int32)
        self.levels: dict[int, Array] = {}
        self.counts: dict[int, Array] = {}
        self.impurity = np.zeros(width)  # the chance that two rows differ in the column
        for position, column in enumerate(schema.columns):
            if column.kind == "category":
                self.values[position] = by_level(level_values(column), self.values[position])
            if column.kind != "fixed":
                self._count_levels(position)
        varies = self.impurity > 0
        self.numbers = np.flatnonzero(varies & np.array([holds_numbers(column) for column in schema.columns]))
        self.discrete = np.array([position for position in self.levels if varies[position]], np.int64)
        self.varying = np.flatnonzero(varies)
        # A candidate pairs two things, each of which is a level or an end of a number.
        things = sum(len(self.levels[position]) for position in self.discrete.tolist()) + 2 * len(self.numbers)
        self.test = Significance(self.size, things**2 / 2)
        self._orders: dict[int, Array] = {}

    @cached_property
    def together(self) -> Array:
        """For each pair of columns, how many rows have a value in both."""
        blank = np.isnan(self.values)
        blanks = blank.sum(axis=1)
        both = np.zeros((len(blanks), len(blanks)))
        gaps = blank[blanks > 0].astype(np.float32)
        both[np.ix_(blanks > 0, blanks > 0)] = gaps @ gaps.T
        return self.size - blanks[:, None] - blanks + both

    def ascending(self, position: int) -> Array:
        """The rows that have a value in the column, from its least value to its greatest."""
        if position not in self._orders:
            present = np.count_nonzero(~np.isnan(self.values[position]))
            self._orders[position] = np.argsort(self.values[position])[:present].astype(np.int32)
        return self._orders[position]

    def _count_levels(self, position: int) -> None:
        index, levels = pd.factorize(self.values[position])
        counts = np.bincount(index[index >= 0])
        self.impurity[position] = 1 - ((counts / counts.sum()) ** 2).sum() if len(counts) else 0
        if self.schema.categorical[position] or len(levels) <= min(FEW_VALUES, counts.sum() / REPEATS_PER_VALUE):
            order = np.lexsort((levels, -counts))
            self.levels[position], self.counts[position] = levels[order], counts[order]
            self.index[position] = np.append(np.argsort(order), -1)[index]
