"""What a method is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from hashlib import blake2b
from typing import Any

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.laws import RowLaws
from elsewise.constraints.repair import repair, trim
from elsewise.core.arrays import Array
from elsewise.core.targets import Target
from elsewise.data.geometry import LocalGeometry
from elsewise.data.schema import Schema
from elsewise.methods.reference import Reference
from elsewise.models.budget import EvaluationBudget, OutputMemo
from elsewise.models.compiled import CompiledModel
from elsewise.models.goal import Goal, Predictions

_DIGITS = 9  # a model's last bits vary with the batch, and must not steer a search


@dataclass(frozen=True)
class Proposals:
    """Candidates, best first for each row. Those that fail verification only show how close the method came.

    Parameters
    ----------
    owner : ndarray of int
        For each candidate, the position in `Problem.rows` of the row that it changes.
    codes : ndarray of float
        The candidates, one on each line.
    details : list of dict, optional
        For each candidate, the columns that `result.details` gets. JSON must be able to hold their values.
    reasons : dict, optional
        By the row's position, a sentence on why it has no answer.
    repaired : bool, default False
        If true, the candidates are verified as they are, and not rounded and repaired first.
    causes : dict, optional
        By the row's position, "impossible" or "data_limits" where the method has proved that it has no answer.
    closest : dict, optional
        By the row's position, the best value of the model that is proved to be within reach.

    Examples
    --------
    >>> import elsewise as ew
    >>> import numpy as np
    >>> two_for_the_first_row = ew.methods.Proposals(np.array([0, 0]), np.array([[1.0, 5.0], [2.0, 5.0]]))
    """

    owner: Array
    codes: Array
    details: Sequence[Mapping[str, Any]] | None = None
    reasons: Mapping[int, str] = field(default_factory=dict)
    repaired: bool = False
    causes: Mapping[int, str] = field(default_factory=dict)
    closest: Mapping[int, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Problem:
    """A batch of rows that miss their target.

    Rows and candidates are *codes*: a float matrix with the data's columns, where a number is itself, a category is
    its position among the column's levels, and a blank is NaN. `owner[i]` is the row that candidate i changes.

    Attributes
    ----------
    rows : ndarray of float
        The codes of the rows.
    reference : Reference
        The model and the data, with whatever `Method.prepare` has fitted.
    budget : EvaluationBudget
        Counts the model's calls. Call its `check_time()` in long loops, so that a time limit holds.
    constraints, goal, compiled
        The constraints, each row's target, and the model's compiled copy while that is asked in its place. The
        problem's own functions apply all three.

    Examples
    --------
    >>> import elsewise as ew
    >>> import numpy as np
    >>> class Raise(ew.methods.Method):
    ...     def propose(self, problem, n):
    ...         return ew.methods.Proposals(np.arange(len(problem.rows)), problem.rows + problem.schema.scale)
    """

    reference: Reference
    constraints: CompiledConstraints
    rows: Array
    goal: Goal
    budget: EvaluationBudget
    compiled: CompiledModel | None = None

    @property
    def schema(self) -> Schema:
        return self.constraints.schema

    @cached_property
    def bounds(self) -> RowBounds:
        return RowBounds(self.constraints, self.rows)

    @cached_property
    def geometry(self) -> LocalGeometry:
        return self.reference.geometry.around(self.rows)

    @cached_property
    def laws(self) -> RowLaws:
        return self.reference.laws.for_rows(self.bounds)

    @cached_property
    def around(self) -> Any:
        """The compiled copy, ready to score candidates by how they differ from these rows."""
        assert self.compiled is not None
        return self.compiled.around(self.rows)

    @cached_property
    def _memo(self) -> OutputMemo:
        return OutputMemo()

    @property
    def waiting(self) -> Array:
        """Which rows there is something to search for."""
        waiting = ~(self.goal.met | self.goal.undefined | self.goal.failed)
        return waiting if self.compiled is None else waiting & self.compiled.covers(self.rows)

    def on_compiled_copy(self) -> "Problem | None":
        """The same problem as the model's compiled copy sees it, if there is one.

        :meta private:
        """
        if self.reference.compiled is None:
            return None
        goal = compiled_goal(self.reference, self.goal.target, self.rows)
        return replace(self, goal=goal, compiled=self.reference.compiled)

    @cached_property
    def seeds(self) -> Array:
        """One per row, from its values and the explainer's seed, and so the same in any batch."""
        known = np.array([column.known_levels if column.kind != "number" else np.inf for column in self.schema.columns])
        counted = (self.schema.numeric | self.schema.categorical) & (self.rows < known)
        salt = self.reference.seed.to_bytes(8, "little")
        plain = np.where(counted, self.rows, np.inf) + 0.0
        return np.array([int.from_bytes(blake2b(row.tobytes(), digest_size=7, key=salt).digest()) for row in plain])

    def rng(self, row: int, *stream: int) -> np.random.Generator:
        """Make a random generator that is seeded by one row, so that the row's answer is the same in any batch.

        Parameters
        ----------
        row : int
            The row's position in `rows`.
        *stream : int
            Different numbers give independent generators.

        Returns
        -------
        numpy.random.Generator
            A new one on each call.

        Examples
        --------
        >>> def noisy_copies(problem, row):
        ...     return problem.rng(row).normal(problem.rows[row], problem.schema.scale, (100, problem.rows.shape[1]))
        """
        return np.random.default_rng([int(self.seeds[row]), *stream])

    def take(self, rows: Array | slice) -> "Problem":
        """The problem of some of the rows.

        :meta private:
        """
        return replace(self, rows=self.rows[rows], goal=self.goal.take(rows))

    def repair(self, owner: Array, codes: Array, priority: Array | None = None) -> Array:
        """Round candidates, move them within the constraints, and mend their dependencies where that can be done.

        Parameters
        ----------
        owner : ndarray of int
            The position of each candidate's row.
        codes : ndarray of float
            The candidates.
        priority : ndarray of float, optional
            For each cell, how much its change matters. It decides which changes stay under `max_changes`.

        Returns
        -------
        ndarray of float
            The repaired candidates.

        Examples
        --------
        >>> def towards_the_mean(problem, owner):
        ...     return problem.repair(owner, (problem.rows[owner] + problem.schema.mean) / 2)
        """
        return repair(self.bounds, owner, trim(self.bounds, owner, self.bounds.snap(owner, codes), priority))

    def outputs(self, codes: Array) -> Array:
        """The model's probabilities, scores or predictions, as (candidates, classes) or (candidates, 1).

        :meta private:
        """
        if self.compiled is None:
            return self._memo.outputs(codes, partial(self.budget.outputs, self.reference.predictor, self.schema))
        self.budget.check_time()
        return self.compiled.outputs(codes)

    def ask(self, owner: Array, codes: Array) -> tuple[Array, Array]:
        """The model's outputs for candidates, and its own decisions as positions among its classes.

        :meta private:
        """
        if self.compiled is None:
            return self.reference.ask(codes, self.schema, self.budget)
        self.budget.check_time()
        outputs = self.around.outputs(owner, codes)
        return outputs, self.compiled.decisions(outputs)

    def assess(self, owner: Array, codes: Array) -> Predictions:
        """Ask the model about candidates. One that meets the target only in its last bits is not valid.

        Parameters
        ----------
        owner : ndarray of int
            The position of each candidate's row.
        codes : ndarray of float
            The candidates.

        Returns
        -------
        Predictions
            Its `valid` marks the candidates that meet the target, and `miss` is their distance from it.

        Examples
        --------
        >>> def those_that_work(problem, owner, codes):
        ...     return codes[problem.assess(owner, codes).valid]
        """
        if self.compiled is None:
            return _assessed(self.goal, self.schema, self.budget, owner, codes, self.outputs(codes))
        return _clear_of_the_edge(self.goal, owner, self.goal.predictions(owner, *self.ask(owner, codes)))


