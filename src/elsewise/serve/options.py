"""What the page shows of a search for one case: its reasons and options in the letters' words, or what blocks them."""

import math
from functools import partial
from typing import Any

from elsewise.core.signals import raise_if_stopped
from elsewise.core.text import capitalised
from elsewise.presentation.follow_up import since_then
from elsewise.presentation.letter import contents
from elsewise.presentation.phrasing import Phrasing
from elsewise.presentation.reasons import reasons_by_row
from elsewise.presentation.sentences import survival
from elsewise.results.tables import EVERY_ROW, ResultTables, answers, row_lines
from elsewise.serve import limits, replies
from elsewise.serve.cells import Row
from elsewise.serve.service import Service, seconds_until
from elsewise.serve.what_if import broken_limits

_DUST = 1e-9  # so that 0.29 of the way is 29%


def options(service: Service, deadline: float, id: str | None, row: Row, constraints: Any) -> replies.Findings:
    engine, (frame, earlier) = service.engine, service.visit(id, row)
    search = partial(engine.explain, target=service.target) if earlier is None else partial(engine.follow_up, earlier)
    result = search(
        frame,
        n=limits.PAGE_OPTIONS,
        constraints=service.merged(constraints),
        time_limit=seconds_until(deadline),
        reasons=limits.PAGE_REASONS,
    )
    raise_if_stopped(result.run["stopped"], result.run["error"])
    phrasing = Phrasing(result.run, personal=True)
    letter = next(contents(result, phrasing, EVERY_ROW))
    found = service.cells.rows(result.counterfactuals), answers(result), letter.options
    return {
        "status": result.status["status"].iloc[0],
        "cause": result.status["cause"].iloc[0],
        "reasons": [
            {"text": capitalised(reason.text), "feature": str(reason.feature), "changeable": reason.changeable}
            for reason in reasons_by_row(result, phrasing).get(0, [])
        ],
        "options": [
            {
                "row": own,
                "features": [str(change.feature) for change in answer.changes],
                "steps": said.steps,
                "notes": " ".join(filter(None, [*said.effects, said.warning, survival(phrasing, answer.line)])),
            }
            for own, answer, said in zip(*found, strict=True)
        ],
        "progress": None if earlier is None else _progress(service, phrasing, result),
    }


def _progress(service: Service, phrasing: Phrasing, result: ResultTables) -> replies.Progress:
    """With a step for each change of the option that the person has followed."""

    def step(line: Any) -> replies.ProgressStep:
        old, new, now = (
            phrasing.level(line["feature"], line[side])
            if math.isnan(line[f"{side}_number"])
            else phrasing.cell(line["feature"], line[f"{side}_number"])
            for side in ("old", "new", "now")
        )
        share = math.floor(100 * line["done"] + _DUST)
        if line["done"] == 1:
            reached = service.say("Done. Today: {value}.", value=now)
        else:
            reached = service.say("{share}% of the way. Today: {value}.", share=min(share, 99), value=now)
        text = f"{capitalised(phrasing.name(line['feature']))}: {old} → {new}"
        return {"text": text, "share": float(line["done"]), "reached": reached}

    lines = [] if result.progress is None else result.progress.to_dict("records")
    return {"text": " ".join(since_then(result, phrasing, 0, row_lines(result)[0])), "steps": list(map(step, lines))}


def diagnose(service: Service, deadline: float, id: str | None, row: Row, constraints: Any) -> replies.Obstacle:
    engine, added = service.engine, service.requested(constraints)
    frame, earlier = service.visit(id, row)
    diagnosis = engine.diagnosis(frame, service.target, engine.with_added(added), deadline, earlier=earlier)
    problem, answer = diagnosis.problem, diagnosis.answers(engine.constraints, added).get(0)
    if answer is None:
        return {"row": None, "broken": []}
    own = engine.problem(frame, service.target, earlier=earlier).bounds
    return {"row": service.cells.row(problem.schema, answer), "broken": broken_limits(service, own, answer)}
