"""Steps inside PostgreSQL give what flowkb's reader and DuckDB would, or are refused."""

from dataclasses import replace

import psycopg
import pytest

import flowkb
from tests.support.engines import ran, rows
from tests.support.flows import flow, node


@pytest.fixture
def table(postgres):
    def made(name, query, schema):
        with psycopg.connect(postgres, autocommit=True) as link:
            link.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} AS {query}; ANALYZE {name}")
        return node(name, "TableInput", schema, table=name, connection=postgres)

    return made


@pytest.mark.parametrize("operand", ["$1", "TRIM($1)"])
def test_a_cast_sees_only_the_rows_that_a_join_has_kept(table, operand):
    made = flow(
        table("cells", "SELECT * FROM (VALUES (1, '5'), (2, 'five')) t(k, cell)", "k:integer cell"),
        table("numeric_cells", "SELECT 1 AS n", "n:integer"),
        node(
            "j", "Join", ["k:integer cell", "n:integer"], "cell", "join_cond: k = n", origins=("cells", "numeric_cells")
        ),
        node("large", "Filter", "cell", None, f"filter_cond: $$ CAST({operand} AS integer)>3|cell"),
    )
    assert rows(made, "postgres") == [("5",)]


@pytest.mark.parametrize(
    ("fits", "misfits", "data_type"),
    [
        ("2.0", "2.5", "integer"),
        ("2::float8", "2.5::float8", "integer"),
        ("2.500", "2.005", "decimal(8,2)"),
        ("' 2.5 '::text", "'2.005'::text", "decimal(8,2)"),
        ("''::text", "'2.5'::text", "integer"),
        ("timestamp '2024-01-31'", "timestamp '2024-01-31 09:00'", "date"),
        ("'2024-01-31'::text", "'01/02/2024'::text", "date"),
        ("'2024-01-31 09:00+02'::text", "'01/02/2024 09:00'::text", "timestamp"),
        ("1::bigint", "2", "boolean"),
    ],
)
def test_a_column_of_another_type_is_converted_only_if_nothing_is_lost(table, fits, misfits, data_type):
    made = flow(table("one", f"SELECT {fits} AS a", f"a:{data_type}"))
    assert rows(made, "postgres") == rows(made, "duckdb")
    with pytest.raises(flowkb.RunError, match="PostgreSQL: "):
        ran(flow(table("one", f"SELECT {misfits} AS a", f"a:{data_type}")), "postgres")


def test_a_name_that_would_be_cut_short_is_refused(table, postgres):
    source, long = table("one", "SELECT 1 AS a", "a:integer"), "é" * 32
    renaming = flow(source, node("r", "Rename", "a:integer", f"{long}:integer", f"rename: {long} := a"))
    writing = flow(source, node("out", "TableOutput", "a:integer", table=long, connection=postgres))
    for made, engine in ((renaming, "postgres"), (writing, "duckdb")):
        with pytest.raises(flowkb.InputError, match="PostgreSQL keeps only 63 bytes"):
            ran(made, engine)
    with pytest.raises(flowkb.InputError, match="it would truncate the name"):
        flowkb.place(flowkb.open_store(), renaming, pins={"r": "postgres"})


def test_a_full_join_on_more_than_equality_is_not_placed_there(table):
    sides = table("one", "SELECT 1 AS a", "a:integer"), table("two", "SELECT 2 AS b", "b:integer")
    join = node(
        "j",
        "FullOuterJoin",
        ["a:integer", "b:integer"],
        "a:integer b:integer",
        "join_cond: a < b",
        origins=("one", "two"),
    )
    with pytest.raises(flowkb.InputError, match="a full join only on equal attributes"):
        flowkb.place(flowkb.open_store(), flow(*sides, join), pins={"j": "postgres"})
    with pytest.raises(flowkb.RunError, match="FULL JOIN is only supported"):
        ran(flow(*sides, join), "postgres")


@pytest.mark.parametrize("text", ["a\\", "'; --", "%s :p $1", 'a"\nb'])
def test_names_and_values_stay_text(postgres, table, monkeypatch, text):
    monkeypatch.setenv("TEXT", text)
    name, value = '"' + text.replace('"', '""') + '"', "'" + text.replace("'", "''") + "'"
    source = table("one", f"SELECT {value}::text AS {name}", "a")
    kept = node(text, "Filter", "a", None, f"filter_cond: {name} = {value}", f"filter_cond: {name} = :p")
    named = tuple(replace(each, attributes=(replace(each.attributes[0], name=text),)) for each in source.inputs)
    made = flow(replace(source, inputs=named), replace(kept, inputs=named, outputs=named))
    assert rows(made, "postgres", options={"p": "${TEXT}"}) == [(text,)]
