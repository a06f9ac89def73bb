"""A sheet of a workbook, as a table.

Its cells are made text, as those of CSV are. So the same rules find its header and give each column its declared type,
and the same settings apply: a number may be stored as text, and `n/a` may stand among numbers.
"""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

import pyarrow as pa

from flowkb.connectors.arrow_types import is_number
from flowkb.connectors.column_names import folded, places_of
from flowkb.connectors.formats.cell_settings import COLUMN_SETTINGS
from flowkb.connectors.formats.csv_layout import layout_in
from flowkb.connectors.formats.footnotes import FOOTNOTE, first_footnote
from flowkb.connectors.formats.notations import TITLE, typed_batches
from flowkb.connectors.formats.workbook_files import Sheet, Workbook
from flowkb.connectors.python_values import array_of
from flowkb.connectors.text_numbers import without_point
from flowkb.kb.errors import RunError

_BATCH_ROWS = 65_536
#: The header is looked for in so many rows, from the first that is not empty.
_FIRST_ROWS = 50
#: Footnotes are looked for in so many.
_LAST_ROWS = 200
#: The name of a column whose numbers say which thing a row is about, and are no amounts.
_LABEL_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|key|code|no|nr|number|year|quarter|month|week)\.?)$|[a-z]I[dD]$")
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


def read(path: str, schema: Any, settings: Mapping[str, str]) -> Iterator[Any]:
    table = SheetTable(Workbook(path), schema.names, settings)
    places = places_of(schema.names, table.header, table.place_of_header)
    columns = [table.cells(place, kind) for place, kind in zip(places, schema.types, strict=True)]
    # Where numbers are also stored as text, those may have a decimal comma, which must not apply to the others.
    has_other_mark = "decimal_mark" in settings or "decimal_mark" in settings.get(COLUMN_SETTINGS, "")
    for cells, kind in zip(columns, schema.types, strict=True):
        if is_number(kind) and str in map(type, cells):
            has_other_mark = True
    arrays = []
    for cells, kind in zip(columns, schema.types, strict=True):
        arrays.append(array_of([_text(cell, kind, has_other_mark) for cell in cells], pa.string()))

    def texts() -> Iterator[list[Any]]:
        for first in range(0, table.row_count, _BATCH_ROWS):
            yield [array.slice(first, _BATCH_ROWS) for array in arrays]

    return typed_batches(texts, schema, settings, table.where)


class SheetTable:
    """The header of the sheet that the settings name, and the rows below it that are not empty."""

    def __init__(self, workbook: Workbook, wanted: Sequence[str], settings: Mapping[str, str]) -> None:
        self._settings = settings
        self._step = settings.get(TITLE, "STEP")
        self._sheet = workbook.sheet(settings.get("sheet"), self._step)
        self._title = f"{workbook.path}, sheet {self._sheet.name!r}"
        layout = layout_in(_top_as_csv(self._sheet, wanted), self._title, wanted, {**settings, "delimiter": ","})
        self.header = layout.header
        #: The number of the header's row, from 1.
        self.header_row = layout.lines
        self.place_of_header = f"{self._title}, row {layout.lines}"
        rows = self._sheet.rows
        #: The place in the sheet of each row of data.
        self._places = [place for place in range(layout.lines, len(rows)) if _is_filled(rows[place])]
        if FOOTNOTE in settings:
            last_rows = self.last_rows()
            end = len(rows) - len(last_rows) + first_footnote(last_rows, self.header, settings)
            self._places = [place for place in self._places if place < end]
        self.row_count = len(self._places)

    def where(self, row: int) -> str:
        """The file, the sheet and the number of this row of data, which is counted from 0."""
        return f"{self._title}, row {self._places[row] + 1}"

    def cells(self, column: int, kind: Any) -> list[Any]:
        """The cells of a column that is to be read as this kind. One that is merged down is in each of its rows."""
        for row, place in self._sheet.uncalculated:
            if place == column and row >= self.header_row:
                advice = "Open the file in a spreadsheet program and save it, so that it is calculated"
                raise RunError(f"{self._cell_name(row, column)}: this formula was saved with no value. {advice}.")
        cells = [row[column] if column < len(row) else None for row in self._sheet.rows]
        for top, left, bottom, _ in self._sheet.merged:
            if left == column and self.header_row <= top < min(bottom, len(cells)):
                is_repeated = cells[top] is not None and self._is_repeated(top, column, kind)
                repeated = cells[top] if is_repeated else None
                for row in range(top + 1, min(bottom + 1, len(cells))):
                    cells[row] = repeated
        return [cells[place] for place in self._places]

    def first_rows(self, count: int) -> list[list[str]]:
        return [_texts(self._sheet.rows[place]) for place in self._places[:count]]

    def last_rows(self) -> list[list[str]]:
        """The rows that may be footnotes, and some above them. Each is as wide as the header."""
        rows = self._sheet.rows
        end = self._places[-1] + 1 if self._places else len(rows)
        texts = []
        for row in rows[max(self.header_row, end - _LAST_ROWS) :]:
            texts.append(_texts(row) + [""] * (len(self.header) - len(row)))
        return texts

    def has_text(self, pattern: re.Pattern[str]) -> bool:
        """Whether a cell of data is stored as text, and is such as the pattern says."""
        for place in self._places:
            for cell in self._sheet.rows[place]:
                if isinstance(cell, str) and pattern.fullmatch(cell):
                    return True
        return False

    def columns_with_merged_numbers(self) -> list[str]:
        """The names of the columns about whose merged cells a run would ask."""
        names = []
        for top, left, bottom, _ in self._sheet.merged:
            if self.header_row <= top < min(bottom, len(self._sheet.rows)) and left < len(self.header):
                is_number_cell = type(self._sheet.rows[top][left]) in (int, float)
                if is_number_cell and not _LABEL_NAME.search(self.header[left]):
                    names.append(self.header[left])
        return list(dict.fromkeys(names))

    def _is_repeated(self, row: int, column: int, kind: Any) -> bool:
        """Whether a merged cell holds for each of its rows. A label does, but an amount may be that of them all."""
        if not is_number(kind):
            return True
        if _LABEL_NAME.search(self.header[column]):
            return True
        if "merged_numbers" in self._settings:
            return self._settings["merged_numbers"].lower() == "repeat"
        cause = "this number is merged over several rows, so it could apply to each row or to all of them together"
        advice = f"Say which: --set {self._step}.merged_numbers=repeat, or --set {self._step}.merged_numbers=once"
        raise RunError(f"{self._cell_name(row, column)}: {cause}. {advice}.")

    def _cell_name(self, row: int, column: int) -> str:
        return f"{self._title}, row {row + 1}, column {self.header[column]!r}"


