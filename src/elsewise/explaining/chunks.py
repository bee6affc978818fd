"""Works through the rows a chunk at a time, so that memory stays flat and a stop keeps what is done."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from elsewise.core.arrays import Array, blocks
from elsewise.explaining.solving import Solved, solve
from elsewise.methods.base import Method
from elsewise.models.budget import EvaluationBudget, TimeUp
from elsewise.problem import Problem

_CELLS_PER_CHUNK = 32_000
_CHUNK_SECONDS = 3.0
_TYPICAL_EVALUATIONS = 500  # per row
_WORTH_STARTING_WORKERS = 3.0  # seconds of work left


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
