"""What an explainer does, under the names by which `Explainer`, the server, batch jobs and the command all call it."""

import math
import time
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.compilation import CompiledConstraints, checked
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.first_start import compiling_ahead
from elsewise.core.signals import Terminated, raise_if_stopped
from elsewise.core.targets import Target, is_number
from elsewise.data.frames import rows_to_pandas
from elsewise.explaining.actions import SharedActions, share_actions
from elsewise.explaining.diagnosis import Diagnosis, ProvedDiagnosis
from elsewise.explaining.earlier import opened
from elsewise.explaining.follow_up import Visit
from elsewise.explaining.ranges import can_prove
from elsewise.explaining.reasons import check_reasons, principal_reasons
from elsewise.explaining.result import Result
from elsewise.explaining.run_record import run_record
from elsewise.explaining.running import Searched, Why, gathered, solve_all, warn_of_failures
from elsewise.explaining.solving import (
    Solved,
    provisional_problem,
    still_unanswered,
    verify_given,
    with_the_models_goal,
)
from elsewise.explaining.tabulation import tabulate
from elsewise.explaining.unanswered import limits_in_the_way
from elsewise.methods.base import Method, check_served
from elsewise.methods.exact import Exact
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference
from elsewise.models.budget import EvaluationBudget, TimeUp
from elsewise.presentation.glossary import Glossary
from elsewise.results.record import Origin, Run, record, recorded_target

MAX_ANSWERS = 100


