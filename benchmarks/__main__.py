"""Measure flowkb beside its peers, and write the tables and the plot of docs/performance.md."""

import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    drafts,
    endpoints,
    flows,
    planning,
    postgres,
    registering,
    rewrites,
    scans,
    serving,
    spark,
    tpch,
    translating,
    warehouse,
)
from benchmarks.page import write_block

#: Each part takes a scratch folder, and yields the names and the texts of its blocks of the page.
PARTS = {
    "commands": planning.measure_commands,
    "wsc": planning.measure_web_services,
    "generated": planning.measure_generated,
    "warehouse": warehouse.measure,
    "registering": registering.measure,
    "drafts": drafts.measure,
    "flows": flows.measure,
    "scans": scans.measure,
    "tpch": tpch.measure,
    "translating": translating.measure,
    "postgres": postgres.measure,
    "rewrites": rewrites.measure,
    "serving": serving.measure,
    "spark": spark.measure,
    "endpoints": endpoints.measure,
}


def main(parts: list[str]) -> None:
    """Measure the named parts. Each block is written as soon as it is known, so a later failure does not lose it."""
    for part in parts:
        if part not in PARTS:
            raise SystemExit(f"There is no benchmark called {part}. The parts are {', '.join(PARTS)}.")
    cores = f"{os.cpu_count()} cores of {platform.machine()}"
    write_block("machine", f"Measured on {cores}, with Python {platform.python_version()}.")
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            for name, text in PARTS[part](Path(folder)):
                write_block(name, text)


if __name__ == "__main__":
    main(sys.argv[1:] or list(PARTS))
