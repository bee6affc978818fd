"""Gradient search with a distance penalty: Generic, Wachter and ClaPROAR, and the settings that such methods share."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from elsewise.core.arrays import Array
from elsewise.methods.base import Method, check_choice, check_counts, check_numbers
from elsewise.methods.gradient.autodiff import require
from elsewise.methods.gradient.descent import Objective, Schedule, descend
from elsewise.methods.gradient.runs import ParallelRuns
from elsewise.methods.gradient.sources import SOURCES, source_for
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference

# Each point is repaired before the model sees it, so these hold all along a search.
BY_REPAIR = frozenset({"probability", "together", "one_hot", "follows", "rules", "clocks", "windows"})
MAX_ROUNDS = 20


@dataclass(frozen=True, kw_only=True)
class GradientMethod(Method):
    """The settings that the gradient methods share. `Generic` describes them."""

    rate: float = 0.1
    steps: int = 100
    rounds: int = 5
    gradients: Literal["auto", "autograd", "differences", "distilled"] = "auto"

    serves: ClassVar[frozenset[str]] = BY_REPAIR

    def __post_init__(self) -> None:
        check_numbers(self, "rate", above_zero=True)
        check_counts(self, "steps")
        check_counts(self, "rounds", at_most=MAX_ROUNDS)
        check_choice(self, "gradients", SOURCES)

    def prepare(self, reference: Reference) -> None:
        require(self.name, "torch")
        source_for(reference, self.gradients)

    def _runs(self, problem: Problem, n: int) -> ParallelRuns:
        return ParallelRuns(problem, source_for(problem.reference, self.gradients), n)


@dataclass(frozen=True, kw_only=True)
class Generic(GradientMethod):
    """Follow the gradient to the first valid row: the baseline among the gradient methods.

    It lowers the loss −log p(target), plus `distance` times the L1 distance from the row in standard deviations.

    Parameters
    ----------
    rate : float, default 0.1
        The step size, by which the gradient is multiplied.
    steps : int, default 100
        The steps in each round.
    rounds : int, default 5
        The most rounds, up to 20. After a round with no answer, the target's loss weighs three times as much. 1 keeps
        the published, fixed weights.
    gradients : {"auto", "autograd", "differences", "distilled"}, default "auto"
        Where the model's gradients come from: torch's own, finite differences, or a network that imitates the model.
        "auto" takes the first of these that suits the model.
    distance : float, default 0.1
        The weight of the distance from the row. More gives nearer and sparser answers, and needs more rounds.
    start_noise : float, default 0.1
        The standard deviation of the noise that is added to the row to make the starting point.
    stop : {"valid", "converged"}, default "valid"
        Whether to stop at the first valid row, or to go on until the point has stopped moving as well.
    tolerance : float, default 0.01
        With ``stop="converged"``, the steepest slope at which the point counts as having stopped.

    References
    ----------
    The generic generator of CounterfactualExplanations.jl.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(max_iter=500).fit(X, y)
    >>> result = ew.Explainer(model, X, method=ew.methods.Generic(distance=0.2)).explain(X[-1:], target=1)
    >>> model.predict(result.counterfactuals).tolist()
    [1]
    """

    distance: float = 0.1
    start_noise: float = 0.1
    stop: Literal["valid", "converged"] = "valid"
    tolerance: float = 0.01

    serves: ClassVar[frozenset[str]] = BY_REPAIR | {"regression", "weights"}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_numbers(self, "distance", "start_noise", "tolerance")
        check_choice(self, "stop", ("valid", "converged"))

    @property
    def name(self) -> str:
        return "generic"

    def propose(self, problem: Problem, n: int) -> Proposals:
        runs = self._runs(problem, n)
        descend(runs, self._start(runs), self._objective(runs), self._schedule())
        return runs.proposals()

    def _start(self, runs: ParallelRuns) -> Array:
        return runs.feasible.origin + self.start_noise * runs.noise(runs.weights.shape[1])

    def _objective(self, runs: ParallelRuns) -> Objective:
        return Objective(runs.loss, self.distance * runs.weights)

    def _schedule(self) -> Schedule:
        return Schedule(self.rate, self.steps, self.rounds, self.tolerance if self.stop == "converged" else None)


@dataclass(frozen=True, kw_only=True)
class Wachter(Generic):
    """Follow the gradient, with distance measured in each column's median absolute deviation.

    In all else it is `Generic`. Where that deviation is 0, the standard deviation stands in.

    Parameters
    ----------
    rate, steps, rounds, gradients, distance, start_noise, stop, tolerance
        As for `Generic`.

    References
    ----------
    Wachter, Mittelstadt and Russell (2017), Counterfactual Explanations without Opening the Black Box.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(max_iter=500).fit(X, y)
    >>> result = ew.Explainer(model, X, method=ew.methods.Wachter()).explain(X[-1:], target=1)
    >>> model.predict(result.counterfactuals).tolist()
    [1]
    """

    @property
    def name(self) -> str:
        return "wachter"

    def _objective(self, runs: ParallelRuns) -> Objective:
        return Objective(runs.loss, self.distance * runs.weights * per_mad(runs))


@dataclass(frozen=True, kw_only=True)
class ClaPROAR(Generic):
    """Find answers that would barely move the model if it were retrained on them.

    It adds to the objective of `Generic` the cross-entropy that the answer would have as a training row of the target.

    Parameters
    ----------
    rate, steps, rounds, gradients, distance, start_noise, stop, tolerance
        As for `Generic`.
    model_loss : float, default 0.5
        The weight of that cross-entropy.

    References
    ----------
    Altmeyer et al. (2023), Endogenous Macrodynamics in Algorithmic Recourse.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(max_iter=500).fit(X, y)
    >>> result = ew.Explainer(model, X, method=ew.methods.ClaPROAR()).explain(X[-1:], target=1)
    >>> model.predict(result.counterfactuals).tolist()
    [1]
    """

    model_loss: float = 0.5

    serves: ClassVar[frozenset[str]] = BY_REPAIR | {"weights"}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_numbers(self, "model_loss")

    @property
    def name(self) -> str:
        return "claproar"

    def _objective(self, runs: ParallelRuns) -> Objective:
        return Objective(
            runs.loss,
            self.distance * runs.weights,
            lambda logits, _: -self.model_loss * runs.target_logit(logits.log_softmax(1)),
        )


def per_mad(runs: ParallelRuns) -> Array:
    """For each axis, its unit in median absolute deviations; 1 for a level, or where that deviation is 0."""
    columns = runs.space.schema.columns
    ratios = [column.scale / column.mad if column.kind == "number" and column.mad else 1.0 for column in columns]
    return np.array(ratios)[runs.space.column]
