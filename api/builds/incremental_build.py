"""Adding files to a large store without reasoning about all of it again.

This serves the usual change: new files that describe new types and PEs, and from which nothing
follows about what is there already. Anything else, and any finding, goes to the full build, which is
also what words the messages. The result is the same either way.
"""

from collections.abc import Sequence

import pyoxigraph
from pyoxigraph import DefaultGraph, Literal, NamedNode

from flowkb.api.builds.metric_faults import metric_faults
from flowkb.kb.catalogue.extract import extract_catalogue
from flowkb.kb.catalogue.formulas import formula_faults
from flowkb.kb.catalogue.indexes import merged
from flowkb.kb.catalogue.labels import drop_inferred_names
from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.catalogue.names import fold
from flowkb.kb.catalogue.pe_reader import PEReader
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.prefixes import Prefixes, gather_prefixes
from flowkb.kb.sources.document import Document, read_document
from flowkb.kb.sources.passwords import without_stated_passwords
from flowkb.kb.sources.source import SourceFile, built_in_sources, graph_name
from flowkb.kb.sources.triples import named_subjects, quads
from flowkb.kb.sparql.graph import Resource, ask
from flowkb.kb.store.next_snapshot import SnapshotDraft, drafting
from flowkb.kb.store.snapshot import Snapshot
from flowkb.kb.vocabulary import DICTIONARY, FK, INFERRED_GRAPH, OWL, SH, XLM, local_name
from flowkb.reasoner import source_checks
from flowkb.reasoner.closure import Closure
from flowkb.reasoner.composites import name_composites
from flowkb.reasoner.consistency import is_consistent
from flowkb.reasoner.empty_types import empty_classes, empty_types, empty_types_of
from flowkb.reasoner.inference import add_pairs, all_rules, type_rules
from flowkb.reasoner.shacl.catalogue_checks import CATALOGUE_SHAPES
from flowkb.reasoner.shacl.own_shapes import check_own_shapes

#: Below this many registered triples, the full build is about as quick.
FEWEST_TRIPLES = 5000

# What the closure on disk does not hold enough of to be carried on: supposed individuals, anonymous
# inverses, and a class that is declared only by being a superclass.
_NEEDS_FULL_BUILD = """{ [] owl:hasValue [] } UNION { ?inverse owl:inverseOf [] FILTER (isBlank(?inverse)) }"""
_UNDECLARED_PARENT = "[] mlv:parent ?t FILTER NOT EXISTS { ?t a [] }"
_FAR_REACHING = (f"<{OWL}imports>", f"<{OWL}sameAs>", f"<{SH}", f"<{XLM}", f"<{DICTIONARY}")
_CAN_FEED = f"<{FK}canFeed>".encode()
# These lead from one PE to much of the catalogue.
_NOT_FOLLOWED = {NamedNode(FK + "canFeed"), NamedNode(FK + "canTake"), NamedNode(FK + "provides")}


def extend(snapshot: Snapshot, sources: Sequence[SourceFile]) -> Catalogue | None:
    """Publish the snapshot with these new sources, or give None if that takes a full build."""
    old = snapshot.catalogue
    if not _is_extensible(old):
        return None
    documents = [read_document(source) for source in sorted(sources)]
    stated = b"".join(document.triples for document in documents)
    if not _is_plain_addition(old, documents, stated):
        return None
    built_in = [read_document(source) for source in built_in_sources(snapshot.manifest.standard)]
    prefixes = _all_prefixes(old, documents, built_in)
    if any(source_checks.misspelt_terms([*documents, *built_in], prefixes)):
        return None
    if any(source_checks.defined_twice(documents, prefixes)) or any(source_checks.lost_triples(documents)):
        return None
    with drafting(snapshot.store, snapshot) as draft:
        catalogue = _extend_graph(draft, old, documents, stated, prefixes)
        if catalogue:
            draft.publish(snapshot.manifest.standard, sources, catalogue, snapshot.manifest.sources)
    return catalogue


def _size(catalogue: Catalogue) -> int:
    return sum(source.triples for source in catalogue.sources)


def _is_extensible(old: Catalogue) -> bool:
    """Whether the store is large, and has no rule, flow or shape, any of which a new file could bear on."""
    if _size(old) < FEWEST_TRIPLES:
        return False
    return not any(source.kind in ("rule", "flow") or source.has_shapes for source in old.sources)


def _is_plain_addition(old: Catalogue, documents: list[Document], stated: bytes) -> bool:
    """Whether the documents, whose triples are `stated`, are a small addition of PEs and types, and nothing else."""
    for document in documents:
        if document.kind != "rdf" or document.has_shapes or not document.pes:
            return False
        if document.source.is_vocabulary:
            return False
    if stated.count(b"\n") > _size(old) / 4:
        return False
    has_relative_iris = b"<flowkb:/" in stated
    if has_relative_iris or any(start.encode() in stated for start in _FAR_REACHING):
        return False
    # The PEs are read from the graph on disk here, and that is to hold no password.
    if without_stated_passwords(stated) != stated:
        return False
    # A tool annotation names types by their local names, so a new type can change what it means.
    if any(source.kind in ("tools", "cwl") for source in old.sources):
        for iri in named_subjects(stated):
            if fold(local_name(iri)) in old.spellings:
                return False
    return True


