"""A Wasserstein GAN with a gradient penalty, and an inverter that finds each row's code."""

import torch
from torch import Tensor, nn

from elsewise.core.arrays import Array
from elsewise.data.onehot import OneHotSpace
from elsewise.methods.networks.training import Decoder, Learner, Perceptron, finished, normal, seeded, train

_WIDTH, _MOST_STEPS = 64, 1_000
_CRITIC_STEPS, _PENALTY, _CODE_WEIGHT = 5, 10.0, 0.1
_RATE, _DECAY = 5e-3, (0.5, 0.9)
_JUDGED_DRAWS = 256


class Gan(nn.Module):
    def __init__(self, space: OneHotSpace, latent: int, generator: torch.Generator) -> None:
        super().__init__()
        self.latent = latent
        self.decode = Decoder(space, [latent, _WIDTH], generator)
        self.encode = Perceptron([len(space.column), _WIDTH, latent], generator)

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        return self.decode(normal(generator, count, self.latent))

    def energy_distance(self, points: Tensor, generator: torch.Generator) -> Tensor:
        """From the generator's rows to `points`, less a constant. The critic's own loss cannot compare epochs."""
        drawn = self.draw(_JUDGED_DRAWS, generator)
        return 2 * torch.cdist(drawn, points).mean() - torch.pdist(drawn).mean()

    def inversion_loss(self, points: Tensor, generator: torch.Generator) -> Tensor:
        codes, error = normal(generator, len(points), self.latent), nn.functional.mse_loss
        returned = self.encode(self.decode(codes).detach())
        return error(self.decode(self.encode(points)), points) + _CODE_WEIGHT * error(returned, codes)


def fit_gan(space: OneHotSpace, points: Array, seed: int, epochs: int, latent: int) -> Gan:
    start = seeded(seed)
    gan, critic = Gan(space, latent, start), Perceptron([points.shape[1], _WIDTH, _WIDTH, 1], start)
    forging, judging = Learner(gan.decode, _RATE, _DECAY), Learner(critic, _RATE, _DECAY)

    def update(real: Tensor, generator: torch.Generator) -> None:
        with torch.no_grad():
            fakes = gan.draw(_CRITIC_STEPS * len(real), generator).chunk(_CRITIC_STEPS)
        for fake in fakes:
            share = torch.rand(len(real), 1, generator=generator, dtype=torch.float32)
            between = torch.lerp(real, fake, share).requires_grad_()
            on_fake, on_real, on_between = critic(torch.cat([fake, real, between])).chunk(3)
            (slope,) = torch.autograd.grad(on_between.sum(), between, create_graph=True)
            judging.lower((on_fake - on_real).mean() + _PENALTY * ((slope.norm(dim=1) - 1) ** 2).mean())
        forging.lower(-critic(gan.draw(len(real), generator)).mean())

    train(
        gan.decode,
        points,
        gan.energy_distance,
        what="a GAN",
        seed=seed,
        epochs=epochs,
        update=update,
        most_steps=_MOST_STEPS,
    )
    train(gan.encode, points, gan.inversion_loss, what="the GAN's inverter", seed=seed, epochs=2 * epochs)
    return finished(gan)
