"""What a method is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.repair import repair, trim
from elsewise.core.arrays import Array
from elsewise.core.schema import Schema
from elsewise.manifold.geometry import LocalGeometry
from elsewise.models.budget import EvaluationBudget
from elsewise.models.goal import Goal, Predictions
from elsewise.reference import Reference

_DIGITS = 9  # a model's last bits vary with the batch, and must not steer a search


@dataclass(frozen=True)
class Proposals:
    """Candidates, best first for each row. Those that fail verification only show how close the method came."""

    owner: Array  # the position in `Problem.rows` of the row that each one changes
    codes: Array
    details: Sequence[Mapping[str, Any]] | None = None  # one per candidate, of values that JSON can hold
    reasons: Mapping[int, str] = field(default_factory=dict)  # by row: a sentence on why it has no answer
    repaired: bool = False  # if True they are verified as they are, not rounded and repaired first
    causes: Mapping[int, str] = field(default_factory=dict)  # by row: one of `core.causes`, if not SEARCH
    closest: Mapping[int, float] = field(default_factory=dict)  # by row: the best value that is proved reachable


@dataclass(frozen=True, eq=False)
class Problem:
    """A batch of rows that miss their target.

    Rows and candidates are *codes*: a float matrix with the data's columns, where a number is itself, a category is
    its position among the column's levels, and a blank is NaN. `owner[i]` is the row that candidate i changes.
    """

    reference: Reference
    constraints: CompiledConstraints
    rows: Array
    goal: Goal
    budget: EvaluationBudget

    @property
    def schema(self) -> Schema:
        return self.constraints.schema

    @property
    def meter(self) -> EvaluationBudget:
        """The name under which release 0.1 documents `budget`."""
        return self.budget

    @cached_property
    def bounds(self) -> RowBounds:
        return RowBounds(self.constraints, self.rows)

    @cached_property
    def geometry(self) -> LocalGeometry:
        return self.reference.geometry.around(self.rows)

    @cached_property
    def seeds(self) -> Array:
        """One per row, from its values and the explainer's seed, and so the same in any batch."""
        known = np.array([column.known_levels if column.kind != "number" else np.inf for column in self.schema.columns])
        counted = (self.schema.numeric | self.schema.categorical) & (self.rows < known)
        salt = self.reference.seed.to_bytes(8, "little")
        plain = np.where(counted, self.rows, np.inf) + 0.0
        return np.array([int.from_bytes(blake2b(row.tobytes(), digest_size=7, key=salt).digest()) for row in plain])

    def rng(self, row: int, *stream: int) -> np.random.Generator:
        """A new generator for one row. Different `stream` numbers give independent ones."""
        return np.random.default_rng([int(self.seeds[row]), *stream])

    def take(self, rows: Array | slice) -> "Problem":
        return replace(self, rows=self.rows[rows], goal=self.goal.take(rows))

    def repair(self, owner: Array, codes: Array, priority: Array | None = None) -> Array:
        """Candidates rounded, within bounds and `max_changes`, and with dependencies mended where they can be."""
        return repair(self.bounds, owner, trim(self.bounds, owner, self.bounds.snap(owner, codes), priority))

    def outputs(self, codes: Array) -> Array:
        """The model's probabilities, scores or predictions, as (candidates, classes) or (candidates, 1)."""
        return self.budget.outputs(self.reference.predictor, self.schema, codes)

    def assess(self, owner: Array, codes: Array) -> Predictions:
        """What the model makes of candidates. One that meets the target only in its last bits is not valid."""
        return assess(self.goal, self.schema, self.budget, owner, codes)


def assess(goal: Goal, schema: Schema, budget: EvaluationBudget, owner: Array, codes: Array) -> Predictions:
    predictor = goal.predictor
    outputs = budget.outputs(predictor, schema, codes)
    apart = goal.by_decision and goal.profile.decides_apart
    value, score, miss, valid = goal.predictions(
        owner, outputs, budget.decisions(predictor, schema, codes, outputs) if apart else None
    )
    # A tree's vote can sit exactly on the edge, and does so in every batch.
    clear = (score == 0) | (np.abs(score) > safety_margin(goal))
    return Predictions(value, score.round(_DIGITS), miss.round(_DIGITS), valid & clear)


def safety_margin(goal: Goal) -> float:
    return 2e-5 if goal.predictor.single_precision else 1e-8
