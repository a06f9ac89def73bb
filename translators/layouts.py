"""How a flow's file is laid out, for a language that goes by place and finds nothing out by itself."""

import os
from collections.abc import Mapping, Sequence
from itertools import islice
from types import MappingProxyType
from typing import NamedTuple

from flowkb.connectors import sources
from flowkb.connectors.column_names import placed_columns, places_of
from flowkb.connectors.environment import Environment
from flowkb.connectors.files import extension, files_at
from flowkb.connectors.formats import csv_layout
from flowkb.connectors.formats.cell_settings import COLUMN_SETTINGS, json_object, texts_in
from flowkb.connectors.formats.extra_rows import REPEATED_HEADER, TOTAL_ROW, UNITS_ROW
from flowkb.connectors.formats.footnotes import FOOTNOTE
from flowkb.connectors.formats.notations import TITLE
from flowkb.connectors.formats.text_files import TEXT_FORMATS, encoding_of
from flowkb.connectors.text_dates import day_first_in
from flowkb.connectors.text_numbers import decimal_mark_in
from flowkb.kb.catalogue.values import with_values
from flowkb.kb.errors import FlowkbError, InputError, listing
from flowkb.kb.passwords import password_variables
from flowkb.kb.sources.encodings import codec_name
from flowkb.kb.unique_names import free_name
from flowkb.kb.xlm.conventions import FILE_PATH, FRAME
from flowkb.relational.expressions.data_types import TIMES, family_of
from flowkb.relational.limits import check_path
from flowkb.relational.operators.stores import Scan
from flowkb.translators.context import Context

_SAMPLE_ROWS = 2000


class Layout(NamedTuple):
    """All that a loader must be told to read a file as a run does."""

    format: str
    #: The file's columns, in order. Those that the flow reads have its names and types, and the rest are text.
    columns: Mapping[str, str]
    delimiter: str = ""
    has_header: bool = False
    #: The lines before the first row.
    skipped: int = 0
    #: Each of these is None for the usual: UTF-8, a point, and ISO 8601.
    encoding: str | None = None
    decimal_mark: str | None = None
    date_format: str | None = None
    #: The different cells in the first rows, for each column that is not text, and whether there are no more rows.
    samples: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    is_all_seen: bool = False
    #: The file that was looked at, if there is one here.
    file: str | None = None


def layout_of(source: Scan, context: Context) -> Layout:
    """The layout of a source's file. What the flow does not say is taken from the file, as a run would take it."""
    node = source.origin.name
    settings = {**source.settings, TITLE: node}
    files = _first_files(source, context)
    path = files[0] if files else None
    wanted = source.stored_columns
    _refuse_own_settings(node, list(wanted), settings)
    declared = _declared_layout(path, wanted, settings)
    if declared.format != "csv":
        return declared
    if path is None:
        goes_by_names = settings.get("header", "true").lower() in ("true", "loose")
        if goes_by_names or not declared.delimiter:
            context.note(
                f"The file of {node} was not found, so it is assumed to have only the flow's columns, in their order."
            )
        return declared._replace(delimiter=declared.delimiter or ",")
    try:
        sampled = _sampled_layout(declared, path, wanted, settings, node)
    except FlowkbError as error:
        raise InputError(f"the file of node {node!r} does not fit it: {error.message}") from None
    return sampled._replace(is_all_seen=sampled.is_all_seen and len(files) == 1)


def settled_path(path: str, node: str, context: Context) -> str:
    """The path with each variable's given or default value, for a language that has no variables."""

    def unset(name: str) -> str:
        if name in password_variables(path):
            raise InputError(
                f"node {node!r} has a password in its path, and this language has no variable to stand for one. "
                f"Give a path with none: --set {node}.path=..."
            )
        raise InputError(f"node {node!r} has ${{{name}}} in its path. Give it a value with --set {name}=...")

    return with_values(path, context.given, unset)


def _refuse_own_settings(node: str, wanted: list[str], settings: Mapping[str, str]) -> None:
    """Raise InputError if the wanted columns are read by a setting that only a run's reader has."""
    own_settings = (UNITS_ROW, REPEATED_HEADER, TOTAL_ROW, FOOTNOTE, "number_symbol", "accounting")
    used = [name for name in own_settings if name in settings]
    if set(json_object(settings, COLUMN_SETTINGS, node)) & set(wanted):
        used.append(COLUMN_SETTINGS)
    if "null_text" in settings and texts_in(settings["null_text"]) != (settings["null_text"],):
        used.append("a list as null_text")
    if used:
        raise InputError(
            f"node {node!r} reads its file with {listing(used)}, which this language's loader has no option for. "
            "First convert it to plain CSV or Parquet with `kb run`."
        )


def refuse_column_settings(table: Scan) -> None:
    """Raise InputError if a table's wanted columns have numbers or dates as text, which only a run converts."""
    node = table.origin.name
    converted = [name for name in json_object(table.settings, COLUMN_SETTINGS, node) if name in table.columns]
    if converted:
        raise InputError(
            f"node {node!r} converts {listing(converted)} by {COLUMN_SETTINGS}, which a query would not do. First "
            "write a converted copy of the table with `kb run`."
        )


