"""What a method is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np

from elsewise.constraints.limits import Limits
from elsewise.constraints.repair import repair, trim
from elsewise.constraints.rulebook import Rulebook
from elsewise.core.arrays import Array
from elsewise.core.schema import Schema
from elsewise.manifold.geometry import Surroundings
from elsewise.models.goal import Goal, Outlook
from elsewise.models.meter import Meter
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


@dataclass(frozen=True, eq=False)
class Problem:
    """A batch of rows that miss their target.

    Rows and candidates are *codes*: a float matrix with the data's columns, where a number is itself, a category is
    its position among the column's levels, and a blank is NaN. `owner[i]` is the row that candidate i changes.
    """

    reference: Reference
    rulebook: Rulebook
    rows: Array
    goal: Goal
    meter: Meter

    @property
    def schema(self) -> Schema:
        return self.rulebook.schema

    @cached_property
    def limits(self) -> Limits:
        return Limits(self.rulebook, self.rows)

    @cached_property
    def surroundings(self) -> Surroundings:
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
        return repair(self.limits, owner, trim(self.limits, owner, self.limits.snap(owner, codes), priority))

    def outputs(self, codes: Array) -> Array:
        """The model's probabilities, scores or predictions, as (candidates, classes) or (candidates, 1)."""
        return self.meter.outputs(self.reference.predictor, self.schema, codes)

    def assess(self, owner: Array, codes: Array) -> Outlook:
        """What the model makes of candidates. One that meets the target only in its last bits is not valid."""
        return assess(self.goal, self.schema, self.meter, owner, codes)


def assess(goal: Goal, schema: Schema, meter: Meter, owner: Array, codes: Array) -> Outlook:
    predictor = goal.predictor
    outputs = meter.outputs(predictor, schema, codes)
    apart = goal.by_decision and goal.habits.decides_apart
    value, score, miss, valid = goal.outlook(
        owner, outputs, meter.decisions(predictor, schema, codes, outputs) if apart else None
    )
    # A tree's vote can sit exactly on the edge, and does so in every batch.
    clear = (score == 0) | (np.abs(score) > safety_margin(goal))
    return Outlook(value, score.round(_DIGITS), miss.round(_DIGITS), valid & clear)


def safety_margin(goal: Goal) -> float:
    return 2e-5 if goal.predictor.single_precision else 1e-8
