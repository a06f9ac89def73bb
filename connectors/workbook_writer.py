"""Rows as a workbook of one sheet, in the format .xlsx.

Each cell is written by its type, so text is never taken for a formula, a link or a number. What a cell cannot hold
as a number or a date is written as text, and so is never changed.
"""

import base64
import math
import re
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from flowkb.connectors.python_values import values_of
from flowkb.kb.errors import InputError, RunError

_MOST_ROWS = 1_048_576
_MOST_COLUMNS = 16_384
#: In the units of UTF-16.
_LONGEST_TEXT = 32_767
#: A spreadsheet keeps so many digits of a number.
_MOST_DIGITS = 15
#: Spreadsheets disagree about the days before this, since Excel has a 29 February 1900.
_FIRST_DAY = date(1900, 3, 1)
#: A later time would be rounded up to the year 10000.
_LAST_MOMENT = datetime(9999, 12, 31, 23, 59, 59, 999_000)
_SHEET_NAME = re.compile(r"(?!')[^\[\]:*?/\\\x00-\x1f]{1,31}(?<!')")
#: A column is as wide as so many of its first cells need, up to the greatest width.
_MEASURED_ROWS = 200
_GREATEST_WIDTH = 60


class _ExactFloat(float):
    """A double that is written in full. XlsxWriter asks for 16 digits, and some need 17."""

    def __format__(self, _specification: str) -> str:
        return repr(float(self))


def check_sheet_name(name: str, step: str) -> None:
    if not _SHEET_NAME.fullmatch(name):
        rule = "1 to 31 characters, with none of []:*?/\\ and no apostrophe at an end"
        raise InputError(f"{step}.sheet has {rule}, so not {name!r}.")


def write_workbook(
    batches: Iterable[Any], schema: Any, file: IO[bytes], title: str, sheet_name: str, has_header: bool = True
) -> None:
    """Write the rows, or raise RunError if a sheet cannot hold them. `title` names the file in a message."""
    table = _gathered(batches, schema, _MOST_ROWS - 1 if has_header else _MOST_ROWS, title)
    columns = []
    for name, values in zip(table.column_names, table.columns, strict=True):
        column = _as_a_sheet_holds(values)
        _refuse_long_text(column, name, title)
        _refuse_far_dates(column, name)
        columns.append(column)
    table = pa.table(columns, names=table.column_names)

    workbook = xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": table.nbytes > 1 << 29})
    sheet = workbook.add_worksheet(sheet_name)
    styles = [workbook.add_format({"num_format": _number_format(kind)}) for kind in table.schema.types]
    for place, name in enumerate(table.column_names):
        sheet.set_column(place, place, _width(name, table.column(place)))
    row = 0
    if has_header:
        bold = workbook.add_format({"bold": True})
        for place, name in enumerate(table.column_names):
            sheet.write_string(row, place, name, bold)
        sheet.freeze_panes(1, 0)
        row += 1
    for batch in table.to_batches(10_000):
        for values in zip(*map(_python_values, batch.columns, batch.column_names), strict=True):
            for place, value in enumerate(values):
                _write_cell(sheet, row, place, value, styles[place])
            row += 1
    try:
        workbook.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        # That is the system's own error, such as that of a full disk.
        raise error.args[0] from None


def _gathered(batches: Iterable[Any], schema: Any, most_rows: int, title: str) -> Any:
    advice = "Write CSV or Parquet instead."
    if len(schema) > _MOST_COLUMNS:
        raise RunError(f"{title} cannot be written: a sheet holds {_MOST_COLUMNS:,} columns. {advice}")
    gathered = []
    rows = 0
    for batch in batches:
        gathered.append(batch)
        rows += batch.num_rows
        if rows > most_rows:
            raise RunError(f"{title} cannot be written: there are more rows than a sheet's {most_rows:,}. {advice}")
    return pa.Table.from_batches(gathered, schema)


def _as_a_sheet_holds(column: Any) -> Any:
    """The column, or its text. If one number is too long all are text, since a sum would pass over just that one."""
    if pa.types.is_binary(column.type):
        texts = [None if value is None else base64.b64encode(value).decode() for value in column.to_pylist()]
        return pa.chunked_array([texts], pa.string())
    if pa.types.is_integer(column.type) and any(abs(end or 0) >= 10**_MOST_DIGITS for end in _extremes(column)):
        return column.cast(pa.string())
    if pa.types.is_decimal(column.type) and column.type.precision > _MOST_DIGITS:
        numbers = column.to_pylist()
        if any(map(_has_too_many_digits, numbers)):
            return pa.chunked_array([[None if number is None else f"{number:f}" for number in numbers]], pa.string())
    return column


def _extremes(column: Any) -> list[Any]:
    return list(pc.min_max(column).as_py().values())


def _has_too_many_digits(number: Decimal | None) -> bool:
    return number is not None and len("".join(map(str, number.as_tuple().digits)).strip("0")) > _MOST_DIGITS


def _refuse_long_text(column: Any, name: str, title: str) -> None:
    # No text has more units of UTF-16 than it has bytes.
    if not pa.types.is_string(column.type) or (pc.max(pc.binary_length(column)).as_py() or 0) <= _LONGEST_TEXT:
        return
    for row, text in enumerate(column.to_pylist(), 1):
        if text and len(text.encode("utf-16-le")) > 2 * _LONGEST_TEXT:
            cause = f"row {row} of the column {name!r} has more than the {_LONGEST_TEXT:,} characters that a cell holds"
            raise RunError(f"{title} cannot be written: {cause}. Write CSV or Parquet instead.")


def _refuse_far_dates(column: Any, name: str) -> None:
    # This is done first, since a workbook that is never closed leaves a temporary file.
    if pa.types.is_temporal(column.type):
        _python_values(column.unique(), name)


def _number_format(kind: Any) -> str:
    if pa.types.is_string(kind):
        # So that the cell stays text when someone edits it.
        return "@"
    if pa.types.is_date(kind):
        return "yyyy-mm-dd"
    if pa.types.is_timestamp(kind):
        return "yyyy-mm-dd hh:mm:ss"
    if pa.types.is_decimal(kind) and kind.scale:
        return "0." + "0" * min(kind.scale, _MOST_DIGITS)
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return "0"
    return "General"


def _width(name: str, column: Any) -> int:
    texts = [str(value) for value in _python_values(column.slice(0, _MEASURED_ROWS), name)]
    return min(max(map(len, [name, *texts])) + 2, _GREATEST_WIDTH)


def _python_values(column: Any, name: str) -> list[Any]:
    """The values. A timestamp is in UTC, and has no zone, as a cell has none."""
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us"))
    return values_of(column, name)


def _write_cell(sheet: Any, row: int, place: int, value: Any, style: Any) -> None:
    if value is None:
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, place, value)
    elif isinstance(value, date) and _is_in_the_calendar(value):
        sheet.write_datetime(row, place, value, style)
    elif isinstance(value, int | float | Decimal) and math.isfinite(value):
        sheet.write_number(row, place, value if isinstance(value, int) else _ExactFloat(value), style)
    else:
        sheet.write_string(row, place, str(value), style)


def _is_in_the_calendar(value: date) -> bool:
    if isinstance(value, datetime):
        return value.date() >= _FIRST_DAY and value <= _LAST_MOMENT
    return value >= _FIRST_DAY
