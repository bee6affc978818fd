"""Generic, Wachter, ClaPROAR, DiCE and ECCCo against closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import minimize
from scipy.spatial.distance import pdist
from scipy.special import expit

import elsewise as ew
from elsewise.methods import ClaPROAR, Dice, Eccco, Generic, Wachter
from elsewise.methods.gradient.dice import determinant
from elsewise.methods.gradient.eccco import conformal_quantile, set_excess
from elsewise.methods.gradient.fitting import space_of
from elsewise.methods.gradient.runs import FeasibleSet

ROW = np.array([[-0.5, 0.1, 0.2]])
CONVERGED = {"stop": "converged", "tolerance": 1e-4, "rate": 0.5, "steps": 2000, "rounds": 1}


def explain(model, data, method, rows=ROW, **options):
    return ew.Explainer(model, data, method=method).explain(rows, 1, **options)


@pytest.mark.parametrize("gradients", ["autograd", "differences"])
@pytest.mark.parametrize(("method", "chance"), [(Generic, 1 - 0.1 / 2), (ClaPROAR, 1 - 0.1 / (1.5 * 2))])
def test_only_the_strongest_feature_moves_and_stops_where_the_terms_balance(cloud, linear, method, chance, gradients):
    result = explain(linear([2, 1, 0.5]), cloud, method(gradients=gradients, **CONVERGED))
    assert result.changes["feature"].tolist() == [0]
    assert result.summary["after"].item() == pytest.approx(chance, abs=1e-3)


def test_wachter_prefers_the_largest_weight_times_mad(cloud, linear):
    data = cloud.copy()
    data[:, 0] = cloud[:, 0] ** 3 / (cloud[:, 0] ** 3).std(ddof=1)  # the same standard deviation, and a small MAD
    mad = np.median(np.abs(data - np.median(data, axis=0)), axis=0)
    assert 2.5 * mad[0] < 2 * mad[1]
    result = explain(linear([2.5, 2, 0.5]), data, Wachter(**CONVERGED))
    assert result.changes["feature"].tolist() == [1]
    assert result.summary["after"].item() == pytest.approx(1 - 0.1 / (2 * mad[1]), abs=1e-3)


def test_a_weight_turns_the_search_to_another_feature(cloud, linear):
    costly = ew.Constraints(weights={0: 4.0})
    result = explain(linear([2, 1.5, 0.5]), cloud, Generic(**CONVERGED), constraints=costly)
    assert result.changes["feature"].tolist() == [1]


def test_later_rounds_overcome_a_distance_that_outweighs_the_loss(cloud, linear):
    model, stubborn = linear([2, 1, 0.5]), Generic(distance=3.0, steps=20)
    assert explain(model, cloud, replace(stubborn, rounds=1)).status["status"].item() == "not_found"
    assert explain(model, cloud, stubborn).status["status"].item() == "found"


@pytest.mark.parametrize(("norm", "gap"), [(1, 7), (2, 5)])
def test_the_determinant_of_two(norm, gap):
    points = torch.tensor([[[0.0, 0.0], [3.0, 4.0]]]).double()
    assert determinant(points, norm, diagonal=0).item() == pytest.approx(1 - 1 / (1 + gap) ** 2)


@pytest.mark.parametrize("method", [Dice(), replace(Dice.julia(), stop="converged", tolerance=0)])
def test_diversity_spreads_the_answers(cloud, linear, method):
    spreads = [
        pdist(explain(linear([2, 1, 0.5]), cloud, replace(method, diversity=weight), n=3).counterfactuals).sum()
        for weight in (0.0, 1.0)
    ]
    assert spreads[1] > 2 * spreads[0] + 0.5


def test_one_answer_of_the_julia_form_is_generic(cloud, linear):
    dice, generic = (explain(linear([2, 1, 0.5]), cloud, method, cloud[:9]) for method in (Dice.julia(1), Generic()))
    assert len(generic.counterfactuals)
    np.testing.assert_array_equal(dice.counterfactuals, generic.counterfactuals)


class Bowl(torch.nn.Module):
    """Two logits, to both of which −`depth` × |x − centre|² is added."""

    centre = torch.tensor([0.5, -1.0, 2.0]).double()

    def __init__(self, depth):
        super().__init__()
        self.depth = torch.nn.Parameter(torch.tensor(depth).double())

    def forward(self, rows):
        bowl = self.depth * ((rows - self.centre) ** 2).sum(1, keepdim=True)
        return rows[:, :1] * torch.tensor([-1.0, 1.0]) - bowl


def test_energy_draws_eccco_but_not_generic(cloud):
    flat, deep = (explain(Bowl(depth), cloud, Generic()).counterfactuals for depth in (0.0, 1.0))
    np.testing.assert_allclose(flat, deep, atol=1e-5)
    flat, deep = (explain(Bowl(depth), cloud, Eccco(steps=40)).counterfactuals for depth in (0.0, 1.0))
    assert np.linalg.norm(deep - Bowl.centre.numpy()) < np.linalg.norm(flat - Bowl.centre.numpy()) - 0.5


def test_conformal_sets():
    scores = np.arange(99, 0, -1) / 100
    assert conformal_quantile(scores, 0.055) == 0.95
    assert conformal_quantile(scores[:5], 0.05) == 1
    chances = torch.tensor([[0.6, 0.4]]).double()
    assert set_excess(chances, 0.7).item() == pytest.approx(expit(3) + expit(1) - 1)
    assert set_excess(chances, 0.3).item() == pytest.approx(expit(1) + expit(3) - 1)  # the hard set is empty


def test_shrinking_is_the_proximal_step_within_the_box(loans):
    model, data = loans
    rules = ew.Constraints(immutable=["owner"], increase=["age"])
    problem = ew.Explainer(model, data, method="generic")._engine.problem(data.dropna().head(4), 1, rules)
    feasible = FeasibleSet(space_of(problem.reference), problem.bounds, np.arange(4))
    points = feasible.origin + np.random.default_rng(0).normal(size=feasible.origin.shape)
    shrunk = feasible.shrink(np.arange(4), points, np.array(0.2))
    for run, (point, origin) in enumerate(zip(points, feasible.origin, strict=True)):
        best = minimize(
            lambda x, point=point, origin=origin: ((x - point) ** 2).sum() / 2 + 0.2 * np.abs(x - origin).sum(),
            origin,
            bounds=list(zip(feasible.low[run], feasible.high[run], strict=True)),
            constraints={"type": "eq", "fun": lambda x: x[3:6].sum() - 1},
            tol=1e-12,
        )
        np.testing.assert_allclose(shrunk[run], best.x, atol=2e-3)


def test_dice_divides_its_proximity_by_the_one_hot_width(loans):
    model, data = loans
    problem = ew.Explainer(model, data, method=Dice())._engine.problem(data.dropna().head(1), 1, None)
    levels = pd.get_dummies(data, columns=["job", "owner"]).shape[1]
    assert Dice()._objective(Dice()._runs(problem, 1)).distance[0, -1] == 0.5 / levels


def test_a_wait_is_found_through_a_clock_that_only_follows():
    data = pd.DataFrame(np.random.default_rng(0).integers(0, [240, 40], (200, 2)), columns=["months", "age"])

    def by_age(rows):
        return expit(np.outer(rows["age"] - 24.5, [-1, 1]))

    clocks = ew.Constraints(clocks={"age": 1, "months": 12})
    result = explain(by_age, data, Generic(rate=0.02), {"months": 10, "age": 20}, constraints=clocks)
    months, age = result.counterfactuals.iloc[0]
    assert age == 25 == 20 + (months - 10) // 12


def test_one_way_to_the_target_gives_one_answer_and_not_three_copies(cloud, linear):
    only_first = ew.Constraints(immutable=[1, 2])
    assert len(explain(linear([2, 1, 0.5]), cloud, Generic(steps=20), n=3, constraints=only_first).summary) == 1
