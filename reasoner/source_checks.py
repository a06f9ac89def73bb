"""Mistakes in a file that no shape can see, since they are about the file and its spelling."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any

from pyoxigraph import Store

from flowkb.kb.catalogue.extract import named_types
from flowkb.kb.errors import did_you_mean, near_spellings
from flowkb.kb.findings import MOST_FINDINGS, Finding, Severity
from flowkb.kb.prefixes import Prefixes
from flowkb.kb.sources.brackets import code_only
from flowkb.kb.sources.document import Document, base_iri
from flowkb.kb.sources.triples import named_subjects
from flowkb.kb.sparql.graph import ask
from flowkb.kb.vocabulary import CLOSED_NAMESPACES, OWL, PREFIXES, RDF, RDFS, SH, TYPE, XLM, local_name

_W3C = (RDF, RDFS, OWL, SH)
_WATCHED_TERM = re.compile(rf"<((?:{'|'.join(map(re.escape, (*CLOSED_NAMESPACES, TYPE, *_W3C)))})[^>]+)>".encode())
_PAPERS_SUPERCLASS = re.compile(rf"<{RDFS}subClassOf> <({TYPE}[^>]*)>".encode())
_IMPORT = re.compile(rf"<{OWL}imports> <([^>]*)> \.\n".encode())


def misspelt_terms(documents: Sequence[Document], prefixes: Prefixes) -> Iterator[Finding]:
    """Terms that flowkb's namespaces and the W3C's do not have, and near misses of the namespaces."""
    built_in = b"".join(each.triples for each in documents if each.source.built_in)
    known = {iri.decode() for iri in _WATCHED_TERM.findall(built_in)}
    written = [each for each in documents if each.kind in ("rdf", "rule") and not each.source.built_in]
    described = cache(lambda: {iri for each in written for iri in named_subjects(each.triples)})
    for document in written:
        # Users may add to the paper's types, and shapes report a parent or a field type that is missing.
        superclasses = {iri.decode() for iri in _PAPERS_SUPERCLASS.findall(document.triples)}
        doubtful = (
            iri
            for iri in sorted(_watched_terms(document) - known, key=lambda iri: (iri.startswith((*_W3C, TYPE)), iri))
            if not iri.startswith(TYPE) or (iri in superclasses and iri not in described())
        )
        strangers = (iri for iri in doubtful if iri not in _vocabulary_of(iri, known))
        for iri in islice(strangers, MOST_FINDINGS):
            severity: Severity = "violation" if iri.startswith(CLOSED_NAMESPACES) else "warning"
            hint = did_you_mean(map(prefixes.as_written, _nearest(iri, _vocabulary_of(iri, known))))
            message = f"{prefixes.as_written(iri)} is not a term of its vocabulary.{hint}"
            line = document._replace(prefixes=PREFIXES | document.prefixes).line_of(iri)
            yield Finding(severity, message, document.source.shown, line, f"<{iri}>")
        yield from _near_namespaces(document)


def _watched_terms(document: Document) -> set[str]:
    if document.kind == "rule":
        curies = re.findall(r"(?<![\w?$:-])(mlv|fk|xlm):(\w+)", code_only(document.text))
        return {PREFIXES[prefix] + name for prefix, name in curies}
    # A flow's semantic types are left to its shapes.
    return {iri.decode() for iri in set(_WATCHED_TERM.findall(document.own_triples))}


def _vocabulary_of(iri: str, known: set[str]) -> set[str]:
    if not iri.startswith(_W3C):
        return {each for each in known if each.startswith(TYPE if iri.startswith(TYPE) else CLOSED_NAMESPACES)}

    import rdflib

    namespace: Any = next(
        each for each in (rdflib.RDF, rdflib.RDFS, rdflib.OWL, rdflib.SH) if iri.startswith(str(each))
    )
    # dir() leaves out the terms that are Python keywords, and rdf:_1 and its like.
    return {RDF + "reifies", *map(str, dir(namespace))} | ({iri} if local_name(iri) in namespace else set())


def _nearest(iri: str, candidates: Iterable[str]) -> list[str]:
    """The candidate that is spelt most like it: of its own namespace if there is a choice, and else not xLM's."""
    ordered = sorted(candidates, key=lambda each: (not each.startswith(iri.removesuffix(local_name(iri))), XLM in each))
    names = near_spellings(local_name(iri), map(local_name, ordered))
    return [each for each in ordered if names and local_name(each).casefold() == names[0].casefold()][:1]


