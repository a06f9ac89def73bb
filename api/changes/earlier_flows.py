"""The question of a flow that has no record of it, as those of the first release have none.

Such a flow has its goals, its plan's id and its nodes. For a plain goal that is enough to find the same plan, and to
bind and join it in the same way. Which constraints led to that plan is not known, so no other takes its place unasked.
"""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from flowkb.api.changes.candidates import RecordedQuestion, answer_to, ways_to_settle
from flowkb.api.errors import NoPlanError
from flowkb.api.goals.context import PlanContext
from flowkb.api.goals.meanings import meaning_of_plan
from flowkb.api.store import PlanningCatalogue
from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.catalogue.types import Type, type_text
from flowkb.kb.errors import InputError, listing
from flowkb.kb.vocabulary import local_name
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Flow, Node, value_of
from flowkb.kb.xlm.question_record import PlannedAs
from flowkb.planner.assembly.bound_plan import BoundPlan
from flowkb.planner.assembly.stage_names import GOAL
from flowkb.planner.found_plan import FoundPlan
from flowkb.planner.request import as_label

_FLOW_ID = re.compile(r"(?P<plan>p[0-9a-f]{7})-[0-9a-f]{6}")
_JOINS = ("Join", "LeftOuterJoin")
_ASK_ANEW = "Plan it again with `kb plan`."


class _FlowJoin(NamedTuple):
    #: The fields that must be equal, as `step.label`, with that of the first input first.
    pairs: list[tuple[str, str]]
    is_left: bool
    window: str | None


def question_of_earlier_flow(
    flow: Flow, known: PlanningCatalogue, options: dict[str, str], timeout: float | None
) -> RecordedQuestion:
    """The question that gives this flow's plan, bindings and joins. If there is none, it raises InputError."""
    goals = _goals(flow)
    flow_id = _FLOW_ID.fullmatch(flow.metadata.flow_id)
    if not goals or not flow_id:
        raise InputError("It was not planned as a whole by `kb plan`, so it records no question.")
    if not all(map(_is_of_a_plain_plan, flow.nodes)) or any("@" in label for label in goals):
        cause = f"It records its goals, {listing(goals)}, but no conditions, totals, roles or order, as later flows do."
        raise InputError(f"{cause} `kb flow describe` says what it does. {_ASK_ANEW}")

    planned_as = PlannedAs(plan=flow_id["plan"], is_alternative=True)
    question = RecordedQuestion(_arguments(flow, goals, known.catalogue), {}, options, False, planned_as)
    gone = f"It records its goals, {listing(goals)}, but no --source, --via or --avoid, as later flows do."
    gone += f" Those goals no longer give a plan with its steps, fields and joins. {_ASK_ANEW}"
    try:
        answer = answer_to(question, known, pick=planned_as.plan, timeout=timeout)
    except InputError:
        raise InputError(gone) from None
    if not answer.plans:
        raise NoPlanError(answer)
    listed = answer.plans[0]
    found = listed._found
    context = _context_as_in_flow(flow, goals, found, listed._context) if isinstance(found, FoundPlan) else None
    if context is None:
        raise InputError(gone)

    meaning = meaning_of_plan(found, context)
    planned_as = planned_as._replace(meaning=meaning.sentence, exact_meaning=meaning.exact)
    note = "The flow records no question. Its goals, steps, fields, joins and settings are taken from its nodes."
    return replace(question, bind=context.bind, options=options | context.options, planned_as=planned_as, notes=[note])


def _goals(flow: Flow) -> dict[str, str]:
    """The column of each goal, by its label."""
    goals = {}
    for stated in flow.properties:
        if stated.ptype == conventions.GOAL:
            goals[conventions.unquote(stated.expression.leftop)] = conventions.unquote(stated.expression.rightop)
    return goals


def _is_of_a_plain_plan(node: Node) -> bool:
    return node.optype in (*_JOINS, "FlowInput") or value_of(node.properties, conventions.PE) is not None


