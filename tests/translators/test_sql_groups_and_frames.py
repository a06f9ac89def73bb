"""Grouping sets and window frames give the rows of SQL, on every engine."""

import random
from pathlib import Path

import pytest

import flowkb
from tests.support.engines import on_spark
from tests.support.tables import ROWS, SCHEMA, plain, save_tables, small_database
from tests.translators.stores import read, save, store
from tests.translators.test_sql import imported, rows

#: In `t`, the keys a and s have nulls of their own. The table `e` is empty.
GROUPINGS = [
    "select a, s, grouping(a, s) as g, sum(b) as n, count(*) as c, sum(distinct a) as o from t group by rollup (a, s)",
    "select a, s, grouping(s) as g, avg(p) as m, count(distinct x) as c from t group by cube (a, s) having a is null",
    "select * from (select a, count(*) as c from t group by rollup (a)) as r where a = 2 or a is null",
    "select c from (select a, s, count(*) as c from t group by rollup (a, s)) as r where a > 1",
    "select a, count(*) as c, sum(f) as n from e group by grouping sets ((a), (), ())",
    "select a from t group by a, grouping sets (a, (a, s), rollup ((s, b), d))",
    "select a % 2 as odd, a, grouping(a % 2) as g, sum(a) as n from t group by grouping sets ((a % 2), (a))",
    """select s, rank() over (partition by grouping(s) order by sum(b) desc nulls last) as r, sum(sum(b)) over w as n
       from t group by rollup (1) window w as (partition by grouping(s))""",
    "select b, (select max(c) from (select count(*) as c from u where u.a = t.a group by rollup (u.c)) as r) as m from t",
    "select a, grouping(a) as g, count(*) as c from t group by a",
    "select a > 1 as big, s is null as blank, count(*) as c from t group by grouping sets (a > 1, cube (s is null))",
    "select a, sum(count(distinct s)) over () as n from t group by rollup (a)",
]
FRAMES = [
    """select b, sum(a) over w as n, avg(p) over w as m, count(*) over w as c, min(s) over w as least,
       first_value(s) over w as f, last_value(a) over w as l, nth_value(x, 2) over w as o, rank() over w as r
       from t window w as (order by b rows between 2 preceding and 1 following)""",
    """select b, count(*) over (order by a desc nulls first range between 1 preceding and 1 following) as near,
       sum(b) over (order by p range between 0.755 preceding and current row) as exact,
       sum(b) over (order by x range between 1 following and unbounded following) as rough,
       sum(b) over (order by a groups between 2 preceding and 1 preceding) as ties from t""",
    """select b, sum(b) over (order by d range interval '29 days' preceding) as days,
       count(*) over (order by d desc nulls last range between interval '1 month' preceding and interval '1 year' following) as months,
       count(*) over (order by d::timestamp range between current row and interval '696 hours' following) as hours from t""",
    """select b, ntile(4) over w as part, percent_rank() over (order by a) as p, cume_dist() over (order by a) as c,
       last_value(b) over (w rows between unbounded preceding and unbounded following) as l from t window w as (order by b)""",
    "select * from (select b, sum(b) over (order by b rows 1 preceding) as n from t) as w where b > 20",
]
#: DuckDB lacks these, or departs from the standard.
ONLY_IN_POSTGRES = [
    "select 1 as k, count(*) + 1 as c from t group by rollup (k)",
    "select 1 as one from t group by grouping sets ((), ())",
    "select a, s from t group by distinct rollup (a, s), rollup (a)",
    "select b, sum(b) over (order by d range between '1 month' preceding and '2 days'::interval following) as n from t",
]
ONLY_IN_DUCKDB = """select b, last_value(p ignore nulls) over (order by b) as down, sum(b) over (order by d range 29 preceding) as n,
    first_value(d ignore nulls) over (order by b rows between current row and unbounded following) as up,
    count(*) over (order by d range interval (4) week preceding) as c from t"""
#: PostgreSQL and Spark lack these in a window, so a flow has other nodes for them.
WRITTEN_OUT = """select b, count(distinct a) over (partition by s) as c, sum(distinct a) over (order by a) as n,
    count(distinct s) filter (where b > 10) over () as f, median(b) over (partition by a) as m,
    arg_max(s, b) over (order by b rows between unbounded preceding and unbounded following) as top,
    first_value(s respect nulls) over (partition by a order by b) as earliest,
    (select max(c) from (select count(distinct c) over () as c from u where u.a = t.a) as r) as each_row from t"""
