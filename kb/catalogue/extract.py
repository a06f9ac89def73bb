"""Pulling the catalogue out of a reasoned graph, once for each snapshot."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from pyoxigraph import Literal, Store

from flowkb.kb.catalogue.hierarchy import read_hierarchy
from flowkb.kb.catalogue.indexes import indexed
from flowkb.kb.catalogue.model import PE, Catalogue, Metric, SourceSummary, Term, TermKind
from flowkb.kb.catalogue.series_settings import read_series_settings, read_traits
from flowkb.kb.catalogue.types import COMPOSITE, Type, depth
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.prefixes import Prefixes
from flowkb.kb.sources.document import Document
from flowkb.kb.sources.triples import subjects_before
from flowkb.kb.sparql.graph import select
from flowkb.kb.vocabulary import CLOSED_NAMESPACES, FK, OWL, RDF, RDFS, SH, XSD
from flowkb.kb.xlm.used_terms import terms_used

_NOT_TYPES = (*CLOSED_NAMESPACES, COMPOSITE, OWL, RDF, RDFS, SH, XSD)
_OBO = "<http://www.geneontology.org/formats/oboInOwl#{}>".format
_LABELS = ("skos:prefLabel", "rdfs:label")
_SYNONYMS = ("skos:altLabel", _OBO("hasExactSynonym"))
_RELATED = tuple(map(_OBO, ("hasNarrowSynonym", "hasBroadSynonym", "hasRelatedSynonym")))
_DESCRIPTIONS = (
    "skos:definition",
    _OBO("hasDefinition"),
    "<http://purl.obolibrary.org/obo/IAO_0000115>",
    "rdfs:comment",
    "dcterms:description",
)


def extract_catalogue(
    graph: Store, pes: dict[str, PE], documents: Sequence[Document], prefixes: Prefixes, dictionary: Dictionary
) -> Catalogue:
    """The catalogue of a reasoned graph, given the PEs that `PEReader` has read from it."""
    aliases = _aliases(graph, pes, documents)
    pes = {iri: pe for iri, pe in pes.items() if iri not in aliases}
    hierarchy = read_hierarchy(graph)
    metrics = _metrics(graph)
    terms = read_terms(graph, documents, pes, metrics)
    data_types = select(graph, "SELECT ?t ?value { ?t fk:dataType ?value }")
    catalogue = Catalogue(
        terms=terms,
        pes=_with_file_sources(pes, documents, terms),
        metrics=metrics,
        above=hierarchy.above,
        applications=hierarchy.applications,
        definitions=hierarchy.definitions,
        generics=_named(graph, "?t fk:subtypeOf ?generic . ?generic a mlv:genericType"),
        joinable=_named(graph, "?t fk:joinable true"),
        data_types={node.value: data_type.value for node, data_type in data_types},
        native_types=_native_types(graph, dictionary),
        traits=read_traits(graph),
        generic_depth=_generic_depth(pes.values()),
        aliases=aliases,
        prefixes=prefixes,
        sources=tuple(_summary(document) for document in documents if not document.source.built_in),
        dictionary=dictionary.contents,
        flow_uses=_flow_uses(documents, aliases),
        # The caller corrects these two, if the reasoner went over a budget.
        has_pairs=True,
        has_paths=True,
        # `indexed` works out the rest.
        source_pes=(),
        consumers={},
        operations=frozenset(),
        spellings={},
        display={},
    )
    return indexed(catalogue)


def named_types(graph: Store) -> list[str]:
    """The IRIs of the types, in order. Composites and the classes of the vocabularies are not among them."""
    return sorted(iri for iri in _named(graph, "?t fk:subtypeOf ?t") if not iri.startswith(_NOT_TYPES))


def read_terms(
    graph: Store, documents: Sequence[Document], pes: Iterable[str], metrics: Iterable[str]
) -> dict[str, Term]:
    """The names and the description of each type, PE, metric and stored flow, by its IRI."""
    origins = _origins(documents)
    kinds: dict[str, TermKind] = dict.fromkeys(map(sys.intern, named_types(graph)), "type")
    kinds.update(dict.fromkeys(pes, "pe"))
    kinds.update(dict.fromkeys(metrics, "metric"))
    labels = _texts(graph, _LABELS)
    synonyms = _texts(graph, _SYNONYMS)
    related = _texts(graph, _RELATED)
    descriptions = _texts(graph, _DESCRIPTIONS)
    deprecated = _named(graph, "?t owl:deprecated ?flag FILTER (STR(?flag) = 'true')")
    terms = {}
    for iri, kind in kinds.items():
        label, *other_labels = _own_labels(labels.get(iri, []), synonyms.get(iri, []))
        description = descriptions.get(iri, [""])[0]
        terms[iri] = Term(
            kind=kind,
            label=label,
            description=" ".join(description.split()),
            synonyms=(*other_labels, *synonyms.get(iri, ())),
            related=tuple(related.get(iri, ())),
            deprecated=iri in deprecated,
            source=origins.get(iri, ""),
        )
    for document in documents:
        file = document.source.name
        for stored in document.flows:
            # A file's only flow can also be named by the file.
            file_names = (file, PurePosixPath(file).stem) if len(document.flows) == 1 else ()
            terms[stored.iri] = Term("flow", stored.flow.metadata.name, "", file_names, (), False, file)
    return terms


def _own_labels(labels: list[str], synonyms: list[str]) -> list[str]:
    """The labels that are not synonyms, of which there is at least one. SKOS makes each skos:altLabel an rdfs:label."""
    own = [label for label in dict.fromkeys(labels) if label not in synonyms]
    return own or labels or [""]


def _flow_uses(documents: Sequence[Document], aliases: dict[str, str]) -> dict[str, frozenset[str]]:
    uses = {}
    for document in documents:
        for stored in document.flows:
            uses[stored.iri] = frozenset(aliases.get(iri, iri) for iri in terms_used(stored.flow))
    return uses


def _metrics(graph: Store) -> dict[str, Metric]:
    """The metrics by IRI, in order. A metric's conditions are sorted, since RDF keeps no order."""
    expressions = _texts(graph, ("fk:expression",))
    conditions = _texts(graph, ("fk:where",))
    series = read_series_settings(graph)
    metrics = {}
    for iri in sorted(_named(graph, "?t a fk:Metric")):
        # A rebuild does not validate.
        if iri in expressions:
            metrics[iri] = Metric(iri, expressions[iri][0], tuple(conditions.get(iri, ())), series.get(iri))
    return metrics


