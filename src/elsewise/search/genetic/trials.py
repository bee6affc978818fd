"""The kernels of polishing: which variations of an answer to try next, and what to learn from them."""

from typing import NamedTuple

import numpy as np

from elsewise.constraints.snapping import CellBounds, grid_value, snap_value
from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel

# What is known about shortening one change.
BRACKET = np.dtype(
    [
        ("fails", float),  # the nearest value known not to do
        ("fail_score", float),
        ("works", float),  # the best value of the last round, which went with other changes as they were then
        ("works_cost", float),  # infinite if there was none
    ]
)
# One variation of an answer. `column` is the one that it changes, or -1 for several.
TRIAL = np.dtype((np.record, [(name, np.int64) for name in ("line", "column", "is_undoing")]))
DUST = 5e-11  # costs are rounded, so two that differ by less are equal
_FINE_ENOUGH = 1e-4  # of a change's size
_SHORTENINGS = 7  # one step, the secant's guess, three even points and two jumps
_MOST_COMBINED = 16


class Polishing(NamedTuple):
    base: Array  # (rows, columns): the values that undoing goes back to
    brackets: Array  # (rows, columns)
    numeric: Array
    bundles: Array  # (bundles, columns): columns that can only be undone together
    jump_start: Array  # by column: where its jumps start in the next two
    below: Array
    above: Array


@kernel
def make_trials(
    state: Polishing, cells: CellBounds, owner: Array, codes: Array, score: Array, shorten: bool
) -> tuple[Array, Array]:
    """Each answer with each change undone; with `shorten`, also each number cut short, and past successes joined."""
    size, room = codes.shape[1], 0
    for line in range(len(owner)):
        room += len(state.bundles) + (_SHORTENINGS + 2) * _count_changes(codes[line], state.base[owner[line]])
    trials, genes, values, count = np.empty(room, TRIAL), np.empty((room, size)), np.empty(_SHORTENINGS), 0
    for line in range(len(owner)):
        row, now = owner[line], codes[line]
        base, brackets = state.base[row], state.brackets[row]
        for j in range(size):
            if cells.free[row, j] and now[j] != base[j]:
                found = 0
                if shorten and state.numeric[j]:
                    found = _shorter_values(state, cells, row, j, now[j], score[line], values)
                for turn in range(found + 1):
                    _start(trials, genes, count, line, j, turn == found, now)
                    genes[count, j] = base[j] if turn == found else values[turn]
                    count += 1
        for bundle in range(len(state.bundles)):
            _start(trials, genes, count, line, -1, True, now)
            for j in range(size):
                genes[count, j] = base[j] if state.bundles[bundle, j] else now[j]
            count += _count_changes(genes[count], now) > 1
        for turn in range(_MOST_COMBINED if shorten else 0):  # the best one, the best two, and so on
            best = -1
            for j in range(size):
                if brackets[j].works_cost < (np.inf if best < 0 else brackets[best].works_cost):
                    best = j
            if best < 0:
                break
            _start(trials, genes, count, line, -1, False, genes[count - 1] if turn else now)
            genes[count, best], brackets[best].works_cost = brackets[best].works, np.inf
            count += 1
        for j in range(size):
            brackets[j].works_cost = np.inf
    return trials[:count], genes[:count]


@inner_kernel
def _start(trials: Array, genes: Array, at: int, line: int, column: int, is_undoing: bool, codes: Array) -> None:
    trials[at].line, trials[at].column, trials[at].is_undoing = line, column, is_undoing
    for j in range(len(codes)):
        genes[at, j] = codes[j]


@inner_kernel
def _count_changes(codes: Array, base: Array) -> int:
    count = 0
    for j in range(len(codes)):
        count += abs(codes[j] - base[j]) > 0
    return count


