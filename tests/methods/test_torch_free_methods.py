"""The methods that need no torch, on other kinds of data and target than the contract's."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import elsewise as ew

X, Y = load_iris(return_X_y=True)
X, Y = X[::2], Y[::2]


@pytest.fixture(params=["face", "face-kde", "face-epsilon", "growing-spheres", "causal-gp"])
def method(request):
    return lambda graph: ew.methods.Causal(graph) if request.param == "causal-gp" else request.param


@pytest.mark.parametrize("model", [LogisticRegression(max_iter=500), LinearSVC()], ids=["probabilities", "scores"])
def test_one_class_of_three(method, model):
    result = ew.Explainer(model.fit(X, Y), X, method=method({3: [2]})).explain(X[-3:], 1)
    assert model.predict(result.counterfactuals).tolist() == [1, 1, 1]


def test_a_regression(method):
    model = LinearRegression().fit(X, Y)
    result = ew.Explainer(model, X, method=method({3: [2]})).explain(X[-3:], ew.Range(1.0, 1.3))
    assert model.predict(result.counterfactuals) == pytest.approx([1.15] * 3, abs=0.15)


def test_only_categories(method):
    data = pd.DataFrame(np.random.default_rng(0).choice(list("abc"), (200, 4)), columns=list("wxyz"))
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(data, (data == "a").sum(axis=1) >= 2)
    result = ew.Explainer(model, data, method=method({})).explain(data[~model.predict(data)][:3], True)
    assert model.predict(result.counterfactuals).tolist() == [True] * 3


def test_blanks_in_the_data_reach_no_answer(method):
    data = np.where(np.random.default_rng(0).random(X.shape) < 0.08, np.nan, X)
    model = HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=5).fit(data, Y == 2)
    rows = X[-2:].copy()
    rows[1, 0] = np.nan
    result = ew.Explainer(model, data, method=method({3: [2, 0]})).explain(rows, False)
    assert np.array_equal(np.isnan(result.counterfactuals), np.isnan(rows))


def test_one_feature(method):
    model = LogisticRegression().fit(X[:, 2:3], Y == 2)
    result = ew.Explainer(model, X[:, 2:3], method=method({})).explain(X[-1:, 2:3], False, n=2)
    assert model.predict(result.counterfactuals).tolist() in ([False], [False, False])


@pytest.mark.parametrize("name", ["face", "growing-spheres"])
def test_dummies_and_a_derived_column(name):
    data = pd.DataFrame(X[:, 2:], columns=["length", "width"]).assign(area=lambda rows: rows.length * rows.width)
    data = data.join(pd.get_dummies(np.digitize(X[:, 0], [5.5, 6.5]), prefix="size", dtype=int))
    dummies = ["size_0", "size_1", "size_2"]
    model = LogisticRegression(max_iter=500).fit(data, Y == 2)
    constraints = ew.Constraints(one_hot={"size": dummies}, derived={"area": "length * width"})
    new = ew.Explainer(model, data, method=name, constraints=constraints).explain(data[-3:], False).counterfactuals
    assert new[dummies].sum(axis=1).tolist() == [1, 1, 1]
    assert np.allclose(new.area, new.length * new.width)


def test_special_codes_in_the_data_count_as_blanks(method):
    coded = np.where((np.arange(len(X)) % 5 == 0)[:, None] & [False, False, False, True], -9, X)
    rows = X[-2:].copy()
    rows[1, 3] = -9

    def explained(data, rows, **stated):
        model = ew.Model(lambda x: x[:, 2] + np.where(x[:, 3] > 0, x[:, 3], 1) < 5.5, output="label")
        explainer = ew.Explainer(model, data, method=method({3: [2]}), constraints=ew.Constraints(**stated))
        return explainer.explain(rows, True).counterfactuals

    found = explained(coded, rows, special_codes={3: [-9]})
    assert (found[:, 3] == -9).tolist() == [False, True]
    with_blanks = explained(*(np.where(table == -9, np.nan, table) for table in (coded, rows)))
    np.testing.assert_array_equal(found[0], with_blanks[0])