def _near_namespaces(document: Document) -> Iterator[Finding]:
    def letters(namespace: str) -> str:
        return re.sub(r"^https?|www|\W", "", namespace.lower())

    for prefix, ours in PREFIXES.items():
        given = document.prefixes.get(prefix, ours)
        if given != ours and letters(given) == letters(ours):
            message = f"the prefix {prefix}: is <{given}>, which is not quite <{ours}>."
            line = document.text.count("\n", 0, document.text.find(given)) + 1
            yield Finding(
                "violation" if ours in (*CLOSED_NAMESPACES, TYPE) else "warning", message, document.source.shown, line
            )


def defined_twice(documents: Sequence[Document], prefixes: Prefixes) -> Iterator[Finding]:
    """A PE that two files define, and two files whose relative IRIs would be the same."""
    first: dict[str, Document] = {}
    for document in documents:
        file, base = document.source.shown, base_iri(document.source.name)
        if f"<{base}#".encode() in document.triples and (other := first.setdefault(base, document)) is not document:
            yield Finding(
                "violation", f"its relative IRIs would be those of {other.source.shown}. Give it an @base.", file
            )
        for flow in document.flows:
            if (other := first.setdefault(flow.iri, document)) is not document:
                yield Finding(
                    "violation", f"the flow <{flow.iri}> is also in {other.source.shown}.", file, flow.flow.line
                )
        for iri in sorted(iri for iri in document.pes if first.setdefault(iri, document) is not document)[
            :MOST_FINDINGS
        ]:
            message = (
                f"{prefixes.as_written(iri)} is also defined in {first[iri].source.shown}, and a PE has one file. "
                "Rename one; or if the file has moved, unregister it at its old place, or use --sync."
            )
            yield Finding("violation", message, file, document.line_of(iri), f"<{iri}>")


def remarks(graph: Store, document: Document) -> Iterator[Finding]:
    """What is allowed in a file, but may not be what its author meant."""
    file = document.source.shown
    for iri in (match.decode() for match in _IMPORT.findall(document.triples)):
        spellings = " ".join(f"<{iri.partition('#')[0].rstrip('/')}{end}>" for end in ("", "#", "/")) + f" <{iri}>"
        if not ask(graph, f"VALUES ?i {{ {spellings} }} {{ ?i a owl:Ontology }} UNION {{ [] owl:versionIRI ?i }}"):
            message = f"it imports <{iri}>, which is not registered. Nothing is fetched: register that file too."
            yield Finding("info", message, file, document.line_of(iri))
    is_about_xlm = f"> <{XLM}".encode() in document.triples
    if document.kind == "rdf" and not document.has_shapes and not document.pes and not is_about_xlm:
        subjects = named_subjects(document.triples)
        if subjects.isdisjoint(named_types(graph)) and not any(ask(graph, f"<{s}> a mlv:pe") for s in subjects):
            content = "no triples" if not document.triples else "no PE, type or flow"
            yield Finding("warning", f"this file has {content} in it.", file)


def idle_features(document: Document) -> Iterator[Finding]:
    for feature in ("rule", "target", "js"):
        if f"<{SH}{feature}>".encode() in document.triples:
            message = f"sh:{feature} is not run. Use core SHACL or sh:sparql, and register rules as .rq files."
            yield Finding("warning", message, document.source.shown, document.line_of(SH + feature))
