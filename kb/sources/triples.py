"""Triples in bulk.

They travel as N-Triples bytes: Oxigraph reads and writes those several times faster than Python can
make the objects, and unlike a store they keep each literal as it was written.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pyoxigraph import Quad, RdfFormat, Triple, parse, serialize

from flowkb.kb.errors import InputError

#: How many times its own size a document may be as N-Triples. A long prefix is repeated in each use.
MOST_GROWTH = 200
#: In bytes of N-Triples. Oxigraph reads no longer term.
LONGEST_STATEMENT = 16_000_000

_BLANK = re.compile(rb"(_:\S+)")
_BLANK_OR_QUOTED = re.compile(rb'("(?:[^"\\]|\\.)*+"|<[^<>\s]*>|_:\S+)')
_FROM_A_QUOTE = re.compile(rb'".*')
# These start with a newline, not ^, since a fixed first byte is found much faster.
_PREDICATE = re.compile(rb"\n\S++ <([^>]*+)")
_NAMED_SUBJECT = re.compile(rb"\n<([^>]*+)")


def quads(triples: bytes, graph: str | None = None) -> Iterator[Quad]:
    """The triples in the given graph, or the default one, with their blank nodes' labels kept."""
    _refuse_long_statements(triples)
    if graph is None:
        return parse(triples, RdfFormat.N_TRIPLES, lenient=True)
    return parse(in_graph(triples, graph), RdfFormat.N_QUADS, lenient=True)


def _refuse_long_statements(triples: bytes) -> None:
    start = 0
    while len(triples) - start > LONGEST_STATEMENT:
        end = triples.rfind(b"\n", start, start + LONGEST_STATEMENT)
        if end < 0:
            beginning = triples[start : start + 200].decode(errors="ignore")
            raise InputError(f"A statement is over {LONGEST_STATEMENT // 10**6} MB long. It starts: {beginning}")
        start = end + 1


def in_graph(triples: bytes, graph: str) -> bytes:
    """The triples as N-Quads."""
    return triples.replace(b" .\n", f" <{graph}> .\n".encode())


class Capped(io.BytesIO):
    """A place to write to, which raises the refusal once it would hold more than `most` bytes."""

    def __init__(self, most: int, refusal: InputError) -> None:
        super().__init__()
        self._most = most
        self._refusal = refusal

    def write(self, piece: Any) -> int:
        if self.tell() + len(piece) > self._most:
            raise self._refusal
        return super().write(piece)


def as_bytes(triples: Iterable[Triple] | Iterable[Quad], output: io.BytesIO | None = None) -> bytes:
    """The triples as N-Triples. Pass a `Capped` output to limit their size."""
    output = output or io.BytesIO()
    serialize(triples, output, RdfFormat.N_TRIPLES)
    return output.getvalue()


def room_for(text: str, file: str) -> Capped:
    """A place for the triples of a document."""
    cause = f"with its IRIs expanded, this file is over {MOST_GROWTH} times its size. Shorten its prefixes or its base."
    return Capped(MOST_GROWTH * max(len(text), 100_000), InputError(cause, file))


def relabel(triples: bytes, label: Callable[[int], bytes]) -> bytes:
    """The same triples, with the n-th blank node to appear called `label(n)`."""
    # Splitting at a pattern with one group puts the matches at the odd places.
    if _has_mark_inside_terms(triples):
        parts = _BLANK_OR_QUOTED.split(triples)
        blanks = [part for part in parts[1::2] if part.startswith(b"_")]
    else:
        # Looking only for `_:` is several times quicker.
        parts = _BLANK.split(triples)
        blanks = parts[1::2]
    labels = {old: b"_:" + label(number) for number, old in enumerate(dict.fromkeys(blanks))}
    matches = parts[1::2]
    # A match that is no blank node is its own default, and so stays.
    parts[1::2] = map(labels.get, matches, matches)
    return b"".join(parts)


def _has_mark_inside_terms(triples: bytes) -> bool:
    """Whether a literal or an IRI may hold `_:`, with which a blank node starts."""
    if b"_:" in b"".join(_FROM_A_QUOTE.findall(triples)):
        return True
    at_start_of_term = triples.count(b" _:") + triples.count(b"\n_:") + int(triples.startswith(b"_:"))
    return triples.count(b"_:") != at_start_of_term


def predicates(triples: bytes) -> set[str]:
    return {iri.decode() for iri in set(_PREDICATE.findall(b"\n" + triples))}


def named_subjects(triples: bytes) -> set[str]:
    return {iri.decode() for iri in set(_NAMED_SUBJECT.findall(b"\n" + triples))}


def subjects_before(triples: bytes, mark: bytes) -> Iterator[str]:
    """The named subjects that `mark` follows directly. It starts with the bracket that closes them."""
    at = triples.find(mark)
    while at >= 0:
        subject = triples[triples.rfind(b"\n", 0, at) + 1 : at]
        if subject.startswith(b"<") and b" " not in subject:
            yield subject[1:].decode()
        at = triples.find(mark, at + 1)
