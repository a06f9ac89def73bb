"""From a plan's tree to its stages, each with the fields that could meet each of its sockets.

The tree of `--goal rider,terrain` gives

    trips                                                            adds trips.rider, trips.start, trips.end
    stations                                                         adds stations.id, stations.elevation
    join       left: trips.start or trips.end; right: stations.id
    classify   height: stations.elevation                            adds classify.terrain
    goal       rider: trips.rider; terrain: classify.terrain
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flowkb.kb.catalogue.model import Parameter, plain_name
from flowkb.kb.catalogue.types import Binding
from flowkb.planner.assembly.stage_names import stage_names
from flowkb.planner.assembly.stages import PlanStage, Socket, TupleField
from flowkb.planner.clock import tick
from flowkb.planner.plan_tree import (
    GoalNode,
    HaveNode,
    JoinNode,
    PlanNode,
    SinkNode,
    SourceNode,
    StepNode,
    input_parameters,
    nodes_of,
    output_labels,
    output_types,
    use_of,
)
from flowkb.reasoner.subsumption import Subsumption


def outline(tree: PlanNode, subsumption: Subsumption, earlier: Sequence[PlanStage] = ()) -> list[PlanStage]:
    """The plan's stages, each after those that it takes rows from.

    As far as it begins with the nodes of an `earlier` plan's stages, it has those very stages.
    """
    nodes = nodes_of(tree)
    shared = _shared_stages(nodes, earlier)
    new_nodes = nodes[len(shared) :]
    outliner = _Outliner(new_nodes, subsumption, shared)
    for node, name in zip(new_nodes, stage_names(nodes)[len(shared) :], strict=True):
        tick()
        outliner.add(node, name)
    return outliner.stages


def _shared_stages(nodes: list[PlanNode], earlier: Sequence[PlanStage]) -> list[PlanStage]:
    """The first stages, as far as they are of these nodes and form one branch. Binding changes only joins."""
    shared: list[PlanStage] = []
    for node, stage in zip(nodes, earlier, strict=False):
        if stage.node is not node or (shared and not stage.upstream):
            break
        shared.append(stage)
    return shared


class _Received(NamedTuple):
    """What a stage is given."""

    upstream: tuple[PlanStage, ...]
    fields: tuple[TupleField, ...]
    #: The same fields under each named type that the plan asks for, nearest first. It keeps a long plan from
    #: comparing every input with every field.
    by_type_name: dict[str, list[TupleField]]


class _Outliner:
    def __init__(self, nodes: list[PlanNode], subsumption: Subsumption, first_stages: list[PlanStage]) -> None:
        """Go on from the `first_stages`, which are one branch, with these nodes."""
        self.stages = list(first_stages)
        self._subsumption = subsumption
        self._wanted_names: set[str] = set()
        for node in nodes:
            self._wanted_names.update(filter(None, map(plain_name, input_parameters(node))))
        #: For each branch that is still open, what its next stage will receive.
        self._branches: list[_Received] = []
        if first_stages:
            last = first_stages[-1]
            by_type_name: dict[str, list[TupleField]] = {}
            for stage in last.since_cleared():
                self._index(stage.adds, by_type_name)
            self._branches.append(_Received((last,), last.fields, by_type_name))

    def add(self, node: PlanNode, name: str) -> None:
        received = self._receive(node)
        adds = self._new_fields(node, name)
        sockets = self._sockets(node, name, received)

        kept = received.fields
        by_type_name = received.by_type_name
        if isinstance(node, StepNode) and node.use.pe.clears:
            kept = ()
            by_type_name = {}
        self._index(adds, by_type_name)

        stage = PlanStage(name, node, use_of(node), received.upstream, adds, kept + adds, sockets)
        self.stages.append(stage)
        self._branches.append(_Received((stage,), stage.fields, by_type_name))

    def _index(self, adds: tuple[TupleField, ...], by_type_name: dict[str, list[TupleField]]) -> None:
        for field in reversed(adds):
            for type_name in self._wanted_names & self._subsumption.ancestry(field.type).names:
                by_type_name[type_name] = [field, *by_type_name.get(type_name, ())]

    def _receive(self, node: PlanNode) -> _Received:
        if isinstance(node, (SourceNode, HaveNode)):
            return _Received((), (), {})
        if not isinstance(node, JoinNode):
            return self._branches.pop()
        right = self._branches.pop()
        left = self._branches.pop()
        by_type_name = dict(left.by_type_name)
        for type_name, fields in right.by_type_name.items():
            by_type_name[type_name] = fields + by_type_name.get(type_name, [])
        return _Received(left.upstream + right.upstream, left.fields + right.fields, by_type_name)

    def _new_fields(self, node: PlanNode, name: str) -> tuple[TupleField, ...]:
        place = len(self.stages)
        fields = []
        for label, field_type in zip(output_labels(node), output_types(node), strict=True):
            fields.append(TupleField(name, label, field_type, place))
        return tuple(fields)

    def _sockets(self, node: PlanNode, name: str, received: _Received) -> dict[Socket, list[TupleField]]:
        sockets = {}
        match node:
            case StepNode() | SinkNode():
                for parameter in node.use.pe.inputs:
                    sockets[Socket(name, parameter.label)] = self._fitting(received, parameter, node.use.binding)
            case JoinNode():
                left_keys, right_keys = self._join_keys(received.upstream[0], received.upstream[1])
                sockets[Socket(name, "left")] = left_keys
                sockets[Socket(name, "right")] = right_keys
            case GoalNode():
                for goal in node.fields:
                    sockets[Socket(name, goal.label)] = self._fitting(received, goal, {})
        return sockets

    def _fitting(self, received: _Received, parameter: Parameter, binding: Binding) -> list[TupleField]:
        """The fields that meet the parameter, nearest first."""
        if type_name := plain_name(parameter):
            return received.by_type_name.get(type_name, [])
        tick()
        meets = self._subsumption.meets
        return _nearest_first(field for field in received.fields if meets(field.type, parameter, binding))

    def _join_keys(self, left: PlanStage, right: PlanStage) -> tuple[list[TupleField], list[TupleField]]:
        """The identifiers of each side that can be joined to one of the other side's."""
        left_keys = []
        right_keys = []
        right_identifiers = self._identifiers(right)
        for left_key in self._identifiers(left):
            tick()
            for right_key in right_identifiers:
                if self._subsumption.joinable(left_key.type, right_key.type):
                    left_keys.append(left_key)
                    right_keys.append(right_key)
        return _nearest_first(dict.fromkeys(left_keys)), _nearest_first(dict.fromkeys(right_keys))

    def _identifiers(self, stage: PlanStage) -> list[TupleField]:
        return [field for field in stage.fields if self._subsumption.identifiers(field.type)]


def _nearest_first(fields: Iterable[TupleField]) -> list[TupleField]:
    return sorted(fields, key=lambda field: -field.place)
