"""Whether DuckDB scans a source, and by what query."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from flowkb.connectors import sources
from flowkb.connectors.files import COMPRESSIONS, File
from flowkb.engines.duckdb.scans.csv_scan import csv_scan
from flowkb.engines.duckdb.scans.json_scan import json_scan
from flowkb.engines.duckdb.scans.parquet_scan import parquet_scan
from flowkb.engines.duckdb.scans.scan import NativeScan, NotPlainError
from flowkb.kb.errors import FlowkbError
from flowkb.kb.sources.encodings import codec_name
from flowkb.relational.declarations import FILE_COLUMNS

_SCANS = {"csv": csv_scan, "jsonl": json_scan, "parquet": parquet_scan}
#: The settings that the scans honour. A source with any other is left to the reader, so a new one is safe by default.
_KNOWN_SETTINGS = {
    "file_path",
    "format",
    "stream",
    "encoding",
    "delimiter",
    "header",
    "header_row",
    FILE_COLUMNS,
    "null_text",
    "decimal_mark",
    "date_format",
    "column_settings",
}
_DOUBTS = (NotPlainError, FlowkbError, OSError, UnicodeError, pa.ArrowException)
#: DuckDB would take a path with one of these for a pattern.
_GLOB_CHARACTERS = frozenset("*?[\\")


def native_scan(source: sources.Source, files: Sequence[File], copy_folder: Path | None = None) -> NativeScan | None:
    """The scan of the source's files, or None if they are left to flowkb's reader. It reads all of a text file.

    With a `copy_folder`, which must not exist yet, it may be the scan of a copy there.
    """
    if not source.settings.keys() <= _KNOWN_SETTINGS or not all(_is_plain_path(file.path) for file in files):
        return None
    try:
        if codec_name(source.settings.get("encoding") or "utf-8") != "utf-8":
            return None
        formats = {sources.format_of(file.path, source.settings) for file in files}
        if len(formats) != 1 or not formats <= _SCANS.keys():
            return None
        (format,) = formats
        if format == "csv" and copy_folder and _is_plain_path(str(copy_folder)):
            from flowkb.engines.duckdb.scans.csv_copy import copied_csv_scan

            with suppress(*_DOUBTS):
                return copied_csv_scan(source, files, copy_folder)
        return _SCANS[format](source, files)
    except _DOUBTS:
        # If this is a fault, the reader meets it too, and says where it is.
        return None


def _is_plain_path(path: str) -> bool:
    """Whether DuckDB takes the path for just this local file, which is not compressed."""
    is_local = path.startswith("/") and "://" not in path
    is_compressed = path.lower().endswith(tuple(COMPRESSIONS))
    return is_local and not is_compressed and path.isprintable() and _GLOB_CHARACTERS.isdisjoint(path)
