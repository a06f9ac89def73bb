"""The application, and serving it on this machine."""

import socket
from collections.abc import Callable, Collection
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

import flowkb
from flowkb.web import routes, sparql
from flowkb.web.guard import RequestGuard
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


def application(workers: Workers, limits: Limits, previews: bool, origins: Collection[str] = ()) -> FastAPI:
    """The page, the JSON API and the SPARQL endpoint, behind the guard."""
    # FastAPI's own pages of documentation would load scripts from elsewhere.
    app = FastAPI(title="flowkb", version=flowkb.__version__, docs_url=None, redoc_url=None)
    app.include_router(routes.router(workers, limits, previews))
    app.include_router(sparql.router(workers))
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_middleware(RequestGuard, most_bytes=limits.request_bytes, origins=origins)

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    # Whatever goes wrong, the reply is JSON with a `message`.
    app.exception_handler(RefusalError)(_on_refusal)
    app.exception_handler(HTTPException)(_on_routing_error)
    app.exception_handler(RequestValidationError)(_on_malformed_request)
    return app


def serve(
    store: Path | None,
    port: int,
    limits: Limits,
    previews: bool,
    origins: Collection[str],
    started: Callable[[str], None],
) -> None:
    """Serve the store until the process is interrupted. `started` is told the URL.

    Pages of the `origins`, each as `read_origin` gives it, may use the SPARQL endpoint.
    """
    # asyncio turns Nagle's algorithm off only for a socket that names its protocol. It would add 40 ms to a reply.
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        _listen(listener, port)
        workers = Workers(store, limits)
        try:
            app = application(workers, limits, previews, origins)
            config = uvicorn.Config(app, log_level="warning", proxy_headers=False, timeout_graceful_shutdown=5)
            _, bound_port = listener.getsockname()
            started(f"http://127.0.0.1:{bound_port}/")
            _Server(config, workers).run([listener])
        finally:
            workers.close()


def _listen(listener: socket.socket, port: int) -> None:
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(("127.0.0.1", port))
    except OSError as error:
        raise flowkb.InputError(f"Port {port} cannot be used: {error.strerror}. Give another with --port.") from None
    listener.listen()


def _on_refusal(_request: Request, refusal: RefusalError) -> JSONResponse:
    # A message may quote the request, and JSON can spell a lone surrogate, which UTF-8 cannot.
    message = refusal.message.encode(errors="replace").decode()
    return JSONResponse({"message": message}, refusal.status)


def _on_routing_error(_request: Request, error: HTTPException) -> JSONResponse:
    return JSONResponse({"message": f"{error.detail}."}, error.status_code, error.headers)


def _on_malformed_request(request: Request, error: RequestValidationError) -> JSONResponse:
    sentences = []
    for fault in error.errors():
        field = ".".join(map(str, fault["loc"]))
        sentences.append(f"{field}: {fault['msg']}.")
    return _on_refusal(request, RefusalError(400, " ".join(sentences)))
