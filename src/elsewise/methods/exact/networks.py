"""ReLU networks as part of the program: a binary variable for each unit that an affordable candidate can switch.

A network's raw scores are the inputs of its first hidden layer. A target is about its *final scores*, which its last
layer gives. For any other model the two are the same.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array
from elsewise.methods.exact.program import ONE, ZERO, Program, Sum, complement, minus, total
from elsewise.models.compiled import CompiledModel
from elsewise.models.compiled.policy import CompiledPolicy
from elsewise.models.compiled.structure import Head, Operation, Stage

_IDLE = 1e-9  # a unit that never gives more counts as off; training shrinks the weights of some to 1e-100
_BISECTIONS = 12


class Layers(NamedTuple):
    """The stages that turn one model's raw scores into its final scores. Only a network has any."""

    raw: slice
    final: slice
    stages: tuple[Stage, ...]


def layers_of(model: CompiledModel) -> list[Layers]:
    """For each of a policy's models, or for the only one."""
    found, raw, final = [], 0, 0
    for copy in model.copies if isinstance(model, CompiledPolicy) else [model]:
        head = copy.structure.heads[0]
        stages = head.stages[: head.hidden]
        widths = [head.stop, *(stage.parameters.shape[1] for stage in stages if stage.operation == Operation.AFFINE)]
        found.append(Layers(slice(raw, raw + widths[0]), slice(final, final + widths[-1]), stages))
        raw, final = raw + widths[0], final + widths[-1]
    return found


def final_scores(model: CompiledModel, codes: Array) -> Array:
    """Of one candidate, under a model that is no policy."""
    scores = model.scores(codes)
    for operation, matrix, _ in layers_of(model)[0].stages:
        scores = np.maximum(scores, 0) if operation == Operation.RELU else scores @ matrix[:-1] + matrix[-1]
    return scores


def without_hidden_layers(model: CompiledModel) -> CompiledModel:
    """A model whose raw scores are this one's final scores. It is good only for turning those into outputs."""
    structure, head = model.structure, model.structure.heads[0]
    if not head.hidden:
        return model
    width = layers_of(model)[0].final.stop
    terms, heads = np.zeros((len(structure.offsets), width)), (Head(0, width, head.stages[head.hidden :]),)
    bare = replace(structure, intercept=terms[0], offsets=terms, slopes=terms, heads=heads, has_hidden_layers=False)
    return CompiledModel(bare, np.zeros(len(structure.cuts), bool), model.width)


class Ends(NamedTuple):
    """Both ends of every affordable segment, sorted by column.

    A *table* has a line for each end. It stands for the sum, over a candidate's columns, of the value that lies
    between the two ends of the column's segment.
    """

    starts: Array  # where each column's ends begin
    costs: Array  # a table that no candidate's cost is below
    ceiling: float
    summed: Callable[[Array], Sum]  # a table in terms of the program's variables

    def shifted(self, tables: Array, constants: Array) -> Array:
        return np.asarray(tables + constants / len(self.starts))

    def greatest(self, tables: Array) -> Array:
        """Bounds over the affordable candidates. Any price for the cost gives one, and bisection finds a good one."""

        def bound(price: Array) -> Array:
            net = np.maximum.reduceat(tables - self.costs[:, None] * price, self.starts)
            return np.asarray(net.sum(axis=0) + price * self.ceiling)

        best = np.maximum.reduceat(tables, self.starts).sum(axis=0)
        if 0 < self.ceiling < math.inf:
            price = step = (best - np.minimum.reduceat(tables, self.starts).sum(axis=0)) / self.ceiling / 2
            for _ in range(_BISECTIONS):
                here, step = bound(price), step / 2
                best, price = np.minimum(best, here), price + np.where(bound(price * 1.001) < here, step, -step)
        return np.asarray(best)

    def above_relu(self, tables: Array) -> Array:
        """Tables that are at least the ReLU of these, by Jensen's inequality.

        An affordable candidate is a weighted mean of the row and of points that spend the whole ceiling on one
        column. The result is exact at those points, and cheap answers lie near them.
        """
        column = np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=len(tables)))
        own = tables[np.lexsort([self.costs, column])[self.starts]]
        at_row, share = own.sum(axis=0), self.costs[:, None] / (self.ceiling or math.inf)
        rise = np.maximum(share * at_row + tables - own[column], 0) - share * np.maximum(at_row, 0)
        return self.shifted(rise, np.maximum(at_row, 0))


def add_network(
    program: Program, stages: Sequence[Stage], ends: Ends, raw: Array, sizes: Array, rounding: float
) -> tuple[list[Sum], Array]:
    """The final scores, and how far from each the model's own may lie.

    `raw` and `sizes` are tables of the raw scores and of the size of their terms. `rounding` is as in `CompiledModel`.
    """
    values, below, above = [ends.summed(table) for table in raw.T], raw, raw
    low, high, doubt = -ends.greatest(-raw), ends.greatest(raw), rounding * ends.greatest(sizes)
    for operation, matrix, _ in stages:
        program.seconds_left()
        if operation == Operation.RELU:
            doubt = np.where(high + doubt > 0, doubt + (high <= _IDLE) * np.maximum(high, 0), 0)
            is_on, switches = high > _IDLE, (high > _IDLE) & (low < 0)
            below, above = below * (is_on & (high > -low)), np.where(switches, ends.above_relu(above), above * is_on)
            values = [_rectified(program, *unit) for unit in zip(values, low.tolist(), high.tolist(), strict=True)]
            for unit in np.flatnonzero(switches).tolist():
                program.require(minus(values[unit], ends.summed(above[:, unit])), high=_IDLE * (1 + high[unit]))
            low, high = np.maximum(low, 0) * is_on, high * is_on
        else:
            weights, bias = matrix[:-1], matrix[-1]
            share = rounding * max(math.sqrt(len(weights) / len(ends.starts)), 1)  # a longer sum is rounded more
            doubt = (doubt + share * np.maximum(-low, high)) @ np.abs(weights) + share * np.abs(bias)
            values = [total(zip(line, [*values, ONE], strict=True)) for line in matrix.T.tolist()]
            middle, radius = (low + high) / 2 @ weights + bias, (high - low) / 2 @ np.abs(weights)
            rising, falling = np.maximum(weights, 0), np.minimum(weights, 0)
            below, above = below @ rising + above @ falling, above @ rising + below @ falling
            below, above = ends.shifted(below, bias), ends.shifted(above, bias)
            low, high = (
                np.maximum(-ends.greatest(-below), middle - radius),
                np.minimum(ends.greatest(above), middle + radius),
            )
    return values, doubt + rounding  # scores that differ by less may give the same probability


def _rectified(program: Program, value: Sum, low: float, high: float) -> Sum:
    """The greater of 0 and a `value` that lies from `low` to `high`."""
    if high <= _IDLE:
        return ZERO
    room = _IDLE * max(high, -low, 1)  # for the rounding in the limits
    positive, negative = program.variable(high + room), ZERO
    if low < room:
        negative, is_on = program.variable(room - low), program.variable(whole=True)
        program.require(total([(1, positive), (-high - room, is_on)]), high=0)
        program.require(total([(1, negative), (low - room, complement(is_on))]), high=0)
    program.require(minus(value, minus(positive, negative)), 0, 0)
    return positive
