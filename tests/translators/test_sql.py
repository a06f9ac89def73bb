"""A query, the flow that it becomes and the SQL that the flow becomes all give the same rows."""

import os
import re
import sqlite3
from pathlib import Path

import duckdb
import pytest

import flowkb
from benchmarks.tpch import make_tables
from benchmarks.translating import QUERIES
from tests.engines.test_expressions import OF_ALL_ROWS, OF_ONE_ROW, computing
from tests.support.engines import on_spark
from tests.support.servers import postgres_server
from tests.support.tables import ROWS, SCHEMA, SMALL, is_ordered, plain, save_tables, small_database
from tests.translators.stores import read, save, store

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
on_postgres = pytest.mark.xdist_group("postgres")


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """One database, and one folder, with the small tables and TPC-H's."""
    folder, connection = tmp_path_factory.mktemp("tables"), small_database()
    save_tables(connection, folder)
    make_tables(folder, 0.01)
    for file in (each for each in folder.iterdir() if len(each.stem) > 1):
        connection.execute(f"CREATE TABLE {file.stem} AS FROM '{file}'")
    return connection, folder


@pytest.fixture(scope="module")
def postgres(tables):
    import psycopg

    with postgres_server("secret") as url, psycopg.connect(url, autocommit=True) as server:
        server.execute(SCHEMA + ROWS)
        for name in (each.stem for each in tables[1].iterdir() if len(each.stem) > 1):
            columns = ", ".join(f"{column} {kind}" for column, kind, *_ in tables[0].sql(f"DESCRIBE {name}").fetchall())
            server.execute(f"CREATE TABLE {name} ({columns})")
            with server.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in tables[0].table(name).fetchall():
                    copy.write_row(row)
        server.execute("ANALYZE")
        yield server


def imported(sql, folder=None, **wishes):
    Path("query.sql").write_text(sql, encoding="utf-8")
    return read("query.sql", tables=folder, **wishes)


def rows(flow, ordered=False, **wishes):
    return plain(flowkb.run(store(), flow, **wishes), ordered)


EVERY_QUERY = pytest.mark.parametrize("sql", [*SMALL, *QUERIES.values()], ids=[*range(len(SMALL)), *QUERIES])


@EVERY_QUERY
def test_the_flow_and_its_export_give_the_querys_rows(tables, sql):
    (database, folder), ordered = tables, is_ordered(sql)
    expected = plain(database.sql(sql).fetchall(), ordered)
    assert expected or sql in SMALL
    save(imported(sql, folder), "flow.xlm")
    flow = read("flow.xlm")
    assert not {"EngineSpecific", "UserDefinedFunction"} & {node.optype for node in flow.nodes}
    assert rows(flow, ordered) == expected
    script = flowkb.translate(store(), flow, "sql")
    assert plain(database.sql(script).fetchall(), ordered) == expected
    assert rows(imported(script, folder), ordered, counts=False) == expected


@on_postgres
@pytest.mark.slow
def test_the_export_gives_them_on_postgresql(tables, postgres):
    for sql in (*SMALL, *QUERIES.values()):
        script = flowkb.translate(store(), imported(sql, tables[1]), "sql", dialect="postgres")
        found, expected = postgres.execute(script).fetchall(), tables[0].sql(sql).fetchall()
        assert plain(found, is_ordered(sql)) == plain(expected, is_ordered(sql)), script


@on_postgres
def test_each_function_means_the_same_on_postgresql(write, postgres):
    columns = "i bigint, z bigint, m bigint, x float8, h float8, big float8, d decimal(8,2), s text, e text, u text, n text, ni bigint, day date, at timestamp, b boolean"
    postgres.execute(f'CREATE TABLE "in" ({columns})')
    # The test's server knows the letter case of ASCII alone.
    cases = {text: value for text, value in OF_ONE_ROW.items() if not re.match(r"(UPPER\(u|LOWER|CAPITALIZE\(')", text)}
    for optype, ptype, expected, copies in (
        ("Project", "addition", cases, 1),
        ("Grouper", "aggregation", OF_ALL_ROWS, 3),
    ):
        script = flowkb.translate(store(), computing(write, optype, ptype, expected, copies), "sql", dialect="postgres")
        postgres.execute('TRUNCATE "in"')
        with postgres.cursor().copy('COPY "in" FROM STDIN (FORMAT csv, HEADER)') as copy:
            copy.write(Path("in.csv").read_text(encoding="utf-8"))
        (found,), (wanted,) = plain(postgres.execute(script).fetchall()), plain([expected.values()])
        assert {text: pair for text, *pair in zip(expected, found, wanted, strict=True) if pair[0] != pair[1]} == {}


