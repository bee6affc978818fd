"""The search for a few actions that together serve the most rows at the least cost.

Some rows' own nearest answers are the first candidates. The best `k` are chosen, varied, and chosen again, for some
rounds. All this looks at a sample of the rows, so only the checks of the chosen actions grow with their number.
"""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array, first_of_each, memory_blocks
from elsewise.explaining.actions.variation import Variation, applied, cost_of, made_lawful, try_actions
from elsewise.methods.genetic.codice import PRESETS
from elsewise.methods.problem import Problem

SAMPLE_ROWS = 300
_SEED_ROWS = 100  # of the sample get an answer of their own at first; later, as many of those that are left unserved
_ROUNDS = 32
_MOST_RUNS, _ROWS_PER_RUN = 3, 35  # with a compiled copy of the model, which answers many times faster
_PATIENCE = 10  # rounds without a gain that end a run
_REVISIONS, _REVISION_ROUNDS = 3, 8  # each adds rows that the sample's actions left unserved, and searches on
_GROWN = np.array([1.0, 1.4, 2.0, 4.0, 8.0])  # an answer just reaches the target for its own row, and must serve more
# A round tries each chosen action's mutants on a few of its rows, and the most promising of them on every row.
_MUTANTS, _PROBES, _PROMISING = 120, 6, 12
_RESCALED, _MERGED = 3, 2  # further candidates from each chosen action, in each round
_MAKING_UP = np.array([1.0, 1.003, 1.01, 1.02, 1.04, 1.08])
_WORTH_A_CHANGE = 0.02  # of an action's cost: a change that saves less is not worth telling
_KEPT = 600  # of the latest candidates, besides the chosen ones and each row's cheapest
_RESTARTS = 6  # from the best choice with two actions replaced at random, since two may have to change at once


class Assignment(NamedTuple):
    """`action[row]` is the row's cheapest line of `actions` that serves it, or -1."""

    actions: Array
    action: Array
    codes: Array  # each row under its action
    cost: Array


def find_actions(problem: Problem, k: int) -> Assignment:
    """At most `k` actions for the rows of `problem`, the one that serves most rows first."""
    if not len(problem.rows):
        return _assigned(problem, problem.rows, np.zeros((0, 0)))
    rng = np.random.default_rng([problem.reference.seed, k])
    quick = problem.quickest()
    quick = quick if quick.waiting.all() else problem
    sample = rng.permutation(len(problem.rows))[:SAMPLE_ROWS]
    actions = _search(quick.take(sample), k, problem.rows[:0], _ROUNDS, rng)
    costs = _costs(quick, actions)
    for _ in range(_REVISIONS):
        unserved = np.setdiff1d(np.flatnonzero(np.isinf(costs).all(axis=0)), sample)
        if not len(unserved):
            break
        sample = np.concatenate([rng.permutation(unserved)[:_SEED_ROWS], sample])
        revised = _search(quick.take(sample), k, actions, _REVISION_ROUNDS, rng)
        if total_cost(revised_costs := _costs(quick, revised)) < total_cost(costs):
            actions, costs = revised, revised_costs
    return _assigned(problem, actions, costs if quick is problem else _costs(problem, actions))


def closest_values(problem: Problem, actions: Array, rows: Array) -> dict[int, float]:
    """The model's output for each of `rows` under the action that takes it furthest towards the target, or none."""
    if not len(rows):
        return {}
    part, owner = problem.take(rows), np.arange(len(rows))
    actions = np.vstack([np.full(problem.rows.shape[1], np.nan), actions])
    codes, _ = applied(part, owner, actions[try_actions(part, actions).margin.argmax(axis=0)])
    return dict(zip(rows.tolist(), part.assess(owner, codes).value.tolist(), strict=True))


