"""The generations: breed, score, keep the best, and stop each row as soon as it stops improving."""

from dataclasses import dataclass

import numpy as np

from elsewise.core.arrays import CELLS_AT_ONCE, Array, best_per_owner, memory_blocks, rank_within
from elsewise.problem import safety_margin
from elsewise.search.genetic import breeding, fitting
from elsewise.search.genetic.breeding import Move
from elsewise.search.genetic.enumeration import whole_space
from elsewise.search.genetic.judge import Judge
from elsewise.search.genetic.pool import Pool
from elsewise.search.genetic.sweep import CATEGORY, Sweep
from elsewise.search.genetic.variety import Earlier

_DIFFUSION_PER_DEVIATION = 0.1  # a rough rate, which only guides breeding
_WORTHWHILE = 0.01  # a generation must cut the cost by this share to count as progress
_NEAR_MISSES = 3
_RESCUE_CHILDREN, _RESCUE_GENERATIONS, _RESCUE_PATIENCE = 600, 16, 4
_RESCUE_ENUMERATION = 50_000


def _schedule(**shares: int) -> Array:
    """Moves in the given proportions, spread so that any stretch of them is a fair mix."""
    places = [((turn + 0.5) / count, Move[name.upper()]) for name, count in shares.items() for turn in range(count)]
    return np.array([move for _, move in sorted(places)], dtype=np.int64)


_SEEDS = np.append(
    [Move.GREEDY, Move.STRONGEST], _schedule(greedy=5, single=8, donor=3, towards_donor=6, part_of_donor=8)
)
_MOVES = _schedule(refit=2, drop=4, add=3, swap=3, cross=2, nudge=4, borrow=3, blend=5, wild=1, shrink=1, corner=1)
_NEAREST_MOVES = _schedule(
    refit=4, drop=5, add=5, swap=5, cross=3, nudge=5, greedy=1, single=1, wild=2, shrink=1, corner=4, hop=48
)
_BLIND_MOVES = _schedule(shrink=8, wild=5, cross=3, nudge=3, drop=3, blend=2, random=2, add=1, donor=1)
_RESCUE_MOVES = _schedule(wild=10, random=6, swap=2, cross=1, strongest=1, single=1, refit=1, donor=1, shrink=1)


@dataclass(frozen=True)
class Effort:
    stations: int  # jumps and levels swept per row
    children: int  # per row and generation
    parents: int
    generations: int
    patience: int  # generations without progress that end a row
    enumerate_up_to: int
    polish_rounds: int


