"""Giving each node an engine and an implementation, at the least estimated time in all.

`sites` makes the choice. This module writes it into the flow: each node's engine, a Connector wherever rows change
site, a flowID for each connected part on one site, and the estimates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from flowkb.kb.dictionary.model import AGNOSTIC
from flowkb.kb.errors import listing
from flowkb.kb.unique_names import free_name
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Trait, trait
from flowkb.rewrites.costs.models import Costs
from flowkb.rewrites.costs.sizes import ASSUMED_ROWS, Sizes
from flowkb.rewrites.editor.graph import Graph, GraphHop, passing, without
from flowkb.rewrites.sites import DATABASE_ENGINES, Site, SiteChooser

#: A resource of a placed flow, and of each of its nodes.
ESTIMATE = "estimated_seconds"


class Estimate(NamedTuple):
    rows: float
    seconds: float


class Placed(NamedTuple):
    #: By node. The start of an engine is counted with the first node on it.
    estimates: dict[str, Estimate]
    #: A sentence for each requirement that is not met.
    unmet: list[str]


def offered_sites(graph: Graph, engines: Sequence[str], databases: Sequence[str]) -> list[Site]:
    """The sites of these engines. PostgreSQL is a site for each connection in `databases`."""
    sites = []
    for engine in engines:
        name = graph.dictionary.known_engine(engine).name
        if databases and name in DATABASE_ENGINES:
            sites += [Site(conventions.IN_DATABASE, connection) for connection in databases]
        else:
            sites.append(Site(name))
    return list(dict.fromkeys(sites))


def place_flow(
    graph: Graph, sites: Sequence[Site], pins: Mapping[str, str], known: Mapping[str, float], default: str
) -> Placed:
    """Place each node on one of the sites. A node that has an engine keeps it, unless `pins` says another.

    `known` has the number of rows of some sources. A run tests conditions on the `default` engine.
    """
    for name, engine in pins.items():
        node = graph.nodes[graph.named(name)]
        graph.put(replace(node, engine=graph.dictionary.known_engine(engine).name, implementation=""))
    sizes = Sizes(graph, known)
    costs = Costs(graph, sizes)
    chooser = SiteChooser(graph, sites, costs, default)
    estimates = _PlacementWriter(graph, chooser, sizes, costs).write()
    _note_guesses(graph, [engine for engine in chooser.weighed_engines() if not costs.is_measured(engine)], sizes)
    return Placed(estimates, chooser.unmet)


def _note_guesses(graph: Graph, unmeasured_engines: list[str], sizes: Sizes) -> None:
    if unmeasured_engines:
        graph.changes.append(
            f"No cost models are measured for {listing(unmeasured_engines)}, so the estimates there are guesses, with "
            "no start-up time. Register cost models, with a STARTCOST, or choose the engine with --pin."
        )
    if sizes.assumed:
        graph.changes.append(
            f"The size of {listing(sizes.assumed)} is not known, and is assumed to be {ASSUMED_ROWS:,} rows. `kb run "
            "--record` measures it."
        )


class _PlacementWriter:
    """Writes a chooser's choice into the graph."""

    def __init__(self, graph: Graph, chooser: SiteChooser, sizes: Sizes, costs: Costs) -> None:
        self._graph = graph
        self._chooser = chooser
        self._sizes = sizes
        self._costs = costs
        self._site_of = chooser.choose()
        self._has_general_sql = "sql" in map(graph.engine, graph.nodes)
        self._has_several_databases = len([site for site in chooser.sites if site.connection]) > 1

    def write(self) -> dict[str, Estimate]:
        """Edit the graph, and return the estimate for each node, in an order to run in."""
        graph = self._graph
        estimates = self._node_estimates()
        for name, site in self._site_of.items():
            if not graph.is_connector(name):
                self._assign(name, site)
        self._name_subflows()
        for hop in self._chooser.hops:
            self._connect(hop, estimates)

        for name, estimate in estimates.items():
            node = graph.nodes[name]
            graph.put(replace(node, resources=_with_estimate(node.resources, estimate.seconds)))
        total = sum(estimate.seconds for estimate in estimates.values())
        graph.original = replace(graph.original, resources=_with_estimate(graph.original.resources, total))
        return {name: estimates[name] for name in graph.order()}

    def _node_estimates(self) -> dict[str, Estimate]:
        estimates = {}
        started = set()
        for name in self._graph.order():
            site = self._site_of[name]
            seconds = self._chooser.node_seconds(name, site)
            if site not in started:
                started.add(site)
                seconds += self._costs.seconds_to_start(site.engine)
            estimates[name] = Estimate(self._sizes.rows[name], seconds)
        return estimates

    def _assign(self, name: str, site: Site) -> None:
        graph = self._graph
        node = graph.nodes[name]
        if graph.engine(name) != AGNOSTIC:
            engine = node.engine
        elif site.connection and self._has_general_sql:
            # The nodes of one database keep one name for their engine, so that they need no connector.
            engine = "sql"
        else:
            engine = site.engine

        properties = node.properties
        if site.connection and self._has_several_databases and conventions.CONNECTION not in conventions.settings(node):
            properties = (*properties, conventions.setting(conventions.CONNECTION, site.connection))
        implementation = self._costs.implementation(name, site.engine).name or node.implementation
        graph.put(replace(node, engine=engine, implementation=implementation, properties=properties))

    def _name_subflows(self) -> None:
        """Give each subflow a flowID. In a job, a flowID says what succeeds or fails together, and so stays."""
        graph = self._graph
        is_job = graph.is_job()
        taken: set[str] = set()
        for members in self._subflows():
            engine = graph.engine(members[0])
            graph.changes.append(f"On {engine}: {listing(members)}.")
            if is_job:
                continue
            flow_id = free_name(engine, taken)
            taken.add(flow_id.casefold())
            for name in members:
                graph.put(replace(graph.nodes[name], flow_id=flow_id))

    def _subflows(self) -> list[list[str]]:
        """The sets of connected nodes on one site, without connectors, all in an order to run in."""
        import networkx

        graph = self._graph
        rank = {name: place for place, name in enumerate(graph.order()) if not graph.is_connector(name)}
        joined: networkx.Graph[str] = networkx.Graph()
        joined.add_nodes_from(rank)
        for hop in self._chooser.hops:
            if hop.source in rank and hop.target in rank and self._site_of[hop.source] == self._site_of[hop.target]:
                joined.add_edge(hop.source, hop.target)
        subflows = [sorted(members, key=rank.__getitem__) for members in networkx.connected_components(joined)]
        return sorted(subflows, key=lambda members: rank[members[0]])

    def _connect(self, hop: GraphHop, estimates: dict[str, Estimate]) -> None:
        """Add a connector if the hop changes site and has none, and count the time to move its rows with that."""
        graph = self._graph
        sender = self._site_of[hop.source]
        receiver = self._site_of[hop.target]
        moving_seconds = self._chooser.hop_seconds(hop, sender, receiver)
        connectors = [end for end in hop.ends if graph.is_connector(end)]
        if connectors:
            estimate = estimates[connectors[0]]
            estimates[connectors[0]] = Estimate(estimate.rows, estimate.seconds + moving_seconds)
        elif sender != receiver or graph.engine(hop.source) != graph.engine(hop.target):
            name = graph.new_name(f"{hop.source}_to_{graph.engine(hop.target)}")
            graph.insert(hop.source, hop.target, passing(name, "Connector", hop.needed))
            estimates[name] = Estimate(self._sizes.sent[hop.ends], moving_seconds)
            graph.changes.append(f"{name} moves the rows of {hop.source} to {hop.target}.")


def _with_estimate(resources: tuple[Trait, ...], seconds: float) -> tuple[Trait, ...]:
    return (*without(resources, ESTIMATE), trait(ESTIMATE, f"{seconds:.3g}"))
