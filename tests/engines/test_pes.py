"""PEs in each of their forms, and what a user sees when one fails."""

import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

import flowkb
from tests.support.engines import (
    batch_engines,
    every_engine,
    in_order,
    needs_java,
    planned,
    ran,
    rows,
)
from tests.support.servers import spark_cluster, wait_until

CODE = """
import pyarrow as pa
import pyarrow.compute as pc
from shared.words import shout

def letters(name, most):
    return ({"letter": each} for each in (name or "")[:most])

def loud(name):
    print("a PE may print")
    return None if name is None else {"loud": shout(name)}

def doubled(rows):
    return pa.record_batch({"twice": pc.multiply(rows["size"], 2)})

def copies(size):
    return {"_row": [row for row, count in enumerate(size.to_pylist()) for _ in range(count or 0)], "copy": [n for count in size.to_pylist() for n in range(count or 0)]}

def ranked(rows):
    return {"rank": list(range(1, rows.num_rows + 1))}

def counted(table):
    return [{"count": table.num_rows}]

def risky(size):
    return {"share": 6 // (size - 2) if size else "none"}

def numbers(upto):
    return ({"number": each} for each in range(upto))

def keep(rows, path):
    open(path, "w").write(repr(sorted(rows.read_all().column("name").to_pylist(), key=str)))
"""


def pe(name, takes, gives, more=""):
    return f"""ex:{gives} a mlv:type ; fk:dataType "{"string" if gives in ("letter", "loud", "label") else "integer"}" .
    ex:{name}_pe a mlv:pe ; mlv:nativeCode "my_code:{name}" ; {more}
        {f'mlv:input [ mlv:parameter [ rdfs:label "{takes}" ; a ex:{takes} ] ] ;' * bool(takes)}
        mlv:output [ mlv:parameter [ rdfs:label "{gives}" ; a ex:{gives} ] ] .
    """


CATALOGUE = """
ex:name a mlv:type ; fk:dataType "string" . ex:size a mlv:type ; fk:dataType "integer" . ex:label a mlv:type ; fk:dataType "string" .
ex:things a mlv:pe ; fk:file "things.csv" ;
    mlv:output [ mlv:parameter [ rdfs:label "name" ; a ex:name ] , [ rdfs:label "size" ; a ex:size ] ] .
ex:labeller a mlv:pe ; fk:option [ rdfs:label "mark" ; fk:dataType "string" ; fk:default "'; --" ] ;
    mlv:input [ mlv:parameter [ rdfs:label "text" ; a ex:name ] ] ;
    mlv:output [ mlv:parameter [ rdfs:label "label" ; a ex:label ; fk:expression "text || mark" ] ] .
ex:keep a mlv:pe ; fk:sink true ; fk:batch true ; mlv:nativeCode "my_code:keep" ;
    fk:option [ rdfs:label "path" ; fk:dataType "string" ; fk:path "output" ; fk:default "kept.txt" ] .
""" + "".join([
    pe("letters", "name", "letter", 'fk:option [ rdfs:label "most" ; fk:dataType "integer" ; fk:default 2 ] ;'),
    pe("loud", "name", "loud"),
    pe("doubled", "size", "twice", "fk:batch true ;"),
    pe("copies", "size", "copy", "fk:batch true ;"),
    pe("ranked", "size", "rank", "fk:holistic true ;"),
    pe("counted", "name", "count", "fk:clears true ;"),
    pe("risky", "size", "share"),
    pe("numbers", "", "number", 'fk:option [ rdfs:label "upto" ; fk:dataType "integer" ] ;'),
])  # fmt: skip


@pytest.fixture(autouse=True)
def things(write):
    """The code lies beside its Turtle, away from the working folder."""
    write("team/my_code.py", CODE)
    write("team/shared/__init__.py", "")
    write("team/shared/words.py", "shout = str.upper")
    write("team/things.csv", "name,size\nzoë,2\n東京,1\n,3\nzoë,\n")
    flowkb.register(flowkb.open_store(), write("team/things.ttl", CATALOGUE))


