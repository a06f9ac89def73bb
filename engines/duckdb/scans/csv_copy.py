"""CSV files whose columns are copied to Parquet in one pass, for DuckDB to scan in their place.

To match every line and then have DuckDB parse it is two passes, and DuckDB takes long to open each file. Here blocks of
lines are parsed on all cores, by the parser and the casts of flowkb's reader, so the parse is itself the check. The
copy also has statistics, by which DuckDB joins and groups more quickly.

A block is copied only if it means the same by itself as in its file: it has no line break in a cell, and no value
whose notation the rest of the file decides.
"""

import codecs
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from flowkb.connectors.arrow_types import recast, schema_of
from flowkb.connectors.column_names import places_of
from flowkb.connectors.duckdb_connection import sql_type, without_zones
from flowkb.connectors.files import File
from flowkb.connectors.formats.cell_settings import CellSettings, cell_settings
from flowkb.connectors.formats.csv_files import empty_rows
from flowkb.connectors.formats.csv_layout import CsvLayout
from flowkb.connectors.formats.csv_quotes import QuoteCheck
from flowkb.connectors.formats.notations import with_null_for
from flowkb.connectors.sources import Source
from flowkb.connectors.text_values import cast_by_arrow
from flowkb.engines.duckdb.scans.csv_scan import heading_of, shared_layout
from flowkb.engines.duckdb.scans.line_blocks import PIECE_BYTES, as_one_value, count_bytes, map_blocks
from flowkb.engines.duckdb.scans.scan import NativeScan, NotPlainError, text_list
from flowkb.kb.xlm.conventions import quoted

#: A larger copy might not stay in the system's cache.
_MOST_BYTES = 4 << 30
#: A digit and its delimiter become eight bytes.
_MOST_GROWTH = 4
#: DuckDB takes about as long to open a file as to read so many bytes of it.
_SMALL_FILE_BYTES = 100_000


def copied_csv_scan(source: Source, files: Sequence[File], folder: Path) -> NativeScan:
    """The scan of a copy in the `folder`, which is made here. It raises NotPlainError if a copy does not suit."""
    layout = shared_layout(source, files)
    room = min(_MOST_BYTES, shutil.disk_usage(folder.parent).free / _MOST_GROWTH)
    if sum(file.size for file in files) > room or not _is_worth_copying(source, files, layout):
        raise NotPlainError

    schema = schema_of(source.columns)
    places = places_of(schema.names, layout.header, "")
    if len(set(places)) < len(places):
        raise NotPlainError
    # DuckDB cannot tell apart names that differ only in case, so each column is named by its place.
    fields = [column.with_name(str(place)) for place, column in zip(places, schema, strict=True)]
    copier = _BlockCopier(layout, pa.schema(fields), cell_settings(schema.names, source.settings), folder)
    folder.mkdir()
    try:
        parts = map_blocks(copier.copy, files, *heading_of(files[0].path, layout))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    if not parts:
        raise NotPlainError

    stored_columns = dict(zip(schema.names, fields, strict=True))
    items = []
    for name, field in stored_columns.items():
        items.append(f"CAST({quoted(field.name)} AS {sql_type(source.columns[name])}) AS {quoted(name)}")
    copies, row_counts = zip(*parts, strict=True)
    paths = text_list(copy.path for copy in copies)
    sql = f"SELECT {', '.join(items)} FROM read_parquet({paths}, hive_partitioning = false)"
    return NativeScan(sql, sum(row_counts), copies, stored_columns)


def _is_worth_copying(source: Source, files: Sequence[File], layout: CsvLayout) -> bool:
    """Whether a copy is quicker than a check and a scan. For large files, it is not if they have many quotes."""
    if sum(file.size for file in files) <= _SMALL_FILE_BYTES * len(files):
        return True
    with Path(files[0].path).open("rb") as file:
        _header, _, first_rows = file.read(PIECE_BYTES).partition(b"\n")
    return b'"' not in first_rows and 2 * len(source.columns) <= len(layout.header)


