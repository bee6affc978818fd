"""Runs a request's work on a thread, within the limits on time and waiting, and turns its errors into replies."""

import asyncio
import logging
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import BoundedSemaphore
from typing import Any

from starlette.exceptions import HTTPException

from elsewise.core.errors import InputError, ModelError
from elsewise.models.budget import TimeUp
from elsewise.serve import limits
from elsewise.serve.guards import Reply

THREADS = 4  # Python runs one at a time, so these only keep a short request from waiting for a long one
_GRACE = 0.1  # of the time limit, for a search that was stopped to hand over its finished rows
_log = logging.getLogger("elsewise.serve")


class WorkQueue:
    """Searches have one queue and predictions another, so that neither waits behind the other."""

    def __init__(self, name: str) -> None:
        self._threads = ThreadPoolExecutor(THREADS, f"elsewise-{name}")
        self._places = BoundedSemaphore(THREADS + limits.WAITING)

    async def reply(self, work: Callable[[float], Any]) -> Reply:
        """`work` is given its deadline, by `time.time`, and returns what JSON can hold."""
        if not self._places.acquire(blocking=False):
            cause = f"The server is busy: {limits.WAITING} requests are waiting, which is the limit. Try again shortly."
            raise HTTPException(503, cause, {"Retry-After": "1"})
        task = self._threads.submit(_answered, work, time.time() + limits.SECONDS)
        task.add_done_callback(lambda _: self._places.release())  # a model that hangs keeps its place
        try:
            return await asyncio.wait_for(asyncio.wrap_future(task), limits.SECONDS * (1 + _GRACE))
        except TimeoutError:
            return _too_late()


def _answered(work: Callable[[float], Any], deadline: float) -> Reply:
    try:
        return Reply(work(deadline))
    except TimeUp:
        return _too_late()
    except ModelError as error:
        return _failure("The model failed on this request.", error)
    except InputError as error:
        return Reply({"detail": str(error)}, 422)
    except Exception as error:
        return _failure("The server failed on this request.", error)


def _too_late() -> Reply:
    return Reply({"detail": f"The request passed the time limit of {limits.SECONDS:g} seconds."}, 504)


def _failure(cause: str, error: BaseException) -> Reply:
    """An error's own text may quote a row, so the log gets only its type and place, and the client gets neither."""
    while error.__cause__:
        error = error.__cause__
    _log.error("%s %s at:\n%s", cause, type(error).__name__, "".join(traceback.format_tb(error.__traceback__, -3)))
    return Reply({"detail": cause}, 500)
