"""Reasoning about the flows in a graph."""

from collections.abc import Sequence

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.xlm.structure import Structure
from flowkb.kb.xlm.to_rdf import FlowGraph
from flowkb.reasoner.closure import Closure
from flowkb.reasoner.flows.meaning import flow_meaning, subflow_facts
from flowkb.reasoner.rule import packaged_rules

#: The most xlm:reaches triples that are stored. They grow with the square of a flow's length.
MOST_PATHS = 100_000


def infer_about_flows(closure: Closure, flows: Sequence[FlowGraph], dictionary: Dictionary) -> bool:
    """Add what follows from the flows, and say whether that includes xlm:reaches and xlm:precedes."""
    closure.add(b"".join(flow_meaning(each, dictionary) for each in flows))
    return infer_structure(closure, flows, dictionary)


def infer_structure(closure: Closure, flows: Sequence[FlowGraph], dictionary: Dictionary) -> bool:
    """The same, in a graph that has the flows' meaning already."""
    closure.add(b"".join(subflow_facts(each, dictionary) for each in flows))
    closure.run(packaged_rules("flows"))
    if sum(_paths(each.structure) for each in flows) > MOST_PATHS:
        return False
    closure.run(packaged_rules("reachability"))
    return True


def _paths(structure: Structure) -> int:
    """How many pairs of nodes a path joins, counted no further than the budget."""
    before: dict[int, int] = {}
    total = 0
    for node in structure.order:
        before[node] = 0
        for link in structure.feeders(node):
            before[node] |= before.get(link.source, 0) | 1 << link.source
        total += before[node].bit_count()
        if total > MOST_PATHS:
            break
    return total
