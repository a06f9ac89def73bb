"""Values on which Pig's functions and a flow's differ: negative zero, halves, long numbers and rare characters.

No Pig is run here. Each test of the export names the text that makes up for the difference, and reads the script back.
"""

import math
from pathlib import Path

import pytest

import flowkb
from tests.support.tables import plain
from tests.translators.stores import read, save, store

COLUMNS = {"x": "double", "m": "decimal(24,2)", "n": "bigint", "b": "boolean", "s": "varchar", "t": "timestamp"}
ROWS = """x,m,n,b,s,t
-0.0,-2.55,9000000000000000001,true,\U0001f600 Straße ,2020-01-01T23:30:00-02:00
0.0,1234567890123456789012.45,9000000000000000001,false,\t\u0394\u03a3\t,2020-01-01 10:00:00
1.005,0.5,-15,true,3D,
,,,,,
"""


def exported(write, query):
    """The query as a script, which must give the query's rows when it is read back."""
    write("t.csv", ROWS)
    flow = read(write("q.sql", f"WITH t AS (FROM read_csv('t.csv', header = true, columns = {COLUMNS})) {query}"))
    save(flow, "q.pig")
    assert plain(flowkb.run(store(), "q.pig")) == plain(flowkb.run(store(), flow))
    return Path("q.pig").read_text()


@pytest.mark.parametrize(
    "written",
    [
        {"1 / x": "/ (x + 0.0)", "x < 0": "(x + 0.0) < 0.0", "x > 2": "(x > 2.0", "sqrt(x)": "x + 0.0 < 0.0"},
        {"round(x, 2)": "ROUND_TO(x * 100.0, 0, 4)", "round(x)": "(ABS(x) < 1e16 ? ROUND_TO(x, 0, 4) : x)"},
        {"round(m, 1)": "(biginteger)((m * 10BD)", "floor(m)": "(biginteger)m - (", "ceil(m)": "(biginteger)m + ("},
        {"round(n, 1) AS same": "n AS same", "round(n, -1)": "* 10BD)"},
        {"length(s)": "SIZE(REPLACE(s, '(?s).', 'x'))", "substring(s, 2, 3)": "'(?s).{0,1}(.{0,3})'"},
        {"right(s, 2)": "CONCAT('(?s).{0,'", "strpos(s, 'S')": "SUBSTRING(s, 0, INDEXOF(s, 'S', 0))"},
        {"trim(s)": r"LTRIM(REPLACE(s, ' +\\z', ''))", "upper(s)": r"'\u00DF'", "lower(s)": r"'\u03A3'"},
        {"regexp_full_match(s, '\\t.*')": r"MATCHES '(?:\\t.*)'", "b > (n > 0)": "(b ? 1L : 0L)"},
        {"hour(t)": "ToDate(ToMilliSeconds(", "b::varchar": "(b ? 'true' : 'false')"},
        {"(' ' || x::varchar)::decimal(9,2)": "(bigdecimal)(biginteger)(", "x::decimal(9,2)": "ROUND_TO(x, 2, 4)"},
    ],
    ids=lambda written: next(iter(written)),
)
def test_a_call_is_written_so_that_pig_gives_the_flows_value(write, written):
    script = exported(write, f"SELECT {', '.join(written)} FROM t")
    assert [text for text in written.values() if text not in script] == []


@pytest.mark.parametrize(
    ("query", "written"),
    [
        ("SELECT x, m, count(*) FROM t GROUP BY x, m", ["x + 0.0 AS x", "m + 0.00BD AS m"]),
        ("SELECT DISTINCT x FROM t", ["x + 0.0 AS x"]),
        ("SELECT t.s, u.b FROM t JOIN t AS u ON t.x = u.x", ["x + 0.0 AS x"]),
        (
            "SELECT avg(n), max(b), min(b), count(DISTINCT x) FROM t",
            ["(bigdecimal)n AS n_value", "(b ? 1L : 0L) AS b_value", "x + 0.0 AS x_value"],
        ),
    ],
)
def test_keys_and_aggregated_values_are_prepared_for_pig(write, query, written):
    script = exported(write, query)
    assert [text for text in written if text not in script] == []


def test_a_script_rounds_trims_and_capitalises_as_java_does(write):
    write("in", "1.005|2.675|0.125|\t Straße\x01\n")
    script = """r = LOAD 'in' USING PigStorage('|') AS (x:double, y:double, z:double, s:chararray);
        v = FOREACH r GENERATE ROUND_TO(x, 2, 4), ROUND_TO(-x, 2, 4), ROUND_TO(y, 2), ROUND_TO(z, 2), ROUND_TO(y, 1),
        UPPER(TRIM(s)); DUMP v;"""
    assert list(flowkb.run(store(), write("s.pig", script))) == [(1.01, -1.01, 2.68, 0.12, 2.7, "STRASSE")]


def test_a_script_counts_only_whole_units_between_two_times(write):
    write("in", "2020-01-02T10:00:00.100\t2020-01-01T10:00:00.9\n")
    script = """r = LOAD 'in' AS (a:datetime, b:datetime);
        v = FOREACH r GENERATE SecondsBetween(a, b), HoursBetween(b, a), DaysBetween(a, b); DUMP v;"""
    assert list(flowkb.run(store(), write("s.pig", script))) == [(86399, -23, 0)]


def test_a_script_gives_javas_value_out_of_a_functions_range(write):
    write("in", "-2\t0\n")
    script = """r = LOAD 'in' AS (x:double, z:double);
        v = FOREACH r GENERATE SQRT(x), LOG(x), LOG(z), LOG10(z), ASIN(x), ROUND(SQRT(x)); DUMP v;"""
    save(read(write("s.pig", script)), "s.sql")
    for file in ("s.pig", "s.sql"):
        (row,) = flowkb.run(store(), file)
        assert list(map(str, row)) == ["nan", "nan", "-inf", "-inf", "nan", "0"]


def test_piggybanks_power_and_angle_are_javas_and_null_for_a_null(write):
    write("in", "0\t0\n0\t-1\n-8\t0.5\n\t0\n1\t\n")
    package = "org.apache.pig.piggybank.evaluation.math"
    script = f"""r = LOAD 'in' AS (x:double, y:double);
        v = FOREACH r GENERATE {package}.POW(x, y), {package}.ATAN2(x, y); DUMP v;"""
    found = [tuple(map(str, row)) for row in flowkb.run(store(), write("s.pig", script))]
    nulls = ("None", "None")
    assert found == [("1.0", "0.0"), ("inf", str(math.pi)), ("nan", str(math.atan2(-8, 0.5))), nulls, nulls]
    assert f"{package}.POW(x, x)" in exported(write, "SELECT power(x, x), atan2(x, 1) FROM t")


def test_a_scalar_of_several_rows_fails_the_statements_that_are_run(write):
    write("in", "1\n2\n")
    script = """r = LOAD 'in' AS (n:int); s = FILTER r BY n >= $least; v = FOREACH r GENERATE n + s.n;
        everything = FILTER r BY n > 0; unused = FOREACH r GENERATE everything.n; DUMP v;"""
    write("s.pig", "%default least 2\n" + script)
    assert sorted(flowkb.run(store(), "s.pig")) == [(3,), (4,)]
    with pytest.raises(flowkb.RunError, match="several of its rows have __scalar='s'"):
        flowkb.run(store(), write("s.pig", "%default least 1\n" + script))
