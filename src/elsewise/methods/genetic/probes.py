"""Variations of a valid candidate that show whether it is good advice: taken further, and with a change undone."""

from typing import NamedTuple

import numpy as np

from elsewise.constraints.repair import follow_on
from elsewise.constraints.snapping import CellBounds, snap_value
from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.methods.genetic.costs import Weights
from elsewise.methods.genetic.ice import GAIN, VALUE, IceCurves, looked_up
from elsewise.methods.problem import Problem
from elsewise.models.goal import Predictions

# The kinds of probe. A person may overshoot every changed number by half, or by as much again. Both may leap a hole
# in the model, so a third puts each number where its ICE curve is lowest on the way.
HALF_AGAIN, TWICE, DIP, UNDOING = range(4)
_DIP_SHARE = 0.125  # of `further`: a hole is less likely to be hit than a cliff


class Probes(NamedTuple):
    line: Array  # the position of the candidate that each one varies
    codes: Array
    kind: Array

    def flaws(self, predictions: Predictions, count: int) -> tuple[Array, Array]:
        """For each of `count` candidates: how fragile it is when taken further, and whether a change is needless."""
        failed = np.zeros((UNDOING + 1, count), bool)
        # Overshooting the far end of a range is the target's doing, and no pocket of the model.
        fails = ~(predictions.valid | (predictions.score > 0))
        failed[self.kind, self.line] = np.where(self.kind == UNDOING, predictions.valid, fails)
        return np.maximum(failed[HALF_AGAIN] | failed[TWICE], _DIP_SHARE * failed[DIP]), failed[UNDOING]


def probes_of(
    problem: Problem, curves: IceCurves, weights: Weights, lines: Array, owner: Array, codes: Array, weakest: Array
) -> Probes:
    """The permitted variations of the candidates at `lines`. `weakest` is each one's least useful column, or -1."""
    bounds, constraints = problem.bounds, problem.constraints
    kinds = HALF_AGAIN if weights.further else UNDOING, UNDOING if weights.needless else DIP
    line, varied, kind = _varied(
        bounds.cells, curves, constraints.numeric, constraints.feature, lines, owner, codes, weakest, *kinds
    )
    owner = owner[line]
    varied = follow_on(bounds, owner, varied)
    permitted = bounds.holds_once_snapped(owner, varied)
    if problem.laws.binding and len(undone := (kind == UNDOING).nonzero()[0]):
        permitted[undone] &= problem.laws.holds(owner[undone], varied[undone])
    elif permitted.all():
        return Probes(line, varied, kind)
    return Probes(line[permitted], varied[permitted], kind[permitted])


@kernel
def _varied(
    cells: CellBounds,
    curves: IceCurves,
    numeric: Array,
    feature: Array,
    lines: Array,
    owner: Array,
    codes: Array,
    weakest: Array,
    first_kind: int,
    last_kind: int,
) -> tuple[Array, Array, Array]:
    room, size, count = len(lines) * (UNDOING + 1), codes.shape[1], 0
    line, varied, kinds = np.empty(room, np.int64), np.empty((room, size)), np.empty(room, np.int64)
    for i in lines:
        row = owner[i]
        for kind in range(first_kind, last_kind + 1):
            line[count], kinds[count], is_new = i, kind, False
            for j in range(size):
                old, value = cells.origin[row, j], codes[i, j]
                if kind == UNDOING:
                    value = old if weakest[i] >= 0 and feature[j] == feature[weakest[i]] else value
                elif value != old and numeric[j] and cells.free[row, j]:
                    far = value + (value - old) * (0.5 if kind == HALF_AGAIN else 1.0)
                    value = _lowest(curves, row, j, value, far) if kind == DIP else snap_value(cells, row, j, far)
                varied[count, j] = value
                is_new |= abs(value - codes[i, j]) > 0
            count += is_new
    return line[:count], varied[:count], kinds[:count]


@inner_kernel
def _lowest(curves: IceCurves, row: int, column: int, near: float, far: float) -> float:
    """The value from `near` to `far` at which the cell's curve is lowest."""
    start, stop, points = curves.starts[row, column], curves.starts[row, column + 1], curves.points
    lowest, least = near, looked_up(points, start, stop, curves.kinds[column], curves.base[row, column], near, GAIN)
    for point in range(start, stop):
        if points[point, GAIN] < least and (points[point, VALUE] - near) * (far - points[point, VALUE]) > 0:
            lowest, least = points[point, VALUE], points[point, GAIN]
    return lowest
