"""The questions of examples/tpch, as flowkb plans them and as SQL that was written for each."""

import shlex
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import duckdb

import flowkb
from benchmarks.measuring import KB, median_run, medians
from benchmarks.tables import AGAINST, HEADLINES, Row, against, table, verdict

EXAMPLE = Path(__file__).parents[1] / "examples" / "tpch"
QUESTIONS = tomllib.loads((EXAMPLE / "questions.toml").read_text(encoding="utf-8"))
TARGET = 1.2


def make_tables(folder: Path, scale: float) -> None:
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run(
        [generator, "parquet", "--scale-factor", str(scale), "--output-dir", folder], check=True, capture_output=True
    )


def prepare(folder: Path, scale: float) -> "flowkb.Store":
    """The catalogue and its data in this folder, with a store beside them."""
    shutil.copy(EXAMPLE / "tpch.ttl", folder)
    make_tables(folder / "data", scale)
    flowkb.register(store := flowkb.init_store(folder / ".kb"), folder / "tpch.ttl")
    return store


def sql_rows(folder: Path, sql: str) -> Any:
    with duckdb.connect() as connection:
        for file in (folder / "data").glob("*.parquet"):
            if file.stem in sql:
                connection.read_parquet(str(file)).create_view(file.stem)
        return connection.sql(sql).to_arrow_table()


def command_of(title: str) -> list[str]:
    """The words of the question's command, after `kb`."""
    return shlex.split(QUESTIONS[title]["command"])[1:]


def split_flags(command: list[str]) -> tuple[list[str], list[str]]:
    """The flags of `kb run` that `kb plan` takes too, and those that give values to the flow's parameters."""
    flags = command[1:]
    first_value = flags.index("--set") if "--set" in flags else len(flags)
    return flags[:first_value], flags[first_value:]


def program_of(store: "flowkb.Store", folder: Path, command: list[str]) -> "flowkb.Program":
    plan_flags, value_flags = split_flags(command)
    file = folder / "question.xlm"
    file.unlink(missing_ok=True)
    subprocess.run([KB, "plan", *plan_flags, "--store", folder / ".kb", "-o", file], check=True, capture_output=True)
    values = dict(setting.split("=") for setting in value_flags[1::2])
    return loaded(store, flowkb.read_flow(file), folder, values)


def loaded(store: "flowkb.Store", flow: "flowkb.Flow", folder: Path, options: dict[str, str]) -> "flowkb.Program":
    names: dict[str, Any] = {"__name__": "flow", "__file__": folder / "flow.py"}
    exec(flowkb.generate(store, flow, folder=folder, options=options), names)
    return names["program"]


def measure(scratch: Path) -> Iterator[tuple[str, str]]:
    folder = scratch / "tpch"
    folder.mkdir()
    store = prepare(folder, 1)
    rows: list[Row] = []
    times = []
    for title, question in QUESTIONS.items():
        print(f"Measuring {title}", flush=True)
        arguments = command_of(title)
        program = program_of(store, folder, arguments)
        ours, theirs = medians([partial(program.run, counts=False), partial(sql_rows, folder, question["sql"])])
        times.append((ours, theirs))
        (counted,) = medians([program.run], 3)
        whole = median_run(KB, *arguments, "--quiet", "--store", folder / ".kb", times=3)
        ratio = verdict(f"{ours / theirs:.2f}", ours / theirs <= TARGET)
        rows.append((title, f"{theirs:.2f} s", f"{ours:.2f} s", ratio, f"{counted:.2f} s", f"{whole.seconds:.2f} s"))
    heading = f"Question | SQL | Program | Ratio, against {TARGET} | With counts | `kb run --goal --quiet`"
    yield "tpch", table(heading, rows)

    ours, theirs = map(geometric_mean, zip(*times, strict=True))
    headline = against("Running a planned TPC-H question, geometric mean", ours, "SQL written for it", theirs, TARGET)
    yield HEADLINES, table(AGAINST, [headline])
