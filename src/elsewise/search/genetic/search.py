"""The whole search for a batch of rows: several distinct answers, or a front of trade-offs."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.objectives.codice import Weights
from elsewise.objectives.distance import step_sizes
from elsewise.problem import Problem, Proposals
from elsewise.search.genetic.donors import donors
from elsewise.search.genetic.enumeration import space_sizes
from elsewise.search.genetic.evolution import Effort, Evolution
from elsewise.search.genetic.judge import Judge
from elsewise.search.genetic.polishing import polish
from elsewise.search.genetic.pool import Pool
from elsewise.search.genetic.robust import Panel
from elsewise.search.genetic.sweep import sweep
from elsewise.search.genetic.variety import Earlier

SUPPORT_QUANTILE = 0.85  # of real rows lie where the data is dense enough to cost nothing
_FINALISTS = 3


class Search:
    def __init__(self, problem: Problem, panel: Panel, weights: Weights, effort: Effort, polished: bool) -> None:
        self.problem, self.effort, self.polished = problem, effort, polished
        self.everyone = np.arange(len(problem.rows))
        self.sweep = sweep(problem, panel.exact, effort.stations)
        self.donors = donors(problem, self.sweep.base)
        self.space_sizes = space_sizes(problem.bounds)
        limit = np.full(len(self.everyone), np.quantile(problem.reference.geometry.own_support, SUPPORT_QUANTILE))
        most = np.full(len(self.everyone), problem.constraints.max_changes)
        self.judge = Judge(problem, weights, panel.noisy, limit, most)
        self._runs = 0
        first = self._evolution(self.judge, None)
        survivors = first.run(self.everyone, self.space_sizes, rescue=True)
        self.first = self._finished(self.judge, survivors, None)
        self.misses = survivors.take(~np.isin(survivors.owner, self.first.owner)).best()
        self.impossible = np.setdiff1d(np.flatnonzero(first.exhausted), self.first.owner)

    def again(self, rows: Array, judge: Judge, earlier: Earlier | None = None) -> Pool:
        """The best valid candidate of each of `rows` that has one, by another judge or unlike earlier answers."""
        survivors = self._evolution(judge, earlier).run(rows, self.space_sizes, rescue=False)
        return self._finished(judge, survivors, earlier)

    def distinct(self, n: int) -> Pool:
        """Up to `n` answers per row, no two of which change the same features, cheapest first."""
        answers, count = [self.first], np.bincount(self.first.owner, minlength=len(self.everyone))
        earlier = Earlier(
            np.zeros((len(count), 0, len(self.problem.constraints.lead))),
            self.first.per_row(self.first.cost, len(count), 0.0),
        )
        earlier, rows = earlier.with_more(self.first.owner, self.sizes(self.first)), np.sort(self.first.owner)
        for _ in range(2 * (n - 1)):
            rows = rows[count[rows] < n]
            if not len(rows):
                break
            found = self.again(rows, self.judge, earlier)
            repeats = earlier.repeats(found.owner, self.sizes(found))  # polishing undid what set it apart
            answers.append(found.take(~repeats))
            count[found.owner[~repeats]] += 1
            earlier, rows = earlier.with_more(found.owner, self.sizes(found)), np.sort(found.owner)
        return Pool.joined(answers).best(n)

    def proposals(self, answers: Pool) -> Proposals:
        """The answers, and for each other row its nearest miss."""
        # A miss that only noise or another model rejects would pass verification, so it is not shown.
        misses = self.misses.take(~self.problem.assess(self.misses.owner, self.misses.codes).valid)
        pool = Pool.joined([answers, misses])
        reasons = dict.fromkeys(
            self.impossible.tolist(), "Impossible: every change that the constraints permit was tried."
        )
        return Proposals(pool.owner, pool.codes, reasons=reasons, repaired=True)

    def sizes(self, pool: Pool) -> Array:
        return step_sizes(self.problem.constraints, self.problem.rows[pool.owner], pool.codes)

    def _evolution(self, judge: Judge, earlier: Earlier | None) -> Evolution:
        self._runs += 1
        return Evolution(judge, self.sweep, self.donors, self.effort, earlier, self._runs)

    def _finished(self, judge: Judge, survivors: Pool, earlier: Earlier | None) -> Pool:
        best = judge.with_exact_coherence(survivors.take(survivors.valid).best(_FINALISTS)).best()
        if earlier is not None:
            best = best._replace(cost=(best.cost - earlier.penalty(best.owner, self.sizes(best))).round(11))
        return polish(judge, best, self.sweep.base, self.effort.polish_rounds) if self.polished else best
