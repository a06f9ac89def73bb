"""The full build: from all of a store's sources to a reasoned, validated catalogue.

    parse       each source becomes a document, with its triples
    reason      the triples go into one graph in memory, and the reasoner adds what follows
    validate    the graph is checked against flowkb's shapes and the user's
    index       the types and PEs are read out of the graph, as the catalogue
    publish     the graph and the catalogue become the store's next snapshot

A violation stops the build where the next stage could not go on. `build` does all but the last stage.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pyoxigraph

from flowkb.api.builds.blame import (
    files_to_take_as_they_are,
    possible_vocabularies,
    vocabulary_advice,
    without_blame_on_flowkb,
)
from flowkb.api.builds.metric_faults import metric_faults
from flowkb.kb.catalogue.extract import extract_catalogue
from flowkb.kb.catalogue.formulas import formula_faults
from flowkb.kb.catalogue.labels import drop_inferred_names
from flowkb.kb.catalogue.model import PE, Catalogue
from flowkb.kb.catalogue.pe_reader import PEReader
from flowkb.kb.collector import collector_paused
from flowkb.kb.errors import InputError, listing
from flowkb.kb.findings import Finding, Omission, Severity, ShapeFinding, cut_short
from flowkb.kb.prefixes import gather_prefixes
from flowkb.kb.sources.describe import Describer
from flowkb.kb.sources.dictionaries import dictionary_in, with_json_dictionaries
from flowkb.kb.sources.document import Document, read_document
from flowkb.kb.sources.overrides import without_redefined_pes
from flowkb.kb.sources.passwords import without_stated_passwords
from flowkb.kb.sources.source import SourceFile, built_in_sources, graph_name
from flowkb.kb.sources.tools import with_tools
from flowkb.kb.sources.triples import quads
from flowkb.kb.sparql.graph import Resource
from flowkb.kb.sparql.syntax_errors import refuse_misplaced_aggregate
from flowkb.kb.store.next_snapshot import drafting
from flowkb.kb.vocabulary import INFERRED_GRAPH
from flowkb.reasoner import source_checks
from flowkb.reasoner.consistency import inconsistencies
from flowkb.reasoner.empty_types import EmptyTypeWarnings, empty_classes, empty_types
from flowkb.reasoner.inference import reason
from flowkb.reasoner.proofs.drafts import DraftProver
from flowkb.reasoner.shacl import catalogue_checks
from flowkb.reasoner.shacl.flow_checks import check_flows
from flowkb.reasoner.user_rules import UserRule

#: Takes pairs of N-Triples and the name of their graph.
Load = Callable[[Sequence[tuple[bytes, str]]], None]
#: For a finding, the files that would have to be vocabularies for it to be no violation.
LiftedBy = dict[Finding, frozenset[str]]

_NEEDS_REGISTERED = ("<urn:flowkb:shape#RegisteredPE>", "<urn:flowkb:shape#RegisteredType>")


class Build(NamedTuple):
    documents: list[Document]
    findings: list[Finding]
    #: None if the findings show that the sources make no catalogue.
    catalogue: Catalogue | None = None
    inferred: bytes = b""
    #: The files, as messages give them, that would leave no violation if they were vocabularies.
    foreign_files: frozenset[str] = frozenset()


def build(
    sources: Sequence[SourceFile],
    standard: bool,
    progress: Callable[[str], None],
    *,
    check: bool = True,
    changed: Collection[str] = (),
    extra_shapes: Sequence[Document] = (),
    load: Load = lambda _graphs: None,
    root: Path = Path(),
) -> Build:
    """All that follows from the sources, with every violation, and the warnings that `changed` ones cause.

    `load` is given each graph's triples as soon as they are known. The sources are named from `root`.
    """
    lifted_by: LiftedBy = {}
    built = _build(sources, standard, progress, check, changed, extra_shapes, load, root, lifted_by)
    findings = without_blame_on_flowkb(_relevant_findings(built, changed, extra_shapes), built.documents, changed)
    foreign_files = files_to_take_as_they_are(findings, lifted_by, possible_vocabularies(built.documents, changed))
    return built._replace(findings=findings, foreign_files=foreign_files)


def _relevant_findings(built: Build, changed: Collection[str], extra_shapes: Sequence[Document]) -> list[Finding]:
    """The violations, and the other findings that the change may have caused, each once."""
    new_documents = [document for document in built.documents if document.source.name in changed]
    new_documents += extra_shapes
    # A new shape or rule can cause a finding in any file, and any change can cause one in a stored flow.
    affects_all = any(document.has_shapes or document.kind == "rule" for document in new_documents)
    affected_files = {document.source.shown for document in new_documents}
    affected_files.update(document.source.shown for document in built.documents if document.flows)
    relevant: dict[Finding | str, Finding] = {}
    is_relevant = False
    for finding in built.findings:
        ends_relevant_list = is_relevant and isinstance(finding, Omission)
        is_affected = affects_all or finding.file in affected_files
        is_relevant = finding.severity == "violation" or is_affected or ends_relevant_list
        if is_relevant:
            # Two results of shapes can read alike, as those on two blank nodes do, and are still two.
            key = finding if isinstance(finding, ShapeFinding | Omission) else str(finding)
            relevant[key] = finding
    return list(relevant.values())


def _build(
    sources: Sequence[SourceFile],
    standard: bool,
    progress: Callable[[str], None],
    check: bool,
    changed: Collection[str],
    extra_shapes: Sequence[Document],
    load: Load,
    root: Path,
    lifted_by: LiftedBy,
) -> Build:
    progress(_reading_stage(len(sources)))
    documents, findings = read_documents(sources, standard)
    prefixes = gather_prefixes(document.prefixes for document in documents)
    if check:
        twice = list(source_checks.defined_twice(documents, prefixes))
        findings += twice
        findings += source_checks.misspelt_terms(documents, prefixes)
        findings += source_checks.lost_triples(document for document in documents if document.source.name in changed)
        if twice:
            return Build(documents, findings)

    load([(without_stated_passwords(document.triples), graph_name(document.source.name)) for document in documents])
    graph = pyoxigraph.Store()
    graph.bulk_extend(chain.from_iterable(quads(document.triples) for document in documents))
    rules = [UserRule(document, graph, prefixes) for document in documents if document.kind == "rule"]
    for document in documents:
        if document.kind == "rule" and document.source.name in changed:
            refuse_misplaced_aggregate(document.text, document.source.shown)
    dictionary = dictionary_in(graph, documents)
    describer = Describer(graph, prefixes, documents)
    if check:
        # The dictionary is what is stated, so nothing that is inferred can make it invalid.
        findings += catalogue_checks.dictionary_findings(graph, describer, dictionary)
    flows = list(chain.from_iterable(document.flows for document in documents))
    inferred, has_pairs, has_paths = reason(graph, rules, flows, dictionary, progress)
    load([(without_stated_passwords(inferred), INFERRED_GRAPH)])
    drop_inferred_names(graph, inferred)
    prover = DraftProver(graph, inferred, documents, rules, describer)

    if check:
        progress("Validating")
        conflicts = dict(inconsistencies(graph, documents, changed, prover, describer))
        findings += conflicts
        lifted_by.update(conflicts)
        findings += catalogue_checks.shape_findings(graph, describer, prefixes)
    well_formed = not _has_violation(findings)
    if check:
        findings += _users_checks(graph, documents, changed, extra_shapes, describer, well_formed, lifted_by)
    if not well_formed:
        return Build(documents, findings)

    progress("Indexing")
    reader = PEReader(graph)
    with collector_paused():
        pes = reader.read()
    if check and reader.faults:
        findings += cut_short(_finding_about(node, "violation", fault, describer) for node, fault in reader.faults)
        return Build(documents, findings)
    with collector_paused():
        catalogue = extract_catalogue(graph, pes, documents, prefixes, dictionary)
    empty = empty_classes(graph)
    catalogue = catalogue._replace(has_pairs=has_pairs, has_paths=has_paths, empty_types=empty_types(empty))
    if check:
        changed_documents = [document for document in documents if document.source.name in changed]
        findings += EmptyTypeWarnings(graph, empty, catalogue, prover, describer).for_change(changed_documents)
        findings += _expression_findings(catalogue, pes.values(), describer)
        findings += _stored_flow_findings(documents, changed, extra_shapes, catalogue, root)
    return Build(documents, findings, catalogue, inferred)


def read_documents(sources: Sequence[SourceFile], standard: bool) -> tuple[list[Document], list[Finding]]:
    """The user's documents by name, then flowkb's; and what is remarkable in how they combine."""
    written = [read_document(source) for source in sorted(sources)]
    built_in = [read_document(source) for source in built_in_sources(standard)]
    written, findings = with_tools(written, built_in)
    written = with_json_dictionaries(written, built_in)
    built_in, notes = without_redefined_pes(built_in, written)
    return [*written, *built_in], findings + notes


def build_and_publish(
    store: Path,
    sources: Sequence[SourceFile],
    standard: bool,
    progress: Callable[[str], None],
    changed: Collection[str] | None = None,
) -> Build:
    """Build the sources, and publish the result unless it has a violation.

    With no `changed`, nothing is checked: what was accepted once stays accepted, whatever this version would say.
    """
    with drafting(store) as draft:
        built = build(
            sources,
            standard,
            progress,
            check=changed is not None,
            changed=changed or (),
            load=draft.load,
            root=store.parent,
        )
        if built.catalogue and not _has_violation(built.findings):
            progress("Writing the store")
            draft.publish(standard, sources, built.catalogue, {})
    return built


def _reading_stage(files: int) -> str:
    if files == 0:
        return "Reading the standard catalogue"
    if files == 1:
        return "Reading 1 file"
    return f"Reading {files} files"


def _finding_about(node: Resource, severity: Severity, fault: str, describer: Describer) -> Finding:
    """A finding whose message is the node's description, continued by `fault`."""
    file, line = describer.place(node)
    return Finding(severity, f"{describer.subject(node)} {fault}", file, line, focus=str(node))


