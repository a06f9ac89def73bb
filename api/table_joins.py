"""The user's tables, and the joins that a question can make between them, as values or as a picture."""

from collections import Counter
from dataclasses import dataclass

from flowkb.api.entries import Entry, entry_of
from flowkb.api.store import Store, current_snapshot
from flowkb.kb.errors import InputError
from flowkb.kb.sources.source import BUILT_IN
from flowkb.kb.store.snapshot import Snapshot
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.request import Request
from flowkb.planner.ways.derivations import Deriver
from flowkb.planner.ways.key_graph import KeyGraph
from flowkb.planner.ways.model import StepMaker, WayStep, WayValue
from flowkb.planner.ways.tables import Tables
from flowkb.reasoner.subsumption import Subsumption

#: A picture with more tables than this cannot be read.
_MOST_DRAWN = 25
#: The same for the tables on one side of another, which stand in a column.
_MOST_ON_A_SIDE = 10


@dataclass(frozen=True)
class TableJoin:
    """A look-up: each row of the `near` table has at most one in the `far` table. Both are given by IRI."""

    near: str
    far: str
    #: The fields that are equal, in pairs. One that a PE makes is written as a call, such as `tower_of(cell)`.
    on: tuple[tuple[str, str], ...]
    #: Whether no key says that the far table has only one such row.
    is_assumed: bool


def list_tables(store: Store) -> list[Entry]:
    """The sources that the user's files describe, by name. Tools and obsolete sources are left out."""
    snapshot = current_snapshot(store)
    return [entry_of(snapshot, iri) for iri in _own_tables(snapshot)]


def table_joins(store: Store, table: str | None = None) -> list[TableJoin]:
    """The joins between the user's tables; or with a `table`, those from it and then those to it."""
    snapshot = current_snapshot(store)
    return _joins(snapshot, _read_table(snapshot, table))


def draw_joins(store: Store, table: str | None = None) -> str:
    """An SVG picture of the user's tables and their joins, or of one table and its neighbours.

    It has the 25 tables with the most joins, or ten neighbours on each side, and says how many it leaves out.
    """
    from flowkb.kb.drawing.join_diagram import Link, join_diagram

    snapshot = current_snapshot(store)
    centre = _read_table(snapshot, table)
    joins = _joins(snapshot, centre)
    if centre:
        looked_up = [join.far for join in joins if join.far != centre]
        looking = [join.near for join in joins if join.near != centre]
        tables = [centre, *looked_up, *looking]
        drawn = [centre]
        for side in (looked_up, looking):
            drawn += _best_joined(side, joins, _MOST_ON_A_SIDE)
    else:
        tables = _own_tables(snapshot)
        drawn = _best_joined(tables, joins, _MOST_DRAWN)

    titles = {iri: snapshot.names.title(iri) for iri in drawn}
    links = []
    for join in joins:
        if join.near in titles and join.far in titles:
            links.append(Link(join.near, join.far, [near for near, _ in join.on], join.is_assumed))
    return join_diagram(titles, links, centre, left_out=len(set(tables)) - len(titles))


def _own_tables(snapshot: Snapshot) -> list[str]:
    catalogue = snapshot.catalogue
    tables = []
    for iri in catalogue.source_pes:
        pe = catalogue.pes[iri]
        if not (pe.tool or pe.deprecated or catalogue.terms[iri].source.startswith(BUILT_IN)):
            tables.append(iri)
    return sorted(tables, key=lambda iri: snapshot.names.short(iri).casefold())


def _read_table(snapshot: Snapshot, name: str | None) -> str | None:
    if name is None:
        return None
    iri = snapshot.names.resolve(name, "pe")
    if iri not in _own_tables(snapshot):
        raise InputError(f"{snapshot.names.short(iri)} is not one of the tables that your files describe.")
    return iri


def _joins(snapshot: Snapshot, centre: str | None) -> list[TableJoin]:
    """The look-ups that the planner's graph of keys has: all, or those that start or end at the centre."""
    knowledge = Knowledge(snapshot.catalogue, snapshot.names, Subsumption(snapshot.catalogue))
    maker = StepMaker()
    deriver = Deriver(knowledge, Request(goal=()), maker)
    tables = Tables(knowledge, deriver)
    graph = KeyGraph(tables, deriver, maker, knowledge.subsumption)
    own_tables = _own_tables(snapshot)
    own_iris = set(own_tables)

    joins: dict[TableJoin, None] = {}
    for iri in sorted(own_tables, key=lambda iri: iri != centre):
        far_tables = tables.named(centre) if centre and iri != centre else None
        for table in tables.named(iri):
            for step in graph.look_ups(graph.fields_of(maker.start(table)), among=far_tables):
                join = _as_join(iri, step)
                if join.far in own_iris and not _finds_the_same_row(join):
                    joins[join] = None
    return list(joins)


def _as_join(near: str, step: WayStep) -> TableJoin:
    pairs = zip(map(_field_text, step.arguments), map(_field_text, step.far), strict=True)
    return TableJoin(near, step.producer.iri, tuple(pairs), is_assumed=step.kind == "assumed")


def _field_text(value: WayValue) -> str:
    if value.is_stored:
        return value.label
    return f"{value.step.producer.name}({', '.join(map(_field_text, value.step.arguments))})"


def _finds_the_same_row(join: TableJoin) -> bool:
    return join.near == join.far and all(near == far for near, far in join.on)


def _best_joined(tables: list[str], joins: list[TableJoin], most: int) -> list[str]:
    """So many of the tables, each once: those with the most joins."""
    join_counts: Counter[str] = Counter()
    for join in joins:
        join_counts.update((join.near, join.far))
    return sorted(dict.fromkeys(tables), key=lambda iri: -join_counts[iri])[:most]
