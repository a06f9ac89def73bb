"""The PEs that a goal could depend on, by the index of who gives what that is made at registration.

From many sources nearly all of a catalogue is reachable, though little of it bears on one goal. Chaining forward then
tries only the goal's *suppliers*. The other PEs give nothing that a supplier waits for, so the task is just the same.
"""

from flowkb.kb.catalogue.model import Catalogue, anchors
from flowkb.kb.catalogue.output_index import at_or_below
from flowkb.kb.vocabulary import IDENTIFIER
from flowkb.planner.clock import tick
from flowkb.planner.request import Request

#: From no more sources than this, chaining forward is likely to visit fewer PEs than chaining back.
_FEW_SOURCES = 60


def possible_suppliers(catalogue: Catalogue, request: Request) -> set[str] | None:
    """The IRIs of the PEs that may lead to the goal, the sink or a join. None if all are to be tried."""
    # The key of a look-up may be of any type.
    if len(catalogue.source_pes) <= _FEW_SOURCES or request.looks_up:
        return None
    index = catalogue.outputs
    suppliers: set[str] = set()
    wanted = {IDENTIFIER}
    for parameter in request.goal:
        wanted.update(anchors(parameter))
    found = list(index.unindexed)
    if request.sink:
        found.append(request.sink)

    seen: set[str] = set()
    while found or wanted:
        for iri in found:
            if iri not in suppliers:
                tick()
                suppliers.add(iri)
                for parameter in catalogue.pes[iri].inputs:
                    wanted.update(anchors(parameter))
        if "" in wanted:
            # Some input takes any field.
            return None
        found = []
        for name in at_or_below(index, wanted - seen):
            found += index.givers.get(name, ())
        seen |= wanted
        wanted = set()
    return suppliers
