"""Finding the rows of a report that are not data: units under the header, the header again, and totals."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from types import MappingProxyType
from typing import NamedTuple

from flowkb.connectors.drafts.cell_forms import SYMBOL, CellForm
from flowkb.connectors.drafts.column_readings import Forms
from flowkb.connectors.drafts.crossed_totals import crossed_totals
from flowkb.connectors.drafts.loaded_rows import LoadedRows
from flowkb.connectors.drafts.null_markers import MARKERS
from flowkb.connectors.drafts.number_columns import notation_of, settings_of
from flowkb.connectors.formats.extra_rows import REPEATED_HEADER, TOTAL_ROW, UNITS_ROW, TotalRow, labelled_rows
from flowkb.connectors.shown_values import counted_rows
from flowkb.connectors.text_notation import Notation

_UNIT_NAMES = """
    [kmcµμnGMTh]?(?:g|m|l|L|s|W|Wh|V|A|Hz|Pa|J|N|B|bar|mol)[23²³]? t h d K C F ft mi in lbs? oz ha min secs? hrs?
    mph kph knots? kts? rpm ppm ppb psi dB kcal deg.* pcs pct percent count units? pieces tonnes? tons? miles?
    (?:second|minute|hour|day|week|month|year)s? (?:kilo|centi|milli)?(?:gram|met(?:er|re)|lit(?:er|re))s?
    dollars? euros? (?:thousand|million|billion)s?
"""
_KNOWN_UNIT = "|".join([*_UNIT_NAMES.split(), SYMBOL])
#: A known unit, perhaps per something or in thousands; anything in brackets; degrees; or the format of a date.
_UNIT = re.compile(
    rf"(?:in |1,?000 ?|'?000 ?|[kM])?(?:{_KNOWN_UNIT})(?:[/ ·].*)?|\(.+\)|\[.+\]|°.*|(?i:[ymd/.-]{{6,}}.*)"
)
_LONGEST_UNIT = 24
_MOST_HEADINGS_COMPARED = 3
#: So many columns are tried for one that a row has the sum of.
_MOST_SUMS_TRIED = 6
#: In a longer file, sums are checked only if its last row is labelled.
_MOST_ROWS_WITH_SUBTOTALS = 100_000
#: With no label, it takes so many rows above to show that a sum is no accident.
_FEWEST_ROWS_UNLABELLED = 3


class RowFinding(NamedTuple):
    settings: dict[str, str]
    note: str
    #: For the column that a total was checked in, the settings with which its numbers add up.
    column_settings: Mapping[str, dict[str, str]] = MappingProxyType({})


def units_row(rows: LoadedRows, forms: Forms) -> RowFinding | None:
    """The finding, if the first row has no number or date, and has units where the rows below have those."""
    if not rows.files or len(rows.files[0]) < 2:
        return None
    units = {}
    has_other_texts = False
    for label, cell in _cells(rows, 0).items():
        if not cell or cell.lower() in MARKERS:
            continue
        others = [form for form in forms[label] if form.kind in ("text", "group label", "code", "boolean")]
        is_typed = any(form.kind in ("number", "date") for form in forms[label])
        if is_typed and not others:
            return None
        is_alone = [form.example for form in others] == [cell] and others[0].cells <= len(rows.files)
        if is_typed and is_alone and len(cell) <= _LONGEST_UNIT:
            units[label] = cell
        else:
            has_other_texts = True
    known = sum(1 for cell in units.values() if _UNIT.fullmatch(cell))
    are_units = 2 * known >= len(units) or (len(set(units.values())) > 1 and not has_other_texts)
    if not units or not are_units:
        return None
    setting = json.dumps(units, ensure_ascii=False)
    return RowFinding({UNITS_ROW: setting}, "The row under the header has units, and is left out.")


def repeated_headers(rows: LoadedRows, forms: Forms) -> RowFinding | None:
    """The finding, if some rows have the header's own words, as when files are put end to end."""
    labels = list(forms)[:_MOST_HEADINGS_COMPARED]
    if len(labels) < 2:
        return None
    is_heading = " AND ".join(f"trim({rows.column[label]}, chr(65279) || ' \"') = ?" for label in labels)
    ((count,),) = rows.query(f"SELECT count(*) FROM {rows.name} WHERE {is_heading}", *labels)
    if not count:
        return None
    note = f"The header is repeated in {counted_rows(count)}, and is left out."
    return RowFinding({REPEATED_HEADER: json.dumps(labels, ensure_ascii=False)}, note)


