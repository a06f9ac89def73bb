"""A user's text stays text in each export, and survives the way back."""

import csv
import sqlite3
from pathlib import Path

import duckdb
import pytest
import sqlglot

import flowkb
from flowkb.kb.xlm.conventions import quote_value, quoted
from tests.support.kettle import grid, step, transformation
from tests.translators.stores import read, save, store

NAME = "=1+1 it's \"a\\b\\\" <script>&amp;]]> '; -- */ $0 $a :p 😀"
TEXT = f"{NAME}\n${{x}} %%x%% $[41] \\1"


def exported(flow, dialect=None):
    return flowkb.translate(store(), flow, "sql", dialect=dialect, on_note=print)


@pytest.mark.parametrize("format", ["xlm", "sql", "pig", "ktr", "kjb"])
def test_names_and_texts_come_back_as_they_were(write, format):
    file = NAME.replace("\\", "").replace("*/", "") + ".csv"
    with Path(file).open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([["s"], ["xay"], [NAME]])
    name, text, columns = quoted(NAME), quote_value(TEXT), [NAME, "select", "__value", "kb_value"]
    query = f"""with {name} as (select s as {name} from {quote_value(file)} where s <> {quote_value(NAME)})
        select {name}, {text} as "select", replace({name}, 'a', {text}) as __value, 'k' as kb_value from {name}"""
    save(read(write("q.sql", query)), f"back.{format}")
    table = flowkb.run(store(), f"back.{format}").table
    expected = [("xay", TEXT, f"x{TEXT}y", "k")]
    assert [tuple(row.values()) for row in table.to_pylist()] == expected
    assert table.column_names == columns or format == "pig"
    if format == "sql":
        assert duckdb.connect().sql(Path("back.sql").read_text()).fetchall() == expected


@pytest.mark.parametrize("table", ["Order", "nothing", NAME])
def test_a_table_and_its_columns_may_have_any_names(write, monkeypatch, table):
    names = ", ".join(map(quoted, ("nothing", "Index", "add", NAME)))
    schema = f"create table {quoted(table)} ({names.replace(', ', ' text, ')} text);"
    flow = read(write("q.sql", f"{schema} select {names} from {quoted(table)} where \"add\" = 'c'"))
    monkeypatch.setenv("DATABASE_URL", "sqlite:///my.db")
    with sqlite3.connect("my.db") as database:
        database.executescript(f"{schema} insert into {quoted(table)} values ('a', 'b', 'c', 'd')")
        save(flow, "q.ktr")
        assert (
            database.execute(exported(flow, "sqlite")).fetchall() == list(flowkb.run(store(), "q.ktr")) == [(*"abcd",)]
        )


@pytest.mark.parametrize(
    ("dialect", "name"), [("oracle", '"LEVEL"'), ("mysql", "`level`"), ("tsql", "[level]"), ("spark", "`level`")]
)
def test_a_name_is_quoted_as_its_dialect_would_fold_it(write, dialect, name):
    script = exported(
        read(write("q.sql", f"create table t (level text); select level, {quote_value(TEXT)} from t")), dialect
    )
    assert name in script
    assert TEXT in [each.name for each in sqlglot.parse_one(script, dialect).find_all(sqlglot.exp.Literal)]


@pytest.mark.parametrize(
    ("query", "format", "message"),
    [
        (r"copy t to 'a\b.csv'", "ktr", "the backslash in its path"),
        ("copy t to '%%x%%.csv'", "ktr", "for a variable"),
        ("copy t to '{a}.csv'", "pig", "the { in its path"),
        ("select s from t where s = '${x}'", "ktr", "for a variable"),
        ("select string_agg(s, '$[41]') from t", "ktr", "for a variable"),
        ('create table "a.b" as from t', "xlm", "the name of a schema"),
    ],
)
def test_text_that_would_be_taken_for_something_else_is_refused(write, query, format, message):
    write("data/t.csv", "s\na\n")
    with pytest.raises(flowkb.InputError, match=message):
        save(read(write("q.sql", query), tables="data"), f"back.{format}")


@pytest.mark.parametrize("name", ["", "total "])
def test_a_step_that_names_a_field_as_no_flow_can_is_engine_specific(name):
    flow = read(transformation(grid("in", "s", "a"), step("c", "Constant", fields={"field": {"name": name}})))
    assert "'c' is specific to pdi" in flow.notes[0]
    assert flowkb.validate(store(), flow).conforms