@every_engine
def test_row_functions_batch_functions_and_expressions(engine):
    run = ran(planned("loud,letter,twice,copy,label"), engine)
    assert run.table.column_names == ["loud", "letter", "twice", "copy", "label"]
    assert in_order(run) == in_order(
        [
            *(("ZOË", letter, 4, copy, "zoë'; --") for letter in "zo" for copy in (0, 1)),
            *(("東京", letter, 2, 0, "東京'; --") for letter in "東京"),
        ]
    )


@every_engine
def test_holistic_and_clearing_functions_and_empty_input(engine, write):
    assert rows(planned("size,rank"), engine) == in_order([(1, 1), (2, 2), (3, 3), (None, 4)])
    write("empty.csv", "name,size\n")
    assert rows(planned("count"), engine, options={"things.path": "empty.csv"}) == [(0,)]


@every_engine
def test_a_function_as_a_source(engine):
    assert rows(planned("number"), engine, options={"numbers_pe.upto": 3}) == [(0,), (1,), (2,)]


@every_engine
def test_a_failure_gives_the_pe_the_row_and_the_cause_and_keeps_the_old_output(kb, engine, write):
    write("team/things.csv", "name,size\na,3\nb,2\n")
    kb("plan --goal name,share --sink write_file --set sink.path=out/rows.csv -o flow.xlm").ok()
    write("out/rows.csv", "old")
    failed = kb("run flow.xlm --engine", engine)
    failed.no()
    assert "risky_pe failed on the row name='b', size=2: ZeroDivisionError" in failed.err
    assert "my_code.py, line" in failed.err
    assert [(each.name, each.read_text()) for each in Path("out").iterdir()] == [("rows.csv", "old")]


@every_engine
def test_failing_rows_can_be_set_aside(kb, engine):
    done = kb("run", planned("name,share"), "--rejects", "bad.jsonl", "--format", "csv", "--engine", engine)
    assert sorted(done.ok().splitlines()) == [",6", "name,share", "東京,-6"]
    assert "2 rows set aside" in done.err
    assert {
        each["row"]["size"]: each["error"].split()[0]
        for each in map(json.loads, Path("bad.jsonl").read_text().splitlines())
    } == {2: "ZeroDivisionError:", None: "its"}


@batch_engines
def test_a_preview_writes_to_no_sink(kb, engine):
    shown = kb("run", planned("name,size", sink="keep"), "--preview", 2, "--format", "csv", "--engine", engine).ok()
    assert len(shown.splitlines()) == 3
    assert not Path("team/kept.txt").exists()


def test_a_sink_function_writes_beside_its_turtle_by_default(kb):
    kb("run", planned("name", sink="keep", file="team/shared/flow.xlm")).ok()
    assert Path("team/kept.txt").read_text() == "[None, 'zoë', 'zoë', '東京']"


def test_what_a_pe_prints_stays_out_of_the_rows(kb):
    assert kb("run --format csv", planned("loud")).ok() == "loud\nZOË\n東京\nZOË\n"


def test_the_program_that_is_kept_gives_what_kb_run_does(kb, write):
    write("kept/.keep", "")
    kb("flow convert", planned("letter,label"), "-o", "kept/flow.py", "--set", "letters_pe.most=1").ok()
    program = subprocess.run(
        [sys.executable, "kept/flow.py", "--format", "csv"], capture_output=True, text=True, check=True
    )
    assert (
        program.stdout
        == kb("run flow.xlm --format csv --set letters_pe.most=1").ok()
        != kb("run flow.xlm --format csv").ok()
    )


def test_a_pruned_field_is_never_read(write):
    write("team/things.csv", "name,size\na,not a number\n")
    assert "size" not in flowkb.generate(flowkb.open_store(), planned("loud"))
    assert rows("flow.xlm") == [("A",)]


def test_generating_imports_no_code_and_running_says_why_it_cannot(kb, write):
    write("team/my_code.py", "open('imported', 'w'); import no_such_library")
    kb("flow convert --to spark", planned("loud")).ok()
    assert not Path("imported").exists()
    assert "my_code:loud cannot be imported: ModuleNotFoundError" in kb("run flow.xlm").refused()


