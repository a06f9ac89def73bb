"""Parquet, of which only the wanted columns are read."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from flowkb.connectors.column_names import places_of
from flowkb.connectors.file_kinds import TELLING_BYTES, wrong_kind
from flowkb.connectors.files import seekable
from flowkb.connectors.formats.excerpts import excerpt_of
from flowkb.connectors.formats.parquet_times import ParquetTimes
from flowkb.connectors.stored_types import data_type_of
from flowkb.connectors.type_coercion import fitted
from flowkb.kb.errors import RunError

_MAGIC = b"PAR1"
_BATCH_ROWS = 131_072
_BATCH_BYTES = 1 << 27
#: How Parquet stores an interval, which Arrow takes for 12 bytes.
_INTERVAL = struct.Struct("<iiI")


def read(path: str, schema: Any, settings: Mapping[str, str]) -> Iterator[Any]:
    row_groups = excerpt_of(path, settings)
    with _opened(path) as file:
        if not schema:
            yield from file.iter_batches(_BATCH_ROWS, row_groups, columns=[])
            return
        present = file.schema_arrow.names
        names = [present[place] for place in places_of(schema.names, present, path)]
        parts = (list(map(_decoded, columns, schema.types)) for columns in _columns(path, file, names, row_groups))
        yield from fitted(parts, schema, path, settings)


def column_names(path: str, _wanted: Sequence[str], _settings: Mapping[str, str]) -> list[str]:
    with _opened(path) as file:
        names: list[str] = file.schema_arrow.names
    return names


def data_types(path: str) -> list[tuple[str, str | None]]:
    """The name and the data type of each column. One of Arrow's type `null` has none."""
    with _opened(path) as file:
        intervals = _interval_columns(file)
        columns: list[tuple[str, str | None]] = []
        for field in file.schema_arrow:
            if field.name in intervals:
                data_type = "string"
            else:
                fits_integer = pa.types.is_uint64(field.type) and _fits_integer(file.metadata, field.name)
                data_type = data_type_of(field.type, fits_integer=fits_integer)
            columns.append((field.name, None if pa.types.is_null(field.type) else data_type))
    return columns


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    with seekable(path) as stream:
        try:
            # Spark and Hive write times as INT96. In nanoseconds, as Arrow would have them, only 1677 to 2262 fit.
            file = pyarrow.parquet.ParquetFile(
                stream, pre_buffer=False, page_checksum_verification=True, coerce_int96_timestamp_unit="us"
            )
        except pa.ArrowInvalid:
            _refuse_other_content(path, stream)
            raise
        yield file


def _refuse_other_content(path: str, stream: Any) -> None:
    """Raise RunError if the file's first and last bytes tell why Arrow could not open it."""
    stream.seek(0)
    start = stream.read(TELLING_BYTES)
    if fault := wrong_kind(path, start, "a Parquet file"):
        raise RunError(fault)
    stream.seek(max(stream.size() - len(_MAGIC), 0))
    if start.startswith(_MAGIC) and stream.read() != _MAGIC:
        raise RunError(f"{path} cannot be read: it is cut off, or is still being written.")


def _columns(path: str, file: Any, names: list[str], row_groups: list[int] | None) -> Iterator[list[Any]]:
    """The columns that have these names in the file, some rows at a time."""
    distinct_names = list(dict.fromkeys(names))
    times = ParquetTimes(path, file)
    intervals = _interval_columns(file)
    earlier_rows = 0
    for batch in file.iter_batches(_batch_rows(file.metadata), row_groups, columns=distinct_names):
        columns = []
        for name in names:
            column = batch.column(name)
            # Arrow does not look whether the texts that it reads are UTF-8.
            column.validate(full=True)
            if name in intervals:
                column = _as_intervals(column)
            columns.append(times.corrected(name, column, earlier_rows))
        earlier_rows += batch.num_rows
        yield columns


def _decoded(column: Any, wanted: Any) -> Any:
    """Bytes that are valid UTF-8 as text, if text is wanted. Impala and early Hive do not mark their strings."""
    if pa.types.is_string(wanted) and pa.types.is_binary(column.type):
        with suppress(pa.ArrowInvalid):
            return column.cast(wanted)
    return column


def _interval_columns(file: Any) -> set[str]:
    return {column.path for column in file.schema if column.converted_type == "INTERVAL"}


def _as_intervals(column: Any) -> Any:
    intervals: list[tuple[int, int, int] | None] = []
    for stored in column.to_pylist():
        if stored is None:
            intervals.append(None)
        else:
            months, days, milliseconds = _INTERVAL.unpack(stored)
            intervals.append((months, days, milliseconds * 1_000_000))
    return pa.array(intervals, pa.month_day_nano_interval())


def _fits_integer(metadata: Any, name: str) -> bool:
    """Whether the statistics show that each of a column's unsigned numbers is below 2**63."""
    place = [column.path for column in metadata.schema].index(name)
    for number in range(metadata.num_row_groups):
        statistics = metadata.row_group(number).column(place).statistics
        if statistics is None:
            return False
        if statistics.num_values and not (statistics.has_min_max and 0 <= statistics.max < 2**63):
            return False
    return True


def _batch_rows(metadata: Any) -> int:
    """How many rows to read at a time: fewer where rows are large, as with pictures."""
    size = sum(metadata.row_group(number).total_byte_size for number in range(metadata.num_row_groups))
    rows_that_fit: int = _BATCH_BYTES * metadata.num_rows // max(size, 1)
    return min(max(rows_that_fit, 1), _BATCH_ROWS)