def writes_folder(settings: Mapping[str, str], context: Context) -> bool:
    """Whether a run would write a folder of parts for the sink with these settings."""
    path = with_values(settings[FILE_PATH], context.given)
    return path.endswith("/") or os.path.isdir(context.folder / path)  # noqa: PTH112 (a bad name is no error)


def _first_files(source: Scan, context: Context) -> list[str]:
    """The source's first two files, as far as they are here. A translation uses no network."""
    node = source.origin.name
    written = source.settings.get(FILE_PATH)
    if not written:
        raise InputError(f"node {node!r} has no file. Give it with --set {node}.{FILE_PATH}=...")
    if written.startswith(FRAME):
        raise InputError(f"node {node!r} reads a data frame. Give a file in its place: --set {node}.{FILE_PATH}=...")
    check_path(written)
    try:
        path = Environment(context.folder).path(written, node)
        if "://" in path:
            return []
        return [file.path for file in files_at(path, node)[:2]]
    except FlowkbError:
        return []


def _declared_layout(path: str | None, wanted: Mapping[str, str], settings: Mapping[str, str]) -> Layout:
    """The layout as the flow says it. Of the file at `path`, only the format and the encoding are looked at."""
    if path or settings.get("format", "auto").lower() != "auto":
        format = sources.format_of(path or "", settings)
    else:
        format = sources.EXTENSIONS.get(extension(settings[FILE_PATH]), "csv")
    usual_header = "false" if format == "text" else "true"
    has_header = settings.get("header", usual_header).lower() != "false"
    return Layout(
        format=format,
        columns={name: wanted.get(name, "string") for name in placed_columns(list(wanted), settings)},
        encoding=_encoding(path, format, settings),
        delimiter=csv_layout.delimiter_of(settings),
        has_header=has_header,
        skipped=1 if has_header else 0,
        decimal_mark=settings.get("decimal_mark"),
        date_format=settings.get("date_format"),
    )


def _encoding(path: str | None, format: str, settings: Mapping[str, str]) -> str | None:
    """The encoding that a run reads the file with, or None if that is UTF-8."""
    if format not in TEXT_FORMATS:
        return None
    encoding = encoding_of(path, settings) if path else settings.get("encoding")
    if not encoding or codec_name(encoding) in ("utf-8", "utf-8-sig"):
        return None
    return encoding


def _sampled_layout(
    declared: Layout, path: str, wanted: Mapping[str, str], settings: Mapping[str, str], node: str
) -> Layout:
    """The layout of a CSV file, with what its header and its first rows show."""
    found = csv_layout.layout_of(path, list(wanted), settings)
    name_at = dict(zip(places_of(wanted, found.header, path), wanted, strict=True))
    rows = [row for _, row in islice(csv_layout.records(path, found), _SAMPLE_ROWS)]

    def cells_of(*families: str) -> list[str]:
        places = [place for place, name in name_at.items() if family_of(wanted[name]) in families]
        return [cell.strip() for cell in _filled_cells(rows, places)]

    samples = {}
    for place, name in name_at.items():
        if wanted[name] != "string":
            samples[name] = tuple(dict.fromkeys(_filled_cells(rows, [place])))
    decimal_mark = declared.decimal_mark or decimal_mark_in(cells_of("double", "decimal"))
    return declared._replace(
        columns=_all_columns(found.header, name_at, wanted),
        delimiter=found.delimiter,
        skipped=found.lines,
        decimal_mark="," if decimal_mark == "," else None,
        date_format=declared.date_format or _date_format(cells_of(*TIMES), node),
        samples=samples,
        is_all_seen=len(rows) < _SAMPLE_ROWS,
        file=path,
    )


def _all_columns(header: Sequence[str], name_at: Mapping[int, str], wanted: Mapping[str, str]) -> dict[str, str]:
    """A name and a data type for each place in the header. `name_at` has the places that the flow reads."""
    columns = {}
    taken = {name.casefold() for name in wanted}
    for place, title in enumerate(header):
        if place in name_at:
            columns[name_at[place]] = wanted[name_at[place]]
        else:
            name = free_name(title.strip() or "unused", taken)
            columns[name] = "string"
            taken.add(name.casefold())
    return columns


def _filled_cells(rows: Sequence[Sequence[str]], places: Sequence[int]) -> list[str]:
    """The cells at these places that are not blank, row by row."""
    cells = []
    for row in rows:
        for place in places:
            if place < len(row) and row[place].strip():
                cells.append(row[place])
    return cells


def _date_format(dates: list[str], node: str) -> str | None:
    """The format that these dates are in, or None for ISO 8601."""
    if not dates:
        return None
    first = dates[0]
    starts_with_year = first[:4].isdecimal()
    if starts_with_year and first[4:5] == "-":
        return None
    separator = next((character for character in first if not character.isdecimal()), "")
    if starts_with_year:
        return separator.join(("YYYY", "MM", "DD"))
    is_day_first = day_first_in(dates)
    if is_day_first is None:
        raise InputError(f"{first!r} could be day-first or month-first. Give --set {node}.date_format=DD/MM/YYYY.")
    return separator.join(("DD", "MM", "YYYY") if is_day_first else ("MM", "DD", "YYYY"))
