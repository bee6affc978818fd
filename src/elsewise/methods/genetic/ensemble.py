"""A stricter validity: under other models too, and under imprecise execution."""

from collections.abc import Callable, Sequence

import numpy as np

from elsewise.core.arrays import Array, memory_blocks
from elsewise.methods.objectives import executed
from elsewise.methods.problem import Problem
from elsewise.methods.reference import Reference
from elsewise.models.goal import Predictions
from elsewise.models.scorer import ModelScorer

Assess = Callable[[Array, Array], Predictions]  # of (owner, codes)
NOISE_DRAWS = 96


class Ensemble:
    """Several models that must all agree, and perhaps a dear test besides. The reported value is the first model's."""

    def __init__(
        self, problem: Problem, others: Sequence[Reference] = (), noise: float = 0.0, extra_test: Assess | None = None
    ) -> None:
        self.problem, self.extra_test = problem, extra_test
        self.goals = [
            problem.goal.under(other.goal(problem.goal.target, problem.rows, problem.schema, problem.budget))
            for other in others
        ]
        self.errors = _errors(noise, problem.rows.shape[1], problem.reference.seed) if noise else None

    @property
    def is_stricter(self) -> bool:
        """Whether it may refuse a candidate that the model accepts."""
        return bool(self.goals) or self.errors is not None or self.extra_test is not None

    def accepts(self, owner: Array, codes: Array) -> Array:
        predictions = self.noisy(owner, codes)
        return self.with_extra_test(owner, codes, predictions, np.flatnonzero(predictions.valid)).valid

    def with_extra_test(self, owner: Array, codes: Array, predictions: Predictions, lines: Array) -> Predictions:
        """The predictions, made worse wherever the extra test is harder on the candidates at `lines`."""
        if self.extra_test is None or not len(lines):
            return predictions
        value, score, miss, valid = (part.copy() for part in predictions)
        tested = self.extra_test(owner[lines], codes[lines])
        score[lines], miss[lines] = np.minimum(score[lines], tested.score), np.maximum(miss[lines], tested.miss)
        valid[lines] &= tested.valid
        return Predictions(value, score, miss, valid)

    def exact(self, owner: Array, codes: Array) -> Predictions:
        problem = self.problem
        own = problem.assess(owner, codes)
        if not self.goals:
            return own
        others = [
            ModelScorer(goal.predictor, problem.schema, problem.budget).assess(goal, owner, codes)
            for goal in self.goals
        ]
        return _worst(Predictions(*map(np.column_stack, zip(own, *others, strict=True))))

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


def _errors(noise: float, columns: int, seed: int) -> Array:
    """The first draw is the answer itself. The rest come in mirrored pairs, with exactly the spread asked for."""
    half = np.random.default_rng(seed).normal(size=(NOISE_DRAWS // 2, columns))
    return noise * np.vstack([half[:1] * 0, half, -half]) / np.sqrt((half**2).mean(axis=0))
