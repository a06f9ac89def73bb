"""`kb serve`: the page, the JSON API and the SPARQL endpoint."""

import gc
from contextlib import suppress
from typing import Annotated

import typer

import flowkb
from flowkb.cli import console
from flowkb.cli.interrupts import allow_clean_up
from flowkb.cli.options import StoreFolder, open_store


def serve(
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port to listen on. 0 picks a free one.")
    ] = 8765,
    allow_preview: Annotated[
        bool,
        typer.Option("--allow-preview", help="Let the page preview flows, which runs the code of their PEs."),
    ] = False,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ORIGIN",
            help="Let pages of this origin use the SPARQL endpoint, and nothing else. You can repeat the flag.",
        ),
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.1, max=86400, help="The time limit for each request.")
    ] = 10,
    store: StoreFolder = None,
) -> None:
    """Serve the web page, the JSON API and a SPARQL endpoint.

    It listens on 127.0.0.1 only, and never changes the store.
    """
    try:
        from flowkb.web import limits, origins, server
    except ModuleNotFoundError as error:
        if error.name not in ("fastapi", "uvicorn", "starlette", "pydantic"):
            raise
        raise flowkb.InputError("kb serve needs the web extra. In flowkb's folder: pip install '.[web]'") from None

    allowed = [origins.read_origin(text) for text in allow_origin or ()]
    # Unlike other commands, a server lives long enough for its cycles to add up.
    gc.enable()
    # uvicorn sees to a second Ctrl-C itself, and raises the first again once it has stopped.
    allow_clean_up(6, heeds_second=False)
    opened_store = open_store(store)
    # A store that needs rebuilding is rebuilt now, and one that cannot be used stops the server before it listens.
    flowkb.list_entries(opened_store, "sources")

    def started(url: str) -> None:
        console.message(f"Serving {opened_store.path or 'the standard catalogue'} at {url}")

    with suppress(KeyboardInterrupt):
        server.serve(opened_store.path, port, limits.Limits(seconds=timeout), allow_preview, allowed, started)
