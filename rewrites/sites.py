"""Choosing a site for each node, at the least estimated time in all that meets the flow's requirements.

A *site* is where a node can run: an engine, or for PostgreSQL, one database. This module finds the sites that each node
can have, and states what each would cost as an `Objective`, for `costs.assignment` to minimise.
"""

from collections.abc import Collection, Sequence
from itertools import product
from typing import NamedTuple

from flowkb.kb.dictionary.model import AGNOSTIC
from flowkb.kb.errors import listing
from flowkb.kb.xlm import conventions
from flowkb.rewrites.costs.assignment import Choice, CostBound, Factor, Objective, cheapest, cheapest_within
from flowkb.rewrites.costs.models import Costs
from flowkb.rewrites.costs.requirements import COST, ENGINE, LATENCY, PREFERRED, Requirement, requirements
from flowkb.rewrites.editor.graph import Graph, GraphHop

#: The engines that run in a database. `sql` is SQL in general.
DATABASE_ENGINES = (conventions.IN_DATABASE, "sql")


class Site(NamedTuple):
    engine: str
    connection: str = ""


class SiteChooser:
    """Makes one choice for a graph. A gate with no engine has its condition tested on the `default` one."""

    def __init__(self, graph: Graph, offered: Sequence[Site], costs: Costs, default: str) -> None:
        self._graph = graph
        self._offered = offered
        self._costs = costs
        self._default = default
        self._requirements = list(requirements(graph.flow()))
        self._shown = graph.shown()
        #: The edges that carry rows.
        self.hops = [hop for hop in map(graph.hop, graph.edges) if hop.carries]
        #: Those on offer, and then those that the flow asks for. An `Objective` knows them by their places here.
        self.sites = self._all_sites()
        #: The places of the sites that each node can still have.
        self._options = {name: self._able_sites(name) for name in graph.nodes}
        #: A sentence for each requirement that the choice does not meet.
        self.unmet: list[str] = []

    def choose(self) -> dict[str, Site]:
        # A required engine counts before a preferred one, and a node's requirement before the flow's.
        for requirement in sorted(self._requirements, key=lambda stated: (stated.kind, stated.node is None)):
            if requirement.kind in (ENGINE, PREFERRED):
                self._restrict_to_engine(requirement)
            elif not requirement.kind:
                self._graph.changes.append(f"{requirement} is not a requirement that placement can check.")
        # A site that is not on offer is only for the nodes that can have no other.
        for name, options in self._options.items():
            self._options[name] = [option for option in options if self.sites[option] in self._offered] or options
        return {name: self.sites[option] for name, option in self._cheapest_choice().items()}

    def weighed_engines(self) -> list[str]:
        """The engines that some node could have had."""
        engines = []
        for options in self._options.values():
            engines += [self.sites[option].engine for option in options]
        return list(dict.fromkeys(engines))

    def node_seconds(self, name: str, site: Site) -> float:
        seconds = self._costs.implementation(name, site.engine).seconds
        if name == self._shown:
            seconds += self._costs.seconds_to_show(name, site.engine)
        return seconds

    def hop_seconds(self, hop: GraphHop, sender: Site, receiver: Site) -> float:
        if sender == receiver:
            return 0.0
        return self._costs.seconds_to_move(hop, sender.engine, receiver.engine)

    # The sites that each node can have

    def _all_sites(self) -> list[Site]:
        graph = self._graph
        engines = [stated.value for stated in self._requirements if stated.kind in (ENGINE, PREFERRED)]
        engines += [self._engine(name) for name in graph.nodes if graph.operation(name) != "Connector"]
        sites = list(self._offered)
        for engine in engines:
            sites += self._sites_of(engine)
        return list(dict.fromkeys(sites))

    def _engine(self, name: str) -> str:
        engine = self._graph.engine(name)
        return self._default if engine == AGNOSTIC and self._graph.is_gate(name) else engine

    def _sites_of(self, engine: str) -> list[Site]:
        """The sites of an engine. SQL in general runs in a database that is on offer."""
        entry = self._graph.dictionary.engine(engine)
        if not entry or entry.name == AGNOSTIC:
            return []
        databases = [site for site in self._offered if site.connection]
        if databases and entry.name in DATABASE_ENGINES:
            return databases
        return [Site(entry.name)]

    def _able_sites(self, name: str) -> list[int]:
        """The places of the sites that can run the node. It raises InputError if none can."""
        graph = self._graph
        if graph.is_connector(name):
            own = self._sites_of(self._engine(name)) if graph.is_gate(name) else []
            return [self.sites.index(site) for site in own or self.sites]

        engine = graph.engine(name)
        pinned = self._sites_of(engine)
        if engine != AGNOSTIC and not pinned:
            raise graph.refusal(name, "be placed", f"its engine {engine!r} is not in the dictionary.")
        able = []
        objections = []
        for site in pinned or self.sites:
            cause = self._obstacle(name, site)
            if cause:
                objections.append(f"{site.engine} cannot run it, as {cause}")
            else:
                able.append(self.sites.index(site))
        if not able:
            raise graph.refusal(name, "be placed", f"{'; '.join(dict.fromkeys(objections))}.")
        return able

    def _obstacle(self, name: str, site: Site) -> str | None:
        connection = conventions.settings(self._graph.nodes[name]).get(conventions.CONNECTION)
        if site.connection and connection not in (None, site.connection):
            return "its table is in another database"
        if site == Site(conventions.IN_DATABASE):
            return "no table of the flow is in PostgreSQL"
        return self._costs.obstacle(name, site.engine)

    def _restrict_to_engine(self, requirement: Requirement) -> None:
        """Leave only the required engine to each node that the requirement is on and that can have it."""
        graph = self._graph
        wanted = self._sites_of(requirement.value)
        if not wanted:
            self.unmet.append(f"{requirement} cannot be met: the dictionary has no such engine.")
            return
        subjects = [requirement.node] if requirement.node else list(graph.nodes)
        names = [name for name in subjects if not graph.is_connector(name)]
        unable = []
        for name in names:
            options = [option for option in self._options[name] if self.sites[option] in wanted]
            if options:
                self._options[name] = options
            else:
                unable.append(name)
        if not unable:
            return

        cause = self._obstacle(unable[0], wanted[0]) or "it is pinned to another engine"
        if requirement.kind == ENGINE or unable == names:
            self.unmet.append(f"{requirement} cannot be met for {unable[0]}: {cause}.")
        else:
            graph.changes.append(f"{requirement} holds for all but {listing(unable)}: for {unable[0]}, {cause}.")

    # The cheapest of the choices

    def _cheapest_choice(self) -> Choice:
        """The cheapest within the bounds on time. Those that cannot be met are reported, and then left aside."""
        whole = self._objective(self._graph.nodes)
        bounds = []
        bounding = []
        for requirement in self._requirements:
            if requirement.kind not in (COST, LATENCY):
                continue
            bounded = self._bounded_part(requirement, whole)
            least = bounded.of(cheapest(bounded, self._options))
            if least > requirement.seconds:
                self.unmet.append(f"{requirement} cannot be met: the lowest estimate is {least:.3g} s.")
            else:
                bounds.append(CostBound(bounded, requirement.seconds))
                bounding.append(str(requirement))

        choice = cheapest_within(whole, self._options, bounds)
        if choice is None:
            self.unmet.append(f"{listing(bounding)} cannot be met together.")
            return cheapest(whole, self._options)
        return choice

    def _bounded_part(self, requirement: Requirement, whole: Objective) -> Objective:
        """The time that a requirement bounds. A node's cost is its own, and its latency that of all up to it."""
        import networkx

        node = requirement.node
        if not node:
            return whole
        if requirement.kind == COST:
            return Objective([self._node_factor(node)], {})
        return self._objective({node, *networkx.ancestors(self._graph.enabled_digraph(), node)})

    def _objective(self, names: Collection[str]) -> Objective:
        """The time of these nodes, of the edges into them, and of starting their sites."""
        factors = [self._node_factor(name) for name in self._graph.nodes if name in names]
        factors += [self._hop_factor(hop) for hop in self.hops if hop.target in names]
        starts = {option: self._costs.seconds_to_start(site.engine) for option, site in enumerate(self.sites)}
        return Objective(factors, starts)

    def _node_factor(self, name: str) -> Factor:
        return Factor(
            (name,), {(option,): self.node_seconds(name, self.sites[option]) for option in self._options[name]}
        )

    def _hop_factor(self, hop: GraphHop) -> Factor:
        seconds: dict[tuple[int, ...], float] = {}
        for sender, receiver in product(self._options[hop.source], self._options[hop.target]):
            seconds[sender, receiver] = self.hop_seconds(hop, self.sites[sender], self.sites[receiver])
        return Factor(hop.ends, seconds)
