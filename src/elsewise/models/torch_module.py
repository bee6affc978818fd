"""Calls a torch module on rows, leaving it as it was found."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.frames import Table


def is_torch_module(model: object) -> bool:
    torch = sys.modules.get("torch")
    # A Keras model on the torch backend is a module too, but speaks through `predict`.
    is_keras = any(base.__module__.startswith("keras") for base in type(model).__mro__)
    return torch is not None and isinstance(model, torch.nn.Module) and not is_keras


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """Dropout and batch statistics off, then every layer back in the mode it had."""
    modes = [(layer, layer.training) for layer in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for layer, training in modes:
            layer.training = training


@dataclass(frozen=True)
class TorchCall:
    module: Any

    def placed(self, tensor: Any) -> Any:
        """`tensor` on the module's device and in its float type."""
        weight = next((p for p in self.module.parameters() if p.is_floating_point()), None)
        return tensor.float() if weight is None else tensor.to(weight)

    def __call__(self, rows: Table) -> Array:
        import torch

        try:
            numbers = np.array(rows, dtype=float, order="C")
        except (TypeError, ValueError) as error:
            raise InputError(
                "A torch module takes numbers, and the data holds other values.",
                "Give a function that encodes the rows and calls the module.",
            ) from error
        with evaluating(self.module), torch.no_grad():
            return self.module(self.placed(torch.from_numpy(numbers))).cpu().numpy()
