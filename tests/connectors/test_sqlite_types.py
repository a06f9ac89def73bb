"""A column of SQLite gets the data type that SQLite's affinity rules and its values give it."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import flowkb
from flowkb.api.store import current_snapshot
from flowkb.connectors.arrow_types import schema_of
from flowkb.connectors.databases.connection import read_table
from flowkb.connectors.databases.sqlite_affinity import affinity_of
from flowkb.connectors.drafts.databases import tables_in
from flowkb.kb.dictionary.lookup import Dictionary

DECLARED = {
    "integer": ["INT", "mediumint", "MEDIUMINT(8)", "UNSIGNED BIG INT", "INT UNSIGNED", "INT8", "CHARINT", "FLOATING POINT"],
    "string": ["TEXT", "VARYING CHARACTER(255)", "NCHAR(55)", "CLOB", "LONGTEXT", "STRING", "UUID", "ANY", ""],
    "binary": ["BLOB", "MEDIUMBLOB"],
    "double": ["REAL", "DOUBLE PRECISION", "DOUBLE UNSIGNED", "FLOAT(7,2)", "NUMERIC", "MONEY"],
    "decimal(10,5)": ["DECIMAL(10,5)"],
    "boolean": ["BOOLEAN"],
    "date": ["DATE"],
    "timestamp": ["DATETIME", "TIMESTAMP WITH TIME ZONE"],
}  # fmt: skip


def drafted(script):
    """The data type of each column, by table."""
    with closing(sqlite3.connect("shop.db")) as link:
        link.executescript(script)
    dictionary = Dictionary(current_snapshot(flowkb.open_store()).catalogue.dictionary)
    tables = tables_in("sqlite:///shop.db", Path.cwd(), dictionary)
    return {table.name: [column.data_type for column in table.columns] for table in tables}


def test_the_affinity_is_the_one_that_sqlite_casts_by():
    by_casts = {
        ("integer", "integer"): "INTEGER",
        ("text", "text"): "TEXT",
        ("blob", "blob"): "BLOB",
        ("real", "real"): "REAL",
        ("integer", "real"): "NUMERIC",
    }
    with closing(sqlite3.connect(":memory:")) as link:
        for names in DECLARED.values():
            for name in filter(None, names):
                casts = link.execute(f"SELECT typeof(CAST('1' AS {name})), typeof(CAST('1.5' AS {name}))").fetchone()
                assert affinity_of(name) == by_casts[casts], name


def test_an_empty_column_has_the_type_that_it_declares():
    script, expected = "", {}
    for data_type, names in DECLARED.items():
        for name in names:
            script += f'CREATE TABLE "of {name}" (a {name});'
            expected[f"of {name}"] = [data_type]
    assert drafted(script) == expected


@pytest.mark.parametrize(
    ("declared", "values", "data_type"),
    [
        ("MEDIUMINT", "(5), (10), ('')", "integer"),
        ("", "(5), (10), (NULL)", "integer"),
        ("", "(5), (10.5)", "double"),
        ("", "('05'), ('10')", "string"),
        ("", "(5), ('ten')", "string"),
        ("", "(x'00ff')", "binary"),
        ("BLOB", "(5), (10)", "integer"),
        ("FLOATING POINT", "(5), (10.5)", "double"),
        ("POINT", "('1 2')", "string"),
        ("TIME", "('09:30')", "string"),
        ("JSON", "('{}'), ('5')", "string"),
        ("YEAR", "(1999), (2024)", "double"),
        ("NUMERIC", "(9007199254740993)", "integer"),
        ("DATETIME", "(1700000000)", "integer"),
        ("DATETIME", "('2024-01-31 09:00:00')", "timestamp"),
        ("BOOLEAN", "(0), (1)", "boolean"),
        ("DECIMAL(8,2)", "(0.1 + 0.2), (5)", "decimal(8,2)"),
        ("DECIMAL(8,2)", "(0.125)", "double"),
        ("DATE", "('2024-01-31 09:00:00')", "timestamp"),
        ("TEXT", "(5), (10)", "string"),
    ],
)
def test_the_values_decide_what_the_declaration_leaves_open(declared, values, data_type):
    assert drafted(f"CREATE TABLE t (a {declared}); INSERT INTO t VALUES {values}") == {"t": [data_type]}
    assert list(read_table(str(Path("shop.db").resolve()), "t", schema_of({"a": data_type})))


def test_the_expressions_of_a_view_have_the_types_of_their_values():
    script = "CREATE TABLE t (a INT); INSERT INTO t VALUES (5); CREATE VIEW v AS SELECT sum(a) s, avg(a) m FROM t"
    assert drafted(script)["v"] == ["integer", "double"]


def test_a_script_for_sqlite_may_declare_any_type(kb, write):
    write("most.sql", "CREATE TEMP TABLE t (a MEDIUMINT); INSERT INTO t VALUES (5), (10); SELECT max(a) AS most FROM t")
    assert kb("run most.sql --dialect sqlite").ok().split()[-1] == "10"
