"""The rate of durable answers, against models whose retraining has a closed form, and against fresh refits."""

import numpy as np
import pandas as pd
import pytest
from loans import loans, pipeline
from scipy.special import expit, ndtr
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew
from elsewise.methods import Durable

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.uniform(0, 10, (400, 2)).round(3), columns=["income", "noise"])
ROWS = pd.DataFrame({"income": [3.0, 4.0], "noise": [5.0, 5.0]})


def threshold_at(edge):
    return ew.Model(lambda rows: expit(rows["income"] - edge), "proba")


def shifted(seed):
    """Its threshold is normal about 5, so an income x survives with probability ndtr(x - 5)."""
    return threshold_at(np.random.default_rng(seed).normal(5, 1))


def test_the_rate_is_reached_on_average_and_is_not_overrated():
    survive, true, estimated = 0.8, [], []
    for seed in range(16):
        method = Durable(survive=survive, refit=shifted, diffusion=0, support=0, effort=0.1)
        result = ew.Explainer(threshold_at(5), DATA[:60], method=method, random_state=seed).explain(ROWS[:1], 1)
        true.append(ndtr(result.counterfactuals["income"].item() - 5))
        estimated.append(result.details["survival"].item())
    assert min(estimated) >= survive
    assert survive - 0.03 < np.mean(true) < survive + 0.07
    assert np.mean(estimated) == pytest.approx(np.mean(true), abs=0.04)


def test_the_estimate_comes_from_refits_that_did_not_guide_the_search():
    edges = []

    def stricter_once_the_guides_are_fitted(seed):
        edges.append(5 + len(edges) / 20 + (len(edges) >= 30))
        return threshold_at(edges[-1])

    result = ew.Explainer(threshold_at(5), DATA, method=Durable(refit=stricter_once_the_guides_are_fitted)).explain(
        ROWS, 1
    )
    accepting = (result.counterfactuals[["income"]].to_numpy() > edges[30:]).sum(axis=1)
    np.testing.assert_allclose(result.details["survival"], (accepting + 0.5) / (len(edges[30:]) + 1))
    assert result.details["survival"].between(0.9, 0.95).all()


def test_a_row_that_cannot_reach_the_rate_gets_the_best_one():
    capped = ew.Constraints(ranges={"income": (None, 5.3)})
    explainer = ew.Explainer(threshold_at(5), DATA, method=Durable(refit=shifted), constraints=capped)
    status = explainer.explain(ROWS, 1).status
    assert status[["status", "cause"]].to_numpy().tolist() == [["not_found", "search"]] * 2
    assert not status["reason"].str.contains("closest").any()
    best = status["reason"].str.extract(r"best rate reached was (\d+)%")[0].astype(int)
    assert best.to_numpy() / 100 == pytest.approx(ndtr(0.3), abs=0.2)


def test_a_row_with_no_answer_even_now_is_told_so():
    stuck = ew.Constraints(immutable=["income"])
    status = (
        ew.Explainer(threshold_at(5), DATA, method=Durable(refit=shifted), constraints=stuck).explain(ROWS, 1).status
    )
    assert set(status["status"]) == {"not_found"}
    assert not status["reason"].str.contains("retraining").any()


def test_an_answer_must_be_valid_now_too():
    answers = ew.Explainer(threshold_at(9), DATA, method=Durable(refit=shifted)).explain(ROWS, 1).counterfactuals
    assert answers["income"].between(9, 9.1).tolist() == [True, True]


def test_a_change_is_needed_and_works_as_far_as_the_rate_holds():
    changes = ew.Explainer(threshold_at(5), DATA, method=Durable(refit=shifted)).explain(ROWS, 1).changes
    assert changes["needed"].tolist() == [True, True]
    assert (changes["works_from"] > 5.7).all()
    assert (changes["works_to"] > 0.95 * DATA["income"].max()).all()


