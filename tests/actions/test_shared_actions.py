"""Shared actions, checked by applying them with pandas and asking the model."""

import re

import numpy as np
import pandas as pd
import pytest
from loans import loan_model
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew

MODEL, DATA, ROWS = loan_model(40)
RNG = np.random.default_rng(0)
GRID = pd.DataFrame(RNG.integers(0, 41, (600, 2)), columns=["a", "b"])


def labelled(rule):
    return ew.Model(lambda rows: np.asarray(rule(rows)), output="label")


def followed(rows, actions, data=DATA, bounds=None):
    """The rows under each action."""
    for _, lines in actions.groupby("action"):
        moved = rows.copy()
        for line in lines.itertuples():
            if pd.isna(line.add):
                moved.loc[:, line.feature] = line.set
            else:
                low, high = (bounds or {}).get(line.feature, (data[line.feature].min(), data[line.feature].max()))
                moved[line.feature] = (rows[line.feature] + line.add).clip(low, high).round(6)
        yield moved


@pytest.fixture(scope="module")
def explainer():
    return ew.Explainer(MODEL, DATA, constraints=ew.Constraints(immutable=["sex", "age"]))


@pytest.fixture(scope="module")
def shared(explainer):
    return explainer.shared_actions(ROWS, "good", k=3)


def test_each_row_gets_the_cheapest_action_that_works_by_hand(shared):
    numbers, moved = DATA.select_dtypes("number").columns, list(followed(ROWS, shared.actions))
    costs = pd.DataFrame(
        (((new[numbers] - ROWS[numbers]).abs() / DATA[numbers].std()).sum(axis=1) + (new.degree != ROWS.degree)).where(
            MODEL.predict(new) == "good"
        )
        for new in moved
    )
    assert len(moved) == 3
    assert not shared.actions.feature.isin(["sex", "age"]).any()
    assert (shared.actions["add"].isna() != shared.actions["set"].isna()).all()
    np.testing.assert_allclose(shared.result.summary["distance"], costs.min())
    action = shared.result.details["action"].to_numpy()
    expected = pd.concat([moved[number - 1].iloc[[row]] for row, number in enumerate(action)])
    assert_frame_equal(shared.result.counterfactuals, expected, check_dtype=False)
    by_action = costs.min().groupby(action)
    assert shared.summary["rows"].tolist() == by_action.size().tolist() == sorted(by_action.size(), reverse=True)
    np.testing.assert_allclose(shared.summary[["share", "cost"]].T, [by_action.size() / len(ROWS), by_action.mean()])


def test_the_same_call_gives_the_same_actions(explainer, shared):
    assert_frame_equal(explainer.shared_actions(ROWS, "good", k=3).actions, shared.actions)


def test_the_actions_are_stored_with_the_result(shared, tmp_path):
    shared.result.save(tmp_path / "kept")
    again = ew.load(tmp_path / "kept")
    assert again.run["shared_actions"] == shared.result.run["shared_actions"]
    assert again.details["action"].tolist() == shared.result.details["action"].tolist()


def test_two_actions_are_as_cheap_as_brute_force_finds():
    def accepts(a, b):
        return (a + 2 * b >= 70) | (a >= 36)

    rows = GRID[~accepts(GRID.a, GRID.b)][:30]
    a, b = (
        np.minimum(rows[name].to_numpy() + adds.reshape(-1, 1), 40)
        for name, adds in zip("ab", np.indices((41, 41)), strict=True)
    )
    costs = (a - rows.a.to_numpy()) / GRID.a.std() + (b - rows.b.to_numpy()) / GRID.b.std()
    costs = np.where(accepts(a, b), costs, np.inf)
    least = min(np.minimum(costs, line).mean(axis=1).min() for line in costs)
    shared = ew.Explainer(labelled(lambda t: accepts(t.a, t.b)), GRID).shared_actions(rows, True, k=2)
    assert len(shared.result.summary) == len(rows)
    assert least - 1e-9 <= shared.result.summary["distance"].mean() <= 1.02 * least


