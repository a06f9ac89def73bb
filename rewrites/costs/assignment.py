"""The cheapest choice of a site for each node. It knows nothing of flows: a node is a name, and a site a number.

A *factor* is a cost that depends on the sites of some nodes: running one, or moving rows between two. An *objective* is
a sum of factors, plus what each site that is used costs to start.

The sum of factors is minimised exactly by variable elimination, a node at a time, which takes linear time on a tree.
What a site costs to start is covered by trying each set of sites, and a bound on a part of the cost by a best-first
search over the choices.
"""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, count, product
from typing import NamedTuple, TypeAlias

from flowkb.kb.errors import InputError

#: The site of each node.
Choice: TypeAlias = dict[str, int]
#: The sites that each node may have.
Options: TypeAlias = Mapping[str, Sequence[int]]

#: The most sites to choose among, since each set of them is tried.
MOST_SITES = 10
#: The most combinations of its neighbours' sites that one node's cost may depend on.
MOST_ENTRIES = 2_000_000
#: The most partial choices that are tried to meet bounds.
MOST_BRANCHES = 2_000


class Factor(NamedTuple):
    nodes: tuple[str, ...]
    #: By the sites of the nodes.
    costs: Mapping[tuple[int, ...], float]

    def of(self, choice: Choice) -> float:
        return self.costs[tuple(choice[node] for node in self.nodes)]


class Objective(NamedTuple):
    factors: Sequence[Factor]
    #: What each site costs if a node of the factors uses it.
    starts: Mapping[int, float]

    @property
    def nodes(self) -> list[str]:
        nodes: list[str] = []
        for factor in self.factors:
            nodes += factor.nodes
        return list(dict.fromkeys(nodes))

    def of(self, choice: Choice) -> float:
        used_sites = {choice[node] for node in self.nodes}
        starting = sum(self.starts.get(site, 0) for site in used_sites)
        return sum(factor.of(choice) for factor in self.factors) + starting


class CostBound(NamedTuple):
    """The most that some objective may come to."""

    objective: Objective
    most: float


def cheapest(objective: Objective, options: Options) -> Choice:
    """The choice with the least cost. Of equal ones, it takes that with the fewest and earliest sites."""
    nodes = objective.nodes
    choices = []
    for sites in _sets_of_sites([options[node] for node in nodes]):
        allowed = {}
        for node in nodes:
            allowed[node] = [site for site in options[node] if site in sites]
        if all(allowed.values()):
            choices.append(_Elimination(objective.factors, allowed).cheapest_choice())
    return min(choices, key=objective.of)


def _sets_of_sites(options_by_node: Iterable[Sequence[int]]) -> Iterator[set[int]]:
    """Each set of sites that a choice could use, the smaller first. All have those that some node must have."""
    possible: set[int] = set()
    forced: set[int] = set()
    for sites in options_by_node:
        possible.update(sites)
        if len(sites) == 1:
            forced.update(sites)
    free = sorted(possible - forced)
    if len(free) > MOST_SITES:
        raise InputError(
            f"Placement chooses among {MOST_SITES} engines and databases at most. Name fewer with --engine."
        )
    for size in range(len(free) + 1):
        for added in combinations(free, size):
            yield forced.union(added)


class _SearchBranch(NamedTuple):
    """Some options, with their cheapest choice. Branches sort by its cost, and then by their age."""

    cost: float
    number: int
    choice: Choice
    options: Options


def cheapest_within(objective: Objective, options: Options, bounds: Sequence[CostBound]) -> Choice | None:
    """The cheapest choice that keeps within all the bounds, if there is one."""
    waiting: list[_SearchBranch] = []
    numbers = count()

    def add_branch(allowed: Options) -> None:
        if all(bounded.of(cheapest(bounded, allowed)) <= most for bounded, most in bounds):
            choice = cheapest(objective, allowed)
            heapq.heappush(waiting, _SearchBranch(objective.of(choice), next(numbers), choice, allowed))

    add_branch(options)
    for _ in range(MOST_BRANCHES):
        if not waiting:
            return None
        branch = heapq.heappop(waiting)
        exceeded = [bounded for bounded, most in bounds if bounded.of(branch.choice) > most]
        if not exceeded:
            return branch.choice
        undecided = next(node for node in exceeded[0].nodes if len(branch.options[node]) > 1)
        for site in branch.options[undecided]:
            add_branch({**branch.options, undecided: [site]})
    raise InputError("The bounds on single nodes leave too many placements to try. Pin some nodes with --pin.")


class _EliminatedNode(NamedTuple):
    node: str
    neighbours: tuple[str, ...]
    #: The node's best site, by the sites of the neighbours.
    best_sites: dict[tuple[int, ...], int]


class _Elimination:
    """Minimises a sum of factors.

    To *eliminate* a node is to replace its factors by one on its neighbours, with the least cost for each combination
    of their sites. Once all are gone, the nodes take their best sites in the opposite order.
    """

    def __init__(self, factors: Iterable[Factor], options: Options) -> None:
        self._options = options
        self._decided = {node: sites[0] for node, sites in options.items() if len(sites) == 1}
        #: For each node that is still to be eliminated: its factors, by their identity.
        self._factors_of: dict[str, dict[int, Factor]] = {node: {} for node in options if node not in self._decided}
        for factor in factors:
            for node in factor.nodes:
                if node in self._factors_of:
                    self._factors_of[node][id(factor)] = factor

    def cheapest_choice(self) -> Choice:
        eliminated = []
        # The node with the smallest table goes first.
        waiting = [(self._table_size(node), place, node) for place, node in enumerate(self._factors_of)]
        heapq.heapify(waiting)
        while waiting:
            former_size, place, node = heapq.heappop(waiting)
            size = self._table_size(node)
            if size > former_size:
                heapq.heappush(waiting, (size, place, node))
            elif size > MOST_ENTRIES:
                raise InputError("The flow's branches cross too often to place it exactly. Pin some nodes with --pin.")
            else:
                eliminated.append(self._eliminate(node))

        choice = dict(self._decided)
        for node, neighbours, best_sites in reversed(eliminated):
            choice[node] = best_sites[tuple(choice[neighbour] for neighbour in neighbours)]
        return choice

    def _neighbours(self, node: str) -> tuple[str, ...]:
        """The nodes still to be eliminated that share a factor with this one."""
        neighbours: dict[str, None] = {}
        for factor in self._factors_of[node].values():
            for other in factor.nodes:
                if other != node and other in self._factors_of:
                    neighbours[other] = None
        return tuple(neighbours)

    def _table_size(self, node: str) -> int:
        return math.prod(len(self._options[neighbour]) for neighbour in self._neighbours(node))

    def _eliminate(self, node: str) -> _EliminatedNode:
        neighbours = self._neighbours(node)
        factors = list(self._factors_of.pop(node).values())
        trial: Choice = {}
        for factor in factors:
            trial.update({other: self._decided[other] for other in factor.nodes if other in self._decided})

        least_costs = {}
        best_sites = {}
        for sites in product(*(self._options[neighbour] for neighbour in neighbours)):
            trial.update(zip(neighbours, sites, strict=True))
            priced = []
            for site in self._options[node]:
                trial[node] = site
                priced.append((sum(factor.of(trial) for factor in factors), site))
            least_costs[sites], best_sites[sites] = min(priced)

        replacement = Factor(neighbours, least_costs)
        for neighbour in neighbours:
            for factor in factors:
                self._factors_of[neighbour].pop(id(factor), None)
            self._factors_of[neighbour][id(replacement)] = replacement
        return _EliminatedNode(node, neighbours, best_sites)
