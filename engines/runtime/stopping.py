"""Stopping a run at Ctrl-C or SIGTERM, even while an engine's own thread is working through a slow PE."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

#: Python raises KeyboardInterrupt in the main thread alone. Others look here, before each row.
STOPPING = threading.Event()
#: No signal has this number.
_OVER = b"\0"


@contextmanager
def _watching(numbers: list[int]) -> Iterator[None]:
    """A handler runs only once the main thread is back from the engine, but a wakeup pipe is written at once."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)

    def watch() -> None:
        while (news := os.read(reading, 1)) != _OVER:
            if news[0] in numbers:
                STOPPING.set()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    # An event loop may have such a pipe already, and keeps it.
    if (earlier := signal.set_wakeup_fd(writing)) != -1:
        signal.set_wakeup_fd(earlier)
    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier)
        os.write(writing, _OVER)
        watcher.join()
        os.close(writing)
        os.close(reading)


@contextmanager
def stoppable() -> Iterator[None]:
    """A handler that the caller has set is left alone."""
    usual: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
    is_main = threading.current_thread() is threading.main_thread()
    ours = [number for number, handler in usual.items() if is_main and signal.getsignal(number) == handler]
    for number in ours:
        signal.signal(number, signal.default_int_handler)
    try:
        with _watching(ours) if ours else nullcontext():
            yield
    finally:
        for number in ours:
            signal.signal(number, usual[number])
        STOPPING.clear()
