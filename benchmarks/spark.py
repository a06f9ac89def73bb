"""A join and a total over one large Parquet file on Spark, beside direct PySpark, and on one worker and two.

`python -m benchmarks.spark --rows N` prints the table for another size, and leaves docs/performance.md as it is.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import KB, in_turn, register
from benchmarks.tables import AGAINST, against, table
from flowkb.connectors.duckdb_connection import connect
from tests.support.servers import spark_cluster

PEER = Path(__file__).with_name("spark_peer.py")
ROWS = 100_000_000
TARGET = 1.15
SHOPS = 10_000
CATALOGUE = """
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix mlv: <http://go.warwick.ac.uk/crucible/mendeleev/ns#> .
@prefix type: <http://go.warwick.ac.uk/crucible/mendeleev/types#> .
@prefix fk: <urn:flowkb:ns#> .
@prefix : <https://example.org/sales#> .

:shop a mlv:type ; mlv:parent type:identifier ; fk:dataType "integer" .
:amount a mlv:type ; fk:dataType "integer" .
:region a mlv:type ; fk:dataType "string" .
:sales a mlv:pe ; fk:file "sales.parquet" ;
    mlv:output [ mlv:parameter [ rdfs:label "shop" ; a :shop ] , [ rdfs:label "amount" ; a :amount ] ] .
:shops a mlv:pe ; fk:file "shops.parquet" ;
    mlv:output [ mlv:parameter [ rdfs:label "id" ; a :shop ] , [ rdfs:label "region" ; a :region ] ; fk:key ( "id" ) ] .
"""


def prepare(folder: Path, rows: int) -> None:
    """The two files in this folder, with a store that describes them."""
    queries = {
        "sales": f"SELECT (hash(n) % {SHOPS})::bigint AS shop, (hash(-n) % 1e6::int)::bigint AS amount "
        f"FROM range({rows}) AS numbers(n)",
        "shops": f"SELECT n AS id, 'region ' || n % 20 AS region FROM range({SHOPS}) AS numbers(n)",
    }
    for name, query in queries.items():
        connect().execute(f"COPY ({query}) TO '{folder}/{name}.parquet'")
    (folder / "sales.ttl").write_text(CATALOGUE, encoding="utf-8")
    register(folder / ".kb", folder / "sales.ttl")


def measure(scratch: Path, rows: int = ROWS, times: int = 3) -> Iterator[tuple[str, str]]:
    folder = scratch / "spark"
    folder.mkdir()
    prepare(folder, rows)
    question = ("--goal", "region,sum(amount)", "--store", folder / ".kb")
    command = (KB, "run", *question, "--engine", "spark", "--format", "csv")

    print(f"Measuring {rows:,} rows on Spark", flush=True)
    ours, peer = in_turn([command, (sys.executable, PEER, folder, "local[*]")], times)
    assert ours.output == peer.output
    seconds = {}
    for workers in (1, 2):
        print(f"Measuring a cluster of {workers}", flush=True)
        with spark_cluster(folder, workers) as cluster:
            (on_cluster,) = in_turn([(*command, "--master", cluster.master)], times)
        assert on_cluster.output == peer.output
        seconds[workers] = on_cluster.seconds

    megabytes = (folder / "sales.parquet").stat().st_size / 1e6
    title = f"`kb run --engine spark`, {rows:,} rows in {megabytes:,.0f} MB"
    lines = [
        against(title, ours.seconds, "Direct PySpark", peer.seconds, TARGET),
        against("The same on a cluster of two workers", seconds[2], "One worker", seconds[1], 1),
    ]
    yield "spark", table(AGAINST, lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=ROWS, help="the rows of the large file")
    parser.add_argument("--times", type=int, default=3, help="the runs of which each time is the median")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for _name, text in measure(Path(scratch), flags.rows, flags.times):
            print(text)


if __name__ == "__main__":
    main()
