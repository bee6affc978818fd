"""The building blocks. Their weights come from the generator that they are given, never from torch's global one."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from elsewise.manifold.onehot import OneHotSpace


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
