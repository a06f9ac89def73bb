"""Which field goes to which input: by the user's word, by there being one, or by a default."""

from collections.abc import Iterator, Set
from itertools import product
from typing import NamedTuple

from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.errors import InputError, listing
from flowkb.planner.assembly.outline import Bound, Field, Socket, Stage
from flowkb.planner.assembly.verdict import Judge
from flowkb.planner.clock import tick
from flowkb.planner.task.reachable import does
from flowkb.reasoner.subsumption import Subsumption


class Wiring(NamedTuple):
    #: A field for every socket. An open one has its nearest.
    bound: dict[Socket, Field]
    #: The sockets that the user must decide, each with the fields that would do, nearest first.
    open: dict[Socket, list[Field]]


class Wirer:
    """`shown` has the labels of the goals that reach the sink, if not all do."""

    def __init__(
        self,
        stages: list[Stage],
        catalogue: Catalogue,
        subsumption: Subsumption,
        via: tuple[str, ...],
        judge: Judge,
        shown: Set[str] | None,
    ) -> None:
        self._judge = judge
        self._shown = shown
        self._stages = stages
        self._subsumption = subsumption
        self._via = via
        self._marks = {s: frozenset(name for name in via if does(catalogue, s.use.pe, name)) for s in stages if via}
        self._joins = [stage for stage in stages if stage.is_join]
        self._by_id = {stage.id: stage for stage in stages}
        self._bound: dict[Socket, Field] = {}
        self._open: dict[Socket, list[Field]] = {}

    def insist(self, socket: Socket, field: Field) -> None:
        """Bind a socket as the user says, if the plan still works that way."""
        stage = self._by_id[socket.step]
        viable = self._viable(stage, socket)
        if field not in viable:
            reason = "does not fit it" if field not in stage.sockets[socket] else self._objection(stage, socket, field)
            raise InputError(
                f"{socket} cannot be {field}, which {reason}. It can be {listing(map(str, viable), 'or')}."
            )
        self._bound[socket] = field

    def wire(self) -> Wiring:
        for stage in self._stages:
            tick()
            self._bound.update({socket: fields[0] for socket, fields in stage.sockets.items() if len(fields) == 1})
            waiting = [socket for socket in stage.sockets if socket not in self._bound]
            while waiting:
                # One goal may settle another, so those that need no choice go first.
                ranked = ((socket, self._options(stage, socket)) for socket in waiting)
                decided = next((each for each in ranked if len(each[1]) == 1 or not stage.is_goal), None)
                socket = decided[0] if decided else max(waiting, key=lambda each: stage.sockets[each][0].place)
                options = decided[1] if decided else self._options(stage, socket)
                self._bound[socket] = options[0]
                if len(options) > 1:
                    self._open[socket] = options
                waiting.remove(socket)
                for each in self._drop_idle(stage):
                    waiting = [other for other in waiting if other != each]
            self._drop_idle(stage)
        ordered = {socket: self._bound[socket] for stage in self._stages for socket in stage.sockets}
        return Wiring(ordered, self._open)

    def _drop_idle(self, stage: Stage) -> list[Socket]:
        """A join that is on another key than its composite one has no further sockets."""
        idle = [each for pair in stage.key_sockets[len(stage.joined_on(self._bound)) :] for each in pair]
        for socket in idle:
            del stage.sockets[socket]
        return idle

    def _options(self, stage: Stage, socket: Socket) -> list[Field]:
        tick()
        fields = self._viable(stage, socket)
        if len(fields) == 1:
            return fields
        ending = stage.upstream[0] if stage.use.pe.sink else stage
        goals = {self._bound[each] for each in ending.sockets if each in self._bound}
        if stage.use.pe.sink:
            shown = {self._bound[each] for each in ending.sockets if self._shown is None or each.label in self._shown}
            fields = [field for field in fields if field in shown] or fields
        elif stage.is_join:
            fields = [each for each in fields if self._judge.is_sparing({**self._bound, socket: each})] or fields
            # A role looks its field up, in the very table that has it if need be.
            keys = [each for each in fields if (each.label,) in self._by_id[each.step].keys]
            fields = keys if keys and stage.use.role and socket.label == "right" else fields
        elif stage.is_goal:
            for through_joins in (False, True):
                origins = self._origins(goals, through_joins)
                if preferred := [field for field in fields if field in origins]:
                    fields = preferred
                    break
        # The two keys of a join are equal in every row that has both, so they are no choice.
        same = self._equal_keys(stage) if self._joins else {}
        offered = set(fields)
        return [
            field for field in fields if all(each.place >= field.place for each in same.get(field, set()) & offered)
        ]

    def _equal_keys(self, stage: Stage) -> dict[Field, set[Field]]:
        same: dict[Field, set[Field]] = {}
        for join in self._stages[: self._stages.index(stage)]:
            for pair in join.key_sockets:
                tick()
                group = {each for socket in pair for each in same.get(self._bound[socket], {self._bound[socket]})}
                same |= dict.fromkeys(group, group)
        return same

    def _origins(self, fields: set[Field], through_joins: bool) -> set[Field]:
        """The fields from which these were derived. What a join brings in derives from the other side's key."""
        origins: set[Field] = set()
        pending = list(fields)
        while pending:
            tick()
            field = pending.pop()
            sockets = list(self._by_id[field.step].sockets)
            for join in self._joins if through_joins else ():
                left, right = join.key_sockets[0]
                sockets += [key for key, side in zip((right, left), join.upstream, strict=True) if field in side.fields]
            fresh = {self._bound[socket] for socket in sockets if socket in self._bound} - origins
            origins |= fresh
            pending += fresh
        return origins

    def _objection(self, stage: Stage, socket: Socket, field: Field) -> str:
        if not self._judge.allows({**self._bound, socket: field}):
            return "would make a total count rows twice"
        if self._via:
            return "would leave a --via step unused, or clashes with another binding"
        return "cannot be joined to the other key" if stage.is_join else "another of its inputs needs"

    def _viable(self, stage: Stage, socket: Socket) -> list[Field]:
        """The fields that fit the socket, leave a way to bind the rest, and if any can, count each row once."""
        fields = self._workable(stage, socket)
        return (
            len(fields) > 1 and [each for each in fields if self._judge.allows({**self._bound, socket: each})]
        ) or fields

    def _workable(self, stage: Stage, socket: Socket) -> list[Field]:
        fields = stage.sockets[socket]
        if len(fields) == 1 or not (self._via or stage.is_join or stage.use.pe.distinct_inputs):
            return fields
        if not self._via:
            return [f for f in fields if next(self._ways(stage, {**self._bound, socket: f}), None) is not None]
        return [field for field in fields if self._uses_every_via({**self._bound, socket: field})]

    def _ways(self, stage: Stage, bound: Bound) -> Iterator[tuple[Field, ...]]:
        for way in product(*(stage.may_take(socket, bound) for socket in stage.sockets)):
            tick()
            if stage.is_join and not self._subsumption.joinable(way[0].type, way[1].type):
                continue
            if not (stage.use.pe.distinct_inputs or stage.composite_key in way[:2]) or len(set(way)) == len(way):
                yield way

    def _uses_every_via(self, bound: Bound) -> bool:
        # A world gives, for each stage so far, the --via constraints behind its inputs and itself.
        worlds: set[tuple[frozenset[str], ...]] = {()}
        for stage in self._stages:
            worlds = {(*world, behind) for world in worlds for behind in self._behind(stage, bound, world)}
        ends = [place for place, stage in enumerate(self._stages) if not stage.adds]
        return any(set(self._via) <= set().union(*(world[place] for place in ends)) for world in worlds)

    def _behind(self, stage: Stage, bound: Bound, world: tuple[frozenset[str], ...]) -> list[frozenset[str]]:
        """The --via constraints that the stage can have behind it. A way with fewer than another is of no use."""
        tick()
        found = {self._marks[stage]}
        if stage.is_join or stage.use.pe.distinct_inputs:
            found = {self._marks[stage].union(*(world[f.place] for f in way)) for way in self._ways(stage, bound)}
        else:
            for socket in stage.sockets:
                brought = {world[field.place] for field in stage.may_take(socket, bound)}
                found = {one | other for one in found for other in brought}
        return [each for each in found if not any(each < other for other in found)]
