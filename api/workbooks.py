"""Rows as the bytes of a file for a spreadsheet: a workbook, or CSV."""

import io
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from flowkb.api.query_tables import query_table
from flowkb.connectors import file_writer
from flowkb.connectors.arrow_types import arrow_type
from flowkb.connectors.data_frames import as_arrow, frame_columns
from flowkb.connectors.stored_types import data_type_of
from flowkb.connectors.type_coercion import fitted
from flowkb.connectors.workbook_writer import check_sheet_name, write_workbook
from flowkb.kb.sparql.results import QueryResult


def to_xlsx(rows: object, *, sheet: str = "Sheet1") -> bytes:
    """A `Run`, a `QueryResult`, or a table of pandas, Polars or Arrow, as the .xlsx file of `write_file`.

    Text is never a formula or a link. It raises RunError for more rows or longer text than a sheet holds.
    """
    check_sheet_name(sheet, "to_xlsx")
    batches, schema = _batches(rows, "What to_xlsx is given")
    file = io.BytesIO()
    write_workbook(batches, schema, file, "The workbook", sheet)
    return file.getvalue()


def to_csv(rows: object) -> bytes:
    """A `Run`, a `QueryResult`, or a table of pandas, Polars or Arrow, as CSV in UTF-8.

    Text that a spreadsheet would take for a formula gets a `'` before it.
    """
    batches, schema = _batches(rows, "What to_csv is given")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rows.csv")
        file_writer.write(batches, schema, str(file), {"format": "csv", "guard_formulas": "true"})
        return file.read_bytes()


def _batches(rows: object, title: str) -> tuple[Iterable[pa.RecordBatch], pa.Schema]:
    """The rows in flowkb's own data types. `title` is what an error calls them."""
    if isinstance(rows, QueryResult):
        rows = query_table(rows)
    columns = frame_columns(rows, title)
    table = pa.table([as_arrow(values) for _, values in columns], names=[name for name, _ in columns])
    schema = pa.schema([(field.name, arrow_type(data_type_of(field.type))) for field in table.schema])
    return fitted((batch.columns for batch in table.to_batches()), schema, "The table"), schema
