"""Tries the values round answers, in one call, where no proof can be read from the model's structure.

A box that is small enough is tried whole, at the precision of its columns. Of any other, only a sample is tried.
"""

from dataclasses import dataclass, replace

import numpy as np

from elsewise.constraints.enclosures import leading, within_stated
from elsewise.core.arrays import Array, memory_blocks
from elsewise.explaining.advice import Answers
from elsewise.explaining.levers import Levers, followed, ticks

MOST_POINTS = 2_000  # for one answer
MOST_DEAR_POINTS = 200  # where each is asked of several models, or under noise
_SHARES = np.array([np.inf, 4, 2, 1, 0.5])  # of each change: how far past it a box may be tried whole
_SAMPLED_ENDS, _MIXTURES = 12, 32


@dataclass(frozen=True)
class Trials:
    levers: Levers  # with their ends kept to what was tried
    whole: Array  # the lines whose boxes were tried whole
    failures: dict[int, tuple[Array, Array]]  # by line: its levers' columns, and their values wherever it failed

    def boxes_held(self, lines: Array, low: Array, high: Array) -> Array:
        """For each line, how many of its nested boxes hold no failure."""
        held = np.empty(len(lines), np.int64)
        for at, line in enumerate(lines.tolist()):
            columns, points = self.failures[line]
            least, most = low[at][:, columns], high[at][:, columns]
            points = points[((least[-1] <= points) & (points <= most[-1])).all(axis=1)]
            inside = ((least[:, None] <= points) & (points <= most[:, None])).all(axis=2)
            held[at] = leading(~inside.any(axis=1)[None])[0]
        return held


def trials_of(answers: Answers, levers: Levers, start: Array) -> Trials:
    lines = np.unique(levers.line)
    parts, grids, whole = [], [], []
    for line in lines.tolist():
        own = levers.take(levers.line == line)
        part, points = (found := _whole(answers, line, own)) or _sample(own)
        parts.append(part)
        grids.append(points)
        whole.append(found is not None)
    failures = {}
    for block in memory_blocks(len(lines), max(map(len, grids)) * answers.codes.shape[1] // 4):
        sizes = [len(points) for points in grids[block]]
        line, starts = np.repeat(lines[block], sizes), np.cumsum(sizes)[:-1]
        codes = start[line]
        for part, points, own_codes in zip(parts[block], grids[block], np.split(codes, starts), strict=True):
            own_codes[:, part.column] = points
        works = np.split(_work(answers, line, codes), starts)
        for part, points, own_works in zip(parts[block], grids[block], works, strict=True):
            failures[int(part.line[0])] = part.column, points[~own_works]
    return Trials(Levers.joined(parts), lines[whole], failures)


def _whole(answers: Answers, line: int, levers: Levers) -> tuple[Levers, Array] | None:
    """The largest box that can be tried whole, if that leaves any room, and its points."""
    constraints = answers.problem.constraints
    most = MOST_DEAR_POINTS if answers.method.promises_more else MOST_POINTS
    # A person may read a range as any amount, and so a column of hundreds is tried at every whole number.
    decimals = np.array([max(constraints.schema.columns[column].decimals, 0) for column in levers.column])
    steps = constraints.domain.step[levers.column]
    finest = np.where(constraints.is_clock[levers.column], 1.0, np.minimum(10.0**-decimals, steps))
    for far in levers.at_least(_SHARES).T:
        for near in (levers.back[:, -1], levers.new):
            if np.log(np.abs(far - near) / finest + 1).sum() <= np.log(most):
                ends = zip(levers.column, decimals, np.minimum(near, far), np.maximum(near, far), strict=True)
                axes = [_every_value(answers, line, *axis) for axis in ends]
                if np.log([len(axis) for axis in axes]).sum() <= np.log(most):
                    points = np.zeros((1, 0))
                    for axis in axes:
                        points = np.column_stack([points.repeat(len(axis), axis=0), np.tile(axis, len(points))])
                    return levers.within(near, far), points
    return None


def _every_value(answers: Answers, line: int, column: int, decimals: int, low: float, high: float) -> Array:
    bounds, constraints = answers.problem.bounds, answers.problem.constraints
    if constraints.is_clock[column]:
        return ticks(bounds, bounds.rows[answers.owner[line]], low, high)
    unit, step, own = 10.0**decimals, constraints.domain.step[column], constraints.schema.columns[column]
    values = (np.arange(np.floor(low * unit), high * unit + 1) / unit).astype(f"float{own.float_bits}")
    on_steps = constraints.domain.on_grid(np.array(column), np.arange(low, high + step, step), 0)
    values = np.concatenate([values, on_steps, constraints.domain.choices(column), [low, high]])
    return np.setdiff1d(values[(low <= values) & (values <= high)], own.special)


def _sample(levers: Levers) -> tuple[Levers, Array]:
    """Some ends of each lever with the others held, all the levers moved at once, and mixtures."""
    onwards, back = (np.array([_some(line) for line in ends]) for ends in (levers.onwards, levers.back))
    levers, each = replace(levers, onwards=onwards, back=back), np.arange(len(onwards))
    ends = np.hstack([back[:, 1:], onwards[:, 1:]])
    alone = np.tile(levers.new, (*ends.shape, 1))
    alone[each, :, each] = ends
    mixed = onwards[each, np.random.default_rng(0).integers(_SAMPLED_ENDS, size=(_MIXTURES, len(each)))]
    return levers, np.unique(np.vstack([*alone, onwards.T, levers.at_least(_SHARES).T, mixed]), axis=0)


def _some(ends: Array) -> Array:
    """As many ends, of which only a few differ."""
    distinct = np.flatnonzero(np.append(True, ends[1:] != ends[:-1]))
    chosen = distinct[np.linspace(0, len(distinct) - 1, _SAMPLED_ENDS).round().astype(int)]
    return ends[chosen[np.minimum(np.arange(len(ends)), _SAMPLED_ENDS - 1)]]


def _work(answers: Answers, line: Array, ends: Array) -> Array:
    """Whether each answer, with its levers at `ends`, keeps the stated constraints and what the method promises."""
    bounds, owner, own = answers.problem.bounds, answers.owner[line], answers.codes[line]
    codes = followed(bounds, owner, ends)
    works = within_stated(bounds, owner, own, codes, codes)
    budget = answers.problem.budget
    failures = budget.failures, budget.failure
    if answers.method.promises_more:
        works = answers.valid(line, codes, works)
    else:
        works[works] = answers.problem.assess(owner[works], codes[works]).valid
    # A model may well take only the values that its data lists. That ends a range, and deserves no warning.
    budget.failures, budget.failure = failures
    return works