def total_rows(rows: LoadedRows, forms: Forms) -> RowFinding | None:
    """The finding, if some rows add up their neighbours, or the last is called a total and is unlike the rest."""
    candidates = list(_candidates(rows, forms))
    numeric = [label for label in forms if _is_numeric(forms[label])]
    crossed = crossed_totals(rows, forms, numeric)
    for total, places in candidates:
        # Where both hold, a sum of neighbours is the better setting, since each run checks it.
        if crossed and not set(crossed.columns) <= set(total.columns):
            continue
        for is_on_top in (False, True) if any(total.labels) else (False,):
            finding = _summing_rows(rows, forms, total._replace(is_on_top=is_on_top), places)
            if finding:
                return finding
    if crossed:
        called = " or ".join(map(repr, crossed.labels))
        return RowFinding(
            _setting(crossed),
            f"A row called {called} is a subtotal of the rows that share its other values, and is left out.",
        )
    for total, places in candidates:
        column = total.columns[0]
        last_row = _cells(rows, places[-1])
        is_last = len(total.columns) == 1 and last_row[column] and last_row[column] in total.labels
        if is_last and _is_unlike_data(last_row, forms, column, rows):
            note = f"The last row, called {last_row[column]!r}, is unlike the others, and is left out."
            return RowFinding(_setting(total._replace(labels=_labels(forms[column], "label"))), note)
    return None


def _summing_rows(rows: LoadedRows, forms: Forms, total: TotalRow, places: range) -> RowFinding | None:
    """The finding, if each row with such a label has a sum."""
    outer_row = _cells(rows, places[0] if total.is_on_top else places[-1])
    is_outer = any(total.is_label(outer_row[column]) for column in total.columns)
    if len(places) > _MOST_ROWS_WITH_SUBTOTALS and not is_outer:
        return None
    summed, totals = _summed_columns(rows, forms, total, places)
    if not summed:
        return None
    if len(summed) == 1 and len(totals) == 1 and _may_be_chance(rows, forms, total, places, totals[0]):
        return None
    sum_of = next(iter(summed))
    called = f"called {' or '.join(map(repr, total.labels))}" if any(total.labels) else f"with no {total.columns[0]!r}"
    note = f"A row {called} adds up {sum_of!r} of the rows {'below' if total.is_on_top else 'above'}, and is left out."
    return RowFinding(_setting(total._replace(sum_of=sum_of)), note, {sum_of: settings_of(summed[sum_of])})


def _may_be_chance(rows: LoadedRows, forms: Forms, total: TotalRow, places: range, place: int) -> bool:
    """Whether the one row with a sum, which it has in just one column, could as well be data."""
    row = _cells(rows, places[place])
    column = next(column for column in total.columns if total.is_label(row[column]))
    is_outer = place == (0 if total.is_on_top else len(places) - 1)
    # A film may be called Total Recall, and have the same number as its neighbour.
    is_unusual = row[column] not in total.labels or total.is_on_top
    if is_unusual and (not is_outer or len(places) <= 2):
        return True
    namesakes = sum(form.cells for form in forms[column] if form.form == row[column])
    if not is_outer and namesakes > len(rows.files):
        return True
    # A total has no name or date of its own.
    return is_outer and _has_own_texts(row, forms, column)


def _setting(total: TotalRow) -> dict[str, str]:
    setting: dict[str, object] = {}
    for name, texts in (("column", total.columns), ("label", total.labels)):
        setting[name] = texts[0] if len(texts) == 1 else texts
    if total.sum_of:
        setting["sum_of"] = total.sum_of
    if total.is_on_top:
        setting["sums"] = "below"
    return {TOTAL_ROW: json.dumps(setting, ensure_ascii=False)}


def _cells(rows: LoadedRows, place: int) -> dict[str, str]:
    return {label: (cell or "").strip() for label, cell in rows.row(place).items()}


def _labels(column: list[CellForm], *kinds: str) -> tuple[str, ...]:
    return tuple(form.form for form in column if form.kind in kinds)


