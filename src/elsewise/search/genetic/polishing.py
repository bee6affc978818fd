"""Undoes each change that an answer does not need, and shortens the rest."""

from collections.abc import Callable
from functools import partial

import numpy as np

from elsewise.core.arrays import CELLS_AT_ONCE, Array, best_per_owner, differs, rank_within
from elsewise.search.genetic.fitness import Fitness
from elsewise.search.genetic.population import Population

_SHARES = np.array([0.25, 0.5, 0.75])  # of the way from a number back to where it is known to fail
_FINE_ENOUGH = 1e-4  # of a change's size
_DUST = 5e-11  # costs are rounded, so two that differ by less are equal
_UNDO, _COMBINED = -1, -2  # trials that shorten no single column


def polish(fitness: Fitness, best: Population, base: Array, rounds: int) -> Population:
    """`best` has one valid candidate per row, with exact coherence. So has the result."""
    changes = differs(best.codes, base[best.owner]).sum()
    if len(best.owner) > 1 and changes * (len(_SHARES) + 3) * base.shape[1] > CELLS_AT_ONCE:
        halves = slice(len(best.owner) // 2), slice(len(best.owner) // 2, None)
        return Population.joined(polish(fitness, best.take(half), base, rounds) for half in halves)
    # A shortened change is nearly always still coherent. Checking that once, at the end, saves a call per round.
    hopeful = _descend(fitness, best, base, rounds, lambda population: population)
    moved = hopeful.cost < best.per_row(best.cost, len(base), np.nan)[hopeful.owner]
    checked = fitness.with_exact_coherence(hopeful.take(moved))
    misled = checked.cost > hopeful.cost[moved] + _DUST
    careful = _descend(
        fitness, best.take(np.isin(best.owner, checked.owner[misled])), base, rounds, fitness.with_exact_coherence
    )
    return Population.joined([hopeful.take(~moved), checked.take(~misled), careful])


def _descend(
    fitness: Fitness, best: Population, base: Array, rounds: int, checked: Callable[[Population], Population]
) -> Population:
    """After `rounds` only undoing goes on, and a row ends on a round in which no undoing helped."""
    count, width = base.shape
    fails, fail_score = base.copy(), np.full(base.shape, np.nan)  # per cell, the nearest value known not to do
    done, runners_up, turn = [best.take(slice(0))], best.take(slice(0)), 0
    while len(best.owner):
        current, cutoff = best.per_row(best.codes, count, np.nan), best.per_row(best.cost - _DUST, count, -np.inf)
        trials = [_undoings(fitness, best, base)]
        if turn < rounds:
            trials += [_shortenings(fitness, best, base, fails, fail_score), _combinations(best, runners_up)]
        owner, column, genes = map(np.concatenate, zip(*trials, strict=True))
        known = partial(_known_incoherent, fitness, current, best.per_row(best.incoherent, count, False))
        scored, kept = fitness.score(owner, genes, cutoff, known)
        better = np.flatnonzero(scored.valid & (scored.cost < cutoff[scored.owner]))

        score = np.full(len(owner), np.nan)
        score[kept] = scored.score
        failed = np.setdiff1d(np.flatnonzero(column >= 0), kept[better])
        _note_failures(fails, fail_score, current, owner[failed], column[failed], genes[failed], score[failed])

        is_undoing = column[kept[better]] == _UNDO
        undone, shorter = better[is_undoing], better[~is_undoing]
        cell = scored.owner[shorter] * (width - _COMBINED) + column[kept[shorter]]
        shorter = shorter[best_per_owner(cell, scored.cost[shorter])]
        leading = shorter[best_per_owner(scored.owner[shorter], scored.cost[shorter], count=2)]
        winners = checked(scored.take(np.append(undone, leading))).best()
        winners = winners.take(winners.cost < cutoff[winners.owner])

        runners_up = scored.take(np.append(undone, shorter))
        runners_up = runners_up._replace(genes=current[runners_up.owner])
        fail_score[winners.owner] += (winners.score - best.per_row(best.score, count, 0.0)[winners.owner])[:, None]
        done.append(best.take(~np.isin(best.owner, winners.owner)))
        best, turn = winners, turn + 1
    return Population.joined(done)


def _known_incoherent(fitness: Fitness, current: Array, incoherent: Array, owner: Array, codes: Array) -> Array:
    """A change's coherence does not depend on the others, so it is known wherever the trial leaves it alone."""
    return incoherent[owner] & ~fitness.problem.constraints.changed(current[owner], codes)


def _undoings(fitness: Fitness, best: Population, base: Array) -> tuple[Array, Array, Array]:
    """Each changed column put back; then each group, and each follower with its leader."""
    constraints, own = fitness.problem.constraints, base[best.owner]
    changed = differs(best.codes, own) & ~constraints.is_derived
    line, column = np.nonzero(changed)
    lines, undone = [line], [np.arange(base.shape[1]) == column[:, None]]
    for columns in (
        *(group.columns for group in constraints.groups),
        *(np.array(pair) for pair in constraints.follows),
    ):
        lines.append(np.flatnonzero(changed[:, columns].sum(axis=1) > 1))
        undone.append(np.tile(np.isin(np.arange(base.shape[1]), columns), (len(lines[-1]), 1)))
    line = np.concatenate(lines)
    return best.owner[line], np.full(len(line), _UNDO), np.where(np.vstack(undone), own[line], best.codes[line])


def _shortenings(
    fitness: Fitness, best: Population, base: Array, fails: Array, fail_score: Array
) -> tuple[Array, Array, Array]:
    """For each changed number: one step back, a few points towards where it fails, and the secant's guess."""
    problem, gap = fitness.problem, fails[best.owner] - best.codes
    change = base[best.owner] - best.codes
    is_open = (gap * change > 0) & (np.abs(gap) > _FINE_ENOUGH * np.abs(change))
    line, column = np.nonzero(is_open & problem.constraints.numeric & ~problem.constraints.is_derived)
    owner, now, gap, score = best.owner[line], best.codes[line, column], gap[line, column], best.score[line]
    beyond = fail_score[owner, column]
    secant = np.where((beyond < 0) & (score > 0), 0.999 * score / np.maximum(score - beyond, 1e-300), 0.1)
    first_step = np.maximum(np.abs(change[line, column]) * _FINE_ENOUGH / 2, np.abs(np.spacing(now))) / np.abs(gap)
    shares = np.column_stack([first_step, secant, np.tile(_SHARES, (len(line), 1))])
    ways = np.sign(gap)[:, None] * np.array([1, -1, 0, 0, 0])
    values = problem.constraints.domain.on_grid(column[:, None], now[:, None] + shares * gap[:, None], ways)
    values = problem.bounds.snap_cells(owner.repeat(5), column.repeat(5), values.ravel()).reshape(values.shape)
    values.sort(axis=1)
    progress = (values - now[:, None]) / gap[:, None]
    cell, trial = np.nonzero((progress > 0) & (progress < 1) & (np.diff(values, prepend=np.nan) != 0))
    genes = best.codes[line[cell]]
    genes[np.arange(len(cell)), column[cell]] = values[cell, trial]
    return owner[cell], column[cell], genes


def _combinations(best: Population, runners_up: Population) -> tuple[Array, Array, Array]:
    """The last round's successes, which `runners_up.genes` were before, applied together: the best two, three, ..."""
    runners_up = runners_up.take(np.isin(runners_up.owner, best.owner)).best(16)
    order = np.argsort(best.owner)
    line, place = order[np.searchsorted(best.owner, runners_up.owner, sorter=order)], rank_within(runners_up.owner)
    genes, running = runners_up.codes.copy(), best.codes.copy()
    for depth in range(place.max(initial=-1) + 1):
        at = np.flatnonzero(place == depth)
        untouched = ~differs(running[line[at]], runners_up.genes[at])
        running[line[at]] = genes[at] = np.where(untouched, runners_up.codes[at], running[line[at]])
    new = differs(genes, best.codes[line]).any(axis=1)
    return runners_up.owner[new], np.full(new.sum(), _COMBINED), genes[new]


def _note_failures(
    fails: Array, fail_score: Array, current: Array, owner: Array, column: Array, genes: Array, score: Array
) -> None:
    """Narrows each cell's bracket to its nearest failure."""
    value = genes[np.arange(len(owner)), column]
    nearest = best_per_owner(owner * current.shape[1] + column, np.abs(value - current[owner, column]))
    cells = owner[nearest], column[nearest]
    fails[cells], fail_score[cells] = value[nearest], score[nearest]
