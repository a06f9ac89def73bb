"""Questions among many tables: whole commands beside `import typer`, and a warm process beside MetricFlow.

`python -m benchmarks warehouse` rewrites the tables of docs/performance.md. `python -m benchmarks.warehouse --help`
has the flags for other sizes, whose tables are only printed.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import flowkb
from benchmarks.measuring import IMPORT_TYPER, KB, medians, register, run
from benchmarks.tables import AGAINST, Row, against, table
from benchmarks.warehouse_schema import marts_in, semantic_manifest, warehouse, write_database

PEER = Path(__file__).with_name("warehouse_peer.py")
SIZES = (100, 500, 2000)
COMMAND_TARGET = 12
WARM_TARGET = 1 / 5
#: The most questions that are put to a warm process. The first only warms it.
MOST_QUESTIONS = 12

#: A subcommand and a goal for each kind of question.
COMMANDS = {
    "Two joins": ("run", "m0_fleet_title,sum(m0_delivery_value0)"),
    "Eight joins": ("run", "zone_title@partner,sum(m0_claim_value0)"),
    "Two roles": ("run", "workday_title@signed_on,workday_title@ended_on,sum(m0_delivery_value0)"),
    "Two marts": ("run", "family_title,sum(m0_delivery_value0),sum(m1_contract_value0)"),
    "Two meanings": ("plan", "workday_title,sum(m0_delivery_value0)"),
    "No total": ("run", "m0_fleet_title,m0_delivery_value0"),
}


def _registered(folder: Path, size: int) -> Path:
    """A store that has the unedited draft of a warehouse."""
    folder.mkdir()
    store = folder / ".kb"
    write_database(warehouse(size), folder / "warehouse.db")
    run(KB, "init", "--store", store)
    run(KB, "draft", folder / "warehouse.db", "--store", store, "-o", folder / "draft.ttl")
    register(store, folder / "draft.ttl")
    return store


def _whole_commands(store: Path, times: int) -> list[Row]:
    jobs = [partial(run, KB, command, "--goal", goal, "--store", store) for command, goal in COMMANDS.values()]
    for job in jobs:
        output = job().output
        assert "text 3" in output or "Plan 2" in output, output
    typer, *seconds = medians([partial(run, *IMPORT_TYPER), *jobs], times)
    rows = []
    for (kind, (command, _)), ours in zip(COMMANDS.items(), seconds, strict=True):
        rows.append(against(f"{kind}, `kb {command}`", ours, "`import typer`", typer, COMMAND_TARGET))
    return rows


def _warm_questions(path: Path, size: int, peer_python: str) -> Row:
    """Each question is about another mart, so that neither side has met it before."""
    marts = [f"m{number}" for number in range(min(marts_in(size), MOST_QUESTIONS))]
    store = flowkb.open_store(path)
    planning = []
    writing = []
    for mart in marts:
        started = time.process_time()
        (plan,) = flowkb.plan(store, f"{mart}_fleet_title,sum({mart}_delivery_value0)").plans
        planning.append(time.process_time() - started)
        flowkb.translate(store, flowkb.assemble(plan), "sql")
        writing.append(time.process_time() - started)

    manifest = path.with_name("manifest.json")
    manifest.write_text(json.dumps(semantic_manifest(warehouse(size))), encoding="utf-8")
    questions = [f"{mart}_delivery_value0,{mart}_vehicle__{mart}_fleet__{mart}_fleet_title" for mart in marts]
    peers = list(map(float, run(peer_python, PEER, manifest, *questions).output.split()))

    planned, written, theirs = (statistics.median(seconds[1:]) for seconds in (planning, writing, peers))
    return f"{size:,}", f"{theirs * 1000:.0f}", *_warm_cells(planned, theirs), *_warm_cells(written, theirs)


def _warm_cells(ours: float, theirs: float) -> tuple[str, str]:
    verdict = "met" if ours / theirs <= WARM_TARGET else "**missed**"
    return f"{ours * 1000:.1f}", f"{ours / theirs:.2f}, {verdict}"


def measure(
    scratch: Path, sizes: Sequence[int] = SIZES, times: int = 5, peer_python: str = sys.executable
) -> Iterator[tuple[str, str]]:
    """Whole commands are measured at the last size."""
    rows = []
    for size in sizes:
        print(f"Measuring {size:,} tables", flush=True)
        store = _registered(scratch / f"warehouse{size}", size)
        rows.append(_warm_questions(store, size, peer_python))
    heading = f"Tables | MetricFlow's SQL | `plan` | Ratio, against {WARM_TARGET} | And on to SQL | Ratio"
    yield "warm", table(heading, rows)
    yield "warehouse", table(AGAINST, _whole_commands(store, times))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure questions among many tables.")
    parser.add_argument("--tables", type=int, nargs="+", default=SIZES, help="the sizes; commands run at the last")
    parser.add_argument("--times", type=int, default=5, help="how often each command runs")
    parser.add_argument("--peer-python", default=sys.executable, help="the path of a Python that has MetricFlow")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for _, text in measure(Path(folder), flags.tables, flags.times, flags.peer_python):
            print(text, end="\n\n", flush=True)


if __name__ == "__main__":
    main()