def test_a_pe_that_has_changed_is_reported(kb, write):
    planned("loud")
    flowkb.register(
        flowkb.open_store(),
        write("team/things.ttl", CATALOGUE.replace('my_code:loud" ;', 'my_code:loud" ; fk:holistic true ;')),
    )
    changed = kb("run flow.xlm")
    assert changed.status and "has changed since" in changed.err


def test_a_variable_is_read_at_run_time_and_written_nowhere(kb, monkeypatch):
    planned("label", options={"labeller.mark": "${MARK}", "things.path": "${PLACE}/things.csv"})
    assert "the environment variable PLACE" in kb("run flow.xlm").refused()
    monkeypatch.setenv("MARK", "'secret")
    monkeypatch.setenv("PLACE", "hidden_place")
    assert "secret" not in kb("flow convert flow.xlm --to duckdb").ok()
    missing = kb("run flow.xlm").err
    assert "${PLACE}/things.csv" in missing and "hidden_place" not in missing
    monkeypatch.setenv("PLACE", "team")
    assert ("東京'secret",) in rows("flow.xlm")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "--set numbers_pe.upto="),
        ("--set numbers_pe.upto=x", "a whole number"),
        ("--set numbers.upto=1", "Did you mean numbers_pe?"),
        ("--engine sparc", "Did you mean spark?"),
        ("--set numbers_pe.upto=1 --follow", "spark-streaming"),
    ],
)
def test_a_wrong_call_is_refused(kb, flags, cause):
    assert cause in kb(f"run {planned('number')} {flags}").refused()


def test_plans_for_an_engine_are_those_that_it_can_run(kb, write):
    flowkb.register(flowkb.open_store(), write("more.ttl", """
        ex:idea a mlv:pe ; mlv:output [ mlv:parameter [ rdfs:label "loud" ; a ex:loud ] ] ."""))  # fmt: skip
    store = flowkb.open_store()
    assert [[each.cost for each in flowkb.plan(store, "loud", engine=engine).plans] for engine in (None, "duckdb")] == [
        [1, 2],
        [2],
    ]
    assert flowkb.plan(store, "rank", engine="spark").plans
    assert "spark-streaming cannot run it: it must see all rows" in kb("plan --goal rank --engine spark-streaming").no()
    assert (
        "duckdb cannot run --source idea: it has no code" in kb("plan --goal loud --source idea --engine duckdb").no()
    )


def test_an_expression_that_cannot_run_is_a_warning(kb, write):
    write("team/things.ttl", CATALOGUE.replace("text || mark", "txet || mark"))
    assert (
        "uses 'txet', which is neither an input nor an option. Did you mean text?"
        in kb("validate team/things.ttl").ok()
    )


def test_a_generator_can_be_added_by_an_entry_point(kb, write, monkeypatch):
    write(
        "site/echo.py",
        "def generate(store, flow, *, folder, options):\n    return f'print({folder.name!r}, {options})'",
    )
    write("site/echo-1.dist-info/METADATA", "Name: echo\nVersion: 1\n")
    write("site/echo-1.dist-info/entry_points.txt", "[flowkb.generators]\necho = echo:generate\n")
    monkeypatch.syspath_prepend("site")
    assert kb("flow convert --to echo", planned("loud")).ok() == "print('project', {})\n"
    kb("plan --goal loud --where 'loud = :word' -o asks.xlm").ok()
    assert kb("run asks.xlm --engine echo --set word=A").ok() == "project {'word': 'A'}\n"
    assert "Did you mean word?" in kb("run asks.xlm --engine echo --set wrod=A").refused()


def test_the_bikes_example(bikes):
    assert rows(planned("rider,fare", source="trips"), options={"price.per_minute": "0.15"}) == in_order(
        [("R1", Decimal("1.35")), ("R2", Decimal("3.15")), ("R1", Decimal("0.75"))]
    )


