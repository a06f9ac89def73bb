"""Reading the PEs of a reasoned and validated graph.

Each property is read for all PEs in one query, which is much quicker than a look-up for each of thousands of PEs.
"""

from collections import defaultdict
from typing import Any

from pyoxigraph import BlankNode, NamedNode, Store

from flowkb.kb.catalogue.model import PE, Option, Parameter, Port
from flowkb.kb.catalogue.type_reader import MalformedTypeError, TypeReader
from flowkb.kb.catalogue.type_variables import variable_faults, variable_names, with_short_variables
from flowkb.kb.catalogue.types import THING, Type
from flowkb.kb.catalogue.values import option_misfit
from flowkb.kb.sparql.graph import Resource, list_items, select, text
from flowkb.kb.vocabulary import FK, RDFS

# The fields of `PE`, and the properties that they are read from.
_FLAGS = {
    "clears": "fk:clears",
    "holistic": "fk:holistic",
    "one_to_many": "fk:oneToMany",
    "batch": "fk:batch",
    "sink": "fk:sink",
    "distinct_inputs": "fk:distinctInputs",
    "deprecated": "owl:deprecated",
    "stream": "fk:stream",
    "replaceable": "fk:replaceable",
    "tool": "fk:tool",
}
_TEXTS = {
    "event_time": "fk:eventTime",
    "file": "fk:file",
    "table": "fk:table",
    "connection": "fk:connection",
    "native_code": "mlv:nativeCode",
    "optype": "xlm:optype",
    "command": "fk:command",
    "cwl": "fk:cwl",
}


