"""Prototypes, the greedy method and the latent searches against closed forms."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.special import expit

import elsewise as ew
from elsewise.methods import Diffeomorphic, Greedy, Nae, Prototypes, Revise
from elsewise.methods.gradient.descent import Schedule
from elsewise.methods.gradient.latent import descend_latent

ROW = np.array([[-0.5, 0.1, 0.2]])
WEIGHTS = np.array([2, 1, 0.5])


@pytest.fixture(scope="module")
def model(linear):
    return linear(WEIGHTS.tolist())


def runs_for(model, data, method):
    return method._runs(ew.Explainer(model, data, method="generic")._engine.problem(ROW, 1), 1)


def test_fista_settles_between_the_row_and_its_prototype(model, cloud):
    method = Prototypes(guide="kdtree", c=0, beta=0, theta=10, rounds=1, steps=150)
    members = cloud[cloud @ WEIGHTS > 0]
    prototype = members[np.linalg.norm(members - ROW, axis=1).argmin()]
    np.testing.assert_allclose(method._search(runs_for(model, cloud, method)), (ROW + 10 * prototype) / 11, atol=1e-5)


def test_greedy_moves_one_feature_by_a_tenth_of_its_range_each_step(model, cloud):
    tenth, moves = np.ptp(cloud, axis=0) / 10, []
    for steps in (1, 2, 3):
        method = Greedy(confidence=1.0, steps=steps, members=4, epochs=15)
        answer = ew.Explainer(model, cloud, method=method).explain(ROW, 1).counterfactuals
        moves.append((answer - ROW)[0] / tenth)
    np.testing.assert_allclose(moves, np.round(moves), atol=1e-4)
    np.testing.assert_allclose(np.abs(moves).sum(axis=1), [1, 2, 3], atol=1e-4)


def test_greedy_uses_a_modules_own_dropout_and_leaves_it_unhooked(model, cloud):
    module = torch.nn.Sequential(torch.nn.Dropout(0.3), model)
    explainer = ew.Explainer(module, cloud, method=Greedy(confidence=0.9))
    result = explainer.explain(ROW, 1)
    assert result.details["gradients"].item() == "autograd with dropout"
    # Where the mask drops the strongest feature the others must decide, so they move too.
    plain = ew.Explainer(model, cloud, method=Greedy(confidence=0.9, members=4, epochs=15)).explain(ROW, 1)
    assert result.summary["changed"].item() > plain.summary["changed"].item()
    assert not module[0]._forward_hooks
    assert module[0].training


def test_a_plain_step_through_an_affine_flow(model, cloud):
    matrix = np.array([[1.0, 0.5, 0.0], [0.2, 1.0, 0.3], [0.0, -0.4, 0.8]])
    runs, start = runs_for(model, cloud, Diffeomorphic()), np.linalg.solve(matrix, ROW[0] - 1)[None]
    descend_latent(runs, lambda codes: codes @ torch.tensor(matrix.T) + 1, start, Schedule(0.1, 1, 1))
    slope = -expit(-ROW @ WEIGHTS) * WEIGHTS
    np.testing.assert_allclose(runs.codes - ROW, [-0.1 * matrix @ matrix.T @ slope], atol=1e-5)


def test_the_flow_inverts_exactly_and_learns_the_datas_shape(model, cloud):
    data = cloud @ np.array([[1, 1, 0], [0, 0.2, 0], [0, 0, 1]])  # the first two features go together
    explainer = ew.Explainer(model, data, method=Diffeomorphic(epochs=40))
    flow, points = explainer._engine.method._network(explainer._engine.reference), torch.tensor(cloud)
    torch.testing.assert_close(flow.decode(flow.encode(points)), points)
    along, across = flow.flow().log_prob(torch.tensor([[1.0, 1, 0], [1, -1, 0]]).double())
    assert along > across + 5
    assert (explainer.explain(data[data @ WEIGHTS < 0][:5], 1).summary["after"] > 0.99).sum() == 5


def test_revise_stays_in_the_range_of_its_decoder(model, cloud, monkeypatch):
    basis = torch.tensor([[1.0, 1.0, 0.0], [0.0, 0.0, 1.0]]).double()
    plane = SimpleNamespace(
        latent=2, encode=lambda x: x @ basis.pinverse(), spread=lambda x: x[:, :2] * 0, decode=lambda z: z @ basis
    )
    monkeypatch.setattr(Revise, "_network", lambda *_: plane)
    (answer,) = ew.Explainer(model, cloud, method=Revise()).explain(ROW, 1).counterfactuals
    assert answer[0] == pytest.approx(answer[1], abs=1e-5)


@pytest.mark.parametrize("method", [Revise(latent=1), Nae(latent=1)])
def test_trained_generators_keep_to_the_line_that_the_data_lies_on(linear, cloud, method):
    data = cloud[:, :1] + 0.05 * cloud[:, 1:]
    answers = ew.Explainer(linear([3, 0], -1.5), data, method=method).explain(data[data[:, 0] < -1][:5], 1)
    assert len(answers.counterfactuals) == 5
    # The model ignores the second feature, which would stay at least 1.5 behind.
    assert np.abs(answers.counterfactuals @ [1, -1]).max() < 0.5


def test_nae_finds_the_shortest_latent_step(linear, cloud, monkeypatch):
    matrix, weights, row = np.array([[1.0, 0.5], [-0.3, 0.6]]), np.array([2.0, 1.0]), ROW[:, :2]
    forward = torch.tensor(matrix.T)
    gan = SimpleNamespace(encode=lambda x: x @ forward.inverse(), decode=lambda z: z @ forward)
    monkeypatch.setattr(Nae, "_network", lambda *_: gan)
    result = ew.Explainer(linear(weights.tolist()), cloud[:, :2], method=Nae(width=0.01, growth=0)).explain(row, 1)
    shortest = abs(row[0] @ weights) / np.linalg.norm(matrix.T @ weights)
    assert shortest - 1e-5 <= result.details["latent_distance"].item() <= shortest + 0.01
