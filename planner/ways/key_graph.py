"""The tables, and the joins that their keys allow from a row.

| The near side is | The far side is | The join is |
|---|---|---|
| Anything | A whole key | A look-up |
| A whole key | Anything else | A fan-out |
| No key | In a table that declares none, or made by a PE | Assumed to be a look-up |

There is no other join. So two tables that refer to a third meet through it, and none is joined on part of a key.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, product

from flowkb.kb.catalogue.model import Parameter
from flowkb.kb.catalogue.types import Type
from flowkb.planner.ways.derivations import Deriver, meaning_of
from flowkb.planner.ways.model import Producer, StepMaker, WayStep, WayValue, cost_of_calls, fan_outs, ingredients
from flowkb.planner.ways.tables import JoinsInto, Tables
from flowkb.reasoner.subsumption import Subsumption


class KeyGraph:
    def __init__(self, tables: Tables, deriver: Deriver, maker: StepMaker, subsumption: Subsumption) -> None:
        self.tables = tables
        self._deriver = deriver
        self._maker = maker
        self._subsumption = subsumption
        self._can_be_equal = cache(subsumption.can_be_equal)
        self._identifiers = cache(subsumption.identifiers)
        #: The tables whose whole key is one field of a type.
        self.owners = cache(self._owners)
        self._is_some_key = cache(self._equals_a_whole_key)
        self._can_be_key_part = cache(self._equals_a_key_part)
        self._key_makers = deriver.functions_for(Parameter("", (field,)) for field in self._stored_and_made_keys())
        self._fields: dict[Producer, list[WayValue]] = {}
        self._matches: dict[tuple[Producer, Type], list[WayValue]] = {}
        self._candidates: dict[Type, list[str]] = {}
        self._keyed_candidates: dict[Type, set[str]] = {}
        self._keyed: dict[Type, list[Producer]] = {}
        self._partial: dict[Producer, set[Producer]] = {}
        self._look_ups_from: dict[WayStep, list[WayStep]] = {}
        self._first_rows: dict[tuple[Producer, frozenset[str], bool], WayStep] = {}
        self._distances: dict[frozenset[str], dict[str, int]] = {}

    def is_identifier(self, field: Type) -> bool:
        return bool(self._identifiers(field))

    def _owners(self, wanted: Type) -> list[Producer]:
        candidates = (
            self._keyed_by(wanted) if self.is_identifier(wanted) else self.tables.giving(Parameter("", (wanted,)))
        )
        owners = []
        for table in candidates:
            single_keys = [table.outputs[key[0]] for key in table.keys if len(key) == 1]
            if any(self._subsumption.is_subtype(key, wanted) for key in single_keys):
                owners.append(table)
        return owners

    def fields_of(self, row: WayStep) -> list[WayValue]:
        """All that a row can be joined on: its stored values, and the identifiers that PEs make from them."""
        if row.producer not in self._fields:
            self._fields[row.producer] = self.with_made_keys(self._maker.start(row.producer).values)
        if row.kind == "start":
            return self._fields[row.producer]
        made = [self._maker.on_row(value, row) for value in self._fields[row.producer] if not value.is_stored]
        return [*row.values, *made]

    def with_made_keys(self, values: list[WayValue]) -> list[WayValue]:
        """The values, and the cheapest of each identifier that PEs can make from them and that they do not have."""
        if all(value.is_stored and value.step.producer.iri not in self._makers_tables for value in values):
            return values
        given_types = {value.type for value in values}
        made: dict[object, WayValue] = {}
        for value in sorted(self._deriver.derived(values, self._key_makers), key=cost_of_calls):
            if self.is_identifier(value.type) and value.type not in given_types:
                made.setdefault((value.type, meaning_of(value), self._deriver.vias_met(value.step.way)), value)
        return [*values, *made.values()]

    def look_ups(
        self,
        near: list[WayValue],
        others: Sequence[WayValue] = (),
        anew: bool = False,
        among: Sequence[Producer] | None = None,
    ) -> list[WayStep]:
        """Each look-up by one or more of the `near` values. A key of several fields may take the rest from `others`.

        A field that a row was joined on equals one of an earlier row, from which its look-ups are made already. So it
        starts none, unless the way starts `anew` there, as it does at a role. It tries all tables, or those `among`.
        """
        fresh = [value for value in near if anew or not _is_joined_on(value)]
        found: list[WayStep] = []
        for table in among or self._tables_to_look_up(near):
            by_key = list(self._look_ups(near, fresh, others, table))
            assumed = [] if by_key else list(self._assumed(fresh, table))
            if assumed and not any(self._fan_outs(near, others, table, anew)):
                found += assumed
            found += by_key
        return found

    def look_ups_from(self, row: WayStep) -> list[WayStep]:
        """Each look-up by the row's own fields."""
        if row not in self._look_ups_from:
            self._look_ups_from[row] = self._new_look_ups(row)
        return self._look_ups_from[row]

    def fan_out_candidates(self, near: list[WayValue]) -> list[str]:
        """The IRIs of the tables to which a key that has one of the `near` values may fan out."""
        candidates = []
        for value in near:
            if self.is_identifier(value.type) and any(value.label in key for key in value.step.producer.keys):
                candidates += self._may_have(value.type)
        return list(dict.fromkeys(candidates))

    def fan_outs(
        self, near: list[WayValue], towards: str, others: Sequence[WayValue] = (), anew: bool = False
    ) -> Iterator[WayStep]:
        """Each fan-out from a key that has one of the `near` values, to the table with this IRI."""
        for table in self.tables.named(towards):
            yield from self._fan_outs(near, others, table, anew)

    def partly_keyed_by(self, table: Producer) -> set[Producer]:
        """The tables of whose key it has some of the fields, but must take the rest from further rows."""
        if table not in self._partial:
            candidates: set[Producer] = set()
            for value in self.fields_of(self._maker.start(table)):
                candidates.update(self._may_have_a_wide_key(value.type))
            self._partial[table] = set()
            for other in candidates - {table}:
                if any(self._has_part_of(table, other, key) for key in other.keys):
                    self._partial[table].add(other)
        return self._partial[table]

    def possible_key_parts(self, row: WayStep) -> list[WayValue]:
        """The row's values that can equal a part of some key of several fields."""
        return [value for value in row.values if self._can_be_key_part(value.type)]

    def next_by_simple_keys(self, iri: str) -> set[str] | None:
        """The candidates for a look-up from the table. None if it has a key that is made, or a part of a wide one."""
        identifiers = self.tables.identifiers_of(iri)
        if identifiers is None or iri in self._makers_tables:
            return None
        if self.tables.has_wide_keys:
            for table in self.tables.named(iri):
                if any(map(self._can_be_key_part, table.outputs.values())):
                    return None
        candidates: set[str] = set()
        for identifier in identifiers:
            candidates |= self._may_be_looked_up_by(identifier)
        return candidates

    def distances_to(self, targets: frozenset[str]) -> dict[str, int]:
        """For each table that leads to one of these, the least number of fan-outs that this can take. All are IRIs."""
        if targets not in self._distances:
            self._distances[targets] = self.tables.distances_to(targets, self._further_joins)
        return self._distances[targets]

    @cached_property
    def _further_joins(self) -> JoinsInto:
        """The joins that the stored graph lacks, since one side has a key of several fields, none, or a made one."""
        ends = self.tables.without_links() | self._makers_tables
        candidates: dict[str, set[str]] = {}
        for table in self.tables.among(ends):
            in_keys = set(chain.from_iterable(table.keys))
            for value in self.fields_of(self._maker.start(table)):
                if self.is_identifier(value.type) or value.label in in_keys:
                    for iri in self._may_have(value.type):
                        candidates.setdefault(iri, set()).add(table.iri)

        joins: dict[str, list[tuple[str, bool]]] = defaultdict(list)
        for table in self.tables.among(ends | candidates.keys()):
            start = self._maker.start(table)
            near = self.fields_of(start)
            for iri in self.fan_out_candidates(near) if table.iri in ends else candidates[table.iri]:
                if any(self.fan_outs(near, iri)):
                    joins[iri].append((table.iri, True))
            looked_up = [step.producer for step in self.look_ups_from(start)]
            for other in (*looked_up, *self.partly_keyed_by(table)):
                joins[other.iri].append((table.iri, False))
        return joins

    def _new_look_ups(self, row: WayStep) -> list[WayStep]:
        """The row's look-ups, copied if an earlier row of its table was joined alike. Dense keys give thousands."""
        fields = self.fields_of(row)
        is_joined_by_keys = row.kind == "look-up" and is_whole_key(row.arguments)
        earlier = self._first_rows.setdefault((row.producer, frozenset(row.joined_labels), is_joined_by_keys), row)
        if earlier is row or not all(value.is_stored for value in fields):
            return self.look_ups(fields)
        look_ups = []
        for step in self.look_ups_from(earlier):
            arguments = [WayValue(row, value.label) for value in step.arguments]
            look_ups.append(self._maker.step(step.kind, step.producer, arguments, step.far))
        return look_ups

    def _equals_a_key_part(self, field: Type) -> bool:
        for table in self._may_have_a_wide_key(field):
            for key in table.keys:
                if len(key) > 1 and any(self._can_be_equal(field, table.outputs[label]) for label in key):
                    return True
        return False

    def _may_have_a_wide_key(self, field: Type) -> list[Producer]:
        """The tables that may have a key of several fields, one of which can equal this."""
        return self.tables.among(self.tables.may_have_in_a_wide_key(field))

    def _has_part_of(self, table: Producer, other: Producer, key: tuple[str, ...]) -> bool:
        """Whether the table lacks some but not all of the other's key, and third tables have what it lacks."""
        lacking = [other.outputs[label] for label in key if not self._matches_in(table, other.outputs[label])]
        return 0 < len(lacking) < len(key) and all(self._is_held_beside(other, field) for field in lacking)

    def _is_held_beside(self, table: Producer, field: Type) -> bool:
        """Whether another table than this has a field that can equal one of the type."""
        for iri in self._may_have(field):
            if any(other is not table and self._matches_in(other, field) for other in self.tables.named(iri)):
                return True
        return False

    def _stored_and_made_keys(self) -> Iterator[Type]:
        """The identifiers that a table stores, and that a PE may make too."""
        for made in self._deriver.made_identifiers():
            for table in self.tables.among(self.tables.may_match(made)):
                for field in table.outputs.values():
                    if self.is_identifier(field) and self._subsumption.meets(made, Parameter("", (field,)), {}):
                        yield field

    @cached_property
    def _makers_tables(self) -> set[str]:
        """The candidates for having a value from which a PE makes an identifier."""
        candidates: set[str] = set()
        for function in self._key_makers:
            for parameter in function.use.pe.inputs:
                candidates |= self.tables.may_give(parameter)
        return candidates

    def _may_have(self, field: Type) -> list[str]:
        """The candidates for having a stored or a made field that can equal one of this type, in order."""
        if field not in self._candidates:
            self._candidates[field] = self.tables.in_order(self.tables.may_match(field) | self._may_make(field))
        return self._candidates[field]

    def _may_make(self, field: Type) -> set[str]:
        """The candidates for having a made identifier that can equal one of this type."""
        for function in self._key_makers:
            if any(self._can_be_equal(made, field) for made in function.outputs.values()):
                return self._makers_tables
        return set()

    def _keyed_by(self, identifier: Type) -> list[Producer]:
        """The tables that match the identifier, less most of those that only refer to it, which may be thousands."""
        if identifier not in self._keyed:
            self._keyed[identifier] = self._matching_tables(self._may_be_looked_up_by(identifier), identifier)
        return self._keyed[identifier]

    def _matching_tables(self, candidates: set[str], identifier: Type) -> list[Producer]:
        return [table for table in self.tables.among(candidates) if self._matches_in(table, identifier)]

    def _may_be_looked_up_by(self, identifier: Type) -> set[str]:
        """The candidates, of which only those that the stored graph lacks have been made and tested."""
        if identifier not in self._keyed_candidates:
            candidates = self.tables.may_be_keyed_by(identifier)
            stored = self.tables.with_links(candidates)
            others = self._matching_tables(candidates - stored, identifier)
            if not all(table.keys for table in others) and self._is_some_key(identifier):
                # No key is then assumed in a table that declares none.
                others = [table for table in others if table.keys or table in self.tables.cleared]
            others += self._matching_tables(self._may_make(identifier), identifier)
            self._keyed_candidates[identifier] = stored | {table.iri for table in others}
        return self._keyed_candidates[identifier]

    def _tables_to_look_up(self, near: list[WayValue]) -> list[Producer]:
        """The tables that may be looked up by these values, in the order of the first identifier that each has."""
        identifiers = [value.type for value in near if self.is_identifier(value.type)]
        candidates = {table.iri for identifier in identifiers for table in self._keyed_by(identifier)}
        tables = self.tables.among(candidates)
        ordered = []
        for identifier in identifiers:
            ordered += [table for table in tables if self._matches_in(table, identifier)]
        return list(dict.fromkeys(ordered))

    def _matches_in(self, table: Producer, field: Type) -> list[WayValue]:
        """The table's fields that can equal one of this type."""
        if (table, field) not in self._matches:
            is_ruled_out = table.iri not in self._makers_tables and self.tables.lacks(table.iri, field)
            fields = [] if is_ruled_out else self.fields_of(self._maker.start(table))
            self._matches[table, field] = self._matching(fields, field)
        return self._matches[table, field]

    def _matching(self, values: Sequence[WayValue], field: Type) -> list[WayValue]:
        return [value for value in values if self._can_be_equal(value.type, field)]

    def _look_ups(
        self, near: list[WayValue], fresh: list[WayValue], others: Sequence[WayValue], table: Producer
    ) -> Iterator[WayStep]:
        for key in table.keys:
            far = [WayValue(self._maker.start(table), label) for label in key]
            if not any(self._matching(fresh, part.type) for part in far):
                continue
            choices = [self._matching(near, part.type) or self._nearest(near, others, part.type) for part in far]
            for arguments in product(*choices):
                is_new = any(value in fresh for value in arguments)
                if is_new and self._can_join_on(arguments, near) and not _is_made_further_on(arguments, near):
                    yield self._maker.step("look-up", table, arguments, far)

    def _nearest(self, near: list[WayValue], others: Sequence[WayValue], field: Type) -> list[WayValue]:
        """The `others` that are the first on their way to match the field. Those on the way to the near row win."""
        matching = self._matching(others, field)
        way = near[0].step.way
        matching = [value for value in matching if value.step in way] or matching
        givers = {value.step for value in matching}
        return [value for value in matching if givers.isdisjoint(value.step.before)]

    def _fan_outs(
        self, near: list[WayValue], others: Sequence[WayValue], table: Producer, anew: bool
    ) -> Iterator[WayStep]:
        for row in dict.fromkeys(value.step for value in near if value.is_stored):
            for key in row.producer.keys:
                arguments = [WayValue(row, label) for label in key]
                is_made_earlier = not anew and _shares_key_with_parent(row, key)
                if is_made_earlier or not {*near, *others}.issuperset(arguments):
                    continue
                for far in product(*(self._matches_in(table, value.type) for value in arguments)):
                    is_look_up = table.has_key_within(value.label for value in far if value.is_stored)
                    if not is_look_up and len(set(far)) == len(far) and self._can_join_on(arguments, near):
                        yield self._maker.step("fan-out", table, arguments, far)

    def _assumed(self, near: list[WayValue], table: Producer) -> Iterator[WayStep]:
        """The joins on identifiers that are no table's key. If these pair off one to one, it is one join on all."""
        pairs = []
        for value in near:
            if not self.is_identifier(value.type) or self._is_some_key(value.type):
                continue
            for far in self._matches_in(table, value.type):
                may_be_unique = not table.keys or not far.is_stored
                if may_be_unique and not fan_outs(far.step.way):
                    pairs.append((value, far))
        if not pairs:
            return
        near_side, far_side = zip(*pairs, strict=True)
        if _are_independent(near_side) and _are_independent(far_side):
            yield self._maker.step("assumed", table, near_side, far_side)
        else:
            for value, far in pairs:
                yield self._maker.step("assumed", table, [value], [far])

    def _equals_a_whole_key(self, identifier: Type) -> bool:
        for table in self.tables.among(self.tables.with_a_key(self.tables.may_be_keyed_by(identifier))):
            for key in table.keys:
                if len(key) == 1 and self._can_be_equal(table.outputs[key[0]], identifier):
                    return True
        return False

    def _can_join_on(self, arguments: Sequence[WayValue], near: list[WayValue]) -> bool:
        """A join takes each value once, and an identifier of the row that it starts from."""
        has_identifier = any(value in near and self.is_identifier(value.type) for value in arguments)
        return has_identifier and len(set(arguments)) == len(arguments)


