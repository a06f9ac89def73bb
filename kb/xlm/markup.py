"""A tree of XML elements that knows its lines. XML and JSON are both spellings of it."""

import re
from dataclasses import dataclass, field
from itertools import count

from flowkb.kb.errors import InputError
from flowkb.kb.sources.xml_events import feed, xml_parser

#: How deep elements may nest. The specification's own reach ten.
DEEPEST_ELEMENT = 64
#: How many elements a file may have. A flow of a thousand nodes with fifty attributes each has about half as many.
MOST_ELEMENTS = 1_000_000

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})
_VALUE = _TEXT | str.maketrans({'"': "&quot;", "\n": "&#10;", "\t": "&#9;"})
PADDING = " \t\r\n"


class Exact(str):
    """Text in a CDATA section or a character reference, whose spaces are not padding."""


@dataclass(slots=True)
class Tag:
    name: str
    attributes: dict[str, str] = field(default_factory=dict)
    content: "list[Tag | str]" = field(default_factory=list)
    line: int | None = field(default=None, compare=False)
    column: int | None = field(default=None, compare=False)

    @property
    def children(self) -> "list[Tag]":
        return [each for each in self.content if isinstance(each, Tag)]

    @property
    def text(self) -> str:
        return "".join(each for each in self.content if isinstance(each, str))


def parse_markup(text: str, file: str) -> Tag:
    """The root element. Comments go, as does the namespace that the root is in."""
    parser = xml_parser(text, file, nested_entities=False)
    top = Tag("")
    path, numbers = [top], count(1)
    prefix = ""
    kind: type[str] = str

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal prefix
        if len(path) == 1:
            prefix = name[: name.find(":") + 1]
            if not prefix or not re.search(rf"\s{re.escape(prefix)}[^\s<>]*\s*=", text):
                attributes.pop(f"xmlns:{prefix}".rstrip(":"), None)
        refuse_excess(len(path), next(numbers), file, parser.CurrentLineNumber)
        tag = Tag(name.removeprefix(prefix), attributes, [], parser.CurrentLineNumber, parser.CurrentColumnNumber + 1)
        path[-1].content.append(tag)
        path.append(tag)

    def start_exact() -> None:
        nonlocal kind
        kind = Exact
        path[-1].content.append(Exact())

    def end_exact() -> None:
        nonlocal kind
        kind = str

    def characters(data: str) -> None:
        is_reference = encoded.startswith(b"&#", parser.CurrentByteIndex)
        path[-1].content.append(Exact(data) if is_reference else kind(data))

    encoded = text.encode(errors="replace") if "&#" in text else b""
    parser.buffer_text = not encoded
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _name: path.pop()
    parser.CharacterDataHandler = characters
    parser.StartCdataSectionHandler = start_exact
    parser.EndCdataSectionHandler = end_exact
    try:
        feed(parser, text, file)
    except InputError as error:
        raise _closed_too_soon(error, path[-1], text) or error from None
    return top.children[0]


def refuse_excess(depth: int, number: int, file: str, line: int | None) -> None:
    """Raise if an element at this depth, or with this number, is one too many."""
    if depth > DEEPEST_ELEMENT:
        raise InputError(f"elements nest more than {DEEPEST_ELEMENT} deep.", file, line)
    if number > MOST_ELEMENTS:
        raise InputError(f"this file has more than {MOST_ELEMENTS:,} elements. Split the flow.", file, line)


def _closed_too_soon(error: InputError, parent: Tag, text: str) -> InputError | None:
    """The fault in `<param/> ... </param>`, which the specification's own listings have."""
    if "mismatched tag" not in error.message or not error.line or not error.column:
        return None
    closing = re.match(r"[^\s>]*", text.split("\n")[error.line - 1][error.column - 1 :])
    name = closing[0] if closing else ""
    empty = [each for each in parent.children if each.name == name.rpartition(":")[2] and not each.content]
    if empty:
        cause = f"<{name}/> closes itself, so </{name}> on line {error.line} has nothing to close. Write <{name}>."
        return InputError(cause, error.file, empty[-1].line, empty[-1].column)
    cause = f"the XML is not well formed: mismatched tag. </{name}> comes while <{parent.name}> of line {parent.line}"
    return InputError(f"{cause} is still open.", error.file, error.line, error.column)


def parse_fragment(xml: str, file: str, line: int | None = None) -> list[Tag | str]:
    """The elements and text in a piece of XML that another encoding holds."""
    try:
        return parse_markup(f"<a>{xml}</a>", file).content
    except InputError as error:
        raise InputError(f"in {xml[:60]!r}, {error.message}", file, line) from None


def is_name(name: str) -> bool:
    """Whether an XML element or attribute can be called this."""
    if name.isascii():
        return bool(re.fullmatch(r"[A-Za-z_:][\w.:-]*", name))
    try:
        return parse_markup(f"<a><{name}/></a>", "").children[0].name == name
    except (InputError, UnicodeError):
        return False


def refuse_unwritable(text: str, file: str | None = None, line: int | None = None) -> None:
    if bad := _NOT_XML.search(text):
        near = text[max(bad.start() - 30, 0) : bad.end()].rpartition(">")[2]
        raise InputError(f"xLM cannot hold the character U+{ord(bad[0]):04X}, as in {near!r}.", file, line)


def opening(tag: Tag) -> str:
    """The start tag, less its closing bracket."""
    return f"<{tag.name}" + "".join(f' {name}="{value.translate(_VALUE)}"' for name, value in tag.attributes.items())


def markup(part: Tag | str, exact: bool = True) -> str:
    """The XML for it, with no layout added. Without `exact`, CDATA sections become plain text."""
    if isinstance(part, Tag):
        inner = "".join(markup(each, exact) for each in part.content)
        return f"{opening(part)}>{inner}</{part.name}>" if inner else f"{opening(part)}/>"
    if exact and isinstance(part, Exact):
        return "<![CDATA[" + part.replace("]]>", "]]]]><![CDATA[>").replace("\r", "]]>&#13;<![CDATA[") + "]]>"
    return part.translate(_TEXT)


def unindented(tag: Tag) -> Tag:
    """The element without the line breaks and indents between its children."""
    is_layout = bool(tag.children) and not tag.text.strip(PADDING) and "\n" in tag.text
    kept = tag.children if is_layout else tag.content
    return Tag(tag.name, tag.attributes, [unindented(each) if isinstance(each, Tag) else each for each in kept])
