"""Joining flows into one, where one reads what another gives.

    orders -> clean -> FileOutput(clean.csv)        FileInput(clean.csv) -> total
    orders -> clean -> FileOutput(clean.csv), and   clean -> total

A *reader* is a source whose rows another flow gives. Its *giver* is the node there that gives them: a sink that writes
the same file or table, or for a reader of neither, a node whose rows are that flow's result.
"""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeVar

from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.dictionary.model import AGNOSTIC
from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Name
from flowkb.kb.unique_names import free_name
from flowkb.kb.xlm import conventions, param_writer
from flowkb.kb.xlm.model import Attribute, Flow, Param
from flowkb.kb.xlm.roles import READS
from flowkb.kb.xlm.structure import sent_schemata
from flowkb.relational.expressions.terms import cast
from flowkb.rewrites.editor.attributes import find_attribute
from flowkb.rewrites.editor.graph import DataLocation, Graph, data_store, only, passing, without
from flowkb.rewrites.split import CUT_FROM

Item = TypeVar("Item")

_TASK = "take its rows from the other flow"


@dataclass(frozen=True)
class _SideBySide:
    """All the flows in one graph, with no edge between them yet."""

    graph: Graph
    #: The place of each node's flow.
    flow_of: dict[str, int]
    #: The nodes whose rows are the result of their flow.
    results: list[str]
    #: The former name of each node that had to take another, by the new one.
    former_names: dict[str, str]


def compose_flows(flows: Sequence[Flow], catalogue: Catalogue) -> Flow:
    """One flow that does what these do. Their paths must start from one folder.

    A file that was written still is, unless it only stood for a cut.
    """
    together = _side_by_side(flows, catalogue)
    graph = together.graph
    giver_of = _givers(together)
    feeds = [(together.flow_of[giver], together.flow_of[reader]) for reader, giver in giver_of.items()]
    _check_joined(flows, feeds)
    name_before_split = _name_before_split(graph, giver_of)

    _connect_all(graph, giver_of)
    givers = set(giver_of.values())
    for name in together.results:
        if name not in givers and not graph.is_sink(name):
            _keep_shown(graph, name)
    _check_writers(together)
    for new, old in together.former_names.items():
        if new in graph.nodes and graph.new_name(old) == old:
            graph.rename(new, old)

    feeding = {giving for giving, _ in feeds}
    last_flows = [flow for number, flow in enumerate(flows) if number not in feeding]
    goals = only(last_flows[0].properties, conventions.GOAL) if len(last_flows) == 1 else ()
    whole = graph.flow()
    metadata = replace(whole.metadata, name=name_before_split or last_flows[-1].metadata.name)
    return replace(whole, metadata=metadata, properties=(*goals, *whole.properties))


def _name_before_split(graph: Graph, readers: Iterable[str]) -> str | None:
    """The name of the flow that was cut, if all the readers stand for cuts of one."""
    names = {conventions.settings(graph.nodes[reader]).get(CUT_FROM) for reader in readers}
    return names.pop() if len(names) == 1 else None


# One graph of all the flows


def _side_by_side(flows: Sequence[Flow], catalogue: Catalogue) -> _SideBySide:
    flow_of: dict[str, int] = {}
    results: list[str] = []
    former_names = {}
    renamed_flows = []
    taken: Counter[str] = Counter()
    for number, flow in enumerate(flows):
        part = Graph(flow, catalogue)
        for name in list(part.nodes):
            if name.casefold() in taken:
                new_name = free_name(name, ChainMap(taken, part.nodes.folded))
                part.rename(name, new_name)
                former_names[new_name] = name
        taken.update(part.nodes.folded)
        flow_of.update(dict.fromkeys(part.nodes, number))

        results += [name for name in part.nodes if part.operation(name) == "FlowOutput"]
        shown = part.shown()
        if shown:
            results.append(shown)
        renamed_flows.append(part.flow())
    return _SideBySide(Graph(_concatenated(renamed_flows), catalogue), flow_of, results, former_names)


