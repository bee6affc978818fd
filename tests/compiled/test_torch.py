"""A plain torch `Sequential` has a copy, and any other module has none."""

import numpy as np
import pytest

import elsewise as ew
from elsewise.models.compiled import NotCompiled
from tests.compiled.tables import assert_copied, compiled_copy

torch = pytest.importorskip("torch")
nn = torch.nn
DATA = np.random.default_rng(0).normal(size=(200, 4)).round(2)


def network(*last, outputs=1):
    torch.manual_seed(0)
    inner = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Dropout())
    module = nn.Sequential(nn.Flatten(), inner, nn.Linear(6, 5, bias=False), nn.Tanh(), nn.Linear(5, outputs), *last)
    module(torch.tensor(3 * DATA + 1, dtype=torch.float32))  # so that the batch norm has statistics
    return module


@pytest.mark.parametrize(
    "model",
    [
        network(),
        network(nn.Sigmoid()).double(),
        network(outputs=2),
        network(nn.Softmax(1), outputs=3),
        network(nn.LogSoftmax(-1), outputs=3),
        ew.Model(network(), output="value"),
    ],
)
def test_the_copy_gives_what_the_module_gives_in_evaluation_mode(model):
    assert_copied(model, DATA)


class Linear(nn.Linear):
    pass


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda module: module.append(nn.GELU()), "GELU cannot be read"),
        (lambda module: module.append(Linear(1, 1)), "Linear cannot be read"),
        (lambda module: nn.utils.parametrizations.weight_norm(module[2]), "ParametrizedLinear"),
        (lambda module: module[1][2].register_forward_hook(lambda *_: None), "ReLU has a hook"),
        (lambda module: module.register_forward_pre_hook(lambda *_: None), "Sequential has a hook"),
        (lambda module: setattr(module[3], "forward", torch.tanh), "`forward` has been replaced"),
        (lambda module: module.bfloat16(), "precision"),
    ],
)
def test_what_may_compute_differently_is_named(spoil, reason):
    module = network()
    spoil(module)
    with pytest.raises(NotCompiled, match=reason):
        compiled_copy(module, DATA)


def test_a_hook_on_every_module_costs_the_copy():
    with nn.modules.module.register_module_forward_hook(lambda *_: None), pytest.raises(NotCompiled, match="hook"):
        compiled_copy(network(), DATA)
