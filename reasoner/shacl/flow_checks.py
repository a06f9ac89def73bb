"""Everything that can be wrong with a flow."""

from collections.abc import Iterator, Sequence

from pyoxigraph import Literal, NamedNode, Store

from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.catalogue.signature import signature
from flowkb.kb.catalogue.types import Type, type_iri
from flowkb.kb.errors import InputError
from flowkb.kb.findings import Finding
from flowkb.kb.sources.describe import Describer
from flowkb.kb.sources.document import Document
from flowkb.kb.sources.triples import quads
from flowkb.kb.sparql.graph import select
from flowkb.kb.vocabulary import FK, MLV, RDF
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Attribute, Edge, Element, Flow, Node, value_of
from flowkb.kb.xlm.to_rdf import FlowGraph, flow_to_rdf
from flowkb.reasoner.shacl.own_shapes import check_own_shapes
from flowkb.reasoner.shacl.result import Result
from flowkb.reasoner.shacl.step_checks import goal_misfits, join_misfits, misfits
from flowkb.reasoner.subsumption import Subsumption


def flow_findings(
    flow: Flow,
    name: str,
    file: str | None,
    catalogue: Catalogue,
    policies: Sequence[Document] = (),
    policy_data: bytes = b"",
) -> Iterator[Finding]:
    """The flow under flowkb's shapes, and under `policies`, which also see `policy_data`."""
    flow_graph = flow_to_rdf(flow, name)
    subsumption = Subsumption(catalogue)
    graph = graph_to_validate(flow_graph, catalogue, subsumption)
    describer = Describer(graph, catalogue.prefixes)
    results = list(check_own_shapes(graph, "flows.ttl"))
    if policies:
        from flowkb.reasoner.shacl.user_shapes import UserShapes

        # Messages spell out a shape's lists from this graph.
        graph.extend(quad for policy in policies for quad in quads(policy.triples))
        results += UserShapes(policies, flow_graph.triples + policy_data).check(lambda n: str(n) in flow_graph.parts)
    findings = [_finding(result, flow_graph, describer, file) for result in results]
    for iri, node in flow_graph.parts.items():
        if isinstance(node, Node):
            pe = catalogue.pes.get(value_of(node.properties, conventions.PE) or "")
            faults = misfits(node, pe, catalogue, subsumption) if pe else ()
            for fault in join_misfits(node, subsumption) if node.optype.endswith("Join") else faults:
                findings.append(Finding("violation", f"node {node.name!r} {fault}", file, node.line, f"<{iri}>"))
    findings += (Finding("violation", f"the flow {fault}", file, flow.line) for fault in goal_misfits(flow))
    yield from sorted(dict.fromkeys(findings), key=lambda finding: finding.line or 0)


def graph_to_validate(flow_graph: FlowGraph, catalogue: Catalogue, subsumption: Subsumption) -> Store:
    """The flow, with what the catalogue says of the PEs and types in it."""
    graph = Store()
    graph.bulk_extend(quads(flow_graph.triples))
    lines = []
    for (node,) in select(graph, "SELECT DISTINCT ?pe { [] xlm:pe ?pe FILTER (isIRI(?pe)) }"):
        if pe := catalogue.pes.get(node.value):
            lines += [f"{node} <{RDF}type> <{MLV}pe>", f"{node} <{FK}signature> {Literal(signature(pe))}"]
            required = (conventions.quote_name(option.label) for option in pe.options if option.default is None)
            lines += (f"{node} <{FK}requiredOption> {Literal(label)}" for label in required)
    for (node,) in select(graph, "SELECT DISTINCT ?t { [] xlm:namesType ?t FILTER (isIRI(?t)) }"):
        if node.value in catalogue.above:
            lines.append(f"{node} <{RDF}type> <{MLV}type>")
    types = {type_iri(each): each for each in map(_semantic_type, flow_graph.parts.values()) if each is not None}
    meeting = """SELECT DISTINCT ?given ?wanted {
        ?edge xlm:fills/xlm:attribute ?input LATERAL { ?input xlm:name ?name ; xlm:semanticType ?wanted }
        LATERAL { ?edge xlm:sends/xlm:attribute ?output } LATERAL { ?output xlm:name ?name ; xlm:semanticType ?given }
        FILTER (isIRI(?given) && isIRI(?wanted)) }"""
    for given, wanted in select(graph, meeting):
        if subsumption.is_subtype(types[given.value], types[wanted.value]):
            lines.append(f"{given} <{FK}subtypeOf> {wanted}")
    graph.extend(quads("".join(f"{line} .\n" for line in lines).encode()))
    return graph


def _semantic_type(part: Element) -> Type | None:
    try:
        return conventions.semantic_type(part) if isinstance(part, Attribute) else None
    except InputError:
        return None


def _finding(result: Result, flow_graph: FlowGraph, describer: Describer, file: str | None) -> Finding:
    iri = result.focus.value if isinstance(result.focus, NamedNode) else ""
    chain = []
    while iri in flow_graph.parts:
        chain.append(flow_graph.parts[iri])
        iri = iri.rsplit("/", 2)[0] if "/" in iri else ""
    words = []
    for part in chain:
        if isinstance(part, Edge):
            words.append(f"the edge from {part.source!r} to {part.target!r}")
        elif isinstance(part, Node | Attribute):
            kind = type(part).__name__.lower()
            words.append(f"{kind} {part.name!r}" if part.name else f"{'an' if kind[0] == 'a' else 'a'} {kind}")
        elif part is chain[0] and not isinstance(part, Flow):
            words.append(f"a {type(part).__name__.lower()}")
    subject = " of ".join(words) or ("the flow" if chain else describer.term(result.focus))
    return result.finding(subject, describer.term, file, chain[0].line if chain else None)
