import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew
from elsewise.evaluation.metrics.sampling import langevin, metropolis

CENTRE = np.array([1.0, -0.5])
WIDE = np.full(2, -30.0), np.full(2, 30.0)


@pytest.mark.parametrize(("rate", "noise"), [(2.0, 0.01), (0.1, np.sqrt(0.1))])
def test_sgld_has_the_mean_and_variance_of_its_closed_form(rate, noise):
    rng, variance = np.random.default_rng(0), 1.5
    start = rng.uniform(-3, 3, (4000, 2))
    points = langevin(lambda u: (u - CENTRE) / variance, start, *WIDE, rng, steps=250, rate=rate, noise=noise)
    expected = noise**2 / (1 - (1 - rate / (2 * variance)) ** 2)
    assert points.mean(axis=0) == pytest.approx(CENTRE, abs=0.07 * np.sqrt(expected))
    assert points.var(axis=0) == pytest.approx(expected, rel=0.08)


def test_metropolis_recovers_a_correlated_gaussian():
    rng, covariance = np.random.default_rng(0), np.array([[1.0, 0.4], [0.4, 0.5]])

    def energy(u):
        return ((u - CENTRE) @ np.linalg.inv(covariance) * (u - CENTRE)).sum(axis=1) / 2

    points = metropolis(energy, rng.uniform(-3, 3, (3000, 2)), *WIDE, rng, steps=200, unordered=np.zeros(2, bool))
    assert points.mean(axis=0) == pytest.approx(CENTRE, abs=0.07)
    assert np.cov(points.T) == pytest.approx(covariance, abs=0.08)


def test_metropolis_is_unbiased_at_walls_and_among_categories():
    rng, chances = np.random.default_rng(0), np.array([0.1, 0.2, 0.7])
    points = metropolis(
        lambda u: 2 * u[:, 0] - np.log(chances[u[:, 1].astype(int)]),
        np.zeros((4000, 2)),
        np.zeros(2),
        np.array([1.0, 3]),
        rng,
        steps=80,
        unordered=np.array([False, True]),
    )
    assert points[:, 0].mean() == pytest.approx(1 / 2 - 1 / np.expm1(2), abs=0.015)
    assert np.bincount(points[:, 1].astype(int)) / 4000 == pytest.approx(chances, abs=0.025)


def bowl(steepness):
    """The energy of class 1 is least at CENTRE, although its probability only rises with the first feature."""
    import torch

    class Bowl(torch.nn.Module):
        def forward(self, x):
            shared = -steepness * ((x - torch.tensor(CENTRE, dtype=x.dtype)) ** 2).sum(dim=1)
            return torch.stack([shared - x[:, 0], shared], dim=1)

    return Bowl()


@pytest.fixture(scope="module")
def plane():
    data = np.random.default_rng(0).normal(size=(200, 2))
    data = (data - data.mean(axis=0)) / data.std(axis=0, ddof=1)
    return data, data[data[:, 0] < 0][:2], CENTRE + np.array([[0, 0], [0.9, 1.2]])


@pytest.mark.parametrize(("steepness", "rate"), [(0.3, "rate 2 "), (3.0, "rate 0.2 ")])
def test_a_torch_module_is_sampled_by_sgld_even_where_it_is_steep(plane, steepness, rate):
    found = ew.evaluate(bowl(steepness), *plane, metrics=["unfaithfulness", "diffusion_faithfulness"])
    assert found.scores["unfaithfulness"].to_numpy() == pytest.approx([0, 1.5], abs=0.02)
    assert found.scores["diffusion_faithfulness"].is_monotonic_increasing
    assert found.notes["sampler"].startswith(f"SGLD at {rate}")
    assert "logit" in found.notes["energy"]
    assert set(found.tests["against"]) == {"real rows", "model samples"}


def test_metropolis_samples_the_same_energy_without_a_gradient(plane):
    def logits(x):
        shared = -50 * ((x - CENTRE) ** 2).sum(axis=1)
        return np.column_stack([shared - x[:, 0], shared])

    found = ew.evaluate(ew.Model(logits, output="logits"), *plane, metrics=["unfaithfulness"])
    assert found.notes["sampler"].startswith("Metropolis")
    median = 0.1 * np.sqrt(2 * np.log(2))  # of the distance to the centre; the half within it is kept
    radii = np.linspace(0, median, 1000)
    inner_mean = np.average(radii, weights=radii * np.exp(-50 * radii**2))
    assert found.scores["unfaithfulness"].to_numpy() == pytest.approx([inner_mean, 1.5], abs=0.012)


def test_a_tree_gets_every_faithfulness_score(plane):
    data = plane[0]
    tree = DecisionTreeClassifier(random_state=0).fit(data, (data > 0.3).all(axis=1))
    names = ["unfaithfulness", "diffusion_faithfulness", "im1_faithfulness"]
    found = ew.evaluate(tree, data, plane[1], np.array([[1.4, 1.4], [-1.5, -1.5]]), metrics=names)
    assert (found.scores.loc[0] < found.scores.loc[1] / 2).all()
    assert list(found.baseline) == names
    assert "log-probability" in found.notes["energy"]


def test_a_class_that_no_chain_finds_is_said_so(plane):
    data = plane[0]
    model = ew.Model(lambda x: np.isin(x[:, 0], data[:50, 0]), output="label")
    with pytest.warns(UserWarning, match="unfaithfulness does not apply"):
        found = ew.evaluate(model, data, data[60:62], data[:2], metrics=["unfaithfulness"])
    assert "chains" in found.skipped["unfaithfulness"]


def test_the_worked_example_of_sufficiency_and_comprehensiveness(plane):
    def model(x):
        return softmax(np.column_stack([0 * x[:, 0], 2 * x[:, 0] + x[:, 1]]), axis=1)

    scores = ew.evaluate(model, plane[0], [-1.0, 1.0], [1.0, 1.0], 1).scores
    assert scores["comprehensiveness"].item() == pytest.approx(0.2215, abs=1e-4)
    assert scores["sufficiency"].item() == pytest.approx(0.0718, abs=1e-4)
    # Of two features, the top 1 to 50 % is always the one that changes most.
    names = ["sufficiency", "sufficiency_curve", "comprehensiveness_curve"]
    scores = ew.evaluate(model, plane[0], [0.5, -2.0], [1.0, 1.0], 1, metrics=names).scores
    assert scores.loc[0].tolist() == pytest.approx([0, expit(3) - expit(1), expit(3) - expit(2)])


def test_a_removed_category_takes_its_mode_and_a_whole_number_stays_whole(mixed):
    typical = mixed.answers.assign(income=round(mixed.data["income"].mean()))
    typical["home"] = typical["home"].where(mixed.rows["home"] == "own", mixed.data["home"].mode().item())
    expected = (mixed.model(mixed.answers) - mixed.model(typical))[:, 1]
    assert ew.evaluate(*mixed.given).scores["comprehensiveness"].to_numpy() == pytest.approx(expected)
