"""Which side of each join is its home, whose rows a left join keeps.

A goal has a row for each row of its finest source, and a look-up loses no row. In

    stations ⋈ trips   on stations.id = trips.start

`id` is the key of `stations`, so each trip *looks up* one station. `trips` is the *home* of the join, though it is
its right side, and a trip from an unknown station stays. Where the keys show no such thing, a join has no home, and is
the inner join of Coetzee and Jarvis.
"""

from collections.abc import Collection, Iterator
from enum import IntEnum
from typing import NamedTuple

from flowkb.kb.errors import listing
from flowkb.planner.assembly.grain import Grain
from flowkb.planner.assembly.stages import Bindings, PlanStage, Socket, TupleField
from flowkb.reasoner.subsumption import Subsumption


class _Matches(IntEnum):
    """How many rows of one side of a join have the same values in its keys."""

    ONE = 0
    #: No key says, so it is taken to be one.
    ONE_ASSUMED = 1
    SEVERAL = 2


class _Side(NamedTuple):
    last: PlanStage
    grain: Grain
    keys: list[TupleField]
    matches: _Matches
    #: The origin whose row the keys pick first, if they pick any.
    entry: PlanStage | None


class JoinHomes:
    """What the keys show about the joins of a plan, all of whose sockets are bound."""

    def __init__(self, stages: list[PlanStage], bound: Bindings, subsumption: Subsumption) -> None:
        self._subsumption = subsumption
        self._sides: dict[PlanStage, list[_Side]] = {}
        #: For each join that has a home, the last stage of that side.
        self.homes: dict[PlanStage, PlanStage] = {}
        if not any(stage.keys for stage in stages):
            return

        # A later join goes first, since a side that it looks up must keep the rows that it looks for.
        looked_for: set[PlanStage] = set()
        for join in reversed(stages):
            if not join.is_join:
                continue
            left_sockets, right_sockets = zip(*join.key_sockets, strict=True)
            left = self._side(join.upstream[0], left_sockets, bound)
            right = self._side(join.upstream[1], right_sockets, bound)
            self._sides[join] = [left, right]
            home = _home(left, right, looked_for)
            if home is None:
                continue
            other = right if home is left else left
            # An engine cannot tell that a row will never find a match in a stream.
            if any(stage.pe and stage.pe.stream for stage in other.grain.stages):
                continue
            self.homes[join] = home.last
            if other.entry:
                looked_for.add(other.entry)

    def warnings(self, decided: Bindings) -> Iterator[str]:
        """A sentence for each join that pairs many rows with many, or is on part of a key. Open ones have none."""
        for join, (left, right) in reversed(self._sides.items()):
            if _Matches.ONE in (left.matches, right.matches) or any(socket not in decided for socket in join.sockets):
                continue
            if pair := Grain(join, self._subsumption).many_with_many(decided):
                yield many_with_many_warning(*pair)
            elif partial_key := _partial_key(left) or _partial_key(right):
                yield f"{join.id} is on only part of {partial_key}, so a row may match several of its rows."

    def _side(self, last: PlanStage, sockets: Collection[Socket], bound: Bindings) -> _Side:
        grain = Grain(last, self._subsumption)
        keys = [bound[socket] for socket in sockets]
        picked = grain.picked_by(keys, bound)
        # A step that multiplies the rows of one origin does not make that origin any finer than the other side.
        if not picked.first or any(not origin.multiplies for origin in picked.undetermined):
            matches = _Matches.SEVERAL
        elif picked.is_by_key:
            matches = _Matches.ONE
        else:
            matches = _Matches.ONE_ASSUMED
        return _Side(last, grain, keys, matches, picked.first)


def many_with_many_warning(one: PlanStage, other: PlanStage) -> str:
    return f"By their keys, the joins pair many rows of {one.id} with many of {other.id}."


def _home(left: _Side, right: _Side, looked_for: set[PlanStage]) -> _Side | None:
    with_given_fields = [side for side in (left, right) if any(stage.is_have for stage in side.grain.origins)]
    if len(with_given_fields) == 1:
        return with_given_fields[0]
    for side in (left, right):
        if not looked_for.isdisjoint(side.grain.origins):
            return side

    if left.matches == right.matches:
        # One to one, the left is the side that the user started from, or that has the earlier goal.
        return left if left.matches == _Matches.ONE else None
    looked_up, finer = sorted((left, right), key=lambda side: side.matches)
    if looked_up.matches == _Matches.ONE_ASSUMED and _partial_key(finer):
        # It is as likely that the side with no key refers to the other, and lacks the rest of that key.
        return None
    return finer


def _partial_key(side: _Side) -> str | None:
    """If the side is joined on just some fields of a key, that key: `the key of prices (item and day)`."""
    if side.matches != _Matches.SEVERAL:
        return None
    for origin in side.grain.origins:
        labels = {field.label for field in side.keys if field.step == origin.id}
        for key in origin.keys:
            if labels.intersection(key) and not labels.issuperset(key):
                return f"the key of {origin.id} ({listing(key)})"
    return None
