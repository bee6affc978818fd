"""The box round each answer: ranges of its numbers within which every combination meets the target.

It grows from the answer through round numbers: first all the changes together, so that each gets some room, then
each as far on as it can, and last each back towards its old value.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from elsewise.constraints.enclosures import is_transparent, leading, widen_derived, within_stated
from elsewise.core.arrays import Array, differs, first_of_each, memory_blocks, rank_within
from elsewise.core.memo import once
from elsewise.explaining.advice import Answers, agree
from elsewise.explaining.levers import Levers, followed, levers_of, with_clocks, years_of
from elsewise.explaining.trials import trials_of
from elsewise.methods.reference import Reference

MOST_LEAVES = 500_000  # to check more would hold up the set-up for too long
_TOGETHER = np.array([0, 0.25, 0.5, 1, np.inf])  # of each change: how far past it all of them are taken at once

# From some lines, and the `low` and `high` of their nested boxes, to how many of each line's boxes hold.
Judge = Callable[[Array, Array, Array], Array]


class Ranges(NamedTuple):
    """The first three are (answers, columns), with NaN or False for a cell that is no changed number."""

    low: Array
    high: Array
    open_ended: Array
    proved: Array
    corners: Array  # for each answer, the codes of some corners of its box
    longest_wait: Array  # in years; every wait from the answer's own to this one is proved


@once
def can_prove(reference: Reference) -> bool:
    """Whether ranges may rest on a compiled copy. The first call has the model check that at every leaf."""
    if (copy := reference.compiled) is None:
        return False
    copy.warm_up_proofs()
    return len(copy.structure.trees.nodes) <= 2 * MOST_LEAVES and not reference.proof_note


def ranges_of(answers: Answers, after: Array, pinned: Array) -> Ranges:
    """`after` is each answer's value by the model. Those that are `pinned` get no range."""
    problem = answers.problem
    levers = levers_of(problem.bounds, answers.owner, answers.codes)
    start, levers = levers.start(problem.constraints.clocks, answers.codes), levers.take(~pinned[levers.line])
    proved, by_structure = ~pinned, _provable(answers, after)[levers.line]
    provable = _unless_tight(answers, levers.take(by_structure), start)
    parts: list[tuple[Levers, Judge]] = [(provable, partial(_boxes_proved, answers))]
    if not by_structure.all():
        trials = trials_of(answers, levers.take(~by_structure), start)
        proved[trials.levers.line] = False
        proved[trials.whole] = problem.compiled is None or can_prove(problem.reference)
        parts.append((trials.levers, trials.boxes_held))
    box = np.stack([start, start])
    for own, judge in parts:
        _grow(box, own, judge)

    on_the_copy = proved[levers.line] & (by_structure | (problem.compiled is not None))
    line, corners = _corners(answers, levers.take(on_the_copy), box)
    if problem.compiled is None and len(line):  # no confirmation is to come
        refused = line[~problem.assess(answers.owner[line], corners).valid]
        box[:, refused], proved[refused] = start[refused], False
    by_line = np.split(corners, np.searchsorted(line, np.arange(1, len(start))))
    shown = _shown(answers, Levers.joined([own for own, _ in parts]), box, proved)
    clocks = problem.constraints.clocks
    longest_wait = years_of(clocks, np.where(proved[:, None], box[1], start)) if clocks else np.zeros(len(start))
    return Ranges(*shown, proved, np.fromiter(by_line, object, len(start)), longest_wait)


def _provable(answers: Answers, after: Array) -> Array:
    """The answers whose boxes the compiled copy can prove."""
    problem, owner = answers.problem, answers.owner
    if answers.method.promises_more or not is_transparent(problem.constraints) or not can_prove(problem.reference):
        return np.zeros(len(owner), bool)
    if problem.compiled is not None:
        return np.ones(len(owner), bool)
    assert problem.reference.compiled is not None
    copied = problem.goal.predictions(owner, problem.reference.compiled.outputs(answers.codes))
    return agree(problem.goal, after, copied.value)


def _unless_tight(answers: Answers, levers: Levers, start: Array) -> Levers:
    """Most changes are as small as they can be. One point shows that, and saves a proof that would fail."""
    problem, owner = answers.problem, answers.owner[levers.line]
    if not len(owner):
        return levers
    each, ends = np.arange(len(owner)), start[levers.line]
    ends[each, levers.column] = levers.back[each, (levers.back != levers.new[:, None]).argmax(axis=1)]
    assert problem.reference.compiled is not None
    outputs = problem.reference.compiled.outputs(followed(problem.bounds, owner, ends))
    works = problem.goal.predictions(owner, outputs, problem.reference.compiled.decisions(outputs)).valid
    return levers.within(np.where(works, levers.back[:, -1], levers.new), levers.onwards[:, -1])


def _boxes_proved(answers: Answers, lines: Array, low: Array, high: Array) -> Array:
    problem, codes, shape = answers.problem, answers.codes[lines], low.shape
    constraints, held = problem.constraints, np.full(len(lines), shape[1])
    if constraints.has_dependencies:  # without them, the levers' own ends keep the constraints
        line = lines.repeat(shape[1])
        low, high = _with_clocks(answers, line, low.reshape(len(line), -1), high.reshape(len(line), -1))
        kept = widen_derived(problem.bounds, answers.owner[line], low, high)
        kept &= within_stated(problem.bounds, answers.owner[line], answers.codes[line], low, high)
        held = leading(kept.reshape(shape[:2]))
        permitted = np.minimum(np.arange(shape[1]), held[:, None] - 1) + shape[1] * np.arange(len(lines))[:, None]
        low, high = low[permitted], high[permitted]
    assert problem.reference.compiled is not None
    return np.minimum(
        held, problem.reference.compiled.boxes_proved(problem.goal, answers.owner[lines], codes, low, high)
    )