def _search(problem: Problem, k: int, start: Array, rounds: int, rng: np.random.Generator) -> Array:
    if not problem.bounds.free.any():
        return start
    unserved = np.isinf(try_actions(problem, start).cost).all(axis=0)
    owner, answers = _own_answers(problem, np.flatnonzero(unserved)[:_SEED_ROWS])
    variation = Variation(problem, owner, answers, rng)
    first = [variation.scaled(variation.seeds, _GROWN), variation.distinct(variation.singles(_SEED_ROWS))]
    pool = _Pool(problem, k, start, rng)
    pool.add(np.vstack(first))
    # The hardest rows decide what the largest action must be, and few of them are among the first.
    hardest = np.argsort(-pool.costs[pool.chosen].min(axis=0), kind="stable")[: _SEED_ROWS // 4]
    others, their_answers = _own_answers(problem, np.setdiff1d(hardest, owner))
    variation = Variation(problem, np.append(owner, others), np.vstack([answers, their_answers]), rng)
    pool.add(variation.scaled(variation.seeds[len(owner) :], _GROWN))
    # A run soon settles on one way to share the rows out. Others find other ways, whose actions may combine.
    count = 1 if problem.compiled is None or len(start) else min(1 + len(problem.rows) // _ROWS_PER_RUN, _MOST_RUNS)
    runs = [copy(pool) for _ in range(count)]
    for run in runs:
        _improve(problem, run, variation, rounds, rng)
    pool = min(runs, key=lambda run: total_cost(run.costs[run.chosen]))
    if len(runs) > 1:
        pool.add(np.vstack([run.actions[run.chosen] for run in runs]))
        _improve(problem, pool, variation, rounds, rng)
    for _ in range(problem.rows.shape[1]):
        if not pool.simplify(variation):
            break
    return pool.actions[pool.chosen]


class _Pool:
    """The candidates so far, what each does for every row, and the best choice among them."""

    def __init__(self, problem: Problem, k: int, start: Array, rng: np.random.Generator) -> None:
        self._problem, self._k, self._rng = problem, k, rng
        self.actions, self.chosen = start, list(range(len(start)))
        self.costs, self.margins = try_actions(problem, start)

    def add(self, actions: Array) -> None:
        both = np.vstack([self.actions, actions])
        first = first_of_each(np.zeros(len(both)), both)
        new = both[first[first >= len(self.actions)]]
        outcomes = try_actions(self._problem, new)
        self.actions = np.vstack([self.actions, new])
        self.costs, self.margins = np.vstack([self.costs, outcomes.cost]), np.vstack([self.margins, outcomes.margin])
        self.chosen = choose(self.costs, self._k, self.chosen, self._rng)
        kept = np.unique([*range(len(self.actions))[-_KEPT:], *self.chosen, *self.costs.argmin(axis=0)])
        self.actions, self.costs, self.margins = self.actions[kept], self.costs[kept], self.margins[kept]
        self.chosen = np.searchsorted(kept, self.chosen).tolist()

    def simplify(self, variation: Variation) -> bool:
        """Drops one change from each chosen action that does nearly as well without it, and tells whether any did.

        The other amounts may grow a little in its place, so a change that only tips the last row over goes too.
        """
        dropped = False
        for line in self.chosen:
            simpler = variation.scaled(variation.simpler(self.actions[line]), _MAKING_UP)
            others = self.costs[[other for other in self.chosen if other != line]]
            outcomes = try_actions(self._problem, simpler)
            totals = [total_cost(np.vstack([others, own])) for own in outcomes.cost]
            unserved, cost = total_cost(self.costs[self.chosen])
            own_cost = self.costs[line][self.costs[line] < others.min(axis=0, initial=np.inf)].sum()
            if totals and min(totals) <= (unserved, cost + _WORTH_A_CHANGE * own_cost):
                best, dropped = totals.index(min(totals)), True
                self.actions[line], self.costs[line] = simpler[best], outcomes.cost[best]
        return dropped


def _improve(problem: Problem, pool: _Pool, variation: Variation, rounds: int, rng: np.random.Generator) -> None:
    totals = []
    for _ in range(rounds):
        pool.add(variation.distinct(_candidates(problem, pool, variation, rng)))
        totals.append(total_cost(pool.costs[pool.chosen]))
        if totals.count(totals[-1]) > _PATIENCE:
            return


def _candidates(problem: Problem, pool: _Pool, variation: Variation, rng: np.random.Generator) -> Array:
    """One round's new actions."""
    chosen, costs = pool.actions[pool.chosen], pool.costs[pool.chosen]
    cheapest = costs.min(axis=0)
    donors = np.vstack([variation.seeds, chosen.repeat(len(variation.seeds) // (3 * len(chosen)) + 1, axis=0)])
    found = [
        variation.scaled(chosen, np.exp(rng.normal(0, rng.choice([0.05, 0.3]), _RESCALED))),
        variation.merged(chosen.repeat(_MERGED, axis=0), rng.choice(donors, _MERGED * len(chosen))),
    ]
    probes = np.array([_probes(pool.margins[line], pool.costs[line], cheapest, rng) for line in pool.chosen])
    parents = (
        variation.capped(action, np.union1d(rows, np.flatnonzero(cost == cheapest)))
        for action, rows, cost in zip(chosen, probes, costs, strict=True)
    )
    mutants = np.vstack([variation.mutants(parent, donors, _MUTANTS) for parent in parents])
    probes = probes.repeat(_MUTANTS, axis=0)
    mutants[1::2] = variation.rounded(made_lawful(problem, mutants[1::2], probes[1::2]))
    tried = try_actions(problem, mutants, probes).cost
    for own, cost in zip(np.split(mutants, len(chosen)), np.split(tried, len(chosen)), strict=True):
        order = np.lexsort((np.where(np.isinf(cost), 0, cost).sum(axis=1), np.isinf(cost).sum(axis=1)))
        found.append(variation.distinct(own[order])[:_PROMISING])
    return np.vstack(found)


def _probes(margin: Array, cost: Array, cheapest: Array, rng: np.random.Generator) -> Array:
    """The rows that a variation of an action should serve: mostly those of its own that it serves most narrowly."""
    own = np.flatnonzero(np.isfinite(cost) & (cost == cheapest))
    own = own[np.argsort(margin[own], kind="stable")] if len(own) else np.arange(len(cost))
    # Now and then it passes over a few, which a dearer action may take, or reaches for one that it nearly serves.
    probes = own[np.minimum(rng.choice([0, 0, 1, 3]) + np.sort(rng.choice(2 * _PROBES, _PROBES, False)), len(own) - 1)]
    wanting = np.flatnonzero(np.isinf(cost) & (cheapest > cost[own].mean()) | np.isinf(cheapest))
    if len(wanting) and rng.random() < 0.5:
        probes[-1] = rng.choice(wanting[np.argsort(-margin[wanting] - 1e15 * np.isinf(cheapest[wanting]))[:_PROBES]])
    return probes


def _own_answers(problem: Problem, rows: Array) -> tuple[Array, Array]:
    """The nearest answer of each of `rows` that keeps the laws, or else its closest attempt."""
    if not len(rows):
        return rows, problem.rows[rows]
    nearest = replace(PRESETS["nearest"], laws=True)
    nearest.prepare(problem.reference)
    found = nearest.propose(problem.take(rows), 1)
    return rows[found.owner], found.codes


def _costs(problem: Problem, actions: Array) -> Array:
    blocks = memory_blocks(len(problem.rows), 8 * problem.rows.shape[1])
    return np.hstack([try_actions(problem.take(block), actions).cost for block in blocks])


def _assigned(problem: Problem, actions: Array, costs: Array) -> Assignment:
    """Each row under its cheapest action. Actions that serve no row are dropped."""
    served = np.flatnonzero(np.isfinite(costs).any(axis=0))
    action, codes, cost = np.full(len(problem.rows), -1), problem.rows.copy(), np.full(len(problem.rows), np.nan)
    if not len(served):
        return Assignment(actions[:0], action, codes, cost)
    counts = np.bincount(costs[:, served].argmin(axis=0))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    actions, action[served] = actions[order], costs[np.ix_(order, served)].argmin(axis=0)
    for block in memory_blocks(len(served), 8 * codes.shape[1]):
        rows, part = served[block], problem.take(served[block])
        codes[rows] = applied(part, np.arange(len(rows)), actions[action[rows]])[0]
        cost[rows] = cost_of(part, np.arange(len(rows)), codes[rows])
    return Assignment(actions, action, codes, cost)


def total_cost(costs: Array) -> tuple[int, float]:
    """For the (actions, rows) costs of a choice: the rows left unserved, then the others' cost. Less is better."""
    cheapest = costs.min(axis=0, initial=np.inf)
    served = np.isfinite(cheapest)
    return int((~served).sum()), float(cheapest[served].sum())


def choose(costs: Array, k: int, start: list[int], rng: np.random.Generator) -> list[int]:
    """The lines of `costs`, at most `k`, that serve the most rows at the least cost. It is no worse than `start`."""
    finite = np.isfinite(costs)
    # Dearer than serving every row at the highest cost, so that no saving is worth an unserved row.
    table = np.where(finite, costs, 1 + costs[finite].max(initial=0) * costs.shape[1])
    best = _swapped(table, [*start, *[-1] * (k - len(start))])
    for _ in range(_RESTARTS if k > 1 else 0):
        trial = rng.permutation(best).tolist()
        trial[:2] = -1, int(rng.integers(len(table)))
        trial = _swapped(table, trial)
        best = min(best, trial, key=lambda lines: table[lines].min(axis=0).sum())
    return list(dict.fromkeys(best))


def _swapped(table: Array, chosen: list[int]) -> list[int]:
    """Gives each place in turn its best action, until none changes. A place that holds -1 is still empty."""
    unchanged, place = 0, chosen.index(-1) if -1 in chosen else 0
    while unchanged < len(chosen):
        others = [line for at, line in enumerate(chosen) if at != place and line >= 0]
        totals = np.minimum(table, table[others].min(axis=0, initial=np.inf)).sum(axis=1)
        better = chosen[place] < 0 or totals.min() < totals[chosen[place]]
        chosen[place], unchanged = (int(totals.argmin()), 1) if better else (chosen[place], unchanged + 1)
        place = (place + 1) % len(chosen)
    return chosen
