"""The `kb flow` commands that leave a flow as it is: convert, draw, describe and schema."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import flowkb
from flowkb.cli import completion, console
from flowkb.cli.flows import read_with_notes
from flowkb.cli.options import (
    Dialect,
    FlowName,
    Output,
    Settings,
    StoreFolder,
    Tables,
    format_of_output,
    open_store,
    parse_settings,
    refuse_to_replace_input,
)

_PICTURES = {".dot": "dot", ".gv": "dot", ".mmd": "mermaid", ".mermaid": "mermaid", ".svg": "svg", ".txt": "text"}


def convert(
    flow: FlowName,
    output: Output = None,
    to: Annotated[
        str | None,
        typer.Option(
            "--to",
            "--format",
            autocompletion=completion.FORMATS,
            metavar="FORMAT",
            help="xlm, json, turtle, sql, pig, ktr, kjb, cwl or an engine. The default follows the extension of -o.",
        ),
    ] = None,
    tables: Tables = None,
    dialect: Dialect = None,
    to_dialect: Annotated[
        str | None, typer.Option(metavar="NAME", help="The SQL dialect to write. The default is that of --dialect.")
    ] = None,
    set_: Settings = None,
    store: StoreFolder = None,
) -> None:
    """Write a flow in another encoding or language, or as a program.

    The encodings are .xlm, .json and .ttl, and nothing is lost between them. The languages are .sql, .pig, .ktr and
    .kjb, as well as .hpl for reading and .cwl, with a template of its inputs, for writing. A flow that the language
    cannot express is refused. With .py, or --to duckdb, spark or spark-streaming, the command writes the program that
    `kb run` runs. Relative paths are adjusted to the output's folder.
    """
    opened_store = open_store(store)
    options = parse_settings(set_)

    # When SQL is written, a lone --dialect is that of the output. It is also that of the input, if that is SQL.
    if _writes_sql(to, output) and not to_dialect:
        to_dialect = dialect
        if not flow.lower().endswith(".sql"):
            dialect = None

    given = read_with_notes(opened_store, flow, tables, dialect, options)
    if output:
        flowkb.write_flow(
            given, output, format=to, store=opened_store, dialect=to_dialect, options=options, on_note=console.note
        )
    else:
        format = to or "xlm"
        text = flowkb.translate(opened_store, given, format, dialect=to_dialect, options=options, on_note=console.note)
        console.result(text)


def draw(
    flow: FlowName,
    format: Annotated[
        Literal["text", "dot", "mermaid", "svg"] | None,
        typer.Option("--format", "--to", help="The default follows the extension of -o, or is text."),
    ] = None,
    output: Output = None,
    tables: Tables = None,
    dialect: Dialect = None,
    store: StoreFolder = None,
) -> None:
    """Draw a flow, with each subflow as a cluster."""
    refuse_to_replace_input(output, Path(flow), "a flow")
    opened_store = open_store(store)
    given = flowkb.read_flow(flow, store=opened_store, tables=tables, dialect=dialect)
    format_name = format or format_of_output(output, _PICTURES) or "text"
    console.result(flowkb.draw(opened_store, given, format=format_name), output, store)


def describe(
    flow: FlowName, output: Output = None, tables: Tables = None, dialect: Dialect = None, store: StoreFolder = None
) -> None:
    """Say in plain English what a flow does."""
    refuse_to_replace_input(output, Path(flow), "a flow")
    opened_store = open_store(store)
    given = flowkb.read_flow(flow, store=opened_store, tables=tables, dialect=dialect)
    console.result(console.plain(flowkb.describe(opened_store, given)), output, store)


def schema(output: Output = None, store: StoreFolder = None) -> None:
    """Print the XML Schema of xLM, for editors and other tools."""
    console.result(flowkb.xml_schema(), output, store)


def _writes_sql(format: str | None, output: Path | None) -> bool:
    if format:
        return format.lower() == "sql"
    return output is not None and output.suffix.lower() == ".sql"
