"""`diagnose` on a sum whose smallest relaxations can be worked out by hand, by search and with proofs."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew

DATA = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (500, 3)), columns=list("abc"))
MODEL = LinearRegression().fit(DATA, 3 * DATA.a + DATA.b - DATA.c)
ROW = dict.fromkeys("abc", 50)  # which gives 150

both_ways = pytest.mark.parametrize("method", ["codice", "exact"])


def diagnosis(method, at_least, row=ROW, data=DATA, **stated):
    explainer = ew.Explainer(MODEL, data, method=method, constraints=ew.Constraints(**stated))
    table = explainer.diagnose(row, ew.Range(at_least - 0.5, None))
    assert table["proved"].all() if method == "exact" else "proved" not in table
    return table.iloc[0]


@both_ways
@pytest.mark.parametrize(
    ("at_least", "stated", "constraint", "relaxation"),
    [
        (313, {"moves": {"a": (0, 20)}}, "moves: a", "let a move further (from 50 to 71)"),
        # It is 1 past its move, which is less than the 3 by which b would have to change.
        (263, {"moves": {"a": (0, "40%")}, "immutable": ["b"]}, "moves: a", "let a move further (from 50 to 71)"),
        (
            385,
            {"steps": {"a": 30}},
            "steps: a",
            "let a change to a value that is no multiple of 30 (from 50 to 95)",
        ),
        (385, {"clocks": {"a": 1, "c": 1}}, "clocks: c", "let c change without waiting (from 50 to 15)"),
        (313, {"rules": ["a <= 1.2 * old.a"]}, "rules: a <= 1.2 * old.a", "drop the rule a <= 1.2 * old.a"),
    ],
)
def test_the_limits_on_moves_are_named(method, at_least, stated, constraint, relaxation):
    found = diagnosis(method, at_least, **stated)
    assert (found["constraint"], found["relaxation"]) == (constraint, relaxation)


@both_ways
def test_a_special_code_may_be_left_but_is_never_advised(method):
    data = DATA.assign(a=DATA.a.mask(DATA.index < 20, -7), c=DATA.c.mask(DATA.index < 20, -900))
    stated = {"special_codes": {"a": [-7], "c": [-900]}}
    found = diagnosis(method, 130, ROW | {"a": -7}, data, **stated)
    assert found["constraint"] == "special_codes: a"
    assert found["relaxation"].startswith("let a leave its special code (from -7 to ")
    assert "-900" not in found["changes"]
    found = diagnosis(method, 430, ROW, data, **stated)
    assert found["constraint"] == "ranges: the data's own"
    assert "-900" not in found["changes"]


def test_the_proved_relaxation_is_the_smallest_however_dear_the_rest_of_the_answer():
    data = pd.DataFrame(np.random.default_rng(1).integers(0, 30, (3000, 2)), columns=["a", "b"])
    model = DecisionTreeClassifier(random_state=0).fit(data, (data.a >= 20) | ((data.a >= 17) & (data.b >= 25)))
    constraints = ew.Constraints(immutable=["a"], weights={"b": 1e5})
    table = ew.Explainer(model, data, method="exact", constraints=constraints).diagnose({"a": 10, "b": 0}, True)
    assert table.iloc[0].tolist() == [0, "immutable: a", "let a change (from 10 to 17)", "a: 10 → 17; b: 0 → 25", True]


def test_nothing_is_called_proved_when_the_time_runs_out():
    method, constraints = ew.methods.Exact(seconds=1e-9), ew.Constraints(immutable=["a"])
    table = ew.Explainer(MODEL, DATA, method=method, constraints=constraints).diagnose(ROW, ew.Range(300, None))
    assert table[["constraint", "proved"]].to_numpy().tolist() == [["immutable: a", False]]


def total(rows):
    """It cannot score a row with `c` at 0."""
    return (3.0 * rows["a"] + rows["b"].fillna(0)).where(rows["c"] != 0)


@pytest.mark.filterwarnings("ignore:The model could not score")
def test_a_blank_in_a_rule_and_a_failing_model_are_not_blamed_on_the_constraints():
    constraints = ew.Constraints(rules=["a <= b"], immutable=["b"])
    rows = pd.DataFrame([ROW | {"b": np.nan}, ROW | {"c": 0}, ROW | {"b": 60}, ROW | {"a": 0, "b": 0}])
    table = ew.Explainer(total, DATA[DATA.c > 0], constraints=constraints).diagnose(rows, ew.Change(0.5, None))
    assert table["row"].tolist() == [1, 2, 3]
    assert table["constraint"].tolist() == ["", "immutable: b", ""]
    assert table["relaxation"][0].startswith("The model cannot score this row.")
    assert table["relaxation"][2].startswith("The prediction is 0")
