"""The two ways in: any rows with their counterfactuals, or a result."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.compilation import CompiledConstraints, checked
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array
from elsewise.core.targets import Target
from elsewise.data.frames import Table, to_pandas
from elsewise.data.schema import Schema
from elsewise.evaluation.metrics.catalogue import chosen
from elsewise.evaluation.metrics.inputs import MetricInputs, Settings
from elsewise.evaluation.outcome import Evaluation
from elsewise.evaluation.reading import read_pairs
from elsewise.evaluation.scoring import score
from elsewise.methods.problem import Problem
from elsewise.methods.reference import Reference
from elsewise.models.budget import EvaluationBudget
from elsewise.results.schema import NOT_FOUND
from elsewise.results.tables import ResultTables


def evaluate(
    model: Any,
    data: Table,
    rows: Any,
    counterfactuals: Any,
    target: Target = None,
    *,
    metrics: str | Iterable[str] | None = None,
    constraints: Constraints | None = None,
    categorical: Iterable[Hashable] | None = None,
    labels: Any = None,
    random_state: int | None = 0,
    noise: float = Settings.noise,
    also_valid_for: Sequence[Any] = (),
    lof_neighbors: int = Settings.lof_neighbors,
    lof_scaling: str = Settings.lof_scaling,
    norm: int = Settings.norm,
    nearest: int | None = None,
    permutations: int = Settings.permutations,
    refit: Any = None,
) -> Evaluation:
    """Score counterfactuals from any tool, beside real rows that meet the target.

    Parameters
    ----------
    model : object
        The model, in any form that `Explainer` takes.
    data : DataFrame or ndarray
        Reference rows, with the features only.
    rows : DataFrame, ndarray, Series or dict
        The rows that were explained. Repeat a row that has several answers.
    counterfactuals : DataFrame, ndarray or list of dict
        Line i answers line i of `rows`. Give a blank line for a row that has no answer.
    target : label, Probability, Range or Change, optional
        What the model should say. None asks a model with two classes for the other class.
    metrics : str or list of str, optional
        The metrics' names, among which "default" and "all" stand for sets. By default, those that are quick.
    constraints : Constraints, optional
        What the metric `violations` checks.
    categorical : list of column names, optional
        Columns of numbers that are really codes for categories.
    labels : array-like, optional
        The true outcome of each row of `data`. Without them, the model's predictions say which rows meet the target.
    random_state : int or None, default 0
        The seed. None draws one.
    noise : float, default 0.1
        For `robustness`: the Gaussian noise on each changed number, in standard deviations.
    also_valid_for : list of models, optional
        For `robustness`: other models that should accept the answers. Set ``noise=0`` to test these alone.
    lof_neighbors : int, default 20
        The neighbours by which the local outlier factor judges density, at most 1,000.
    lof_scaling : {"raw", "minmax", "reciprocal"}, default "raw"
        "minmax" maps the range of the real rows' own factors to 0 to 1, and clips. "reciprocal" gives 1 over the
        factor, so that higher is better.
    norm : {1, 2}, default 2
        For `implausibility` and `unfaithfulness`: Manhattan or Euclidean distance.
    nearest : int, optional
        For the same two: average over only this many nearest rows, at most 1,000. By default over all.
    permutations : int, default 999
        For the multivariate Kolmogorov-Smirnov test. 0 skips it.
    refit : callable or list of models, optional
        For `survival`: a function from a seed to a fitted model, or a list of fitted models. By default the estimator
        is cloned and fitted on bootstrap samples of `data` and `labels`.

    Returns
    -------
    Evaluation
        Each counterfactual's scores, those of real rows, and tests of the two sets against each other.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> evaluation = ew.evaluate(GaussianNB().fit(X, y), X, X.iloc[[0, 1]], X.iloc[[60, 2]], target=1)
    >>> evaluation.counts
    {'valid': 1, 'invalid': 1, 'missing': 0}
    """
    names, spec = chosen(metrics), checked(constraints)
    settings = Settings(
        noise=noise,
        also_valid_for=also_valid_for,
        lof_neighbors=lof_neighbors,
        lof_scaling=lof_scaling,
        norm=norm,
        nearest=nearest,
        permutations=permutations,
        refit=refit,
    )
    reference = Reference(
        model, data, constraints=spec, categorical=categorical, labels=labels, random_state=random_state
    ).for_target(target)
    schema, origins, row, present, codes = read_pairs(reference.schema, rows, counterfactuals)
    lines = pd.DataFrame({"row": row, "rank": pd.Series(row).groupby(row).cumcount() + 1})
    inputs = MetricInputs(_problem(reference, schema, origins, target, spec), row[present], codes, settings)
    return score(inputs, names, lines, present)


def evaluate_result(
    reference: Reference,
    tables: ResultTables,
    target: Target,
    constraints: Constraints,
    metrics: str | Iterable[str] | None = None,
    **settings: Any,
) -> Evaluation:
    """Score a result, line for line with its `summary`. Rows that are `not_found` count as missing."""
    names, checked_settings = chosen(metrics), Settings(**settings)
    schema, rows = reference.schema.encode(to_pandas(tables.rows, "rows"), "rows")
    schema, codes = schema.encode(to_pandas(tables.counterfactuals, "counterfactuals"), "counterfactuals")
    lines = tables.summary[["row", "rank"]].reset_index(drop=True)
    problem = _problem(reference, schema, rows, target, constraints)
    inputs = MetricInputs(problem, lines["row"].to_numpy(np.int64), codes, checked_settings)
    unanswered = int((tables.status["status"] == NOT_FOUND).sum())
    return score(inputs, names, lines, np.ones(len(lines), bool), unanswered)


def _problem(reference: Reference, schema: Schema, rows: Array, target: Target, spec: Constraints) -> Problem:
    constraints = CompiledConstraints(spec, schema, reference.codes)
    return Problem(reference, constraints, rows, reference.goal(target, rows, schema), EvaluationBudget())
