"""A saved program under spark-submit, on a standalone cluster of two workers, of which one is killed in mid-run."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.engines import needs_java
from tests.support.servers import spark_cluster, wait_until

MEMORY = 480 << 20
GROUPS, GROUP_ROWS, ROW_BYTES = 32, 16_384, 1024
ROWS = GROUPS * GROUP_ROWS

STEPS = f"""
import os, pathlib, time
from pyspark import TaskContext

def fussy(n):
    if n % 100_000 == 7:
        raise ValueError("unlucky")
    return {{"digit": n % 10}}

def waiting(n, folder):
    if n == {ROWS - 1} and not pathlib.Path(folder, "killed").exists():
        pathlib.Path(folder, "working in").write_text(os.getcwd())
        while not pathlib.Path(folder, "killed").exists():
            time.sleep(0.1)
    return {{"one": 1}}

def crashing(n):
    if n == {ROWS - 1} and TaskContext.get().attemptNumber() == 0:
        os._exit(1)
    return {{"one": 1}}
"""
PROGRAM = """
import os
import flowkb

program = flowkb.Program(__file__, engine="spark")
numbers = {"n": "integer", "digit": "integer"}
call = {"folder": ".", "arguments": {"n": "n"}}
one = {"results": {"one": "one"}, "columns": {**numbers, "one": "integer"}, **call}
program.read("large", settings={"file_path": "large.parquet"}, columns={"n": "integer", "noise": "binary"})
program.read("narrow", settings={"file_path": "large.parquet"}, columns={"n": "integer"})
program.read("names", settings={"file_path": "names.csv"}, columns={"id": "integer", "name": "string"})
program.call("fussy", input="narrow", code="steps:fussy", results={"digit": "digit"}, columns=numbers, **call)
program.call("waiting", input="fussy", code="steps:waiting", options={"folder": ("string", os.getcwd())}, **one)
columns = {"name": "string", "one": "integer"}
program.join("join", inputs=("waiting", "names"), kind="inner", on="digit = id", select="name, one", columns=columns)
program.query("totals", inputs=("join",), sql="SELECT name, SUM(one) AS one FROM `join` GROUP BY name", holistic=True, columns=columns)
program.show(input="totals", sort=True)
program.call("crashing", input="fussy", code="steps:crashing", **one)
program.write(input="crashing", settings={"file_path": "parts.parquet/"}, node="parts")
program.write(input="large", settings={"file_path": "copy.parquet"}, node="copy")
run = program.run(rejects="rejects.jsonl", counts="all")
print([(count.node, count.rows, count.unmatched) for count in run.nodes])
print(sorted(run))
"""


def write_large_file():
    with pq.ParquetWriter("large.parquet", pa.schema({"n": pa.int64(), "noise": pa.binary()})) as writer:
        for first in range(0, ROWS, GROUP_ROWS):
            noise = [os.urandom(ROW_BYTES) for _ in range(GROUP_ROWS)]
            writer.write_table(pa.table({"n": pa.arange(first, first + GROUP_ROWS), "noise": noise}))
    assert Path("large.parquet").stat().st_size > MEMORY


def submitted(master):
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.hadoop.fs.defaultFS": "nowhere:///",
        "spark.sql.shuffle.partitions": "2",
        "spark.cores.max": "2",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "10min",
        "spark.shuffle.io.maxRetries": "0",
    }
    command = [Path(sys.executable).with_name("spark-submit"), "--master", master]
    command += ["--executor-memory", f"{MEMORY >> 20}m", "--driver-memory", f"{MEMORY >> 20}m"]
    for name, value in settings.items():
        command += ["--conf", f"{name}={value}"]
    python = {"PYSPARK_PYTHON": sys.executable, "PYSPARK_DRIVER_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    with Path("log").open("w") as log:
        return subprocess.Popen(
            [*command, "flow.py"], env=os.environ | python, stdout=subprocess.PIPE, stderr=log, text=True
        )


@pytest.mark.slow
@needs_java
def test_a_lost_worker_doubles_no_row_and_no_count(tmp_path, write):
    write_large_file()
    write("names.csv", "id,name\n0,zero\n7,seven\n10,ten\n")
    write("steps.py", STEPS)
    write("flow.py", PROGRAM)
    sign = write("working in", "")
    with spark_cluster(tmp_path, workers=2) as cluster, submitted(cluster.master) as driver:
        try:
            wait_until(lambda: sign.read_text() or driver.poll() is not None, seconds=900)
            for number, worker in enumerate(cluster.workers):
                if Path(sign.read_text()).is_relative_to(tmp_path / f"work{number}"):
                    os.killpg(worker.pid, signal.SIGKILL)
                    write("killed", "")
            output, _ = driver.communicate(timeout=900)
        finally:
            driver.terminate()
    assert driver.returncode == 0, output + Path("log").read_text()[-3000:]
    assert Path("killed").exists()

    rejected = len(range(7, ROWS, 100_000))
    kept = ROWS - rejected
    totals = [("seven", len(range(7, ROWS, 10)) - rejected), ("zero", len(range(0, ROWS, 10)))]
    joined = sum(total for _, total in totals)
    counts = [("large", ROWS, {}), ("narrow", ROWS, {}), ("names", 3, {}), ("fussy", kept, {}), ("waiting", kept, {})]
    counts += [("join", joined, {"waiting": kept - joined, "names": 1}), ("totals", 2, {})]
    counts += [("crashing", kept, {}), ("parts", kept, {}), ("copy", ROWS, {})]
    assert output.splitlines()[-2:] == [repr(counts), repr(totals)]
    assert len(Path("rejects.jsonl").read_text().splitlines()) == rejected
    assert len(list(Path("parts.parquet").glob("part-*"))) > 1
    for path, rows in {"parts.parquet/*.parquet": kept, "copy.parquet": ROWS}.items():
        assert duckdb.sql(f"SELECT count(*), count(DISTINCT n) FROM '{path}'").fetchall() == [(rows, rows)]
    for name in ("large.parquet", "copy.parquet"):
        Path(name).unlink()
