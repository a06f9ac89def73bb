"""Worker processes. A query takes no notice of signals, so only ending its process stops it.

The server sends a job and its arguments down a worker's pipe. The worker answers twice: with None when it is ready to
start, and then with the job's reply or refusal. Meanwhile the server watches the time and the worker's memory, and past
a limit it kills the worker and starts another.
"""

import json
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
#: For a worker to start and to open the store, which it may have to rebuild.
_START_SECONDS = 120
#: A job whose client has gone may go on for this long, since a short one costs less than a new worker.
_ABANDONED_SECONDS = 3
#: The same for a query, which may well never end, and for a run, whose worker is not used again anyway.
_STOPPED_SECONDS = 0.2
_NOBODY_WAITS = "The request was cancelled."
_BUSY = "The server is busy. Try again in a moment."
#: Any other error of flowkb's is a 400.
_STATUS_OF_ERROR: dict[type, int] = {
    flowkb.ChoiceError: 409,
    flowkb.NoPlanError: 422,
    flowkb.RunError: 422,
    flowkb.StoreError: 503,
}

#: For the request at hand: it is set when its client has gone.
HUNG_UP: ContextVar[threading.Event] = ContextVar("hung_up")


class Reply(NamedTuple):
    """The result of a job, as it is sent to the client."""

    status: int
    media_type: str
    content: str | bytes
    #: What the user should know beside the content, a sentence each.
    notes: tuple[str, ...] = ()


class RefusalError(Exception):
    """A request that gets this status and message, and no result."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message


#: A function of the store and of a request's arguments. It is pickled, so it must be at the top of a module.
Job = Callable[..., Reply]


class _Task(NamedTuple):
    """What is sent to a worker."""

    job: Job
    arguments: tuple[object, ...]
    names_graphs: bool


class _Client(NamedTuple):
    """Whoever waits for a job."""

    hung_up: threading.Event
    #: How long the job must have taken before it is ended for the client's going.
    abandoned_seconds: float


class Workers:
    """A pool of a fixed number of workers, which many threads may use at once."""

    def __init__(self, store: Path | None, limits: Limits) -> None:
        self._store = store
        self._limits = limits
        #: One for each request that is being worked on, or waits for a worker.
        self._places = threading.BoundedSemaphore(limits.requests)
        self._worker_is_idle = threading.Condition()
        self._is_closed = False
        self._all: set[_Worker] = set()
        #: The last is the warmest, and is taken first.
        self._idle = [self._start_worker() for _ in range(limits.workers)]

    def do(
        self, job: Job, *arguments: object, runs_code: bool = False, is_query: bool = False, names_graphs: bool = False
    ) -> Reply:
        """The job's reply, given the store and these arguments. A worker that has run a PE's code is not used again.

        For a job that `names_graphs`, those are indexed before its time starts. One that `is_query` or
        `runs_code` is ended as soon as its client has gone.
        """
        abandoned_seconds = _STOPPED_SECONDS if is_query or runs_code else _ABANDONED_SECONDS
        if not self._places.acquire(blocking=False):
            raise RefusalError(503, _BUSY)
        try:
            outcome = self._do_on_a_worker(_Task(job, arguments, names_graphs), runs_code, abandoned_seconds)
        finally:
            self._places.release()
        if isinstance(outcome, RefusalError):
            raise outcome
        return outcome

    def close(self) -> None:
        """End every worker. A request that is under way is refused."""
        self._is_closed = True
        for worker in list(self._all):
            worker.end()

    def _do_on_a_worker(self, task: _Task, runs_code: bool, abandoned_seconds: float) -> Reply | RefusalError:
        worker = self._take_worker()
        hung_up = HUNG_UP.get(threading.Event())
        if hung_up.is_set():
            self._give_back(worker, is_reusable=True)
            raise RefusalError(503, _NOBODY_WAITS)
        try:
            outcome = worker.do(task, self._limits, _Client(hung_up, abandoned_seconds))
        except BaseException:
            self._give_back(worker, is_reusable=False)
            raise
        self._give_back(worker, is_reusable=not runs_code)
        return outcome

    def _take_worker(self) -> "_Worker":
        """An idle worker. It waits a little longer than the jobs that are under way can take."""
        with self._worker_is_idle:
            if not self._worker_is_idle.wait_for(lambda: self._idle, self._limits.seconds + 2 * _GRACE_SECONDS):
                raise RefusalError(503, _BUSY)
            worker = self._idle.pop()
        if not worker.is_alive():
            return self._replace(worker)
        return worker

    def _give_back(self, worker: "_Worker", is_reusable: bool) -> None:
        if not is_reusable:
            worker = self._replace(worker)
        with self._worker_is_idle:
            if is_reusable:
                self._idle.append(worker)
            else:
                # A new worker is still starting, so it is the last to be taken.
                self._idle.insert(0, worker)
            self._worker_is_idle.notify()

    def _replace(self, worker: "_Worker") -> "_Worker":
        """End the worker, and give a new one. Once the pool is closed, it gives the ended one, which refuses jobs."""
        self._all.discard(worker)
        worker.end()
        if self._is_closed:
            return worker
        return self._start_worker()

    def _start_worker(self) -> "_Worker":
        worker = _Worker(self._store, self._limits)
        self._all.add(worker)
        return worker


class _Worker:
    """The server's end of one worker process."""

    def __init__(self, store: Path | None, limits: Limits) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, worker_end = context.Pipe()
        self._process = context.Process(target=_worker_main, args=(worker_end, store, limits))
        self._process.start()
        self._ending = threading.Lock()
        worker_end.close()

    def do(self, task: _Task, limits: Limits, client: _Client) -> Reply | RefusalError:
        """The job's reply, or its refusal. A refusal that is raised, not returned, means that the worker must end."""
        try:
            self._pipe.send(task)
            # The clock starts when the worker has, and has opened the store.
            self._receive(_START_SECONDS, limits)
            outcome: Reply | RefusalError = self._receive(limits.seconds + _GRACE_SECONDS, limits, client)
        except (EOFError, OSError):
            with self._ending:
                if self._pipe.closed:
                    raise RefusalError(503, "The server is stopping.") from None
            self._process.join(1)
            print(f"A worker ended with the status {self._process.exitcode} in {task.job.__name__}.", file=sys.stderr)
            raise RefusalError(500, "The worker ended before it had an answer.") from None
        return outcome

    def _receive(self, seconds: float, limits: Limits, client: _Client | None = None) -> Any:
        """The worker's next message. It raises RefusalError past a limit, or if the client has gone."""
        started = time.monotonic()
        while not self._pipe.poll(0.05):
            waited = time.monotonic() - started
            if client and client.hung_up.is_set() and waited > client.abandoned_seconds:
                raise RefusalError(503, _NOBODY_WAITS)
            if waited > seconds:
                raise RefusalError(503, f"This took more than {limits.seconds:g} s, and was stopped.")
            if self._resident_bytes() > limits.worker_bytes:
                raise RefusalError(503, f"This took more than {limits.worker_bytes // 10**6:,} MB, and was stopped.")
        return self._pipe.recv()

    def _resident_bytes(self) -> int:
        """The worker's memory. It is known on Linux only, and elsewhere is 0."""
        try:
            _size, resident_pages, *_ = Path(f"/proc/{self._process.pid}/statm").read_text().split()
        except OSError:
            return 0
        return int(resident_pages) * os.sysconf("SC_PAGE_SIZE")

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def end(self) -> None:
        """Kill the worker, with any process that it has started. A second call does nothing."""
        with self._ending:
            if self._process.pid and not self._pipe.closed:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process.kill()
                self._process.join()
                self._pipe.close()


