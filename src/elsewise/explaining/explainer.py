"""The main entry: set up once on a model and its data, then explain any number of rows."""

import time
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from elsewise import methods
from elsewise.constraints import assumptions
from elsewise.constraints.compilation import CompiledConstraints, checked
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.signals import Terminated, raise_if_stopped
from elsewise.core.targets import Target, is_number
from elsewise.data.frames import Table, rows_to_pandas
from elsewise.explaining.actions import SharedActions, share_actions
from elsewise.explaining.diagnosis import Diagnosis, ProvedDiagnosis
from elsewise.explaining.result import Result
from elsewise.explaining.run_record import run_record
from elsewise.explaining.running import Search, search_rows, warn_of_failures
from elsewise.explaining.solving import provisional_problem, verify_given, with_the_models_goal
from elsewise.explaining.tabulation import tabulate
from elsewise.methods.base import Method, check_served
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference
from elsewise.models.budget import EvaluationBudget
from elsewise.presentation.glossary import Glossary, check_glossary
from elsewise.results.record import Origin, record, recorded_target
from elsewise.results.tables import NOT_FOUND

if TYPE_CHECKING:
    from elsewise.evaluation import Evaluation

MAX_ANSWERS = 100


class Explainer:
    """Finds what would have to change for a model to decide otherwise.

    Make one for a model and its data, and keep it: everything that can be learnt once is learnt here. One explainer
    may be called from many threads at once, if the model may. A pickled one opens only in the release that made it.

    Parameters
    ----------
    model : object
        A fitted estimator or pipeline, a booster, a torch module, a function of rows, or an `ew.Model`.
    data : DataFrame or ndarray
        Reference rows, usually those that the model was trained on, with the features only. They give each column's
        range and precision, and the laws of the data. A pandas or polars frame, or a NumPy array.
    method : str or Method, default "codice"
        One of `ew.methods.names()`, or a settings object such as `ew.methods.Codice(noise=0.1)`.
    constraints : Constraints, optional
        What may change, and how. The limits that `assumed` lists hold beside them.
    categorical : list of column names, optional
        Columns of numbers that are really codes for categories.
    labels : array-like, optional
        The true outcome of each row of `data`. Retraining the model needs them. Where other methods and metrics need
        outcomes, the model's predictions stand in.
    random_state : int or None, default 0
        The seed. None draws one, and the result records it.
    n_jobs : int, default 1
        How many processes share a large batch. -1 uses every core.
    glossary : Glossary, optional
        The names, units and words that sentences, plots and pages use.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = GaussianNB().fit(X, y)
    >>> result = ew.Explainer(model, X).explain(X.head(2), target=1)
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
        glossary: Glossary | None = None,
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
            n_jobs=self._n_jobs,
        )
        self._compiled_constraints = CompiledConstraints(self._constraints, reference.schema, reference.codes)
        check_glossary(glossary, reference, self._constraints)
        self._glossary = glossary
        check_served(self._method, reference, self._constraints)
        # Fitted now, so that no time limit pays for them and every worker receives them.
        _ = reference.geometry, reference.laws, reference.compiled
        record(reference, self._method, None, self._constraints, 1)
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
        """Find counterfactuals: changes to each row that the model accepts and the constraints permit.

        The rows that are finished are returned if the time limit passes, on Ctrl-C, and if the model starts to fail
        part-way. `result.run["stopped"]` then says which it was, and the other rows have the cause "stopped". SIGTERM
        raises a `SystemExit` with status 143, whose attribute `result` holds the finished rows.

        Parameters
        ----------
        rows : DataFrame, ndarray, Series or dict
            The rows to explain, with the data's columns. One row may be a Series or a dict.
        target : label, list of labels, Probability, Range or Change, optional
            What the model should say instead. None asks a model with two classes for the other class.
        n : int, default 1
            The most answers to give for each row, up to 100.
        constraints : Constraints, optional
            Replaces the explainer's constraints for this call.
        time_limit : float, optional
            The seconds after which the call returns with what it has finished.
        progress : bool, optional
            Whether to show a progress bar. By default it shows only on a terminal or in a notebook.

        Returns
        -------
        Result
            The answers, their changes, and the status of each row.

        Examples
        --------
        >>> import elsewise as ew
        >>> import pandas as pd
        >>> data = pd.DataFrame({"income": range(1000, 6000, 100)})
        >>> approve = ew.Model(lambda rows: rows["income"] >= 3000, output="label")
        >>> ew.Explainer(approve, data).explain({"income": 2500}, target=True).counterfactuals
           income
        0    3000
        """
        if not isinstance(n, Integral) or not 1 <= n <= MAX_ANSWERS:
            raise InputError(f"`n` must be a whole number from 1 to {MAX_ANSWERS}, not {n!r}.")
        if time_limit is not None and (not is_number(time_limit) or time_limit < 0):
            raise InputError(f"`time_limit` must be a number of seconds, not {time_limit!r}.")
        start = time.time()
        problem, index = self._problem(rows, target, constraints, provisional=self._method.searches_the_copy)
        problem.budget.deadline = start + (np.inf if time_limit is None else time_limit)
        search = search_rows(self._method, problem, n, self._n_jobs, progress)
        warn_of_failures(problem.budget)
        result = self._result(with_the_models_goal(problem, search.parts), index, search, n, start)
        if search.stopped == "terminate":
            raise Terminated(result)
        return result

    def diagnose(self, rows: Any, target: Target = None, *, constraints: Constraints | None = None) -> pd.DataFrame:
        """Say why rows have no answer, by finding the smallest relaxation of the constraints that gives each one.

        Parameters
        ----------
        rows : DataFrame, ndarray, Series or dict
            The rows, as for `explain`.
        target : label, list of labels, Probability, Range or Change, optional
            What the model should say instead, as for `explain`.
        constraints : Constraints, optional
            Replaces the explainer's constraints for this call.

        Returns
        -------
        DataFrame
            A line for each row with no answer: its position as `row`, the `constraint` that is in the way, its
            `relaxation` in words, and the `changes` that then meet the target. With `method="exact"`, `proved` says
            whether it is proved that no smaller relaxation will do.

        Examples
        --------
        >>> import elsewise as ew
        >>> import pandas as pd
        >>> data = pd.DataFrame({"income": range(1000, 6000, 100)})
        >>> approve = ew.Model(lambda rows: rows["income"] >= 3000, output="label")
        >>> capped = ew.Constraints(ranges={"income": (None, 2800)})
        >>> ew.Explainer(approve, data, constraints=capped).diagnose({"income": 2500}, True)["constraint"].tolist()
        ['ranges: income']
        """
        frame = rows_to_pandas(rows, "rows")

        def explain(positions: Array, spec: Constraints) -> Result:
            result = self.explain(frame.iloc[positions], target, constraints=spec, progress=False)
            raise_if_stopped(result.run["stopped"], result.run["error"])  # or it would name the wrong cause
            return result

        def result_of(row: int, answer: Array, spec: Constraints) -> Result:
            return self._result_of(frame.iloc[[row]], problem.schema.decode(answer[None]), target, spec)

        problem, _ = self._problem(frame, target, constraints)
        status = explain(np.arange(len(frame)), problem.constraints.spec).status
        unanswered = np.flatnonzero(status["status"] == NOT_FOUND)
        if isinstance(self._method, methods.Exact):
            return ProvedDiagnosis(problem, explain, True, self._method, result_of).proved_table(unanswered, status)
        return Diagnosis(problem, explain, "weights" in self._method.serves).table(unanswered)

    def shared_actions(
        self, rows: Any, target: Target = None, *, k: int = 4, constraints: Constraints | None = None
    ) -> SharedActions:
        """Find a few actions that together serve the most rows at the least cost.

        An action is one set of changes that is given to many rows alike, such as "raise income by 500".

        Parameters
        ----------
        rows : DataFrame or ndarray
            The rows, as for `explain`. Those that already meet the target need no action.
        target : label, list of labels, Probability, Range or Change, optional
            What the model should say instead, as for `explain`.
        k : int, default 4
            The most actions to find, up to 50.
        constraints : Constraints, optional
            Replaces the explainer's constraints for this call.

        Returns
        -------
        SharedActions
            The actions, and each row's answer under its cheapest action that works.

        Examples
        --------
        >>> import elsewise as ew
        >>> import pandas as pd
        >>> data = pd.DataFrame({"income": range(1000, 6000, 100)})
        >>> approve = ew.Model(lambda rows: rows["income"] >= 3000, output="label")
        >>> ew.Explainer(approve, data).shared_actions(data[15:20], True, k=1).actions["add"].tolist()
        [500.0]
        """
        start = time.time()
        problem, index = self._problem(rows, target, constraints)
        shared = share_actions(problem, k, lambda parts: self._result(problem, index, Search(parts), 1, start))
        warn_of_failures(problem.budget)
        return shared

    def assumed(self) -> pd.DataFrame:
        """List the limits that were assumed and not stated, such as that a protected trait is fixed.

        Returns
        -------
        DataFrame
            A line for each: its `column`, the field of `Constraints` that would state it as `limit`, and `why`.

        Examples
        --------
        >>> import elsewise as ew
        >>> import pandas as pd
        >>> data = pd.DataFrame({"income": range(100), "gender": ["F", "M"] * 50})
        >>> ew.Explainer(lambda rows: rows["income"] * 1.0, data).assumed()
           column      limit                                    why
        0  gender  immutable  It looks like a protected trait: sex.
        """
        return assumptions.as_table(self._compiled_constraints.assumed)

    def laws(self) -> pd.DataFrame:
        """List the laws of the data: what its rows obey and chance would not, such as that every wife is married.

        Returns
        -------
        DataFrame
            Each `law`, as text that the constraint `rules` accepts wherever that is possible, and its `evidence`.

        Examples
        --------
        >>> import elsewise as ew
        >>> import numpy as np, pandas as pd
        >>> days = np.sort(np.random.default_rng(0).integers(0, 365, (500, 2)))
        >>> data = pd.DataFrame(days, columns=["start", "end"])
        >>> ew.Explainer(lambda rows: rows["end"] * 1.0, data).laws()["law"].tolist()
        ['start <= end']
        """
        return self._reference.laws.beside(self._compiled_constraints).table()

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
        refit: Any = None,
    ) -> "Evaluation":
        """Score a result's counterfactuals, as `ew.evaluate` does, reusing all that this explainer has fitted.

        Parameters
        ----------
        result : Result
            What `explain` returned.
        metrics : str or list of str, optional
            The metrics' names, or "all". By default, those that are quick.
        noise, also_valid_for, lof_neighbors, lof_scaling, norm, nearest, permutations, refit
            The metrics' settings, which `ew.evaluate` describes.

        Returns
        -------
        Evaluation
            Each counterfactual's scores, beside those of real rows.

        Examples
        --------
        >>> import elsewise as ew
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> explainer = ew.Explainer(GaussianNB().fit(X, y), X)
        >>> explainer.evaluate(explainer.explain(X.tail(2), 1), ["validity"]).scores["validity"].tolist()
        [1.0, 1.0]
        """
        from elsewise.evaluation import evaluate_result

        if not isinstance(result, Result):
            raise InputError("`explainer.evaluate` takes a Result.", "For another tool's answers, use ew.evaluate.")
        origin = result._origin or Origin(self._reference, recorded_target(result.run), self._constraints)
        return evaluate_result(
            self._reference.for_target(origin.target),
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
            refit=refit,
        )

    def __repr__(self) -> str:
        rows, columns = self._reference.codes.shape
        model = type(self._reference.predictor.model).__name__
        return f"<Explainer: {self._method.name} for a {model}, on {rows:,} rows of {columns:,} columns>"

    def _problem(
        self, rows: Any, target: Target, constraints: Constraints | None, provisional: bool = False
    ) -> tuple[Problem, pd.Index]:
        """If `provisional`, a single row's goal may come from the compiled copy, which saves a call of the model."""
        reference = self._reference.for_target(target)
        spec = self._constraints if constraints is None else checked(constraints)
        check_served(self._method, reference, spec, target)
        frame = rows_to_pandas(rows, "rows")
        schema, codes = reference.schema.encode(frame, "rows")
        unchanged = schema is reference.schema and spec is self._constraints
        compiled = self._compiled_constraints if unchanged else CompiledConstraints(spec, schema, reference.codes)
        if provisional and (copied := provisional_problem(reference, compiled, codes, target)) is not None:
            return copied, frame.index
        budget = EvaluationBudget()
        return Problem(reference, compiled, codes, reference.goal(target, codes, schema, budget), budget), frame.index

    def _result_of(self, rows: Any, answers: Any, target: Target, constraints: Constraints | None = None) -> Result:
        """The result for answers that are given, one for each row, and are verified as they are."""
        start = time.time()
        problem, index = self._problem(rows, target, constraints)
        codes = problem.schema.encode(rows_to_pandas(answers, "answers"), "answers")[1]
        waiting = np.flatnonzero(problem.waiting)
        proposals = Proposals(np.arange(len(waiting)), codes[waiting], repaired=True)
        parts = verify_given(problem, waiting, proposals, self._method.keeps_laws)
        return self._result(problem, index, Search(parts), 1, start)

    def _result(self, problem: Problem, index: pd.Index, search: Search, n: int, start: float) -> Result:
        run = run_record(problem, self._method, search, n, start, self._glossary)
        tables = tabulate(problem, search.parts, index, search.stopped)
        origin = Origin(problem.reference, problem.goal.target, problem.constraints.spec)
        return Result(**tables, run=run, _origin=origin, _private_categories=problem.constraints.private_categories)