@inner_kernel
def _shorter_values(
    state: Polishing, cells: CellBounds, row: int, column: int, now: float, score: float, values: Array
) -> int:
    """Fills in distinct values between a number and where it is known to fail, and returns how many."""
    bracket, change = state.brackets[row, column], state.base[row, column] - now
    gap = bracket.fails - now
    if not (gap * change > 0 and abs(gap) > _FINE_ENOUGH * abs(change)):
        return 0
    way, count = 1 if gap > 0 else -1, 0
    jump, stop = state.jump_start[column], state.jump_start[column + 1]
    while jump < stop and state.below[jump] < now:
        jump += 1
    for turn in range(_SHORTENINGS):
        rounding = 0
        if turn == 0:
            value, rounding = now + change * _FINE_ENOUGH / 2, way
        elif turn == 1:
            share = 0.999 * score / (score - bracket.fail_score) if bracket.fail_score < 0 < score else 0.1
            value, rounding = now + share * gap, -way
        elif turn < 5:
            value = now + gap * (turn - 1) / 4
        else:  # as far back as it can go without crossing a jump, and with crossing one
            at = jump + turn - 5 if way > 0 else jump - 1 - (turn - 5)
            if not state.jump_start[column] <= at < stop:
                continue
            value, rounding = state.below[at] if way > 0 else state.above[at], -way
        value = snap_value(cells, row, column, grid_value(cells.grid, column, value, rounding))
        is_new = 0 < (value - now) / gap < 1
        for earlier in range(count):
            is_new &= values[earlier] != value
        values[count] = value
        count += is_new
    return count


class Outcomes(NamedTuple):
    """How the trials fared. `place` gives each trial's position in the other arrays, or -1 if it was not scored."""

    place: Array
    codes: Array
    score: Array
    cost: Array  # infinite if it is not valid


@kernel
def judge_trials(
    state: Polishing,
    owner: Array,
    codes: Array,
    score: Array,
    cost: Array,
    trials: Array,
    genes: Array,
    outcomes: Outcomes,
    needless: float,
    shorten: bool,
) -> Array:
    """For each answer, the place of the best trial that beats it, or -1. Narrows the brackets too.

    An answer with a change that can be undone counts as dearer by the share `needless`.
    """
    winners, first = np.empty(len(owner), np.int64), 0
    for line in range(len(owner)):
        now, base, brackets = codes[line], state.base[owner[line]], state.brackets[owner[line]]
        changes, winner, least = _count_changes(now, base), -1, np.inf
        while first < len(trials) and trials[first].line == line:
            trial, place = trials[first], outcomes.place[first]
            is_better = False
            if place >= 0:
                fewer = trial.is_undoing != 0 and _count_changes(outcomes.codes[place], base) < changes
                limit = cost[line] * (1 + needless) if fewer else cost[line] if shorten else 0.0
                is_better = outcomes.cost[place] < limit - DUST
            if is_better and (
                outcomes.cost[place] < least
                or (outcomes.cost[place] == least and outcomes.score[place] > outcomes.score[winner])
            ):
                winner, least = place, outcomes.cost[place]
            if trial.column >= 0:
                bracket, value = brackets[trial.column], genes[first, trial.column]
                if is_better:
                    if outcomes.cost[place] < bracket.works_cost:
                        bracket.works, bracket.works_cost = value, outcomes.cost[place]
                elif abs(value - now[trial.column]) <= abs(bracket.fails - now[trial.column]):
                    bracket.fails, bracket.fail_score = value, outcomes.score[place] if place >= 0 else np.nan
            first += 1
        winners[line] = winner
        for j in range(len(now) if winner >= 0 else 0):
            bracket, new = brackets[j], outcomes.codes[winner, j]
            if new == now[j]:
                bracket.fail_score += outcomes.score[winner] - score[line]
            else:
                bracket.works_cost = np.inf
                if (bracket.fails - new) * (base[j] - new) <= 0:  # the winner lies beyond a value that failed
                    bracket.fails, bracket.fail_score = base[j], np.nan
    return winners
