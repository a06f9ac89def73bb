"""A flow as a tree of elements, in the specification's order."""

from flowkb.kb.xlm.layout import INFO, LAYOUT
from flowkb.kb.xlm.markup import PADDING, Exact, Tag, parse_fragment
from flowkb.kb.xlm.model import Element, Flow, Info


class Unknown(Tag):
    """An element that the specification does not name. It is written just as it is."""


def flow_to_tree(flow: Flow, file: str = "") -> Tag:
    return _construct("design", flow, file)


def _construct(name: str, construct: Element, file: str) -> Tag:
    tags: dict[tuple[str, ...], Tag] = {(): Tag(name, line=construct.line)}

    def at(path: tuple[str, ...]) -> Tag:
        if path not in tags:
            tags[path] = Tag(path[-1], line=construct.line)
            at(path[:-1]).content.append(tags[path])
        return tags[path]

    holding = {tuple(other.within.split("/")) for other in construct.others}
    if isinstance(construct, Info):
        at(()).content += [Exact(construct.text)] * bool(construct.text)
    for slot in () if isinstance(construct, Info) else LAYOUT[type(construct)]:
        value = slot.of(construct)
        path = slot.path[:-1] if slot.holds and slot is not INFO else slot.path
        if slot.optional and not value and path not in holding:
            continue
        content = at(path).content
        if slot is INFO:
            content += (_construct(each.name, each, file) if each.name else Exact(each.text) for each in value)
        elif slot.holds:
            content += (_construct(slot.path[-1], each, file) for each in value)
        elif value:
            content.append(value if value == value.strip(PADDING) else Exact(value))
    for other in construct.others:
        holder = at(tuple(filter(None, other.within.split("/"))))
        if other.name:
            holder.attributes[other.name] = other.text
        else:
            parts = parse_fragment(other.text, file, construct.line)
            holder.content += (Unknown(p.name, p.attributes, p.content) if isinstance(p, Tag) else p for p in parts)
    return tags[()]
