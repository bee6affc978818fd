"""Greedy steps towards a row on which an ensemble of networks is confident."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.special import softmax

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.memo import once
from elsewise.data.onehot import OneHotSpace
from elsewise.methods.base import Method, check_choice, check_counts, check_numbers
from elsewise.methods.gradient.autodiff import Tensor, evaluate, gradient, recording, require, tensor
from elsewise.methods.gradient.fitting import network, space_of, training_rows
from elsewise.methods.gradient.generic import BY_REPAIR
from elsewise.methods.gradient.runs import ParallelRuns
from elsewise.methods.gradient.sources import Autograd, Distilled, autograd_for, numbers
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference
from elsewise.models.adapters.torch import TorchCall

ENSEMBLES = ("auto", "dropout", "ensemble")


@dataclass(frozen=True)
class DistilledEnsemble(Distilled):
    name: ClassVar[str] = "distilled ensemble"

    def logits(self, points: Tensor) -> Tensor:
        return self.network(points).mean(0)

    def member_logits(self, problem: Problem, codes: Array) -> Array:
        """(members, rows, classes) of logits."""
        return evaluate(self.network, space_of(problem.reference).encode(codes))


class _Masks:
    """A forward hook for one dropout layer. Line i of a batch is member i mod `members`, whose mask never changes."""

    def __init__(self, members: int, seed: list[int]) -> None:
        self.members, self.seed = members, seed

    def __call__(self, layer: Any, _: Any, values: Tensor) -> Tensor:
        kept = np.random.default_rng(self.seed).random((self.members, *values.shape[1:])) >= layer.p
        return values * tensor(kept / max(1 - layer.p, 1e-12)).to(values)[np.arange(len(values)) % self.members]


@dataclass(frozen=True)
class DropoutEnsemble(Autograd):
    members: int
    name: ClassVar[str] = "autograd with dropout"

    def logits(self, reference: Reference, table: Tensor) -> Tensor:
        return self._each(reference, table).mean(0)

    def member_logits(self, problem: Problem, codes: Array) -> Array:
        return evaluate(lambda table: self._each(problem.reference, table), numbers(problem.schema, codes))

    def _each(self, reference: Reference, table: Tensor) -> Tensor:
        logits = self.run(reference, table.repeat_interleave(self.members, 0))
        return logits.unflatten(0, (len(table), self.members)).transpose(0, 1)


@once
def ensemble_for(reference: Reference, choice: str, members: int, epochs: int) -> DistilledEnsemble | DropoutEnsemble:
    source = None if choice == "ensemble" else autograd_for(reference)
    if source is not None and _dropout_layers(source.call.module):
        with recording():
            module = deepcopy(source.call.module)  # the user's own gets no hooks
        for position, layer in enumerate(_dropout_layers(module)):
            layer.register_forward_hook(_Masks(members, [reference.seed, position]))
        return DropoutEnsemble(TorchCall(module), members)
    if choice == "dropout":
        raise InputError(
            'uncertainty="dropout" needs a torch module with nn.Dropout layers.', 'Use uncertainty="auto".'
        )

    def fit(space: OneHotSpace) -> Any:
        from elsewise.methods.networks.students import fit_ensemble

        codes, classes = training_rows(reference), len(reference.predictor.classes)
        decisions = reference.scorer().ask(codes)[1]
        known = decisions >= 0
        return fit_ensemble(space.encode(codes[known]), decisions[known], classes, reference.seed, epochs, members)

    return DistilledEnsemble(network(reference, (DistilledEnsemble, members, epochs), fit))


def _dropout_layers(module: Any) -> list[Any]:
    import torch

    return [layer for layer in module.modules() if isinstance(layer, torch.nn.Dropout) and layer.p > 0]


@dataclass(frozen=True, kw_only=True)
class Greedy(Method):
    """Move one feature at a time, the steepest, until an ensemble of networks agrees on the target.

    The networks disagree away from the data, so their agreement keeps the answer realistic.

    Parameters
    ----------
    confidence : float, default 0.99
        The search ends at a valid row where the members' mean probability of the target reaches this.
    moves : int, default 10
        How often one feature may move. Each move is its range divided by this.
    steps : int, default 200
        The most moves in all.
    uncertainty : {"auto", "dropout", "ensemble"}, default "auto"
        What the members are: fixed dropout masks on a torch module, or networks trained on the model's decisions.
        "auto" takes dropout if the module has it.
    members : int, default 20
        The size of the ensemble, at most 200.
    epochs : int, default 50
        The most passes over the data in training the members.

    References
    ----------
    Schut et al. (2021), Generating Interpretable Counterfactual Explanations by Implicit Minimisation of Epistemic and
    Aleatoric Uncertainties.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(max_iter=500).fit(X, y)
    >>> result = ew.Explainer(model, X, method=ew.methods.Greedy(members=5)).explain(X[-1:], target=1)
    >>> model.predict(result.counterfactuals).tolist()
    [1]
    """

    confidence: float = 0.99
    moves: int = 10
    steps: int = 200
    uncertainty: Literal["auto", "dropout", "ensemble"] = "auto"
    members: int = 20
    epochs: int = 50

    serves: ClassVar[frozenset[str]] = BY_REPAIR

    def __post_init__(self) -> None:
        check_numbers(self, "confidence", at_most=1)
        check_counts(self, "moves", "steps", "epochs")
        check_counts(self, "members", at_most=200)
        check_choice(self, "uncertainty", ENSEMBLES)

    @property
    def name(self) -> str:
        return "greedy"

    def prepare(self, reference: Reference) -> None:
        require(self.name, "torch")
        self._ensemble(reference)

    def propose(self, problem: Problem, n: int) -> Proposals:
        ensemble = self._ensemble(problem.reference)
        runs = ParallelRuns(problem, ensemble, n)
        points = runs.feasible.project(runs.active, runs.feasible.origin)
        used = np.zeros(points.shape)
        for _ in range(self.steps + 1):
            runs.evaluate(points[runs.active])
            member_logits = ensemble.member_logits(problem, runs.scored[runs.active])
            confidence = (softmax(member_logits, axis=2).mean(axis=0) * runs.targets().numpy()).sum(axis=1)
            runs.keep_best(-confidence)
            running = runs.stop(runs.valid[runs.active] & (confidence >= self.confidence))
            if not running.any():
                break
            # The log odds rise where the loss falls, and unlike it they do not flatten out.
            slope = runs.backward(-gradient(runs.log_odds, member_logits.mean(axis=0)[running]))
            if not runs.stop(~self._move(runs, slope, points, used)).any():
                break
        return runs.proposals()

    def _ensemble(self, reference: Reference) -> DistilledEnsemble | DropoutEnsemble:
        return ensemble_for(reference, self.uncertainty, self.members, self.epochs)

    def _move(self, runs: ParallelRuns, slope: Array, points: Array, used: Array) -> Array:
        """Moves each active run along one axis, in place, and tells which could."""
        feasible, active, numeric = runs.feasible, runs.active, runs.space.numeric
        slope = feasible.usable(active, points[active], slope)
        gain = np.where(numeric, np.abs(slope) * feasible.span, -slope) * (feasible.total(used[active]) < self.moves)
        # One feature may be every run's best, so further runs open with a lesser move in order to end elsewhere.
        place = (active % runs.count + 1) // 2 * ~used[active].any(axis=1) % np.maximum((gain > 0).sum(axis=1), 1)
        axis = np.argsort(-gain, axis=1, kind="stable")[np.arange(len(active)), place]
        able = gain.max(axis=1) > 0
        active, axis, way = active[able], axis[able], -np.sign(slope[able, axis[able]])
        swapped = ~numeric[axis]  # a whole level at once, which spends all of that feature's moves
        points[active] *= ~(swapped[:, None] & (runs.space.column == runs.space.column[axis, None]))
        moved = points[active, axis] + np.where(swapped, 1, way * feasible.span[axis] / self.moves)
        points[active, axis] = np.clip(moved, feasible.low[active, axis], feasible.high[active, axis])
        used[active, axis] += np.where(swapped, self.moves, 1)
        return able
