"""Reading a flow from xLM's XML."""

from typing import Any, TypeVar
from xml.etree.ElementTree import Element as Tag
from xml.etree.ElementTree import TreeBuilder, tostring

from flowkb.kb.errors import InputError
from flowkb.kb.sources.xml_events import feed, xml_parser
from flowkb.kb.xlm.layout import INFO, LAYOUT, OTHER_SPELLINGS, Slot
from flowkb.kb.xlm.model import Element, Flow

#: How deep elements may nest. The specification's own reach nine.
DEEPEST = 64

Construct = TypeVar("Construct", bound=Element)


def flow_from_xml(text: str, file: str) -> Flow:
    parser = xml_parser(file, nested_entities=False)
    builder = TreeBuilder()
    lines: dict[Tag, int] = {}
    depth = 0

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > DEEPEST:
            raise InputError(f"elements nest more than {DEEPEST} deep.", file, parser.CurrentLineNumber)
        lines[builder.start(name, attributes)] = parser.CurrentLineNumber

    def end(name: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(name)

    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = builder.data
    feed(parser, text, file)
    root = builder.close()
    if _name(root) != "design":
        raise InputError(f"an xLM flow starts with <design>, not <{root.tag}>.", file, lines[root])
    return _Reader(file, lines).construct(Flow, root)


def _name(tag: Tag) -> str:
    return tag.tag.rpartition(":")[2]


class _Reader:
    def __init__(self, file: str, lines: dict[Tag, int]) -> None:
        self._file = file
        self._lines = lines

    def construct(self, kind: type[Construct], tag: Tag) -> Construct:
        found: dict[Slot, list[Tag]] = {}
        others: list[str] = []
        self._sort_children(kind, tag, (), found, others)
        fields = {slot.field: self._value(slot, tags) for slot, tags in found.items()}
        return kind(
            **fields,
            other_elements=tuple(others),
            other_attributes=tuple(tag.attrib.items()),
            line=self._lines[tag],
        )

    def _sort_children(
        self,
        kind: type[Element],
        parent: Tag,
        path: tuple[str, ...],
        found: dict[Slot, list[Tag]],
        others: list[str],
    ) -> None:
        spellings = OTHER_SPELLINGS.get(kind, {})
        for child in parent:
            here = (*path, spellings.get(_name(child), _name(child)))
            slot = next((slot for slot in LAYOUT[kind] if slot.path[: len(here)] == here), None)
            if slot is None:
                child.tail = None
                others.append(tostring(child, encoding="unicode"))
            elif slot.path == here:
                found.setdefault(slot, []).append(child)
            else:
                self._sort_children(kind, child, here, found, others)

    def _value(self, slot: Slot, tags: list[Tag]) -> Any:
        if slot.many and slot.holds:
            return tuple(self.construct(slot.holds, tag) for tag in tags)
        tag, *repeats = tags
        if repeats:
            cause = f"<{tag.tag}> is given twice, here and on line {self._lines[tag]}. Keep one."
            raise InputError(cause, self._file, self._lines[repeats[0]])
        if slot.holds:
            return self.construct(slot.holds, tag)
        if slot is INFO:
            loose = "".join([tag.text or "", *(child.tail or "" for child in tag)])
            entries = [("", loose)] if loose.strip() else []
            return (*entries, *((child.tag, "".join(child.itertext())) for child in tag))
        if len(tag):
            cause = f"<{tag.tag}> holds text, not <{tag[0].tag}>. In text, write < as &lt;."
            raise InputError(cause, self._file, self._lines[tag[0]])
        return (tag.text or "").strip()
