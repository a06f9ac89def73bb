"""DuckDB's date_diff, strftime, arithmetic on dates and sums of conditions mean in a question what they do there."""

import random
from datetime import datetime, timedelta
from pathlib import Path

import duckdb
import pytest

import flowkb
from tests.support.engines import batch_engines
from tests.support.tables import plain

UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute", "seconds")
PATTERN = "%Y %y %G-%V %m/%d %-m/%-d %j %u %w %U %W %H:%M:%S %I%p %B %b %A %a 100%%"
OF_EACH_ROW = [
    "parcel_id",
    *(f"date_diff('{unit}', sent, arrived) AS in_{unit}" for unit in UNITS),
    f"strftime(sent, '{PATTERN}') AS long_form",
    "strftime('%d.%m. %H', due) AS short_form",
    "due - CAST(sent AS date) AS allowed",
    "due - (parcel_id + 1) AS earlier_day",
]
OF_ALL_ROWS = [
    "strftime(sent, '%Y') AS sent_in",
    "sum(arrived > sent) AS forwards",
    "sum(CAST(arrived AS date) > due) FILTER (WHERE parcel_id > 3) AS late",
    "max(due) - min(due) AS span",
]
CATALOGUE = """
@prefix post: <https://example.org/post#> .
post:parcel_id a mlv:type ; fk:dataType "integer" . post:due a mlv:type ; fk:dataType "date" .
post:sent a mlv:type ; fk:dataType "timestamp" . post:arrived a mlv:type ; fk:dataType "timestamp" .
post:parcels a mlv:pe ; fk:file "parcels.csv" ; mlv:output [ mlv:parameter
    [ rdfs:label "parcel_id" ; a post:parcel_id ] , [ rdfs:label "sent" ; a post:sent ] ,
    [ rdfs:label "arrived" ; a post:arrived ] , [ rdfs:label "due" ; a post:due ] ] .
"""
GROUP_BY = {tuple(OF_EACH_ROW): "", tuple(OF_ALL_ROWS): "GROUP BY 1"}


@pytest.fixture
def post(registered, write):
    """Times around the turns of years, before 1970 too, and a row of nulls."""
    chance = random.Random(0)
    lines = ["parcel_id,sent,arrived,due", "0,,,"]
    for number in range(1, 80):
        sent = datetime(chance.choice([1965, 2021, 2024]), 1, 1) + timedelta(days=chance.uniform(-9, 9))
        arrived = sent + timedelta(days=chance.uniform(-1, 1) * chance.choice([1, 20, 500]))
        lines.append(f"{number},{sent},{arrived},{sent.date() + timedelta(days=chance.randrange(9))}")
    write("parcels.csv", "\n".join(lines) + "\n")
    return registered(CATALOGUE)


def expected(goals):
    # DuckDB moves a date only by an integer of 32 bits.
    source = "read_csv('parcels.csv', types = {'parcel_id': 'INTEGER'})"
    return plain(duckdb.sql(f"SELECT {', '.join(goals)} FROM {source} {GROUP_BY[tuple(goals)]}").fetchall())


@batch_engines
def test_a_question_gives_duckdbs_values(post, engine):
    for goals in (OF_EACH_ROW, OF_ALL_ROWS):
        assert plain(flowkb.ask(post, goals, engine=engine)) == expected(goals)


def test_so_does_a_script(post, write):
    for goals, group_by in GROUP_BY.items():
        script = write("q.sql", f"SELECT {', '.join(goals)} FROM parcels {group_by}")
        assert plain(flowkb.run(post, script)) == expected(goals)


@pytest.mark.slow
@pytest.mark.xdist_group("postgres")
def test_so_does_postgresql(post, postgres):
    import psycopg

    with psycopg.connect(postgres) as server:
        server.execute("CREATE TEMP TABLE parcels (parcel_id int, sent timestamp, arrived timestamp, due date)")
        with server.cursor().copy("COPY parcels FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(Path("parcels.csv").read_text())
        for goals in (OF_EACH_ROW, OF_ALL_ROWS):
            flow = flowkb.assemble(flowkb.plan(post, goals, top=1).plans[0])
            script = flowkb.translate(post, flow, "sql", dialect="postgres")
            assert plain(server.execute(script).fetchall()) == expected(goals)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("arrived - sent", "needs a unit"),
        ("strftime(sent, '%Q')", "strftime has no %Q"),
        ("date_diff(sent, due)", "is written date_diff.'day', start"),
    ],
)
def test_a_wrong_call_is_explained(post, goal, message):
    with pytest.raises(flowkb.InputError, match=message):
        flowkb.ask(post, goal)


def test_a_sum_of_times_since_a_coarser_date_has_one_meaning(registered, write):
    write("depots.csv", "depot,opened\n1,2020-11-30 23:59:59\n")
    write("loads.csv", "depot,left_at\n1,2021-01-01 00:00:00\n1,2022-03-05 10:30:15\n")
    store = registered("""
        @prefix post: <https://example.org/post#> .
        post:depot a mlv:type ; mlv:parent type:identifier ; fk:dataType "integer" .
        post:opened a mlv:type ; fk:dataType "timestamp" . post:left_at a mlv:type ; fk:dataType "timestamp" .
        post:depots a mlv:pe ; fk:file "depots.csv" ; mlv:output [ fk:key ( "depot" ) ; mlv:parameter
            [ rdfs:label "depot" ; a post:depot ] , [ rdfs:label "opened" ; a post:opened ] ] .
        post:loads a mlv:pe ; fk:file "loads.csv" ; mlv:output [ mlv:parameter
            [ rdfs:label "depot" ; a post:depot ] , [ rdfs:label "left_at" ; a post:left_at ] ] .
    """)
    goals = [f"sum(date_diff('{unit}', opened, left_at)) AS in_{unit}" for unit in UNITS]
    sql = f"SELECT {', '.join(goals)} FROM 'loads.csv' JOIN 'depots.csv' USING (depot)"
    assert plain(flowkb.ask(store, goals)) == plain(duckdb.sql(sql).fetchall())
