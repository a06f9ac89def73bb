"""Reading a source: the step of a flow that gives the rows of some files, or of a table.

A source is cut into *pieces*, each of which any process can read into batches of the declared types:

    orders = source("orders", {"file_path": "/data/orders/*.csv"}, {"id": "string", "amount": "double"})
    for piece in orders.pieces():           # /data/orders/2023.csv, /data/orders/2024.csv
        for batch in orders.read(piece.path):
            ...
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from types import ModuleType
from typing import Any

import pyarrow as pa

from flowkb.connectors.arrow_types import arrow_type, schema_of
from flowkb.connectors.column_names import absent_from, placed_columns
from flowkb.connectors.files import File, changed_error, check_driver, extension, files_at, opened, pinned, version_of
from flowkb.connectors.formats.cell_settings import COLUMN_SETTINGS, check_cell_settings
from flowkb.connectors.formats.extra_rows import check_extra_rows, telling_columns
from flowkb.connectors.formats.notations import TITLE
from flowkb.connectors.partitions import partition_texts, partition_value, partitions_of
from flowkb.kb.errors import InputError, RunError, listing
from flowkb.kb.xlm.connections import is_server
from flowkb.relational.declarations import FILE_COLUMNS, Columns

#: The module in formats/ that reads each format. Each has `read(path, schema, settings)`, and is imported when needed.
_READERS = {
    "csv": "csv_files",
    "jsonl": "json_lines",
    "parquet": "parquet",
    "workbook": "workbooks",
    "pcap": "pcap",
    "flickr": "flickr",
    "text": "text_lines",
}
#: The formats whose files may lie in the folders of partitions. Their readers also have `column_names`.
_PARTITIONED = ("csv", "jsonl", "parquet")
#: Those in which programs add columns as time goes on. In CSV, a name that is missing is as likely a mistake.
_SELF_DESCRIBING = ("jsonl", "parquet")
#: The format that each extension stands for.
EXTENSIONS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "workbook",
    ".xlsm": "workbook",
    ".xls": "workbook",
    ".ods": "workbook",
    ".pcap": "pcap",
    ".pcapng": "pcap",
}
#: What a file of each format starts with.
_SIGNATURES = {
    "parquet": rb"PAR1",
    "workbook": rb"PK\x03\x04.{26}(?:\[Content_Types\]|_rels/|xl/|docProps/|mimetype)|\xd0\xcf\x11\xe0",
    "pcap": rb"\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\x4d\x3c\xb2\xa1|\xa1\xb2\x3c\x4d|\x0a\x0d\x0d\x0a",
    "jsonl": rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"',
}
_HEADER_MODES = ("true", "false", "skip", "loose")


@dataclass(frozen=True)
class Source:
    #: The name of its step, for messages.
    title: str
    settings: Mapping[str, str]
    columns: Columns
    #: For a table in PostgreSQL: the exported snapshot in which to read it, if it must be a certain one.
    snapshot: str = ""
    #: For a file at an HTTP URL: that URL as `pinned` gave it, if the run has downloaded it.
    download: str = ""
    #: The columns that one of its files has been seen to have.
    _names_met: set[str] = field(default_factory=set, init=False, repr=False, compare=False)

    @property
    def is_table(self) -> bool:
        return "table" in self.settings

    def pieces(self) -> list[File]:
        """A piece for each file, or one with no path that stands for the whole source."""
        if self.is_table:
            return [File("", 0)]
        files = files_at(self.settings["file_path"], self.title)
        if self._row_number_column:
            # Each file's numbers go on from those of the one before.
            return [File("", sum(file.size for file in files))]
        return files

    def read(self, piece: str) -> Iterator[Any]:
        """The batches of the piece that has this path."""
        if self.is_table:
            yield from self._read_table()
        elif self._row_number_column:
            yield from self._read_numbered(self._row_number_column)
        else:
            yield from self._read_file(piece)

    def notes(self) -> list[str]:
        """What the user must know of data that the source names but does not have."""
        if self.is_table or self.settings.get("format", "").lower() != "flickr":
            return []
        from flowkb.connectors.formats.flickr import missing_pages

        files = files_at(self.download or self.settings["file_path"], self.title)
        with unreadable_as_error(self.settings["file_path"]):
            return missing_pages([file.path for file in files], {**self.settings, TITLE: self.title})

    @property
    def _row_number_column(self) -> str | None:
        name = self.settings.get("row_number")
        return name if name in self.columns else None

    def _read_table(self) -> Iterator[Any]:
        from flowkb.connectors.databases.connection import read_table

        settings = {**self.settings, TITLE: self.title}
        return read_table(settings["connection"], settings["table"], schema_of(self.columns), self.snapshot, settings)

    def _read_file(self, path: str) -> Iterator[Any]:
        path = pinned(self.download or path)
        version = version_of(path)
        with unreadable_as_error(path):
            constants, stand_in = self._constants(path)
            schema = schema_of(self.columns)
            for batch in self._read_stored(path, constants, stand_in):
                arrays = []
                for name in self.columns:
                    arrays.append(pa.repeat(constants[name], batch.num_rows) if name in constants else batch[name])
                yield pa.RecordBatch.from_arrays(arrays, schema=schema)
        if version_of(path) != version:
            raise changed_error(path)

    def _read_stored(self, path: str, constants: Mapping[str, Any], stand_in: Columns) -> Iterator[Any]:
        """The columns that are in the file itself, and any others that its reader needs."""
        settings = {**self.settings, TITLE: self.title}
        if constants and FILE_COLUMNS in settings:
            in_file = [name for name in placed_columns((), settings) if name not in constants]
            settings[FILE_COLUMNS] = json.dumps(in_file)
        columns = {name: data_type for name, data_type in self.columns.items() if name not in constants}
        for name in telling_columns(settings):
            columns.setdefault(name, "string")
        batches: Iterator[Any] = self._reader(path).read(path, schema_of(columns or stand_in), settings)
        return batches

    def _constants(self, path: str) -> tuple[dict[str, Any], Columns]:
        """The columns that the file does not store, each with the value of all its rows; and one that it does store.

        A partition's folder gives a value, and a column that only other files have is null. For any other column that
        is missing, the reader raises its error. If no stored column is wanted, the one that is given counts the rows.
        """
        format = format_of(path, self.settings)
        texts = partition_texts(path, self.columns) if format in _PARTITIONED else {}
        may_differ = format in _SELF_DESCRIBING and path != self.settings["file_path"]
        if not texts and not may_differ:
            return {}, {}
        stored = self._stored_names(path)
        constants = {}
        for name in absent_from(stored, self.columns):
            column = pa.field(name, arrow_type(self.columns[name]))
            if name in texts:
                constants[name] = partition_value(path, column, texts[name])
            elif may_differ and self._is_in_some_file(name):
                constants[name] = pa.nulls(1, column.type)[0]
        # Parquet knows how many rows it has.
        stand_in = {} if format == "parquet" else dict.fromkeys(stored[:1], "string")
        return constants, stand_in

    def _is_in_some_file(self, name: str) -> bool:
        if name not in self._names_met:
            # A column that was added is in the last files.
            for file in reversed(files_at(self.settings["file_path"], self.title)):
                if format_of(file.path, self.settings) in _SELF_DESCRIBING:
                    present = [*self._stored_names(file.path), *partitions_of(file.path)]
                    self._names_met.update(self.columns.keys() - absent_from(present, self.columns))
                if name in self._names_met:
                    break
        return name in self._names_met

    def _stored_names(self, path: str) -> list[str]:
        with unreadable_as_error(path):
            settings = {**self.settings, TITLE: self.title}
            names: list[str] = self._reader(path).column_names(path, list(self.columns), settings)
        return names

    def _reader(self, path: str) -> ModuleType:
        return import_module(f"flowkb.connectors.formats.{_READERS[format_of(path, self.settings)]}")

    def _read_numbered(self, number_column: str) -> Iterator[Any]:
        other_columns = dict(self.columns)
        del other_columns[number_column]
        unnumbered = replace(self, columns=other_columns)
        place = list(self.columns).index(number_column)
        first = 1
        for piece in unnumbered.pieces():
            for batch in unnumbered.read(piece.path):
                yield batch.add_column(place, number_column, pa.arange(first, first + batch.num_rows))
                first += batch.num_rows


def source(title: str, settings: Mapping[str, str], columns: Columns) -> Source:
    """The source, once its settings are checked. No data is read yet."""
    if "table" in settings:
        from flowkb.connectors.databases.connection import check_connection

        check_connection(settings["connection"], title)
        if COLUMN_SETTINGS in settings and is_server(settings["connection"]):
            raise InputError(f"{title}.{COLUMN_SETTINGS} is for files. In PostgreSQL, convert the columns in a view.")
    else:
        format = settings.get("format", "auto").lower()
        if format not in (*_READERS, "auto", "tsv", "json", "xlsx", "xls", "ods"):
            raise InputError(f"{title} has the format {format!r}. It can be {listing(_READERS, 'or')}.")
        check_driver(settings["file_path"])
    if settings.get("header", "true").lower() not in _HEADER_MODES:
        raise InputError(f"{title}.header must be {listing(_HEADER_MODES, 'or')}, and not {settings['header']!r}.")
    if not re.fullmatch(r"[1-9][0-9]{0,5}", settings.get("header_row", "1")):
        raise InputError(f"{title}.header_row must be a line number, from 1, not {settings['header_row']!r}.")
    if settings.get("merged_numbers", "once").lower() not in ("repeat", "once"):
        raise InputError(f"{title}.merged_numbers must be repeat or once, not {settings['merged_numbers']!r}.")
    check_cell_settings(settings, title)
    check_extra_rows(settings, title)
    return Source(title, settings, columns)


def format_of(path: str, settings: Mapping[str, str]) -> str:
    """The format of a file: by the setting, or else its extension, or else its first bytes, or else CSV."""
    stated = settings.get("format", "auto").lower()
    if stated in _READERS:
        return stated
    by_name = EXTENSIONS.get(f".{stated}") or EXTENSIONS.get(extension(path))
    if by_name:
        return by_name
    with opened(path) as file:
        start = file.read(64)
    for format, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return format
    return "csv"


@contextmanager
def unreadable_as_error(path: str) -> Iterator[None]:
    """Whatever a library raises for a damaged file leaves this as a RunError that names the file."""
    try:
        yield
    except (OSError, UnicodeError, pa.ArrowException) as error:
        cause = " ".join(str(error).split())
        raise RunError(f"{path} cannot be read: {cause[:300]}") from error
    except RecursionError:
        raise RunError(f"{path} cannot be read: a value in it is nested too deeply.") from None
