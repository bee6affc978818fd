"""Counterfactuals guided by a prototype of the target class, from an autoencoder or a k-d tree."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from elsewise.core.arrays import Array
from elsewise.manifold.neighbours.euclidean import EuclideanIndex
from elsewise.methods.base import check_choice, check_counts, check_numbers
from elsewise.methods.gradient import GradientMethod
from elsewise.problem import Problem, Proposals
from elsewise.reference import Reference
from elsewise.search.gradient.autodiff import Function, Tensor, evaluate, tensor
from elsewise.search.gradient.fista import fista
from elsewise.search.gradient.fitting import code_size, trained, training_rows
from elsewise.search.gradient.runs import ParallelRuns


@dataclass(frozen=True, kw_only=True)
class Prototypes(GradientMethod):
    """Van Looveren and Klaise (2021): FISTA on c × hinge + `beta` × L1 + L2² + `gamma` × AE error + `theta` × gap².

    The gap is to a prototype: the mean code of the `neighbors` nearest rows that meet the target (by default all),
    or with `guide="kdtree"` the `neighbors`-th nearest such row itself (by default the first), with no AE term.
    `c` is the hinge's first weight and `kappa` its margin.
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
        runs = self._runs(problem, n, hold=True)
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
        from elsewise.generative.autoencoders import fit_autoencoder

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
        for position, row in zip(*np.unique(goal.position, return_index=True), strict=True):
            predictions = goal.predictions(np.full(len(real), row), *_predicted(reference))
            # If no real row meets the target, those that come closest show the way.
            members = real[
                predictions.valid if predictions.valid.any() else predictions.score == predictions.score.max()
            ]
            asking = goal.position[runs.owner] == position
            if self.guide == "autoencoder" and self.neighbors is None:
                prototypes[asking] = members.mean(axis=0)
                continue
            near = EuclideanIndex(members, self.neighbors or 1).nearest(own[asking])[1]
            prototypes[asking] = members[near[:, -1:] if self.guide == "kdtree" else near].mean(axis=1)
        return prototypes


def _predicted(reference: Reference) -> tuple[Array, Array]:
    return reference.fitted("predictions for prototypes", lambda: reference.ask(training_rows(reference)))
