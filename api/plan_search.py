"""Planning, and assembling a plan into a flow.

A plain goal's plans come from the search, and a question's from the graph of keys. Before a plain goal over sources
with keys is run unasked, it is planned as a question too, since only that shows whether it has several meanings.
"""

import os
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from operator import index
from typing import TYPE_CHECKING, Any

from flowkb.api.arguments import File, NameList, as_list, as_texts
from flowkb.api.errors import ChoiceError
from flowkb.api.goals.constraint_reader import read_constraints
from flowkb.api.goals.context import PlanContext
from flowkb.api.goals.plain_answers import plain_answer
from flowkb.api.goals.plan_views import open_choices
from flowkb.api.goals.question_records import asked_arguments, with_question
from flowkb.api.goals.question_syntax import is_a_question, names_a_total
from flowkb.api.goals.requests import read_list, read_request, read_timeout
from flowkb.api.goals.selection import MOST_PLANS_TO_PICK_FROM, MOST_TO_CHOOSE_FROM, read_selection
from flowkb.api.plans import Answer, Plan
from flowkb.api.store import Store, catalogue_to_plan_in
from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.errors import InputError
from flowkb.planner.assembly.bound_plan import BoundPlan
from flowkb.planner.assembly.stages import PlanStage
from flowkb.planner.found_plan import FoundPlan
from flowkb.planner.knowledge import Knowledge
from flowkb.reasoner.subsumption import Subsumption

if TYPE_CHECKING:
    from flowkb.kb.xlm.model import Flow

#: Every engine can count so many rows.
GREATEST_LIMIT = 2**31 - 1


def plan(
    store: Store,
    goal: NameList,
    *,
    source: str | None = None,
    sink: str | None = None,
    have: NameList = (),
    via: NameList = (),
    avoid: NameList = (),
    constraints: Mapping[str, object] | None = None,
    ape_config: File | Mapping[str, Any] | None = None,
    where: str | Iterable[str] | None = (),
    order_by: NameList = (),
    limit: int | None = None,
    distinct: bool = False,
    empty_groups: bool = False,
    allow_overlap: bool = False,
    engine: str | None = None,
    top: int = 5,
    ties_only: bool = False,
    on_plan: Callable[[Plan], None] | None = None,
    pick: int | str | None = None,
    timeout: float | None = 60,
    bind: Mapping[str, str] | None = None,
    options: Mapping[str, object] | None = None,
    auto_bind: bool = False,
) -> Answer:
    """The `top` cheapest plans that end in one tuple with every goal type, or the reasons that there is none.

    A goal may be a question, with totals and roles. `where` has conditions on its rows or totals, and `order_by`,
    `limit` and `distinct` shape its result. `empty_groups` keeps the groups that have no rows, and `allow_overlap`
    lets a sum count a row in several groups. A question with several meanings has a plan for each.

    `constraints` has a value for each constraint's flag, such as `{"use_all": True, "before": ["crop,frame"]}`.
    `ape_config` is a configuration of APE, or its file. What it asks for is added to the other arguments, and
    `goal` may then be empty.

    With an `engine`, only plans that it can run. `pick` gives just one plan, by rank or by id. `bind` maps
    `step.input` to a field and `options` maps `step.option` to a value; each applies to the plans that have that
    step. An open choice is no error here.

    Later plans of a plain goal can take far longer than the first. `ties_only` looks for none that costs more, and
    `on_plan` is called with each as soon as it is found. A question's plans are found together, and it ignores both.
    """
    snapshot = catalogue_to_plan_in(store)
    started = time.perf_counter()
    selection = read_selection(top, pick, ties_only)
    seconds = read_timeout(timeout)
    knowledge = Knowledge(snapshot.catalogue, snapshot.names, Subsumption(snapshot.catalogue))
    of_ape = None
    if ape_config is not None:
        from flowkb.api.goals.ape_config import read_ape_config

        of_ape = read_ape_config(knowledge, ape_config)
        goal = of_ape.goal + as_list(goal)
        have = of_ape.have + as_list(have)
        avoid = of_ape.avoid + as_list(avoid)
    to_keep = read_constraints(knowledge, of_ape.constraints if of_ape else None, constraints)
    goal = read_list("--goal", goal)
    where = read_list("--where", where or None)
    order_by = read_list("--order-by", order_by)
    if limit is not None and not 0 <= index(limit) <= GREATEST_LIMIT:
        raise InputError(f"--limit must be from 0 to {GREATEST_LIMIT:,}.")

    has_question_flags = any((where, order_by, limit is not None, distinct, empty_groups, allow_overlap))
    if to_keep:
        _refuse_a_question(has_question_flags, goal, knowledge)
    is_question = not to_keep and (has_question_flags or is_a_question(goal, knowledge))
    types = () if is_question else goal
    request = read_request(knowledge.catalogue, knowledge.names, types, source, sink, have, via, avoid, engine, to_keep)
    # Each parameter is recorded as it stands here, so none may have been bound to anything but its texts.
    asked = asked_arguments(locals(), plan.__kwdefaults__ or {}, request)
    context = PlanContext(knowledge, snapshot.root, request, dict(bind or {}), as_texts(options), auto_bind, asked)
    if to_keep:
        return plain_answer(context, selection, started, seconds, on_plan)
    if not is_question:
        _require_a_goal(request.goal)
        answer = plain_answer(context, selection, started, seconds, on_plan)
        if answer.plans or answer.timed_out or not names_a_total(knowledge, request):
            return answer
        request = request._replace(goal=())

    # A plain goal should not wait for the SQL parser to be imported.
    from flowkb.api.goals.question_answers import question_answer
    from flowkb.planner.questions.reader import read_question

    question = read_question(knowledge, request, goal, where, order_by, context.options)
    _require_a_goal(question.columns)
    question = question._replace(limit=limit, distinct=distinct, empty_groups=empty_groups, allow_overlap=allow_overlap)
    of_steps = {key: value for key, value in context.options.items() if key not in question.used_options}
    written_out = {key: context.options[key] for key in question.used_options}
    context = context._replace(request=request, options=of_steps, written_out_options=written_out)
    return question_answer(context, question, selection, started, seconds)


