"""Parquet files that DuckDB can scan.

Plain files are all alike, each column has a type that converts to the declared one with no loss, and the files'
statistics show that no date or time needs correcting. A column may also come from folders such as `year=2023`.
"""

import re
from collections.abc import Sequence

import pyarrow as pa

from flowkb.connectors.arrow_types import arrow_type
from flowkb.connectors.column_names import absent_from, folded, places_of
from flowkb.connectors.duckdb_connection import sql_type
from flowkb.connectors.files import File
from flowkb.connectors.partitions import OLD_NULL, partitions_of
from flowkb.connectors.sources import Source
from flowkb.connectors.text_notation import Notation
from flowkb.engines.duckdb.scans.parquet_checksums import check_pages
from flowkb.engines.duckdb.scans.plain_values import plain_value
from flowkb.engines.duckdb.scans.scan import NativeScan, NotPlainError, text_list
from flowkb.kb.xlm.conventions import quoted
from flowkb.relational.declarations import Columns

_PLAIN_FOLDER_TEXT = r"[\w .-]+"
#: For a declared type, the other types that a file's column may have.
_CONVERTIBLE_TYPES = {
    pa.int64(): (pa.int8(), pa.int16(), pa.int32(), pa.uint8(), pa.uint16(), pa.uint32()),
    pa.float64(): (pa.float32(),),
    pa.string(): (pa.large_string(), pa.string_view()),
    pa.binary(): (pa.large_binary(), pa.binary_view()),
}


def parquet_scan(source: Source, files: Sequence[File]) -> NativeScan:
    """It raises NotPlainError unless all the files are plain."""
    import pyarrow.parquet

    from flowkb.connectors.formats.parquet_times import has_plain_dates

    schema = pyarrow.parquet.read_schema(files[0].path)
    # DuckDB cannot tell apart names that differ only in case.
    if len({name.lower() for name in schema.names}) < len(schema.names):
        raise NotPlainError
    in_folders = absent_from(schema.names, source.columns)
    in_files = [name for name in source.columns if name not in in_folders]
    stored_columns = {}
    for name, place in zip(in_files, places_of(in_files, schema.names, ""), strict=True):
        stored_columns[name] = schema.field(place)
        if not _converts(stored_columns[name].type, arrow_type(source.columns[name])):
            raise NotPlainError
    read_names = {name: field.name for name, field in stored_columns.items()}
    options = "hive_partitioning = false"
    if in_folders:
        read_names |= _partition_keys({name: source.columns[name] for name in in_folders}, files, schema.names)
        options = "hive_partitioning = true, hive_types_autocast = false"

    rows = 0
    for file in files:
        metadata = pyarrow.parquet.read_metadata(file.path)
        if not schema.equals(metadata.schema.to_arrow_schema()):
            raise NotPlainError
        if not has_plain_dates(file.path, stored_columns.values()):
            raise NotPlainError
        check_pages(file.path, metadata, read_names.values())
        rows += metadata.num_rows

    items = []
    for name, data_type in source.columns.items():
        items.append(f"CAST({quoted(read_names[name])} AS {sql_type(data_type)}) AS {quoted(name)}")
    sql = f"SELECT {', '.join(items)} FROM read_parquet({text_list(file.path for file in files)}, {options})"
    return NativeScan(sql, rows, files, stored_columns)


def _partition_keys(columns: Columns, files: Sequence[File], stored_names: list[str]) -> dict[str, str]:
    """The name that the folders have for each of these columns. All files must lie in the same kinds of folder."""
    keys = list(partitions_of(files[0].path))
    # DuckDB would take a folder's value in the place of a stored one.
    if len(set(map(folded, [*keys, *stored_names]))) < len(keys) + len(stored_names):
        raise NotPlainError
    read_keys = {name: keys[place] for name, place in zip(columns, places_of(columns, keys, ""), strict=True)}
    patterns = dict.fromkeys(keys, _PLAIN_FOLDER_TEXT)
    for name, key in read_keys.items():
        if columns[name] != "string":
            patterns[key] = plain_value(arrow_type(columns[name]), Notation(decimal_mark=".")).pattern
    for file in files:
        partitions = partitions_of(file.path)
        if list(partitions) != keys or file.path.count("=") != len(keys) or "%" in file.path:
            raise NotPlainError
        for key, text in partitions.items():
            if text is None or text.upper() == OLD_NULL or not re.fullmatch(patterns[key], text):
                raise NotPlainError
    return read_keys


def _converts(stored: pa.DataType, wanted: pa.DataType) -> bool:
    if pa.types.is_dictionary(stored):
        return _converts(stored.value_type, wanted)
    if pa.types.is_timestamp(stored) and pa.types.is_timestamp(wanted):
        return stored.unit in ("ms", "us")
    if pa.types.is_decimal128(stored) and pa.types.is_decimal(wanted):
        has_room = wanted.precision - wanted.scale >= stored.precision - stored.scale
        return bool(has_room and wanted.scale >= stored.scale)
    return stored == wanted or stored in _CONVERTIBLE_TYPES.get(wanted, ())
