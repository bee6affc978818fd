"""The compiled copy speeds the search up, and is never trusted."""

import copy
import functools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from loans import loan_model
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew

MODEL, DATA, ROWS = loan_model(12)
TABLES = ["counterfactuals", "summary", "changes", "status", "details", "rows", "outcomes"]


def test_one_row_calls_the_model_once():
    result = ew.Explainer(MODEL, DATA).explain(ROWS[:1], "good")
    assert (result.run["compiled"], result.run["compiled_note"]) == (True, "")
    assert result.run["cost"]["model_calls"] == 1
    assert result.summary["after"].item() == pytest.approx(MODEL.predict_proba(result.counterfactuals)[0, 1], abs=1e-12)


@pytest.mark.parametrize("model", [ew.Model(MODEL, compile=False), lambda rows: MODEL.predict_proba(rows)])
def test_the_record_says_why_there_is_no_copy(model):
    run = ew.Explainer(model, DATA).explain(ROWS[:1]).run
    assert run["compiled"] is False
    assert run["compiled_note"]


def test_a_black_box_is_called_a_few_times_and_never_only_about_rows_that_it_has_scored():
    calls = []

    def model(rows):
        calls.append(set(rows.itertuples(index=False)))
        return MODEL.predict_proba(rows)

    explainer, counts = ew.Explainer(model, DATA), []
    for row in range(len(ROWS)):
        calls.clear()
        assert (MODEL.predict(explainer.explain(ROWS.iloc[[row]]).counterfactuals) == "good").tolist() == [True]
        assert all(call - set().union(*calls[:turn]) for turn, call in enumerate(calls))
        counts.append(len(calls))
    assert np.mean(counts) <= 9


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("shift", [-1.5, 4.0])
def test_a_model_that_has_changed_since_set_up_has_the_last_word(count, shift):
    model, rows = copy.deepcopy(MODEL), ROWS[:count]
    explainer = ew.Explainer(model, DATA)
    model[-1].intercept_ += shift
    result = explainer.explain(rows, "good")
    assert result.status["status"].tolist() == np.where(model.predict(rows) == "good", "already_met", "found").tolist()
    assert not len(result.summary) or (model.predict(result.counterfactuals) == "good").all()
    np.testing.assert_allclose(result.outcomes["before"], model.predict_proba(rows)[:, 1])


@pytest.mark.parametrize("replaced", ["instance", "class", "subclass", "step"])
def test_a_predict_that_was_replaced_since_set_up_has_the_last_word(replaced, monkeypatch):
    model = copy.deepcopy(MODEL)
    explainer, final = ew.Explainer(model, DATA), model[-1]

    @functools.wraps(LogisticRegression.predict)
    def strict(self, rows):
        return self.classes_[(self.predict_proba(rows)[:, 1] > 0.7).astype(int)]

    if replaced == "instance":
        final.predict = strict.__get__(final)
    elif replaced == "class":
        monkeypatch.setattr(LogisticRegression, "predict", strict)
    elif replaced == "subclass":
        final.__class__ = type("Strict", (LogisticRegression,), {"predict": strict})
    else:
        stricter = FixedThresholdClassifier(FrozenEstimator(final), threshold=0.7)
        model.steps[-1] = "strict", stricter.fit(model[:-1].transform(DATA), MODEL.predict(DATA))
    answers = explainer.explain(ROWS[:3], "good").counterfactuals
    assert len(answers) == 3
    assert (MODEL.predict_proba(answers)[:, 1] >= 0.7).all()


def test_a_tie_is_left_to_the_models_own_predict():
    data = pd.DataFrame({"years": np.arange(40) // 2})
    tree = DecisionTreeClassifier().fit(data, (data["years"] > 9) | (data.index % 2 == 0))
    assert tree.predict_proba(data[:1]).tolist() == [[0.5, 0.5]]
    result = ew.Explainer(tree, data).explain(data[:1], True)
    assert (result.counterfactuals["years"].item(), result.run["cost"]["model_calls"]) == (10, 2)


def test_a_level_that_the_copy_never_saw_is_searched_on_the_model():
    result = ew.Explainer(MODEL, DATA).explain(ROWS[:4].assign(sex=["f", "x", "m", "x"]), "good")
    assert (result.status["status"] != "not_found").all()
    assert (MODEL.predict(result.counterfactuals) == "good").all()


@pytest.mark.parametrize("model", [MODEL, ew.Model(MODEL, compile=False)], ids=["compiled", "black box"])
def test_one_explainer_serves_many_threads(model):
    def answer(explainer, position):
        stated = ew.Constraints(immutable=["sex"], rules=["loan < 9 * income"]) if position % 3 == 0 else None
        return explainer.explain(ROWS.iloc[[position % len(ROWS)]], "good", constraints=stated)

    shared, alone = ew.Explainer(model, DATA), ew.Explainer(model, DATA)
    with ThreadPoolExecutor(6) as threads:
        results = list(threads.map(lambda position: answer(shared, position), range(18)))
    for position, result in enumerate(results):
        pd.testing.assert_frame_equal(result.changes, answer(alone, position).changes, check_exact=True)


def test_a_row_has_the_same_answer_alone_as_in_a_batch():
    explainer = ew.Explainer(MODEL, DATA)
    alone = pd.concat([explainer.explain(ROWS.iloc[[row]], "good").counterfactuals for row in range(len(ROWS))])
    pd.testing.assert_frame_equal(alone, explainer.explain(ROWS, "good").counterfactuals, check_exact=True)


def test_tables_read_late_do_not_see_later_edits():
    rows, explainer = ROWS.copy(), ew.Explainer(MODEL, DATA)
    late, expected = explainer.explain(rows, "good"), pickle.loads(pickle.dumps(explainer.explain(rows, "good")))
    rows.iloc[:, 0] = 1
    late.summary.loc[:, "row"] = 0
    late.summary.loc[:, "after"] = 0.0
    assert late.summary is late.summary
    for name in set(TABLES) - {"summary"}:
        pd.testing.assert_frame_equal(getattr(late, name), getattr(expected, name))


def test_a_proof_on_the_copy_is_repeated_on_the_model():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"job": rng.choice(["clerk", "pilot"], 200), "age": rng.integers(20, 70, 200)})
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough"))
    model.steps.append(("final", LogisticRegression()))
    model.fit(data, data["age"] > 45)
    limits = ew.Constraints(immutable=["age"], allowed={"job": ["clerk", "pilot"]})
    explainer = ew.Explainer(model, data, constraints=limits)
    row = {"job": "clerk", "age": 40}
    refused = explainer.explain(row, True)
    assert (refused.status["cause"].item(), refused.run["compiled"]) == ("impossible", True)
    model[-1].coef_[0, 1] += 50  # the copy still gives the row itself the right probability
    assert explainer.explain(row, True).counterfactuals["job"].tolist() == ["pilot"]
