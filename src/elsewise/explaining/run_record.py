"""The record of one call: its settings, what it cost, and how it ended."""

import time
from datetime import datetime
from typing import Any

from elsewise.constraints.assumptions import CODES, Assumption, freed_traits
from elsewise.explaining.running import Searched
from elsewise.methods.base import Method
from elsewise.methods.problem import Problem
from elsewise.presentation.glossary import Glossary
from elsewise.results.record import Run, plain, record


def run_record(
    problem: Problem, method: Method, search: Searched, n: int, start: float, glossary: Glossary | None
) -> Run:
    """`result.run`, for a call that began at `start` by `time.time`."""
    reference, spec, budget = problem.reference, problem.constraints.spec, problem.budget
    cost = {"model_calls": budget.calls, "model_evaluations": budget.evaluations, "model_seconds": budget.seconds}
    note = reference.compiled_note
    if not note and search.parts and not any(part.compiled for part in search.parts):
        note = "The compiled copy did not agree with the model on these rows, or does not cover their values."
    return record(reference, method, problem.goal.target, spec, n) | {
        "time": datetime.fromtimestamp(start).astimezone().isoformat(timespec="seconds"),
        "stopped": search.stopped,
        "cost": cost | {"seconds": time.time() - start},
        "error": search.error,
        "compiled": not note,
        "compiled_note": note,
        "glossary": None if glossary is None else glossary._as_json(),
        "assumed": list(map(_recorded, problem.constraints.assumed)),
        "freed": [
            {"column": plain(name), "trait": trait} for name, trait in freed_traits(spec, problem.schema).items()
        ],
        "broken_laws": {text: plain(reference.laws.claims[text]) for text in sorted(_broken_laws(search))},
    }


def _broken_laws(search: Searched) -> set[str]:
    found = (part.verified.answers for part in search.parts)
    return {text for own in found for details in own.details[~own.possible] for text in details["broken_laws"]}


def _recorded(assumed: Assumption) -> dict[str, Any]:
    codes = {"codes": plain(assumed.values)} if assumed.ground == CODES else {}
    return {"column": plain(assumed.column), "limit": assumed.limit, "why": assumed.why} | codes
