"""Verified answers as the tables of a result. Each table is made when it is first read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core import causes
from elsewise.core.arrays import Array, differs, rank_within
from elsewise.explaining import reasons
from elsewise.explaining.solving import Solved
from elsewise.explaining.verification import AnswerArrays, Unanswered
from elsewise.methods.objectives import Effects, distance
from elsewise.methods.problem import Problem
from elsewise.presentation.goals import outcome_phrases
from elsewise.results.tables import ALREADY_MET, FOUND, NOT_FOUND, Lazy


def tabulate(problem: Problem, parts: list[Solved], index: pd.Index, stopped: str | None) -> dict[str, Any]:
    """The tables by name. `stopped` says what kept the rows that are in none of the `parts` from being searched."""
    constraints = problem.constraints
    found = [part.verified.answers._replace(owner=part.rows[part.verified.answers.owner]) for part in parts]
    if len(found) != 1:
        found.append(AnswerArrays.none(problem.rows.shape[1], len(constraints.lead)))
        joined = AnswerArrays(*map(np.concatenate, zip(*found, strict=True)))
        found = [joined.take(np.argsort(joined.owner, kind="stable"))]
    unanswered = {int(part.rows[row]): why for part in parts for row, why in part.verified.unanswered.items()}
    for row, reason in reasons.model_failures(problem).items():  # now, since a table must not call the model later
        unanswered[row] = Unanswered(causes.MODEL, reason, np.nan)
    tables = _Tables(problem.take(slice(None)), found[0], unanswered, index, stopped)
    names = ("counterfactuals", "summary", "changes", "status", "details", "rows", "outcomes")
    return {name: Lazy(getattr(tables, name)) for name in names}


@dataclass(frozen=True)
class _Tables:
    problem: Problem
    answers: AnswerArrays
    unanswered: dict[int, Unanswered]
    index: pd.Index
    stopped: str | None

    def counterfactuals(self) -> Any:
        return self.problem.schema.decode(self.answers.codes, self.index[self.answers.owner])

    def rows(self) -> Any:
        return self.problem.schema.decode(self.problem.rows, self.index)

    def summary(self) -> pd.DataFrame:
        problem, answers, origin = self.problem, self.answers, self._origin
        columns = {
            "before": problem.goal.before[answers.owner],
            "after": answers.after,
            "changed": problem.constraints.changed(origin, answers.codes).sum(axis=1),
            "distance": distance(problem.constraints, origin, answers.codes),
            "diffusion": answers.diffusion,
            "coherence": Effects(answers.effect, answers.sign).coherence,
            "on_data": answers.support <= problem.reference.geometry.on_data_limit,
            "possible": answers.possible,
        }
        return pd.DataFrame(self._keys | columns)

    def changes(self) -> pd.DataFrame:
        """A `one_hot` group has one line. A wait has one for each clock that it moves."""
        constraints, answers, origin = self.problem.constraints, self.answers, self._origin
        listed = np.zeros(origin.shape, bool)
        listed[:, constraints.lead] = constraints.changed(origin, answers.codes)
        line, column = np.nonzero(np.where(constraints.is_clock, differs(origin, answers.codes), listed))
        feature = constraints.feature[column]
        table = {name: values[line] for name, values in self._keys.items()}
        table["feature"] = _feature_names(constraints)[column]
        for side, codes in (("old", origin), ("new", answers.codes)):
            texts = [
                _text(constraints, position, codes[answer])
                for position, answer in zip(column.tolist(), line, strict=True)
            ]
            table[side] = np.array(texts, dtype=object)
        for side, codes in (("old_number", origin), ("new_number", answers.codes)):
            table[side] = np.where(constraints.numeric[column], codes[line, column], np.nan)
        table |= {"effect": answers.effect[line, feature], "coherent": answers.sign[line, feature] >= 0}
        table["needed"] = answers.needed[line, feature]
        schema, rounded, new = constraints.schema, constraints.schema.with_rounded_ranges, answers.codes[line, column]
        low, high = answers.works_from[line, column], answers.works_to[line, column]
        table["works_from"] = np.where(low == schema.low[column], np.fmin(rounded.low[column], new), low)
        table["works_to"] = np.where(
            (high == schema.high[column]) & ~constraints.is_clock[column], np.fmax(rounded.high[column], new), high
        )
        table["open_ended"] = answers.open_ended[line, column]
        return pd.DataFrame(table)

    def status(self) -> pd.DataFrame:
        goal = self.problem.goal
        lines = np.empty((len(self.index), 3), object)
        lines[:] = NOT_FOUND, reasons.STOPPED[self.stopped], causes.STOPPED
        lines[goal.met] = ALREADY_MET, reasons.ALREADY_MET, ""
        lines[goal.undefined] = NOT_FOUND, reasons.ZERO_PREDICTION, causes.SEARCH
        for row, why in self.unanswered.items():
            lines[row] = NOT_FOUND, why.reason, why.cause
        lines[self.answers.owner] = FOUND, "", ""
        return pd.DataFrame(dict(zip(("status", "reason", "cause"), lines.T, strict=True)), index=self.index)

    def details(self) -> pd.DataFrame:
        details = self.answers.details
        names = dict.fromkeys(name for entry in details for name in entry)
        return pd.DataFrame(self._keys | {name: pd.Series([entry.get(name) for entry in details]) for name in names})

    def outcomes(self) -> pd.DataFrame:
        goal = self.problem.goal
        closest = np.where(goal.met, np.nan, goal.before)
        closest[list(self.unanswered)] = [why.closest for why in self.unanswered.values()]
        closest[self.answers.owner] = np.nan
        return pd.DataFrame(outcome_phrases(goal) | {"before": goal.before, "closest": closest}, index=self.index)

    @cached_property
    def _origin(self) -> Array:
        return self.problem.rows[self.answers.owner]

    @cached_property
    def _keys(self) -> dict[str, Array]:
        return {"row": self.answers.owner, "rank": rank_within(self.answers.owner) + 1}


def _feature_names(constraints: CompiledConstraints) -> Array:
    """By column: its own name, or that of its `one_hot` group."""
    names = (
        constraints.feature_names[feature] if is_dummy else name
        for name, feature, is_dummy in zip(
            constraints.schema.names, constraints.feature, constraints.is_dummy, strict=True
        )
    )
    return np.fromiter(names, object)


def _text(constraints: CompiledConstraints, position: int, codes: Array) -> str:
    """A value as text. That of a `one_hot` group is the name of the column that is on."""
    columns = constraints.schema.columns
    if not constraints.is_dummy[position]:
        return columns[position].text(codes[position])
    dummies = np.flatnonzero(constraints.feature == constraints.feature[position]).tolist()
    return next((str(columns[dummy].name) for dummy in dummies if columns[dummy].value(codes[dummy]) == 1), "none")
