"""Worker processes. A query takes no notice of signals, so only ending its process stops it."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import flowkb
from flowkb.web.limits import Limits

#: A search that is given the time limit needs a moment more to hand over the plans that it has.
_GRACE_SECONDS = 2
_START_SECONDS = 120
_BUSY = "The server is busy. Try again in a moment."

#: For the request at hand: it is set when its client has gone.
HUNG_UP: ContextVar[threading.Event] = ContextVar("hung_up")


class Reply(NamedTuple):
    status: int
    media_type: str
    content: str


class RefusalError(Exception):
    """A request that gets this status and message, and no result."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message


Job = Callable[..., Reply]


class Workers:
    def __init__(self, store: Path | None, limits: Limits) -> None:
        self._store = store
        self._limits = limits
        self._places = threading.BoundedSemaphore(limits.requests)
        self._free = threading.Condition()
        self._is_closed = False
        self._all: set[_Worker] = set()
        #: The last is the warmest, and is taken first.
        self._idle = [self._new() for _ in range(limits.workers)]

    def do(self, job: Job, *arguments: object, runs_code: bool = False) -> Reply:
        """The job's reply, given the store and these arguments. A worker that has run a PE's code is not used again."""
        if not self._places.acquire(blocking=False):
            raise RefusalError(503, _BUSY)
        try:
            worker, is_sound = self._taken(), True
            try:
                if HUNG_UP.get(threading.Event()).is_set():
                    raise RefusalError(503, "Nobody waits for this any more.")
                is_sound = False
                outcome = worker.do(job, arguments, self._limits)
                is_sound = not runs_code
            finally:
                self._give_back(worker if is_sound else self._in_place_of(worker), is_warm=is_sound)
        finally:
            self._places.release()
        if isinstance(outcome, RefusalError):
            raise outcome
        return outcome

    def close(self) -> None:
        self._is_closed = True
        for worker in list(self._all):
            worker.end()

    def _taken(self) -> "_Worker":
        with self._free:
            if not self._free.wait_for(lambda: self._idle, self._limits.seconds + 2 * _GRACE_SECONDS):
                raise RefusalError(503, _BUSY)
            worker = self._idle.pop()
        return worker if worker.is_alive() else self._in_place_of(worker)

    def _give_back(self, worker: "_Worker", is_warm: bool) -> None:
        with self._free:
            self._idle.insert(len(self._idle) * is_warm, worker)
            self._free.notify()

    def _in_place_of(self, worker: "_Worker") -> "_Worker":
        self._all.discard(worker)
        worker.end()
        return worker if self._is_closed else self._new()

    def _new(self) -> "_Worker":
        self._all.add(worker := _Worker(self._store, self._limits))
        return worker


class _Worker:
    def __init__(self, store: Path | None, limits: Limits) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, store, limits))
        self._process.start()
        self._ending = threading.Lock()
        theirs.close()

    def do(self, job: Job, arguments: tuple[object, ...], limits: Limits) -> Reply | RefusalError:
        """It raises RefusalError if the worker must be ended."""
        try:
            self._pipe.send((job, arguments))
            # The clock starts when the worker has, and has opened the store.
            self._received(_START_SECONDS, limits)
            outcome: Reply | RefusalError = self._received(limits.seconds + _GRACE_SECONDS, limits)
        except (EOFError, OSError):
            with self._ending:
                if self._pipe.closed:
                    raise RefusalError(503, "The server is stopping.") from None
            self._process.join(1)
            print(f"A worker ended with the status {self._process.exitcode} in {job.__name__}.", file=sys.stderr)
            raise RefusalError(500, "The worker ended before it had an answer.") from None
        return outcome

    def _received(self, seconds: float, limits: Limits) -> Any:
        deadline = time.monotonic() + seconds
        while not self._pipe.poll(0.05):
            if time.monotonic() > deadline:
                raise RefusalError(503, f"This took more than {limits.seconds:g} s, and was stopped.")
            if self._memory() > limits.worker_bytes:
                raise RefusalError(503, f"This took more than {limits.worker_bytes // 10**6:,} MB, and was stopped.")
        return self._pipe.recv()

    def _memory(self) -> int:
        """Known on Linux only."""
        with suppress(OSError):
            return int(Path(f"/proc/{self._process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return 0

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def end(self) -> None:
        with self._ending:
            if self._process.pid and not self._pipe.closed:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process.kill()
                self._process.join()
                self._pipe.close()


def _serve(pipe: Connection, folder: Path | None, limits: Limits) -> None:
    # Its own group takes in whatever a PE starts, and is out of the way of a Ctrl-C.
    os.setpgid(0, 0)
    store = flowkb.open_store(folder)
    with suppress(flowkb.FlowkbError):
        flowkb.explore(store, timeout=0.001)
    with suppress(EOFError, BrokenPipeError):
        while True:
            job, arguments = pipe.recv()
            # A store may have been made since the server started. One from an earlier release is rebuilt now.
            store = store if store.path else _found(store)
            with suppress(flowkb.FlowkbError):
                flowkb.list_entries(store, "sources")
            pipe.send(None)
            # This ends it even if the server is no longer there to.
            signal.alarm(int(limits.seconds) + 10 * _GRACE_SECONDS)
            outcome = _outcome(job, store, arguments, limits)
            signal.alarm(0)
            pipe.send(outcome)


def _found(standard: "flowkb.Store") -> "flowkb.Store":
    store = flowkb.open_store()
    return store if store.path else standard


def _outcome(job: Job, store: "flowkb.Store", arguments: tuple[object, ...], limits: Limits) -> Reply | RefusalError:
    try:
        reply = job(store, *arguments)
    except RefusalError as refusal:
        return refusal
    except flowkb.FlowkbError as error:
        statuses = {flowkb.ChoiceError: 409, flowkb.RunError: 422, flowkb.StoreError: 503}
        return RefusalError(statuses.get(type(error), 400), str(error))
    except Exception:
        traceback.print_exc()
        return RefusalError(500, "Internal error. This is a bug in flowkb; the server's log shows where.")
    if len(reply.content) > limits.result_bytes:
        return RefusalError(503, f"The result is over {limits.result_bytes:,} characters. Ask for less.")
    return reply
