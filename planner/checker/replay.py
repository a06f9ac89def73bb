"""Following a branch from its sources to its goal, to see that each step has its inputs and each join a key.

A tree does not say which field goes to which input, so every way to bind them is followed. The ways differ only in
which --via constraints end up behind which fields. Without --via, each node therefore has one tuple.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

from flowkb.kb.catalogue.model import PE, Catalogue, Parameter, plain_name
from flowkb.kb.catalogue.types import Binding, Member, Type
from flowkb.planner.checker.type_order import TypeOrder, with_variables_replaced
from flowkb.planner.clock import tick
from flowkb.planner.plan_tree import (
    GoalNode,
    HaveNode,
    JoinNode,
    PlanNode,
    SourceNode,
    StepNode,
    inputs_of,
    iri_of,
    nodes_of,
    output_types,
)
from flowkb.planner.request import Request, Use

#: Some of the request's --via constraints.
_Vias: TypeAlias = frozenset[str]
_NO_VIAS: _Vias = frozenset()


class NotAPlanError(Exception):
    """The planner produced something that is not a plan. This is a bug in flowkb."""


class _Field(NamedTuple):
    type: Type
    #: The constraints that steps met on the way to it.
    vias: _Vias


class _PortTaken(NamedTuple):
    pe: str
    label: str


class _Tuple(NamedTuple):
    """What is known of the rows that leave a node."""

    fields: tuple[_Field, ...] = ()
    #: Of the PEs that have several output ports. A row leaves by one of them only.
    ports: frozenset[_PortTaken] = frozenset()
    #: The constraints behind the keys that its rows were joined on.
    vias_of_keys: _Vias = _NO_VIAS
    #: A short cut: a bit for each named type that some field is of.
    named_types: int = 0


class Replay:
    """The replay of plans for one request."""

    def __init__(self, catalogue: Catalogue, request: Request) -> None:
        self._types = TypeOrder(catalogue)
        self._request = request
        #: The tuples that can leave each node that was replayed. A node never changes, nor does all that is below it.
        self._tuples: dict[PlanNode, list[_Tuple]] = {}
        #: For `_Tuple.named_types`: the bit of each name, and the bits of each field's type.
        self._bit_of_name: dict[Member | None, int] = {}
        self._bits_of_type: dict[Type, int] = {}

    def meets_goal(self, goal: GoalNode, sink: Use | None) -> bool:
        """Whether the last tuple has the goal and the sink's inputs, with every --via behind those or its joins.

        It raises NotAPlanError if a node on the way cannot be taken.
        """
        for node in nodes_of(goal.input):
            if node not in self._tuples:
                self._tuples[node] = self._tuples_after(node)
        return any(self._ends_well(last, goal, sink) for last in self._tuples[goal.input])

    def constraints_met(self, pe: PE, names: tuple[str, ...]) -> frozenset[str]:
        """Those of the names that are the PE's own, or that of an operation that it does."""
        met = []
        for name in names:
            if name == pe.iri or any(self._types.is_a((operation,), (name,)) for operation in pe.operations):
                met.append(name)
        return frozenset(met)

    # Each kind of node

    def _tuples_after(self, node: PlanNode) -> list[_Tuple]:
        tick()
        inputs = [self._tuples[earlier] for earlier in inputs_of(node)]
        tuples: list[_Tuple] = []
        for received in product(*inputs):
            tuples += self._take(node, received)
        if not tuples:
            raise NotAPlanError(f"its step {iri_of(node) or type(node).__name__} cannot be taken")
        return list(set(tuples)) if len(tuples) > 1 else tuples

    def _take(self, node: PlanNode, received: tuple[_Tuple, ...]) -> Iterator[_Tuple]:
        """Each tuple that can leave the node. A goal or a sink has no place inside a branch, and gives none."""
        match node:
            case StepNode() if node.use.pe.inputs or node.use.pe.is_generator:
                yield from self._use_pe(node.use, received[0])
            case SourceNode() if not node.use.pe.inputs:
                yield from self._use_pe(node.use, _Tuple())
            case JoinNode():
                yield from self._join(received[0], received[1])
            case HaveNode():
                fields = [_Field(given.alternatives[0], _NO_VIAS) for given in node.fields]
                yield _Tuple(tuple(fields), named_types=self._named_types(output_types(node)))

    def _use_pe(self, use: Use, received: _Tuple) -> Iterator[_Tuple]:
        pe = use.pe
        if pe.sink and pe.tool and self._request.constraints:
            # Such a tool takes its inputs and lets the tuple pass.
            if self._ways_to_meet(pe.inputs, received, use.binding, pe.distinct_inputs):
                yield received
            return
        if pe.sink or use.port is None or use.port not in pe.ports or not self._can_give(use.port.parameters, use):
            return
        kept = _Tuple() if pe.clears else received

        ports = kept.ports
        if len(pe.ports) > 1:
            for taken in ports:
                if taken.pe == pe.iri and taken.label != use.port.label:
                    return
            ports |= {_PortTaken(pe.iri, use.port.label)}

        named_types = kept.named_types | self._named_types(use.outputs)
        own_vias = self.constraints_met(pe, self._request.via) if self._request.via else _NO_VIAS
        for vias in self._ways_to_meet(pe.inputs, received, use.binding, pe.distinct_inputs):
            added = [_Field(output, vias | own_vias) for output in use.outputs]
            yield _Tuple(kept.fields + tuple(added), ports, received.vias_of_keys, named_types)

    def _can_give(self, parameters: tuple[Parameter, ...], use: Use) -> bool:
        """Whether the port's parameters can be set to the outputs that the plan claims."""
        if len(parameters) != len(use.outputs):
            return False
        for parameter, output in zip(parameters, use.outputs, strict=True):
            if output in parameter.alternatives:
                continue
            declared = [with_variables_replaced(choice, use.binding) for choice in parameter.alternatives]
            may_narrow = use.pe.tool and self._request.has("narrow")
            if may_narrow and any(self._types.is_a(output, choice) for choice in declared):
                continue
            if not any(self._types.is_a(choice, output) for choice in declared):
                return False
        return True

    def _join(self, left: _Tuple, right: _Tuple) -> Iterator[_Tuple]:
        ways = set()
        for (left_key, left_vias), (right_key, right_vias) in product(self._keys(left), self._keys(right)):
            if self._types.can_join(left_key, right_key):
                ways.add(left.vias_of_keys | right.vias_of_keys | left_vias | right_vias)
        for vias in _fullest(ways):
            yield _Tuple(
                left.fields + right.fields, left.ports | right.ports, vias, left.named_types | right.named_types
            )

    def _keys(self, side: _Tuple) -> set[tuple[Type, _Vias]]:
        """Each identifier that a join could be on, with the constraints behind it."""
        keys = set()
        for field in side.fields:
            for identifier in self._types.identifiers(field.type):
                keys.add((identifier, field.vias))
        return keys

    # The end of a branch

    def _ends_well(self, last: _Tuple, goal: GoalNode, sink: Use | None) -> bool:
        ways_of_goal = self._ways_to_meet(goal.fields, last, {})
        ways_of_sink = self._ways_to_feed(sink, last) if sink else {_NO_VIAS}
        for of_goal, of_sink in product(ways_of_goal, ways_of_sink):
            if of_goal | of_sink | last.vias_of_keys == set(self._request.via):
                return True
        return False

    def _ways_to_feed(self, sink: Use, last: _Tuple) -> set[_Vias]:
        """The ways to meet a sink's inputs."""
        if not sink.pe.sink:
            return set()
        own_vias = self.constraints_met(sink.pe, self._request.via)
        ways = self._ways_to_meet(sink.pe.inputs, last, sink.binding, sink.pe.distinct_inputs)
        return {vias | own_vias for vias in ways}

    # Meeting inputs

    def _ways_to_meet(
        self, needs: Sequence[Parameter], received: _Tuple, binding: Binding, distinct: bool = False
    ) -> set[_Vias]:
        """The constraints behind each way to meet all the needs that no other way betters. Empty if there is no way.

        With `distinct`, no field may meet two of them.
        """
        if not self._request.via and not distinct:
            for need in needs:
                is_met_by_name = received.named_types & self._bit_of_name.get(plain_name(need), 0)
                if not is_met_by_name and not self._places_meeting(need, received, binding):
                    return set()
            return {_NO_VIAS}

        ways: set[tuple[frozenset[int], _Vias]] = {(frozenset(), _NO_VIAS)}
        for need in needs:
            tick()
            places = self._places_meeting(need, received, binding)
            longer = set()
            for (places_taken, vias), place in product(ways, places):
                if place in places_taken:
                    continue
                if distinct:
                    places_taken |= {place}
                longer.add((places_taken, vias | received.fields[place].vias))
            ways = longer
        return _fullest({vias for _, vias in ways})

    def _places_meeting(self, need: Parameter, received: _Tuple, binding: Binding) -> list[int]:
        places = []
        for place, field in enumerate(received.fields):
            if self._meets(field.type, need, binding):
                places.append(place)
        return places

    def _meets(self, field_type: Type, parameter: Parameter, binding: Binding) -> bool:
        return any(self._types.is_a(field_type, wanted, binding) for wanted in parameter.alternatives)

    def _named_types(self, outputs: Sequence[Type]) -> int:
        found = 0
        for output in outputs:
            if output not in self._bits_of_type:
                bits = 0
                for name in self._types.above(output):
                    bits |= self._bit_of_name.setdefault(name, 1 << len(self._bit_of_name))
                self._bits_of_type[output] = bits
            found |= self._bits_of_type[output]
        return found


def _fullest(ways: set[_Vias]) -> set[_Vias]:
    """The sets of constraints that no other set holds."""
    fullest = set()
    for way in ways:
        if not any(way < other for other in ways):
            fullest.add(way)
    return fullest
