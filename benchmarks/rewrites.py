"""Flows as they were written, and after `place` or `push_down`."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb
import psycopg

import flowkb
from benchmarks import generated
from benchmarks.measuring import medians
from benchmarks.tables import AGAINST, against, table
from benchmarks.tpch import loaded
from tests.support.flows import flow, node
from tests.support.servers import postgres_server

SALES, SHOPS, NOTES = 3_000_000, 2_000, 100_000
TARGET = 1 / 2
PASSWORD = "secret"
PE = """:text a mlv:type ; fk:dataType "string" . :digest a mlv:type ; fk:dataType "string" .
:stretch a mlv:pe ; mlv:nativeCode "stretching:stretch" ; fk:cost 20 ;
    mlv:input [ mlv:parameter [ rdfs:label "text" ; a :text ] ] ;
    mlv:output [ mlv:parameter [ rdfs:label "digest" ; a :digest ] ] ."""
CODE = """from hashlib import pbkdf2_hmac

def stretch(text):
    return {"digest": pbkdf2_hmac("sha256", text.encode(), b"salt", 50).hex()}
"""


def _hybrid(folder: Path, url: str) -> "flowkb.Flow":
    """The sales of each region since a day: a large table, and a file of shops."""
    with psycopg.connect(url, autocommit=True) as server:
        columns = f"i % {SHOPS} AS shop, DATE '2020-01-01' + (i % 1000)::int AS day, i * 7 % 100 AS amount"
        server.execute(f"CREATE TABLE sales AS SELECT {columns} FROM generate_series(1::bigint, {SALES}) g(i)")
        server.execute("VACUUM ANALYZE")
    sold, shop = "shop:integer day:date amount:integer", "id:integer region"
    both, test = f"{sold} {shop}", "filter_cond: day >= DATE '2022-01-01'"
    return flow(
        node("sales", "TableInput", sold, table="sales", connection=url),
        node("recent", "Filter", sold, None, test),
        node("shops", "FileInput", shop, file_path=folder / "shops.csv"),
        node("join", "Join", [sold, shop], both, "join_cond: shop = id", origins=("recent", "shops")),
        node("totals", "Grouper", both, "region total:integer", "group_by: region", "aggregation: total := SUM|amount"),
    )


def _costly(folder: Path) -> "flowkb.Flow":
    """A digest of each note, of which only those from one region's shops are wanted."""
    notes = f"SELECT i % {SHOPS} AS shop, 'note ' || i AS text FROM range({NOTES}) g(i)"
    duckdb.sql(f"COPY ({notes}) TO '{folder}/notes.parquet'")
    noted, shop, pe = "shop:integer text", "id:integer region", "https://example.org/made#stretch"
    sides = [f"{noted} digest", shop]
    return flow(
        node("notes", "FileInput", noted, file_path=folder / "notes.parquet"),
        node(
            "stretch", "UserDefinedFunction", noted, sides[0], "input: text := text", "output: digest := digest", pe=pe
        ),
        node("shops", "FileInput", shop, file_path=folder / "shops.csv"),
        node("join", "Join", sides, " ".join(sides), "join_cond: shop = id", origins=("stretch", "shops")),
        node("wanted", "Filter", " ".join(sides), "text digest", "filter_cond: region = 'region 3'"),
    )


def measure(scratch: Path) -> Iterator[tuple[str, str]]:
    (folder := scratch / "rewrites").mkdir()
    duckdb.sql(f"COPY (SELECT i AS id, 'region ' || i % 10 AS region FROM range({SHOPS}) g(i)) TO '{folder}/shops.csv'")
    (folder / "stretching.py").write_text(CODE)
    (folder / "stretch.ttl").write_text(generated.HEADER + PE)
    store = flowkb.init_store(folder / ".kb")
    flowkb.register(store, folder / "stretch.ttl")

    def compared(title: str, written: "flowkb.Flow", rewritten: "flowkb.Flow") -> tuple[object, ...]:
        print(f"Measuring {title}:", *rewritten.notes, sep="\n  ", flush=True)
        runs = [partial(loaded(store, each, folder, {}).run, counts=False) for each in (rewritten, written)]
        assert sorted(runs[0]()) == sorted(runs[1]()) != []
        ours, theirs = medians(list(runs), 5)
        return against(title, ours, "As written, on DuckDB", theirs, TARGET)

    # A generated program never holds a password, and reads it from this variable.
    os.environ["PGPASSWORD"] = PASSWORD
    with postgres_server(PASSWORD) as url:
        hybrid = _hybrid(folder, url)
        rows = [compared("A table and a file, placed", hybrid, flowkb.place(store, hybrid).flow)]
    rows.append(compared("A costly PE, pushed down", costly := _costly(folder), flowkb.push_down(store, costly)))
    yield "rewrites", table(AGAINST, rows)
