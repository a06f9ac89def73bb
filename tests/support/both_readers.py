"""Reading one source both by DuckDB's own scan and by flowkb's reader."""

import tempfile
from functools import cache
from pathlib import Path

import pyarrow as pa

from flowkb.connectors.arrow_types import recast, schema_of
from flowkb.connectors.duckdb_connection import connect
from flowkb.connectors.sources import source
from flowkb.engines.duckdb.scans.selection import native_scan


def compared_scan(reader, files, copy_folder=None):
    """What `native_scan` gives. That, and the scan of a copy, must each have the very rows of the reader."""
    with tempfile.TemporaryDirectory() as scratch:
        of_copy = native_scan(reader, files, Path(scratch, "copy"))
        if of_copy and of_copy.files != files:
            _compare(of_copy, reader, files)
    scan = native_scan(reader, files, copy_folder)
    if scan:
        _compare(scan, reader, files)
    return scan


def is_scanned(path, columns, /, **settings):
    """Whether DuckDB scans these files itself, in which case the two are compared."""
    reader = _source(path, columns, settings)
    return compared_scan(reader, reader.pieces()) is not None


def is_copied(path, columns, /, **settings):
    """Whether DuckDB scans a copy of these files where it may, in which case the two are compared."""
    reader = _source(path, columns, settings)
    files = reader.pieces()
    with tempfile.TemporaryDirectory() as scratch:
        scan = compared_scan(reader, files, Path(scratch, "copy"))
    return scan is not None and scan.files != files


def _source(path, columns, settings):
    return source("in", {"file_path": str(Path(path).absolute()), **settings}, columns)


@cache
def _connection():
    connection = connect()
    connection.execute("SET GLOBAL TimeZone = 'UTC'")
    return connection


def _compare(scan, reader, files):
    schema = schema_of(reader.columns)
    with _connection().cursor() as connection:
        scanned = [recast(batch, schema) for batch in connection.sql(scan.sql).to_arrow_reader()]
    read = [batch for file in files for batch in reader.read(file.path)]
    # As text, so that NaN equals itself and -0.0 differs from 0.0.
    ours, theirs = (list(map(repr, pa.Table.from_batches(rows, schema).to_pylist())) for rows in (read, scanned))
    assert theirs == ours
    assert scan.rows == len(ours)
