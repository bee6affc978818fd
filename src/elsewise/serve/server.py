"""Runs the app with uvicorn, so that no client and no model can hold a connection or the process for ever."""

import asyncio
import math
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from elsewise.core.signals import SIGNALLED
from elsewise.serve import limits
from elsewise.serve.queues import longest_wait

HEADER_SECONDS = 10.0


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Serves until Ctrl-C or SIGTERM."""
    with suppress(*SIGNALLED):  # uvicorn finishes the requests in flight, and then raises the signal again
        uvicorn.Server(configuration(app)).run([listener])


def configuration(app: ASGIApp) -> uvicorn.Config:
    # No proxy's headers are believed, and nothing of a request is logged.
    return uvicorn.Config(
        app,
        http=_Connection,
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=math.ceil(longest_wait()) + 1,
    )


class _Connection(H11Protocol):
    """uvicorn times a connection out only after a reply, and stops that clock at the next byte. This one runs on."""

    _timers: tuple[asyncio.TimerHandle, ...] = ()

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._expect_a_request()

    def on_response_complete(self) -> None:
        self._expect_a_request()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timers()
        super().connection_lost(exc)

    def _expect_a_request(self) -> None:
        last = self.cycle  # uvicorn makes a new one once a request's headers are whole

        def if_idle(end: Callable[[], None]) -> None:
            if self.cycle is last:
                end()

        self._stop_timers()
        # Closing waits until the last reply is sent, which a client can prevent by not reading.
        self._timers = (
            self.loop.call_later(HEADER_SECONDS, if_idle, self.transport.close),
            self.loop.call_later(HEADER_SECONDS + limits.SECONDS, if_idle, self.transport.abort),
        )

    def _stop_timers(self) -> None:
        for timer in self._timers:
            timer.cancel()