def _grow(box: Array, levers: Levers, judge: Judge) -> None:
    """Widens `box`, which is (2, answers, columns), along the levers."""
    turn, forwards = rank_within(levers.line), (levers.way > 0).astype(np.intp)
    several = np.bincount(levers.line)[levers.line] > 1
    together = levers.at_least(_TOGETHER)
    _widen(box, levers, several, forwards, together, judge)
    for among, side, ends in (
        (several, forwards, together[:, :3]),  # or the first change would take all the room that there is
        (True, forwards, levers.onwards),
        (True, 1 - forwards, levers.back),
    ):
        short = among & ((ends[:, -1] - box[side, levers.line, levers.column]) * (2 * side - 1) > 0)
        for own in np.unique(turn[short]).tolist():
            _widen(box, levers, short & (turn == own), side, ends, judge)


def _widen(box: Array, levers: Levers, chosen: Array, side: Array, ends: Array, judge: Judge) -> None:
    """Moves one side of each chosen lever out along its `ends`, in step with the answer's other chosen ones."""
    lines = np.unique(levers.line[chosen])
    for block in memory_blocks(len(lines), 2 * ends.shape[1] * box.shape[2]):
        some = lines[block]
        own = np.flatnonzero(chosen & (some[0] <= levers.line) & (levers.line <= some[-1]))
        at, column, outwards = np.searchsorted(some, levers.line[own]), levers.column[own], 2 * side[own, None] - 1
        boxes = box[:, some, None].repeat(ends.shape[1], axis=2)
        now = boxes[side[own], at, :1, column]
        boxes[side[own], at, :, column] = np.where((ends[own] - now) * outwards > 0, ends[own], now)
        box[:, some] = boxes[:, np.arange(len(some)), judge(some, *boxes) - 1]


def _corners(answers: Answers, levers: Levers, box: Array) -> tuple[Array, Array]:
    """The lines and codes of the nearest and the farthest corner of each box, and of those that are next to them."""
    cells, lines = (levers.line, levers.column), np.unique(levers.line)
    forwards, (near, far) = (levers.way > 0).astype(np.intp), box.copy()
    near[cells], far[cells] = box[1 - forwards, *cells], box[forwards, *cells]
    line, each = np.concatenate([lines, lines, levers.line, levers.line]), np.arange(len(levers.line))
    beside_near, beside_far = near[levers.line], far[levers.line]
    beside_near[each, levers.column], beside_far[each, levers.column] = far[cells], near[cells]
    ends = np.vstack([near[lines], far[lines], beside_near, beside_far])
    kept = first_of_each(line, ends)
    kept = kept[np.argsort(line[kept], kind="stable")]
    line = line[kept]
    return line, followed(answers.problem.bounds, answers.owner[line], ends[kept])


def _shown(answers: Answers, levers: Levers, box: Array, proved: Array) -> tuple[Array, Array, Array]:
    """The ends as a result gives them, and which are open. None quotes an extreme of the data that few rows hold."""
    bounds, owner, codes = answers.problem.bounds, answers.owner, answers.codes
    constraints, cells, rows = bounds.constraints, (levers.line, levers.column), bounds.rows[owner]
    schema, domain, is_clock = constraints.schema, constraints.domain, constraints.is_clock
    is_open = np.zeros(codes.shape, bool)
    is_open[cells] = levers.opens & (box[(levers.way > 0).astype(np.intp), *cells] == levers.onwards[:, -1])
    is_open[:, is_clock] = is_open[:, is_clock].any(axis=1, keepdims=True)
    listed = differs(rows, codes) & constraints.numeric
    rounded, (low, high), shown = schema.with_rounded_ranges, _with_clocks(answers, slice(None), *box), []
    for way, ends, extreme, public, stated, limit in (
        (-1, low, schema.low, rounded.low, domain.low, bounds.low[owner]),
        (1, high, schema.high, rounded.high, domain.high, bounds.high[owner]),
    ):
        is_stated, opens = np.isfinite(stated), is_open & (way * (codes - rows) > 0)
        is_stated[list(domain.allowed)] = True
        ends = np.where(opens & is_stated & ~is_clock, limit, ends)
        hidden = (opens | (ends == extreme)) & ~is_stated & differs(ends, rows)
        public = np.where(hidden, way * domain.on_grid(np.arange(len(public)), public, -way), np.inf)
        shown.append(np.where(listed, way * np.minimum(way * ends, public).clip(way * codes) + 0.0, np.nan))
    return shown[0], shown[1], is_open & listed & proved[:, None]


def _with_clocks(answers: Answers, line: Array | slice, low: Array, high: Array) -> tuple[Array, Array]:
    """Boxes with the clocks' least and greatest values in place of the wait. A window falls as the wait grows."""
    ends = [
        answers.codes[line],
        *(with_clocks(answers.problem.bounds, answers.owner[line], end) for end in (low, high)),
    ]
    return np.min(ends, axis=0), np.max(ends, axis=0)