@on_postgres
def test_postgresqls_dialect_has_its_own_meanings(tables, postgres):
    sql = r"""SELECT b / a AS whole, 7 / 2.0 AS part, s ~ 'b$' AS ends, s LIKE 'a\%%' AS escaped, x::int AS even, to_char(d, 'YYYY-MM') AS month
              FROM t WHERE a > 0 ORDER BY b DESC FETCH FIRST 4 ROWS ONLY"""
    assert rows(imported(sql, tables[1], dialect="postgres"), True) == plain(postgres.execute(sql).fetchall(), True)


@on_postgres
def test_it_gives_postgresqls_rows(tables, postgres):
    queries = (
        """SELECT extract(month FROM d) / 3, date_part('year', d) / 7, floor(a) / 3, round(a) / 3, sign(a) / 2, round(x),
               extract(year FROM d)::int / 7, extract(week FROM d), extract(second FROM timestamp '2024-01-01 10:11:12.5'),
               d - extract(dow FROM d) * interval '1 day', s::varchar(2), b::char,
               left(s, floor(a)::int), 'yes'::boolean FROM t""",
        "SELECT sum(b)::bigint / 2, sum(b)::numeric / 2, sum(CASE WHEN a > 0 THEN 1 ELSE 0 END) / 2 FROM t",
        "SELECT * FROM (SELECT b, a FROM t) l JOIN (SELECT c, a FROM u) r USING (a)",
        r"SELECT s, n, s LIKE n FROM (VALUES ('a%'), ('ab'), ('a\b')) l(s), (VALUES ('a\%'), ('a_'), ('a\\%'), ('\ab')) r(n)",
        'SELECT -b AS "B" FROM t ORDER BY b LIMIT 1',
    )
    for sql in queries:
        flow, expected = imported(sql, tables[1], dialect="postgres"), plain(postgres.execute(sql).fetchall())
        assert rows(flow) == expected, sql
        assert (
            plain(postgres.execute(flowkb.translate(store(), flow, "sql", dialect="postgres")).fetchall()) == expected
        ), sql


@pytest.mark.parametrize("spark", [pytest.param("spark", marks=on_spark)])
@pytest.mark.slow
def test_the_flow_gives_them_on_spark(tables, spark):
    """One query for each way in which a construct becomes nodes. With FLOWKB_ALL_QUERIES set, it runs them all."""
    marks = (
        "a not in (select a from u)",
        "lag(a, 1",
        "string_split",
        "generate_series",
        "except all",
        "Three offers",
        "other.l_returnflag",
        "1.5 * avg",
    )
    chosen = [
        sql
        for title, sql in (*zip(SMALL, SMALL, strict=True), *QUERIES.items())
        if os.environ.get("FLOWKB_ALL_QUERIES") or any(each in title + sql for each in marks)
    ]
    assert len(chosen) >= len(marks)
    for sql in chosen:
        found = rows(imported(sql, tables[1]), is_ordered(sql), engine=spark, counts=False)
        assert found == plain(tables[0].sql(sql).fetchall(), is_ordered(sql)), sql


def test_another_dialect_is_read_and_written_by_way_of_sqlglot(tables):
    sql = "SELECT `a`, IFNULL(s, 'none') AS s, b / a AS whole FROM t WHERE a > 1 ORDER BY b LIMIT 1, 2"
    with sqlite3.connect(":memory:") as database:
        database.executescript(SCHEMA + ROWS)
        flow, expected = imported(sql, tables[1], dialect="sqlite"), plain(database.execute(sql), True)
        assert rows(flow, True) == expected
        grouped = imported("select a, count(*) as n from t where substr(s, 1, 1) = 'a' group by a", tables[1])
        assert plain(database.execute(flowkb.translate(store(), grouped, "sql", dialect="sqlite"))) == rows(grouped)


