"""Searches, as replies: the answers for some rows, and what stands in the way of those that have none."""

import time
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core import causes
from elsewise.core.signals import raise_if_stopped
from elsewise.presentation.sentences import answer_sentences
from elsewise.serve import replies
from elsewise.serve.cells import Row, as_json
from elsewise.serve.service import Service
from elsewise.serve.words import broken_constraints


def explain(service: Service, deadline: float, rows: list[Row], n: int, constraints: Any) -> replies.Explanations:
    frame, spec, seconds = service.cells.frame(rows), service.merged(constraints), max(deadline - time.time(), 0)
    result = service.engine.explain(frame, service.target, n=n, constraints=spec, time_limit=seconds)
    raise_if_stopped(result.run["stopped"], result.run["error"])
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
    engine, added = service.engine, service.requested(constraints)
    diagnosis = engine.diagnosis(service.cells.frame(rows), service.target, engine.with_added(added), deadline)
    problem = diagnosis.problem
    own = CompiledConstraints(engine.spec, problem.schema, service.reference.codes)
    obstacles: list[replies.Obstacle] = [{"row": None, "broken": []} for _ in rows]
    for row, answer in diagnosis.answers(engine.constraints, added).items():
        broken = broken_constraints(service.phrasing, RowBounds(own, problem.rows[[row]]), answer)
        obstacles[row] = {"row": service.cells.row(problem.schema, answer), "broken": broken}
    return {"rows": obstacles}
