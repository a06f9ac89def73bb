"""Triples in bulk.

They travel as N-Triples bytes: Oxigraph reads and writes those several times faster than Python can
make the objects, and unlike a store they keep each literal as it was written.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from pyoxigraph import Quad, RdfFormat, Triple, parse, serialize

_BLANK = re.compile(rb'^_:\S+|_:[^\s">]+(?= \.$)', re.MULTILINE)
_BLANK_OR_QUOTED = re.compile(rb'"(?:[^"\\]|\\.)*"|<[^<>\s]*>|_:\S+')
_PREDICATE = re.compile(rb"^\S+ <([^>]*)>", re.MULTILINE)
_NAMED_SUBJECT = re.compile(rb"^<([^>]*)>", re.MULTILINE)


def quads(triples: bytes, graph: str | None = None) -> Iterator[Quad]:
    """The triples in the given graph, or the default one, with their blank nodes' labels kept."""
    if graph is None:
        return parse(triples, RdfFormat.N_TRIPLES, lenient=True)
    return parse(in_graph(triples, graph), RdfFormat.N_QUADS, lenient=True)


def in_graph(triples: bytes, graph: str) -> bytes:
    """The triples as N-Quads."""
    return triples.replace(b" .\n", f" <{graph}> .\n".encode())


def as_bytes(triples: Iterable[Triple]) -> bytes:
    return serialize(triples, format=RdfFormat.N_TRIPLES) or b""


def relabel(triples: bytes, label: Callable[[int], bytes]) -> bytes:
    """The same triples, with the n-th blank node to appear called `label(n)`."""
    labels: dict[bytes, bytes] = {}

    def rename(match: re.Match[bytes]) -> bytes:
        old = match[0]
        if old not in labels:
            labels[old] = b"_:" + label(len(labels)) if old.startswith(b"_") else old
        return labels[old]

    # Only inside an RDF 1.2 triple term is a blank node neither first nor last on its line.
    return (_BLANK_OR_QUOTED if b"<<(" in triples else _BLANK).sub(rename, triples)


def predicates(triples: bytes) -> set[str]:
    return {iri.decode() for iri in set(_PREDICATE.findall(triples))}


def named_subjects(triples: bytes) -> set[str]:
    return {iri.decode() for iri in set(_NAMED_SUBJECT.findall(triples))}


def subjects_before(triples: bytes, mark: bytes) -> Iterator[str]:
    """The named subjects that `mark` follows directly. It starts with the bracket that closes them."""
    at = triples.find(mark)
    while at >= 0:
        subject = triples[triples.rfind(b"\n", 0, at) + 1 : at]
        if subject.startswith(b"<") and b" " not in subject:
            yield subject[1:].decode()
        at = triples.find(mark, at + 1)
