"""How a job is kept in one flow.

Each transformation is a *subflow*: the nodes whose `flow_id` is its entry's name. Connectors between the subflows stand
for the job's hops. The flow's metadata has the job's XML, and a digest by which the export sees that the connectors
have not changed since.
"""

import hashlib
from dataclasses import replace

from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Flow, Info, Node
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.vocabulary import ROWS_FROM_RESULT, ROWS_TO_RESULT

#: The names in the flow's metadata of the job's XML, and of the digest.
JOB_INFO = "job"
CONTROL_INFO = "control"

_END_OPTYPES = {ROWS_TO_RESULT: "FlowOutput", ROWS_FROM_RESULT: "FlowInput"}


def entry_name(element: PdiElement, name_path: str = "name", number_path: str = "nr") -> str:
    """The name of a job's entry. It may stand on the canvas several times, and then each further copy is numbered."""
    name = element.text(name_path).strip()
    copy = element.number(number_path, 0)
    return f"{name} ({copy + 1})" if copy > 0 else name


def job_defaults(job: PdiElement) -> dict[str, str]:
    """The default of each of the job's parameters."""
    return {parameter.text("name"): parameter.text("default_value") for parameter in job.all("parameters/parameter")}


def as_subflow(flow: Flow, entry: str, number: int) -> Flow:
    """A transformation's flow, marked as that of the entry with this name and this place in the job."""
    nodes = tuple(replace(node, flow_id=entry) for node in flow.nodes)
    info = tuple(Info(f"entry{number}.{fact.name}", fact.text) for fact in flow.metadata.info)
    return replace(flow, nodes=nodes, metadata=replace(flow.metadata, info=info))


def as_checkpoint(node: Node) -> Node:
    """An end of a subflow, once a connector carries its rows on, so that they only pass through it."""
    return replace(node, type="Intermediate", optype="Checkpoint")


def subflow(flow: Flow, entry: str, number: int) -> Flow:
    """An entry's transformation as a flow of its own. This undoes `as_subflow` and `as_checkpoint`."""
    nodes = tuple(_standing_alone(node) for node in flow.nodes if node.flow_id == entry)
    names = {node.name for node in nodes}
    edges = tuple(edge for edge in flow.edges if edge.source in names and edge.target in names)
    prefix = f"entry{number}."
    info = []
    for fact in flow.metadata.info:
        if fact.name.startswith(prefix):
            info.append(Info(fact.name.removeprefix(prefix), fact.text))
    return replace(flow, nodes=nodes, edges=edges, metadata=replace(flow.metadata, name=entry, info=tuple(info)))


def control_digest(flow: Flow) -> str:
    """A digest of the nodes between the transformations, and of which subflows they lie between."""
    control = {node.name: node for node in flow.nodes if _is_control(node)}
    homes = {node.name: node.name if node.name in control else node.flow_id for node in flow.nodes}
    links = set()
    for edge in flow.edges:
        if edge.source in control or edge.target in control:
            links.add((homes.get(edge.source), homes.get(edge.target), edge.is_enabled))
    facts = [(node.name, node.optype, node.params, node.properties) for node in control.values()]
    return hashlib.sha256(repr((facts, sorted(links, key=repr))).encode()).hexdigest()[:32]


def _is_control(node: Node) -> bool:
    """Whether the node is a connector, or stands for a whole entry that has no engine-neutral equivalent."""
    if node.optype.endswith("Connector"):
        return True
    return node.name == node.flow_id and node.optype == conventions.ENGINE_SPECIFIC and not node.outputs[0].attributes


def _standing_alone(node: Node) -> Node:
    if node.optype == "Checkpoint" and node.implementation in _END_OPTYPES:
        return replace(node, flow_id="", type="Datastore", optype=_END_OPTYPES[node.implementation])
    return replace(node, flow_id="")
