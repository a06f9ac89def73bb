"""Taking the engines out of a flow, which undoes what `placement` does."""

from dataclasses import replace

from flowkb.kb.dictionary.model import AGNOSTIC
from flowkb.kb.errors import listing
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Node
from flowkb.rewrites.editor.graph import Graph, without
from flowkb.rewrites.placement import ESTIMATE


def strip_flow(graph: Graph) -> None:
    """Remove the engines, their estimates, and the connectors between them.

    A node that only its own engine can run keeps that. Measured sizes and requirements stay.
    """
    _free_nodes(graph)
    for name in list(graph.nodes):
        if _is_needless_connector(graph, name):
            graph.bypass(name)
            graph.changes.append(f"The connector {name} was removed, since no rows change engine there.")
    graph.original = replace(graph.original, resources=without(graph.original.resources, ESTIMATE))


def _free_nodes(graph: Graph) -> None:
    is_job = graph.is_job()
    freed = []
    for name in list(graph.nodes):
        node = graph.nodes[name]
        node = replace(node, resources=without(node.resources, ESTIMATE))
        if graph.operation(name) == conventions.ENGINE_SPECIFIC or graph.native_params(name):
            graph.changes.append(f"{name} stays on {node.engine}: its operation is defined only for that engine.")
            graph.put(node)
            continue
        if graph.engine(name) != AGNOSTIC:
            freed.append(name)
        # In a job, a flowID says what succeeds or fails together, and so stays.
        flow_id = node.flow_id if is_job else graph.original.metadata.flow_id
        graph.put(_on_no_engine(graph, node, flow_id))
    if freed:
        graph.changes.append(f"No longer on an engine: {listing(freed)}.")


def _on_no_engine(graph: Graph, node: Node, flow_id: str) -> Node:
    params = tuple(reading.param for reading in graph.readings(node.name))
    has_table = conventions.TABLE in conventions.settings(node)
    properties = node.properties if has_table else without(node.properties, conventions.CONNECTION)
    return replace(node, engine=AGNOSTIC, implementation="", flow_id=flow_id, params=params, properties=properties)


def _is_needless_connector(graph: Graph, name: str) -> bool:
    if graph.operation(name) != "Connector" or conventions.is_by_storage(graph.nodes[name]):
        return False
    engines = set(map(graph.engine, (name, *graph.feeders(name), *graph.consumers(name))))
    return len(engines - {AGNOSTIC}) < 2 and graph.can_bypass(name)