def test_a_script_fills_tables_and_its_export_fills_the_same(kb, write, monkeypatch):
    script = """CREATE TABLE sales (id INT, amount DECIMAL(8,2) DEFAULT 1.5, note VARCHAR(20));
                INSERT INTO sales VALUES (1, 10.25, 'it''s'), (2, NULL, NULL);
                INSERT INTO sales (note, id) SELECT 'again', id + 2 FROM sales;
                CREATE TEMP TABLE large AS SELECT * FROM sales WHERE amount > 1;
                CREATE VIEW counted (n) AS SELECT count(*) FROM large;
                CREATE TABLE totals AS SELECT n, (SELECT sum(amount) FROM large) AS total FROM counted;"""
    write("load.sql", script)
    assert "DATABASE_URL" in kb("flow convert load.sql -o load.xlm").err
    kb("validate --strict load.xlm").ok()
    monkeypatch.setenv("DATABASE_URL", "sqlite:///out.db")
    kb("run load.xlm").ok()
    with sqlite3.connect("out.db") as written:
        assert written.execute("SELECT name FROM sqlite_master ORDER BY 1").fetchall() == [("sales",), ("totals",)]
        assert written.execute("SELECT * FROM totals").fetchall() == [(3, "13.25")]
    original, exported = (
        duckdb.connect().execute(script),
        duckdb.connect().execute(kb("flow convert load.xlm --to sql").ok()),
    )
    for table in ("sales", "totals"):
        assert plain(exported.table(table).fetchall()) == plain(original.table(table).fetchall())


def test_an_insert_into_a_table_that_is_there_only_adds(kb, write):
    database = small_database()
    save_tables(database, "data", "csv")
    write("add.sql", "INSERT INTO u SELECT a, b FROM t WHERE a = 5")
    database.execute(kb("flow convert add.sql --tables data --to sql").ok())
    assert database.sql("SELECT count(*), max(a) FROM u").fetchall() == [(7, 5)]


def test_a_planned_flow_of_expressions_is_written_with_a_cte_for_each_node(kb, bikes, write):
    write("more.ttl", """@prefix : <urn:test#> . :minutes a mlv:type ; fk:dataType "double" . :to_minutes a mlv:pe ;
        mlv:input [ mlv:parameter [ a <https://example.org/bikes#ride_time> ; rdfs:label "seconds" ] ] ;
        mlv:output [ mlv:parameter [ a :minutes ; rdfs:label "minutes" ; fk:expression "seconds / 60" ] ] .""")  # fmt: skip
    kb("register more.ttl").ok()
    kb("plan --goal rider,sum(minutes) --where 'minutes > 1' -o flow.xlm").ok()
    script = kb("flow convert flow.xlm --to sql").ok()
    assert [node.name for node in read("flow.xlm").nodes if not re.search(rf'\b{node.name}"? AS \(', script)] == []
    assert plain(duckdb.sql(script).fetchall()) == rows("flow.xlm") == rows(imported(script)) != []
    kb("plan --goal fare --source trips --set price.per_minute=1 -o fares.xlm").ok()
    assert (
        "node 'price' cannot be written in SQL: its PE is Python code"
        in kb("flow convert fares.xlm --to sql").refused()
    )


def test_a_function_that_is_registered_is_read_and_written(kb, write):
    write("q.sql", "CREATE TABLE t (s TEXT);\nINSERT INTO t VALUES ('abc');\nSELECT backwards(2, s) AS r FROM t")
    assert "is specific to sql" in kb("flow convert q.sql -o q.xlm").err
    write("names.ttl", """@prefix : <urn:test#> . @prefix xlm: <urn:flowkb:xlm#> . @prefix dict: <urn:flowkb:dictionary#> .
        :TAIL xlm:category dict:function ; rdfs:label "TAIL" ; xlm:arguments "string integer" ; xlm:result "string" .
        dict:duckdb xlm:mapping [ xlm:maps :TAIL ; xlm:nativeName "reverse" ; xlm:template "reverse(RIGHT($1, $2))" ] ,
                                [ xlm:maps :TAIL ; xlm:alsoCalled "backwards" ; xlm:template "backwards($2, $1)" ] .""")  # fmt: skip
    kb("register names.ttl").ok()
    assert "specific" not in kb("flow convert q.sql -o q.xlm").err
    assert kb("run q.xlm --show result --format csv").ok() == "r\ncb\n"
    assert "reverse(RIGHT(s, 2))" in kb("flow convert q.xlm --to sql").ok()
    assert "the dictionary has no TAIL for postgres" in kb("flow convert q.xlm --to sql --dialect postgres").refused()


