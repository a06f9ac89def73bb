"""A flow's files, as DuckDB's SQL reads and writes them."""

from collections.abc import Mapping
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa

from flowkb.connectors import file_writer, sources
from flowkb.connectors.column_names import folded
from flowkb.connectors.files import StaleFilesError, files_at
from flowkb.connectors.partitions import is_partition
from flowkb.connectors.shown_values import row_text
from flowkb.connectors.text_dates import directives_of
from flowkb.kb.errors import FlowkbError, InputError
from flowkb.kb.sources.encodings import codec_name
from flowkb.kb.xlm.conventions import FILE_PATH, ROW_NUMBER, quote_value, quoted
from flowkb.relational.expressions.data_types import NUMBERS
from flowkb.relational.operators.stores import Scan
from flowkb.relational.sql.expression_printer import ExpressionPrinter
from flowkb.translators.context import Context
from flowkb.translators.layouts import Layout, layout_of, settled_path, writes_folder

_COMPARED_ROWS = 2000
#: DuckDB's names, by Python's, for the encodings besides UTF-8 that it reads with no extension.
_BUILT_IN_ENCODINGS = {"iso8859-1": "latin-1", "utf-16": "utf-16", "utf-16-le": "utf-16"}


def scan(source: Scan, printer: ExpressionPrinter, context: Context) -> str:
    """The call in FROM that reads a source's files, such as `read_parquet('trips.parquet')`."""
    node = source.origin.name
    layout = layout_of(source, context)
    path = settled_path(source.settings[FILE_PATH], node, context)
    if layout.format == "parquet":
        return _parquet_scan(source, path, context)
    if Path(context.folder, path).is_dir():
        path += "/*"
    files = quote_value(path)
    columns = _columns_option(layout, printer)
    if layout.format == "jsonl":
        if _duckdb_encoding(layout):
            raise _unwritable(node, f"its file is in {layout.encoding}, and DuckDB reads JSON only in UTF-8")
        return f"read_json({files}, {columns})"
    if layout.format not in ("csv", "text"):
        raise _unwritable(node, f"DuckDB does not read {layout.format} files")
    header_lines = 1 if layout.has_header else 0
    if layout.skipped > header_lines:
        raise _unwritable(node, "DuckDB does not read a title above the header")

    rows = _first_rows(source, layout)
    options = ", ".join(_csv_options(source, layout, is_compared=bool(rows)))
    arguments = f"{options},\n              {columns}"
    if rows:
        difference = _misreading(rows, f"read_csv({quote_value(layout.file or '')}, {arguments})")
        if difference:
            raise _unwritable(node, f"{difference}. First convert it to plain CSV or Parquet with `kb run`")
    return f"read_csv({files}, {arguments})"


def copy(query: str, settings: Mapping[str, str], node: str, context: Context) -> str:
    """The statement that writes a query's rows to a sink's file."""
    if settings.get("guard_formulas", "").lower() == "true":
        raise _unwritable(node, "COPY does not guard formulas")
    if file_writer.format_of(settings) == "xlsx":
        raise _unwritable(node, "COPY does not write workbooks")
    if writes_folder(settings, context):
        raise _unwritable(node, f"COPY does not write a folder of parts. Name a file with --set {node}.{FILE_PATH}=...")
    path = quote_value(settled_path(settings[FILE_PATH], node, context))
    return f"COPY (\n{query}\n) TO {path} ({file_writer.copy_options(settings)})"


def _parquet_scan(source: Scan, path: str, context: Context) -> str:
    """The call that reads Parquet. The files that are here show its partitions, and whether their columns differ."""
    import pyarrow.parquet

    local = Path(context.folder, path)
    files: list[str] = []
    schemas = []
    try:
        files = [] if "://" in path else [file.path for file in files_at(str(local), source.origin.name)]
        schemas = [pyarrow.parquet.read_schema(file) for file in files]
    except StaleFilesError as error:
        raise InputError(error.message) from None
    except (FlowkbError, OSError, pa.ArrowException):
        # The files may exist only where the SQL is to run.
        pass
    wanted = set(map(folded, source.stored_columns))
    for stored in chain.from_iterable(schemas):
        if folded(stored.name) in wanted and (pa.types.is_nested(stored.type) or pa.types.is_duration(stored.type)):
            cause = f"DuckDB reads the column {stored.name!r} as {stored.type}, and a run as JSON text or as seconds"
            raise _unwritable(source.origin.name, cause)
    if local.is_dir():
        partitions = filter(is_partition, Path(files[0]).parent.relative_to(local).parts) if files else ()
        path = "/".join([path, *(f"{folder.partition('=')[0]}=*" for folder in partitions), "*"])
    if all(schema.equals(schemas[0]) for schema in schemas):
        return f"read_parquet({quote_value(path)})"
    return f"read_parquet({quote_value(path)}, union_by_name = true)"


