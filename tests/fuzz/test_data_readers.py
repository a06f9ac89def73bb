"""Damaged data files give rows or one of our errors, to a run and to a draft."""

import gzip
import io
import os
import random
import sqlite3
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

import dpkt
import duckdb
import pyarrow as pa
import pyarrow.parquet
import pytest
from mmdb_writer import MMDBWriter
from netaddr import IPSet

import flowkb
from flowkb.connectors.drafts.folders import tables_at
from flowkb.connectors.sources import source
from flowkb.standard_pes.addresses import geoip
from tests.support.mutating import mutants

COLUMNS = {"id": "string", "price": "decimal(8,2)", "n": "integer", "x": "double", "day": "date", "at": "timestamp"}
CSV = b'id,price,n,x,day,at\n007,1.50,3,0.25,2024-01-31,2024-01-31 09:30:00Z\n"a,""b""",,-4,1e3,31 Jan 2024,1/2/2024 9:30 PM\n'
GERMAN = b"Title\r\nid;price;n;x;day;at\r\nZo\xc3\xab;1.234,50;1.200;0,25;31.01.2024;01.02.2024 09:30\r\n"
JSON = b'{"id": {"a": [1, "\\u00eb"]}, "price": 1.5, "n": 3, "x": "2,5", "day": "2024-01-31", "at": null}'
FEED = b'f({"items": [{"link": "https://example.org/1/", "author_id": "a", "date_taken": "2024-01-31", "media": {"m": "u"}}]})'
WORDS = [
    "\\ud800",
    "[" * 2000,
    "1e999",
    "9999-12-31 23:59:59-23:00",
    "0001-01-01 00:00:00+23:00",
    "\xff\xfe",
    "\r",
    "true",
]


def parquet():
    values = ["007", "Zoë"], [1.5, None], [3, -4], [0.25, 1e3], ["2024-01-31"] * 2, pa.array([0, 1], pa.timestamp("us"))
    pyarrow.parquet.write_table(
        pa.table(values, list(COLUMNS)), file := io.BytesIO(), compression="none", store_schema=False
    )
    return file.getvalue()


def workbook():
    values = ["007", "Zoë"], [1.5, None], [3, -4], [0.25, 1e3], [date(2024, 1, 31)] * 2, ["2024-01-31 09:30"] * 2
    return flowkb.to_xlsx(pa.table(values, list(COLUMNS)))


def capture(writer):
    frame = dpkt.ethernet.Ethernet(data=dpkt.ip.IP(src=bytes(4), dst=bytes(4)))
    writer(file := io.BytesIO()).writepkts([(1.5, bytes(frame))] * 2)
    return file.getvalue()


KINDS = {
    "in.csv": ([CSV, GERMAN, CSV.decode().encode("utf-16")], COLUMNS, {}),
    "in.csv.gz": ([gzip.compress(CSV, mtime=0)], COLUMNS, {}),
    "in.jsonl": ([JSON + b"\n" + JSON, b"[" + JSON + b"]"], COLUMNS, {}),
    "in.txt": ([CSV], COLUMNS, {"format": "text", "delimiter": ",", "header": "true"}),
    "in.parquet": ([parquet()], COLUMNS, {}),
    "in.xlsx": ([workbook()], COLUMNS, {}),
    "in.pcap": (
        [capture(dpkt.pcap.Writer), capture(dpkt.pcapng.Writer)],
        {"captured": "timestamp", "source": "string"},
        {},
    ),
    "in.feed": ([FEED], {"id": "string", "taken": "timestamp", "avatar": "string"}, {"format": "flickr"}),
}


