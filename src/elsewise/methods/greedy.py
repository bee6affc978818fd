"""Greedy steps towards a row on which an ensemble of networks is confident."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from scipy.special import softmax

from elsewise.core.arrays import Array
from elsewise.methods.base import Method, check_choice, check_counts, check_numbers
from elsewise.methods.gradient import BY_REPAIR
from elsewise.problem import Problem, Proposals
from elsewise.reference import Reference
from elsewise.search.gradient.autodiff import gradient, require
from elsewise.search.gradient.ensembles import ENSEMBLES, DistilledEnsemble, DropoutEnsemble, ensemble_for
from elsewise.search.gradient.runs import ParallelRuns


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
