"""Reads a plain torch `Sequential`, as it computes in evaluation mode, which is how it is always called."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from elsewise.core.arrays import Array
from elsewise.models.compiled.reading.features import Feature
from elsewise.models.compiled.reading.members import Member, weighted_sum
from elsewise.models.compiled.structure import NotCompiled, Operation, Stage, affine

_ACTIVATIONS = {"ReLU": Operation.RELU, "Tanh": Operation.TANH, "Sigmoid": Operation.LOGISTIC}
_OVER_CLASSES = ("Softmax", "LogSoftmax")
_IDLE = ("Identity", "Dropout", "AlphaDropout", "Flatten")
_KINDS = ("Sequential", "Linear", "BatchNorm1d", *_ACTIVATIONS, *_OVER_CLASSES, *_IDLE)


def read_sequential(module: Any, features: list[Feature], gives_logits: bool) -> Member:
    torch = sys.modules["torch"]
    if torch.nn.modules.module._global_forward_hooks or torch.nn.modules.module._global_forward_pre_hooks:
        raise NotCompiled("A hook is registered for every torch module, and may change predictions.")
    layers = list(_layers(module))
    if gives_logits and layers and layers[-1][0] == "LogSoftmax":  # which leaves the logits' softmax as it is
        _stage(*layers.pop())
    stages = [_stage(kind, layer) for kind, layer in layers]
    if not stages or stages[0].operation != Operation.AFFINE:
        raise NotCompiled("The Sequential does not start with a Linear or BatchNorm1d layer.")
    if any(kind == "LogSoftmax" for kind, _ in layers):
        raise NotCompiled("A LogSoftmax is read only as the last layer of a module that gives logits.")
    stored = {part.dtype for part in (*module.parameters(), *module.buffers()) if part.is_floating_point()}
    if stored not in ({torch.float32}, {torch.float64}):
        raise NotCompiled("The Sequential is not wholly in single or in double precision.")
    dtype = np.dtype(np.float32 if torch.float32 in stored else float)
    first, *later = stages
    width = [stage for stage in stages if stage.operation == Operation.AFFINE][-1].parameters.shape[1]
    links = (Operation.SOFTMAX,) if width > 1 else (Operation.LOGISTIC, Operation.TANH)
    features = [feature.as_floats(dtype) for feature in features]
    member = weighted_sum(features, first.parameters[:-1], first.parameters[-1], tuple(later))
    return replace(member, hidden=len(later) - (stages[-1].operation in links))


def _layers(module: Any) -> Iterator[tuple[str, Any]]:
    """Those that do something, with the names of their classes."""
    kind = type(module).__name__
    if kind not in _KINDS or type(module) is not getattr(sys.modules["torch"].nn, kind):
        raise NotCompiled(f"The torch module {kind} cannot be read: only a plain Sequential of common layers can.")
    if module._forward_hooks or module._forward_pre_hooks:
        raise NotCompiled(f"The {kind} has a hook, which may change predictions.")
    if replaced := [name for name, value in vars(module).items() if callable(value)]:
        raise NotCompiled(f"The {kind}'s method `{replaced[0]}` has been replaced.")
    if kind == "Sequential":
        for layer in module:
            yield from _layers(layer)
    elif kind not in _IDLE:
        yield kind, module


def _stage(kind: str, layer: Any) -> Stage:
    if kind == "Linear":
        return affine(_numbers(layer.weight).T, _numbers(layer.bias))
    if kind == "BatchNorm1d":
        scale = _numbers(layer.weight, 1.0) / np.sqrt(_numbers(layer.running_var) + layer.eps)
        return affine(np.diag(scale), _numbers(layer.bias) - scale * _numbers(layer.running_mean))
    if kind in _OVER_CLASSES and layer.dim not in (None, 1, -1):
        raise NotCompiled(f"The {kind} is not taken over the classes.")
    return Stage(_ACTIVATIONS.get(kind, Operation.SOFTMAX))


def _numbers(tensor: Any, absent: float = 0.0) -> Array:
    torch = sys.modules["torch"]
    if tensor is None:
        return np.array(absent)
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        raise NotCompiled(f"A layer's weights are a {type(tensor).__name__}, which may compute differently.")
    return np.array(tensor.detach().cpu().double().numpy())
