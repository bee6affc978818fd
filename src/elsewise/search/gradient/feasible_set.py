"""Where each search may go: the constraints on single columns, relaxed to a convex set of a `OneHotSpace`."""

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.core.arrays import Array
from elsewise.manifold.onehot import OneHotSpace

LONGEST_STEP = 0.5  # standard deviations; a steep model would otherwise throw a row to its bounds at once
_ROUNDING_ERROR = 1e-9  # last bits vary with the batch, and must not decide whether a point is on a bound


class FeasibleSet:
    """Arrays are (runs, axes), where a run is one search for one row. `active` lists the runs that a call is for.

    A number lies between `low` and `high`. The `mixed` levels of a category have weights that sum to 1.
    """

    def __init__(self, space: OneHotSpace, bounds: RowBounds, owner: Array, held: Array | None = None) -> None:
        """`held` marks cells, as (runs, columns), that keep their value if they may."""
        self.space, schema = space, space.schema
        self.columns, self._starts, self._group = np.unique(space.column, return_index=True, return_inverse=True)
        self.origin = space.encode(bounds.rows)[owner]
        self.span = np.where(space.numeric, ((schema.high - schema.low) / schema.scale)[space.column], 1.0)
        self.span[self.span == 0] = 1.0
        stays = bounds.stays[owner][:, space.column]
        free = bounds.free[owner][:, space.column] & ~(False if held is None else held[:, space.column] & stays)
        low, high = (
            ((bound[owner] - schema.mean) / schema.scale)[:, space.column] for bound in (bounds.low, bounds.high)
        )
        for position, block in space.blocks.items():
            low[:, block], high[:, block] = 0, bounds.open_levels(position)[owner, : block.stop - block.start]
        low, high = (
            np.where(stays, np.fmin(low, self.origin), low),
            np.where(stays, np.fmax(high, self.origin), high),
        )
        self.low, self.high = np.where(free, low, self.origin), np.where(free, high, self.origin)
        self.movable = self.low < self.high
        # A level that the data never had has no axis: the row keeps it while every weight is under a half.
        self.mixed = self.movable & ~space.numeric & ((self.total(self.origin) > 0) | ~stays)

    def per_column(self, values: Array) -> Array:
        """Sums over the axes of each of `columns`."""
        return np.add.reduceat(values, self._starts, axis=1, dtype=float)

    def total(self, values: Array) -> Array:
        """For each axis, the sum over its column."""
        return self.per_column(values)[:, self._group]

    def largest(self, values: Array) -> Array:
        """For each axis, the maximum over its column."""
        return np.maximum.reduceat(values, self._starts, axis=1)[:, self._group]

    def project(self, active: Array, points: Array) -> Array:
        """The nearest points of the set."""
        clipped, mixed = np.clip(points, self.low[active], self.high[active]), self.mixed[active]
        kept = mixed
        while mixed.any():  # Michelot's projection on a simplex, for every category at once
            excess = (self.total(points * kept) - 1) / np.maximum(self.total(kept), 1)
            still = kept & (points > excess)
            if (still == kept).all():
                return np.where(mixed, (points - excess) * kept, clipped)
            kept = still
        return clipped

    def shrink(self, active: Array, points: Array, amounts: Array) -> Array:
        """The proximal step for a distance of `amounts` × |point − origin|, which leaves weak changes at exactly 0."""
        origin = self.origin[active]
        change = points - origin
        softened = origin + np.sign(change) * np.maximum(np.abs(change) - amounts, 0)
        # Within a category that distance is twice the weight that has left the row's own level.
        return self.project(active, np.where(self.mixed[active], points + 2 * amounts * origin, softened))

    def usable(self, active: Array, points: Array, slope: Array) -> Array:
        """`slope` without what pushes against a bound. A level's is taken relative to the present mix."""
        mixed = self.mixed[active]
        slope = slope - mixed * self.total(slope * points * mixed)
        blocked = ((points <= self.low[active] + _ROUNDING_ERROR) & (slope > 0)) | (
            (points >= self.high[active] - _ROUNDING_ERROR) & (slope < 0)
        )
        return np.where(blocked, 0.0, slope)

    def step(self, active: Array, points: Array, move: Array, amounts: Array) -> Array:
        """Goes against `move` and shrinks by `amounts`, both scaled down if that would be too long a step."""
        longest = np.abs(self.usable(active, points, move)).max(axis=1, keepdims=True)
        share = LONGEST_STEP / np.maximum(longest, LONGEST_STEP)
        return self.shrink(active, points - share * move, share * amounts)
