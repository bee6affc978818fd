"""The counterfactuals under evaluation, with what several metrics share."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from elsewise.core.arrays import Array
from elsewise.metrics.settings import Settings
from elsewise.metrics.space import FeatureSpace
from elsewise.objectives.coherence import Effects, effects
from elsewise.problem import Problem


class DoesNotApply(Exception):
    """A metric means nothing for this model or data. The message says why."""


@dataclass(frozen=True, eq=False)
class MetricInputs:
    """`codes[i]` is a counterfactual of `problem.rows[owner[i]]`. Metrics add to `notes` what a reader should know."""

    problem: Problem
    owner: Array
    codes: Array
    settings: Settings
    notes: dict[str, str] = field(default_factory=dict)

    @cached_property
    def origin(self) -> Array:
        return self.problem.rows[self.owner]

    @cached_property
    def space(self) -> FeatureSpace:
        return FeatureSpace(self.problem.constraints)

    @cached_property
    def valid(self) -> Array:
        problem = self.problem
        predictions = problem.goal.predictions(
            self.owner, *problem.reference.ask(self.codes, problem.schema, problem.budget)
        )
        return predictions.valid & ~problem.goal.undefined[self.owner]

    @cached_property
    def changed(self) -> Array:
        return self.problem.constraints.changed(self.origin, self.codes)

    @cached_property
    def broken(self) -> dict[str, Array]:
        return self.problem.bounds.broken(self.owner, self.codes, stated_only=True)

    @cached_property
    def effects(self) -> Effects:
        problem = self.problem
        return effects(problem.constraints, problem.goal, problem.rows, self.owner, self.codes, self.outputs)

    def outputs(self, codes: Array) -> Array:
        """The model's outputs, with NaN for each row that it cannot score, and for no other."""
        problem = self.problem
        return problem.budget.outputs(problem.reference.predictor, problem.schema, codes, exact=True)

    def rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.problem.reference.seed, stream])
