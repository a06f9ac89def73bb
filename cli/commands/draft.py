from typing import Annotated

import typer

import flowkb
from flowkb.cli import printing
from flowkb.cli.options import Output, StoreFolder, opened


def draft(
    subject: Annotated[
        str,
        typer.Argument(
            metavar="DATA|MODULE:FUNCTION", help="A data file, a folder of them, a database's URL, or a function."
        ),
    ],
    output: Output = None,
    store: StoreFolder = None,
) -> None:
    """Write the Turtle for data, or for an annotated Python function.

    Each field gets the known type that has its name, or else a new one. Read the draft, then register it.
    """
    if output and output.is_file():
        raise flowkb.InputError("this file exists, and may have your edits. Remove it, or name another.", str(output))
    printing.result(flowkb.draft(opened(store), subject, folder=output.parent if output else "."), output)
