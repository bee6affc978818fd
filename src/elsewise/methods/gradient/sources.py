"""Where a search gets the model's gradients: autograd, finite differences, or a network distilled from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from elsewise.core.arrays import Array, memory_blocks
from elsewise.core.errors import InputError
from elsewise.core.memo import once
from elsewise.data.onehot import OneHotSpace
from elsewise.data.schema import Schema
from elsewise.methods.gradient.autodiff import Tensor, gradient, tensor, trace
from elsewise.methods.gradient.fitting import network, sample_size, space_of, training_rows
from elsewise.methods.problem import Problem
from elsewise.methods.reference import Reference
from elsewise.models.adapters.torch import TorchCall, evaluating
from elsewise.models.budget import EvaluationBudget
from elsewise.models.goal import OutputProfile
from elsewise.models.scorer import ModelScorer

SOURCES = ("auto", "autograd", "differences", "distilled")
_PADDING = 64  # matrix kernels treat a ragged last tile differently, which shows in single precision

Backward = Callable[[Array, Array, Array, Array], Array]
_REACH = 0.05  # standard deviations either side: wide enough for a model in single precision
_CHECK_EVERY = 5  # steps; slopes cost two evaluations per axis, and change little in a few steps
_REFRESH_EVERY = 50  # steps, even if the slopes have foretold the model well
_TOLERATED_ERROR = 0.01  # of the change in the logits that the slopes foretold
_PROBE_ROWS, _PROBE_AXES = 32, 200  # keep the test of smoothness to a few thousand evaluations
_PROBE_REACH = 1e-3  # standard deviations: so short that it seldom crosses a tree's threshold
_SMOOTH_SHARE = 0.75  # of probes must show a slope; the rest may sit where a probability has rounded to 1
_LABEL_DOUBT = 1e-3  # the probability that a bare label leaves to each other class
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


@once
def source_for(reference: Reference, choice: str) -> Source:
    if choice in ("auto", "autograd") and (source := autograd_for(reference)):
        return source
    if choice == "autograd":
        raise InputError(
            'gradients="autograd" needs a torch module that can be differentiated.', 'Use gradients="auto".'
        )
    if choice == "differences" or (choice == "auto" and is_smooth(reference, space_of(reference))):
        return Source()
    return Distilled(network(reference, _distil, lambda space: _distil(reference, space)))


def _distil(reference: Reference, space: OneHotSpace) -> Any:
    """Searches leave the data, so the student also sees real rows with some cells taken from others."""
    from elsewise.methods.networks.students import fit_student

    rng, real, count = np.random.default_rng(reference.seed), training_rows(reference), sample_size(reference)
    first, second = real[np.arange(count) % len(real)], real[rng.integers(len(real), size=count)]
    share = rng.uniform(0, 0.5, (count, 1)) * (np.arange(count) >= min(len(real), count // 2))[:, None]
    codes = np.where(rng.random(first.shape) < share, second, first)
    logits, outputs = ask_logits(reference, reference.schema, EvaluationBudget(), codes)
    chances = reference.predictor.output in ("proba", "label")
    scored = ~np.isnan(outputs[:, 0])
    return fit_student(space.encode(codes[scored]), (outputs if chances else logits)[scored], reference.seed, chances)


class Differences:
    """The slopes of each run on the `wanted` axes.

    They are costly, so a run that has moved takes them again only every few steps, and less often still while they
    foretell what the model answers.
    """

    def __init__(self, problem: Problem, space: OneHotSpace, wanted: Array) -> None:
        self._problem, self._space, self._wanted, self._step = problem, space, wanted, 0
        self._slopes = np.zeros((*wanted.shape, max(len(problem.reference.predictor.classes), 1)))
        self._taken_at, self._logits = np.zeros(wanted.shape), np.zeros(self._slopes[:, 0].shape)

    def __call__(self, active: Array, codes: Array, logits: Array, upstream: Array) -> Array:
        if not self._step % _CHECK_EVERY:
            self._refresh(active, codes, logits)
        self._step += 1
        return np.einsum("lac,lc->la", self._slopes[active], upstream)

    def _refresh(self, active: Array, codes: Array, logits: Array) -> None:
        problem, points = self._problem, self._space.encode(codes)
        shift, rise = points - self._taken_at[active], logits - self._logits[active]
        error = np.abs(np.einsum("lac,la->lc", self._slopes[active], shift) - rise).max(axis=1)
        due = (error > _TOLERATED_ERROR * np.abs(rise).max(axis=1)) | (not self._step % _REFRESH_EVERY)
        stale = np.flatnonzero(due & (np.abs(shift).max(axis=1) > _REACH) | (not self._step))
        self._taken_at[active[stale]], self._logits[active[stale]] = points[stale], logits[stale]
        for reach in (_REACH, np.inf):  # where a probability has rounded to 1, only a long step shows a slope
            if len(stale):
                wanted = self._wanted[active[stale]]
                found = slopes(
                    problem.reference, problem.schema, problem.budget, self._space, codes[stale], wanted, reach
                )
                self._slopes[active[stale]] = found
                stale = stale[~found.any(axis=(1, 2)) & wanted[:, self._space.numeric].any(axis=1)]


def slopes(
    reference: Reference,
    schema: Schema,
    budget: EvaluationBudget,
    space: OneHotSpace,
    codes: Array,
    wanted: Array,
    reach: float,
) -> Array:
    """(rows, axes, classes): the logits' change per standard deviation, or on a swap to the axis's level."""
    base = ask_logits(reference, schema, budget, codes)[0]
    found = np.zeros((*wanted.shape, base.shape[1]))
    whole = np.array([column.whole for column in schema.columns])
    levels = np.arange(len(space.column)) - np.searchsorted(space.column, space.column)
    lines, axes = np.nonzero(wanted & ~np.isnan(schema.amounts(codes)[:, space.column]))
    for block in memory_blocks(len(lines), codes.shape[1]):
        line, axis = lines[block], axes[block]
        column, number, each = space.column[axis], space.numeric[axis], np.arange(len(line))
        own, step = codes[line, column], np.maximum(reach * schema.scale[column], whole[column])
        above, below = codes[line], codes[line]
        # Within the data's range, outside which a model may have no answer.
        above[each, column] = np.where(number, np.minimum(own + step, np.fmax(schema.high[column], own)), levels[axis])
        below[each, column] = np.where(number, np.maximum(own - step, np.fmin(schema.low[column], own)), own)
        above, below = schema.representable(above), schema.representable(below)
        logits = ask_logits(reference, schema, budget, np.vstack([above, below[number]]))[0]
        ends = np.stack([logits[: len(line)], base[line]])
        ends[1, number] = logits[len(line) :]
        # Where the model fails on one side, the row itself stands in for that side.
        failed = np.isnan(ends[:, :, 0])
        top, bottom = np.where(failed, own, [above[each, column], below[each, column]])
        ends = np.where(failed[:, :, None], base[line], ends)
        width = np.where(number, (top - bottom) / schema.scale[column], 1.0)
        found[line, axis] = np.nan_to_num(ends[0] - ends[1]) / np.where(width == 0, np.inf, width)[:, None]
    return found


def is_smooth(reference: Reference, space: OneHotSpace) -> bool:
    """Whether, for each column that matters to the model, a tiny change nearly always shows in its output."""
    codes, schema = reference.sample(_PROBE_ROWS), reference.schema
    used = space.numeric | space.encode(codes).any(axis=0)
    used[np.random.default_rng(0).permutation(np.flatnonzero(used))[_PROBE_AXES:]] = False
    wanted = used & (space.numeric | (space.encode(codes) == 0)) & ~np.isnan(schema.amounts(codes)[:, space.column])
    negligible = 1e-9 * reference.profile.spread
    near, far = (
        np.abs(slopes(reference, schema, EvaluationBudget(), space, codes, wanted, reach)).max(axis=2) > negligible
        for reach in (_PROBE_REACH, np.inf)
    )
    matters = far.any(axis=0)
    return bool(matters.any() and (near.sum(axis=0) >= _SMOOTH_SHARE * wanted.sum(axis=0))[matters].all())


def as_logits(reference: Reference, raw: Tensor) -> Tensor:
    """Log probabilities are centred, so that two classes get (−f/2, f/2)."""
    output, floor = reference.predictor.output, reference.profile.floor
    if output not in ("proba", "label"):
        return raw
    least = _LABEL_DOUBT if output == "label" else floor if floor > OutputProfile.floor else 1e-300
    logs = raw.clamp(min=least).log()
    return logs - logs.mean(-1, keepdim=True)


def ask_logits(reference: Reference, schema: Schema, budget: EvaluationBudget, codes: Array) -> tuple[Array, Array]:
    """The model's logits, and its outputs as a `Goal` reads them."""
    predictor = reference.predictor
    if predictor.output == "logits":  # asked as scores, since a softmax would lose their common level
        logits = ModelScorer(replace(predictor, output="score"), schema, budget).outputs(codes)
        return logits, softmax(logits, axis=1)
    outputs = ModelScorer(predictor, schema, budget).outputs(codes)
    return as_logits(reference, tensor(np.asarray(outputs, float))).numpy(), outputs