def compiled_goal(reference: Reference, target: Target, rows: Array) -> Goal:
    """The goal of some rows by the model's compiled copy."""
    assert reference.compiled is not None
    outputs = reference.compiled.outputs(rows)
    return Goal.of(target, reference.predictor, reference.profile, outputs, reference.compiled.decisions(outputs))


def assess(goal: Goal, schema: Schema, budget: EvaluationBudget, owner: Array, codes: Array) -> Predictions:
    return _assessed(goal, schema, budget, owner, codes, budget.outputs(goal.predictor, schema, codes))


def _assessed(
    goal: Goal, schema: Schema, budget: EvaluationBudget, owner: Array, codes: Array, outputs: Array
) -> Predictions:
    apart = goal.by_decision and goal.profile.decides_apart
    decisions = budget.decisions(goal.predictor, schema, codes, outputs) if apart else None
    return _clear_of_the_edge(goal, owner, goal.predictions(owner, outputs, decisions))


def _clear_of_the_edge(goal: Goal, owner: Array, predictions: Predictions) -> Predictions:
    value, score, miss, _ = predictions
    # A tree's vote can sit exactly on the edge, and does so in every batch.
    clear = (score == 0) | (np.abs(score) > safety_margin(goal))
    return Predictions(value, score.round(_DIGITS), miss.round(_DIGITS), goal.firm(owner, predictions) & clear)


def safety_margin(goal: Goal) -> float:
    """How far a search keeps from the edge, so that a model's last bits do not steer it."""
    return max(goal.margin, 2e-5 if goal.predictor.single_precision else 1e-8)
