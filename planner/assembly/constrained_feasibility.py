"""Which fields a socket can take, in a plan with constraints.

The search gives one way to feed the whole plan that satisfies them. A socket may take another field if the plan
satisfies them with that one change, or for the user's --bind, with the two fields changing places.
"""

from flowkb.planner.assembly.feasibility import Feasibility
from flowkb.planner.assembly.stages import Bindings, PlanStage, Socket, TupleField
from flowkb.planner.checker.constraint_check import ConstraintCheck
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.plan_tree import Feeds
from flowkb.planner.request import Request


class ConstrainedFeasibility(Feasibility):
    def __init__(
        self, stages: list[PlanStage], knowledge: Knowledge, request: Request, feeds: Feeds, wishes: Bindings
    ) -> None:
        super().__init__(stages, knowledge, via=())
        self._check = ConstraintCheck(knowledge.catalogue, request, stages[-1].node)
        self._feeds = feeds
        if wishes:
            self._make_way_for(wishes)

    def feasible_fields(self, stage: PlanStage, socket: Socket, bound: Bindings) -> list[TupleField]:
        return self.keeping_constraints(socket, super().feasible_fields(stage, socket, bound), bound)

    def keeping_constraints(self, socket: Socket, fields: list[TupleField], bound: Bindings) -> list[TupleField]:
        return [field for field in fields if not self._fault({**bound, socket: field})]

    def _fault(self, bound: Bindings) -> str | None:
        """What is wrong with the plan if these sockets are bound so, as the rest of a sentence."""
        return self._check.fault({**self._feeds, **_as_feeds(bound)})

    def _make_way_for(self, wishes: Bindings) -> None:
        """Feed the plan as the user wishes, if that keeps the constraints, or does once other sockets give way."""
        wanted = _as_feeds(wishes)
        exchanged = dict(self._feeds)
        for socket, field in wanted.items():
            for other, held in exchanged.items():
                if held == field and other not in wanted and socket in self._feeds:
                    exchanged[other] = self._feeds[socket]
        for feeds in ({**self._feeds, **wanted}, {**exchanged, **wanted}):
            if not self._check.fault(feeds):
                self._feeds = feeds
                return

    def objection(self, stage: PlanStage, socket: Socket, field: TupleField, bound: Bindings) -> str:
        fault = self._fault({**bound, socket: field})
        if fault and field in stage.sockets[socket]:
            return f"would give a plan that {fault}"
        return super().objection(stage, socket, field, bound)


def _as_feeds(bound: Bindings) -> Feeds:
    return {socket: (field.step, field.label) for socket, field in bound.items()}
