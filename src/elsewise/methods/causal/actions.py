"""The search for one row's cheapest actions whose outcome meets the target with confidence."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from elsewise.constraints.repair import trim
from elsewise.core.arrays import Array, blocks, differs, first_of_each
from elsewise.core.targets import Probability
from elsewise.methods.causal.model import CausalModel
from elsewise.methods.objectives import step_sizes
from elsewise.methods.problem import Problem
from elsewise.methods.steps import at_stated_steps

_GRID_VALUES = 10
_SPREADS = (0.5, 0.25, 0.12, 0.06)  # how far each round of refinement strays from the best actions
_VARIATIONS = 48  # of each of them, in each round
_DROP_CHANCE = 0.15
_FIRST_BATCH = 8
_DRAWS_AT_ONCE = 12_800


class Recourse(NamedTuple):
    cost: float
    bound: float
    action: Array  # the row, with the values that the action sets
    outcome: Array  # and with their effects


class ActionSearch:
    """Tries a grid of about `budget` actions from the cheapest up, then finer steps round the best.

    `problem` has one row. After `run`, `nearest_miss` holds the permitted outcome that came closest without meeting
    the target, if any, and `unsure` tells whether one met it but not with confidence.
    """

    def __init__(self, problem: Problem, model: CausalModel, *, gamma: float, draws: int, budget: int, n: int) -> None:
        self._problem, self._model, self._row = problem, model, problem.rows[0]
        self._gamma, self._draws, self._budget, self._n = gamma, draws, budget, n
        self._rng = problem.rng(0)
        self._noise = model.noise(self._rng, draws)
        self._found: list[Recourse] = []
        self._least_miss = np.inf
        self.nearest_miss: Array | None = None
        self.unsure = False

    def run(self) -> list[Recourse]:
        """Up to `n`, cheapest first: the best action on each set of features, then others if there are too few sets."""
        self._try(self._grid())
        for spread in _SPREADS:
            if self._found:
                self._try(np.vstack([self._variations(found.action, spread) for found in self._best_per_set()]))
        ranked = [*self._best_per_set(), *self._found]
        distinct = first_of_each(np.zeros(len(ranked)), np.array([self._row, *(r.outcome for r in ranked)])[1:])
        return sorted((ranked[position] for position in distinct[: self._n]), key=lambda found: found.cost)

    def _grid(self) -> Array:
        """Every combination of the features' values if the budget allows; else each value alone, and random sets."""
        free = np.flatnonzero(self._problem.bounds.free[0])
        options = [np.append(self._row[position], self._values(int(position))) for position in free]
        counts = np.array([len(values) for values in options])
        if np.log(counts).sum() <= np.log(self._budget):
            picks = np.indices(tuple(counts)).reshape(len(free), -1).T
        else:
            singles = self._rng.permutation(np.argwhere(np.arange(1, counts.max()) < counts[:, None]))[: self._budget]
            alone = (np.arange(len(free)) == singles[:, :1]) * (singles[:, 1:] + 1)
            most = min(self._problem.constraints.max_changes, len(free))
            sizes = np.rint(2 * (most / 2) ** self._rng.random(self._budget))  # small sets as often as large ones
            chosen = self._rng.random((self._budget, len(free))).argsort(axis=1) < sizes[:, None]
            picks = np.vstack([alone, chosen * self._rng.integers(1, counts, chosen.shape)])
        actions = np.tile(self._row, (len(picks), 1))
        for position, values, pick in zip(free, options, picks.T, strict=True):
            actions[:, position] = values[pick]
        return actions

    def _values(self, position: int) -> Array:
        bounds = self._problem.bounds
        if self._problem.schema.categorical[position]:
            levels = np.flatnonzero(bounds.open_levels(position)[0])
            return self._rng.permutation(levels)[: self._budget]
        return np.linspace(bounds.low[0, position], bounds.high[0, position], _GRID_VALUES)

    def _variations(self, action: Array, spread: float) -> Array:
        shape = (max(_VARIATIONS, 2 * self._n // len(self._best_per_set())), len(action))
        stretched = self._row + (action - self._row) * (1 + spread * self._rng.standard_normal(shape))
        varied = np.where(self._problem.schema.numeric, stretched, action)
        return np.where(self._rng.random(shape) < _DROP_CHANCE, self._row, varied)

    def _try(self, wanted: Array) -> None:
        problem, row = self._problem, self._row
        problem.budget.check_time()
        owner = _owner(wanted)
        snapped = trim(problem.bounds, owner, problem.bounds.snap(owner, wanted))
        # A value outside its range may be set there, or be carried there as an effect.
        actions = np.vstack([snapped, np.where(differs(row, wanted), snapped, row)])
        actions = actions[first_of_each(_owner(actions), actions)]
        cost = self._cost(actions)
        order = np.argsort(cost, kind="stable")
        actions = actions[order[(cost[order] > 0) & (cost[order] < self._cutoff())]]
        outcomes = at_stated_steps(problem.constraints.domain, row, self._model.outcomes(row, actions))
        permitted = problem.bounds.holds(_owner(outcomes), outcomes)
        actions, outcomes = actions[permitted], outcomes[permitted]
        predictions = problem.assess(_owner(outcomes), outcomes)
        miss = np.where(predictions.valid, np.inf, predictions.miss)
        if miss.min(initial=np.inf) < self._least_miss:
            self._least_miss, self.nearest_miss = miss.min(), outcomes[miss.argmin()]
        self._confirm(actions[predictions.valid], outcomes[predictions.valid])

    def _confirm(self, actions: Array, outcomes: Array) -> None:
        """Keeps the actions, which come cheapest first, whose bound holds. Stops once no later one could be wanted."""
        self.unsure |= len(actions) > 0
        cost, size = self._cost(actions), max(_FIRST_BATCH, self._n)
        while len(cost) and cost[0] < self._cutoff():
            bound, holds = self._bounds(actions[:size], outcomes[:size])
            self._found += [Recourse(cost[i], bound[i], actions[i], outcomes[i]) for i in np.flatnonzero(holds)]
            self._found.sort(key=lambda found: found.cost)
            actions, outcomes, cost, size = actions[size:], outcomes[size:], cost[size:], size + size // 2

    def _bounds(self, actions: Array, outcomes: Array) -> tuple[Array, Array]:
        """The mean of each action's draws, less `gamma` standard deviations, and whether that meets the target."""
        problem, goal = self._problem, self._problem.goal
        mean, spread = self._measure(outcomes), np.zeros(len(actions))
        uncertain = np.flatnonzero(self._model.affected(self._row, actions).any(axis=1))
        low, high = np.fmin(problem.schema.low, outcomes), np.fmax(problem.schema.high, outcomes)
        for block in blocks(len(uncertain), _DRAWS_AT_ONCE // self._draws):
            lines = uncertain[block]
            draws = self._model.outcomes(self._row, actions[lines], self._noise)
            # The model may not take what the data never holds, such as a negative income.
            inside = np.clip(draws, low[lines].repeat(self._draws, 0), high[lines].repeat(self._draws, 0))
            values = self._measure(np.where(problem.schema.numeric, inside, draws)).reshape(-1, self._draws)
            mean[lines], spread[lines] = values.mean(axis=1), self._gamma * values.std(axis=1)
        if goal.predictor.is_regressor:
            return mean - goal.toward[0] * spread, (mean - spread >= goal.low[0]) & (mean + spread <= goal.high[0])
        return mean - spread, mean - spread >= (goal.target.at_least if isinstance(goal.target, Probability) else 0.5)

    def _measure(self, codes: Array) -> Array:
        """What the bound is on. For a class, its probability against the next likeliest, or 0 or 1 without any."""
        goal, predictions = self._problem.goal, self._problem.assess(_owner(codes), codes)
        if not goal.by_decision:
            return predictions.value.astype(float)
        return expit(predictions.score) if goal.predictor.gives_probabilities else predictions.valid.astype(float)

    def _cost(self, actions: Array) -> Array:
        constraints, schema = self._problem.constraints, self._problem.schema
        span = np.where(schema.high > schema.low, schema.high - schema.low, 1.0)
        sizes = step_sizes(constraints, self._row, actions, span)
        return np.linalg.norm(sizes * constraints.feature_weights(actions), axis=1)

    def _best_per_set(self) -> list[Recourse]:
        """The cheapest action on each of the `n` cheapest sets of features."""
        by_set: dict[bytes, Recourse] = {}
        for found in self._found:
            by_set.setdefault(differs(self._row, found.action).tobytes(), found)
        return list(by_set.values())[: self._n]

    def _cutoff(self) -> float:
        best = self._best_per_set()
        return best[-1].cost if len(best) == self._n else np.inf


def _owner(codes: Array) -> Array:
    return np.zeros(len(codes), np.int64)
