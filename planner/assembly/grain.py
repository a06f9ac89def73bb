"""What one row of a tuple stands for, by the keys that the catalogue declares.

An *origin* is a stage with rows of its own: a source, a clearing step, or a step that gives several rows for one. Each
row of a tuple is made of one row of each of its origins. One origin *determines* another if knowing its row is enough
to know the other's. A row of an origin that determines all the others is in the tuple once at most.

Take `lines` joined to `orders` on `lines.order = orders.id`, where `id` is the key of `orders`. A line has one `order`,
which equals `id`, which picks one order: `lines` determines `orders`. The reverse does not hold, so the tuple has
a row for each line.

The traversals here are written by hand, since a plain `kb plan` does not import networkx.
"""

from collections.abc import Iterable
from functools import cache
from itertools import product
from typing import NamedTuple, TypeAlias

from flowkb.planner.assembly.stages import Bindings, PlanStage, TupleField
from flowkb.planner.clock import tick
from flowkb.reasoner.subsumption import Subsumption

#: Pairs of fields that are equal in every row.
_Equalities: TypeAlias = list[tuple[TupleField, TupleField]]


class PickedRows(NamedTuple):
    """What the values of some fields say about the rows of a tuple's origins."""

    #: The origin whose row they pick, and from which any others follow.
    first: PlanStage | None
    #: Whether a declared key picks that row. Otherwise no key says whether they do.
    is_by_key: bool
    #: The origins that may have several rows for them.
    undetermined: list[PlanStage]


