"""Policies, checked against their parts' own answers and against brute force."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import elsewise as ew

RNG = np.random.default_rng(2)
PLANS = ["basic", "plus", "top"]
DATA = pd.DataFrame({name: RNG.integers(0, 21, 900) for name in ("income", "payment", "late")})
DATA["plan"] = pd.Categorical(RNG.choice(PLANS, 900))
REPAID = DATA.income - DATA.late + 3 * (DATA.plan == "top") + RNG.normal(0, 3, 900) > 0
GRID = pd.DataFrame(product(*[range(21)] * 3, PLANS), columns=DATA.columns).astype(DATA.dtypes)
FORMULA = 'payment <= 0.6 * income and (late < 9 or plan == "top")'


def encoded(final):
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["plan"]), remainder=StandardScaler()), final)


LOSS = encoded(GradientBoostingRegressor(n_estimators=8, random_state=0)).fit(DATA, DATA.payment + DATA.late / 2)
RISKS = {
    "logistic": encoded(LogisticRegression()),
    "forest": encoded(RandomForestClassifier(5, max_depth=4, random_state=0)),
    "lightgbm": LGBMClassifier(n_estimators=8, num_leaves=6, verbose=-1, n_jobs=1),
}


def lender(kind="logistic"):
    risk = RISKS[kind].fit(DATA, REPAID)
    parts = {"risk": (risk, ew.Probability(True, 0.65)), "loss": (LOSS, ew.Range(None, 13)), "afford": FORMULA}

    def passes(rows):
        return (risk.predict_proba(rows)[:, 1] >= 0.65) & (LOSS.predict(rows) <= 13) & rows.eval(FORMULA).to_numpy()

    return ew.Policy(parts), passes


def cheapest(rows, passes):
    good, numbers = GRID[passes(GRID)], ["income", "payment", "late"]
    return np.array(
        [
            (((good[numbers] - row[numbers]).abs() / DATA[numbers].std()).sum(axis=1) + (good.plan != row.plan)).min()
            for _, row in rows.iterrows()
        ]
    )


@pytest.mark.parametrize("compile", [True, False])
def test_a_row_must_pass_every_part(compile):
    policy, passes = lender()
    result = ew.Explainer(ew.Model(policy, compile=compile), DATA, method="nearest").explain(DATA[:40])
    assert (result.status["status"] == np.where(passes(DATA[:40]), "already_met", "found")).all()
    assert passes(result.counterfactuals).all() and result.run["compiled"] == compile
    assert result.summary["distance"].mean() < 1.03 * cheapest(DATA[:40][~passes(DATA[:40])], passes).mean()


@pytest.mark.parametrize("kind", RISKS)
def test_exact_agrees_with_brute_force(kind):
    policy, passes = lender(kind)
    rows = DATA[~passes(DATA)][:8]
    result = ew.Explainer(policy, DATA, method="exact").explain(rows, True)
    assert passes(result.counterfactuals).all() and set(result.details["proof"]) == {"optimal"}
    np.testing.assert_allclose(result.summary["distance"], cheapest(rows, passes))


@pytest.mark.parametrize("method", ["codice", "exact"])
def test_formulas_alone_make_a_policy_and_an_equality_passes(method):
    explainer = ew.Explainer(ew.Policy({"afford": "payment <= 0.5 * income"}), DATA, method=method)
    fixed = ew.Constraints(mutable=["income"])
    rows = DATA[:2].assign(income=4, payment=[7, 11])
    result = explainer.explain(rows, constraints=fixed)
    assert result.counterfactuals["income"].tolist() == [14]
    assert result.status["cause"].tolist() == ["", "data_limits"]


def test_durable_retrains_the_models_whose_labels_it_has():
    policy, passes = lender()
    rows = DATA[~passes(DATA)][:6]
    result = ew.Explainer(policy, DATA, labels=REPAID, method=ew.methods.Durable(survive=0.8)).explain(rows)
    assert len(result.summary) == 6 and passes(result.counterfactuals).all()
    samples = (RNG.integers(900, size=900) for _ in range(20))
    retrained = [encoded(LogisticRegression()).fit(DATA.iloc[at], REPAID.iloc[at]) for at in samples]
    assert np.mean([model.predict_proba(result.counterfactuals)[:, 1] >= 0.65 for model in retrained]) >= 0.8


def test_a_pickled_explainer_and_a_batch_job_give_the_same_answers(tmp_path):
    policy, passes = lender()
    explainer, rows = ew.Explainer(policy, DATA), DATA[~passes(DATA)][:5]
    answers = explainer.explain(rows).counterfactuals
    assert pickle.loads(pickle.dumps(explainer)).explain(rows).counterfactuals.equals(answers)
    stored = ew.batch.explain(explainer, rows, tmp_path / "job", True).read("counterfactuals")
    assert stored["income"].tolist() == answers["income"].tolist()


def test_a_row_with_a_category_that_the_data_lacks_is_judged_by_the_formula():
    data = DATA.astype({"plan": object})
    explainer = ew.Explainer(ew.Policy({"rule": 'plan != "basic" and late < 5'}), data)
    assert explainer.explain(data[:1].assign(plan="new", late=1)).status["status"].item() == "already_met"


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({}, "1 to 100 parts"),
        ({"risk": LOSS}, "neither a formula"),
        ({"loss": (LOSS, ew.Change(None, -0.1))}, "Give a Range"),
        ({"loss": (LOSS, "good")}, "part 'loss'.*regression"),
        ({"rule": "incom > 3"}, "part 'rule'.*'incom'"),
        ({"rule": "income > old.income"}, "old"),
    ],
)
def test_a_faulty_part_is_named(parts, message):
    with pytest.raises(ew.InputError, match=message):
        ew.Explainer(ew.Policy(parts), DATA)


def test_the_target_is_true():
    with pytest.raises(ew.InputError, match="target is True"):
        ew.Explainer(lender()[0], DATA).explain(DATA[:1], False)
