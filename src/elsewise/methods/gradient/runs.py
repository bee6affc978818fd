"""What every gradient search shares: it shows its points to the real model, and the best are remembered.

A search moves through relaxed points. Each is projected on a permitted, rounded row, and the loss and its gradient are
taken there, so a search keeps going until the row that would be returned is valid.
"""

import numpy as np
from scipy.special import logit

from elsewise.constraints.bounds import RowBounds
from elsewise.core.arrays import Array, best_per_owner, differs
from elsewise.core.targets import Probability
from elsewise.data.onehot import OneHotSpace
from elsewise.methods.gradient.autodiff import Function, Tensor, gradient, tensor
from elsewise.methods.gradient.fitting import space_of
from elsewise.methods.gradient.sources import Source, ask_logits
from elsewise.methods.objectives import distance
from elsewise.methods.problem import Problem, Proposals

_NOISE, _HOLDING = 1, 2  # random streams
# Two answers are near-copies if they are closer than this share of the dearer one's distance, or than this many
# standard deviations.
_LEAST_SHARE_APART, _LEAST_APART = 0.3, 0.1
LONGEST_STEP = 0.5  # standard deviations; a steep model would otherwise throw a row to its bounds at once
_ROUNDING_ERROR = 1e-9  # last bits vary with the batch, and must not decide whether a point is on a bound


