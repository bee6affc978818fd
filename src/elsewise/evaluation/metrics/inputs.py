"""The counterfactuals under evaluation, with the settings and the space that several metrics share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import isfinite
from numbers import Integral
from typing import Any

import numpy as np

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, listing
from elsewise.core.targets import is_number
from elsewise.methods.objectives import Effects, effects
from elsewise.methods.problem import Problem

MAX_NEIGHBOURS = 1_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    noise: float = 0.1
    also_valid_for: Sequence[Any] = ()
    lof_neighbors: int = 20
    lof_scaling: str = "raw"
    norm: int = 2
    nearest: int | None = None
    permutations: int = 999
    refit: Any = None

    def __post_init__(self) -> None:
        if not is_number(self.noise) or not isfinite(self.noise) or self.noise < 0:
            raise InputError(f"`noise` must be a number of standard deviations, 0 or more, not {self.noise!r}.")
        if not isinstance(self.also_valid_for, list | tuple):
            raise InputError("`also_valid_for` must be a list of models, even if there is only one.")
        for name, choices in (("lof_scaling", ("raw", "minmax", "reciprocal")), ("norm", (1, 2))):
            if getattr(self, name) not in choices:
                raise InputError(f"`{name}` must be one of {listing(choices)}, not {getattr(self, name)!r}.")
        counts = {"lof_neighbors": self.lof_neighbors, "nearest": 1 if self.nearest is None else self.nearest}
        for name, count in counts.items():
            if not isinstance(count, Integral) or not 1 <= count <= MAX_NEIGHBOURS:
                raise InputError(f"`{name}` must be a whole number from 1 to {MAX_NEIGHBOURS:,}, not {count!r}.")
        if not isinstance(self.permutations, Integral) or self.permutations < 0:
            raise InputError(f"`permutations` must be a whole number, 0 or more, not {self.permutations!r}.")


class FeatureSpace:
    """A `one_hot` group is one category. Dates and IDs have no coordinate. A blank number sits at the mean."""

    def __init__(self, constraints: CompiledConstraints) -> None:
        self.constraints = constraints
        schema = constraints.schema
        self.measured = (schema.numeric | schema.categorical)[constraints.lead]  # by feature
        self._lead = constraints.lead[self.measured]
        self.categorical = ~constraints.numeric[self._lead]
        self.names = [name for name, kept in zip(constraints.feature_names, self.measured, strict=True) if kept]
        self.ranges = np.where(schema.high > schema.low, schema.high - schema.low, np.inf)  # by column
        self.key = constraints.feature.tobytes(), constraints.is_dummy.tobytes()

    def standard(self, codes: Array) -> Array:
        """Numbers as z-scores, and each category as a number that only tells its levels apart."""
        constraints = self.constraints
        points = constraints.schema.standardise(codes)
        for feature in np.unique(constraints.feature[constraints.is_dummy]):
            dummies = np.flatnonzero(constraints.feature == feature)
            # Irrational weights, so that a group with two columns on is not taken for a third.
            weights = 1 + np.pi * np.arange(len(dummies))
            points[:, dummies[0]] = (np.nan_to_num(codes[:, dummies], nan=-1) * weights).sum(axis=1)
        return points[:, self._lead]

    def by_range(self, codes: Array) -> Array:
        """Points whose Manhattan distance is Gower's distance times the number of features."""
        per_range = (self.constraints.schema.scale / self.ranges)[self._lead]
        return self.standard(codes) * np.where(self.categorical, 1.0, per_range)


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
        predictions = problem.goal.predictions(self.owner, *problem.model.ask(self.codes))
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

    def outputs(self, codes: Array, owner: Array | None = None) -> Array:
        """The model's outputs, with NaN for each row that it cannot score, and for no other."""
        return self.problem.model.outputs(codes, exact=True)

    def rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.problem.reference.seed, stream])
