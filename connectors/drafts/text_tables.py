"""The data types and the settings of a table whose cells are text, as in CSV, from all its rows."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from flowkb.connectors.drafts.cell_forms import cell_forms
from flowkb.connectors.drafts.column_readings import Forms, readings_of, settings_for
from flowkb.connectors.drafts.loaded_rows import LoadedRows
from flowkb.connectors.drafts.model import DraftTable, check
from flowkb.connectors.drafts.report_rows import repeated_headers, total_rows, units_row
from flowkb.connectors.formats.cell_settings import COLUMN_SETTINGS
from flowkb.connectors.formats.extra_rows import TOTAL_ROW
from flowkb.connectors.shown_values import brief, counted_rows
from flowkb.connectors.sources import Source

_REMARK = re.compile(r"[*†©(]|\D[^:]*: ")


def settle_cells(connection: Any, table: DraftTable, source: Source) -> list[str]:
    """Give the table its settings, and a data type to each column whose own is not certain.

    It returns the labels of the columns that a run cannot read until the user says how.
    """
    labels = [column.label for column in table.columns if not column.is_certain]
    if not labels:
        return []
    rows, forms = _as_text(connection, table, source, labels)
    of_totals: Mapping[str, dict[str, str]] = {}
    if rows.count:
        for find in (repeated_headers, units_row, total_rows):
            finding = find(rows, forms)
            if finding:
                table.settings.update(finding.settings)
                table.notes.append(finding.note)
                of_totals = finding.column_settings
                rows.drop()
                reading_totals = replace(
                    source, settings={**source.settings, COLUMN_SETTINGS: json.dumps({**of_totals})}
                )
                rows, forms = _as_text(connection, table, reading_totals, labels)
    readings = readings_of(rows, forms, table.delimiter, of_totals)
    _note_footnote(table, rows)
    rows.drop()

    table.settings.update(settings_for(readings))
    _note_labels(table, forms)
    for place, column in enumerate(table.columns):
        reading = readings.get(column.label)
        if reading:
            table.columns[place] = column._replace(data_type=reading.data_type, is_certain=True, notes=reading.notes)
    return [label for label, reading in readings.items() if reading.is_undecided]


def plain_data_types(connection: Any, table: DraftTable, source: Source) -> dict[str, str]:
    """The data types of the columns that are not certain, for a reader that keeps every row and knows no null marker.

    A number with a fraction is a double to it, and a number with a currency is text.
    """
    labels = [column.label for column in table.columns if not column.is_certain]
    rows, forms = _as_text(connection, table, source, labels)
    data_types = {}
    for label, reading in readings_of(rows, forms, table.delimiter, {}).items():
        if reading.found_nulls or "number_symbol" in reading.settings or "accounting" in reading.settings:
            data_types[label] = "string"
        elif reading.data_type.startswith("decimal"):
            data_types[label] = "double"
        else:
            data_types[label] = reading.data_type
    return data_types


def _as_text(connection: Any, table: DraftTable, source: Source, labels: list[str]) -> tuple[LoadedRows, Forms]:
    settings = {**source.settings, **table.settings}
    rows = LoadedRows(connection, replace(source, settings=settings, columns=dict.fromkeys(labels, "string")), labels)
    return rows, cell_forms(rows)


def _note_footnote(table: DraftTable, rows: LoadedRows) -> None:
    """Point out a last row that has just a remark in its first cell."""
    if rows.count and len(rows.column) > 1:
        first, *others = rows.row(rows.count - 1).values()
        if first and not any(others) and _REMARK.match(first):
            table.notes.append(check(f"the last row, {brief(first)}, is read as data. If it is a footnote, delete it."))


def _note_labels(table: DraftTable, forms: Forms) -> None:
    """Point out the rows that are called totals, and were not found to be."""
    for label, column in forms.items():
        for form in column:
            if form.kind == "label" or (form.kind == "group label" and form.form.startswith("*") and form.cells > 1):
                found = f"{label!r} is {form.form!r} in {counted_rows(form.cells)}, with no sum of the rows above"
                table.notes.append(check(f'{found}. That is read as data. If it is not, set "{TOTAL_ROW}".'))
