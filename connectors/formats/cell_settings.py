"""The settings that say how a text file writes its cells. Each is for the whole file, or for one column:

null_text        ["NULL", "n/a"]
decimal_mark     ,
column_settings  {"country": {"null_text": []}, "price": {"number_symbol": "€"}}
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from flowkb.connectors.text_dates import is_date_format
from flowkb.connectors.text_notation import Notation
from flowkb.kb.errors import InputError, listing

COLUMN_SETTINGS = "column_settings"
#: The settings that a column may have of its own.
CELL_SETTINGS = ("null_text", "decimal_mark", "date_format", "number_symbol", "accounting")


class CellSettings(NamedTuple):
    """How one column writes its cells, as far as the settings say."""

    #: The texts that stand for null, as an empty cell does.
    null_texts: tuple[str, ...]
    notation: Notation


def cell_settings(names: list[str], settings: Mapping[str, str]) -> list[CellSettings]:
    """For each of these columns, the file's settings, with the column's own in their place where it has any."""
    by_column = json_object(settings, COLUMN_SETTINGS)
    columns = []
    for name in names:
        merged = {**settings, **by_column.get(name, {})}
        notation = Notation(
            decimal_mark=merged.get("decimal_mark"),
            date_format=merged.get("date_format"),
            symbol=merged.get("number_symbol", ""),
            is_accounting=str(merged.get("accounting")).lower() == "true",
        )
        columns.append(CellSettings(texts_in(merged.get("null_text", "")), notation))
    return columns


def texts_in(value: str | list[str]) -> tuple[str, ...]:
    """The texts of a setting that is one text, or a JSON list of them."""
    if isinstance(value, list):
        return tuple(value)
    with suppress(ValueError, RecursionError):
        listed = json.loads(value)
        if listed and is_text_list(listed):
            return tuple(listed)
    return (value,) if value else ()


def is_text_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(member, str) for member in value)


def json_object(settings: Mapping[str, str], name: str, title: str = "STEP") -> dict[str, Any]:
    """The value of a setting that is a JSON object. It is empty if the setting is not given."""
    with suppress(ValueError, RecursionError):
        value = json.loads(settings.get(name) or "{}")
        if isinstance(value, dict):
            return value
    raise InputError(f"{title}.{name} must be a JSON object, {{...}}, not {settings[name]!r}.")


def check_cell_settings(settings: Mapping[str, str], title: str) -> None:
    """Raise InputError for a setting, of the file or of a column, that has a value which it cannot have."""
    _check_values(settings, f"{title}.")
    for column, own in json_object(settings, COLUMN_SETTINGS, title).items():
        where = f"In {title}.{COLUMN_SETTINGS}, for {column!r},"
        if not isinstance(own, dict) or not set(own) <= set(CELL_SETTINGS):
            raise InputError(f"{where} give an object with any of {listing(CELL_SETTINGS)}.")
        for name, value in own.items():
            is_allowed_list = name == "null_text" and is_text_list(value)
            if not isinstance(value, str) and not is_allowed_list and name != "accounting":
                raise InputError(f"{where} {name} must be text in quotes, not {json.dumps(value)}.")
        _check_values(own, f"{where} ")


def _check_values(settings: Mapping[str, Any], owner: str) -> None:
    if settings.get("decimal_mark", ".") not in (".", ","):
        raise InputError(f"{owner}decimal_mark must be . or , and not {settings['decimal_mark']!r}.")
    if "date_format" in settings and not is_date_format(settings["date_format"]):
        raise InputError(f"{owner}date_format must be a pattern such as DD/MM/YYYY, not {settings['date_format']!r}.")
    if str(settings.get("accounting", "true")).lower() not in ("true", "false"):
        raise InputError(f"{owner}accounting must be true or false, not {settings['accounting']!r}.")
    if any(map(str.isdigit, settings.get("number_symbol", ""))):
        raise InputError(f"{owner}number_symbol must be a sign such as $ or EUR, not {settings['number_symbol']!r}.")
