"""ICE curves: how a row's score moves with each feature alone. Summed, they predict what a candidate will score."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from elsewise.constraints.repair import repair_dependencies
from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.methods.genetic.costs import FeatureCosts
from elsewise.methods.genetic.profile import TRACED_COLUMNS, ModelProfile, model_profile
from elsewise.methods.objectives import effect_signs, stated_signs
from elsewise.methods.problem import Problem
from elsewise.models.goal import Predictions

SMOOTH, STEPPED, CATEGORY = range(3)
# GAIN is in score, EFFECT is negative where the change is incoherent, and COST is that of a change to a level.
VALUE, GAIN, EFFECT, COST = range(4)
_OFFSETS = np.array([-np.inf, -1.2, -0.4, 0.4, 1.2, np.inf])  # in standard deviations; the ends are the bounds


class IceCurves(NamedTuple):
    """`points[starts[row, column]:starts[row, column + 1]]` are sorted by value, and include the base's own."""

    base: Array  # the rows, moved inside their bounds
    score: Array  # of the base
    kinds: Array
    starts: Array
    points: Array

    def guess(self, owner: Array, genes: Array, codes: Array) -> tuple[Array, Array]:
        """Which changes, as (candidates, columns), seem to point away from the target; and the least useful column.

        That is -1 for a candidate with only one change.
        """
        return _guess(self, owner, genes, codes)


def ice_curves(
    problem: Problem, assess: Callable[[Array, Array], Predictions], costs: FeatureCosts, most_points: int
) -> IceCurves:
    """`most_points` is the most jumps and levels to try per row, beside a few points along each smooth feature."""
    bounds, found = problem.bounds, model_profile(problem.reference)
    count, size = problem.rows.shape
    base, everyone = bounds.snap(np.arange(count), problem.rows), np.arange(count)
    traced = bounds.free.copy()
    if size > TRACED_COLUMNS:
        ranked = np.argsort(np.where(problem.constraints.domain.fixed, np.inf, -found.relevance), kind="stable")
        traced[:, ranked[TRACED_COLUMNS:]] = False
    parts = _along_numbers(problem, base, traced, found), _jumps_and_levels(problem, base, traced, found, most_points)
    owner, column, value = (np.concatenate(pair) for pair in zip(*parts, strict=True))
    value = bounds.snap_cells(owner, column, value)
    own_owner, own_column = np.nonzero(traced)
    owner, column, value = np.append(own_owner, owner), np.append(own_column, column), np.append(base[traced], value)
    order = np.lexsort((value, owner * size + column))
    cell, value = (owner * size + column)[order], value[order]
    distinct = np.ones(len(cell), bool)
    distinct[1:] = (cell[1:] != cell[:-1]) | (value[1:] != value[:-1])
    cell, value = cell[distinct], value[distinct]

    moved = np.flatnonzero(value != base.ravel()[cell])
    owner, column = np.divmod(cell[moved], size)
    everyone_first = np.append(everyone, owner)
    codes = base[everyone_first]
    codes[count + np.arange(len(owner)), column] = value[moved]
    predictions = assess(everyone_first, repair_dependencies(bounds, everyone_first, codes))
    points = np.column_stack([value, np.zeros((len(value), 3))])
    points[moved, COST] = costs.of_cells(column, problem.rows[owner, column], value[moved])
    points[moved, GAIN] = predictions.score[count:] - predictions.score[owner]
    effect = predictions.value[count:] - predictions.value[owner]
    points[moved, EFFECT] = effect_signs(problem.goal, owner, effect) * np.maximum(np.abs(points[moved, GAIN]), 1e-9)
    for position in np.flatnonzero(problem.constraints.domain.directions).tolist():
        here = column == position
        old = problem.rows[owner[here], position]
        points[moved[here], EFFECT] = stated_signs(problem.constraints, position, old, value[moved[here]])
    starts = np.searchsorted(cell, everyone[:, None] * size + np.arange(size + 1))
    kinds = np.where(problem.schema.numeric, np.where(found.stepped, STEPPED, SMOOTH), CATEGORY)
    return IceCurves(base, predictions.score[:count], kinds, starts, points)


