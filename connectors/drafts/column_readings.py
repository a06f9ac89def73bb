"""How each column of a text file is to be read: its data type, its notation, and what stands for null in it."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from flowkb.connectors.drafts import null_markers
from flowkb.connectors.drafts.cell_forms import PADDED, SPACES, CellForm
from flowkb.connectors.drafts.date_columns import date_reading
from flowkb.connectors.drafts.loaded_rows import LoadedRows
from flowkb.connectors.drafts.model import ColumnReading, check
from flowkb.connectors.drafts.number_columns import FileHints, notation_of, number_reading
from flowkb.connectors.formats.cell_settings import COLUMN_SETTINGS
from flowkb.connectors.formats.notations import unanimous

#: A column of text is pointed out if this share of its values are numbers, or dates.
_MOSTLY = 0.6
_NO_VALUES = ("blank", "marker")

Forms = Mapping[str, list[CellForm]]


def readings_of(
    rows: LoadedRows, forms: Forms, delimiter: str, of_totals: Mapping[str, Mapping[str, str]]
) -> dict[str, ColumnReading]:
    """By label, the reading that fits every cell of the column, and has the settings that a total in it needs."""
    marks = [settings.get("decimal_mark") for settings in of_totals.values()]
    for column in forms.values():
        if _kinds(column) == {"number"} and not any(form.form.startswith("09") for form in column):
            marks.append(notation_of(_values(column)).decimal_mark)
    hints = FileHints(delimiter, unanimous(marks))
    readings = {label: _reading(label, forms[label], rows, hints) for label in forms}

    formats = [reading.settings.get("date_format", "") for reading in readings.values()]
    orders = [pattern.startswith("DD") for pattern in formats if pattern.startswith(("DD", "MM"))]
    hints = hints._replace(day_first=unanimous(orders))
    for label, reading in readings.items():
        if reading.is_undecided and hints.day_first is not None:
            readings[label] = _reading(label, forms[label], rows, hints)
    for label, settings in of_totals.items():
        reading = readings[label]
        is_plain = reading.is_plain and settings.get("decimal_mark") != ","
        readings[label] = reading._replace(settings={**reading.settings, **settings}, is_plain=is_plain)
    return _with_null_texts(readings, forms, rows.count)


def _values(column: list[CellForm]) -> list[CellForm]:
    return [form for form in column if form.kind not in _NO_VALUES]


def _kinds(column: list[CellForm]) -> set[str]:
    return {form.kind for form in _values(column)}


def _markers(column: list[CellForm]) -> list[str]:
    return [form.form for form in column if form.kind == "marker"]


def _reading(label: str, column: list[CellForm], rows: LoadedRows, hints: FileHints) -> ColumnReading:
    kinds = _kinds(column)
    if kinds == {"number"}:
        return number_reading(label, _values(column), hints)
    if kinds == {"number", "infinity"}:
        reading = number_reading(label, [form for form in column if form.kind == "number"], hints)
        return reading if reading.data_type == "string" else reading._replace(data_type="double")
    if kinds == {"date"}:
        values = rows.distinct_values(label)
        is_marker = pc.is_in(values, pa.array(_markers(column), values.type))
        return date_reading(_values(column), values.filter(pc.invert(is_marker)), hints.day_first)
    if kinds == {"boolean"} and not any(map(null_markers.is_answer, _markers(column))) and not _is_norway(column):
        return ColumnReading("boolean", takes_markers=True)
    return ColumnReading("string", notes=(*_stray_values(_values(column)), *_padded_twins(label, column, rows)))


def _is_norway(column: list[CellForm]) -> bool:
    """Whether the column has just NO and NA, which are then likelier to be countries than answers."""
    return {form.example for form in column} == {"NO", "NA"}


def _has_codes(column: list[CellForm]) -> bool:
    """Whether the column has values such as `EMEA`. Beside `FEMALE`, `MALE` is just a word in capitals."""
    has_capital_words = any(
        form.kind == "text" and form.example.isalpha() and form.example.isupper() for form in column
    )
    return ("code" in _kinds(column) and not has_capital_words) or _is_norway(column)


def _stray_values(values: list[CellForm]) -> Iterable[str]:
    """A note if a few cells keep the column from being one of numbers or of dates."""
    total = sum(form.cells for form in values)
    for kind in ("number", "date"):
        strays = [form for form in values if form.kind != kind]
        count = sum(form.cells for form in strays)
        has_codes = any(form.form.startswith("09") for form in values)
        if strays and count <= total * (1 - _MOSTLY) and not has_codes:
            cause = f"{count:,} of its {total:,} cells hold no {kind}, such as {strays[0].example!r}"
            advice = 'If that means null, set "null_text" and the data type'
            yield check(f"this column is read as text, since {cause}, so max and sorting compare characters. {advice}.")


def _padded_twins(label: str, column: list[CellForm], rows: LoadedRows) -> Iterable[str]:
    """A note if two values differ only in the spaces around them. Text is read as written, so they stay apart."""
    if not any(form.form == PADDED for form in _values(column)):
        return
    by_trimmed: dict[str, str] = {}
    for value in sorted(rows.distinct_values(label).drop_null().to_pylist()):
        trimmed = value.strip(SPACES)
        twin = by_trimmed.setdefault(trimmed, value)
        if trimmed and twin != value:
            advice = "To group them together, put trim() around the name in a goal"
            yield check(f"{twin!r:.60} and {value!r:.60} differ only in spaces, and count as two values. {advice}.")
            return


def _with_null_texts(readings: dict[str, ColumnReading], forms: Forms, row_count: int) -> dict[str, ColumnReading]:
    """The readings, each with those of the file's markers that would be null in it, and a note on those that it has."""
    proven = set()
    in_file = set()
    for label, reading in readings.items():
        in_file.update(_markers(forms[label]))
        if reading.takes_markers:
            proven.update(_markers(forms[label]))

    finished = {}
    for label, reading in readings.items():
        column = forms[label]
        has_codes = _has_codes(column)
        has_empty_cells = sum(form.cells for form in column) < row_count
        nulls = []
        for marker in sorted(in_file):
            if reading.takes_markers or null_markers.is_null_among_texts(marker, proven, has_codes, has_empty_cells):
                nulls.append(marker)
        notes = [*reading.notes, *_marker_notes(column, nulls, has_codes)]
        found = [marker for marker in _markers(column) if marker in nulls]
        finished[label] = reading._replace(null_texts=tuple(nulls), found_nulls=tuple(found), notes=tuple(notes))
    return finished


