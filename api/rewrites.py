"""Rewrites of a flow. Each gives a new flow with the same rows, whose `notes` say what changed and why.

All go the same way: validate the flow, open it as a graph that can be edited, let a module of `rewrites/` change the
graph in place, and make a flow of it again. The flow that was given stays as it was.
"""

import os
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from flowkb.api.arguments import File, NameList, as_list
from flowkb.api.flows.reader import read_flow
from flowkb.api.flows.validity import require_valid
from flowkb.api.store import Store, current_snapshot
from flowkb.kb.catalogue.values import with_values
from flowkb.kb.errors import InputError
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.passwords import hide_passwords
from flowkb.kb.xlm.paths import move_flow
from flowkb.rewrites.composition import compose_flows
from flowkb.rewrites.editor.graph import Graph
from flowkb.rewrites.engine_removal import strip_flow
from flowkb.rewrites.partition import partition_nodes
from flowkb.rewrites.placement import offered_sites, place_flow
from flowkb.rewrites.pushdown import push_steps_down
from flowkb.rewrites.recorded_sizes import record_counts
from flowkb.rewrites.replicas import replicate_nodes
from flowkb.rewrites.split import split_flow

if TYPE_CHECKING:
    from flowkb.api.programs import Run


@dataclass(frozen=True)
class NodeEstimate:
    """Where a node is placed, and what it is expected to give and take."""

    node: str
    engine: str
    implementation: str
    rows: float
    #: The first node on an engine has the time that this takes to start, and a connector that of moving its rows.
    seconds: float


@dataclass(frozen=True)
class Placement:
    """A flow on its engines, with the estimates. It is true if every requirement is met, and has a flow either way."""

    flow: Flow
    nodes: tuple[NodeEstimate, ...]
    seconds: float
    unmet: tuple[str, ...]

    def __bool__(self) -> bool:
        return not self.unmet


def place(
    store: Store, flow: Flow | File, *, engines: NameList = None, pins: Mapping[str, str] | None = None
) -> Placement:
    """Give each node that has none an engine and an implementation, at the least estimated time in all.

    It chooses among `engines`: by default duckdb, spark, and each PostgreSQL database that the flow has a table in.
    `pins` maps a node to its engine. It looks at the size of local files, and connects to nothing.
    """
    from flowkb.engines.registry import DEFAULT

    graph = _graph(store, flow)
    candidates = _names(engines) or (DEFAULT, conventions.IN_DATABASE, "spark")
    sites = offered_sites(graph, candidates, _postgres_connections(graph))
    placed = place_flow(graph, sites, pins or {}, _rows_in_source_files(graph), DEFAULT)

    nodes = []
    for name, estimate in placed.estimates.items():
        implementation = graph.nodes[name].implementation
        nodes.append(NodeEstimate(name, graph.engine(name), implementation, estimate.rows, estimate.seconds))
    seconds = sum(node.seconds for node in nodes)
    return Placement(graph.flow(), tuple(nodes), seconds, tuple(placed.unmet))


def strip_engines(store: Store, flow: Flow | File) -> Flow:
    """The flow with no engines, implementations, estimates or connectors between engines. This undoes `place`."""
    graph = _graph(store, flow)
    strip_flow(graph)
    return _rewritten_flow(graph, if_unchanged="No node of the flow is placed on an engine.")


def push_down(store: Store, flow: Flow | File) -> Flow:
    """Test conditions and drop attributes early, and run costly PEs late, wherever the rows stay the same."""
    graph = _graph(store, flow)
    push_steps_down(graph, _rows_in_source_files(graph))
    return _rewritten_flow(graph, if_unchanged="No filter, attribute or PE can move to a better place.")


def partition(
    store: Store,
    flow: Flow | File,
    nodes: NameList,
    *,
    copies: int,
    by: str | None = None,
    key: NameList = None,
    bounds: Iterable[object] = (),
) -> Flow:
    """Put copies of the nodes between a fork and a merge, `by` round_robin, hash or range of the `key`.

    By default an aggregation goes by the hash of its own key, and anything else by round robin.
    Each of the `bounds` is the value at which the next range starts.
    """
    graph = _graph(store, flow)
    bound_texts = _names(bounds) if isinstance(bounds, str) else [str(bound) for bound in bounds]
    partition_nodes(graph, _names(nodes, known=graph.nodes), copies, by, _names(key), bound_texts)
    return graph.flow()


