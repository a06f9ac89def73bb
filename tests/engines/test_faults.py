"""What goes wrong around a run: it ends in a clear error, with the old outputs whole and nothing left behind."""

import gzip
import io
import os
import resource
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import dpkt
import psycopg
import pyarrow as pa
import pyarrow.parquet
import pytest

import flowkb
from flowkb.connectors.formats import json_lines, lines
from tests.support.engines import needs_java
from tests.support.servers import wait_until

NUMBERS = "a\n" + "".join(f"{number}\n" for number in range(3000))


@pytest.fixture(autouse=True)
def nothing_is_left_behind(project, write, monkeypatch):
    write("out/old.csv", "old")
    write("in.csv", NUMBERS)
    (scratch := project / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setenv("TMPDIR", str(scratch))
    yield
    assert [(each.name, each.read_text()) for each in (project / "out").iterdir()] == [("old.csv", "old")]
    assert not list(scratch.iterdir())


def copying(path="in.csv", to="out/old.csv", columns=None, **settings):
    program = flowkb.Program("flow.py")
    program.read("rows", settings={"file_path": path, **settings}, columns=columns or {"a": "string"})
    program.write(input="rows", settings={"file_path": to}) if to else program.show(input="rows")
    return program


@pytest.mark.parametrize(
    ("to", "cause"),
    [
        ("out/old.csv", "out/old.csv cannot be written: File too large.$"),
        ("out/new.parquet", "out/new.parquet cannot be written: File too large.$"),
        (None, "Set TMPDIR"),
    ],
)
def test_a_full_disk(to, cause, monkeypatch):
    # A module that is first imported under the limit would leave a truncated .pyc, which no later run could load.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    program = copying(to=to)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, usual[1]))
    try:
        with pytest.raises(flowkb.RunError, match=cause):
            program.run()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_sink_under_a_file():
    with pytest.raises(flowkb.RunError, match=r"out/old\.csv is a file, and would have to be a folder"):
        copying(to="out/old.csv/a/b.csv").run()


@pytest.mark.parametrize(
    ("name", "start", "unit"),
    [("a.jsonl.gz", b'{"a": "', b"x"), ("a.json.gz", b"[", b"{},\n"), ("a.gz", b"", b"x"), ("a.csv.gz", b'a\n"', b"x")],
)
def test_a_row_that_unpacks_past_the_limit(monkeypatch, name, start, unit):
    for module in (lines, json_lines):
        monkeypatch.setattr(module, "LONGEST_ROW", 1000)
    Path(name).write_bytes(gzip.compress(start + unit * 2000))
    with pytest.raises(flowkb.RunError, match="over the limit of 1,000 characters"):
        copying(name, format="text" if name == "a.gz" else "auto").run()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.csv.gz", gzip.compress(NUMBERS.encode())[:-20], "cut.csv.gz cannot be read: Truncated"),
        ("cut.parquet", b"PAR1", "cut.parquet cannot be read"),
        ("deep.jsonl", b'{"a": ' + b"[" * 100_000, "nested too deeply"),
        ("ragged.csv", "a,b\n1,2\nZoë,2,3\n".encode(), "row 3: the header has 2 columns"),
    ],
    ids=["gzip", "parquet", "json", "csv"],
)
def test_a_damaged_file(name, content, cause):
    Path(name).write_bytes(content)
    with pytest.raises(flowkb.RunError, match=cause):
        copying(name).run()


def test_a_changed_byte_in_parquet_that_flowkb_wrote():
    copying(to="a.pq").run()
    content = bytearray(Path("a.pq").read_bytes())
    content[2000] ^= 1
    Path("a.pq").write_bytes(content)
    with pytest.raises(flowkb.RunError, match="checksum"):
        copying("a.pq").run()


def test_text_in_parquet_that_is_not_utf8():
    pyarrow.parquet.write_table(pa.table({"a": pa.array([b"\xff"]).view(pa.string())}), "a.pq")
    with pytest.raises(flowkb.RunError, match="Invalid UTF8"):
        copying("a.pq").run()


def test_a_packet_whose_time_is_damaged():
    with Path("a.pcapng").open("wb") as file:
        dpkt.pcapng.Writer(file).writepkt(bytes(40), 1e13)
    with pytest.raises(flowkb.RunError, match=r"a\.pcapng is cut off or damaged"):
        copying("a.pcapng", columns={"source": "string"}).run()


def test_a_pipe_is_not_taken_for_an_empty_file():
    os.mkfifo("pipe")
    with pytest.raises(flowkb.RunError, match="is a pipe"):
        copying("pipe").run()


def test_a_time_past_the_year_9999():
    pyarrow.parquet.write_table(pa.table({"a": pa.array([2**62], pa.timestamp("us"))}), "a.parquet")
    with pytest.raises(flowkb.RunError, match="out of range"):
        copying("a.parquet", None, {"a": "timestamp"}).run(output=sys.stdout)


