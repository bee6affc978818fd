"""The default keeps laws, avoids pockets and needless changes, and copes with a model that fails in places."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.explaining.explainer import engine_of
from elsewise.methods.genetic import probes
from elsewise.methods.genetic.costs import FeatureCosts, Weights
from elsewise.methods.genetic.profile import model_profile
from elsewise.methods.objectives import step_sizes
from elsewise.methods.reference import Reference

RNG = np.random.default_rng(0)
EVEN = pd.DataFrame(RNG.integers(0, 100, (1500, 2)), columns=["a", "b"])
ORDERED = pd.DataFrame(np.sort(EVEN), columns=["a", "b"])
PLAIN = ew.methods.Codice(diffusion=0, support=0)  # so that the best answer can be worked out by hand


def chances(accepts):
    """A model of two classes, from a test of the rows."""
    return ew.Model(lambda rows: 0.2 + 0.6 * np.asarray(accepts(rows), float), output="proba")


def answer(model, data, row, method=PLAIN, **stated):
    result = ew.Explainer(model, data, method=method, constraints=ew.Constraints(**stated)).explain(row, 1)
    return result.counterfactuals.iloc[0].tolist(), result


@pytest.mark.parametrize(
    ("method", "stated", "expected", "possible"),
    [
        (PLAIN, {}, [60, 60], True),
        (replace(PLAIN, laws=False), {}, [60, 40], False),
        ("nearest", {}, [60, 40], False),
        (PLAIN, {"immutable": ["b"]}, [60, 40], False),
        (PLAIN, {"rules": ["b <= old.b + 5"]}, [60, 40], False),
        (PLAIN, {"steps": {"b": 25}}, [60, 75], True),
    ],
)
def test_a_law_is_kept_unless_no_answer_keeps_it(method, stated, expected, possible):
    found, result = answer(chances(lambda rows: rows["a"] >= 60), ORDERED, {"a": 20, "b": 40}, method, **stated)
    assert found == expected
    assert result.summary["possible"].item() == possible


@pytest.mark.parametrize("compiled", [True, False])
def test_a_pocket_is_passed_over(compiled):
    tree = DecisionTreeClassifier().fit(EVEN, 1 * (EVEN["a"].between(50, 53) | (EVEN["a"] >= 70)))
    model, row = ew.Model(tree, compile=compiled), {"a": 30, "b": 50}
    assert answer(model, EVEN, row)[0] == [70, 50]
    assert answer(model, EVEN, row, replace(PLAIN, further=0))[0] == [50, 50]


def test_a_hole_that_both_overshoots_leap_is_seen():
    tree = DecisionTreeClassifier().fit(EVEN, 1 * (EVEN["a"].between(50, 52) | (EVEN["a"] >= 56)))  # 60 and 70 work
    assert answer(tree, EVEN, {"a": 30, "b": 50})[0] == [56, 50]


def test_proving_the_cheapest_first_picks_the_winner_that_proving_all_does(monkeypatch):
    holey = EVEN["a"].between(50, 52) | EVEN["a"].between(55, 57) | (EVEN["a"] >= 60)
    engine = engine_of(ew.Explainer(DecisionTreeClassifier().fit(EVEN, 1 * holey), EVEN, method=PLAIN))
    problem = engine.problem(pd.DataFrame({"a": [30, 36], "b": 50}), 1).on_compiled_copy()
    fitness, values = PLAIN._search(problem).fitness, np.array([*range(79, 59, -1), 50, 57, 52, 55, 51, 56])
    owner, codes = np.tile([0, 1], len(values)), np.array([[value, 50.0] for value in values.repeat(2)])
    proofs, prove = [], problem.compiled.boxes_proved
    monkeypatch.setattr(problem.compiled, "boxes_proved", lambda *given: proofs.extend(given[1]) or prove(*given))
    assert fitness.rescored(owner, codes).best().codes[:, 0].tolist() == [60, 60]
    assert len(proofs) <= 14
    monkeypatch.setattr(probes, "_PROOFS_BY_TURN", [len(values)])
    assert fitness.rescored(owner, codes).best().codes[:, 0].tolist() == [60, 60]


def test_a_pocket_is_better_than_no_answer():
    assert answer(chances(lambda rows: rows["a"].between(50, 53)), EVEN, {"a": 30, "b": 50})[0] == [50, 50]


def test_a_change_is_not_made_only_to_stay_near_real_rows():
    data = EVEN.assign(b=(EVEN["a"] + RNG.normal(0, 12, len(EVEN))).round())
    model, rows = chances(lambda rows: rows["a"] >= 70), data[data["a"].between(30, 55)][:20]
    moved = {}
    for needless in (0.0, 1000.0):
        method = ew.methods.Codice(laws=False, needless=needless)
        moved[needless] = (ew.Explainer(model, data, method=method).explain(rows, 1).changes["feature"] == "b").sum()
    assert moved[0.0] >= 5
    assert moved[1000.0] == 0


def test_a_level_on_which_the_model_fails_hides_no_other():
    data = pd.DataFrame({"plan": [f"p{level % 200:03}" for level in range(2000)], "age": np.arange(2000) % 53})

    def model(rows):
        chance = np.where(rows["plan"] == "p150", 0.9, 0.2)
        return np.where((rows["plan"] == "p007") & (rows["age"] % 53 != 7), np.nan, chance)

    with pytest.warns(UserWarning, match="cannot score"):
        profile = model_profile(Reference(ew.Model(model, output="proba"), data, constraints=ew.Constraints()))
    assert profile.level[profile.level_signal[:, 1].argmax()] == 150
    assert profile.relevance.argmax() == 0


@pytest.mark.filterwarnings("ignore:.*(score|no answer)")
@pytest.mark.parametrize(("fails", "cause"), [(False, "impossible"), (True, "search")])
def test_nothing_is_proved_of_a_candidate_that_the_model_cannot_score(fails, cause):
    def model(rows):
        return np.where(fails & (rows["a"] == 33) & (rows["b"] == 50), np.nan, 0.2 + 0.6 * (rows["a"] > 90))

    stated = ew.Constraints(immutable=["b"], moves={"a": (0, 5)})
    result = ew.Explainer(ew.Model(model, output="proba"), EVEN, constraints=stated).explain({"a": 30, "b": 50}, 1)
    assert result.status["cause"].item() == cause


def test_the_copy_and_bisection_find_the_trees_own_thresholds():
    tree = DecisionTreeClassifier(max_depth=3, random_state=0).fit(EVEN, EVEN["a"] * EVEN["b"] > 2500)
    splits = tree.tree_.feature >= 0
    expected = set(zip(tree.tree_.feature[splits], np.floor(tree.tree_.threshold[splits]), strict=True))
    for compiled in (True, False):
        profile = model_profile(Reference(ew.Model(tree, compile=compiled), EVEN, constraints=ew.Constraints()))
        assert set(zip(profile.jump_column, profile.below, strict=True)) == expected
        assert (profile.above == profile.below + 1).all()


def test_the_search_measures_steps_as_results_do():
    data = EVEN.assign(kind=np.where(EVEN["a"] > 50, "x", "y"), on=EVEN["b"] % 2, off=1 - EVEN["b"] % 2)
    data = data.assign(b=data["b"].where(data["a"] % 7 > 0))
    stated = ew.Constraints(one_hot={"switch": ["on", "off"]})
    reference = Reference(lambda rows: rows["a"] > 50, data, constraints=stated)
    constraints, rows = CompiledConstraints(stated, reference.schema, reference.codes), reference.codes[:100].copy()
    costs, codes = FeatureCosts(Weights(distance=1), constraints, np.zeros(5, bool)), reference.codes[100:200].copy()
    cost, sizes, _ = costs.of(rows, np.arange(100), codes, np.zeros((100, 4), bool))
    np.testing.assert_allclose(sizes, step_sizes(constraints, rows, codes))
    np.testing.assert_allclose(cost, sizes.sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize("name", ["codice", "codice-paper", "codice-l1", "nearest"])
def test_a_varied_preset_is_recorded_under_its_own_name(name):
    method = replace(ew.methods.get(name), diffusion=0.0, support=0.0, distance=1.0)
    assert answer(chances(lambda rows: rows["a"] >= 60), EVEN, {"a": 20, "b": 40}, method)[1].run["method"] == name
