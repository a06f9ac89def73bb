"""Each step gives the rows that it does in PDI, before and after an export."""

import os
import sqlite3
from datetime import date
from pathlib import Path
from xml.etree import ElementTree

import pytest

import flowkb
from tests.support.kettle import fields, grid, job, step, transformation
from tests.support.tables import SCHEMA, SMALL, is_ordered, plain, save_tables, small_database
from tests.translators.stores import read, save, store

PEOPLE = grid("in", "name n:Integer", "ann,1", "Bob,", ",3", "ann,4", "ANN,5")


def rows(file, **wishes):
    return list(flowkb.run(store(), file, **wishes))


def both_ways(*steps, hops=None, show=None):
    found = rows(file := transformation(*steps, hops=hops), show=show)
    save(read(file), "back.ktr")
    assert plain(rows("back.ktr", show=show, counts=False)) == plain(found)
    return found


def holds(field, function, value=None, kind="Integer", **more):
    return {"leftvalue": field, "function": function, "value": {"type": kind, "text": value}, **more}


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        (holds("n", "<>", "1"), [None, 3, 4, 5]),
        (holds("n", "<", "4"), [1, 3]),
        (holds("n", ">", "3", negated=True), [1, None, 3]),
        (holds("name", "IN LIST", "Bob;ANN", "String"), [None, 5]),
        (holds("name", "LIKE", "?n%", "String"), [1, 4]),
        # From left to right, so this is (a OR b) AND c.
        (
            {
                "conditions": {
                    "condition": [
                        holds("n", "=", "1"),
                        holds("n", "=", "4", operator="OR"),
                        holds("n", ">", "2", operator="AND"),
                    ]
                }
            },
            [4],
        ),
        (
            {"conditions": {"condition": [holds("name", "IS NOT NULL"), holds("n", ">=", "3", operator="XOR")]}},
            [1, None, 3],
        ),
    ],
)
def test_a_condition_is_never_unknown(condition, kept):
    assert [n for _, n in both_ways(PEOPLE, step("keep", "FilterRows", compare={"condition": condition}))] == kept


def test_a_filter_sends_the_other_rows_its_other_way():
    fork = step(
        "fork", "FilterRows", send_true_to="yes", send_false_to="no", compare={"condition": holds("n", ">", "3")}
    )
    steps = (PEOPLE, fork, step("yes", "Dummy"), step("no", "Dummy"))
    assert [n for _, n in both_ways(*steps, hops="in>fork>yes fork>no", show="no")] == [1, None, 3]


def test_rows_are_dealt_in_turn_unless_they_are_copied():
    ends = (step("a", "Dummy"), step("b", "Dummy"))
    assert [n for _, n in both_ways(PEOPLE, *ends, hops="in>a in>b", show="b")] == [None, 4]
    assert len(both_ways(PEOPLE | {"distribute": False}, *ends, hops="in>a in>b", show="b")) == 5


def test_a_disabled_hop_carries_nothing_and_takes_no_turn(kb):
    outputs = (
        step(name, "TextFileOutput", separator=";", enclosure='"', header=True, file={"name": name, "extention": "csv"})
        for name in ("on", "off")
    )
    transformation(PEOPLE, grid("more", "name n:Integer", "eve,9"), *outputs, hops="in>on in>!off more>!on")
    kb("flow convert t.ktr -o t.xlm").ok()
    assert "<enabled>N</enabled>" in Path("t.xlm").read_text()
    kb("run t.xlm").ok()
    assert Path("on.csv").read_text() == "name;n\nann;1\nBob;\n;3\nann;4\nANN;5\n"
    assert not Path("off.csv").exists()


def test_group_by_and_unique_go_by_neighbouring_rows():
    totals = {
        "field": [
            {"aggregate": "total", "subject": "n", "type": "SUM"},
            {"aggregate": "last", "subject": "n", "type": "LAST"},
        ]
    }
    group = {"group": {"field": {"name": "name"}}, "fields": totals}
    sort = step("sort", "SortRows", fields={"field": {"name": "name", "ascending": True, "case_sensitive": False}})
    assert len(both_ways(PEOPLE, step("group", "GroupBy", **group))) == 5
    assert ("ann", 5, 4) in both_ways(PEOPLE, step("group", "MemoryGroupBy", **group))
    assert both_ways(PEOPLE, sort, step("group", "GroupBy", **group)) == [
        (None, 3, 3),
        ("ANN", 10, 5),
        ("Bob", None, None),
    ]
    once = step("once", "Unique", fields={"field": {"name": "name", "case_insensitive": True}})
    assert sorted(n or 0 for _, n in both_ways(PEOPLE, once)) == [0, 1, 3, 4]


