"""Asks the constraints and the user's own model about candidates. Only they can make one an answer."""

from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array
from elsewise.objectives.distance import step_sizes
from elsewise.problem import Problem
from elsewise.search.exact.formulation import feature_weights

_AGREEMENT = 1e-4  # of the outputs' scale


class Candidate(NamedTuple):
    codes: Array
    cost: float
    permitted: bool
    valid: bool  # it is permitted, and meets the target
    value: float  # what the model gives it
    copied: bool  # the compiled copy gives it the same outputs as the model


def judged(problem: Problem, owner: Array, codes: Array) -> list[Candidate]:
    reference, constraints = problem.reference, problem.constraints
    if not len(owner):
        return []
    assert reference.compiled is not None
    with problem.budget.without_deadline():
        outputs, decisions = reference.ask(codes, problem.schema, problem.budget)
    predictions, permitted = problem.goal.predictions(owner, outputs, decisions), problem.bounds.holds(owner, codes)
    error = np.abs(reference.compiled.outputs(codes) - outputs)
    copied = (error <= _AGREEMENT * (reference.profile.spread + np.abs(outputs))).all(axis=1)
    costs = (step_sizes(constraints, problem.rows[owner], codes) * feature_weights(constraints)).sum(axis=1)
    facts = costs, permitted, permitted & predictions.valid, predictions.value, copied
    return [Candidate(*line) for line in zip(codes, *(fact.tolist() for fact in facts), strict=True)]