def test_a_short_list_is_warned_of_and_held_against_every_answer():
    edges = np.linspace(4, 6.2, 12)
    method = Durable(refit=[threshold_at(edge) for edge in edges], support=0)
    with pytest.warns(UserWarning, match="12 models are too few .* all 6 .* 1 such answer in 7"):
        explainer = ew.Explainer(threshold_at(5), DATA, method=method)
    result = explainer.explain(ROWS, 1)
    assert result.counterfactuals["income"].between(6.2, 6.5).tolist() == [True, True]
    assert result.details["survival"].tolist() == [1, 1]


def fresh_share(model, data, labels, accepts, count):
    """The share of further bootstrap refits for which `accepts` holds, over all answers."""
    samples = np.random.default_rng(1).integers(len(data), size=(count, len(data)))
    return np.mean([accepts(clone(model).fit(data.iloc[drawn], labels[drawn])) for drawn in samples])


def test_a_pipeline_with_constraints_and_several_answers():
    data, labels = loans(200)
    model = pipeline().fit(data, labels)
    rows = data[model.predict(data) == "bad"][:5]
    stated = ew.Constraints(immutable=["sex"], clocks={"age": 1}, steps={"loan": 500}, moves={"income": (0, None)})
    explainer = ew.Explainer(model, data, labels=labels, method="durable", constraints=stated)
    result = explainer.explain(rows, "good", n=2)
    answers, asked = result.counterfactuals, rows.loc[result.counterfactuals.index]
    assert answers.index.nunique() == len(rows) < len(answers)
    assert ((answers["loan"] % 500 == 0) | (answers["loan"] == asked["loan"])).all()
    assert (answers[["income", "age"]] >= asked[["income", "age"]]).all(axis=None)
    assert set(model.predict(answers)) == {"good"}
    assert fresh_share(model, data, labels, lambda refit: refit.predict(answers) == "good", 20) > 0.85
    pd.testing.assert_frame_equal(
        explainer.explain(rows[3:4], "good", n=2).counterfactuals, answers.loc[rows.index[3:4]]
    )


NUMBERS = pd.DataFrame(RNG.normal(size=(150, 3)).round(2), columns=["a", "b", "c"])
AMOUNT = (10 + NUMBERS["a"] + NUMBERS["b"] + RNG.normal(size=150)).to_numpy()
GRADE = np.array(["low", "middle", "high"])[np.digitize(AMOUNT, [9.2, 10.8])]
LOW = NUMBERS[(NUMBERS["a"] + NUMBERS["b"]).between(-2.5, -1.5)][:4]
TASKS = {
    "one class of three": (LogisticRegression(), GRADE, "middle", lambda model, rows: model.predict(rows) == "middle"),
    "a probability": (
        LogisticRegression(),
        GRADE,
        ew.Probability("high", 0.6),
        lambda model, rows: model.predict_proba(rows)[:, 0] >= 0.6,
    ),
    "labels alone": (
        ew.Model(DecisionTreeClassifier(max_depth=3), "label"),
        GRADE,
        "high",
        lambda model, rows: model.predict(rows) == "high",
    ),
    "a range": (
        LinearRegression(),
        AMOUNT,
        ew.Range(10, 11),
        lambda model, rows: abs(model.predict(rows) - 10.5) <= 0.5,
    ),
    "a change": (
        LinearRegression(),
        AMOUNT,
        ew.Change(0.1),
        lambda model, rows: model.predict(rows) >= 1.1 * model.predict(LOW),
    ),
}


@pytest.mark.parametrize("task", TASKS)
def test_every_kind_of_target(task):
    given, labels, target, accepts = TASKS[task]
    model = getattr(given, "model", given).fit(NUMBERS, labels)
    answers = ew.Explainer(given, NUMBERS, labels=labels, method="durable").explain(LOW, target).counterfactuals
    assert accepts(model, answers).tolist() == [True] * len(LOW)
    assert fresh_share(model, NUMBERS, labels, lambda refit: accepts(refit, answers), 80) > 0.82
