from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from discrete import shares
from loans import loan_model, pipeline
from scipy.optimize import linprog
from scipy.spatial import KDTree
from sklearn.datasets import load_breast_cancer, make_s_curve, make_swiss_roll
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew


@pytest.mark.parametrize("features", [1, 8, 100])
def test_nearest_reaches_the_optimum_of_a_linear_model(features):
    rng = np.random.default_rng(features)
    data = rng.normal(size=(400, features)) * rng.uniform(0.1, 50, features)
    weights = rng.normal(size=features) / data.std(axis=0)
    model = LogisticRegression(max_iter=2000).fit(data, data @ weights > 0)
    model.coef_, rows = weights[None], data[:15]
    found = ew.Explainer(model, data, method="nearest").explain(rows).summary["distance"]
    spread, optima = data.std(axis=0, ddof=1), []
    for row, margin in zip(rows, model.decision_function(rows), strict=True):
        room = np.where(weights * margin < 0, data.max(axis=0) - row, row - data.min(axis=0))
        optima.append(
            linprog(1 / spread, [-np.abs(weights)], [-abs(margin)], bounds=np.column_stack([0 * room, room])).fun
        )
    np.testing.assert_allclose(found, optima, rtol=0.02, atol=1e-5)


def test_nearest_reaches_the_nearest_leaf_of_a_tree():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(600, 4))
    tree = DecisionTreeClassifier(max_depth=4, random_state=0).fit(data, data[:, 0] * data[:, 1] + data[:, 2] > 0.8)
    rows, nodes = data[~tree.predict(data)][:20], tree.tree_

    def leaves(node, low, high):
        if nodes.children_left[node] < 0:
            return [(low, high)] if nodes.value[node].argmax() else []
        split = np.arange(4) == nodes.feature[node]
        left = leaves(nodes.children_left[node], low, np.where(split, nodes.threshold[node], high))
        return left + leaves(nodes.children_right[node], np.where(split, nodes.threshold[node], low), high)

    boxes = leaves(0, data.min(axis=0), data.max(axis=0))
    optima = np.min([(np.abs(rows.clip(*box) - rows) / data.std(axis=0, ddof=1)).sum(axis=1) for box in boxes], axis=0)
    found = ew.Explainer(tree, data, method="nearest").explain(rows).summary["distance"]
    np.testing.assert_allclose(found, optima, rtol=0.02, atol=1e-4)


def test_discrete_problems_against_brute_force():
    answered, optimal = shares(range(6), "nearest")
    assert answered >= 0.99
    assert optimal >= 0.95
    assert shares(range(6), "codice")[0] >= 0.99


@pytest.mark.parametrize("method", ["codice", "codice-paper", "codice-l1", "nearest", "pareto"])
def test_a_row_gets_the_same_answers_alone_and_in_any_batch(method):
    model, data, rows = loan_model(6)
    explainer = ew.Explainer(model, data, method=method, constraints=ew.Constraints(rules=["loan <= 4 * income"]))
    together = explainer.explain(rows, "good", n=2).counterfactuals
    backwards = explainer.explain(rows[::-1], "good", n=2).counterfactuals
    pd.testing.assert_frame_equal(backwards.loc[rows.index], together, check_exact=True)
    for label in rows.index[:2]:
        alone = explainer.explain(rows.loc[[label]], "good", n=2).counterfactuals
        pd.testing.assert_frame_equal(alone, together.loc[[label]], check_exact=True)


def test_the_seed_decides_the_answers():
    data, labels = load_breast_cancer(return_X_y=True, as_frame=True)  # too wide for every seed to find one optimum
    model, rows = pipeline().fit(data, labels), data.head(6)
    first, again, other = (ew.Explainer(model, data, random_state=s).explain(rows).counterfactuals for s in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_effects_and_coherence_equal_a_plain_loop():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(400, 4)), columns=list("abcd"))
    model = MLPClassifier([16], learning_rate_init=0.02, max_iter=60, random_state=0).fit(
        data, data["a"] * data["b"] > 0.3
    )
    rows = data.head(25)
    result = ew.Explainer(model, data, constraints=ew.Constraints(ranges={"a": (0.5, 3)})).explain(rows)
    expected = []
    for answer, (label, values) in zip(result.summary.itertuples(), result.counterfactuals.iterrows(), strict=True):
        row = rows.loc[[label]]
        wanted = int(not model.predict(row)[0])
        start = model.predict_proba(row)[0, wanted]
        effects = {name: model.predict_proba(row.assign(**{name: values[name]}))[0, wanted] - start for name in data}
        assert answer.coherence == np.mean([effect >= -1e-12 for effect in effects.values()])
        assert answer.before == pytest.approx(start)
        expected += [effect for name, effect in effects.items() if values[name] != row[name].item()]
    np.testing.assert_allclose(result.changes["effect"], expected, atol=1e-12)
    assert result.changes["coherent"].tolist() == [effect >= -1e-12 for effect in expected]
    assert not result.changes["coherent"].all()