def _is_filled(row: list[Any]) -> bool:
    return row.count(None) < len(row) and any(cell is not None and str(cell).strip() for cell in row)


def _top_as_csv(sheet: Sheet, wanted: Sequence[str]) -> str:
    """The first rows as CSV with a line for each, in which to find the header."""
    first = next((place for place, row in enumerate(sheet.rows) if _is_filled(row)), 0)
    top = []
    for row in sheet.rows[first : first + _FIRST_ROWS]:
        top.append(_texts(row))
    # From the top down, so that the headings of three rows all reach the last.
    for place in range(len(top) - 1):
        groups = [cells for cells in sheet.merged if cells.top == cells.bottom == first + place]
        _join_headings(top[place], top[place + 1], [range(cells.left, cells.right + 1) for cells in groups])
    if not wanted:
        _clear_preamble(top)
    text = io.StringIO()
    text.write("\n" * first)
    csv.writer(text, lineterminator="\n").writerows(top)
    return text.getvalue()


def _join_headings(upper: list[str], lower: list[str], groups: list[range]) -> None:
    """Make the lower row the header, if the upper one names groups of its columns.

    Region | 2023    | 2024
           | Q1 | Q2 | Q1 | Q2     gives     Region | 2023 Q1 | 2023 Q2 | 2024 Q1 | 2024 Q2
    """
    groups = [group for group in groups if len(group) > 1 and group.stop <= len(lower)]
    if not groups or not all(all(lower[group.start : group.stop]) for group in groups):
        return
    for place, heading in enumerate(upper):
        if heading and lower[place] and not any(place in group for group in groups):
            # A heading has a cell under it, so the lower row is data.
            return
    names = list(map(folded, lower))
    for group in groups:
        if any(names.count(names[place]) > 1 for place in group):
            for place in group:
                lower[place] = f"{upper[group.start]} {lower[place]}".strip()
    for place, heading in enumerate(upper):
        lower[place] = lower[place] or heading
        upper[place] = ""


def _clear_preamble(top: list[list[str]]) -> None:
    """Empty the rows that a blank one parts from the first of the widest rows, as it does `Author | Ann`."""
    widths = [sum(map(bool, row)) for row in top]
    first_widest = widths.index(max(widths)) if widths else 0
    if 0 in widths[:first_widest] and widths[first_widest - 1] == 0:
        is_heading = not any(re.fullmatch(r"[-\d.:\s]+", cell) for cell in top[first_widest])
        if is_heading:
            top[:first_widest] = [[] for _ in range(first_widest)]


def _texts(row: list[Any]) -> list[str]:
    """The row's cells as text, each on one line."""
    return [" ".join((_text(cell, pa.string()) or "").split()) for cell in row]


def _text(cell: Any, kind: Any, has_other_mark: bool = False) -> str | None:
    """The cell as text that reads as this kind. A duration is in seconds."""
    if cell is None or isinstance(cell, str):
        return cell or None
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if not isinstance(cell, float):
        return str(cell)
    number = _number_text(cell, kind)
    return without_point(number) if has_other_mark and is_number(kind) else number


def _number_text(number: float, kind: Any) -> str:
    """A double in full. Otherwise its first 15 digits, which are what a sheet shows: 0.1 + 0.2 gives `0.3`."""
    if number.is_integer() and abs(number) <= 2**53:
        return str(int(number))
    if pa.types.is_floating(kind):
        return repr(number)
    shown = Decimal(f"{number:.15g}")
    if pa.types.is_decimal(kind) and shown.is_finite():
        # As in Parquet, a double has no exact places, and so is rounded to those that are declared.
        shown = shown.quantize(Decimal(1).scaleb(-kind.scale), context=_ROUNDING)
    return f"{shown:f}"