def _worker_main(pipe: Connection, folder: Path | None, limits: Limits) -> None:
    """What a worker process does: one job after another, until the server closes the pipe."""
    # Its own group takes in whatever a PE starts, and is out of the way of a Ctrl-C.
    os.setpgid(0, 0)
    store = flowkb.open_store(folder)
    # This loads the planner and the catalogue before the first request needs them.
    with suppress(flowkb.FlowkbError):
        flowkb.explore(store, timeout=0.001)

    with suppress(EOFError, BrokenPipeError):
        while True:
            job, arguments, names_graphs = pipe.recv()
            store = _refreshed(store, names_graphs)
            pipe.send(None)
            # This ends the worker even if the server is no longer there to.
            signal.alarm(int(limits.seconds) + 10 * _GRACE_SECONDS)
            outcome = _run_job(job, store, arguments, limits)
            signal.alarm(0)
            pipe.send(outcome)


def _refreshed(store: "flowkb.Store", names_graphs: bool) -> "flowkb.Store":
    """The store for the next job, made ready before the job's time starts."""
    # A store may have been made since the server started with only the standard catalogue.
    if store.path is None:
        nearest = flowkb.open_store()
        if nearest.path:
            store = nearest
    # One from an earlier release is rebuilt now. If it cannot be read, the job will say so.
    with suppress(flowkb.FlowkbError):
        flowkb.list_entries(store, "sources")
        if names_graphs:
            flowkb.query(store, "ASK { GRAPH ?graph {} }")
    return store


def _run_job(job: Job, store: "flowkb.Store", arguments: tuple[object, ...], limits: Limits) -> Reply | RefusalError:
    """The job's reply, or the refusal that its error stands for."""
    try:
        reply = job(store, *arguments)
    except RefusalError as refusal:
        return refusal
    except flowkb.MeaningError as error:
        reply = _plans_to_pick_from(error)
    except flowkb.FlowkbError as error:
        return RefusalError(_STATUS_OF_ERROR.get(type(error), 400), str(error))
    except Exception:
        traceback.print_exc()
        return RefusalError(500, "Internal error. This is a bug in flowkb; the server's log shows where.")
    if len(reply.content) > limits.result_bytes:
        return RefusalError(503, f"The result is over {limits.result_bytes:,} characters. Ask for a smaller result.")
    return reply


def _plans_to_pick_from(error: "flowkb.MeaningError") -> Reply:
    """A refusal that has the plans as well as the message."""
    answer = flowkb.Answer(error.plans, (), exhausted=False, timed_out=False, search_seconds=0)
    refusal = {"message": str(error), "plans": json.loads(answer.to_json())["plans"]}
    return Reply(409, "application/json", json.dumps(refusal))
