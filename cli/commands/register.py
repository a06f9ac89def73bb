"""`kb register`: adding files to the store."""

from pathlib import Path
from typing import Annotated

import typer

import flowkb
from flowkb.cli import console
from flowkb.cli.options import DEFAULT_WAIT, StoreFolder, Wait, open_store


def register(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help="Files, or folders of them.")] = None,
    sync: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Register this folder's files, and unregister all others."),
    ] = None,
    vocabulary: Annotated[
        bool,
        typer.Option(
            "--vocabulary",
            help="Treat the files as third-party ontologies: ignore their shapes, and only warn of conflicts.",
        ),
    ] = False,
    wait: Wait = DEFAULT_WAIT,
    store: StoreFolder = None,
) -> None:
    """Add types, PEs, shapes, rules or flows to the store.

    RDF may be Turtle, RDF/XML, JSON-LD, N-Triples, N-Quads or TriG. A rule is a SPARQL CONSTRUCT in a
    file of its own. Tools may be in APE's JSON or in CWL. All files are registered together, or none
    is. A file that is registered again replaces what it said before.
    """
    if bool(files) == bool(sync):
        raise flowkb.InputError("Give either files to register, or --sync DIR.")
    if sync and vocabulary:
        raise flowkb.InputError(
            "Register the vocabularies first, with --vocabulary FILE. --sync then keeps them as vocabularies."
        )
    opened_store = open_store(store, wait)
    if sync:
        registration = flowkb.sync(opened_store, sync)
    else:
        registration = flowkb.register(opened_store, files or (), vocabulary=vocabulary)
    console.report_registration(opened_store, registration)