@pytest.mark.parametrize("where", [{}, {"output": io.StringIO()}, {"output_file": "far.xlsx"}])
def test_a_date_that_is_worked_out_past_the_year_9999_is_refused_by_its_column(write, where):
    script = write("far.sql", "SELECT 1 AS n, DATE '9999-12-31' + 5 AS far")
    with pytest.raises(flowkb.RunError, match=r"The column 'far' has a date outside the years 1 to 9999\. Filter"):
        list(flowkb.run(flowkb.open_store(), script, **where))


def calling(body, engine="duckdb"):
    Path("faulty.py").write_text(f"import sys, time\ndef step(a):\n    {body}")
    return f"""import flowkb
program = flowkb.Program("flow.py", engine="{engine}")
program.read("rows", settings={{"file_path": "in.csv"}}, columns={{"a": "string"}})
program.call("step", input="rows", code="faulty:step", folder=".", arguments={{"a": "a"}}, columns={{"a": "string"}})
program.write(input="step", settings={{"file_path": "out/old.csv"}})
"""


def test_a_pe_that_exits_or_says_what_a_terminal_would_obey():
    exec(calling(r"sys.exit('\x1b[2J')"), names := {})
    with pytest.raises(flowkb.RunError, match=r"step failed on the row a='0': SystemExit: \\x1b\[2J"):
        names["program"].run()


@pytest.mark.parametrize(
    ("blocked", "step", "cause"),
    [
        ("pyspark.sql", lambda p: p.part("b", engine="spark"), "the spark extra"),
        ("pandas", lambda p: p.part("b", engine="spark-streaming"), "the spark extra"),
        ("no_module", lambda p: p.part("b", engine="spark"), "needs Java 17"),
        ("psycopg", lambda p: p.part("b", engine="postgres", connection="postgresql://"), "the postgres extra"),
        ("psycopg", lambda p: p.write(input="rows", settings={"table": "t", "connection": "dbname=a"}), "the postgres extra"),
        ("maxminddb", lambda p: p.call("b", input="rows", code="geoip"), "the network extra"),
        ("PIL", lambda p: p.call("b", input="rows", code="exif"), "the images extra"),
        ("skimage", lambda p: p.call("b", input="rows", code="detect_faces"), "the images extra"),
        ("folium", lambda p: p.call("b", input="rows", code="draw_map"), "the maps extra"),
        ("sklearn.cluster", lambda p: p.call("b", input="rows", code="kmeans"), "the maps extra"),
    ],
)  # fmt: skip
def test_what_is_not_installed_is_named_before_anything_runs(monkeypatch, blocked, step, cause):
    for name in [name for name in sys.modules if name.startswith("flowkb.standard_pes.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, blocked, None)
    monkeypatch.setenv("JAVA_HOME", "nowhere")
    step(program := copying("fails_if_it_is_read.csv"))
    with pytest.raises(flowkb.InputError, match=cause):
        program.run()


@contextmanager
def interrupted_once(condition):
    def interrupt():
        wait_until(condition)
        os.kill(os.getpid(), signal.SIGINT)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, usual)


def test_ctrl_c_stops_duckdb_inside_a_query():
    program = flowkb.Program("flow.py")
    program.query(
        "slow",
        sql="SELECT MAX(hash(a, b)) % 2 FROM range(1e6::int) t(a), range(1e5::int) u(b)",
        columns={"a": "integer"},
    )
    program.write(input="slow", settings={"file_path": "out/old.csv"})
    ticks = iter(range(1000))
    with interrupted_once(lambda: len(list(Path("out").iterdir())) > 1 and next(ticks) > 1):
        program.run()


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_ctrl_c_leaves_no_query_in_postgresql(postgres, engine):
    program = flowkb.Program("flow.py")
    program.part("all", engine=engine, connection=postgres)
    program.read("rows", settings={"table": "slow", "connection": postgres}, columns={"a": "integer"})
    program.write(input="rows", settings={"file_path": "out/old.csv"})
    with psycopg.connect(postgres, autocommit=True) as link:
        link.execute("CREATE OR REPLACE VIEW slow AS SELECT 1 AS a FROM pg_sleep(300)")
        asleep = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        with interrupted_once(lambda: link.execute(asleep).fetchall()):
            program.run()
        assert not link.execute(asleep).fetchall()


def stopped(program, condition):
    Path("flow.py").write_text(
        f"import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n{program}program.main()"
    )
    with subprocess.Popen([sys.executable, "flow.py"], stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(condition)
            process.send_signal(signal.SIGINT)
            # This also waits for any other process that has its standard error.
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    return process.returncode, errors


def test_ctrl_c_ends_a_saved_program_whose_pe_never_does():
    deaf = "while True:\n        try: open('started', 'w'); time.sleep(300)\n        except BaseException: pass"
    assert stopped(calling(deaf), Path("started").exists) == (130, "")


@needs_java
def test_ctrl_c_ends_java_while_spark_starts(write, monkeypatch):
    write("spark/bin/spark-submit", "#!/bin/sh\nsleep 0.3; touch started; exec sleep 300").chmod(0o755)
    monkeypatch.setenv("SPARK_HOME", str(Path("spark").absolute()))
    assert stopped(calling("pass", "spark"), Path("started").exists) == (130, "")
