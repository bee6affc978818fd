"""The many forms in which a model gives its answer. The reference is a fitted model that each form is made from."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from loans import loans
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import elsewise as ew

DATA = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)).round(2), columns=["a", "b", "c"])
LABELS = 1 * (DATA["a"] + DATA["b"] > 0)
MODEL = LogisticRegression().fit(DATA, LABELS)
ROWS = DATA[MODEL.predict(DATA) == 0][:3]


def chance(rows):
    return MODEL.predict_proba(rows)[:, 1]


def answers(model, target, data=DATA, rows=ROWS):
    found = ew.Explainer(model, data).explain(rows, target).counterfactuals
    assert len(found) == len(rows)
    return found


CLASSIFIERS = {
    "classes in an array": (ew.Model(MODEL.predict_proba, classes=MODEL.classes_), 1),
    "classes in an index": (ew.Model(MODEL.predict_proba, classes=pd.Index(["no", "yes"])), "yes"),
    "a frame of named classes": (lambda rows: pd.DataFrame({"yes": chance(rows), "no": 1 - chance(rows)}), "yes"),
    "a polars frame": (lambda rows: pl.DataFrame({"yes": chance(rows), "no": 1 - chance(rows)}), "yes"),
    "a nullable frame": (lambda rows: pd.DataFrame(MODEL.predict_proba(rows), dtype="Float64"), 1),
    "a column of lists": (lambda rows: pd.Series(MODEL.predict_proba(rows).tolist()), 1),
    "categories": (lambda rows: pd.Categorical(np.where(chance(rows) > 0.5, "yes", "no")), "yes"),
    "one against all": (lambda rows: MODEL.predict_proba(rows) ** 2, 1),
}


@pytest.mark.parametrize("form", CLASSIFIERS)
def test_a_classifier_in_any_form(form):
    assert MODEL.predict(answers(*CLASSIFIERS[form])).all()


REGRESSIONS = {
    "objects": lambda rows: chance(rows).astype(object),
    "decimals": lambda rows: [Decimal(value) for value in chance(rows)],
    "a list with None": lambda rows: np.where(rows["c"] > 9, None, chance(rows)).tolist(),
    "one column": lambda rows: chance(rows)[:, None],
}


@pytest.mark.parametrize("form", REGRESSIONS)
def test_a_regression_in_any_form(form):
    assert chance(answers(REGRESSIONS[form], ew.Range(0.8))).min() >= 0.8


TWO_LABELS = np.column_stack([LABELS, DATA["c"] > 0])
UNREADABLE = {
    "records": (lambda rows: [{"yes": value} for value in chance(rows)], "not one array"),
    "a mapping": (lambda rows: {"yes": chance(rows), "no": 1 - chance(rows)}, "not one array"),
    "a label and a score": (
        lambda rows: pd.DataFrame({"label": MODEL.predict(rows), "p": chance(rows)}),
        "some hold labels",
    ),
    "two labels": (RidgeClassifier().fit(DATA, TWO_LABELS), "2 labels for each row. Give"),
    "two numbers": (Ridge().fit(DATA, TWO_LABELS), "one number"),
    "rescaled by its batch": (lambda rows: chance(rows - rows.mean()), "depends on the other rows"),
    "sorted": (lambda rows: chance(rows.sort_values("a")), "depends on the other rows"),
}


@pytest.mark.parametrize("form", UNREADABLE)
def test_an_answer_that_could_be_misread_is_refused(form):
    model, message = UNREADABLE[form]
    with pytest.raises(ew.InputError, match=message):
        ew.Explainer(model, DATA)


def test_the_classes_are_no_single_word():
    with pytest.raises(ew.InputError, match="list"):
        ew.Model(chance, classes="no")


def test_a_model_that_takes_some_columns_in_another_order():
    model = LogisticRegression().fit(DATA[["b", "a"]], LABELS)
    found = answers(model, 1)
    assert model.predict(found[["b", "a"]]).all()
    assert found["c"].equals(ROWS["c"])


def test_scores_for_pairs_of_classes_are_not_taken_for_the_classes():
    """With three classes there are three pairs, so the shape does not tell."""
    labels = np.digitize(DATA["a"], [-0.5, 0.5])
    model = GridSearchCV(SVC(decision_function_shape="ovo"), {}, cv=2).fit(DATA, labels)
    assert set(model.predict(answers(model, 2, rows=DATA[model.predict(DATA) == 0][:3]))) == {2}


def test_an_outlier_detector_is_followed_by_its_score():
    model = IsolationForest(n_estimators=10, contamination=0.1, random_state=0).fit(DATA)
    result = ew.Explainer(model, DATA).explain(DATA[model.predict(DATA) == -1][:3], 1)
    assert model.predict(result.counterfactuals).tolist() == [1, 1, 1]
    np.testing.assert_allclose(result.summary["after"], model.decision_function(result.counterfactuals))


@pytest.mark.parametrize("last", ["Sigmoid", "Softmax", "LogSoftmax", "Identity"])
def test_a_torch_module_gives_the_probability_that_its_last_layer_means(last):
    torch = pytest.importorskip("torch")
    weights, bias = torch.tensor(MODEL.coef_), torch.tensor(MODEL.intercept_)
    if "Softmax" in last:
        weights, bias = torch.cat([0 * weights, weights]), torch.cat([0 * bias, bias])
    layer = torch.nn.Linear(3, len(bias))
    layer.load_state_dict({"weight": weights, "bias": bias})
    module = torch.nn.Sequential(layer, getattr(torch.nn, last)(*[1] * ("Softmax" in last)))
    result = ew.Explainer(module, DATA).explain(ROWS, 1)
    np.testing.assert_allclose(result.summary["before"], chance(ROWS), atol=1e-5)
    assert MODEL.predict(result.counterfactuals).tolist() == [1, 1, 1]


def test_a_change_is_relative_to_each_models_own_prediction():
    data = loans()[0]

    def doubled(rows):
        return 2.0 * rows["income"]

    method = ew.methods.Codice(also_valid_for=[doubled])
    result = ew.Explainer(lambda rows: 1.0 * rows["income"], data, method=method).explain(data[:3], ew.Change(0.1, 0.2))
    assert (result.counterfactuals["income"] / data["income"][:3]).between(0.1 + 1, 0.2 + 1).tolist() == [True] * 3
