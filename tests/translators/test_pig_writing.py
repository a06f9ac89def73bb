"""Flows written as PigLatin, and read back."""

import random
from pathlib import Path

import pytest

import flowkb
from tests.support.tables import SCHEMA, plain, save_tables, small_database
from tests.translators.stores import read, save, store

QUERIES = (Path(__file__).parent / "small.sql").read_text().splitlines()[1:]
#: Pig has no constant rows, no running aggregate and no standard deviation.
UNSAID = ("1 + 1", "values", "union select 5", "select 1.5", "as running", "variance")
SAID = [each for each in QUERIES if not any(words in each for words in UNSAID)]


@pytest.fixture
def database():
    connection = small_database()
    save_tables(connection, "tables", "csv")
    return connection


def as_pig(query):
    Path("q.sql").write_text(SCHEMA + query)
    save(read("q.sql", tables="tables"), "q.pig")
    return Path("q.pig").read_text()


@pytest.mark.parametrize("query", random.Random(1).sample(SAID, 14))
def test_a_query_gives_the_same_rows_by_way_of_pig(database, query):
    as_pig(query)
    assert plain(flowkb.run(store(), "q.pig")) == plain(database.sql(query).fetchall())


def test_an_aggregate_of_no_rows_still_has_its_row(database):
    as_pig("select count(*) as n, sum(a) as total from e")
    assert list(flowkb.run(store(), "q.pig")) == [(0, None)]


def test_names_and_texts_are_made_safe(database):
    query = r"""select a as "group", 'it''s $a; \ --' as "2 words" from t where a = 5"""
    script = as_pig(query)
    assert r"'it\'s \$a\u003B \\ --' AS x2_words" in script
    assert "a AS group_" in script
    assert "a == 5L" in script
    assert list(flowkb.run(store(), "q.pig")) == database.sql(query).fetchall()


def test_a_script_is_written_again_with_its_files_and_parameters(kb, write):
    write("in", "a\x011\nb\x012\na\x013\n")
    script = r"""r = LOAD '$folder/in' USING PigStorage('\u0001') AS (k, n:int);
        totals = FOREACH (GROUP r BY k) GENERATE group, SUM(r.n) / 3; o = ORDER totals BY $1; STORE o INTO 'out';"""
    write("s.pig", script)
    kb("flow convert s.pig -o s.xlm").ok()
    kb("flow convert s.xlm -o again.pig --set folder=.").ok()
    assert "%default folder '.'" in Path("again.pig").read_text()
    kb("run again.pig").ok()
    assert Path("out").read_text() == "b\t0\na\t1\n"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select * from 'tables/t.parquet'", "it reads parquet"),
        ("select 1 as one", "Pig has no way to write literal rows"),
        ("select stddev(b) as s from 'tables/t.csv'", "the dictionary has no STDDEV"),
    ],
)
def test_what_pig_cannot_say_is_refused(kb, write, database, query, message):
    database.execute("COPY t TO 'tables/t.parquet'")
    write("q.sql", query)
    refusal = kb("flow convert q.sql -o q.pig").refused()
    assert "cannot be written in PigLatin" in refusal
    assert message in refusal


def test_a_registered_mapping_is_used_both_ways(kb, write, registered):
    write("in", "two words\n")
    write("s.pig", "DEFINE Title com.example.Title(); r = LOAD 'in' AS (s:chararray); x = FOREACH r GENERATE Title(s);")
    assert "The dictionary has no function com.example.Title" in kb("run s.pig").refused()
    registered("""dict:pig xlm:mapping [ xlm:maps dict:CAPITALIZE ; xlm:nativeName "com.example.Title" ] ,
        [ xlm:maps dict:FileInput ; xlm:implementation "lines" ; xlm:alsoCalled "com.example.Lines" ] ,
        [ xlm:maps dict:Tokenizer ; xlm:implementation "words" ; xlm:alsoCalled "Words" ] .""")
    write("w.pig", "r = LOAD 'in' USING com.example.Lines() AS (s); x = FOREACH r GENERATE FLATTEN(Words(s));")
    assert sorted(flowkb.run(store(), "w.pig")) == [("two",), ("words",)]
    assert list(flowkb.run(store(), "s.pig")) == [("Two Words",)]
    save(read("s.pig"), "again.pig")
    assert "GENERATE com.example.Title(s)" in Path("again.pig").read_text()


