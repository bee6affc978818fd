from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from loans import loan_model, loans, pipeline
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import GradientBoostingClassifier

import elsewise as ew


def feature_sets(result):
    return result.changes.groupby(["row", "rank"])["feature"].agg(frozenset)


@pytest.mark.parametrize("method", ["codice", "codice-paper", "codice-l1", "nearest"])
def test_three_answers_change_different_features(method):
    model, data, rows = loan_model()
    result = ew.Explainer(model, data, method=method).explain(rows, "good", n=3)
    assert (model.predict(result.counterfactuals) == "good").all()
    assert feature_sets(result).groupby("row").nunique().tolist() == [3] * len(rows)
    if method == "nearest":
        assert (result.summary.groupby("row")["distance"].diff().dropna() >= -1e-9).all()


def test_fewer_answers_when_no_more_exist():
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (200, 5)), columns=list("abcde"))
    explainer = ew.Explainer(
        lambda rows: (rows["a"] > 70) | ((rows["b"] > 60) & (rows["c"] > 60)), data, method="nearest"
    )
    result = explainer.explain(dict.fromkeys("abcde", 50), True, n=5)
    assert set(feature_sets(result)) == {frozenset("a"), frozenset("bc")}
    assert len(result.summary) == 2


def test_no_pareto_answer_beats_another():
    data, labels = load_breast_cancer(return_X_y=True, as_frame=True)
    data = data.iloc[:, :10]
    model = pipeline().fit(data, labels)
    result = ew.Explainer(model, data, method="pareto").explain(data.head(6), n=5)
    assert (model.predict(result.counterfactuals) != model.predict(data.loc[result.counterfactuals.index])).all()
    assert len(result.summary) > 9
    for _, answers in result.summary.groupby("row"):
        for first, second in permutations(answers[["diffusion", "coherence", "changed"]].to_numpy() * [1, -1, 1], 2):
            assert (first > second).any()


def test_answers_survive_the_noise_that_they_were_made_for():
    model, data, rows = loan_model()
    fixed = ew.Constraints(immutable=["degree", "sex", "term"])
    survival = {}
    for noise in (0.0, 0.1):
        answers = (
            ew.Explainer(model, data, method=ew.methods.Codice(noise=noise), constraints=fixed)
            .explain(rows)
            .counterfactuals
        )
        assert len(answers) == len(rows)
        tried, moved = pd.concat([answers] * 200), pd.concat([answers != rows] * 200)
        for seed, name in enumerate(["income", "loan", "age"]):
            tried[name] = tried[name] + moved[name] * np.random.default_rng(seed).normal(
                0, 0.1 * data[name].std(), len(tried)
            )
        survival[noise] = (model.predict(tried) == "good").mean()
    assert survival[0.1] > 0.95
    assert survival[0.0] < 0.8


@pytest.mark.parametrize("target", [None, "good", ew.Probability("good", 0.6)])
def test_answers_hold_for_every_model(target):
    model, data, rows = loan_model()
    other = pipeline(GradientBoostingClassifier(n_estimators=20, random_state=0)).fit(*loans(seed=1))
    plain = ew.Explainer(model, data).explain(rows, target).counterfactuals
    robust = (
        ew.Explainer(model, data, method=ew.methods.Codice(also_valid_for=[other]))
        .explain(rows, target)
        .counterfactuals
    )
    assert len(robust) == len(rows)
    for judge in (model, other):
        assert (judge.predict_proba(robust)[:, 1] >= getattr(target, "at_least", 0.5)).all()
    assert (other.predict(plain) == "bad").any()


def test_no_answer_if_another_model_never_agrees():
    model, data, rows = loan_model(2)
    never = ew.Model(lambda frame: np.full(len(frame), "bad"), output="label", classes=["bad", "good"])
    result = ew.Explainer(model, data, method=ew.methods.Codice(also_valid_for=[never])).explain(rows, "good")
    assert result.status["status"].tolist() == ["not_found"] * 2


def test_another_model_must_have_the_same_classes():
    model, data, _ = loan_model()
    with pytest.raises(ew.InputError, match="same question"):
        ew.Explainer(model, data, method=ew.methods.Codice(also_valid_for=[lambda frame: frame["age"] > 40]))
