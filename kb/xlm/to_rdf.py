"""A flow as RDF, in the xlm vocabulary.

Every part has an IRI made of the flow's and its own position, so a flow with two nodes of one name
still has two nodes, and shapes can say so.
"""

from typing import NamedTuple
from urllib.parse import quote

from pyoxigraph import Literal, NamedNode

from flowkb.kb.catalogue.types import names_in, type_from_text, type_iri
from flowkb.kb.errors import InputError
from flowkb.kb.vocabulary import RDF, XLM
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.layout import INFO, LAYOUT
from flowkb.kb.xlm.model import Attribute, Element, Flow, Node, value_of

FLOW = "urn:flowkb:flow:"
_NODE_TYPES = ("Operator", "Datastore", "Intermediate")


class FlowGraph(NamedTuple):
    triples: bytes
    #: The construct that each IRI stands for.
    parts: dict[str, Element]


def flow_iri(source_name: str) -> str:
    return FLOW + quote(source_name, safe="", errors="surrogateescape")


def flow_to_rdf(flow: Flow, source_name: str) -> FlowGraph:
    writer = _Writer()
    iri = flow_iri(source_name)
    writer.construct(iri, flow)
    writer.link_edges(iri, flow)
    return FlowGraph("".join(writer.lines).encode(), writer.parts)


def iri_or_text(text: str) -> NamedNode | Literal:
    """Text that should be an IRI. If it is not, it stays text, for a shape to report."""
    try:
        return NamedNode(text)
    except ValueError:
        return Literal(text)


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.parts: dict[str, Element] = {}

    def say(self, subject: str, predicate: str, value: object) -> None:
        self.lines.append(f"<{subject}> <{XLM}{predicate}> {value} .\n")

    def classify(self, subject: str, class_name: str) -> None:
        self.lines.append(f"<{subject}> <{RDF}type> <{XLM}{class_name}> .\n")

    def construct(self, iri: str, construct: Element) -> None:
        self.parts[iri] = construct
        self.classify(iri, type(construct).__name__)
        self._fields(iri, construct)
        if isinstance(construct, Node):
            if construct.type in _NODE_TYPES:
                self.classify(iri, construct.type)
            if pe := value_of(construct.properties, conventions.PE):
                self.say(iri, "pe", iri_or_text(pe))
        if isinstance(construct, Attribute) and (text := value_of(construct.properties, conventions.SEMANTIC_TYPE)):
            self._semantic_type(iri, text)

    def _fields(self, iri: str, construct: Element) -> None:
        for slot in LAYOUT[type(construct)]:
            value = getattr(construct, slot.field)
            if slot.predicate is None:
                self._fields(iri, value)
            elif slot.many or slot is INFO:
                for position, part in enumerate(value, 1):
                    part_iri = f"{iri}/{slot.predicate}/{position}"
                    self.say(iri, slot.predicate, f"<{part_iri}>")
                    self.say(part_iri, "position", Literal(position))
                    if slot is INFO:
                        self.classify(part_iri, "Info")
                        self.say(part_iri, "name", Literal(part[0]))
                        self.say(part_iri, "text", Literal(part[1]))
                    else:
                        self.construct(part_iri, part)
            elif value:
                self.say(iri, slot.predicate, Literal(value))

    def _semantic_type(self, iri: str, text: str) -> None:
        try:
            semantic_type = type_from_text(text)
        except InputError:
            self.say(iri, "namesType", Literal(text))
            return
        self.say(iri, "semanticType", iri_or_text(type_iri(semantic_type)))
        for name in names_in(semantic_type):
            self.say(iri, "namesType", iri_or_text(name))

    def link_edges(self, iri: str, flow: Flow) -> None:
        iris = {id(part): part_iri for part_iri, part in self.parts.items()}
        nodes = {node.name: node for node in reversed(flow.nodes)}
        for position, edge in enumerate(flow.edges, 1):
            source, target = nodes.get(edge.source), nodes.get(edge.target)
            links: dict[str, Element | None] = {
                "from": source,
                "to": target,
                "sends": source and conventions.sent_schema(source),
                "fills": target and conventions.filled_schema(target, edge.source),
            }
            for predicate, part in links.items():
                if part:
                    self.say(f"{iri}/edge/{position}", predicate, f"<{iris[id(part)]}>")
