"""JSON with its lines, and with numbers as they were written."""

import json
import re
from bisect import bisect_right
from collections import Counter
from json.decoder import JSONObject  # type: ignore[attr-defined]
from json.scanner import py_make_scanner  # type: ignore[attr-defined]
from typing import Any

from flowkb.kb.errors import InputError


class Members(dict[str, Any]):
    """An object, and the line on which it opens."""

    line: int | None = None


def read_json(text: str, file: str) -> Any:
    """Each object is a `Members`, and each number is text."""
    starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def read_object(place: tuple[str, int], strict: bool, scan: Any, *_hooks: Any) -> tuple[Members, int]:
        pairs, end = JSONObject(place, strict, scan, None, list)
        members = Members(pairs)
        members.line = bisect_right(starts, place[1] - 1)
        if len(members) < len(pairs):
            ((twice, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise InputError(f"this object has {twice!r} twice. Keep one, or make it a list.", file, members.line)
        return members, end

    # Only the scanner that is written in Python tells where an object starts.
    decoder: Any = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    decoder.parse_object = read_object
    decoder.scan_once = py_make_scanner(decoder)
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(f"the JSON is not well formed: {error.msg}.", file, error.lineno, error.colno) from None
    except RecursionError:
        raise InputError("the JSON nests too deep.", file) from None
