"""Saying which node of a graph is meant, and where it was written, without a blank node's label.

A blank node is described through its *owner*, the named node that it hangs from by a chain of *links*. A parameter
hangs from its port, and that from its PE, so it is `input 'latitude' of ex:hemisphere`.
"""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

from pyoxigraph import BlankNode, DefaultGraph, Literal, NamedNode, Quad, Store

from flowkb.kb.catalogue.types import COMPOSITE, type_from_text, type_text
from flowkb.kb.prefixes import Prefixes
from flowkb.kb.sources.document import Document, blank_node_mark
from flowkb.kb.sparql.graph import RdfTerm, Resource, list_items, text, values
from flowkb.kb.vocabulary import FK, MLV, OWL, RDF, RDFS, XLM, XSD

_ROLES = {MLV + "input": "input", MLV + "output": "output", FK + "option": "option"}
# The ways in which a port, a parameter or an option hangs on its owner, even if it has a name.
_PARTS = (MLV + "parameter", *_ROLES)
# The ways in which a file hangs a blank node on its owner, before any that inference adds.
_OWNING = (*_PARTS, RDF + "type", MLV + "genericParameter", RDF + "first", RDF + "rest")
_INFERRED = tuple(FK + name for name in ("canFeed", "canTake", "subtypeOf", "openType", "member", "argument"))
# The properties that are shown when a blank node is spelt out.
_DEFINING = (
    *(OWL + name for name in ("intersectionOf", "unionOf", "oneOf", "complementOf", "inverseOf", "onProperty")),
    *(OWL + name for name in ("hasValue", "someValuesFrom", "allValuesFrom", "minCardinality", "cardinality")),
    *(OWL + name for name in ("maxCardinality", "onClass", "minQualifiedCardinality", "qualifiedCardinality")),
    OWL + "maxQualifiedCardinality",
    OWL + "members",
    MLV + "parent",
    MLV + "genericParameter",
    RDFS + "label",
)
_LONGEST_CHAIN = 64


class _OwnerLink(NamedTuple):
    node: Resource
    #: The property by which the node hangs from the next one.
    predicate: str


