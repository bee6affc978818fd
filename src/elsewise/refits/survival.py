"""The two judges of a durable answer: the refits that guide the search, and those that it never sees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from elsewise.core.arrays import Array
from elsewise.models.goal import Predictions
from elsewise.problem import Problem
from elsewise.refits.fitting import Refit
from elsewise.refits.scoring import RefitGoals

_DIGITS = 9  # a model's last bits vary with the batch, and must not steer a search
_FEWEST_HELD_OUT = 30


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
