"""Which rows of a tuple's origins one row of it stands for.

Each source has rows of its own, and so has a clearing or a one-to-many step. A row of one of these is in the tuple
once at most if it determines the rows of all the others: through equal join keys, functions, and declared keys.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flowkb.planner.assembly.outline import Bound, Field, Stage
from flowkb.planner.clock import tick
from flowkb.planner.request import ROLE
from flowkb.reasoner.subsumption import Subsumption


class Spread(NamedTuple):
    #: The stages that may have several rows for one of those that it started from.
    missed: list[Stage]
    #: The declared key by which each other stage's row was determined.
    keys: dict[Stage, tuple[str, ...]]
    #: The stages of which no key says whether it is, each with the field that it is joined on.
    assumed: dict[Stage, Field]


class Grain:
    """Of the tuple that leaves a stage, back to where it was last cleared."""

    def __init__(self, last: Stage, subsumption: Subsumption) -> None:
        tick()
        self._subsumption = subsumption
        self.stages = last.since_cleared()
        self._by_id = {stage.id: stage for stage in self.stages}
        self.rows = [stage for stage in self.stages if stage.has_own_rows]

    def derivation(self, field: Field, bound: Bound) -> set[Stage]:
        """The stages that the field's value comes through, from the nearest that have rows of their own."""
        stage = self._by_id[field.step]
        return {stage} | (set() if stage.has_own_rows else self._behind(stage, bound))

    def origins(self, field: Field, bound: Bound) -> set[Stage]:
        return {stage for stage in self.derivation(field, bound) if stage.has_own_rows}

    def passes(self, field: Field, bound: Bound) -> set[Stage]:
        """The stages that every path from the field to its origins goes through."""
        through, passed = self.derivation(field, bound), dict[str, set[Stage]]()
        for stage in (each for each in self.stages if each in through):
            inputs = [] if stage.has_own_rows else [passed[bound[socket].step] for socket in stage.sockets]
            passed[stage.id] = {stage} | (set.intersection(*inputs) if inputs else set())
        return passed[field.step]

    def spread(self, start: set[Stage], bound: Bound, fixed: Iterable[Field] = ()) -> Spread:
        """`fixed` fields have one value in all rows."""
        rows, fields, found = set(start), set(fixed), Spread([], {}, {})
        equal = list(self._equalities(bound))
        while True:
            self._close(rows, fields, equal, bound)
            open_rows = [stage for stage in self.rows if stage not in rows]
            known = {stage: {each.label for each in stage.adds if each in fields} for stage in open_rows}
            if keyed := [(stage, key) for stage in open_rows for key in stage.keys if known[stage].issuperset(key)]:
                found.keys.update(keyed[:1])
                rows.add(keyed[0][0])
            elif doubtful := list(self._doubtful(open_rows, fields.difference(fixed), bound)):
                found.assumed.update(doubtful[:1])
                rows.add(doubtful[0][0])
            else:
                return found._replace(missed=open_rows)

    def _close(self, rows: set[Stage], fields: set[Field], equal: list[tuple[Field, Field]], bound: Bound) -> None:
        size = -1
        while size != (size := len(rows) + len(fields)):
            for stage in self.stages:
                if stage in rows:
                    fields.update(stage.adds)
                    rows.update(each for each in self._behind(stage, bound) if each.has_own_rows)
                elif not stage.has_own_rows and all(
                    not fields.isdisjoint(stage.may_take(s, bound)) for s in stage.sockets
                ):
                    fields.update(stage.adds)
            fields.update(other for pair in equal for one, other in (pair, pair[::-1]) if one in fields)

    def _behind(self, stage: Stage, bound: Bound) -> set[Stage]:
        """The stages that its inputs come through, from the nearest that have rows of their own."""
        found: set[Stage] = set()
        pending = [] if stage.use.pe.clears else [stage]
        while pending:
            tick()
            later = pending.pop()
            fresh = {
                self._by_id[each.step] for socket in later.sockets for each in later.may_take(socket, bound)
            } - found
            found |= fresh
            pending += (each for each in fresh if not each.has_own_rows)
        return found

    def _equalities(self, bound: Bound) -> Iterator[tuple[Field, Field]]:
        for stage in self.stages:
            if stage.use.pe.iri == ROLE:
                yield from (
                    (field, stage.adds[0]) for socket in stage.sockets for field in stage.may_take(socket, bound)
                )
            for left, right in stage.joined_on(bound):
                tick()
                pairs = ((one, other) for one in stage.may_take(left, bound) for other in stage.may_take(right, bound))
                yield from (pair for pair in pairs if self._subsumption.can_be_equal(pair[0].type, pair[1].type))

    def _doubtful(self, open_rows: list[Stage], fields: set[Field], bound: Bound) -> Iterator[tuple[Stage, Field]]:
        """A key says nothing of a value that a function made from it, and a stage with no key says nothing at all."""
        for field in (each for stage in self.stages for each in stage.adds if each in fields):
            through = self.derivation(field, bound)
            is_derived = any(not each.has_own_rows and each.use.pe.iri != ROLE for each in through)
            for stage in (each for each in open_rows if each in through and not each.multiplies):
                yield from [(stage, field)] * (is_derived or not stage.keys)
