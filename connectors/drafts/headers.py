"""The columns that a table's files have, and how its CSV files are laid out. No data type is guessed here."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from flowkb.connectors import sources
from flowkb.connectors.column_names import folded
from flowkb.connectors.drafts.data_files import columns_of, with_partitions
from flowkb.connectors.drafts.footnote_rows import add_footnotes, footnote_start
from flowkb.connectors.drafts.model import DraftColumn, check, check_width
from flowkb.connectors.files import files_at
from flowkb.connectors.formats import csv_layout, json_lines
from flowkb.connectors.formats.footnotes import csv_tail

#: So many rows are compared with the first, to tell whether that is a header.
_COMPARED_ROWS = 20
_NUMBER_OR_DATE = re.compile(r"[-+]?[$€£]?\d[\d.,:/ T-]*")
#: Digits that may well head a column: a year, a month or a day.
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-/]?\d\d){0,2}|\d\d?[./-]\d\d?[./-]\d{2,4}")
NO_HEADER = check("the first row is like the others, so it is read as data. Give the columns their names.")


class Header(NamedTuple):
    columns: list[DraftColumn]
    settings: dict[str, str]
    notes: list[str]
    #: It is empty if the files are not CSV.
    delimiter: str = ""


def header_of(path: str, encoding: str | None) -> Header:
    """The header of the files at a path. A column whose cells are text is a string, and not certain."""
    files = [file.path for file in files_at(path, "The data")]
    settings = {"encoding": encoding} if encoding else {}
    with sources.unreadable_as_error(files[0] if files else path):
        format = sources.format_of(files[0], {}) if files else None
        if format == "csv":
            header = _csv_header(files, settings)
        elif format == "jsonl":
            header = Header(_json_columns(files, settings), {}, [])
        else:
            return Header(columns_of(path, encoding), {}, [])
    return header._replace(columns=with_partitions(path, files, header.columns))


def _json_columns(files: list[str], settings: Mapping[str, str]) -> list[DraftColumn]:
    """The keys that any row has. One that is spelt in several ways is one column, unless a row has two of those."""
    labels: dict[str, None] = {}
    spellings: set[str] = set()
    seen: set[str] = set()
    for file in files:
        if sources.format_of(file, {}) != "jsonl":
            continue
        for row in json_lines.objects(file, settings):
            if seen.issuperset(row.values):
                continue
            in_row = Counter(map(folded, row.values))
            for key in row.values:
                if folded(key) not in spellings or in_row[folded(key)] > 1:
                    labels[key] = None
            check_width(len(labels), file)
            seen.update(row.values)
            spellings.update(in_row)
    return [DraftColumn(label, "string") for label in labels]


def _csv_header(files: list[str], given: Mapping[str, str]) -> Header:
    """The first file's columns, with the settings for what all the files' layouts have in common."""
    layout = csv_layout.layout_of(files[0], (), given)
    headings = [heading.strip().strip('"') if layout.is_spaced else heading.strip() for heading in layout.header]
    labels = [heading for heading in headings if heading]
    check_width(len(labels), files[0])
    layouts = {files[0]: layout}
    for file in files[1:]:
        if sources.format_of(file, {}) == "csv":
            layouts[file] = csv_layout.layout_of(file, labels, given)

    settings = {}
    notes = []
    delimiters = {other.delimiter for other in layouts.values()}
    if layout.delimiter != "," and len(headings) > 1 and len(delimiters) == 1:
        settings["delimiter"] = csv_layout.delimiter_text(layout.delimiter)
    rows = [row for _, row in islice(csv_layout.records(files[0], layout), _COMPARED_ROWS)]
    if layout.lines == 1 and is_data(headings, rows):
        settings["header"] = "false"
        labels = [f"column_{number}" for number in range(1, len(headings) + 1)]
        notes.append(NO_HEADER)
    elif all(other.lines == layout.lines for other in layouts.values()):
        first_line = layout.lines - sum(heading.count("\n") for heading in layout.header)
        if first_line > 1:
            settings["header_row"] = str(first_line)
    starts = [footnote_start(csv_tail(file, own).rows, own.header) for file, own in layouts.items()]
    add_footnotes(starts, settings, notes)
    return Header([DraftColumn(label, "string") for label in labels], settings, notes, layout.delimiter)


def is_data(first_row: list[str], rows: list[list[str]]) -> bool:
    """Whether the first row has a number or a date wherever the rows below have, and not as the heading of a column."""
    cells = []
    for place, cell in enumerate(first_row):
        below = [row[place].strip() for row in rows if place < len(row) and row[place].strip()]
        if cell and below and all(map(_NUMBER_OR_DATE.fullmatch, below)):
            is_heading = _PERIOD.fullmatch(cell) and not all(map(_PERIOD.fullmatch, below))
            if is_heading or not _NUMBER_OR_DATE.fullmatch(cell):
                return False
            cells.append(cell)
    is_numbering = len(cells) > 1 and cells in (_numerals(0, len(cells)), _numerals(1, len(cells)))
    return bool(cells) and not is_numbering


def _numerals(first: int, count: int) -> list[str]:
    return [str(number) for number in range(first, first + count)]
