"""Turning away what another site sent through the user's browser, and what is too large."""

import asyncio
import re
import threading
from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flowkb.web.origins import SHARED_PATH, preflight_reply, sharing_headers
from flowkb.web.workers import HUNG_UP

#: Any port, since a tunnel may change it.
_THIS_MACHINE = re.compile(r"(?i)(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class RequestGuard:
    """ASGI middleware. It also gives each reply the security headers, and sets `HUNG_UP` when a client goes.

    Pages of the `origins` may use the SPARQL endpoint, and nothing else.
    """

    def __init__(self, app: ASGIApp, most_bytes: int, origins: Collection[str]) -> None:
        self._app = app
        self._most_bytes = most_bytes
        self._origins = origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        path = scope["path"]
        headers = Headers(scope=scope)
        is_shared = path == SHARED_PATH and bool(self._origins)
        has_allowed_origin = is_shared and headers.get("origin") in self._origins

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                reply_headers = MutableHeaders(scope=message)
                reply_headers.update(_SECURITY_HEADERS)
                if is_shared:
                    reply_headers.add_vary_header("Origin")
                if has_allowed_origin:
                    reply_headers.update(sharing_headers(headers["origin"]))
            await send(message)

        cause = _why_foreign(headers, path, has_allowed_origin)
        if cause:
            await _refusal(path, 403, cause)(scope, receive, send_with_headers)
            return
        if has_allowed_origin and (preflight := preflight_reply(scope["method"], headers)):
            await preflight(scope, receive, send_with_headers)
            return
        body = await self._read_body(receive)
        if body is None:
            cause = f"A request has {self._most_bytes:,} bytes at most."
            await _refusal(path, 413, cause)(scope, receive, send_with_headers)
            return
        await self._pass_on(scope, body, receive, send_with_headers)

    async def _read_body(self, receive: Receive) -> list[Message] | None:
        """The messages that carry the request's body. None as soon as they are too large."""
        messages = []
        size = 0
        while True:
            message = await receive()
            messages.append(message)
            size += len(message.get("body", b""))
            if size > self._most_bytes:
                return None
            if not message.get("more_body"):
                return messages

    async def _pass_on(self, scope: Scope, body: list[Message], receive: Receive, send: Send) -> None:
        """Give the application the request, whose body has been read already, and watch for the client's going."""
        hung_up = threading.Event()
        HUNG_UP.set(hung_up)
        # All that can follow the body is the news that the client has gone.
        disconnection = asyncio.ensure_future(receive())
        disconnection.add_done_callback(lambda _task: hung_up.set())

        async def replay() -> Message:
            if body:
                return body.pop(0)
            return await asyncio.shield(disconnection)

        try:
            await self._app(scope, replay, send)
        finally:
            disconnection.cancel()


def _refusal(path: str, status: int, cause: str) -> Response:
    if path.startswith("/api/"):
        return JSONResponse({"message": cause}, status)
    return PlainTextResponse(cause, status)


def _why_foreign(headers: Headers, path: str, has_allowed_origin: bool) -> str | None:
    """Why the request may be another site's. None if it is from flowkb's own page, an allowed one or no browser."""
    # Another site can point a name of its own at 127.0.0.1, and that name would then be the host.
    host = headers.get("host", "")
    if not _THIS_MACHINE.fullmatch(host):
        return "This server answers only as 127.0.0.1 or localhost."
    if has_allowed_origin:
        return None

    own_origin = f"http://{host}".lower()
    has_other_origin = headers.get("origin", own_origin).lower() != own_origin
    is_cross_site = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    # A link to the page may come from anywhere. An image or a form on another site has no business here.
    if has_other_origin or (is_cross_site and path != "/"):
        cause = "This server takes no request from a page of another origin."
        if path == SHARED_PATH:
            cause += " `kb serve --allow-origin ORIGIN` lets one use this endpoint."
        return cause
    return None
