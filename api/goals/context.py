"""What a plan remembers of the call that found it, so that it can be assembled without the store."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from flowkb.planner.assembly.bound_plan import BoundPlan, bind_plan
from flowkb.planner.assembly.stages import PlanStage
from flowkb.planner.found_plan import FoundPlan
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.request import Request


class PlanContext(NamedTuple):
    knowledge: Knowledge
    #: The folder that sources are named from.
    root: Path
    request: Request
    #: The user's --bind, --set and --auto-bind.
    bind: dict[str, str]
    options: dict[str, str]
    auto_bind: bool
    #: The other arguments of the call, as a flow records them.
    asked: Mapping[str, Any] = {}
    #: The --set whose values are written into the question, and belong to no step.
    written_out_options: Mapping[str, str] = {}

    def bound(self, found: FoundPlan, earlier: Sequence[PlanStage] = ()) -> BoundPlan:
        return bind_plan(self.knowledge, self.request, found.tree, self.bind, self.options, found.feeds, earlier)
