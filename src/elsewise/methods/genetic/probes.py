"""Whether a valid candidate is good advice: how much room it has to be taken further, and if a change can be undone."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from elsewise.constraints.repair import follow_on
from elsewise.constraints.snapping import CellBounds, grid_value, snap_value
from elsewise.core.arrays import Array, differs, rank_within
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.methods.genetic.costs import Weights
from elsewise.methods.genetic.ice import GAIN, VALUE, IceCurves, looked_up
from elsewise.methods.problem import Problem
from elsewise.models.compiled import CompiledModel
from elsewise.models.goal import Goal, Predictions

# The kinds of probe. A candidate has room if the box from it to HALF_AGAIN, with every changed number moved half as
# far again, meets the target throughout. A compiled copy proves that. A black box, or a network, whose proofs
# are too dear for a search, is asked where each number's ICE curve is lowest, and at TWICE the change.
HALF_AGAIN, TWICE, DIP, UNDOING = range(4)
_DIP_SHARE, _HOLE_SHARE = 0.125, 0.25  # of `further`: a hole is less likely to be hit than a cliff
_PROOFS_BY_TURN = 1, 2, 4, 8  # for one row at a time. If all of them fail, the rest count as failing too.


class Probes(NamedTuple):
    line: Array  # the position of the candidate that each one varies
    codes: Array
    kind: Array

    def flaws(self, count: int, predictions: Predictions) -> tuple[Array, Array]:
        """For each of `count` candidates: how short of room it is, from 0 to 1, and whether a change is needless."""
        failed = np.zeros((UNDOING + 1, count), bool)
        # Overshooting the far end of a range is the target's doing, and no pocket of the model.
        fails = ~(predictions.valid | (predictions.score > 0))
        failed[self.kind, self.line] = np.where(self.kind == UNDOING, predictions.valid, fails)
        return np.maximum(failed[HALF_AGAIN] | failed[TWICE], _DIP_SHARE * failed[DIP]), failed[UNDOING]

    def holes(self, problem: Problem, owner: Array, codes: Array, fragile: Array, ranked: Array) -> Array:
        """`fragile`, with the candidates whose room cannot be proved. `ranked` holds each row's, cheapest first.

        A proof is dear, so a row's candidates are taken a few at a time, until one leaves the rest no chance to win.
        """
        if (copy := _prover(problem)) is None:
            return fragile
        goal, far, reaches = _one_ended(problem.goal), codes.copy(), self.kind == HALF_AGAIN
        far[self.line[reaches]] = self.codes[reaches]
        doubted, holes = differs(far, codes).any(axis=1) & (fragile == 0), fragile.copy()
        for count in _PROOFS_BY_TURN:
            is_next = rank_within(owner[ranked]) < count
            turn, ranked = ranked[is_next], ranked[~is_next]
            if len(lines := turn[doubted[turn]]):
                low, high = codes[lines, None].repeat(2, axis=1), codes[lines, None].repeat(2, axis=1)
                low[:, 1], high[:, 1] = np.minimum(codes[lines], far[lines]), np.maximum(codes[lines], far[lines])
                doubted[lines] = copy.boxes_proved(goal, owner[lines], codes[lines], low, high) < 2
                holes[lines] = _HOLE_SHARE * doubted[lines]
            settled = np.bincount(owner[turn], ~doubted[turn], len(problem.rows))
            if not len(ranked := ranked[settled[owner[ranked]] == 0]):
                return holes
        holes[ranked[doubted[ranked]]] = _HOLE_SHARE
        return holes


def probes_of(
    problem: Problem, curves: IceCurves, weights: Weights, lines: Array, owner: Array, codes: Array, weakest: Array
) -> Probes:
    """The permitted variations of the candidates at `lines`. `weakest` is each one's least useful column, or -1."""
    bounds, constraints = problem.bounds, problem.constraints
    blindly = weights.further if _prover(problem) is None else 0.0
    kinds = np.flatnonzero([weights.further, blindly, blindly, weights.needless])
    line, varied, kind = _varied(
        bounds.cells, curves, constraints.numeric, constraints.feature, lines, owner, codes, weakest, kinds
    )
    whose = owner[line]
    varied = follow_on(bounds, whose, varied)
    permitted = bounds.holds_once_snapped(whose, varied)
    if problem.laws.binding and len(undone := (kind == UNDOING).nonzero()[0]):
        permitted[undone] &= problem.laws.holds(whose[undone], varied[undone])
    return Probes(line[permitted], varied[permitted], kind[permitted])


def _prover(problem: Problem) -> CompiledModel | None:
    copy = problem.compiled
    return None if copy is None or copy.structure.has_hidden_layers else copy


def _one_ended(goal: Goal) -> Goal:
    if not goal.predictor.is_regressor:
        return goal
    rises = goal.toward > 0
    return replace(goal, low=np.where(rises, goal.low, -np.inf), high=np.where(rises, np.inf, goal.high))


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
    wanted: Array,
) -> tuple[Array, Array, Array]:
    room, size, count = len(lines) * (UNDOING + 1), codes.shape[1], 0
    line, varied, kinds = np.empty(room, np.int64), np.empty((room, size)), np.empty(room, np.int64)
    for i in lines:
        row = owner[i]
        for kind in wanted:
            line[count], kinds[count], is_new = i, kind, False
            for j in range(size):
                old, value = cells.origin[row, j], codes[i, j]
                if kind == UNDOING:
                    value = old if weakest[i] >= 0 and feature[j] == feature[weakest[i]] else value
                elif value != old and numeric[j] and cells.free[row, j]:
                    far = value + (value - old) * (0.5 if kind == HALF_AGAIN else 1.0)
                    far = grid_value(cells.grid, j, far, 1 if value > old else -1)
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
