"""Where a search gets the model's gradients: autograd, finite differences, or a network distilled from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.schema import Schema
from elsewise.manifold.onehot import OneHotSpace
from elsewise.models.budget import EvaluationBudget
from elsewise.models.torch_module import TorchCall, evaluating
from elsewise.problem import Problem
from elsewise.reference import Reference
from elsewise.search.gradient.autodiff import Tensor, gradient, trace
from elsewise.search.gradient.differences import Differences, is_smooth
from elsewise.search.gradient.fitting import once, sample_size, space_of, training_rows
from elsewise.search.gradient.logits import as_logits, ask_logits

SOURCES = ("auto", "autograd", "differences", "distilled")
_PADDING = 64  # matrix kernels treat a ragged last tile differently, which shows in single precision

Backward = Callable[[Array, Array, Array, Array], Array]
"""From runs, their codes, their logits and a gradient on those logits, to the gradient on their axes."""


@dataclass(frozen=True)
class Source:
    name: ClassVar[str] = "finite differences"

    def begin(self, problem: Problem, movable: Array) -> Backward:
        """For one search, whose runs may move along the `movable` axes."""
        return Differences(problem, space_of(problem.reference), movable)


@dataclass(frozen=True)
class Distilled(Source):
    network: Any
    name: ClassVar[str] = "distilled network"

    def begin(self, problem: Problem, movable: Array) -> Backward:
        space = space_of(problem.reference)
        return lambda active, codes, logits, upstream: trace(self.logits, space.encode(codes))[1](upstream)

    def logits(self, points: Tensor) -> Tensor:
        return self.network(points)


@dataclass(frozen=True)
class Autograd(Source):
    """A module may look its categories up in a table, so their slopes come from swapping levels."""

    call: TorchCall
    name: ClassVar[str] = "autograd"

    def begin(self, problem: Problem, movable: Array) -> Backward:
        reference, schema, space = problem.reference, problem.schema, space_of(problem.reference)
        swaps = Differences(problem, space, movable & ~space.numeric) if space.blocks else None

        def backward(active: Array, codes: Array, logits: Array, upstream: Array) -> Array:
            problem.budget.add(EvaluationBudget(calls=1, evaluations=len(codes)))
            slope = trace(lambda table: self.logits(reference, table), numbers(schema, codes))[1](upstream)
            slope = (slope * schema.scale)[:, space.column] * space.numeric
            return slope if swaps is None else slope + swaps(active, codes, logits, upstream)

        return backward

    def logits(self, reference: Reference, table: Tensor) -> Tensor:
        return self.run(reference, table)

    def run(self, reference: Reference, table: Tensor) -> Tensor:
        """The module's logits for a table of the numbers that it takes."""
        import torch

        predictor = reference.predictor
        padded = torch.cat([table, table[:1].detach().expand(-len(table) % _PADDING, -1)])
        with evaluating(self.call.module):
            raw = self.call.module(self.call.placed(padded))[: len(table)].reshape(len(table), -1).cpu().double()
        if raw.shape[1] == 1 and not predictor.is_regressor:
            raw = torch.cat([1 - raw, raw] if predictor.output == "proba" else [-raw / 2, raw / 2], 1)
        return as_logits(reference, raw)


def numbers(schema: Schema, codes: Array) -> Array:
    return np.array(schema.decode(codes), dtype=float, order="C")


def source_for(reference: Reference, choice: str) -> Source:
    return reference.fitted(("gradients", choice), lambda: _chosen(reference, choice))


def autograd_for(reference: Reference) -> Autograd | None:
    """None unless the model is a torch module through which gradients flow."""
    call = reference.predictor.call
    if not isinstance(call, TorchCall) or reference.predictor.output == "label":
        return None
    source, table = Autograd(call), numbers(reference.schema, reference.sample(_PADDING))
    try:
        flows = gradient(lambda rows: source.run(reference, rows)[:, -1], table).any()
    except RuntimeError:  # it leaves torch on the way, or overwrites what the backward pass needs
        return None
    return source if flows else None


def _chosen(reference: Reference, choice: str) -> Source:
    if choice in ("auto", "autograd") and (source := autograd_for(reference)):
        return source
    if choice == "autograd":
        raise InputError(
            'gradients="autograd" needs a torch module that can be differentiated.', 'Use gradients="auto".'
        )
    if choice == "differences" or (choice == "auto" and is_smooth(reference, space_of(reference))):
        return Source()
    return Distilled(once(reference, "student", lambda space: _distil(reference, space)))


def _distil(reference: Reference, space: OneHotSpace) -> Any:
    """Searches leave the data, so the student also sees real rows with some cells taken from others."""
    from elsewise.generative.students import fit_student

    rng, real, count = np.random.default_rng(reference.seed), training_rows(reference), sample_size(reference)
    first, second = real[np.arange(count) % len(real)], real[rng.integers(len(real), size=count)]
    share = rng.uniform(0, 0.5, (count, 1)) * (np.arange(count) >= min(len(real), count // 2))[:, None]
    codes = np.where(rng.random(first.shape) < share, second, first)
    logits, outputs = ask_logits(reference, reference.schema, EvaluationBudget(), codes)
    chances = reference.predictor.output in ("proba", "label")
    scored = ~np.isnan(outputs[:, 0])
    return fit_student(space.encode(codes[scored]), (outputs if chances else logits)[scored], reference.seed, chances)
