"""`kb search`: finding entries by their words."""

from typing import Annotated

import typer

import flowkb
from flowkb.cli import console
from flowkb.cli.options import StoreFolder, TextOrJson, open_store


def search(
    words: Annotated[list[str], typer.Argument(metavar="TEXT...", help="Words, all of which must occur.")],
    format: TextOrJson = "text",
    store: StoreFolder = None,
) -> None:
    """Find PEs, types, metrics and flows by name or description."""
    text = " ".join(words)
    entries = flowkb.search(open_store(store), text)
    if format == "json":
        console.result(console.as_json(entries))
    else:
        rows = [(entry.kind, entry.name, entry.label, entry.description or entry.summary) for entry in entries]
        console.result(console.aligned(rows, fit=True))
    if not entries:
        console.failure(f"Nothing matches {text!r}.")
        raise console.answer_is_no()
