"""Verified answers as the tables of a result. Each table is made when it is first read."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.expression import TOKEN
from elsewise.core import causes
from elsewise.core.arrays import Array, differs, rank_within
from elsewise.core.targets import Change
from elsewise.explaining.knock_outs import knocked_out
from elsewise.explaining.running import Searched
from elsewise.explaining.solving import still_unanswered
from elsewise.explaining.unanswered import model_failures
from elsewise.explaining.verification import AnswerArrays, Unanswered
from elsewise.methods import no_answer
from elsewise.methods.no_answer import Finding, NoAnswer
from elsewise.methods.objectives import Effects, distance
from elsewise.methods.problem import Problem
from elsewise.presentation.phrasing import Phrasing
from elsewise.presentation.unanswered import MEETS_THE_TARGET, USE_A_POLICY, breaks_a_rule, reason
from elsewise.results.record import plain, question
from elsewise.results.schema import ALREADY_MET, FOUND, NOT_FOUND, table_of
from elsewise.results.tables import Lazy


def tabulate(problem: Problem, search: Searched, index: pd.Index) -> dict[str, Any]:
    """The tables by name."""
    constraints, parts, stopped = problem.constraints, search.parts, search.stopped
    found = [part.verified.answers._replace(owner=part.rows[part.verified.answers.owner]) for part in parts]
    if len(found) != 1:
        found.append(AnswerArrays.none(problem.rows.shape[1], len(constraints.lead)))
        joined = AnswerArrays(*map(np.concatenate, zip(*found, strict=True)))
        found = [joined.take(np.argsort(joined.owner, kind="stable"))]
    unanswered = still_unanswered(parts)
    unproved = [row for row, why in unanswered.items() if why.cause in (causes.DATA_LIMITS, causes.SEARCH)]
    for row, part in knocked_out(problem, unproved).items():
        proof = NoAnswer.among(Finding(no_answer.KNOCKED_OUT, (part,)), problem.bounds.stated_limits(row), [])
        unanswered[row] = unanswered[row]._replace(cause=causes.IMPOSSIBLE, reason=proof)
    for row, limits in search.why.in_the_way.items():
        unanswered[row] = unanswered[row]._replace(reason=unanswered[row].reason._replace(in_the_way=limits))
    # The model is asked now, since a table must not call it later.
    for row, failure in model_failures(problem).items():
        unanswered[row] = Unanswered(causes.MODEL, failure, np.nan)
    tables = _Tables(problem.take(slice(None)), found[0], unanswered, _broken_rules(problem), index, stopped)
    names = ("counterfactuals", "summary", "changes", "status", "details", "rows", "outcomes")
    reasons = {} if search.why.reasons is None else {"reasons": search.why.reasons}
    return {name: Lazy(getattr(tables, name)) for name in names} | reasons


def _broken_rules(problem: Problem) -> dict[int, str]:
    """For each row that meets the target, a rule that it breaks. Its author probably meant that as a knock-out."""
    met, found = np.flatnonzero(problem.goal.met), dict[int, str]()
    for rule in problem.constraints.rules if len(met) else ():
        if not any(token["old"] for token in TOKEN.finditer(rule.name)):  # or else it is about the change itself
            found = dict.fromkeys(met[rule.gap(problem.rows[met], problem.rows[met]) != 0].tolist(), rule.name) | found
    if found:
        first = next(iter(found.values()))
        warnings.warn(f"Some rows that already meet the target break the rule {first}. {USE_A_POLICY}", stacklevel=6)
    return found


@dataclass(frozen=True)
class _Tables:
    problem: Problem
    answers: AnswerArrays
    unanswered: dict[int, Unanswered]
    broken_rules: dict[int, str]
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
            "ranges_proved": answers.ranges_proved,
        }
        return table_of("summary", self._keys | columns)

    def changes(self) -> pd.DataFrame:
        constraints, answers = self.problem.constraints, self.answers
        line, column, cells = changed_cells(constraints, self._origin, answers.codes)
        feature, table = (
            constraints.feature[column],
            {name: values[line] for name, values in self._keys.items()} | cells,
        )
        table |= {"effect": answers.effect[line, feature], "coherent": answers.sign[line, feature] >= 0}
        table["needed"] = answers.needed[line, feature]
        table |= {"works_from": answers.works_from[line, column], "works_to": answers.works_to[line, column]}
        table["open_ended"] = answers.open_ended[line, column]
        return table_of("changes", table)

    def status(self) -> pd.DataFrame:
        lines = np.empty((len(self.index), 3), object)
        lines[:] = FOUND, "", ""
        lines[self.problem.goal.met] = ALREADY_MET, MEETS_THE_TARGET, ""
        for row, rule in self.broken_rules.items():
            lines[row, 1] = breaks_a_rule(rule)
        for row, (cause, why) in self._no_answers.items():
            lines[row] = NOT_FOUND, reason(self._phrasing, cause, why), cause
        lines[self.answers.owner] = FOUND, "", ""
        return table_of("status", dict(zip(("status", "reason", "cause"), lines.T, strict=True)), self.index)

    def details(self) -> pd.DataFrame:
        details = self.answers.details
        names = dict.fromkeys(name for entry in details for name in entry)
        return pd.DataFrame(self._keys | {name: pd.Series([entry.get(name) for entry in details]) for name in names})

    def outcomes(self) -> pd.DataFrame:
        goal = self.problem.goal
        closest = np.where(goal.met, np.nan, goal.before)
        closest[list(self.unanswered)] = [why.closest for why in self.unanswered.values()]
        closest[self.answers.owner] = np.nan
        labels = [None] if goal.predictor.is_regressor else [*plain(goal.predictor.classes), None]
        decision = np.fromiter(labels, object)[np.where(goal.failed, -1, goal.decision)]
        # The goal follows from the decision, or for a relative target from the prediction.
        keys = goal.before if isinstance(goal.target, Change) else goal.decision
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        goals = np.array([self._phrasing.goal(decision[row], goal.before[row]) for row in first], object)[which]
        why = np.full(len(self.index), None, object)
        for row, (_, own) in self._no_answers.items():
            why[row] = plain(own.as_json())
        labelled = {"decision": pd.Series(decision, self.index, object), "goal": goals, "no_answer": why}
        return table_of("outcomes", labelled | {"before": goal.before, "closest": closest}, self.index)

    @cached_property
    def _no_answers(self) -> dict[int, tuple[str, NoAnswer]]:
        """The cause and the reason for each row that misses the target and has no answer."""
        goal, found = self.problem.goal, {}
        for row in np.setdiff1d(np.flatnonzero(~goal.met), self.answers.owner).tolist():
            if row in self.unanswered:
                found[row] = self.unanswered[row].cause, self.unanswered[row].reason
            elif goal.undefined[row]:
                found[row] = causes.SEARCH, NoAnswer(Finding(no_answer.ZERO_PREDICTION))
            else:
                found[row] = causes.STOPPED, NoAnswer(Finding(no_answer.STOPPED, (self.stopped,)))
        return found

    @cached_property
    def _phrasing(self) -> Phrasing:
        """A table is in English and in the data's own names, whatever the glossary."""
        return Phrasing(question(self.problem.reference, self.problem.goal.target, self.problem.constraints.spec))

    @cached_property
    def _origin(self) -> Array:
        return self.problem.rows[self.answers.owner]

    @cached_property
    def _keys(self) -> dict[str, Array]:
        return {"row": self.answers.owner, "rank": rank_within(self.answers.owner) + 1}


def changed_cells(
    constraints: CompiledConstraints, old: Array, new: Array, **more: Array
) -> tuple[Array, Array, dict[str, Array]]:
    """The line and the column of each change, and what a table says of it in these and any `more` rows.

    A `one_hot` group has one change. A wait has one for each column that it moves.
    """
    listed = np.zeros(old.shape, bool)
    listed[:, constraints.lead] = constraints.changed(old, new)
    line, column = np.nonzero(np.where(constraints.is_clock, differs(old, new), listed))
    cells = {"feature": _feature_names(constraints)[column]}
    for side, codes in (sides := {"old": old, "new": new, **more}).items():
        texts = [_text(constraints, position, codes[own]) for position, own in zip(column.tolist(), line, strict=True)]
        cells[side] = np.array(texts, dtype=object)
    for side, codes in sides.items():
        cells[f"{side}_number"] = np.where(constraints.numeric[column], codes[line, column], np.nan)
    return line, column, cells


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
