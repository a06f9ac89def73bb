"""The tables that a question can use, found through the catalogue's index, and made only when they are touched.

A table is known by its PE's IRI until then. A set of *candidates* is such IRIs: it has every table that fits, and
perhaps others, so the caller tests those that it goes on with.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from flowkb.kb.catalogue.model import Parameter, anchors
from flowkb.kb.catalogue.output_index import at_or_below, possible_givers
from flowkb.kb.catalogue.types import Type
from flowkb.planner.clock import tick
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.request import HAVE
from flowkb.planner.ways.derivations import Deriver
from flowkb.planner.ways.model import Producer

#: For a table, each that can be joined to it, and whether that is a fan-out.
JoinsInto = Mapping[str, Sequence[tuple[str, bool]]]


class Tables:
    """In their order: the fields of --have, the sources, and the results of the clearing PEs that are given."""

    def __init__(self, knowledge: Knowledge, deriver: Deriver, cleared: Sequence[Producer] = ()) -> None:
        self.cleared = cleared
        self._catalogue = knowledge.catalogue
        self._index = knowledge.catalogue.outputs
        self._subsumption = knowledge.subsumption
        self._deriver = deriver
        self._places = {iri: place for place, iri in enumerate((HAVE, *knowledge.catalogue.source_pes))}
        #: The index knows nothing of these, so they are candidates for anything.
        self._unindexed = {HAVE, *self._index.unindexed, *(table.iri for table in cleared)}
        self._widely_keyed = set(self._index.widely_keyed)
        self._behind: dict[Parameter, list[Producer]] = {}
        self._usable: dict[str, bool] = {}
        self._starts: dict[tuple[str, bool], list[str]] = {}
        self._related: dict[Type, set[str]] = {}

    @property
    def has_wide_keys(self) -> bool:
        """Whether some table may have a key of several fields."""
        return bool(self._widely_keyed or self.cleared)

    def named(self, iri: str) -> list[Producer]:
        """The tables of one PE, which has several if it has several ports, and none if the request rules it out."""
        return self.among([iri])

    def among(self, candidates: Iterable[str]) -> list[Producer]:
        """The tables that have these IRIs, in order."""
        wanted = set(candidates)
        tables = []
        for iri in self.in_order(wanted):
            tick()
            if iri in self._places:
                tables += self._deriver.tables_of(iri)
        return tables + [table for table in self.cleared if table.iri in wanted]

    def in_order(self, candidates: Iterable[str]) -> list[str]:
        last = len(self._places)
        return sorted(candidates, key=lambda iri: (self._places.get(iri, last), iri))

    def may_give(self, wanted: Parameter) -> set[str]:
        """The candidates for storing a field that meets the parameter."""
        return possible_givers(self._catalogue, wanted) | self._unindexed

    def giving(self, wanted: Parameter) -> list[Producer]:
        """The tables that store a field which meets the parameter."""
        return [table for table in self.among(self.may_give(wanted)) if self._gives(table, wanted)]

    def behind(self, wanted: Parameter) -> list[Producer]:
        """The tables that store the type, or something that it can be made from."""
        if wanted not in self._behind:
            needs = [wanted]
            for function in self._deriver.functions_for([wanted]):
                needs += function.use.pe.inputs
            givers = {table for need in needs for table in self.giving(need)}
            in_order = self.among(table.iri for table in givers)
            self._behind[wanted] = [table for table in in_order if table in givers]
        return self._behind[wanted]

    def may_match(self, field: Type) -> set[str]:
        """The candidates for storing a field that can equal this one."""
        if not field:
            return {*self._places, *self._unindexed}
        candidates = set(self._unindexed)
        for name in self._related_names(field):
            candidates.update(self._index.givers.get(name, ()))
        return candidates

    def may_be_keyed_by(self, identifier: Type) -> set[str]:
        """Those of the candidates for matching the identifier that may do more than refer to it."""
        candidates = set(self._unindexed)
        for name in self._related_names(identifier):
            candidates.update(self._index.holders.get(name, ()))
        return candidates

    def with_a_key(self, candidates: Iterable[str]) -> set[str]:
        """Those of the candidates that may have a key."""
        found = {table.iri for table in self.cleared}
        for iri in candidates:
            if iri in self._places and iri != HAVE and any(port.keys for port in self._catalogue.pes[iri].ports):
                found.add(iri)
        return found

    def may_have_in_a_wide_key(self, field: Type) -> set[str]:
        """The candidates for having a key of several fields, one of which can equal this."""
        candidates = {table.iri for table in self.cleared}
        if not self._widely_keyed:
            return candidates
        holders = self.may_be_keyed_by(field) if field else self._places.keys()
        return candidates | (self._widely_keyed & holders)

    def identifiers_of(self, iri: str) -> list[Type] | None:
        """The types of a table's identifiers, or None if the stored graph of keys lacks the table."""
        links = self._index.links.get(iri)
        return None if links is None else [(name,) for name in (*links.keys, *links.references)]

    def lacks(self, iri: str, field: Type) -> bool:
        """Whether the stored graph shows that no field of the table can equal this one, which is an identifier."""
        links = self._index.links.get(iri)
        if links is None or not self._subsumption.identifiers(field):
            return False
        names = self._related_names(field)
        return names.isdisjoint(links.keys) and names.isdisjoint(links.references)

    def with_links(self, candidates: Iterable[str]) -> set[str]:
        """Those of the candidates that are in the stored graph of keys."""
        return {iri for iri in candidates if iri in self._index.links}

    def without_links(self) -> set[str]:
        """The candidates for having joins that the stored graph of keys lacks."""
        return self._unindexed | (self._places.keys() - self._index.links.keys())

    def distances_to(self, targets: Iterable[str], further_joins: JoinsInto) -> dict[str, int]:
        """For each table that leads to a target, the fewest fan-outs that this takes.

        It searches the stored graph backwards: all the tables that look-ups lead from, and then one fan-out further.
        """
        distances: dict[str, int] = {}
        crossed: set[tuple[str, bool]] = set()
        pending = list(targets)
        distance = 0
        while pending:
            further: list[str] = []
            while pending:
                far = pending.pop()
                if far in distances or not self._is_usable(far):
                    continue
                tick()
                distances[far] = distance
                if links := self._index.links.get(far):
                    pending += self._starts_of_joins(links.keys, False, crossed)
                    further += self._starts_of_joins(links.references, True, crossed)
                for near, is_fan_out in further_joins.get(far, ()):
                    (further if is_fan_out else pending).append(near)
            pending = further
            distance += 1
        return distances

    def _is_usable(self, iri: str) -> bool:
        if iri not in self._usable:
            self._usable[iri] = iri in self._unindexed or (iri in self._places and self._deriver.allows(iri))
        return self._usable[iri]

    def _starts_of_joins(self, names: Iterable[str], is_fan_out: bool, crossed: set[tuple[str, bool]]) -> list[str]:
        """The tables from which such a join leads to a field of one of these types. A type is `crossed` only once."""
        starts = []
        for name in names:
            join = (name, is_fan_out)
            if join not in crossed:
                crossed.add(join)
                if join not in self._starts:
                    self._starts[join] = list(self._stored_starts(name, is_fan_out))
                starts += self._starts[join]
        return starts

    def _stored_starts(self, name: str, is_fan_out: bool) -> Iterator[str]:
        links = self._index.links
        for related in self._related_names((name,)):
            for near in self._index.givers.get(related, ()):
                if near in links and links[near].can_start(related, is_fan_out):
                    yield near

    def _related_names(self, field: Type) -> set[str]:
        """The named types above the field, below one of its members, or below a joinable type that it has."""
        if field not in self._related:
            above = self._subsumption.ancestry(field).names
            tops = list(above & self._catalogue.joinable)
            for member in field:
                tops += anchors(Parameter("", ((member,),)))
            self._related[field] = at_or_below(self._index, tops) | above
        return self._related[field]

    def _gives(self, table: Producer, wanted: Parameter) -> bool:
        return any(self._subsumption.meets(output, wanted, {}) for output in table.outputs.values())