def _is_joined_on(value: WayValue) -> bool:
    return value.label in value.step.joined_labels


def _is_made_further_on(arguments: Sequence[WayValue], near: list[WayValue]) -> bool:
    """Whether the rest of a key is in a row that was joined on the near part of it, and so has the whole key itself."""
    near_part = {value for value in arguments if value in near}
    rows = {value.step for value in arguments if value not in near}
    return any(row.is_row and near_part.issubset(row.arguments) for row in rows)


def _shares_key_with_parent(row: WayStep, key: tuple[str, ...]) -> bool:
    """Whether the row was looked up by this key with the key of an earlier row, whose fan-outs are then the same."""
    if row.kind != "look-up" or row.joined_labels != set(key):
        return False
    return is_whole_key(row.arguments)


def is_whole_key(values: Sequence[WayValue]) -> bool:
    """Whether the values are stored in one row, and hold a key of it."""
    row = values[0].step
    if not row.is_row or any(value.step is not row for value in values):
        return False
    return row.producer.has_key_within(value.label for value in values)


def _are_independent(values: Sequence[WayValue]) -> bool:
    """Whether no two of the values are the same, or are made from the same."""
    used: list[WayValue] = []
    for value in values:
        used += ingredients(value)
    return len(set(used)) == len(used)
