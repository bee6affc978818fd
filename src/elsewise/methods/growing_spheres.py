"""Growing Spheres: Laugel et al. 2018."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from elsewise.constraints.repair import trim
from elsewise.core.arrays import Array, best_per_owner, first_of_each, memory_blocks
from elsewise.core.errors import InputError
from elsewise.methods import no_answer
from elsewise.methods.base import EVERYTHING, Method, check_choice, check_counts, check_numbers
from elsewise.methods.no_answer import Finding
from elsewise.methods.objectives import step_sizes
from elsewise.methods.problem import Problem, Proposals

_SHRINKS = 6  # a change is never finer than a millionth of a column's spread
_SPARE_HITS = 8  # per further answer, since sparsifying makes many hits the same
_LEAST_GROWTH = 0.001


class Draws(NamedTuple):
    """One entry per candidate."""

    owner: Array
    codes: Array  # repaired, and within every constraint
    length: Array
    miss: Array
    valid: Array

    def take(self, positions: Array) -> "Draws":
        return Draws(*(values[positions] for values in self))


class ShellSearch:
    """`place(owner, offsets)` makes codes from offsets. They are repaired here, before the model sees them.

    `axes` is (rows, dimensions) and marks those along which each row may move. Offsets are uniform over a shell's
    volume, or with `by_volume=False` uniform in length. Hits are ranked by their offset's length, or by
    `length(owner, codes)` if that is given. `best` holds each row's `keep` shortest distinct hits so far, shortest
    first; for a row with none, its nearest miss.
    """

    def __init__(
        self,
        problem: Problem,
        place: Callable[[Array, Array], Array],
        axes: Array,
        *,
        draws: int,
        keep: int,
        by_volume: bool = True,
        length: Callable[[Array, Array], Array] | None = None,
    ) -> None:
        self._problem, self._place, self._axes, self._length = problem, place, axes, length
        self._draws, self._keep, self._by_volume = draws, keep, by_volume
        self._rngs = [problem.rng(row) for row in range(len(problem.rows))]
        self.best = Draws(np.zeros(0, np.int64), problem.rows[:0], np.zeros(0), np.zeros(0), np.zeros(0, bool))

    def grow(self, start: Array | float, width: Array | float, limit: Array | float, growth: float = 0.0) -> Draws:
        """Moves outwards from `start` until each row has `keep` hits or is past `limit`.

        A shell is `width` thick, or `growth` times its inner radius if that is more.
        """
        inner = np.zeros(len(self._rngs)) + start
        while len(rows := np.flatnonzero((self.hits < self._keep) & (inner < limit))):
            outer = inner + np.maximum(width, growth * inner)
            self.sample(rows, inner, outer)
            inner = outer
        return self.best

    @property
    def hits(self) -> Array:
        """How many hits each row has in `best`."""
        return np.bincount(self.best.owner[self.best.valid], minlength=len(self._rngs))

    def sample(self, rows: Array, inner: Array, outer: Array) -> Array:
        """Draws one shell for each of `rows`, and tells which had a hit. The radii have an entry for every row."""
        problem, hit = self._problem, np.zeros(len(self._rngs), bool)
        for block in memory_blocks(len(rows), self._draws * max(self._axes.shape[1], 1)):
            problem.budget.check_time()
            owner = np.repeat(rows[block], self._draws)
            offsets = np.vstack([self._offsets(row, inner[row], outer[row]) for row in rows[block]])
            codes = problem.repair(owner, self._place(owner, offsets))
            length = np.linalg.norm(offsets, axis=1) if self._length is None else self._length(owner, codes)
            order = np.lexsort((length, owner))
            order = order[first_of_each(owner[order], codes[order])]  # rounding makes many draws the same
            order = order[problem.bounds.holds_once_snapped(owner[order], codes[order])]
            predictions = problem.assess(owner[order], codes[order])
            hit[owner[order][predictions.valid]] = True
            self._merge(Draws(owner[order], codes[order], length[order], predictions.miss, predictions.valid))
        return hit[rows]

    def _offsets(self, row: int, inner: float, outer: float) -> Array:
        rng, axes = self._rngs[row], self._axes[row]
        directions = rng.standard_normal((self._draws, int(axes.sum())))
        power = max(directions.shape[1], 1) if self._by_volume else 1
        # As a share of the outer radius, since a radius to the power of many dimensions would overflow.
        radii = outer * rng.uniform((inner / outer) ** power, 1, self._draws) ** (1 / power)
        offsets = np.zeros((self._draws, len(axes)))
        offsets[:, axes] = directions / np.linalg.norm(directions, axis=1, keepdims=True) * radii[:, None]
        return offsets

    def _merge(self, new: Draws) -> None:
        new = new.take(best_per_owner(new.owner, ~new.valid, new.miss, new.length, count=self._keep))
        both = Draws(*map(np.concatenate, zip(self.best, new, strict=True)))
        both = both.take(np.lexsort((both.length, both.miss, ~both.valid, both.owner)))
        both = both.take(first_of_each(both.owner, both.codes))
        first = np.diff(both.owner, prepend=-1) > 0
        both = both.take(np.flatnonzero(both.valid | first))
        self.best = both.take(best_per_owner(both.owner, count=self._keep))


@dataclass(frozen=True, kw_only=True)
class GrowingSpheres(Method):
    """Draw points in ever wider shells round the row until one meets the target, then undo needless changes.

    Only the model's decisions are used.

    Parameters
    ----------
    draws : int, default 2000
        The points in each shell.
    radius : float, default 0.1
        The radius of the first ball, in standard deviations.
    growth : float, default 0.1
        A shell's thickness, as a share of its inner radius.
    sparsify : bool, default True
        Whether to undo each change in turn, smallest first, wherever the target is still met without it.

    References
    ----------
    Laugel et al. (2018), Comparison-based Inverse Classification for Interpretability in Machine Learning.

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(max_iter=500).fit(X, y)
    >>> result = ew.Explainer(model, X, method=ew.methods.GrowingSpheres(draws=200)).explain(X[-1:], target=1)
    >>> model.predict(result.counterfactuals).tolist()
    [1]
    """

    draws: int = 2_000
    radius: float = 0.1
    growth: float = 0.1
    sparsify: bool = True

    serves = EVERYTHING
    rows_at_once = 32

    def __post_init__(self) -> None:
        check_counts(self, "draws", at_most=100_000)
        check_numbers(self, "radius", above_zero=True, at_most=1_000)
        check_numbers(self, "growth", at_most=10)
        if self.growth < _LEAST_GROWTH:
            raise InputError(f"`growth` must be at least {_LEAST_GROWTH}, or the search would hardly end.")
        check_choice(self, "sparsify", (True, False))

    @property
    def name(self) -> str:
        return "growing-spheres"

    def propose(self, problem: Problem, n: int) -> Proposals:
        everyone = np.arange(len(problem.rows))
        centres = problem.bounds.snap(everyone, problem.rows)  # a row outside its range starts from the edge
        search = partial(
            ShellSearch,
            problem,
            partial(_place, problem, centres),
            problem.bounds.free,
            draws=self.draws,
            length=partial(_length, problem),
        )
        radius, ball, with_hits = np.full(len(everyone), float(self.radius)), search(keep=1), everyone
        for _ in range(_SHRINKS):
            with_hits = with_hits[ball.sample(with_hits, np.zeros(len(everyone)), radius)]
            radius[with_hits] /= 10
        shells = search(keep=1 + _SPARE_HITS * (n - 1))
        found = shells.grow(radius, 0.0, np.maximum(_reach(problem), 2 * radius), self.growth)
        codes = _sparsified(problem, found) if self.sparsify else found.codes
        order = np.lexsort((_length(problem, found.owner, codes), found.owner))
        reason = Finding(no_answer.EMPTY_SPHERES)
        return Proposals(found.owner[order], codes[order], reasons=dict.fromkeys(everyone.tolist(), reason))


def _place(problem: Problem, centres: Array, owner: Array, offsets: Array) -> Array:
    """A category has one axis, on which a level is as far away as its weight: half of that changes it."""
    bounds, domain = problem.bounds, problem.constraints.domain
    steps = offsets / domain.weights
    codes = centres[owner] + np.where(problem.schema.numeric, steps * problem.schema.scale, 0.0)
    for position in np.flatnonzero(problem.schema.categorical & bounds.free.any(axis=0)).tolist():
        open_to = bounds.open_levels(position)
        lottery = np.abs(steps[:, position]) * 2**20 % 1  # the offset's low digits are uniform, and pick the level
        pick = (np.nan_to_num(lottery) * open_to.sum(axis=1)[owner]).astype(np.intp)
        level = np.argsort(~open_to, axis=1, kind="stable")[owner, pick]
        moved = np.abs(steps[:, position]) > 0.5 * domain.level_weights[domain.levels(position)][level]
        codes[moved, position] = level[moved]
    if problem.constraints.spec.max_changes is None:
        return codes
    return trim(bounds, owner, bounds.snap(owner, codes), np.abs(offsets))


def _steps(problem: Problem, owner: Array, codes: Array) -> Array:
    constraints = problem.constraints
    return step_sizes(constraints, problem.rows[owner], codes) * constraints.feature_weights(codes)


def _length(problem: Problem, owner: Array, codes: Array) -> Array:
    return np.linalg.norm(_steps(problem, owner, codes), axis=1)


def _reach(problem: Problem) -> Array:
    """Twice the distance to the farthest permitted corner, so that draws land on the corners too."""
    bounds, rows = problem.bounds, problem.rows
    farthest = np.fmax(np.abs(bounds.high - rows), np.abs(rows - bounds.low)) / problem.schema.scale
    dearest = problem.constraints.domain.level_weights.max(initial=1.0)
    steps = np.where(bounds.free, np.where(problem.schema.numeric, farthest, dearest), 0.0)
    return 2 * np.linalg.norm(steps * problem.constraints.domain.weights, axis=1)


def _sparsified(problem: Problem, found: Draws) -> Array:
    """Undoes each hit's changes in turn, smallest first, wherever the target is still met without."""
    owner, codes = found.owner, found.codes.copy()
    steps = _steps(problem, owner, codes)
    for feature in np.argsort(steps, axis=1, kind="stable").T:
        lines = np.flatnonzero(found.valid & (steps[np.arange(len(owner)), feature] > 0))
        undone = problem.constraints.feature == feature[lines, None]
        trial = problem.repair(owner[lines], np.where(undone, problem.rows[owner[lines]], codes[lines]))
        permitted = problem.bounds.holds_once_snapped(owner[lines], trial)
        lines, trial = lines[permitted], trial[permitted]
        valid = problem.assess(owner[lines], trial).valid
        codes[lines[valid]] = trial[valid]
    return codes
