"""A flow as the steps of a workflow, and the values that go between them."""

from dataclasses import dataclass, field

from flowkb.kb.catalogue.model import PE
from flowkb.kb.catalogue.types import Type
from flowkb.kb.errors import InputError
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Attribute, Flow, Node, value_of
from flowkb.kb.xlm.structure import sent_schemata
from flowkb.relational.from_xlm import FlowReader
from flowkb.translators.context import Context
from flowkb.translators.flow_relations import refusing

LANGUAGE = "CWL"


@dataclass(frozen=True, eq=False)
class Value:
    """One file or text, which the user gives or a step makes."""

    #: The name of its attribute.
    name: str
    type: Type
    #: The name of the step that makes it, and the label of that output. Both are empty if the user gives it.
    step: str = ""
    output: str = ""


@dataclass(frozen=True)
class Step:
    name: str
    pe: PE
    #: The value for each input, and the text of each option that has one, by label.
    arguments: dict[str, Value]
    options: dict[str, str]
    #: Those of its outputs that the flow keeps.
    results: list[Value]
    #: Whether a constraint keeps it in its place among the other such steps.
    has_fixed_order: bool


@dataclass
class Wiring:
    given: list[Value] = field(default_factory=list)
    #: Each after those whose values it takes.
    steps: list[Step] = field(default_factory=list)
    #: What the flow ends with.
    results: list[Value] = field(default_factory=list)


def wiring_of(flow: Flow, context: Context) -> Wiring:
    """The steps and values of a valid flow. It raises InputError, with the node's name, for a node that is no tool."""
    reader = FlowReader(flow, context.catalogue, context.given)
    wiring = Wiring()
    leaving: dict[int, dict[str, Value]] = {}
    # A tool with no outputs is a sink, but other steps may follow it. So every node counts.
    for place in reader.active:
        node = reader.nodes[place]
        feeders = [link.source for link in reader.structure.feeders(place) if link.source in leaving]
        with refusing(flow, node.name, LANGUAGE):
            values = dict(leaving[feeders[0]]) if feeders else {}
            for value in _add_node(wiring, node, reader.roles.pe(node), values):
                values[value.name] = value
            if len(feeders) > 1:
                raise InputError("it is a union of the rows of several nodes, and CWL has no rows.")
            leaving[place] = values
            if not reader.structure.consumers(place):
                wiring.results += [_value_called(attribute.name, values) for attribute in _attributes(node)]
    wiring.results = list(dict.fromkeys(wiring.results))
    return wiring


def _add_node(wiring: Wiring, node: Node, pe: PE | None, values: dict[str, Value]) -> list[Value]:
    """Add the node, which these values reach. The result is the values that it adds."""
    if node.optype == "FlowOutput":
        return []
    if node.optype == "FlowInput":
        given = [Value(attribute.name, conventions.semantic_type(attribute) or ()) for attribute in _attributes(node)]
        wiring.given += given
        return given
    if node.optype != conventions.USER_DEFINED or pe is None:
        raise InputError(f"{node.optype} works on rows, and CWL only passes files from tool to tool.")
    if not pe.cwl and not pe.command:
        raise InputError(f"its PE {_implementation(pe)}. Only one with an fk:cwl or an fk:command can be a step.")
    if len(pe.ports) > 1:
        raise InputError("its PE has several output ports, and a tool gives all its outputs at once.")
    step = _step(node, pe, values)
    wiring.steps.append(step)
    return step.results


def _implementation(pe: PE) -> str:
    if pe.native_code:
        return f"is Python code, {pe.native_code}"
    if any(output.expression for port in pe.ports for output in port.parameters):
        return "is an expression over rows"
    return "does not say how it is run"


def _step(node: Node, pe: PE, values: dict[str, Value]) -> Step:
    arguments = {}
    for label, name in conventions.assignments(node, conventions.INPUT):
        arguments[label] = _value_called(name, values)

    labels = dict(conventions.assignments(node, conventions.OUTPUT))
    results = []
    for attribute in _attributes(node):
        if attribute.name in labels:
            semantic_type = conventions.semantic_type(attribute) or ()
            results.append(Value(attribute.name, semantic_type, node.name, labels[attribute.name]))

    options = {option.label: option.default for option in pe.options if option.default is not None}
    options.update(conventions.assignments(node, conventions.OPTION))
    has_fixed_order = value_of(node.properties, conventions.FIXED_ORDER) == "true"
    return Step(node.name, pe, arguments, options, results, has_fixed_order)


def _attributes(node: Node) -> tuple[Attribute, ...]:
    """Those that leave the node, or if it is a sink, that reach it."""
    for schema in (*sent_schemata(node), *node.inputs):
        if schema.attributes:
            return schema.attributes
    return ()


def _value_called(name: str, values: dict[str, Value]) -> Value:
    if name not in values:
        raise InputError(f"no tool gives its attribute {name!r}.")
    return values[name]
