"""`kb draft`: Turtle for data or for a function."""

from pathlib import Path
from typing import Annotated

import typer

import flowkb
from flowkb.cli import console
from flowkb.cli.options import Output, StoreFolder, open_store

_CHECK = "# Check: "
_MOST_DOUBTS = 10


def draft(
    subject: Annotated[
        str,
        typer.Argument(
            metavar="DATA|MODULE:FUNCTION", help="A data file, a folder of them, a database's URL, or a function."
        ),
    ],
    encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The encoding of text files that are not UTF-8, such as windows-1252."),
    ] = None,
    connection: Annotated[
        str | None, typer.Option(metavar="URL", help="The database of a dbt project's semantic_manifest.json.")
    ] = None,
    output: Output = None,
    store: StoreFolder = None,
) -> None:
    """Describe data or an annotated Python function in Turtle.

    Data types, keys and references come from all the rows. Comments that start with Check: mark what the rows could not
    settle.
    """
    if output and output.is_file():
        raise flowkb.InputError("this file exists, and may have your edits. Remove it, or name another.", str(output))
    folder = output.parent if output else "."
    turtle = flowkb.draft(open_store(store), subject, folder=folder, encoding=encoding, connection=connection)
    console.result(turtle, output, store)
    if output:
        _report_doubts(turtle, output)


def _report_doubts(turtle: str, output: Path) -> None:
    """Repeat the comments on what the draft could not tell, for a user who would register it unread."""
    doubts = []
    for number, line in enumerate(turtle.splitlines(), 1):
        if line.lstrip().startswith(_CHECK):
            doubts.append(f"{output}:{number}: check: {line.lstrip().removeprefix(_CHECK)}")
    for doubt in doubts[:_MOST_DOUBTS]:
        console.message(doubt)
    if len(doubts) > _MOST_DOUBTS:
        console.message(f"{output} has {len(doubts) - _MOST_DOUBTS:,} more comments that start with 'Check:'.")
