"""Data as people save it, read the same way on every engine; and the files and tables that a flow writes."""

import gzip
import json
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import fsspec
import psycopg
import pytest

import flowkb
from tests.support.engines import (
    batch_engines,
    every_engine,
    in_order,
    ran,
    rows,
)
from tests.support.flows import flow, node, saved

SCHEMA = "id name price:decimal(8,2) weight:double day:date"
CLEAN = 'id,name,price,weight,day\n007,Zoë,1234.50,0.25,2024-01-31\n010,"a,""b""",2.00,,2024-02-01\n'
ROWS = in_order(
    [("007", "Zoë", Decimal("1234.50"), 0.25, date(2024, 1, 31)), ("010", 'a,"b"', Decimal(2), None, date(2024, 2, 1))]
)
GERMAN = 'id;name;price;weight;day\n007;Zoë;1.234,50;0,25;31.01.2024\n010;"a,""b""";2,00;;01.02.2024\n'
FORMS = {
    "clean.csv": CLEAN.encode(),
    "semicolons and decimal commas.csv": GERMAN.encode(),
    "tabs.txt": GERMAN.replace(";", "\t").encode(),
    "mark.CSV": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "windows.csv": GERMAN.replace("\n", "\r\n").encode(),
    "empty%20rows.csv": CLEAN.replace("\n", "\n\n,,,,\n").encode(),
    "title.csv": f"Stock report,,,,\nprinted today\n\n{CLEAN}".encode(),
    "trailing commas.csv": CLEAN.replace("-31\n", "-31,\n").replace("-01\n", "-01,\n").encode(),
    "header.csv": CLEAN.replace("id,name,price", " ID ,Name , PRICE").encode(),
    "month first.csv": CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024").encode(),
    "blank first.json": b'\n[{"id":"007","name":"Zo\\u00eb","price":1234.5,"weight":0.25,"day":"31 Jan 2024 00:00"},\n{"day":"2024-02-01","id":"010","name":"a,\\"b\\"","price":2}]',
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": b'{"id":"007","name":"Zo\\u00eb","price":1234.5,"weight":0.25,"day":"2024-01-31"}\n\n{"day":"2024-02-01","id":"010","name":"a,\\"b\\"","price":2}',
}


def reading(path, schema=SCHEMA, **settings):
    return flow(node("in", "FileInput", schema, file_path=path, **settings))


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_rows_of_the_clean_file(name):
    Path(name).write_bytes(FORMS[name])
    assert rows(reading(name)) == ROWS


@every_engine
def test_a_folder_of_all_the_forms(engine, write):
    for name in ("_SUCCESS", "_half=written.csv", ".hidden.csv"):
        write(f"data/{name}", "not data")
    for name, content in FORMS.items():
        Path("data", name).write_bytes(content)
    assert rows(reading("data"), engine) == in_order(ROWS * len(FORMS))


FAULTS = {
    CLEAN.replace("2.00", "two"): "in.csv, row 3, column 'price': 'two' is not a decimal(8,2)",
    CLEAN.replace("2.00", "2.005"): "in.csv, row 3, column 'price'",
    CLEAN.replace("2024-02-01", "2024-02-30"): "row 3, column 'day'",
    CLEAN.replace("2024-01-31", "01/02/2024").replace(
        "2024-02-01", "03/04/2024"
    ): "day-first or month-first. Give its format",
    CLEAN.replace("weight", "wieght"): "in.csv, row 1: there is no column 'weight'. Did you mean wieght?",
    CLEAN + "1,2,3,4,5,6\n": "in.csv, row 4: the header has 5 columns, and this has 6",
    CLEAN.replace("-31\n", "-31,\n").replace("-01\n", "-01,\n")
    + "1,a,1,1,2024-01-01,\n" * 60
    + "1,a,1,1,2024-01-01,6\n": "row 64: the header has 5 columns, and this has 6. Put quotes",
    CLEAN + '1,a,1,1,"2024-01-01\n': "in.csv, row 4",
    "": "in.csv is empty",
}


@pytest.mark.parametrize(("content", "cause"), FAULTS.items(), ids=range(len(FAULTS)))
def test_a_fault_has_its_file_row_and_column(write, content, cause):
    write("in.csv", content)
    with pytest.raises(flowkb.RunError) as error:
        ran(reading("in.csv"))
    assert cause in str(error.value)


