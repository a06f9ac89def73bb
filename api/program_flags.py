"""The command line of a saved program, which has the flags and exit statuses of `kb run`."""

import argparse
import os
import sys
from collections.abc import Callable
from io import TextIOWrapper

from flowkb.api.run_results import Run
from flowkb.connectors.interrupts import PATIENCE, stoppable
from flowkb.kb.errors import FlowkbError, RunError

# Exit statuses.
_FAILED = 1
_REFUSED = 2
_STOPPED = 130


def run_with_flags(run: Callable[..., Run]) -> None:
    """Call a program's `run` with the flags on the command line, and print its result or exit with its failure."""
    if isinstance(sys.stdout, TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")
    flags = vars(_parser().parse_args())
    try:
        # The run has its own time to stop and clear up, before the process is ended by force.
        with stoppable(give_up=lambda: os._exit(_STOPPED), patience=PATIENCE + 2):
            report = str(run(**flags, output=sys.stdout))
    except FlowkbError as error:
        print(error, file=sys.stderr)
        sys.exit(_FAILED if isinstance(error, RunError) else _REFUSED)
    except KeyboardInterrupt:
        sys.exit(_STOPPED)
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    else:
        if report:
            print(report, file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Run this flow.")
    parser.add_argument("--format", choices=("table", "csv"), default="table")
    parser.add_argument("--preview", type=int, metavar="N", help="show N rows, and write to no sink")
    parser.add_argument("--rejects", metavar="FILE", help="set aside the rows on which a PE fails")
    parser.add_argument("--provenance", metavar="FILE", help="write what the run read and wrote, as PROV-O")
    parser.add_argument("--master", metavar="URL", help="Spark's master")
    parser.add_argument("--checkpoint", metavar="DIR", help="resume a streaming run from this checkpoint")
    parser.add_argument("--follow", action="store_true", help="stream until stopped")
    parser.add_argument("--quiet", "-q", dest="counts", action="store_false", help="count no node's rows")
    parser.add_argument(
        "--count-all",
        dest="counts",
        action="store_const",
        const="all",
        help="count rows even if that takes a second pass",
    )
    return parser
