"""Turns raw scores into outputs: hidden layers, links and calibration, run from a small table of instructions."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.models.compiled.structure import Head, Operation

# The fields of an instruction. A head is a LOAD, its stages and an ADD.
OPERATION, START, SIZE, POSITION = range(4)
LOAD, ADD = -1, -2
AFFINE, DIVIDE, RELU, TANH, LOGISTIC, EXP, LOG, SOFTMAX, NORMALISE, INTERPOLATE, CLIP, LOGIT = map(int, Operation)


def as_program(heads: tuple[Head, ...]) -> tuple[Array, Array, int]:
    """The instructions, their parameters, and the length of the longest vector."""
    program, parameters, start, widest = [], [np.zeros(0)], 0, heads[-1].stop
    for head in heads:
        program.append((LOAD, head.start, head.stop - head.start, 0))
        for stage in head.stages:
            program.append((stage.operation, start, stage.parameters.shape[-1], stage.position))
            parameters.append(stage.parameters.ravel())
            start += stage.parameters.size
            widest = max(widest, stage.parameters.shape[-1] * (stage.operation == Operation.AFFINE))
        program.append((ADD, 0, 0, 0))
    return np.array(program, np.int64), np.concatenate(parameters), widest


@kernel
def outputs_of_scores(program: Array, parameters: Array, scores: Array, scratch: Array, outputs: Array) -> None:
    for line in range(len(scores)):
        apply_heads(program, parameters, scores[line], scratch[0], scratch[1], outputs[line])


@inner_kernel
def apply_heads(program: Array, parameters: Array, scores: Array, vector: Array, spare: Array, outputs: Array) -> None:
    width, heads = 0, 0
    for at in range(len(outputs)):
        outputs[at] = 0.0
    for line in range(len(program)):
        operation, start, size = program[line, OPERATION], program[line, START], program[line, SIZE]
        if operation == LOAD:
            width = size
            for at in range(width):
                vector[at] = scores[start + at]
        elif operation == ADD:
            heads += 1
            for at in range(width):
                outputs[at] += vector[at]
        elif operation == AFFINE:
            _affine(vector[:width], parameters[start:], spare[:size])
            vector, spare, width = spare, vector, size
        elif operation == INTERPOLATE:
            at = program[line, POSITION]
            vector[at] = interpolated(vector[at], parameters[start : start + size], parameters[start + size :])
        else:
            activate(operation, parameters[start] if size else 0.0, vector[:width])
    for at in range(len(outputs)):
        outputs[at] /= heads


@inner_kernel
def _affine(vector: Array, matrix: Array, result: Array) -> None:
    size = len(result)
    for at in range(size):
        result[at] = 0.0
    for line in range(len(vector) + 1):
        factor, weights = vector[line] if line < len(vector) else 1.0, matrix[line * size :]
        if factor != 0:  # half of a ReLU layer is
            for at in range(size):
                result[at] += factor * weights[at]


@inner_kernel
def interpolated(value: float, xs: Array, ys: Array) -> float:
    low, high = 0, len(xs) - 1
    if value <= xs[low] or value >= xs[high]:
        return ys[low] if value <= xs[low] else ys[high]
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if xs[middle] <= value else (low, middle)
    return ys[low] + (ys[high] - ys[low]) / (xs[high] - xs[low]) * (value - xs[low])


@inner_kernel
def activate(operation: int, parameter: float, vector: Array) -> None:
    greatest, total = vector[0], 0.0
    if operation == SOFTMAX:
        for at in range(len(vector)):
            greatest = max(greatest, vector[at])
    for at in range(len(vector)):
        value = vector[at]
        if operation == RELU:
            value = max(value, 0.0)
        elif operation == LOGISTIC:
            value = 1 / (1 + np.exp(-value))
        elif operation == DIVIDE:
            value = value / parameter
        elif operation == TANH:
            value = np.tanh(value)
        elif operation == EXP:
            value = np.exp(value)
        elif operation == LOG:
            value = np.log(max(value, 0.0) + parameter)
        elif operation == CLIP:
            value = min(max(value, parameter), 1 - parameter)
        elif operation == LOGIT:
            value = np.log(value / (1 - value))
        elif operation == SOFTMAX:
            value = np.exp(value - greatest)
        vector[at] = value
    if operation == SOFTMAX or operation == NORMALISE:  # noqa: SIM109
        for at in range(len(vector)):
            total += vector[at]
        for at in range(len(vector)):
            vector[at] = vector[at] / total if total else 1 / len(vector)
