"""Mistakes in a file that no shape can see, since they are about the file and its spelling.

A *closed* namespace is one of flowkb's that users may not add terms to, so an unknown term in it is a violation.
In the W3C's namespaces and among the paper's types, it is a warning.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from pyoxigraph import Store

from flowkb.kb.catalogue.extract import named_types
from flowkb.kb.errors import did_you_mean, near_spellings
from flowkb.kb.findings import MOST_FINDINGS, Finding, Severity, cut_note, cut_short
from flowkb.kb.prefixes import Prefixes
from flowkb.kb.sources.brackets import code_only
from flowkb.kb.sources.document import Document, base_iri
from flowkb.kb.sources.json_ld import LostTerm, lost_terms
from flowkb.kb.sources.syntax import recognise
from flowkb.kb.sources.text import end_of
from flowkb.kb.sparql.graph import ask
from flowkb.kb.vocabulary import CLOSED_NAMESPACES, OWL, PREFIXES, PROV, RDF, RDFS, SH, TYPE, XLM, local_name

_W3C = (RDF, RDFS, OWL, SH)
_WATCHED_NAMESPACES = "|".join(map(re.escape, (*CLOSED_NAMESPACES, TYPE, *_W3C)))
_WATCHED_TERM = re.compile(rf"<((?:{_WATCHED_NAMESPACES})[^>]+)>".encode())
_WATCHED_CURIE = re.compile(r"(?<![\w?$:-])(mlv|fk|xlm):(\w+)")
_PAPERS_SUPERCLASS = re.compile(rf"<{RDFS}subClassOf> <({TYPE}[^>]*)>".encode())
_IMPORT = re.compile(rf"<{OWL}imports> <([^>]*)> \.\n".encode())


def misspelt_terms(documents: Sequence[Document], prefixes: Prefixes) -> Iterator[Finding]:
    """Terms that flowkb's namespaces and the W3C's do not have, and near misses of the namespaces."""
    spelling = _SpellingCheck(documents)
    for document in spelling.users_documents:
        yield from cut_short(_unknown_term_findings(document, spelling, prefixes))
        yield from _near_namespaces(document)


def lost_triples(documents: Iterable[Document]) -> Iterator[Finding]:
    """The malformed and undefined terms of JSON-LD files, whose triples the parser has left out."""
    for document in documents:
        source = document.source
        if document.kind in ("rdf", "flow") and recognise(source.name, document.text, source.shown) == "json-ld":
            terms = dict.fromkeys(lost_terms(document.text, base_iri(source.name)))
            # Errors come first, so that a long list of warnings cannot crowd them out.
            errors_first = sorted(terms, key=lambda term: not term.is_error)
            yield from cut_short(_lost_term(document, term) for term in errors_first)


def _lost_term(document: Document, term: LostTerm) -> Finding:
    severity: Severity = "violation" if term.is_error and not document.source.is_vocabulary else "warning"
    position = document.text.find(f'"{term.text}"')
    if position < 0:
        # The file may write an IRI with a prefix, so only its last part is looked for.
        position = document.text.find(f'{local_name(term.text)}"')
    line = end_of(document.text[:position])[0] if position >= 0 else None
    return Finding(severity, f"{term.text!r:.120} {term.cause}", document.source.shown, line)


def _unknown_term_findings(document: Document, spelling: "_SpellingCheck", prefixes: Prefixes) -> Iterator[Finding]:
    with_known_prefixes = replace(document, prefixes=PREFIXES | document.prefixes)
    for iri in spelling.unknown_terms(document):
        severity: Severity = "violation" if iri.startswith(CLOSED_NAMESPACES) else "warning"
        if severity == "warning" and document.source.is_vocabulary:
            continue
        hint = did_you_mean(map(prefixes.as_written, _nearest(iri, spelling.vocabulary_of(iri))))
        message = f"{prefixes.as_written(iri)} is not a term of its vocabulary.{hint}"
        yield Finding(severity, message, document.source.shown, with_known_prefixes.line_of(iri), f"<{iri}>")


class _SpellingCheck:
    """The terms that the built-in files have, to hold the user's files against."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.users_documents = []
        self._known: set[str] = set()
        for document in documents:
            if document.source.built_in:
                self._known |= _iris(_WATCHED_TERM, document.triples)
            elif document.kind in ("rdf", "rule"):
                self.users_documents.append(document)

    def unknown_terms(self, document: Document) -> Iterator[str]:
        """The document's terms that their vocabularies lack, with those of the closed namespaces first."""
        superclasses = _iris(_PAPERS_SUPERCLASS, document.triples)
        doubtful = _watched_terms(document) - self._known
        for iri in sorted(doubtful, key=lambda iri: (iri.startswith((*_W3C, TYPE)), iri)):
            # Users may add to the paper's types, and shapes report a parent or a field type that is missing.
            if iri.startswith(TYPE) and (iri not in superclasses or iri in self._described_by_users):
                continue
            if iri not in self.vocabulary_of(iri):
                yield iri

    def vocabulary_of(self, iri: str) -> set[str]:
        """The terms that this one should be among."""
        if iri.startswith(_W3C):
            return _w3c_vocabulary_of(iri)
        namespaces = TYPE if iri.startswith(TYPE) else CLOSED_NAMESPACES
        return {term for term in self._known if term.startswith(namespaces)}

    @cached_property
    def _described_by_users(self) -> set[str]:
        subjects: set[str] = set()
        for document in self.users_documents:
            subjects.update(document.subjects)
        return subjects


def _iris(pattern: re.Pattern[bytes], triples: bytes) -> set[str]:
    return {iri.decode() for iri in set(pattern.findall(triples))}


