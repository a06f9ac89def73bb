"""Fast Downward and K* on a WSC-08 problem, as propositional STRIPS."""

import re
import statistics
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from benchmarks.wsc08 import Problem

_DOWNWARD_SEARCH = ("--search", "astar(lmcut())")


@dataclass(frozen=True)
class PeerRun:
    cost: int
    #: The search alone, as the planner reports it.
    search_seconds: float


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


def fast_downward(folder: Path) -> PeerRun:
    return _run([*_downward_driver(), "--keep-sas-file"], list(_DOWNWARD_SEARCH), folder, "Solution found")


def whole_fast_downward(folder: Path) -> tuple[object, ...]:
    """The command that translates the folder's PDDL and then searches, from any working folder."""
    outputs = ("--sas-file", folder / "output.sas", "--plan-file", folder / "sas_plan")
    return *_downward_driver(), *outputs, folder / "domain.pddl", folder / "task.pddl", *_DOWNWARD_SEARCH


def _downward_driver() -> list[str]:
    return [sys.executable, str(_package("up_fast_downward") / "downward" / "fast-downward.py")]


def kstar(folder: Path, plans: int) -> PeerRun:
    """As its own plan_unordered_topq runs it: plans that differ only in order are one, as they are in flowkb."""
    build = _package("kstar_planner") / "builds" / "release" / "bin"
    symmetries = "time_bound=0, search_symmetries=oss, stabilize_initial_state=false, keep_operator_symmetries=true"
    pruning = "atom_centric_stubborn_sets(use_sibling_shortcut=true, atom_selection_strategy=quick_skip)"
    search = (
        f"kstar(lmcut(transform=undo_to_origin()), k={plans}, q=2.0, find_unordered_plans=true, "
        f"dump_plan_files=false, symmetries=sym, pruning=limited_pruning(pruning={pruning}))"
    )
    driver = [sys.executable, "-m", "kstar_planner.driver.main", "--build", str(build), "--keep-sas-file"]
    options = ["--symmetries", f"sym=structural_symmetries({symmetries})", "--search", search]
    return _run(driver, options, folder, f"Found plans: {plans}")


def _package(name: str) -> Path:
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise SystemExit(f"{name} is not installed. `make bench` installs it.")
    return Path(spec.origin).parent


def _run(driver: list[str], options: list[str], folder: Path, success: str) -> PeerRun:
    """One whole run, and then the search again on the task that it translated, for a median of five."""
    logs = [_log([*driver, "domain.pddl", "task.pddl", *options], folder, success)]
    logs += (_log([*driver, "output.sas", *options], folder, success) for _ in range(4))
    searches = [float(re.findall(r"Search time: ([\d.e-]+)s", log)[-1]) for log in logs]
    return PeerRun(plan_cost(logs[0]), statistics.median(searches))


def plan_cost(log: str) -> int:
    return int(re.findall(r"(?:Plan|Optimal) cost: ?(\d+)", log)[0])


def _log(command: list[str], folder: Path, success: str) -> str:
    log = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=False).stdout
    if success not in log:
        raise SystemExit(f"{' '.join(command)} did not finish:\n{log[-2000:]}")
    return log
