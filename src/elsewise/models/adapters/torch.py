"""Calls a torch module on rows, leaving it as it was found."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, ModelError
from elsewise.data.frames import Table
from elsewise.models.adapter import Output
from elsewise.models.calls import one_output
from elsewise.models.guessing import are_probabilities

_FAR = 100  # times as far from the mean as the data's rows, where a logit would have left the range of a probability
_MODE_LOCK = threading.RLock()  # or one thread would switch dropout back on under another


def is_torch_module(model: object) -> bool:
    torch = sys.modules.get("torch")
    # A Keras model on the torch backend is a module too, but speaks through `predict`.
    is_keras = any(base.__module__.startswith("keras") for base in type(model).__mro__)
    return torch is not None and isinstance(model, torch.nn.Module) and not is_keras


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """Dropout and batch statistics off, then every layer back in the mode it had."""
    with _MODE_LOCK:
        modes = [(layer, layer.training) for layer in module.modules()]
        with suppress(NotImplementedError):  # a program from `torch.export` has only the mode that it was saved in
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
        stored = chain(self.module.parameters(), self.module.buffers())
        weight = next((part for part in stored if part.is_floating_point()), None)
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
        return self.on_arrays(self.placed(torch.from_numpy(numbers)))

    def on_arrays(self, given: Any) -> Array:
        """The answer for an array, or a dict of them, in whatever dtype it has."""
        import torch

        tensor = partial(torch.as_tensor, device=self.placed(torch.zeros(0)).device)
        given = {name: tensor(part) for name, part in given.items()} if isinstance(given, dict) else tensor(given)
        with evaluating(self.module), torch.no_grad():
            answer = self.module(given)
        if not isinstance(answer, torch.Tensor):
            first = next(iter(answer)) if isinstance(answer, dict) else 0
            body = f'model.eval()(torch.tensor(np.array(rows, "float32")))[{first!r}]'
            cure = one_output(body, "proba" if are_probabilities(answer[first]) else "logits")
            raise ModelError(f"The torch module gives a {type(answer).__name__}.", cure)
        return (answer.float() if answer.dtype == torch.bfloat16 else answer).cpu().numpy()

    def output_kind(self, rows: Table, answer: Array) -> Output:
        """What the module gives, from its `answer` on `rows`: probabilities if it ends in a sigmoid or a softmax."""
        if answer.dtype.kind != "f":
            return "label"
        if not are_probabilities(answer):
            return "logits"
        numbers = np.nan_to_num(np.array(rows, dtype=float))
        try:
            far = self(numbers.mean(axis=0) + _FAR * (numbers - numbers.mean(axis=0)))
        except Exception:  # it may look a column up in a table
            return "proba"
        return "proba" if are_probabilities(far) else "logits"
