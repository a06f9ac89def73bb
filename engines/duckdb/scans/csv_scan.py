"""CSV files that DuckDB can scan.

A plain file starts with its header, if it has one. Each line after that is a row with the same number of cells, and
each cell is bare or wholly in quotes. A cell that is read is empty, a null text, or a plain value of its type.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from flowkb.connectors.arrow_types import is_number, schema_of
from flowkb.connectors.column_names import places_of
from flowkb.connectors.duckdb_connection import sql_type
from flowkb.connectors.files import File
from flowkb.connectors.formats.cell_settings import CellSettings, cell_settings
from flowkb.connectors.formats.csv_layout import CsvLayout, layout_of
from flowkb.connectors.sources import Source
from flowkb.engines.duckdb.scans.line_blocks import PIECE_BYTES
from flowkb.engines.duckdb.scans.plain_lines import any_of, count_plain_lines, literal
from flowkb.engines.duckdb.scans.plain_values import plain_value
from flowkb.engines.duckdb.scans.scan import NativeScan, NotPlainError, text_list, text_struct
from flowkb.kb.xlm.conventions import quote_value, quoted

_DELIMITERS = frozenset(",;\t|")
#: A row is plain only if one of so many first cells starts with more than a space, since the reader skips empty rows.
_TELLING_CELLS = 4
#: DuckDB takes a file to have 42 rows unless it may look into it, and would then hold the wrong side of a join.
_FEWEST_ROWS_TO_SNIFF = 1_000


class _Cell(NamedTuple):
    """How the cells at one place are written and read."""

    #: The pattern of one that starts with more than a space, and that of any other.
    filled: str
    blank: str
    #: The type that DuckDB's scanner gives it, and the SQL that makes the column of that.
    scanned_type: str = "VARCHAR"
    sql: str = ""


def csv_scan(source: Source, files: Sequence[File]) -> NativeScan:
    """It raises NotPlainError unless all the files are plain, and have the same header."""
    schema = schema_of(source.columns)
    layout = shared_layout(source, files)
    places = places_of(schema.names, layout.header, "")
    if len(set(places)) < len(places):
        raise NotPlainError

    cells = [_text_cell(layout.delimiter)] * len(layout.header)
    items = []
    for place, column, settings in zip(places, schema, cell_settings(schema.names, source.settings), strict=True):
        cells[place] = _read_cell(f"cell{place}", column.type, settings, layout.delimiter)
        items.append(f"CAST({cells[place].sql} AS {sql_type(source.columns[column.name])}) AS {quoted(column.name)}")

    heading, line_end = heading_of(files[0].path, layout)
    rows = count_plain_lines(files, _row_pattern(cells, layout.delimiter), line_end, heading)
    options = {
        "columns": text_struct({f"cell{place}": cell.scanned_type for place, cell in enumerate(cells)}),
        "header": str(layout.lines == 1),
        "delim": quote_value(layout.delimiter),
        "new_line": r"'\r\n'" if line_end == b"\r\n" else r"'\n'",
        "auto_detect": str(rows >= _FEWEST_ROWS_TO_SNIFF * len(files)),
    }
    stated = ", ".join(f"{name} = {value}" for name, value in options.items())
    fixed = """quote = '"', escape = '"', comment = '', skip = 0, sample_size = 1, hive_partitioning = false"""
    paths = text_list(file.path for file in files)
    return NativeScan(f"SELECT {', '.join(items)} FROM read_csv({paths}, {stated}, {fixed})", rows, files)


def shared_layout(source: Source, files: Sequence[File]) -> CsvLayout:
    """The layout that the reader finds for each of the files, given that they all start with the same line."""
    first, *others = files
    names = list(source.columns)
    layout = layout_of(first.path, names, source.settings)
    if layout.lines > 1 or layout.is_spaced or layout.padding or layout.delimiter not in _DELIMITERS:
        raise NotPlainError
    # No other row or delimiter can beat a first line that names several columns, and has even rows below it.
    is_by_name = source.settings.get("header", "true").lower() == "true" and layout.lines == 1
    is_named_in_full = len(layout.header) > 1 and all(map(str.strip, layout.header))
    has_one_delimiter = _DELIMITERS.isdisjoint("".join(layout.header))
    is_certain = is_by_name and is_named_in_full and has_one_delimiter and source.settings.get("header_row", "1") == "1"
    if not is_certain and any(layout_of(file.path, names, source.settings) != layout for file in others):
        raise NotPlainError
    return layout


def heading_of(path: str, layout: CsvLayout) -> tuple[bytes, bytes]:
    """The bytes before the file's first row, and those that end its lines."""
    with Path(path).open("rb") as file:
        line = file.readline(PIECE_BYTES)
    line_end = b"\r\n" if line.endswith(b"\r\n") else b"\n"
    if not layout.lines:
        return b"", line_end

    # DuckDB parses the header in order to skip it, so that must be plain too.
    rest = line.decode("utf-8-sig")
    for name, following in zip(layout.header, [layout.delimiter] * (len(layout.header) - 1) + [""], strict=True):
        written = quoted(name) if rest.startswith('"') or '"' in name else name
        if not rest.startswith(written + following):
            raise NotPlainError
        rest = rest.removeprefix(written + following)
    if rest != line_end.decode():
        raise NotPlainError
    return line, line_end


