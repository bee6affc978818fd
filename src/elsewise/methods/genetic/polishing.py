"""Undoes each change that an answer does not need, and shortens the rest."""

from functools import partial
from typing import NamedTuple

import numpy as np

from elsewise.constraints.snapping import CellBounds, grid_value, snap_value
from elsewise.core.arrays import CELLS_AT_ONCE, Array, differs
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.methods.genetic.fitness import DIGITS, Fitness
from elsewise.methods.genetic.population import Population
from elsewise.methods.genetic.profile import model_profile
from elsewise.methods.undoing import ask_ahead, shorter_waits, undoable

_TRIALS_PER_CHANGE = 9
_RESHORTENINGS = 2  # after as many undoings; a law may answer a shortening with a new change, so this must end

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


def polish(fitness: Fitness, best: Population, base: Array, rounds: int, prune: bool) -> Population:
    """`best` has one valid candidate per row, with exact coherence. So has the result, which bears no surcharge.

    With `prune`, any set of changes that the target does not need is undone, whatever that costs.
    """
    best = _shortened(fitness, best, base, rounds, prune)
    problem, lines, turn = fitness.problem, np.arange(len(best.owner) if prune else 0), 0
    while len(lines) and turn < _RESHORTENINGS + base.shape[1]:
        owner = best.owner[lines]
        found = undoable(problem, owner, best.codes[lines], fitness.lawful[owner], fitness.ensemble.accepts)
        found = found.take(~fitness.loses_likelihood(best.codes[lines[found.line]], found.codes))
        if not len(found.line) or not len((fewer := fitness.rescored(owner[found.line], found.codes).best()).owner):
            break
        lines, turn = np.searchsorted(best.owner, fewer.owner), turn + 1
        best.put(lines, _shortened(fitness, fewer, base, rounds if turn <= _RESHORTENINGS else 0, prune))
    line, shorter = shorter_waits(problem, best.owner, best.codes)
    if len(line):
        sooner = fitness.rescored(best.owner[line], shorter)
        sooner = sooner._replace(cost=sooner.cost - sooner.surcharge, surcharge=np.zeros(len(sooner.owner)))
        sooner = sooner.take(np.unique(sooner.owner, return_index=True)[1])
        best.put(np.searchsorted(best.owner, sooner.owner), sooner)
    return best


def _shortened(fitness: Fitness, best: Population, base: Array, rounds: int, prune: bool) -> Population:
    changes = differs(best.codes, base[best.owner]).sum()
    if len(best.owner) > 1 and changes * _TRIALS_PER_CHANGE * base.shape[1] > CELLS_AT_ONCE:
        halves = slice(len(best.owner) // 2), slice(len(best.owner) // 2, None)
        return Population.joined(_shortened(fitness, best.take(half), base, rounds, prune) for half in halves)
    best = best._replace(cost=(best.cost - best.surcharge).round(DIGITS), surcharge=np.zeros(len(best.owner)))
    fitness = fitness.for_polishing(best)
    # A shortened change is nearly always still coherent. Checking that once, at the end, saves a call per round.
    hopeful = _descend(fitness, best, base, rounds, prune, careful=False)
    if prune:
        ask_ahead(fitness.problem, hopeful.owner, hopeful.codes, fitness.lawful[hopeful.owner])
    moved = np.flatnonzero(differs(hopeful.codes, best.codes).any(axis=1))
    if not len(moved) or not fitness.weights.coherence:
        return hopeful
    checked = fitness.with_exact_coherence(hopeful.take(moved))
    hopeful.put(moved, checked)
    misled = moved[checked.incoherent.sum(axis=1) > best.incoherent[moved].sum(axis=1)]
    if len(misled):
        hopeful.put(misled, _descend(fitness, best.take(misled), base, rounds, prune, careful=True))
    return hopeful


def _descend(fitness: Fitness, start: Population, base: Array, rounds: int, prune: bool, careful: bool) -> Population:
    """`start`, line by line, once no trial beats it. After `rounds` only undoing goes on, unless pruning follows."""
    # A change that the model can do without may be there for likelihood, so then undoing it must pay for itself.
    problem, needless = fitness.problem, 0.0 if fitness.likelihood else float(fitness.weights.needless)
    state, result = _state(fitness, base), Population(*(part.copy() for part in start))
    best, lines, turn = start, np.arange(len(start.owner)), 0
    while len(lines) and (turn < rounds or not prune):
        trials, genes = make_trials(state, problem.bounds.cells, best.owner, best.codes, best.score, turn < rounds)
        line = trials["line"]
        limit = best.cost[line] * (1 + needless * trials["is_undoing"]) - DUST
        scored, kept = fitness.score(best.owner[line], genes, partial(_known, fitness, best, line), limit)
        if careful:
            valid = np.flatnonzero(scored.valid)
            scored.put(valid, fitness.with_exact_coherence(scored.take(valid)))
        place = np.full(len(line), -1)
        place[kept] = np.arange(len(kept))
        outcomes = Outcomes(place, scored.codes, scored.score, np.where(scored.valid, scored.cost, np.inf))
        winners = judge_trials(
            state, best.owner, best.codes, best.score, best.cost, trials, genes, outcomes, needless, turn < rounds
        )
        best, lines, turn = scored.take(winners[winners >= 0]), lines[winners >= 0], turn + 1
        result.put(lines, best)
    return result


def _state(fitness: Fitness, base: Array) -> Polishing:
    constraints, profile = fitness.problem.constraints, model_profile(fitness.problem.reference)
    brackets = np.empty(base.shape, BRACKET)
    brackets["fails"], brackets["fail_score"], brackets["works_cost"] = base, np.nan, np.inf
    together = [*(group.columns for group in constraints.groups), *map(np.array, constraints.follows)]
    bundles = np.zeros((len(together), base.shape[1]), bool)
    for bundle, columns in zip(bundles, together, strict=True):
        bundle[columns] = True
    return Polishing(base, brackets, constraints.numeric, bundles, profile.jump_start, profile.below, profile.above)


def _known(
    fitness: Fitness, best: Population, line: Array, owner: Array, genes: Array, codes: Array
) -> tuple[Array, Array]:
    """A change's coherence does not depend on the others, so it is known wherever the trial leaves it alone.

    No change is suspected of being needless, since each is undone by a trial of its own.
    """
    untouched = ~fitness.problem.constraints.changed(best.codes[line], codes)
    return best.incoherent[line] & untouched, np.full(len(owner), -1)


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
