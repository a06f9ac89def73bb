import gc
import signal
import sys
from pathlib import Path
from typing import Annotated, Literal, TextIO, cast

import typer

import flowkb
from flowkb.cli import printing
from flowkb.cli.options import FlowName, Settings, StoreFolder, opened, settings
from flowkb.cli.progress import PROGRESS


class _Results:
    """Standard output, with any spinner cleared away before the first row."""

    def __init__(self) -> None:
        self._stream = sys.stdout

    def write(self, text: str) -> int:
        PROGRESS.stop()
        return self._stream.write(text)

    def flush(self) -> None:
        self._stream.flush()


def run(
    flow: FlowName,
    engine: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="duckdb, spark or spark-streaming. By default the flow's own, or duckdb."),
    ] = None,
    format: Annotated[Literal["table", "csv"], typer.Option(help="How to print rows that go to no sink.")] = "table",
    set_: Settings = None,
    preview: Annotated[int | None, typer.Option(metavar="N", help="Show N rows, and write to no sink.")] = None,
    rejects: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Set aside the rows on which a PE fails, as JSON Lines.")
    ] = None,
    master: Annotated[str | None, typer.Option(metavar="URL", help="Spark's master. By default, this machine.")] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep streaming until stopped.")] = False,
    checkpoint: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Go on from where the last streaming run stopped. --follow has one beside the flow."
        ),
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Leave out the count of each node's rows.")] = False,
    store: StoreFolder = None,
) -> None:
    """Run a flow.

    A flow with no sink prints its rows. If the run fails, every output stays as it was.
    """
    # Other commands are too short to need it, but a run may be long and its PEs may make cycles.
    gc.enable()
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        done = flowkb.run(
            opened(store),
            flow,
            engine=engine,
            options=settings(set_, "--set STEP.OPTION=VALUE"),
            preview=preview,
            rejects=rejects,
            master=master,
            checkpoint=checkpoint,
            follow=follow,
            output=cast(TextIO, _Results()),
            format=format,
        )
    finally:
        signal.signal(signal.SIGTERM, previous)
    if not quiet and preview is None and done.nodes:
        printing.message(done.report())
