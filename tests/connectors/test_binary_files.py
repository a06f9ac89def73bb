"""Parquet, SQLite and mmdb files as people have them: each gives the clean file's rows, or an error with the cause."""

import gzip
import json
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import fsspec
import pyarrow as pa
import pyarrow.parquet
import pytest
from mmdb_writer import MMDBWriter
from netaddr import IPSet

import flowkb
from flowkb.connectors.databases.sqlite import SqliteDatabase
from flowkb.connectors.drafts.model import MOST_DRAFTED_COLUMNS
from flowkb.connectors.sources import source
from flowkb.standard_pes.addresses import geoip

TOWNS = ["Oslo", "Tromsø"]
CREATE = "CREATE TABLE towns (id INTEGER, town TEXT); INSERT INTO towns VALUES (1, 'Oslo'), (2, 'Tromsø');"


def towns_in(**settings):
    reader = source("towns", settings, {"town": "string"})
    towns = []
    for piece in reader.pieces():
        for batch in reader.read(piece.path):
            towns += batch["town"].to_pylist()
    return towns


def towns_in_database(path="shop.db"):
    return towns_in(connection=str(Path(path).absolute()), table="towns")


def write_database(script):
    with closing(sqlite3.connect("shop.db")) as link:
        link.executescript(script)


def write_parquet(path, kind=None):
    pyarrow.parquet.write_table(pa.table({"town": pa.array(TOWNS, kind)}), path)
    return Path(path).read_bytes()


def test_parquet_strings_that_are_not_marked_are_text():
    write_parquet("towns.parquet", pa.binary())
    assert towns_in(file_path="towns.parquet") == TOWNS


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("a.parquet", lambda data: b"", "is empty"),
        ("a.parquet", lambda data: data[:-9], "cut off"),
        ("a.parquet.gz", gzip.compress, "compressed with gzip, not a Parquet file"),
        ("a.parquet", lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.orc", lambda data: b"ORC\x11\0\0", "is an ORC file"),
        ("a.csv.gz", lambda data: b"town\nOslo\n", "Remove .gz"),
    ],
)
def test_a_file_of_another_kind_is_called_what_it_is(name, change, cause):
    Path(name).write_bytes(change(write_parquet("whole.parquet")))
    with pytest.raises(flowkb.RunError, match=cause):
        towns_in(file_path=name)


@pytest.mark.parametrize(
    ("log", "kind"),
    [("_delta_log/0.json", "Delta Lake"), (".hoodie/1.commit", "Hudi"), ("metadata/v2.metadata.json", "Iceberg")],
)
def test_a_table_whose_log_says_which_files_count_is_refused(log, kind):
    Path("lake/towns", log).parent.mkdir(parents=True)
    Path("lake/towns", log).write_text("{}")
    write_parquet("lake/towns/part-0.parquet")
    Path("lake/towns/data/year=2024").mkdir(parents=True)
    write_parquet("lake/towns/data/year=2024/part-1.parquet")
    Path("recent").symlink_to("lake/towns/data")
    globs = ("lake/*", "lake/towns/*.parquet", "lake/**/*.parquet", "lake/*/data/*/*.parquet", "recent/*/*")
    for path in ("lake", "lake/towns", "lake/towns/data/year=2024", *globs):
        with pytest.raises(flowkb.RunError, match=f"lake/towns is a table of {kind}"):
            towns_in(file_path=path)
    assert towns_in(file_path="lake/towns/part-0.parquet") == TOWNS
    write_parquet("lake/plain.parquet")
    assert towns_in(file_path="lake/towns/../*.parquet") == TOWNS


def test_a_glob_in_such_a_table_is_not_exported_to_sql(kb):
    Path("towns").mkdir()
    write_parquet("towns/part-0.parquet")
    kb("draft 'towns/*.parquet' -o towns.ttl").ok()
    kb("register towns.ttl").ok()
    kb("plan --goal town -o flow.xlm").ok()
    Path("towns/_delta_log").mkdir()
    assert "is a table of Delta Lake" in kb("flow convert flow.xlm --to sql").refused()


def test_a_glob_in_such_a_table_is_refused_at_a_url():
    system = fsspec.filesystem("memory")
    system.pipe({"/lake/towns/_delta_log/0.json": b"{}", "/lake/towns/a=1/0.parquet": write_parquet("0.parquet")})
    with pytest.raises(flowkb.RunError, match="lake/towns is a table of Delta Lake"):
        towns_in(file_path="memory://lake/towns/a=1/*.parquet")
    system.rm("/lake/towns/_delta_log", recursive=True)
    assert towns_in(file_path="memory://lake/towns/a=1/*.parquet") == TOWNS
    system.rm("/lake", recursive=True)