@every_engine
def test_a_value_that_does_not_fit_fails_the_same_way_on_every_engine(write, engine):
    content, cause = next(iter(FAULTS.items()))
    write("in.csv", content)
    with pytest.raises(flowkb.RunError) as error:
        ran(reading("in.csv"), engine)
    assert str(error.value) == f"{cause}."


def test_a_folder_whose_name_looks_like_a_pattern_can_hold_one(write):
    write("data [old]/a.csv", CLEAN)
    assert rows(reading("data [old]/*.csv")) == ROWS


def test_settings_decide_what_a_file_leaves_open(write):
    write("in.csv", "01/02/2024|NA\n")
    options = {"in.date_format": "DD/MM/YYYY", "in.header": False, "in.null_text": "NA", "in.delimiter": "|"}
    assert rows(reading("in.csv", "day:date n:integer"), options=options) == [(date(2024, 2, 1), None)]


def test_a_notation_is_decided_by_all_of_the_file(write):
    write("in.csv", "day,filler\n" + f"01/02/2024,{'x' * 100}\n" * 50_000 + "13/02/2024,x\n")
    assert set(rows(reading("in.csv", "day:date"))) == {(date(2024, 2, 1),), (date(2024, 2, 13),)}


EVERY_TYPE = "s i:integer x:double d:decimal(20,2) b:boolean day:date at:timestamp raw:binary"
EVERY_ROW = in_order(
    [
        (
            '=1+1 é\n"',
            -(2**63),
            0.1,
            Decimal("123456789012345678.01"),
            True,
            date(2024, 1, 31),
            datetime(2024, 3, 31, 1, 2, 3, 4, UTC),
            b"\0\xff",
        ),
        (None,) * 3 + (Decimal("0.00"),) + (None,) * 4,
    ]
)


def copying(optype, **settings):
    import pyarrow.parquet

    from flowkb.connectors.arrow_types import schema_of

    schema = schema_of(
        {name: kind or "string" for name, _, kind in (each.partition(":") for each in EVERY_TYPE.split())}
    )
    pyarrow.parquet.write_table(pyarrow.table(list(zip(*EVERY_ROW, strict=True)), schema=schema), "every.parquet")
    return flow(
        node("in", "FileInput", EVERY_TYPE, file_path="every.parquet"), node("out", optype, EVERY_TYPE, **settings)
    )


@pytest.mark.parametrize(
    "path", ["out.csv", "out.tsv", "out.jsonl", "out.json", "out.parquet", "out.csv.gz", "memory://bucket/out.csv"]
)
def test_what_is_written_reads_back(path):
    ran(copying("FileOutput", file_path=path))
    assert rows(reading(path, EVERY_TYPE)) == EVERY_ROW


def test_a_sink_on_a_url_leaves_just_its_file():
    ran(copying("FileOutput", file_path="memory://alone/out.jsonl"))
    assert fsspec.filesystem("memory").find("/alone") == ["/alone/out.jsonl"]
    assert {json.loads(line)["raw"] for line in fsspec.filesystem("memory").cat("/alone/out.jsonl").splitlines()} == {
        "AP8=",
        None,
    }


def test_the_csv_sink_can_guard_formulas():
    ran(copying("FileOutput", file_path="out.csv", guard_formulas="true"))
    assert "\"'=1+1" in Path("out.csv").read_text() and ",-92233" in Path("out.csv").read_text()


@batch_engines
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_table_is_replaced_or_added_to_and_reads_back(request, monkeypatch, engine, database):
    monkeypatch.setenv(
        "DATABASE", request.getfixturevalue("postgres") if database == "postgres" else "sqlite:///rows.db"
    )
    table = {"connection": "${DATABASE}", "table": f'{engine}"; --'}
    for mode, on in (("replace", "duckdb"), ("replace", "duckdb"), ("append", engine)):
        ran(copying("TableOutput", **table, mode=mode), on)
    assert rows(flow(node("in", "TableInput", EVERY_TYPE, **table)), engine) == in_order(EVERY_ROW * 2)


def test_a_table_keeps_its_rows_when_a_run_fails(postgres):
    with psycopg.connect(postgres, autocommit=True) as link:
        link.execute("CREATE TABLE strict (s text NOT NULL); INSERT INTO strict VALUES ('old')")
        made = copying("TableOutput")
        with pytest.raises(flowkb.RunError, match="not-null"):
            ran(
                flow(
                    made.nodes[0],
                    node("keep", "Project", EVERY_TYPE, "s"),
                    node("out", "TableOutput", "s", connection=postgres, table="strict"),
                )
            )
        assert link.execute("SELECT * FROM strict").fetchall() == [("old",)]


