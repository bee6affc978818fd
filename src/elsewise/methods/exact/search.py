"""The exact search for a batch of rows: the answers with their bounds, or the reason that there is none."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from elsewise.core import causes
from elsewise.core.arrays import Array
from elsewise.methods import no_answer
from elsewise.methods.exact.boxes import BoxSearch
from elsewise.methods.exact.formulation import RowOptions
from elsewise.methods.exact.knapsack import cheapest_sum
from elsewise.methods.exact.proving import LEAST_GAP, BoundedAnswer, Candidate, CopyIsWrong, Prover, judged
from elsewise.methods.exact.space import answer_space
from elsewise.methods.exact.target import conditions_of
from elsewise.methods.no_answer import Finding
from elsewise.methods.problem import Problem, Proposals
from elsewise.methods.undoing import shorter_waits

Heuristic = Callable[[Problem, int], Proposals]
_UNFINISHED = Finding(no_answer.PROOF_UNFINISHED)


@dataclass
class _Findings:
    answers: list[BoundedAnswer] = field(default_factory=list)
    misses: list[Candidate] = field(default_factory=list)  # permitted candidates that show how close a row comes
    closest: float | None = None  # if that is proved
    cause: str = causes.SEARCH
    reason: Finding = _UNFINISHED


class ExactSearch:
    """`seconds` are for each row's programs. The `heuristic` finds the answers that they must beat."""

    def __init__(self, problem: Problem, heuristic: Heuristic, seconds: float, gap: float) -> None:
        model = problem.reference.compiled
        assert model is not None
        self.problem, self._heuristic, self._seconds, self._gap = problem, heuristic, seconds, gap
        self._model, self._space = model, answer_space(problem.bounds, model)
        self._targets = conditions_of(problem.goal, model)
        self._spent: dict[int, float] = {}  # seconds, by row

    def proposals(self, n: int) -> Proposals:
        problem, rows = self.problem, np.arange(len(self.problem.rows))
        options = [RowOptions(self._space, row) for row in rows.tolist()]
        if problem.constraints.has_dependencies:
            _ = [own.formulas for own in options]  # a rule that is not linear is refused before any work
        solved = self._untied(options)
        points = {row: codes for row, (codes, _) in solved.items() if codes is not None}
        asked = judged(problem, np.array([*rows, *points]), np.vstack([problem.rows, *points.values()]))
        copied = np.array([own.copied for own in asked[: len(rows)]])
        candidates = dict(zip(points, asked[len(rows) :], strict=True))
        first = {row: BoundedAnswer(candidates.get(row), bound) for row, (_, bound) in solved.items() if copied[row]}
        findings = {
            row: _Findings([answer._replace(candidate=self._without_idle_changes(row, own))])
            for row, answer in first.items()
            if n == 1 and (own := answer.candidate) and own.valid and own.copied and answer.is_within(self._gap)
        }
        known = self._starts(np.array([row for row in rows[copied] if row not in findings], np.intp), n, True)
        for row in known:
            try:
                findings[row] = self._prove(options[row], known[row], first.get(row, BoundedAnswer(None, 0.0)), n)
            except CopyIsWrong:
                copied[row] = False
        for row, found in self._starts(rows[~copied], n, False).items():
            answers = self._unnested(row, [candidate for candidate in found if candidate.valid])
            findings[row] = _Findings([BoundedAnswer(candidate, 0.0) for candidate in answers], found)
            findings[row].reason = Finding(no_answer.COPY_FAILS)
        return self._as_proposals(dict(sorted(findings.items())))

    def _prover(self, options: RowOptions, known: list[Candidate]) -> Prover:
        _ = options.segments  # whose kernel may have to be compiled, which is no part of the row's time
        return Prover(self.problem, options, self._targets[options.row], self._gap, self._deadline(options.row), known)

    def _deadline(self, row: int) -> float:
        return min(time.time() + self._seconds - self._spent.get(row, 0.0), self.problem.budget.deadline)

    def cheapest_within(self, row: int, column: int, low: float, high: float) -> BoundedAnswer:
        """The row's cheapest answer among those that keep one number from `low` to `high`."""
        try:
            return self._prover(RowOptions(self._space.narrowed(column, low, high), row), []).cheapest()
        except CopyIsWrong:
            return BoundedAnswer(None, 0.0)

    def _untied(self, options: list[RowOptions]) -> dict[int, tuple[Array | None, float]]:
        """By row, a quick solver's candidate and bound. It ignores whatever ties columns together.

        The bound holds all the same. So a candidate that happens to meet all the rest is cheapest of all.
        """
        constraints, model, structure = self.problem.constraints, self._model, self._model.structure
        share_a_cost = len(constraints.lead) < len(constraints.feature)  # as several clocks do
        if constraints.groups or constraints.derived or share_a_cost or structure.has_hidden_layers:
            return {}
        only_trees = len(structure.trees.roots) and not (structure.offsets.any() or structure.slopes.any())
        if not model.additive and not (only_trees and self._targets[0].alternatives == 1):
            return {}
        solve, gap = self._by_knapsack if model.additive else self._by_boxes, max(self._gap, LEAST_GAP)
        return {own.row: solve(own, gap) for own in options if own.has_candidates}

    def _by_knapsack(self, options: RowOptions, gap: float) -> tuple[Array | None, float]:
        """It heeds only the nearer end of the target."""
        target, side = self._targets[options.row], -int(self.problem.goal.toward[options.row] < 0)
        return cheapest_sum(options, target.weights[side, 0], target.least[side], gap)

    def _by_boxes(self, options: RowOptions, gap: float) -> tuple[Array | None, float]:
        search, start = BoxSearch(options, self._targets[options.row], gap), time.time()
        search.run(self._deadline(options.row))
        self._spent[options.row] = time.time() - start
        return search.best, search.bound

    def _starts(self, rows: Array, n: int, on_copy: bool) -> dict[int, list[Candidate]]:
        """The heuristic's answers for each of the rows, or else its nearest miss."""
        starts: dict[int, list[Candidate]] = {row: [] for row in rows.tolist()}
        if len(rows):
            part = self.problem.take(rows)
            proposed = self._heuristic((on_copy and part.on_compiled_copy()) or part, n)
            owner = rows[proposed.owner]
            for row, candidate in zip(owner.tolist(), judged(self.problem, owner, proposed.codes), strict=True):
                starts[row] += [candidate] if candidate.permitted else []
        return starts

    def _prove(self, options: RowOptions, known: list[Candidate], first: BoundedAnswer, n: int) -> _Findings:
        known = [first.candidate, *known] if first.candidate and first.candidate.permitted else known
        if not all(candidate.copied for candidate in known):
            raise CopyIsWrong
        row, answers = options.row, list[BoundedAnswer]()
        prover = self._prover(options, [candidate for candidate in known if candidate.valid])
        answer, earlier = prover.cheapest(bound=first.bound), []
        while answer.candidate is not None:
            answers.append(answer._replace(candidate=(plain := self._without_idle_changes(row, answer.candidate))))
            if len(answers) == n:
                break
            earlier.append(self._changed(row, plain))
            answer = prover.cheapest(earlier, answer.bound)
        if answers or answer.bound < math.inf:
            return _Findings(answers, known)
        is_impossible = not self.problem.bounds.inferred_limits(row) or prover.is_impossible()
        cause, (miss, is_closest) = causes.IMPOSSIBLE if is_impossible else causes.DATA_LIMITS, prover.closest()
        reason = Finding(no_answer.PROVED if is_closest else no_answer.PROVED_BUT_NOT_CLOSEST)
        misses = known if miss is None else [*known, miss]
        return _Findings([], misses, miss.value if miss and is_closest else None, cause, reason)

    def _without_idle_changes(self, row: int, answer: Candidate) -> Candidate:
        """A feature of weight 0 changes at no cost, so a solver may change it for no reason. So may a wait."""
        constraints, own = self.problem.constraints, self.problem.rows[row]
        costless = np.flatnonzero(constraints.feature_weights(answer.codes[None])[0] == 0)
        for feature in np.intersect1d(self._changed(row, answer), costless):
            codes = np.where(constraints.feature == feature, own, answer.codes)
            undone = judged(self.problem, np.array([row]), codes[None])[0]
            answer = undone if undone.valid else answer
        line, shorter = shorter_waits(self.problem, np.array([row]), answer.codes[None])
        return next((found for found in judged(self.problem, line + row, shorter) if found.valid), answer)

    def _changed(self, row: int, answer: Candidate) -> Array:
        return np.flatnonzero(self.problem.constraints.changed(self.problem.rows[[row]], answer.codes[None])[0])

    def _unnested(self, row: int, found: list[Candidate]) -> list[Candidate]:
        kept: list[Candidate] = []
        for candidate in sorted(found, key=lambda candidate: candidate.cost):
            if not any(np.isin(self._changed(row, other), self._changed(row, candidate)).all() for other in kept):
                kept.append(candidate)
        return kept

    def _as_proposals(self, findings: dict[int, _Findings]) -> Proposals:
        lines: list[tuple[int, Array, dict[str, Any]]] = []
        for row, found in findings.items():
            if self.problem.constraints.clocks.skipping(self.problem.rows[row]) is not None:
                found.answers, found.closest = [answer._replace(bound=0.0) for answer in found.answers], None
            for answer in found.answers:
                assert answer.candidate is not None
                proof = "optimal" if answer.is_within(self._gap) else "bounded"
                lines.append((row, answer.candidate.codes, {"proof": proof, "lower_bound": float(answer.bound)}))
        unanswered = {row: found for row, found in findings.items() if not found.answers}
        lines += [(row, miss.codes, {}) for row, found in unanswered.items() for miss in found.misses]
        return Proposals(
            np.array([row for row, _, _ in lines], np.intp),
            np.array([codes for _, codes, _ in lines]),
            [details for _, _, details in lines],
            reasons={row: found.reason for row, found in unanswered.items()},
            causes={row: found.cause for row, found in unanswered.items()},
            closest={row: found.closest for row, found in unanswered.items() if found.closest is not None},
            repaired=True,
        )
