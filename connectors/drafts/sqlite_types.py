"""The data type of a column in SQLite, where any words, or none, can be a declared type.

SQLite takes from those words only an *affinity*, the kind of value that the column prefers. Where that leaves the type
open, the stored values decide.
"""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from flowkb.connectors.arrow_types import arrow_type, conform
from flowkb.connectors.databases.sqlite_affinity import affinity_of
from flowkb.connectors.drafts.column_words import is_like_a_key
from flowkb.connectors.drafts.model import DraftColumn, check
from flowkb.connectors.drafts.stored_texts import FIRST_TEXTS, may_be_typed
from flowkb.connectors.drafts.value_ranges import stored_column
from flowkb.connectors.text_values import MisfitError
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import with_article
from flowkb.kb.xlm.conventions import quoted
from flowkb.relational.expressions.data_types import scale_of

#: It gives the rows of a statement.
Execute = Callable[[str], Iterable[Any]]

_DATA_TYPES = {"INTEGER": "integer", "TEXT": "string", "BLOB": "binary", "REAL": "double", "NUMERIC": "double"}
#: A double holds every whole number up to this one.
_LARGEST_EXACT = 2**53
#: What `PRAGMA table_xinfo` says of a column that is only an argument of a virtual table.
_HIDDEN_IN_VIRTUAL_TABLE = 1


def declared_type(declared: str, dictionary: Dictionary) -> str:
    """The data type by the declaration alone: `MEDIUMINT` gives integer, `DATETIME` timestamp and `MONEY` double."""
    if declared.upper() in ("", "ANY", "JSON"):
        return "string"
    affinity = affinity_of(declared)
    if affinity == "NUMERIC":
        named = dictionary.data_type(re.sub(r"(?i)^(timestamp).*", r"\1", declared))
        if named and named != "decimal":
            return named
    return _DATA_TYPES[affinity]


def column_types(execute: Execute, table: str, dictionary: Dictionary) -> dict[str, str]:
    """The data type of each of the `draft_columns`."""
    return {column.label: column.data_type for column in draft_columns(execute, table, dictionary)}


def draft_columns(execute: Execute, table: str, dictionary: Dictionary) -> list[DraftColumn]:
    """The columns of a table or a view, generated ones too. Every value can be read as its column's data type."""
    declared = {}
    for _, name, words, *_, hidden in execute(f"PRAGMA table_xinfo({quoted(table)})"):
        if hidden != _HIDDEN_IN_VIRTUAL_TABLE:
            declared[name] = words
    stored = _storage_classes(execute, table, list(declared))
    columns = []
    for name, words in declared.items():
        classes = stored.get(name, set())
        data_type = _fitted_type(declared_type(words, dictionary), classes)
        if _holds_any(data_type, classes):
            column = stored_column(name, data_type)
        else:
            checked_type = _checked_type(execute, table, name, data_type, classes)
            column = stored_column(name, checked_type)
            if not checked_type and classes & {"text", "blob"}:
                doubt = check(f"this column is read as text, since not every value is {with_article(data_type)}.")
                column = column._replace(notes=(doubt,))
        if column.data_type == "string" and "text" in classes and not is_like_a_key(name):
            column = column._replace(may_be_typed=may_be_typed(_first_texts(execute, table, name)))
        columns.append(column)
    return columns


def _first_texts(execute: Execute, table: str, column: str) -> list[str]:
    name = quoted(column)
    # The alias is what a message calls the column, if a text is not UTF-8.
    texts = f"SELECT substr({name}, 1, 80) AS {name} FROM {quoted(table)} WHERE typeof({name}) = 'text'"
    return [text for (text,) in execute(f"{texts} LIMIT {FIRST_TEXTS}")]


def _holds_any(data_type: str, stored: set[str]) -> bool:
    """Whether each value of these storage classes can be read as the data type."""
    held = {"integer": {"integer", "large integer"}, "double": {"integer", "real"}, "binary": {"blob"}}
    return data_type == "string" or stored <= held.get(data_type, set())


def _checked_type(execute: Execute, table: str, column: str, data_type: str, stored: set[str]) -> str | None:
    """The data type, if each value can be read as that with no digit lost. Else a wider one, or none."""
    if data_type == "double" and "large integer" in stored:
        return None
    values = [value for (value,) in execute(f"SELECT DISTINCT {quoted(column)} COLLATE BINARY FROM {quoted(table)}")]
    if data_type.startswith("decimal") and _has_more_places(values, scale_of(data_type)):
        data_type = "double"
    wider = ["timestamp"] if data_type == "date" else []
    if data_type in ("boolean", "integer") or data_type.startswith("decimal"):
        wider = ["integer"] if "large integer" in stored else ["integer", "double"]
    for candidate in (data_type, *wider):
        with suppress(MisfitError):
            conform(values, arrow_type(candidate))
            return candidate
    return None


def _has_more_places(values: list[Any], places: int) -> bool:
    """Whether rounding would change a number by more than a double's own error. SQLite does not heed a scale."""
    numbers = [value for value in values if isinstance(value, float)]
    return not all(math.isclose(number, round(number, places), rel_tol=1e-12, abs_tol=1e-12) for number in numbers)


def _fitted_type(data_type: str, stored: set[str]) -> str:
    """The declared data type, unless the values are all of another."""
    if not stored:
        return data_type
    if stored == {"blob"}:
        return "binary"
    if stored <= {"integer", "large integer", "real"}:
        return _type_of_numbers(data_type, stored)
    if stored == {"text"} and data_type in ("integer", "double", "binary"):
        return "string"
    return data_type


def _type_of_numbers(data_type: str, stored: set[str]) -> str:
    if data_type.startswith("decimal") or (data_type == "boolean" and stored == {"integer"}):
        return data_type
    if "real" in stored or (data_type == "double" and "large integer" not in stored):
        return "double"
    return "integer"


def _storage_classes(execute: Execute, table: str, columns: list[str]) -> dict[str, set[str]]:
    """What `typeof` says of each column's values. Empty text, as SQLite imports an empty cell, counts as null."""
    if not columns:
        return {}
    summaries = []
    # Without COLLATE BINARY, SQLite would need each column's own collation, which may be some other program's.
    for name in map(quoted, columns):
        summaries.append(
            f"""group_concat(DISTINCT CASE
                WHEN {name} IS NULL OR {name} = '' COLLATE BINARY THEN NULL
                WHEN typeof({name}) = 'integer'
                    AND {name} COLLATE BINARY NOT BETWEEN -{_LARGEST_EXACT} AND {_LARGEST_EXACT} THEN 'large integer'
                ELSE typeof({name}) END)"""
        )
    (row,) = execute(f"SELECT {', '.join(summaries)} FROM {quoted(table)}")
    return {column: set(classes.split(",")) for column, classes in zip(columns, row, strict=True) if classes}
