"""`kb unregister`: taking files out of the store."""

from pathlib import Path
from typing import Annotated

import typer

import flowkb
from flowkb.cli import console
from flowkb.cli.options import DEFAULT_WAIT, StoreFolder, Wait, open_store


def unregister(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Registered files, or folders of them.")],
    wait: Wait = DEFAULT_WAIT,
    store: StoreFolder = None,
) -> None:
    """Remove files from the store, with everything inferred from them.

    This is refused if the remaining files still use their types or PEs.
    """
    opened_store = open_store(store, wait)
    console.report_registration(opened_store, flowkb.unregister(opened_store, files))