def _unwritable(node: str, cause: str) -> InputError:
    return InputError(f"node {node!r} cannot be written in SQL: {cause}.")


def _columns_option(layout: Layout, printer: ExpressionPrinter) -> str:
    columns = []
    for name, data_type in layout.columns.items():
        columns.append(f"{quote_value(name)}: {quote_value(printer.type_name(data_type))}")
    return "columns = {" + ", ".join(columns) + "}"


def _csv_options(source: Scan, layout: Layout, is_compared: bool) -> list[str]:
    """The options of `read_csv`, but for the columns. `is_compared` says that they will be tried on the file."""
    # Plain text has no delimiter, so it gets one that no text has.
    delimiter = layout.delimiter or "\x01"
    options = [f"header = {str(layout.has_header).lower()}", f"delim = {quote_value(delimiter)}"]
    if encoding := _duckdb_encoding(layout):
        options.append(f"encoding = {quote_value(encoding)}")
    if null_text := source.settings.get("null_text"):
        options.append(f"nullstr = ['', {quote_value(null_text)}]")
    if layout.decimal_mark:
        options.append(f"decimal_separator = {quote_value(layout.decimal_mark)}")
    if layout.date_format and (directives := directives_of(layout.date_format)):
        options.append(f"dateformat = {quote_value(directives)}")
    if is_compared and (thousands := _thousands_mark(layout)):
        options.append(f"thousands = {quote_value(thousands)}")
    if layout.format == "text":
        options += ["quote = ''", "null_padding = true", "strict_mode = false"]
    options.append("auto_detect = false")
    return options


def _thousands_mark(layout: Layout) -> str | None:
    """The mark between thousands, if the file's first numbers have one."""
    mark = "." if layout.decimal_mark == "," else ","
    for name, cells in layout.samples.items():
        if layout.columns[name].startswith(NUMBERS) and mark in "".join(cells):
            return mark
    return None


def _duckdb_encoding(layout: Layout) -> str | None:
    """DuckDB's name for the file's encoding, or None if the file can be read as UTF-8."""
    if not layout.encoding:
        return None
    codec = codec_name(layout.encoding)
    if codec == "ascii":
        return None
    if codec.startswith("cp"):
        # DuckDB's extension has the code pages by this name: cp1252 for windows-1252.
        return codec
    return _BUILT_IN_ENCODINGS.get(codec, layout.encoding)


def _first_rows(source: Scan, layout: Layout) -> Any:
    """The file's first rows, as a run reads them. None if it cannot, or DuckDB would need an extension to try."""
    if layout.file is None or _duckdb_encoding(layout) not in (None, *_BUILT_IN_ENCODINGS.values()):
        return None
    row_number = source.settings.get(ROW_NUMBER)
    columns = {name: data_type for name, data_type in source.columns.items() if name != row_number}
    try:
        batch = next(sources.Source(source.origin.name, source.settings, columns).read(layout.file), None)
    except FlowkbError:
        return None
    return batch.slice(0, _COMPARED_ROWS) if batch else None


def _misreading(rows: Any, read_csv: str) -> str | None:
    """How DuckDB's call fails to give these rows, if it does.

    A run takes more forms of CSV than DuckDB's reader does, so only trying tells if they agree.
    """
    import duckdb

    from flowkb.connectors.arrow_types import recast
    from flowkb.connectors.duckdb_connection import connect

    query = f"SELECT {', '.join(map(quoted, rows.schema.names))} FROM {read_csv} LIMIT {rows.num_rows}"
    duckdb_rows = []
    try:
        with connect() as connection:
            for batch in connection.sql(query).to_arrow_table().to_batches():
                duckdb_rows += recast(batch, rows.schema).to_pylist()
    except duckdb.Error as error:
        return f"DuckDB's own reader fails on its file: {_cause_in(str(error))}"
    for ours, theirs in zip_longest(rows.to_pylist(), duckdb_rows):
        # NaN is not equal to itself, but its text is.
        if repr(ours) != repr(theirs):
            given = row_text(theirs or {}) or "no row"
            return f"DuckDB's own reader would give {given} where a run gives {row_text(ours)}"
    return None


def _cause_in(message: str) -> str:
    """The one line of DuckDB's long message that says what is wrong."""
    lines = message.splitlines()
    causes = [line for line in lines if line.startswith("Error when")]
    return (causes or lines)[0].rstrip(". ")
