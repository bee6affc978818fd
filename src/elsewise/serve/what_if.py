"""What becomes of one row that is edited by hand: its decision, what it breaks, and its letter."""

from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.repair import after_edit
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.methods.problem import Problem
from elsewise.presentation import limits
from elsewise.presentation.laws import unlikely
from elsewise.presentation.letter import letter as letter_page
from elsewise.presentation.letter import require_target
from elsewise.results.schema import NOT_FOUND
from elsewise.serve import replies
from elsewise.serve.cells import Row
from elsewise.serve.limits import PAGE_REASONS
from elsewise.serve.service import Service
from elsewise.serve.standing import ONLY_ROW, goal_text, scale, standings


def edited_problem(
    service: Service, deadline: float, id: str | None, row: Row, edited: Row | None, constraints: Any
) -> tuple[Problem, Array]:
    """The problem of `row`, whose goal an edit does not move, and the codes of the edited row."""
    (frame, earlier), spec = service.visit(id, row), service.merged(constraints)
    lines = service.cells.frame([row] if edited is None else [row, edited])
    # Both are read together where they can be, so that one schema holds the blanks and IDs of both.
    asked = service.engine.problem(
        lines if earlier is None else frame, service.target, spec, deadline=deadline, earlier=earlier
    )
    problem = asked.take(slice(1))
    if edited is None:
        return problem, problem.rows[0]
    schema, codes = (asked.schema, asked.rows) if earlier is None else asked.schema.encode(lines, "rows")
    if schema is not asked.schema:
        raise InputError("A plan that follows earlier advice cannot bring in a blank, a date or an ID.")
    return problem, after_edit(problem.bounds, ONLY_ROW, codes[1:])[0]


def what_if(
    service: Service, deadline: float, id: str | None, row: Row, edited: Row | None, constraints: Any
) -> replies.WhatIf:
    problem, codes = edited_problem(service, deadline, id, row, edited, constraints)
    is_edited = edited is not None
    shown = standings(service, problem, np.array([problem.rows[0], codes]) if is_edited else problem.rows)
    if problem.goal.undefined[0]:
        raise InputError("The prediction for this row is 0, so a change relative to it means nothing.")
    laws = problem.laws.broken(ONLY_ROW, codes[None])[0] if is_edited else []
    return {
        "goal": goal_text(service, problem.goal),
        "scale": scale(service, shown),
        "before": shown[0],
        "after": shown[1] if is_edited else None,
        "row": service.cells.row(problem.schema, codes),
        "broken": broken_limits(service, problem.bounds, codes) if is_edited else [],
        "unlikely": [unlikely(service.phrasing, [problem.reference.laws.claims[law] for law in laws])] if laws else [],
    }


def broken_limits(service: Service, bounds: RowBounds, codes: Array) -> list[str]:
    """A sentence for each limit that one candidate for the one row of `bounds` breaks."""
    return limits.sentences(service.phrasing, bounds.broken_limits(ONLY_ROW, codes[None])[0])


def letter(
    service: Service, deadline: float, id: str | None, row: Row, edited: Row | None, constraints: Any
) -> replies.LetterPage:
    """The edited row is verified as any answer is, so no letter promises what the model would refuse."""
    require_target(service.run["target"], "Start the server with the class that people want as its target.")
    problem, codes = edited_problem(service, deadline, id, row, edited, constraints)
    asked, plan = (problem.schema.to_pandas(lines) for lines in (problem.rows, codes[None]))
    stored = service.case(id)
    asked.index = plan.index = pd.Index([service.say("entered by hand")]) if stored is None else stored.index
    spec, earlier = service.merged(constraints), service.visit(id, row)[1]
    result = service.engine.verify(asked, plan, service.target, spec, earlier=earlier, reasons=PAGE_REASONS)
    if result.status["status"].iloc[0] == NOT_FOUND:
        raise InputError("The edited row misses the target or breaks a constraint, so it is no plan to print.")
    note = "" if stored is None else _corrections(service, stored, service.cells.row(problem.schema, problem.rows[0]))
    return {"html": letter_page(result, 0, fields={"note": note})}


def _corrections(service: Service, stored: pd.DataFrame, row: Row) -> str:
    """It is worked out here, so that no request can pass a corrected row off as the stored one."""
    phrasing, record = service.phrasing, service.as_row(stored)
    changes = [
        service.say(
            "{name} is {new}, and not {old}",
            name=phrasing.name(name := service.name(key)),
            new=phrasing.cell_in_sentence(name, row[key]),
            old=phrasing.cell_in_sentence(name, old),
        )
        for key, old in record.items()
        if row[key] != old
    ]
    text = service.say(
        "The stored record was corrected by hand for this letter: {changes}.", changes="; ".join(changes)
    )
    return text if changes else ""
