"""Principal reasons, checked against closed forms, brute force and the shap library."""

from itertools import product
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import elsewise as ew

RNG = np.random.default_rng(8)
NAMES = ["income", "usage", "late", "tenure", "rent"]
DATA = pd.DataFrame(RNG.integers(0, 60, (400, 5)), columns=NAMES)
MERIT = (DATA.income - DATA.usage + DATA.tenure * (DATA.late < 30) - 0.5 * DATA.late - 0.3 * DATA.rent + 10) / 12
GOOD = MERIT + RNG.logistic(0, 0.7, 400) > 0
QUICK = ew.methods.Codice(effort=0.05)


def shortfalls(model, rows, target=True, data=DATA, **settings):
    result = ew.Explainer(model, data, method=QUICK, **settings).explain(rows, target, reasons=len(data.columns))
    table = result.reasons.pivot(index="row", columns="feature", values="shortfall")
    return table.reindex(index=range(len(rows)), columns=data.columns).fillna(0).to_numpy()


def brute_force(output, rows, background):
    """Minus each feature's Shapley value, from every coalition and every background row."""
    count = rows.shape[1]
    masks = np.array(list(product([False, True], repeat=count)))
    mixed = np.where(masks[None, :, None], rows.to_numpy()[:, None, None], background.to_numpy())
    table = pd.DataFrame(mixed.reshape(-1, count), columns=rows.columns).astype(rows.dtypes)
    worth = output(table).reshape(len(rows), len(masks), -1).mean(axis=2)
    sizes = masks.sum(axis=1)
    inside, outside = (
        np.array([1 / (count * max(comb(count - 1, max(n, 0)), 1)) for n in own]) for own in (sizes - 1, sizes)
    )
    return -worth @ np.where(masks, inside[:, None], -outside[:, None])


@pytest.mark.parametrize("compile", [True, False])
def test_a_linear_score_gives_its_coefficient_times_the_gap_to_the_accepted_mean(compile):
    model = LogisticRegression(C=0.01).fit(DATA, GOOD)
    accepted = model.predict(DATA)
    rows = DATA[~accepted][:10]
    expected = (model.coef_[0] * (DATA[accepted].mean() - rows)).clip(lower=0)
    np.testing.assert_allclose(shortfalls(ew.Model(model, compile=compile), rows), expected, atol=1e-6)


def test_a_prediction_that_must_fall_is_explained_in_its_own_units():
    model = LinearRegression().fit(DATA, 1000 * MERIT)
    predicted = model.predict(DATA)
    rows = DATA[predicted > 500][:5]
    expected = (model.coef_ * (rows - DATA[predicted <= 0].mean())).clip(lower=0)
    np.testing.assert_allclose(shortfalls(model, rows, ew.Range(None, 0)), expected, atol=1e-6)


def test_boosted_trees_agree_with_brute_force_through_blanks_and_categories():
    data = DATA.astype(float).assign(rent=DATA.rent % 4.0, usage=DATA.usage.where(DATA.usage % 7 > 0))
    model = HistGradientBoostingClassifier(max_iter=15, categorical_features=["rent"]).fit(
        data, GOOD ^ (data.rent == 2)
    )
    accepted = model.predict(data)
    rows = data[~accepted][:8]
    expected = brute_force(model.decision_function, rows, data[accepted]).clip(min=0)
    np.testing.assert_allclose(shortfalls(model, rows, data=data), expected, atol=1e-6)


