"""The time limit of a planning call. Any loop that a catalogue or a goal can make long calls `tick`."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: How much longer a search that has run out of time may take, to give some plan.
GRACE_SECONDS = 0.5

#: By time.perf_counter(), and whether that is after the grace. Each thread has its own.
_deadline = ContextVar("deadline", default=(math.inf, False))


class OutOfTimeError(Exception):
    """The deadline passed."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    before = _deadline.set((time.perf_counter() + seconds, False))
    try:
        yield
    finally:
        _deadline.reset(before)


def tick() -> None:
    """Raise OutOfTimeError if the limit has passed. Outside `time_limit` there is none."""
    if time.perf_counter() > _deadline.get()[0]:
        raise OutOfTimeError


def grant_grace() -> None:
    """A call gets it once, however many searches it makes."""
    if not _deadline.get()[1]:
        _deadline.set((time.perf_counter() + GRACE_SECONDS, True))
