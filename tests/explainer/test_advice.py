"""`needed`, `works_from`, `works_to` and `possible`, judged by the user's own model and by brute force."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from loans import loans, pipeline
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

import elsewise as ew

GRID = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (600, 2)), columns=["a", "b"])
GRID.loc[:1] = [[0, 0], [100, 100]]


@dataclass(frozen=True)
class Fixed(ew.methods.Method):
    """Proposes one given answer."""

    codes: tuple = ()
    serves = frozenset({"rules", "derived", "clocks"})

    def propose(self, problem, n):
        return ew.methods.Proposals(np.array([0]), np.array([self.codes], float))


def explained(accept, row, answer, data=GRID, **constraints):
    model, stated = ew.Model(accept, "label"), ew.Constraints(**constraints)
    explainer = ew.Explainer(model, data, method=Fixed(answer), constraints=stated)
    return explainer.explain(dict(zip(data, row, strict=True)), True)


def test_an_interval_ends_where_the_model_turns():
    changes = explained(lambda rows: rows.a.between(40, 63) | (rows.a > 90), (10, 10), (50, 10)).changes
    assert changes[["works_from", "works_to", "open_ended", "needed"]].values.tolist() == [[40, 63, False, True]]


def test_an_interval_ends_at_a_bound_or_a_rule():
    def interval(**constraints):
        changes = explained(lambda rows: rows.a >= 40, (10, 30), (50, 30), **constraints).changes
        return changes[["works_from", "works_to", "open_ended"]].values.tolist()

    assert interval() == [[40, 100, True]]
    assert interval(ranges={"a": (0, 70)}) == [[40, 70, False]]
    assert interval(rules=["a <= 2 * b"]) == [[40, 60, False]]


def test_a_change_that_the_target_does_not_need_is_marked():
    changes = explained(lambda rows: rows.a >= 40, (10, 10), (50, 20)).changes.set_index("feature")
    assert changes["needed"].to_dict() == {"a": True, "b": False}


def test_a_change_that_a_rule_or_a_law_needs_is_needed():
    ruled = explained(lambda rows: rows.a >= 40, (10, 10), (50, 50), rules=["a <= b"])
    ordered = pd.DataFrame(np.sort(GRID.to_numpy()), columns=["a", "b"])
    lawful = explained(lambda rows: rows.a >= 40, (10, 10), (50, 50), ordered)
    assert ruled.changes["needed"].tolist() == lawful.changes["needed"].tolist() == [True, True]
    assert lawful.summary["possible"].tolist() == [True]


def test_an_answer_that_breaks_a_law_is_flagged_unless_its_row_did():
    ordered = pd.DataFrame(np.sort(GRID.to_numpy()), columns=["a", "b"])
    result = explained(lambda rows: rows.a >= 40, (10, 20), (50, 20), ordered)
    assert result.summary["possible"].tolist() == [False]
    assert result.details["broken_laws"].tolist() == [["a <= b"]]
    assert explained(lambda rows: rows.a >= 40, (30, 20), (50, 20), ordered).summary["possible"].tolist() == [True]


def test_a_derived_column_follows_the_interval():
    data = GRID.assign(total=GRID.a + GRID.b)
    result = explained(
        lambda rows: rows.total.between(60, 80), (10, 10, 20), (55, 10, 65), data, derived={"total": "a + b"}
    )
    assert result.changes.set_index("feature").loc["a", ["works_from", "works_to"]].tolist() == [50, 70]


def test_a_margin_that_was_asked_for_makes_a_change_needed():
    def first(rows):
        return rows.a >= 40

    method = ew.methods.Codice(also_valid_for=[ew.Model(lambda rows: rows.b >= 40, "label")])
    changes = ew.Explainer(ew.Model(first, "label"), GRID, method=method).explain({"a": 10, "b": 10}, True).changes
    assert changes["needed"].tolist() == [True, True]


@pytest.mark.parametrize(
    "final", [RandomForestClassifier(15, random_state=0), GradientBoostingClassifier(n_estimators=40, random_state=0)]
)
def test_on_trees_every_value_in_an_interval_works(final):
    data, labels = loans()
    model = pipeline(final).fit(data, labels)
    result = ew.Explainer(model, data, method="nearest").explain(data[model.predict(data) == "bad"][:12], "good")
    whole = result.changes[result.changes["feature"].isin(["income", "age"])]
    assert result.run["compiled"]
    assert len(whole) > 5
    for change in whole.itertuples():
        values = np.arange(change.works_from, change.works_to + 1).astype(int)
        tried = result.counterfactuals.iloc[[change.row] * len(values)].assign(**{change.feature: values})
        assert (model.predict(tried) == "good").all()


def test_every_clock_shares_the_interval_of_the_wait():
    data = pd.DataFrame({"age": np.arange(20, 60), "months": np.arange(40) * 7 % 40 * 6})
    clocks = ew.Constraints(clocks={"age": 1, "months": 12})
    for oldest, open_ended in ((33, False), (99, True)):
        model = ew.Model(lambda rows, oldest=oldest: rows["age"].between(30, oldest), output="label")
        changes = ew.Explainer(model, data, constraints=clocks).explain({"age": 28, "months": 3}, True).changes
        age, months = changes.itertuples()
        assert (age.works_from, months.works_from) == (30, 27)
        assert age.works_to == (59 if open_ended else 28 + (months.works_to - 3) // 12) <= oldest
        assert age.open_ended == months.open_ended == open_ended


@pytest.mark.parametrize(
    ("accept", "named"),
    [
        (lambda rows: rows.a >= 60, ["b", "c"]),
        (lambda rows: (rows.a >= 60) & ((rows.b >= 60) | (rows.c >= 60)), None),
    ],
)
def test_a_change_is_put_down_to_a_law_only_if_the_model_needs_none_of_them(accept, named):
    rng = np.random.default_rng(0)
    least = rng.integers(0, 80, 600)
    data = pd.DataFrame({"a": least, "b": least + rng.integers(0, 20, 600), "c": least + rng.integers(0, 20, 600)})
    result = explained(accept, (10, 15, 15), (60, 60, 60), data)
    assert result.changes["needed"].all()
    assert result.details.get("for_laws", [None])[0] == named
