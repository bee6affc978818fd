"""Slopes from the model's answers alone: central differences for numbers, and a swap to each level for categories."""

import numpy as np

from elsewise.core.arrays import Array, memory_blocks
from elsewise.core.schema import Schema
from elsewise.manifold.onehot import OneHotSpace
from elsewise.models.budget import EvaluationBudget
from elsewise.problem import Problem
from elsewise.reference import Reference
from elsewise.search.gradient.logits import ask_logits

_REACH = 0.05  # standard deviations either side: wide enough for a model in single precision
_CHECK_EVERY = 5  # steps; slopes cost two evaluations per axis, and change little in a few steps
_REFRESH_EVERY = 50  # steps, even if the slopes have foretold the model well
_TOLERATED_ERROR = 0.01  # of the change in the logits that the slopes foretold
_PROBE_ROWS, _PROBE_AXES = 32, 200  # keep the test of smoothness to a few thousand evaluations
_PROBE_REACH = 1e-3  # standard deviations: so short that it seldom crosses a tree's threshold
_SMOOTH_SHARE = 0.75  # of probes must show a slope; the rest may sit where a probability has rounded to 1


class Differences:
    """The slopes of each run on the `wanted` axes.

    They are costly, so a run that has moved takes them again only every few steps, and less often still while they
    foretell what the model answers.
    """

    def __init__(self, problem: Problem, space: OneHotSpace, wanted: Array) -> None:
        self._problem, self._space, self._wanted, self._step = problem, space, wanted, 0
        self._slopes = np.zeros((*wanted.shape, max(len(problem.reference.predictor.classes), 1)))
        self._taken_at, self._logits = np.zeros(wanted.shape), np.zeros(self._slopes[:, 0].shape)

    def __call__(self, active: Array, codes: Array, logits: Array, upstream: Array) -> Array:
        if not self._step % _CHECK_EVERY:
            self._refresh(active, codes, logits)
        self._step += 1
        return np.einsum("lac,lc->la", self._slopes[active], upstream)

    def _refresh(self, active: Array, codes: Array, logits: Array) -> None:
        problem, points = self._problem, self._space.encode(codes)
        shift, rise = points - self._taken_at[active], logits - self._logits[active]
        error = np.abs(np.einsum("lac,la->lc", self._slopes[active], shift) - rise).max(axis=1)
        due = (error > _TOLERATED_ERROR * np.abs(rise).max(axis=1)) | (not self._step % _REFRESH_EVERY)
        stale = np.flatnonzero(due & (np.abs(shift).max(axis=1) > _REACH) | (not self._step))
        self._taken_at[active[stale]], self._logits[active[stale]] = points[stale], logits[stale]
        for reach in (_REACH, np.inf):  # where a probability has rounded to 1, only a long step shows a slope
            if len(stale):
                wanted = self._wanted[active[stale]]
                found = slopes(
                    problem.reference, problem.schema, problem.budget, self._space, codes[stale], wanted, reach
                )
                self._slopes[active[stale]] = found
                stale = stale[~found.any(axis=(1, 2)) & wanted[:, self._space.numeric].any(axis=1)]


def slopes(
    reference: Reference,
    schema: Schema,
    budget: EvaluationBudget,
    space: OneHotSpace,
    codes: Array,
    wanted: Array,
    reach: float,
) -> Array:
    """(rows, axes, classes): the logits' change per standard deviation, or on a swap to the axis's level."""
    base = ask_logits(reference, schema, budget, codes)[0]
    found = np.zeros((*wanted.shape, base.shape[1]))
    whole = np.array([column.whole for column in schema.columns])
    levels = np.arange(len(space.column)) - np.searchsorted(space.column, space.column)
    lines, axes = np.nonzero(wanted & ~np.isnan(schema.amounts(codes)[:, space.column]))
    for block in memory_blocks(len(lines), codes.shape[1]):
        line, axis = lines[block], axes[block]
        column, number, each = space.column[axis], space.numeric[axis], np.arange(len(line))
        own, step = codes[line, column], np.maximum(reach * schema.scale[column], whole[column])
        above, below = codes[line], codes[line]
        # Within the data's range, outside which a model may have no answer.
        above[each, column] = np.where(number, np.minimum(own + step, np.fmax(schema.high[column], own)), levels[axis])
        below[each, column] = np.where(number, np.maximum(own - step, np.fmin(schema.low[column], own)), own)
        above, below = schema.representable(above), schema.representable(below)
        logits = ask_logits(reference, schema, budget, np.vstack([above, below[number]]))[0]
        ends = np.stack([logits[: len(line)], base[line]])
        ends[1, number] = logits[len(line) :]
        # Where the model fails on one side, the row itself stands in for that side.
        failed = np.isnan(ends[:, :, 0])
        top, bottom = np.where(failed, own, [above[each, column], below[each, column]])
        ends = np.where(failed[:, :, None], base[line], ends)
        width = np.where(number, (top - bottom) / schema.scale[column], 1.0)
        found[line, axis] = np.nan_to_num(ends[0] - ends[1]) / np.where(width == 0, np.inf, width)[:, None]
    return found


def is_smooth(reference: Reference, space: OneHotSpace) -> bool:
    """Whether, for each column that matters to the model, a tiny change nearly always shows in its output."""
    codes, schema = reference.sample(_PROBE_ROWS), reference.schema
    used = space.numeric | space.encode(codes).any(axis=0)
    used[np.random.default_rng(0).permutation(np.flatnonzero(used))[_PROBE_AXES:]] = False
    wanted = used & (space.numeric | (space.encode(codes) == 0)) & ~np.isnan(schema.amounts(codes)[:, space.column])
    negligible = 1e-9 * reference.profile.spread
    near, far = (
        np.abs(slopes(reference, schema, EvaluationBudget(), space, codes, wanted, reach)).max(axis=2) > negligible
        for reach in (_PROBE_REACH, np.inf)
    )
    matters = far.any(axis=0)
    return bool(matters.any() and (near.sum(axis=0) >= _SMOOTH_SHARE * wanted.sum(axis=0))[matters].all())
