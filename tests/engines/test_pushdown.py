"""With no engine named, PostgreSQL does the work on its own tables, and the rows and counts are those of DuckDB."""

import os
from dataclasses import replace
from pathlib import Path

import psycopg
import pytest

import flowkb
from flowkb.connectors.databases.postgres import PostgresDatabase
from flowkb.kb.xlm import model
from tests.engines.test_expressions import OF_ALL_ROWS, OF_ONE_ROW
from tests.support.engines import in_order
from tests.support.flows import flow, node
from tests.support.random_flows import random_flow, store_with_pes

SHOP = """
CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE shops (id int PRIMARY KEY, region text COLLATE any_case, name text);
INSERT INTO shops VALUES (1, 'north', 'b'), (2, 'North', 'B'), (3, NULL, 'é'), (4, 'south', 'a');
CREATE TABLE sales (shop int, amount numeric, weight float8, code text);
INSERT INTO sales VALUES (1, 1.5, 1e-200, '1 000'), (1, 2.25, 1, '7'), (2, 4, 2, '8'), (3, NULL, 3, NULL), (9, 8, 4, ''),
    (NULL, 16, 5, '9');
CREATE TABLE mixed (i int, z smallint, m bigint, x float8, h real, big float8, d numeric(8,2), s text, e char(4),
    u varchar, n text, ni int, day date, at timestamptz, b boolean);
INSERT INTO mixed VALUES
    (7, 0, -7, 2.7, -2.5, 1e7, 10.05, 'a-b-a', ' 12', 'Straße 東京😀', NULL, NULL, '2024-01-31', '2024-03-31 23:59:58.5Z', true),
    (-3, 0, 9, 0.1, 0.3, 1e-3, -0.25, 'A_B%', '5', 'e\u0301\u00a0', '', 1, '2021-01-03', '1969-12-31 23:59:59.75Z', false),
    (0, 0, 2, -0.5, 1.5, 3, 0.05, '', '0', 'Z', 'x', 0, '2020-02-29', '2024-12-30 00:00:00+09', NULL);
"""
MIXED = "i:integer z:integer m:integer x:double h:double big:double d:decimal(8,2) s e u n ni:integer day:date at:timestamp b:boolean"
SHOPS, SALES = "id:integer region name", "shop:integer amount:decimal(38,2)"


