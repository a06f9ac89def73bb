"""Checking flows and catalogue files, without changing the store.

A flow is checked against a catalogue. If only flows are given, that is the store's, as it stands. If a catalogue file
is among them, a *trial build* makes the catalogue that registering the files would give, and it is not published.
"""

from collections.abc import Sequence
from pathlib import Path

from flowkb.api.arguments import File, Files, paths
from flowkb.api.flows.reader import read_flow
from flowkb.api.store import Store, current_snapshot, store_folder
from flowkb.kb.errors import InputError
from flowkb.kb.findings import Finding, Report
from flowkb.kb.sources.document import Document, read_document
from flowkb.kb.sources.source import SourceFile
from flowkb.kb.store.location import source_name
from flowkb.kb.store.snapshot import Snapshot
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.to_rdf import flow_iri, flow_to_rdf
from flowkb.reasoner.shacl.flow_checks import check_flows
from flowkb.translators.languages import format_of

__all__ = ["Finding", "Report", "validate"]


def validate(
    store: Store,
    files: Files | Flow,
    *,
    shapes: Files = (),
    strict: bool = False,
    tables: File | None = None,
    dialect: str | None = None,
) -> Report:
    """The faults in flows and catalogue files, or in a flow that is in no file yet.

    Catalogue files get a registration that is not published, and flows given with them are checked
    against its result. `shapes` are files of further SHACL shapes. With `strict`, warnings fail too.
    A script is checked as the flow that `read_flow` makes of it, with these `tables` and this `dialect`.
    """
    snapshot = current_snapshot(store)
    extra_shapes = _read_files(store, paths(shapes))
    findings = []
    for document in extra_shapes:
        if not document.has_shapes:
            findings.append(Finding("warning", "this file has no shape in it.", document.source.shown))

    named_files = [] if isinstance(files, Flow) else paths(files)
    # A CWL file is a tool for the catalogue.
    scripts = [path for path in named_files if format_of(path.name) not in (None, "cwl")]
    if (tables or dialect) and not scripts:
        raise InputError("--tables and --dialect are for reading a script, and none is given.")

    # These flows are in no file that could be registered, so they take no part in a build.
    flows = [_as_document(store, files)] if isinstance(files, Flow) else []
    for script in scripts:
        flows.append(_as_document(store, read_flow(script, store=store, tables=tables, dialect=dialect)))
    documents = _read_files(store, [path for path in named_files if path not in scripts])
    if not documents and not flows:
        raise InputError("There is no RDF, rule or flow file to validate.")

    if all(document.kind == "flow" for document in documents):
        findings += _check_against_store(store, snapshot, documents, flows, extra_shapes)
    else:
        findings += _check_in_trial_build(store, snapshot, documents, flows, extra_shapes)
    return Report(tuple(findings), strict)


def documents_for_policies(
    snapshot: Snapshot, replacements: Sequence[Document] = (), has_extra_shapes: bool = False
) -> list[Document]:
    """The registered files that a check of flows needs, less those that the `replacements` take the place of."""
    # Only the user's own shapes need the registered files, which are slow to parse.
    if not has_extra_shapes and not any(source.has_shapes for source in snapshot.catalogue.sources):
        return []
    from flowkb.api.builds.full_build import read_documents

    registered, _ = read_documents(_other_sources(snapshot, replacements), snapshot.manifest.standard)
    return registered


def _check_against_store(
    store: Store, snapshot: Snapshot, documents: list[Document], flows: list[Document], extra_shapes: list[Document]
) -> list[Finding]:
    registered = documents_for_policies(snapshot, documents, has_extra_shapes=bool(extra_shapes))
    root = store_folder(store).parent
    findings = []
    for flow in [*flows, *documents]:
        findings += check_flows(flow, snapshot.catalogue, registered, extra_shapes, root)
    return findings


def _check_in_trial_build(
    store: Store, snapshot: Snapshot, documents: list[Document], flows: list[Document], extra_shapes: list[Document]
) -> list[Finding]:
    # A run that validates its flow should not wait for the reasoner to be imported.
    from flowkb.api.builds.full_build import build

    root = store_folder(store).parent
    vocabularies = snapshot.manifest.vocabularies
    given = [document.source._replace(is_vocabulary=document.source.name in vocabularies) for document in documents]
    built = build(
        [*given, *_other_sources(snapshot, documents)],
        snapshot.manifest.standard,
        store._progress,
        changed={source.name for source in given},
        extra_shapes=extra_shapes,
        root=root,
    )
    findings = list(built.findings)
    if built.catalogue:
        for flow in flows:
            findings += check_flows(flow, built.catalogue, built.documents, extra_shapes, root)
    return findings


def _other_sources(snapshot: Snapshot, documents: Sequence[Document]) -> list[SourceFile]:
    """The registered sources that these documents would not replace."""
    replaced = {document.source.name for document in documents}
    return [snapshot.source(name) for name in snapshot.manifest.sources if name not in replaced]


def _read_files(store: Store, files: list[Path]) -> list[Document]:
    if not files:
        return []
    from flowkb.api.registration import read_sources

    sources = read_sources(store_folder(store), files)
    return [read_document(source) for source in sources.values()]


def _as_document(store: Store, flow: Flow) -> Document:
    """The flow as if it were in a file in its folder."""
    name = source_name(store_folder(store), (flow.folder or Path.cwd()) / "flow")
    graph = flow_to_rdf(flow, flow_iri(flow.metadata.name))
    return Document(SourceFile(name, b"", flow.file or ""), "flow", "", graph.triples, {}, (graph,))