@pytest.mark.slow
@needs_java
def test_a_standalone_cluster_gets_the_users_modules(tmp_path):
    with spark_cluster(tmp_path) as cluster:
        command = [
            Path(sys.executable).with_name("kb"),
            "run",
            planned("loud"),
            "--engine",
            "spark",
            "--master",
            cluster.master,
            "--format",
            "csv",
        ]
        done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, sorted(done.stdout.splitlines())) == (0, ["ZOË", "ZOË", "loud", "東京"]), done.stderr
    assert list((tmp_path / "work0").glob("app-*/0"))


def test_code_runs_on_a_worker_that_has_none_of_the_users_files(project):
    import pickle
    import shutil

    from flowkb.engines.runtime.code import find_code

    sent = pickle.dumps(find_code("my_code:loud", str(project / "team")))
    shutil.rmtree("team")
    worker = subprocess.run(
        [sys.executable, "-c", "import pickle, sys; print(pickle.load(sys.stdin.buffer).function()('a'))"],
        input=sent,
        capture_output=True,
    )
    assert worker.stdout.endswith(b"{'loud': 'A'}\n")


def test_a_generator_may_fill_one_dict_again_and_again(write):
    write(
        "team/my_code.py",
        "def letters(name, most):\n    row = {}\n    for row['letter'] in (name or '')[:most]:\n        yield row",
    )
    assert rows(planned("letter")) == in_order((each,) for each in "zo東京zo")


@pytest.mark.parametrize("secret", ['pa\\ss"word', "t" * 120])
def test_a_secret_in_a_pes_error_is_hidden_however_it_is_written(kb, write, monkeypatch, secret):
    write("team/my_code.py", "def letters(name, most):\n    return most")
    flowkb.register(
        flowkb.open_store(),
        write("team/things.ttl", CATALOGUE.replace('"integer" ; fk:default 2', '"string" ; fk:default "${SECRET}"')),
    )
    monkeypatch.setenv("SECRET", secret)
    kb("run --goal letter --rejects bad.jsonl").ok()
    for text in (kb("run --goal letter").err, json.loads(Path("bad.jsonl").read_text().splitlines()[0])["error"]):
        assert "${SECRET}" in text and secret[-4:] not in text


def test_a_run_that_is_told_to_stop_does_so_within_a_row(write):
    write("team/my_code.py", "import time\ndef loud(name):\n    open('started', 'w')\n    time.sleep(1)")
    write("team/things.csv", "name\n" + "a\n" * 10_000)
    write("out/.keep", "")
    with subprocess.Popen(
        [
            Path(sys.executable).with_name("kb"),
            "run",
            planned("loud", sink="write_file", options={"sink.path": "out/a.csv"}),
        ]
    ) as process:
        try:
            wait_until(Path("started").exists)
            process.terminate()
            assert process.wait(60) != 0
        finally:
            process.kill()
    assert [each.name for each in Path("out").iterdir()] == [".keep"]


def test_any_node_of_a_planned_flow_can_be_shown_and_is_named_as_in_a_rewrite(kb, bikes):
    kb("plan --goal rider,terrain --bind join.left=finish -o flow.xlm").ok()
    assert sorted(kb("run flow.xlm --format csv --show Stations").ok().split()) == [
        *("S1,4.0", "S2,38.0", "S3,212.0", "id,metres")
    ]
    assert "S3,hill" in kb("run flow.xlm --format csv --show classify-terrain").ok()
    assert "classify_terrain_2" in kb("flow partition flow.xlm --nodes classify-terrain --copies 2").ok()


def test_an_output_takes_the_place_of_no_source_and_no_catalogue(kb, bikes):
    before = {name: Path(name).read_bytes() for name in ("trips.csv", "bikes.ttl")}
    said = kb("run --goal rider --sink write_file --set sink.path=./trips.csv").refused()
    assert "it would replace ./trips.csv, the data of the source trips" in said
    assert "describes something other than a flow" in kb("plan --goal rider -o bikes.ttl").refused()
    assert before == {name: Path(name).read_bytes() for name in before}
    for name in ("flow.ttl", "flow.ttl", "flow.json", "flow.json"):
        kb("plan --goal rider --format xlm -o", name).ok()