def test_null_keys_meet_and_the_last_of_a_lookup_counts():
    table = grid("table", "key word", "ann,first", ",nobody", "ann,second")
    lookup = {"key": {"name": "name", "field": "key"}, "value": {"name": "word", "default": "?"}}
    found = both_ways(
        PEOPLE, table, step("look", "StreamLookup", lookup=lookup, **{"from": "table"}), hops="in>look table>look"
    )
    assert plain(row[1:] for row in found) == plain(
        [(1, "second"), (None, "?"), (3, "nobody"), (4, "second"), (5, "?")]
    )


def test_the_calculator_goes_by_the_type_of_its_first_field():
    def calculation(name, function, a, b=None, kind="None", mask=None):
        return {
            "field_name": name,
            "calc_type": function,
            "field_a": a,
            "field_b": b,
            "value_type": kind,
            "conversion_mask": mask,
        }

    calculations = [
        calculation("whole", "DIVIDE", "i", "x"),
        calculation("part", "DIVIDE", "x", "i"),
        calculation("later", "ADD_DAYS", "day", "i", "Date"),
        calculation("money", "COPY_FIELD", "big", kind="String", mask="#,##0.00;(#,##0.00)"),
        calculation("said", "COPY_FIELD", "day", kind="String", mask="d MMM yyyy"),
    ]
    given = grid("in", "i:Integer x:Number big:Number day:Date:yyyyMMdd", "7,1.75,-1234567.125,20240227")
    (row,) = both_ways(given, step("work", "Calculator", calculation=calculations))
    assert row[4:] == (3.0, 0.25, date(2024, 3, 5), "(1,234,567.12)", "27 Feb 2024")


def test_a_sequence_starts_again_after_its_maximum():
    assert [
        row[2]
        for row in both_ways(
            PEOPLE, step("count", "Sequence", valuename="id", start_at=10, increment_by=5, max_value=20)
        )
    ] == [10, 15, 20, 10, 15]


def test_a_variable_has_its_default_unless_the_environment_or_set_gives_it(kb, write, monkeypatch):
    for name in ("usual", "other", "third"):
        write(f"in/{name}.csv", f"when;amount\n31.01.2024;1,5\n01.02.2024;{len(name)}{'0' * (name == 'third')}\n")
    reading = step(
        "read",
        "CsvInput",
        filename="${Internal.Entry.Current.Directory}/${NAME}.csv",
        separator=";",
        enclosure='"',
        header=True,
        fields=fields("when:Date:dd.MM.yyyy amount:Number", decimal=","),
    )
    transformation(
        reading,
        step("keep", "FilterRows", compare={"condition": holds("amount", ">", "${LEAST}", "Number")}),
        file="in/t.ktr",
        parameters={"NAME": "usual"},
    )
    kb("flow convert in/t.ktr -o out/t.xlm").ok()
    assert kb("run out/t.xlm --set LEAST=2 --format csv").ok() == "when,amount\n2024-02-01,5.0\n"
    monkeypatch.setenv("NAME", "third")
    assert "50.0" in kb("run out/t.xlm --set LEAST=2").ok()
    kb("flow convert in/t.ktr -o t.xlm --set NAME=other --set LEAST=1").ok()
    assert "1.5" in kb("run t.xlm").ok()


