"""Real rows near each asked row that meet its target, to borrow values from."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.targets import Probability
from elsewise.problem import Problem
from elsewise.reference import Reference

NEIGHBOURS = 8


def unlike_neighbours(problem: Problem, base: Array) -> Array:
    """(rows, NEIGHBOURS, columns), nearest first. Where too few real rows meet the target, others fill in."""
    reference, goal, count = problem.reference, problem.goal, len(problem.rows)
    landmarks = reference.geometry.landmarks
    outputs, decisions = landmark_outputs(reference)
    if goal.predictor.is_regressor:
        meets = np.where(goal.toward[:, None] > 0, goal.low[:, None] <= outputs.T, goal.high[:, None] >= outputs.T)
    elif isinstance(goal.target, Probability):
        meets = goal.wanted @ outputs.T >= goal.target.at_least
    else:
        meets = goal.wanted[:, decisions] & (decisions >= 0)
    nearest = problem.geometry.mixed.nearest_wanted(np.ascontiguousarray(meets), NEIGHBOURS)
    found = landmarks[nearest[:, np.arange(NEIGHBOURS) % nearest.shape[1]]]
    found = problem.bounds.snap(np.arange(count).repeat(NEIGHBOURS), found.reshape(count * NEIGHBOURS, -1)).reshape(
        found.shape
    )
    # Turning one dummy on is the whole change: the repair turns the other off.
    return np.where(problem.constraints.is_dummy & (found < base[:, None]), base[:, None], found)


def landmark_outputs(reference: Reference) -> tuple[Array, Array]:
    return reference.fitted("landmark outputs", lambda: reference.ask(reference.geometry.landmarks))
