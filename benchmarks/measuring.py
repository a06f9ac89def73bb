"""Running a command, and what it took."""

import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")

KB = str(Path(sys.executable).with_name("kb"))
#: The least that a Python command can take.
IMPORT_TYPER = (sys.executable, "-c", "import typer")

# A process inherits the peak memory of the one that starts it, so a small one stands in between.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds, cpu_seconds = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
print("\\n", os.waitstatus_to_exitcode(status), seconds, cpu_seconds, usage.ru_maxrss, file=sys.stderr)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    #: The peak of the command, or of a process that it started if that is higher.
    megabytes: float
    output: str
    cpu_seconds: float

    @property
    def answer(self) -> Any:
        return json.loads(self.output)


def run(*command: object) -> Run:
    launched = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launched, capture_output=True, text=True, cwd=tempfile.gettempdir(), check=True)
    status, seconds, cpu_seconds, kilobytes = done.stderr.split()[-4:]
    if status not in ("0", "1"):
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    return Run(float(seconds), int(kilobytes) / 1024, done.stdout, float(cpu_seconds))


def _take_turns(jobs: Sequence[Callable[[], Result]], times: int) -> list[list[Result]]:
    """The results of each job. They take turns, so a change in the machine's load affects all."""
    results_by_job: list[list[Result]] = [[] for _ in jobs]
    for _ in range(times):
        for job, results in zip(jobs, results_by_job, strict=True):
            results.append(job())
    return results_by_job


def in_turn(commands: list[tuple[object, ...]], times: int) -> list[Run]:
    """The median run of each command, where they take turns."""
    runs_by_command = _take_turns([partial(run, *command) for command in commands], times)
    return [sorted(runs, key=attrgetter("seconds"))[times // 2] for runs in runs_by_command]


def median_run(*command: object, times: int = 5) -> Run:
    return in_turn([command], times)[0]


def register(store: Path, *files: Path) -> Run:
    return run(KB, "register", "--store", store, *files)


def plan_command(store: Path, flags: str, top: int) -> tuple[object, ...]:
    return KB, "plan", "--store", store, *shlex.split(flags), "--top", top, "--timeout", 10, "--format", "json"


def plan(store: Path, flags: str, top: int, times: int = 1) -> Run:
    """The run with the median search time. Each run is a new process, so no answer is cached."""
    runs = [run(*plan_command(store, flags, top)) for _ in range(times)]
    return sorted(runs, key=lambda done: done.answer["search_seconds"])[times // 2]


def medians(jobs: list[Callable[[], object]], times: int = 9) -> list[float]:
    """The median seconds of each job, where they take turns."""
    seconds_by_job = _take_turns([partial(_seconds_of, job) for job in jobs], times)
    return [statistics.median(seconds) for seconds in seconds_by_job]


def _seconds_of(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started
