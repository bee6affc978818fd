"""One equation as a conditional variational autoencoder, which describes all rows with the same parents alike."""

import numpy as np
import torch
from scipy.special import log_ndtr
from torch import Tensor, nn

from elsewise.core.arrays import Array
from elsewise.methods.networks.training import Perceptron, finished, normal, seeded, train

_ROWS = 5_000
_WIDTH = 32
_LATENT = 1  # one column has one dimension to explain
_LEAST_SPREAD = 1e-2
_EPOCHS = 300
_RATE = 0.01


class VariationalEquation(nn.Module):
    """From the parents and a latent code, the decoder gives a number's mean and spread, or the logits of a category."""

    def __init__(self, parents: Array, child: Array, seed: int) -> None:
        super().__init__()
        generator, self._given, self._levels = seeded(seed), parents.shape[1], child.shape[1]
        self.noises = _LATENT + self._levels
        self._encoder = Perceptron([self._given + self._levels, _WIDTH, 2 * _LATENT], generator)
        self._decoder = Perceptron([self._given + _LATENT, _WIDTH, _WIDTH, max(self._levels, 2)], generator)
        table = np.hstack([parents[:_ROWS], child[:_ROWS]])
        train(self, table, self._loss, what="a causal equation", seed=seed, epochs=_EPOCHS, rate=_RATE)
        finished(self)

    def sample(self, own_parents: Array, own_child: Array, parents: Array, noise: Array) -> Array:
        """The child under each line of `parents`, for standard normal `noise`. The row's own values play no part."""
        decoded = self._decoder(torch.from_numpy(np.hstack([parents, noise[:, :_LATENT]])))
        if self._levels > 1:
            return decoded.numpy() - np.log(-log_ndtr(noise[:, _LATENT:]))  # with Gumbel noise the largest is a draw
        mean, spread = _gaussian(decoded)
        return mean.numpy() + spread.numpy() * noise[:, _LATENT:]

    def _loss(self, table: Tensor, generator: torch.Generator) -> Tensor:
        parents, child = table[:, : self._given], table[:, self._given :]
        centre, width = _gaussian(self._encoder(table))
        divergence = (centre**2 + width**2 - 1) / 2 - width.log()
        decoded = self._decoder(torch.cat([parents, centre + width * normal(generator, *centre.shape)], dim=1))
        if self._levels > 1:
            surprise = -child * decoded.log_softmax(dim=1)
        else:
            mean, spread = _gaussian(decoded)
            surprise = ((child - mean) / spread) ** 2 / 2 + spread.log()
        return (surprise.sum(1) + divergence.sum(1)).mean()


def _gaussian(outputs: Tensor) -> tuple[Tensor, Tensor]:
    mean, raw = outputs.chunk(2, dim=1)
    return mean, nn.functional.softplus(raw) + _LEAST_SPREAD
