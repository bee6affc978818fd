"""Makes new actions from those at hand."""

import numpy as np

from elsewise.core.arrays import Array, differs, first_of_each
from elsewise.problem import Problem

_DIGITS = 4  # of an amount; finer ones would serve nobody better, and be harder to read
_FINEST_SHARE = 0.003  # of an action's size: the least that a variation moves it


class Variation:
    """Varies the actions on the rows of `problem`. `seeds` are the rows' own answers, whose changes it borrows."""

    def __init__(self, problem: Problem, owner: Array, answers: Array, rng: np.random.Generator) -> None:
        self._domain, self._schema, self._rng = problem.constraints.domain, problem.schema, rng
        self._numeric, bounds = problem.schema.numeric, problem.bounds
        self._free: Array = np.any(bounds.free, axis=0)
        # Columns that must change as one share a unit, and are taken or dropped together.
        self._unit = np.arange(len(self._free))
        for group in problem.constraints.groups:
            self._unit[np.isin(self._unit, self._unit[group.columns])] = group.columns.min()
        rows = problem.rows[owner]
        changed = differs(rows, answers)
        in_unit = np.array([np.isin(self._unit, self._unit[own]) for own in changed]).reshape(changed.shape)
        self.seeds = self.rounded(np.where(self._numeric, answers - rows, np.where(in_unit, answers, np.nan)))
        self._room_up, self._room_down = (
            np.where(bounds.free & self._numeric, room, 0).clip(min=0)
            for room in (bounds.high - problem.rows, problem.rows - bounds.low)
        )
        self._up, self._down = self._room_up.max(axis=0), self._room_down.max(axis=0)
        self._levels = {
            position: np.flatnonzero(bounds.open_levels(position).any(axis=0))
            for position in np.flatnonzero(self._free & ~self._numeric).tolist()
        }

    def scaled(self, actions: Array, factors: Array) -> Array:
        """Each action with its amounts times each factor."""
        by_column = np.where(self._numeric, factors[:, None], 1.0)
        return self.distinct((actions[:, None] * by_column).reshape(-1, actions.shape[1]))

    def capped(self, action: Array, rows: Array) -> Array:
        """The action with no amount larger than one of `rows` can move by. It does the same for them."""
        capped = np.clip(action, -self._room_down[rows].max(axis=0), self._room_up[rows].max(axis=0))
        return np.where(self._numeric, np.where(capped == 0, np.nan, capped), action)

    def singles(self, count: int) -> Array:
        """Random actions that change one column."""
        actions, column = np.full((count, len(self._free)), np.nan), self._rng.choice(np.flatnonzero(self._free), count)
        rising = self._rng.random(count) * (self._up + self._down)[column] < self._up[column]
        amount = np.where(rising, self._up[column], -self._down[column]) * self._rng.random(count) ** 2
        for position, levels in self._levels.items():
            amount[column == position] = self._rng.choice(levels, (column == position).sum())
        actions[np.arange(count), column] = amount
        return actions

    def mutants(self, action: Array, donors: Array, count: int) -> Array:
        """Variations of about the action's own size, in which one change grows or comes in at the others' expense."""
        rng, lines = self._rng, np.arange(count)
        actions = np.tile(action, (count, 1))
        donor = np.where(rng.random((count, 1)) < 0.3, self.singles(count), rng.choice(donors, count))
        taken, dropped = self._one_unit(donor, 0.6), self._one_unit(actions, 0.3)
        share = _FINEST_SHARE ** (rng.random((count, 1)) ** 2)
        size = self._size(action[None])
        # A borrowed amount is added to the action's own, and is a share of the action's size in standard deviations.
        added = np.nan_to_num(actions) + np.sign(donor) * self._schema.scale * share * np.maximum(size, 1)
        actions = np.where(taken, np.where(self._numeric, added, donor), np.where(dropped, np.nan, actions))
        shaken = self._numeric & (rng.random(actions.shape) < 1 / max(int((~np.isnan(action)).sum()), 1))
        actions = np.where(shaken, actions * np.exp(share * rng.standard_normal(actions.shape)), actions)
        swaps = self._size(actions) - self._size(np.where(self._numeric, actions, np.nan))
        wanted = size * (1 - 0.5 * _FINEST_SHARE ** rng.random(count)) - swaps
        factor = np.maximum(wanted, 0) / np.maximum(self._size(actions) - swaps, 1e-300)
        factor[lines % 4 == 0] = 1  # an amount that stops at a bound costs less than its size says
        return self.rounded(np.where(self._numeric, actions * factor[:, None], actions))

    def merged(self, actions: Array, donors: Array) -> Array:
        """Each action with the changes of its donor, and the larger amount where both have one."""
        larger = np.isnan(actions) | (~np.isnan(donors) & (~self._numeric | (np.abs(donors) > np.abs(actions))))
        return np.where(larger, donors, actions)

    def simpler(self, action: Array) -> Array:
        """The action without each of its changes in turn."""
        units = np.unique(self._unit[~np.isnan(action)])
        return np.where(self._unit == units[:, None], np.nan, action)

    def distinct(self, actions: Array) -> Array:
        actions = self.rounded(actions)
        return actions[first_of_each(np.zeros(len(actions)), actions)]

    def _one_unit(self, actions: Array, chance: float) -> Array:
        """Marks, with the given chance, the columns of one of each action's changes."""
        present = ~np.isnan(actions)
        unit = self._unit[(present * self._rng.random(actions.shape)).argmax(axis=1)]
        return present & (self._unit == unit[:, None]) & (self._rng.random((len(actions), 1)) < chance)

    def _size(self, actions: Array) -> Array:
        """The cost for a row that makes every change in full."""
        steps = np.where(self._numeric, np.abs(actions) / self._schema.scale, ~np.isnan(actions))
        return np.nansum(steps * self._domain.weights, axis=1)

    def rounded(self, actions: Array) -> Array:
        """Amounts at their columns' precision, and no change that no row could make."""
        actions = np.where(self._free & ~(self._numeric & (actions == 0)), actions, np.nan)
        line, column = np.nonzero(self._numeric & ~np.isnan(actions))
        amounts, grid = actions[line, column], self._domain.grid
        readable = 10.0 ** np.clip(_DIGITS - 1 - np.floor(np.log10(np.abs(amounts))), 0, 300)
        amounts = np.rint(amounts * readable) / readable
        amounts = (
            np.rint(amounts * grid.unit[column] / grid.multiple[column]) * grid.multiple[column] / grid.unit[column]
        )
        actions[line, column] = np.where(amounts == 0, np.nan, amounts)
        return actions
