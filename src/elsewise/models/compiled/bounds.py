"""Bounds on what the stages make of raw scores that vary over a box.

A vector's bounds are an array (2, 2 + dimensions, entries), of lower and upper ends. For each entry it holds the range
over the box, the value at one point of the box, and for each dimension the slopes from that point. Ranges alone are
exact for a chain of monotone stages. Slopes keep the bounds of a network, or of a difference between classes, exact
at that point, which matters because an answer lies on the very edge of its target.
"""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel
from elsewise.models.compiled import stages
from elsewise.models.compiled.stages import ADD, LOAD, OPERATION, POSITION, SIZE, START

LOW, HIGH = range(2)
RANGE, POINT, SLOPES = range(3)


@inner_kernel
def bound_heads(
    program: Array, parameters: Array, scores: Array, reach: Array, scratch: Array, outputs: Array, pull: Array
) -> bool:
    """Writes the bounds of the outputs, and returns whether their slopes hold.

    `reach` is (2, dimensions): the box's ends less the point. `pull` gets how far each dimension moves the layers.
    """
    vector, spare, width, heads, sloped, all_sloped = scratch[0], scratch[1], 0, 0, True, True
    for dimension in range(len(pull)):
        pull[dimension] = 0.0
    for line in range(len(program)):
        operation, start, size = program[line, OPERATION], program[line, START], program[line, SIZE]
        slots = scores.shape[1] if sloped or operation == LOAD else SLOPES
        if operation == LOAD or operation == ADD:  # noqa: SIM109
            loads = operation == LOAD
            width, sloped = size if loads else width, sloped or loads
            heads, all_sloped = heads + (not loads), all_sloped and sloped
            for side in range(2):
                for slot in range(slots):
                    for at in range(width):
                        if loads:
                            vector[side, slot, at] = scores[side, slot, start + at]
                        else:
                            mean = outputs[side, slot, at] if heads > 1 else 0.0
                            outputs[side, slot, at] = mean + (vector[side, slot, at] - mean) / heads
        elif operation == stages.AFFINE:
            _affine(vector, slots, width, parameters[start:], spare, size)
            vector, spare, width = spare, vector, size
        elif operation == stages.SOFTMAX or operation == stages.NORMALISE:
            _shares(operation == stages.SOFTMAX, vector, width, sloped, reach, spare)
            vector, spare, sloped = spare, vector, False
        else:  # every other stage rises, as does an isotonic curve
            parameter = parameters[start] if size else 0.0
            sloped = sloped and _scale_slopes(operation, parameter, vector, width)
            for end in range(4):
                values = vector[end % 2, end // 2, :width]
                if operation == stages.INTERPOLATE:
                    at, knots = program[line, POSITION], parameters[start : start + size]
                    values[at] = stages.interpolated(values[at], knots, parameters[start + size :])
                else:
                    stages.activate(operation, parameter, values)
        if sloped and (operation == LOAD or operation == stages.AFFINE):
            _narrow(vector, width, reach, pull)
    return all_sloped


@inner_kernel
def least_lead(vector: Array, slot: int, first: int, second: int, sloped: bool, reach: Array) -> float:
    """A lower bound on one entry less another."""
    plain = vector[LOW, slot, first] - vector[HIGH, slot, second]
    if not sloped or slot == POINT:
        return plain
    least = vector[LOW, POINT, first] - vector[HIGH, POINT, second]
    for dimension in range(reach.shape[1]):
        low = vector[LOW, SLOPES + dimension, first] - vector[HIGH, SLOPES + dimension, second]
        high = vector[HIGH, SLOPES + dimension, first] - vector[LOW, SLOPES + dimension, second]
        least += min(low * reach[HIGH, dimension], high * reach[LOW, dimension])
    return max(plain, least)


@inner_kernel
def _narrow(vector: Array, width: int, reach: Array, pull: Array) -> None:
    """Narrows the ranges to what the slopes permit."""
    for at in range(width):
        least, most = vector[LOW, POINT, at], vector[HIGH, POINT, at]
        for dimension in range(len(pull)):
            low, high = vector[LOW, SLOPES + dimension, at], vector[HIGH, SLOPES + dimension, at]
            down, up = reach[LOW, dimension], reach[HIGH, dimension]
            fall, rise = min(low * up, high * down), max(high * up, low * down)
            least, most = least + fall, most + rise
            pull[dimension] += rise - fall
        vector[LOW, RANGE, at] = max(vector[LOW, RANGE, at], least)
        vector[HIGH, RANGE, at] = min(vector[HIGH, RANGE, at], most)


@inner_kernel
def _affine(vector: Array, slots: int, width: int, matrix: Array, result: Array, size: int) -> None:
    for slot in range(slots):
        lows, highs = result[LOW, slot], result[HIGH, slot]
        for at in range(size):
            lows[at] = highs[at] = matrix[width * size + at] if slot < SLOPES else 0.0
        for line in range(width):
            low, high, weights = vector[LOW, slot, line], vector[HIGH, slot, line], matrix[line * size :]
            if low != 0 or high != 0:
                for at in range(size):
                    weight = weights[at]
                    lows[at] += weight * (low if weight > 0 else high)
                    highs[at] += weight * (high if weight > 0 else low)


@inner_kernel
def _scale_slopes(operation: int, parameter: float, vector: Array, width: int) -> bool:
    """Multiplies the slopes by those of a rising stage. Returns False if it has no formula for them."""
    for at in range(width):
        low, high = vector[LOW, RANGE, at], vector[HIGH, RANGE, at]
        if operation == stages.RELU:
            least, most = _chord(vector[LOW, POINT, at], low), _chord(vector[HIGH, POINT, at], high)
        elif operation == stages.TANH or operation == stages.LOGISTIC:
            scale = 1.0 if operation == stages.TANH else 0.5  # the logistic is (1 + tanh(x / 2)) / 2
            least = (scale / np.cosh(scale * max(-low, high))) ** 2
            most = (scale / np.cosh(scale * max(low, -high, 0.0))) ** 2
        elif operation == stages.DIVIDE:
            least = most = 1 / parameter
        else:
            return False
        for slot in range(SLOPES, vector.shape[1]):
            vector[LOW, slot, at] *= least if vector[LOW, slot, at] > 0 else most
            vector[HIGH, slot, at] *= most if vector[HIGH, slot, at] > 0 else least
    return True


@inner_kernel
def _chord(first: float, second: float) -> float:
    """The slope of ReLU between two values, which rises with either."""
    low, high = min(first, second), max(first, second)
    return 1.0 if low >= 0 else 0.0 if high <= 0 else high / (high - low)


@inner_kernel
def _shares(softmax: bool, vector: Array, width: int, sloped: bool, reach: Array, result: Array) -> None:
    """An entry's share is least where it is lowest against each of the others."""
    for end in range(4):
        side, slot = end % 2, end // 2
        for at in range(width):
            total = 1.0
            for other in range(width):
                if other != at and softmax:
                    first, second = (at, other) if side == LOW else (other, at)
                    total += np.exp((2 * side - 1) * least_lead(vector, slot, first, second, sloped, reach))
                elif other != at:
                    ratio = vector[1 - side, slot, other] / vector[side, slot, at]
                    total += ratio if ratio == ratio else np.inf if side == LOW else 0.0
            result[side, slot, at] = 1 / total
