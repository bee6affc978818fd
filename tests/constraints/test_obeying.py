import numpy as np
import pandas as pd
import pytest
from loans import DEGREES, loan_model, loans, pipeline

import elsewise as ew


def answers_under(method="codice", **stated):
    """Every refused row's answer, and the rows."""
    model, data, rows = loan_model()
    result = ew.Explainer(model, data, method=method).explain(rows, "good", constraints=ew.Constraints(**stated))
    assert (result.status["status"] == "found").all()
    assert (model.predict(result.counterfactuals) == "good").all()
    return result.counterfactuals, rows


def test_a_row_that_starts_outside_its_range_is_brought_inside():
    answers, rows = answers_under(
        ranges={"age": (30, 35), "term": (200, 300), "loan": (5000.001, 5000.004)}, mutable=list(loan_model(3)[1])
    )
    assert not rows["age"].between(30, 35).all()
    assert answers["age"].between(30, 35).all()
    assert answers["term"].between(200, 300).all()
    assert answers["loan"].between(5000.001, 5000.004).all()


def test_a_range_may_reach_past_the_data():
    _, data, rows = loan_model(3)
    explainer = ew.Explainer(lambda frame: frame["income"] * 1.0, data)
    target = ew.Range(2 * data["income"].max(), None)
    assert (explainer.explain(rows, target).status["status"] == "not_found").all()
    opened = explainer.explain(rows, target, constraints=ew.Constraints(ranges={"income": (0, np.inf)}))
    assert opened.counterfactuals["income"].tolist() == [target.low] * 3


def test_a_row_that_cannot_enter_its_range_says_so():
    model, data, rows = loan_model(2)
    stated = ew.Constraints(increase=["age"], ranges={"age": (18, 40)})
    status = (
        ew.Explainer(model, data, constraints=stated).explain(rows.assign(age=[30, 45], income=2000), "good").status
    )
    assert status["status"].tolist() == ["found", "not_found"]
    assert "'age' is outside its range" in status["reason"].iloc[1]


def test_an_equation_is_kept_by_moving_its_other_side():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.multinomial(1000, [0.5, 0.3, 0.2], 300), columns=["rent", "fun", "savings"])
    stated = ew.Constraints(rules=["rent + fun + savings == 1000"], immutable=["rent"])
    result = ew.Explainer(lambda rows: rows["savings"] * 1.0, data, constraints=stated).explain(
        data[:10], ew.Change(0.02, None)
    )
    assert len(result.counterfactuals) == 10
    assert (result.counterfactuals.sum(axis=1) == 1000).all()


@pytest.mark.parametrize(
    "rule", ["2.99 * income <= loan <= 3 * income", lambda rows: rows["loan"] <= rows["income"] / 2]
)
def test_a_tight_rule_that_the_rows_break_still_gets_answers(rule):
    answers, _ = answers_under(rules=[rule])
    assert (answers.eval(rule) if isinstance(rule, str) else rule(answers)).all()


def test_a_degree_takes_time():
    answers, rows = answers_under(
        "nearest", order={"degree": DEGREES}, follows={"age": "degree"}, weights={"age": 5, "degree": 0.1}
    )
    studied = answers["degree"].map(DEGREES.index) > rows["degree"].map(DEGREES.index)
    assert studied.any()
    assert (answers["age"] > rows["age"])[studied].all()


def test_derived_columns_are_recomputed_in_order_and_bounded():
    data, labels = loans()

    def band(rows):
        return np.where(rows["ratio"] > 3, "high", "low")

    data["ratio"] = data["loan"] / data["income"]
    data["band"] = band(data)
    model = pipeline().fit(data, labels)
    stated = ew.Constraints(derived={"band": band, "ratio": "loan / income"}, ranges={"ratio": (None, 3.5)})
    answers = ew.Explainer(model, data, constraints=stated).explain(data[:20]).counterfactuals
    assert len(answers) == 20
    np.testing.assert_allclose(answers["ratio"], answers["loan"] / answers["income"], rtol=1e-12)
    assert answers["band"].tolist() == band(answers).tolist()
    assert answers["ratio"].max() <= 3.5


@pytest.mark.parametrize("dtype", [bool, int, float])
@pytest.mark.parametrize("drop_first", [False, True])
def test_dummies_are_one_feature(dtype, drop_first):
    data, labels = loans()
    data = pd.get_dummies(data, columns=["degree"], dtype=dtype, drop_first=drop_first)
    dummies = [name for name in data if name.startswith("degree")]
    model = pipeline().fit(data, labels)
    stated = ew.Constraints(
        one_hot={"degree": dummies}, max_changes=1, immutable=["income", "loan", "age", "term", "sex"]
    )
    result = ew.Explainer(model, data, constraints=stated).explain(data[:80])
    options = data[dummies].drop_duplicates().to_dict("records")
    solvable = np.any(
        [model.predict(data[:80].assign(**option)) != model.predict(data[:80]) for option in options], axis=0
    )
    assert (result.status["status"] == "found").tolist() == solvable.tolist()
    assert all(answer in options for answer in result.counterfactuals[dummies].to_dict("records"))
    assert set(result.changes["feature"]) == {"degree"}
    assert (result.summary[["changed", "distance"]] == 1).all(axis=None)


def test_columns_that_go_together():
    data, labels = loans()
    data["years"] = data["degree"].map({"none": 12, "BSc": 15, "MSc": 17})
    model = pipeline().fit(data, labels)
    stated = ew.Constraints(together=[["degree", "years"]], weights={"income": 9, "loan": 9, "age": 9})
    answers = ew.Explainer(model, data, constraints=stated).explain(data[:20]).counterfactuals
    assert (answers["degree"] != data["degree"][:20]).any()
    assert answers["years"].equals(answers["degree"].map({"none": 12, "BSc": 15, "MSc": 17}))


@pytest.mark.parametrize("method", ["codice", "codice-paper", "codice-l1", "nearest"])
def test_a_weight_spares_its_feature(method):
    (plain, rows), (weighted, _) = answers_under(method), answers_under(method, weights={"income": 100})
    assert (weighted["income"] - rows["income"]).abs().sum() < 0.5 * (plain["income"] - rows["income"]).abs().sum()


def test_a_stated_direction_replaces_the_models():
    model, data, rows = loan_model()
    others = data.columns.drop("income")
    stated = ew.Constraints(directions={"income": "down"}, immutable=others)
    changes = ew.Explainer(model, data, constraints=stated).explain(rows, "good").changes
    assert len(changes) > 0
    assert (changes["effect"] > 0).all()
    assert not changes["coherent"].any()
    answers, _ = answers_under(ew.methods.Codice(coherence=50), directions={"income": "down"})
    assert (answers["income"] <= rows["income"]).all()
