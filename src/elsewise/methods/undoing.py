"""The sets of an answer's changes that can be undone together, and so buy nothing."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from elsewise.constraints.repair import follow_on
from elsewise.core.arrays import Array, differs, first_of_each, memory_blocks
from elsewise.methods.problem import Problem

Accepts = Callable[[Array, Array], Array]  # of (owner, codes)
# Up to this many changes every set is tried, and up to that many every pair. Beyond, the work is linear in the changes.
_EVERY_SET, _EVERY_PAIR = 8, 32
_WAITS_TRIED = 512
_REMEMBERED = 256  # the most candidates of one call whose outputs a problem keeps


class Undoings(NamedTuple):
    line: Array  # the position of the answer that each one varies
    features: Array  # (undoings, features): those that are undone
    codes: Array

    def take(self, which: Array) -> "Undoings":
        return Undoings(*(part[which] for part in self))


def shorter_waits(problem: Problem, owner: Array, codes: Array) -> tuple[Array, Array]:
    """The answers in which a clock has stopped, under shorter waits, shortest first, each with its answer's position.

    Once the clock that sets a wait's cost has stopped, a longer wait costs no more, so no search would shorten it.
    """
    clocks, rows = problem.constraints.clocks, problem.rows[owner]
    if not len(clocks.rising):
        return owner[:0], codes[:0]
    stopped = (codes[:, clocks.rising] == clocks.maxima) & (codes > rows)[:, clocks.rising]
    line = np.flatnonzero(stopped.any(axis=1)).repeat(_WAITS_TRIED)
    shares = np.resize(np.arange(1, _WAITS_TRIED + 1) / (_WAITS_TRIED + 1), len(line))
    shorter = codes[line]
    shorter[:, clocks.positions] = clocks.after(rows[line], shares * clocks.wait(rows, codes)[line])
    distinct = np.sort(first_of_each(line, shorter))
    line, shorter = line[distinct], follow_on(problem.bounds, owner[line[distinct]], shorter[distinct])
    kept = problem.bounds.holds(owner[line], shorter) & differs(shorter, codes[line]).any(axis=1)
    return line[kept], shorter[kept]


def own_changes(problem: Problem, owner: Array, codes: Array) -> Array:
    """(answers, features): the changes that do not merely follow from a formula."""
    constraints = problem.constraints
    return constraints.changed(problem.rows[owner], codes) & ~constraints.is_derived[constraints.lead]


def undone(problem: Problem, owner: Array, codes: Array, features: Array) -> Array:
    """Each answer with the marked features put back, and its derived columns following."""
    columns = features[:, problem.constraints.feature]
    return follow_on(problem.bounds, owner, np.where(columns, problem.rows[owner], codes))


def undoable(problem: Problem, owner: Array, codes: Array, lawful: Array, accepts: Accepts) -> Undoings:
    """The sets without which an answer is still accepted and permitted, and keeps the laws where `lawful` says so."""
    found = [Undoings(owner[:0], np.zeros((0, len(problem.constraints.lead)), bool), codes[:0])]
    line, features = _sets_to_try(problem, owner, codes, lawful)
    for block in memory_blocks(len(line), codes.shape[1]):
        whose = owner[line[block]]
        tried = Undoings(line[block], features[block], undone(problem, whose, codes[line[block]], features[block]))
        works = problem.bounds.holds_once_snapped(whose, tried.codes)
        if lawful.any():
            works &= problem.laws.holds(whose, tried.codes) | ~lawful[tried.line]
        if works.any():
            works[works] = accepts(whose[works], tried.codes[works])
        found.append(tried.take(works))
    return Undoings(*map(np.concatenate, zip(*found, strict=True)))


def ask_ahead(problem: Problem, owner: Array, codes: Array, lawful: Array) -> None:
    """Asks a black box in one call about all that coherence, pruning and verification will ask of a few answers."""
    if problem.compiled is not None or len(owner) > _REMEMBERED:
        return
    line, features = _sets_to_try(problem, owner, codes, lawful)
    without = undone(problem, owner[line], codes[line], features)
    without = without[problem.bounds.holds_once_snapped(owner[line], without)]
    line, feature = np.nonzero(own_changes(problem, owner, codes))
    if len(without) and len(without) + len(line) <= _REMEMBERED:
        alone = np.where(problem.constraints.feature == feature[:, None], codes[line], problem.rows[owner[line]])
        problem.scorer.outputs(np.vstack([alone, without]))


def _sets_to_try(problem: Problem, owner: Array, codes: Array, lawful: Array) -> tuple[Array, Array]:
    changed = own_changes(problem, owner, codes)
    counts = changed.sum(axis=1)
    lines, sets = [owner[:0]], [changed[:0]]
    for count in np.unique(counts[counts > 1]).tolist():
        line, patterns = np.flatnonzero(counts == count), _patterns(count)
        features = np.zeros((len(line) * len(patterns), changed.shape[1]), bool)
        features[changed[line].repeat(len(patterns), axis=0)] = np.tile(patterns.ravel(), len(line))
        lines.append(line.repeat(len(patterns)))
        sets.append(features)
    line, feature = np.nonzero(changed & (lawful & (counts > _EVERY_SET))[:, None])
    if len(line):
        features = _with_what_laws_tie(
            problem, owner[line], codes[line], np.arange(changed.shape[1]) == feature[:, None]
        )
        several = features.sum(axis=1) > 1
        lines.append(line[several])
        sets.append(features[several])
    return np.concatenate(lines), np.concatenate(sets)


@cache
def _patterns(count: int) -> Array:
    """(sets, count). To undo every change gives the row itself, which misses its target."""
    if count <= _EVERY_SET:
        return (np.arange(1, 2**count - 1)[:, None] >> np.arange(count)) % 2 == 1
    single = np.eye(count, dtype=bool)
    first, second = np.triu_indices(count) if count <= _EVERY_PAIR else np.diag_indices(count)
    return single[first] | single[second]


def _with_what_laws_tie(problem: Problem, owner: Array, codes: Array, features: Array) -> Array:
    """Grows each set by the other changes in any law that undoing it breaks, until there are none."""
    changed, growing = own_changes(problem, owner, codes), np.arange(len(owner))
    while len(growing):
        without = undone(problem, owner[growing], codes[growing], features[growing])
        tied = problem.constraints.per_feature(problem.laws.broken_columns(owner[growing], without))
        more = tied & changed[growing] & ~features[growing]
        features[growing] |= more
        growing = growing[more.any(axis=1)]
    return features
