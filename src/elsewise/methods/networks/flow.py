"""A RealNVP normalising flow: an invertible map between rows and a standard normal."""

import math
from functools import partial

import torch
from torch import Tensor, nn
from zuko.flows import NICE
from zuko.transforms import MonotonicAffineTransform

from elsewise.core.arrays import Array
from elsewise.data.onehot import OneHotSpace
from elsewise.methods.networks.training import finished, normal, seeded, train

_WIDTH = 64
# Without noise the density would pile up on levels and repeated numbers, and the flow could not leave them.
_LEVEL_NOISE, _NUMBER_NOISE = 0.25, 0.05


class Flow(nn.Module):
    def __init__(self, space: OneHotSpace, couplings: int, generator: torch.Generator) -> None:
        super().__init__()
        affine = partial(MonotonicAffineTransform, slope=math.exp(-1))  # each log scale stays within ±1
        with torch.random.fork_rng(devices=[]):  # zuko draws weights from the global generator; they are replaced
            self.flow = NICE(
                len(space.column), transforms=couplings, hidden_features=[_WIDTH], activation=nn.SiLU, univariate=affine
            ).float()
        for weight in self.parameters():
            weight.data = normal(generator, *weight.shape) / 20
        self.noise = torch.where(torch.tensor(space.numeric), _NUMBER_NOISE, _LEVEL_NOISE).float()

    def encode(self, points: Tensor) -> Tensor:
        return self.flow.transform()(points)

    def decode(self, codes: Tensor) -> Tensor:
        return self.flow.transform().inv(codes)

    def loss(self, points: Tensor, generator: torch.Generator) -> Tensor:
        return -self.flow().log_prob(points + self.noise * normal(generator, *points.shape)).mean()


def fit_flow(space: OneHotSpace, points: Array, seed: int, epochs: int, couplings: int) -> Flow:
    network = Flow(space, couplings, seeded(seed))
    train(network, points, network.loss, what="a flow", seed=seed, epochs=epochs, most_steps=1_500)
    return finished(network)
