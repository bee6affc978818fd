"""Real rows near each asked row that meet its target, to borrow values from."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.memo import once
from elsewise.core.targets import Probability
from elsewise.data.disclosure import FEWEST_ROWS
from elsewise.methods.problem import Problem
from elsewise.methods.reference import Reference

NEIGHBOURS = 8
_ROUNDING = 0.1  # of a column's spread, at most: fine enough that a neighbour still meets the target, as a rule


def unlike_neighbours(problem: Problem, base: Array) -> Array:
    """(rows, NEIGHBOURS, columns), nearest first. Where too few real rows meet the target, others fill in."""
    reference, goal, count = problem.reference, problem.goal, len(problem.rows)
    outputs, decisions = landmark_outputs(reference)
    if goal.predictor.is_regressor:
        meets = np.where(goal.toward[:, None] > 0, goal.low[:, None] <= outputs.T, goal.high[:, None] >= outputs.T)
    elif isinstance(goal.target, Probability):
        meets = goal.wanted @ outputs.T >= goal.target.at_least
    else:
        meets = goal.wanted[:, decisions] & (decisions >= 0)
    nearest = problem.geometry.mixed.nearest_wanted(np.ascontiguousarray(meets), NEIGHBOURS)
    found = _lent(reference)[nearest[:, np.arange(NEIGHBOURS) % nearest.shape[1]]]
    found = problem.bounds.snap(np.arange(count).repeat(NEIGHBOURS), found.reshape(count * NEIGHBOURS, -1)).reshape(
        found.shape
    )
    # Turning one dummy on is the whole change: the repair turns the other off.
    return np.where(problem.constraints.is_dummy & (found < base[:, None]), base[:, None], found)


@once
def _lent(reference: Reference) -> Array:
    """The landmarks, with each amount that few rows hold rounded, so that no answer inherits one person's own."""
    schema, lent = reference.schema, reference.geometry.landmarks.copy()
    for position in np.flatnonzero(schema.numeric & (schema.high > schema.low)).tolist():
        values = lent[:, position]
        _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        rare = counts[which] < FEWEST_ROWS
        decimals = -int(np.floor(np.log10(_ROUNDING * min(schema.scale[position], schema.mad[position]))))
        values[rare] = values[rare].round(decimals)
    return lent


@once
def landmark_outputs(reference: Reference) -> tuple[Array, Array]:
    return reference.scorer().ask(reference.geometry.landmarks)
