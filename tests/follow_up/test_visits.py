"""Follow-ups, against brute force and against cases that can be worked out by hand."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew

GRID = pd.DataFrame(product(range(8), range(8), range(4)), columns=["a", "b", "c"])
LIMITS = ew.Constraints(moves={"a": (-2, 2), "c": (0, 0)}, rules=["b <= old.b + 2", "b >= old.b - 1"])


def tree(seed):
    noise = np.random.default_rng(seed).normal(0, 1.5, len(GRID))
    return DecisionTreeClassifier(max_depth=6, random_state=0).fit(GRID, GRID.a + GRID.b + GRID.c + noise > 10)


def by_brute_force(model, first, then, today, options):
    """The status of one person. `options` are the earlier answers, as rows."""
    if model.predict(today.to_frame().T)[0]:
        return "met"
    stays = GRID.eq(today)
    permitted = (stays.a | ((GRID.a - first.a).abs() <= 2)) & (stays.b | (GRID.b - first.b).between(-1, 2)) & stays.c
    works = permitted & model.predict(GRID)
    for option in options:
        passed = (today - option) * (option - then) > 0
        ends = [
            {today[name]}
            if option[name] == then[name]
            else {option[name], today[name] if passed[name] else option[name]}
            for name in GRID
        ]
        if (works & GRID.isin(dict(zip(GRID, map(list, ends), strict=True))).all(axis=1)).any():
            return "kept"
    if any((works & (stays | (option != then)).all(axis=1)).any() for option in options):
        return "adjusted"
    return "replaced" if works.any() else "lost" if options else "none"


@pytest.mark.parametrize("method", ["exact", "codice"])
def test_statuses_agree_with_brute_force_through_three_visits(method):
    rng, seen = np.random.default_rng(0), set()
    first = then = GRID.sample(50, random_state=0).rename(lambda label: f"P{label}")
    result = ew.Explainer(tree(0), GRID, constraints=LIMITS, method=method).explain(first, True, n=2)
    for seed in (1, 2):
        model = tree(seed)
        today = (
            (then + rng.choice([-1, 0, 0, 0, 1, 2], then.shape) * [1, 1, 0]).clip(0, 7).sample(frac=0.9, random_state=1)
        )
        answers = result.counterfactuals
        expected = {
            name: by_brute_force(
                model,
                first.loc[name],
                then.loc[name],
                row,
                [own for _, own in answers[answers.index == name].iterrows()],
            )
            for name, row in today.iterrows()
        }
        result = ew.Explainer(model, GRID, constraints=LIMITS, method=method).follow_up(result, today, n=2)
        assert result.status["follow_up"].to_dict() == expected
        assert model.predict(result.counterfactuals).all()
        pd.testing.assert_frame_equal(result.first_rows, first.loc[today.index])
        then, seen = today, seen | set(expected.values())
    assert seen == {"met", "kept", "adjusted", "replaced", "lost", "none"}


def lender(rule, data, **limits):
    return ew.Explainer(ew.Model(rule, output="label"), data, constraints=ew.Constraints(**limits), method="nearest")


def people(**columns):
    return pd.DataFrame(columns).rename(lambda position: "XYZ"[position])


SPENDING = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (400, 3)), columns=["usage", "savings", "score"])


def test_limits_count_from_the_first_visit(tmp_path):
    result = lender(lambda rows: rows.usage <= 50, SPENDING, moves={"usage": (-40, 0)}).explain(
        people(usage=[80], savings=[5], score=[5]), True
    )
    for usage, cut_off, status in ((70, 45, "adjusted"), (60, 40, "adjusted"), (55, 39, "lost"), (50, 40, "replaced")):
        result.save(tmp_path, overwrite=True)
        explainer = lender(lambda rows, most=cut_off: rows.usage <= most, SPENDING, moves={"usage": (-40, 0)})
        result = explainer.follow_up(tmp_path, people(usage=[usage], savings=[5], score=[5]))
        assert result.status["follow_up"].tolist() == [status]
        assert result.counterfactuals["usage"].tolist() == [cut_off] * (status != "lost")


@pytest.mark.parametrize("limit", [{"moves": {"usage": (-30, 0)}}, {"rules": ["usage >= old.usage - 30"]}])
def test_a_step_that_went_too_far_is_not_taken_back(limit):
    explainer = lender(lambda rows: (rows.usage <= 50) & (rows.savings >= 40), SPENDING, **limit)
    earlier = explainer.explain(people(usage=[80], savings=[10], score=[5]), True)
    result = explainer.follow_up(earlier, people(usage=[35], savings=[20], score=[5]))
    assert result.status["follow_up"].tolist() == ["kept"]
    assert result.changes[["feature", "old", "new"]].to_numpy().tolist() == [["savings", "20", "40"]]
    assert result.progress["done"].tolist() == pytest.approx([1, 1 / 3])


def test_the_option_that_was_begun_comes_first():
    explainer = lender(lambda rows: (rows.usage <= 70) | (rows.savings >= 60), SPENDING)
    earlier = explainer.explain(people(usage=[80], savings=[10], score=[5]), True, n=2)
    assert earlier.changes["feature"].tolist() == ["usage", "savings"]
    result = explainer.follow_up(earlier, people(usage=[80], savings=[15], score=[5]))
    assert result.changes[["feature", "new"]].to_numpy().tolist() == [["savings", "60"]]


def test_a_target_that_is_relative_to_the_row_stays_that_of_the_first_visit():
    explainer = lender(lambda rows: rows.usage <= 50, SPENDING)
    earlier = explainer.explain(people(usage=[80, 20], savings=[1, 2], score=[1, 2]))
    result = explainer.follow_up(earlier, people(usage=[40, 30], savings=[1, 2], score=[1, 2]))
    assert result.status["follow_up"].tolist() == ["met", "kept"]
    assert explainer.follow_up(result, people(usage=[60, 60], savings=[1, 2], score=[1, 2])).status[
        "follow_up"
    ].tolist() == ["replaced", "met"]

    explainer = ew.Explainer(LinearRegression().fit(SPENDING, SPENDING.usage + 0.25), SPENDING)
    earlier = explainer.explain(people(usage=[80, 60], savings=[1, 2], score=[1, 2]), ew.Change(None, -0.5))
    result = explainer.follow_up(earlier, people(usage=[39, 40], savings=[1, 2], score=[1, 2]))
    assert result.status["follow_up"].tolist() == ["met", "kept"]
    assert result.counterfactuals["usage"].tolist() == [29]
    assert result.outcomes["goal"].tolist() == earlier.outcomes["goal"].tolist()


def test_options_that_still_work_need_no_search():
    explainer = lender(lambda rows: rows.usage + rows.savings + rows.score >= 200, SPENDING)
    earlier = explainer.explain(SPENDING[SPENDING.sum(axis=1) < 200].head(20), True)
    result = explainer.follow_up(earlier)
    pd.testing.assert_frame_equal(result.counterfactuals, earlier.counterfactuals)
    assert set(result.status["follow_up"]) == {"kept"}
    assert result.run["cost"]["model_calls"] < earlier.run["cost"]["model_calls"]