def by_way_of_pig(write, content, query, **options):
    write("f.csv", content)
    flow = read(write("q.sql", query))
    save(flow, "q.pig", options=options)
    return plain(flowkb.run(store(), "q.pig"), True), plain(flowkb.run(store(), flow, options=options), True)


def typed(**columns):
    return f"read_csv('f.csv', header = true, columns = {columns})"


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ('b,x,n\nyes,"1,234.50",1 000\nN,2.5, 7\n,,\n', {"b": "boolean", "x": "double", "n": "bigint"}),
        ("x;n\n1.234,5;1.234.567\n\u22122,5;3\n", {"x": "double", "n": "bigint"}),
    ],
)
def test_cells_keep_their_values_in_any_notation(write, content, columns):
    found, expected = by_way_of_pig(write, content, f"select * from {typed(**columns)}")
    assert found == expected
    assert None not in found[0]


@pytest.mark.parametrize(("format", "cells"), [("%Y/%m/%d", "2024/02/01"), ("%d/%m/%y", "01/02/69\n1/2/68")])
def test_a_date_is_read_by_its_format(write, format, cells):
    query = f"select cast(d as varchar) from read_csv('f.csv', dateformat = '{format}', columns = {{'d': 'date'}}, header = true)"
    found, expected = by_way_of_pig(write, f"d\n{cells}\n", query)
    assert found == expected


def test_decimals_keep_their_places_and_times_their_fractions(write):
    values = (
        "cast(n * 1.5 as varchar), 0.0000000001 * n * 1e10, cast(x as varchar), cast(t + interval 1 day as varchar)"
    )
    content = "n,x,t\n100,1.5,2020-01-01 10:00:00.120\n-7,2,2020-01-01 10:00:00\n"
    source = typed(n="bigint", x="decimal(9,2)", t="timestamp")
    found, expected = by_way_of_pig(write, content, f"select {values} from {source}")
    assert found == expected
    assert (found[0][0], found[0][2:]) == ("150.0", ("1.50", "2020-01-02 10:00:00.12"))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("timestamp '2020-01-01 10:00:00.123456'", "only milliseconds"),
        ("cast(n * 0.0000001 as varchar)", "with an exponent"),
    ],
)
def test_a_value_that_pig_would_change_is_refused(write, value, message):
    with pytest.raises(flowkb.InputError, match=message):
        by_way_of_pig(write, "n\n1\n", f"select {value} as v from 'f.csv'")


def test_an_int_of_a_load_is_short_in_sql(kb, write):
    write("in", "1\n -7.9 \n1e3\nx\n1e999\n999999999999999999\n1e18\n0x1\n")
    write("s.pig", "a = LOAD 'in' AS (n:int); DUMP a;")
    script, expected = kb("flow convert s.pig --to sql").ok(), [1, -7, 1000, None, None, 10**18 - 1, None, None]
    assert max(map(len, script.splitlines())) < 350
    assert [n for (n,) in small_database().sql(script).fetchall()] == expected


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("abs(n)", "(n IS NULL ? (long)null : ABS(n))"),
        ("k % n", "(n == 0L ? (long)null : (k % n))"),
        ("k % 2", "GENERATE k % 2L AS"),
        ("starts_with(s, 'a')", "(s IS NULL ? (boolean)null : STARTSWITH(s, 'a'))"),
        ("day(d + n::int)", "(d IS NULL OR n IS NULL ? (datetime)null : AddDuration("),
        ("s LIKE '%$%'", "[$]"),
        ("replace(s, 'b', '$x')", r"'\\\$x'"),
    ],
)
def test_nulls_zeros_and_dollars_are_kept_from_where_pig_fails_on_them(write, value, written):
    write("data/t.csv", "k,n,s,d\n5,-2,a$b,2024-01-31\n5,0,c,2024-02-01\n5,,,\n")
    write("q.sql", f"SELECT {value} AS x FROM t")
    flow = read("q.sql", tables="data")
    save(flow, "q.pig")
    assert written in Path("q.pig").read_text()
    assert list(flowkb.run(store(), "q.pig")) == list(flowkb.run(store(), flow))
