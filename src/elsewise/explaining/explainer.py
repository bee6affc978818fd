"""The main entry: set up once on a model and its data, then explain any number of rows."""

import time
import warnings
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from elsewise import methods
from elsewise.constraints.compilation import CompiledConstraints, checked
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.frames import Table, rows_to_pandas
from elsewise.core.progress import progress_bar
from elsewise.core.targets import Target, is_number
from elsewise.explaining.chunks import solve_all
from elsewise.explaining.diagnosis import Diagnosis
from elsewise.explaining.tabulation import tabulate
from elsewise.explaining.verification import Verified
from elsewise.methods.base import Method, check_served
from elsewise.models.budget import EvaluationBudget
from elsewise.problem import Problem
from elsewise.reference import Reference
from elsewise.result import Result
from elsewise.results.origin import Origin
from elsewise.results.record import record, recorded_target
from elsewise.results.tables import NOT_FOUND

if TYPE_CHECKING:
    from elsewise.evaluation import Evaluation

MAX_ANSWERS = 100
_UNREACHED = {
    None: "",
    "time_limit": "The time limit passed before this row was finished.",
    "interrupt": "The run was interrupted before this row was finished.",
}


class Explainer:
    """Finds what would have to change for `model` to decide otherwise.

    `model` is a fitted estimator or pipeline, a torch module, a function of rows or an `ew.Model`. `data` holds
    reference rows, features only. `categorical` names number-coded columns that are categories. `labels` are the true
    outcomes of `data`, by default the model's predictions. `n_jobs` processes share a large batch; -1 uses every core.

    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = GaussianNB().fit(X, y)
    >>> result = Explainer(model, X).explain(X.head(2), target=1)
    >>> model.predict(result.counterfactuals).tolist()
    [1, 1]
    """

    def __init__(
        self,
        model: Any,
        data: Table,
        *,
        method: str | Method = "codice",
        constraints: Constraints | None = None,
        categorical: Iterable[Hashable] | None = None,
        labels: Any = None,
        random_state: int | None = 0,
        n_jobs: int | None = 1,
    ) -> None:
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise InputError(f"`n_jobs` must be a number of processes, or -1 for every core, not {n_jobs!r}.")
        self._n_jobs = 1 if n_jobs is None else int(n_jobs)
        self._method = method if isinstance(method, Method) else methods.get(method)
        self._constraints = checked(constraints)
        self._reference = reference = Reference(
            model,
            data,
            constraints=self._constraints,
            categorical=categorical,
            labels=labels,
            random_state=random_state,
        )
        self._compiled_constraints = CompiledConstraints(self._constraints, reference.schema, reference.codes)
        check_served(self._method, reference, self._constraints)
        # Fitted now, so that no time limit pays for them and every worker receives them.
        _ = reference.geometry, record(reference, self._method, None, self._constraints, 1)
        self._method.prepare(reference)

    def explain(
        self,
        rows: Any,
        target: Target = None,
        *,
        n: int = 1,
        constraints: Constraints | None = None,
        time_limit: float | None = None,
        progress: bool | None = None,
    ) -> Result:
        """Up to `n` verified counterfactuals for each of `rows`: a table, or one row as a Series or dict.

        `target` is a label, a `Probability`, a `Range` or a `Change`; None asks a two-class model for the other class.
        `constraints` replaces the explainer's for this call. After `time_limit` seconds, or on Ctrl-C, the rows that
        are finished are returned.
        """
        if not isinstance(n, Integral) or not 1 <= n <= MAX_ANSWERS:
            raise InputError(f"`n` must be a whole number from 1 to {MAX_ANSWERS}, not {n!r}.")
        if time_limit is not None and (not is_number(time_limit) or time_limit < 0):
            raise InputError(f"`time_limit` must be a number of seconds, not {time_limit!r}.")
        start = time.time()
        problem, index = self._problem(rows, target, constraints)
        problem.budget.deadline = start + (np.inf if time_limit is None else time_limit)
        parts, stopped = self._search(problem, n, progress)
        for budget in {id(part.budget): part.budget for part in parts}.values():
            problem.budget.add(budget)
        spec, budget = problem.constraints.spec, problem.budget
        cost = {"model_calls": budget.calls, "model_evaluations": budget.evaluations, "model_seconds": budget.seconds}
        run = record(self._reference, self._method, target, spec, n)
        run |= {"stopped": stopped, "cost": cost | {"seconds": time.time() - start}}
        tables = tabulate(problem, parts, index, _UNREACHED[stopped], run)
        return Result(**vars(tables), _origin=Origin(self._reference, target, spec))

    def diagnose(self, rows: Any, target: Target = None, *, constraints: Constraints | None = None) -> pd.DataFrame:
        """One line for each row with no answer: the smallest relaxation that gives it one, and the changes then."""
        frame = rows_to_pandas(rows, "rows")

        def explain(positions: Array, spec: Constraints) -> Result:
            result = self.explain(frame.iloc[positions], target, constraints=spec, progress=False)
            if result.run["stopped"]:
                raise KeyboardInterrupt  # an unfinished search would name the wrong cause
            return result

        problem, _ = self._problem(frame, target, constraints)
        status = explain(np.arange(len(frame)), problem.constraints.spec).status["status"]
        return Diagnosis(problem, explain, "weights" in self._method.serves).table(np.flatnonzero(status == NOT_FOUND))

    def evaluate(
        self,
        result: Result,
        metrics: str | Iterable[str] | None = None,
        *,
        noise: float = 0.1,
        also_valid_for: Sequence[Any] = (),
        lof_neighbors: int = 20,
        lof_scaling: str = "raw",
        norm: float = 2,
        nearest: int | None = None,
        permutations: int = 999,
    ) -> "Evaluation":
        """Score a result's counterfactuals, with the settings of `ew.evaluate`. Fitted parts are reused."""
        from elsewise.evaluation import evaluate_result

        if not isinstance(result, Result):
            raise InputError("`explainer.evaluate` takes a Result.", "For another tool's answers, use ew.evaluate.")
        origin = result._origin or Origin(self._reference, recorded_target(result.run), self._constraints)
        return evaluate_result(
            self._reference,
            result,
            origin.target,
            origin.constraints,
            metrics,
            noise=noise,
            also_valid_for=also_valid_for,
            lof_neighbors=lof_neighbors,
            lof_scaling=lof_scaling,
            norm=norm,
            nearest=nearest,
            permutations=permutations,
        )

    def __repr__(self) -> str:
        rows, columns = self._reference.codes.shape
        model = type(self._reference.predictor.model).__name__
        return f"<Explainer: {self._method.name} for a {model}, on {rows:,} rows of {columns:,} columns>"

    def _problem(self, rows: Any, target: Target, constraints: Constraints | None) -> tuple[Problem, pd.Index]:
        reference, spec = self._reference, self._constraints if constraints is None else checked(constraints)
        check_served(self._method, reference, spec, target)
        frame = rows_to_pandas(rows, "rows")
        schema, codes = reference.schema.encode(frame, "rows")
        unchanged = schema is reference.schema and spec is self._constraints
        compiled, budget = (
            self._compiled_constraints if unchanged else CompiledConstraints(spec, schema, reference.codes),
            EvaluationBudget(),
        )
        return Problem(reference, compiled, codes, reference.goal(target, codes, schema, budget), budget), frame.index

    def _search(self, problem: Problem, n: int, progress: bool | None) -> tuple[list[Verified], str | None]:
        """The finished chunks, and what stopped the others."""
        waiting = ~problem.goal.met & ~problem.goal.undefined
        parts: list[Verified] = []
        with progress_bar(int(waiting.sum()), "Explaining", " rows", progress) as bar:
            try:
                for answers in solve_all(self._method, problem, n, np.flatnonzero(waiting), self._n_jobs):
                    parts += answers
                    for part in answers:
                        bar.update(int(waiting[part.rows].sum()))
                        waiting[part.rows] = False
            except KeyboardInterrupt:
                warnings.warn(
                    f"Interrupted with {waiting.sum():,} rows to go. The finished ones are kept.", stacklevel=3
                )
                return parts, "interrupt"
        return parts, "time_limit" if waiting.any() else None
