"""Variations of a valid candidate that show whether it is good advice: taken further, and with a change undone."""

from typing import NamedTuple

import numpy as np

from elsewise.constraints.repair import follow_on
from elsewise.core.arrays import Array
from elsewise.models.goal import Predictions
from elsewise.objectives.codice import Weights
from elsewise.problem import Problem

_STRETCHES = np.array([1.5, 2.0])  # a person may overshoot every changed number by half, or by as much again


class Probes(NamedTuple):
    line: Array  # the position of the candidate that each one varies
    codes: Array
    is_undoing: Array

    def flaws(self, predictions: Predictions, count: int) -> tuple[Array, Array]:
        """For each of `count` candidates: whether it fails when taken further, and whether a change is needless."""
        fragile, needless = np.zeros((2, count), bool)
        # Overshooting the far end of a range is the target's doing, and no pocket of the model.
        fragile[self.line[~(self.is_undoing | predictions.valid | (predictions.score > 0))]] = True
        needless[self.line[self.is_undoing & predictions.valid]] = True
        return fragile, needless


def probes_of(problem: Problem, weights: Weights, lines: Array, owner: Array, codes: Array, weakest: Array) -> Probes:
    """The permitted variations of the candidates at `lines`. `weakest` is each one's least useful column, or -1."""
    bounds, constraints = problem.bounds, problem.constraints
    owner, codes, weakest = owner[lines], codes[lines], weakest[lines]
    rows = problem.rows[owner]
    steps = np.where(bounds.free[owner] & constraints.numeric, codes - rows, 0.0)
    moving = np.flatnonzero(steps.any(axis=1) & bool(weights.further))
    further = codes[moving, None] + (_STRETCHES[:, None] - 1) * steps[moving, None]
    moving = moving.repeat(len(_STRETCHES))
    further = bounds.snap(owner[moving], further.reshape(len(moving), codes.shape[1]))

    several = np.flatnonzero((weakest >= 0) & bool(weights.needless))
    feature = constraints.feature
    undone = np.where(feature == feature[weakest[several], None], rows[several], codes[several])

    which = np.concatenate([moving, several])
    varied = follow_on(bounds, owner[which], np.concatenate([further, undone]))
    permitted = bounds.holds_once_snapped(owner[which], varied)
    if len(several):
        permitted[len(moving) :] &= problem.laws.holds(owner[several], varied[len(moving) :])
    kept = np.flatnonzero(permitted)
    return Probes(lines[which[kept]], varied[kept], kept >= len(moving))