def _marker_notes(column: list[CellForm], nulls: list[str], has_codes: bool) -> Iterable[str]:
    for form in column:
        if form.kind != "marker":
            continue
        cells = "1 cell" if form.cells == 1 else f"{form.cells:,} cells"
        if form.form in nulls:
            yield f"{form.example!r} is null, in {cells}."
        elif has_codes and form.example == "NA":
            yield f"'NA', in {cells}, is kept as a code, like the column's other values."
        elif null_markers.is_suspect(form.form):
            yield check(f'{form.example!r}, in {cells}, is kept as text. If it means null, set "null_text".')


def settings_for(readings: Mapping[str, ColumnReading]) -> dict[str, str]:
    """The settings that give these readings. One that all the columns concerned agree on is the file's."""
    settings: dict[str, str] = {}
    by_column: dict[str, dict[str, Any]] = {label: {} for label in readings}
    _add_null_texts(readings, settings, by_column)

    numbers = []
    for label, reading in readings.items():
        is_summed_text = reading.data_type == "string" and reading.settings
        if reading.data_type.startswith(("integer", "decimal", "double")) or is_summed_text:
            numbers.append(label)
    dates = [label for label, reading in readings.items() if reading.data_type in ("date", "timestamp")]
    concerned = {"number_symbol": numbers, "accounting": numbers, "decimal_mark": numbers, "date_format": dates}
    for name, labels in concerned.items():
        values = {label: readings[label].settings[name] for label in labels if name in readings[label].settings}
        if name == "decimal_mark" and all(readings[label].is_plain for label in values):
            continue
        # A setting for the whole file would settle a column that is in doubt, and slow the reading of ISO dates.
        would_spread = any(readings[label].is_undecided for label in labels) or name == "date_format"
        if len(set(values.values())) == 1 and (len(values) == len(labels) or not would_spread):
            settings[name] = next(iter(values.values()))
            continue
        for label, value in values.items():
            by_column[label][name] = value

    own_settings = {label: own for label, own in by_column.items() if own}
    if own_settings:
        settings[COLUMN_SETTINGS] = json.dumps(own_settings, ensure_ascii=False)
    return settings


def _add_null_texts(
    readings: Mapping[str, ColumnReading], settings: dict[str, str], by_column: dict[str, dict[str, Any]]
) -> None:
    """Give the file all the markers and some columns fewer, or it few and some columns more, whichever is shorter."""
    found: set[str] = set()
    for reading in readings.values():
        found.update(reading.found_nulls)
    everywhere = found.intersection(*(reading.null_texts for reading in readings.values()))
    with_fewer = {}
    with_more = {}
    for label, reading in readings.items():
        if not found <= set(reading.null_texts):
            with_fewer[label] = found & set(reading.null_texts)
        if not set(reading.found_nulls) <= everywhere:
            with_more[label] = everywhere | set(reading.found_nulls)

    of_file, of_columns = (found, with_fewer) if len(with_fewer) < len(with_more) else (everywhere, with_more)
    if len(of_file) == 1:
        (settings["null_text"],) = of_file
    elif of_file:
        settings["null_text"] = json.dumps(sorted(of_file), ensure_ascii=False)
    for label, markers in of_columns.items():
        by_column[label]["null_text"] = sorted(markers)