def test_boosted_trees_agree_with_shap():
    shap = pytest.importorskip("shap")
    model = GradientBoostingClassifier(n_estimators=20, random_state=0).fit(DATA, GOOD)
    accepted = model.predict(DATA)
    rows, background = DATA[~accepted][:10], shap.maskers.Independent(DATA[accepted], max_samples=len(DATA))
    expected = -shap.TreeExplainer(model, background).shap_values(rows)
    np.testing.assert_allclose(shortfalls(model, rows), expected.clip(min=0), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "compile"),
    [
        (RandomForestClassifier(20, min_samples_leaf=25, random_state=0), True),
        (make_pipeline(StandardScaler(), MLPClassifier((8,), learning_rate_init=0.03, random_state=0)), True),
        (GradientBoostingClassifier(n_estimators=30, random_state=0), False),
    ],
)
def test_a_sampled_first_reason_is_that_of_brute_force_in_any_batch(model, compile):
    accepted = model.fit(DATA, GOOD).predict(DATA)
    rows, stated = DATA[~accepted][:60], ew.Model(model, compile=compile)
    expected = brute_force(lambda table: logit(model.predict_proba(table)[:, 1]), rows, DATA[accepted])
    found = shortfalls(stated, rows)
    assert np.mean(found.argmax(axis=1) == expected.argmax(axis=1)) >= 0.95
    np.testing.assert_allclose(shortfalls(stated, rows[7:8]), found[7:8], atol=1e-8)


def test_each_reason_says_whether_it_can_be_changed():
    data = DATA.assign(ratio=DATA.usage + DATA.rent)
    model = LinearRegression().fit(data, 3 * data.income - data.late + data.tenure - data.ratio)
    limits = ew.Constraints(
        immutable=["late", "usage"], moves={"tenure": (0, 2), "rent": (-3, 0)}, derived={"ratio": "usage + rent"}
    )
    row = {"income": 5, "usage": 50, "late": 55, "tenure": 3, "rent": 50, "ratio": 100}
    reasons = ew.Explainer(model, data, constraints=limits).explain(row, ew.Range(0, None), reasons=6).reasons
    verdicts = dict(zip(reasons["feature"], reasons["changeable"], strict=True))
    assert {name: verdicts[name] for name in ("income", "late", "tenure", "ratio")} == {
        "income": "alone",
        "late": "no",
        "tenure": "jointly",
        "ratio": "jointly",
    }


def test_a_policys_failed_formulas_come_first_and_its_passed_parts_are_silent():
    risk = LogisticRegression(C=0.01).fit(DATA, GOOD)
    policy = ew.Policy({"risk": (risk, True), "afford": "rent <= income", "history": "late < 58"})
    rows = pd.DataFrame([[10, 55, 59, 5, 40], [59, 0, 59, 59, 0], [59, 0, 0, 59, 0]], columns=NAMES)
    result = ew.Explainer(policy, DATA, constraints=ew.Constraints(immutable=["late"])).explain(rows, reasons=3)
    assert result.reasons[["row", "part", "changeable"]].to_numpy().tolist() == [
        [0, "afford", "jointly"],
        [0, "history", "no"],
        [0, "risk", result.reasons["changeable"][2]],
        [1, "history", "no"],
    ]
    assert (result.reasons["feature"] == "").tolist() == [True, True, False, True]


def test_dummies_and_features_with_the_same_words_count_as_one():
    data = DATA.assign(job_a=DATA.rent % 2, job_b=1 - DATA.rent % 2)
    model = LinearRegression().fit(data, 40 * data.job_a - data.usage - data.late)
    words = ew.Glossary(reasons={"usage": "Your record", "late": "Your record"})
    settings = {"constraints": ew.Constraints(one_hot={"job": ["job_a", "job_b"]}), "glossary": words}
    row = data[:1].assign(usage=50, late=40, job_a=0, job_b=1)
    reasons = ew.Explainer(model, data, **settings).explain(row, ew.Range(-55, None), reasons=4).reasons
    accepted = data[model.predict(data) >= -55]
    assert reasons["feature"].tolist() == ["usage", "job"] and reasons["changeable"].tolist() == ["alone"] * 2
    expected = [90 - (accepted.usage + accepted.late).mean(), 40 * accepted.job_a.mean()]
    np.testing.assert_allclose(reasons["shortfall"], expected, rtol=0.02)
