"""JSON with its lines, and with numbers as they were written."""

import json
import re
from bisect import bisect_right
from collections import Counter
from functools import partial
from json.decoder import JSONArray, JSONObject  # type: ignore[attr-defined]
from json.scanner import py_make_scanner  # type: ignore[attr-defined]
from typing import Any

from flowkb.kb.errors import InputError
from flowkb.kb.sources.syntax_errors import odd_character
from flowkb.kb.sources.text import end_of

#: How deep objects and arrays may nest.
DEEPEST_JSON = 150

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# An escaped backslash, a whole surrogate pair, or in the group, half of a pair.
_ESCAPE = re.compile(r"(?i)\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))")


class Members(dict[str, Any]):
    """An object, and the line on which it opens."""

    line: int | None = None


def read_json(text: str, file: str) -> Any:
    """The value of the JSON text, in which each object is a `Members`, and each number is text."""
    _refuse_half_characters(text, file)
    line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
    depth = 0

    def line_of(place: tuple[str, int]) -> int:
        # The scanner gives the text, and the position just after the opening bracket.
        _, position = place
        return bisect_right(line_starts, position - 1)

    def nested(read: Any, place: tuple[str, int], *arguments: Any) -> Any:
        nonlocal depth
        depth += 1
        if depth > DEEPEST_JSON:
            raise InputError(f"the JSON nests more than {DEEPEST_JSON} deep.", file, line_of(place))
        found = read(place, *arguments)
        depth -= 1
        return found

    def read_object(place: tuple[str, int], strict: bool, scan: Any, *_hooks: Any) -> tuple[Members, int]:
        pairs, end = nested(JSONObject, place, strict, scan, None, list)
        members = Members(pairs)
        members.line = line_of(place)
        if len(members) < len(pairs):
            ((twice, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise InputError(f"this object has {twice!r} twice. Keep one, or make it a list.", file, members.line)
        return members, end

    # Only the scanner that is written in Python tells where an object starts.
    decoder: Any = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    decoder.parse_object = read_object
    decoder.parse_array = partial(nested, JSONArray)
    decoder.scan_once = py_make_scanner(decoder)
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(f"the JSON is not well formed: {_cause(error)}", file, error.lineno, error.colno) from None


def _refuse_half_characters(text: str, file: str) -> None:
    if not _SURROGATE.search(text):
        return
    for escape in _ESCAPE.finditer(text):
        if escape[1]:
            cause = f"{escape[0]} is half of a surrogate pair. Write the whole character, or both of its escapes."
            raise InputError(cause, file, *end_of(text[: escape.start()]))


def _cause(error: json.JSONDecodeError) -> str:
    before = error.doc[: error.pos].rstrip()
    after = error.doc[error.pos :]
    if after.startswith("```"):
        return "this is a Markdown code fence. Remove it."
    if after.startswith(("//", "/*", "#")):
        return "JSON does not allow comments."
    if before.endswith(",") and after.startswith(("}", "]")):
        return "JSON does not allow a trailing comma."
    return odd_character(after[:1]) or f"{error.msg.removesuffix(' at')}."
