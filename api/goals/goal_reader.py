"""From a call's arguments to a goal that is ready to be planned, and from that to its answer."""

import time
from collections.abc import Callable
from operator import index
from typing import NamedTuple

from flowkb.api.arguments import as_list, as_texts
from flowkb.api.goals.arguments import GREATEST_LIMIT, GoalArguments
from flowkb.api.goals.constraint_reader import read_constraints
from flowkb.api.goals.context import PlanContext
from flowkb.api.goals.plain_answers import plain_answer
from flowkb.api.goals.question_records import asked_arguments
from flowkb.api.goals.question_syntax import is_a_question, names_a_total
from flowkb.api.goals.requests import read_list, read_request, read_timeout
from flowkb.api.goals.selection import Selection
from flowkb.api.plans import Answer, Plan
from flowkb.api.store import Store, catalogue_to_plan_in
from flowkb.kb.errors import InputError
from flowkb.planner.constraints import Constraint
from flowkb.planner.knowledge import Knowledge
from flowkb.reasoner.subsumption import Subsumption

_NO_GOAL = "The goal needs at least one type. `kb plan --explore` shows those within reach."


class Goal(NamedTuple):
    """The names of a plain goal are resolved in its request. A question's texts are read when it is answered."""

    context: PlanContext
    #: Its goal, conditions and order are lists of texts.
    arguments: GoalArguments
    is_question: bool
    #: When the catalogue had been loaded, by `time.perf_counter`, and how long all planning may take from then.
    started: float
    seconds: float


def read_goal(store: Store, arguments: GoalArguments, timeout: float | None) -> Goal:
    """The goal. It raises InputError for a name that is unknown, or for arguments that do not go together."""
    known = catalogue_to_plan_in(store)
    started = time.perf_counter()
    seconds = read_timeout(timeout)
    knowledge = Knowledge(known.catalogue, known.names, Subsumption(known.catalogue))
    arguments, constraints = _with_ape_config(knowledge, arguments)
    arguments = _within_limits(arguments)

    is_question = _is_question(knowledge, arguments, constraints)
    request = read_request(
        knowledge.catalogue,
        knowledge.names,
        () if is_question else arguments.goal,
        arguments.source,
        arguments.sink,
        arguments.have,
        arguments.via,
        arguments.avoid,
        arguments.engine,
        constraints,
    )
    bind = dict(arguments.bind or {})
    asked = asked_arguments(arguments, request)
    context = PlanContext(knowledge, known.root, request, bind, as_texts(arguments.options), arguments.auto_bind, asked)
    if not (is_question or request.goal or constraints):
        raise InputError(_NO_GOAL)
    return Goal(context, arguments, is_question, started, seconds)


def listed_answer(goal: Goal, selection: Selection, on_plan: Callable[[Plan], None] | None = None) -> Answer:
    """The selected plans, as `kb plan` lists them."""
    context = goal.context
    if not goal.is_question:
        answer = plain_answer(context, selection, goal.started, goal.seconds, on_plan)
        has_no_plan = not answer.plans and not answer.timed_out
        if not (has_no_plan and names_a_total(context.knowledge, context.request)):
            return answer
    return _answer_to_question(goal, selection)


def _answer_to_question(goal: Goal, selection: Selection) -> Answer:
    # A plain goal should not wait for the SQL parser to be imported.
    from flowkb.api.goals.question_answers import question_answer
    from flowkb.planner.questions.reader import read_question

    context = goal.context
    arguments = goal.arguments
    request = context.request._replace(goal=())
    columns, where, order_by = map(as_list, (arguments.goal, arguments.where, arguments.order_by))
    question = read_question(context.knowledge, request, columns, where, order_by, context.options)
    if not question.columns:
        raise InputError(_NO_GOAL)
    question = question._replace(
        limit=arguments.limit,
        distinct=arguments.distinct,
        empty_groups=arguments.empty_groups,
        allow_overlap=arguments.allow_overlap,
    )
    of_steps = {key: value for key, value in context.options.items() if key not in question.used_options}
    written_out = {key: context.options[key] for key in question.used_options}
    context = context._replace(request=request, options=of_steps, written_out_options=written_out)
    return question_answer(context, question, selection, goal.started, goal.seconds)


def _with_ape_config(knowledge: Knowledge, arguments: GoalArguments) -> tuple[GoalArguments, tuple[Constraint, ...]]:
    """The arguments and the constraints, each with what a configuration of APE adds."""
    if arguments.ape_config is None:
        return arguments, read_constraints(knowledge, None, arguments.constraints)
    from flowkb.api.goals.ape_config import read_ape_config

    of_ape = read_ape_config(knowledge, arguments.ape_config)
    arguments = arguments._replace(
        goal=of_ape.goal + as_list(arguments.goal),
        have=of_ape.have + as_list(arguments.have),
        avoid=of_ape.avoid + as_list(arguments.avoid),
    )
    return arguments, read_constraints(knowledge, of_ape.constraints, arguments.constraints)


def _within_limits(arguments: GoalArguments) -> GoalArguments:
    """The arguments, with the texts of a question as lists. It raises InputError for one that is past its limit."""
    arguments = arguments._replace(
        goal=read_list("--goal", arguments.goal),
        where=read_list("--where", arguments.where or None),
        order_by=read_list("--order-by", arguments.order_by),
    )
    if arguments.limit is not None and not 0 <= index(arguments.limit) <= GREATEST_LIMIT:
        raise InputError(f"--limit must be from 0 to {GREATEST_LIMIT:,}.")
    return arguments


def _is_question(knowledge: Knowledge, arguments: GoalArguments, constraints: tuple[Constraint, ...]) -> bool:
    """Whether the goal is a question. It raises InputError for one with constraints."""
    texts = as_list(arguments.goal)
    if constraints:
        # With constraints, a bar stands between alternative types.
        texts = "|".join(texts).split("|")
    is_question = arguments.has_question_flags or is_a_question(texts, knowledge)
    if is_question and constraints:
        raise InputError("Constraints need a goal that is a list of types, with no total, role, condition or order.")
    return is_question