def test_tables_are_read_and_written_and_no_password_is_kept(kb):
    with sqlite3.connect("shop.db") as database:
        database.executescript(
            "CREATE TABLE sales (id INTEGER, amount REAL); INSERT INTO sales VALUES (1, 9), (2, 10), (3, 100);"
        )
    connections = [
        {"name": "shop", "type": "SQLITE", "database": "shop.db"},
        {
            "name": "main dwh",
            "type": "POSTGRESQL",
            "server": "db",
            "port": 5432,
            "database": "dwh",
            "username": "etl",
            "password": "Encrypted 2be98afc86aa7f2e4cb79ce10bec3fd89",
        },
    ]
    reading = step(
        "read",
        "TableInput",
        connection="shop",
        sql="SELECT id, amount * 2 AS twice FROM sales WHERE amount > 9 ORDER BY amount DESC",
    )
    transformation(
        reading, step("save", "TableOutput", connection="shop", table="large", truncate=True), connection=connections
    )
    kb("flow convert t.ktr -o back.ktr").ok()
    for file in ("t.ktr", "back.ktr"):
        kb("run", file).ok()
        assert plain(database.execute("SELECT * FROM large")) == plain([(2, 20), (3, 200)])
    mail = step(
        "mail",
        "Mail",
        auth_password="hunter2",
        url="https://me:hunter3@example.org/?a=1&password=hunter4",
        key="${API}",
    )
    transformation(
        reading | {"connection": "main dwh", "sql": "SELECT id FROM sales"},
        mail,
        connection=connections,
        parameters={"DB_PASSWORD": "hunter5"},
    )
    assert "${MAIN_DWH_PASSWORD}" in kb("flow convert t.ktr -o t.xlm").err
    kb("register t.xlm").ok()
    written = Path("t.xlm").read_text() + kb("export").ok() + kb("flow convert t.xlm --to ktr").ok()
    assert "postgresql://etl:${MAIN_DWH_PASSWORD}@db:5432/dwh" in written
    assert [each for each in ("2be98afc", "hunter") if each in written] == []


def test_an_unknown_step_keeps_its_source_and_the_steps_after_it_their_meaning(kb):
    script = step(
        "js", "ScriptValueMod", jsScripts={"jsScript": {"jsScript_script": "var score = n < 2 ? 'a&b' : 'c';"}}
    )
    transformation(
        PEOPLE, script, step("keep", "FilterRows", compare={"condition": holds("score", "=", "c", "String")})
    )
    assert "'js' is specific to pdi" in kb("flow convert t.ktr -o t.xlm").err
    kb("register t.xlm").ok()
    assert kb("query --format csv", "SELECT ?o { ?n xlm:name 'keep' ; xlm:optype ?o }").ok().split() == ["o", "Filter"]
    assert "EngineSpecific (ScriptValueMod)" in kb("flow draw t.xlm").ok()
    for line in ("run t.xlm", "flow convert t.xlm --to sql"):
        assert "node 'js' cannot" in kb(line).refused()
    assert kb("flow convert t.xlm --to ktr").ok() == Path("t.ktr").read_text()


def test_a_calculation_that_is_registered_is_read_and_written(kb, write):
    transformation(
        grid("in", "x:Number", "0"),
        step("work", "Calculator", calculation={"field_name": "y", "calc_type": "COSINE", "field_a": "x"}),
    )
    assert "no calculation COSINE" in kb("flow convert t.ktr -o t.xlm").err
    write(
        "more.ttl",
        '@prefix xlm: <urn:flowkb:xlm#> . @prefix dict: <urn:flowkb:dictionary#> . dict:pdi xlm:mapping [ xlm:maps dict:COS ; xlm:nativeName "COSINE" ] .',
    )
    kb("register more.ttl").ok()
    assert rows("t.ktr") == [(0.0, 1.0)]
    assert "<calc_type>COSINE</calc_type>" in kb("flow convert t.ktr --to ktr").ok()


@pytest.mark.parametrize(
    ("steps", "hops", "message"),
    [
        (
            (step("sort", "SortRows", fields={"field": {"name": "nmae"}}),),
            None,
            "step 'sort' is faulty: it uses the field 'nmae', which its rows do not have. Did you mean name?",
        ),
        ((step("a", "Dummy"), step("b", "Dummy")), "in>a>b>a", "its hops make a loop"),
        ((), "in>gone", "this hop names the step 'gone'"),
        ((step("c", "Constant", fields=fields("k:Integer", nullif="many")),), None, "'many' is no integer"),
    ],
)
def test_a_true_fault_is_named_with_its_line(kb, steps, hops, message):
    error = kb("flow convert", transformation(PEOPLE, *steps, hops=hops)).refused()
    assert message in error
    assert error.split(":")[1].isdecimal()


