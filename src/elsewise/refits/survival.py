"""The two judges of a durable answer: the refits that guide the search, and those that it never sees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from elsewise.core.arrays import Array
from elsewise.models.goal import Predictions
from elsewise.problem import Problem
from elsewise.refits.fitting import Refit
from elsewise.refits.scoring import RefitGoals

_DIGITS = 9  # a model's last bits vary with the batch, and must not steer a search


@dataclass(frozen=True)
class SplitRefits:
    guiding: Sequence[Refit]
    held_out: Sequence[Refit]
    survive: float
    listed: bool  # the user gave the models

    @property
    def needed(self) -> int:
        """How many held-out refits must accept. A new refit beats the k-th best of n with probability k / (n + 1)."""
        count = len(self.held_out)
        return min(math.ceil(round(self.survive * (count + 1), _DIGITS)), count)

    def estimate(self, accepting: Array) -> Array:
        """Listed models are no random sample, so for them it is the plain share."""
        return accepting / (len(self.held_out) + (not self.listed))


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
        near, far, _ = self._guiding.predictions(owner, codes, decided=False)
        score, wanted = self._quantile(near), (self.margin if margin is None else margin)[owner]
        inside = score if far is None else np.minimum(score, self._quantile(far))
        return Predictions(inside, score - wanted, np.maximum(wanted - inside, 0), inside >= wanted)

    def verdict(self, owner: Array, codes: Array) -> Verdict:
        refits = self.refits
        near, far, valid = self._held_out.predictions(owner, codes)
        accepting = valid.sum(axis=0)
        scores = np.sort(near if far is None else np.minimum(near, far), axis=0)
        durable, survival = accepting >= refits.needed, refits.estimate(accepting)
        if refits.listed:  # the user will hold the answer against every model of the list
            overall = np.vstack([valid, self._guiding.predictions(owner, codes).valid]).mean(axis=0)
            durable &= overall >= refits.survive
            survival = np.where(durable, survival, np.minimum(survival, overall))
        return Verdict(durable, survival, np.maximum(-scores[-refits.needed], 0).round(_DIGITS))

    def _quantile(self, scores: Array) -> Array:
        spread = scores.std(axis=0, ddof=min(len(scores) - 1, 1))
        return (scores.mean(axis=0) - ndtri(self.refits.survive) * spread).round(_DIGITS)