def _text_cell(delimiter: str) -> _Cell:
    # The reader takes a NUL for a sign of UTF-16, and some bytes at the start of a file for those of a workbook.
    never = r'\x00-\x08\n\r\x0e-\x1f"'
    bare = f"[^{never}{literal(delimiter)}]"
    enclosed = f'(?:[^{never}]|"")'
    space = r"\t\x0b\x0c "
    filled = f'[^{never}{space}{literal(delimiter)}]{bare}*|"(?:[^{never}{space}]|""){enclosed}*"'
    return _Cell(filled, blank=f'| {bare}*|""|" {enclosed}*"')


def _read_cell(name: str, kind: pa.DataType, settings: CellSettings, delimiter: str) -> _Cell:
    text = name
    if settings.null_texts:
        text = f"CASE WHEN {name} NOT IN ({', '.join(map(quote_value, settings.null_texts))}) THEN {name} END"
    if pa.types.is_string(kind):
        return _text_cell(delimiter)._replace(sql=text)

    value = plain_value(kind, settings.notation._replace(doubts_points=delimiter == ";"))
    null_texts = [literal(null) for null in settings.null_texts if _can_be_bare(null, delimiter)]
    written = any_of([value.pattern, *null_texts])
    filled = f'"{written}"'
    if settings.notation.decimal_mark != delimiter or pa.types.is_integer(kind) or not is_number(kind):
        filled += f"|{written}"
    sql = value.conversion.format(text)
    # The scanner is quicker than a CAST. It would guess the format of a date, though.
    if sql == name and kind in (pa.int64(), pa.float64()):
        return _Cell(filled, '|""', "BIGINT" if pa.types.is_integer(kind) else "DOUBLE", sql)
    return _Cell(filled, '|""', sql=sql)


def _can_be_bare(text: str, delimiter: str) -> bool:
    return bool(text[:1].strip()) and text.isprintable() and '"' not in text and delimiter not in text


def _row_pattern(cells: list[_Cell], delimiter: str) -> str:
    """The pattern of a row. It has an alternative for each of the first cells, in which that is the first filled."""
    separator = literal(delimiter)
    either = [any_of([cell.filled, cell.blank]) for cell in cells]
    starts = []
    for place, cell in enumerate(cells[:_TELLING_CELLS]):
        before = [any_of([earlier.blank]) for earlier in cells[:place]]
        starts.append(separator.join([*before, any_of([cell.filled]), *either[place + 1 : _TELLING_CELLS]]))
    return separator.join([any_of(starts), *either[_TELLING_CELLS:]])