class ParallelRuns:
    """`count` searches for each row, side by side. `active` lists those still going; arrays cover all of them."""

    def __init__(self, problem: Problem, source: Source, count: int, *, independent: bool = True) -> None:
        """Runs that are `independent` of each other would all end at the same answer.

        So a row's further runs come in pairs that leave opposite halves of the features alone, and an answer that is
        still a near-copy of a better one is dropped.
        """
        self._independent = independent
        self.problem, self.source, self.count = problem, source, count
        self.owner = owner = np.repeat(np.arange(len(problem.rows)), count)
        self.active = np.arange(len(owner))
        self.later = self.active % count > 0
        self.space, self.rows = space_of(problem.reference), problem.rows[owner]
        self.feasible = FeasibleSet(self.space, problem.bounds, owner, self._held() if independent else None)
        # By run and axis. Of the numbers, only a dummy has prices, and it can only change to its other value.
        levels = np.arange(len(self.space.column)) - np.searchsorted(self.space.column, self.space.column)
        changed = np.where(self.space.numeric, 1 - self.rows[:, self.space.column], levels)
        self.weights = problem.constraints.domain.weights_at(self.space.column, changed)
        # Only one clock is free, but the model feels them all.
        self._clocks = np.flatnonzero(problem.constraints.is_clock[self.space.column])
        self._felt = self.feasible.movable.copy()
        running = ~np.isnan(problem.schema.amounts(self.rows)[:, self.space.column[self._clocks]])
        self._felt[:, self._clocks] = running & self._felt[:, self._clocks].any(axis=1, keepdims=True)
        self._backward = source.begin(problem, self._felt)

        self.codes = np.full(self.rows.shape, np.inf)  # the latest projection
        self.scored = self.rows.copy()  # the latest projection that the model could score
        self.logits = np.zeros((len(owner), max(len(problem.reference.predictor.classes), 1)))
        self.valid = np.zeros(len(owner), bool)
        self.step_scale = np.ones((len(owner), 1))  # halves each time that a prediction jumps over its range
        self.found = np.zeros(len(owner), bool)
        self._answers = self.rows.copy()
        self.cost, self._miss = np.full(len(owner), np.inf), np.full(len(owner), np.inf)
        self._slope: Array | None = None
        self._side = np.zeros(len(owner))

    def noise(self, width: int) -> Array:
        """(runs, width) of standard normal draws, from each row's own stream."""
        rows = range(len(self.problem.rows))
        return np.vstack([self.problem.rng(row, _NOISE).standard_normal((self.count, width)) for row in rows])

    def evaluate(self, points: Array) -> None:
        """Projects the points of the active runs, and asks the model about the rows that are new."""
        problem, active = self.problem, self.active
        problem.budget.check_time()
        codes = self.space.decode(points, self.rows[active])
        codes = problem.repair(self.owner[active], codes, self._gains(codes))
        new = differs(codes, self.codes[active]).any(axis=1)
        if not new.any():
            return
        active, codes, owner, goal = active[new], codes[new], self.owner[active[new]], problem.goal
        self.codes[active] = codes
        logits, outputs = ask_logits(problem.reference, problem.schema, problem.budget, codes)
        # Where the model fails, a run keeps the slope of its last good row, which may carry it across the gap.
        scored = ~np.isnan(logits[:, 0])
        self.scored[active[scored]], self.logits[active[scored]] = codes[scored], logits[scored]
        predictions, permitted = goal.predictions(owner, outputs), problem.bounds.holds_once_snapped(owner, codes)
        valid = permitted & (goal.firm(owner, predictions) | (goal.by_decision and goal.profile.decides_apart))
        doubtful = valid & (goal.profile.decides_apart | (np.abs(predictions.score) < 1e-3))
        if doubtful.any():
            valid[doubtful] = problem.assess(owner[doubtful], codes[doubtful]).valid
        self.valid[active] = valid
        closer = permitted & ~self.found[active] & (predictions.miss.round(9) < self._miss[active])
        self._answers[active[closer]], self._miss[active[closer]] = codes[closer], predictions.miss.round(9)[closer]
        side = (predictions.value > goal.high[owner]) * 1.0 - (predictions.value < goal.low[owner])
        self.step_scale[active[side * self._side[active] < 0]] /= 2
        self._side[active[scored]] = side[scored]

    def keep_best(self, cost: Array | float = 0.0) -> None:
        """Each active run's row becomes its answer, if it is valid and costs no more than the last."""
        cost = np.broadcast_to(np.round(cost, 9), self.active.shape)
        better = self.valid[self.active] & (cost <= self.cost[self.active])
        active = self.active[better]
        self._answers[active], self.cost[active], self.found[active] = self.codes[active], cost[better], True

    def stop(self, done: Array) -> Array:
        """Stops the active runs marked `done`, and gives the mask of the others."""
        self.active = self.active[~done]
        return ~done

    def slope(self, loss: Function) -> Array:
        """The gradient on the active runs' axes of a loss on their logits."""
        return self.backward(gradient(loss, self.logits[self.active]))

    def backward(self, upstream: Array) -> Array:
        active = self.active
        slope = self._backward(active, self.scored[active], self.logits[active], upstream) * self._felt[active]
        if len(self._clocks):
            slope[:, self._clocks] = self._slope_of_waiting(slope[:, self._clocks])
        slope = slope * self.feasible.movable[active]
        if self._slope is None:
            self._slope = np.zeros(self.feasible.origin.shape)
        telling = slope.any(axis=1)
        self._slope[self.active[telling]] = slope[telling] / np.abs(slope[telling]).max(axis=1, keepdims=True)
        return slope

    def targets(self) -> Tensor:
        """(active runs, classes): true at each class that will do."""
        return tensor(self.problem.goal.wanted[self.owner[self.active]])

    def target_logit(self, logits: Tensor) -> Tensor:
        """The logit of the wanted classes, taken together as one."""
        return logits.masked_fill(~self.targets(), -np.inf).logsumexp(-1)

    def log_odds(self, logits: Tensor) -> Tensor:
        """Of the target against every other class together."""
        return self.target_logit(logits) - logits.masked_fill(self.targets(), -np.inf).logsumexp(-1)

    def edge(self) -> Tensor:
        """The log odds at which the goal is met: 0 unless a probability is asked for or the threshold is tuned."""
        goal = self.problem.goal
        if isinstance(goal.target, Probability):
            return float(logit(np.clip(goal.target.at_least, 1e-6, 1 - 1e-6)))
        return tensor(goal.threshold[self.owner[self.active]])

    def loss(self, logits: Tensor) -> Tensor:
        """−log p(target), with the edge moved to a half. For a regression, the gap to a point inside the range."""
        goal, owner = self.problem.goal, self.owner[self.active]
        if not goal.predictor.is_regressor:
            short = self.edge() - self.log_odds(logits)
            return short.logaddexp(short.new_zeros(()))
        low, high, spread = goal.low[owner], goal.high[owner], goal.profile.spread
        inset = np.minimum(high - low, spread) / 2
        return (logits[:, 0] - tensor(np.where(goal.toward[owner] > 0, low + inset, high - inset))).abs() / spread

    def hinge(self, shortfall: Tensor) -> Tensor:
        """max(0, `shortfall`), but with its slope kept for as long as the model refuses the row, as it may on a tie."""
        return shortfall.relu().where(tensor(self.valid[self.active]), shortfall)

    def proposals(self) -> Proposals:
        """Each row's answers, nearest first, then the closest attempts of the runs that found none."""
        size = distance(self.problem.constraints, self.rows, self._answers).round(9)
        order = best_per_owner(self.owner, ~self.found, size, count=self.count)
        order = order[~self._near_copies(order, size)] if self._independent else order
        details = [{"gradients": self.source.name}] * len(order)
        return Proposals(self.owner[order], self._answers[order], details, repaired=True)

    def _near_copies(self, order: Array, size: Array) -> Array:
        """Marks the runs in `order`, which lists each row's best first, whose answer repeats one that is kept."""
        runs, copies = order.reshape(-1, self.count), np.zeros((len(self.problem.rows), self.count), bool)
        for place in range(1, self.count):
            own, earlier = runs[:, place].repeat(place), runs[:, :place].ravel()
            gaps = distance(self.problem.constraints, self._answers[own], self._answers[earlier])
            close = (gaps < np.maximum(_LEAST_SHARE_APART * size[own], _LEAST_APART)) & self.found[own]
            copies[:, place] = (close.reshape(-1, place) & ~copies[:, :place]).any(axis=1)
        return copies.ravel()

    def _slope_of_waiting(self, slope: Array) -> Array:
        """For each clock, the slope of a rise in it that takes the other clocks along."""
        clocks = self.problem.constraints.clocks
        scale = self.problem.schema.scale
        # A window's one step is spread over its length, as a fall of one standard deviation.
        speed = np.append(clocks.rates / scale[clocks.rising], -1 / clocks.lengths)[np.argsort(clocks.positions)]
        return (slope @ speed)[:, None] / speed

    def _gains(self, codes: Array) -> Array | None:
        """What each change does for the loss, to first order: `max_changes` keeps those that do most."""
        if self._slope is None or self.problem.constraints.spec.max_changes is None:
            return None
        change = (
            self.space.encode(self.problem.bounds.snap(self.owner[self.active], codes))
            - self.feasible.origin[self.active]
        )
        gains = np.zeros(codes.shape)
        gains[:, self.feasible.columns] = -self.feasible.per_column(self._slope[self.active] * change).round(6)
        return gains

    def _held(self) -> Array:
        held = np.zeros((len(self.problem.rows), self.count, self.rows.shape[1]), bool)
        for row, free in enumerate(self.problem.bounds.free):
            rng = self.problem.rng(row, _HOLDING)
            for run in range(1, self.count):
                held[row, run, free] = rng.permutation(free.sum()) % 2 if run % 2 else ~held[row, run - 1, free]
        return held.reshape(self.rows.shape)


