"""A stricter validity: under other models too, and under imprecise execution."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from elsewise.core.arrays import Array, memory_blocks
from elsewise.models.goal import Goal, Predictions
from elsewise.objectives.noise import executed
from elsewise.problem import Problem, assess
from elsewise.reference import Reference

NOISE_DRAWS = 96


class Ensemble:
    """Several models that must all agree. The reported value is the first one's."""

    def __init__(self, problem: Problem, others: Sequence[Reference], noise: float) -> None:
        self.problem = problem
        self.goals = [problem.goal, *(_goal_under(other, problem) for other in others)]
        half = np.random.default_rng(problem.reference.seed).normal(size=(NOISE_DRAWS // 2, problem.rows.shape[1]))
        # The first draw is the answer itself. The rest come in mirrored pairs, with exactly the spread asked for.
        self.errors = (
            noise * np.vstack([half[:1] * 0, half, -half]) / np.sqrt((half**2).mean(axis=0)) if noise else None
        )

    def exact(self, owner: Array, codes: Array) -> Predictions:
        by_model = [assess(goal, self.problem.schema, self.problem.budget, owner, codes) for goal in self.goals]
        return (
            by_model[0]
            if len(by_model) == 1
            else _worst(Predictions(*map(np.column_stack, zip(*by_model, strict=True))))
        )

    def noisy(self, owner: Array, codes: Array) -> Predictions:
        """Valid only if every draw is."""
        if self.errors is None or not len(owner):
            return self.exact(owner, codes)
        problem, draws, parts = self.problem, len(self.errors), []
        for block in memory_blocks(len(owner), self.errors.size):
            tried = executed(problem.constraints, problem.rows[owner[block]], codes[block], self.errors)
            predictions = self.exact(owner[block].repeat(draws), tried)
            parts.append(_worst(Predictions(*(part.reshape(-1, draws) for part in predictions))))
        return Predictions(*map(np.concatenate, zip(*parts, strict=True)))


def _worst(side_by_side: Predictions) -> Predictions:
    value, score, miss, valid = side_by_side
    return Predictions(value[:, 0], score.min(axis=1), miss.max(axis=1), np.all(valid, axis=1))


def _goal_under(other: Reference, problem: Problem) -> Goal:
    """The same target for another model. It is always asked for its own decision, since nothing verifies it later."""
    goal = other.goal(problem.goal.target, problem.rows, problem.schema, problem.budget)
    goal = replace(goal, profile=replace(goal.profile, decides_apart=True))
    if goal.predictor.is_regressor:
        return goal
    positions = np.array([goal.predictor.class_position(label) for label in problem.goal.predictor.classes])
    return replace(goal, position=positions[problem.goal.position])
