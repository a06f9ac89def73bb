"""No output replaces what is registered, shows its rows to others, outlives a kill, or mixes two versions of a source."""

import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import fsspec
import pytest

import flowkb
from tests.support.engines import batch_engines
from tests.support.servers import wait_until

CATALOGUE = """
ex:n a mlv:type ; fk:dataType "integer" . ex:m a mlv:type ; fk:dataType "integer" .
ex:one a mlv:pe ; fk:file "one.csv" ; mlv:output [ mlv:parameter [ rdfs:label "n" ; a ex:n ] ] .
ex:many a mlv:pe ; fk:file "many" ; mlv:output [ mlv:parameter [ rdfs:label "m" ; a ex:m ] ] .
ex:some a mlv:pe ; fk:file "${LOGS:-logs}/*/day-*.csv" ; mlv:output [ mlv:parameter [ rdfs:label "m" ; a ex:m ] ] .
ex:kept a mlv:pe ; fk:table "t" ; fk:connection "sqlite:///shop.csv" ; mlv:output [ mlv:parameter [ rdfs:label "m" ; a ex:m ] ] .
ex:made a mlv:pe ; fk:file "made.csv" ; fk:replaceable true ; mlv:output [ mlv:parameter [ rdfs:label "m" ; a ex:m ] ] .
ex:step a mlv:pe ; mlv:nativeCode "steps:step" ;
    mlv:input [ mlv:parameter [ rdfs:label "m" ; a ex:m ] ] ; mlv:output [ mlv:parameter [ rdfs:label "m" ; a ex:m ] ] .
"""
WRITERS = {
    "sink": "run --goal n --sink write_file --set sink.path={}",
    "rejects": "run --goal n --rejects {}",
    "query": "query 'ASK {{}}' --format json -o {}",
    "export": "export --format turtle -o {}",
    "plan": "plan --goal n --format xlm -o {}",
    "plans": "plan --goal n --format json -o {}",
    "convert": "flow convert flow.xlm --to sql -o {}",
    "describe": "flow describe flow.xlm -o {}",
    "dictionary": "dictionary --format json -o {}",
}
GUARDED = {
    "one.csv": "the data of the source one",
    "link.csv": "the data of the source one",
    "many/deep/a.csv": "part of the data of the source many",
    "many/new.csv": "part of the data of the source many",
    "logs/may/day-1.csv": "part of the data of the source some",
    "shop.csv": "the database of the source kept",
    "other.db": "which is a database",
    "other.duckdb": "which is a database",
    "steps.py": "the code of step",
    "catalogue.ttl": "a registered file|something other than a flow",
    ".kb/store.json": "part of the store",
}


@pytest.fixture
def shop(kb, write, registered):
    for name in ("one.csv", "many/deep/a.csv", "logs/may/day-1.csv", "made.csv", "steps.py"):
        write(name, "n,m\n1,2\n")
    Path("link.csv").symlink_to("one.csv")
    for name in ("shop.csv", "other.db"):
        with closing(sqlite3.connect(name)) as database:
            database.execute("CREATE TABLE t (m)")
    duckdb.connect("other.duckdb").close()
    registered(CATALOGUE)
    kb("plan --goal n -o flow.xlm").ok()


def contents():
    return {name: Path(name).read_bytes() for name in GUARDED if Path(name).exists()}


@pytest.mark.parametrize("line", WRITERS.values(), ids=WRITERS)
def test_no_output_replaces_what_is_registered(kb, shop, line):
    before = contents()
    for file, cause in GUARDED.items():
        said = kb(line.format(file)).refused()
        assert any(words in said for words in cause.split("|")), (file, said)
    assert contents() == before
    for file in ("made.csv", "logs/may/summary.csv", "many/_notes.csv"):
        kb(line.format(file)).ok()


def test_a_saved_program_is_guarded_by_the_nearest_store(kb, shop, monkeypatch):
    kb("plan --goal n --sink write_file --set 'sink.path=${OUT}' -o flow.xlm").ok()
    kb("flow convert flow.xlm -o flow.py").ok()
    monkeypatch.setenv("OUT", "one.csv")
    program = Path("flow.py").absolute()
    ran = subprocess.run([sys.executable, program], cwd="..", capture_output=True, text=True, check=False)
    assert (ran.returncode, "the data of the source one" in ran.stderr) == (2, True)


def test_a_registered_flow_is_replaced_only_by_a_flow(kb, shop):
    kb("flow convert flow.xlm -o flow.json").ok()
    kb("register flow.json").ok()
    kb("flow push-down flow.json -o flow.json").ok()
    assert "a registered file" in kb("query 'ASK {}' -o flow.json").refused()
    assert "this file is a flow" in kb("flow describe flow.xlm -o flow.xlm").refused()


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        ("flow describe {} -o {}", "script.sql", "SELECT 1 AS n"),
        ("flow draw {} --format text -o {}", "script.sql", "SELECT 1 AS n"),
        ("query --file {} --format json -o {}", "question.rq", "ASK {}"),
    ],
)
def test_a_command_does_not_replace_the_file_that_it_reads(kb, command, name, text):
    Path(name).write_text(text)
    assert "that the command reads" in kb(command.format(name, Path(name).absolute())).refused()
    assert Path(name).read_text() == text


def test_a_file_sink_and_a_table_sink_cannot_share_a_file(write):
    program = flowkb.Program("flow.py")
    program.read("rows", settings={"file_path": str(write("in.csv", "n\n1"))}, columns={"n": "integer"})
    program.write(input="rows", settings={"table": "t", "connection": "sqlite:///new.db"})
    program.write(input="rows", settings={"file_path": "new.db"})
    with pytest.raises(flowkb.InputError, match="have the same file"):
        program.run()


