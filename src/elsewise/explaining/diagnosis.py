"""Why a row has no answer: the smallest relaxation of the constraints that gives it one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pandas as pd

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.spec import DECLARATIONS, Constraints
from elsewise.core import causes
from elsewise.core.arrays import Array
from elsewise.core.errors import ModelError
from elsewise.data.frames import to_pandas
from elsewise.explaining.relaxations import DATA_RANGE, Relaxation, relaxations
from elsewise.explaining.unanswered import model_failures
from elsewise.methods.exact import Exact
from elsewise.methods.problem import Problem
from elsewise.presentation.unanswered import ZERO_PREDICTION, model_fails
from elsewise.results.schema import NOT_FOUND
from elsewise.results.tables import ResultTables

_RELUCTANCE = 1_000.0  # the weight on a freed feature, so that the answer asks as little of it as it can
_NOTHING = "No relaxation that was tried gives an answer."


@dataclass(frozen=True)
class SuggestedRelaxation:
    lifted: frozenset[Relaxation]
    answer: Array
    changes: str


@dataclass(frozen=True)
class Diagnosis:
    """`status` is that of the problem's rows. `explain(rows, constraints)` searches some of them again."""

    problem: Problem
    status: pd.DataFrame
    explain: Callable[[Array, Constraints], ResultTables]
    takes_weights: bool
    kept: CompiledConstraints | None = field(default=None, kw_only=True)  # these hold whatever is lifted

    @property
    def unanswered(self) -> Array:
        return np.flatnonzero(self.status["status"] == NOT_FOUND)

    def table(self) -> pd.DataFrame:
        unanswered, ways = self.unanswered, relaxations(self.problem.constraints)
        suggested = self._suggestions(unanswered, ways)
        lines = [(row, *self._words(row, suggested.get(row), ways)) for row in unanswered.tolist()]
        return pd.DataFrame(lines, columns=["row", "constraint", "relaxation", "changes"]).astype({"row": int})

    def answers(self, own: CompiledConstraints, added: Constraints) -> dict[int, Array]:
        """By row, the answer under its smallest relaxation, where the constraints are `own` merged with `added`.

        The added ones are loosened first, since whoever added them can lift those and no others.
        """
        ways = relaxations(self.problem.constraints)
        entries = {
            (name, key) for name, given in added._stated().items() for key, _ in DECLARATIONS[name].entries(given)
        }
        theirs = [way for way in ways if (way.field, way.entry) in entries]
        found = replace(self, kept=own)._suggestions(self.unanswered, theirs)
        found |= self._suggestions(np.setdiff1d(self.unanswered, list(found)), ways)
        return {row: suggestion.answer for row, suggestion in found.items()}

    def _suggestions(self, unanswered: Array, ways: list[Relaxation]) -> dict[int, SuggestedRelaxation]:
        """For each of the rows that some of `ways` give an answer, the smallest such relaxation."""
        open_rows = unanswered[~(self.problem.goal.undefined | self.problem.goal.failed)[unanswered]]
        ways = [way for way in ways if way.concerns(self.problem.rows[open_rows])]
        suggested: dict[int, SuggestedRelaxation] = {}
        for way in ways:
            # Leaving the data is the last resort: the model was never trained there.
            rows = np.setdiff1d(open_rows, list(suggested)) if way.constraint == DATA_RANGE else open_rows
            for row, suggestion in self._lifting(rows, [way]).items():
                if row not in suggested or self._size(row, suggestion) < self._size(row, suggested[row]):
                    suggested[row] = suggestion
        if len(ways) > 1:
            suggested |= self._fewest_together(np.setdiff1d(open_rows, list(suggested)), ways)
        return suggested

    def _fewest_together(self, rows: Array, ways: list[Relaxation]) -> dict[int, SuggestedRelaxation]:
        """Lifts everything, then puts back each constraint that an answer can live with."""
        suggested = self._lifting(rows, ways) or self._lifting(rows, ways[:-1])  # the model may fail beyond the data
        for way in reversed(ways):
            groups: dict[frozenset[Relaxation], list[int]] = {}
            for row, suggestion in suggested.items():
                groups.setdefault(suggestion.lifted - {way}, []).append(row)
            for lifted, group in groups.items():
                constraints = CompiledConstraints(self._spec(lifted), self.problem.schema, self.problem.reference.codes)
                answers = np.array([suggested[row].answer for row in group])
                obeys = replace(self.problem, constraints=constraints).bounds.holds(np.array(group), answers)
                suggested |= {row: replace(suggested[row], lifted=lifted) for row in np.array(group)[obeys].tolist()}
                suggested |= self._lifting(np.array(group)[~obeys], lifted)
        return suggested

    def _lifting(self, rows: Array, ways: Iterable[Relaxation]) -> dict[int, SuggestedRelaxation]:
        """The answers with `ways` lifted. Where that lifts `max_changes`, they have as few changes as will do."""
        lifted, stated = frozenset(ways), self.problem.constraints.spec.max_changes
        spec = self._spec(lifted)
        suggested = self._answers(rows, lifted, spec)
        if stated is not None:
            for most in range(stated + 1, spec.max_changes or len(self.problem.constraints.lead)):
                too_many = [row for row, suggestion in suggested.items() if self._count(row, suggestion) > most]
                suggested |= self._answers(np.array(too_many, int), lifted, replace(spec, max_changes=most))
        return suggested

    def _answers(self, rows: Array, lifted: frozenset[Relaxation], spec: Constraints) -> dict[int, SuggestedRelaxation]:
        if not len(rows):
            return {}
        try:
            return self._suggested(rows, lifted, self._search(rows, spec))
        except ModelError:  # outside the constraints it may be undefined
            return {}

    def _search(self, rows: Array, spec: Constraints) -> ResultTables:
        return self.explain(rows, spec)

    def _suggested(
        self, rows: Array, lifted: frozenset[Relaxation], found: ResultTables
    ) -> dict[int, SuggestedRelaxation]:
        _, answers = self.problem.schema.encode(to_pandas(found.counterfactuals, "answers"), "answers")
        words: dict[int, list[str]] = {}
        for change in found.changes.itertuples():
            words.setdefault(change.row, []).append(f"{change.feature}: {change.old} → {change.new}")
        return {
            int(rows[line]): SuggestedRelaxation(lifted, answer, "; ".join(words[line]))
            for line, answer in zip(found.summary["row"], answers, strict=True)
        }

    def _spec(self, lifted: frozenset[Relaxation]) -> Constraints:
        # Lifting special codes adds to `allowed`, from which another way may drop the same column.
        ways = sorted(lifted, key=lambda way: way.field == "special_codes")
        spec = reduce(lambda spec, way: way.lift(spec), ways, self.problem.constraints.spec)
        freed = [way.feature for way in lifted if way.feature is not None and self.takes_weights]
        spec = replace(spec, weights={**spec.weights, **dict.fromkeys(freed, _RELUCTANCE)})
        return spec if self.kept is None else self.kept.merged_with(replace(spec, mutable=None))

    def _count(self, row: int, suggestion: SuggestedRelaxation) -> int:
        return int(self.problem.constraints.changed(self.problem.rows[[row]], suggestion.answer[None]).sum())

    def _size(self, row: int, suggestion: SuggestedRelaxation) -> float:
        """A relaxation that the answer turns out not to use names no cause, so it comes last."""
        size = sum(way.need(self.problem.rows[row], suggestion.answer)[0] for way in suggestion.lifted)
        return size if size > 0 else np.inf

    def _words(self, row: int, suggestion: SuggestedRelaxation | None, ways: list[Relaxation]) -> tuple[str, str, str]:
        if self.problem.goal.failed[row]:
            return "", model_fails(model_failures(self.problem.take(np.array([row])))[0]), ""
        if self.problem.goal.undefined[row]:
            return "", ZERO_PREDICTION, ""
        if suggestion is None:
            return "", _NOTHING, ""
        needs = [
            (way, *way.need(self.problem.rows[row], suggestion.answer)) for way in ways if way in suggestion.lifted
        ]
        used = [(way.constraint, wording) for way, size, wording in needs if size > 0]
        relaxation = "; ".join(wording for _, wording in used) or "none: a longer search finds an answer"
        return "; ".join(constraint for constraint, _ in used), relaxation, suggestion.changes


