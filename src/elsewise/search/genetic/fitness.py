"""Scores candidates, from the cheap terms to the dear, dropping each as soon as it cannot win."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from elsewise.constraints.repair import repair_dependencies
from elsewise.core.arrays import Array
from elsewise.models.goal import Predictions
from elsewise.objectives.codice import FeatureCosts, Weights
from elsewise.objectives.coherence import effects
from elsewise.problem import Problem
from elsewise.search.genetic.diversity import PreviousAnswers
from elsewise.search.genetic.ensemble import Ensemble
from elsewise.search.genetic.population import Population
from elsewise.search.genetic.probes import Probes, probes_of

# Of (owner, genes, codes): which features of each candidate seem incoherent, and its least useful column or -1.
Guess = Callable[[Array, Array, Array], tuple[Array, Array]]
DIGITS = 11  # costs are ranked rounded, so that their last bits decide nothing
_ONE_CALL = 100  # for up to this many candidates, probing them all costs less than a second call of a black box


@dataclass(frozen=True)
class Fitness:
    problem: Problem
    costs: FeatureCosts
    ensemble: Ensemble
    support_limit: float  # the sparseness that costs nothing
    most_changes: Array  # per row
    lawful: Array  # per row: its candidates must keep the laws of the data

    @property
    def weights(self) -> Weights:
        return self.costs.weights

    def reweighted(self, **weights: float) -> "Fitness":
        return replace(self, costs=FeatureCosts(replace(self.weights, **weights), self.problem.constraints))

    def score(
        self, owner: Array, genes: Array, cutoff: Array, guess: Guess, previous: PreviousAnswers | None = None
    ) -> tuple[Population, Array]:
        """The snapped candidates that obey the constraints and may cost less than their row's `cutoff`.

        Also their positions among those given.
        """
        problem, costs, weights = self.problem, self.costs, self.weights
        problem.budget.check_time()
        codes = self._repaired(owner, genes)
        cost, sizes = costs.of(problem.rows[owner], codes)
        wrong, weakest = guess(owner, genes, codes)
        if weights.coherence:
            cost += costs.incoherence * wrong.sum(axis=1)
        surcharge = np.zeros(len(owner)) if previous is None else previous.penalty(owner, sizes)
        limit = cutoff[owner] - np.where(np.isinf(surcharge), 0, surcharge)
        affordable = (cost < limit) & np.isfinite(surcharge) & ((sizes > 0).sum(axis=1) <= self.most_changes[owner])
        kept = np.flatnonzero(affordable)
        kept = kept[self._permitted(owner[kept], codes[kept])]
        owner, codes, cost, limit, weakest = owner[kept], codes[kept], cost[kept], limit[kept], weakest[kept]

        predictions, probed = self._assessed(owner, codes, weakest)
        contenders = np.flatnonzero(predictions.valid)
        if weights.diffusion and len(contenders):
            factor = weights.diffusion * costs.diffusion_factor(sizes[kept[contenders]])
            cost[contenders] += factor * problem.geometry.diffusion(owner[contenders], codes[contenders])
            contenders = contenders[cost[contenders] < limit[contenders]]
        if weights.support and len(contenders):
            excess = problem.geometry.support(owner[contenders], codes[contenders]) - self.support_limit
            cost[contenders] += weights.support * np.maximum(excess, 0)
            contenders = contenders[cost[contenders] < limit[contenders]]
        predictions = self.ensemble.with_extra_test(owner, codes, predictions, contenders)
        contenders, surcharge = contenders[predictions.valid[contenders]], surcharge[kept]
        if (weights.further or weights.needless) and len(contenders):
            if probed is None:
                probes = probes_of(problem, weights, contenders, owner, codes, weakest)
                probed = probes, self.ensemble.noisy(owner[probes.line], probes.codes)
            fragile, needless = self._flaws(owner, contenders, *probed)
            cost *= 1 + weights.further * fragile
            surcharge += weights.needless * needless * cost
        _, score, miss, valid = predictions
        cost = (cost + surcharge).round(DIGITS)
        return Population(owner, genes[kept], codes, score, miss, valid, cost, surcharge, wrong[kept]), kept

    def with_exact_coherence(self, population: Population) -> Population:
        """The population with each guess at coherence replaced by the model's answer."""
        problem, owner = self.problem, population.owner
        if not self.weights.coherence or not len(owner):
            return population
        wrong = (
            effects(problem.constraints, problem.goal, problem.rows, owner, population.codes, problem.outputs).sign < 0
        )
        correction = self.costs.incoherence * (wrong.sum(axis=1) - population.incoherent.sum(axis=1))
        return population._replace(cost=(population.cost + correction).round(DIGITS), incoherent=wrong)

    def _repaired(self, owner: Array, genes: Array) -> Array:
        codes = repair_dependencies(self.problem.bounds, owner, genes)
        if not self.lawful.any():
            return codes
        mended = self.problem.laws.repair(owner, codes)
        return mended if self.lawful.all() else np.where(self.lawful[owner, None], mended, codes)

    def _permitted(self, owner: Array, codes: Array) -> Array:
        permitted = self.problem.bounds.holds_once_snapped(owner, codes)
        if self.lawful.any():
            return permitted & (self.problem.laws.holds(owner, codes) | ~self.lawful[owner])
        return permitted

    def _assessed(
        self, owner: Array, codes: Array, weakest: Array
    ) -> tuple[Predictions, tuple[Probes, Predictions] | None]:
        """What the model makes of the candidates, and of their probes if it pays to ask in the same call."""
        problem, weights, count = self.problem, self.weights, len(owner)
        if problem.compiled is not None or count > _ONE_CALL or not (weights.further or weights.needless):
            return self.ensemble.noisy(owner, codes), None
        probes = probes_of(problem, weights, np.arange(count), owner, codes, weakest)
        both = self.ensemble.noisy(np.concatenate([owner, owner[probes.line]]), np.concatenate([codes, probes.codes]))
        own, probed = (Predictions(*(part[half] for part in both)) for half in (slice(count), slice(count, None)))
        return own, (probes, probed)

    def _flaws(self, owner: Array, contenders: Array, probes: Probes, predictions: Predictions) -> tuple[Array, Array]:
        """`Probes.flaws`, for the contenders only, so that it does not matter whether the others were probed."""
        contends = np.zeros(len(owner), bool)
        contends[contenders] = True
        undoings = np.flatnonzero(probes.is_undoing & predictions.valid & contends[probes.line])
        predictions = self.ensemble.with_extra_test(owner[probes.line], probes.codes, predictions, undoings)
        fragile, needless = probes.flaws(predictions, len(owner))
        return fragile & contends, needless & contends