def _along_numbers(problem: Problem, base: Array, traced: Array, found: ModelProfile) -> tuple[Array, Array, Array]:
    """A few points along each smooth feature; only the bounds of one that matters and is stepped."""
    owner, column = np.nonzero(traced & problem.schema.numeric)
    wanted = ~found.stepped[:, None] | (np.isinf(_OFFSETS) & (found.relevance == 0)[:, None])
    line, offset = np.nonzero(wanted[column])
    owner, column = owner[line], column[line]
    return owner, column, base[owner, column] + _OFFSETS[offset] * problem.schema.scale[column]


def _jumps_and_levels(
    problem: Problem, base: Array, traced: Array, found: ModelProfile, most_points: int
) -> tuple[Array, Array, Array]:
    """The jumps and levels that promise each row most for their distance."""
    goal, bounds = problem.goal, problem.bounds
    own = base[:, found.jump_column]
    rising = own <= found.below
    beyond = np.where(rising, found.above, found.below)
    gain = goal.wanted @ found.jump.T * goal.toward[:, None] * np.where(rising, 1, -1)
    promise = np.maximum(gain, -0.1 * gain) / (0.25 + np.abs(beyond - own) / problem.schema.scale[found.jump_column])
    usable = (bounds.low[:, found.jump_column] <= beyond) & (beyond <= bounds.high[:, found.jump_column])

    levels, grid = np.broadcast_to(found.level, (len(base), len(found.level))), problem.constraints.domain.grid
    signal = goal.wanted @ found.level_signal.T * goal.toward[:, None]
    own_signal = np.zeros(base.shape)
    row, level = np.nonzero(base[:, found.level_column] == found.level)
    own_signal[row, found.level_column[level]] = signal[row, level]
    signal -= own_signal[:, found.level_column]
    rank = grid.table[grid.start[found.level_column] + found.level.astype(np.intp)]
    is_open = (bounds.low[:, found.level_column] <= rank) & (rank <= bounds.high[:, found.level_column])

    column = np.append(found.jump_column, found.level_column)
    promise, values = np.hstack([promise, np.maximum(signal, -0.1 * signal)]), np.hstack([beyond, levels])
    wanted = np.hstack([usable, is_open]) & traced[:, column]
    if len(column) > most_points:
        rest = np.argpartition(np.where(wanted, -promise, np.inf), most_points, axis=1)[:, most_points:]
        wanted[np.arange(len(base))[:, None], rest] = False
    owner, point = np.nonzero(wanted)
    column, values = column[point], values[owner, point]
    jumps = np.flatnonzero(point < len(found.jump_column))  # stated steps may be coarser than the profile's
    away = np.where(rising[owner[jumps], point[jumps]], 1, -1)
    values[jumps] = problem.constraints.domain.on_grid(column[jumps], values[jumps], away)
    return owner, column, values


@inner_kernel
def looked_up(points: Array, start: int, stop: int, kind: int, own: float, value: float, field: int) -> float:
    """The gain or effect of one cell at any value: interpolated if smooth, that of the last jump passed if stepped."""
    if value == own or start == stop:
        return 0.0
    above = start
    while above < stop and points[above, VALUE] < value:
        above += 1
    if above < stop and points[above, VALUE] == value:
        return points[above, field]
    if kind == CATEGORY:
        return 0.0
    if above in (start, stop):
        return points[min(above, stop - 1), field]
    if kind == STEPPED:
        return points[above - 1 if value > own else above, field]
    share = (value - points[above - 1, VALUE]) / (points[above, VALUE] - points[above - 1, VALUE])
    return points[above - 1, field] + share * (points[above, field] - points[above - 1, field])


@kernel
def _guess(curves: IceCurves, owner: Array, genes: Array, codes: Array) -> tuple[Array, Array]:
    incoherent, weakest = np.empty(codes.shape, np.bool_), np.empty(len(codes), np.int64)
    for i in range(len(codes)):
        row, least, column, changes = owner[i], np.inf, -1, 0
        for j in range(codes.shape[1]):
            own, incoherent[i, j] = curves.base[row, j], False
            if abs(codes[i, j] - own) > 0:
                start, stop, kind = curves.starts[row, j], curves.starts[row, j + 1], curves.kinds[j]
                incoherent[i, j] = looked_up(curves.points, start, stop, kind, own, codes[i, j], EFFECT) < 0
                gain, changes = looked_up(curves.points, start, stop, kind, own, codes[i, j], GAIN), changes + 1
                if genes[i, j] != own and gain < least:  # a change that a repair added is there for a reason
                    least, column = gain, j
        weakest[i] = column if changes > 1 else -1
    return incoherent, weakest
