"""Writing a flow as xLM's XML. Equal flows give equal bytes."""

import re
from collections.abc import Iterator
from html import escape
from itertools import groupby

from flowkb.kb.errors import InputError
from flowkb.kb.xlm.layout import INFO, LAYOUT, Slot
from flowkb.kb.xlm.model import Element, Expression, Flow, Trait

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def flow_to_xml(flow: Flow) -> str:
    text = "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *_construct("design", flow), ""])
    if bad := _NOT_XML.search(text):
        near = text[max(bad.start() - 30, 0) : bad.end()].rpartition(">")[2]
        raise InputError(f"XML cannot hold the character U+{ord(bad[0]):04X}, as in {near!r}.")
    return text


def _construct(tag: str, construct: Element) -> Iterator[str]:
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in construct.other_attributes)
    lines = [*_slots(construct, LAYOUT[type(construct)], 0), *construct.other_elements]
    # A trait or an expression reads best as one line.
    if isinstance(construct, Expression | Trait):
        yield f"<{tag}{attributes}>{''.join(lines)}</{tag}>"
    else:
        yield from _wrapped(tag, lines, attributes)


def _slots(construct: Element, slots: tuple[Slot, ...], depth: int) -> Iterator[str]:
    for tag, group in groupby(slots, key=lambda slot: slot.path[depth]):
        first, *rest = group
        if len(first.path) == depth + 1:
            yield from _slot(construct, first)
        # Only an operator has a parameter schema, so an empty one is left out.
        elif (inner := list(_slots(construct, (first, *rest), depth + 1))) or depth == 0:
            yield from _wrapped(tag, inner)


def _slot(construct: Element, slot: Slot) -> Iterator[str]:
    tag, value = slot.path[-1], getattr(construct, slot.field)
    if slot is INFO:
        entries = [f"<{name}>{_cdata(text)}</{name}>" if name else _cdata(text) for name, text in value]
        yield f"<{tag}>{''.join(entries)}</{tag}>" if entries else f"<{tag}/>"
    elif slot.holds:
        for part in value if slot.many else [value]:
            yield from _construct(tag, part)
    elif value:
        yield f"<{tag}>{escape(value, quote=False).replace(chr(13), '&#13;')}</{tag}>"
    elif not slot.optional:
        yield f"<{tag}/>"


def _wrapped(tag: str, lines: list[str], attributes: str = "") -> list[str]:
    if not lines:
        return [f"<{tag}{attributes}/>"]
    return [f"<{tag}{attributes}>", *(f"  {line}" for line in lines), f"</{tag}>"]


def _cdata(text: str) -> str:
    return f"<![CDATA[{text.replace(']]>', ']]]]><![CDATA[>')}]]>"
