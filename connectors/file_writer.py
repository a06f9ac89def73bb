"""Rows to one local file, as CSV, lines of text, JSON, Parquet or a workbook. DuckDB writes the kinds of text."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from flowkb.connectors.duckdb_connection import query_over
from flowkb.connectors.files import check_driver, extension, unwritable
from flowkb.connectors.formats.csv_layout import NO_DELIMITERS, delimiter_of
from flowkb.kb.errors import InputError, listing
from flowkb.kb.passwords import masked
from flowkb.kb.xlm.conventions import quote_value, quoted

#: The format that each value of the setting `format`, or each extension, stands for.
_FORMATS = {
    "csv": "csv",
    "tsv": "csv",
    "text": "text",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "json",
    "parquet": "parquet",
    "pq": "parquet",
    "xlsx": "xlsx",
}
_CHOICES = {
    "mode": ("replace", "append", "create"),
    "header": ("true", "false"),
    "guard_formulas": ("true", "false"),
}
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
_NOT_WRITTEN = (".bz2", ".xz", ".zip", ".xls", ".xlsb", ".xlsm", ".ods", ".avro", ".orc")
_SHEET = "Sheet1"
#: What a spreadsheet would take for the start of a formula.
_FORMULA = r"^[=+\-@\t\r]"


def check(step: str, settings: Mapping[str, str]) -> None:
    """Raise InputError for settings with which a sink, to a file or to a table, could not write."""
    for name, choices in _CHOICES.items():
        if name in settings and settings[name].lower() not in choices:
            raise InputError(f"{step}.{name} is {listing(choices, 'or')}, not {settings[name]!r}.")
    delimiter = delimiter_of(settings)
    if len(delimiter.encode()) > 4 or NO_DELIMITERS.intersection(delimiter):
        raise InputError(
            f"{step}.delimiter must be at most 4 bytes, with no quote or line break, and not {delimiter!r}."
        )
    if "table" in settings:
        from flowkb.connectors.databases.connection import check_connection

        check_connection(settings["connection"], step)
    else:
        _check_file(step, settings)


def _check_file(step: str, settings: Mapping[str, str]) -> None:
    if settings.get("format", "auto").lower() not in (*_FORMATS, "auto"):
        formats = listing(dict.fromkeys(_FORMATS.values()), "or")
        raise InputError(f"{step} has the format {settings['format']!r}. It can be {formats}.")
    if settings.get("mode", "replace").lower() != "replace":
        raise InputError(f"{step}.mode is {settings['mode']}, which is for a table. A file is always replaced.")
    suffix = Path(settings["file_path"]).suffix.lower()
    if suffix in _NOT_WRITTEN:
        raise InputError(
            f"{step} cannot write {suffix}. Use .csv, .jsonl, .json, .parquet or .xlsx, and .gz or .zst to compress "
            "text."
        )
    if format_of(settings) == "xlsx":
        from flowkb.connectors.workbook_writer import check_sheet_name

        check_sheet_name(settings.get("sheet", _SHEET), step)
        if suffix in _COMPRESSIONS or settings["file_path"].endswith("/"):
            raise InputError(
                f"{step} writes a workbook, which is one file and is compressed already. End its name in .xlsx."
            )
    check_driver(settings["file_path"])


def check_extension(path: str) -> None:
    """Raise InputError if the file's extension stands for no format, since it may then be a flow's or a script's."""
    if _extension_of({"file_path": path}) not in (*_FORMATS, "txt", ""):
        cause = "the output format cannot be inferred from this extension. Use .csv, .xlsx, .parquet or .jsonl."
        raise InputError(cause, masked("path", path))


def format_of(settings: Mapping[str, str]) -> str:
    """The format that a sink writes: the one that is set, or else its extension's, or else CSV."""
    name = settings.get("format", "auto").lower()
    if name == "auto":
        name = _extension_of(settings)
        # Lines of text have no quoting, so they are written only on request.
        if name == "text":
            return "csv"
    return _FORMATS.get(name, "csv")


