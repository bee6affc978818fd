"""An autoencoder, plain or variational, for mixed rows."""

import torch
from torch import Tensor, nn

from elsewise.core.arrays import Array
from elsewise.data.onehot import OneHotSpace
from elsewise.methods.networks.training import Decoder, Perceptron, finished, normal, seeded, train

_WIDTH = 64


class Autoencoder(nn.Module):
    def __init__(self, space: OneHotSpace, latent: int, variational: bool, generator: torch.Generator) -> None:
        super().__init__()
        self.latent, self.variational = latent, variational
        self.encoder = Perceptron([len(space.column), _WIDTH, latent * (1 + variational)], generator)
        self.decode = Decoder(space, [latent, _WIDTH], generator)

    def encode(self, points: Tensor) -> Tensor:
        """The code of each point; for a variational one, the mean of its codes."""
        return self.encoder(points)[:, : self.latent]

    def spread(self, points: Tensor) -> Tensor:
        """The standard deviation of each point's codes, for a variational one."""
        return nn.functional.softplus(self.encoder(points)[:, self.latent :]) + 1e-4

    def loss(self, points: Tensor, generator: torch.Generator) -> Tensor:
        codes = self.encode(points)
        if not self.variational:
            return self.decode.error(codes, points).mean()
        spread = self.spread(points)
        divergence = ((codes**2 + spread**2 - 1) / 2 - spread.log()).sum(1)
        return (self.decode.error(codes + spread * normal(generator, *codes.shape), points) + divergence).mean()


def fit_autoencoder(
    space: OneHotSpace, points: Array, seed: int, epochs: int, latent: int, variational: bool
) -> Autoencoder:
    network = Autoencoder(space, latent, variational, seeded(seed))
    train(network, points, network.loss, what="an autoencoder", seed=seed, epochs=epochs)
    return finished(network)