def _origins(documents: Sequence[Document]) -> dict[str, str]:
    """The source that describes each IRI: the one that defines it as a PE, else a user's, else one of flowkb's."""
    origins: dict[str, str] = {}
    for document in sorted(documents, key=lambda document: not document.source.built_in):
        origins.update(dict.fromkeys(document.subjects, document.source.name))
    for document in documents:
        origins.update(dict.fromkeys(document.pes, document.source.name))
    return origins


def _with_file_sources(pes: dict[str, PE], documents: Sequence[Document], terms: dict[str, Term]) -> dict[str, PE]:
    """The PEs, where each that has an fk:file knows the source that states it, since the path starts from there."""
    stated_in = {}
    for document in documents:
        for iri in subjects_before(document.triples, f"> <{FK}file> ".encode()):
            stated_in[iri] = document.source.name
    completed = dict(pes)
    for iri, pe in pes.items():
        if pe.file:
            completed[iri] = pe._replace(file_source=stated_in.get(iri, terms[iri].source))
    return completed


def _native_types(graph: Store, dictionary: Dictionary) -> dict[str, str]:
    data_types = {}
    for node, code in select(graph, "SELECT ?t ?code { ?t mlv:nativeCode ?code FILTER EXISTS { ?t fk:subtypeOf ?t } }"):
        data_type = dictionary.data_type(code.value)
        if data_type:
            data_types[node.value] = data_type
    return data_types


def _generic_depth(pes: Iterable[PE]) -> int:
    types: set[Type] = set()
    for pe in pes:
        for parameter in pe.inputs:
            types.update(parameter.alternatives)
        for port in pe.ports:
            for parameter in port.parameters:
                types.update(parameter.alternatives)
    return max(map(depth, types), default=0)


def _summary(document: Document) -> SourceSummary:
    triples = document.triples.count(b"\n")
    return SourceSummary(document.source.name, document.kind, triples, document.has_shapes, document.prefixes)


def _named(graph: Store, pattern: str) -> frozenset[str]:
    """The IRIs that `?t` takes in the SPARQL pattern."""
    rows = select(graph, f"SELECT DISTINCT ?t {{ {pattern} FILTER (isIRI(?t)) }}")
    return frozenset(node.value for (node,) in rows)


def _texts(graph: Store, predicates: tuple[str, ...]) -> dict[str, list[str]]:
    """Each term's texts: by the order of the predicates, and for each, English first."""
    found: dict[str, list[str]] = defaultdict(list)
    for predicate in predicates:
        rows = select(graph, f"SELECT ?t ?text {{ ?t {predicate} ?text FILTER (isIRI(?t) && isLiteral(?text)) }}")
        for term, text in sorted(rows, key=lambda row: _english_first(row[1])):
            found[term.value].append(text.value)
    return found


def _english_first(text: Literal) -> tuple[bool, str]:
    is_english = (text.language or "en").startswith("en")
    return not is_english, text.value


def _aliases(graph: Store, pes: dict[str, PE], documents: Sequence[Document]) -> dict[str, str]:
    """The IRI to use for each other IRI of a PE. PEs that are owl:sameAs are one, named as a file declares it."""
    same: dict[str, list[str]] = defaultdict(list)
    for one, other in select(graph, "SELECT ?one ?other { ?one owl:sameAs ?other . ?one a mlv:pe }"):
        if other.value in pes:
            same[one.value].append(other.value)
    if not same:
        return {}
    declared: set[str] = set()
    for document in documents:
        declared.update(document.pes)
    aliases = {}
    for iri, others in same.items():
        chosen = min(iri, *others, key=lambda name: (name not in declared, name))
        if chosen != iri:
            aliases[iri] = chosen
    return aliases
