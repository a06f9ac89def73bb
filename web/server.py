"""The application, and serving it on this machine."""

import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

import flowkb
from flowkb.web import routes, sparql
from flowkb.web.guard import Guard
from flowkb.web.limits import Limits
from flowkb.web.workers import RefusalError, Workers

_STATIC = Path(__file__).with_name("static")


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, workers: Workers) -> None:
        super().__init__(config)
        self._workers = workers

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """The workers end first, so that each request that is under way gets an answer."""
        self._workers.close()
        await super().shutdown(sockets)


def application(workers: Workers, limits: Limits, previews: bool) -> FastAPI:
    # FastAPI's own pages of documentation would load scripts from elsewhere.
    app = FastAPI(title="flowkb", version=flowkb.__version__, docs_url=None, redoc_url=None)
    app.include_router(routes.router(workers, limits, previews))
    app.include_router(sparql.router(workers))
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_middleware(Guard, most_bytes=limits.request_bytes)

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.exception_handler(RefusalError)
    def refused(_request: Request, refusal: RefusalError) -> JSONResponse:
        return JSONResponse({"message": refusal.message.encode(errors="replace").decode()}, refusal.status)

    @app.exception_handler(HTTPException)
    def unrouted(_request: Request, error: HTTPException) -> JSONResponse:
        return JSONResponse({"message": f"{error.detail}."}, error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors())
        return refused(request, RefusalError(400, " ".join(faults)))

    return app


def serve(store: Path | None, port: int, limits: Limits, previews: bool, started: Callable[[str], None]) -> None:
    """Until it is interrupted. `started` is told the URL."""
    # asyncio turns Nagle's algorithm off only for a socket that names its protocol. It would add 40 ms to a reply.
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind(("127.0.0.1", port))
        except OSError as error:
            raise flowkb.InputError(
                f"Port {port} cannot be used: {error.strerror}. Give another with --port."
            ) from None
        listener.listen()
        workers = Workers(store, limits)
        try:
            app = application(workers, limits, previews)
            config = uvicorn.Config(app, log_level="warning", proxy_headers=False, timeout_graceful_shutdown=5)
            started(f"http://127.0.0.1:{listener.getsockname()[1]}/")
            _Server(config, workers).run([listener])
        finally:
            workers.close()
