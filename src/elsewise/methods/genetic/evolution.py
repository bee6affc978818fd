"""The generations: breed, score, keep the best, and stop each row as soon as it stops improving."""

from dataclasses import dataclass

import numpy as np

from elsewise.core.arrays import CELLS_AT_ONCE, Array, memory_blocks
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.methods.genetic.breeding import GENE, PLAN, Breeding, breed
from elsewise.methods.genetic.costs import TIE_BREAK
from elsewise.methods.genetic.enumeration import Spaces, whole_space
from elsewise.methods.genetic.fitness import Fitness
from elsewise.methods.genetic.ice import CATEGORY, IceCurves
from elsewise.methods.genetic.moves import BY_CHANCE, DISTANCE_ONLY, FIRST_GENERATION, ON_DATA, RESCUE, cycled
from elsewise.methods.genetic.population import Population, PreviousAnswers
from elsewise.models.goal import FAILED_MISS, safety_margin

_WORTHWHILE = 0.01  # a generation must cut the cost by this share to count as progress
_RESCUE_CHILDREN, _RESCUE_PATIENCE = 600, 4
_RESCUE_ENUMERATION = 50_000
_REMEMBERED = 2048  # children per row, so that few are scored twice

_ABSURD = FAILED_MISS / 2  # only a candidate that the model fails on is this far from its predicted score


@dataclass(frozen=True)
class Effort:
    grid_points: int  # jumps and levels traced per row
    children: int  # per row and generation
    parents: int
    generations: int
    patience: int  # generations without progress that end a row
    enumerate_up_to: int
    polish_rounds: int
    prune: bool = False  # polishing ends by undoing every set of changes that the target does not need
    rescue_generations: int = 16  # so many more for a row that has no valid candidate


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
        self.fitness, self.curves, self.effort, self.previous = fitness, curves, effort, previous
        self.problem = problem = fitness.problem
        count, features, weights = len(problem.rows), len(problem.constraints.lead), fitness.weights
        self.exhausted = np.zeros(count, bool)  # rows whose every candidate was tried
        self.undecided = np.zeros(count, bool)  # rows with a candidate that is neither valid nor a clear miss
        self.population = Population.empty(problem.rows.shape[1], features)
        self.plans = plans = np.zeros(count, PLAN)
        plans["room"] = fitness.most_changes - (~problem.bounds.stays & problem.bounds.free).sum(axis=1)
        plans["aim"], plans["seed"] = 3 * safety_margin(problem.goal), problem.seeds
        plans["cost"] = plans["miss"] = plans["cutoff"] = np.inf
        sizes = np.zeros((count, 0, features)) if previous is None else previous.sizes
        self._breeding = Breeding(
            plans,
            self._column_traits(),
            self.population.genes,
            self.population.score,
            neighbours,
            np.ascontiguousarray(sizes[:, :, problem.constraints.feature] > 0),
            np.zeros((count, _REMEMBERED), np.uint64),
            stream << 10,
            bool(weights.coherence),
            bool(weights.support or weights.diffusion),
        )

    def run(self, rows: Array, spaces: Spaces, rescue: bool) -> Population:
        """Each row's survivors, best first. With `rescue`, rows with no valid one get a far longer search."""
        effort, weights, plans = self.effort, self.fitness.weights, self.plans
        self._enumerate(spaces.at_most(effort.enumerate_up_to, rows))
        active = rows[~self.exhausted[rows]]
        self._generation(0, [(active, cycled(FIRST_GENERATION, 0, max(len(FIRST_GENERATION), effort.children)))])
        moves = ON_DATA if weights.diffusion or weights.support else DISTANCE_ONLY
        stalled, improved_for = np.zeros((2, len(plans)), int)
        for generation in range(1, effort.generations + effort.rescue_generations + 1):
            cost, miss = plans["cost"].copy(), plans["miss"].copy()
            solved = cost < np.inf
            lost = ~solved & (rescue and generation > 1)
            if generation == 2 + _RESCUE_PATIENCE // 2:
                self._enumerate(spaces.at_most(_RESCUE_ENUMERATION, active[lost[active]]))
            # Where nothing has moved the model yet, only chance can find an answer, so it gets every generation.
            flat = miss >= -self.curves.score
            searching = np.where(lost, (stalled < _RESCUE_PATIENCE) | flat, stalled < effort.patience + ~solved)
            active = active[(searching & (improved_for < effort.generations) & ~self.exhausted)[active]]
            if not len(active):
                break
            broods = [(active[~lost[active]], cycled(moves, generation * effort.children, effort.children))]
            if len(broods[0][0]) < len(active):
                broods += [
                    (active[(lost & ~flat)[active]], cycled(RESCUE, 0, _RESCUE_CHILDREN)),
                    (active[(lost & flat)[active]], cycled(BY_CHANCE, 0, 3 * _RESCUE_CHILDREN)),
                ]
            self._generation(generation, broods)
            progress = np.where(
                solved, plans["cost"] < cost * (1 - _WORTHWHILE), plans["miss"] < miss * (1 - _WORTHWHILE)
            )
            stalled, improved_for = np.where(progress, 0, stalled + 1), improved_for + (solved | (not rescue))
        return self.population

    def _generation(self, generation: int, broods: list[tuple[Array, Array]]) -> None:
        """Each brood is some rows and the moves that make their children."""
        width, waiting, breeding = self.problem.rows.shape[1], [], self._breeding
        for rows, moves in broods:
            for block in memory_blocks(len(rows), len(moves) * width):
                parents = self.population
                breeding = breeding._replace(
                    parents=parents.genes, parent_scores=parents.score, stream=self._breeding.stream + generation
                )
                waiting.append(breed(rows[block], moves, breeding, self.curves, self.problem.bounds.cells))
                if sum(genes.size for _, genes, _ in waiting) >= CELLS_AT_ONCE // 2:
                    self._admit(*map(np.concatenate, zip(*waiting, strict=True)))
                    waiting = []
        if waiting:
            self._admit(*(waiting[0] if len(waiting) == 1 else map(np.concatenate, zip(*waiting, strict=True))))

    def _admit(self, owner: Array, genes: Array, expected: Array) -> None:
        """Scores children, notes how far off their predicted scores were, and selects."""
        if likelihood := self.fitness.likelihood:
            genes = likelihood.raised(owner, genes, self.plans["cutoff"][owner], self.fitness.most_changes[owner])
        children, kept = self._scored(owner, genes)
        note_errors(self.plans, children.owner, children.score, expected[kept])
        self._select(children)

    def _select(self, newcomers: Population) -> None:
        everyone = Population.joined([self.population, newcomers])
        order = everyone.owner.argsort(kind="stable")
        self.population = everyone.take(survivors(everyone, order, self.effort.parents, self.plans))

    def _enumerate(self, rows: Array) -> None:
        waiting: list[tuple[Array, Array]] = []
        for row in rows:
            space = whole_space(self.problem.bounds, row)
            waiting.append((np.full(len(space), row), space))
            if row == rows[-1] or sum(genes.size for _, genes in waiting) >= CELLS_AT_ONCE // 2:
                owner, genes = map(np.concatenate, zip(*waiting, strict=True))
                scored, _ = self._scored(owner, genes)
                on_the_edge = (scored.score != 0) & (scored.miss <= safety_margin(self.problem.goal))
                self.undecided[scored.owner[~scored.valid & (on_the_edge | (scored.miss >= FAILED_MISS))]] = True
                self._select(scored)
                waiting = []
        self.exhausted[rows] = True

    def _scored(self, owner: Array, genes: Array) -> tuple[Population, Array]:
        limit, record = self.plans["cutoff"][owner], self.plans["cost"][owner]
        return self.fitness.score(owner, genes, self._guess, limit, record, self.previous)

    def _guess(self, owner: Array, genes: Array, codes: Array) -> tuple[Array, Array]:
        incoherent, weakest = self.curves.guess(owner, genes, codes)
        return np.ascontiguousarray(self.problem.constraints.per_feature(incoherent)), weakest

    def _column_traits(self) -> Array:
        prices, constraints = self.fitness.costs.guiding, self.problem.constraints
        is_category = self.curves.kinds == CATEGORY
        traits = np.zeros(len(is_category), GENE)
        traits["kind"], traits["group"] = self.curves.kinds, -1
        traits["unit_cost"] = np.where(is_category, 0, (prices.per_unit + TIE_BREAK) / constraints.schema.scale)
        traits["fixed_cost"] = prices.fixed + np.where(is_category, prices.per_unit + TIE_BREAK, 0) + TIE_BREAK / 100
        for number, group in enumerate(constraints.groups):
            traits["group"][group.columns] = number
        return traits