@dataclass(frozen=True)
class _BlockCopier:
    layout: CsvLayout
    #: The columns that are read, each named by its place in the file.
    schema: pa.Schema
    settings: list[CellSettings]
    folder: Path

    def copy(self, number: int, block: pa.Buffer) -> tuple[File, int]:
        """Write the block's rows to a file of their own, and give that with the number of rows."""
        _check_bytes(block)
        _check_quotes(block, self.layout.delimiter)
        rows = self._typed(self._parsed(block, self.schema.names))
        if _may_have_empty_rows(rows):
            # The reader skips a row whose other cells are empty too.
            is_empty = empty_rows(self._parsed(block, self._all_names))
            if is_empty is not None:
                rows = rows.filter(pc.invert(is_empty))
        path = self.folder / f"{number}.parquet"
        _write(rows, path)
        return File(str(path), path.stat().st_size), rows.num_rows

    @property
    def _all_names(self) -> list[str]:
        return [str(place) for place in range(len(self.layout.header))]

    def _parsed(self, block: pa.Buffer, names: list[str]) -> pa.RecordBatch:
        """The cells of these columns, as text. Arrow raises an error for a row with too many or too few."""
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(column_names=self._all_names, block_size=block.size, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=self.layout.delimiter),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
                include_columns=names,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        if not table.num_rows:
            raise NotPlainError
        (batch,) = table.combine_chunks().to_batches()
        return batch

    def _typed(self, texts: pa.RecordBatch) -> pa.RecordBatch:
        arrays = []
        for field, settings in zip(self.schema, self.settings, strict=True):
            cells = texts.column(field.name)
            for null_text in settings.null_texts:
                cells = with_null_for(cells, null_text)
            notation = settings.notation._replace(doubts_points=self.layout.delimiter == ";")
            values = cast_by_arrow(cells, field.type, notation)
            if values is None:
                raise NotPlainError
            arrays.append(values)
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema)


def _may_have_empty_rows(rows: pa.RecordBatch) -> bool:
    """Whether no column has a value in every row."""
    for column in rows.columns:
        has_spaces = pa.types.is_string(column.type) and pc.ascii_is_space(column).true_count
        if not column.null_count and not has_spaces:
            return False
    return True


def _write(rows: pa.RecordBatch, path: Path) -> None:
    fields = []
    for field in without_zones(rows.schema):
        # A column that allows no null is quicker to write and to read.
        fields.append(field.with_nullable(rows[field.name].null_count > 0))
    schema = pa.schema(fields)
    # The bounds of doubles leave out NaN, so a filter by them could lose rows.
    bounded = [field.name for field in fields if pa.types.is_integer(field.type)]
    options = {"compression": "none", "use_dictionary": False, "write_statistics": bounded}
    with pyarrow.parquet.ParquetWriter(str(path), schema, **options) as writer:
        writer.write_batch(recast(rows, schema))


def _check_bytes(block: pa.Buffer) -> None:
    """The block must be UTF-8, with no NUL, which the reader takes for a sign of UTF-16."""
    codes = np.frombuffer(block, np.uint8)
    if codes.min() == 0:
        raise NotPlainError
    if codes.max() > 0x7F:
        as_one_value(block, pa.string()).validate(full=True)
        # Arrow drops this mark from the start of what it parses, and a block starts elsewhere than a file.
        if codecs.BOM_UTF8 in block.to_pybytes():
            raise NotPlainError


def _check_quotes(block: pa.Buffer, delimiter: str) -> None:
    """Each quote must be closed on its own line."""
    if not count_bytes(block, '"'):
        return
    check = QuoteCheck(delimiter)
    check.take_in(block.to_pybytes())
    codes = np.frombuffer(block, np.uint8)
    line_breaks = np.flatnonzero((codes == ord("\n")) | (codes == ord("\r")))
    quotes_before = np.searchsorted(np.flatnonzero(codes == ord('"')), line_breaks)
    if not check.is_regular or (quotes_before % 2).any():
        raise NotPlainError
