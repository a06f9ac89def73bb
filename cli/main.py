"""The entry point: what becomes of an error, and of Ctrl-C."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import flowkb
from flowkb.cli.interrupts import INTERRUPTED, watch_for_interrupts
from flowkb.cli.progress import PROGRESS

# Exit statuses. A command whose answer is no exits with 1 too.
RUN_FAILED = 1
WRONG_INPUT = 2
INTERNAL_ERROR = 70


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. With no `arguments` it takes the process's own, and sets the process up for a short life."""
    given = list(sys.argv[1:] if arguments is None else arguments)
    try:
        try:
            if arguments is None:
                # A command is short and makes few cycles, so collecting them only scans a large catalogue for nothing.
                gc.disable()
                watch_for_interrupts()
            _run_command([argument for argument in given if argument != "--debug"])
        finally:
            PROGRESS.stop()
            sys.stdout.flush()
            if arguments is None:
                # Python would go through every object for cycles as it exits.
                gc.freeze()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        # The reader has seen enough, as `head` does.
        _drop_output()
    except Exception as error:
        if "--debug" in given:
            raise
        sys.exit(_report_error(error))


def _run_command(arguments: list[str]) -> None:
    # Importing takes long enough to be interrupted.
    from flowkb.cli.app import build_app

    _set_output_encodings()
    app = build_app(arguments[0] if arguments else "")
    app(arguments, prog_name="kb")


def _set_output_encodings() -> None:
    """A file or a pipe gets UTF-8. A terminal keeps its encoding, and gets an escape for a character that it lacks."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError):
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(errors="backslashreplace", encoding=encoding)  # type: ignore[union-attr]


def _report_error(error: Exception) -> int:
    """Say what went wrong, and give the exit status."""
    from flowkb.cli.console import failure

    if isinstance(error, flowkb.FlowkbError):
        failure(str(error))
        return RUN_FAILED if isinstance(error, flowkb.RunError) else WRONG_INPUT
    if isinstance(error, MemoryError):
        failure("There is not enough memory to finish this command.")
        return WRONG_INPUT
    if isinstance(error, OSError):
        if error.filename:
            failure(f"{error.filename}: {error.strerror}.")
        else:
            failure(f"{error.strerror or error}.")
        # What has failed may be standard output itself, as on a full disk.
        try:
            sys.stdout.flush()
        except OSError:
            _drop_output()
        return WRONG_INPUT
    failure(f"Internal error: {error!r}. This is a bug in flowkb; --debug shows where.")
    return INTERNAL_ERROR


def _drop_output() -> None:
    """Send standard output nowhere. Python would try to write what is left as it exits, and complain again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
