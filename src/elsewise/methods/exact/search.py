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
from elsewise.methods.exact.formulation import RowOptions
from elsewise.methods.exact.knapsack import cheapest_sum
from elsewise.methods.exact.proving import LEAST_GAP, BoundedAnswer, Candidate, CopyIsWrong, Prover, judged
from elsewise.methods.exact.space import answer_space
from elsewise.methods.exact.target import conditions_of
from elsewise.methods.no_answer import Finding
from elsewise.methods.problem import Problem, Proposals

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

    def proposals(self, n: int) -> Proposals:
        problem, rows = self.problem, np.arange(len(self.problem.rows))
        options = [RowOptions(self._space, row) for row in rows.tolist()]
        if problem.constraints.has_dependencies:
            _ = [own.formulas for own in options]  # a rule that is not linear is refused before any work
        copied = np.array([own.copied for own in judged(problem, rows, problem.rows)])
        first = self._by_knapsack([own for own in options if copied[own.row]])
        known = self._starts(np.array([row for row in rows[copied] if n > 1 or row not in first], np.intp), n, True)
        findings = {row: _Findings([answer]) for row, answer in first.items()}
        for row in known:
            try:
                findings[row] = self._prove(options[row], known[row], first.get(row), n)
            except CopyIsWrong:
                copied[row] = False
        for row, found in self._starts(rows[~copied], n, False).items():
            answers = self._unnested(row, [candidate for candidate in found if candidate.valid])
            findings[row] = _Findings([BoundedAnswer(candidate, 0.0) for candidate in answers], found)
            findings[row].reason = Finding(no_answer.COPY_FAILS)
        return self._as_proposals(dict(sorted(findings.items())))

    def _prover(self, options: RowOptions, known: list[Candidate]) -> Prover:
        _ = options.segments  # whose kernel may have to be compiled, which is no part of the row's time
        deadline = min(time.time() + self._seconds, self.problem.budget.deadline)
        return Prover(self.problem, options, self._targets[options.row], self._gap, deadline, known)

    def cheapest_within(self, row: int, column: int, low: float, high: float) -> BoundedAnswer:
        """The row's cheapest answer among those that keep one number from `low` to `high`."""
        try:
            return self._prover(RowOptions(self._space.narrowed(column, low, high), row), []).cheapest()
        except CopyIsWrong:
            return BoundedAnswer(None, 0.0)

    def _by_knapsack(self, options: list[RowOptions]) -> dict[int, BoundedAnswer]:
        """It heeds only the nearer end of the target and each column's own limits. An answer that is cheapest so, and
        happens to meet all the rest, is cheapest of all.
        """
        constraints, goal, gap = self.problem.constraints, self.problem.goal, max(self._gap, LEAST_GAP)
        tied = constraints.groups or constraints.derived or constraints.clocks
        if tied or not self._model.additive or self._model.structure.has_hidden_layers:
            return {}
        rows, codes = [], []
        for own in options:
            target, side = self._targets[own.row], -int(goal.toward[own.row] < 0)
            if (found := cheapest_sum(own, target.weights[side, 0], target.least[side], gap)) is not None:
                rows.append(own.row)
                codes.append(found)
        found_by_row = zip(rows, judged(self.problem, np.array(rows), np.array(codes)), strict=True)
        return {row: BoundedAnswer(own, own.cost * (1 - gap)) for row, own in found_by_row if own.valid and own.copied}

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

    def _prove(self, options: RowOptions, known: list[Candidate], first: BoundedAnswer | None, n: int) -> _Findings:
        if not all(candidate.copied for candidate in known):
            raise CopyIsWrong
        row, answers = options.row, list[BoundedAnswer]()
        prover = self._prover(options, [candidate for candidate in known if candidate.valid])
        answer, earlier = first or prover.cheapest(), []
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
        """A feature of weight 0 changes at no cost, so a solver may change it for no reason."""
        constraints, own = self.problem.constraints, self.problem.rows[row]
        costless = np.flatnonzero(constraints.feature_weights(answer.codes[None])[0] == 0)
        for feature in np.intersect1d(self._changed(row, answer), costless):
            codes = np.where(constraints.feature == feature, own, answer.codes)
            undone = judged(self.problem, np.array([row]), codes[None])[0]
            answer = undone if undone.valid else answer
        return answer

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