def through(body, source="in.csv", engine="duckdb"):
    """The text of a program whose rows pass a function with this body."""
    Path("steps.py").write_text(f"import fsspec, os, time\ndef step(n):\n    {body}\n    return {{'n': n}}")
    return f"""import flowkb
program = flowkb.Program("flow.py", engine="{engine}")
program.read("rows", settings={{"file_path": "{source}"}}, columns={{"n": "integer"}})
program.call("step", input="rows", code="steps:step", folder=".", arguments={{"n": "n"}}, columns={{"n": "integer"}})
program.write(input="step", settings={{"file_path": "out/rows.csv"}})
"""


def run(text):
    exec(text, names := {})
    return names["program"].run()


@contextmanager
def stuck_run():
    """A run in another process, which has begun to write, and is killed at the end."""
    Path("stuck.py").write_text(through("open('started', 'w'); time.sleep(300)") + "program.main()")
    with subprocess.Popen([sys.executable, "stuck.py"]) as process:
        try:
            wait_until(Path("started").exists)
            yield
        finally:
            process.kill()


def test_unfinished_files_are_private_and_the_next_run_clears_away_those_of_a_killed_one(write, monkeypatch):
    write("in.csv", "n\n1\n")
    write("out/rows.csv", "old").chmod(0o600)
    (scratch := Path("scratch").absolute()).mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr("tempfile.tempdir", str(scratch))

    def unfinished():
        return {path for folder in (scratch, Path("out")) for path in folder.iterdir()} - {Path("out/rows.csv")}

    with stuck_run():
        in_use = unfinished()
        assert [stat.S_IMODE(path.stat().st_mode) for path in in_use] == [0o700, 0o700]
        run(through("pass"))
        assert unfinished() == in_use
    run(through("pass"))
    assert unfinished() == set()
    assert (Path("out/rows.csv").read_text(), stat.S_IMODE(Path("out/rows.csv").stat().st_mode)) == ("n\n1\n", 0o600)


def test_a_new_output_has_the_usual_mode(kb, write):
    write("in.csv", "n\n1\n")
    usual = os.umask(0o027)
    try:
        run(through("pass"))
        kb("flow schema -o xlm.xsd").ok()
    finally:
        os.umask(usual)
    assert [stat.S_IMODE(Path(name).stat().st_mode) for name in ("out/rows.csv", "xlm.xsd")] == [0o640, 0o640]


@batch_engines
@pytest.mark.parametrize(
    "change",
    ["open(FILE, 'r+').write('n\\n8\\n')", "open(FILE + '_', 'w').write('n\\n8\\n'); os.rename(FILE + '_', FILE)"],
    ids=["in place", "renamed"],
)
def test_a_file_that_is_rewritten_during_a_run_fails_it(write, engine, change):
    write("out/rows.csv", "old")
    write("in/a.csv", "n\n1\n")
    second = write("in/b.csv", "n\n2\n").absolute()
    with pytest.raises(flowkb.RunError, match=r"in/b\.csv changed during the run"):
        run(through(f"if n == 1: {change}".replace("FILE", repr(str(second))), "in", engine))
    assert Path("out/rows.csv").read_text() == "old"


def test_a_file_at_a_url_that_is_rewritten_fails_the_run():
    fsspec.filesystem("memory").pipe("/rewritten.csv", b"n\n1\n")
    with pytest.raises(flowkb.RunError, match=r"rewritten\.csv changed during the run"):
        run(through("fsspec.filesystem('memory').pipe('/rewritten.csv', b'n\\n8\\n')", "memory://rewritten.csv"))


def test_a_file_that_arrives_during_a_run_does_no_harm(write):
    write("in/a.csv", "n\n1\n")
    run(through("open('in/b.csv', 'w').write('n\\n2\\n')", "in"))
    assert Path("out/rows.csv").read_text() == "n\n1\n"


def test_a_sqlite_file_that_is_replaced_between_two_queries_fails_the_run(write):
    for file, n in (("shop.db", 1), ("new.db", 2)):
        with closing(sqlite3.connect(file)) as database:
            database.executescript(f"CREATE TABLE t AS SELECT {n} AS n")
    write("swapping.py", "import os\ndef swap(n):\n    os.replace('new.db', 'shop.db')\n")
    program = flowkb.Program("flow.py")
    for name in ("first", "second"):
        program.read(name, settings={"table": "t", "connection": "sqlite:///shop.db"}, columns={"n": "integer"})
    program.call("swap", input="first", code="swapping:swap", folder=".", arguments={"n": "n"})
    program.show(input="second")
    with pytest.raises(flowkb.RunError, match=r"shop\.db changed during the run"):
        program.run()


@pytest.mark.parametrize(
    "line",
    [*(WRITERS[name] for name in ("rejects", "plan", "convert")), "run --goal n --provenance {}"],
)
def test_a_url_is_not_taken_for_a_local_folder(kb, shop, line):
    kb("plan --goal n --source one -o flow.xlm").ok()
    line = line.replace("--goal n", "--goal n --source one").format("memory://me:hunter2x@shop/out.ttl")
    refusal = kb(line).refused()
    assert "must be a local path" in refusal and "hunter2x" not in refusal
    assert not Path("memory:").exists()


def test_the_rows_of_a_run_go_to_a_url_or_to_a_folder_of_parts(kb, shop):
    kb("run --goal n --source one -o parts.csv/").ok()
    assert Path("parts.csv/part-00000.csv").read_text() == "n\n1\n"
    kb("run --goal n --source one -o memory://shown.csv").ok()
    memory = fsspec.filesystem("memory")
    assert memory.cat("/shown.csv") == b"n\n1\n"
    memory.rm("/shown.csv")
    assert "me:***@" in kb("run --goal n --source one -o memory://me:hunter2x@shop/shown.png").refused()
