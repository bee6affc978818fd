"""What a person needs to know to follow an answer: whether it is possible, and which of its changes are needed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elsewise.constraints.repair import follow_on
from elsewise.core.arrays import Array, memory_blocks
from elsewise.methods.base import Method
from elsewise.problem import Problem


@dataclass(frozen=True)
class Answers:
    """Valid answers to a problem, to be tried with one feature changed. A *line* is a position among them."""

    method: Method
    problem: Problem
    owner: Array
    codes: Array

    @cached_property
    def possible(self) -> Array:
        """Whether each answer keeps every law of the data that its row kept."""
        return self.problem.laws.holds(self.owner, self.codes)

    @cached_property
    def undoing(self) -> tuple[Array, Array]:
        """(answers, features) twice: whether undoing that change alone leaves a valid answer, and a lawful one."""
        problem, constraints = self.problem, self.problem.constraints
        origin = problem.rows[self.owner]
        changed = constraints.changed(origin, self.codes)
        valid, lawful = np.zeros((2, *changed.shape), bool)
        lines, features = np.nonzero(changed & ~constraints.is_derived[constraints.lead])
        for block in memory_blocks(len(lines), origin.shape[1]):
            line, feature = lines[block], features[block]
            undone = np.where(constraints.feature == feature[:, None], origin[line], self.codes[line])
            undone = follow_on(problem.bounds, self.owner[line], undone)
            valid[line, feature] = self.valid(line, undone, problem.bounds.holds_once_snapped(self.owner[line], undone))
            lawful[line, feature] = self.lawful(line, undone)
        return valid, lawful

    @property
    def needed(self) -> Array:
        """(answers, features): whether undoing that change alone loses the target, or breaks a constraint or a law."""
        valid, lawful = self.undoing
        return ~(valid & lawful)

    @property
    def for_laws(self) -> Array:
        """(answers, features): the changes that a law needs, and that the model would do without all at once."""
        valid, lawful = self.undoing
        forced = valid & ~lawful
        if len(several := np.flatnonzero(forced.sum(axis=1) > 1)):
            bounds, owner = self.problem.bounds, self.owner[several]
            undo = forced[several][:, self.problem.constraints.feature]
            undone = follow_on(bounds, owner, np.where(undo, self.problem.rows[owner], self.codes[several]))
            forced[several] &= self.valid(several, undone, bounds.holds_once_snapped(owner, undone))[:, None]
        return forced

    def with_value(self, line: Array, column: Array, value: Array) -> Array:
        """Answers with one number replaced. Derived columns and the other clocks follow it."""
        constraints, owner = self.problem.constraints, self.owner[line]
        codes = self.codes[line]
        if constraints.is_clock.any():
            waits = constraints.is_clock[column, None] & constraints.is_clock
            codes = np.where(waits, self.problem.rows[owner], codes)
        codes[np.arange(len(line)), column] = value
        return follow_on(self.problem.bounds, owner, codes)

    def valid(self, line: Array, codes: Array, permitted: Array) -> Array:
        """Which variations of the answers meet the target. The model is asked only about the `permitted` ones."""
        valid = permitted.copy()
        if permitted.any():
            valid[permitted] = self.method.accepts(self.problem, self.owner[line[permitted]], codes[permitted])
        return valid

    def lawful(self, line: Array, codes: Array) -> Array:
        """Which variations of the answers keep the laws. An answer that breaks one already is not held to them."""
        return self.problem.laws.holds(self.owner[line], codes) | ~self.possible[line]
