"""Proofs for ReLU networks, against every candidate of a grid."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from small_problems import check

import elsewise as ew

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
GRID = pd.MultiIndex.from_product([np.arange(-20, 21) / 10] * 3, names=list("abc")).to_frame(index=False)
DATA = GRID.sample(600, random_state=0)
SIGNAL = np.sin(2 * DATA.a) + DATA.b * DATA.c


def fitted(kind, labels, layers=(20, 10), **options):
    network = kind(hidden_layer_sizes=layers, solver="lbfgs", max_iter=60, random_state=1, **options)
    return make_pipeline(StandardScaler(), network).fit(DATA, labels)


def assert_cheapest(model, target, works):
    rows = GRID[~works].sample(5, random_state=0)
    result = ew.Explainer(model, DATA, method=ew.methods.Exact(seconds=60)).explain(rows, target)
    least = [((GRID[works] - row).abs() / DATA.std()).sum(axis=1).min() for _, row in rows.iterrows()]
    assert_allclose(result.summary["distance"], least, rtol=2e-6)
    assert (result.details["lower_bound"] <= np.add(least, 1e-9)).all()
    assert (result.details["proof"] == "optimal").all()


def test_networks_under_constraints_agree_with_brute_force():
    assert sum((check(seed, "network") for seed in range(8)), Counter())["optimal"] > 5


@pytest.mark.parametrize(("layers", "activation"), [((20, 10), "relu"), ((1, 4), "relu"), ((4, 3), "identity")])
def test_a_narrow_range_of_a_regression(layers, activation):
    model = fitted(MLPRegressor, SIGNAL - DATA.b, layers, activation=activation)
    values = model.predict(GRID)
    low, high = np.quantile(values, [0.85, 0.9])
    assert_cheapest(model, ew.Range(low, high), (low <= values) & (values <= high))


def test_a_probability_among_three_classes():
    model = fitted(MLPClassifier, np.digitize(SIGNAL, [-0.7, 0.7]), (8, 6), alpha=3)
    assert_cheapest(model, ew.Probability(1, 0.7), model.predict_proba(GRID)[:, 1] >= 0.7)


@pytest.mark.parametrize("with_tree", [False, True])
def test_networks_as_parts_of_a_policy(with_tree):
    risk, loss = fitted(MLPClassifier, np.digitize(SIGNAL, [-0.7, 0.7]), (2, 5)), fitted(MLPRegressor, DATA.a**2, (4,))
    parts = {"risk": (risk, 2), "loss": (loss, ew.Range(None, 2)), "rule": "b <= c + 1.05"}
    works = (risk.predict(GRID) == 2) & (loss.predict(GRID) <= 2) & (GRID.b <= GRID.c + 1.05)
    if with_tree:
        tree = DecisionTreeClassifier(max_depth=3, random_state=0).fit(DATA, DATA.a + DATA.c > 0)
        parts, works = {"tree": (tree, True)} | parts, works & tree.predict(GRID)
    assert_cheapest(ew.Policy(parts), True, works.to_numpy())


def test_a_part_that_cannot_be_served_is_named():
    policy = ew.Policy({"smooth": (fitted(MLPClassifier, SIGNAL > 0, (3,), activation="tanh"), True)})
    with pytest.raises(ew.InputError, match="the part 'smooth'.*tanh"):
        ew.Explainer(policy, DATA, method="exact")


def sequential(width, outputs):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    nn = torch.nn
    module = nn.Sequential(nn.Linear(width, 20), nn.ReLU(), nn.Linear(20, 10), nn.ReLU(), nn.Linear(10, outputs))
    module.requires_grad_(False)
    module[-1].weight *= 30  # as steep as a trained one

    def logits(rows):
        return module(torch.tensor(np.array(rows, "float32"))).numpy()

    return module, logits


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_torch_module_in_single_precision(outputs):
    module, logits = sequential(3, outputs)
    module[-1].bias -= module[-1].bias.new(np.median(logits(DATA), axis=0)) + 1e-3
    assert_cheapest(module, 1, logits(GRID)[:, 0] > 0 if outputs == 1 else logits(GRID).argmax(axis=1) == 1)


def test_single_precision_on_continuous_columns_is_proved_to_a_thousandth():
    module, logits = sequential(6, 1)
    data = np.random.default_rng(0).normal(size=(300, 6))
    module[-1].bias -= float(np.median(logits(data)))
    rows = data[logits(data)[:, 0] < 0][:3]
    result = ew.Explainer(module, data, method=ew.methods.Exact(seconds=60)).explain(rows, 1)
    assert (logits(result.counterfactuals) > 0).all() and set(result.details["proof"]) == {"optimal"}
    assert_allclose(result.details["lower_bound"], result.summary["distance"], atol=1.001e-3)
