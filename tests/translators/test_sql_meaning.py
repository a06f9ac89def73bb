"""Where SQL's meaning is easily lost, it is kept or the script is refused."""

import sqlite3
from pathlib import Path

import pytest

import flowkb
from tests.support.tables import plain, save_tables, small_database
from tests.translators.stores import store
from tests.translators.test_sql import imported, rows


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tables(small_database(), tmp_path_factory.mktemp("small"))


def exported(flow, dialect=None):
    return flowkb.translate(store(), flow, "sql", dialect=dialect)


REFUSED = """
mysql    | DELETE FROM t ORDER BY a LIMIT 1 | ORDER cannot be translated: ORDER BY a
duckdb   | DELETE FROM t USING (SELECT 1 WHERE false) n | USING cannot be translated
duckdb   | DELETE FROM t WHERE a = 1 | WHERE cannot be translated
spark    | TRUNCATE TABLE t PARTITION (a = 1) | PARTITION cannot be translated
spark    | INSERT OVERWRITE TABLE u PARTITION (a = 1) SELECT 1, 2 | PARTITION cannot be translated
postgres | TRUNCATE t CASCADE | TRUNCATE t CASCADE
postgres | CREATE TABLE n AS SELECT 1 AS a WITH NO DATA | WITH NO DATA cannot be translated
duckdb   | CREATE TABLE IF NOT EXISTS n AS SELECT 1 AS a | IF NOT EXISTS with a query
duckdb   | CREATE TABLE n AS SELECT 1 AS a; CREATE TABLE n AS SELECT 2 AS a | there is a table n already
duckdb   | DROP TABLE t; SELECT * FROM t | t has been dropped
duckdb   | DELETE FROM archive.t | the columns of archive.t are not known
duckdb   | SELECT 1 FROM archive.t AS o, live.t AS n | would both be read from t.parquet
duckdb   | DELETE FROM t; SELECT * FROM archive.t | archive.t may or may not be t
duckdb   | INSERT INTO main.u SELECT 1 AS a, 2 AS c; SELECT * FROM u | u may or may not be main.u
duckdb   | INSERT INTO other.main.u SELECT 1, 2 | other.main.u names a database
duckdb   | USE archive; DELETE FROM t | USE cannot be translated
duckdb   | CREATE VIEW v AS SELECT * FROM u; DELETE FROM v | rows of a view
duckdb   | CREATE VIEW v AS SELECT 1; CREATE OR REPLACE VIEW v AS SELECT * FROM v | reads itself
duckdb   | COPY u TO 'f.csv'; SELECT * FROM './f.csv' | f.csv after the COPY
duckdb   | COPY u TO 'f.csv'; SELECT * FROM read_csv('**/*.csv') | f.csv after the COPY
duckdb   | SELECT sum(b) OVER (ORDER BY a ROWS UNBOUNDED PRECEDING EXCLUDE TIES) FROM t | EXCLUDE TIES cannot
duckdb   | SELECT (SELECT sum(t.b)) FROM t | only the outer query's columns
duckdb   | SELECT * FROM read_csv('f.csv', nullstr = []) | nullstr = []
duckdb   | SELECT * FROM read_csv('f.csv', nullstr = ['NA', '-']) | A nullstr that is not one text
duckdb   | SELECT * FROM read_csv('f.csv', header = false) | A file with no header
postgres | SELECT "A", "a" FROM (SELECT 1 AS "A", 2 AS "a") n | differ only in letter case
postgres | SELECT (SELECT a FROM (SELECT 1 AS "A") i) FROM t | differ only in letter case
postgres | CREATE TABLE n ("A" int); SELECT (SELECT max(a) FROM n) FROM t | differ only in letter case
postgres | SELECT 1 FROM t "X" WHERE EXISTS (SELECT 1 FROM u x WHERE "X".a = x.a) | differ only in letter case
postgres | SELECT total / 2 FROM (SELECT sum(b) + 1 AS total FROM t) n | CAST the sum
tsql     | SELECT a FROM t WHERE s LIKE '[AB]%' | s LIKE '[AB]%'
mysql    | SELECT week(d) FROM t | week(d)
postgres | SELECT a FROM t WHERE s similar to 'a%' | translated: s similar to 'a%'
duckdb   | alter table t rename a to z | translated: alter table t rename a to z
sqlite   | insert or ignore into u select 1, 2 | This form of INSERT cannot be translated: insert or ignore into u
"""


@pytest.mark.parametrize("case", REFUSED.strip().splitlines(), ids=lambda each: each[11:60])
def test_it_is_refused_as_it_was_written(folder, case):
    dialect, sql, message = map(str.strip, case.split(" | "))
    with pytest.raises(flowkb.InputError) as refused:
        imported(sql, folder, dialect=dialect)
    assert message in refused.value.message
    assert refused.value.line == 1


