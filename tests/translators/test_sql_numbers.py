"""An imported script gives its own dialect's digits, and so does its export."""

import random
from decimal import Decimal

import duckdb
import pytest

import flowkb
from tests.support.engines import batch_engines, in_order
from tests.translators.stores import store
from tests.translators.test_sql import imported, on_postgres

QUANTILES = """
WITH t AS (SELECT *, narrow * 1.5 AS product, narrow + whole AS widened,
                  sum(narrow) OVER (PARTITION BY whole) AS total FROM amounts)
SELECT g, median(narrow) AS a, median(wide) AS b, median(product) AS c, median(widened) AS d, median(whole) AS e,
       median(CAST(narrow AS decimal(18,2))) AS k, median(total) AS l,
       quantile_cont(narrow, 0.29) AS f, quantile_cont(wide, 0.9) FILTER (WHERE whole > 0) AS h,
       percentile_cont(0.57) WITHIN GROUP (ORDER BY narrow * narrow * -1) AS i, quantile_cont(-narrow, 1) AS j
FROM t GROUP BY ROLLUP (g)
"""
OTHERS = [
    "SELECT g, median(narrow) OVER (PARTITION BY g) AS m FROM amounts",
    "SELECT median(narrow) AS m, quantile_cont(narrow, 0.1) AS q FROM amounts WHERE g < 0",
    "SELECT round_even(narrow, 1) AS a, round_even(narrow * 0.5, 2) AS b, round(whole * 5, CAST(g - 3 AS int)) AS c FROM amounts",
    """SELECT strftime(day, '%Y') AS a, strftime(day, '%Y-%m') AS b, strftime(day, '%Y-%m-%d') AS c,
       strftime(day, '%d/%m/%Y %y %G') AS d FROM (SELECT DATE '0001-01-01' + CAST(n AS int) AS day
       FROM (VALUES (-4000), (-400), (-1), (0), (730000), (3652059)) v(n))""",
]


@pytest.fixture(scope="module")
def amounts(tmp_path_factory):
    """Small groups of decimals of either sign, with a few nulls."""
    chance, database, folder = random.Random(1), duckdb.connect(), tmp_path_factory.mktemp("amounts")
    database.execute("CREATE TABLE amounts (g bigint, narrow decimal(8,2), wide decimal(30,4), whole bigint)")
    rows = []
    for _ in range(200):
        narrow = chance.choice(["NULL", 1, -1, *(chance.randint(-9999, 9999) / 100 for _ in range(6))])
        rows.append(
            f"({chance.randrange(40)}, {narrow}, {chance.randint(-(10**9), 10**9) / 10**4}, {chance.randint(-3, 9)})"
        )
    database.execute(f"INSERT INTO amounts VALUES {', '.join(rows)}")
    database.execute(f"COPY amounts TO '{folder}/amounts.parquet'")
    return database, folder


@batch_engines
def test_duckdbs_quantiles_of_decimals_are_decimals(amounts, engine):
    database, folder = amounts
    found = flowkb.run(store(), imported(QUANTILES, folder), engine=engine, counts=False)
    assert in_order(found) == in_order(database.sql(QUANTILES).fetchall())


@pytest.mark.parametrize(("precision", "scale"), [(18, 2), (17, 9), (20, 2), (37, 2), (34, 30)])
def test_quantiles_of_long_decimals_have_duckdbs_last_digits(tmp_path, precision, scale):
    chance, database = random.Random(1), duckdb.connect()
    database.execute(f"CREATE TABLE long (g bigint, x decimal({precision},{scale}))")
    rows = []
    for _ in range(150):
        value = Decimal(f"{chance.randrange(1 - 10**precision, 10**precision)}e-{scale}")
        rows.append(f"({chance.randrange(40)}, '{value:f}')")
    database.execute(f"INSERT INTO long VALUES {', '.join(rows)}; COPY long TO '{tmp_path}/long.parquet'")
    sql = "SELECT g, median(x) AS m, quantile_cont(x, 0.29) AS q FROM long GROUP BY g"
    assert set(flowkb.run(store(), imported(sql, tmp_path), counts=False)) == set(database.sql(sql).fetchall())


@on_postgres
@pytest.mark.slow
def test_they_are_the_same_on_postgresql(amounts, postgres):
    import psycopg

    database, folder = amounts
    script = flowkb.translate(store(), imported(QUANTILES, folder), "sql", dialect="postgres")
    with psycopg.connect(postgres) as server, server.transaction(force_rollback=True):
        server.execute(
            "CREATE TEMPORARY TABLE amounts (g bigint, narrow numeric(8,2), wide numeric(30,4), whole bigint)"
        )
        server.cursor().executemany("INSERT INTO amounts VALUES (%s, %s, %s, %s)", database.table("amounts").fetchall())
        assert set(server.execute(script).fetchall()) == set(database.sql(QUANTILES).fetchall())


@pytest.mark.parametrize("sql", OTHERS, ids=range(len(OTHERS)))
def test_the_flow_and_its_export_give_duckdbs_digits(amounts, sql):
    database, folder = amounts
    expected = set(database.sql(sql).fetchall())
    flow = imported(sql, folder)
    assert set(map(tuple, flowkb.run(store(), flow, counts=False))) == expected
    script = flowkb.translate(store(), flow, "sql")
    assert set(database.sql(script).fetchall()) == expected
    assert set(map(tuple, flowkb.run(store(), imported(script, folder), counts=False))) == expected


def test_an_export_has_38_digits_for_the_product_of_a_computed_column(amounts):
    database, folder = amounts
    flow = imported("SELECT v * v AS square FROM (SELECT max(narrow) * 0 + 1234567890.12 AS v FROM amounts)", folder)
    assert database.sql(flowkb.translate(store(), flow, "sql")).fetchall() == [(Decimal("1234567890.12") ** 2,)]


@on_postgres
@pytest.mark.slow
def test_postgresqls_script_has_no_year_0(postgres):
    import psycopg

    sql = """SELECT extract(year FROM day) AS y, to_char(day, 'YYYY-MM') AS m, day::text AS t,
                    day::timestamp::text AS s, 'on ' || day AS a, concat(day::timestamp, '!') AS b
             FROM (SELECT DATE '0001-01-01' + n AS day FROM (VALUES (-400), (-1), (0), (3652059)) v(n)) days"""
    with psycopg.connect(postgres) as server:
        expected = set(server.execute(sql).fetchall())
    assert set(map(tuple, flowkb.run(store(), imported(sql, dialect="postgres"), counts=False))) == expected


@pytest.mark.parametrize(
    ("dialect", "texts"),
    [
        ("duckdb", {"0002-11-28 (BC)", "0001-12-31 (BC)", "0001-01-01", "10000-01-01"}),
        ("postgres", {"0002-11-28 BC", "0001-12-31 BC", "0001-01-01", "10000-01-01"}),
        ("spark", {"-0001-11-28", "0000-12-31", "0001-01-01", "+10000-01-01"}),
    ],
)
def test_a_far_date_has_the_text_that_its_dialect_gives(dialect, texts):
    sql = """SELECT CAST(day AS varchar(20)) AS t, '' || day AS joined
             FROM (SELECT DATE '0001-01-01' + n AS day FROM (VALUES (-400), (-1), (0), (3652059)) v(n)) days"""
    assert set(flowkb.run(store(), imported(sql, dialect=dialect), counts=False)) == {(text, text) for text in texts}
