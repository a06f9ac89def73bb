"""From the search's routes to trees.

The plans of one list mostly differ in a step or two. Where they begin alike, their trees have the very same nodes, so
that what is checked or bound for one is known for the others.
"""

from typing import NamedTuple

from flowkb.planner.knowledge import Knowledge
from flowkb.planner.plan_tree import HaveNode, JoinNode, PlanNode, SourceNode, StepNode
from flowkb.planner.request import HAVE, Use
from flowkb.planner.search.task import JOIN, Route
from flowkb.planner.step_order import in_cheapest_order
from flowkb.planner.task.grounding import Grounded


class _OpenBranch(NamedTuple):
    """A branch that is being built. The steps since its last join wait in a list, so that they can be reordered."""

    start: PlanNode
    steps: list[Use]


class RouteTrees:
    """The trees of one task's routes."""

    def __init__(self, knowledge: Knowledge, grounded: Grounded) -> None:
        self._knowledge = knowledge
        self._grounded = grounded
        #: By action and position in the route. So a source that one plan reads twice is two nodes.
        self._starts: dict[tuple[int, int], PlanNode] = {}
        #: By input and the identity of the use, of which the task has one for each action.
        self._steps: dict[tuple[PlanNode, int], StepNode] = {}

    def branch(self, route: Route) -> PlanNode:
        """The tree of a route, which is a list of moves in postfix order."""
        grounded = self._grounded
        branches: list[_OpenBranch] = []
        for position, move in enumerate(route):
            if move != JOIN:
                use = grounded.uses[move.action]
                if use.pe.inputs or grounded.task.actions[move.action].generates:
                    branches[-1].steps.append(use)
                else:
                    start = self._starts.setdefault((move.action, position), _start(use))
                    branches.append(_OpenBranch(start, []))
            if move == JOIN or move.action in grounded.look_ups:
                right = self._closed(branches.pop())
                left = self._closed(branches.pop())
                branches.append(_OpenBranch(JoinNode(left, right), []))
        (branch,) = branches
        return self._closed(branch)

    def _closed(self, branch: _OpenBranch) -> PlanNode:
        node = branch.start
        for use in in_cheapest_order(self._knowledge, branch.steps):
            key = (node, id(use))
            if key not in self._steps:
                self._steps[key] = StepNode(node, use)
            node = self._steps[key]
        return node


def _start(use: Use) -> PlanNode:
    if use.pe.iri == HAVE:
        return HaveNode(use.pe.ports[0].parameters)
    return SourceNode(use)
