"""What to use in the place of an obsolete term, as its ontology says."""

import re
from typing import NamedTuple

from pyoxigraph import DefaultGraph, Literal, NamedNode

from flowkb.kb.sparql.graph import values
from flowkb.kb.store.snapshot import Snapshot
from flowkb.kb.vocabulary import OWL, PREFIXES

_OBO = "http://purl.obolibrary.org/obo/"
_OBO_IN_OWL = "http://www.geneontology.org/formats/oboInOwl#"
#: IAO_0100001 is "term replaced by".
_REPLACED_BY = (_OBO_IN_OWL + "replacedBy", _OBO + "IAO_0100001", PREFIXES["dcterms"] + "isReplacedBy")
_REPLACES = NamedNode(PREFIXES["dcterms"] + "replaces")
_CONSIDER = _OBO_IN_OWL + "consider"
#: OBO's ontologies often give a term as text, such as `GO:0005634`.
_OBO_ID = re.compile(r"([A-Za-z]\w*):(\w+)")


class Replacements(NamedTuple):
    """Each is an IRI, or the ontology's own text for a term that is not registered."""

    #: Those that mean the same.
    exact: list[str]
    #: Those that may do.
    to_consider: list[str]


def replacements_of(snapshot: Snapshot, iri: str) -> Replacements:
    """The replacements of a term. One that is obsolete itself gives way to its own, if it has any."""
    is_exact_by_term: dict[str, bool] = {}
    seen = {(iri, True), (iri, False)}
    pending = _stated(snapshot, iri)
    while pending:
        other, is_exact = pending.pop()
        if (other, is_exact) in seen:
            continue
        seen.add((other, is_exact))
        term = snapshot.catalogue.terms.get(other)
        further = _stated(snapshot, other) if term and term.deprecated else []
        for next_term, is_next_exact in further:
            pending.append((next_term, is_exact and is_next_exact))
        if not further:
            is_exact_by_term[other] = is_exact or is_exact_by_term.get(other, False)

    found = Replacements([], [])
    for other, is_exact in sorted(is_exact_by_term.items()):
        (found.exact if is_exact else found.to_consider).append(other)
    return found


def _stated(snapshot: Snapshot, iri: str) -> list[tuple[str, bool]]:
    """The replacements that are stated for the term itself, each with whether it is exact."""
    term = NamedNode(iri)
    stated = []
    for predicate in (*_REPLACED_BY, _CONSIDER):
        for value in values(snapshot.graph, term, predicate):
            if isinstance(value, NamedNode | Literal):
                stated.append((_term_called(snapshot, value.value.strip()), predicate != _CONSIDER))
    for quad in snapshot.graph.quads_for_pattern(None, _REPLACES, term, DefaultGraph()):
        if isinstance(quad.subject, NamedNode):
            stated.append((_term_called(snapshot, quad.subject.value), True))
    # EDAM gives owl:Thing where it has nothing to offer.
    return [(other, is_exact) for other, is_exact in stated if other not in ("", OWL + "Thing")]


def _term_called(snapshot: Snapshot, text: str) -> str:
    """The IRI of the registered term that an IRI, a CURIE or an id of OBO's stands for; or else the text."""
    catalogue = snapshot.catalogue
    readings = [text, *catalogue.prefixes.expand(text)]
    if obo_id := _OBO_ID.fullmatch(text):
        readings.append(f"{_OBO}{obo_id[1]}_{obo_id[2]}")
    for reading in readings:
        iri = catalogue.aliases.get(reading, reading)
        if iri in catalogue.terms:
            return iri
    return text
