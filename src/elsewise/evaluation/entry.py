"""The two ways in: any rows with their counterfactuals, or a result."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.compilation import CompiledConstraints, checked
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array
from elsewise.core.frames import Table, to_pandas
from elsewise.core.schema import Schema
from elsewise.core.targets import Target
from elsewise.evaluation.outcome import Evaluation
from elsewise.evaluation.reading import read_pairs
from elsewise.evaluation.scoring import score
from elsewise.metrics.catalogue import chosen
from elsewise.metrics.inputs import MetricInputs
from elsewise.metrics.settings import Settings
from elsewise.models.budget import EvaluationBudget
from elsewise.problem import Problem
from elsewise.reference import Reference
from elsewise.results.tables import NOT_FOUND, ResultTables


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
) -> Evaluation:
    """Score counterfactuals from any tool. Line i of `counterfactuals` answers line i of `rows`.

    Repeat a row that has several answers, and give a blank line for one that has none. `metrics` are names, among
    which "default" and "all" stand for sets. `noise` (in standard deviations) and `also_valid_for` (other models) are
    for robustness. `lof_scaling` is "raw", "minmax" or "reciprocal". Implausibility and unfaithfulness take distances
    in the `norm` 1 or 2, to every row or to the `nearest` few. `permutations=0` skips the multivariate test.

    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> evaluation = evaluate(GaussianNB().fit(X, y), X, X.iloc[[0, 1]], X.iloc[[19, 2]], target=1)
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
    )
    reference = Reference(
        model, data, constraints=spec, categorical=categorical, labels=labels, random_state=random_state
    )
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
