"""Rows as points of a real vector space: numbers as z-scores, each category as a block of 0s and a 1."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.data.schema import Schema

MAX_AXES = 20_000


class OneHotSpace:
    """Dates and IDs have no axes. A blank number sits at the mean; a blank or unseen category is a block of 0s.

    `column[axis]` is the column that an axis belongs to, and `blocks` maps each category's column to its axes.
    """

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        widths = [{"number": 1, "category": column.known_levels, "fixed": 0}[column.kind] for column in schema.columns]
        if sum(widths) > MAX_AXES:
            raise InputError(
                f"One-hot coding gives {sum(widths):,} columns; the limit here is {MAX_AXES:,}.",
                "Group rare categories.",
            )
        self.column = np.repeat(np.arange(len(widths)), widths)
        self.numeric = schema.numeric[self.column]
        ends = np.cumsum(widths)
        self.blocks = {
            int(position): slice(int(ends[position] - widths[position]), int(ends[position]))
            for position in np.flatnonzero(schema.categorical)
            if widths[position]
        }
        self._level = np.arange(len(self.column)) - (ends - widths)[self.column]

    def encode(self, codes: Array) -> Array:
        spread = self.schema.standardise(codes)[:, self.column]
        return np.where(self.numeric, spread, spread == self._level)

    def decode(self, points: Array, rows: Array) -> Array:
        """Codes for points, unrounded. What `rows`, one per point, encode to comes back as in `rows`, bit for bit."""
        schema, codes, own = self.schema, rows.copy(), self.encode(rows)
        numbers = points[:, self.numeric] * schema.scale[schema.numeric] + schema.mean[schema.numeric]
        kept = (points == own)[:, self.numeric] | np.isnan(schema.amounts(rows)[:, schema.numeric])
        codes[:, schema.numeric] = np.where(kept, rows[:, schema.numeric], numbers)
        for position, block in self.blocks.items():
            levelless = ~own[:, block].any(axis=1) & (points[:, block].max(axis=1) < 0.5)
            kept = levelless | np.isnan(rows[:, position])
            codes[:, position] = np.where(kept, rows[:, position], points[:, block].argmax(axis=1))
        return codes
