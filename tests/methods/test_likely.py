import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest, multivariate_normal, spearmanr

import elsewise as ew

COVARIANCE = [[1, 0.9], [0.9, 1]]


def shops(count, seed):
    """Sales and staff rise together, most shops have no debt, and stalls are small and rare in the north."""
    rng = np.random.default_rng(seed)
    sales, staff = rng.multivariate_normal([0, 0], COVARIANCE, count).T
    return pd.DataFrame(
        {
            "sales": (500 + 100 * sales).round(3),
            "staff": (50 + 10 * staff).round(6),
            "debt": np.where(rng.random(count) < 0.8, 0, rng.gamma(2, 50, count).round(6)),
            "rating": np.where(rng.random(count) < 0.1, np.nan, rng.integers(1, 6, count)),
            "kind": np.where(sales + rng.normal(0, 0.3, count) < -0.5, "stall", "store"),
        }
    )


def grant(rows):
    return (rows["sales"] >= 550).to_numpy()


def forecast(rows):
    return rows["sales"].to_numpy(float)


DATA = shops(4000, 0)
MODEL = ew.Model(grant, output="label")
REFUSED = DATA[DATA["sales"] < 430].head(25)


@pytest.fixture(scope="module")
def explainer():
    return ew.Explainer(MODEL, DATA, method="likely")


def likelihood(answers, data=DATA, model=MODEL):
    rows = pd.concat([REFUSED.head(1)] * len(answers), ignore_index=True)[data.columns]
    return ew.evaluate(model, data, rows, answers.reset_index(drop=True), True, metrics=["likelihood"], permutations=0)


def test_unseen_rows_that_meet_the_target_have_even_quantiles():
    fresh = shops(3000, 1)
    found = likelihood(fresh[grant(fresh)])
    assert kstest(found.scores["likelihood"], "uniform").statistic < 0.06
    assert kstest(found.baseline["likelihood"], "uniform").statistic < 0.1


def test_quantiles_follow_the_true_density():
    data, fresh = DATA[["sales", "staff"]], shops(2000, 2)[["sales", "staff"]]
    fresh = fresh[grant(fresh)]
    true = multivariate_normal([0, 0], COVARIANCE).logpdf((fresh - [500, 50]) / [100, 10])
    assert spearmanr(true, likelihood(fresh, data).scores["likelihood"]).statistic > 0.85


@pytest.mark.parametrize("odd", [{"staff": 35.0}, {"kind": "stall"}, {"kind": "kiosk"}, {"debt": 1e9}])
def test_one_odd_value_makes_a_typical_row_unlikely(odd):
    typical = {"sales": 580.0, "staff": 57.0, "debt": 0.0, "rating": 3.0, "kind": "store"}
    usual, unusual = likelihood(pd.DataFrame([typical, typical | odd])).scores["likelihood"]
    assert usual > 0.7 and unusual < 0.15


def test_a_blank_that_the_data_never_had_does_not_bar_an_answer(explainer):
    answers = explainer.explain(REFUSED.head(3).assign(debt=np.nan), True).counterfactuals
    assert len(answers) == 3 and answers["debt"].isna().all()


def test_answers_reach_the_quantile_that_the_metric_gives_them(explainer):
    result = explainer.explain(REFUSED, True)
    answers = result.counterfactuals
    assert len(answers) == len(REFUSED) and grant(answers).all()
    assert result.details["likelihood"].min() >= 0.25
    assert result.details["likelihood"].tolist() == likelihood(answers).scores["likelihood"].tolist()
    off_the_line = ((answers["staff"] - 50) / 10 - 0.9 * (answers["sales"] - 500) / 100) / 0.19**0.5
    assert off_the_line.abs().max() < 2.5 and (answers["kind"] == "store").all()


def test_changes_that_the_model_does_not_need_are_named(explainer):
    result = explainer.explain(REFUSED, True)
    changed = result.changes.groupby("row")["feature"].agg(set)
    named = result.details[["for_likelihood", "for_laws"]].map(lambda names: names or [])
    assert list(map(sorted, named.sum(axis=1))) == [sorted(names - {"sales"}) for names in changed]
    assert named["for_likelihood"].map(len).sum() > len(REFUSED) / 2


def test_answers_copy_no_rare_amount(explainer):
    changes = explainer.explain(REFUSED, True, n=2).changes
    new = changes.loc[changes["feature"].isin(["staff", "debt"]), "new"].astype(float)
    assert len(new) >= len(REFUSED) and not new.isin({*DATA["staff"], *DATA["debt"]} - {0}).any()


def test_a_row_whose_fixed_features_rule_out_the_quantile_says_so():
    explainer = ew.Explainer(MODEL, DATA, method="likely", constraints=ew.Constraints(immutable=["staff"]))
    rows = REFUSED.head(2).assign(staff=[25.0, 56.0])
    status = explainer.explain(rows, True).status
    assert status["cause"].iloc[0] == "search" and "too unusual" in status["reason"].iloc[0]
    assert explainer.explain(rows, True).details["row"].tolist() == [1]


def test_a_derived_column_is_not_taken_for_a_fixed_one():
    data = DATA.assign(size=DATA["sales"] + 10 * DATA["staff"])
    explainer = ew.Explainer(
        MODEL, data, method="likely", constraints=ew.Constraints(derived={"size": "sales + 10 * staff"})
    )
    result = explainer.explain(data.loc[REFUSED.index], True)
    assert len(result.details) == len(REFUSED) and result.details["likelihood"].min() >= 0.25


def test_a_higher_quantile_is_met_too():
    result = ew.Explainer(MODEL, DATA, method=ew.methods.Likely(quantile=0.7)).explain(REFUSED.dropna(), True)
    assert len(result.details) == len(REFUSED.dropna()) and result.details["likelihood"].min() >= 0.7


def test_each_row_may_have_a_range_of_its_own():
    explainer = ew.Explainer(ew.Model(forecast, output="value"), DATA, method="likely")
    rows = DATA.dropna().query("400 < sales < 550").head(6)
    result = explainer.explain(rows, ew.Change(0.2, 0.3))
    assert (result.counterfactuals["sales"] / rows["sales"]).between(1.2, 1.3).sum() == len(rows)
    assert result.details["likelihood"].min() >= 0.25


def test_rows_that_are_all_alike_are_all_likely():
    data = pd.DataFrame({"plan": ["basic", "full"] * 50, "paid": [0, 1] * 50})
    model = ew.Model(lambda rows: (rows["plan"] == "full").to_numpy(), output="label")
    result = ew.Explainer(model, data, method="likely").explain(data.head(1), True)
    assert result.counterfactuals.to_numpy().tolist() == [["full", 1]] and result.details["likelihood"].item() == 1


def test_too_few_rows_that_meet_the_target_are_refused():
    with pytest.raises(ew.InputError, match="needs 10"):
        ew.Explainer(MODEL, DATA.head(20), method="likely").explain(REFUSED, True)


@pytest.mark.parametrize("quantile", [-0.1, 25, "0.25", float("nan")])
def test_a_quantile_out_of_range_is_refused(quantile):
    with pytest.raises(ew.InputError, match="quantile"):
        ew.methods.Likely(quantile=quantile)
