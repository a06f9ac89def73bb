"""RDF/XML, as ontology editors save it.

Oxigraph's reader gives no positions, rejects some entity declarations and expands others without
bound. So expat reads the file first, and Oxigraph gets plain tags whose lines are known.
"""

import io
from collections.abc import Iterator
from html import escape
from typing import IO, Any, cast

from pyoxigraph import RdfFormat, parse, serialize

from flowkb.kb.errors import InputError
from flowkb.kb.sources.xml_events import feed, xml_parser

_SPACE_IN_ATTRIBUTE = str.maketrans({"\n": "&#10;", "\t": "&#9;", "\r": "&#13;"})


def read_rdfxml(text: str, file: str, base: str) -> tuple[bytes, dict[str, str]]:
    """The document as N-Triples, and its prefixes."""
    parser = xml_parser(file, nested_entities=True)
    pieces: list[tuple[str, int]] = []
    prefixes: dict[str, str] = {}

    def add(piece: str) -> None:
        pieces.append((piece, parser.CurrentLineNumber))

    def start(name: str, attributes: dict[str, str]) -> None:
        written = ""
        for key, value in attributes.items():
            written += f' {key}="{escape(value).translate(_SPACE_IN_ATTRIBUTE)}"'
            if key.partition(":")[0] == "xmlns" and key != "xmlns:xml" and ":" in value:
                prefixes.setdefault(key[len("xmlns:") :], value)
        add(f"<{name}{written}>")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda name: add(f"</{name}>")
    parser.CharacterDataHandler = lambda data: add(escape(data, quote=False))
    feed(parser, text, file)
    try:
        return _triples("".join(piece for piece, _ in pieces), base), prefixes
    except SyntaxError as error:
        raise InputError(f"this is not valid RDF/XML: {error.msg}.", file, _faulty_line(pieces, base)) from None


def _triples(xml: str | IO[bytes], base: str) -> bytes:
    return serialize(parse(xml, RdfFormat.RDF_XML, base_iri=base), format=RdfFormat.N_TRIPLES) or b""


class _Trickle(io.RawIOBase):
    """Hands over one piece at a time, so that the line reached is the line of the fault."""

    def __init__(self, pieces: list[tuple[str, int]]) -> None:
        self._pieces: Iterator[tuple[str, int]] = iter(pieces)
        self._rest = b""
        self.line = 1

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            piece, self.line = next(self._pieces, ("", self.line))
            self._rest = piece.encode()
        given, self._rest = self._rest[: len(buffer)], self._rest[len(buffer) :]
        buffer[: len(given)] = given
        return len(given)


def _faulty_line(pieces: list[tuple[str, int]], base: str) -> int | None:
    trickle = _Trickle(pieces)
    try:
        _triples(cast(IO[bytes], trickle), base)
    except SyntaxError:
        return trickle.line
    return None
