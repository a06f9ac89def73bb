"""Shapes on a catalogue, flowkb's and the user's, with their results put into words."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from pyoxigraph import NamedNode, Store

from flowkb.kb.catalogue.extract import named_types
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import did_you_mean, listing, near_spellings
from flowkb.kb.findings import Finding
from flowkb.kb.prefixes import Prefixes
from flowkb.kb.sources.describe import Describer
from flowkb.kb.sources.document import Document
from flowkb.kb.sparql.graph import select
from flowkb.kb.vocabulary import PREFIXES, XLM, XSD, local_name
from flowkb.reasoner.shacl.own_shapes import check_own_shapes
from flowkb.reasoner.shacl.result import Result


def shape_findings(graph: Store, describer: Describer, prefixes: Prefixes) -> Iterator[Finding]:
    @cache
    def types_by_name() -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for iri in named_types(graph):
            found.setdefault(local_name(iri), []).append(iri)
        return found

    @cache
    def suggest(unknown: str) -> str:
        if unknown.startswith(XSD):
            return " A type says what a field means; give it an fk:dataType to say how it is stored."
        names = near_spellings(local_name(unknown), types_by_name()) if suggest.cache_info().currsize < 20 else ()
        near = [iri for name in names for iri in types_by_name()[name] if iri != unknown]
        near.sort(key=lambda iri: not iri.startswith(unknown.removesuffix(local_name(unknown))))
        return did_you_mean(map(prefixes.as_written, near[:3]))

    for result in check_own_shapes(graph, "types.ttl", "pes.ttl"):
        unknown = result.bindings.get("unknown")
        yield _finding(result, describer, suggest(unknown.value) if isinstance(unknown, NamedNode) else "")


def dictionary_findings(graph: Store, describer: Describer, dictionary: Dictionary) -> Iterator[Finding]:
    for result in check_own_shapes(graph, "dictionary.ttl"):
        unknown = result.bindings.get("entry")
        names = {local_name(iri): iri for iri in dictionary.entries}
        near = near_spellings(local_name(unknown.value), names) if isinstance(unknown, NamedNode) else ()
        yield _finding(result, describer, did_you_mean(describer.term(NamedNode(names[each])) for each in near))


def user_shape_findings(
    graph: Store,
    documents: Sequence[Document],
    extra_shapes: Sequence[Document],
    checked: Sequence[Document],
    describer: Describer,
) -> Iterator[Finding]:
    """Users' shapes on users' data. A shape in one of the `checked` files that matches nothing is a warning."""
    shapes = [each for each in (*documents, *extra_shapes) if each.has_shapes]
    if not shapes:
        return
    from flowkb.kb.sparql.rdflib_terms import from_rdflib
    from flowkb.reasoner.shacl.user_shapes import UserShapes

    written = b"".join(each.triples for each in documents if not each.source.built_in)
    ours = b"".join(each.triples for each in documents if each.source.built_in)
    exempt = set(re.findall(rb"^\S+", ours, re.MULTILINE)) - set(re.findall(rb"^\S+", written, re.MULTILINE))
    hierarchy = select(graph, "SELECT ?a ?b { ?a rdfs:subClassOf ?b FILTER EXISTS { [] sh:class|sh:targetClass ?b } }")
    implied = "".join(f"{a} <{PREFIXES['rdfs']}subClassOf> {b} .\n" for a, b in hierarchy).encode()
    user_shapes = UserShapes(shapes, written + ours + implied)

    def in_scope(node: object) -> bool:
        return str(from_rdflib(node)).encode() not in exempt

    yield from (_finding(result, describer) for result in user_shapes.check(in_scope))
    for document in (each for each in checked if each.has_shapes):
        own = [
            from_rdflib(shape)
            for shape in user_shapes.focus_nodes
            if f"{from_rdflib(shape)} ".encode() in document.triples
        ]
        used = {from_rdflib(shape) for shape, nodes in user_shapes.focus_nodes.items() if any(map(in_scope, nodes))}
        # Shapes for flows are applied to each flow that is validated.
        idle = sorted(describer.term(shape) for shape in own if shape not in used)
        if (idle or not own) and XLM.encode() not in document.triples:
            which = (
                f"{listing(idle)} {'matches' if len(idle) == 1 else 'match'}"
                if idle
                else "with no target, its shapes match"
            )
            yield Finding(
                "warning",
                f"{which} no node, so nothing is checked. Is the target right?",
                document.source.shown,
            )


def _finding(result: Result, describer: Describer, hint: str = "") -> Finding:
    near = result.bindings.get("unknown") or result.bindings.get("value") or result.path
    return result.finding(describer.subject(result.focus), describer.term, *describer.place(result.focus, near), hint)
