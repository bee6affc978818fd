"""What each of several refits makes of candidates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array
from elsewise.models.budget import EvaluationBudget
from elsewise.models.goal import FAILED_MISS, Goal
from elsewise.problem import Problem
from elsewise.refits.fitting import Refit


class RefitPredictions(NamedTuple):
    """Each is (refits, candidates). The scores are as `Predictions.score`."""

    near: Array  # how far past the edge of the target that the row comes from
    far: Array | None  # how far short of the other edge, if a range has one
    valid: Array

    @property
    def edges(self) -> Array:
        """(edges, refits, candidates): the near scores, and the far ones if there are any."""
        return self.near[None] if self.far is None else np.stack([self.near, self.far])


class RefitGoals:
    """The goal of a problem's rows under each refit. It holds scratch space, so one thread may use it at a time."""

    def __init__(self, problem: Problem, refits: Sequence[Refit]) -> None:
        self.refits, self._schema, self._budget = refits, problem.schema, problem.budget
        self._scorers = [None if refit.compiled is None else refit.compiled.around(problem.rows) for refit in refits]
        goal, rows = problem.goal, np.arange(len(problem.rows))
        self._goals = []
        for position, refit in enumerate(refits):
            own = Goal.of(goal.target, refit.predictor, refit.profile, *self._ask(position, rows, problem.rows, False))
            self._goals.append(replace(goal.under(own), toward=goal.toward))
        self._widths = np.array([(own.high - own.low) / own.profile.spread for own in self._goals])

    def predictions(self, owner: Array, codes: Array, *, decided: bool = True) -> RefitPredictions:
        """Unless `decided`, `valid` follows each refit's outputs, which spares a call of its `predict`."""
        near, valid = np.empty((len(self.refits), len(owner))), np.empty((len(self.refits), len(owner)), bool)
        for position, goal in enumerate(self._goals if len(owner) else ()):
            outputs, decisions = self._ask(position, owner, codes, decided and goal.by_decision)
            _, near[position], _, valid[position] = goal.predictions(owner, outputs, decisions)
        failed = near == -FAILED_MISS
        far = None if np.isinf(self._widths).all() else _bounded(self._widths[:, owner] - near, failed)
        return RefitPredictions(_bounded(near, failed), far, valid)

    def _ask(self, position: int, owner: Array, codes: Array, decided: bool) -> tuple[Array, Array]:
        """From the refit's compiled copy, and from the refit itself for whatever the copy does not cover."""
        (predictor, _, compiled), scorer = self.refits[position], self._scorers[position]
        budget = EvaluationBudget(self._budget.deadline)  # a refit's cost and failures are not the model's
        budget.check_time()
        if compiled is None or scorer is None:
            outputs = np.full((len(codes), max(len(predictor.classes), 1)), np.nan)
            decisions = np.zeros(len(codes), np.intp)
        else:
            outputs = scorer.outputs(owner, codes)
            decisions = compiled.decisions(outputs)
        if (left := np.isnan(outputs[:, 0])).any():
            schema = self._schema
            outputs[left] = own = budget.outputs(predictor, schema, codes[left])
            decisions[left] = (
                budget.decisions(predictor, schema, codes[left], own) if decided else predictor.likeliest(own)
            )
        return outputs, decisions


def _bounded(scores: Array, failed: Array) -> Array:
    """A refit that cannot score a candidate refuses it as firmly as the surest of the others decides."""
    if not failed.any():
        return scores
    failed = failed | np.isnan(scores)
    return np.where(failed, -np.maximum(np.where(failed, 0, np.abs(scores)).max(axis=0), 1), scores)
