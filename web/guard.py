"""Turning away what another site sent through the user's browser, and what is too large."""

import asyncio
import re
import threading

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flowkb.web.workers import HUNG_UP

#: Any port, since a tunnel may change it.
_THIS_MACHINE = re.compile(r"(?i)(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class Guard:
    def __init__(self, app: ASGIApp, most_bytes: int) -> None:
        self._app = app
        self._most_bytes = most_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if cause := _foreign(Headers(scope=scope), scope["path"]):
            return await _refusal(scope["path"], 403, cause)(scope, receive, send_marked)
        messages, size = [await receive()], 0
        while (size := size + len(messages[-1].get("body", b""))) <= self._most_bytes and messages[-1].get("more_body"):
            messages.append(await receive())
        if size > self._most_bytes:
            cause = f"A request has {self._most_bytes:,} bytes at most."
            return await _refusal(scope["path"], 413, cause)(scope, receive, send_marked)

        HUNG_UP.set(hung_up := threading.Event())
        # All that can follow the body is the news that the client has gone.
        watching = asyncio.ensure_future(receive())
        watching.add_done_callback(lambda _task: hung_up.set())

        async def replay() -> Message:
            return messages.pop(0) if messages else await asyncio.shield(watching)

        try:
            return await self._app(scope, replay, send_marked)
        finally:
            watching.cancel()


def _refusal(path: str, status: int, cause: str) -> Response:
    return JSONResponse({"message": cause}, status) if path.startswith("/api/") else PlainTextResponse(cause, status)


def _foreign(headers: Headers, path: str) -> str | None:
    host = headers.get("host", "")
    if not _THIS_MACHINE.fullmatch(host):
        return "This server answers only as 127.0.0.1 or localhost."
    # A link to the page may come from anywhere. An image or a form on another site has no business here.
    is_cross_site = headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and path != "/"
    if is_cross_site or headers.get("origin", f"http://{host}").lower() != f"http://{host}".lower():
        return "This server takes no request from a page of another origin."
    return None