class PEReader:
    """Reads every PE of a graph.

    `faults` gathers what no shape can say is wrong, each as a node and the rest of a sentence about it.
    """

    def __init__(self, graph: Store) -> None:
        self._graph = graph
        self._types = TypeReader(graph)
        # Equal types are one object, which keeps the cache small and quick to load.
        self._shared: dict[object, tuple[Type, ...]] = {}
        self._composites: dict[Resource, tuple[Type, ...]] = {}
        self.faults: list[tuple[Resource, str]] = []

    def read(self) -> dict[str, PE]:
        """The PEs by IRI, in order."""
        parameters = self._parameters()
        settings = self._settings()
        input_ports = self._lists("mlv:input")
        output_ports = self._lists("mlv:output")
        options = self._lists("fk:option")
        operations = self._lists("fk:operation")
        labels = dict(select(self._graph, "SELECT ?port ?label { [] mlv:output ?port . ?port rdfs:label ?label }"))
        keys = self._keys()
        iris = [node.value for (node,) in select(self._graph, "SELECT ?pe { ?pe a mlv:pe }")]
        pes = {}
        for iri in sorted(iris):
            inputs: list[Parameter] = []
            for node in input_ports[iri]:
                inputs += parameters.get(node, ())
            nodes = [node for node in output_ports[iri] if node in parameters]
            ports = []
            for node, label in zip(nodes, _port_labels(nodes, labels), strict=True):
                ports.append(Port(label, parameters[node], keys.get(node, ())))
            if not ports:
                settings[iri]["sink"] = True
            pe = PE(
                iri,
                tuple(inputs),
                tuple(ports),
                options=tuple(map(self._option, options[iri])),
                operations=tuple(operation.value for operation in operations[iri]),
                **settings[iri],
            )
            pes[iri] = self._name_variables(pe)
        return pes

    def _settings(self) -> dict[str, dict[str, Any]]:
        """For each PE, the single values that it states, by the names of their fields."""
        settings: dict[str, dict[str, Any]] = defaultdict(dict)
        for field, predicate in _FLAGS.items():
            for pe, value in self._values(predicate):
                settings[pe.value][field] = value.value == "true"
        for field, predicate in _TEXTS.items():
            for pe, value in self._values(predicate):
                settings[pe.value][field] = value.value
        for pe, value in self._values("fk:cost"):
            settings[pe.value]["cost"] = int(value.value)
        return settings

    def _values(self, predicate: str) -> Any:
        return select(self._graph, f"SELECT ?pe ?value {{ ?pe {predicate} ?value LATERAL {{ ?pe a mlv:pe }} }}")

    def _lists(self, predicate: str) -> dict[str, list[Resource]]:
        """Each PE's values of a property. Blank nodes sort in the order in which they were written."""
        found: dict[str, list[Resource]] = defaultdict(list)
        for pe, value in sorted(self._values(predicate), key=lambda row: row[1].value):
            found[pe.value].append(value)
        return found

    def _parameters(self) -> dict[Resource, tuple[Parameter, ...]]:
        """The parameters of each port, in the order in which they were written."""
        expressions = dict(select(self._graph, "SELECT ?parameter ?sql { ?parameter fk:expression ?sql }"))
        default_ways = {node for (node,) in select(self._graph, "SELECT ?node { ?node fk:defaultWay true }")}
        query = "SELECT ?port ?node ?label ?t { ?port mlv:parameter ?node LATERAL { ?node rdfs:label ?label ; a ?t } }"
        found: dict[Resource, dict[str, Parameter]] = defaultdict(dict)
        for port, node, label, described in select(self._graph, query):
            by_node = found[port]
            iri = described.value
            # A parameter has a row for each of its types.
            has_several_types = node.value in by_node
            if has_several_types or iri == THING or type(described) is BlankNode:
                alternatives = self._alternatives(node)
            else:
                alternatives = self._shared.setdefault(iri, ((iri,),))
            # Hashing a node is slow, so an empty set or dict is not asked.
            expression = None
            if expressions and node in expressions:
                expression = expressions[node].value
            is_default_way = bool(default_ways) and node in default_ways
            by_node[node.value] = Parameter(label.value, alternatives, expression, is_default_way)
        ordered = {}
        for port, by_node in found.items():
            ordered[port] = tuple(by_node[node] for node in sorted(by_node))
        return ordered

    def _alternatives(self, node: Resource) -> tuple[Type, ...]:
        """The alternatives of a parameter whose type is more than one name. A fault in it is noted once."""
        if node not in self._composites:
            try:
                alternatives = self._types.field(node)
            except MalformedTypeError as fault:
                self.faults.append((node, f"{fault}."))
                alternatives = ((),)
            self._composites[node] = self._shared.setdefault(alternatives, alternatives)
        return self._composites[node]

    def _keys(self) -> dict[Resource, tuple[tuple[str, ...], ...]]:
        keys: dict[Resource, tuple[tuple[str, ...], ...]] = {}
        for port, head in select(self._graph, "SELECT ?port ?head { ?port fk:key ?head }"):
            labels = tuple(getattr(item, "value", "") for item in list_items(self._graph, head))
            keys[port] = tuple(sorted((*keys.get(port, ()), labels)))
        return keys

    def _option(self, node: Resource) -> Option:
        option = Option(
            label=text(self._graph, node, RDFS + "label") or "",
            data_type=text(self._graph, node, FK + "dataType") or "",
            default=text(self._graph, node, FK + "default"),
            description=text(self._graph, node, RDFS + "comment") or "",
            path=text(self._graph, node, FK + "path") or "",
        )
        if option.default is not None:
            expected = option_misfit(option.default, option.data_type)
            if expected:
                fault = f"has the default {option.default!r}, but its data type asks for {expected}."
                self.faults.append((node, fault))
        return option

    def _name_variables(self, pe: PE) -> PE:
        variables = variable_names(pe.inputs)
        for fault in variable_faults(pe, variables):
            self.faults.append((NamedNode(pe.iri), fault))
        if not variables:
            return pe
        return with_short_variables(pe, variables)


def _port_labels(ports: list[Resource], stated: dict[Resource, Any]) -> list[str]:
    """The label of each of one PE's ports. One that states none gets the lowest number that is free."""
    taken = {stated[port].value for port in ports if port in stated}
    labels = []
    number = 1
    for port in ports:
        if port in stated:
            labels.append(stated[port].value)
            continue
        while str(number) in taken:
            number += 1
        labels.append(str(number))
        number += 1
    return labels