@pytest.mark.parametrize("make", [make_s_curve, make_swiss_roll])
def test_codice_stays_on_a_curved_surface(make):
    points, along = make(1500, random_state=0)
    model = SVC().fit(points / points.std(axis=0), along > np.median(along))
    surface, points = KDTree(make(60_000, random_state=1)[0] / points.std(axis=0)), points / points.std(axis=0)
    off = {
        method: surface.query(ew.Explainer(model, points, method=method).explain(points[:25]).counterfactuals)[0].mean()
        for method in ("codice", "nearest")
    }
    assert off["codice"] < off["nearest"] / 2


@pytest.mark.parametrize(
    ("term", "column", "way"), [("diffusion", "diffusion", -1), ("sparsity", "changed", -1), ("support", "on_data", 1)]
)
def test_a_weight_improves_its_own_measure(term, column, way):
    model, data, rows = loan_model(30)
    plain = ew.methods.get("nearest")
    off, on = (
        ew.Explainer(model, data, method=m).explain(rows, ew.Probability("good", 0.99)).summary
        for m in (plain, replace(plain, **{term: 100.0}))
    )
    assert way * on[column].mean() > way * off[column].mean()


def test_the_smallest_raise_that_will_do():
    _, data, rows = loan_model()
    approve = ew.Model(lambda frame: frame["income"] >= 3609, output="label")
    result = ew.Explainer(approve, data, method="nearest").explain(rows.head(1).assign(income=3583), True)
    assert result.changes[["feature", "old", "new"]].to_numpy().tolist() == [["income", "3583", "3609"]]


def test_without_polish_answers_are_valid_but_no_better():
    model, data, rows = loan_model()
    rough, polished = (
        ew.Explainer(
            model.predict, data, method=replace(ew.methods.get("nearest"), polish=polish, effort=0.05)
        ).explain(rows)
        for polish in (False, True)
    )
    assert (model.predict(rough.counterfactuals) == "good").all()
    assert (polished.summary["distance"] <= rough.summary["distance"]).all()
    assert (polished.summary["distance"] < rough.summary["distance"]).any()


def test_energy_five_to_ten_percent_lower(shared_table):
    table = shared_table("energy")
    data = table.drop(columns="next_hour_energy_wh")
    model = HistGradientBoostingRegressor(max_iter=40).fit(data, table["next_hour_energy_wh"])
    rows, fixed = data.iloc[100:3000:100], ["hour", "outdoor_temperature", "outdoor_humidity"]
    result = ew.Explainer(model, data, constraints=ew.Constraints(immutable=fixed)).explain(
        rows, ew.Change(-0.10, -0.05)
    )
    asked = rows.iloc[result.summary["row"]]
    ratio = model.predict(result.counterfactuals) / model.predict(asked)
    assert len(asked) >= 0.9 * len(rows)
    assert ((ratio >= 0.9 - 1e-12) & (ratio <= 0.95 + 1e-12)).all()
    assert result.counterfactuals[fixed].equals(asked[fixed])
    assert (result.changes["coherent"] == (result.changes["effect"] <= 1e-9)).all()


def test_german_credit_is_answered_coherently_and_on_the_data(shared_table):
    table = shared_table("german")
    data = table.drop(columns="credit_risk")
    model = pipeline().fit(data[100:], table["credit_risk"][100:])
    result = ew.Explainer(model, data[100:]).explain(data[:100])
    assert (model.predict(result.counterfactuals) != model.predict(data[:100])).all()
    assert result.summary["coherence"].mean() >= 0.99
    assert result.summary["on_data"].mean() >= 0.9


@pytest.mark.parametrize("method", ["codice", "nearest"])
@pytest.mark.parametrize("strongest", ["b", "c", "d"])
def test_of_equally_cheap_answers_the_one_with_the_widest_margin_wins(method, strongest):
    data = pd.DataFrame({"plan": list("abcd") * 20, "age": np.arange(80) // 4})
    chances = {"a": 0.2, "b": 0.6, "c": 0.6, "d": 0.6, strongest: 0.9}

    def model(rows):
        chance = rows["plan"].map(chances).to_numpy(float)
        return np.column_stack([1 - chance, chance])

    result = ew.Explainer(model, data, method=method).explain({"plan": "a", "age": 10}, 1)
    assert result.counterfactuals.to_numpy().tolist() == [[strongest, 10]]
