"""Variations of a valid candidate that show whether it is good advice: taken further, and with a change undone."""

from typing import NamedTuple

import numpy as np

from elsewise.constraints.repair import follow_on
from elsewise.constraints.snapping import CellBounds, snap_value
from elsewise.core.arrays import Array
from elsewise.core.kernels import kernel
from elsewise.models.goal import Predictions
from elsewise.objectives.codice import Weights
from elsewise.problem import Problem

_STRETCHES = np.array([1.5, 2.0])  # a person may overshoot every changed number by half, or by as much again


class Probes(NamedTuple):
    line: Array  # the position of the candidate that each one varies
    codes: Array
    is_undoing: Array

    def flaws(self, predictions: Predictions, count: int) -> tuple[Array, Array]:
        """For each of `count` candidates: whether it fails when taken further, and whether a change is needless."""
        fragile, needless = np.zeros((2, count), bool)
        # Overshooting the far end of a range is the target's doing, and no pocket of the model.
        fragile[self.line[~(self.is_undoing | predictions.valid | (predictions.score > 0))]] = True
        needless[self.line[self.is_undoing & predictions.valid]] = True
        return fragile, needless


def probes_of(problem: Problem, weights: Weights, lines: Array, owner: Array, codes: Array, weakest: Array) -> Probes:
    """The permitted variations of the candidates at `lines`. `weakest` is each one's least useful column, or -1."""
    bounds, constraints = problem.bounds, problem.constraints
    stretches, undo = _STRETCHES[: len(_STRETCHES) if weights.further else 0], bool(weights.needless)
    line, varied, is_undoing = _varied(
        bounds.cells, constraints.numeric, constraints.feature, lines, owner, codes, weakest, stretches, undo
    )
    owner = owner[line]
    varied = follow_on(bounds, owner, varied)
    permitted = bounds.holds_once_snapped(owner, varied)
    if problem.laws.binding and len(undone := is_undoing.nonzero()[0]):
        permitted[undone] &= problem.laws.holds(owner[undone], varied[undone])
    elif permitted.all():
        return Probes(line, varied, is_undoing)
    return Probes(line[permitted], varied[permitted], is_undoing[permitted])


@kernel
def _varied(
    cells: CellBounds,
    numeric: Array,
    feature: Array,
    lines: Array,
    owner: Array,
    codes: Array,
    weakest: Array,
    stretches: Array,
    undo: bool,
) -> tuple[Array, Array, Array]:
    room, size, count = len(lines) * (len(stretches) + 1), codes.shape[1], 0
    line, varied, is_undoing = np.empty(room, np.int64), np.empty((room, size)), np.empty(room, np.bool_)
    for i in lines:
        row = owner[i]
        for turn in range(len(stretches) + (undo and weakest[i] >= 0)):
            line[count], is_undoing[count], is_new = i, turn == len(stretches), False
            for j in range(size):
                old, value = cells.origin[row, j], codes[i, j]
                if is_undoing[count]:
                    value = old if feature[j] == feature[weakest[i]] else value
                elif value != old and numeric[j] and cells.free[row, j]:
                    value = snap_value(cells, row, j, old + stretches[turn] * (value - old))
                varied[count, j] = value
                is_new |= abs(value - codes[i, j]) > 0
            count += is_new
    return line[:count], varied[:count], is_undoing[:count]
