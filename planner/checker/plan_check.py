"""The rules that a whole plan must keep."""

from flowkb.kb.catalogue.model import Catalogue
from flowkb.planner.checker.replay import NotAPlanError, Replay
from flowkb.planner.plan_tree import GoalNode, HaveNode, JoinNode, PlanNode, SinkNode, nodes_of, use_of
from flowkb.planner.request import Request

__all__ = ["NotAPlanError", "PlanChecker", "check_plan"]


def check_plan(catalogue: Catalogue, request: Request, tree: PlanNode, cost: int) -> None:
    """Raise NotAPlanError unless the tree is a plan for the request, at this cost."""
    PlanChecker(catalogue, request).check(tree, cost)


class PlanChecker:
    """The check of any number of plans for one request. A branch that they share is replayed once."""

    def __init__(self, catalogue: Catalogue, request: Request) -> None:
        self._catalogue = catalogue
        self._request = request
        self._replay = Replay(catalogue, request)

    def check(self, tree: PlanNode, cost: int) -> None:
        """Raise NotAPlanError unless the tree is a plan at this cost."""
        request = self._request
        nodes = nodes_of(tree)
        sink = tree.use if isinstance(tree, SinkNode) else None
        goal = tree.input if isinstance(tree, SinkNode) else tree
        if not isinstance(goal, GoalNode):
            raise NotAPlanError("it ends in no goal")

        _require(cost == _cost(self._catalogue, nodes), "its cost is wrong")
        _require(request.sink == (sink.pe.iri if sink else None), "it does not end in --sink")
        _check_pes(self._replay, request, nodes)
        _require(set(goal.fields).issuperset(request.goal), "it leaves out a goal")
        given = {node.fields for node in nodes if isinstance(node, HaveNode)}
        _require(given == ({request.have} if request.have else set()), "it does not start from --have")
        _require(self._replay.meets_goal(goal, sink), "it does not end in one tuple that meets the goal")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise NotAPlanError(fault)


def _cost(catalogue: Catalogue, nodes: list[PlanNode]) -> int:
    """Each PE costs what the catalogue says, and each join 1."""
    cost = 0
    for node in nodes:
        if use := use_of(node):
            _require(use.pe.iri in catalogue.pes, "it has a step that is not in the catalogue")
            cost += catalogue.pes[use.pe.iri].cost
        elif isinstance(node, JoinNode):
            cost += 1
    return cost


def _check_pes(replay: Replay, request: Request, nodes: list[PlanNode]) -> None:
    has_source = request.source is None
    for node in nodes:
        if use := use_of(node):
            _require(not use.pe.deprecated, "it has a deprecated step")
            if request.avoid:
                _require(not replay.constraints_met(use.pe, request.avoid), "it has a step to avoid")
            if use.pe.iri == request.source:
                has_source = True
    _require(has_source, "it does not start from --source")
