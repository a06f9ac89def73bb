"""Telling from the catalogue's index, with no search, that a plain goal cannot do without a join by keys."""

from flowkb.planner.knowledge import Knowledge
from flowkb.planner.request import Request
from flowkb.planner.ways.derivations import Deriver
from flowkb.planner.ways.model import StepMaker
from flowkb.planner.ways.tables import Tables


def needs_a_keyed_join(knowledge: Knowledge, request: Request) -> bool:
    """Whether every plan is sure to have a join, and a source with a key. If this is false, they all still may."""
    if len(request.goal) < 2:
        return False
    deriver = Deriver(knowledge, request, StepMaker())
    if deriver.clearing_pes_for(request.goal):
        return False
    tables = Tables(knowledge, deriver)
    givers = [tables.behind(wanted) for wanted in request.goal]
    for candidates in givers:
        # A generator adds its fields to a row with no join.
        if not candidates or any(table.use.pe.is_generator for table in candidates):
            return False
    if set.intersection(*map(set, givers)):
        # One table may give the whole goal.
        return False
    return any(all(table.keys for table in candidates) for candidates in givers)
