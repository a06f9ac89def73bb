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
_ESCAPE = re.compile(r"(?i)\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))")


class Members(dict[str, Any]):
    """An object, and the line on which it opens."""

    line: int | None = None


def read_json(text: str, file: str) -> Any:
    """Each object is a `Members`, and each number is text."""
    starts = [0, *(match.end() for match in re.finditer("\n", text))]
    depth = 0

    def nested(read: Any, place: tuple[str, int], *arguments: Any) -> Any:
        nonlocal depth
        if (depth := depth + 1) > DEEPEST_JSON:
            raise InputError(f"the JSON nests more than {DEEPEST_JSON} deep.", file, bisect_right(starts, place[1] - 1))
        found = read(place, *arguments)
        depth -= 1
        return found

    def read_object(place: tuple[str, int], strict: bool, scan: Any, *_hooks: Any) -> tuple[Members, int]:
        pairs, end = nested(JSONObject, place, strict, scan, None, list)
        members = Members(pairs)
        members.line = bisect_right(starts, place[1] - 1)
        if len(members) < len(pairs):
            ((twice, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise InputError(f"this object has {twice!r} twice. Keep one, or make it a list.", file, members.line)
        return members, end

    # Only the scanner that is written in Python tells where an object starts.
    decoder: Any = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    decoder.parse_object, decoder.parse_array = read_object, partial(nested, JSONArray)
    decoder.scan_once = py_make_scanner(decoder)
    for half in (each for each in _ESCAPE.finditer(text) if each[1]) if _SURROGATE.search(text) else ():
        cause = f"{half[0]} is half of a character. Write the whole character, or both of its escapes."
        raise InputError(cause, file, *end_of(text[: half.start()]))
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(f"the JSON is not well formed: {_cause(error)}", file, error.lineno, error.colno) from None


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith("```"):
        return "this is a Markdown fence. Take it out."
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments."
    if before.endswith(",") and after.startswith(("}", "]")):
        return "JSON has no comma after a last item."
    return odd_character(after[:1]) or f"{error.msg.removesuffix(' at')}."