@pytest.mark.parametrize(
    "sql",
    [
        """SELECT b, row_number() OVER (ORDER BY b DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING),
               rank() OVER (ORDER BY a ROWS UNBOUNDED PRECEDING), lag(b) OVER (ORDER BY b DESC ROWS 1 PRECEDING),
               sum(b) OVER (ORDER BY a GROUPS UNBOUNDED PRECEDING EXCLUDE NO OTHERS) FROM t""",
        """CREATE TEMP TABLE n AS SELECT 1 AS a; CREATE VIEW v AS SELECT count(*) AS c FROM n;
           CREATE VIEW w AS SELECT c FROM v; INSERT INTO n VALUES (2); SELECT * FROM w""",
        """SELECT CAST(TRY_CAST(n AS BIGINT) AS VARCHAR), TRY_CAST(TRY_CAST(n AS DOUBLE) * 1e9 AS BIGINT) IS NULL
           FROM (VALUES ('9007199254740993'), ('1e30'), ('9223372036854775807'), ('9223372036854775808'), ('1.5'), ('x')) v(n)""",
        r"""SELECT make_date(a + 2000, 1, 1), make_date(NULL, 1, 1), extract(dow FROM d), concat_ws(', ', s, a, b),
               regexp_replace(s || s, '(a)|B', '<\1>'), TRY_CAST('x' AS INT) FROM t""",
        "WITH w AS (FROM t LEFT JOIN u USING (a), range(2) r WHERE b > 10) FROM w",
        "SELECT * EXCLUDE (u.a) FROM t LEFT JOIN u JOIN u v ON u.a = v.a ON t.a = u.a",
        "SELECT a, p FROM t JOIN unnest(string_split(s, 'b')) AS n (piece) ON piece = 'a'",
    ],
    ids=["frames", "views", "try_cast", "functions", "from first", "nested joins", "on unnest"],
)
def test_it_gives_duckdbs_rows(folder, sql):
    assert rows(imported(sql, folder)) == plain(small_database().execute(sql).fetchall())


@pytest.mark.parametrize(
    ("dialect", "sql", "row"),
    [
        ("tsql", "SELECT '1' + '2', len('a  '), CAST('abc' AS VARCHAR(2))", ("12", 1, "ab")),
        (
            "oracle",
            "SELECT 'a' || NULL, '' IS NULL, greatest(1, NULL), replace('ab', 'a', '') FROM dual",
            ("a", True, None, "b"),
        ),
        (
            "spark",
            "SELECT cast('1.5' AS int), int('-1.9'), cast('.5' AS int), try_cast('1.5' AS int), try_cast('7' AS int)",
            (1, -1, 0, None, 7),
        ),
        ("sqlite", "SELECT length('éa'), CAST('abc' AS VARCHAR(2))", (2, "abc")),
        ("mysql", "SELECT CAST('abc' AS CHAR(2)), CAST('abc' AS CHAR)", ("ab", "abc")),
    ],
)
def test_another_dialect_has_its_documented_meaning(dialect, sql, row):
    assert rows(imported(sql, dialect=dialect)) == plain([row])


def test_the_import_says_what_it_cannot_vouch_for(kb, write, folder):
    write("q.sql", "CREATE TABLE n AS SELECT weekday(d) AS w, length(s) AS l, timestampdiff(day, d, d) AS i FROM t")
    notes = kb("flow convert q.sql -o q.xlm --dialect mysql --tables", folder).err
    for words in ("for weekday(d)", "for length(s)", "for timestampdiff(day, d, d)", "not tested"):
        assert words in " ".join(notes.split())


def test_trinos_whole_months_are_not_taken_for_duckdbs(folder):
    flow = imported("SELECT date_diff('day', d, d) AS n, date_diff('month', d, d) AS m FROM t", folder, dialect="trino")
    assert [node.optype for node in flow.nodes].count("EngineSpecific") == 1


def test_a_table_that_is_dropped_and_made_again_has_only_its_new_rows(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "sqlite:///out.db")
    flow = imported("DROP TABLE IF EXISTS n; CREATE TABLE IF NOT EXISTS n (a INT); INSERT INTO n VALUES (1)")
    database = small_database()
    for _ in range(2):
        flowkb.run(store(), flow)
        database.execute(exported(flow))
    with sqlite3.connect("out.db") as written:
        assert written.execute("SELECT * FROM n").fetchall() == database.table("n").fetchall() == [(1,)]


def test_two_files_of_one_name_are_two_tables(write):
    for name in "ab":
        Path(name).mkdir()
        write(f"{name}/data.csv", "n\n1\n")
    script = exported(
        imported("FROM 'a/data.csv' UNION ALL FROM 'b/data.csv' UNION ALL FROM './a/data.csv'"), "postgres"
    )
    assert "data_2 stands for the file b/data.csv" in script
    assert "table data_3" not in script


@pytest.mark.parametrize("value", ["d - d", "x % 2", "round(x, -2)", "s LIKE 'a%'", "year(d)", "d + INTERVAL 1 DAY"])
def test_what_sqlite_would_mean_otherwise_is_not_exported(folder, value):
    with pytest.raises(flowkb.InputError, match="means the same in every database"):
        exported(imported(f"SELECT {value} AS v FROM t", folder), "sqlite")


def test_a_subquery_in_a_subquery_may_read_the_outer_table(write):
    write("days.csv", "d,wk\n1,1\n2,1\n3,2\n")
    same_week = "SELECT d FROM days WHERE wk = (SELECT wk FROM days WHERE d = 1)"
    assert rows(imported(f"SELECT d FROM days WHERE d IN ({same_week})", ".")) == plain([(1,), (2,)])
    assert rows(imported(f"SELECT d FROM days WHERE d NOT IN ({same_week})", ".")) == plain([(3,)])


def test_a_date_needs_no_leading_zeros():
    query = (
        "SELECT CAST('2024-3-01' AS DATE) AS d, TIMESTAMP '2024-3-1 9:05:00.5' AS t WHERE DATE '2024-3-2' > '2024-3-1'"
    )
    assert rows(imported(query)) == plain(small_database().sql(query).fetchall())


@pytest.mark.parametrize(("table", "last_price"), [("places", None), ("'places.csv'", "NULL")])
def test_a_file_is_typed_by_all_its_rows(write, table, last_price):
    write("places.csv", "n,area,price\n" + "1,12345,7\n" * 21_000 + "2.5,02134,NULL\n")
    assert rows(imported(f"SELECT * FROM {table} WHERE n > 1", ".")) == plain([(2.5, "02134", last_price)])
