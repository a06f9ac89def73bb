from typing import Annotated

import typer

import flowkb
from flowkb.cli import printing
from flowkb.cli.options import Output, StoreFolder, opened


def draft(
    subject: Annotated[
        str, typer.Argument(metavar="DATAFILE|MODULE:FUNCTION", help="CSV, JSON Lines, Parquet or pcap; or a function.")
    ],
    output: Output = None,
    store: StoreFolder = None,
) -> None:
    """Write the Turtle for a data file or an annotated Python function.

    Each field gets the known type that has its name, or else a new one. Read the draft, then register it.
    """
    if output and output.is_file():
        raise flowkb.InputError("this file exists, and may have your edits. Remove it, or name another.", str(output))
    printing.result(flowkb.draft(opened(store), subject, folder=output.parent if output else "."), output)