class Evolution:
    """One search for the cheapest valid candidate of each of some rows."""

    def __init__(
        self, judge: Judge, sweep: Sweep, donors: Array, effort: Effort, earlier: Earlier | None, stream: int
    ) -> None:
        self.judge, self.sweep, self.donors, self.effort, self.earlier = judge, sweep, donors, effort, earlier
        self.problem = problem = judge.problem
        self.count = len(problem.rows)
        self.stream = stream
        self.cutoff = np.full(self.count, np.inf)
        self.exhausted = np.zeros(self.count, bool)  # rows whose every candidate was tried
        self.pool, _ = judge.score(np.zeros(0, np.int64), problem.rows[:0], self.cutoff, self._incoherent)
        self._seen = np.zeros(0, np.uint64)
        self._hash_keys = np.random.default_rng(0).integers(2**63, size=problem.rows.shape[1] + 1, dtype=np.uint64)
        self._traits = self._column_traits()
        self._plans = np.zeros((self.count, 7))
        self._plans[:, breeding.ROOM] = judge.most_changes - (~problem.bounds.stays & problem.bounds.free).sum(axis=1)
        self._plans[:, breeding.BASE_SCORE] = sweep.score
        self._plans[:, breeding.AIM] = 3 * safety_margin(problem.goal)

    def run(self, rows: Array, space_sizes: Array, rescue: bool) -> Pool:
        """Each row's survivors, valid ones first. With `rescue`, rows with none get a far longer search."""
        effort, weights = self.effort, self.judge.weights
        self._enumerate(rows[space_sizes[rows] <= effort.enumerate_up_to])
        active = rows[~self.exhausted[rows]]
        self._generation(0, [(active, np.resize(_SEEDS, max(len(_SEEDS), effort.children)))])
        blind = self.problem.goal.predictor.output == "label"
        moves = _BLIND_MOVES if blind else _MOVES if weights.diffusion or weights.support else _NEAREST_MOVES
        stalled, improved_for = np.zeros(self.count, int), np.zeros(self.count, int)
        for generation in range(1, effort.generations + _RESCUE_GENERATIONS + 1):
            cost, miss = self._standing()
            solved = np.isfinite(cost)
            lost = ~solved & rescue & (generation > 1)
            if generation == 2 + _RESCUE_PATIENCE // 2:
                self._enumerate(active[lost[active] & (space_sizes[active] <= _RESCUE_ENUMERATION)])
            # Where nothing has moved the model yet, only chance can find an answer, so it gets every generation.
            flat = miss >= -self.sweep.score
            searching = np.where(lost, (stalled < _RESCUE_PATIENCE) | flat, stalled < effort.patience + ~solved)
            active = active[(searching & (improved_for < effort.generations) & ~self.exhausted)[active]]
            if not len(active):
                break
            turns = np.arange(effort.children) + generation * effort.children
            broods = [
                (active[~lost[active]], moves[turns % len(moves)]),
                (active[(lost & ~flat)[active]], np.resize(_RESCUE_MOVES, _RESCUE_CHILDREN)),
                (active[(lost & flat)[active]], np.resize([Move.RANDOM, *_RESCUE_MOVES[:1]], 3 * _RESCUE_CHILDREN)),
            ]
            self._generation(generation, broods)
            new_cost, new_miss = self._standing()
            progress = (new_cost < cost * (1 - _WORTHWHILE)) | (~solved & (new_miss < miss * (1 - _WORTHWHILE)))
            stalled, improved_for = np.where(progress, 0, stalled + 1), improved_for + (solved | (not rescue))
        return self.pool

    def _standing(self) -> tuple[Array, Array]:
        """Each row's least cost among valid candidates, and its least miss."""
        cost, miss = np.full((2, self.count), np.inf)
        np.minimum.at(cost, self.pool.owner[self.pool.valid], self.pool.cost[self.pool.valid])
        np.minimum.at(miss, self.pool.owner, self.pool.miss)
        return cost, miss

    def _generation(self, generation: int, broods: list[tuple[Array, Array]]) -> None:
        """Each brood is some rows and the moves that make their children."""
        width, waiting = self.problem.rows.shape[1], []
        parents = self.pool
        for rows, moves in broods:
            for block in memory_blocks(len(rows), len(moves) * width):
                waiting.append((rows[block].repeat(len(moves)), *self._breed(generation, rows[block], moves, parents)))
                if sum(genes.size for _, genes, _ in waiting) >= CELLS_AT_ONCE // 2:
                    self._admit(*map(np.concatenate, zip(*waiting, strict=True)))
                    waiting = []
        if waiting:
            self._admit(*map(np.concatenate, zip(*waiting, strict=True)))

    def _breed(self, generation: int, rows: Array, moves: Array, parents: Pool) -> tuple[Array, Array]:
        problem, sweep, weights, everyone = self.problem, self.sweep, self.judge.weights, np.arange(self.count)
        plans = self._plans
        plans[:, breeding.FIRST] = np.searchsorted(parents.owner, everyone)
        plans[:, breeding.LAST] = np.searchsorted(parents.owner, everyone, "right")
        plans[:, breeding.FIRST_MISS] = plans[:, breeding.FIRST] + np.bincount(parents.owner, parents.valid, self.count)
        seeds = problem.seeds.astype(np.uint64) + np.uint64(
            ((self.stream << 10) + generation) * 0x2545F4914F6CDD1D % 2**64
        )
        earlier = (
            np.zeros((self.count, 0, len(problem.constraints.lead))) if self.earlier is None else self.earlier.sizes
        )
        return breeding.breed(
            rows,
            moves,
            seeds,
            plans,
            parents.genes,
            parents.score,
            self.donors,
            np.ascontiguousarray(earlier[:, :, problem.constraints.feature] > 0),
            self._traits,
            sweep.base,
            sweep.starts,
            sweep.points,
            *problem.bounds.kernel_arguments,
            bool(weights.coherence),
            bool(weights.support or weights.diffusion),
        )

    def _admit(self, owner: Array, genes: Array, expected: Array) -> None:
        """Scores the children that are new, notes how far off their predictions were, and selects."""
        bits = genes.view(np.uint64)
        hashes = (bits ^ (bits >> np.uint64(29))) @ self._hash_keys[1:] + owner.astype(np.uint64) * self._hash_keys[0]
        hashes, fresh = np.unique(hashes, return_index=True)
        unseen = np.append(self._seen, np.uint64(0))[np.searchsorted(self._seen, hashes)] != hashes
        self._seen, fresh = np.sort(np.append(self._seen, hashes[unseen])), np.sort(fresh[unseen])
        children, kept = self.judge.score(owner[fresh], genes[fresh], self.cutoff, self._incoherent, self.earlier)
        error = np.abs(children.score - expected[fresh[kept]])
        whose, error = children.owner[~np.isnan(error)], error[~np.isnan(error)]
        count = np.bincount(whose, minlength=self.count)
        mean = np.bincount(whose, np.sqrt(error), self.count) / np.maximum(
            count, 1
        )  # of roots, which outliers sway less
        self._plans[count > 0, breeding.ERROR] = (mean**2).round(6)[count > 0]
        self._select(Pool.joined([self.pool, children]))

    def _select(self, pool: Pool) -> None:
        """Keeps the cheapest valid candidates, and the invalid ones that would be cheapest once corrected."""
        parents, valid = self.effort.parents, np.flatnonzero(pool.valid)
        valid = valid[best_per_owner(pool.owner[valid], pool.cost[valid], -pool.score[valid], count=parents)]
        last = valid[rank_within(pool.owner[valid]) == parents - 1]
        self.cutoff[pool.owner[last]] = pool.cost[last]
        solved = np.bincount(pool.owner[valid], minlength=self.count) > 0
        missed = np.flatnonzero(~pool.valid)
        owner, miss = pool.owner[missed], pool.miss[missed]
        covered = np.clip(1 - miss / np.maximum(-self.sweep.score[owner], 1e-9), 1e-3, 1)
        order = best_per_owner(owner, np.where(solved[owner], pool.cost[missed] / covered**2, miss), count=parents)
        order = order[rank_within(owner[order]) < np.where(solved[owner[order]], _NEAR_MISSES, parents)]
        survivors = np.append(valid, missed[order])
        self.pool = pool.take(survivors[np.argsort(pool.owner[survivors], kind="stable")])

    def _enumerate(self, rows: Array) -> None:
        waiting: list[tuple[Array, Array]] = []
        for row in rows:
            space = whole_space(self.problem.bounds, row)
            waiting.append((np.full(len(space), row), space))
            if row == rows[-1] or sum(genes.size for _, genes in waiting) >= CELLS_AT_ONCE // 2:
                owner, genes = map(np.concatenate, zip(*waiting, strict=True))
                scored, _ = self.judge.score(owner, genes, self.cutoff, self._incoherent, self.earlier)
                self._select(Pool.joined([self.pool, scored]))
                waiting = []
        self.exhausted[rows] = True

    def _incoherent(self, owner: Array, codes: Array) -> Array:
        return self.problem.constraints.per_feature(self.sweep.incoherent(owner, codes))

    def _column_traits(self) -> Array:
        prices, constraints = self.judge.prices, self.problem.constraints
        rate = (prices.rate + self.judge.weights.diffusion * _DIFFUSION_PER_DEVIATION * prices.user)[
            constraints.feature
        ]
        is_category = self.sweep.kinds == CATEGORY
        traits = np.zeros((len(is_category), 8))
        traits[:, fitting.KIND], traits[:, fitting.GROUP] = self.sweep.kinds, -1
        traits[:, fitting.RATE] = np.where(is_category, 0, rate / constraints.schema.scale)
        traits[:, fitting.FEE] = prices.fee[constraints.feature] + np.where(
            is_category, prices.rate[constraints.feature], 0
        )
        for number, group in enumerate(constraints.groups):
            traits[group.columns, fitting.GROUP] = number
        return traits