def replicate(store: Store, flow: Flow | File, nodes: NameList, *, copies: int) -> Flow:
    """Give the same rows to copies of the nodes, and keep those of theirs on which a majority agrees."""
    graph = _graph(store, flow)
    replicate_nodes(graph, _names(nodes, known=graph.nodes), copies)
    return graph.flow()


def split(store: Store, flow: Flow | File, *, at: NameList = None, folder: File | None = None) -> list[Flow]:
    """Cut the flow at edges, each written `from:to`, or else where its engine changes. They are to run in this order.

    The rows of a cut edge go by a Parquet file in the `folder`, which by default is the flow's.
    """
    graph = _graph(store, flow, folder)
    # Each part is written by itself, and would then give its own password the same variable as another's.
    hidden = hide_passwords(graph.original)
    has_several_passwords = len(hidden.passwords) > 1
    if has_several_passwords:
        graph = _graph(store, hidden.flow)
    edges = {f"{edge.source}:{edge.target}" for edge in graph.edges}
    parts = split_flow(graph, _names(at, known=edges))
    if has_several_passwords:
        parts[0] = replace(parts[0], notes=(*parts[0].notes, *hidden.notes))
    return parts


def compose(store: Store, flows: Iterable[Flow | File]) -> Flow:
    """The given flows as one, in which what read another's file, table or result takes those rows directly."""
    given = [flows] if isinstance(flows, str | os.PathLike | Flow) else list(flows)
    if len(given) < 2:
        raise InputError("Composing needs two or more flows.")
    parts = [_graph(store, flow, Path.cwd()).original for flow in given]
    return compose_flows(parts, current_snapshot(store).catalogue)


def record_sizes(store: Store, flow: Flow | File, run: "Run") -> Flow:
    """The flow with the size and the selectivity of each node in a run of it, as resources for later estimates."""
    counts = {count.node: count.rows for count in run.nodes if count.rows is not None}
    if not counts:
        raise InputError("The run counted no rows, so there is nothing to record.")
    graph = _graph(store, flow)
    record_counts(graph, counts)
    return graph.flow()


def _graph(store: Store, flow: Flow | File, folder: File | None = None) -> Graph:
    """The flow as a graph to edit, once it is found valid. With a `folder`, its paths start from there."""
    # The notes of an earlier import or rewrite are not news any more.
    flow = replace(flow, notes=()) if isinstance(flow, Flow) else read_flow(flow, store=store)
    require_valid(store, flow, "The flow is not valid, so it cannot be rewritten.")
    if folder is not None:
        flow = replace(flow, folder=flow.folder or Path.cwd())
        flow = move_flow(flow, Path(folder).resolve())
    return Graph(flow, current_snapshot(store).catalogue)


def _rewritten_flow(graph: Graph, if_unchanged: str) -> Flow:
    if not graph.changes:
        graph.changes = [f"{if_unchanged} Nothing has changed."]
    return graph.flow()


def _names(texts: NameList, known: Container[str] = ()) -> list[str]:
    """The names in texts such as `a, b`. A `known` name is taken as it is, even with a comma or a space in it."""
    names = []
    for text in as_list(texts):
        items = [text] if text in known else text.split(",")
        for item in items:
            if not item.strip():
                continue
            names.append(item if item in known else item.strip())
    return names


def _postgres_connections(graph: Graph) -> list[str]:
    """Each PostgreSQL database that the flow has a table in, once."""
    from flowkb.engines.compiler.sites import is_to_postgres

    connections = []
    for node in graph.nodes.values():
        connection = conventions.settings(node).get(conventions.CONNECTION)
        if connection and connection not in connections and is_to_postgres(connection):
            connections.append(connection)
    return connections


def _rows_in_source_files(graph: Graph) -> dict[str, float]:
    """An estimate of the rows of each node that reads a local file, where the file allows one."""
    from flowkb.connectors.row_estimates import rows_at

    folder = graph.original.folder or Path.cwd()
    estimates = {}
    for name, node in graph.nodes.items():
        path = with_values(conventions.settings(node).get(conventions.FILE_PATH, ""), os.environ)
        if not path or "://" in path or graph.entering(name):
            continue
        rows = rows_at(str(folder / Path(path).expanduser()))
        if rows is not None:
            estimates[name] = rows
    return estimates
