"""The bridge between the searches, which hold arrays, and their losses, which torch differentiates."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError

Tensor = Any
Function = Callable[[Tensor], Tensor]


def require(method: str, *packages: str) -> None:
    for package in packages:
        try:
            import_module(package)
        except ImportError as error:
            raise InputError(
                f"The method {method!r} needs {package}.", 'Install it with: pip install "elsewise[torch]"'
            ) from error


@contextmanager
def recording() -> Iterator[None]:
    """Gradients on, even where the caller has turned them off."""
    import torch

    with torch.inference_mode(False), torch.enable_grad():
        yield


def tensor(values: Array) -> Tensor:
    import torch

    return torch.from_numpy(np.array(values))


def evaluate(function: Function, at: Array) -> Array:
    return function(tensor(at)).detach().numpy()


def trace(function: Function, at: Array) -> tuple[Array, Callable[[Array], Array]]:
    """The function's values, and the map from a gradient on those values to the gradient on `at`."""
    import torch

    with recording():
        leaf = tensor(at).requires_grad_()
        values = function(leaf)

    def backward(upstream: Array) -> Array:
        if not values.requires_grad:
            return np.zeros(at.shape)
        with recording():
            (slope,) = torch.autograd.grad((values * tensor(upstream)).sum(), leaf, allow_unused=True)
        return np.zeros(at.shape) if slope is None else np.nan_to_num(slope.numpy(), posinf=0, neginf=0)

    return values.detach().numpy(), backward


def gradient(function: Function, at: Array) -> Array:
    """Of the sum of the function's values."""
    values, backward = trace(function, at)
    return backward(np.ones(values.shape))