def plans_to_choose_from(store: Store, goal: NameList, **arguments: Any) -> Answer:
    """The plans between which only the user can decide: one for each meaning, or else those of the least cost.

    The arguments are those of `plan`, but for `top`. A plain goal whose sources have keys may have several meanings
    too, though its list of plans does not show that.
    """
    goal = read_list("--goal", goal)
    pick = arguments.pop("pick", None)
    if pick is not None:
        try:
            return plan(store, goal, pick=pick, **arguments)
        except InputError:
            # The id may be that of a plain goal's meaning, which is not among its listed plans.
            by_keys = _by_keys(plan(store, goal, top=1, **arguments), arguments, MOST_PLANS_TO_PICK_FROM)
            picked = tuple(replace(found, _rivals=()) for found in by_keys.plans if found.id == pick)
            if not picked:
                raise
            return replace(by_keys, plans=picked)

    answer = _by_keys(_cheapest_plans(store, goal, arguments), arguments, MOST_TO_CHOOSE_FROM)
    if not answer.plans:
        return answer
    first = answer.plans[0]
    return replace(answer, plans=first._rivals or tuple(other for other in answer.plans if other.cost == first.cost))


def _cheapest_plans(store: Store, goal: NameList, arguments: Mapping[str, Any]) -> Answer:
    try:
        return plan(store, goal, top=MOST_TO_CHOOSE_FROM, ties_only=True, **arguments)
    except InputError:
        if not (arguments.get("bind") or arguments.get("options")):
            raise
        # A setting is no mistake if a costlier plan takes it.
        return plan(store, goal, top=MOST_TO_CHOOSE_FROM, **arguments)


