"""A flow's names and expressions, read against the dictionary and stated as triples for shapes and rules."""

from collections.abc import Sequence

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import PTYPE
from flowkb.kb.expressions.model import Call, walk
from flowkb.kb.xlm import conventions, templates
from flowkb.kb.xlm.model import Attribute, Param, Trait
from flowkb.kb.xlm.params import Reading, read_params
from flowkb.kb.xlm.structure import cards, plain_card
from flowkb.kb.xlm.to_rdf import FlowGraph, Statements, part_iri
from flowkb.reasoner.flows.lineage import say_lineage
from flowkb.reasoner.flows.scope import Scope


def flow_meaning(graph: FlowGraph, dictionary: Dictionary, whole_lineage: bool = True) -> bytes:
    said = Statements()
    structure = graph.structure
    for rank, place in enumerate(structure.order, 1):
        iri, scope = graph.node(place), Scope(structure, place)
        readings = read_params(structure.flow.nodes[place], dictionary)
        said.say(iri, "rank", rank)
        _say_node(said, graph, place, dictionary)
        for number, reading in enumerate(readings):
            _say_param(said, part_iri(iri, "param", number), reading, scope, dictionary)
        say_lineage(said, graph, place, readings, scope, dictionary, whole_lineage)
    for iri, part in graph.parts.items():
        if isinstance(part, Attribute) and (data_type := dictionary.data_type(part.type)):
            said.say(iri, "dataType", data_type)
        elif isinstance(part, Param | Trait):
            _say_templates(said, iri, part)
    return bytes(said)


def subflow_facts(graph: FlowGraph, dictionary: Dictionary) -> bytes:
    said = Statements()
    for number, subflow in enumerate(graph.structure.subflows(dictionary)):
        iri = part_iri(graph.iri, "subflow", number)
        said.link(graph.iri, "subflow", iri)
        said.classify(iri, "Subflow")
        said.say(iri, "position", number + 1)
        said.say(iri, "name", subflow.name)
        said.say(iri, "engine", subflow.engine)
        for node in subflow.nodes:
            said.link(graph.node(node), "inSubflow", iri)
    return bytes(said)


def _say_node(said: Statements, graph: FlowGraph, place: int, dictionary: Dictionary) -> None:
    iri, node = graph.node(place), graph.structure.flow.nodes[place]
    if operation := dictionary.operation(node.optype):
        said.link(iri, "operation", operation.iri)
    if engine := dictionary.engine(node.engine):
        said.link(iri, "onEngine", engine.iri)
    for kind, schemata in (("input", node.inputs), ("output", node.outputs)):
        for number, card in enumerate(cards(schemata)):
            said.say(part_iri(iri, kind, number), "cardNumber", card)
    _say_properties(said, iri, node.properties, dictionary)


def _say_properties(said: Statements, owner: str, properties: Sequence[Trait], dictionary: Dictionary) -> None:
    for number, each in enumerate(properties):
        iri = part_iri(owner, "property", number)
        if each.ptype in (conventions.CARD_ORIGIN, conventions.CARD_TARGET):
            said.say(iri, "cardNumber", plain_card(conventions.unquote(each.expression.leftop)))
            said.say(iri, "neighbour", conventions.unquote(each.expression.rightop))
        elif ptype := dictionary.entry(conventions.property_name(each), PTYPE):
            said.link(iri, "specifies", ptype.iri)


def _say_param(said: Statements, iri: str, reading: Reading, scope: Scope, dictionary: Dictionary) -> None:
    if engine := dictionary.engine(reading.param.pengine):
        said.link(iri, "onEngine", engine.iri)
    if reading.ptype:
        said.link(iri, "specifies", reading.ptype.iri)
    if reading.assigns:
        said.say(iri, "assigns", reading.assigns)
    if reading.fault:
        said.say(iri, "unreadable", reading.fault)
    for used in reading.names():
        said.say(iri, "mentions", scope.spelling(used))
        if not scope.find(used):
            said.say(iri, "unresolved", scope.spelling(used))
    for name in dict.fromkeys(each.function for term in reading.terms for each in walk(term) if isinstance(each, Call)):
        if entry := dictionary.function(name):
            said.link(iri, "calls", entry.iri)
        else:
            said.say(iri, "calls", name)


def _say_templates(said: Statements, iri: str, part: Param | Trait) -> None:
    expression = part.expression
    sides = ((expression.leftfun, expression.leftop), (expression.rightfun, expression.rightop))
    for number, (function, operand) in enumerate(sides):
        if templates.is_template(function):
            side = part_iri(iri, "filledTemplate", number)
            said.link(iri, "filledTemplate", side)
            said.say(side, "text", function)
            said.say(side, "operandCount", len(templates.operands(operand)))
            for placeholder in dict.fromkeys(templates.placeholders(function)):
                said.say(side, "placeholder", placeholder)
