"""Finds durable answers: searches under the guiding refits, and raises a row's margin until the held-out ones agree."""

from collections.abc import Callable
from functools import partial

import numpy as np

from elsewise.core.arrays import Array, best_per_owner, first_of_each
from elsewise.methods import no_answer
from elsewise.methods.durable.survival import SurvivalTest
from elsewise.methods.no_answer import Finding
from elsewise.methods.objectives import distance
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.undoing import Accepts, undoable
from elsewise.models.goal import Predictions

Assess = Callable[[Array, Array], Predictions]
Propose = Callable[[Problem, Assess, Assess, int], Proposals]  # of a problem, an extra test, a guide, and n

# What each search adds to a row's margin beyond the shortfall: log odds, or standard deviations of the prediction.
_STEPS = (0.01, 0.03, 0.1, 0.3, 1.0)
_LEEWAY = 0.1  # under the greatest margin that a row has reached, for its last search
_ALTERNATIVES = 4  # further answers that the last search tries
_MOST_SUREST = 32  # per row. Many tie where every guiding refit is sure, as single trees are.


class DurableSearch:
    """`propose` runs one search. Afterwards `test.margin` holds the margin at which each row was first answered."""

    def __init__(self, problem: Problem, test: SurvivalTest, propose: Propose, n: int) -> None:
        self.problem, self.test, self.propose, self.n = problem, test, propose, n
        self.everyone = np.arange(len(problem.rows))
        self.margin, self.best_rate = np.zeros((2, len(self.everyone)))
        # Of the candidates that are valid now, those that the guiding refits favour most, and each row's margin there.
        self.surest_owner, self.surest = self.everyone[:0], problem.rows[:0]
        self.reached = np.full(len(self.everyone), -np.inf)
        self.owner, self.codes, self.survival = self.everyone[:0], problem.rows[:0], np.zeros(0)

    def proposals(self, accepts: Accepts | None, keeps_laws: bool) -> Proposals:
        """With `accepts`, the method's whole test of a candidate, answers lose the changes that it does not need."""
        first, rows = self._search(self.everyone, self.n)
        for step in _STEPS:
            self.margin[rows] += step
            if len(rows):
                _, rows = self._search(rows, self.n)
        if len(rows := self._fragile()):
            self.margin[rows] = self.reached[rows] - _LEEWAY
            self._search(rows, self.n + _ALTERNATIVES)
        if (lines := np.isin(self.surest_owner, self._fragile())).any():
            owner, codes = self.surest_owner[lines], self.surest[lines]
            distances = distance(self.problem.constraints, self.problem.rows[owner], codes)
            nearest_first = np.argsort(distances, kind="stable")
            self._judge(owner[nearest_first], codes[nearest_first])
        if accepts is not None:
            self._prune(accepts, keeps_laws)
        return self._reported(first)

    def _prune(self, accepts: Accepts, keeps_laws: bool) -> None:
        """Undoes what buys no survival. A fallback was never polished, and a later search asked for a wider margin."""
        problem, lines = self.problem, np.arange(len(self.owner))
        while len(lines):
            owner, codes = self.owner[lines], self.codes[lines]
            found = undoable(problem, owner, codes, problem.laws.holds(owner, codes) & keeps_laws, accepts)
            found = found.take(best_per_owner(found.line, -found.features.sum(axis=1)))
            if len(lines := lines[found.line]):
                self.codes[lines] = found.codes
                self.survival[lines] = self.test.verdict(self.owner[lines], found.codes)[1]
        self._keep(self.owner[:0], self.codes[:0], self.survival[:0])

    def _fragile(self) -> Array:
        """The rows that can meet the target now, but have no durable answer."""
        return np.setdiff1d(np.flatnonzero(self.reached > -np.inf), self.owner)

    def _search(self, rows: Array, n: int) -> tuple[Proposals, Array]:
        """What the search proposed, and the rows that are worth another."""
        problem = self.problem if len(rows) == len(self.everyone) else self.problem.take(rows)
        found = self.propose(problem, partial(self._test, rows), partial(self._guide, problem, rows), n)
        valid = problem.assess(found.owner, found.codes).valid
        rows = self._judge(rows[found.owner[valid]], found.codes[valid])
        return found, rows[np.bincount(self.owner, minlength=len(self.everyone))[rows] < self.n]

    def _judge(self, owner: Array, codes: Array) -> Array:
        """Keeps the durable answers. Returns the rows of the others, whose margins now rule those out."""
        durable, survival, shortfall = self.test.verdict(owner, codes)
        np.maximum.at(self.best_rate, owner, survival)
        newly = np.setdiff1d(owner[durable], self.owner)
        self.test.margin[newly] = self.margin[newly]
        self._keep(owner[durable], codes[durable], survival[durable])
        owner, codes = owner[~durable], codes[~durable]
        np.maximum.at(self.margin, owner, self.test.assess(owner, codes).value + shortfall[~durable])
        return np.unique(owner)

    def _test(self, rows: Array, owner: Array, codes: Array) -> Predictions:
        predictions = self.test.assess(owner := rows[owner], codes, self.margin)
        earlier = self.reached.copy()
        np.maximum.at(self.reached, owner, predictions.value)
        still, new = (earlier == self.reached)[self.surest_owner], predictions.value == self.reached[owner]
        owner, codes = np.append(self.surest_owner[still], owner[new]), np.vstack([self.surest[still], codes[new]])
        kept = best_per_owner(owner, count=_MOST_SUREST)
        self.surest_owner, self.surest = owner[kept], codes[kept]
        return predictions

    def _guide(self, problem: Problem, rows: Array, owner: Array, codes: Array) -> Predictions:
        now, later = problem.assess(owner, codes), self.test.assess(rows[owner], codes, self.margin)
        score, miss = np.minimum(now.score, later.score), np.maximum(now.miss, later.miss)
        return Predictions(now.value, score, miss, now.valid & later.valid)

    def _keep(self, owner: Array, codes: Array, survival: Array) -> None:
        """No two answers of a row change the same features."""
        owner, codes = np.append(self.owner, owner), np.vstack([self.codes, codes])
        distinct = first_of_each(owner, self.problem.constraints.changed(self.problem.rows[owner], codes))
        kept = distinct[best_per_owner(owner[distinct], count=self.n)]
        self.owner, self.codes, self.survival = owner[kept], codes[kept], np.append(self.survival, survival)[kept]

    def _reported(self, first: Proposals) -> Proposals:
        """The answers. Of a row that cannot meet the target even now, the first search has said all there is."""
        fragile, hopeless = self._fragile(), self.reached == -np.inf
        misses = np.flatnonzero(hopeless[first.owner])
        asked = self.test.refits.survive
        reasons = {
            row: Finding(no_answer.FRAGILE, (100 * asked, float(np.floor(round(100 * self.best_rate[row], 6)))))
            for row in fragile.tolist()
        }
        return Proposals(
            np.append(self.owner, first.owner[misses]),
            np.vstack([self.codes, first.codes[misses]]),
            [{"survival": rate} for rate in self.survival.tolist()] + [{}] * len(misses),
            {row: reason for row, reason in first.reasons.items() if hopeless[row]} | reasons,
            repaired=True,
            causes={row: cause for row, cause in first.causes.items() if hopeless[row]},
            closest=dict.fromkeys(reasons, np.nan),  # the target itself was met, so nothing came closest
        )
