"""For each number that an answer changes, the interval in which the answer still works with its other changes held.

Each number is scanned outwards in both directions until a value fails, and that bracket is then narrowed.
"""

from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array, differs, memory_blocks
from elsewise.explaining.advice import Answers

RESOLUTION = 0.001  # in standard deviations: a bracket this narrow is closed
# A scan tries these distances in standard deviations, since a pocket is likeliest close by, and some evenly spaced.
_DISTANCES = np.array([0.9 * RESOLUTION, 0.01, 0.05, 0.15, 0.3, 0.6, 1.0, 1.5])
_EVEN_POINTS, _EVEN_POINTS_BLIND = 8, 16  # more where no compiled copy says where the output jumps
_ROUNDS = 8  # each narrows a bracket at least eightfold


class Intervals(NamedTuple):
    """Each array is (answers, columns). A cell that is no changed number is NaN, or False."""

    low: Array
    high: Array
    open_ended: Array  # the change may go as far as the constraints and the data's range allow


class _Scans(NamedTuple):
    """One entry for each changed number and direction."""

    line: Array
    column: Array
    way: Array  # 1 upwards, -1 downwards
    works: Array  # the farthest value up to which everything tried works
    end: Array  # the nearest value that fails, or the bound while none has


def working_intervals(answers: Answers) -> Intervals:
    problem, constraints, bounds = answers.problem, answers.problem.constraints, answers.problem.bounds
    origin = problem.rows[answers.owner]
    line, column = np.nonzero(differs(origin, answers.codes) & constraints.numeric)
    new, old, cells = answers.codes[line, column], origin[line, column], (answers.owner[line], column)
    free = bounds.free[answers.owner]
    if clocks := constraints.clocks:
        leader = bounds.shown_waits(answers.owner, answers.codes).argmax(axis=1)
        free[:, clocks.positions] &= np.arange(len(clocks)) == leader[:, None]
    edges = np.where(free[line, column], [np.fmin(bounds.low[cells], new), np.fmax(bounds.high[cells], new)], new)
    ways = np.repeat([[-1], [1]], len(line), axis=1)
    backwards = ways * (old - new) > 0
    # Where undoing the change fails, the scan back towards the old value need go no farther.
    undoing_fails = ~answers.undoing[0][line, constraints.feature[column]]
    ends = np.where(backwards & undoing_fails & (ways * (edges - old) > 0), old, edges)
    scans = _Scans(np.tile(line, 2), np.tile(column, 2), ways.ravel(), np.tile(new, 2), ends.ravel())
    _scan(answers, scans)

    works = scans.works.reshape(2, -1)
    found = Intervals(np.full(origin.shape, np.nan), np.full(origin.shape, np.nan), np.zeros(origin.shape, bool))
    found.low[line, column], found.high[line, column] = works
    found.open_ended[line, column] = ((works == edges) & ~backwards).any(axis=0) & free[line, column]
    if constraints.is_clock.any():
        _follow_the_wait(answers, found, free)
    return found


def _follow_the_wait(answers: Answers, found: Intervals, free: Array) -> None:
    """Only the clock that measures the wait is scanned. The others get their values at the ends of its interval."""
    listed = answers.problem.constraints.is_clock & ~np.isnan(found.low)
    line, column = np.nonzero(listed & free)
    for ends in (found.low, found.high):
        ends[line] = np.where(listed[line], answers.with_value(line, column, ends[line, column]), ends[line])
    found.open_ended[line] |= listed[line] & found.open_ended[line, column][:, None]


def _scan(answers: Answers, scans: _Scans) -> None:
    """Moves `works` and `end` together."""
    scale = answers.problem.schema.scale[scans.column]
    open_scans = np.flatnonzero(scans.works != scans.end)
    for turn in range(_ROUNDS):
        if not len(open_scans):
            return
        scan, value = _trial_values(answers, scans, open_scans, first=turn == 0)
        fails = ~_work(answers, scans.line[scan], scans.column[scan], value)
        outwards = scans.way[scan] * value
        nearest_failure = np.full(len(scale), np.inf)
        np.minimum.at(nearest_failure, scan[fails], outwards[fails])
        farthest, before_it = scans.way * scans.works, outwards < nearest_failure[scan]
        np.maximum.at(farthest, scan[before_it], outwards[before_it])
        scans.works[:] = scans.way * farthest + 0.0
        np.copyto(scans.end, scans.way * nearest_failure, where=np.isfinite(nearest_failure))
        tried = np.bincount(scan, minlength=len(scale)) > 0
        wide = np.abs(scans.end - scans.works) > RESOLUTION * scale
        open_scans = np.flatnonzero(tried & wide & (scans.way * (scans.end - _next(answers, scans)) > 0))


def _next(answers: Answers, scans: _Scans) -> Array:
    """The column's first value past the one that is known to work."""
    past = np.nextafter(scans.works, scans.way * np.inf)
    return answers.problem.constraints.domain.on_grid(scans.column, past, scans.way)


def _trial_values(answers: Answers, scans: _Scans, open_scans: Array, first: bool) -> tuple[Array, Array]:
    """Distinct values inside the brackets, each with the position of its scan."""
    problem = answers.problem
    line, column, way, works, end = (part[open_scans] for part in scans)
    count = _EVEN_POINTS_BLIND if problem.compiled is None else _EVEN_POINTS
    steps = np.hstack(
        [np.outer(end - works, np.arange(1, count) / count), np.outer(way * problem.schema.scale[column], _DISTANCES)]
    )
    scan = np.repeat(open_scans, steps.shape[1] + 1)
    value = np.column_stack([works[:, None] + steps, end]).ravel()
    if first and problem.compiled is not None:
        which, threshold = problem.compiled.breakpoints(answers.codes[line], column)
        scan = np.append(scan, open_scans[which])
        value = np.append(value, np.where(way[which] > 0, np.nextafter(threshold, np.inf), threshold))
    on_grid = problem.constraints.domain.on_grid
    value = on_grid(scans.column[scan], value, scans.way[scan])
    if not first:  # a failure just past a split point is usually the first one
        scan, value = np.append(scan, open_scans), np.append(value, on_grid(column, np.nextafter(end, works), -way))
    inside = (scans.way[scan] * (value - scans.works[scan]) > 0) & (scans.way[scan] * (scans.end[scan] - value) >= 0)
    scan, value = scan[inside], value[inside]
    value = problem.bounds.snap_cells(answers.owner[scans.line[scan]], scans.column[scan], value)
    order = np.lexsort((value, scan))
    scan, value = scan[order], value[order]
    distinct = np.ones(len(scan), bool)
    distinct[1:] = (scan[1:] != scan[:-1]) | (value[1:] != value[:-1])
    return scan[distinct], value[distinct]


def _work(answers: Answers, line: Array, column: Array, value: Array) -> Array:
    """Whether each answer, with one number replaced, is still valid and permitted."""
    works = np.zeros(len(line), bool)
    for block in memory_blocks(len(line), answers.codes.shape[1]):
        codes = answers.with_value(line[block], column[block], value[block])
        permitted = answers.problem.bounds.holds_once_snapped(answers.owner[line[block]], codes)
        permitted &= codes[np.arange(len(codes)), column[block]] == value[block]
        if answers.method.keeps_laws:
            permitted &= answers.lawful(line[block], codes)
        works[block] = answers.valid(line[block], codes, permitted)
    return works
