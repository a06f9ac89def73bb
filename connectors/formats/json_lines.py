"""JSON Lines, or one JSON array of objects. A key that is absent from some rows is null in them.

Every value is first made text, as a cell of CSV is, so that the same rules give it its declared type.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import IO, Any, NamedTuple

import pyarrow as pa

from flowkb.connectors.arrow_types import is_number
from flowkb.connectors.column_names import absent_from, folded, places_of
from flowkb.connectors.formats.lines import LONGEST_ROW, batched, lines_of, too_long
from flowkb.connectors.formats.notations import typed_batches
from flowkb.connectors.formats.text_files import opened_as_text
from flowkb.connectors.python_values import array_of
from flowkb.connectors.text_numbers import without_point
from flowkb.kb.errors import RunError


class _JsonNumber(str):
    """A number as it was written, so that the declared type decides what it is."""


class JsonObject(NamedTuple):
    #: Its line, or its place in an array.
    number: int
    #: The length of its line. It is 0 in an array, whose rows are all in memory anyway.
    length: int
    values: dict[str, Any]


_DECODER = json.JSONDecoder(parse_int=_JsonNumber, parse_float=_JsonNumber, parse_constant=_JsonNumber)


def read(path: str, schema: Any, settings: Mapping[str, str]) -> Iterator[Any]:
    def where(row: int) -> str:
        found = next(islice(objects(path, settings), row, None))
        return f"{path}, row {found.number}"

    return typed_batches(lambda: _texts(path, schema, settings), schema, settings, where)


def column_names(path: str, wanted: Sequence[str], settings: Mapping[str, str]) -> list[str]:
    """The keys of the file's objects, as far as the first by which all the wanted ones have been met."""
    keys: dict[str, None] = {}
    for row in objects(path, settings):
        if not row.values.keys() <= keys.keys():
            keys |= dict.fromkeys(row.values)
            if not absent_from(keys, wanted):
                break
    return list(keys)


def objects(path: str, settings: Mapping[str, str]) -> Iterator[JsonObject]:
    """The file's objects. If its first line that is not blank starts with `[`, the whole file is one array."""
    with opened_as_text(path, settings) as text:
        is_first = True
        for number, line in enumerate(lines_of(text, path), 1):
            if line.isspace():
                continue
            try:
                if is_first and line.lstrip().startswith("["):
                    yield from _objects_in_array(path, line, text)
                else:
                    yield _checked(path, number, len(line), _DECODER.decode(line))
            except json.JSONDecodeError as error:
                where = f"{path}, row {number + error.lineno - 1}, character {error.colno}"
                raise RunError(f"{where}: this is not JSON, with one object on each line: {error.msg}.") from None
            is_first = False


def _objects_in_array(path: str, first_line: str, rest: IO[str]) -> Iterator[JsonObject]:
    document = first_line + rest.read(LONGEST_ROW)
    if len(document) > LONGEST_ROW:
        raise too_long(path, "a JSON array is read whole, and this one")
    for number, values in enumerate(_DECODER.decode(document), 1):
        yield _checked(path, number, 0, values)


def _checked(path: str, number: int, length: int, values: Any) -> JsonObject:
    if not isinstance(values, dict):
        raise RunError(f"{path}, row {number}: this is not an object, {{...}}.")
    return JsonObject(number, length, values)


def _texts(path: str, schema: Any, settings: Mapping[str, str]) -> Iterator[list[Any]]:
    """The wanted columns as text, some rows at a time. That no row has a column is known only at the end."""
    numeric = {field.name for field in schema if is_number(field.type)}
    # The columns in which a point may be taken for a thousands separator: by the setting, or by numbers in quotes.
    doubtful = set(numeric) if "decimal_mark" in settings else set()
    folded_keys: dict[str, str] = {}
    for rows in batched((row.length, row.values) for row in objects(path, settings)):
        for key in dict.fromkeys(chain.from_iterable(rows)):
            if key not in folded_keys:
                folded_keys[key] = folded(key)
        arrays = []
        for name in schema.names:
            values = _column(rows, _keys_for(name, folded_keys))
            if name in numeric and str in map(type, values):
                doubtful.add(name)
            if name in doubtful:
                values = [without_point(value) if isinstance(value, _JsonNumber) else value for value in values]
            arrays.append(_as_text(values))
        yield arrays
    if folded_keys:
        one_key_for_each_name = {name: key for key, name in folded_keys.items()}
        places_of(schema.names, list(one_key_for_each_name.values()), path)


def _keys_for(name: str, folded_keys: dict[str, str]) -> list[str]:
    """The keys that may stand for a column, its exact name first."""
    wanted = folded(name)
    keys = [key for key, folded_key in folded_keys.items() if folded_key == wanted]
    return sorted(keys, key=lambda key: key != name)


def _column(rows: list[dict[str, Any]], keys: list[str]) -> list[Any]:
    """From each row, the value of the first of these keys that it has."""
    if len(keys) == 1:
        (key,) = keys
        return [row.get(key) for row in rows]
    return [_first_value(row, keys) for row in rows]


def _first_value(row: dict[str, Any], keys: list[str]) -> Any:
    for key in keys:
        if key in row:
            return row[key]
    return None


def _as_text(values: list[Any]) -> Any:
    texts = [value if value is None or isinstance(value, str) else _as_json(value) for value in values]
    try:
        return array_of(texts, pa.string())
    except UnicodeError:
        # JSON can spell half of a surrogate pair, which UTF-8 cannot.
        repaired = [text and text.encode(errors="replace").decode() for text in texts]
        return array_of(repaired, pa.string())


def _as_json(value: Any) -> str:
    """The value as JSON, with each number as it was written."""
    if isinstance(value, dict):
        members = [f"{_as_json(key)}: {_as_json(member)}" for key, member in value.items()]
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    if isinstance(value, _JsonNumber):
        return value
    return json.dumps(value, ensure_ascii=False)