def answer_by_keys(
    store: Store,
    goal: NameList,
    *,
    top: int = 5,
    pick: int | str | None = None,
    bind: Mapping[str, str] | None = None,
    options: Mapping[str, object] | None = None,
    **arguments: Any,
) -> Answer:
    """The answer to a plain goal as a question, with a plan for each meaning. The arguments are those of `plan`."""
    from flowkb.api.goals.question_answers import as_question, question_answer

    answer = plan(store, goal, top=1, **arguments)
    if not answer.plans:
        return answer
    context = answer.plans[0]._context._replace(bind=dict(bind or {}), options=as_texts(options))
    seconds = read_timeout(arguments.get("timeout", 60))
    return question_answer(context, as_question(context), read_selection(top, pick), time.perf_counter(), seconds)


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
    return with_question(flow, plan, context)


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
            cause = "This plan totals joined rows or joins versions, which only a question does exactly"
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


def _by_keys(answer: Answer, arguments: Mapping[str, Any], top: int) -> Answer:
    """For a plain goal whose cheapest plan joins a source with a key, the answer to it as a question."""
    if not answer.plans or not isinstance(found := answer.plans[0]._found, FoundPlan):
        return answer
    context = answer.plans[0]._context
    stages = context.bound(found).stages
    has_keyed_join = any(stage.is_join for stage in stages) and any(stage.keys for stage in stages)
    if not has_keyed_join or context.bind or context.auto_bind or context.request.have:
        return answer
    if context.request.constraints:
        return _with_rival_meanings(answer)

    from flowkb.api.goals.question_answers import as_question, question_answer

    context = context._replace(options=as_texts(arguments.get("options")))
    seconds = read_timeout(arguments.get("timeout", 60))
    by_keys = question_answer(context, as_question(context), read_selection(top, None), time.perf_counter(), seconds)
    # A listed plan that takes the same steps is the same plan, and its joins have the names that the list shows.
    listed = answer.plans[0]
    if by_keys.timed_out:
        # It is not known whether the listed plan is the only meaning.
        return by_keys
    if not by_keys.plans:
        # The listed plan joins on no key, which its warning says. That is for the user to pick.
        return by_keys if listed.warnings else answer
    first, *others = by_keys.plans
    is_settled = not first._rivals and all(other.cost > first.cost for other in others)
    if is_settled and first.id == listed.id and not (listed.choices or listed.warnings or first.totals):
        return replace(answer, plans=(listed,))
    return by_keys


def _with_rival_meanings(answer: Answer) -> Answer:
    """The answer for a goal with constraints, with the cheapest plan of each meaning as rivals if there are several."""
    from flowkb.api.goals.meanings import meaning_of_plan

    by_meaning: dict[str, Plan] = {}
    for listed in answer.plans:
        if not listed.warnings or not by_meaning:
            meaning = meaning_of_plan(listed._found, listed._context).sentence
            by_meaning.setdefault(meaning, replace(listed, meaning=meaning))
    if len(by_meaning) < 2:
        return answer
    return replace(answer, plans=(replace(answer.plans[0], _rivals=tuple(by_meaning.values())),))


def _refuse_a_question(has_question_flags: bool, goal: list[str], knowledge: Knowledge) -> None:
    alternatives = "|".join(goal).split("|")
    if has_question_flags or is_a_question(alternatives, knowledge):
        raise InputError("Constraints need a goal that is a list of types, with no total, role, condition or order.")


def _require_a_goal(items: tuple[object, ...]) -> None:
    if not items:
        raise InputError("The goal needs at least one type. `kb plan --explore` shows those within reach.")


def _now() -> str:
    """The time, for which SOURCE_DATE_EPOCH stands in if it is set, as reproducible builds expect."""
    fixed = os.environ.get("SOURCE_DATE_EPOCH", "")
    seconds = int(fixed) if re.fullmatch("[0-9]{1,11}", fixed) else time.time()
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
