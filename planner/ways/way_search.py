"""The best ways from a table's rows to a type.

It looks for the type among the values of each round of a `scope`, and among those that PEs make from them. Each role
starts a scope of its own.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from flowkb.kb.catalogue.model import Parameter
from flowkb.planner.clock import tick
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.questions.model import Role, Subject
from flowkb.planner.request import PEOutput, Request
from flowkb.planner.ways.dead_ends import DeadEnds
from flowkb.planner.ways.derivations import Deriver, meaning_of
from flowkb.planner.ways.key_graph import KeyGraph, is_whole_key
from flowkb.planner.ways.model import Producer, StepMaker, WayStep, WayValue, fan_outs, ingredients
from flowkb.planner.ways.scope import MOST_ROWS, Scope
from flowkb.planner.ways.tables import Tables

#: The most fan-outs in a way, or in each of its roles.
MOST_FAN_OUTS = 6

#: Where a way or one of its roles starts: at a row, or at one value.
Origin: TypeAlias = WayStep | WayValue


class Way(NamedTuple):
    value: WayValue
    #: The rows that the subject names: those that store its value, and those that its roles start from.
    named_rows: frozenset[WayStep]


class WaySearch:
    """It searches one set of tables, and remembers what it finds."""

    def __init__(
        self, knowledge: Knowledge, request: Request, tables: Tables, deriver: Deriver, maker: StepMaker
    ) -> None:
        self.maker = maker
        self.tables = tables
        self.graph = KeyGraph(tables, deriver, maker, knowledge.subsumption)
        self._dead_ends = DeadEnds(self.graph)
        self._request = request
        self._deriver = deriver
        self._scopes: dict[tuple[Origin, frozenset[str]], Scope] = {}
        self._best: dict[tuple[Origin, Parameter, Role | None, int], list[WayValue]] = {}
        self._found: dict[tuple[Producer, Subject, int], list[Way]] = {}

    def tables_named_by(self, subject: Subject) -> list[Producer]:
        """The tables that may store the subject, or something that it or its first role is made from."""
        first = subject.roles[0] if subject.roles else None
        if first and first.source:
            return self.tables.named(first.source)
        return self.tables.behind(Parameter("", (first.type if first else subject.type,)))

    def may_reach(self, subjects: Sequence[Subject], most_fan_outs: int) -> set[str]:
        """The IRIs of the tables that may have a way to each of the subjects. No other has."""
        reaching = []
        for subject in subjects:
            distances = self.graph.distances_to(frozenset(table.iri for table in self.tables_named_by(subject)))
            reaching.append({iri for iri, fan_outs in distances.items() if fan_outs <= most_fan_outs})
        return set.intersection(*reaching)

    def ways(self, table: Producer, subject: Subject, most_fan_outs: int = MOST_FAN_OUTS) -> list[Way]:
        """The best ways from the table's rows. The limit holds up to the subject's first role."""
        key = (table, subject, most_fan_outs)
        if key not in self._found:
            self._found[key] = self._through_roles(self.maker.start(table), subject, most_fan_outs)
        return self._found[key]

    def is_only_way(self, table: Producer, subject: Subject, value: WayValue) -> bool:
        """Whether the subject has the value's meaning from the table's rows, and no other.

        It looks at no way with more fan-outs than the value's, and stops at the first that means something else.
        """
        meant = meaning_of(value)
        if self._request.via:
            return {meaning_of(way.value) for way in self.ways(table, subject)} == {meant}
        most = fan_outs(value.step.way)
        start = self.maker.start(table)
        origins: list[Origin] = [start]
        for role in subject.roles:
            reached: list[Origin] = []
            for origin in origins:
                reached += self._starts_of(role, origin, _fan_outs_left(origin, most))
            origins = list(dict.fromkeys(reached))
            if not any(_step_of(origin).row in value.step.way for origin in origins):
                return False

        is_found = False
        for origin in origins:
            for other in self._values(origin, Parameter("", (subject.type,)), None, _fan_outs_left(origin, most)):
                if meaning_of(other) == meant:
                    is_found = True
                elif fan_outs(other.step.way) <= most:
                    return False
        return is_found and not self._through_own_rows(start, subject, [value])

    def _through_roles(self, start: WayStep, subject: Subject, most_fan_outs: int) -> list[Way]:
        origins: dict[Origin, frozenset[WayStep]] = {start: frozenset()}
        for role in subject.roles:
            reached: dict[Origin, frozenset[WayStep]] = {}
            for origin, named in origins.items():
                for further in self._starts_of(role, origin, most_fan_outs):
                    reached[further] = named | ({further} if isinstance(further, WayStep) else _stored_in(further))
            origins = reached
            most_fan_outs = MOST_FAN_OUTS

        ways: dict[WayValue, Way] = {}
        for origin, named in origins.items():
            for value in self._values(origin, Parameter("", (subject.type,)), None, most_fan_outs):
                ways.setdefault(value, Way(value, named | _stored_in(value)))
        best = list(ways)
        if len(origins) > 1 and best and not self._request.via:
            fewest = min(fan_outs(value.step.way) for value in best)
            best = [value for value in best if fan_outs(value.step.way) == fewest]
        rivals = [Way(value, _stored_in(value)) for value in self._through_own_rows(start, subject, best)]
        return [*(ways[value] for value in best), *rivals]

    def _through_own_rows(self, start: WayStep, subject: Subject, best: list[WayValue]) -> list[WayValue]:
        """The ways with more fan-outs than the best, which rival those that reach the same table by a shared row.

        The returns of an order's day are one fan-out away, and those of its lines two, but the second may be meant.
        """
        if not all(role.source for role in subject.roles):
            return []
        rivals = []
        for table in dict.fromkeys(filter(None, map(_reached_by_a_shared_row, best))):
            for row in self._rows_below(start, table):
                if fan_outs(row.way) > fan_outs(best[0].step.way):
                    rivals += self._values(row, Parameter("", (subject.type,)), None, 0)
        sources = {role.source for role in subject.roles}
        rivals = [value for value in rivals if sources <= {step.producer.iri for step in value.step.way}]
        # A --via may have kept such a way among the best.
        return [value for value in rivals if value not in best]

    def _rows_below(self, start: WayStep, table: Producer) -> list[WayStep]:
        """The table's rows that fan-outs alone lead to from the start."""
        # The tables between are found from below, since a row has few look-ups and may have hundreds of fan-outs.
        between: dict[str, None] = {}
        for row in self._scope(self.maker.start(table), [start.producer]).rows(0):
            if row.producer is start.producer:
                between.update(dict.fromkeys(below.producer.iri for below in row.lineage[:-1]))

        found = []
        rows = [start]
        for _ in range(MOST_FAN_OUTS):
            further: list[WayStep] = []
            for row in rows:
                tick()
                passed = {above.producer.iri for above in row.lineage}
                for iri in between:
                    if iri not in passed:
                        further += self.graph.fan_outs(self.graph.fields_of(row), iri)
            found += [row for row in further if row.producer is table]
            rows = [row for row in further if row.producer is not table]
        return found

    def _starts_of(self, role: Role, origin: Origin, most_fan_outs: int) -> Iterator[Origin]:
        if role.source is None:
            yield from self._values(origin, Parameter("", (role.type,)), role, most_fan_outs)
            return
        scope = self._scope(origin, self.tables.named(role.source))
        for limit in range(most_fan_outs + 1):
            rows = [row for row in scope.rows(limit) if row.producer.iri == role.source]
            if rows:
                first_values = [row.values[0] for row in rows]
                best = self._deriver.best(first_values, Parameter("", (first_values[0].type,)), {})
                yield from (value.step for value in best)
                return

    def _values(self, origin: Origin, wanted: Parameter, role: Role | None, most_fan_outs: int) -> list[WayValue]:
        """The best values from the origin that meet the parameter, and that can start the role if one is given."""
        key = (origin, wanted, role, most_fan_outs)
        if key not in self._best:
            self._best[key] = self._new_values(*key)
        return self._best[key]

    def _new_values(self, origin: Origin, wanted: Parameter, role: Role | None, most_fan_outs: int) -> list[WayValue]:
        functions = self._deriver.functions_for([wanted])
        scope = self._scope(origin, self.tables.behind(wanted))
        best: list[WayValue] = []
        for limit in range(most_fan_outs + 1):
            # With a way in hand, only a --via is still looked for, and another subject may well pass that.
            if best and not scope.has_round(limit) and not scope.try_next_round(MOST_ROWS):
                break
            if limit and len(scope.rows(limit)) == len(scope.rows(limit - 1)):
                continue
            values = self._deriver.derived(scope.values(limit), functions)
            if role:
                # The second `boss` of `name@boss@boss` is not the first one again.
                values = [value for value in values if value not in scope.given and _is_labelled_as(role, value)]
            best = self._deriver.best(values, wanted, {})
            if best and not self._awaits_a_via(best):
                break
        return best

    def _awaits_a_via(self, values: list[WayValue]) -> bool:
        """Whether --via names a table that none of the ways passes, and that a longer way may."""
        passed: set[str] = set()
        for value in values:
            passed.update(step.producer.iri for step in value.step.way)
        return any(iri not in passed and self.tables.named(iri) for iri in self._request.via)

    def _scope(self, origin: Origin, targets: list[Producer]) -> Scope:
        key = (origin, frozenset(table.iri for table in targets))
        if key not in self._scopes:
            self._scopes[key] = Scope(self.graph, self._dead_ends, origin, targets)
        return self._scopes[key]


def _reached_by_a_shared_row(value: WayValue) -> Producer | None:
    """The table of the way's last fan-out, if an earlier join looks up a row that many may share."""
    table = None
    has_passed_a_shared_row = False
    for row in value.step.lineage[1:]:
        if row.kind == "fan-out":
            table = row.producer if has_passed_a_shared_row else None
        elif not is_whole_key(row.arguments):
            has_passed_a_shared_row = True
    return table


def _step_of(origin: Origin) -> WayStep:
    return origin if isinstance(origin, WayStep) else origin.step


def _fan_outs_left(origin: Origin, most: int) -> int:
    return min(most - len(_step_of(origin).multipliers), MOST_FAN_OUTS)


def _is_labelled_as(role: Role, value: WayValue) -> bool:
    return not role.outputs or PEOutput(value.step.producer.iri, value.label) in role.outputs


def _stored_in(value: WayValue) -> frozenset[WayStep]:
    return frozenset(stored.step for stored in ingredients(value))
