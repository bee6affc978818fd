"""Runs the search over all asked rows, a chunk at a time, and keeps what is finished whatever ends it."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs

from elsewise.constraints.limits import Limit
from elsewise.core.arrays import Array, blocks
from elsewise.core.errors import InputError
from elsewise.core.progress import progress_bar
from elsewise.core.signals import SIGNALLED, interrupted_by_sigterm, stop_kind
from elsewise.core.text import counted
from elsewise.explaining.solving import Solved, solve
from elsewise.methods.base import Method
from elsewise.methods.problem import Problem
from elsewise.models.budget import EvaluationBudget, TimeUp

_STOPS = {"interrupt": "an interrupt", "terminate": "SIGTERM", "error": "an error"}
_SEE_THE_RECORD = ' result.run["error"] says why.'  # the message may quote a row, and warnings end up in logs
_CALLER = 4  # the warnings' stack level: whoever called the explainer
_CELLS_PER_CHUNK = 32_000
_CHUNK_SECONDS = 3.0
_TYPICAL_EVALUATIONS = 500  # per row
_WORTH_STARTING_WORKERS = 3.0  # seconds of work left


class Why(NamedTuple):
    """What the model is asked once the search is over."""

    in_the_way: Mapping[int, tuple[Limit, ...]] = {}  # for rows with no answer
    reasons: pd.DataFrame | None = None


class Searched(NamedTuple):
    parts: list[Solved]
    why: Why = Why()
    stopped: str | None = None  # what ended it before every row was finished
    error: str | None = None


def gathered(
    problem: Problem, chunks: Iterator[list[Solved]], ask_why: Callable[[list[Solved]], Why], progress: bool | None
) -> Searched:
    """Runs the search that `chunks` is, and then `ask_why`. An error is raised only if no row is finished.

    The problem's budget receives the cost.
    """
    waiting = problem.waiting.copy()
    rows, parts = np.flatnonzero(waiting), list[Solved]()
    stopped, message, why = None, None, Why()
    # One row alone leaves nothing to keep, so SIGTERM ends the process as usual.
    guard = interrupted_by_sigterm() if len(rows) > 1 else nullcontext()
    with progress_bar(len(rows), "Explaining", " rows", progress) as bar:
        try:
            with guard:
                for chunk in chunks:
                    parts += chunk
                    for part in chunk:
                        bar.update(int(waiting[part.rows].sum()))
                        waiting[part.rows] = False
                why = ask_why(parts)
            stopped = "time_limit" if waiting.any() else None
        except (*SIGNALLED, Exception) as error:
            stopped = stop_kind(error)
            if stopped == "error":
                if waiting.sum() == len(rows):
                    raise
                message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            warnings.warn(
                f"Interrupted with {counted(int(waiting.sum()), 'row')} to go, by {_STOPS[stopped]}. "
                "The finished ones are kept." + (_SEE_THE_RECORD if message else ""),
                stacklevel=_CALLER,
            )
    for budget in {id(part.budget): part.budget for part in parts if part.budget is not problem.budget}.values():
        problem.budget.add(budget)
    return Searched(parts, why, stopped, message)


def warn_of_failures(budget: EvaluationBudget) -> None:
    if budget.failures:
        warnings.warn(
            f"The model could not score {counted(budget.failures, 'row')} that it was asked about, "
            f"which counted as invalid. {budget.failure}",
            stacklevel=_CALLER,
        )


def solve_all(method: Method, problem: Problem, n: int, rows: Array, n_jobs: int) -> Iterator[list[Solved]]:
    """The answers for `rows` of the problem, chunk by chunk. Ends early if the problem's deadline passes."""
    deadline, largest = problem.budget.deadline, _chunk_size(method, problem)
    size, done, jobs = largest if np.isinf(deadline) else 1, 0, effective_n_jobs(n_jobs)
    if jobs > 1:
        size = min(size, max(len(rows) // (4 * jobs), 8))
    while done < len(rows):
        start, chunk = time.time(), rows[done : done + size]
        answers = _solve_in_time(method, _part(problem, chunk), n, chunk, size)
        if not answers:
            return
        yield answers
        done, per_row = done + len(chunk), max(time.time() - start, 1e-6) / len(chunk)
        # A chunk that the deadline cuts short is lost, so none may take much of the time that is left.
        affordable = int(np.clip((deadline - time.time()) / 3 / per_row, 1, largest))
        ramped_up, size = affordable <= 2 * size, min(affordable, 8 * size)
        if jobs > 1 and ramped_up and per_row * (len(rows) - done) > _WORTH_STARTING_WORKERS:
            share = min(max(int(_CHUNK_SECONDS / per_row), size), -(-(len(rows) - done) // (4 * jobs)))
            yield from _in_workers(method, problem, n, rows[done:], jobs, share, size)
            return


def _in_workers(
    method: Method, problem: Problem, n: int, rows: Array, jobs: int, share: int, size: int
) -> Iterator[list[Solved]]:
    tasks = (
        delayed(_solve_in_time)(method, _part(problem, rows[block]), n, rows[block], size)
        for block in blocks(len(rows), share)
        if time.time() < problem.budget.deadline
    )
    # Copy-on-write, since a read-only array would make numba compile its kernels again.
    yield from Parallel(jobs, return_as="generator_unordered", batch_size=1, mmap_mode="c")(tasks)


def _solve_in_time(method: Method, problem: Problem, n: int, rows: Array, size: int) -> list[Solved]:
    answers = []
    try:
        for block in blocks(len(rows), size):
            problem.budget.check_time()
            answers += solve(method, _part(problem, block), n, rows[block])
    except TimeUp:
        pass
    return answers


def _part(problem: Problem, rows: Array | slice) -> Problem:
    return replace(problem.take(rows), budget=EvaluationBudget(problem.budget.deadline))


def _chunk_size(method: Method, problem: Problem) -> int:
    per_row = _TYPICAL_EVALUATIONS * problem.reference.seconds_per_evaluation
    by_memory, by_time = _CELLS_PER_CHUNK // problem.rows.shape[1], int(_CHUNK_SECONDS / max(per_row, 1e-9))
    return min(method.chunk_rows(problem.reference), max(by_memory, 2), max(by_time, 100 if per_row < 0.2 else 8))
