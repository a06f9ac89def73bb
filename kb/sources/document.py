"""What a source says, whichever syntax it is in.

A *source* is the bytes of one file. `read_document` decodes it, recognises its syntax, and gives a *document*: its
text, its triples as N-Triples, its prefixes and any flows that it holds.
"""

import hashlib
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal
from urllib.parse import quote

from pyoxigraph import RdfFormat, parse

from flowkb.kb.errors import InputError
from flowkb.kb.sources.brackets import refuse_deep_turtle
from flowkb.kb.sources.extent import excesses
from flowkb.kb.sources.json_ld import check_json_ld
from flowkb.kb.sources.rdfxml import read_rdfxml
from flowkb.kb.sources.source import SourceFile
from flowkb.kb.sources.syntax import Syntax, recognise
from flowkb.kb.sources.syntax_errors import explain_syntax_error
from flowkb.kb.sources.text import decode_as_written, end_of, with_plain_line_ends
from flowkb.kb.sources.triples import LONGEST_STATEMENT, as_bytes, named_subjects, relabel, room_for, subjects_before
from flowkb.kb.vocabulary import MLV, PREFIXES, RDF, SH, local_name
from flowkb.kb.xlm.to_rdf import FlowGraph

Kind = Literal["rdf", "rule", "flow", "tools", "cwl", "dictionary"]

# Tools and dictionaries get their triples later, since those depend on what the other files declare.
_WITHOUT_TRIPLES: dict[Syntax, Kind] = {"sparql": "rule", "ape": "tools", "cwl": "cwl", "dictionary": "dictionary"}
_FORMATS: dict[Syntax, tuple[RdfFormat, ...]] = {
    "turtle": (RdfFormat.TURTLE, RdfFormat.TRIG, RdfFormat.N_QUADS),
    "json-ld": (RdfFormat.JSON_LD,),
}
_DECLARES_SHAPES = re.compile(
    rf"> <{re.escape(SH)}(?:NodeShape|PropertyShape)> \.$| <{re.escape(SH)}(?:target\w*|property)> ".encode(),
    re.MULTILINE,
)
_LONG_QUOTE = re.compile("\"{3}|'{3}")
_MEANINGFUL = "|".join(map(re.escape, PREFIXES.values()))
_ODD_TRIPLE_TERM = re.compile(rf"\n\S++ <((?:{_MEANINGFUL})(?!reifies>)[^>]*+)> <<\(".encode())
# What comes before an IRI where it is described, best first: the start of a line, an indented `x a`, RDF/XML's or
# JSON-LD's attribute, and anything that is not a comment.
_LEADS = (r"^", r"^[ \t]*(?=\S+[ \t]+a[ \t])", r"about=|\"@id\":\s*", r"^(?![ \t]*#).*?")
_PE_MARKS = tuple(f"> <{part}".encode() for part in (f"{RDF}type> <{MLV}pe> ", f"{MLV}input> ", f"{MLV}output> "))


@dataclass(frozen=True)
class Document:
    """What one source says. Its triples can be many megabytes, so what takes a search of them is kept."""

    source: SourceFile
    kind: Kind
    text: str
    #: N-Triples. Blank nodes are labelled by source and by order of appearance.
    triples: bytes
    prefixes: dict[str, str]
    flows: tuple[FlowGraph, ...] = ()

    @property
    def own_triples(self) -> bytes:
        """The triples that are not those of its flows."""
        return self.triples[: len(self.triples) - sum(len(flow.triples) for flow in self.flows)]

    @cached_property
    def has_shapes(self) -> bool:
        """Whether it has shapes that are to be applied."""
        if self.source.is_vocabulary:
            return False
        return SH.encode() in self.triples and bool(_DECLARES_SHAPES.search(self.triples))

    @cached_property
    def pes(self) -> frozenset[str]:
        """The PEs that the file defines, by declaring them or by giving them ports."""
        iris: set[str] = set()
        for mark in _PE_MARKS:
            iris.update(subjects_before(self.triples, mark))
        return frozenset(iris)

    @cached_property
    def subjects(self) -> frozenset[str]:
        """The IRIs of which the file says something."""
        return frozenset(named_subjects(self.triples))

    def line_of(self, iri: str, then: str | None = None) -> int | None:
        """The line on which the IRI is described, or else first used; or that of `then` soon after it."""
        name = self._pattern_for(iri)
        if name is None:
            return None
        for lead in _LEADS:
            found = re.search(f"(?:{lead}){name}", self.text, re.MULTILINE)
            if not found:
                continue
            position = found.end()
            if then:
                position = max(position, self.text.find(then, position, position + 20_000))
            line, _ = end_of(self.text[:position])
            return line
        return None

    def _pattern_for(self, iri: str) -> str | None:
        """A regular expression for the ways in which the text writes the IRI, or None if it does not."""
        name = local_name(iri)
        spellings = [f"<{iri}>", f'"{iri}"', f"<#{name}>", f'"#{name}"', f"<{name}>"]
        for prefix, namespace in self.prefixes.items():
            if iri.startswith(namespace):
                spellings.append(f"{prefix}:{iri.removeprefix(namespace)}")
        # A pattern is slow to compile, so it has only what the text does, and the start of a very long name.
        patterns = []
        for spelling in spellings:
            if spelling not in self.text:
                continue
            if len(spelling) > 1000:
                patterns.append(re.escape(spelling[:1000]))
            else:
                patterns.append(re.escape(spelling) + r"(?![\w-])")
        if not patterns:
            return None
        return rf"(?<![\w:-])(?:{'|'.join(patterns)})"


