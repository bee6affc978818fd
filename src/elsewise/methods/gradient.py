"""Gradient search with a distance penalty: Generic, Wachter and ClaPROAR, and the settings that such methods share."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from elsewise.core.arrays import Array
from elsewise.methods.base import Method, check_choice, check_counts, check_numbers
from elsewise.problem import Problem, Proposals
from elsewise.reference import Reference
from elsewise.search.gradient.autodiff import require
from elsewise.search.gradient.descent import Objective, Schedule, descend
from elsewise.search.gradient.runs import ParallelRuns
from elsewise.search.gradient.sources import SOURCES, source_for

# Each point is repaired before the model sees it, so these hold all along a search.
BY_REPAIR = frozenset({"probability", "together", "one_hot", "follows", "rules"})
MAX_ROUNDS = 20


@dataclass(frozen=True, kw_only=True)
class GradientMethod(Method):
    """Up to `rounds` rounds of `steps` steps of size `rate`; each round weighs the target more than the last.

    `gradients` is "autograd", "differences", "distilled", or "auto" for the first of these that suits the model.
    """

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

    def _runs(self, problem: Problem, n: int, *, hold: bool = False) -> ParallelRuns:
        return ParallelRuns(problem, source_for(problem.reference, self.gradients), n, hold=hold)


@dataclass(frozen=True, kw_only=True)
class Generic(GradientMethod):
    """Descends −log p(target) + `distance` × the L1 distance in standard deviations, from the row plus `start_noise`.

    It stops at the first valid row, or with `stop="converged"` once no slope is steeper than `tolerance` as well.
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
        return runs.feasible.origin + self.start_noise * runs.noise(len(runs.weights))

    def _objective(self, runs: ParallelRuns) -> Objective:
        return Objective(runs.loss, self.distance * runs.weights)

    def _schedule(self) -> Schedule:
        return Schedule(self.rate, self.steps, self.rounds, self.tolerance if self.stop == "converged" else None)


@dataclass(frozen=True, kw_only=True)
class Wachter(Generic):
    """Wachter, Mittelstadt and Russell (2017): `Generic`, with distance in median absolute deviations."""

    @property
    def name(self) -> str:
        return "wachter"

    def _objective(self, runs: ParallelRuns) -> Objective:
        return Objective(runs.loss, self.distance * runs.weights * per_mad(runs))


@dataclass(frozen=True, kw_only=True)
class ClaPROAR(Generic):
    """Altmeyer et al. (2023): `Generic`, plus `model_loss` × the cross-entropy of the answer as a training row."""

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
            lambda logits, _: -self.model_loss * (logits.log_softmax(1) * runs.targets()).sum(1),
        )


def per_mad(runs: ParallelRuns) -> Array:
    """For each axis, its unit in median absolute deviations; 1 for a level, or where that deviation is 0."""
    columns = runs.space.schema.columns
    ratios = [column.scale / column.mad if column.kind == "number" and column.mad else 1.0 for column in columns]
    return np.array(ratios)[runs.space.column]
