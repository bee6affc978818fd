import numpy as np
import pandas as pd
import pytest

import elsewise as ew

DATA = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (500, 4)), columns=list("abcd"))
ROW = dict.fromkeys("abcd", 50)


def total(rows):
    return 3.0 * rows["a"] + rows["b"] + rows["c"]


def diagnosis(at_least, **stated):
    explainer = ew.Explainer(total, DATA, constraints=ew.Constraints(**stated))
    return explainer.diagnose(ROW, ew.Range(at_least, None))


def test_the_closest_prediction_is_reported_and_the_batch_goes_on():
    explainer = ew.Explainer(total, DATA, constraints=ew.Constraints(immutable=["a"]))
    result = explainer.explain(pd.DataFrame([ROW, ROW | {"a": 90}, dict.fromkeys("abcd", 100)]), ew.Range(400, None))
    assert result.status["status"].tolist() == ["not_found", "found", "already_met"]
    assert "closest prediction reached was 350" in result.status["reason"][0]
    assert "mpossible" not in result.status["reason"][0]
    assert result.summary["row"].tolist() == [1]


@pytest.mark.parametrize(
    ("ranges", "cause", "words"),
    [
        ({"b": (0, 100), "c": (0, 100)}, "impossible", "It is proved that no permitted change"),
        ({"b": (0, 100)}, "data_limits", "'c' stays within"),
    ],
)
def test_impossible_only_under_limits_that_were_stated(ranges, cause, words):
    explainer = ew.Explainer(total, DATA, constraints=ew.Constraints(immutable=["a", "d"], ranges=ranges))
    status = explainer.explain(ROW, ew.Range(400, None)).status
    assert status["cause"][0] == cause and words in status["reason"][0]


@pytest.mark.parametrize("column", [[False] * 9, pd.Categorical([False] * 9, [False, True])])
def test_a_value_that_the_dtype_has_and_the_data_lacks_is_a_limit_of_the_data(column):
    data = pd.DataFrame({"owner": column})
    result = ew.Explainer(lambda rows: rows["owner"].to_numpy(float), data).explain(data[:1], ew.Range(0.5, None))
    assert result.status["cause"].tolist() == ["data_limits"] and "'owner'" in result.status["reason"][0]


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"immutable": ["a", "b", "c"]}, "'c' cannot change."),
        ({"mutable": ["a"]}, "'c' cannot change."),
        ({"decrease": ["a", "b", "c"]}, "'c' can only fall."),
        ({"moves": {"a": (0, 1), "c": ("-5%", 20)}}, "'c' can fall by at most 5% and rise by at most 20."),
        ({"ranges": {"c": (None, 50)}, "max_changes": 1}, "'c' must be at most 50."),
        ({"rules": ["c <= old.c + 5"], "immutable": ["b"]}, "the rule c <= old.c + 5 must hold."),
    ],
)
def test_the_reason_starts_with_the_limit_that_is_in_the_way(limits, words, tmp_path):
    model = ew.Model(lambda rows: rows["c"] > 70, output="label")
    explainer = ew.Explainer(
        model, DATA, constraints=ew.Constraints(**limits), glossary=ew.Glossary(names={"c": "pay"})
    )
    result = explainer.explain(dict.fromkeys(DATA, 10), True)
    assert result.status["reason"].item().startswith(f"What is in the way: {words}")
    result.save(tmp_path)
    assert words.replace("'c'", "pay").replace("c <= old.c", "pay <= the present pay") in ew.load(tmp_path).describe()


def test_too_few_changes_are_named_and_otherwise_no_limit_is_blamed():
    explainer = ew.Explainer(total, DATA, constraints=ew.Constraints(max_changes=1, increase=["a"]))
    near, far = (
        explainer.explain(dict.fromkeys(DATA, 10), ew.Range(low, None)).status["reason"][0] for low in (350, 999)
    )
    assert near.startswith("What is in the way: at most 1 detail can change.")
    assert "in the way" not in far and "The constraints are: 'a' can only rise; at most 1 detail" in far


def test_a_rule_that_a_passing_row_breaks_points_to_policies():
    explainer = ew.Explainer(total, DATA, constraints=ew.Constraints(rules=["a > 20", "b > old.b"]))
    with pytest.warns(UserWarning, match="break the rule a > 20.*ew.Policy"):
        status = explainer.explain(pd.DataFrame([[10] * 4, [30] * 4], columns=DATA.columns), ew.Range(5, None)).status
    assert ["ew.Policy" in reason for reason in status["reason"]] == [True, False]


@pytest.mark.parametrize(
    ("at_least", "stated", "constraint", "relaxation"),
    [
        (380, {"immutable": ["a", "d"]}, "immutable: a", "let a change (from 50 to 60)"),
        (380, {"decrease": ["a"]}, "decrease: a", "let a rise (from 50 to 60)"),
        (380, {"ranges": {"a": (0, 55)}}, "ranges: a", "widen the range of a up to 60"),
        (380, {"rules": ["a <= 50"]}, "rules: a <= 50", "drop the rule a <= 50"),
        (440, {"max_changes": 1}, "max_changes", "raise max_changes from 1 to 2"),
        (330, {"immutable": ["a", "b"], "max_changes": 2}, "immutable: a", "let a change (from 50 to 60)"),
    ],
)
def test_the_smallest_relaxation(at_least, stated, constraint, relaxation):
    table = diagnosis(at_least, **stated)
    assert list(table) == ["row", "constraint", "relaxation", "changes"]
    assert table[["row", "constraint", "relaxation"]].to_numpy().tolist() == [[0, constraint, relaxation]]
    new = {change[0]: int(change.split("→")[1]) for change in table["changes"][0].split("; ")}
    assert total(ROW | new) >= at_least


def test_two_constraints_that_must_both_go():
    def both(rows):
        return (rows["a"] > 70) & (rows["c"] > 70)

    table = ew.Explainer(both, DATA, constraints=ew.Constraints(immutable=["a", "b", "c"])).diagnose(ROW, True)
    assert table["constraint"].tolist() == ["immutable: a; immutable: c"]


def test_the_datas_own_range_can_be_the_obstacle():
    assert diagnosis(530)["constraint"].tolist() == ["ranges: the data's own"]


def test_rows_with_an_answer_are_left_out_and_hopeless_ones_say_so():
    assert diagnosis(300, immutable=["a"]).empty
    assert diagnosis(1e9, immutable=["a"])["relaxation"].tolist() == ["No relaxation that was tried gives an answer."]
