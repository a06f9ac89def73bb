"""The sheets of workbooks that are tables, and the header of each. Their cells are profiled as those of CSV are."""

import re

from flowkb.connectors import sources
from flowkb.connectors.drafts.footnote_rows import add_footnotes, footnote_start
from flowkb.connectors.drafts.headers import NO_HEADER, Header, is_data
from flowkb.connectors.drafts.model import DraftColumn, check, check_labels
from flowkb.connectors.files import files_at
from flowkb.connectors.formats.workbook_files import Workbook
from flowkb.connectors.formats.workbooks import SheetTable
from flowkb.kb.errors import InputError, listing

#: What spreadsheet programs call a new sheet, in some languages.
_UNNAMED = re.compile(r"(?i)(?:sheet|tabelle|feuil|feuille|hoja|foglio|planilha|blad|ark|arkusz|list|data)? ?\d*")
_MAYBE_THOUSANDS = re.compile(r"\D{0,4}[1-9]\d{0,2}\.\d{3}\D{0,4}")
#: So many rows are compared with the first, to tell whether that is a header.
_COMPARED_ROWS = 20


def sheet_headers(path: str) -> dict[str, Header]:
    """By its name, the header of each table in the first workbook at a path. The only sheet of a workbook has none.

    A sheet that is no table, such as a cover, is left out with a note, unless all are.
    """
    files = files_at(path, "The data")
    first = files[0].path
    with sources.unreadable_as_error(first):
        workbook = Workbook(first)
        names = workbook.table_names()
    if not names:
        raise InputError("each of its sheets is empty or hidden.", path)
    if len(names) == 1:
        # The one sheet of each month's file may be named for that month.
        settings = {"sheet": names[0]} if len(files) == 1 else {}
        return {"": _header(SheetTable(workbook, (), {"sheet": names[0]}), settings)}

    headers = {}
    faults = []
    for name in names:
        table = SheetTable(workbook, (), {"sheet": name})
        header = _header(table, {"sheet": name})
        try:
            check_labels([column.label for column in header.columns], path)
            if not table.row_count and len(header.columns) == 1:
                raise InputError("it has no rows.")
            headers[name] = header
        except InputError as error:
            faults.append(f"the sheet {name!r} is left out, since {error.message}")
    if not headers:
        raise InputError(f"none of its sheets is a table: {faults[0]}", path)
    next(iter(headers.values())).notes.extend(map(check, faults))
    return headers


def sheet_table_name(file_name: str, sheet: str) -> str:
    """The sheet's own name, unless that says nothing, as `Sheet1` does."""
    if _UNNAMED.fullmatch(sheet):
        return f"{file_name} {sheet}".strip()
    return sheet


def _header(table: SheetTable, settings: dict[str, str]) -> Header:
    labels = [heading for heading in table.header if heading]
    notes = []
    if table.header_row == 1 and is_data(table.header, table.first_rows(_COMPARED_ROWS)):
        settings["header"] = "false"
        labels = [f"column_{number}" for number in range(1, len(table.header) + 1)]
        notes.append(NO_HEADER)
    elif table.header_row > 1:
        settings["header_row"] = str(table.header_row)
    add_footnotes([footnote_start(table.last_rows(), table.header)], settings, notes)
    doubtful = table.columns_with_merged_numbers()
    if doubtful:
        doubt = f"{listing(map(repr, doubtful))} has numbers that are merged over several rows"
        notes.append(check(f'{doubt}. A run stops with an error until you set "merged_numbers" to repeat or once.'))
    # The point of a number is a decimal mark. That of a text is in the same doubt as in a file with semicolons.
    delimiter = ";" if table.has_text(_MAYBE_THOUSANDS) else ""
    return Header([DraftColumn(label, "string") for label in labels], settings, notes, delimiter)
