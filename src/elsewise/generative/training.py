"""One training loop for every network: seeded, with a progress bar, and stopped early on held-out rows."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from elsewise.core.arrays import Array
from elsewise.core.progress import progress_bar
from elsewise.generative.adam import Adam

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