def _candidates(rows: LoadedRows, forms: Forms) -> Iterator[tuple[TotalRow, range]]:
    """Each way in which totals may be labelled, the widest first, with the rows of the first file that has one.

    The last is the first column with the empty label, if only a last row has nothing there.
    """
    totals = []
    for kinds in (("label", "group label"), ("label",)):
        by_column = {column: _labels(forms[column], *kinds) for column in forms if _labels(forms[column], *kinds)}
        all_labels = tuple(dict.fromkeys(chain.from_iterable(by_column.values())))
        if by_column:
            totals.append(TotalRow(tuple(by_column), all_labels, None))
        totals.extend(TotalRow((column,), labels, None) for column, labels in by_column.items())
    for total in dict.fromkeys(totals):
        column = total.columns[0]
        examples = [form.example for form in forms[column] if form.form in total.labels]
        is_labelled = f"contains(?, trim({rows.column[column]}))"
        ((first,),) = rows.query(f"SELECT min(rowid) FROM {rows.name} WHERE {is_labelled}", examples)
        yield from ((total, places) for places in rows.files if first is not None and first in places)
    column = next(iter(forms))
    places = rows.files[0]
    empty_cells = rows.count - _cell_count(forms[column])
    if len(places) > _FEWEST_ROWS_UNLABELLED and 0 < empty_cells <= len(rows.files):
        last_row = _cells(rows, places[-1])
        if not last_row[column] and not _has_own_texts(last_row, forms, column):
            yield TotalRow((column,), ("",), None), places


def _summed_columns(
    rows: LoadedRows, forms: Forms, total: TotalRow, places: range
) -> tuple[dict[str, Notation], list[int]]:
    """The columns in which the labelled rows have sums, from the right, each with the notation in which they do.

    With them come the places in the file of the totals that the first shows.
    """
    summed = {}
    totals: list[int] = []
    numeric = [label for label in reversed(list(forms)) if label not in total.columns and _is_numeric(forms[label])]
    for label in numeric[:_MOST_SUMS_TRIED]:
        evident = notation_of([form for form in forms[label] if form.kind == "number"])
        columns = ", ".join(f"trim(coalesce({rows.column[name]}, ''))" for name in (*total.columns, label))
        in_file = f"rowid >= {places.start} AND rowid < {places.stop}"
        cells = rows.query(f"SELECT {columns} FROM {rows.name} WHERE {in_file} ORDER BY rowid")
        fitting = []
        for mark in evident.decimal_mark or ".,":
            notation = evident._replace(decimal_mark=mark)
            found = labelled_rows(cells, total._replace(sum_of=label), notation)
            # Zero is the sum of many things.
            if not found.doubtful and any(re.search("[1-9]", cells[place][-1]) for place in found.totals):
                fitting.append(notation)
                totals = totals or found.totals
        if fitting:
            # A sum that holds with only one mark shows which the file has.
            summed[label] = fitting[0] if len(fitting) == 1 else evident
    return summed, totals


def _cell_count(column: list[CellForm]) -> int:
    return sum(form.cells for form in column if form.kind != "blank")


def _is_numeric(column: list[CellForm]) -> bool:
    return {form.kind for form in column} - {"blank", "marker"} == {"number"}


def _has_own_texts(row: dict[str, str], forms: Forms, label_column: str) -> bool:
    """Whether the row has more than its label and numbers."""
    for label, cell in row.items():
        is_filled = cell and cell.lower() not in (*MARKERS, "all", row[label_column].lower())
        if is_filled and not cell.lower().startswith("all ") and not _is_numeric(forms[label]):
            return True
    return False


def _is_unlike_data(row: dict[str, str], forms: Forms, label_column: str, rows: LoadedRows) -> bool:
    """Whether the row alone has a label among numbers or dates, or alone lacks a text that all the others have."""
    if sum(form.cells for form in forms[label_column] if form.kind == "label") > len(rows.files):
        return False
    if {form.kind for form in forms[label_column]} in ({"label", "number"}, {"label", "date"}):
        return True
    if _has_own_texts(row, forms, label_column):
        return False
    if not row[label_column].isalpha():
        # A firm may be called Total, but not `Grand Total` or `Total:`.
        return True
    for label, cell in row.items():
        if not cell and not _is_numeric(forms[label]) and _cell_count(forms[label]) == rows.count - len(rows.files):
            return True
    return False
