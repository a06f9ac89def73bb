"""Everything that can be wrong with a flow: by shapes, by how its nodes use their PEs, and by changes to those."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.dictionary.lookup import Dictionary, dictionary_of
from flowkb.kb.findings import Finding, Omission, Severity, ShapeFinding
from flowkb.kb.passwords import MASK, without_passwords
from flowkb.kb.shacl_report import ValidationResult, string_literal
from flowkb.kb.sources.describe import Describer
from flowkb.kb.sources.document import Document
from flowkb.kb.sources.triples import quads
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Node, value_of
from flowkb.kb.xlm.to_rdf import FlowGraph
from flowkb.reasoner.shacl.flow_data import graph_to_validate, policy_data
from flowkb.reasoner.shacl.flow_messages import FlowMessages
from flowkb.reasoner.shacl.frame_checks import frame_misfits
from flowkb.reasoner.shacl.own_shapes import check_own_shapes
from flowkb.reasoner.shacl.pe_changes import changes
from flowkb.reasoner.shacl.result import ShapeResult
from flowkb.reasoner.shacl.step_checks import goal_misfits, join_misfits, misfits
from flowkb.reasoner.subsumption import Subsumption

FLOW_SHAPES = ("flows.ttl", "schemata.ttl", "expressions.ttl", "steps.ttl")


def check_flows(
    document: Document,
    catalogue: Catalogue,
    documents: Sequence[Document],
    extra_shapes: Sequence[Document],
    root: Path,
) -> list[Finding]:
    """The findings on a file's flows, under flowkb's shapes and any that the documents have."""
    others = [*documents, *extra_shapes]
    policies = [other for other in others if other.has_shapes]
    # Only a user's shapes can look beyond the flow, at what the files state.
    data = b""
    if policies:
        data = b"".join(other.own_triples for other in others) + document.own_triples
    file = document.source.shown
    folder = (root / document.source.name).parent
    findings: list[Finding] = []
    for flow in document.flows:
        findings += flow_findings(flow, file, catalogue, policies, data, root, folder)
    return findings


def flow_findings(
    flow: FlowGraph,
    file: str | None,
    catalogue: Catalogue,
    policies: Sequence[Document] = (),
    registered: bytes = b"",
    root: Path = Path(),
    folder: Path = Path(),
) -> Iterator[Finding]:
    """The flow under flowkb's shapes, and under `policies`, which also see the `registered` triples.

    The catalogue's sources are named from `root`, and the flow's paths start from `folder`.
    """
    subsumption = Subsumption(catalogue)
    dictionary = dictionary_of(catalogue.dictionary)
    graph = graph_to_validate(flow, catalogue, subsumption, dictionary, whole_lineage=bool(policies))
    results = list(check_own_shapes(graph, *FLOW_SHAPES))
    if policies:
        data = policy_data(graph, flow, catalogue, dictionary) + registered
        results += _policy_results(flow, policies, data)
        # Messages spell out a shape's lists from this graph.
        for policy in policies:
            graph.extend(quads(policy.triples))
    messages = FlowMessages(flow, file, Describer(graph, catalogue.prefixes), dictionary)
    findings = [_masked(messages.finding(result)) for result in results]

    for place, node in enumerate(flow.flow.nodes):
        for severity, fault in _node_faults(node, catalogue, subsumption, dictionary, root, folder):
            # An error is a broken constraint of flowkb's, so SHACL's report must not say that the flow conforms.
            kind = ShapeFinding if severity == "violation" else Finding
            findings.append(kind(severity, f"node {node.name!r} {fault}", file, node.line, f"<{flow.node(place)}>"))
    for fault in goal_misfits(flow.structure):
        findings.append(ShapeFinding("violation", f"the flow {fault}", file, flow.flow.line, f"<{flow.iri}>"))
    yield from sorted(dict.fromkeys(findings), key=lambda finding: (isinstance(finding, Omission), finding.line or 0))


def _policy_results(flow: FlowGraph, policies: Sequence[Document], data: bytes) -> Iterator[ShapeResult]:
    """The results of users' shapes on the flow and its parts, though the data has more."""
    from flowkb.reasoner.shacl.user_shapes import UserShapes

    def is_in_flow(node: object) -> bool:
        return f"{node}/".startswith(f"{flow.iri}/")

    return UserShapes(policies, data).check(is_in_flow)


def _node_faults(
    node: Node, catalogue: Catalogue, subsumption: Subsumption, dictionary: Dictionary, root: Path, folder: Path
) -> Iterator[tuple[Severity, str]]:
    """The rest of a sentence about the node, for each fault that no shape can find."""
    pe = catalogue.pes.get(value_of(node.properties, conventions.PE) or "")
    if node.optype.endswith("Join"):
        for fault in join_misfits(node, subsumption):
            yield "violation", fault
    elif pe:
        for fault in misfits(node, pe, catalogue, subsumption, dictionary):
            yield "violation", fault
    for fault in frame_misfits(node, dictionary):
        yield "violation", fault
    if pe:
        yield from changes(node, pe, catalogue, root, folder)


def _masked(finding: Finding) -> Finding:
    """The finding with no password in it, since a shape may quote any setting."""
    if isinstance(finding, Omission):
        return replace(finding, results=tuple(map(_masked_result, finding.results)))
    if isinstance(finding, ShapeFinding) and finding.result:
        finding = replace(finding, result=_masked_result(finding.result))
    value = finding.value and without_passwords(finding.value, MASK)
    return replace(finding, message=without_passwords(finding.message, MASK), value=value)


def _masked_result(result: ValidationResult) -> ValidationResult:
    value = result.value and _masked_term(result.value)
    return result._replace(value=value, messages=tuple(map(_masked_term, result.messages)))


def _masked_term(term: str) -> str:
    """The N-Triples term with no password in it. A literal's text is masked without its quotes and escapes."""
    if not term.startswith('"'):
        return without_passwords(term, MASK)
    end = term.rindex('"') + 1
    text = json.loads(term[:end], strict=False)
    return string_literal(without_passwords(text, MASK)) + term[end:]