@pytest.fixture(scope="module")
def url(postgres):
    """A database that sorts text as a dictionary does, in a time zone far from UTC."""
    with psycopg.connect(postgres, autocommit=True) as link:
        link.execute("CREATE DATABASE pushed TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
        link.execute("ALTER DATABASE pushed SET TimeZone = 'Pacific/Auckland'")
    url = postgres.removesuffix("postgres") + "pushed"
    with psycopg.connect(url) as link:
        link.execute(SHOP)
    return url


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_with_pes(tmp_path_factory.mktemp("pes"))


@pytest.fixture
def fetched(monkeypatch):
    """For each query whose rows left the server: its SQL, and how many they were."""
    queries, fetch = {}, PostgresDatabase.fetch

    def watched(database, query, schema):
        queries[query] = 0
        for columns in fetch(database, query, schema):
            queries[query] += len(columns[0])
            yield columns

    monkeypatch.setattr(PostgresDatabase, "fetch", watched)
    return queries


@pytest.fixture
def compared(fetched):
    """A run with no engine named, once it has been held against one on DuckDB."""

    def run(made, store=None):
        store = store or flowkb.open_store()
        expected = flowkb.run(store, made, engine="duckdb")
        fetched.clear()
        done = flowkb.run(store, made)
        assert in_order(done) == in_order(expected)
        counts = {count.node: count for count in done.nodes}
        for count in expected.nodes:
            assert counts[count.node].rows == count.rows
            assert counts[count.node].unmatched.items() >= count.unmatched.items()
        return done

    return run


def table(url, name, columns, **properties):
    return node(name, "TableInput", columns, table=name, connection=url, **properties)


def totals_by_region(url, join="LeftOuterJoin"):
    both = f"{SALES} {SHOPS}"
    totals = "group_by: region", "aggregation: total := SUM|amount", "aggregation: first := MIN|name"
    return flow(
        table(url, "sales", SALES),
        node("some", "Filter", SALES, None, "filter_cond: $$ COALESCE($1, 0)<>2.25|amount"),
        table(url, "shops", SHOPS, unique_key="id"),
        node("join", join, [SALES, SHOPS], both, "join_cond: shop = id", origins=("some", "shops")),
        node("totals", "Grouper", both, "region total:decimal(38,2) first", *totals),
    )


@pytest.mark.parametrize("join", ["Join", "LeftOuterJoin", "RightOuterJoin", "FullOuterJoin"])
def test_only_the_totals_leave_the_server(url, compared, fetched, join):
    done = compared(totals_by_region(url, join))
    assert (list(fetched.values()), done.notes) == ([len(list(done))], ())
    assert {count.node: count.unmatched for count in done.nodes}["join"] == {"some": 2, "shops": 1}


def test_a_question_is_pushed_down_unless_an_engine_is_chosen(url, kb, fetched, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "hunter2x")
    kb("draft", url, "-o", "shop.ttl").ok()
    kb("register shop.ttl").ok()
    question = "--goal sum(amount) --where 'weight > 1'"
    kb(f"plan {question} -o flow.xlm").ok()
    kb("flow place flow.xlm --engine duckdb -o placed.xlm").ok()
    for run, rows in {question: 1, "flow.xlm": 1, f"{question} --engine duckdb": 6, "placed.xlm": 6}.items():
        fetched.clear()
        assert kb(f"run {run}").ok().split() == ["sum_amount", "28.00"]
        assert list(fetched.values()) == [rows]


def test_a_limit_takes_text_by_code_point(url, compared, fetched):
    first = node("first", "TopK", SHOPS, None, "sort_key: name = ASC", "limit: limit = 2")
    done = compared(flow(table(url, "shops", SHOPS), first))
    assert ([row[2] for row in done], list(fetched.values())) == (["B", "a"], [2])


@pytest.mark.parametrize("condition", ["segment = 'BUILDING'", "UPPER|segment = 'BUILDING'"])
def test_the_padding_of_a_char_column_is_no_part_of_its_value(url, compared, condition):
    with psycopg.connect(url) as link:
        link.execute("""
            DROP TABLE IF EXISTS bills, buyers;
            CREATE TABLE buyers (code char(6) PRIMARY KEY, segment char(10));
            CREATE TABLE bills (buyer varchar(6) REFERENCES buyers);
            INSERT INTO buyers VALUES (' AL', 'BUILDING'), ('BO', 'MACHINERY');
            INSERT INTO bills VALUES (' AL'), ('BO')""")
    sides = ["code segment", "buyer"]
    made = flow(
        table(url, "buyers", sides[0]),
        node("some", "Filter", sides[0], None, f"filter_cond: {condition}"),
        table(url, "bills", sides[1]),
        node("join", "Join", sides, "code segment", "join_cond: code = buyer", origins=("some", "bills")),
    )
    assert list(compared(made)) == [(" AL", "BUILDING")]


def test_a_key_that_no_index_keeps_is_checked(url):
    some = node("some", "Filter", SALES, None, "filter_cond: shop > 0")
    with pytest.raises(flowkb.RunError, match="relies on the key of sales, but several of its rows have shop=1"):
        flowkb.run(flowkb.open_store(), flow(table(url, "sales", SALES, unique_key="shop"), some))


def test_what_follows_the_locale_stays_on_duckdb(url, compared, fetched):
    known = node("known", "Filter", SHOPS, None, "filter_cond: id < 4")
    upper = node("upper", "Filter", SHOPS, None, "filter_cond: UPPER|name = 'É'")
    assert list(compared(flow(table(url, "shops", SHOPS), known, upper))) == [(3, None, "é")]
    assert list(fetched.values()) == [3]


def test_text_that_is_declared_a_number_is_parsed_by_the_reader(url, compared, fetched):
    large = node("large", "Filter", "code:integer", None, "filter_cond: code > 100")
    done = compared(flow(table(url, "sales", "code:integer"), large))
    assert (list(done), done.notes, list(fetched.values())) == ([(1000,)], (), [6])


def test_text_in_another_encoding_is_ordered_on_duckdb(postgres, compared):
    with psycopg.connect(postgres, autocommit=True) as link:
        link.execute("CREATE DATABASE western TEMPLATE template0 ENCODING 'WIN1252'")
    western = postgres.removesuffix("postgres") + "western"
    with psycopg.connect(western) as link:
        link.execute("CREATE TABLE signs AS SELECT unnest(ARRAY['€', 'é']) AS sign")
    last = node("last", "Grouper", "sign", "last", "aggregation: last := MAX|sign")
    assert list(compared(flow(table(western, "signs", "sign"), last))) == [("€",)]


def test_a_run_starts_again_where_only_postgresql_fails(url, compared):
    squares = node("squares", "Grouper", "weight:double", "total:double", "aggregation: total := $$ SUM($1*$1)|weight")
    done = compared(flow(table(url, "sales", "weight:double"), squares))
    assert list(done) == [(55.0,)]
    assert "underflow" in done.notes[0]


def test_a_value_that_does_not_fit_is_still_named_by_its_row(url):
    total = node("total", "Grouper", "amount:decimal(8,1)", "total:decimal(38,1)", "aggregation: total := SUM|amount")
    with pytest.raises(flowkb.RunError, match=r"The table sales, row 2, column 'amount': 2\.25 is not"):
        flowkb.run(flowkb.open_store(), flow(table(url, "sales", "amount:decimal(8,1)"), total))


@pytest.mark.parametrize("last", ["id > 0", "UPPER|name <> ''"], ids=["all pushed", "one table read apart"])
def test_all_queries_of_a_run_see_one_snapshot(url, monkeypatch, last):
    with psycopg.connect(url) as link:
        link.execute("DROP TABLE IF EXISTS growing; CREATE TABLE growing AS SELECT 1 AS id, 'a' AS name")
    fetch = PostgresDatabase.fetch

    def after_a_write(database, query, schema):
        with psycopg.connect(url) as link:
            link.execute("INSERT INTO growing VALUES (1, 'b')")
        return fetch(database, query, schema)

    monkeypatch.setattr(PostgresDatabase, "fetch", after_a_write)
    sides = ["id:integer", "id:integer name"]
    made = flow(
        table(url, "growing", sides[0]),
        node("some", "Filter", sides[0], None, "filter_cond: id > 0"),
        replace(table(url, "growing", sides[1]), name="again"),
        node("others", "Filter", sides[1], None, f"filter_cond: {last}"),
        node("join", "Join", sides, "name", "join_cond: some.id = others.id", origins=("some", "others")),
    )
    assert {count.rows for count in flowkb.run(flowkb.open_store(), made).nodes} == {1}


def test_a_preview_stops_reading_a_table(url):
    with psycopg.connect(url) as link:
        link.execute("CREATE VIEW long AS SELECT generate_series(1, 1000000000) AS id, repeat('x', 100) AS name")
    some = node("some", "Filter", "id:integer name", None, "filter_cond: id > 1")
    done = flowkb.run(flowkb.open_store(), flow(table(url, "long", "id:integer name"), some), preview=1)
    assert [row[0] for row in done] == [2]


def test_no_setting_and_no_statement_outlasts_the_transaction(url, monkeypatch):
    left, close = [], PostgresDatabase.close

    def watched(database):
        database.link.commit()
        left.extend(database.rows("SELECT name FROM pg_settings WHERE source = 'session' AND setting <> reset_val"))
        left.extend(database.rows("SELECT name FROM pg_prepared_statements"))
        close(database)

    monkeypatch.setattr(PostgresDatabase, "close", watched)
    made = totals_by_region(url)
    sink = node("out", "TableOutput", "region", table="regions", connection=url)
    flowkb.run(flowkb.open_store(), flow(*made.nodes, sink))
    assert left == []


def computing(url, optype, ptype, expressions):
    names = [f"v{number}" for number in range(len(expressions))]
    params = []
    for name, expression in zip(names, expressions, strict=True):
        params.append(model.Param("xlm", ptype, model.Expression(leftop=name, op=":=", rightop=expression)))
    work = node("work", optype, MIXED, " ".join(f"{name}:any" for name in names))
    some = node("some", "Filter", MIXED, None, "filter_cond: i > -100")
    return flow(table(url, "mixed", MIXED), some, replace(work, params=tuple(params)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("optype", "ptype", "expressions"), [("Project", "addition", OF_ONE_ROW), ("Grouper", "aggregation", OF_ALL_ROWS)]
)
def test_each_function_gives_the_same_values_wherever_it_goes(url, compared, fetched, optype, ptype, expressions):
    pushed = 0
    for expression in [*expressions, *(HARDER if optype == "Project" else ())]:
        assert compared(computing(url, optype, ptype, [expression])).notes == (), expression
        pushed += any('"v0"' in query for query in fetched)
    assert pushed > len(expressions) / 3


HARDER = [
    *("IF(b, 0.1e0, 0.2e0) * 3e0", "h * 3e0", "h = 0.3e0", "TRIM(u)", "RIGHT(u, 2)", "LENGTH(e)", "e = '5'"),
    *("s < u", "GREATEST(s, u, n)", "s BETWEEN 'A' AND 'Z'", "u LIKE '__'", "ENDS_WITH(s, n)", "CONTAINS(s, n)"),
    *("ROUND(d, 1)", "ROUND(d * 100, -1)", "ROUND(d)", "CEIL(d)", "CAST(d * 2 AS integer)", "d / 7", "m DIV i"),
    *("SECOND(at)", "WEEK(at)", "DATE_TRUNC('quarter', at)", "CAST(at AS date) = day", "ADD_MONTHS(day, m)"),
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("FLOWKB_RANDOM_FLOWS", "3"))))
def test_a_random_flow_over_tables(url, compared, store, seed):
    made, nodes = random_flow(seed + 5000), []
    with psycopg.connect(url) as link:
        for source in made.nodes:
            if source.optype != "FileInput":
                nodes.append(source)
                continue
            name, columns = f"{source.name}_{seed}", [column.name for column in source.inputs[0].attributes]
            link.execute(f"CREATE TABLE {name} ({', '.join(f'{column} int' for column in columns)})")
            with link.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(Path(f"{source.name}.csv").read_text())
            declared = " ".join(f"{column}:integer" for column in columns)
            nodes.append(node(source.name, "TableInput", declared, table=name, connection=url))
    done = compared(replace(made, nodes=tuple(nodes)), store)
    assert not any("pushed down to the database failed" in note for note in done.notes)
