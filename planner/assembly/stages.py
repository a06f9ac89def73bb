"""The terms that all of assembly uses: stages, their fields, and their sockets.

A *stage* is a node of the plan's tree with a name, such as `geoip` or `join_2`. A *field* is one output of one stage,
written `geoip.country`. A *socket* is a place that needs a field: an input of a PE, one side of a join's key, or a
goal. It is written `geoip.address`, `join.left` or `goal.country`. To *bind* a socket is to choose its field.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from flowkb.kb.catalogue.model import PE
from flowkb.kb.catalogue.types import Type
from flowkb.planner.plan_tree import GoalNode, HaveNode, JoinNode, PlanNode, SinkNode
from flowkb.planner.request import Use


class TupleField(NamedTuple):
    #: The id of the stage that adds it.
    step: str
    label: str
    type: Type
    #: The place of that stage in the plan. Of two fields, the one with the greater place is the *nearer*.
    place: int

    def __str__(self) -> str:
        return f"{self.step}.{self.label}"


class Socket(NamedTuple):
    #: The id of the stage that has it.
    step: str
    label: str

    def __str__(self) -> str:
        return f"{self.step}.{self.label}"


class KeySockets(NamedTuple):
    """The two sockets of a join whose fields must be equal."""

    left: Socket
    right: Socket


#: The field of each socket that is bound so far. One that is not may still take any field that fits it.
Bindings: TypeAlias = Mapping[Socket, TupleField]


@dataclass(eq=False, slots=True, repr=False)
class PlanStage:
    id: str
    node: PlanNode
    #: The node's use of a PE, if it is one.
    use: Use | None
    upstream: tuple["PlanStage", ...]
    adds: tuple[TupleField, ...]
    #: The whole tuple after it.
    fields: tuple[TupleField, ...]
    #: The fields that fit each socket, nearest first. A join's come in pairs: left, right, left_2, right_2, and so on.
    sockets: dict[Socket, list[TupleField]]
    #: For a join with several pairs of sockets, the first field of the key that they spell. The further pairs count
    #: only if the first pair is bound to it.
    composite_key: TupleField | None = None
    #: In a question, the role that the step serves. Its id shows this only if the plan uses its PE again.
    role: str = ""

    @property
    def pe(self) -> PE | None:
        return self.use.pe if self.use else None

    @property
    def is_join(self) -> bool:
        return isinstance(self.node, JoinNode)

    @property
    def is_goal(self) -> bool:
        return isinstance(self.node, GoalNode)

    @property
    def is_sink(self) -> bool:
        return isinstance(self.node, SinkNode)

    @property
    def is_have(self) -> bool:
        return isinstance(self.node, HaveNode)

    @property
    def clears(self) -> bool:
        """Whether it drops all the fields that it receives, as an aggregate does."""
        return self.use is not None and self.use.pe.clears

    @property
    def has_distinct_inputs(self) -> bool:
        return self.use is not None and self.use.pe.distinct_inputs

    @property
    def keys(self) -> tuple[tuple[str, ...], ...]:
        """Each declared key of its rows, as the labels of fields that it adds."""
        return self.use.port.keys if self.use and self.use.port else ()

    def is_whole_key(self, field: TupleField) -> bool:
        """Whether this field of its own is a key by itself."""
        return (field.label,) in self.keys

    @property
    def multiplies(self) -> bool:
        """Whether it is declared to give several rows for one. A step has a key only if it needs one."""
        if self.use is None or not self.upstream or self.use.pe.clears:
            return False
        return self.use.pe.one_to_many or bool(self.keys)

    @property
    def has_own_rows(self) -> bool:
        """Whether its rows are new ones, and not just those that it receives with more fields."""
        return bool(self.adds) and (not self.upstream or self.clears or self.multiplies)

    @property
    def key_sockets(self) -> list[KeySockets]:
        if not self.is_join:
            return []
        sockets = list(self.sockets)
        return list(map(KeySockets, sockets[::2], sockets[1::2]))

    def may_take(self, socket: Socket, bound: Bindings) -> list[TupleField]:
        """The socket's field if it is bound, or else all that fit it."""
        return [bound[socket]] if socket in bound else self.sockets[socket]

    def joined_on(self, bound: Bindings) -> list[KeySockets]:
        """The pairs of sockets that count, or may yet, with these bound."""
        pairs = self.key_sockets
        if self.composite_key and any(self.composite_key in self.may_take(socket, bound) for socket in pairs[0]):
            return pairs
        return pairs[:1]

    @property
    def event_time(self) -> TupleField | None:
        """The field that has the time of each of its rows, if they come from a stream."""
        for stage in self.since_cleared():
            if stage.use and stage.use.pe.stream:
                for field in stage.adds:
                    if field.label == stage.use.pe.event_time:
                        return field
        return None

    def since_cleared(self) -> list["PlanStage"]:
        """The stages that its tuple comes through, back to where it was last cleared, in the plan's order."""
        found = []
        pending = [self]
        while pending:
            stage = pending.pop()
            found.append(stage)
            if not stage.clears:
                pending += stage.upstream
        found.reverse()
        return found