@pytest.mark.parametrize("name", KINDS)
def test_a_damaged_file_gives_rows_or_our_error(name):
    (seeds, columns, settings), store, outcomes = KINDS[name], flowkb.open_store(), set()
    for number, text in enumerate(mutants([each.decode("latin-1") for each in seeds], 60, WORDS)):
        Path(name).write_bytes(text.encode("latin-1", "replace"))
        try:
            outcomes.add(
                len(
                    [
                        batch.validate(full=True)
                        for batch in source("in", settings | {"file_path": name}, columns).read(name)
                    ]
                )
            )
        except flowkb.FlowkbError as error:
            assert name in str(error), text
            outcomes.add("refused")
        with suppress(flowkb.FlowkbError):
            assert number % 6 or b"mlv:pe" in flowkb.draft(store, name).encode()
    assert "refused" in outcomes


@pytest.mark.parametrize(("scheme", "connect"), [("sqlite", sqlite3.connect), ("duckdb", duckdb.connect)])
def test_a_damaged_database_gives_rows_or_our_error(scheme, connect):
    with closing(connect("whole.db")) as link:
        link.execute("CREATE TABLE t (id TEXT PRIMARY KEY, day DATE)")
        link.execute("INSERT INTO t VALUES ('007', '2024-01-31')")
        link.commit()
    whole, store, refusals = Path("whole.db").read_bytes(), flowkb.open_store(), 0
    columns = {"id": "string", "day": "date"}
    used = [place for place, byte in enumerate(whole[:30_000]) if byte]
    chance = random.Random(int(os.environ.get("FLOWKB_FUZZ_SEED", "0")))
    for number in range(int(os.environ.get("FLOWKB_FUZZ_RUNS", "20"))):
        place, connection = chance.choice(used), f"{scheme}:///{Path.cwd()}/{number}.db"
        rest = whole[place + 1 :] if number % 4 else b""
        Path(f"{number}.db").write_bytes(whole[:place] + chance.randbytes(1) + rest)
        with suppress(flowkb.FlowkbError):
            assert "mlv:pe" in flowkb.draft(store, connection)
        try:
            batches = list(source("in", {"connection": connection, "table": "t"}, columns).read(""))
        except flowkb.FlowkbError:
            refusals += 1
        else:
            if not rest:
                # A file that is only cut off never gives other rows.
                assert batches[0].to_pylist() == [{"id": "007", "day": date(2024, 1, 31)}]
    assert refusals


def test_a_damaged_record_of_an_mmdb_file_is_blamed_on_the_file():
    writer = MMDBWriter()
    writer.insert_network(IPSet(["10.0.0.0/24"]), {"country_code": "NO"})
    writer.to_db_file("whole.mmdb")
    Path("in.mmdb").write_bytes(Path("whole.mmdb").read_bytes().replace(b"NO", b"\xff\xff"))
    addresses = pa.record_batch({"ipaddress": ["10.0.0.1"]})
    assert geoip(addresses, "whole.mmdb")["country"].to_pylist() == ["NO"]
    with pytest.raises(flowkb.RunError, match="cannot be read as an mmdb file"):
        geoip(addresses, "in.mmdb")


REPORT = (
    "Sales\n\nid,region,weight,day,amount\n,,kg,,\n"
    '1,NA,1.5,31/01/2024,"$1,200.50"\n2,EU,n/a,01/02/2024,($3.00)\n3,NULL,2e1,-,$7\nTotal,,,,"$1,204.50"\n'
)


def test_a_run_reads_all_that_a_draft_claims_of_a_damaged_report():
    chance = random.Random(1)
    for _ in range(40):
        characters = list(REPORT)
        for _ in range(chance.randint(1, 3)):
            characters[chance.randrange(len(characters))] = chance.choice(["", *"019.-()$%e/ ", "NA", ",0"])
        Path("report.csv").write_text("".join(characters))
        try:
            (table,) = tables_at("report.csv", Path(), None)
        except flowkb.FlowkbError:
            continue
        notes = " ".join([*table.notes, *(note for column in table.columns for note in column.notes)])
        is_ragged = "the header has" in notes or "a quote is opened" in notes
        if not is_ragged and "A run stops" not in notes:
            columns = {column.label: column.data_type for column in table.columns}
            assert list(source("a", {"file_path": "report.csv", **table.settings}, columns).read("report.csv"))
