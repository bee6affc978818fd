"""Pipelines with samplers, scorecards and explainable boosting machines have copies, and so proofs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import elsewise as ew
from tests.compiled.tables import TEXTS, assert_copied, table

pytestmark = pytest.mark.filterwarnings("ignore")


def sampled(estimator):
    imblearn = pytest.importorskip("imblearn")
    encoder = make_column_transformer((OneHotEncoder(), TEXTS), remainder=StandardScaler())
    samplers = imblearn.over_sampling.SMOTE(random_state=0), imblearn.under_sampling.TomekLinks()
    return imblearn.pipeline.make_pipeline(encoder, *samplers, estimator)


def scorecard(names, estimator=None, **options):
    optbinning = pytest.importorskip("optbinning")
    return optbinning.Scorecard(optbinning.BinningProcess(list(names), **options), estimator or LogisticRegression())


def boosting_machine(task="two", **options):
    glassbox = pytest.importorskip("interpret.glassbox")
    kind = glassbox.ExplainableBoostingRegressor if task == "value" else glassbox.ExplainableBoostingClassifier
    quick = {"outer_bags": 1, "max_rounds": 30, "learning_rate": 0.2, "max_interaction_bins": 9, "n_jobs": 1}
    return kind(**quick | options)


def test_samplers_are_passed_over():
    data, labels = table()
    assert_copied(sampled(LogisticRegression()).fit(data, labels["two"]), data)
    forest = pytest.importorskip("imblearn.ensemble").BalancedRandomForestClassifier(5, random_state=0)
    assert_copied(sampled(forest).fit(data, labels["three"]), data)


@pytest.mark.parametrize("special", [[0, 30], {"none": 0, "round": [30, 40]}])
def test_a_scorecard_with_blanks_special_codes_and_dropped_columns(special):
    data, labels = table(blanks=True, texts=object)
    card = scorecard(
        data.columns[:0:-1], special_codes=special, selection_criteria={"iv": {"strategy": "highest", "top": 4}}
    )
    card.fit(data, labels["two"], metric_special="empirical", metric_missing="empirical")
    assert not card.binning_process_.get_support().all()
    assert_copied(card, data)


def test_binning_as_a_step():
    data, labels = table(blanks=True, texts=object)
    process = scorecard(data).binning_process
    assert_copied(make_pipeline(process, RandomForestClassifier(5, random_state=0)).fit(data, labels["two"]), data)
    assert_copied(make_pipeline(process, LinearRegression()).fit(data, labels["value"]), data)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("two", {"interactions": 4}),
        ("two", {"interactions": [(0, 1, 2), (1, 4)], "feature_types": ["continuous", *["nominal"] * 4, "continuous"]}),
        ("three", {"interactions": 0}),
        ("three", {"interactions": [(0, 1)]}),
        ("value", {"interactions": 2, "objective": "gamma_deviance"}),
    ],
    ids=str,
)
def test_explainable_boosting(task, options):
    data, labels = table(blanks=True)
    assert_copied(boosting_machine(task, **options).fit(data, labels[task]), data)


@pytest.mark.parametrize(
    "make", [lambda: sampled(LogisticRegression()), lambda: scorecard(["age", *TEXTS]), boosting_machine]
)
def test_their_optimum_is_that_of_brute_force(make):
    data, labels = table(texts=object)
    data = data[["age", *TEXTS]]
    model = make().fit(data, labels["two"])
    axes = [range(data.age.min(), data.age.max() + 1), *(data[name].unique() for name in TEXTS)]
    grid = pd.MultiIndex.from_product(axes, names=list(data)).to_frame(index=False).astype(data.dtypes)
    good, rows = grid[model.predict(grid) == 1], data[model.predict(data) == 0].head(5)
    least = [
        ((good.age - row.age).abs() / data.age.std() + (good[TEXTS] != row[TEXTS]).sum(axis=1)).min()
        for _, row in rows.iterrows()
    ]
    result = ew.Explainer(model, data, method="exact", constraints=ew.Constraints(mutable=list(data))).explain(rows, 1)
    assert np.all(result.details["proof"] == "optimal")
    assert_allclose(result.details["lower_bound"], least, rtol=1e-5)
