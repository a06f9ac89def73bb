"""Assembling a plan into a flow."""

import os
import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from flowkb.api.arguments import as_texts
from flowkb.api.errors import ChoiceError
from flowkb.api.flows.validity import trust
from flowkb.api.goals.context import PlanContext
from flowkb.api.goals.plan_views import open_choices
from flowkb.api.goals.question_records import with_question
from flowkb.api.plans import Plan
from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.errors import InputError
from flowkb.planner.assembly.bound_plan import BoundPlan
from flowkb.planner.assembly.stages import PlanStage
from flowkb.planner.found_plan import FoundPlan

if TYPE_CHECKING:
    from flowkb.kb.xlm.model import Flow


def assemble(
    plan: Plan,
    *,
    bind: Mapping[str, str] | None = None,
    options: Mapping[str, object] | None = None,
    auto_bind: bool = False,
) -> "Flow":
    """The plan as an xLM flow, with its fields bound and every field that nothing needs pruned.

    The arguments add to those that it was planned with. An open choice raises ChoiceError, unless
    `auto_bind` takes the nearest field; the flow then records that it did. A question with several meanings raises
    MeaningError, unless it was planned with `pick`, or only one of its meanings has the fields in `bind`. The flow
    records the question and these choices, for `replan`.
    """
    if not isinstance(plan, Plan):
        raise TypeError(f"assemble takes one of an answer's plans, such as answer.plans[0], not {type(plan).__name__}.")
    if plan._rivals:
        from flowkb.api.goals.question_answers import meaning_with

        plan = meaning_with(bind or {}, plan._rivals)
    context = plan._context
    context = context._replace(
        bind=context.bind | dict(bind or {}),
        options=context.options | as_texts(options),
        auto_bind=auto_bind or context.auto_bind,
    )
    if isinstance(plan._found, FoundPlan):
        flow = _assemble_plain(plan._found, context, context.auto_bind)
    else:
        from flowkb.api.goals.question_answers import assemble_question

        flow = assemble_question(plan._found, context, context.auto_bind, _now())
    flow = with_question(flow, plan, context)
    if _is_checked_in_full(plan, context):
        trust(flow, context.knowledge.catalogue)
    return flow


def _is_checked_in_full(plan: Plan, context: PlanContext) -> bool:
    """Whether planning has checked all that validation would. It lets a setting stay unset, and sees no tool's file."""
    if context.options or context.request.have or context.request.constraints:
        return False
    for step in plan.steps:
        pe = context.knowledge.catalogue.pes.get(step.pe)
        if pe and (pe.options or pe.sink or pe.tool):
            return False
    return True


def _assemble_plain(found: FoundPlan, context: PlanContext, auto_bind: bool) -> "Flow":
    from flowkb.planner.assembly.planned_flow import planned_flow

    bound = context.bound(found)
    if bound.refused:
        raise next(iter(bound.refused.values()))
    if bound.open_choices and not auto_bind:
        raise ChoiceError(open_choices(bound))
    joins_versions = _joins_versions(context.knowledge.catalogue, bound)
    if context.request.constraints:
        if joins_versions or any(_aggregates_joined_rows(stage, least_inputs=1) for stage in bound.stages):
            cause = (
                "This plan totals joined rows or joins versions, which only a question with no constraints can do "
                "exactly"
            )
            raise InputError(f"{cause}. Leave out the constraints, or pick another plan.")
    elif joins_versions or any(map(_aggregates_joined_rows, bound.stages)):
        return _assemble_by_homes(bound, context, auto_bind)
    return planned_flow(context.knowledge, context.request, found, bound, context.root, _now())


def _aggregates_joined_rows(stage: PlanStage, least_inputs: int = 2) -> bool:
    """Whether the stage totals so many inputs by expressions after a join, which may have repeated some of them."""
    pe = stage.pe
    if pe is None or not pe.clears or pe.native_code or len(pe.inputs) < least_inputs:
        return False
    return any(earlier.is_join for earlier in stage.upstream[0].since_cleared())


def _joins_versions(catalogue: Catalogue, bound: BoundPlan) -> bool:
    """Whether the plan has a join, and a source with versions or partitions, for which its key is not enough."""
    if not any(stage.is_join for stage in bound.stages):
        return False
    for stage in bound.stages:
        for field in stage.adds:
            if any(traits.splits_a_key for traits in catalogue.traits_of(field.type)):
                return True
    return False


def _assemble_by_homes(bound: BoundPlan, context: PlanContext, auto_bind: bool) -> "Flow":
    """The flow of a plain goal's plan as that of a question, so that each aggregate is over its own rows."""
    from flowkb.api.goals.question_answers import assemble_question, question_of_plan

    return assemble_question(question_of_plan(bound, context), context._replace(bind={}), auto_bind, _now())


def _now() -> str:
    """The time, for which SOURCE_DATE_EPOCH stands in if it is set, as reproducible builds expect."""
    fixed = os.environ.get("SOURCE_DATE_EPOCH", "")
    seconds = int(fixed) if re.fullmatch("[0-9]{1,11}", fixed) else time.time()
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
