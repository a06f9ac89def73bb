"""`kb query`: SPARQL on the store."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import flowkb
from flowkb.cli import console
from flowkb.cli.options import (
    RDF_EXTENSIONS,
    Output,
    StoreFolder,
    format_of_output,
    open_store,
    refuse_to_replace_input,
)

_BY_EXTENSION = {".txt": "table", ".csv": "csv", ".tsv": "tsv", ".srj": "json", ".srx": "xml"} | RDF_EXTENSIONS


def query(
    sparql: Annotated[
        str | None, typer.Argument(metavar="[SPARQL]", help="The query, or - to read standard input.")
    ] = None,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="A file that holds the query.")] = None,
    format: Annotated[
        Literal["table", "csv", "tsv", "json", "xml", "turtle", "ntriples"] | None,
        typer.Option(help="The default follows the extension of -o, or is table (turtle for triples)."),
    ] = None,
    output: Output = None,
    store: StoreFolder = None,
) -> None:
    """Run a SPARQL SELECT, ASK, CONSTRUCT or DESCRIBE.

    It sees asserted and inferred triples together. The prefixes of registered files need no declaration.
    """
    if (sparql is None) == (file is None):
        raise flowkb.InputError("Give either a query, or --file FILE.")
    if file:
        refuse_to_replace_input(output, file, "a query")
    format_name = format or format_of_output(output, _BY_EXTENSION)
    if sparql == "-":
        sparql = sys.stdin.read()
    result = flowkb.query(open_store(store), file or sparql or "")
    console.result(_result_text(result, format_name), output, store)
    for note in result.notes:
        console.note(note)


def _result_text(result: "flowkb.QueryResult", format: str | None) -> str:
    if format is None:
        format = "turtle" if result.kind == "triples" else "table"
    if format != "table":
        return result.serialize(format)
    if result.kind == "boolean":
        return "true" if result else "false"
    return console.aligned([result.variables, *result.as_text()])
