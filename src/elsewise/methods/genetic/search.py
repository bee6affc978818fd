"""The whole search for a batch of rows: the best answer of each, or several distinct ones.

`front` trades diffusion distance against coherence and sparsity. The last two take few values, so it uses the
ε-constraint method: minimise diffusion distance under ever tighter caps on the number of changes, once with coherence
demanded and once without.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.spec import Constraints
from elsewise.core import causes
from elsewise.core.arrays import Array
from elsewise.core.memo import once
from elsewise.core.targets import Range
from elsewise.data.density import Density
from elsewise.methods.genetic.costs import FeatureCosts, Weights
from elsewise.methods.genetic.ensemble import Assess, Ensemble
from elsewise.methods.genetic.enumeration import Spaces
from elsewise.methods.genetic.evolution import Effort, Evolution
from elsewise.methods.genetic.fitness import Fitness
from elsewise.methods.genetic.ice import ice_curves
from elsewise.methods.genetic.likelihood import Demand, Likelihood
from elsewise.methods.genetic.polishing import polish
from elsewise.methods.genetic.population import Population, PreviousAnswers
from elsewise.methods.genetic.unlike_neighbours import unlike_neighbours
from elsewise.methods.objectives import step_sizes
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.reference import Reference
from elsewise.methods.undoing import ask_ahead
from elsewise.models.budget import EvaluationBudget

SUPPORT_QUANTILE = 0.85  # of real rows lie where the data is dense enough to cost nothing
_FINALISTS = 3
_CAPS = 7
_TIGHTENING = 0.7
_MINOR = 0.1  # the share of their weights left to the terms that only keep changes small


class Search:
    """Finds each row's best answer, `first`, as it is made. `guide` traces the ICE curves in place of the ensemble."""

    def __init__(
        self,
        ensemble: Ensemble,
        weights: Weights,
        effort: Effort,
        laws: bool,
        guide: Assess | None = None,
        demand: Demand | None = None,
    ) -> None:
        self.problem = problem = ensemble.problem
        self.effort, self.everyone, self._runs = effort, np.arange(len(problem.rows)), 0
        costs = FeatureCosts(weights, problem.constraints, problem.laws.linked & laws)
        self.curves = ice_curves(problem, guide or ensemble.exact, costs, effort.grid_points)
        self.neighbours = unlike_neighbours(problem, self.curves.base)
        self.spaces = Spaces(problem.bounds, self.curves.starts[:, 1:] - self.curves.starts[:, :-1])
        reference, count = problem.reference, len(problem.rows)
        self.fitness = Fitness(
            problem,
            costs,
            ensemble,
            self.curves,
            _support_limit(reference),
            np.full(count, problem.constraints.max_changes),
            np.full(count, laws and problem.laws.binding),
            likelihood=None if demand is None else Likelihood(problem, costs, demand),
        )
        self._last = self._evolution(self.fitness, None)
        self.first = self._finished(self.fitness, self._last.run(self.everyone, self.spaces, rescue=True))
        if len(self.first.owner) < count and self.fitness.lawful.any():
            self._give_up_laws()

    def again(self, rows: Array, fitness: Fitness, previous: PreviousAnswers | None = None) -> Population:
        """The best valid candidate of each of `rows` that has one, by another fitness or unlike previous answers."""
        self._runs += 1  # only here, so that a row's random numbers do not depend on what its batch needed
        survivors = self._evolution(fitness, previous).run(rows, self.spaces, rescue=False)
        return self._finished(fitness, survivors, previous)

    def distinct(self, n: int) -> Population:
        """Up to `n` answers per row, no two of which change the same features, cheapest first."""
        if n == 1:
            return self.first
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
        if len(self.first.owner) == len(self.everyone):
            return Proposals(answers.owner, answers.codes, repaired=True)
        unanswered, last = ~np.isin(self.everyone, self.first.owner), self._last
        misses, proofs = last.population.take(unanswered[last.population.owner]).best(), {}
        if self.fitness.ensemble.is_stricter or self.fitness.likelihood:
            # A miss that only noise or another model rejects would pass verification, so it is not shown.
            misses = misses.take(~self.problem.assess(misses.owner, misses.codes).valid)
        else:
            proved = np.flatnonzero(unanswered & last.exhausted & ~last.undecided)
            inferred = self.problem.bounds.inferred_limits
            proofs = {row: causes.DATA_LIMITS if inferred(row) else causes.IMPOSSIBLE for row in proved.tolist()}
        population = Population.joined([answers, misses])
        return Proposals(population.owner, population.codes, causes=proofs, repaired=True)

    def sizes(self, population: Population) -> Array:
        return step_sizes(self.problem.constraints, self.problem.rows[population.owner], population.codes)

    def _give_up_laws(self) -> None:
        """Searches again for the rows that have no lawful answer, and from now on without the laws."""
        self.fitness = replace(self.fitness, lawful=np.isin(self.everyone, self.first.owner))
        self._last = self._evolution(self.fitness, None)
        survivors = self._last.run(np.flatnonzero(~self.fitness.lawful), self.spaces, rescue=True)
        self.first = Population.joined([self.first, self._finished(self.fitness, survivors)]).best()

    def _evolution(self, fitness: Fitness, previous: PreviousAnswers | None) -> Evolution:
        return Evolution(fitness, self.curves, self.neighbours, self.effort, previous, self._runs)

    def _finished(self, fitness: Fitness, survivors: Population, previous: PreviousAnswers | None = None) -> Population:
        survivors = survivors.take(survivors.valid)
        guessed = survivors.best()
        if self.effort.prune:
            ask_ahead(self.problem, guessed.owner, guessed.codes, fitness.lawful[guessed.owner])
        best = fitness.with_exact_coherence(guessed)
        if len(misled := best.owner[best.cost > guessed.cost]):  # less coherent than it seemed, so another may win
            finalists = survivors.take(np.isin(survivors.owner, misled)).best(_FINALISTS)
            best = Population.joined([best, fitness.rescored(finalists.owner, finalists.codes, previous)]).best()
        if not self.effort.polish_rounds:
            return best._replace(cost=best.cost - best.surcharge)
        return polish(fitness, best, self.curves.base, self.effort.polish_rounds, self.effort.prune)


