"""The plans for a plain goal: the search's answers, as trees."""

from collections import Counter
from collections.abc import Iterator

from flowkb.kb.catalogue.model import Catalogue
from flowkb.planner.checker.plan_check import PlanChecker
from flowkb.planner.found_plan import FoundPlan, count_steps, found_plan
from flowkb.planner.join_sides import orient_joins
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.plan_tree import (
    GoalNode,
    HaveNode,
    JoinNode,
    PlanNode,
    SinkNode,
    iri_of,
    nodes_of,
    use_of,
)
from flowkb.planner.request import Request
from flowkb.planner.route_trees import RouteTrees
from flowkb.planner.search.enumeration import enumerate_plans
from flowkb.planner.task.grounding import ground
from flowkb.planner.task.reachable import Reachable
from flowkb.planner.task.suppliers import possible_suppliers


def find_plans(knowledge: Knowledge, request: Request, ties_only: bool = False) -> Iterator[FoundPlan]:
    """Finished and checked plans, cheapest first. It raises OutOfTimeError when time is up.

    With `ties_only`, it gives just the first and those that cost the same.
    """
    checker = PlanChecker(knowledge.catalogue, request)
    for candidate in search_plans(knowledge, request, ties_only=ties_only):
        plan = _arranged_by_keys(knowledge, request, candidate)
        checker.check(plan.tree, plan.cost)
        yield plan


def search_plans(
    knowledge: Knowledge, request: Request, reachable: Reachable | None = None, ties_only: bool = False
) -> Iterator[FoundPlan]:
    """Plans as the search arranges them, cheapest first. The caller checks whatever tree it makes of one.

    Requests that differ only in goal, source and sink can share what is `reachable`.
    """
    catalogue = knowledge.catalogue
    if reachable is None:
        reachable = Reachable(catalogue, knowledge.subsumption, request, among=possible_suppliers(catalogue, request))
    grounded = ground(catalogue, knowledge.subsumption, request, reachable)

    # The search gives no plan that holds all the steps of an earlier one. But to the search, each start from --have
    # is a step, so after a plan with several it may give one with fewer of those and more of the rest.
    # A generator is two steps to it: one that starts a branch, and one that does not.
    counted_otherwise: list[Counter[str]] = []
    has_generators = any(action.generates for action in grounded.task.actions)
    trees = RouteTrees(knowledge, grounded)
    for route, ending, proven in enumerate_plans(grounded.task, ties_only):
        tree: PlanNode = GoalNode(trees.branch(route), request.goal)
        if sink := grounded.endings[ending]:
            tree = SinkNode(tree, sink)
        if request.have or has_generators:
            nodes = nodes_of(tree)
            steps = count_steps(nodes)
            if any(earlier <= steps for earlier in counted_otherwise):
                continue
            if has_generators or sum(isinstance(node, HaveNode) for node in nodes) > 1:
                counted_otherwise.append(steps)
        yield found_plan(tree, proven)


def _arranged_by_keys(knowledge: Knowledge, request: Request, plan: FoundPlan) -> FoundPlan:
    """The plan with each join looking a row up by its key, if its steps allow that.

    The search takes any tree of joins. With several joins, that may not be the one that the keys mean.
    """
    nodes = nodes_of(plan.tree)
    joins = sum(isinstance(node, JoinNode) for node in nodes)
    if joins < 2 or sum(map(_has_key, nodes)) < 2:
        return plan

    narrowed = knowledge._replace(catalogue=with_only(knowledge.catalogue, set(map(iri_of, nodes))))
    for by_keys in search_plans(narrowed, request._replace(looks_up=True)):
        if by_keys.cost > plan.cost:
            break
        if by_keys.id == plan.id:
            return plan._replace(tree=orient_joins(by_keys.tree, request, knowledge.subsumption))
    return plan


def _has_key(node: PlanNode) -> bool:
    use = use_of(node)
    return bool(use and use.port and use.port.keys)


def with_only(catalogue: Catalogue, pes: set[str]) -> Catalogue:
    """The catalogue, with no other PEs for the search to find."""
    consumers = {}
    for type_name, iris in catalogue.consumers.items():
        consumers[type_name] = [iri for iri in iris if iri in pes]
    sources = tuple(iri for iri in catalogue.source_pes if iri in pes)
    return catalogue._replace(source_pes=sources, consumers=consumers)