#: What PDI's steps cannot do, and a query whose empty texts would be null there.
UNSAID = {
    "position(": "no STRPOS",
    "a ** 2": "no POWER",
    "last_day": "no DATE_TRUNC",
    "as running": "(a running SUM|the frame ROWS)",
    "string_split": None,
}


@pytest.mark.parametrize("part", range(3))
def test_queries_give_their_rows_by_way_of_pdi_or_are_refused(part):
    """Half of them, since they share their steps. FLOWKB_ALL_QUERIES is for all."""
    database = small_database()
    save_tables(database, "data", "csv")
    for sql in SMALL[part :: 3 if os.environ.get("FLOWKB_ALL_QUERIES") else 6]:
        Path("q.sql").write_text(SCHEMA + sql)
        flow, causes = (
            read("q.sql", tables="data"),
            [cause for mark, cause in UNSAID.items() if mark in sql],
        )
        if any(causes):
            with pytest.raises(flowkb.InputError, match=f"cannot be written in PDI: .*{causes[0]}"):
                save(flow, "q.ktr")
        elif not causes:
            save(flow, "q.ktr")
            assert plain(rows("q.ktr", counts=False), is_ordered(sql)) == plain(
                database.sql(sql).fetchall(), is_ordered(sql)
            ), sql


def test_the_export_sorts_what_needs_it(kb, write):
    save_tables(small_database(), "data", "csv")
    write("q.sql", "select distinct count(*) as n from t join u using (a) group by s")
    root = ElementTree.fromstring(kb("flow convert q.sql --tables data --to ktr").ok())
    kinds = {each.findtext("name"): each.findtext("type") for each in root.findall("step")}
    hops = [(kinds[hop.findtext("from")], kinds[hop.findtext("to")]) for hop in root.findall("order/hop")]
    assert sorted(hop for hop in hops if hop[1] in ("MergeJoin", "GroupBy", "Unique")) == [
        ("SortRows", each) for each in ("GroupBy", "MergeJoin", "MergeJoin", "Unique")
    ]


def entry(name):
    return step(name, "TRANS", filename=f"${{Internal.Entry.Current.Directory}}/parts/{name}.ktr")


def test_a_job_is_one_flow_with_connectors_and_is_rebuilt_from_it(kb):
    transformation(PEOPLE, step("give", "RowsToResult"), file="parts/one.ktr")
    writing = step("save", "TextFileOutput", separator=",", enclosure='"', file={"name": "out", "extention": "csv"})
    transformation(step("take", "RowsFromResult", fields=fields("n:Integer")), writing, file="parts/two.ktr")
    transformation(PEOPLE, step("js", "ScriptValueMod"), file="parts/three.ktr")
    hops = [("START", "one", "always"), ("one", "two", "success")]
    kb("run", job(entry("one"), entry("two"), hops=hops)).ok()
    assert Path("parts/out.csv").read_text() == '1\n""\n3\n4\n5\n'
    job(
        entry("one"),
        entry("two"),
        entry("three"),
        step("tell", "MAIL", auth_password="hunter2"),
        hops=[*hops, ("two", "three", "always"), ("one", "tell", "failure")],
    )
    kb("flow convert j.kjb -o j.xlm").ok()
    kb("validate j.xlm").ok()
    kb("flow convert j.xlm -o again/k.kjb").ok()

    def outline(file):
        nodes = read(file).nodes
        return {node.flow_id for node in nodes}, {
            (n.name, n.optype, n.params) for n in nodes if "Connector" in n.optype or n.engine == "pdi"
        }

    assert outline("again/k.kjb") == outline("j.xlm")
    assert outline("j.xlm")[0] == {"", "one", "two", "three", "tell"}
    assert "one to tell goes on to tell only if OUTCOME() is 'failure'" in " ".join(
        kb("flow describe j.xlm").ok().split()
    )
    assert "hunter2" not in Path("j.xlm").read_text()


def test_a_job_with_a_loop_is_refused(kb):
    hops = [("START", "one", "always"), ("one", "wait", "failure"), ("wait", "one", "always")]
    assert (
        "this job has a loop, 'one' to 'wait' to 'one'"
        in kb("flow convert", job(entry("one"), step("wait", "DELAY"), hops=hops)).refused()
    )
