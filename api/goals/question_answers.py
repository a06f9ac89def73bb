"""The answer for a question, and the flow of one of its plans."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from flowkb.api.errors import ChoiceError, MeaningError
from flowkb.api.goals.context import PlanContext
from flowkb.api.goals.plan_views import refuse_unused_settings
from flowkb.api.goals.question_views import BoundQuestion
from flowkb.api.goals.selection import MOST_TO_CHOOSE_FROM, Selection
from flowkb.api.plans import Answer, Plan
from flowkb.kb.catalogue.types import substitute
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name
from flowkb.planner.assembly.bound_plan import BoundPlan
from flowkb.planner.clock import OutOfTimeError, tick, time_limit
from flowkb.planner.dead_ends.near_misses import inputs_text
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.questions.model import GoalColumn, Question, Subject
from flowkb.planner.questions.question_planner import QuestionPlan, QuestionPlanner
from flowkb.planner.questions.role_hints import RoleHints
from flowkb.planner.reason import Reason

if TYPE_CHECKING:
    from flowkb.kb.xlm.model import Flow


def question_answer(
    context: PlanContext, question: Question, selection: Selection, started: float, seconds: float
) -> Answer:
    """The selected plans, or the reasons that there are none. If time runs out, there are neither."""
    planner = QuestionPlanner(context.knowledge, context.request, question, context.options)
    try:
        with time_limit(seconds - (time.perf_counter() - started)):
            found = planner.plans()
            bound = _agreeing([BoundQuestion(plan, context) for plan in found], context)
            if not planner.is_complete and not selection.is_pick:
                _refuse_to_settle_by_bind(found, bound)
            feeding = [plan for plan in bound if plan.sink_inputs()]
            plans = _selected(context.knowledge, feeding, selection)
    except OutOfTimeError:
        return Answer((), (), exhausted=False, timed_out=True, search_seconds=time.perf_counter() - started)

    reasons = [] if found else planner.reasons()
    if bound and not feeding and context.request.sink:
        needs = inputs_text(context.knowledge.names, context.knowledge.catalogue.pes[context.request.sink].inputs)
        reasons = [Reason("conflict", f"The sink takes a different field for each of {needs}.")]
    if feeding and not plans:
        raise selection.not_found(len(feeding))
    exhausted = planner.is_complete and len(plans) == len(feeding)
    return Answer(plans, tuple(reasons), exhausted, False, time.perf_counter() - started)


def as_question(context: PlanContext) -> Question:
    """A plain goal as a question, whose columns take the names of their fields."""
    request = context.request
    subjects = {goal.label: Subject(goal.label, goal.alternatives[0]) for goal in request.goal}
    columns = tuple(GoalColumn(Name(label), "") for label in subjects)
    meets = context.knowledge.subsumption.meets
    for_the_sink = []
    for parameter in context.knowledge.catalogue.pes[request.sink].inputs if request.sink else ():
        if not any(meets(subject.type, parameter, {}) for subject in subjects.values()):
            subject = Subject(f"sink_{parameter.label}", substitute(parameter.alternatives[0], {}))
            subjects[subject.label] = subject
            for_the_sink.append(subject.label)
    return Question(subjects, columns, for_the_sink=tuple(for_the_sink))


def question_of_plan(bound: BoundPlan, context: PlanContext) -> QuestionPlan:
    """The plan for a plain goal as a question, with no other PEs than those of one of its listed plans."""
    from flowkb.planner.plain_plans import with_only

    used = {stage.pe.iri for stage in bound.stages if stage.pe}
    knowledge = context.knowledge._replace(catalogue=with_only(context.knowledge.catalogue, used))
    planner = QuestionPlanner(knowledge, context.request, as_question(context), context.options)
    plans = _agreeing([BoundQuestion(plan, context) for plan in planner.plans()], context._replace(bind={}))
    if not plans:
        raise InputError(" ".join(" ".join([reason.message, *reason.details]) for reason in planner.reasons()))
    if rivals := _selected(context.knowledge, plans, Selection(1))[0]._rivals:
        raise MeaningError(rivals)
    return plans[0].plan


def assemble_question(plan: QuestionPlan, context: PlanContext, auto_bind: bool, created: str) -> "Flow":
    from flowkb.planner.answers.result import question_flow

    bound = BoundQuestion(plan, context)
    _agreeing([bound], context)
    sink_inputs = bound.sink_inputs()
    if sink_inputs is None:
        raise InputError("With these bindings, two inputs of the sink would take the same field.")
    if sink_inputs.choices and not auto_bind:
        raise ChoiceError(sink_inputs.choices)
    knowledge, request = context.knowledge, context.request
    return question_flow(knowledge, request, plan, bound.options, sink_inputs.subjects, context.root, created)


def meaning_with(bind: Mapping[str, str], rivals: tuple[Plan, ...]) -> Plan:
    """The one meaning of a question that has the fields in `bind`. If they do not settle it, MeaningError is raised."""
    agreeing = []
    for rival in rivals:
        if bind and isinstance(rival._found, QuestionPlan):
            bound = BoundQuestion(rival._found, rival._context)
            if all(bound.agrees_with(key, value) for key, value in bind.items()):
                agreeing.append(rival)
    # A list that was cut short may lack another that agrees.
    if len(agreeing) != 1 or len(rivals) == MOST_TO_CHOOSE_FROM:
        raise MeaningError(rivals)
    return agreeing[0]


def _agreeing(plans: list[BoundQuestion], context: PlanContext) -> list[BoundQuestion]:
    """The plans that have what each --bind asks for. It raises InputError for a --bind or a --set that none takes."""
    if not plans:
        return []
    for key, value in context.bind.items():
        plans = [plan for plan in plans if plan.agrees_with(key, value)]
        if not plans:
            raise InputError(
                f"No plan has {key}={value}. In a question, a role says which field is meant: type@{value}."
            )
    refuse_unused_settings([plan.refused for plan in plans])
    return plans


def _refuse_to_settle_by_bind(found: list[QuestionPlan], agreeing: list[BoundQuestion]) -> None:
    """Raise InputError if --bind leaves one of several meanings. The list was cut short, so another may agree too."""
    meanings_left = {bound.plan.meaning for bound in agreeing}
    if len(meanings_left) == 1 and any(plan.meaning not in meanings_left for plan in found):
        raise InputError("The question has too many meanings for --bind to settle. Write a role, or give --pick.")


def _selected(knowledge: Knowledge, plans: list[BoundQuestion], selection: Selection) -> tuple[Plan, ...]:
    """The views of the selected plans. Unless one was picked, each knows of the other meanings."""
    cheapest: dict[str, int] = {}
    for rank, bound in enumerate(plans, 1):
        cheapest.setdefault(bound.plan.meaning, rank)
    hints = RoleHints(knowledge, [plans[rank - 1].plan for rank in cheapest.values()])
    selected = [rank for rank, bound in enumerate(plans, 1) if selection.includes(rank, bound.plan.id)]
    if selection.ties_only:
        # Cost never chooses between meanings.
        tied = {rank for rank in selected if plans[rank - 1].plan.cost == plans[0].plan.cost}
        selected = [rank for rank in selected if rank in tied or rank in cheapest.values()]
    rivals = [] if selection.is_pick or len(cheapest) < 2 else list(cheapest.values())[:MOST_TO_CHOOSE_FROM]

    views = {}
    for rank in {*selected, *rivals}:
        tick()
        views[rank] = replace(plans[rank - 1].view(rank, hints), _is_alternative=rank not in cheapest.values())
    return tuple(replace(views[rank], _rivals=tuple(views[rival] for rival in rivals)) for rank in selected)
