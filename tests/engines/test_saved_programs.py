"""Programs as the first release writes them. Users keep theirs, so those in tests/fixtures/programs never change."""

import ast
import inspect
import io
import runpy
import shutil
from pathlib import Path

import pytest

import flowkb
from tests.support.engines import planned

SAVED = Path(__file__).parents[1] / "fixtures" / "programs"


def ran(name):
    shutil.copytree(SAVED, "saved")
    printed = io.StringIO()
    done = runpy.run_path(f"saved/{name}.py")["program"].run(output=printed, format="csv")
    return printed.getvalue().splitlines(), done


def test_they_use_every_method_and_keyword():
    calls = (each for file in SAVED.glob("*.py") for each in ast.walk(ast.parse(file.read_text())))
    methods = [(each.func.attr, each.keywords) for each in calls if hasattr(getattr(each, "func", None), "attr")]
    used = {(name, keyword.arg) for name, keywords in methods for keyword in keywords}
    for name, method in inspect.getmembers(flowkb.Program, inspect.isfunction):
        for each in inspect.signature(method).parameters.values() if name[0] != "_" and name != "run" else ():
            assert each.name in ("self", "name") or (name, each.name) in used


def test_one_on_duckdb():
    printed, done = ran("on_duckdb")
    assert printed == ["word,twice,rank", "Mill,18,1", "Old,18,1", "Quay,42,2"]
    assert Path("saved/count.txt").read_text() == "[{'count': 3}]"
    assert Path("saved/rate.csv").read_text() == "rate;unit\n3.00;EUR\n"
    assert done.nodes[2] == flowkb.NodeCount("joined", 2, {"All trips": 1, "stations": 0}, 0, "ran")


def test_one_in_parts():
    printed, done = ran("in_parts")
    assert printed == ["name", "Old Mill", "Quay"]
    assert not Path("saved/alarm.csv").exists()
    assert str(done).splitlines()[2:5] == [
        "alarm     -       did not run",
        "one       2 rows",
        "other     -       failed",
    ]
    assert done.notes[-1] == "2 rows came to the voter."


def test_one_that_fails_only_if_rows_come(monkeypatch):
    assert ran("with_a_failure")[0] == ["name", "Old Mill", "Quay"]
    monkeypatch.setenv("CLOSED", "Quay")
    with pytest.raises(flowkb.RunError, match="A station is closed"):
        runpy.run_path("saved/with_a_failure.py")["program"].run()


def test_one_that_logs_its_rows(caplog, monkeypatch):
    assert ran("with_a_log")[0] == ["name", "Old Mill", "Quay"]
    assert len(caplog.messages) == 2
    assert all(message.startswith("Seen") for message in caplog.messages)
    monkeypatch.setenv("CLOSED", "Quay")
    with pytest.raises(flowkb.RunError, match=r"A station is closed\.\nThe row has name="):
        runpy.run_path("saved/with_a_log.py")["program"].run()


def test_one_on_postgresql(postgres, monkeypatch):
    monkeypatch.setenv("DATABASE", postgres)
    assert ran("on_postgres")[0] == ["name", "Old Mill"]


def test_one_for_spark_loads():
    assert isinstance(runpy.run_path(str(SAVED / "on_spark.py"))["program"], flowkb.Program)


def test_a_program_names_no_private_module():
    program = flowkb.generate(flowkb.open_store(), planned("word", have="text"), options={"have.path": "in.csv"})
    assert 'code="split_words"' in program
    assert "flowkb.engines" not in program


@pytest.mark.parametrize(
    ("name", "inputs", "cause"),
    [("a", (), "a name of its own"), ("../b", (), "letters"), ("b", ("c",), "no earlier step")],
)
def test_a_slip_in_an_edited_program_is_refused(name, inputs, cause):
    program = flowkb.Program("flow.py")
    program.query("a", sql="SELECT 1", columns={"n": "integer"})
    with pytest.raises(flowkb.InputError, match=cause):
        program.query(name, inputs=inputs, sql="SELECT 1", columns={"n": "integer"})
