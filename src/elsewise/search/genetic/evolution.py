"""The generations: breed, score, keep the best, and stop each row as soon as it stops improving."""

from dataclasses import dataclass

import numpy as np

from elsewise.core.arrays import CELLS_AT_ONCE, Array, memory_blocks
from elsewise.problem import safety_margin
from elsewise.search.genetic.breeding import PLAN, Breeding, breed
from elsewise.search.genetic.child import GENE
from elsewise.search.genetic.diversity import PreviousAnswers
from elsewise.search.genetic.enumeration import whole_space
from elsewise.search.genetic.fitness import Fitness
from elsewise.search.genetic.ice import CATEGORY, IceCurves
from elsewise.search.genetic.moves import DISTANCE_ONLY, FIRST_GENERATION, LABELS_ONLY, ON_DATA, RESCUE, Move
from elsewise.search.genetic.population import Population
from elsewise.search.genetic.selection import survivors

_DIFFUSION_PER_DEVIATION = 0.1  # a rough rate, which only guides breeding
_WORTHWHILE = 0.01  # a generation must cut the cost by this share to count as progress
_RESCUE_CHILDREN, _RESCUE_GENERATIONS, _RESCUE_PATIENCE = 600, 16, 4
_RESCUE_ENUMERATION = 50_000


@dataclass(frozen=True)
class Effort:
    grid_points: int  # jumps and levels traced per row
    children: int  # per row and generation
    parents: int
    generations: int
    patience: int  # generations without progress that end a row
    enumerate_up_to: int
    polish_rounds: int