def test_a_refused_login_shows_no_password(postgres):
    with pytest.raises(flowkb.RunError, match="authentication failed") as error:
        ran(flow(node("in", "TableInput", "s", connection=postgres.replace("hunter2x", "wrong-one"), table="t")))
    assert "wrong-one" not in str(error.value)


def test_a_table_source_in_turtle_is_found_from_its_file(kb, write):
    write("team/shop.ttl", """ex:n a mlv:type ; fk:dataType "integer" .
        ex:shop a mlv:pe ; fk:table "Stock" ; fk:connection "sqlite:///shop.db" ; mlv:output [ mlv:parameter [ rdfs:label "n" ; a ex:n ] ] .""")  # fmt: skip
    with closing(sqlite3.connect("team/shop.db")) as link:
        link.executescript("CREATE TABLE stock (N); INSERT INTO stock VALUES (4)")
    write("flows/.keep", "")
    kb("register team/shop.ttl").ok()
    kb("plan --goal n -o flows/n.xlm").ok()
    assert kb("run flows/n.xlm --format csv").ok() == "n\n4\n"


def test_columns_with_no_header_keep_their_places_when_others_are_pruned(kb, registered, write):
    write("in.csv", "a,1\nb,2\n")
    registered("""ex:word a mlv:type ; fk:dataType "string" . ex:n a mlv:type ; fk:dataType "integer" .
        ex:in a mlv:pe ; fk:file "in.csv" ; mlv:output [ mlv:parameter [ rdfs:label "word" ; a ex:word ] , [ rdfs:label "n" ; a ex:n ] ] .""")  # fmt: skip
    assert kb("run --goal n --set in.header=false --format csv").ok() == "n\n1\n2\n"


@pytest.mark.parametrize(
    ("content", "schema", "cause"),
    [
        ("a;x\n1;1.234\n2;980\n", "x:double", "could have a decimal mark or a thousands separator"),
        ('a,x\n1,"x\n2,y\n3,"z"\n4,w\n', "x", "row 2: a quote is opened here"),
        ('a,x\n1,"x\n2,"y\n4,w\n', "x", "row 2: a quote is opened here"),
        ("name,note\nSmith,a\nx,y\nz,w\n", "x", "there is no column 'x'"),
        ("x\n0x10\n", "x:integer", "'0x10' is not an integer"),
        ("x\n0000-01-01\n", "x:date", "row 2, column 'x'"),
    ],
)
def test_what_could_be_misread_is_an_error(write, content, schema, cause):
    with pytest.raises(flowkb.RunError, match=cause):
        ran(reading(write("in.csv", content), schema))


def test_json_keeps_its_numbers_and_any_letter_case(write):
    write("in.jsonl", '{"x": 1.234, "s": {"n": [1, 2.50]}}\n{"X": "2,5", "S": "t"}\n')
    assert rows(reading("in.jsonl", "x:double s")) == [(1.234, '{"n": [1, 2.50]}'), (2.5, "t")]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--rejects every.parquet", "have the same file"),
        ("--set out.path=o.ods", "cannot write .ods"),
        ("--set out.path=.", "is a folder"),
        ("--set out.delimiter='\"'", "no quote or line break"),
        ("--set in.date_format=DD/DD/YYYY", "a pattern such as"),
    ],
)
def test_an_output_that_would_lose_something_is_refused(kb, flags, cause):
    assert cause in kb(f"run {saved(copying('FileOutput', file_path='out.csv'))} {flags}").refused()


def test_a_file_stays_as_it_was_when_a_table_cannot_commit(postgres, write):
    with psycopg.connect(postgres, autocommit=True) as link:
        link.execute("CREATE TABLE late (s text UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    write("in.csv", "s\na\na\n")
    ends = (
        node("file", "FileOutput", "s", file_path=write("out.csv", "old")),
        node("table", "TableOutput", "s", connection=postgres, table="late"),
    )
    with pytest.raises(flowkb.RunError, match="duplicate key"):
        ran(flow(node("in", "FileInput", "s", file_path="in.csv"), *ends, edges="in>file in>table"))
    assert Path("out.csv").read_text() == "old"
