"""The main entry: set up once on a model and its data, then explain any number of rows."""

from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import pandas as pd

from elsewise import methods
from elsewise.constraints import assumptions
from elsewise.constraints.compilation import checked
from elsewise.constraints.spec import Constraints
from elsewise.core.errors import InputError
from elsewise.core.targets import Target
from elsewise.data.frames import Table
from elsewise.explaining.actions import SharedActions
from elsewise.explaining.engine import Engine
from elsewise.explaining.result import Result
from elsewise.methods.base import Method
from elsewise.methods.reference import Reference
from elsewise.presentation.glossary import Glossary, check_glossary
from elsewise.presentation.laws import law_table
from elsewise.results.record import Origin, recorded_target

if TYPE_CHECKING:
    from elsewise.evaluation import Evaluation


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
        method, spec = method if isinstance(method, Method) else methods.get(method), checked(constraints)
        reference = Reference(
            model,
            data,
            constraints=spec,
            categorical=categorical,
            labels=labels,
            random_state=random_state,
            n_jobs=1 if n_jobs is None else int(n_jobs),
        )
        check_glossary(glossary, reference, spec)
        self._engine = Engine.prepared(reference, method, spec, glossary)

    def explain(
        self,
        rows: Any,
        target: Target = None,
        *,
        n: int = 1,
        constraints: Constraints | None = None,
        time_limit: float | None = None,
        progress: bool | None = None,
        reasons: int = 0,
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
        reasons : int, default 0
            The most principal reasons to give in `result.reasons` for each row that misses the target, up to 100.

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
        return self._engine.explain(
            rows, target, n=n, constraints=constraints, time_limit=time_limit, progress=progress, reasons=reasons
        )

    def follow_up(self, earlier: Any, rows: Any = None, *, n: int = 1, reasons: int = 0) -> Result:
        """Follow up earlier advice, when the model has changed or people are back with new values.

        An option that still works stays. Otherwise the same features are tried, and only then others. The target is
        the earlier one, and `moves` and `old.` count from the first visit, through any number of follow-ups.

        Parameters
        ----------
        earlier : Result, Job, str or Path
            What `explain`, `follow_up` or a finished batch job gave, or its folder.
        rows : DataFrame or Series, optional
            The people's values today, matched to the earlier rows by index. Any subset may come back. A table with no
            index must hold all of them, in their order. By default, the stored rows are used.
        n : int, default 1
            The most answers to give for each row. Someone whose earlier options still work is given only those.
        reasons : int, default 0
            The most principal reasons to give for each row, as for `explain`.

        Returns
        -------
        Result
            Its `status.follow_up` is "met", "kept", "adjusted", "replaced", "lost" or "none" for each row.

        Examples
        --------
        >>> import elsewise as ew
        >>> import pandas as pd
        >>> data = pd.DataFrame({"income": range(1000, 6000, 100)})
        >>> explainer = ew.Explainer(ew.Model(lambda rows: rows["income"] >= 3000, output="label"), data)
        >>> earlier = explainer.explain(pd.DataFrame({"income": [2000, 2500]}, index=["A1", "A2"]), True)
        >>> today = pd.DataFrame({"income": [2400, 3100]}, index=["A1", "A2"])
        >>> explainer.follow_up(earlier, today).status["follow_up"].to_dict()
        {'A1': 'kept', 'A2': 'met'}
        """
        return self._engine.follow_up(earlier, rows, n=n, reasons=reasons, progress=None)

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
        return self._engine.diagnosis(rows, target, constraints).table()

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
        return self._engine.shared_actions(rows, target, k, constraints)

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
        >>> data = pd.DataFrame({"income": range(1000, 6000, 50), "gender": ["F", "M"] * 50})
        >>> ew.Explainer(lambda rows: rows["income"] * 1.0, data).assumed()
           column      limit                                    why
        0  gender  immutable  It looks like a protected trait: sex.
        """
        return assumptions.as_table(self._engine.constraints.assumed)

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
        return law_table(self._engine.reference.laws.beside(self._engine.constraints))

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
        origin = result._origin or Origin(self._engine.reference, recorded_target(result.run), self._engine.spec)
        return evaluate_result(
            self._engine.reference.for_target(origin.target),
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
        reference, method = self._engine.reference, self._engine.method
        (rows, columns), model = reference.codes.shape, type(reference.predictor.model).__name__
        return f"<Explainer: {method.name} for a {model}, on {rows:,} rows of {columns:,} columns>"


def engine_of(explainer: Explainer) -> Engine:
    """For the server, batch jobs and the command, which need more of an explainer than its users do."""
    if not isinstance(explainer, Explainer):
        raise InputError(f"`explainer` is a {type(explainer).__name__}.", "Give an ew.Explainer.")
    return explainer._engine
