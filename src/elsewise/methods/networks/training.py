"""The building blocks of every network, and the one loop that trains them: seeded, with a progress bar."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from elsewise.core.arrays import Array
from elsewise.core.progress import progress_bar
from elsewise.data.onehot import OneHotSpace
from elsewise.methods.networks.adam import Adam

_BATCH = 128
_HELD_OUT = 0.1
_FEWEST_TO_HOLD_OUT = 50
_PATIENCE_STEPS = 100
_MOST_STEPS = 3_000  # large samples get fewer epochs


def seeded(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(seed)


class Learner:
    """Takes Adam steps on one module's weights."""

    def __init__(self, module: nn.Module, rate: float, decay: tuple[float, float] = (0.9, 0.999)) -> None:
        self._weights, self._rate = list(module.parameters()), rate
        self._flat = nn.utils.parameters_to_vector(self._weights).detach()
        nn.utils.vector_to_parameters(self._flat, self._weights)  # now views of it, so that one update moves them all
        self._adam = Adam(self._flat, decay)

    def lower(self, loss: Tensor) -> None:
        slopes = torch.autograd.grad(loss, self._weights)
        self._flat -= self._rate * self._adam.direction(torch.cat([slope.reshape(-1) for slope in slopes]))


def train(
    module: nn.Module,
    table: Array,
    loss: Callable[[Tensor, torch.Generator], Tensor],
    *,
    what: str,
    seed: int,
    epochs: int,
    rate: float = 5e-3,
    update: Callable[[Tensor, torch.Generator], None] | None = None,
    most_steps: int = _MOST_STEPS,
) -> None:
    """Lowers `loss` on the lines of `table`, or calls `update` to do so, and keeps the weights of the best epoch."""
    generator, learner = seeded(seed), Learner(module, rate) if update is None else None
    lines = torch.tensor(table, dtype=torch.float32)[torch.randperm(len(table), generator=generator)]
    spare = int(_HELD_OUT * len(lines)) if len(lines) >= _FEWEST_TO_HOLD_OUT else 0
    held_out, lines = lines[:spare] if spare else lines, lines[spare:]
    batches = torch.arange(len(lines)).tensor_split(math.ceil(len(lines) / _BATCH))
    epochs = min(epochs, max(most_steps // len(batches), 1))
    best, best_epoch, best_weights = float("inf"), 0, _weights(module)
    with progress_bar(epochs, f"Training {what}", " epochs", None) as bar:
        for epoch in range(epochs):
            shuffled = lines[torch.randperm(len(lines), generator=generator)]
            for part in batches:
                if update is not None:
                    update(shuffled[part], generator)
                elif learner is not None:
                    learner.lower(loss(shuffled[part], generator))
            with torch.no_grad():
                score = float(loss(held_out, seeded(seed)))  # the same noise each time, so that epochs compare
            bar.update()
            if score < best:
                best, best_epoch, best_weights = score, epoch, _weights(module)
            elif (epoch - best_epoch) * len(batches) >= _PATIENCE_STEPS and epoch - best_epoch >= 3:
                break
    module.load_state_dict(best_weights)


def finished(module: nn.Module) -> nn.Module:
    """Frozen, and in double precision so that a row's search does not depend on its batch."""
    return module.double().requires_grad_(False)


def _weights(module: nn.Module) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in module.state_dict().items()}


def normal(generator: torch.Generator, *shape: int) -> Tensor:
    return torch.randn(shape, generator=generator, dtype=torch.float32)


class Perceptron(nn.Module):
    """With `members` it is that many independent networks, and its output gains a first axis for them."""

    def __init__(self, widths: Sequence[int], generator: torch.Generator, members: int | None = None) -> None:
        super().__init__()
        stack = () if members is None else (members,)
        self.layers = [
            (nn.Parameter(normal(generator, *stack, a, b) / a**0.5), nn.Parameter(normal(generator, *stack, 1, b) / 10))
            for a, b in pairwise(widths)
        ]
        self.registered = nn.ParameterList(part for layer in self.layers for part in layer)

    def forward(self, values: Tensor) -> Tensor:
        for depth, (weight, bias) in enumerate(self.layers):
            values = (nn.functional.silu(values) if depth else values) @ weight + bias
        return values


class Decoder(nn.Module):
    """From latent codes to points of a `OneHotSpace`, where the levels of each category share a total of 1."""

    def __init__(self, space: OneHotSpace, widths: Sequence[int], generator: torch.Generator) -> None:
        super().__init__()
        self.body = Perceptron([*widths, len(space.column)], generator)
        self.numeric, self.column = torch.tensor(space.numeric), torch.tensor(space.column)
        self.columns = len(space.schema.columns)

    def forward(self, codes: Tensor) -> Tensor:
        raw = self._raw(codes)
        return torch.where(self.numeric, raw, raw.masked_fill(self.numeric, 0).exp())

    def error(self, codes: Tensor, points: Tensor) -> Tensor:
        """For each row, the squared error of its numbers plus the cross-entropy of its categories."""
        raw = self._raw(codes)
        return torch.where(self.numeric, (raw - points) ** 2, -points * raw).sum(1)

    def _raw(self, codes: Tensor) -> Tensor:
        """Numbers as they are, and levels as log probabilities."""
        raw = self.body(codes)
        if self.numeric.all():
            return raw
        scores = 30 * (raw / 30).tanh()  # bounded, so that one exp serves every category without overflow
        totals = raw.new_zeros(len(raw), self.columns).index_add(1, self.column, scores.exp())
        return torch.where(self.numeric, raw, scores - totals.index_select(1, self.column).log())
