"""The whole search for a batch of rows: several distinct answers, or a front of trade-offs."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.objectives.codice import Weights
from elsewise.objectives.distance import step_sizes
from elsewise.problem import Problem, Proposals
from elsewise.search.genetic.diversity import PreviousAnswers
from elsewise.search.genetic.ensemble import Ensemble
from elsewise.search.genetic.enumeration import space_sizes
from elsewise.search.genetic.evolution import Effort, Evolution
from elsewise.search.genetic.fitness import Fitness
from elsewise.search.genetic.ice import ice_curves
from elsewise.search.genetic.polishing import polish
from elsewise.search.genetic.population import Population
from elsewise.search.genetic.unlike_neighbours import unlike_neighbours

SUPPORT_QUANTILE = 0.85  # of real rows lie where the data is dense enough to cost nothing
_FINALISTS = 3


class Search:
    def __init__(self, problem: Problem, ensemble: Ensemble, weights: Weights, effort: Effort, polished: bool) -> None:
        self.problem, self.effort, self.polished = problem, effort, polished
        self.everyone = np.arange(len(problem.rows))
        self.curves = ice_curves(problem, ensemble.exact, effort.grid_points)
        self.neighbours = unlike_neighbours(problem, self.curves.base)
        self.space_sizes = space_sizes(problem.bounds)
        limit = np.full(len(self.everyone), np.quantile(problem.reference.geometry.own_support, SUPPORT_QUANTILE))
        most = np.full(len(self.everyone), problem.constraints.max_changes)
        self.fitness = Fitness(problem, weights, ensemble.noisy, limit, most)
        self._runs = 0
        first = self._evolution(self.fitness, None)
        survivors = first.run(self.everyone, self.space_sizes, rescue=True)
        self.first = self._finished(self.fitness, survivors, None)
        self.misses = survivors.take(~np.isin(survivors.owner, self.first.owner)).best()
        self.impossible = np.setdiff1d(np.flatnonzero(first.exhausted), self.first.owner)

    def again(self, rows: Array, fitness: Fitness, previous: PreviousAnswers | None = None) -> Population:
        """The best valid candidate of each of `rows` that has one, by another fitness or unlike previous answers."""
        survivors = self._evolution(fitness, previous).run(rows, self.space_sizes, rescue=False)
        return self._finished(fitness, survivors, previous)

    def distinct(self, n: int) -> Population:
        """Up to `n` answers per row, no two of which change the same features, cheapest first."""
        answers, count = [self.first], np.bincount(self.first.owner, minlength=len(self.everyone))
        previous = PreviousAnswers(
            np.zeros((len(count), 0, len(self.problem.constraints.lead))),
            self.first.per_row(self.first.cost, len(count), 0.0),
        )
        previous, rows = previous.with_more(self.first.owner, self.sizes(self.first)), np.sort(self.first.owner)
        for _ in range(2 * (n - 1)):
            rows = rows[count[rows] < n]
            if not len(rows):
                break
            found = self.again(rows, self.fitness, previous)
            repeats = previous.repeats(found.owner, self.sizes(found))  # polishing undid what set it apart
            answers.append(found.take(~repeats))
            count[found.owner[~repeats]] += 1
            previous, rows = previous.with_more(found.owner, self.sizes(found)), np.sort(found.owner)
        return Population.joined(answers).best(n)

    def proposals(self, answers: Population) -> Proposals:
        """The answers, and for each other row its nearest miss."""
        # A miss that only noise or another model rejects would pass verification, so it is not shown.
        misses = self.misses.take(~self.problem.assess(self.misses.owner, self.misses.codes).valid)
        population = Population.joined([answers, misses])
        reasons = dict.fromkeys(
            self.impossible.tolist(), "Impossible: every change that the constraints permit was tried."
        )
        return Proposals(population.owner, population.codes, reasons=reasons, repaired=True)

    def sizes(self, population: Population) -> Array:
        return step_sizes(self.problem.constraints, self.problem.rows[population.owner], population.codes)

    def _evolution(self, fitness: Fitness, previous: PreviousAnswers | None) -> Evolution:
        self._runs += 1
        return Evolution(fitness, self.curves, self.neighbours, self.effort, previous, self._runs)

    def _finished(self, fitness: Fitness, survivors: Population, previous: PreviousAnswers | None) -> Population:
        best = fitness.with_exact_coherence(survivors.take(survivors.valid).best(_FINALISTS)).best()
        if previous is not None:
            best = best._replace(cost=(best.cost - previous.penalty(best.owner, self.sizes(best))).round(11))
        return polish(fitness, best, self.curves.base, self.effort.polish_rounds) if self.polished else best
