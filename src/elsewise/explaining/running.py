"""Runs the search over all asked rows, and keeps what is finished whatever ends it."""

import warnings
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from elsewise.core.errors import InputError
from elsewise.core.progress import progress_bar
from elsewise.core.signals import SIGNALLED, interrupted_by_sigterm, stop_kind
from elsewise.core.text import counted
from elsewise.explaining.chunks import solve_all
from elsewise.explaining.solving import Solved
from elsewise.methods.base import Method
from elsewise.models.budget import EvaluationBudget
from elsewise.problem import Problem

_STOPS = {"interrupt": "an interrupt", "terminate": "SIGTERM", "error": "an error"}
_SEE_THE_RECORD = ' result.run["error"] says why.'  # the message may quote a row, and warnings end up in logs
_CALLER = 3  # the warnings' stack level: whoever called the explainer


class Search(NamedTuple):
    parts: list[Solved]
    stopped: str | None = None  # what ended it before every row was finished
    error: str | None = None


def search_rows(method: Method, problem: Problem, n: int, n_jobs: int, progress: bool | None) -> Search:
    """An error is raised only if no row is finished. The problem's budget receives the cost."""
    waiting = problem.waiting.copy()
    rows, parts = np.flatnonzero(waiting), list[Solved]()
    stopped = message = None
    # One row alone leaves nothing to keep, so SIGTERM ends the process as usual.
    guard = interrupted_by_sigterm() if len(rows) > 1 else nullcontext()
    with progress_bar(len(rows), "Explaining", " rows", progress) as bar:
        try:
            with guard:
                for chunk in solve_all(method, problem, n, rows, n_jobs):
                    parts += chunk
                    for part in chunk:
                        bar.update(int(waiting[part.rows].sum()))
                        waiting[part.rows] = False
            stopped = "time_limit" if waiting.any() else None
        except (*SIGNALLED, Exception) as error:
            stopped = stop_kind(error)
            if stopped == "error":
                if not parts:
                    raise
                message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            warnings.warn(
                f"Interrupted with {counted(int(waiting.sum()), 'row')} to go, by {_STOPS[stopped]}. "
                "The finished ones are kept." + (_SEE_THE_RECORD if message else ""),
                stacklevel=_CALLER,
            )
    for budget in {id(part.budget): part.budget for part in parts}.values():
        problem.budget.add(budget)
    return Search(parts, stopped, message)


def warn_of_failures(budget: EvaluationBudget) -> None:
    if budget.failures:
        warnings.warn(
            f"The model could not score {counted(budget.failures, 'row')} that it was asked about, "
            f"which counted as invalid. {budget.failure}",
            stacklevel=_CALLER,
        )
