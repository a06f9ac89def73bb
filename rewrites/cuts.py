"""Where a flow is cut, and which nodes then stay together. `split` makes the flows.

A *cut* is an edge whose two ends go to different flows, and a *group* is the nodes of one of those flows.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from flowkb.kb.dictionary.model import AGNOSTIC
from flowkb.kb.errors import InputError, listing
from flowkb.kb.xlm.model import Edge
from flowkb.rewrites.editor.graph import DataLocation, Graph
from flowkb.rewrites.editor.row_order import order_after, order_takers

if TYPE_CHECKING:
    import networkx

#: The names of an edge's source and target.
EdgeEnds: TypeAlias = tuple[str, str]

#: What a user may write between the two.
_SEPARATORS = (":", "->", ">")


def named_edges(graph: Graph, texts: Sequence[str]) -> set[EdgeEnds]:
    """The edges that a user wrote as `from:to`. A name may hold a colon, and two may differ only in letter case."""
    edges = list(dict.fromkeys((edge.source, edge.target) for edge in graph.edges))
    by_spelling: dict[str, list[EdgeEnds]] = defaultdict(list)
    for ends in edges:
        for spelling in _spellings(ends):
            by_spelling[spelling.casefold()].append(ends)

    found = set()
    for text in texts:
        loose = by_spelling[text.casefold()]
        matches = [ends for ends in loose if text in _spellings(ends)] or loose
        if not matches:
            known = listing(map(":".join, edges)) or "none"
            raise InputError(f"the flow has no edge {text!r}. It has {known}.", graph.original.file)
        if len(matches) > 1:
            meant = listing(map("->".join, matches), "or")
            raise InputError(f"{text!r} could be several edges. Write {meant}.", graph.original.file)
        found.add(matches[0])
    return found


def _spellings(ends: EdgeEnds) -> list[str]:
    return [separator.join(ends) for separator in _SEPARATORS]


def engine_borders(graph: Graph) -> set[EdgeEnds]:
    """The edges on which the engine changes.

    A connector goes with what follows it, and a node with no engine with what comes before it.
    """
    order = graph.order()
    engines: dict[str, str] = {}
    for name in reversed(order):
        if graph.operation(name) == "Connector":
            consumers = graph.consumers(name)
            engines[name] = engines[consumers[0]] if consumers else AGNOSTIC
        else:
            engines[name] = graph.engine(name)
    for name in order:
        entering = graph.entering(name)
        if engines[name] == AGNOSTIC and entering:
            engines[name] = engines[entering[0].source]

    borders = set()
    for edge in graph.edges:
        at_ends = {engines[edge.source], engines[edge.target]}
        if edge.is_enabled and len(at_ends - {AGNOSTIC}) == 2:
            borders.add((edge.source, edge.target))
    return borders


def groups_between(graph: Graph, cuts: set[EdgeEnds]) -> list[set[str]]:
    """The nodes that stay joined, in an order to run in.

    If rows would leave a group and come back, more edges are cut: nodes are parted by how many cuts lie before them.
    """
    import networkx

    order = graph.order()
    edges = {(edge.source, edge.target) for edge in graph.edges}
    groups, feeding = _grouped(order, edges, cuts)
    if not networkx.is_directed_acyclic_graph(feeding):
        depths = _cuts_before(graph, order, cuts)
        between_depths = {(source, target) for source, target in edges if depths[source] != depths[target]}
        groups, feeding = _grouped(order, edges, between_depths)

    in_order = [
        groups[number] for number in networkx.lexicographical_topological_sort(feeding) if feeding.degree(number)
    ]
    # A branch that no cut touches needs no flow of its own.
    for number in networkx.isolates(feeding):
        in_order[-1] |= groups[number]
    return in_order


def group_numbers(groups: Sequence[set[str]]) -> dict[str, int]:
    """The place of each node's group."""
    numbers: dict[str, int] = {}
    for number, group in enumerate(groups):
        numbers.update(dict.fromkeys(group, number))
    return numbers


def _grouped(
    order: list[str], edges: set[EdgeEnds], cuts: set[EdgeEnds]
) -> "tuple[list[set[str]], networkx.DiGraph[int]]":
    """The groups in the order of their first nodes, and a graph of which feeds which, by their places."""
    import networkx

    joined: networkx.Graph[str] = networkx.Graph()
    joined.add_nodes_from(order)
    joined.add_edges_from(edges - cuts)
    rank = {name: place for place, name in enumerate(order)}
    groups = sorted(networkx.connected_components(joined), key=lambda group: min(rank[name] for name in group))

    numbers = group_numbers(groups)
    feeding: networkx.DiGraph[int] = networkx.DiGraph()
    feeding.add_nodes_from(range(len(groups)))
    feeding.add_edges_from((numbers[source], numbers[target]) for source, target in cuts)
    return groups, feeding


def _cuts_before(graph: Graph, order: list[str], cuts: set[EdgeEnds]) -> dict[str, int]:
    """For each node, the most cuts on any path to it."""
    depths = dict.fromkeys(order, 0)
    for name in order:
        for feeder in graph.feeders(name):
            depth = depths[feeder] + 1 if (feeder, name) in cuts else depths[feeder]
            depths[name] = max(depths[name], depth)
    return depths


def check_stores(graph: Graph, group_of: Mapping[str, int]) -> None:
    """Refuse to write a file or a table before a later flow reads it. One flow reads all before it publishes any."""
    readers: dict[DataLocation, list[str]] = defaultdict(list)
    for name in graph.nodes:
        store = graph.store(name)
        if store and not graph.is_sink(name):
            readers[store].append(name)
    for writer in graph.nodes:
        store = graph.store(writer)
        if not store or not graph.is_sink(writer):
            continue
        for reader in readers[store]:
            if group_of[writer] < group_of[reader]:
                cause = f"{writer} would replace {store.name} before {reader} has read it."
                raise InputError(f"the flow cannot be cut there: {cause}", graph.original.file)


def check_cuts(graph: Graph, cuts: Sequence[Edge]) -> None:
    """Refuse to cut an edge that a file cannot stand for."""
    takers = order_takers(graph)
    idle = graph.idle()
    gated = _gates_and_what_follows(graph)
    for edge in cuts:
        hop = graph.hop(edge)
        untyped = [needed.name for needed in hop.needed if graph.dictionary.data_type(needed.type) in (None, "any")]
        if not hop.carries or edge.source in idle:
            cause = "it carries no rows."
        elif edge.source in gated:
            cause = "what follows it would no longer wait for a connector."
        elif untyped:
            cause = f"{listing(untyped)} has no data type to be stored as."
        elif "TopK" in takers[edge.source] and order_after(graph, edge.source) != []:
            cause = "a later node takes the first rows, and a file would not record their order."
        else:
            continue
        raise InputError(f"the edge {edge.source}:{edge.target} cannot be cut: {cause}", graph.original.file, edge.line)


def _gates_and_what_follows(graph: Graph) -> set[str]:
    import networkx

    gates = [name for name in graph.nodes if graph.is_gate(name)]
    reached: set[str] = set()
    for layer in networkx.bfs_layers(graph.enabled_digraph(), gates):
        reached.update(layer)
    return reached