#: Many of these quotients have a 5 in the third place, and are stored as a little more or a little less.
ROUNDING = """select round(n / 200, 2) as two, round(n * 1000 / 3, -5) as large, round(n / 2000, cast(n % 4 as int)) as any
    from generate_series(-400, 400) as numbers(n)"""
QUERIES = [*GROUPINGS, *FRAMES]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tables(small_database(), tmp_path_factory.mktemp("small"))


def expected(sql):
    return plain(small_database().sql(sql).fetchall())


def random_frames(seed, count):
    """A query with so many windows, each with another frame."""
    chance = random.Random(seed)
    bounds = ["unbounded preceding", "3 preceding", "1 preceding", "current row", "1 following", "2 following"]
    bounds.append("unbounded following")
    windows = []
    for number in range(count):
        start = chance.randrange(len(bounds) - 1)
        end = chance.randrange(max(start, 1), len(bounds))
        kind = chance.choice(["rows", "range", "range", "groups"])
        key = "b" if kind == "rows" else chance.choice("apx")
        order = f"{key} {chance.choice(['asc', 'desc'])} nulls {chance.choice(['first', 'last'])}"
        function = chance.choice(["sum(b)", "count(*)", "max(p)"])
        windows.append(
            f"{function} over (order by {order} {kind} between {bounds[start]} and {bounds[end]}) as w{number}"
        )
    return f"select b, {', '.join(windows)} from t"


@pytest.mark.parametrize("sql", [*QUERIES, ONLY_IN_DUCKDB, WRITTEN_OUT], ids=range(len(QUERIES) + 2))
def test_the_flow_its_rewrite_and_its_export_give_the_querys_rows(folder, sql):
    save(imported(sql, folder), "flow.xlm")
    flow = read("flow.xlm")
    assert rows(flow) == expected(sql)
    assert rows(flowkb.push_down(store(), flow)) == expected(sql)
    script = flowkb.translate(store(), flow, "sql")
    assert expected(script) == expected(sql)
    assert rows(imported(script, folder), counts=False) == expected(sql)


@pytest.mark.slow
@pytest.mark.xdist_group("postgres")
def test_postgresql_gives_the_same_rows(folder, postgres):
    import psycopg

    with psycopg.connect(postgres) as server:
        server.execute(f"CREATE SCHEMA frames; SET search_path = frames; {SCHEMA} {ROWS}")
        for sql in (*QUERIES, *ONLY_IN_POSTGRES, random_frames(1, 60)):
            flow = imported(sql, folder, dialect="postgres")
            wanted = plain(server.execute(sql).fetchall())
            assert rows(flow) == wanted, sql
            script = flowkb.translate(store(), flow, "sql", dialect="postgres")
            assert plain(server.execute(script).fetchall()) == wanted, sql
        for sql in (WRITTEN_OUT, ROUNDING):
            script = flowkb.translate(store(), imported(sql, folder), "sql", dialect="postgres")
            assert plain(server.execute(script).fetchall()) == expected(sql), sql
        server.rollback()


@pytest.mark.slow
@pytest.mark.parametrize("engine", [pytest.param("spark", marks=on_spark)])
def test_spark_gives_the_same_rows(folder, engine):
    for sql in (GROUPINGS[0], GROUPINGS[4], *FRAMES[:4], WRITTEN_OUT, ROUNDING, random_frames(2, 30)):
        assert rows(imported(sql, folder), engine=engine, counts=False) == expected(sql), sql


@pytest.mark.parametrize(
    ("dialect", "sql", "standard"),
    [
        (
            "postgres",
            "percentile_cont(0.25) within group (order by b) over (partition by a) from t",
            "quantile_cont(b, 0.25) over (partition by a) from t",
        ),
        (
            "mysql",
            "a, s, grouping(a) from t group by a, s with rollup",
            "a, s, grouping(a) from t group by rollup (a, s)",
        ),
        ("spark", "a, grouping_id() from t group by a, s with cube", "a, grouping(a, s) from t group by cube (a, s)"),
        (
            "spark",
            "a, grouping_id() from t group by a, s grouping sets (s, a)",
            "a, grouping(a, s) from t group by grouping sets (s, a)",
        ),
        ("spark", "`n ` from (select cast('2024-1-31' as date) as `n `)", "date '2024-01-31'"),
    ],
)
def test_another_dialects_form_means_the_standard_one(folder, dialect, sql, standard):
    assert rows(imported(f"select {sql}", folder, dialect=dialect)) == expected(f"select {standard}")


