"""What a method is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.laws import RowLaws
from elsewise.constraints.repair import repair, trim
from elsewise.core.arrays import Array
from elsewise.core.memo import Memo
from elsewise.core.targets import Target
from elsewise.data.geometry import LocalGeometry
from elsewise.data.schema import Schema
from elsewise.methods.no_answer import Finding
from elsewise.methods.reference import Reference
from elsewise.models.budget import EvaluationBudget
from elsewise.models.compiled import CompiledModel
from elsewise.models.goal import Goal, Predictions
from elsewise.models.scorer import ModelScorer, Scorer, scorer_for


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
    reasons: Mapping[int, str | Finding] = field(default_factory=dict)
    repaired: bool = False
    causes: Mapping[int, str] = field(default_factory=dict)
    closest: Mapping[int, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Problem(Memo):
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
    first, held
        In a follow-up, the rows at the first visit and the cells that must stay. `repair` applies both.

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
    first: Array | None = None
    held: Array | None = None

    @property
    def schema(self) -> Schema:
        return self.constraints.schema

    @cached_property
    def bounds(self) -> RowBounds:
        return RowBounds(self.constraints, self.rows, self.first, self.held)

    @cached_property
    def geometry(self) -> LocalGeometry:
        return self.reference.geometry.around(self.rows)

    @cached_property
    def laws(self) -> RowLaws:
        return self.reference.laws.for_rows(self.bounds)

    @cached_property
    def scorer(self) -> Scorer:
        """What a search asks: the compiled copy while that stands in for the model, and otherwise the model."""
        return scorer_for(self.reference.predictor, self.compiled, self.rows, self.schema, self.budget)

    @property
    def model(self) -> ModelScorer:
        """The user's own model, which has the last word."""
        return self.reference.scorer(self.schema, self.budget)

    @property
    def waiting(self) -> Array:
        """Which rows there is something to search for. A row that the copy does not cover counts as failed on it."""
        return ~(self.goal.met | self.goal.undefined | self.goal.failed)

    def on_compiled_copy(self) -> "Problem | None":
        """The same problem as the model's compiled copy sees it, if there is one.

        :meta private:
        """
        if self.reference.compiled is None:
            return None
        goal = compiled_goal(self.reference, self.goal.target, self.rows)
        return replace(self, goal=goal, compiled=self.reference.compiled)

    def quickest(self, candidates: Array | None = None) -> "Problem":
        """The problem on the compiled copy, if that can score every row and any `candidates`. Otherwise itself.

        :meta private:
        """
        copied = self.on_compiled_copy()
        codes = self.rows if candidates is None else np.vstack([self.rows, candidates])
        return self if copied is None or np.isnan(copied.scorer.outputs(codes)[:, 0]).any() else copied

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
        first, held = (None if cells is None else cells[rows] for cells in (self.first, self.held))
        return replace(self, rows=self.rows[rows], goal=self.goal.take(rows), first=first, held=held)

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
        return self.scorer.assess(self.goal, owner, codes)


def compiled_goal(reference: Reference, target: Target, rows: Array) -> Goal:
    """The goal of some rows by the model's compiled copy."""
    assert reference.compiled is not None
    outputs = reference.compiled.outputs(rows)
    return Goal.of(target, reference.predictor, reference.profile, outputs, reference.compiled.decisions(outputs))
