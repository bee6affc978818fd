"""Greedy steps towards a row on which a committee of networks is confident."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from scipy.special import softmax

from elsewise.core.arrays import Array
from elsewise.methods.base import Method, check_choice, check_counts, check_numbers
from elsewise.methods.gradient import BY_REPAIR
from elsewise.problem import Problem, Proposals
from elsewise.reference import Reference
from elsewise.search.gradient.calculus import gradient, require
from elsewise.search.gradient.committee import COMMITTEES, Dropout, Ensemble, committee_for
from elsewise.search.gradient.lanes import Lanes


@dataclass(frozen=True, kw_only=True)
class Greedy(Method):
    """Schut et al. (2021): moves the steepest feature by 1/`moves` of its range, until `members` networks agree.

    A feature moves at most `moves` times. The search ends at a valid row where the members' mean probability reaches
    `confidence`. They are fixed dropout masks on a torch module that has dropout, and otherwise a distilled ensemble.
    """

    confidence: float = 0.99
    moves: int = 10
    steps: int = 200
    uncertainty: Literal["auto", "dropout", "ensemble"] = "auto"
    members: int = 20
    epochs: int = 50

    serves: ClassVar[frozenset[str]] = BY_REPAIR

    def __post_init__(self) -> None:
        check_numbers(self, "confidence", at_most=1)
        check_counts(self, "moves", "steps", "epochs")
        check_counts(self, "members", at_most=200)
        check_choice(self, "uncertainty", COMMITTEES)

    @property
    def name(self) -> str:
        return "greedy"

    def prepare(self, reference: Reference) -> None:
        require(self.name, "torch")
        self._committee(reference)

    def propose(self, problem: Problem, n: int) -> Proposals:
        committee = self._committee(problem.reference)
        lanes = Lanes(problem, committee, n, hold=True)
        points = lanes.box.project(lanes.at, lanes.box.origin)
        used = np.zeros(points.shape)
        for _ in range(self.steps + 1):
            lanes.visit(points[lanes.at])
            opinions = committee.opinions(problem, lanes.codes[lanes.at])
            confidence = softmax(opinions, axis=2).mean(axis=0)[lanes.targets().numpy()]
            lanes.keep(-confidence)
            running = lanes.retire(lanes.valid[lanes.at] & (confidence >= self.confidence))
            if not running.any():
                break
            # The log odds rise where the loss falls, and unlike it they do not flatten out.
            slope = lanes.pull(-gradient(lanes.log_odds, opinions.mean(axis=0)[running]))
            if not lanes.retire(~self._move(lanes, slope, points, used)).any():
                break
        return lanes.proposals()

    def _committee(self, reference: Reference) -> Ensemble | Dropout:
        return committee_for(reference, self.uncertainty, self.members, self.epochs)

    def _move(self, lanes: Lanes, slope: Array, points: Array, used: Array) -> Array:
        """Moves each running lane along one axis, in place, and tells which could."""
        box, at, numeric = lanes.box, lanes.at, lanes.space.numeric
        slope = box.usable(at, points[at], slope)
        gain = np.where(numeric, np.abs(slope) * box.span, -slope) * (box.total(used[at]) < self.moves)
        # One feature may be every lane's best, so further lanes open with a lesser move in order to end elsewhere.
        place = (at % lanes.count + 1) // 2 * ~used[at].any(axis=1) % np.maximum((gain > 0).sum(axis=1), 1)
        axis = np.argsort(-gain, axis=1, kind="stable")[np.arange(len(at)), place]
        able = gain.max(axis=1) > 0
        at, axis, way = at[able], axis[able], -np.sign(slope[able, axis[able]])
        swapped = ~numeric[axis]  # a whole level at once, which spends all of that feature's moves
        points[at] *= ~(swapped[:, None] & (lanes.space.column == lanes.space.column[axis, None]))
        moved = points[at, axis] + np.where(swapped, 1, way * box.span[axis] / self.moves)
        points[at, axis] = np.clip(moved, box.low[at, axis], box.high[at, axis])
        used[at, axis] += np.where(swapped, self.moves, 1)
        return able
