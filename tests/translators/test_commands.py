"""The options that the commands take for a script."""

from pathlib import Path

import pytest

import flowkb

PIG = "%default least 1\na = LOAD 'in' AS (n:int); b = FILTER a BY n > $least; DUMP b;"


def test_a_query_is_run_and_drawn_with_its_tables_and_dialect(kb, write):
    write("data/t.csv", "a\n1\n2\n")
    write("q.sql", "select `a` from t where a > :least")
    assert kb("run q.sql --tables data --dialect mysql --set least=1 --format csv").ok() == "a\n2\n"
    assert "Filter" in kb("flow draw q.sql --tables data --dialect mysql").ok()
    assert "not a parameter of the flow" in kb("run q.sql --tables data --dialect mysql --set lea=1").refused()


def test_a_run_gives_a_script_its_parameters(kb, write):
    write("in", "1\n2\n3\n")
    write("d.pig", PIG)
    assert kb("run d.pig --set least=2 --format csv").ok() == "n\n3\n"
    store = flowkb.open_store()
    assert list(flowkb.run(store, "d.pig", options={"least": 2})) == [(3,)]
    with pytest.raises(flowkb.InputError, match="Give it to read_flow"):
        flowkb.run(store, flowkb.read_flow("d.pig"), options={"least": 2})


@pytest.mark.parametrize("command", ["run", "flow convert", "flow convert --to sql", "flow convert -o d.py"])
def test_a_value_that_nothing_takes_is_refused(kb, write, command):
    write("d.pig", PIG)
    assert (
        "'laest' is not a parameter of the flow. Did you mean least?" in kb(command, "d.pig", "--set=laest=2").refused()
    )


def test_an_export_refuses_a_value_that_it_does_not_take(kb, write):
    write("d.pig", PIG)
    kb("flow convert d.pig -o d.xlm --set least=2").ok()
    assert "'least' is not a parameter" in kb("flow convert d.xlm --to pig --set least=3").refused()


def test_sql_goes_from_one_dialect_to_another(kb, write):
    write("q.sql", "create table t (`a b` int); select `a b` from t")
    assert '"a b"' in kb("flow convert q.sql --dialect mysql --to sql --to-dialect postgres").ok()
    assert "`a b`" in kb("flow convert q.sql --dialect mysql --to sql").ok()
    assert "are for SQL" in kb("flow convert q.sql --dialect mysql --to-dialect postgres").refused()


def test_the_notes_of_an_export_are_warnings_unless_they_are_asked_for(write):
    write("t.csv", "a\n1\n")
    flow, notes = flowkb.read_flow(write("q.sql", "select a from 't.csv'")), []
    Path("t.csv").unlink()
    with pytest.warns(UserWarning, match="was not found|thousands separator") as warned:
        flowkb.write_flow(flow, "q.pig")
    flowkb.write_flow(flow, "q.pig", on_note=notes.append)
    assert notes == [str(each.message) for each in warned]


def test_none_is_an_empty_list_of_names(bikes):
    goal = ["rider", "sum(ride_time)"]
    assert flowkb.plan(flowkb.open_store(), goal, where=None, have=None, via=None, avoid=None).plans


def test_a_script_is_validated_beside_a_catalogue_too(kb, write, bikes):
    write("riders.sql", "SELECT rider FROM trips")
    write("policy.ttl", "ex:Noted a sh:NodeShape ; sh:targetSubjectsOf xlm:optype ; sh:class ex:Approved .")
    for beside in ("", "bikes.ttl"):
        assert "riders.sql" in kb(f"validate riders.sql {beside} --tables . --shapes policy.ttl").no()
        assert kb(f"validate riders.sql {beside} --tables . --strict").ok() == "Valid.\n"


def test_a_parameter_that_only_a_pig_command_has_can_be_set(kb, write):
    write("in.txt", "a\n")
    write("p.pig", "SET default_parallel $width;\nr = LOAD 'in.txt' AS (k:chararray);\nDUMP r;")
    assert kb("run p.pig --set width=2 --format csv").ok().splitlines() == ["k", "a"]
