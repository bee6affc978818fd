"""A stricter validity: under other models too, and under imprecise execution."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from elsewise.core.arrays import Array, blocks
from elsewise.models.goal import Goal, Outlook
from elsewise.objectives.noise import executed
from elsewise.problem import Problem, assess
from elsewise.reference import Reference

NOISE_DRAWS = 96
_CELLS_AT_ONCE = 2_000_000


class Panel:
    """Several models that must all agree. The reported value is the first one's."""

    def __init__(self, problem: Problem, others: Sequence[Reference], noise: float) -> None:
        self.problem = problem
        self.goals = [problem.goal, *(_goal_under(other, problem) for other in others)]
        half = np.random.default_rng(problem.reference.seed).normal(size=(NOISE_DRAWS // 2, problem.rows.shape[1]))
        # The first draw is the answer itself. The rest come in mirrored pairs, with exactly the spread asked for.
        self.errors = (
            noise * np.vstack([half[:1] * 0, half, -half]) / np.sqrt((half**2).mean(axis=0)) if noise else None
        )

    def exact(self, owner: Array, codes: Array) -> Outlook:
        outlooks = [assess(goal, self.problem.schema, self.problem.meter, owner, codes) for goal in self.goals]
        return (
            outlooks[0] if len(outlooks) == 1 else _worst(Outlook(*map(np.column_stack, zip(*outlooks, strict=True))))
        )

    def noisy(self, owner: Array, codes: Array) -> Outlook:
        """Valid only if every draw is."""
        if self.errors is None or not len(owner):
            return self.exact(owner, codes)
        problem, draws, parts = self.problem, len(self.errors), []
        for block in blocks(len(owner), _CELLS_AT_ONCE // self.errors.size):
            tried = executed(problem.rulebook, problem.rows[owner[block]], codes[block], self.errors)
            outlook = self.exact(owner[block].repeat(draws), tried)
            parts.append(_worst(Outlook(*(part.reshape(-1, draws) for part in outlook))))
        return Outlook(*map(np.concatenate, zip(*parts, strict=True)))


def _worst(side_by_side: Outlook) -> Outlook:
    value, score, miss, valid = side_by_side
    return Outlook(value[:, 0], score.min(axis=1), miss.max(axis=1), np.all(valid, axis=1))


def _goal_under(other: Reference, problem: Problem) -> Goal:
    """The same target for another model. It is always asked for its own decision, since nothing verifies it later."""
    goal = other.goal(problem.goal.target, problem.rows, problem.schema, problem.meter)
    goal = replace(goal, habits=replace(goal.habits, decides_apart=True))
    if goal.predictor.is_regressor:
        return goal
    positions = np.array([goal.predictor.class_position(label) for label in problem.goal.predictor.classes])
    return replace(goal, position=positions[problem.goal.position])
