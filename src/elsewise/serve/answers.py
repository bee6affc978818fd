"""The library's answers and reasons for some rows, as a reply."""

from typing import Any

import numpy as np
import pandas as pd

from elsewise.core import causes
from elsewise.core.signals import raise_if_stopped
from elsewise.presentation.sentences import answer_sentences
from elsewise.serve import replies
from elsewise.serve.cells import Row, as_json
from elsewise.serve.service import Service, seconds_until


def explain(
    service: Service, deadline: float, rows: list[Row], n: int, reasons: int, constraints: Any
) -> replies.Explanations:
    frame, spec, seconds = service.cells.frame(rows), service.merged(constraints), seconds_until(deadline)
    result = service.engine.explain(frame, service.target, n=n, constraints=spec, time_limit=seconds, reasons=reasons)
    raise_if_stopped(result.run["stopped"], result.run["error"])
    explained = [line | {"answers": [], "reasons": []} for line in _lines(result.status)]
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
    for reason in _lines(result.reasons):
        feature = "" if reason["feature"] is None else str(reason["feature"])
        explained[reason["row"]]["reasons"].append(_unkeyed(reason) | {"feature": feature})
    return {"rows": explained}


def _lines(table: pd.DataFrame) -> list[Any]:
    names = table.columns.tolist()
    return [dict(zip(names, map(as_json, line), strict=True)) for line in table.to_numpy(object).tolist()]


def _unkeyed(line: dict[str, Any]) -> Any:
    return {name: value for name, value in line.items() if name not in replies.KEYS}
