"""JSON Lines, or one JSON array of objects. A key that is absent from some rows is null in them."""

import io
import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import pyarrow as pa

from flowkb.engines.formats.csv_layout import encoding_of
from flowkb.engines.formats.files import as_python_file, opened
from flowkb.engines.formats.names import folded, places_of
from flowkb.engines.formats.notations import typed_batches
from flowkb.kb.errors import RunError

_ROWS = 32_768
# A number stays as it was written, so that the declared type decides what it is.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def read(path: str, schema: Any, settings: Mapping[str, str]) -> Iterator[Any]:
    def texts() -> Iterator[list[Any]]:
        spellings: dict[str, str] = {}
        rows = (row for _, row in objects(path, settings))
        while chunk := list(islice(rows, _ROWS)):
            spellings |= {
                key: folded(key) for key in {key: None for row in chunk for key in row} if key not in spellings
            }
            yield [_column(chunk, name, spellings) for name in schema.names]
        if spellings:
            places_of(schema.names, list({like: key for key, like in spellings.items()}.values()), path)

    def where(row: int) -> str:
        return f"{path}, row {next(islice(objects(path, settings), row, None))[0]}"

    return typed_batches(texts, schema, settings, where)


def objects(path: str, settings: Mapping[str, str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line, or in an array with its number."""
    with opened(path) as file:
        stream = as_python_file(file)
        lines = io.TextIOWrapper(stream, encoding_of(stream.peek(4), settings.get("encoding")) or "utf-8-sig")
        number = 0
        try:
            for number, line in enumerate(lines, 1):
                if line.lstrip().startswith("[") and number == 1:
                    yield from (_checked(path, *pair) for pair in enumerate(_DECODER.decode(line + lines.read()), 1))
                elif line.strip():
                    yield _checked(path, number, _DECODER.decode(line))
        except json.JSONDecodeError as error:
            place = f"row {number + error.lineno - 1}, character {error.colno}"
            raise RunError(f"{path}, {place}: this is not JSON, with one object on each line: {error.msg}.") from None
        except (UnicodeError, RecursionError) as error:
            raise RunError(f"{path}, after row {number}: it cannot be read: {error}") from None


def _checked(path: str, number: int, row: Any) -> tuple[int, dict[str, Any]]:
    if not isinstance(row, dict):
        raise RunError(f"{path}, row {number}: this is not an object, {{...}}.")
    return number, row


def _column(rows: list[dict[str, Any]], name: str, spellings: dict[str, str]) -> Any:
    keys = [name] if name in spellings else [key for key, like in spellings.items() if like == folded(name)]
    values = (
        [row.get(keys[0]) for row in rows]
        if len(keys) == 1
        else [next((row[k] for k in keys if k in row), None) for row in rows]
    )
    texts = [each if each is None or type(each) is str else json.dumps(each, ensure_ascii=False) for each in values]
    try:
        return pa.array(texts, pa.string())
    except UnicodeError:
        return pa.array([each and each.encode(errors="replace").decode() for each in texts], pa.string())