class Describer:
    """Describes the nodes of one graph for messages, and finds them in the documents that it was made from."""

    def __init__(self, graph: Store, prefixes: Prefixes, documents: Sequence[Document] = ()) -> None:
        self._graph = graph
        self._prefixes = prefixes
        self._documents = sorted(documents, key=lambda document: document.source.built_in)

    def term(self, term: RdfTerm, levels: int = 3) -> str:
        """The term much as Turtle would have it, with blank nodes spelt out to this many levels."""
        if isinstance(term, NamedNode):
            if term.value.startswith(COMPOSITE):
                composite = type_from_text(unquote(term.value.removeprefix(COMPOSITE)))
                return type_text(composite, self._prefixes.as_written, "&")
            return self._prefixes.as_written(term.value)
        if isinstance(term, BlankNode):
            return self._blank_node(term, levels)
        if isinstance(term, Literal):
            if term.datatype.value.removeprefix(XSD) in ("integer", "decimal", "boolean"):
                return term.value
            shows_datatype = str(term).endswith(">")
            if shows_datatype:
                return f"{Literal(term.value)}^^{self.term(term.datatype)}"
        return str(term)

    def _blank_node(self, node: BlankNode, levels: int) -> str:
        if not levels:
            return "[]"
        items = [self.term(item, levels - 1) for item in list_items(self._graph, node)]
        if items:
            return f"( {' '.join(items)} )"
        statements = []
        for predicate in _DEFINING:
            found = values(self._graph, node, predicate)
            if found:
                statements.append(f"{self._prefixes.as_written(predicate)} {self.term(found[0], levels - 1)}")
        return f"[ {' ; '.join(statements)} ]" if statements else "[]"

    def subject(self, node: RdfTerm) -> str:
        """The node as the subject of a sentence: `input 'latitude' of ex:hemisphere`."""
        links, owner = self._owners(node)
        roles = [_ROLES[link.predicate] for link in links if link.predicate in _ROLES]
        if roles:
            return self._part_of_pe(node, links, roles[0], self.term(owner))
        if not links or isinstance(node, NamedNode):
            return self.term(node)
        entries = values(self._graph, node, XLM + "maps")
        if entries:
            return f"the mapping of {self.term(entries[0])} for {self.term(owner)}"
        return f"the {self._prefixes.as_written(links[-1].predicate)} of {self.term(owner)}"

    def _part_of_pe(self, node: RdfTerm, links: list[_OwnerLink], role: str, pe: str) -> str:
        fields = [link.node for link in links if link.predicate in (MLV + "parameter", FK + "option")]
        if not fields:
            return f"the {role} port of {pe}"
        label = text(self._graph, fields[0], RDFS + "label")
        field = f"{role} {label!r} of {pe}" if label else f"an {role} of {pe}"
        if fields[0] == node:
            return field
        return f"the type of {field}"

    def place(self, node: RdfTerm, near: RdfTerm | None = None) -> tuple[str | None, int | None]:
        """The file and line where the node is described. A file that also relates it to `near` is preferred."""
        links, owner = self._owners(node)
        document = self._document_of(node, owner, near)
        if document is None:
            return None, None
        if not isinstance(owner, NamedNode):
            return document.source.shown, None
        return document.source.shown, document.line_of(owner.value, self._landmark(node, links))

    def _landmark(self, node: RdfTerm, links: list[_OwnerLink]) -> str | None:
        """Text that shows where the node is within its owner's description: the nearest label, or what it maps."""
        for link in links:
            label = text(self._graph, link.node, RDFS + "label")
            if label:
                return f'"{label}"'
        entries = values(self._graph, node, XLM + "maps")
        if entries and isinstance(node, BlankNode):
            return f"{self.term(entries[0])} "
        return None

    def _document_of(self, node: RdfTerm, owner: RdfTerm, near: RdfTerm | None) -> Document | None:
        if isinstance(node, BlankNode):
            for document in self._documents:
                if node.value.startswith(blank_node_mark(document.source.name)):
                    return document
            return None
        iri = getattr(owner, "value", None)
        describing = [document for document in self._documents if iri in document.subjects]
        for document in describing:
            if near is not None and _relates(document, node, near):
                return document
        if describing:
            return describing[0]
        for document in self._documents:
            if str(owner).encode() in document.triples:
                return document
        return None

    def _owners(self, node: RdfTerm) -> tuple[list[_OwnerLink], RdfTerm]:
        """The chain of links from the node upwards, and the owner at which it ends."""
        links: list[_OwnerLink] = []
        while isinstance(node, NamedNode | BlankNode) and len(links) < _LONGEST_CHAIN:
            visited = {node, *(link.node for link in links)}
            candidates = []
            for quad in self._graph.quads_for_pattern(None, None, node, DefaultGraph()):
                if quad.subject not in visited and _can_hang_by(node, quad.predicate.value):
                    candidates.append(quad)
            if not candidates:
                break
            best = min(candidates, key=_preference)
            links.append(_OwnerLink(node, best.predicate.value))
            node = best.subject
        return links, node


def _can_hang_by(node: Resource, predicate: str) -> bool:
    if isinstance(node, BlankNode):
        return not predicate.startswith(_INFERRED)
    return predicate in _PARTS


def _preference(quad: Quad) -> tuple[int, str, str]:
    """Sorts the statements that point to a node: by `_OWNING`, and then so that the choice is always the same."""
    predicate = quad.predicate.value
    rank = _OWNING.index(predicate) if predicate in _OWNING else len(_OWNING)
    return rank, predicate, str(quad.subject)


def _relates(document: Document, node: RdfTerm, other: RdfTerm) -> bool:
    """Whether the document has a statement about the node that involves the other term."""
    subject = f"{node} ".encode()
    mention = f" {other} ".encode()
    if mention not in document.triples:
        return False
    return any(line.startswith(subject) and mention in line for line in document.triples.split(b"\n"))
