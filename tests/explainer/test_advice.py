"""`needed`, `possible` and the ranges, judged by the user's own model and by brute force."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from loans import loans, pipeline
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew

GRID = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (600, 2)), columns=["a", "b"])
GRID.loc[:1] = [[0, 0], [100, 100]]


@dataclass(frozen=True)
class Fixed(ew.methods.Method):
    """Proposes one given answer."""

    codes: tuple = ()
    serves = frozenset({"rules", "derived", "clocks", "together"})

    def propose(self, problem, n):
        return ew.methods.Proposals(np.array([0]), np.array([self.codes], float))


def explained(accept, row, answer, data=GRID, **constraints):
    model, stated = ew.Model(accept, "label"), ew.Constraints(**constraints)
    explainer = ew.Explainer(model, data, method=Fixed(answer), constraints=stated)
    return explainer.explain(dict(zip(data, row, strict=True)), True)


def test_a_range_ends_where_the_model_turns():
    changes = explained(lambda rows: rows.a.between(40, 63) | (rows.a > 90), (10, 10), (50, 10)).changes
    assert changes[["works_from", "works_to", "open_ended", "needed"]].values.tolist() == [[40, 63, False, True]]


def test_a_range_ends_at_a_bound_or_a_rule():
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


def test_a_derived_column_follows_the_range():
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
def test_on_trees_the_ranges_hold_together(final):
    (data, labels), rng = loans(), np.random.default_rng(0)
    model, numbers = pipeline(final).fit(data, labels), list(data.select_dtypes("number"))
    explainer = ew.Explainer(model, data, method="nearest", constraints=ew.Constraints(mutable=numbers))
    result = explainer.explain(data[model.predict(data) == "bad"][:12], "good")
    assert result.summary["ranges_proved"].all() and result.summary["changed"].max() > 1
    assert (result.changes["works_from"] < result.changes["works_to"]).mean() > 0.7
    for line, (_, changes) in enumerate(result.changes.groupby("row")):
        drawn = {own.feature: rng.uniform(own.works_from, own.works_to, 300) for own in changes.itertuples()}
        assert (model.predict(result.counterfactuals.iloc[[line] * 300].assign(**drawn)) == "good").all()


def tree_of(accept):
    """A tree that decides as `accept` does for all whole numbers from 0 to 100."""
    every = pd.DataFrame(np.indices((101, 101)).reshape(2, -1).T, columns=GRID.columns)
    return DecisionTreeClassifier(random_state=0).fit(every, accept(every))


def ranges(model, row, answer, data=GRID, method=None, **constraints):
    explainer = ew.Explainer(model, data, method=method or Fixed(answer), constraints=ew.Constraints(**constraints))
    result = explainer.explain(dict(zip(data, row, strict=True)), True)
    return result.summary["ranges_proved"].item(), result.changes[
        ["works_from", "works_to", "open_ended"]
    ].values.tolist()


def test_two_ranges_leave_out_a_corner_that_fails():
    model = tree_of(lambda rows: (rows.a >= 30) & (rows.b >= 30) & ~((rows.a > 60) & (rows.b > 70)))
    assert ranges(model, (10, 10), (30, 30)) == (True, [[30, 100, True], [30, 70, False]])


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("stated", "refused", "expected"),
    [
        ({"moves": {"a": (0, 37)}}, 0, [40, 47, False]),
        ({"allowed": {"a": [20, 40, 60]}}, 0, [40, 60, False]),
        ({"steps": {"a": 40}}, 0, [40, 80, True]),
        ({"steps": {"a": 20}}, 67, [40, 60, False]),  # between two steps
        ({"steps": {"a": 40}}, 99, [40, 80, False]),  # past the last step
        ({"rules": ["a <= 3 * old.a + b"]}, 0, [40, 65, False]),
        ({"rules": [lambda rows: rows.a != 58]}, 0, [40, 57, False]),
        ({"together": [["a", "b"]]}, 0, [40, 40, False]),
    ],
)
def test_a_range_keeps_the_stated_limits_and_holds_between_steps(compiled, stated, refused, expected):
    data = pd.concat([GRID, pd.DataFrame({"a": [40], "b": [35]})])
    model = ew.Model(tree_of(lambda rows: (rows.a >= 40) & (rows.a != refused)), compile=compiled)
    assert ranges(model, (10, 35), (40, 35), data, **stated) == (True, [expected])


def test_a_law_does_not_end_a_range():
    ordered = pd.DataFrame(np.sort(GRID.to_numpy()), columns=["a", "b"])
    proved, [(_, high, is_open)] = ranges(tree_of(lambda rows: rows.a >= 40), (10, 55), None, ordered, "codice")
    assert proved and is_open and high > 55


def test_an_open_end_is_proved_to_the_datas_extreme_and_does_not_quote_it():
    data = pd.concat([GRID, pd.DataFrame({"a": [1234], "b": [0]})])
    for last, is_open in ((True, True), (False, False)):
        model = DecisionTreeClassifier().fit(
            pd.DataFrame({"a": [39, 40, 1233, 1234], "b": 0}), [False, True, True, last]
        )
        proved, [found] = ranges(model, (10, 0), (40, 0), data)
        assert proved and found[2] == is_open and 1000 <= found[1] <= 1230


def test_a_black_box_with_too_many_values_is_only_sampled():
    data, model = GRID + 0.00001 * (GRID % 7), ew.Model(lambda rows: rows.a >= 40, "label")
    proved, [(low, high, is_open)] = ranges(model, (10, 10), (50, 10), data)
    assert not proved and not is_open and 40 <= low < 50 < high


@pytest.mark.filterwarnings("error")
def test_a_black_box_that_takes_only_listed_values_gets_no_range_and_no_warning():
    def accept(rows):
        return rows.a.map({10: False, 40: True, 70: True}.__getitem__)

    data = GRID.assign(a=np.resize([10, 40, 70], len(GRID)))
    assert ranges(ew.Model(accept, "label"), (10, 10), (40, 10), data) == (True, [[40, 40, False]])


def test_a_range_is_held_to_what_the_method_promises():
    first, second = tree_of(lambda rows: rows.a >= 40), tree_of(lambda rows: rows.a.between(45, 90))
    assert ranges(first, (10, 10), None, method=ew.methods.Codice(also_valid_for=[second])) == (True, [[45, 90, False]])


def test_every_part_of_a_policy_ends_a_range():
    risk, cap = tree_of(lambda rows: rows.a >= 40), tree_of(lambda rows: rows.a <= 80)
    policy = ew.Policy({"risk": (risk, True), "cap": (cap, True), "share": "a <= 2 * b"})
    assert ranges(policy, (10, 30), (50, 30)) == (True, [[40, 60, False]])
    assert ranges(policy, (10, 50), (50, 50)) == (True, [[40, 80, False]])


def test_a_derived_column_is_bounded_with_its_source():
    data = GRID.assign(b=100 - GRID.a)
    model = tree_of(lambda rows: (rows.a >= 40) & (rows.b >= 25))
    assert ranges(model, (10, 90), (50, 50), data, derived={"b": "100 - a"})[1] == [[40, 75, False], [50, 50, False]]


def test_a_wait_is_open_only_if_the_slowest_clock_may_run_on():
    data, model = GRID, tree_of(lambda rows: (rows.a >= 22) & (rows.b <= 70))
    found = ranges(model, (10, 20), (22, 21), data, clocks={"a": 12, "b": 1})
    assert found[0] and [(low, is_open) for low, _, is_open in found[1]] == [(22, False), (21, False)]
    assert found[1][0][1] == 100 and 60 <= found[1][1][1] <= 70


def test_every_clock_shares_the_range_of_the_wait():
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