def _concatenated(flows: Sequence[Flow]) -> Flow:
    """A flow with all that these have, but for their goals and questions. They share no node's name."""
    last = flows[-1]
    properties = _once_each(flow.properties for flow in flows)
    return replace(
        last,
        metadata=replace(last.metadata, info=_once_each(flow.metadata.info for flow in flows)),
        nodes=tuple(chain.from_iterable(flow.nodes for flow in flows)),
        edges=tuple(chain.from_iterable(flow.edges for flow in flows)),
        properties=without(properties, conventions.GOAL, conventions.ASKED, conventions.PLANNED_AS),
        resources=_once_each(flow.resources for flow in flows),
        features=_once_each(flow.features for flow in flows),
        notes=tuple(chain.from_iterable(flow.notes for flow in flows)),
        file=None,
    )


def _once_each(lists: Iterable[Iterable[Item]]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(lists)))


# Which node gives what another reads


def _writers(graph: Graph) -> dict[DataLocation, list[str]]:
    """The sinks, by the file or the table that they write."""
    writers = defaultdict(list)
    for name in graph.nodes:
        store = graph.store(name)
        if store and graph.is_sink(name):
            writers[store].append(name)
    return writers


def _givers(together: _SideBySide) -> dict[str, str]:
    """The giver of each reader."""
    graph = together.graph
    writers = _writers(graph)
    givers = {}
    for reader in graph.nodes:
        if graph.operation(reader) not in READS:
            continue
        store = graph.store(reader)
        candidates = writers[store] if store else together.results
        found = [name for name in candidates if together.flow_of[name] != together.flow_of[reader]]
        if not store:
            found = [name for name in found if None not in _matched_attributes(graph, name, reader)]
        if len(found) > 1:
            raise graph.refusal(reader, _TASK, f"{listing(found)} both give them.")
        if found:
            givers[reader] = found[0]
    return givers


def _matched_attributes(graph: Graph, giver: str, reader: str) -> list[Attribute | None]:
    """For each attribute that is read, the one that is given: by name or meaning, or with no header by place."""
    given = sent_schemata(graph.nodes[giver])[0].attributes
    node = graph.nodes[reader]
    wanted = node.inputs[0].attributes
    if conventions.settings(node).get("header", "true").lower() in ("false", "skip"):
        return [given[place] if place < len(given) else None for place in range(len(wanted))]

    labels = dict(conventions.assignments(node, conventions.OUTPUT))
    matched = []
    for attribute in wanted:
        match = find_attribute(given, labels.get(attribute.name, attribute.name))
        if match is None and not graph.store(reader):
            match = _with_same_meaning(given, attribute)
        matched.append(match)
    return matched


def _with_same_meaning(given: Sequence[Attribute], wanted: Attribute) -> Attribute | None:
    """The given attribute with the semantic type of the wanted one, if just one has it."""
    meaning = conventions.semantic_type(wanted)
    if not meaning:
        return None
    found = [attribute for attribute in given if conventions.semantic_type(attribute) == meaning]
    return found[0] if len(found) == 1 else None


def _check_joined(flows: Sequence[Flow], feeds: list[tuple[int, int]]) -> None:
    """Each flow must feed another or be fed, and in no cycle. `feeds` has the places of a giving and a reading flow."""
    import networkx

    feeding: networkx.DiGraph[int] = networkx.DiGraph(feeds)
    titles = [flow.file or flow.metadata.name for flow in flows]
    for number, title in enumerate(titles):
        if number not in feeding:
            cause = (
                "this flow is not connected to the others: it reads no file, table or result that they write, and "
                "writes none that they read."
            )
            raise InputError(cause, title)
    if not networkx.is_directed_acyclic_graph(feeding):
        in_cycle = [titles[edge[0]] for edge in networkx.find_cycle(feeding)]
        raise InputError(f"{listing(in_cycle)} read each other's output, and a flow cannot have a cycle.")


def _check_writers(together: _SideBySide) -> None:
    for store, (first, *others) in _writers(together.graph).items():
        for other in others:
            if together.flow_of[other] != together.flow_of[first]:
                raise InputError(f"{first} and {other} both write {store.name}, which one flow cannot do twice.")


# The edges between the flows


