"""A flow as relations, a node at a time.

A node becomes the relation of its operator. Its edges may add some before that: a `Route` where a Router sends only
some rows along one, a `Fit` where the two schemata differ, and a Union where several edges fill one schema.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.dictionary.lookup import dictionary_of
from flowkb.kb.dictionary.model import Entry
from flowkb.kb.errors import InputError
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Attribute, Flow, Node
from flowkb.kb.xlm.roles import GATES, READS, WRITES, Roles
from flowkb.kb.xlm.structure import Link, Structure, sent_schemata
from flowkb.kb.xlm.templates import operands
from flowkb.relational.expressions.typer import Typer
from flowkb.relational.node_reader import NodeReader, carried_columns
from flowkb.relational.operators.connectors import GateTest, Passage, outcome_of, read_gate_test, written_conditions
from flowkb.relational.operators.operator import Operator
from flowkb.relational.operators.projections import Project, fitted
from flowkb.relational.operators.registry import operator_for
from flowkb.relational.operators.routes import Router, read_route
from flowkb.relational.operators.sets import SetOperation, read_combination
from flowkb.relational.operators.stores import Sink
from flowkb.relational.relation import Origin, Relation


@dataclass(frozen=True)
class NodeRelations:
    """What one node has become."""

    #: Those that its edges add, and then its own, each after its inputs.
    relations: list[Relation]
    #: The last of its own. A connector that passes no rows has none.
    result: Relation | None
    #: If its rows are the result of a flow that has no sink: the relations that lead from them to a FlowOutput.
    shown: list[Relation]


class FlowReader:
    """Call `read` for each of the `needed` places in turn. Nodes are known by their places in the flow.

    `given` has the value of each `:name`. In a preview, a PE that is a sink only shows its rows.
    """

    def __init__(self, flow: Flow, catalogue: Catalogue, given: Mapping[str, str], is_previewed: bool = False) -> None:
        self.dictionary = dictionary_of(catalogue.dictionary)
        self.roles = Roles(catalogue, self.dictionary)
        # From here on, an operation has one spelling.
        self.nodes = tuple(replace(node, optype=self.roles.operation(node)) for node in flow.nodes)
        self.structure = Structure(replace(flow, nodes=self.nodes))
        #: The places that no disabled edge cuts off, in an order to run in.
        self.active = [place for place in self.structure.order if place not in self.structure.idle]
        if not self.active:
            raise InputError("Every edge of the flow is disabled, so there is nothing to do.", flow.file)
        self._shown = self.roles.shown(self.structure)
        #: Those of them that lead to a sink, or in a flow with none, to its last node.
        self.needed = self._leading_to_ends()
        self._given = given
        self._is_previewed = is_previewed
        self._typer = Typer(self.dictionary)
        self._readers: dict[int, NodeReader] = {}
        #: The rows that leave each node.
        self._rows: dict[int, Relation] = {}
        self._known: set[Relation] = set()

    def obstacles(self, is_one_pass: bool) -> Iterator[tuple[int, str]]:
        """The place of each node that keeps the flow from being read, with the cause.

        A script or a stream is *one pass*: nothing in it can wait for another part to end.
        """
        written_before: dict[int, set[str]] = {}
        for place in self.active:
            node = self.nodes[place]
            settings = conventions.settings(node)
            store = settings.get(conventions.FILE_PATH) or settings.get(conventions.TABLE)
            written = written_before[place] = set()
            for link in self.structure.entering[place]:
                if link.enabled:
                    written.update(written_before.get(link.source, ()))
            conditions = written_conditions(node)
            if node.optype == conventions.ENGINE_SPECIFIC:
                yield place, f"it is specific to {node.engine}. {settings.get(conventions.REASON, '')}".strip()
            elif is_one_pass and node.optype in READS and store in written:
                yield place, f"it reads {store}, which an earlier part of the flow writes. Use each part separately."
            elif is_one_pass and conditions and (len(conditions) > 1 or outcome_of(node) != "success"):
                yield place, f"it goes on only if {' and '.join(conditions)}, and all would be one pass."
            if store and node.optype in WRITES:
                written.add(store)

    def operation(self, place: int) -> Entry:
        """The dictionary's entry for the node. Like `read`, it raises InputError with the rest of a sentence."""
        operation = self.dictionary.operation(self.nodes[place].optype)
        if operation is None:
            raise InputError(f"the dictionary has no operation {self.nodes[place].optype!r}.")
        return operation

    def read(self, place: int) -> NodeRelations:
        node, operation = self.nodes[place], self.operation(place)
        operator = operator_for(operation.name)
        if operator is None:
            raise InputError(f"that engine has no {operation.name}.")
        wanted = _attributes_sent(node)
        inputs = self._inputs(place, operation, operator)
        reader = NodeReader(node, operation, self.dictionary, inputs, wanted, self._given, self.roles.pe(node))
        self._readers[place] = reader
        if not wanted and operation.name in (*GATES, "Connector"):
            return NodeRelations(self._new_relations(*inputs), None, [])
        result = self._with_unique_keys(node, self._result(reader, operator))
        self._rows[place] = inputs[0] if self.roles.is_sink(node) else result
        relations = self._new_relations(result)
        if place != self._shown:
            return NodeRelations(relations, result, [])
        rows = fitted(result, wanted, self._typer)
        shown = Sink(operation="FlowOutput", columns=rows.columns, inputs=(rows,), origin=Origin("result"))
        return NodeRelations(relations, result, self._new_relations(shown))

    def read_gate_test(self, place: int) -> GateTest | None:
        """The test of a gate that has been read, if it has a condition on its rows or on the clock."""
        reader = self._readers[place]
        inputs = [self._rows[place]] if place in self._rows else reader.inputs[:1]
        return read_gate_test(replace(reader, inputs=inputs))

    def _result(self, reader: NodeReader, operator: type[Operator]) -> Relation:
        is_sink = self.roles.is_sink(reader.node)
        if not reader.wanted and not is_sink:
            raise InputError("its schema has no attribute.")
        if is_sink and self._is_previewed and reader.operation.name == conventions.USER_DEFINED and reader.inputs:
            return reader.make(Sink, carried_columns(reader.inputs[0]), operation="FlowOutput")
        return operator.from_xlm(reader)

    def _with_unique_keys(self, node: Node, result: Relation) -> Relation:
        rows = result.inputs[0] if self.roles.is_sink(node) else result
        keys = []
        for stated in node.properties:
            if stated.ptype == conventions.UNIQUE_KEY:
                written = stated.expression.rightop
                key = tuple(map(conventions.unquote, operands(written)))
                if not key or not rows.columns.keys() >= set(key):
                    raise InputError(f"its {conventions.UNIQUE_KEY} is {written!r}, which it does not give.")
                keys.append(key)
        return replace(result, unique_keys=tuple(keys)) if keys else result

    def _inputs(self, place: int, operation: Entry, operator: type[Operator]) -> list[Relation]:
        node = self.nodes[place]
        inputs = []
        for link in self.structure.feeders(place):
            if link.source not in self.structure.idle:
                inputs.append(fitted(self._sent(link), node.inputs[link.fills or 0].attributes, self._typer))
        has_one_schema = self.roles.is_sink(node) or not (node.is_operator or operator is Passage)
        if len(inputs) > 1 and has_one_schema:
            inputs = [self._united(node, inputs)]
        _check_input_count(operation, len(inputs))
        # The two sides of a join need two names in SQL, even where one node's rows reach both unchanged.
        for side, rows in enumerate(inputs):
            if rows in inputs[:side]:
                inputs[side] = Project(columns=rows.columns, inputs=(rows,), order=rows.order, origin=rows.origin)
        return inputs

    def _sent(self, link: Link) -> Relation:
        """The rows that leave along an edge, in the schema that it sends."""
        rows = self._rows[link.source]
        if isinstance(rows, Router):
            # A route along a disabled edge still takes its rows from the default one.
            is_router = rows.operation == "Router"
            links = self.structure.leaving[link.source] if is_router else self.structure.consumers(link.source)
            targets = [self.nodes[other.target].name for other in links]
            router = replace(self._readers[link.source], inputs=[rows])
            rows = read_route(router, targets, self.nodes[link.target].name)
        return fitted(rows, sent_schemata(self.nodes[link.source])[link.sends or 0].attributes, self._typer)

    def _united(self, node: Node, inputs: Sequence[Relation]) -> Relation:
        union = Entry("", "Union", "")
        reader = NodeReader(
            Node(node.name, line=node.line), union, self.dictionary, inputs, node.inputs[0].attributes, {}
        )
        return read_combination(reader, SetOperation, label=f"into {node.name}")

    def _new_relations(self, *ends: Relation) -> list[Relation]:
        """The relations that lead to these and have not been given out yet, each after its inputs."""
        found = []
        for relation in ends:
            if relation not in self._known:
                self._known.add(relation)
                found += [*self._new_relations(*relation.inputs), relation]
        return found

    def _leading_to_ends(self) -> list[int]:
        structure = self.structure
        wanted = {place for place in self.active if self.roles.is_sink(self.nodes[place]) or place == self._shown}
        for place in reversed(structure.order):
            if place not in wanted:
                continue
            for link in structure.entering[place]:
                if link.enabled and link.source not in structure.idle:
                    wanted.add(link.source)
        return [place for place in structure.order if place in wanted]


def _attributes_sent(node: Node) -> list[Attribute]:
    """Those of all the schemata that the node sends, each name once."""
    by_name = {}
    for schema in sent_schemata(node):
        for attribute in schema.attributes:
            by_name[attribute.name] = attribute
    return list(by_name.values())


def _check_input_count(operation: Entry, count: int) -> None:
    fewest, most = operation.fewest_inputs or 0, operation.most_inputs
    has_too_few = count < fewest and not operation.connects
    has_too_many = most is not None and count > most
    if has_too_few or has_too_many:
        takes = str(fewest) if most == fewest else f"{fewest} or more"
        raise InputError(f"{count} nodes feed it, and a {operation.name} takes {takes}.")
