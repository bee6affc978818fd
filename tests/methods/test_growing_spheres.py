import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

import elsewise as ew
from elsewise.methods import GrowingSpheres
from elsewise.methods.growing_spheres import ShellSearch

RAW = np.random.default_rng(0).normal(size=(400, 3))
DATA = (RAW - RAW.mean(axis=0)) / RAW.std(axis=0, ddof=1)


def linear(*weights):
    return ew.Model(lambda rows: (rows @ np.array(weights) > 0).astype(int), output="label")


@pytest.mark.parametrize("gap", [0.004, 0.05, 1.5])
def test_the_nearest_hit_is_within_five_percent_of_the_boundary(gap):
    row = np.array([[0.8, -0.6]]) - gap * np.array([0.6, 0.8])
    result = ew.Explainer(linear(3, 4), DATA[:, :2], method=GrowingSpheres(sparsify=False)).explain(row, 1)
    assert gap <= np.linalg.norm(result.counterfactuals - row) <= 1.05 * gap


def test_sparsifying_restores_a_feature_of_no_weight_exactly():
    rows = DATA[DATA @ [3, 0, 4] < 0][:5]
    for sparsify in (True, False):
        result = ew.Explainer(linear(3, 0, 4), DATA, method=GrowingSpheres(sparsify=sparsify)).explain(rows, 1)
        assert (result.counterfactuals[:, 1] == rows[:, 1]).tolist() == [sparsify] * 5


def test_a_weight_moves_the_answer_to_the_nearest_point_by_that_weight():
    explainer = ew.Explainer(linear(1, 1), DATA[:, :2], method=GrowingSpheres(sparsify=False))
    result = explainer.explain(np.array([[-0.5, -0.5]]), 1, constraints=ew.Constraints(weights={0: 2.0}))
    assert result.counterfactuals[0] + 0.5 == pytest.approx([0.2, 0.8], abs=0.06)


def test_the_one_level_that_works_is_found_among_many():
    data = pd.DataFrame({"town": [f"t{i % 150}" for i in range(750)], "pet": ["cat", "dog", "eel"] * 250})
    model = ew.Model(lambda rows: (rows.town == "t77").to_numpy(int), output="label")
    result = ew.Explainer(model, data, method="growing-spheres").explain(data[:1], 1)
    assert result.counterfactuals.iloc[0].tolist() == ["t77", "cat"]


@pytest.mark.parametrize(("by_volume", "power"), [(True, 3), (False, 1)])
def test_offsets_fill_their_shell_evenly(by_volume, power):
    problem = ew.Explainer(linear(1, 1, 1), DATA, method="growing-spheres")._engine.problem(DATA[:1], None, None)
    seen = []

    def place(owner, offsets):
        seen.append(offsets)
        return problem.rows[owner] + offsets

    search = ShellSearch(problem, place, np.ones((1, 3), bool), draws=3_000, keep=1, by_volume=by_volume)
    search.sample(np.array([0]), np.array([1.0]), np.array([2.0]))
    radii = np.linalg.norm(seen[0], axis=1)
    assert kstest(radii**power, "uniform", (1, 2**power - 1)).pvalue > 0.01
    assert kstest(seen[0][:, 0] / radii, "uniform", (-1, 2)).pvalue > 0.01  # Archimedes' theorem


@pytest.mark.parametrize("settings", [{"draws": 0}, {"radius": 0}, {"growth": 1e-9}, {"sparsify": "yes"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(ew.InputError, match=next(iter(settings))):
        GrowingSpheres(**settings)
