"""Running a command, and what it took."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

KB = str(Path(sys.executable).with_name("kb"))


@dataclass(frozen=True)
class Run:
    seconds: float
    #: The peak of the command, or of a process that it started if that is higher.
    megabytes: float
    output: str

    @property
    def answer(self) -> Any:
        return json.loads(self.output)


def run(*command: object) -> Run:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, cwd=tempfile.gettempdir())
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode not in (0, 1):
            raise SystemExit(f"{command} failed:\n{errors.read()}")
        return Run(seconds, usage.ru_maxrss / 1024, output.read())


def median_run(*command: object, times: int = 5) -> Run:
    return sorted((run(*command) for _ in range(times)), key=lambda each: each.seconds)[times // 2]


def register(store: Path, *files: Path) -> Run:
    return run(KB, "register", "--store", store, *files)


def plan(store: Path, flags: str, top: int, times: int = 1) -> Run:
    """Each run is a new process, so no answer is cached."""
    options = ("--top", top, "--timeout", 10, "--format", "json")
    return median_run(KB, "plan", "--store", store, *shlex.split(flags), *options, times=times)


def import_typer() -> Run:
    return median_run(sys.executable, "-c", "import typer", times=9)
