"""Stopping a run at Ctrl-C or SIGTERM, even while an engine's own thread is working through a slow PE."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

#: Python raises KeyboardInterrupt in the main thread alone. Others look here, before each row.
STOPPING = threading.Event()


def _stop(_number: int, _frame: object) -> None:
    STOPPING.set()
    raise KeyboardInterrupt


@contextmanager
def stoppable() -> Iterator[None]:
    """A handler that the caller has set is left alone."""
    usual: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
    is_main = threading.current_thread() is threading.main_thread()
    ours = [number for number, handler in usual.items() if is_main and signal.getsignal(number) == handler]
    for number in ours:
        signal.signal(number, _stop)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, usual[number])
        STOPPING.clear()