class Evolution:
    """One search for the cheapest valid candidate of each of some rows."""

    def __init__(
        self,
        fitness: Fitness,
        curves: IceCurves,
        neighbours: Array,
        effort: Effort,
        previous: PreviousAnswers | None,
        stream: int,
    ) -> None:
        self.fitness, self.curves, self.neighbours, self.effort, self.previous = (
            fitness,
            curves,
            neighbours,
            effort,
            previous,
        )
        self.problem = problem = fitness.problem
        self.count = len(problem.rows)
        self.stream = stream
        self.cutoff = np.full(self.count, np.inf)
        self.exhausted = np.zeros(self.count, bool)  # rows whose every candidate was tried
        self.population, _ = fitness.score(np.zeros(0, np.int64), problem.rows[:0], self.cutoff, self._incoherent)
        self._seen = np.zeros(0, np.uint64)
        self._hash_keys = np.random.default_rng(0).integers(2**63, size=problem.rows.shape[1] + 1, dtype=np.uint64)
        self._traits = self._column_traits()
        self._plans = np.zeros(self.count, PLAN)
        self._plans["room"] = fitness.most_changes - (~problem.bounds.stays & problem.bounds.free).sum(axis=1)
        self._plans["aim"] = 3 * safety_margin(problem.goal)

    def run(self, rows: Array, space_sizes: Array, rescue: bool) -> Population:
        """Each row's survivors, valid ones first. With `rescue`, rows with none get a far longer search."""
        effort, weights = self.effort, self.fitness.weights
        self._enumerate(rows[space_sizes[rows] <= effort.enumerate_up_to])
        active = rows[~self.exhausted[rows]]
        self._generation(0, [(active, np.resize(FIRST_GENERATION, max(len(FIRST_GENERATION), effort.children)))])
        blind = self.problem.goal.predictor.output == "label"
        moves = LABELS_ONLY if blind else ON_DATA if weights.diffusion or weights.support else DISTANCE_ONLY
        stalled, improved_for = np.zeros(self.count, int), np.zeros(self.count, int)
        for generation in range(1, effort.generations + _RESCUE_GENERATIONS + 1):
            cost, miss = self._standing()
            solved = np.isfinite(cost)
            lost = ~solved & rescue & (generation > 1)
            if generation == 2 + _RESCUE_PATIENCE // 2:
                self._enumerate(active[lost[active] & (space_sizes[active] <= _RESCUE_ENUMERATION)])
            # Where nothing has moved the model yet, only chance can find an answer, so it gets every generation.
            flat = miss >= -self.curves.score
            searching = np.where(lost, (stalled < _RESCUE_PATIENCE) | flat, stalled < effort.patience + ~solved)
            active = active[(searching & (improved_for < effort.generations) & ~self.exhausted)[active]]
            if not len(active):
                break
            turns = np.arange(effort.children) + generation * effort.children
            broods = [
                (active[~lost[active]], moves[turns % len(moves)]),
                (active[(lost & ~flat)[active]], np.resize(RESCUE, _RESCUE_CHILDREN)),
                (active[(lost & flat)[active]], np.resize([Move.RANDOM, *RESCUE[:1]], 3 * _RESCUE_CHILDREN)),
            ]
            self._generation(generation, broods)
            new_cost, new_miss = self._standing()
            progress = (new_cost < cost * (1 - _WORTHWHILE)) | (~solved & (new_miss < miss * (1 - _WORTHWHILE)))
            stalled, improved_for = np.where(progress, 0, stalled + 1), improved_for + (solved | (not rescue))
        return self.population

    def _standing(self) -> tuple[Array, Array]:
        """Each row's least cost among valid candidates, and its least miss."""
        cost, miss = np.full((2, self.count), np.inf)
        np.minimum.at(cost, self.population.owner[self.population.valid], self.population.cost[self.population.valid])
        np.minimum.at(miss, self.population.owner, self.population.miss)
        return cost, miss

    def _generation(self, generation: int, broods: list[tuple[Array, Array]]) -> None:
        """Each brood is some rows and the moves that make their children."""
        width, waiting = self.problem.rows.shape[1], []
        parents = self.population
        for rows, moves in broods:
            for block in memory_blocks(len(rows), len(moves) * width):
                waiting.append((rows[block].repeat(len(moves)), *self._breed(generation, rows[block], moves, parents)))
                if sum(genes.size for _, genes, _ in waiting) >= CELLS_AT_ONCE // 2:
                    self._admit(*map(np.concatenate, zip(*waiting, strict=True)))
                    waiting = []
        if waiting:
            self._admit(*map(np.concatenate, zip(*waiting, strict=True)))

    def _breed(self, generation: int, rows: Array, moves: Array, parents: Population) -> tuple[Array, Array]:
        problem, curves, weights, everyone = self.problem, self.curves, self.fitness.weights, np.arange(self.count)
        plans = self._plans
        plans["first"] = np.searchsorted(parents.owner, everyone)
        plans["last"] = np.searchsorted(parents.owner, everyone, "right")
        plans["first_miss"] = plans["first"] + np.bincount(parents.owner, parents.valid, self.count)
        plans["seed"] = problem.seeds.astype(np.uint64) + np.uint64(
            ((self.stream << 10) + generation) * 0x2545F4914F6CDD1D % 2**64
        )
        previous = (
            np.zeros((self.count, 0, len(problem.constraints.lead))) if self.previous is None else self.previous.sizes
        )
        breeding = Breeding(
            plans,
            self._traits,
            parents.genes,
            parents.score,
            self.neighbours,
            np.ascontiguousarray(previous[:, :, problem.constraints.feature] > 0),
            bool(weights.coherence),
            bool(weights.support or weights.diffusion),
        )
        return breed(rows, moves, breeding, curves, problem.bounds.kernel_arguments)

    def _admit(self, owner: Array, genes: Array, expected: Array) -> None:
        """Scores the children that are new, notes how far off their predictions were, and selects."""
        bits = genes.view(np.uint64)
        hashes = (bits ^ (bits >> np.uint64(29))) @ self._hash_keys[1:] + owner.astype(np.uint64) * self._hash_keys[0]
        hashes, fresh = np.unique(hashes, return_index=True)
        unseen = np.append(self._seen, np.uint64(0))[np.searchsorted(self._seen, hashes)] != hashes
        self._seen, fresh = np.sort(np.append(self._seen, hashes[unseen])), np.sort(fresh[unseen])
        children, kept = self.fitness.score(owner[fresh], genes[fresh], self.cutoff, self._incoherent, self.previous)
        error = np.abs(children.score - expected[fresh[kept]])
        whose, error = children.owner[~np.isnan(error)], error[~np.isnan(error)]
        count = np.bincount(whose, minlength=self.count)
        mean = np.bincount(whose, np.sqrt(error), self.count) / np.maximum(
            count, 1
        )  # of roots, which outliers sway less
        self._plans["error"][count > 0] = (mean**2).round(6)[count > 0]
        self._select(Population.joined([self.population, children]))

    def _select(self, population: Population) -> None:
        self.population = survivors(population, self.effort.parents, self.curves.score, self.cutoff)

    def _enumerate(self, rows: Array) -> None:
        waiting: list[tuple[Array, Array]] = []
        for row in rows:
            space = whole_space(self.problem.bounds, row)
            waiting.append((np.full(len(space), row), space))
            if row == rows[-1] or sum(genes.size for _, genes in waiting) >= CELLS_AT_ONCE // 2:
                owner, genes = map(np.concatenate, zip(*waiting, strict=True))
                scored, _ = self.fitness.score(owner, genes, self.cutoff, self._incoherent, self.previous)
                self._select(Population.joined([self.population, scored]))
                waiting = []
        self.exhausted[rows] = True

    def _incoherent(self, owner: Array, codes: Array) -> Array:
        return self.problem.constraints.per_feature(self.curves.incoherent(owner, codes))

    def _column_traits(self) -> Array:
        costs, constraints = self.fitness.costs, self.problem.constraints
        per_unit = (costs.per_unit + self.fitness.weights.diffusion * _DIFFUSION_PER_DEVIATION * costs.user)[
            constraints.feature
        ]
        is_category = self.curves.kinds == CATEGORY
        traits = np.zeros(len(is_category), GENE)
        traits["kind"], traits["group"] = self.curves.kinds, -1
        traits["unit_cost"] = np.where(is_category, 0, per_unit / constraints.schema.scale)
        traits["fixed_cost"] = costs.fixed[constraints.feature] + np.where(
            is_category, costs.per_unit[constraints.feature], 0
        )
        for number, group in enumerate(constraints.groups):
            traits["group"][group.columns] = number
        return traits