def _watched_terms(document: Document) -> set[str]:
    if document.kind == "rule":
        curies = _WATCHED_CURIE.findall(code_only(document.text))
        return {PREFIXES[prefix] + name for prefix, name in curies}
    # A flow's semantic types are left to its shapes.
    return _iris(_WATCHED_TERM, document.own_triples)


def _w3c_vocabulary_of(iri: str) -> set[str]:
    import rdflib

    namespaces: dict[str, Any] = {RDF: rdflib.RDF, RDFS: rdflib.RDFS, OWL: rdflib.OWL, SH: rdflib.SH}
    namespace = next(namespaces[start] for start in _W3C if iri.startswith(start))
    terms = {RDF + "reifies", *map(str, dir(namespace))}
    # dir() leaves out the terms that are Python keywords, and rdf:_1 and its like.
    if local_name(iri) in namespace:
        terms.add(iri)
    return terms


def _nearest(iri: str, candidates: Iterable[str]) -> list[str]:
    """The candidate, if any, that is spelt most like the IRI: of its own namespace if possible, and else not xLM's."""
    namespace = iri.removesuffix(local_name(iri))
    preferred = sorted(candidates, key=lambda term: (not term.startswith(namespace), XLM in term))
    names = near_spellings(local_name(iri), map(local_name, preferred))
    if names:
        for term in preferred:
            if local_name(term).casefold() == names[0].casefold():
                return [term]
    return []


def _near_namespaces(document: Document) -> Iterator[Finding]:
    """Each well-known prefix whose namespace is wrong only in its scheme, `www`, punctuation or letter case."""

    def letters(namespace: str) -> str:
        return re.sub(r"^https?|www|\W", "", namespace.lower())

    for prefix, ours in PREFIXES.items():
        given = document.prefixes.get(prefix, ours)
        if given != ours and letters(given) == letters(ours):
            severity: Severity = "violation" if ours in (*CLOSED_NAMESPACES, TYPE) else "warning"
            message = f"the prefix {prefix}: is <{given}>, which is not quite <{ours}>."
            line = document.text.count("\n", 0, document.text.find(given)) + 1
            yield Finding(severity, message, document.source.shown, line)


def defined_twice(documents: Sequence[Document], prefixes: Prefixes) -> Iterator[Finding]:
    """A PE or a flow that two files define, and two files whose relative IRIs would be the same."""
    owners: dict[str, Document] = {}

    def claim(iri: str, document: Document) -> bool:
        """Make the document the IRI's owner, or give False if an earlier one is."""
        return owners.setdefault(iri, document) is document

    for document in documents:
        file = document.source.shown
        base = base_iri(document.source.name)
        has_relative_iris = f"<{base}#".encode() in document.triples
        if has_relative_iris and not claim(base, document):
            message = f"its relative IRIs would be those of {owners[base].source.shown}. Give it an @base."
            yield Finding("violation", message, file)

        for flow in document.flows:
            if not claim(flow.iri, document):
                message = f"the flow <{flow.iri}> is also in {owners[flow.iri].source.shown}."
                yield Finding("violation", message, file, flow.flow.line)

        repeated_pes = []
        for iri in document.pes:
            if not claim(iri, document):
                repeated_pes.append(iri)
        for iri in sorted(repeated_pes)[:MOST_FINDINGS]:
            message = (
                f"{prefixes.as_written(iri)} is also defined in {owners[iri].source.shown}, and a PE has one file. "
                "Rename one; or if the file has moved, unregister it at its old place, or use --sync."
            )
            yield Finding("violation", message, file, document.line_of(iri), f"<{iri}>")
        if len(repeated_pes) > MOST_FINDINGS:
            yield cut_note(file)


def remarks(graph: Store, document: Document) -> Iterator[Finding]:
    """What is allowed in a file, but may not be what its author meant."""
    file = document.source.shown
    for imported in _IMPORT.findall(document.triples):
        iri = imported.decode()
        if not _has_ontology(graph, iri):
            message = f"it imports <{iri}>, which is not registered. Nothing is fetched: register that file too."
            yield Finding("info", message, file, document.line_of(iri))
    if document.kind == "rdf" and not document.source.is_vocabulary and not _has_content(graph, document):
        content = "no PE, type or flow" if document.triples else "no triples"
        yield Finding("warning", f"this file has {content} in it.", file)


def _has_ontology(graph: Store, iri: str) -> bool:
    """Whether an ontology has this IRI or version, give or take a fragment or a last slash."""
    stem = iri.partition("#")[0].rstrip("/")
    spellings = f"<{stem}> <{stem}#> <{stem}/> <{iri}>"
    return ask(graph, f"VALUES ?i {{ {spellings} }} {{ ?i a owl:Ontology }} UNION {{ [] owl:versionIRI ?i }}")


def _has_content(graph: Store, document: Document) -> bool:
    """Whether the file has shapes, xLM or provenance, or says anything of a type, a PE or a metric."""
    if document.has_shapes or document.pes:
        return True
    if any(f"> <{namespace}".encode() in document.triples for namespace in (XLM, PROV)):
        return True
    subjects = document.subjects
    if not subjects.isdisjoint(named_types(graph)):
        return True
    return any(ask(graph, f"{{ <{subject}> a mlv:pe }} UNION {{ <{subject}> a fk:Metric }}") for subject in subjects)


def idle_features(document: Document) -> Iterator[Finding]:
    """A warning if the file uses SHACL's JavaScript extension, which flowkb does not run."""
    for feature in ("js", "jsFunctionName"):
        if f"<{SH}{feature}>".encode() in document.triples:
            message = f"sh:{feature} is not run. Use core SHACL or SPARQL."
            yield Finding("warning", message, document.source.shown, document.line_of(SH + feature))
            return
