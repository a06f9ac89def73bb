"""Copies of a chain of nodes, side by side between a fork and a merge. Partitioning and replicating share this.

                      ┌-> a_1 -> b_1 -┐
a -> b      a_fork ---┤               ├-> b_merge
                      └-> a_2 -> b_2 -┘
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from flowkb.kb.errors import InputError
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Expression, Node, Param, Trait
from flowkb.rewrites.costs.sizes import SIZE
from flowkb.rewrites.editor.graph import Graph, only, passing, without
from flowkb.rewrites.editor.row_order import order_after, order_takers

#: The most copies of a node that partitioning or replicating makes.
MOST_COPIES = 256


class NodeChain(NamedTuple):
    """Nodes of which each gives its rows only to the first input of the next."""

    names: list[str]
    #: Whether the order of the rows of the last matters to what follows.
    is_ordered: bool


def chains(graph: Graph, names: Iterable[str], copies: int, task: str) -> list[NodeChain]:
    """The nodes that a user named, in chains that are as long as they can be. `task` is for a refusal's message."""
    chosen = set(map(graph.named, names))
    if not chosen:
        raise InputError("--nodes needs the name of a node.")
    if not 2 <= copies <= MOST_COPIES:
        raise InputError(f"--copies takes a number from 2 to {MOST_COPIES}, not {copies}.")

    found: list[list[str]] = []
    chain_of: dict[str, list[str]] = {}
    for name in graph.order():
        if name not in chosen:
            continue
        cause = _obstacle_to_copying(graph, name)
        if cause:
            raise graph.refusal(name, task, cause)
        feeder = graph.entering(name)[0].source
        if feeder in chain_of and graph.edges.count_out_of(feeder) == 1:
            chain = chain_of[feeder]
        else:
            chain = []
            found.append(chain)
        chain.append(name)
        chain_of[name] = chain
    takers = order_takers(graph)
    return [NodeChain(chain, is_ordered=bool(takers[chain[-1]])) for chain in found]


def order_to_restore(graph: Graph, chain: NodeChain, task: str) -> list[Param]:
    """The sort keys that put the copies' rows back in the chain's order, if that matters to what follows."""
    if not chain.is_ordered:
        return []
    last = chain.names[-1]
    keys = order_after(graph, last)
    if keys is None:
        cause = "its rows are sorted by attributes that it does not output, so a merge could not restore the order."
        raise graph.refusal(last, task, cause)
    if not keys:
        graph.changes.append(f"Nothing sorts the rows of {last}, so they may now come in another order.")
    return keys


def branch_out(
    graph: Graph, chain: list[str], copies: int, fork_params: Sequence[Param], merge_optype: str, merge_suffix: str
) -> Node:
    """Replace the chain by its copies. It returns the merge, which has no params yet."""
    first = graph.nodes[chain[0]]
    last = graph.nodes[chain[-1]]
    entry = graph.entering(first.name)[0]
    fork = passing(graph.new_name(f"{first.name}_fork"), "Splitter", entry.needed, fork_params, like=first)
    graph.insert(entry.source, first.name, fork)
    for name in chain:
        _share_other_inputs(graph, name)

    ends = []
    latest = last.name
    for number in range(1, copies + 1):
        latest = _copy_chain(graph, chain, number, fork.name, after=latest)
        ends.append(latest)

    merge = _merge_node(graph.new_name(f"{last.name}_{merge_suffix}"), merge_optype, last, ends)
    graph.put(merge, after=latest)
    graph.hand_over(last.name, merge.name)
    for name in chain:
        graph.remove(name)
    for end in ends:
        graph.link(end, merge.name)
    return merge


def _share_other_inputs(graph: Graph, name: str) -> None:
    """Each copy of a join gets its other inputs whole. So a feeder that tells its edges apart must keep just one."""
    for hop in graph.entering(name)[1:]:
        if graph.operation(hop.source) in conventions.ROUTING or len(graph.nodes[hop.source].outputs) > 1:
            splitter = passing(graph.new_name(f"{name}_shared"), "Splitter", hop.needed, like=graph.nodes[name])
            graph.insert(hop.source, name, splitter)


def _copy_chain(graph: Graph, chain: list[str], number: int, fork: str, after: str) -> str:
    """Add one copy, which the fork feeds, after that node in the flow's list. It returns the copy's last node."""
    feeder = fork
    for name in chain:
        entry, *other_hops = graph.entering(name)
        node = graph.fed_by(name, entry.source, feeder)
        copy = replace(
            node,
            name=graph.new_name(f"{name}_{number}"),
            resources=without(node.resources, SIZE),
            properties=(*node.properties, conventions.setting(conventions.COPY_OF, name)),
        )
        graph.put(copy, after=after)
        graph.link(feeder, copy.name)
        for hop in other_hops:
            graph.link(hop.source, copy.name)
        feeder = after = copy.name
    return feeder


def _merge_node(name: str, optype: str, last: Node, ends: list[str]) -> Node:
    """A node with an input schema for each copy's end. It takes over the unique keys of the chain's last."""
    merge = passing(name, optype, last.outputs[0].attributes, like=last)
    inputs = []
    origins = []
    for card, end in enumerate(ends, 1):
        inputs.append(replace(merge.inputs[0], card=str(card)))
        origins.append(Trait(conventions.CARD_ORIGIN, Expression("", str(card), "=", "", end)))
    return replace(merge, inputs=tuple(inputs), properties=(*origins, *only(last.properties, conventions.UNIQUE_KEY)))


def _obstacle_to_copying(graph: Graph, name: str) -> str | None:
    node = graph.nodes[name]
    entering = graph.entering(name)
    if not node.is_operator or not entering or graph.is_sink(name):
        return "it is a source, a sink or a store. Name the operators that work on its rows."
    if graph.operation(name) in conventions.ROUTING or graph.is_connector(name) or len(node.outputs) > 1:
        return "it only routes rows."
    if graph.operation(name) == conventions.ENGINE_SPECIFIC:
        return f"it is specific to {node.engine}."
    if not all(hop.carries for hop in entering):
        return "an edge into it is disabled, or carries no rows."
    return None
