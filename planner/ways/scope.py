"""The rows that can be reached from one row, or from one value, on the way to some tables.

Ways with the fewest fan-outs win, so rows are found in *rounds*. Round 0 has all that look-ups reach. Round k adds each
fan-out that can be on a way with k fan-outs to one of the tables, and all that look-ups reach from it. A way passes no
table twice.

A look-up into a dead end is of use only for the fan-outs from there, so it is put off to the round that needs those.
"""

import math
from collections.abc import Iterable

from flowkb.planner.clock import tick
from flowkb.planner.ways.dead_ends import DeadEnds
from flowkb.planner.ways.key_graph import KeyGraph, is_whole_key
from flowkb.planner.ways.model import Producer, WayStep, WayValue

#: Once so many rows are found, no further round begins.
MOST_ROWS = 5_000


class Scope:
    def __init__(
        self, graph: KeyGraph, dead_ends: DeadEnds, origin: WayStep | WayValue, targets: list[Producer]
    ) -> None:
        self._graph = graph
        self._dead_ends = dead_ends
        self._target_tables = frozenset(targets)
        self._targets = frozenset(table.iri for table in targets)
        #: The value that it starts from, if it does.
        self.given = [origin] if isinstance(origin, WayValue) else []
        #: For each row, the tables on the way to it since the origin.
        self._passed: dict[WayStep, frozenset[Producer]] = {}
        #: The rows of each finished round, and those that wait for a later one.
        self._rounds: list[list[WayStep]] = []
        self._waiting: dict[int, list[WayStep]] = {}
        #: The rows so far of a round that has begun.
        self._found: list[WayStep] | None = None
        #: For each later round, its fan-outs, as a row and the IRIs of tables. Most are never needed, so never made.
        self._planned: dict[int, list[tuple[WayStep, list[str]]]] = {}
        self._by_round: dict[tuple[Producer, int, int], dict[int, list[str]]] = {}
        #: The fields that it starts from, where those are not a whole row's.
        self._near: list[WayValue] = []
        self._has_put_off_look_ups = False
        #: The look-ups of round 0 into dead ends, each after the row that it is from.
        self._into_dead_ends: list[tuple[WayStep, WayStep]] = []

        first = origin if isinstance(origin, WayStep) else origin.step
        self._earlier_fan_outs = _joined_fan_outs(first)
        #: The row that it starts from, if it does.
        self._start: WayStep | None = None
        if isinstance(origin, WayStep) or is_whole_key([origin]):
            self._start = first
            self._add(first, frozenset(), 0)
            if self.given:
                # A key may also refer to another table. The role then means that row, and no other of that table.
                rows = graph.look_ups(self.given, anew=True)
                self._follow(first, rows, 0)
                self._passed[first] |= {row.producer for row in rows}
            self._follow(first, graph.look_ups(graph.fields_of(first), anew=True), 0)
            return
        self._near = graph.with_made_keys([origin])
        # The rest of a key of several fields is in the row that has the role's field.
        beside = origin.step.row.values
        rows = graph.look_ups(self._near, beside, anew=True)
        # The role means the row that its field refers to, and no other row of that table.
        referred = frozenset(row.producer for row in rows if len(row.arguments) == 1)
        for row in rows:
            self._add(row, referred, 0)

    def rows(self, last_round: int) -> list[WayStep]:
        while len(self._rounds) <= last_round:
            self.try_next_round(math.inf)
        rows = []
        for found in self._rounds[: last_round + 1]:
            rows += found
        return rows

    def values(self, last_round: int) -> list[WayValue]:
        """The value that it starts from, and those of the targets' rows. No other can be wanted."""
        values = list(self.given)
        for row in self.rows(last_round):
            if row.producer in self._target_tables:
                values += row.values
        return list(dict.fromkeys(values))

    def has_round(self, number: int) -> bool:
        return number < len(self._rounds)

    def try_next_round(self, most_fan_outs: float) -> bool:
        """Finish one more round, unless that has more fan-outs to make at once. A later call goes on from there."""
        number = len(self._rounds)
        if self._found is None:
            self._found = []
            if number and len(self._passed) > MOST_ROWS:
                self._waiting.clear()
                self._planned.clear()
            elif number == 1:
                self._plan_first_fan_outs()
        if number == 0:
            self._found = self._looked_up(0, is_thorough=False)

        # All the fan-outs of a way are in one round, so the rows that one finds may have further ones in it.
        while number in self._planned or number in self._waiting:
            if sum(len(iris) for _, iris in self._planned.get(number, ())) > most_fan_outs:
                return False
            self._make_fan_outs(number)
            rows = self._looked_up(number, is_thorough=True)
            self._plan_fan_outs(rows, number)
            self._found += rows
        self._rounds.append(self._found)
        self._found = None
        return True

    def _plan_first_fan_outs(self) -> None:
        """They may start from any row that look-ups reach, so those that round 0 has put off are made first."""
        if self._has_put_off_look_ups:
            self._waiting[0] = self._rounds[0]
            self._rounds[0] = self._looked_up(0, is_thorough=True)
        for row, joined in self._into_dead_ends:
            self._put_off(row, joined, 1)
        self._add_first_fan_outs()
        self._plan_fan_outs(self._rounds[0], 1)

    def _looked_up(self, number: int, is_thorough: bool) -> list[WayStep]:
        """The rows that wait for this round, and all that look-ups reach from them.

        A key of several fields can be put together from other rows in very many ways. Unless it is thorough, it makes
        only those joins after which look-ups alone may reach a target.
        """
        rows = self._waiting.setdefault(number, [])
        # The list grows as it is read. A key of several fields may need any row that is found, and opens further ones.
        done = 0
        while done < len(rows):
            while done < len(rows):
                self._follow(rows[done], self._graph.look_ups_from(rows[done]), number)
                done += 1
            for row in list(rows):
                tables = self._graph.partly_keyed_by(row.producer)
                if tables and not is_thorough and not self._may_reach_a_target(tables):
                    self._has_put_off_look_ups = True
                elif tables:
                    self._follow(row, self._graph.look_ups(self._graph.fields_of(row), self._beside(row)), number)
        return self._waiting.pop(number)

    def _may_reach_a_target(self, tables: set[Producer]) -> bool:
        """Whether look-ups alone may lead from one of these tables to a target."""
        distances = self._graph.distances_to(self._targets)
        return any(distances.get(table.iri) == 0 for table in tables)

    def _plan_fan_outs(self, rows: list[WayStep], number: int) -> None:
        """Give each fan-out from the rows the first round, from this one on, in which it can lead to a target."""
        for row in rows:
            tick()
            if self._has_passed_all_targets(row):
                continue
            for later, iris in self._fan_outs_by_round(row, number).items():
                self._planned.setdefault(later, []).append((row, iris))

    def _fan_outs_by_round(self, row: WayStep, number: int) -> dict[int, list[str]]:
        """The tables that the row may fan out to. A shared table has hundreds, and the same for each of its rows."""
        fan_outs = _joined_fan_outs(row) + 1 - self._earlier_fan_outs
        key = (row.producer, fan_outs, number)
        if key not in self._by_round:
            distances = self._graph.distances_to(self._targets)
            self._by_round[key] = {}
            for iri in self._graph.fan_out_candidates(self._graph.fields_of(row)):
                if iri in distances:
                    self._by_round[key].setdefault(max(fan_outs + distances[iri], number), []).append(iri)
        return self._by_round[key]

    def _add_first_fan_outs(self) -> None:
        """Add those from the value that it starts from, which may be one field of a key."""
        if not self._near:
            return
        distances = self._graph.distances_to(self._targets)
        beside = self.given[0].step.row.values
        for iri in self._graph.fan_out_candidates(self._near):
            if iri in distances:
                for row in self._graph.fan_outs(self._near, iri, beside, anew=True):
                    self._add(row, frozenset(), max(_joined_fan_outs(row) - self._earlier_fan_outs + distances[iri], 1))

    def _make_fan_outs(self, number: int) -> None:
        for row, iris in self._planned.pop(number, []):
            for iri in iris:
                joins = self._graph.fan_outs(self._graph.fields_of(row), iri, anew=row is self._start)
                self._follow(row, joins, number)

    def _beside(self, row: WayStep) -> list[WayValue]:
        """What may complete a key, from the other rows that need no fan-out beyond those on the way to this one."""
        own_fan_outs = row.multipliers
        values = []
        for other in self._passed:
            if other is not row and other.multipliers <= own_fan_outs:
                values += self._graph.possible_key_parts(other)
        return values

    def _follow(self, row: WayStep, joins: Iterable[WayStep], number: int) -> None:
        tick()
        for joined in joins:
            if not self._is_new_table(row, joined):
                continue
            if joined.kind == "fan-out" or not self._dead_ends.is_dead_end(joined.producer.iri, self._targets):
                self._add(joined, self._passed[row], number)
            elif number:
                self._put_off(row, joined, number)
            else:
                self._into_dead_ends.append((row, joined))

    def _put_off(self, row: WayStep, joined: WayStep, number: int) -> None:
        """Give a look-up into a dead end the first round, from this one on, in which it can lead to a target."""
        distance = self._graph.distances_to(self._targets).get(joined.producer.iri)
        if distance is not None and not self._has_passed_all_targets(row):
            fan_outs = _joined_fan_outs(joined) - self._earlier_fan_outs
            self._add(joined, self._passed[row], max(fan_outs + distance, number))

    def _has_passed_all_targets(self, row: WayStep) -> bool:
        return self._target_tables <= self._passed[row]

    def _is_new_table(self, row: WayStep, joined: WayStep) -> bool:
        """Whether the join's table is neither on the way to the row, nor on that to the rest of its key."""
        if joined.producer in self._passed[row]:
            return False
        return all(step.producer is not joined.producer for step in joined.before - row.way)

    def _add(self, row: WayStep, passed: frozenset[Producer], number: int) -> None:
        if row not in self._passed:
            self._passed[row] = passed | {row.producer}
            self._waiting.setdefault(number, []).append(row)


def _joined_fan_outs(step: WayStep) -> int:
    return sum(earlier.kind == "fan-out" for earlier in step.multipliers)
