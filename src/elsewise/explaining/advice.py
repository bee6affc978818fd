"""What a person needs to know to follow an answer: whether it is possible, and which of its changes are needed."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from elsewise.core.arrays import Array, differs, memory_blocks
from elsewise.methods.base import Method
from elsewise.methods.problem import Problem
from elsewise.methods.undoing import own_changes, undoable, undone
from elsewise.models.goal import Goal

_TOLERANCE = 1e-4  # of the output's scale: well above single precision's error, and below any real difference


def agree(goal: Goal, own: Array, copied: Array) -> Array:
    """Whether values by the model and by its compiled copy are the same."""
    return np.abs(own - copied) <= _TOLERANCE * (goal.profile.spread + np.abs(own))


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
        problem = self.problem
        changed = own_changes(problem, self.owner, self.codes)
        valid, lawful = np.zeros((2, *changed.shape), bool)
        lines, features = np.nonzero(changed)
        for block in memory_blocks(len(lines), self.codes.shape[1]):
            line, feature = lines[block], features[block]
            codes, permitted = self._without(line, np.arange(changed.shape[1]) == feature[:, None])
            permitted &= differs(codes, problem.rows[self.owner[line]]).any(axis=1)  # the row itself misses
            valid[line, feature], lawful[line, feature] = self.valid(line, codes, permitted), self.lawful(line, codes)
        return valid, lawful

    @cached_property
    def _forced(self) -> Array:
        """(answers, features): the changes that only a law keeps from being undone, alone or with any others."""
        valid, lawful = self.undoing
        forced = valid & ~lawful
        if len(lines := np.flatnonzero(forced.any(axis=1))):
            accepts = partial(self.method.accepts, self.problem)
            found = undoable(self.problem, self.owner[lines], self.codes[lines], self.possible[lines], accepts)
            np.logical_and.at(forced, lines[found.line], ~found.features)
        return forced

    @property
    def needed(self) -> Array:
        """(answers, features): whether undoing that change loses the target, or breaks a constraint or a law."""
        return ~self.undoing[0] | self._forced

    @property
    def for_laws(self) -> Array:
        """(answers, features): the changes that a law needs, and that the model would do without all at once."""
        forced = self._forced.copy()
        if len(several := np.flatnonzero(forced.sum(axis=1) > 1)):
            forced[several] &= self.valid(several, *self._without(several, forced[several]))[:, None]
        return forced

    def _without(self, line: Array, features: Array) -> tuple[Array, Array]:
        """Answers with the marked features undone, and which of them the constraints permit."""
        codes = undone(self.problem, self.owner[line], self.codes[line], features)
        return codes, self.problem.bounds.holds_once_snapped(self.owner[line], codes)

    def valid(self, line: Array, codes: Array, permitted: Array) -> Array:
        """Which variations of the answers meet the target. The model is asked only about the `permitted` ones."""
        valid = permitted.copy()
        if permitted.any():
            valid[permitted] = self.method.accepts(self.problem, self.owner[line[permitted]], codes[permitted])
        return valid

    def lawful(self, line: Array, codes: Array) -> Array:
        """Which variations of the answers keep the laws. An answer that breaks one already is not held to them."""
        return self.problem.laws.holds(self.owner[line], codes) | ~self.possible[line]