def test_stated_limits_hold_and_amounts_stop_at_them(explainer):
    limits = ew.Constraints(
        immutable=["sex", "age", "term"],
        ranges={"income": (0, 6000)},
        moves={"loan": ("-50%", 0)},
        steps={"income": 100},
        allowed={"degree": ["BSc"]},
        max_changes=2,
    )
    result = explainer.shared_actions(ROWS, "good", k=2, constraints=limits).result
    old, new = ROWS.loc[result.counterfactuals.index], result.counterfactuals
    assert len(new) > len(ROWS) / 2
    assert (MODEL.predict(new) == "good").all()
    assert (new.income <= 6000).all()
    assert ((new.income % 100 == 0) | (new.income == old.income)).all()
    assert (new.loan / old.loan).between(0.5, 1).all()
    assert ((new.degree == "BSc") | (new.degree == old.degree)).all()
    assert ((new != old).sum(axis=1) <= 2).all()


def test_the_laws_are_kept():
    days = pd.DataFrame(np.sort(RNG.integers(0, 100, (600, 2))), columns=["start", "end"])
    tree = DecisionTreeClassifier().fit(days, days.start >= 60)
    shared = ew.Explainer(tree, days).shared_actions(days[days.end < 50][:30], True, k=2)
    new = shared.result.counterfactuals
    assert len(new) == 30
    assert ((new.start >= 60) & (new.start <= new.end)).all()


def test_a_wait_moves_every_clock_and_a_group_of_dummies_is_one_change():
    data = GRID.assign(
        b=12 * GRID.b + GRID.a % 12, **dict(zip("xyz", np.eye(3, dtype=int)[np.arange(600) % 3].T, strict=True))
    )
    stated = ew.Constraints(clocks={"a": 1, "b": 12}, one_hot={"plan": list("xyz")})
    explainer = ew.Explainer(labelled(lambda t: (t.b >= 120) & (t.z == 1)), data, constraints=stated)
    rows = pd.DataFrame({"a": [20, 25], "b": [96, 100], "x": [1, 0], "y": [0, 1], "z": 0})
    shared = explainer.shared_actions(rows, True, k=1)
    assert shared.result.counterfactuals.to_numpy().tolist() == [[22, 120, 0, 0, 1], [27, 124, 0, 0, 1]]
    assert shared.summary["text"].item().startswith("Wait 2 years and change plan to 'z'")
    assert dict(zip(shared.actions.feature, shared.actions["add"].fillna(0), strict=True)) == {
        "a": 2,
        "b": 24,
        "plan": 0,
    }


def test_blanks_and_special_codes_stay():
    data = GRID.astype(float)
    data.loc[::7, "b"] = -9
    rows = pd.DataFrame({"a": [20.0, 20, 20], "b": [np.nan, -9, 15]})
    model = labelled(lambda t: t.a + 3 * t.b.fillna(0).clip(lower=0) >= 75 - 40 * ~(t.b >= 0))
    shared = ew.Explainer(model, data, constraints=ew.Constraints(special_codes={"b": [-9]})).shared_actions(rows, True)
    np.testing.assert_array_equal(shared.result.counterfactuals[:2], [[35, np.nan], [35, -9]])
    assert len(shared.result.summary) == 3


def test_a_relative_change_of_a_regression():
    model = LinearRegression().fit(GRID, 100 + 2 * GRID.a - GRID.b)
    rows = GRID[GRID.a < 20][:20]
    new = ew.Explainer(model, GRID).shared_actions(rows, ew.Change(0.1, 0.2), k=2).result.counterfactuals
    assert (np.abs(model.predict(new) / model.predict(rows) - 1.15) <= 0.05).all()


