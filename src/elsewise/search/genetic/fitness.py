"""Scores candidates, from the cheap terms to the dear, dropping each as soon as it cannot win."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elsewise.constraints.repair import repair_dependencies
from elsewise.core.arrays import Array
from elsewise.models.goal import Predictions
from elsewise.objectives.codice import FeatureCosts, Weights
from elsewise.objectives.coherence import effects
from elsewise.problem import Problem
from elsewise.search.genetic.diversity import PreviousAnswers
from elsewise.search.genetic.population import Population

Assess = Callable[[Array, Array], Predictions]
_DIGITS = 11  # costs are ranked rounded, so that their last bits decide nothing


@dataclass(frozen=True)
class Fitness:
    problem: Problem
    weights: Weights
    assess: Assess
    support_limit: Array  # per row: the sparseness that costs nothing
    most_changes: Array  # per row

    @cached_property
    def costs(self) -> FeatureCosts:
        return FeatureCosts(self.weights, self.problem.constraints)

    def score(
        self,
        owner: Array,
        genes: Array,
        cutoff: Array,
        incoherent: Callable[[Array, Array], Array],
        previous: PreviousAnswers | None = None,
    ) -> tuple[Population, Array]:
        """The snapped candidates that obey the constraints and may cost less than their row's `cutoff`.

        Also their positions among those given. `incoherent` guesses which of a candidate's features are.
        """
        problem, costs, weights = self.problem, self.costs, self.weights
        problem.budget.check_time()
        codes = repair_dependencies(problem.bounds, owner, genes)
        cost, sizes = costs.of(problem.rows[owner], codes)
        wrong = incoherent(owner, codes) if weights.coherence else np.zeros(sizes.shape, bool)
        cost += costs.incoherence * wrong.sum(axis=1)
        if previous is not None:
            cost += previous.penalty(owner, sizes)
        kept = np.flatnonzero((cost < cutoff[owner]) & (np.count_nonzero(sizes, axis=1) <= self.most_changes[owner]))
        kept = kept[problem.bounds.holds_once_snapped(owner[kept], codes[kept])]
        owner, codes, cost = owner[kept], codes[kept], cost[kept]
        predictions = self.assess(owner, codes)
        if weights.diffusion:
            on = np.flatnonzero(predictions.valid)
            factor = weights.diffusion * costs.diffusion_factor(sizes[kept[on]])
            cost[on] += factor * problem.geometry.diffusion(owner[on], codes[on])
        if weights.support:
            on = np.flatnonzero(predictions.valid & (cost < cutoff[owner]))
            excess = problem.geometry.support(owner[on], codes[on]) - self.support_limit[owner[on]]
            cost[on] += weights.support * np.maximum(excess, 0)
        population = Population(
            owner,
            genes[kept],
            codes,
            predictions.score,
            predictions.miss,
            predictions.valid,
            cost.round(_DIGITS),
            wrong[kept],
        )
        return population, kept

    def with_exact_coherence(self, population: Population) -> Population:
        """The population with each guess at coherence replaced by the model's answer."""
        problem = self.problem
        if not self.weights.coherence or not len(population.owner):
            return population
        wrong = (
            effects(
                problem.constraints, problem.goal, problem.rows, population.owner, population.codes, problem.outputs
            ).sign
            < 0
        )
        correction = self.costs.incoherence * (wrong.sum(axis=1) - population.incoherent.sum(axis=1))
        return population._replace(cost=(population.cost + correction).round(_DIGITS), incoherent=wrong)