@pytest.mark.parametrize("name", ["shop.db", "shop.SQLite", "shop.duckdb"])
@pytest.mark.parametrize("data", [random.Random(1).randbytes(4096), bytes(4096)], ids=["encrypted", "wiped"])
def test_an_unreadable_database_is_not_taken_for_text(kb, name, data):
    Path(name).write_bytes(data)
    for flags in ("", "--encoding latin-1"):
        error = kb(f"draft {name} {flags}").refused()
        assert "may be encrypted" in error and "--encoding" not in error


def test_a_database_that_ends_inside_a_page_is_refused():
    write_database(CREATE)
    Path("shop.db").write_bytes(Path("shop.db").read_bytes()[:-100])
    with pytest.raises(flowkb.RunError, match="is cut off"):
        towns_in_database()


def test_rows_that_are_only_in_the_write_ahead_log_are_read():
    with closing(sqlite3.connect("shop.db")) as link:
        link.executescript(f"PRAGMA journal_mode = WAL; {CREATE}")
        shutil.copy("shop.db", "copy.db")
        shutil.copy("shop.db-wal", "copy.db-wal")
        assert towns_in_database() == TOWNS
    assert towns_in_database("copy.db") == TOWNS


def test_a_database_is_read_where_no_log_can_be_made():
    write_database(f"PRAGMA journal_mode = WAL; {CREATE}")
    # Permissions do not stop root, but a link to nowhere stops anyone.
    Path("shop.db-wal").symlink_to("nowhere/log")
    assert towns_in_database() == TOWNS
    with closing(SqliteDatabase("shop.db", is_written=False)) as database:
        Path("shop.db").write_bytes(Path("shop.db").read_bytes() + bytes(4096))
        with pytest.raises(flowkb.RunError, match="changed during the run"):
            list(database.read("towns", pa.schema({"town": pa.string()})))


def test_text_that_was_bound_as_bytes_is_text():
    write_database(f"{CREATE} UPDATE towns SET town = CAST(town AS BLOB) WHERE id = 2")
    assert towns_in_database() == TOWNS


def test_a_column_with_another_programs_collation_is_drafted():
    with closing(sqlite3.connect("shop.db")) as link:
        link.create_collation("LOCALIZED", lambda _one, _other: 0)
        link.executescript(
            "CREATE TABLE days (day DATE COLLATE LOCALIZED, size INTEGER);"
            "INSERT INTO days VALUES ('2024-01-31', 1), ('2024-02-01', 'many');"
        )
    draft = flowkb.draft(flowkb.open_store(), "shop.db")
    assert 'my:day a mlv:type ; fk:dataType "date"' in draft
    assert "not every value is an integer" in draft


def place_by(record):
    writer = MMDBWriter()
    writer.insert_network(IPSet(["10.0.0.0/24"]), record)
    writer.to_db_file("places.mmdb")
    return geoip(pa.record_batch({"ipaddress": ["10.0.0.1"]}), str(Path("places.mmdb").absolute())).to_pylist()


@pytest.mark.parametrize("position", [{"lat": "59.5", "lng": "10.5"}, {"latitude": "59.5", "longitude": "10.5"}])
def test_coordinates_that_are_stored_as_text_are_numbers(position):
    assert place_by({"country": "NO", **position}) == [{"latitude": 59.5, "longitude": 10.5, "country": "NO"}]


def test_an_mmdb_file_with_no_places_is_refused():
    with pytest.raises(flowkb.RunError, match="has no places"):
        place_by({"autonomous_system_number": 64500})


@pytest.mark.parametrize("file", ["wide.csv", "wide.jsonl", "wide.parquet"])
def test_a_table_that_is_too_wide_is_not_drafted(file):
    row = {f"c{number}": [1] for number in range(MOST_DRAFTED_COLUMNS + 1)}
    if file == "wide.parquet":
        pyarrow.parquet.write_table(pa.table(row), file)
    else:
        Path(file).write_text(",".join(row) if file == "wide.csv" else json.dumps(row))
    with pytest.raises(flowkb.InputError, match="over 5,000 columns"):
        flowkb.draft(flowkb.open_store(), file)
