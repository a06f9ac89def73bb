"""`kb export`: the store's triples as one document."""

from typing import Annotated, Literal

import typer

import flowkb
from flowkb.cli import console
from flowkb.cli.options import RDF_EXTENSIONS, Output, StoreFolder, format_of_output, open_store

_BY_EXTENSION = RDF_EXTENSIONS | {".nq": "nquads", ".trig": "trig"}


def export(
    format: Annotated[
        Literal["turtle", "ntriples", "xml", "json", "trig", "nquads"] | None,
        typer.Option(
            help="The default follows the extension of -o, or is turtle. trig and nquads keep each source's graph."
        ),
    ] = None,
    standard: Annotated[
        bool, typer.Option("--standard", help="Add the vocabularies and the standard catalogue.")
    ] = False,
    inferred: Annotated[bool, typer.Option("--inferred", help="Add the inferred triples.")] = False,
    output: Output = None,
    store: StoreFolder = None,
) -> None:
    """Write the registered files' triples as one RDF document."""
    format_name = format or format_of_output(output, _BY_EXTENSION) or "turtle"
    text = flowkb.export(open_store(store), format=format_name, standard=standard, inferred=inferred)
    console.result(text, output, store)
    if not text.strip():
        console.message("No triples are registered. --standard adds the standard catalogue.")