def _arguments(flow: Flow, goals: dict[str, str], catalogue: Catalogue) -> dict[str, Any]:
    """The goal, the --have and the --sink that the flow's nodes show."""
    types: dict[str, Type] = {}
    for node in flow.nodes:
        for schema in (*node.inputs, *node.outputs):
            for attribute in schema.attributes:
                types.setdefault(attribute.name, conventions.semantic_type(attribute) or ())

    arguments: dict[str, Any] = {
        "goal": [_asked_type(label, types.get(column, ()), catalogue) for label, column in goals.items()]
    }
    for node in flow.nodes:
        pe = catalogue.pes.get(value_of(node.properties, conventions.PE) or "")
        if node.optype == "FlowInput":
            outputs = conventions.assignments(node, conventions.OUTPUT)
            arguments["have"] = [type_text(types.get(column, ())) for column, _ in outputs]
        elif pe and pe.sink:
            arguments["sink"] = pe.iri
    return arguments


def _asked_type(label: str, of_column: Type, catalogue: Catalogue) -> str:
    """The type that a goal is labelled after. Its column may be of a subtype."""
    for member in of_column:
        for iri in catalogue.above.get(member, ()) if isinstance(member, str) else ():
            if as_label(local_name(iri)) == label:
                return iri
    return type_text(of_column)


def _context_as_in_flow(
    flow: Flow, goals: dict[str, str], found: FoundPlan, context: PlanContext
) -> PlanContext | None:
    """The context with the bindings and the kinds of join under which the plan does what the flow does, if any."""
    fields = {}
    for node in flow.nodes:
        for column, label in conventions.assignments(node, conventions.OUTPUT):
            fields[column] = f"{node.name}.{label}"
    inputs = {f"{GOAL}.{label}": column for label, column in goals.items()}
    for node in flow.nodes:
        for label, column in conventions.assignments(node, conventions.INPUT):
            inputs[f"{node.name}.{label}"] = column

    bind = {}
    for stage in context.bound(found).stages:
        for socket, fitting in stage.sockets.items():
            if len(fitting) > 1 and inputs.get(str(socket)) in fields:
                bind[str(socket)] = fields[inputs[str(socket)]]
    context = context._replace(bind=bind)
    if context.bound(found).refused:
        return None

    joins = [_flow_join(node, fields) for node in flow.nodes if node.optype in _JOINS]
    for settled in ways_to_settle(found, context):
        settled_context = context._replace(bind=bind | settled)
        options = _join_options(settled_context.bound(found), joins)
        if options is not None:
            return settled_context._replace(options=options)
    return None


def _flow_join(node: Node, fields: dict[str, str]) -> _FlowJoin:
    conditions = conventions.assignments(node, conventions.JOIN_CONDITION)
    pairs = [(fields.get(left, left), fields.get(right, right)) for left, right in conditions]
    windows = [length for _, length in conventions.assignments(node, conventions.WINDOW)]
    return _FlowJoin(pairs, node.optype == "LeftOuterJoin", windows[0] if windows else None)


def _join_options(plan: BoundPlan, joins: list[_FlowJoin]) -> dict[str, str] | None:
    """The options that make each of the plan's joins one of these, or None if none do."""
    options = {}
    for stage in plan.stages:
        if not stage.is_join:
            continue
        pairs = {(str(plan.bound[left]), str(plan.bound[right])) for left, right in stage.key_sockets}
        turned = {(right, left) for left, right in pairs}
        with_kept_side_first = turned if plan.is_turned(stage) else pairs
        same = next((join for join in joins if set(join.pairs) in (pairs, turned)), None)
        if same is None or (same.is_left and set(same.pairs) != with_kept_side_first):
            return None
        if same.is_left != plan.is_left_join(stage):
            options[f"{stage.id}.kind"] = "left" if same.is_left else "inner"
        if same.window:
            options[f"{stage.id}.window"] = same.window
    return options
