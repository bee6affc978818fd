"""Undoes each change that an answer does not need, and shortens the rest."""

from functools import partial

import numpy as np

from elsewise.core.arrays import CELLS_AT_ONCE, Array, differs
from elsewise.search.genetic.fitness import DIGITS, Fitness
from elsewise.search.genetic.population import Population
from elsewise.search.genetic.profile import model_profile
from elsewise.search.genetic.trials import BRACKET, DUST, Outcomes, Polishing, judge_trials, make_trials
from elsewise.search.undoing import ask_ahead, undoable

_TRIALS_PER_CHANGE = 9
_RESHORTENINGS = 2  # after as many undoings; a law may answer a shortening with a new change, so this must end


def polish(fitness: Fitness, best: Population, base: Array, rounds: int, prune: bool) -> Population:
    """`best` has one valid candidate per row, with exact coherence. So has the result, which bears no surcharge.

    With `prune`, any set of changes that the target does not need is undone, whatever that costs.
    """
    best = _shortened(fitness, best, base, rounds, prune)
    problem, lines, turn = fitness.problem, np.arange(len(best.owner) if prune else 0), 0
    while len(lines) and turn < _RESHORTENINGS + base.shape[1]:
        owner = best.owner[lines]
        found = undoable(problem, owner, best.codes[lines], fitness.lawful[owner], fitness.ensemble.accepts)
        if not len(found.line) or not len((fewer := fitness.rescored(owner[found.line], found.codes).best()).owner):
            break
        lines, turn = np.searchsorted(best.owner, fewer.owner), turn + 1
        best.put(lines, _shortened(fitness, fewer, base, rounds if turn <= _RESHORTENINGS else 0, prune))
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
    problem, needless = fitness.problem, float(fitness.weights.needless)
    state, result = _state(fitness, base), Population(*(part.copy() for part in start))
    best, lines, cutoff, turn = start, np.arange(len(start.owner)), np.zeros(len(base)), 0
    while len(lines) and (turn < rounds or not prune):
        trials, genes = make_trials(state, problem.bounds.cells, best.owner, best.codes, best.score, turn < rounds)
        cutoff[best.owner] = best.cost * (1 + needless) - DUST
        line = trials["line"]
        scored, kept = fitness.score(best.owner[line], genes, partial(_known, fitness, best, line), cutoff)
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
