"""What every request passes first: who may ask, and how much they may send. Every reply gets its headers here."""

import asyncio
import json
from collections.abc import Collection, Mapping
from secrets import compare_digest
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from elsewise.serve import limits
from elsewise.serve.limits import as_address, is_loopback


class Reply(JSONResponse):
    def render(self, content: Any) -> bytes:
        # As ASCII, since text from a request may hold half of a surrogate pair, which UTF-8 cannot spell.
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


class Guards:
    """ASGI middleware. The `open_paths` hold no data, and are the only ones that need no token."""

    def __init__(self, app: ASGIApp, token: str | None, open_paths: Collection[str], policy: str) -> None:
        self._app, self._token, self._open_paths = app, token, open_paths
        self._headers = {
            "Content-Security-Policy": policy,
            "Cache-Control": "no-store",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        headers = Headers(scope=scope)
        try:
            self._check_address(scope, headers)
            self._check_token(scope, headers)
            unread = [await _whole_body(headers, receive)]
        except HTTPException as refusal:
            reply = Reply({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await reply(scope, receive, send_with_headers)

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, receive_again, send_with_headers)

    def _check_address(self, scope: Scope, headers: Mapping[str, str]) -> None:
        """On loopback, any site that the user visits could otherwise reach the server through their browser."""
        own = (scope.get("server") or ["localhost"])[0]  # a test client or a Unix socket gives a name, not an address
        if as_address(own) and not is_loopback(own):
            if self._token is None:
                raise HTTPException(403, "Without a token, this server answers only on loopback.")
            return

        def local_port(url: str, header: str) -> int | None:
            try:
                parts = urlsplit(url)
                if parts.username is None and (parts.hostname == own or is_loopback(parts.hostname or "")):
                    return parts.port
            except ValueError:
                pass
            raise HTTPException(403, f"The {header} header names another site. Use this server's loopback address.")

        port = local_port(f"//{headers.get('host', '')}", "Host")
        if "origin" in headers and local_port(headers["origin"], "Origin") != port:
            raise HTTPException(403, "The Origin header names another port. Only this server's own page may call it.")

    def _check_token(self, scope: Scope, headers: Mapping[str, str]) -> None:
        if self._token is None or scope["path"].removeprefix(scope.get("root_path", "")) in self._open_paths:
            return
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not compare_digest(given.strip().encode(), self._token.encode()):
            cause = "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`."
            raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})


async def _whole_body(headers: Mapping[str, str], receive: Receive) -> Message:
    too_large = HTTPException(413, f"The body is past the limit of {limits.BODY_BYTES:,} bytes. Send fewer rows.")
    if (declared := headers.get("content-length", "")).isdecimal() and float(declared) > limits.BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(limits.SECONDS):
            while (message := await receive())["type"] == "http.request":
                body += message.get("body", b"")
                if len(body) > limits.BODY_BYTES:
                    raise too_large
                if not message.get("more_body"):
                    return {"type": "http.request", "body": bytes(body)}
    except TimeoutError:
        raise HTTPException(408, f"The body did not arrive within {limits.SECONDS:g} seconds.") from None
    return message  # the client has gone
