"""Ensembles of networks, whose agreement on a row is the greedy method's confidence."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.manifold.onehot import OneHotSpace
from elsewise.models.torch_module import TorchCall
from elsewise.problem import Problem
from elsewise.reference import Reference
from elsewise.search.gradient.autodiff import Tensor, evaluate, recording, tensor
from elsewise.search.gradient.fitting import once, space_of, training_rows
from elsewise.search.gradient.sources import Autograd, Distilled, autograd_for, numbers

ENSEMBLES = ("auto", "dropout", "ensemble")


@dataclass(frozen=True)
class DistilledEnsemble(Distilled):
    name: ClassVar[str] = "distilled ensemble"

    def logits(self, points: Tensor) -> Tensor:
        return self.network(points).mean(0)

    def member_logits(self, problem: Problem, codes: Array) -> Array:
        """(members, rows, classes) of logits."""
        return evaluate(self.network, space_of(problem.reference).encode(codes))


class _Masks:
    """A forward hook for one dropout layer. Line i of a batch is member i mod `members`, whose mask never changes."""

    def __init__(self, members: int, seed: list[int]) -> None:
        self.members, self.seed = members, seed

    def __call__(self, layer: Any, _: Any, values: Tensor) -> Tensor:
        kept = np.random.default_rng(self.seed).random((self.members, *values.shape[1:])) >= layer.p
        return values * tensor(kept / max(1 - layer.p, 1e-12)).to(values)[np.arange(len(values)) % self.members]


@dataclass(frozen=True)
class DropoutEnsemble(Autograd):
    members: int
    name: ClassVar[str] = "autograd with dropout"

    def logits(self, reference: Reference, table: Tensor) -> Tensor:
        return self._each(reference, table).mean(0)

    def member_logits(self, problem: Problem, codes: Array) -> Array:
        return evaluate(lambda table: self._each(problem.reference, table), numbers(problem.schema, codes))

    def _each(self, reference: Reference, table: Tensor) -> Tensor:
        logits = self.run(reference, table.repeat_interleave(self.members, 0))
        return logits.unflatten(0, (len(table), self.members)).transpose(0, 1)


def ensemble_for(reference: Reference, choice: str, members: int, epochs: int) -> DistilledEnsemble | DropoutEnsemble:
    key = ("ensemble", choice, members, epochs)
    return reference.fitted(key, lambda: _chosen(reference, choice, members, epochs))


def _chosen(reference: Reference, choice: str, members: int, epochs: int) -> DistilledEnsemble | DropoutEnsemble:
    source = None if choice == "ensemble" else autograd_for(reference)
    if source is not None and _dropout_layers(source.call.module):
        with recording():
            module = deepcopy(source.call.module)  # the user's own gets no hooks
        for position, layer in enumerate(_dropout_layers(module)):
            layer.register_forward_hook(_Masks(members, [reference.seed, position]))
        return DropoutEnsemble(TorchCall(module), members)
    if choice == "dropout":
        raise InputError(
            'uncertainty="dropout" needs a torch module with nn.Dropout layers.', 'Use uncertainty="auto".'
        )

    def fit(space: OneHotSpace) -> Any:
        from elsewise.generative.students import fit_ensemble

        codes, classes = training_rows(reference), len(reference.predictor.classes)
        decisions = reference.ask(codes)[1]
        known = decisions >= 0
        return fit_ensemble(space.encode(codes[known]), decisions[known], classes, reference.seed, epochs, members)

    return DistilledEnsemble(once(reference, ("ensemble", members, epochs), fit))


def _dropout_layers(module: Any) -> list[Any]:
    import torch

    return [layer for layer in module.modules() if isinstance(layer, torch.nn.Dropout) and layer.p > 0]