@dataclass(frozen=True)
class ProvedDiagnosis(Diagnosis):
    """`result_of(row, answer, constraints)` gives the tables for the codes of one answer."""

    method: Exact
    result_of: Callable[[int, Array, Constraints], ResultTables]
    _unproved: set[int] = field(default_factory=set)

    def table(self) -> pd.DataFrame:
        self._note_unproved(np.arange(len(self.status)), self.status)
        table = super().table()
        return table.assign(proved=~table["row"].isin(self._unproved))

    def _search(self, rows: Array, spec: Constraints) -> ResultTables:
        found = super()._search(rows, spec)
        self._note_unproved(rows, found.status)
        return found

    def _note_unproved(self, rows: Array, status: pd.DataFrame) -> None:
        self._unproved.update(rows[~status["cause"].isin(["", causes.IMPOSSIBLE, causes.DATA_LIMITS])].tolist())

    def _lifting(self, rows: Array, ways: Iterable[Relaxation]) -> dict[int, SuggestedRelaxation]:
        lifted = frozenset(ways)
        suggested = super()._lifting(rows, lifted)
        if len(lifted) != 1 or next(iter(lifted)).allowance is None:
            return suggested
        return {row: self._least(row, suggestion) for row, suggestion in suggested.items()}

    def _least(self, row: int, suggestion: SuggestedRelaxation) -> SuggestedRelaxation:
        """Asks for an answer that goes less far past the one lifted limit, until it is proved that there is none."""
        (way,), spec, problem = suggestion.lifted, self._spec(suggestion.lifted), self.problem
        assert way.allowance is not None
        column, low, high = way.allowance(problem.rows[row])
        relaxed = CompiledConstraints(spec, problem.schema, problem.reference.codes)
        search, answer = (
            self.method._search(replace(problem.take(np.array([row])), constraints=relaxed)),
            suggestion.answer,
        )
        while (past := max(low - answer[column], answer[column] - high)) > 0:
            past -= max(1e-9 * past, relaxed.schema.columns[column].dust * abs(answer[column]))
            closer = search.cheapest_within(0, column, low - past, high + past)
            if closer.candidate is None:
                self._unproved.update([] if np.isinf(closer.bound) else [row])
                break
            answer = closer.candidate.codes
        if answer is suggestion.answer:
            return suggestion
        return self._suggested(np.array([row]), suggestion.lifted, self.result_of(row, answer, spec))[row]
