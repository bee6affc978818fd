from functools import cache

import numpy as np
import pandas as pd
import pytest
from methods.causal_worlds import THREE, World
from scipy.special import expit
from sklearn.gaussian_process.kernels import RBF

import elsewise as ew
from elsewise.methods import Causal
from elsewise.methods.causal.gaussian import GaussianEquation

WORLD = World("linear")
ROWS = WORLD.rows[:4]


@cache
def explainer(kind):
    return ew.Explainer(WORLD.model, WORLD.train, method=Causal(THREE, kind))


def draws(explainer, row, action):
    model = explainer._engine.method._model(explainer._engine.reference)
    return model.outcomes(np.array(row), np.array([action]), model.noise(np.random.default_rng(0), 2_000))


@pytest.mark.parametrize("x2", [-1.0, 2.5])
def test_the_process_keeps_the_rows_own_noise_and_the_autoencoder_forgets_it(x2):
    row, action = [-1.0, x2, 0.7], [0.0, x2, 0.7]
    own = draws(explainer("gp"), row, action)
    assert own.mean(axis=0) == pytest.approx([0, x2 - 1, 0.7 - 0.2], abs=0.15)
    assert own.var(axis=0).max() < 0.1
    alike = draws(explainer("cate"), row, action)[:, 1]
    assert (alike.mean(), alike.var()) == pytest.approx((0, 1), abs=0.25)


def test_conditioning_on_the_row_equals_the_papers_formula_with_the_row_in_the_data():
    rng = np.random.default_rng(0)
    parents = rng.normal(size=(31, 1))
    child = np.sin(2 * parents) + rng.normal(0, 0.3, (31, 1))
    equation, new = GaussianEquation(parents[:30], child[:30], seed=0), np.array([[0.4]])
    height, smooth, noise = equation._kernel.k1.constant_value, RBF(equation._kernel.k2.length_scale), equation._noise
    inverse, cross = np.linalg.inv(height * smooth(parents) + noise * np.eye(31)), height * smooth(parents, new)[:, 0]
    mean = cross @ inverse @ child[:, 0] + noise * (inverse @ child)[30, 0]
    variance = height - cross @ inverse @ cross + noise * (1 - noise * inverse[30, 30])
    found = equation.sample(parents[30], child[30], new.repeat(2, axis=0), np.array([[0.0], [1.0]]))
    assert found[:, 0] == pytest.approx([mean, mean + variance**0.5])


@pytest.mark.parametrize("kind", ["gp", "cate"])
def test_actions_work_under_the_true_equations(kind):
    rows = WORLD.rows[:30]
    result = explainer(kind).explain(rows, 1)
    assert len(result.details) == 30
    assert WORLD.model.predict(WORLD.solve(rows.index, result.details.action)).mean() >= 0.9
    assert (result.details.bound >= 0.5).all()
    for (_, old), (_, new), line in zip(
        rows.iterrows(), result.counterfactuals.iterrows(), result.details.itertuples(), strict=True
    ):
        assert not set(line.action) & set(line.effects)
        assert new.to_dict() == old.to_dict() | line.action | line.effects
        assert all(effect > min(line.action) for effect in line.effects), "an effect ran against the graph"
        spans = (pd.Series(line.action) - old) / (WORLD.train.max() - WORLD.train.min())
        assert line.cost == pytest.approx(np.linalg.norm(spans.dropna()))


def test_an_action_without_effects_is_near_the_cheapest_by_closed_form():
    result = explainer("gp").explain(ROWS, 1, constraints=ew.Constraints(immutable=["x1", "x2"]))
    slope = WORLD.model[-1].coef_[0, 2] / WORLD.model[0].scale_[2]
    least = -WORLD.model.decision_function(ROWS) / slope
    assert (result.counterfactuals.x3 - ROWS.x3).to_numpy() == pytest.approx(least, rel=0.02)
    assert result.details.bound.tolist() == pytest.approx(result.summary.after.tolist())


def test_constraints_bind_the_effects_too():
    result = explainer("gp").explain(ROWS, 1, n=3, constraints=ew.Constraints(immutable=["x2"]))
    assert {name for action in result.details.action for name in action} == {"x3"}


def test_several_answers_act_on_different_features():
    assert explainer("gp").explain(ROWS[:1], 1, n=3).details.action.map(tuple).nunique() == 3


def test_an_action_whose_effect_is_too_unsure_is_no_answer():
    data = WORLD.train[["x1", "x2"]]

    def near_zero(rows):
        chance = expit(2 * (1.5 - rows.x2.abs())).to_numpy()
        return np.column_stack([1 - chance, chance])

    # Moving x1 is far cheaper, but leaves x2 with noise that is nearly as wide as the target.
    dear = ew.Constraints(weights={"x2": 1000})
    row, found = pd.DataFrame({"x1": [-3.0], "x2": [3.0]}), {}
    for gamma in (0.0, 3.0):
        method = Causal({"x2": ["x1"]}, "cate", gamma=gamma)
        found[gamma] = ew.Explainer(near_zero, data, method=method).explain(row, 1, constraints=dear)
    assert list(found[0.0].details.action[0]) == ["x1"]
    assert "x2" in found[3.0].details.action[0]


def test_a_category_with_parents_is_learnt_by_the_autoencoder_and_refused_by_the_process():
    rng = np.random.default_rng(0)
    school = rng.choice(["none", "degree"], 600)
    job = np.where(rng.random(600) < np.where(school == "degree", 0.8, 0.1), "office", "field")
    data, graph = pd.DataFrame({"school": school, "job": job}), {"job": ["school"]}
    model = ew.Model(lambda rows: (rows.job == "office").to_numpy(int), output="label")
    learnt = ew.Explainer(model, data, method=Causal(graph, "cate", gamma=0))
    assert draws(learnt, [1.0, 0.0], [0.0, 0.0])[:, 1].mean() == pytest.approx(0.8, abs=0.07)
    details = learnt.explain(
        {"school": "none", "job": "field"}, 1, constraints=ew.Constraints(weights={"job": 9})
    ).details
    assert (details.action[0], details.effects[0]) == ({"school": "degree"}, {"job": "office"})
    with pytest.raises(ew.InputError, match="'job'.*kind=\"cate\""):
        ew.Explainer(model, data, method=Causal(graph))


@pytest.mark.parametrize("name", ["causal-gp", "causal-cate"])
def test_a_bare_name_says_how_to_give_a_graph(name):
    with pytest.raises(ew.InputError, match=rf"needs a causal graph.*Causal\(graph=.*kind=\"{name[7:]}\""):
        ew.Explainer(WORLD.model, WORLD.train, method=name)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ({"x1": ["x2"], "x2": ["x1"]}, "cycle"),
        ({"x1": ["x1"]}, "cycle"),
        ({"x2": "x1"}, "list of its parents"),
        ([("x1", "x2")], "is a list"),
        ({"x2": ["x11"]}, "Did you mean 'x1'"),
        ({"x22": []}, "Did you mean 'x2'"),
    ],
)
def test_a_bad_graph_is_refused(graph, message):
    with pytest.raises(ew.InputError, match=message):
        ew.Explainer(WORLD.model, WORLD.train, method=Causal(graph))
