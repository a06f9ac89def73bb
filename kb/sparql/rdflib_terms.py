"""Between Oxigraph's terms and rdflib's, with literals kept as they were written."""

from collections.abc import Iterable
from typing import Any

import rdflib
from pyoxigraph import BlankNode, Literal, NamedNode, Quad

from flowkb.kb.vocabulary import XSD


def to_rdflib(term: Any) -> rdflib.term.Identifier:
    if isinstance(term, NamedNode):
        return rdflib.URIRef(term.value)
    if isinstance(term, BlankNode):
        return rdflib.BNode(term.value)
    if not isinstance(term, Literal):
        return rdflib.Literal(str(term))
    plain = term.language or term.datatype.value == XSD + "string"
    return rdflib.Literal(term.value, term.language, None if plain else term.datatype.value, normalize=False)


def from_rdflib(term: Any) -> NamedNode | BlankNode | Literal:
    if isinstance(term, rdflib.Literal):
        datatype = NamedNode(term.datatype) if term.datatype else None
        return Literal(str(term), datatype=datatype, language=term.language)
    return BlankNode(str(term)) if isinstance(term, rdflib.BNode) else NamedNode(str(term))


def rdflib_graph(quads: Iterable[Quad]) -> rdflib.Graph:
    graph = rdflib.Graph(bind_namespaces="core")
    for quad in quads:
        graph.add((to_rdflib(quad.subject), to_rdflib(quad.predicate), to_rdflib(quad.object)))
    return graph
