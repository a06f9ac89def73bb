"""The folder in which a streaming run notes how far it has got. It is for one program, and one run at a time.

program             the digest of the program, and the lock
END/spark/          for each end: Spark's own checkpoint of its query
END/ledger.json     how much of that has reached the end's output (see `stream_sinks`)
END/NUMBER.arrow    each micro-batch, for an output that is written anew each time
late-rows/          the rows that came too late for a join (see `late_rows`)
"""

import fcntl
import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from flowkb.connectors.files import make_folder_for
from flowkb.engines.runtime.steps import STANDARD_CODE, CallStep, ProgramStep, stated
from flowkb.kb.errors import InputError

#: How the digest of a checkpoint spells the start of a standard PE's code. It is part of the checkpoint's format.
_STANDARD_CODE_IN_DIGEST = "flowkb.engines.standard:"


@contextmanager
def claimed_checkpoint(folder: Path, steps: Iterable[ProgramStep]) -> Iterator[None]:
    """Hold the checkpoint for these steps. It raises InputError if another run has it, or another program made it."""
    digest = _digest(steps)
    make_folder_for(folder / "program")
    with (folder / "program").open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError("another run is using this checkpoint.", str(folder)) from None
        file.seek(0)
        if file.read() not in ("", digest):
            raise InputError(
                "this checkpoint belongs to another flow, or the flow has changed. Delete it to start again.",
                str(folder),
            )
        file.truncate(0)
        file.write(digest)
        file.flush()
        yield


def _digest(steps: Iterable[ProgramStep]) -> str:
    """What a checkpoint knows its program by. It stays the same if the program is moved, or flowkb is upgraded."""
    described = []
    for step in steps:
        if isinstance(step, CallStep):
            step = replace(step, folder=None, code=step.code.replace(STANDARD_CODE, _STANDARD_CODE_IN_DIGEST))
        described.append(stated(step))
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()
