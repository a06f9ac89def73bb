"""The tables that a total, or a list of rows, can start from.

That is the finest table among those that its subjects name: the one from which look-ups alone reach all the others.
Where several are left, each is another question.
"""

from collections.abc import Sequence
from enum import IntEnum

from flowkb.planner.questions.model import Subject
from flowkb.planner.ways.key_graph import is_whole_key
from flowkb.planner.ways.model import Producer, WayStep, ingredients, steps_of
from flowkb.planner.ways.way_search import MOST_FAN_OUTS, WaySearch

#: Trying so many tables one by one is quicker than a search of the whole graph for those that can be homes.
_FEW_TABLES = 12


class _Claim(IntEnum):
    """How plainly some subjects name a table."""

    NONE = 0
    #: It has one of them only as a reference to another table's key.
    REFERENCE = 1
    KEY = 2
    VALUE = 3


def homes_of_values(search: WaySearch, subjects: Sequence[Subject]) -> list[Producer]:
    """The tables that a total of these subjects can start from."""
    return _most_plainly_named(search, subjects, most_fan_outs=0)


def homes_of_counted_rows(search: WaySearch, subjects: Sequence[Subject]) -> list[Producer]:
    """The tables whose rows `count(*)` may mean, in a question that names these subjects.

    `customer_id,count(*)` names the customers no more than their orders, so a key settles nothing here.
    """
    if claims := _claims(search, subjects, most_fan_outs=0):
        return [table for table, claim in claims.items() if claim == _Claim.VALUE] or list(claims)
    # None is finer than the others. A table that links them is as likely to be meant as any of them.
    candidates = search.tables.among(search.may_reach(subjects, 0))
    links = [table for table in candidates if all(search.ways(table, subject, 0) for subject in subjects)]
    return [*links, *_claims(search, subjects, MOST_FAN_OUTS)]


def homes_of_rows(search: WaySearch, subjects: Sequence[Subject]) -> list[Producer]:
    """The tables that a goal with no totals can start from. Of those that give the same rows, the first goal's."""
    for most_fan_outs in range(MOST_FAN_OUTS + 1):
        by_fields: dict[frozenset[tuple[Producer, str]], list[Producer]] = {}
        for table in _most_plainly_named(search, subjects, most_fan_outs):
            by_fields.setdefault(_fields_taken(search, table, subjects), []).append(table)
        homes = []
        for tables in by_fields.values():
            finer = _finer_among(search, tables, subjects) if most_fan_outs == 0 else []
            homes += finer or tables[:1]
        if homes:
            return homes
    return []


def _finer_among(search: WaySearch, tables: list[Producer], subjects: Sequence[Subject]) -> list[Producer]:
    """Of tables that look each other up, those of which several rows may share a row of another.

    Employees may share a department, and departments a manager, so each of the two gives other rows.
    """
    finer = []
    for table in tables:
        passed: set[WayStep] = set()
        for subject in subjects:
            passed |= steps_of(way.value for way in search.ways(table, subject, 0))
        if any(row.producer is not table and row.producer in tables and _may_be_shared(row) for row in passed):
            finer.append(table)
    return finer


def _may_be_shared(row: WayStep) -> bool:
    """Whether several of the starting rows may lead to this one."""
    return any(step.kind == "look-up" and not is_whole_key(step.arguments) for step in row.way)


def _most_plainly_named(search: WaySearch, subjects: Sequence[Subject], most_fan_outs: int) -> list[Producer]:
    """The tables that reach all the subjects and have one as a key or a value, or else those that refer to one."""
    # Hundreds of tables may refer to one key, so they are tried only if they must be.
    claims = _claims(search, subjects, most_fan_outs, least=_Claim.KEY)
    tables = [table for table, claim in claims.items() if claim >= _Claim.KEY]
    return tables or list(_claims(search, subjects, most_fan_outs))


def _claims(
    search: WaySearch, subjects: Sequence[Subject], most_fan_outs: int, least: _Claim = _Claim.REFERENCE
) -> dict[Producer, _Claim]:
    """The tables that reach all the subjects with so many fan-outs each, in the order in which they are named.

    It leaves out those that cannot have the `least` claim.
    """
    named: list[Producer] = []
    strong_enough: set[Producer] = set()
    for subject in subjects:
        tables = search.tables_named_by(subject)
        named += tables
        strong_enough.update(table for table in tables if _claim_if_named(search, table, subject) >= least)
    named = [table for table in named if table in strong_enough]
    if len(named) > _FEW_TABLES:
        reaching = search.may_reach(subjects, most_fan_outs)
        named = [table for table in named if table.iri in reaching]
    claims = {}
    for table in dict.fromkeys(named):
        if all(search.ways(table, subject, most_fan_outs) for subject in subjects):
            claims[table] = max(_claim(search, table, subject, most_fan_outs) for subject in subjects)
    return {table: claim for table, claim in claims.items() if claim}


def _claim(search: WaySearch, table: Producer, subject: Subject, most_fan_outs: int) -> _Claim:
    start = search.maker.start(table)
    if not any(start in way.named_rows for way in search.ways(table, subject, most_fan_outs)):
        return _Claim.NONE
    return _claim_if_named(search, table, subject)


def _claim_if_named(search: WaySearch, table: Producer, subject: Subject) -> _Claim:
    first_role = subject.roles[0] if subject.roles else None
    if first_role and (first_role.source or first_role.outputs):
        return _Claim.VALUE
    owners = search.graph.owners(first_role.type if first_role else subject.type)
    if not owners:
        return _Claim.VALUE
    return _Claim.KEY if table in owners else _Claim.REFERENCE


def _fields_taken(search: WaySearch, table: Producer, subjects: Sequence[Subject]) -> frozenset[tuple[Producer, str]]:
    """The stored fields that the subjects are made from. An identifier is the same on both sides of a join."""
    fields = set()
    for subject in subjects:
        for way in search.ways(table, subject):
            for value in ingredients(way.value):
                if len(subjects) == 1 or not search.graph.is_identifier(value.type):
                    fields.add((value.step.producer, value.label))
    if not fields:
        return frozenset([(table, "")])
    return frozenset(fields)