class Grain:
    """The origins of the tuple that leaves a stage, back to where it was last cleared.

    Its methods take the bindings so far, and give the benefit of the doubt to a socket that is not bound yet.
    """

    def __init__(self, last: PlanStage, subsumption: Subsumption) -> None:
        tick()
        self._can_be_equal = cache(subsumption.can_be_equal)
        self.stages = last.since_cleared()
        self.origins = [stage for stage in self.stages if stage.has_own_rows]
        #: The stages that only add fields to the rows that they receive.
        self._functions = [stage for stage in self.stages if stage.adds and not stage.has_own_rows]
        self._by_id = {stage.id: stage for stage in self.stages}

    def stage_of(self, field: TupleField) -> PlanStage:
        return self._by_id[field.step]

    def derivation(self, field: TupleField, bound: Bindings) -> set[PlanStage]:
        """The stages that the field's value comes through, from its nearest origins on."""
        stage = self.stage_of(field)
        if stage.has_own_rows:
            return {stage}
        return {stage} | self._stages_behind(stage, bound)

    def undetermined_by(self, start: PlanStage, bound: Bindings) -> list[PlanStage]:
        """The origins that may have several rows for one row of `start`."""
        return self._follow({start}, set(), self._equalities(bound), bound).undetermined

    def picked_by(self, fields: Iterable[TupleField], bound: Bindings) -> PickedRows:
        """The rows that one value for each of the fields picks."""
        return self._follow(set(), set(fields), self._equalities(bound), bound)

    def many_with_many(self, bound: Bindings) -> tuple[PlanStage, PlanStage] | None:
        """If the keys show that no origin determines all the others: the two that come nearest to it."""
        if len(self.origins) < 2 or any(origin.multiplies for origin in self.origins):
            return None
        equalities = self._equalities(bound)
        undetermined = {}
        # An origin that an earlier one determines can come no nearer than that one, and need not be followed.
        passed_over: set[PlanStage] = set()
        for origin in self.origins:
            if origin in passed_over:
                continue
            undetermined[origin] = self._follow({origin}, set(), equalities, bound).undetermined
            if not undetermined[origin]:
                return None
            passed_over |= set(self.origins).difference(undetermined[origin])

        def shortfall(origin: PlanStage) -> int:
            return len(undetermined[origin])

        best = min(undetermined, key=shortfall)
        rivals = [origin for origin in undetermined[best] if origin in undetermined]
        return best, min(rivals, key=shortfall)

    def _follow(
        self, known_rows: set[PlanStage], known_fields: set[TupleField], equalities: _Equalities, bound: Bindings
    ) -> PickedRows:
        """Add to what is known until nothing more follows."""
        picked = PickedRows(None, False, [])
        while True:
            self._add_consequences(known_rows, known_fields, equalities, bound)
            unknown = [origin for origin in self.origins if origin not in known_rows]
            keyed = _first_with_known_key(unknown, known_fields)
            origin = keyed or self._first_doubtful(unknown, known_fields, bound)
            if origin is None:
                return picked._replace(undetermined=unknown)
            if picked.first is None:
                picked = PickedRows(origin, keyed is not None, [])
            known_rows.add(origin)

    def _add_consequences(
        self, known_rows: set[PlanStage], known_fields: set[TupleField], equalities: _Equalities, bound: Bindings
    ) -> None:
        """Add all that follows with no key: a row's fields, a function's results, and the other side of a join."""
        while True:
            known_before = len(known_rows) + len(known_fields)
            for origin in list(known_rows):
                known_fields.update(origin.adds)
                if origin.upstream:
                    # A row that a step has multiplied still comes from just one row of its input.
                    known_rows.update(earlier for earlier in self._stages_behind(origin, bound) if earlier.has_own_rows)
            for function in self._functions:
                if _has_known_inputs(function, known_fields, bound):
                    known_fields.update(function.adds)
            for one, other in equalities:
                if one in known_fields or other in known_fields:
                    known_fields.update((one, other))
            if len(known_rows) + len(known_fields) == known_before:
                return

    def _stages_behind(self, stage: PlanStage, bound: Bindings) -> set[PlanStage]:
        """The stages that its inputs come through, from their nearest origins on."""
        found: set[PlanStage] = set()
        pending = [] if stage.clears else [stage]
        while pending:
            tick()
            later = pending.pop()
            for socket in later.sockets:
                for field in later.may_take(socket, bound):
                    earlier = self.stage_of(field)
                    if earlier not in found and not earlier.has_own_rows:
                        pending.append(earlier)
                    found.add(earlier)
        return found

    def _equalities(self, bound: Bindings) -> _Equalities:
        """The keys of the joins."""
        equalities = []
        for stage in self.stages:
            for pair in stage.joined_on(bound):
                tick()
                for left, right in product(stage.may_take(pair.left, bound), stage.may_take(pair.right, bound)):
                    if self._can_be_equal(left.type, right.type):
                        equalities.append((left, right))
        return equalities

    def _first_doubtful(
        self, unknown: list[PlanStage], known_fields: set[TupleField], bound: Bindings
    ) -> PlanStage | None:
        """An origin with a known field that may or may not pick one of its rows.

        A key says nothing of a value that a function made from it, and an origin with no key says nothing at all.
        """
        candidates = [origin for origin in unknown if not origin.multiplies]
        if not self._functions:
            candidates = [origin for origin in candidates if not origin.keys]
        if not candidates:
            return None
        for stage in self.stages:
            for field in stage.adds:
                if field not in known_fields:
                    continue
                derivation = self.derivation(field, bound)
                is_computed = any(not step.has_own_rows for step in derivation)
                for origin in candidates:
                    if origin in derivation and (is_computed or not origin.keys):
                        return origin
        return None


def _has_known_inputs(stage: PlanStage, known_fields: set[TupleField], bound: Bindings) -> bool:
    return all(not known_fields.isdisjoint(stage.may_take(socket, bound)) for socket in stage.sockets)


def _first_with_known_key(origins: list[PlanStage], known_fields: set[TupleField]) -> PlanStage | None:
    """An origin of which a whole key is known."""
    for origin in origins:
        known_labels = {field.label for field in origin.adds if field in known_fields}
        for key in origin.keys:
            if known_labels.issuperset(key):
                return origin
    return None
