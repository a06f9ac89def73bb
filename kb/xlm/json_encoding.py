"""xLM as JSON, with the XML's names.

An element is a key. One that only lists others is an array. `@name` is an XML attribute, `#text` is
text beside attributes or elements, and `#xml` has the unknown elements that keys cannot hold in order.
"""

import json
from collections.abc import Iterator
from itertools import count
from typing import Any

from flowkb.kb.errors import InputError
from flowkb.kb.sources.json_text import Members, read_json
from flowkb.kb.xlm.from_tree import flow_from_tree
from flowkb.kb.xlm.layout import INFO, LAYOUT
from flowkb.kb.xlm.markup import Exact, Tag, is_name, markup, parse_fragment, refuse_excess, refuse_unwritable
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.to_tree import Unknown, flow_to_tree

_PATHS = [slot.path for slots in LAYOUT.values() for slot in slots if slot.holds and slot is not INFO]
_REPEATED = {path[-1] for path in _PATHS}
#: The name of the items, for each element that only lists them.
_ITEMS = {path[-2]: path[-1] for path in _PATHS if len(path) > 1 and path[-2] != "schemata"}
_INFO = ("design", *INFO.path)
_KNOWN = {tag for slots in LAYOUT.values() for slot in slots for tag in slot.path}


def flow_from_json(text: str, file: str) -> Flow:
    document = read_json(text, file)
    if isinstance(document, Members) and "design" in document:
        for key in sorted(document.keys() - {"$schema", "design"}):
            raise InputError(f'{key!r} is outside the "design". Move it inside, where it is kept.', file, document.line)
        document = document["design"]
    if not isinstance(document, Members):
        raise InputError('an xLM flow in JSON is an object: {"design": {...}}.', file, 1)
    return flow_from_tree(_tag(("design",), document, file, document.line, count(1)), file)


def flow_to_json(flow: Flow) -> str:
    return json.dumps({"design": _value(flow_to_tree(flow), ())}, indent=2, ensure_ascii=False) + "\n"


def _tag(path: tuple[str, ...], value: Any, file: str, line: int | None, numbers: Iterator[int]) -> Tag:
    tag = Tag(path[-1], line=getattr(value, "line", line))
    refuse_excess(len(path), next(numbers), file, tag.line)
    if isinstance(value, list):
        if path == _INFO:
            parts = [_tag(path, each, file, tag.line, numbers) for each in value]
            tag.content = [each for part in parts for each in part.content]
            tag.attributes = {name: text for part in parts for name, text in part.attributes.items()}
            return tag
        if tag.name not in _ITEMS:
            raise InputError(f"{tag.name!r} has a list inside a list.", file, tag.line)
        value = {_ITEMS[tag.name]: value}
    for key, member in (value if isinstance(value, dict) else {"#text": value}).items():
        _add(tag, path, key, member, file, numbers)
    return tag


def _add(tag: Tag, path: tuple[str, ...], key: str, member: Any, file: str, numbers: Iterator[int]) -> None:
    if key == "#text":
        if text := _text(key, member, file, tag.line):
            tag.content.append(Exact(text))
    elif key == "#xml":
        for each in member if isinstance(member, list) else [member]:
            tag.content += parse_fragment(_text(key, each, file, tag.line), file, tag.line)
    elif not is_name(key.removeprefix("@")):
        raise InputError(f"{key!r} cannot be the name of an xLM element: it is not an XML name.", file, tag.line)
    elif key.startswith("@"):
        tag.attributes[key[1:]] = _text(key, member, file, tag.line)
    else:
        is_one = not isinstance(member, list) or (*path, key) == _INFO or (key in _ITEMS and path[:3] != _INFO)
        tag.content += (_tag((*path, key), each, file, tag.line, numbers) for each in ([member] if is_one else member))


def _text(key: str, value: Any, file: str, line: int | None) -> str:
    if isinstance(value, list | dict):
        raise InputError(f"{key!r} holds text, not a list or an object.", file, line)
    text = "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)
    refuse_unwritable(text, file, line)
    return text


def _value(tag: Tag, above: tuple[str, ...]) -> Any:
    path = (*above, tag.name)
    known = [each for each in tag.children if not isinstance(each, Unknown)]
    unknown: list[Tag] = [each for each in tag.children if isinstance(each, Unknown)]
    members: dict[str, Any] = {f"@{name}": value for name, value in tag.attributes.items()}
    members |= {"#text": tag.text} if tag.text else {}
    if path == _INFO and len({each.name for each in known}) < len(known):
        return [members] * bool(members) + [{each.name: _value(each, path)} for each in known]
    for child in known:
        if child.name in _REPEATED and path != _INFO:
            members.setdefault(child.name, []).append(_value(child, path))
        else:
            members[child.name] = _value(child, path)
    if unknown:
        members |= _as_keys(unknown) or {"#xml": [markup(each) for each in unknown]}
    if tag.name in _ITEMS and path[:3] != _INFO and members.keys() <= {_ITEMS[tag.name]}:
        return members.get(_ITEMS[tag.name], [])
    return members.get("#text", "") if members.keys() <= {"#text"} else members


def _as_keys(tags: list[Tag]) -> dict[str, Any] | None:
    """Unknown elements as plain keys, if that loses nothing."""
    members: dict[str, list[Any]] = {}
    last = None
    for tag in tags:
        inner = _as_keys(tag.children)
        if inner is None or (inner and tag.text) or tag.name in _KNOWN or (tag.name in members and tag.name != last):
            return None
        inner = {f"@{name}": value for name, value in tag.attributes.items()} | inner
        members.setdefault(tag.name, []).append(
            inner | {"#text": tag.text} if inner and tag.text else inner or tag.text
        )
        last = tag.name
    return {name: values if len(values) > 1 else values[0] for name, values in members.items()}