def _connect_all(graph: Graph, giver_of: dict[str, str]) -> None:
    """Let each reader take its giver's rows directly, and remove what that leaves with nothing to do."""
    givers = list(dict.fromkeys(giver_of.values()))
    # A sink has no rows to give, so a Union before it gives them.
    unions = {giver: _insert_union_before(graph, giver) for giver in givers if graph.is_sink(giver)}
    for reader, giver in giver_of.items():
        _connect(graph, giver, unions.get(giver, giver), reader)
    for giver in givers:
        if graph.operation(giver) == "FlowOutput" or CUT_FROM in conventions.settings(graph.nodes[giver]):
            graph.remove(giver)
    for name in (*giver_of, *unions.values()):
        _remove_if_idle(graph, name)


def _insert_union_before(graph: Graph, sink: str) -> str:
    """Add a Union of all that goes into the sink, as the sink takes it, and return its name."""
    first, *others = graph.entering(sink)
    schemata = graph.nodes[sink].inputs
    union = passing(graph.new_name(f"{sink}_rows"), "Union", schemata[0].attributes)
    graph.insert(first.source, sink, replace(union, inputs=schemata))
    for hop in others:
        graph.change_target(hop.source, sink, union.name)
    return union.name


def _connect(graph: Graph, giver: str, source: str, reader: str) -> None:
    """Turn the reader into a Project of the rows that `source` has for the giver."""
    node = graph.nodes[reader]
    if conventions.settings(graph.nodes[giver]).get("mode") == "append":
        raise graph.refusal(reader, _TASK, f"{giver} adds to the table, which has other rows too.")
    of_rows = ("units_row", "repeated_header", "total_row", "footnote", conventions.ROW_NUMBER)
    for setting in ("null_text", "column_settings", *of_rows):
        if setting in conventions.settings(node):
            raise graph.refusal(reader, _TASK, f"its {setting} is for reading a file.")
    store = graph.store(reader)

    given = sent_schemata(graph.nodes[giver])[0].attributes
    project = passing(reader, "Project", given, _conversions(graph, giver, reader))
    graph.put(replace(project, outputs=node.inputs, properties=only(node.properties, conventions.UNIQUE_KEY)))
    graph.link(source, reader)

    subject = f"What read {store.name}" if store else f"What took the rows of {reader}"
    feeders = [giver] if source == giver else [hop.source for hop in graph.entering(source)]
    graph.changes.append(f"{subject} now takes the rows of {listing(feeders)} directly.")


def _conversions(graph: Graph, giver: str, reader: str) -> list[Param]:
    """A param for each attribute that the reader has under another name or data type than the giver."""
    wanted_attributes = graph.nodes[reader].inputs[0].attributes
    params = []
    for wanted, given in zip(wanted_attributes, _matched_attributes(graph, giver, reader), strict=True):
        if given is None:
            raise graph.refusal(reader, _TASK, f"it reads {wanted.name!r}, which {giver} does not write.")
        data_type = graph.dictionary.data_type(wanted.type)
        if data_type is not None and data_type not in (graph.dictionary.data_type(given.type), "any"):
            params.append(param_writer.assignment("addition", wanted.name, cast(given.name, data_type)))
        elif given.name != wanted.name:
            params.append(param_writer.assignment("addition", wanted.name, Name(given.name)))
    return params


def _remove_if_idle(graph: Graph, name: str) -> None:
    """Remove a node that changes nothing, or if it is between two engines, make it their connector."""
    node = graph.nodes[name]
    if node.params or not graph.can_bypass(name):
        return
    around = (name, *graph.feeders(name), *graph.consumers(name))
    engines = {graph.engine(other) for other in around if not graph.is_connector(other)}
    if len(engines - {AGNOSTIC}) > 1:
        graph.put(replace(node, optype="Connector"))
    else:
        graph.bypass(name)


def _keep_shown(graph: Graph, name: str) -> None:
    """Go on showing the rows that one flow showed, though the whole has a sink or a later node."""
    if graph.shown() != name:
        output = data_store(graph.new_name("result"), "FlowOutput", sent_schemata(graph.nodes[name])[:1])
        graph.put(output)
        graph.link(name, output.name)