def read_document(source: SourceFile) -> Document:
    """What the source says. It raises InputError, with the place, if that cannot be read or is too much."""
    # A run has a Document for its flow, and need not wait for the readers of xLM.
    from flowkb.kb.sources.flows import described_flows, encoded_flow

    as_written = decode_as_written(source.content, source.shown)
    text = with_plain_line_ends(as_written)
    syntax = recognise(source.name, text, source.shown)
    if syntax in _WITHOUT_TRIPLES:
        return Document(source, _WITHOUT_TRIPLES[syntax], text, b"", {})
    encoded = encoded_flow(syntax, text, source)
    if encoded:
        return Document(source, "flow", text, encoded.triples, {}, (encoded,))

    document = _rdf_document(source, syntax, text, as_written)
    _refuse_triple_terms(document)
    turtle = text if syntax == "turtle" else ""
    flows, own_triples = described_flows(document.triples, turtle, source, base_iri(source.name))
    kind: Kind = "flow" if flows and not own_triples else "rdf"
    # The flows' triples go last, where `Document.own_triples` cuts them off.
    triples = own_triples + b"".join(flow.triples for flow in flows)
    document = replace(document, kind=kind, triples=triples, flows=flows)
    if not source.built_in:
        for iri, excess in excesses(own_triples):
            subject = f"<{iri}>" if iri else "a class"
            raise InputError(f"{subject} {excess}", source.shown, document.line_of(iri))
    return document


def _rdf_document(source: SourceFile, syntax: Syntax, text: str, as_written: str) -> Document:
    if syntax == "rdf/xml":
        triples, prefixes = read_rdfxml(text, source.shown, base_iri(source.name))
    else:
        check = refuse_deep_turtle if syntax == "turtle" else check_json_ld
        check(text, source.shown)
        triples, prefixes = _read_rdf(text, source, _FORMATS[syntax])
        # Errors are placed in the plain text. But a line end between triple quotes is a part of the literal.
        if as_written != text and _LONG_QUOTE.search(text):
            triples, prefixes = _read_rdf(as_written, source, _FORMATS[syntax])
    mark = blank_node_mark(source.name).encode()
    labelled = relabel(triples, lambda number: b"%s%012x" % (mark, number))
    return Document(source, "rdf", text, labelled, prefixes)


def _refuse_triple_terms(document: Document) -> None:
    """Refuse a triple as the value of a property that has a meaning to flowkb, other than rdf:reifies."""
    if b" <<( " not in document.triples:
        return
    found = _ODD_TRIPLE_TERM.search(b"\n" + document.triples)
    if found:
        iri = found[1].decode()
        raise InputError(f"<{iri}> cannot have a triple as its value.", document.source.shown, document.line_of(iri))


def blank_node_mark(source_name: str) -> str:
    """What the labels of a source's blank nodes start with."""
    return "b" + hashlib.sha256(source_name.encode(errors="surrogateescape")).hexdigest()[:19]


def base_iri(source_name: str) -> str:
    """The base of relative IRIs. It says nothing of any folder outside the project."""
    path = PurePosixPath(source_name)
    inside = path.name if ".." in path.parts else source_name.lstrip("/")
    return "flowkb:/" + quote(inside, errors="surrogateescape")


def _read_rdf(text: str, source: SourceFile, formats: tuple[RdfFormat, ...]) -> tuple[bytes, dict[str, str]]:
    """The triples and the prefixes of the text, in the first of the formats that can read it."""
    errors: list[SyntaxError] = []
    for rdf_format in formats:
        parser = parse(text, rdf_format, base_iri=base_iri(source.name))
        try:
            triples = (quad.triple for quad in parser) if rdf_format.supports_datasets else parser
            return as_bytes(triples, room_for(text, source.shown)), parser.prefixes
        except SyntaxError as error:
            errors.append(error)
        except MemoryError:
            cause = f"a literal or a name is over {LONGEST_STATEMENT // 10**6} MB long. Is a quote left open?"
            raise InputError(cause, source.shown) from None
        except ValueError as error:
            raise InputError(f"{error}.", source.shown) from None
    # The syntax that read furthest is the one that the file was meant to be in.
    furthest = max(errors, key=lambda error: error.lineno or 0)
    raise explain_syntax_error(furthest, text, source.shown)
