"""Spark's own scan of Parquet, for files that it reads just as flowkb's reader does.

All that is known to be safe is listed here: settings, paths, types, codecs and encodings. Anything else is left to
flowkb's reader, which also reports any fault.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet
from pyspark.sql import DataFrame

from flowkb.connectors.arrow_types import schema_of
from flowkb.connectors.column_names import places_of
from flowkb.connectors.formats.parquet_times import has_plain_dates
from flowkb.connectors.sources import Source, format_of
from flowkb.kb.errors import RunError
from flowkb.relational.sql.dialects import SPARK

_SETTINGS = frozenset({"file_path", "format"})
#: Hadoop takes some characters for a pattern or a scheme, and passes over some names.
_PLAIN_PATH = re.compile(r"(/[\w .=@+-]+)*/[^\W_][\w .=@+-]*\.(parquet|pq)", re.IGNORECASE)
#: For each declared type, those that a column may have in the file, and what Spark calls them.
_STORED_TYPES = {
    pa.int64(): {pa.int8(): "tinyint", pa.int16(): "smallint", pa.int32(): "int", pa.int64(): "bigint"},
    pa.float64(): {pa.float32(): "float", pa.float64(): "double"},
    pa.bool_(): {pa.bool_(): "boolean"},
    pa.string(): dict.fromkeys([pa.string(), pa.large_string(), pa.string_view()], "string"),
    pa.binary(): dict.fromkeys([pa.binary(), pa.large_binary()], "binary"),
    pa.date32(): {pa.date32(): "date"},
    pa.timestamp("us", "UTC"): {
        pa.timestamp("us", "UTC"): "timestamp",
        pa.timestamp("ms", "UTC"): "timestamp",
        pa.timestamp("us"): "timestamp_ntz",
        pa.timestamp("ms"): "timestamp_ntz",
    },
}
_CODECS = frozenset({"UNCOMPRESSED", "SNAPPY", "GZIP", "ZSTD"})
_ENCODINGS = frozenset({"PLAIN", "PLAIN_DICTIONARY", "RLE_DICTIONARY", "RLE", "BIT_PACKED", "DELTA_BINARY_PACKED"})
#: Spark's scan holds a whole row group, and this many of its rows decoded, however large they are.
_BATCH_ROWS = 4096
_MOST_GROUP_BYTES = 1 << 28
_MOST_ROW_BYTES = 1 << 13
_READ_OPTIONS = {
    "parquet.page.verify-checksum.enabled": "true",
    "datetimeRebaseMode": "CORRECTED",
    "ignoreCorruptFiles": "false",
    "ignoreMissingFiles": "false",
    # Hadoop's usual way to local files would refuse one by the `.crc` that an earlier file of its name has left.
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
    # With this, no folder's name is taken for a column.
    "recursiveFileLookup": "true",
}


class ParquetScan(NamedTuple):
    paths: Sequence[str]
    #: For each of the source's columns, its name in the files and its type there, as Spark has it.
    columns: dict[str, tuple[str, str]]
    rows: int

    def frame(self, spark: Any) -> DataFrame:
        """The rows under the source's names, with the types that the files have."""
        declarations = {}
        values = []
        for name, (stored_name, stored_type) in self.columns.items():
            value = SPARK.name(stored_name)
            declarations[value] = f"{value} {stored_type}"
            if stored_type == "string":
                value = f"validate_utf8({value})"
            if stored_type in ("float", "double"):
                # The statistics of such a column may leave NaN out, and its rows would be skipped by them.
                spark.conf.set("spark.sql.parquet.filterPushdown", "false")
            values.append(f"{value} AS {SPARK.name(name)}")
        reader = spark.read.schema(", ".join(declarations.values())).options(**_READ_OPTIONS)
        files: DataFrame = reader.parquet(*[f"file:{path}" for path in self.paths])
        return files.selectExpr(*values)


def faithful_scan(source: Source, paths: Sequence[str]) -> ParquetScan | None:
    """The scan of the source's files, if Spark can be trusted with them all."""
    if not paths or not source.settings.keys() <= _SETTINGS or not all(map(_PLAIN_PATH.fullmatch, paths)):
        return None
    if format_of(paths[0], source.settings) != "parquet":
        return None
    columns = None
    rows = 0
    for path in paths:
        try:
            metadata = pyarrow.parquet.read_metadata(path)
            own_columns = _stored_columns(path, metadata, schema_of(source.columns))
        except (OSError, RunError, pa.ArrowException):
            return None
        if not own_columns or columns not in (None, own_columns):
            return None
        columns = own_columns
        rows += metadata.num_rows
    assert columns
    return ParquetScan(paths, columns, rows)


def _stored_columns(path: str, metadata: Any, declared: pa.Schema) -> dict[str, tuple[str, str]] | None:
    """The name and the type that each declared column has in one file, or None if any is not safe to scan."""
    stored = metadata.schema.to_arrow_schema()
    # Spark cannot tell apart names that differ only in case.
    if len({name.lower() for name in stored.names}) < len(stored.names):
        return None
    fields = [stored.field(place) for place in places_of(declared.names, stored.names, path)]
    columns = {}
    for field, wanted in zip(fields, declared, strict=True):
        spark_type = _spark_type(field.type, wanted.type)
        # Parquet's own library takes a dot for the way into a nested column.
        if spark_type is None or "." in field.name:
            return None
        columns[wanted.name] = (field.name, spark_type)
    if _has_usual_chunks(metadata, fields) and has_plain_dates(path, fields):
        return columns
    return None


def _spark_type(stored: Any, declared: Any) -> str | None:
    if pa.types.is_dictionary(stored):
        stored = stored.value_type
    if pa.types.is_decimal(declared):
        return f"decimal({declared.precision},{declared.scale})" if stored == declared else None
    return _STORED_TYPES.get(declared, {}).get(stored)


def _has_usual_chunks(metadata: Any, fields: Sequence[pa.Field]) -> bool:
    """Whether these columns have only codecs and encodings that Spark reads, and sizes that it has memory for."""
    names = {field.name for field in fields}
    places = [place for place, column in enumerate(metadata.schema) if column.path in names]
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        chunks = [group.column(place) for place in places]
        size = sum(chunk.total_uncompressed_size for chunk in chunks)
        if size > _MOST_GROUP_BYTES or size > _MOST_ROW_BYTES * max(group.num_rows, _BATCH_ROWS):
            return False
        for chunk in chunks:
            if chunk.compression not in _CODECS or not _ENCODINGS.issuperset(chunk.encodings):
                return False
    return True
