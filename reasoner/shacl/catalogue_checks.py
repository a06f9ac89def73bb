"""Everything that can be wrong with the types and PEs of some files, apart from an inconsistency."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from pyoxigraph import NamedNode, Store

from flowkb.kb.catalogue.extract import named_types
from flowkb.kb.errors import did_you_mean, listing, near_spellings
from flowkb.kb.findings import Finding
from flowkb.kb.prefixes import Prefixes
from flowkb.kb.sources.describe import Describer
from flowkb.kb.sources.document import Document
from flowkb.kb.sources.triples import named_subjects
from flowkb.kb.sparql.graph import ask, select
from flowkb.kb.vocabulary import CLOSED_NAMESPACES, OWL, PREFIXES, SH, XLM, XSD, local_name
from flowkb.reasoner.shacl.own_shapes import check_own_shapes
from flowkb.reasoner.shacl.result import Result

_OUR_TERM = re.compile(rf"<((?:{'|'.join(map(re.escape, CLOSED_NAMESPACES))})[^>]+)>".encode())
_IMPORT = re.compile(rf"^\S+ <{OWL}imports> <([^>]*)> \.$".encode(), re.MULTILINE)
_ONTOLOGY_FILE = ("mlv", "fk", "xlm", "type")


def misspelt_terms(documents: Sequence[Document], prefixes: Prefixes) -> Iterator[Finding]:
    """Terms in flowkb's own namespaces that it does not define, and near misses of those namespaces."""
    defined = {iri for each in documents if each.source.built_in for iri in named_subjects(each.triples)}
    defined = {iri for iri in defined if iri.startswith(CLOSED_NAMESPACES)}
    for document in (each for each in documents if each.kind == "rdf" and not each.source.built_in):
        for iri in sorted({match.decode() for match in set(_OUR_TERM.findall(document.triples))} - defined):
            names = near_spellings(local_name(iri), map(local_name, defined))
            near = [each for name in names for each in sorted(defined) if local_name(each) == name]
            near.sort(key=lambda each: (local_name(each) != names[0], each.startswith(XLM), each[:12] != iri[:12]))
            message = f"{prefixes.as_written(iri)} is not a term of flowkb." + did_you_mean(
                map(prefixes.as_written, near[:1])
            )
            yield Finding("violation", message, document.source.shown, document.line_of(iri), f"<{iri}>")
        for prefix in _ONTOLOGY_FILE:
            given, ours = document.prefixes.get(prefix, PREFIXES[prefix]), PREFIXES[prefix]
            if given != ours and _letters(given) == _letters(ours):
                message = f"the prefix {prefix}: is <{given}>, which is not quite flowkb's <{ours}>."
                line = document.text.count("\n", 0, document.text.find(given)) + 1
                yield Finding("violation", message, document.source.shown, line)


def _letters(namespace: str) -> str:
    return re.sub(r"^https?|www|\W", "", namespace.lower())


def defined_twice(documents: Sequence[Document], prefixes: Prefixes) -> Iterator[Finding]:
    first: dict[str, Document] = {}
    for document in documents:
        for iri in sorted(document.pes):
            if (other := first.setdefault(iri, document)) is not document:
                message = (
                    f"{prefixes.as_written(iri)} is also defined in {other.source.shown}, and a PE has one file. "
                    f"Rename one, or if the file has moved, first run `kb unregister {other.source.shown}`."
                )
                yield Finding("violation", message, document.source.shown, document.line_of(iri), f"<{iri}>")


def remarks(graph: Store, document: Document) -> Iterator[Finding]:
    """What is allowed in a file, but may not be what its author meant."""
    file = document.source.shown
    for iri in (match.decode() for match in _IMPORT.findall(document.triples)):
        spellings = " ".join(f"<{iri.rstrip('#/')}{end}>" for end in ("", "#", "/"))
        if not ask(graph, f"VALUES ?i {{ {spellings} }} {{ ?i a owl:Ontology }} UNION {{ [] owl:versionIRI ?i }}"):
            message = f"it imports <{iri}>, which is not registered. Nothing is fetched: register that file too."
            yield Finding("info", message, file, document.line_of(iri))
    for feature in ("rule", "target", "js"):
        if f"<{SH}{feature}>".encode() in document.triples:
            message = f"sh:{feature} is not run. Use core SHACL or sh:sparql, and register rules as .rq files."
            yield Finding("warning", message, file, document.line_of(SH + feature))
    if document.kind == "rdf" and not document.has_shapes and not document.pes:
        subjects = named_subjects(document.triples)
        if subjects.isdisjoint(named_types(graph)) and not any(ask(graph, f"<{s}> a mlv:pe") for s in subjects):
            content = "no triples" if not document.triples else "no PE, type or flow"
            yield Finding("warning", f"this file has {content} in it.", file)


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