def _expression_findings(catalogue: Catalogue, pes: Collection[PE], describer: Describer) -> Iterator[Finding]:
    """What is wrong with the formulas of PEs, and with metrics."""

    def worded(faults: Iterable[tuple[str, str]], severity: Severity) -> Iterator[Finding]:
        for iri, fault in faults:
            yield _finding_about(pyoxigraph.NamedNode(iri), severity, fault, describer)

    yield from cut_short(worded(formula_faults(catalogue, pes), "warning"))
    yield from cut_short(worded(metric_faults(catalogue), "violation"))


def _has_violation(findings: list[Finding]) -> bool:
    return any(finding.severity == "violation" for finding in findings)


def _users_checks(
    graph: pyoxigraph.Store,
    documents: list[Document],
    changed: Collection[str],
    extra_shapes: Sequence[Document],
    describer: Describer,
    well_formed: bool,
    lifted_by: LiftedBy,
) -> Iterator[Finding]:
    """Remarks on the changed files, and the findings of the user's own shapes."""
    checked = [document for document in documents if document.source.name in changed]
    if well_formed:
        for document in checked:
            yield from source_checks.remarks(graph, document)
    for document in (*checked, *extra_shapes):
        if not document.source.is_vocabulary:
            yield from source_checks.idle_features(document)
    catalogue_files = [replace(document, triples=document.own_triples, flows=()) for document in documents]
    candidates = possible_vocabularies(documents, changed)
    shape_files = frozenset(document.source.shown for document in documents if document.has_shapes)
    try:
        for finding in catalogue_checks.user_shape_findings(
            graph, catalogue_files, extra_shapes, [*checked, *extra_shapes], describer
        ):
            # A vocabulary's shapes are not applied, and no shape is applied to a vocabulary.
            lifted_by[finding] = shape_files if shape_files <= candidates else frozenset([finding.file or ""])
            yield finding
    except InputError as error:
        # The shapes cannot be run.
        advice = vocabulary_advice(shape_files & candidates)
        raise InputError(error.message + advice, error.file, error.line, error.column) from error


def _stored_flow_findings(
    documents: list[Document],
    changed: Collection[str],
    extra_shapes: Sequence[Document],
    catalogue: Catalogue,
    root: Path,
) -> Iterator[Finding]:
    """The findings on every flow. One that is stored already keeps its PEs and types from going, not from changing."""
    for document in documents:
        if not document.flows:
            continue
        findings = check_flows(document, catalogue, documents, extra_shapes, root)
        if document.source.name in changed:
            yield from findings
            continue
        violations = [finding for finding in findings if finding.severity == "violation"]
        lost = {finding.value or "" for finding in violations if finding.shape in _NEEDS_REGISTERED}
        if lost:
            used = listing(catalogue.prefixes.as_written(iri.strip("<>")) for iri in sorted(lost))
            yield Finding(
                "violation",
                f"this stored flow uses {used}, which would no longer be registered.",
                document.source.shown,
            )
        else:
            for finding in violations:
                yield replace(finding, severity="warning")
            if violations:
                yield from (finding for finding in findings if isinstance(finding, Omission))