@once
def _support_limit(reference: Reference) -> float:
    return float(np.quantile(reference.geometry.own_support, SUPPORT_QUANTILE))


@cache
def warm_up(laws: bool, likely: bool = False) -> None:
    """A toy search, which compiles or loads the kernels so that no time limit pays for that."""
    data, free = np.sort(np.random.default_rng(0).uniform(size=(200, 2))), Constraints()  # sorted, to have a law
    reference = Reference(lambda rows: rows.sum(axis=1), data, constraints=free)
    rows, constraints = data[data.sum(axis=1) < 1][:2], CompiledConstraints(free, reference.schema, reference.codes)
    problem = Problem(reference, constraints, rows, reference.goal(Range(1.2, None), rows), EvaluationBudget())
    effort = Effort(
        grid_points=20, children=8, parents=2, generations=1, patience=1, enumerate_up_to=0, polish_rounds=1
    )
    weights = Weights(diffusion=1, coherence=1, support=1, further=1, needless=1)
    demand = Demand.of(Density(reference.schema, reference.codes), 0.25) if likely else None
    Search(Ensemble(problem), weights, effort, laws, demand=demand)


def front(search: Search, n: int) -> Population:
    """Up to `n` non-dominated answers per row: the cheapest by the search's own objective, then the most unlike."""
    weights, count, found = search.fitness.weights, len(search.everyone), [search.first]
    minor = {name: _MINOR * getattr(weights, name) for name in ("categories", "sparsity", "nearness")}
    for coherence in (100.0 * len(search.problem.constraints.lead), 0.0):
        fitness = search.fitness.reweighted(diffusion=1.0, coherence=coherence, **minor)
        rows = np.sort(search.first.owner)
        for _ in range(_CAPS):
            found.append(search.again(rows, fitness))
            changes = found[-1].per_row(np.count_nonzero(search.sizes(found[-1]), axis=1), count, 0)
            cap = np.minimum(changes - 1, np.ceil(_TIGHTENING * changes))
            fitness, rows = replace(fitness, most_changes=cap), np.flatnonzero(cap > 0)
    fitness = search.fitness.reweighted(coherence=weights.coherence or 1e-9)
    population = Population.joined(found)
    population = fitness.rescored(population.owner, population.codes).best(len(found))
    diffusion = search.problem.geometry.diffusion(population.owner, population.codes)
    losses = np.column_stack(
        [diffusion, population.incoherent.sum(axis=1), np.count_nonzero(search.sizes(population), axis=1)]
    )
    lines = np.split(np.arange(len(population.owner)), np.flatnonzero(np.diff(population.owner)) + 1)
    return population.take(np.concatenate([own[_spread(losses[own], n)] for own in lines]))


def _spread(losses: Array, n: int) -> Array:
    """Positions, in order, of up to `n` non-dominated lines: the first, then always the farthest from those taken."""
    no_worse = (losses[:, None] <= losses[None] + 1e-9).all(axis=2)  # [a, b]: a is no worse than b in anything
    beaten = no_worse & (~no_worse.T | np.tri(len(losses), k=-1, dtype=bool).T)  # of equals, the first stays
    kept = np.flatnonzero(~beaten.any(axis=0))
    if len(kept) <= n:
        return kept
    points, taken = losses[kept] / np.maximum(np.ptp(losses[kept], axis=0), 1e-12), [0]
    while len(taken) < n:
        taken.append(int(np.linalg.norm(points[:, None] - points[taken], axis=2).min(axis=1).argmax()))
    return kept[np.sort(taken)]
