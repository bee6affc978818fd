"""What the refits make of candidates: those that guide the search, and those held out to judge its answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from elsewise.core.arrays import Array
from elsewise.methods.durable.refits import Refit
from elsewise.methods.problem import Problem
from elsewise.models.budget import EvaluationBudget
from elsewise.models.goal import FAILED_MISS, Goal, Predictions
from elsewise.models.scorer import ModelScorer, scorer_for

_DIGITS = 9  # a model's last bits vary with the batch, and must not steer a search
_FEWEST_HELD_OUT = 30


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
        budget = EvaluationBudget(problem.budget.deadline)  # a refit's cost and failures are not the model's
        self.refits, self._budget, self._main_budget = refits, budget, problem.budget
        self._scorers = [
            scorer_for(refit.predictor, refit.compiled, problem.rows, problem.schema, budget) for refit in refits
        ]
        self._models = [ModelScorer(refit.predictor, problem.schema, budget) for refit in refits]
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
        self._budget.deadline = self._main_budget.deadline  # which is lifted while a finished search is verified
        scorer, model = self._scorers[position], self._models[position]
        if self.refits[position].compiled is None:
            outputs = model.outputs(codes)
            return outputs, model.decisions(codes, outputs) if decided else model.predictor.likeliest(outputs)
        outputs, decisions = scorer.ask(codes, owner)
        if (left := np.isnan(outputs[:, 0])).any():
            outputs[left], decisions[left] = model.ask(codes[left], exact=False)
        return outputs, decisions


def _bounded(scores: Array, failed: Array) -> Array:
    """A refit that cannot score a candidate refuses it as firmly as the surest of the others decides."""
    if not failed.any():
        return scores
    failed = failed | np.isnan(scores)
    return np.where(failed, -np.maximum(np.where(failed, 0, np.abs(scores)).max(axis=0), 1), scores)


@dataclass(frozen=True)
class SplitRefits:
    guiding: Sequence[Refit]
    held_out: Sequence[Refit]
    survive: float
    listed: bool  # the user gave the models

    @property
    def needed(self) -> int:
        """How many held-out refits must accept an answer."""
        count = len(self.held_out)
        return max(_needed(self.survive, count), math.ceil(round(self.survive * count, _DIGITS)) * self.listed)

    @property
    def deviations(self) -> float:
        """How many standard deviations the guiding refits' mean score must clear.

        That is the normal quantile of the rate, less its standard error: an answer that falls short is raised by the
        held-out refits, but nothing lowers one that the guiding refits overshot by chance.
        """
        quantile = float(ndtri(self.survive))
        return quantile if self.listed else quantile - math.sqrt((1 + quantile**2 / 2) / len(self.guiding))

    def estimate(self, accepting: Array) -> Array:
        """Listed models are no random sample, so for them it is the plain share."""
        return accepting / len(self.held_out) if self.listed else _estimate(accepting, len(self.held_out))


class Verdict(NamedTuple):
    """One entry per candidate."""

    durable: Array
    survival: Array
    shortfall: Array  # by how much the held-out refits' scores must rise for enough of them to accept


class SurvivalTest:
    """For the rows of one problem."""

    def __init__(self, problem: Problem, refits: SplitRefits) -> None:
        self.refits, self.margin = refits, np.zeros(len(problem.rows))
        self._guiding, self._held_out = RefitGoals(problem, refits.guiding), RefitGoals(problem, refits.held_out)

    def assess(self, owner: Array, codes: Array, margin: Array | None = None) -> Predictions:
        """Whether the guiding refits' scores, taken to be normal, exceed the row's margin often enough.

        The `value` is the greatest margin that each candidate would meet.
        """
        scores = self._guiding.predictions(owner, codes, decided=False).edges
        spread = scores.std(axis=1, ddof=min(scores.shape[1] - 1, 1))
        quantiles = (scores.mean(axis=1) - self.refits.deviations * spread).round(_DIGITS)
        inside, wanted = quantiles.min(axis=0), (self.margin if margin is None else margin)[owner]
        return Predictions(inside, quantiles[0] - wanted, np.maximum(wanted - inside, 0), inside >= wanted)

    def verdict(self, owner: Array, codes: Array) -> Verdict:
        refits, held_out = self.refits, self._held_out.predictions(owner, codes)
        accepting, scores = held_out.valid.sum(axis=0), held_out.edges.min(axis=0)
        durable, survival = accepting >= refits.needed, refits.estimate(accepting)
        shortfall = -np.sort(scores, axis=0)[-refits.needed]
        if refits.listed:  # the user will hold the answer against every model of the list
            guiding = self._guiding.predictions(owner, codes)
            overall = np.vstack([held_out.valid, guiding.valid]).mean(axis=0)
            durable &= overall >= refits.survive
            survival = np.where(durable, survival, np.minimum(survival, overall))
            scores = np.sort(np.vstack([scores, guiding.edges.min(axis=0)]), axis=0)
            shortfall = np.maximum(shortfall, -scores[-math.ceil(round(refits.survive * len(scores), _DIGITS))])
        return Verdict(durable, survival, np.maximum(shortfall, 0).round(_DIGITS))


def held_out_count(survive: float) -> int:
    """Enough that one may refuse an answer that has the rate, and so many that the rate falls on a whole count."""
    fewest = max(math.ceil(round(1.5 / (1 - survive), _DIGITS)) - 1, _FEWEST_HELD_OUT)
    return min(range(fewest, fewest + 5), key=lambda count: _estimate(_needed(survive, count), count))


def _estimate(accepting: Any, count: int) -> Any:
    """The mean under Jeffreys' prior, which never claims certainty from a few dozen refits."""
    return (accepting + 0.5) / (count + 1)


def _needed(survive: float, count: int) -> int:
    return int(np.clip(math.ceil(round(survive * (count + 1) - 0.5, _DIGITS)), 1, count))