@kernel
def survivors(population: Population, order: Array, parents: int, plans: Array) -> Array:
    """The positions of each row's cheapest valid candidates, or of its nearest misses if it has none.

    `order` sorts the population by row. Each row's plan is told where its survivors lie, and how good they are.
    """
    kept, keys = np.empty(len(order), np.int64), np.empty((parents, 2))
    start = count = 0
    for row in range(len(plans)):
        plan, stop = plans[row], start
        while stop < len(order) and population.owner[order[stop]] == row:
            stop += 1
        plan.first, found = count, 0
        for i in order[start:stop]:
            plan.miss = min(plan.miss, population.miss[i])
            if population.valid[i]:
                found = _rank(kept[count:], keys, found, parents, i, population.cost[i], -population.score[i])
        plan.cost = keys[0, 0] if found else np.inf
        plan.cutoff = keys[parents - 1, 0] if found == parents else np.inf
        if not found:
            for i in order[start:stop]:
                found = _rank(kept[count:], keys, found, parents, i, population.miss[i], 0.0)
        plan.last = count = count + found
        start = stop
    return kept[:count]


@inner_kernel
def _rank(ranked: Array, keys: Array, count: int, room: int, position: int, key: float, tie_break: float) -> int:
    """Inserts a position among the `count` that are ranked, if it is one of the best `room`. Returns the new count."""
    slot = count
    while slot > 0 and (keys[slot - 1, 0] > key or (keys[slot - 1, 0] == key and keys[slot - 1, 1] > tie_break)):
        if slot < room:
            ranked[slot], keys[slot, 0], keys[slot, 1] = ranked[slot - 1], keys[slot - 1, 0], keys[slot - 1, 1]
        slot -= 1
    if slot < room:
        ranked[slot], keys[slot, 0], keys[slot, 1] = position, key, tie_break
    return min(count + 1, room)


@kernel
def note_errors(plans: Array, owner: Array, score: Array, expected: Array) -> None:
    """Tells each row's plan how far its children's scores were from those predicted. A row's children lie together."""
    total, count = 0.0, 0
    for i in range(len(owner)):
        error = abs(score[i] - expected[i])
        if error < _ABSURD:
            total, count = total + np.sqrt(error), count + 1  # a mean of roots, which outliers sway less
        if count and (i + 1 == len(owner) or owner[i + 1] != owner[i]):
            plans[owner[i]].error = np.rint(1e6 * (total / count) ** 2) / 1e6
            total, count = 0.0, 0
