"""Ctrl-C ends a command even while native code, which sees no KeyboardInterrupt, is at work."""

import os
import select
import signal
import threading
import time

from flowkb.cli.progress import PROGRESS

INTERRUPTED = 130

# A store is left whole by a kill at any moment, so most commands need no more than to remove their scratch files.
_seconds_to_clean_up = 1.0
_heeds_second = True


def allow_clean_up(seconds: float, *, heeds_second: bool = True) -> None:
    """For a command that has engines or workers to stop. With `heeds_second`, a second Ctrl-C still ends it at once."""
    global _seconds_to_clean_up, _heeds_second
    _seconds_to_clean_up, _heeds_second = seconds, heeds_second


def watch_for_interrupts() -> None:
    """Python runs a handler only once the main thread is back from native code, but writes to this pipe at once."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    threading.Thread(target=_end_if_stuck, args=(reading,), daemon=True).start()


def _end_if_stuck(signals: int) -> None:
    while os.read(signals, 1)[0] != signal.SIGINT:
        pass
    deadline = time.monotonic() + _seconds_to_clean_up
    # A wrapper, such as `uv run`, may pass on the very signal that the terminal has sent us too.
    time.sleep(0.2)
    while select.select([signals], [], [], 0)[0]:
        os.read(signals, 1)
    select.select([signals] * _heeds_second, [], [], max(deadline - time.monotonic(), 0))
    PROGRESS.stop()
    os._exit(INTERRUPTED)
