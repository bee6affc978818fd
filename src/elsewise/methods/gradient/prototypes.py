"""Counterfactuals guided by a prototype of the target class, from an autoencoder or a k-d tree."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.memo import once
from elsewise.data.neighbours.euclidean import EuclideanIndex
from elsewise.methods.base import check_choice, check_counts, check_numbers
from elsewise.methods.gradient.autodiff import Function, Tensor, evaluate, gradient, tensor
from elsewise.methods.gradient.fitting import code_size, trained, training_rows
from elsewise.methods.gradient.generic import GradientMethod
from elsewise.methods.gradient.runs import ParallelRuns
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference

_GROWTH = 10.0  # of the hinge's weight, until some weight has worked
_LEAK = 1e-3  # of the log odds' slope, since a probability near 0 has none for any weight to magnify


@dataclass(frozen=True, kw_only=True)
class Prototypes(GradientMethod):
    """Draw the answer towards a prototype: a typical member of the target class.

    FISTA, an accelerated proximal gradient method, lowers the sum of five terms. They are a hinge loss, the L1 and the
    squared L2 distance from the row, an autoencoder's reconstruction error, and the squared gap to the prototype.

    Parameters
    ----------
    rate : float, default 0.01
        The step size at the start of a round. It falls to 0 by the end.
    steps : int, default 50
        The steps in each round.
    rounds : int, default 5
        How many values of the hinge's weight are tried, at most 20.
    gradients
        As for `Generic`.
    guide : {"autoencoder", "kdtree"}, default "autoencoder"
        The prototype is the mean code of real rows that meet the target, or with "kdtree" one such row itself. The
        latter trains no autoencoder, and has no reconstruction term.
    neighbors : int, optional
        The autoencoder's prototype is the mean of this many nearest rows, by default all. With "kdtree" it is the row
        that is this far down the list of nearest rows, by default the first.
    theta : float, default 10.0
        The weight of the gap to the prototype.
    gamma : float, default 10.0
        The weight of the reconstruction error.
    beta : float, default 0.1
        The weight of the L1 distance. More gives sparser answers.
    c : float, default 10.0
        The weight of the hinge in the first round.
    kappa : float, default 0.0
        The hinge's margin: by how much the target's probability should lead the next class's.
    latent : int, optional
        The size of the code. By default it is two thirds of the number of features, and at most 8.
    epochs : int, default 100
        The most passes over the data in training the autoencoder.

    References
    ----------
    Van Looveren and Klaise (2021), Interpretable Counterfactual Explanations Guided by Prototypes.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(max_iter=500).fit(X, y)
    >>> method = ew.methods.Prototypes(guide="kdtree", rounds=2)
    >>> result = ew.Explainer(model, X, method=method).explain(X[-1:], target=1)
    >>> model.predict(result.counterfactuals).tolist()
    [1]
    """

    guide: Literal["autoencoder", "kdtree"] = "autoencoder"
    neighbors: int | None = None
    theta: float = 10.0
    gamma: float = 10.0
    beta: float = 0.1
    c: float = 10.0
    kappa: float = 0.0
    latent: int | None = None
    epochs: int = 100
    rate: float = 0.01
    steps: int = 50

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self, "guide", ("autoencoder", "kdtree"))
        check_numbers(self, "theta", "gamma", "beta", "c", "kappa")
        check_counts(self, "epochs", *(name for name in ("neighbors", "latent") if getattr(self, name) is not None))

    @property
    def name(self) -> str:
        return "prototypes" if self.guide == "autoencoder" else "prototypes-kdtree"

    def prepare(self, reference: Reference) -> None:
        super().prepare(reference)
        _predicted(reference)
        if self.guide == "autoencoder":
            self._network(reference)

    def propose(self, problem: Problem, n: int) -> Proposals:
        runs = self._runs(problem, n)
        self._search(runs)
        return runs.proposals()

    def _search(self, runs: ParallelRuns) -> Array:
        return fista(
            runs,
            self._guidance(runs),
            weight=self.c,
            sparsity=self.beta,
            margin=self.kappa,
            rate=self.rate,
            steps=self.steps,
            rounds=self.rounds,
        )

    def _network(self, reference: Reference) -> Any:
        from elsewise.methods.networks.autoencoders import fit_autoencoder

        return trained(reference, fit_autoencoder, self.epochs, code_size(reference, self.latent), False)

    def _guidance(self, runs: ParallelRuns) -> Function:
        if self.guide == "kdtree":
            rows = self._prototypes(runs, lambda points: points)
            return lambda points: self.theta * ((points - tensor(rows)) ** 2).sum(1)
        network = self._network(runs.problem.reference)
        prototypes = self._prototypes(runs, network.encode)

        def loss(points: Tensor) -> Tensor:
            codes = network.encode(points)
            error = ((points - network.decode(codes)) ** 2).sum(1)
            return self.gamma * error + self.theta * ((codes - tensor(prototypes)) ** 2).sum(1)

        return loss

    def _prototypes(self, runs: ParallelRuns, encode: Function) -> Array:
        goal, reference = runs.problem.goal, runs.problem.reference
        real, own = (
            evaluate(encode, runs.space.encode(training_rows(reference))),
            evaluate(encode, runs.feasible.origin),
        )
        prototypes = np.zeros(own.shape)
        for wanted, row in zip(*np.unique(goal.wanted, axis=0, return_index=True), strict=True):
            predictions = goal.predictions(np.full(len(real), row), *_predicted(reference))
            # If no real row meets the target, those that come closest show the way.
            members = real[
                predictions.valid if predictions.valid.any() else predictions.score == predictions.score.max()
            ]
            asking = (goal.wanted[runs.owner] == wanted).all(axis=1)
            if self.guide == "autoencoder" and self.neighbors is None:
                prototypes[asking] = members.mean(axis=0)
                continue
            near = EuclideanIndex(members, self.neighbors or 1).nearest(own[asking])[1]
            prototypes[asking] = members[near[:, -1:] if self.guide == "kdtree" else near].mean(axis=1)
        return prototypes


@once
def _predicted(reference: Reference) -> tuple[Array, Array]:
    return reference.scorer().ask(training_rows(reference))


def fista(
    runs: ParallelRuns,
    guide: Function,
    *,
    weight: float,
    sparsity: float,
    margin: float,
    rate: float,
    steps: int,
    rounds: int,
) -> Array:
    """Keeps the valid row of least elastic net, and returns the last iterates. `guide` is a loss on all the points."""
    feasible, active = runs.feasible, runs.active
    weights, failed, worked = np.full(len(active), float(weight)), np.zeros(len(active)), np.full(len(active), np.inf)
    hinge = partial(_hinge, runs, margin)
    for _ in range(rounds):
        points = ahead = feasible.project(active, feasible.origin)
        succeeded = np.zeros(len(active), bool)
        for step in range(steps):
            runs.evaluate(ahead)
            change = runs.space.encode(runs.codes) - feasible.origin
            runs.keep_best((sparsity * np.abs(change) + change**2).sum(axis=1))
            succeeded |= runs.valid
            slope = weights[:, None] * runs.slope(hinge) + 2 * (ahead - feasible.origin) + gradient(guide, ahead)
            moved = feasible.step(active, ahead, rate * np.sqrt(1 - step / steps) * slope, np.array(sparsity))
            points, ahead = moved, feasible.project(active, moved + step / (step + 3) * (moved - points))
        failed, worked = np.where(succeeded, failed, weights), np.where(succeeded, weights, worked)
        weights = np.where(np.isinf(worked), _GROWTH * weights, (failed + worked) / 2)
    return points


def _hinge(runs: ParallelRuns, margin: float, logits: Tensor) -> Tensor:
    """How far the likeliest other class leads the target, or the target falls short of a raised edge."""
    targets, lead = runs.targets(), runs.log_odds(logits) - runs.edge()
    chances = logits.softmax(1)
    own, rival = (chances * targets).amax(1), chances.masked_fill(targets, 0).amax(1)
    if not runs.problem.goal.by_decision or runs.problem.goal.profile.threshold:
        own = lead.sigmoid()
        rival = 1 - own
    return runs.hinge(rival - own + margin - _LEAK * (lead - lead.detach()))
