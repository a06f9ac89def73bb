"""All that the draft of a database describes can be read, with no digit lost, and written back."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import psycopg
import pyarrow as pa
import pytest

import flowkb
from flowkb.api.store import current_snapshot
from flowkb.connectors.drafts.databases import tables_in
from flowkb.connectors.text_values import MisfitError, from_text
from flowkb.kb.dictionary.lookup import Dictionary

MOMENT = datetime(2024, 2, 1, 8, 30, 0, 500000, tzinfo=UTC)
AWKWARD = '\ufeffé, "a"\r\n\\.\n\\N'
#: A declared type, a value in SQL, the data type that is drafted, and the value that is read.
IN_BOTH = [
    ("text", f"'{AWKWARD}'", "string", AWKWARD),
    ("text", "''", "string", ""),
    ("smallint", "-7", "integer", -7),
    ("real", "0.1", "double", 0.1),
    ("double precision", "'0.30000000000000004'", "double", 0.1 + 0.2),
    ("double precision", "'-Infinity'", "double", float("-inf")),
    ("numeric(8,3)", "1.000", "decimal(8,3)", Decimal(1)),
    ("boolean", "true", "boolean", True),
    ("date", "'2024-02-01'", "date", date(2024, 2, 1)),
    ("date", "'infinity'", "string", "infinity"),
    ("date", "'12000-01-01'", "string", "12000-01-01"),
    ("timestamp", "'2024-02-01 08:30:00.5'", "timestamp", MOMENT),
    ("timestamptz", "'2024-02-01 10:30:00.5+02'", "timestamp", MOMENT),
    ("timestamptz", "'-infinity'", "string", "-infinity"),
    ("time", "'09:30'", "string", "09:30:00"),
    ("interval", "'1 day 2 hours'", "string", "1 day 02:00:00"),
    ("json", """'{"a":  1.10}'""", "string", '{"a":  1.10}'),
    ("uuid", f"'{'a' * 32}'", "string", "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"),
    ("mood", "'glad'", "string", "glad"),
]
IN_POSTGRES = [
    ("numeric", "0.12345678901234567890", "decimal(38,20)", Decimal("0.12345678901234567890")),
    ("numeric", f"-{'9' * 38}.000", "decimal(38,0)", Decimal(f"-{'9' * 38}")),
    ("numeric", f"{'9' * 38}.5", "string", f"{'9' * 38}.5"),
    ("numeric(60,2)", "1.5", "decimal(38,2)", Decimal("1.5")),
    ("numeric(3,-2)", "1200", "decimal(38,0)", Decimal(1200)),
    ("numeric(8,2)", "'NaN'", "string", "NaN"),
    ("money", "1234.5", "decimal(38,2)", Decimal("1234.5")),
    ("price", "2.5", "decimal(6,2)", Decimal("2.5")),
    ("bytea", r"'\x00ff'", "binary", b"\0\xff"),
    ("char(3)", "'a'", "string", "a"),
    ("date", "'0044-03-15 BC'", "string", "0044-03-15 BC"),
    ("jsonb", """'{"a":  1.10}'""", "string", '{"a": 1.10}'),
    ("numeric(4,1)[]", "'{1.5,NULL}'", "string", "{1.5,NULL}"),
    ("timestamp[]", "'{2024-02-01}'", "string", '{"2024-02-01 00:00:00"}'),
    ("inet", "'10.0.0.1'", "string", "10.0.0.1"),
    ("daterange", "'[2024-02-01,)'", "string", "[2024-02-01,)"),
    ("point", "'(1,2)'", "string", "(1,2)"),
    ("bit(3)", "'101'", "string", "101"),
]
IN_DUCKDB = [
    ("hugeint", "5", "integer", 5),
    ("ubigint", str(2**64 - 1), "decimal(38,0)", Decimal(2**64 - 1)),
    ("uhugeint", f"'{2**128 - 1}'", "string", str(2**128 - 1)),
    ("blob", r"'\x00\xFF'", "binary", b"\0\xff"),
    ("timestamp_ns", "'2024-02-01 08:30:00.5'", "timestamp", MOMENT),
    ("varchar[]", "['a, b', NULL]", "string", '["a, b",null]'),
    ("struct(a int)", "{a: 1}", "string", '{"a":1}'),
]
MOOD = "CREATE TYPE mood AS ENUM ('glad');"


def table_of(cases):
    """SQL for a table with a column for each case, which has its value in one row and null in another."""
    columns = ", ".join(f"c{place} {case[0]}" for place, case in enumerate(cases))
    values = ", ".join(case[1] for case in cases)
    return f"""CREATE TABLE t ({columns}); CREATE TABLE again ({columns});
        INSERT INTO t VALUES ({values}); INSERT INTO t (c0) VALUES (NULL);"""


def drafted(connection):
    dictionary = Dictionary(current_snapshot(flowkb.open_store()).catalogue.dictionary)
    return {table.name: table for table in tables_in(connection, Path.cwd(), dictionary)}


def reading(table, name=None):
    """A program that has read the drafted table, or another with its columns."""
    program = flowkb.Program("flow.py")
    settings = {"connection": table.facts["fk:connection"], "table": name or table.name}
    program.read("rows", settings=settings, columns={column.label: column.data_type for column in table.columns})
    return program


def rows_of(table, name=None):
    program = reading(table, name)
    program.show(input="rows")
    return list(program.run())


def check_round_trip(connection, cases):
    table = drafted(connection)["t"]
    assert [column.data_type for column in table.columns] == [case[2] for case in cases]
    expected = [tuple(case[3] for case in cases), (None,) * len(cases)]
    assert rows_of(table) == expected
    for target in ("again", "new"):
        program = reading(table)
        program.write(input="rows", settings={"connection": table.facts["fk:connection"], "table": target})
        program.run()
        assert rows_of(table, target) == expected


@pytest.fixture
def in_postgres(postgres, request, monkeypatch):
    """The URL of a new database, in which this script has run."""
    monkeypatch.setenv("PGPASSWORD", "hunter2x")
    name = request.node.originalname[-50:]

    def made(script):
        with psycopg.connect(postgres, autocommit=True) as link:
            link.execute(f"CREATE DATABASE {name}")
        url = postgres.removesuffix("postgres") + name
        with psycopg.connect(url) as link:
            link.execute(script.replace("THIS_DATABASE", name))
        return url

    return made


def test_postgresql_whatever_its_settings(in_postgres):
    script = MOOD + "CREATE DOMAIN amount AS numeric(6,2); CREATE DOMAIN price AS amount;"
    script += table_of(IN_BOTH + IN_POSTGRES)
    for setting in (
        "DateStyle = 'SQL, DMY'",
        "IntervalStyle = iso_8601",
        "TimeZone = 'Asia/Tokyo'",
        "extra_float_digits = -3",
        "bytea_output = escape",
        "client_encoding = LATIN1",
    ):
        script += f"ALTER DATABASE THIS_DATABASE SET {setting};"
    check_round_trip(in_postgres(script), IN_BOTH + IN_POSTGRES)


def test_duckdb():
    with duckdb.connect("shop.db") as link:
        link.execute(MOOD + table_of(IN_BOTH + IN_DUCKDB))
    check_round_trip("shop.db", IN_BOTH + IN_DUCKDB)


def test_a_later_value_that_does_not_fit_is_named(in_postgres):
    url = in_postgres("CREATE TABLE t (n numeric, d date); INSERT INTO t VALUES (1.000, '2024-01-01')")
    table = drafted(url)["t"]
    for change, cause in [("d = 'infinity'", "'d': 'infinity' is not a date"), ("n = 0.0005", "'n': 0.0005 is not")]:
        with psycopg.connect(url) as link:
            link.execute(f"UPDATE t SET {change}")
        with pytest.raises(flowkb.RunError, match=f"The table t, row 1, column {cause}"):
            rows_of(table)


def test_a_number_with_too_many_digits_does_not_wrap_around():
    with pytest.raises(MisfitError):
        from_text(pa.array([str(2**128 + 1)]), pa.decimal128(38, 2))


ODD_NAMES = """
CREATE SCHEMA "Sales 2024"; CREATE SCHEMA "v1.2";
CREATE TABLE "Sales 2024"."Order%s" (id int PRIMARY KEY); INSERT INTO "Sales 2024"."Order%s" VALUES (1);
CREATE TABLE "Sales 2024"."a.b" ("of ""it" int REFERENCES "Sales 2024"."Order%s" (ID));
INSERT INTO "Sales 2024"."a.b" VALUES (1);
CREATE VIEW "v1.2"."select" AS SELECT 1 AS "from"; CREATE VIEW "c.d" AS SELECT 1 AS a;
"""


def check_odd_names(tables, *others):
    assert set(tables) == {"Sales 2024.Order%s", 'Sales 2024."a.b"', '"v1.2".select', '"c.d"', *others}
    assert tables["Sales 2024.Order%s"].key == ("id",)
    assert tables['Sales 2024."a.b"'].references == {'of "it': ("Sales 2024.Order%s", "id")}
    for table in tables.values():
        assert rows_of(table) == [(1,)]


def test_odd_names_and_views_in_postgresql(in_postgres):
    views = "CREATE MATERIALIZED VIEW m AS SELECT 1 a; CREATE MATERIALIZED VIEW unfilled AS SELECT 1 a WITH NO DATA"
    check_odd_names(drafted(in_postgres(ODD_NAMES + views)), "m")


def test_odd_names_and_views_in_duckdb():
    with duckdb.connect("v1.2.duckdb") as link:
        link.execute(ODD_NAMES + "CREATE TABLE gone (a int); CREATE VIEW broken AS FROM gone; DROP TABLE gone")
    check_odd_names(drafted("v1.2.duckdb"))


def test_only_what_the_login_may_read_is_drafted(in_postgres):
    url = in_postgres("""
        CREATE TABLE closed (a int); CREATE TABLE staff (id int PRIMARY KEY, name text);
        INSERT INTO staff VALUES (1, 'Li'); CREATE ROLE auditor; GRANT SELECT (name) ON staff TO auditor""")
    (table,) = drafted(f"{url}?options=-c%20role%3Dauditor").values()
    assert (table.key, rows_of(table)) == ((), [("Li",)])


def test_sqlite_with_generated_columns_views_and_mixed_values():
    with closing(sqlite3.connect("shop.db")) as link:
        link.executescript("""
            CREATE TABLE t (n INT, twice INT AS (n * 2), half AS (n / 2.0) STORED, mixed REAL, day DATE, flag BOOLEAN);
            INSERT INTO t VALUES (1, 0.5, '2024-02-01', 1), (2, 'high', 'soon', 2);
            CREATE VIEW v AS SELECT sum(twice) AS total FROM t; CREATE VIEW broken AS SELECT * FROM gone;
            CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('tea')""")
    assert {name: rows_of(table) for name, table in drafted("shop.db").items()} == {
        "t": [(1, 2, 0.5, "0.5", "2024-02-01", 1), (2, 4, 1.0, "high", "soon", 2)],
        "v": [(6,)],
        "notes": [("tea",)],
    }
    draft = flowkb.draft(flowkb.open_store(), "shop.db")
    assert "# Check: broken is not in this draft, since it cannot be read. shop.db: no such table" in draft
    assert draft.count("# Check: this column is read as text") == 2


def test_a_duckdb_file_goes_from_a_draft_to_a_table_of_totals(kb):
    with duckdb.connect("shop.duckdb") as link:
        link.execute("""
            CREATE TABLE customers (id int PRIMARY KEY, name text); INSERT INTO customers VALUES (1, 'Åsa'), (2, 'Li');
            CREATE TABLE orders (buyer int REFERENCES customers, amount decimal(6,2));
            INSERT INTO orders VALUES (1, 10), (1, 5)""")
    Path("model").mkdir()
    kb("draft shop.duckdb -o model/shop.ttl").ok()
    kb("register model/shop.ttl").ok()
    run = "run --goal customer_name,sum(amount) --sink write_table --set sink.connection=shop.duckdb --set"
    kb(run, "sink.table=totals").ok()
    assert "the data of the source orders" in kb(run, "sink.table=main.ORDERS").err
    with duckdb.connect("shop.duckdb") as link:
        assert link.sql("FROM totals").fetchall() == [("Åsa", 15)]


@pytest.mark.parametrize("kind", ["sqlite", "duckdb", "postgres"])
def test_a_foreign_key_to_a_unique_column_can_be_joined(kb, request, kind):
    script = """
        CREATE TABLE currencies (id int PRIMARY KEY, iso text UNIQUE, title text);
        CREATE TABLE payments (made_in text REFERENCES currencies (iso), paid int);
        INSERT INTO currencies VALUES (1, 'EUR', 'Euro'); INSERT INTO payments VALUES ('EUR', 1), ('EUR', 2)"""
    database = "shop.db"
    if kind == "postgres":
        database = request.getfixturevalue("in_postgres")(script)
    else:
        with closing(sqlite3.connect(database) if kind == "sqlite" else duckdb.connect(database)) as link:
            getattr(link, "executescript", link.execute)(script)
    kb("draft", database, "-o", "shop.ttl").ok()
    kb("register shop.ttl").ok()
    assert kb("run --goal my:title,sum(paid)").ok().split()[2:] == ["Euro", "3"]


def test_a_duckdb_file_that_another_process_writes_is_refused(kb, monkeypatch):
    monkeypatch.setattr("flowkb.connectors.databases.duckdb_file._LOCK_WAIT_SECONDS", 0)
    code = "import duckdb; link = duckdb.connect('shop.duckdb'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        message = kb("draft shop.duckdb").refused()
        holder.communicate(b"\n")
    assert "shop.duckdb is locked by another process" in message
    assert f"(PID {holder.pid})" in message