REFUSED = """
grouping(b) from t group by rollup (a) | GROUPING takes keys of GROUP BY, and b is not one
1 from t group by cube (a, b, s, x, p, d, a + 1, a + 2, a + 3) | over 256 grouping sets
sum(b) over (order by a rows between 1 following and 1 preceding) from t | ends before it starts
sum(b) over (order by a, b range 1 preceding) from t | needs exactly one sort key
sum(b) over (order by s range 1 preceding) from t | cannot measure a string
sum(b) over (order by a rows 1.5 preceding) from t | takes whole numbers
sum(b) over (order by a rows a preceding) from t | a frame takes a plain number
sum(b) over (order by d::timestamp range interval 1 month preceding) from t | its sort key must be a date
last_value(a ignore nulls) over (order by b rows 2 preceding) from t | IGNORE NULLS with this function and frame
count(distinct a) over (order by b rows 1 preceding) from t | DISTINCT in a window with a frame
median(a) over (order by b) from t | MEDIAN over less than a whole partition
ntile(0) over (order by a) from t | a whole constant from 1
"""


@pytest.mark.parametrize("case", REFUSED.strip().splitlines(), ids=lambda case: case.partition(" | ")[2])
def test_what_has_no_one_meaning_is_refused(folder, case):
    sql, message = case.split(" | ")
    with pytest.raises(flowkb.FlowkbError, match=message):
        imported(f"select {sql}", folder)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1 PRECEDING", "1 PRECEDING) --", "cannot be read"),
        ("1 PRECEDING", "1 FOLLOWING", "ends before it starts"),
        ("ROWS BETWEEN 1", "RANGE BETWEEN INTERVAL 1 DAY", "cannot measure an integer"),
        ("SUM", "LAG", "LAG takes no frame"),
    ],
)
def test_validation_finds_a_fault_in_a_frame_that_is_edited(folder, old, new, message):
    save(imported(FRAMES[-1], folder), "flow.xlm")
    Path("flow.xlm").write_text(Path("flow.xlm").read_text().replace(old, new))
    (finding,) = flowkb.validate(store(), "flow.xlm").findings
    assert finding.severity == "violation"
    assert message in finding.message


def test_round_of_a_double_means_what_it_does_in_the_dialect():
    assert sorted(flowkb.run(store(), imported(ROUNDING))) == sorted(small_database().sql(ROUNDING).fetchall())
    sql = "select round(3 / 40.0, 2) as a, round(201 / 200.0, 2) as b, round(1.5e5 / 1, -5) as c"
    assert list(flowkb.run(store(), imported(sql))) == [(0.07, 1.0, 200_000)]
    for dialect in ("postgres", "spark"):
        assert list(flowkb.run(store(), imported(sql, dialect=dialect))) == [(0.08, 1.01, 200_000)]


@pytest.mark.parametrize(("language", "divisor"), [("pig", 40), ("ktr", 7)])
def test_pig_and_pdi_take_a_rounded_double(language, divisor):
    tables = save_tables(small_database(), Path("tables"), "csv")
    sql = f"select round(a / {divisor}, 2) as r from t"
    save(imported(sql, tables), f"rounded.{language}")
    assert rows(read(f"rounded.{language}")) == expected(sql)


@pytest.mark.parametrize("language", ["pig", "ktr"])
def test_pig_and_pdi_take_grouping_sets_and_refuse_frames(language):
    tables = save_tables(small_database(), Path("tables"), "csv")
    sql = "select a, s, grouping(a, s) as g, sum(b) as n, count(*) as c from t group by rollup (a, s)"
    save(imported(sql, tables), f"levels.{language}")
    assert rows(read(f"levels.{language}")) == expected(sql)
    for window, name in (("sum(b) over (order by b rows 1 preceding)", "ROWS BETWEEN"), ("ntile(2) over ()", "NTILE")):
        with pytest.raises(flowkb.InputError, match=name):
            save(imported(f"select {window} as w from t", tables), f"window.{language}")
