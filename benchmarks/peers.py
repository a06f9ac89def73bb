"""Fast Downward and K* on a WSC-08 problem, as propositional STRIPS."""

import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from benchmarks.wsc08 import Problem

#: A peer is stopped once it has had this long to search, after the longest that translating takes.
LIMIT_SECONDS = 20
_TRANSLATING_SECONDS = 25


@dataclass(frozen=True)
class PeerRun:
    cost: int
    #: The search alone, as the planner reports it; and the whole run, translation included.
    search_seconds: float
    whole_seconds: float


def write_pddl(problem: Problem, folder: Path) -> None:
    """A concept is a fact, and a service adds its outputs with all the concepts above them."""

    def facts(concepts: list[str], upwards: bool) -> str:
        found: dict[str, None] = {}
        for start in concepts:
            concept: str | None = start
            while concept and concept not in found:
                found[concept] = None
                concept = problem.parents[concept] if upwards else None
        return " ".join(f"({concept})" for concept in found)

    actions = "\n".join(
        f"(:action {service.name} :parameters () :precondition (and {facts(list(service.inputs.values()), False)})"
        f" :effect (and {facts(list(service.outputs.values()), True)}))"
        for service in problem.services
    )
    predicates = facts(list(problem.parents), False)
    (folder / "domain.pddl").write_text(f"(define (domain wsc) (:predicates {predicates})\n{actions})")
    start, goal = facts(problem.have, True), facts(problem.goal, False)
    (folder / "task.pddl").write_text(f"(define (problem p) (:domain wsc) (:init {start}) (:goal (and {goal})))")


def fast_downward(folder: Path) -> PeerRun | None:
    driver = _package("up_fast_downward") / "downward" / "fast-downward.py"
    return _run([sys.executable, str(driver), "domain.pddl", "task.pddl", "--search", "astar(lmcut())"], folder)


def kstar(folder: Path, plans: int) -> PeerRun | None:
    build = _package("kstar_planner") / "builds" / "release" / "bin"
    search = f"kstar(lmcut(), k={plans}, dump_plan_files=false)"
    driver = [sys.executable, "-m", "kstar_planner.driver.main", "--build", str(build)]
    return _run([*driver, "domain.pddl", "task.pddl", "--search", search], folder)


def _package(name: str) -> Path:
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise SystemExit(f"{name} is not installed. `make bench` installs it.")
    return Path(spec.origin).parent


def _run(command: list[str], folder: Path) -> PeerRun | None:
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True, start_new_session=True) as peer:
        try:
            log = peer.communicate(timeout=LIMIT_SECONDS + _TRANSLATING_SECONDS)[0]
        except subprocess.TimeoutExpired:
            os.killpg(peer.pid, signal.SIGKILL)
            return None
    whole = time.perf_counter() - started
    cost, search = re.search(r"(?:Plan|Optimal) cost: ?(\d+)", log), re.search(r"Search time: ([\d.e-]+)s", log)
    if not cost or not search:
        raise SystemExit(f"{' '.join(command)} gave no plan:\n{log[-2000:]}")
    return PeerRun(int(cost[1]), float(search[1]), whole)
