"""Reading a flow from a tree of elements, in any order, keeping all that the specification does not name."""

from typing import Any

from flowkb.kb.errors import InputError
from flowkb.kb.xlm.layout import INFO, LAYOUT, OTHER_SPELLINGS, Construct, Slot, made
from flowkb.kb.xlm.markup import PADDING, Exact, Tag, markup, unindented
from flowkb.kb.xlm.model import Element, Flow, Info, Other

Path = tuple[str, ...]


def flow_from_tree(root: Tag, file: str) -> Flow:
    if root.name != "design":
        raise InputError(f"an xLM flow starts with <design>, not <{root.name}>.", file, root.line)
    return _construct(Flow, root, file)


def _places(kind: type[Element]) -> dict[Path, Slot | None]:
    """The slot at each path. An element that only wraps others has none."""
    wrappers = {slot.path[:length]: None for slot in LAYOUT[kind] for length in range(1, len(slot.path))}
    return {**wrappers, **{slot.path: slot for slot in LAYOUT[kind]}}


_PLACES = {kind: _places(kind) for kind in LAYOUT}


def _construct(kind: type[Construct], tag: Tag, file: str) -> Construct:
    reading = _Reading(kind, file)
    reading.wrapper(tag, ())
    values = {field: tuple(value) if isinstance(value, list) else value for field, value in reading.values.items()}
    return made(kind, {**values, "others": _in_order(reading.others), "line": tag.line})


class _Reading:
    """The values that have been found so far for one construct."""

    def __init__(self, kind: type[Element], file: str) -> None:
        self._places = _PLACES[kind]
        self._spellings = OTHER_SPELLINGS.get(kind, {})
        self._file = file
        self._seen: dict[Path, Tag] = {}
        self.values: dict[str, Any] = {}
        self.others: list[Other] = []

    def wrapper(self, tag: Tag, path: Path) -> None:
        unknown = []
        hollow: tuple[Tag, type[Element]] | None = None
        for child in tag.children:
            here = (*path, self._spellings.get((*path, child.name), child.name))
            if here not in self._places:
                if hollow and (child.name,) in {*_PLACES[hollow[1]], *OTHER_SPELLINGS.get(hollow[1], ())}:
                    name = hollow[0].name
                    cause = f"<{name}/> closes itself, so <{child.name}> is outside it. Write <{name}> ... </{name}>."
                    raise InputError(cause, self._file, hollow[0].line, hollow[0].column)
                unknown.append(child)
            elif (slot := self._places[here]) is None:
                self.wrapper(child, here)
            else:
                self._fill(slot, child)
                hollow = (child, slot.holds) if slot.holds and slot is not INFO and not child.content else None
        self.others += _others(tag, path, unknown, tag.text.strip(PADDING))

    def _fill(self, slot: Slot, tag: Tag) -> None:
        if slot is INFO:
            entries = self.values.setdefault(slot.field, [])
            entries += (Info(each.name, _exact(each), others=_beside(each), line=each.line) for each in tag.children)
            if loose := _exact(tag):
                before = entries.pop(0).text if entries and not entries[0].name else ""
                entries.insert(0, Info("", before + loose, line=tag.line))
            self.others += _others(tag, slot.path, [])
        elif slot.holds:
            self.values.setdefault(slot.field, []).append(_construct(slot.holds, tag, self._file))
        elif (first := self._seen.setdefault(slot.path, tag)) is not tag:
            raise InputError(
                f"<{tag.name}> is given twice, here and on line {first.line}. Keep one.", self._file, tag.line
            )
        elif tag.content or tag.attributes:
            # A value that is all spaces, such as a tab for a delimiter, would be lost with the padding.
            self.values[slot.field] = (slot.field != "ifnull" and tag.text.strip(PADDING)) or _exact(tag)
            self.others += _others(tag, slot.path, tag.children)


def _others(tag: Tag, path: Path, elements: list[Tag], loose: str = "") -> list[Other]:
    if not (tag.attributes or elements or loose):
        return []
    within = "/".join(path)
    pieces = [markup(loose)] * bool(loose) + [markup(unindented(each), exact=False) for each in elements]
    return [*(Other(within, *pair) for pair in tag.attributes.items()), *(Other(within, "", each) for each in pieces)]


def _beside(entry: Tag) -> tuple[Other, ...]:
    return tuple(_others(entry, (), entry.children))


def _in_order(others: list[Other]) -> tuple[Other, ...]:
    return tuple(sorted(others, key=lambda other: (other.within, not other.name))) if others else ()


def _exact(tag: Tag) -> str:
    """The text, less any padding that is outside CDATA."""
    parts = [each for each in tag.content if isinstance(each, str)]
    exact = [place for place, part in enumerate(parts) if isinstance(part, Exact)]
    if not exact:
        return tag.text.strip(PADDING)
    before, inside, after = map("".join, (parts[: exact[0]], parts[exact[0] : exact[-1] + 1], parts[exact[-1] + 1 :]))
    return before.lstrip(PADDING) + inside + after.rstrip(PADDING)
