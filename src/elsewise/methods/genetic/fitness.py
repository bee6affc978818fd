"""Scores candidates, from the cheap terms to the dear, dropping each as soon as it cannot win."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from elsewise.constraints.repair import repair_dependencies
from elsewise.core.arrays import Array
from elsewise.methods.genetic.costs import FeatureCosts, Weights
from elsewise.methods.genetic.ensemble import Ensemble
from elsewise.methods.genetic.ice import IceCurves
from elsewise.methods.genetic.likelihood import Likelihood
from elsewise.methods.genetic.population import Population, PreviousAnswers
from elsewise.methods.genetic.probes import UNDOING, Probes, probes_of
from elsewise.methods.objectives import effects, step_sizes
from elsewise.methods.problem import Problem
from elsewise.models.goal import Predictions

# Of (owner, genes, codes): which features of each candidate seem incoherent, and its least useful column or -1.
Guess = Callable[[Array, Array, Array], tuple[Array, Array]]
DIGITS = 11  # costs are ranked rounded, so that their last bits decide nothing
_ONE_CALL = 100  # for up to this many candidates, probing them all costs less than a second call of a black box


@dataclass(frozen=True)
class Fitness:
    problem: Problem
    costs: FeatureCosts
    ensemble: Ensemble
    curves: IceCurves
    support_limit: float  # the sparseness that costs nothing
    most_changes: Array  # per row
    lawful: Array  # per row: its candidates must keep the laws of the data
    held_geometry: Array | None = None  # per row: what its candidates pay for diffusion and support alike, or NaN
    likelihood: Likelihood | None = None

    @property
    def weights(self) -> Weights:
        return self.costs.weights

    def reweighted(self, **weights: float) -> "Fitness":
        costs = FeatureCosts(replace(self.weights, **weights), self.problem.constraints, self.costs.linked)
        return replace(self, costs=costs)

    def for_polishing(self, best: Population) -> "Fitness":
        """An answer that is off the data anyway must not stay far out for the sake of being a little less so."""
        problem, weights = self.problem, self.weights
        if not weights.support:
            return self
        is_off = problem.geometry.support(best.owner, best.codes) > problem.reference.geometry.on_data_limit
        if self.costs.linked.any():  # no real row breaks a law, however dense the data is nearby
            is_off |= ~problem.laws.holds(best.owner, best.codes)
        off = best.take(is_off)
        if not (count := len(off.owner)):
            return self
        sizes, held = step_sizes(problem.constraints, problem.rows[off.owner], off.codes), np.zeros(count)
        self._add_geometry(np.arange(count), off.owner, off.codes, sizes, held, np.full(count, np.inf))
        return replace(self, held_geometry=off.per_row(held, len(problem.rows), np.nan))

    def score(
        self,
        owner: Array,
        genes: Array,
        guess: Guess,
        limit: Array | None = None,
        record: Array | None = None,
        previous: PreviousAnswers | None = None,
    ) -> tuple[Population, Array]:
        """The snapped candidates that obey the constraints and may cost less than their `limit`.

        Also their positions among those given. Only those that may beat their `record` are probed for flaws.
        """
        problem, costs = self.problem, self.costs
        problem.budget.check_time()
        limit = np.full(len(owner), np.inf) if limit is None else limit
        codes, affordable = self._repaired(owner, genes)
        wrong, weakest = guess(owner, genes, codes)
        cost, sizes, changes = costs.of(problem.bounds.cells.origin, owner, codes, wrong)
        record = limit if record is None else record
        surcharge = np.zeros(len(owner)) if previous is None else previous.penalty(owner, sizes)
        cost += surcharge
        if self.likelihood:
            cost += self.likelihood.cost(codes)
        kept = (affordable & (cost < limit) & (changes <= self.most_changes[owner])).nonzero()[0]
        if not self._snapping_suffices:
            kept = kept[problem.bounds.holds_once_snapped(owner[kept], codes[kept])]
        if len(kept) < len(owner):
            owner, genes, codes, wrong, weakest, cost, sizes, limit, record, surcharge = (
                part.take(kept, axis=0)
                for part in (owner, genes, codes, wrong, weakest, cost, sizes, limit, record, surcharge)
            )

        predictions, probed = self._assessed(owner, codes, weakest, cost < record)
        measured = predictions.valid
        if self.held_geometry is not None:
            held = self.held_geometry[owner]
            measured, cost = measured & np.isnan(held), cost + np.nan_to_num(held)
        self._add_geometry(measured.nonzero()[0], owner, codes, sizes, cost, limit)
        contenders = (predictions.valid & (cost < limit)).nonzero()[0]
        predictions = self.ensemble.with_extra_test(owner, codes, predictions, contenders)
        contenders = contenders[(predictions.valid & (cost < record))[contenders]]
        if self._probes and len(contenders):
            if probed is None:
                probes = probes_of(problem, self.curves, self.weights, contenders, owner, codes, weakest)
                probed = probes, self.ensemble.noisy(owner[probes.line], probes.codes)
            fragile, needless = self._flaws(owner, codes, contenders, *probed)
            flawed = self._with_flaws(cost, surcharge, fragile, needless)[0].round(DIGITS)
            ranked = contenders[(flawed < record)[contenders]]
            ranked = ranked[np.lexsort((flawed[ranked], owner[ranked]))]
            fragile = probed[0].holes(problem, owner, codes, fragile, ranked)
            cost, surcharge = self._with_flaws(cost, surcharge, fragile, needless)
        _, score, miss, valid = predictions
        return Population(owner, genes, codes, score, miss, valid, cost.round(DIGITS), surcharge, wrong), kept

    def loses_likelihood(self, codes: Array, varied: Array) -> Array:
        """Which variations fall further short of the likelihood that is aimed at than their candidates."""
        if not self.likelihood:
            return np.zeros(len(codes), bool)
        return self.likelihood.cost(varied) > self.likelihood.cost(codes)

    def rescored(self, owner: Array, codes: Array, previous: PreviousAnswers | None = None) -> Population:
        """The candidates that are valid by this fitness, all probed and with exact coherence."""
        unknown = np.zeros((len(owner), len(self.problem.constraints.lead)), bool), np.full(len(owner), -1)
        scored, _ = self.score(owner, codes, lambda *_: unknown, previous=previous)
        return self.with_exact_coherence(scored.take(scored.valid))

    def with_exact_coherence(self, population: Population) -> Population:
        """The population with each guess at coherence replaced by the model's answer."""
        problem, owner = self.problem, population.owner
        if not self.weights.coherence or not len(owner):
            return population
        wrong = (
            effects(
                problem.constraints, problem.goal, problem.rows, owner, population.codes, problem.scorer.outputs
            ).sign
            < 0
        )
        correction = np.add.reduce(self.costs.incoherence * (1.0 * wrong - population.incoherent), 1)
        return population._replace(cost=(population.cost + correction).round(DIGITS), incoherent=wrong)

    @cached_property
    def _probes(self) -> bool:
        return bool(self.weights.further or self.weights.needless)

    @cached_property
    def _snapping_suffices(self) -> bool:
        """Whether a snapped candidate with few enough changes is sure to obey the constraints."""
        return not self.problem.constraints.has_dependencies and bool(self.problem.bounds.stays.all())

    @cached_property
    def _lawful_share(self) -> float:
        return np.count_nonzero(self.lawful) / len(self.lawful)

    def _repaired(self, owner: Array, genes: Array) -> tuple[Array, Array | bool]:
        """The candidates with what the dependencies and the laws add, and which keep the laws that bind them."""
        codes = repair_dependencies(self.problem.bounds, owner, genes)
        if not self._lawful_share:
            return codes, True
        mended, holds = self.problem.laws.repair(owner, codes)
        if self._lawful_share == 1:
            return mended, holds
        return np.where(self.lawful[owner, None], mended, codes), holds | ~self.lawful[owner]

    def _assessed(
        self, owner: Array, codes: Array, weakest: Array, promising: Array
    ) -> tuple[Predictions, tuple[Probes, Predictions] | None]:
        """What the model makes of the candidates, and of their probes if it pays to ask in the same call."""
        problem, count = self.problem, len(owner)
        if problem.compiled is not None or np.count_nonzero(promising) > _ONE_CALL or not self._probes:
            return self.ensemble.noisy(owner, codes), None
        probes = probes_of(problem, self.curves, self.weights, promising.nonzero()[0], owner, codes, weakest)
        both = self.ensemble.noisy(np.concatenate([owner, owner[probes.line]]), np.concatenate([codes, probes.codes]))
        own, probed = (Predictions(*(part[half] for part in both)) for half in (slice(count), slice(count, None)))
        return own, (probes, probed)

    def _add_geometry(self, lines: Array, owner: Array, codes: Array, sizes: Array, cost: Array, limit: Array) -> None:
        """Adds the terms that need neighbours to the cost at `lines`, until it passes the limit."""
        geometry, weights = self.problem.geometry, self.weights
        if not (weights.diffusion or weights.support) or not len(lines):
            return
        points = geometry.geometry.schema.standardise(codes.take(lines, axis=0))
        if weights.diffusion:
            factor = weights.diffusion * (1.0 if self.costs.is_even else self.costs.diffusion_factor(sizes[lines]))
            cost[lines] += factor * geometry.diffusion_to(owner[lines], points)
            under = (cost < limit)[lines]
            lines, points = lines[under], points.compress(under, axis=0)
        if weights.support and len(lines):
            excess = geometry.support_at(owner[lines], points) - self.support_limit
            cost[lines] += weights.support * np.maximum(excess, 0)

    def _flaws(
        self, owner: Array, codes: Array, contenders: Array, probes: Probes, predictions: Predictions
    ) -> tuple[Array, Array]:
        """`Probes.flaws`, for the contenders only, so that it does not matter whether the others were probed."""
        contends = np.zeros(len(owner), bool)
        contends[contenders] = True
        if self.likelihood:
            needed = (probes.kind == UNDOING) & predictions.valid
            needed[needed] = self.loses_likelihood(codes[probes.line[needed]], probes.codes[needed])
            predictions = predictions._replace(valid=predictions.valid & ~needed)
        if self.ensemble.extra_test is not None:
            undoings = np.flatnonzero((probes.kind == UNDOING) & predictions.valid & contends[probes.line])
            predictions = self.ensemble.with_extra_test(owner[probes.line], probes.codes, predictions, undoings)
        fragile, needless = probes.flaws(len(owner), predictions)
        return fragile * contends, needless & contends

    def _with_flaws(self, cost: Array, surcharge: Array, fragile: Array, needless: Array) -> tuple[Array, Array]:
        own = (cost - surcharge) * (1 + self.weights.further * fragile)
        surcharge = surcharge + self.weights.needless * needless * own
        return own + surcharge, surcharge