def test_rows_that_need_nothing_or_cannot_be_served_are_counted_apart():
    def score(rows):
        chance = np.where(rows.a.between(25, 29), np.nan, 0.1 + 0.8 * ((rows.a >= 30) & (rows.b > 5)))
        return np.column_stack([1 - chance, chance])

    explainer = ew.Explainer(score, GRID[~GRID.a.between(25, 29)], constraints=ew.Constraints(immutable=["b"]))
    rows = pd.DataFrame({"a": [35, 20, 20, 27], "b": [9, 9, 2, 9]})
    with pytest.warns(UserWarning, match="score"):
        shared = explainer.shared_actions(rows, 1)
    assert shared.result.status["status"].tolist() == ["already_met", "found", "not_found", "not_found"]
    assert shared.result.status["cause"].tolist()[2:] == ["search", "model"]
    assert shared.describe().splitlines() == [
        "1 action serves 50% of the 2 rows that miss the target.",
        f"1. Raise a by 10: this serves 1 of 2 rows (50%), at a mean cost of {shared.summary.cost[0]:.3g}.",
    ]
    assert explainer.shared_actions(rows[:1], 1).describe() == "No row needs an action."
    with pytest.warns(UserWarning, match="score"):
        unserved = explainer.shared_actions(rows[2:3], 1)
    assert unserved.describe() == "No action was found for the 1 row that misses the target."
    frozen = explainer.shared_actions(rows[1:2], 1, constraints=ew.Constraints(immutable=["a", "b"]))
    assert frozen.actions.columns.tolist() == ["action", "feature", "add", "set"]
    assert frozen.actions.empty


def test_a_row_that_no_action_serves_is_told_how_near_it_came():
    rows, limits = pd.DataFrame({"a": [20, 20], "b": [30, 0]}), ew.Constraints(immutable=["b"])
    shared = ew.Explainer(lambda t: 1.0 * t.a + t.b, GRID).shared_actions(rows, ew.Range(60, None), constraints=limits)
    assert shared.actions["add"].tolist() == [10]
    assert shared.result.outcomes["closest"][1] == 30


def test_a_rare_kind_of_row_outside_the_sample_is_served(monkeypatch):
    monkeypatch.setattr("elsewise.explaining.actions.search.SAMPLE_ROWS", 10)
    rows = pd.DataFrame({"a": [20] * 299 + [3], "b": 7})
    shared = ew.Explainer(labelled(lambda t: t.a >= 30), GRID).shared_actions(rows, True, k=2)
    assert shared.actions["add"].tolist() == [10, 27]
    assert shared.summary["rows"].tolist() == [299, 1]


def test_a_name_stays_text_in_a_notebook():
    data = GRID.rename(columns={"a": "<b>a</b>"})
    shared = ew.Explainer(labelled(lambda t: t.iloc[:, 0] > 30), data).shared_actions(data[:5], True, k=1)
    assert "&lt;b&gt;a" in shared._repr_html_()
    assert "<b>" not in shared._repr_html_()


@pytest.mark.parametrize("k", [0, 51, 2.5, True, "4"])
def test_a_bad_number_of_actions_is_refused(explainer, k):
    with pytest.raises(ew.InputError, match="`k` must be a whole number of actions from 1 to 50"):
        explainer.shared_actions(ROWS, "good", k=k)


@pytest.mark.parametrize(
    ("rule", "limits", "words"),
    [
        (lambda rows: rows["a"] < 3, {}, r"Lower a by \d+ \(at most as far as 0\):"),
        (lambda rows: rows["a"] <= 20, {"moves": {"a": ("-25%", 0)}}, r"Lower a by 25%, up to \d:"),
        (lambda rows: rows["a"] > 39, {}, "Raise a to 40:"),
    ],
)
def test_an_action_says_where_its_rows_stop(rule, limits, words):
    shared = ew.Explainer(labelled(rule), GRID, constraints=ew.Constraints(**limits)).shared_actions(GRID, True, k=1)
    assert re.match(words, shared.summary["text"][0]), shared.describe()


def test_an_action_holds_no_change_that_saves_next_to_nothing():
    data = pd.DataFrame(np.random.default_rng(1).integers(0, 1000, (400, 3)), columns=list("abc"))
    model = LinearRegression().fit(data, data @ [1, 0.97, 0.95])
    shared = ew.Explainer(model, data).shared_actions(data[data.sum(axis=1) > 1200][:40], ew.Range(1700, None), k=2)
    sizes = shared.actions["add"].abs()
    assert (sizes / sizes.groupby(shared.actions["action"]).transform("sum")).min() > 0.02
