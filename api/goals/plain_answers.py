"""The answer for a goal that is just a list of types."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module

from flowkb.api.goals.context import PlanContext
from flowkb.api.goals.plan_views import PlanList
from flowkb.api.goals.selection import Selection
from flowkb.api.plans import Answer, Plan
from flowkb.kb.errors import InputError
from flowkb.planner.clock import OutOfTimeError, time_limit
from flowkb.planner.found_plan import FoundPlan
from flowkb.planner.reason import Reason


def plain_answer(
    context: PlanContext,
    selection: Selection,
    started: float,
    seconds: float,
    on_plan: Callable[[Plan], None] | None,
) -> Answer:
    """The selected plans, or the reasons that there are none, as far as they are found within the seconds."""
    started += _seconds_to_load_the_search()
    plan_list = PlanList(on_plan)
    reasons: list[Reason] = []
    rank = 0
    timed_out = False
    try:
        with time_limit(seconds - (time.perf_counter() - started)):
            for rank, found in enumerate(_plans(context, selection.ties_only), 1):
                if not found.proven:
                    timed_out = True
                if selection.includes(rank, found.id):
                    plan_list.add(rank, found, context)
                    if selection.is_pick:
                        break
                if rank == selection.most:
                    break
            if rank == 0:
                reasons.extend(_reasons(context))
    except OutOfTimeError:
        # Once the first reason is known, so is that there is no plan.
        timed_out = not reasons

    plans = plan_list.plans()
    if rank > 0 and not plans and not timed_out:
        raise selection.not_found(rank)
    stopped_early = rank == selection.most or (rank > 0 and (selection.is_pick or selection.ties_only))
    exhausted = not timed_out and not stopped_early
    return Answer(plans, tuple(reasons), exhausted, timed_out, time.perf_counter() - started)


def plan_with_same_steps(plan: Plan, context: PlanContext, started: float, seconds: float) -> Plan | None:
    """The plan as the goal's list has it, or None if the list lacks it. The search sees only the plan's PEs."""
    from flowkb.planner.plain_plans import find_plans, with_only

    knowledge = context.knowledge
    narrowed = knowledge._replace(catalogue=with_only(knowledge.catalogue, {step.pe for step in plan.steps}))
    plan_list = PlanList(None)
    with suppress(OutOfTimeError, InputError), time_limit(seconds - (time.perf_counter() - started)):
        for found in find_plans(narrowed, context.request):
            if found.id == plan.id:
                plan_list.add(plan.rank, found, context)
                return plan_list.plans()[0]
            if found.cost > plan.cost:
                break
    return None


def _seconds_to_load_the_search() -> float:
    """Import the search. A question should not wait for that, and `search_seconds` does not count it."""
    started = time.perf_counter()
    import_module("flowkb.planner.plain_plans")
    return time.perf_counter() - started


def _plans(context: PlanContext, ties_only: bool) -> Iterator[FoundPlan]:
    if context.request.constraints:
        from flowkb.planner.constrained.search import find_constrained_plans

        return find_constrained_plans(context.knowledge, context.request, ties_only)
    from flowkb.planner.plain_plans import find_plans

    return find_plans(context.knowledge, context.request, ties_only)


def _reasons(context: PlanContext) -> Iterator[Reason]:
    if context.request.constraints:
        from flowkb.planner.dead_ends.constraint_conflicts import conflict_reasons

        return conflict_reasons(context.knowledge, context.request)
    from flowkb.planner.dead_ends.diagnosis import DeadEnd

    return DeadEnd(context.knowledge, context.request).reasons()