def _all_prefixes(old: Catalogue, documents: list[Document], built_in: list[Document]) -> Prefixes:
    """The prefixes in the order of the full build: the user's files by name, then flowkb's."""
    by_file = {source.name: source.prefixes for source in old.sources}
    for document in documents:
        by_file[document.source.name] = document.prefixes
    declared = [by_file[name] for name in sorted(by_file)]
    declared += [document.prefixes for document in built_in]
    return gather_prefixes(declared)


def _extend_graph(
    draft: SnapshotDraft, old: Catalogue, documents: list[Document], stated: bytes, prefixes: Prefixes
) -> Catalogue | None:
    """Add the documents to a copy of the snapshot's graph. The result is the new catalogue, or None to give up."""
    graph = draft.graph
    named = named_subjects(stated)
    subjects: set[Resource] = {quad.subject for quad in quads(stated)}  # type: ignore[misc]
    for iri in named:
        is_known = ask(graph, f"{{ <{iri}> ?p ?o }} UNION {{ ?s ?p <{iri}> }}")
        if is_known:
            return None
    inferred = _infer(graph, stated, subjects, old.has_pairs)
    if inferred is None or _is_about_others(inferred, subjects):
        return None

    near = _surroundings(graph, subjects)
    drop_inferred_names(near, inferred)
    if ask(near, _UNDECLARED_PARENT) or not is_consistent(graph, documents):
        return None
    added = _checked_catalogue(near, old, documents, prefixes)
    if added is None or empty_types(empty_classes(graph)) != old.empty_types:
        return None
    if any(empty_types_of(pe, old.empty_types) for pe in added.pes.values()):
        return None
    catalogue = merged(old, added, named)
    # The old metrics are read again too, since a new type can make a name in one ambiguous.
    if metric_faults(catalogue):
        return None
    draft.name([(document.triples, graph_name(document.source.name)) for document in documents])
    draft.name([(inferred, INFERRED_GRAPH)])
    return catalogue


def _infer(graph: pyoxigraph.Store, stated: bytes, subjects: set[Resource], had_pairs: bool) -> bytes | None:
    """Add the stated triples and what follows from them, and give the latter; or None if the closure cannot go on."""
    closure = Closure(graph, is_closed=True)
    closure.add(stated)
    if ask(graph, _NEEDS_FULL_BUILD):
        return None
    closure.run(type_rules(graph))
    closure.add(name_composites(_surroundings(graph, subjects)))
    closure.run(type_rules(graph))
    closure.run(all_rules(graph))
    # The new fk:canFeed pairs may take the store over its budget for them.
    if had_pairs and not add_pairs(closure):
        return None
    closure.run(all_rules(graph))
    closure.drop_copies()
    return closure.inferred_after(1)


def _is_about_others(inferred: bytes, subjects: set[Resource]) -> bool:
    """Whether something follows about a node that was there before, other than whom it can feed."""
    new_nodes = {str(subject).encode() for subject in subjects}
    for line in inferred.splitlines():
        subject, predicate, _ = line.split(b" ", 2)
        # An open type is a blank node that the reasoner makes for one parameter.
        is_open_type = subject.startswith(b"_:o")
        if subject not in new_nodes and not is_open_type and predicate != _CAN_FEED:
            return True
    return False


def _checked_catalogue(
    near: pyoxigraph.Store, old: Catalogue, documents: list[Document], prefixes: Prefixes
) -> Catalogue | None:
    """The catalogue of the new nodes' surroundings, or None if it has a fault or a new definition of a type."""
    if any(check_own_shapes(near, *CATALOGUE_SHAPES)):
        return None
    reader = PEReader(near)
    pes = reader.read()
    if reader.faults:
        return None
    added = extract_catalogue(near, pes, documents, prefixes, Dictionary(old.dictionary))
    new_definitions = dict(added.definitions).keys() - dict(old.definitions).keys()
    if new_definitions or any(formula_faults(added, pes.values())):
        return None
    return added


def _surroundings(graph: pyoxigraph.Store, subjects: set[Resource]) -> pyoxigraph.Store:
    """All that is said of these nodes, of the nodes that they point to, and so on; but not whom they can feed."""
    near = pyoxigraph.Store()
    # The walk asks the store on disk node by node. networkx would need the whole graph in memory.
    seen = set(subjects)
    pending = list(subjects)
    while pending:
        for quad in graph.quads_for_pattern(pending.pop(), None, None, DefaultGraph()):
            if quad.predicate in _NOT_FOLLOWED:
                continue
            near.add(quad)
            if not isinstance(quad.object, Literal | pyoxigraph.Triple) and quad.object not in seen:
                seen.add(quad.object)
                pending.append(quad.object)
    return near
