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
        help="The store's folder. The default is KB_STORE, or the nearest .kb/ here or above.",
        show_default=False,
    ),
]
Wait = Annotated[
    float,
    typer.Option(
        metavar="SECONDS", min=0, envvar="KB_WAIT", help="How long to wait if another process is changing the store."
    ),
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to a file, not standard output.")
]
TextOrJson = Annotated[Literal["text", "json"], typer.Option("--format", help="The output format.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="STEP.OPTION=VALUE", help="Set an option of a step.")
]

Tables = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="For SQL, a folder of Parquet or CSV files named after their tables. It replaces the registered tables.",
    ),
]
Dialect = Annotated[str | None, typer.Option(metavar="NAME", help="The dialect of the SQL. The default is duckdb.")]

FlowName = Annotated[str, typer.Argument(metavar="FLOW", help="A file, or the name of a stored flow.")]

DEFAULT_WAIT = 30
RDF_EXTENSIONS = {
    ".ttl": "turtle",
    ".nt": "ntriples",
    ".json": "json",
    ".jsonld": "json",
    ".rdf": "xml",
    ".owl": "xml",
    ".xml": "xml",
}


def open_store(folder: Path | None, wait: float = DEFAULT_WAIT) -> "flowkb.Store":
    """The store for `--store`, which shows its progress on standard error."""
    return flowkb.open_store(folder, progress=PROGRESS, wait=wait)


def parse_assignments(texts: list[str] | None, usage: str) -> dict[str, str]:
    """The keys and values of a flag that repeats, each written `KEY=VALUE`. An error quotes the `usage`."""
    values: dict[str, str] = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise flowkb.InputError(f"{text!r} has no value. Write {usage}.")
        first_value = values.setdefault(key.strip(), value)
        if first_value != value:
            raise flowkb.InputError(f"{key} is given twice, as {first_value!r} and as {value!r}.")
    return values


def parse_settings(texts: list[str] | None) -> dict[str, str]:
    """The keys and values of `--set`."""
    return parse_assignments(texts, "--set STEP.OPTION=VALUE")


def format_of_output(output: Path | None, by_extension: Mapping[str, str]) -> str | None:
    """The format that the extension of -o stands for; None if there is no extension."""
    if output is None or not output.suffix:
        return None
    extension = output.suffix.lower()
    if extension not in by_extension:
        cause = (
            f"the output format cannot be inferred from this extension. Use {', '.join(by_extension)}, or give "
            "--format."
        )
        raise flowkb.InputError(cause, str(output))
    return by_extension[extension]


def refuse_to_replace_input(output: Path | None, input_file: Path, kind: str) -> None:
    """Raise InputError if -o is the file that the command reads. The store's guard knows only registered files."""
    if output and output.is_file() and input_file.is_file() and output.samefile(input_file):
        raise flowkb.InputError(f"this file is {kind} that the command reads. Write somewhere else.", str(output))
