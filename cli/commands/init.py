"""`kb init`: a new store."""

from pathlib import Path
from typing import Annotated

import typer

import flowkb
from flowkb.cli import console
from flowkb.cli.options import StoreFolder
from flowkb.cli.progress import PROGRESS


def init(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="The store's folder. The default is ./.kb.")
    ] = None,
    empty: Annotated[
        bool, typer.Option("--empty", help="Leave out the standard PEs and types, except type:identifier.")
    ] = False,
    store: StoreFolder = None,
) -> None:
    """Create a store."""
    if folder and store and folder.resolve() != store.resolve():
        raise flowkb.InputError(f"{folder} and --store {store} each name the store. Give one.")
    created = flowkb.init_store(folder or store, empty=empty, progress=PROGRESS)
    kind = "an empty store" if empty else "a store"
    console.message(f"Created {kind} in {created.path}")
