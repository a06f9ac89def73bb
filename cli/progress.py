"""Progress on standard error, shown only once work has turned out to be long."""

import sys
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 1.0


class Progress:
    """A spinner with the stage and the time on a terminal; elsewhere a line for each stage."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stage = ""
        self._timer: threading.Timer | None = None
        self._visible = False
        self._spinner: rich.progress.Progress | None = None

    def __call__(self, stage: str) -> None:
        with self._lock:
            self._stage = stage
            if self._timer is None:
                self._timer = threading.Timer(_QUIET_SECONDS, self._appear)
                self._timer.daemon = True
                self._timer.start()
            # Whoever is kept waiting is told why at once.
            if self._visible or stage.startswith("Waiting"):
                self._show()

    def stop(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            if self._spinner:
                self._spinner.stop()
            self._timer, self._spinner, self._visible = None, None, False

    def _appear(self) -> None:
        with self._lock:
            if self._timer and not self._visible:
                self._show()

    def _show(self) -> None:
        self._visible = True
        if not sys.stderr.isatty():
            print(f"{self._stage}...", file=sys.stderr, flush=True)
            return
        if self._spinner is None:
            from rich import console, progress

            columns = (
                progress.SpinnerColumn(),
                progress.TextColumn("{task.description}", markup=False),
                progress.TimeElapsedColumn(),
            )
            self._spinner = progress.Progress(
                *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._spinner.add_task("")
            self._spinner.start()
        self._spinner.update(self._spinner.task_ids[0], description=self._stage, refresh=True)


PROGRESS = Progress()
