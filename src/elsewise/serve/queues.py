"""Runs a request's work on a thread, within the limits on time and waiting, and turns its errors into replies."""

import asyncio
import logging
import time
import traceback
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import BoundedSemaphore, Thread
from typing import Any

from starlette.exceptions import HTTPException

from elsewise.core.errors import InputError, ModelError, chain
from elsewise.models.budget import TimeUp
from elsewise.serve import limits
from elsewise.serve.guards import Reply

THREADS = 4  # Python runs one at a time, so these only keep a short request from waiting for a long one
_GRACE = 0.1  # of the time limit, for a search that was stopped to hand over its finished rows
_log = logging.getLogger("elsewise.serve")
HUNG = "The server cannot answer, because calls of the model have hung. It recovers if they return, or on a restart."

_Task = tuple[Future[Reply], Callable[[float], Any], float]


class WorkQueue:
    """Searches have one queue and predictions another, so that neither waits behind the other."""

    def __init__(self, name: str) -> None:
        self._name, self._tasks = name, SimpleQueue[_Task | None]()
        self._started = 0  # threads, which wait for a request so that the app can be made before a fork
        self._places = BoundedSemaphore(THREADS + limits.WAITING)
        self._overdue: set[Future[Reply]] = set()  # still running, though their requests have had their 504

    @property
    def is_hung(self) -> bool:
        return len(self._overdue) >= THREADS

    async def reply(self, work: Callable[[float], Any]) -> Reply:
        """`work` is given its deadline, by `time.time`, and returns what JSON can hold."""
        if self.is_hung:
            raise HTTPException(503, HUNG)
        if not self._places.acquire(blocking=False):
            cause = f"The server is busy: {limits.WAITING} requests are waiting, which is the limit. Try again shortly."
            raise HTTPException(503, cause, {"Retry-After": "1"})
        task = self._submit(work)
        task.add_done_callback(lambda _: self._places.release())  # a model that hangs keeps its place
        try:
            return await asyncio.wait_for(asyncio.wrap_future(task), longest_wait())
        except TimeoutError:
            if not task.cancel():
                self._overdue.add(task)
                task.add_done_callback(self._overdue.discard)
            return _too_late()

    def _submit(self, work: Callable[[float], Any]) -> Future[Reply]:
        if self._started < THREADS:
            self._started += 1
            # Python waits at its exit for the threads of an executor, so one hung call would keep the process alive.
            Thread(target=_serve, args=[self._tasks], name=f"elsewise-{self._name}", daemon=True).start()
            weakref.finalize(self, self._tasks.put, None)
        task = Future[Reply]()
        self._tasks.put((task, work, time.time() + limits.SECONDS))
        return task


def longest_wait() -> float:
    """The seconds within which every request has its reply."""
    return limits.SECONDS * (1 + _GRACE)


def _serve(tasks: SimpleQueue[_Task | None]) -> None:
    for task, work, deadline in iter(tasks.get, None):
        if task.set_running_or_notify_cancel():
            task.set_result(_answered(work, deadline))
        del task, work  # or an idle thread would keep its queue, and so itself, alive


def _answered(work: Callable[[float], Any], deadline: float) -> Reply:
    try:
        return Reply(work(deadline))
    except TimeUp:
        return _too_late()
    except ModelError as error:
        return _failure("The model failed on this request.", error)
    except InputError as error:
        return Reply({"detail": str(error)}, 422)
    except BaseException as error:  # even a model that calls sys.exit must not cost a thread
        return _failure("The server failed on this request.", error)


def _too_late() -> Reply:
    return Reply({"detail": f"The request passed the time limit of {limits.SECONDS:g} seconds."}, 504)


def _failure(cause: str, error: BaseException) -> Reply:
    """An error's own text may quote a row, so the log gets only its type and place, and the client gets neither."""
    error = chain(error)[-1]
    _log.error("%s %s at:\n%s", cause, type(error).__name__, "".join(traceback.format_tb(error.__traceback__, -3)))
    return Reply({"detail": cause}, 500)
