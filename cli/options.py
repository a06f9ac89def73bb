"""The options that several commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import typer

import flowkb
from flowkb.cli.progress import PROGRESS

StoreFolder = Annotated[
    Path | None,
    typer.Option(
        "--store",
        metavar="DIR",
        help="The store. Else KB_STORE, else the nearest .kb/ upwards.",
        show_default=False,
    ),
]
Wait = Annotated[
    float,
    typer.Option(metavar="SECONDS", min=0, envvar="KB_WAIT", help="How long to wait for another writer."),
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to a file, not standard output.")
]
TextOrJson = Annotated[Literal["text", "json"], typer.Option("--format", help="The form of the result.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="STEP.OPTION=VALUE", help="Set an option of a step.")
]

Tables = Annotated[
    Path | None, typer.Option(metavar="DIR", help="For SQL: Parquet or CSV files, named for their tables.")
]
Dialect = Annotated[str | None, typer.Option(metavar="NAME", help="The dialect of the SQL. By default duckdb.")]

FlowName = Annotated[str, typer.Argument(metavar="FLOW", help="A file, or the name of a stored flow.")]

DEFAULT_WAIT = 30
RDF_EXTENSIONS = {".ttl": "turtle", ".nt": "ntriples", ".json": "json", ".jsonld": "json"}
RDF_EXTENSIONS |= dict.fromkeys((".rdf", ".owl", ".xml"), "xml")


def opened(store: Path | None, wait: float = DEFAULT_WAIT) -> "flowkb.Store":
    return flowkb.open_store(store, progress=PROGRESS, wait=wait)


def settings(given: list[str] | None, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in given or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise flowkb.InputError(f"{text!r} has no value. Write {form}.")
        if found.setdefault(key.strip(), value) != value:
            raise flowkb.InputError(f"{key} is given twice, as {found[key.strip()]!r} and as {value!r}.")
    return found


def format_named(output: Path | None, by_extension: Mapping[str, str]) -> str | None:
    """The format that the extension of -o stands for; None if there is no extension."""
    if output is None or not output.suffix:
        return None
    if output.suffix.lower() not in by_extension:
        cause = f"this extension does not say what to write. Use {', '.join(by_extension)}, or give --format."
        raise flowkb.InputError(cause, str(output))
    return by_extension[output.suffix.lower()]