def test_an_unknown_function_is_a_node_that_can_only_go_back(kb, write, tables):
    sql = "-- Ours\nSELECT a, my_score(b, s) + 1 AS score\nFROM t WHERE a > 1;\nSELECT a, my_product(b) AS p, approx_quantile(b, 0.5) AS q FROM t GROUP BY a, b;\n"
    write("q.sql", sql)
    notes = kb("flow convert q.sql -o q.xlm --tables", tables[1]).err
    assert "no function for my_score(b, s)" in notes
    assert "no aggregate for approx_quantile(b, 0.5)" in notes
    assert "Filter" in kb("flow draw q.xlm").ok()
    kb("validate q.xlm").ok()
    for line in ("run q.xlm", "flow convert q.xlm --to ktr", "flow convert q.xlm --to sql --dialect postgres"):
        assert "it is specific to sql" in kb(line).refused()
    kb("flow convert q.xlm -o elsewhere/q.ttl").ok()
    assert kb("flow convert elsewhere/q.ttl --to sql").ok() == sql
    write("q.xlm", Path("q.xlm").read_text().replace("<rightop>1<", "<rightop>2<"))
    assert "has changed since its import" in kb("flow convert q.xlm --to sql").refused()


def test_a_subquery_that_gives_two_rows_fails_the_run(tables):
    with pytest.raises(flowkb.RunError, match="several of its rows"):
        rows(imported("select (select c from u where u.a = t.a) as c from t", tables[1]))


def test_a_parameter_is_given_to_the_run_or_the_export(kb, write, tables):
    write("q.sql", "select b from t where a = :wanted")
    kb("flow convert q.sql -o q.xlm --tables", tables[1]).ok()
    assert kb("run q.xlm --set wanted=5 --format csv").ok() == "b\n50\n"
    assert "a = 5" in kb("flow convert q.xlm --to sql --set wanted=5").ok()


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("select a,\n  bb from t", "q.sql:2:3: there is no column 'bb'."),
        ("select a from\ntt", "q.sql:2:1: the columns of the table tt are not known."),
        ("select a from t, u", "q.sql:1:8: 'a' is in several tables. Write t.a or u.a."),
        ("select a, b from t group by a", "q.sql:1:11: 'b' is neither in GROUP BY nor inside an aggregate."),
        ("select a from t where\nsum(b) > 1", "is an aggregate"),
        ("select a from t\nwhere s > 1", "q.sql:2:7: > is given an integer and a string"),
        ("select a from t\nwhere (a > ", "q.sql:2:"),
        ("select 'open from t", "a quote or a comment is not closed"),
        ("select 1;\nupdate t set a = 1", "q.sql:2:8: UPDATE cannot be translated"),
        (
            "with recursive r as (select 1 as n union all select n + 1 from r) select * from r",
            "A recursive CTE cannot be translated",
        ),
        ("select a from t tablesample 10 percent", "SAMPLE cannot be translated"),
        ("select a from t limit 10 percent", "it must be a plain number of rows"),
        ("select sum(b) over (order by a rows 1 preceding exclude group) from t", "EXCLUDE GROUP"),
        ("select substr(s, -2) from t", "dialects differ on -2 as a place"),
        ("select [1, 2]", "ARRAY cannot be translated"),
        ("select a from t union select a, c from u", "one side has 1 columns, and another 2"),
        ("-- nothing", "this script has no query"),
        ("select " + "(" * 500 + "1" + ")" * 500, "nested too deeply"),
    ],
    ids=lambda each: each[:30],
)
def test_what_cannot_be_kept_is_refused_at_its_place(kb, write, tables, sql, message):
    write("q.sql", sql)
    assert message in kb("flow convert q.sql -o q.xlm --tables", tables[1]).refused()
    assert not Path("q.xlm").exists()