def suffix_of(settings: Mapping[str, str]) -> str:
    """How the name of a file ends that has the sink's format and compression, such as `.csv.gz`."""
    format = format_of(settings)
    if format == "parquet":
        return ".parquet"
    if format == "csv" and layout_of(settings)[0] == "\t":
        format = "tsv"
    suffix = ".txt" if format == "text" else f".{format}"
    last_suffix = Path(settings["file_path"]).suffix.lower()
    return suffix + last_suffix if last_suffix in _COMPRESSIONS else suffix


def layout_of(settings: Mapping[str, str]) -> tuple[str, bool]:
    """The delimiter of a text file, and whether it has a header."""
    delimiter = delimiter_of(settings)
    if not delimiter:
        is_tabbed = settings.get("format", "").lower() == "tsv" or _extension_of(settings) == "tsv"
        delimiter = "\t" if is_tabbed else ","
    if "header" in settings:
        return delimiter, settings["header"].lower() == "true"
    return delimiter, format_of(settings) == "csv"


def copy_options(settings: Mapping[str, str]) -> str:
    """The options with which DuckDB's COPY writes the sink's file."""
    format = format_of(settings)
    if format == "parquet":
        return "FORMAT parquet"
    if format == "json":
        return "FORMAT json, ARRAY true"
    if format == "jsonl":
        return "FORMAT json, ARRAY false"
    delimiter, has_header = layout_of(settings)
    options = f"FORMAT csv, HEADER {str(has_header).lower()}, DELIMITER {quote_value(delimiter)}"
    if format == "text":
        options += ", QUOTE '', ESCAPE ''"
    return options


def write(batches: Iterable[Any], schema: Any, path: str, settings: Mapping[str, str]) -> None:
    """Write the rows to `path`, as the sink's settings say. In text, a timestamp is in UTC and bytes are in base64."""
    try:
        if format_of(settings) == "parquet":
            _write_parquet(batches, schema, path)
        elif format_of(settings) == "xlsx":
            _write_workbook(batches, schema, path, settings)
        else:
            _write_text(batches, schema, path, settings)
    except (OSError, duckdb.IOException) as error:
        raise unwritable(settings.get("file_path", path), error) from error


def _extension_of(settings: Mapping[str, str]) -> str:
    return extension(settings.get("file_path", "")).removeprefix(".")


def _write_parquet(batches: Iterable[Any], schema: Any, path: str) -> None:
    import pyarrow.parquet

    # The least and the greatest of a column of doubles would leave NaN out, and a reader would then skip its rows.
    described = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pyarrow.parquet.ParquetWriter(path, schema, write_statistics=described, write_page_checksum=True) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _write_workbook(batches: Iterable[Any], schema: Any, path: str, settings: Mapping[str, str]) -> None:
    from flowkb.connectors.workbook_writer import write_workbook

    has_header = settings.get("header", "true").lower() == "true"
    with Path(path).open("wb") as file:
        write_workbook(batches, schema, file, settings["file_path"], settings.get("sheet", _SHEET), has_header)


def _write_text(batches: Iterable[Any], schema: Any, path: str, settings: Mapping[str, str]) -> None:
    is_csv = format_of(settings) == "csv"
    guards_formulas = is_csv and settings.get("guard_formulas", "").lower() == "true"
    columns = []
    for field in schema:
        value = _value_sql(field, guards_formulas)
        if is_csv and len(schema) == 1:
            # A null by itself would be an empty line, which no reader takes for a row.
            value = f"COALESCE(CAST({value} AS VARCHAR), '')"
        heading = field.name
        if guards_formulas and heading[0] in "=+-@":
            heading = f"'{heading}"
        columns.append(f"{value} AS {quoted(heading)}")
    compression = _COMPRESSIONS.get(Path(path).suffix.lower(), "none")
    options = f"{copy_options(settings)}, COMPRESSION {quote_value(compression)}, USE_TMP_FILE false"
    query_over(batches, schema, f"COPY (SELECT {', '.join(columns)} FROM given) TO {quote_value(path)} ({options})")


def _value_sql(field: Any, guards_formulas: bool) -> str:
    column = quoted(field.name)
    if pa.types.is_binary(field.type):
        return f"to_base64({column})"
    if guards_formulas and pa.types.is_string(field.type):
        return f"regexp_replace({column}, '{_FORMULA}', '''\\0')"
    return column
