"""xLM as JSON, with the XML's names.

An element is a key. One that only lists others is an array. `@name` is an XML attribute, `#text` is text beside
attributes or elements, and `#xml` has the unknown elements that keys cannot hold in order.

    <edges><edge id="1"><from>a</from><to>b</to></edge></edges>
    "edges": [{"@id": "1", "from": "a", "to": "b"}]
"""

import json
from itertools import chain
from typing import Any

from flowkb.kb.errors import InputError
from flowkb.kb.sources.json_text import Members, read_json
from flowkb.kb.xlm.from_tree import TagPath, flow_from_tree
from flowkb.kb.xlm.layout import INFO, LAYOUT
from flowkb.kb.xlm.markup import Exact, Tag, is_name, markup, parse_fragment, refuse_excess, refuse_unwritable
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.to_tree import UnknownTag, flow_to_tree

_SLOTS = list(chain.from_iterable(LAYOUT.values()))
_KNOWN_NAMES = set(chain.from_iterable(slot.path for slot in _SLOTS))
_LIST_PATHS = [slot.path for slot in _SLOTS if slot.holds and slot is not INFO]
#: The elements that may repeat, and so are always in an array.
_REPEATED = {path[-1] for path in _LIST_PATHS}
#: The name of the items, for each element that only lists them. `schemata` has items of several names.
_ITEM_NAMES = {path[-2]: path[-1] for path in _LIST_PATHS if len(path) > 1 and path[-2] != "schemata"}
#: Its children are named after subflows, so within it no name has its usual meaning.
_INFO_PATH = ("design", *INFO.path)


def flow_from_json(text: str, file: str) -> Flow:
    design = read_json(text, file)
    if isinstance(design, Members) and "design" in design:
        outside = design.keys() - {"$schema", "design"}
        if outside:
            cause = f'{min(outside)!r} is outside the "design". Move it inside, where it is kept.'
            raise InputError(cause, file, design.line)
        design = design["design"]
    if not isinstance(design, Members):
        raise InputError('an xLM flow in JSON is an object: {"design": {...}}.', file, 1)
    root = _JsonTreeReader(file).element(("design",), design, design.line)
    return flow_from_tree(root, file)


def flow_to_json(flow: Flow) -> str:
    design = _json_value(flow_to_tree(flow), ("design",))
    return json.dumps({"design": design}, indent=2, ensure_ascii=False) + "\n"


def _is_list_element(path: TagPath) -> bool:
    """Whether the element at this path only lists others, so that an array stands for it."""
    return path[-1] in _ITEM_NAMES and path[: len(_INFO_PATH)] != _INFO_PATH


class _JsonTreeReader:
    """Turns JSON values into elements, and counts them."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._elements = 0

    def element(self, path: TagPath, value: Any, outer_line: int | None) -> Tag:
        """The element at this path. A value that knows no line of its own gets that of the object around it."""
        tag = Tag(path[-1], line=getattr(value, "line", outer_line))
        self._elements += 1
        refuse_excess(len(path), self._elements, self._file, tag.line)

        if isinstance(value, dict):
            for key, member in value.items():
                self._add_member(tag, path, key, member)
        elif not isinstance(value, list):
            self._add_member(tag, path, "#text", value)
        elif path == _INFO_PATH:
            # An array lets two subflows have one name. Its objects are merged.
            for item in value:
                part = self.element(path, item, tag.line)
                tag.content += part.content
                tag.attributes.update(part.attributes)
        elif tag.name in _ITEM_NAMES:
            self._add_member(tag, path, _ITEM_NAMES[tag.name], value)
        else:
            raise InputError(f"{tag.name!r} has a list inside a list.", self._file, tag.line)
        return tag

    def _add_member(self, tag: Tag, path: TagPath, key: str, member: Any) -> None:
        if key == "#text":
            text = self._text(key, member, tag.line)
            if text:
                tag.content.append(Exact(text))
        elif key == "#xml":
            for fragment in _as_list(member):
                tag.content += parse_fragment(self._text(key, fragment, tag.line), self._file, tag.line)
        elif not is_name(key.removeprefix("@")):
            cause = f"{key!r} cannot be the name of an xLM element: it is not an XML name."
            raise InputError(cause, self._file, tag.line)
        elif key.startswith("@"):
            tag.attributes[key[1:]] = self._text(key, member, tag.line)
        else:
            self._add_children(tag, (*path, key), member)

    def _add_children(self, tag: Tag, path: TagPath, member: Any) -> None:
        """Add an element for each item of an array, unless the whole array stands for one."""
        if path == _INFO_PATH or _is_list_element(path):
            tag.content.append(self.element(path, member, tag.line))
            return
        for item in _as_list(member):
            tag.content.append(self.element(path, item, tag.line))

    def _text(self, key: str, value: Any, line: int | None) -> str:
        if isinstance(value, list | dict):
            raise InputError(f"{key!r} must hold text, not a list or an object.", self._file, line)
        if value is None:
            return ""
        text = json.dumps(value) if isinstance(value, bool) else str(value)
        refuse_unwritable(text, self._file, line)
        return text


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _json_value(tag: Tag, path: TagPath) -> Any:
    """The JSON for the element at this path: an array, plain text if it has nothing else, or an object."""
    members = _attribute_members(tag)
    if tag.text:
        members["#text"] = tag.text
    known: list[Tag] = []
    unknown: list[Tag] = []
    for child in tag.children:
        if isinstance(child, UnknownTag):
            unknown.append(child)
        else:
            known.append(child)
    if path == _INFO_PATH and len({child.name for child in known}) < len(known):
        return _info_as_array(members, known)

    for child in known:
        value = _json_value(child, (*path, child.name))
        if child.name in _REPEATED and path != _INFO_PATH:
            members.setdefault(child.name, []).append(value)
        else:
            members[child.name] = value
    if unknown:
        members.update(_unknown_as_keys(unknown) or {"#xml": list(map(markup, unknown))})

    if _is_list_element(path) and members.keys() <= {_ITEM_NAMES[tag.name]}:
        return members.get(_ITEM_NAMES[tag.name], [])
    if members.keys() <= {"#text"}:
        return members.get("#text", "")
    return members


def _attribute_members(tag: Tag) -> dict[str, Any]:
    return {f"@{name}": value for name, value in tag.attributes.items()}


def _info_as_array(own_members: dict[str, Any], entries: list[Tag]) -> list[dict[str, Any]]:
    """An `<info>` in which a name repeats, with an object for each entry."""
    objects = []
    if own_members:
        objects.append(own_members)
    for entry in entries:
        objects.append({entry.name: _json_value(entry, (*_INFO_PATH, entry.name))})
    return objects


def _unknown_as_keys(tags: list[Tag]) -> dict[str, Any] | None:
    """Unknown elements as plain keys. None if that would lose their order, or be read back as something else."""
    values_by_name: dict[str, list[Any]] = {}
    previous_name = None
    for tag in tags:
        is_out_of_order = tag.name in values_by_name and tag.name != previous_name
        if is_out_of_order or tag.name in _KNOWN_NAMES:
            return None
        children = _unknown_as_keys(tag.children)
        if children is None or (children and tag.text):
            return None
        members = _attribute_members(tag) | children
        if members and tag.text:
            members["#text"] = tag.text
        values_by_name.setdefault(tag.name, []).append(members or tag.text)
        previous_name = tag.name

    keys = {}
    for name, values in values_by_name.items():
        keys[name] = values if len(values) > 1 else values[0]
    return keys
