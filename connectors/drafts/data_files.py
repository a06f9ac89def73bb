"""The columns that a data file declares, and those of the folders that partition it."""

import re
from collections.abc import Iterable

import pyarrow as pa

from flowkb.connectors import sources
from flowkb.connectors.arrow_types import arrow_type
from flowkb.connectors.drafts.model import DraftColumn
from flowkb.connectors.drafts.part_files import parquet_columns, partition_columns
from flowkb.connectors.files import files_at
from flowkb.connectors.formats import csv_layout
from flowkb.connectors.text_notation import Notation
from flowkb.connectors.text_numbers import decimal_mark_in
from flowkb.connectors.text_values import MisfitError, UndecidedError, from_text
from flowkb.kb.errors import InputError

_CAPTURE_COLUMNS = (
    DraftColumn("captured", "timestamp"),
    DraftColumn("source", "string"),
    DraftColumn("destination", "string"),
    DraftColumn("protocol", "integer"),
    DraftColumn("bytes", "integer"),
)
#: Digits that are no quantity: a telephone number, a code with a leading zero, or more than an integer holds.
_CODE = re.compile(r"\+\d{7,}|0\d+|\d{19,}")
#: What shows that a number was not meant as an integer, even if it is whole: `2.00`, `1e3`.
_NOT_AN_INTEGER = re.compile(r"[.,]\d{1,2}$|[xe]")
_BOOLEAN_WORDS = {"true", "false", "yes", "no"}


def columns_of(path: str, encoding: str | None) -> list[DraftColumn]:
    """The columns of the files at a path, and then those of their partitions."""
    files = [file.path for file in files_at(path, "The data")]
    if not files:
        raise InputError("there is no data in it.", path)
    return with_partitions(path, files, _stored_columns(files, encoding))


def with_partitions(path: str, files: list[str], stored: list[DraftColumn]) -> list[DraftColumn]:
    """The stored columns, and then those that the folders of the files at this path add."""
    columns = list(stored)
    for label, texts in partition_columns(path, files, columns).items():
        columns.append(DraftColumn(label, _data_type_of_texts(texts), is_certain=True))
    return columns


def _stored_columns(files: list[str], encoding: str | None) -> list[DraftColumn]:
    """The columns of all Parquet files, or else those that the first file's header names, as text."""
    first = files[0]
    settings = {"encoding": encoding} if encoding else {}
    with sources.unreadable_as_error(first):
        format = sources.format_of(first, {})
        if format == "pcap":
            return [column._replace(is_certain=True, is_standard=True) for column in _CAPTURE_COLUMNS]
        if format == "parquet":
            return parquet_columns(files)
        headings = csv_layout.layout_of(first, (), settings).header
    return [DraftColumn(heading.strip(), "string") for heading in headings if heading.strip()]


def _data_type_of_texts(texts: Iterable[str]) -> str:
    """The narrowest data type that all the texts can be read as."""
    values = [value for value in dict.fromkeys(map(str.strip, texts)) if value]
    if not values or any(map(_CODE.fullmatch, values)):
        return "string"
    if set(map(str.lower, values)) <= _BOOLEAN_WORDS:
        return "boolean"
    if not any(map(_NOT_AN_INTEGER.search, values)) and _can_be_read_as("integer", values):
        return "integer"
    for data_type in ("double", "date", "timestamp"):
        if _can_be_read_as(data_type, values):
            return data_type
    return "string"


def _can_be_read_as(data_type: str, values: list[str]) -> bool:
    try:
        from_text(pa.array(values), arrow_type(data_type), Notation(decimal_mark_in(values)))
    except UndecidedError as error:
        # A run decides the notation, or asks for it. But `1,234` may be no integer, and a time of day is in no date.
        if data_type == "date":
            return ":" not in error.value
        return data_type != "integer"
    except MisfitError:
        return False
    return True
