"""The diagnosis under the exact method, in which a relaxation is proved to be the smallest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.spec import Constraints
from elsewise.core import causes
from elsewise.core.arrays import Array
from elsewise.explaining.diagnosis import Diagnosis, SuggestedRelaxation
from elsewise.explaining.relaxations import Relaxation
from elsewise.methods.exact import Exact
from elsewise.results.tables import ResultTables


@dataclass(frozen=True)
class ProvedDiagnosis(Diagnosis):
    """`result_of(row, answer, constraints)` gives the tables for the codes of one answer."""

    method: Exact
    result_of: Callable[[int, Array, Constraints], ResultTables]
    _unproved: set[int] = field(default_factory=set)

    def proved_table(self, unanswered: Array, status: pd.DataFrame) -> pd.DataFrame:
        """`status` is that of all the rows, under the constraints as they are."""
        self._note_unproved(np.arange(len(status)), status)
        table = self.table(unanswered)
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
