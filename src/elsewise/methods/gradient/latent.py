"""Gradient search through a generative network: REVISE's variational autoencoder, or a normalising flow."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from elsewise.core.arrays import Array
from elsewise.methods.base import check_counts, check_numbers
from elsewise.methods.gradient.autodiff import Function, evaluate, require, trace
from elsewise.methods.gradient.descent import GROWTH, Schedule
from elsewise.methods.gradient.fitting import code_size, trained
from elsewise.methods.gradient.generic import BY_REPAIR, GradientMethod
from elsewise.methods.gradient.runs import ParallelRuns
from elsewise.methods.networks.adam import Adam
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference

_LATER_NOISE = 0.3  # on the flow's code, for answers after the first
_STALLED = 0.9  # a round that leaves this share of the loss has stopped making progress


@dataclass(frozen=True, kw_only=True)
class Revise(GradientMethod):
    """Find a near answer among the rows that a variational autoencoder generates.

    Adam moves the autoencoder's code so as to lower the loss, plus `distance` times the L1 distance from the row. A
    row's first search starts at the mean of its codes. Any others start at draws from them, and hold some features
    fixed.

    Parameters
    ----------
    rate : float, default 0.1
        Adam's step size on the code.
    steps, rounds, gradients
        As for `Generic`.
    distance : float, default 0.1
        The weight of the distance from the row, in standard deviations.
    latent : int, optional
        The size of the code. By default it is two thirds of the number of features, and at most 8.
    epochs : int, default 100
        The most passes over the data in training the autoencoder.

    References
    ----------
    Joshi et al. (2019), Towards Realistic Individual Recourse and Actionable Explanations in Black-Box Decision Making
    Systems.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(max_iter=500).fit(X, y)
    >>> result = ew.Explainer(model, X, method=ew.methods.Revise(epochs=20, steps=20)).explain(X[-1:], target=1)
    >>> model.predict(result.counterfactuals).tolist()
    [1]
    """

    distance: float = 0.1
    latent: int | None = None
    epochs: int = 100

    serves: ClassVar[frozenset[str]] = BY_REPAIR | {"regression", "weights"}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_numbers(self, "distance")
        check_counts(self, "epochs", *([] if self.latent is None else ["latent"]))

    @property
    def name(self) -> str:
        return "revise"

    def prepare(self, reference: Reference) -> None:
        super().prepare(reference)
        self._network(reference)

    def propose(self, problem: Problem, n: int) -> Proposals:
        runs, network = self._runs(problem, n), self._network(problem.reference)
        mean, spread = (evaluate(part, runs.feasible.origin) for part in (network.encode, network.spread))
        start = mean + runs.later[:, None] * spread * runs.noise(network.latent)
        schedule = Schedule(self.rate, self.steps, self.rounds, adam=True)
        descend_latent(runs, network.decode, start, schedule, distance=self.distance)
        return runs.proposals()

    def _network(self, reference: Reference) -> Any:
        from elsewise.methods.networks.autoencoders import fit_autoencoder

        return trained(reference, fit_autoencoder, self.epochs, code_size(reference, self.latent), True)


@dataclass(frozen=True, kw_only=True)
class Diffeomorphic(GradientMethod):
    """Reach a confident answer by moving along the data's shape, as a normalising flow has learnt it.

    Adam moves the flow's code so as to lower the loss. There is no distance term, so the changes are large.

    Parameters
    ----------
    rate : float, default 0.05
        Adam's step size on the code.
    steps, rounds, gradients
        As for `Generic`.
    confidence : float, default 0.99
        The search stops when the target's probability passes this, or when it meets the target and has stopped rising.
    couplings : int, default 4
        The flow's coupling layers, from 2 to 64.
    epochs : int, default 60
        The most passes over the data in training the flow.

    References
    ----------
    Dombrowski, Gerken, Müller and Kessel (2022), Diffeomorphic Counterfactuals with Generative Models.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(max_iter=500).fit(X, y)
    >>> method = ew.methods.Diffeomorphic(confidence=0.6, couplings=2, epochs=5)
    >>> result = ew.Explainer(model, X, method=method).explain(X[-1:], target=1)
    >>> model.predict(result.counterfactuals).tolist()
    [1]
    """

    confidence: float = 0.99
    couplings: int = 4
    epochs: int = 60
    rate: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        check_numbers(self, "confidence", at_most=1)
        check_counts(self, "epochs")
        check_counts(self, "couplings", at_least=2, at_most=64)

    @property
    def name(self) -> str:
        return "diffeomorphic"

    def prepare(self, reference: Reference) -> None:
        require(self.name, "torch", "zuko")
        super().prepare(reference)
        self._network(reference)

    def propose(self, problem: Problem, n: int) -> Proposals:
        runs, flow = self._runs(problem, n), self._network(problem.reference)
        start = evaluate(flow.encode, runs.feasible.origin)
        start += _LATER_NOISE * runs.later[:, None] * runs.noise(start.shape[1])
        schedule = Schedule(self.rate, self.steps, self.rounds, adam=True)
        descend_latent(runs, flow.decode, start, schedule, confidence=self.confidence)
        return runs.proposals()

    def _network(self, reference: Reference) -> Any:
        from elsewise.methods.networks.flow import fit_flow

        return trained(reference, fit_flow, self.epochs, self.couplings)


def descend_latent(
    runs: ParallelRuns,
    decode: Function,
    start: Array,
    schedule: Schedule,
    distance: float = 0.0,
    confidence: float | None = None,
) -> None:
    """Lowers loss + `distance` × L1, and keeps the valid row where that is least.

    With `confidence`, a run goes on until the target is that likely, or until a round hardly lowers its loss.
    The constraints act on what is decoded, so one network serves any of them.
    """
    feasible, codes, adam = runs.feasible, start.copy(), Adam(start)
    # A change of category moves two axes, which together must cost twice the new level's weight.
    leaving = -feasible.largest(-runs.weights)
    weights, earlier = np.where(feasible.origin == 1, leaving, 2 * runs.weights - leaving), runs.cost.copy()
    for step in range(schedule.steps * schedule.rounds + 1):
        decoded, backward = trace(decode, codes[runs.active])
        points = feasible.project(runs.active, np.nan_to_num(decoded))
        runs.evaluate(points)
        active, costs = runs.active, distance * weights[runs.active]
        change = points - feasible.origin[active]
        runs.keep_best(evaluate(runs.loss, runs.logits[active]) + (costs * np.abs(change)).sum(axis=1))
        slope = GROWTH ** (step // schedule.steps) * runs.slope(runs.loss) + costs * np.sign(change.round(9))
        slope = backward(feasible.usable(active, points, slope))
        codes[active] -= (
            schedule.rate * runs.step_scale[active] * (adam.direction(slope, active) if schedule.adam else slope)
        )
        done = np.zeros(len(active), bool)
        if step and not step % schedule.steps:
            done = runs.found[active] & (confidence is None or runs.cost[active] >= _STALLED * earlier[active])
            earlier, runs.step_scale[:] = runs.cost.copy(), 1
        if confidence is not None:
            done |= runs.valid[active] & (expit(evaluate(runs.log_odds, runs.logits[active])) > confidence)
        if not runs.stop(done).any():
            return