class FeasibleSet:
    """Arrays are (runs, axes), where a run is one search for one row. `active` lists the runs that a call is for.

    A number lies between `low` and `high`. The `mixed` levels of a category have weights that sum to 1.
    """

    def __init__(self, space: OneHotSpace, bounds: RowBounds, owner: Array, held: Array | None = None) -> None:
        """`held` marks cells, as (runs, columns), that keep their value if they may."""
        self.space, schema = space, space.schema
        self.columns, self._starts, self._group = np.unique(space.column, return_index=True, return_inverse=True)
        self.origin = space.encode(bounds.rows)[owner]
        self.span = np.where(space.numeric, ((schema.high - schema.low) / schema.scale)[space.column], 1.0)
        self.span[self.span == 0] = 1.0
        stays = bounds.stays[owner][:, space.column]
        free = bounds.free[owner][:, space.column] & ~(False if held is None else held[:, space.column] & stays)
        low, high = (
            ((bound[owner] - schema.mean) / schema.scale)[:, space.column] for bound in (bounds.low, bounds.high)
        )
        for position, block in space.blocks.items():
            low[:, block], high[:, block] = 0, bounds.open_levels(position)[owner, : block.stop - block.start]
        low, high = (
            np.where(stays, np.fmin(low, self.origin), low),
            np.where(stays, np.fmax(high, self.origin), high),
        )
        self.low, self.high = np.where(free, low, self.origin), np.where(free, high, self.origin)
        self.movable = self.low < self.high
        # A level that the data never had has no axis: the row keeps it while every weight is under a half.
        self.mixed = self.movable & ~space.numeric & ((self.total(self.origin) > 0) | ~stays)

    def per_column(self, values: Array) -> Array:
        """Sums over the axes of each of `columns`."""
        return np.add.reduceat(values, self._starts, axis=1, dtype=float)

    def total(self, values: Array) -> Array:
        """For each axis, the sum over its column."""
        return self.per_column(values)[:, self._group]

    def largest(self, values: Array) -> Array:
        """For each axis, the maximum over its column."""
        return np.maximum.reduceat(values, self._starts, axis=1)[:, self._group]

    def project(self, active: Array, points: Array) -> Array:
        """The nearest points of the set."""
        clipped, mixed = np.clip(points, self.low[active], self.high[active]), self.mixed[active]
        kept = mixed
        while mixed.any():  # Michelot's projection on a simplex, for every category at once
            excess = (self.total(points * kept) - 1) / np.maximum(self.total(kept), 1)
            still = kept & (points > excess)
            if (still == kept).all():
                return np.where(mixed, (points - excess) * kept, clipped)
            kept = still
        return clipped

    def shrink(self, active: Array, points: Array, amounts: Array) -> Array:
        """The proximal step for a distance of `amounts` × |point − origin|, which leaves weak changes at exactly 0."""
        origin = self.origin[active]
        change = points - origin
        softened = origin + np.sign(change) * np.maximum(np.abs(change) - amounts, 0)
        # Within a category that distance is twice the weight that has gone to other levels than the row's own.
        return self.project(active, np.where(self.mixed[active], points - 2 * amounts * (1 - origin), softened))

    def usable(self, active: Array, points: Array, slope: Array) -> Array:
        """`slope` without what pushes against a bound. A level's is taken relative to the present mix."""
        mixed = self.mixed[active]
        slope = slope - mixed * self.total(slope * points * mixed)
        blocked = ((points <= self.low[active] + _ROUNDING_ERROR) & (slope > 0)) | (
            (points >= self.high[active] - _ROUNDING_ERROR) & (slope < 0)
        )
        return np.where(blocked, 0.0, slope)

    def step(self, active: Array, points: Array, move: Array, amounts: Array) -> Array:
        """Goes against `move` and shrinks by `amounts`, both scaled down if that would be too long a step."""
        longest = np.abs(self.usable(active, points, move)).max(axis=1, keepdims=True)
        share = LONGEST_STEP / np.maximum(longest, LONGEST_STEP)
        return self.shrink(active, points - share * move, share * amounts)
