"""Searches, as replies: the answers for some rows, and what stands in the way of those that have none."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.spec import DECLARATIONS, Constraints
from elsewise.core import causes
from elsewise.core.arrays import Array
from elsewise.explaining.diagnosis import Diagnosis
from elsewise.explaining.relaxations import relaxations
from elsewise.explaining.result import Result
from elsewise.models.budget import TimeUp
from elsewise.presentation.sentences import answer_sentences
from elsewise.results.tables import NOT_FOUND
from elsewise.serve import replies
from elsewise.serve.cells import Row, as_json
from elsewise.serve.service import Service
from elsewise.serve.words import broken_constraints


def explain(service: Service, deadline: float, rows: list[Row], n: int, constraints: Any) -> replies.Explanations:
    spec = service.merged(service.requested(constraints))
    result = service.search(service.cells.frame(rows), n, spec, deadline - time.time())
    explained = [line | {"answers": []} for line in _lines(result.status)]
    for line, row in zip(explained, rows, strict=True):
        if line["cause"] == causes.MODEL:
            blank = np.array([row[key] is None for key in service.cells.by_key])
            line["reason"] = " ".join(service.unscored(blank)).strip()
    found = service.cells.rows(result.counterfactuals), answer_sentences(result)
    for row, text, summary, details in zip(*found, _lines(result.summary), _lines(result.details), strict=True):
        answer = {"row": row, "changes": [], "text": text, "summary": _unkeyed(summary), "details": _unkeyed(details)}
        explained[summary["row"]]["answers"].append(answer)
    for change in _lines(result.changes):
        answer = explained[change["row"]]["answers"][change["rank"] - 1]
        answer["changes"].append(_unkeyed(change) | {"feature": str(change["feature"])})
    return {"rows": explained}


def _lines(table: pd.DataFrame) -> list[Any]:
    names = table.columns.tolist()
    return [dict(zip(names, map(as_json, line), strict=True)) for line in table.to_numpy(object).tolist()]


def _unkeyed(line: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in line.items() if name not in ("row", "rank")}


def diagnose(service: Service, deadline: float, rows: list[Row], constraints: Any) -> replies.Obstacles:
    """The request's own constraints are loosened first, since its sender can lift those and no others."""
    requested, frame = service.requested(constraints), service.cells.frame(rows)
    problem = service.problem(rows, service.merged(requested), deadline)
    own = service.explainer._constraints

    def search(positions: Array, spec: Constraints) -> Result:
        result = service.search(frame.iloc[positions], 1, spec, deadline - time.time())
        if result.run["stopped"]:  # an unfinished search would name the wrong cause
            raise TimeUp
        return result

    def suggested(explain: Callable[[Array, Constraints], Result], positions: Array, ways: list[Any]) -> dict[int, Any]:
        return Diagnosis(problem, explain, service.takes_weights).suggestions(positions, ways)

    waiting = np.flatnonzero(search(np.arange(len(rows)), problem.constraints.spec).status["status"] == NOT_FOUND)
    ways = relaxations(problem.constraints)
    asked = {
        (name, key) for name, stated in requested._stated().items() for key, _ in DECLARATIONS[name].entries(stated)
    }
    theirs = [way for way in ways if (way.field, way.entry) in asked]
    found = suggested(
        lambda positions, spec: search(positions, service.merged(replace(spec, mutable=None))), waiting, theirs
    )
    found |= suggested(search, np.setdiff1d(waiting, list(found)), ways)

    compiled = CompiledConstraints(own, problem.schema, service.reference.codes)
    obstacles: list[replies.Obstacle] = [{"row": None, "broken": []} for _ in rows]
    for row, suggestion in found.items():
        broken = broken_constraints(service.phrasing, RowBounds(compiled, problem.rows[[row]]), suggestion.answer)
        obstacles[row] = {"row": service.cells.row(problem.schema, suggestion.answer), "broken": broken}
    return {"rows": obstacles}