@dataclass(frozen=True, eq=False)
class Engine:
    """It does not change once it is made, so any number of threads can use it.

    Wherever a method takes `constraints`, they replace the engine's own for that call.
    """

    reference: Reference
    method: Method
    constraints: CompiledConstraints
    glossary: Glossary | None
    n_jobs: int

    @classmethod
    def prepared(cls, reference: Reference, method: Method, spec: Constraints, glossary: Glossary | None) -> "Engine":
        """All that can be fitted is fitted now, so that no time limit pays for it and every worker receives it."""
        with compiling_ahead(method.kernel_warm_up):
            constraints = CompiledConstraints(spec, reference.schema, reference.codes)
            check_served(method, reference, spec)
            engine = cls(reference, method, constraints, glossary, reference.n_jobs)
            _ = reference.geometry, reference.laws, can_prove(reference), engine.record(None, 1)
            method.prepare(reference)
        return engine

    @property
    def spec(self) -> Constraints:
        """The constraints as they were stated."""
        return self.constraints.spec

    @property
    def takes_weights(self) -> bool:
        return "weights" in self.method.serves

    def record(self, target: Target, n: int) -> Run:
        """The part of a call's record that is known before the call."""
        return record(self.reference, self.method, target, self.spec, n)

    def with_added(self, added: Constraints) -> Constraints:
        """The engine's constraints and `added` at once. Whoever wrote `added` can lift none."""
        return self.constraints.merged_with(added) if added._stated() else self.spec

    def problem(
        self,
        rows: Any,
        target: Target,
        constraints: Constraints | None = None,
        *,
        deadline: float = math.inf,
        provisional: bool = False,
        earlier: Any = None,
    ) -> Problem:
        """If `provisional`, a single row's goal may come from the compiled copy, which saves a call of the model.

        With `earlier`, the one row is a person who is back, and the target and the limits are as in `follow_up`.
        """
        if earlier is not None:
            ((_, cohort),) = self._visit(earlier, rows, constraints, deadline).cohorts()
            return cohort
        reference = self.reference.for_target(target)
        spec = self.spec if constraints is None else checked(constraints)
        check_served(self.method, reference, spec, target)
        schema, codes = reference.schema.encode(rows_to_pandas(rows, "rows"), "rows")
        unchanged = schema is reference.schema and spec is self.spec
        compiled = self.constraints if unchanged else CompiledConstraints(spec, schema, reference.codes)
        problem = provisional_problem(reference, compiled, codes, target) if provisional else None
        if problem is None:
            budget = EvaluationBudget()
            problem = Problem(reference, compiled, codes, reference.goal(target, codes, schema, budget), budget)
        problem.budget.deadline = deadline
        return problem

    def explain(
        self,
        rows: Any,
        target: Target,
        *,
        n: int = 1,
        constraints: Constraints | None = None,
        time_limit: float | None = None,
        progress: bool | None = False,
        reasons: int = 0,
    ) -> Result:
        """See `Explainer.explain`."""
        start, frame = time.time(), rows_to_pandas(rows, "rows")
        deadline = start + _checked_seconds(time_limit)
        _check_count(n)
        check_reasons(reasons)
        problem = self.problem(frame, target, constraints, deadline=deadline, provisional=self.method.searches_the_copy)
        chunks = solve_all(self.method, problem, n, np.flatnonzero(problem.waiting), self.n_jobs)
        search = gathered(problem, chunks, partial(self._why, problem, reasons), progress)
        warn_of_failures(problem.budget)
        result = self._result(with_the_models_goal(problem, search.parts), frame.index, search, n, start)
        if search.stopped == "terminate":
            raise Terminated(result)
        return result

    def follow_up(
        self,
        earlier: Any,
        rows: Any = None,
        *,
        n: int = 1,
        constraints: Constraints | None = None,
        time_limit: float | None = None,
        progress: bool | None = False,
        reasons: int = 0,
    ) -> Result:
        """See `Explainer.follow_up`. The other arguments are those of `explain`."""
        start = time.time()
        _check_count(n)
        check_reasons(reasons)
        visit = self._visit(earlier, rows, constraints, start + _checked_seconds(time_limit))
        search = gathered(
            visit.problem,
            visit.solved(self.method, n, self.n_jobs),
            partial(self._why, visit.problem, reasons),
            progress,
        )
        warn_of_failures(visit.problem.budget)
        result = self._result(visit.problem, visit.index, search, n, start)
        result = Result(**vars(result) | visit.additions(result, search.parts))  # `replace` would make every table
        if search.stopped == "terminate":
            raise Terminated(result)
        return result

    def verify(
        self,
        rows: Any,
        answers: Any,
        target: Target,
        constraints: Constraints | None = None,
        *,
        earlier: Any = None,
        reasons: int = 0,
    ) -> Result:
        """The result for answers that are given, one for each row, and are verified as they are."""
        start, frame = time.time(), rows_to_pandas(rows, "rows")
        problem = self.problem(frame, target, constraints, earlier=earlier)
        codes = problem.schema.encode(rows_to_pandas(answers, "answers"), "answers")[1]
        waiting = np.flatnonzero(problem.waiting)
        proposals = Proposals(np.arange(len(waiting)), codes[waiting], repaired=True)
        parts = verify_given(problem, waiting, proposals, self.method.keeps_laws)
        return self._result(problem, frame.index, Searched(parts, self._why(problem, reasons, parts)), 1, start)

    def diagnosis(
        self,
        rows: Any,
        target: Target,
        constraints: Constraints | None = None,
        deadline: float = math.inf,
        *,
        earlier: Any = None,
    ) -> Diagnosis:
        """Searches the rows, ready to say why some have no answer. Past the deadline it raises `TimeUp`."""
        frame = rows_to_pandas(rows, "rows")
        problem = self.problem(frame, target, constraints, deadline=deadline, earlier=earlier)
        search = partial(self.explain, target=target) if earlier is None else partial(self.follow_up, earlier)

        def explain(positions: Array, spec: Constraints) -> Result:
            seconds = max(deadline - time.time(), 0)
            result = search(frame.iloc[positions], constraints=spec, time_limit=seconds)
            raise_if_stopped(result.run["stopped"], result.run["error"])
            if result.run["stopped"]:  # an unfinished search would name the wrong cause
                raise TimeUp
            return result

        def result_of(row: int, answer: Array, spec: Constraints) -> Result:
            return self.verify(frame.iloc[[row]], problem.schema.decode(answer[None]), target, spec, earlier=earlier)

        status = explain(np.arange(len(frame)), problem.constraints.spec).status
        if isinstance(self.method, Exact):
            return ProvedDiagnosis(problem, status, explain, True, self.method, result_of)
        return Diagnosis(problem, status, explain, self.takes_weights)

    def shared_actions(self, rows: Any, target: Target, k: int, constraints: Constraints | None) -> SharedActions:
        """See `Explainer.shared_actions`."""
        start, frame = time.time(), rows_to_pandas(rows, "rows")
        problem = self.problem(frame, target, constraints)

        def result_of(parts: list[Solved]) -> Result:
            return self._result(problem, frame.index, Searched(parts, self._why(problem, 0, parts)), 1, start)

        shared = share_actions(problem, k, result_of)
        warn_of_failures(problem.budget)
        return shared

    def _visit(self, earlier: Any, rows: Any, constraints: Constraints | None, deadline: float) -> Visit:
        advice = opened(earlier)
        advice.check_columns(self.reference.schema)
        frame, positions = advice.returning(rows)
        problem = self.problem(frame, recorded_target(advice.run), constraints)
        advice.check_not_mixed_up(frame.index, positions, problem)
        visit = Visit(advice.of(positions), frame.index, problem)
        visit.problem.budget.deadline = deadline
        return visit

    def _why(self, problem: Problem, reasons: int, parts: list[Solved]) -> Why:
        unanswered = {row: why.reason for row, why in still_unanswered(parts).items()}
        if not (unanswered or (reasons and parts)):
            return Why()
        problem = with_the_models_goal(problem, parts)
        why, searched = (
            Why(limits_in_the_way(problem, unanswered)),
            np.unique(np.concatenate([part.rows for part in parts])),
        )
        if not reasons:
            return why
        with problem.budget.without_deadline():
            rows = searched[problem.waiting[searched]]
            return why._replace(reasons=principal_reasons(problem, rows, reasons, self.glossary))

    def _result(self, problem: Problem, index: pd.Index, search: Searched, n: int, start: float) -> Result:
        tables = tabulate(problem, search, index)
        run = run_record(problem, self.method, search, n, start, self.glossary)
        origin = Origin(problem.reference, problem.goal.target, problem.constraints.spec)
        return Result(**tables, run=run, _origin=origin, _private_categories=problem.constraints.private_categories)


def _check_count(n: object) -> None:
    if not isinstance(n, Integral) or not 1 <= int(n) <= MAX_ANSWERS:
        raise InputError(f"`n` must be a whole number from 1 to {MAX_ANSWERS}, not {n!r}.")


def _checked_seconds(time_limit: float | None) -> float:
    if time_limit is not None and (not is_number(time_limit) or time_limit < 0):
        raise InputError(f"`time_limit` must be a number of seconds, not {time_limit!r}.")
    return math.inf if time_limit is None else time_limit
