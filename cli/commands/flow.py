from pathlib import Path
from typing import Annotated, Literal

import typer

import flowkb
from flowkb.cli import printing
from flowkb.cli.options import FlowName, Output, Settings, StoreFolder, opened, settings

_ENCODINGS = ("xlm", "xml", "json", "turtle", "ttl", "rdf")
_PICTURES = {".dot": "dot", ".gv": "dot", ".mmd": "mermaid", ".mermaid": "mermaid", ".svg": "svg", ".txt": "text"}


def convert(
    flow: FlowName,
    output: Output = None,
    to: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT", help="xlm, json, turtle or an engine. By default, what the extension of -o says."
        ),
    ] = None,
    set_: Settings = None,
    store: StoreFolder = None,
) -> None:
    """Write a flow in another encoding, or as a program.

    The extensions are .xlm, .json and .ttl. Nothing is lost between them. With .py, or --to duckdb, spark or
    spark-streaming, it writes the program that `kb run` runs. Relative paths are changed to start from where
    it is written.
    """
    opened_store = opened(store)
    found = flowkb.read_flow(flow, store=opened_store)
    if to.lower() not in _ENCODINGS if to else output and output.suffix.lower() == ".py":
        options = settings(set_, "--set STEP.OPTION=VALUE")
        folder = output.parent if output else "."
        printing.result(flowkb.generate(opened_store, found, engine=to, folder=folder, options=options), output)
    elif set_:
        raise flowkb.InputError("--set is for writing a program. A flow gets its options from `kb plan --set`.")
    elif output:
        flowkb.write_flow(found, output, format=to)
    else:
        printing.result(flowkb.to_xlm(found, format=to or "xlm"))


def draw(
    flow: FlowName,
    format: Annotated[
        Literal["text", "dot", "mermaid", "svg"] | None,
        typer.Option("--format", "--to", help="By default text, or what the extension of -o says."),
    ] = None,
    output: Output = None,
    store: StoreFolder = None,
) -> None:
    """Draw a flow, with each subflow as a cluster."""
    opened_store = opened(store)
    picture = flowkb.draw(opened_store, flowkb.read_flow(flow, store=opened_store), format=format or _picture(output))
    printing.result(picture, output)


def describe(flow: FlowName, output: Output = None, store: StoreFolder = None) -> None:
    """Say in plain English what a flow does."""
    opened_store = opened(store)
    printing.result(printing.plain(flowkb.describe(opened_store, flowkb.read_flow(flow, store=opened_store))), output)


def schema(output: Output = None, store: StoreFolder = None) -> None:
    """Print the XML Schema of xLM, for editors and other tools."""
    printing.result(flowkb.xml_schema(), output)


def _picture(output: Path | None) -> str:
    if output and output.suffix and output.suffix.lower() not in _PICTURES:
        cause = "this extension does not say what to draw. Use .svg, .dot, .mmd or .txt, or give --format."
        raise flowkb.InputError(cause, str(output))
    return _PICTURES.get(output.suffix.lower() if output else "", "text")
