"""Recording in a flow the question that it was planned for, so that `replan` can ask it again.

Each of the `GoalArguments` is recorded, but for those in `_NOT_ASKED`. So a new one needs no code here, as long as it
is a text, a number, a flag, or a list or a mapping of texts.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import index
from typing import TYPE_CHECKING, Any, SupportsIndex

from flowkb.api.goals.arguments import GoalArguments
from flowkb.api.goals.constraint_reader import recorded_constraints
from flowkb.api.goals.context import PlanContext
from flowkb.api.plans import Plan
from flowkb.kb.passwords import masked
from flowkb.planner.assembly.settings import StageOption, read_binding
from flowkb.planner.constraints import subject_text
from flowkb.planner.found_plan import FoundPlan
from flowkb.planner.request import Request

if TYPE_CHECKING:
    from flowkb.kb.xlm.model import Flow

#: Assembling can add to the first three, so they are recorded then. What APE's configuration asks is recorded as the
#: other arguments.
_NOT_ASKED = ("bind", "options", "auto_bind", "ape_config")


def asked_arguments(given: GoalArguments, request: Request) -> dict[str, Any]:
    """The arguments as JSON has them, less those at their defaults.

    What the request has resolved is given by IRI, so that no namesake which is registered later takes its place.
    """
    resolved = {
        "goal": [subject_text(goal.alternatives) for goal in request.goal] or given.goal,
        "have": [subject_text(field.alternatives) for field in request.have],
        "source": request.source,
        "sink": request.sink,
        "via": request.via,
        "avoid": request.avoid,
        "engine": request.engine,
        "constraints": recorded_constraints(request.constraints),
    }
    arguments: dict[str, object] = {"goal": resolved["goal"]}
    for name, default in GoalArguments._field_defaults.items():
        if name in _NOT_ASKED:
            continue
        value = _as_json(resolved.get(name, getattr(given, name)))
        if isinstance(default, bool):
            value = bool(value)
        if value != default and value not in (None, "", [], {}):
            arguments[name] = value
    return arguments


def with_question(flow: "Flow", plan: Plan, context: PlanContext) -> "Flow":
    """The plan's flow, with the record of its question. The context has all the user's choices."""
    from flowkb.api.goals.meanings import meaning_of_plan
    from flowkb.kb.xlm.question_record import PlannedAs, QuestionRecord, graph_hash, record_properties

    bind, options = _choices(plan, context)
    choices = {"bind": bind, "options": _recorded_options(flow, options), "auto_bind": context.auto_bind}
    arguments = {**context.asked, **{name: value for name, value in choices.items() if value}}
    meaning = meaning_of_plan(plan._found, context)
    planned_as = PlannedAs(
        plan=plan.id,
        meaning=meaning.sentence,
        exact_meaning=meaning.exact,
        names=meaning.names,
        by_keys=bool(context.request.goal) and not isinstance(plan._found, FoundPlan),
        is_alternative=plan._is_alternative,
        graph=graph_hash(flow),
    )
    return replace(flow, properties=(*flow.properties, *record_properties(QuestionRecord(arguments, planned_as))))


def _as_json(value: object) -> object:
    if value is None or isinstance(value, str | bool | float):
        return value
    if isinstance(value, SupportsIndex):
        return index(value)
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [_as_json(item) for item in value]
    return str(value)


def _choices(plan: Plan, context: PlanContext) -> tuple[dict[str, str], dict[StageOption, str]]:
    """The user's --bind and --set, under the names that the plan has for their steps."""
    if isinstance(plan._found, FoundPlan):
        bound = context.bound(plan._found)
        bind = {}
        for key, value in context.bind.items():
            socket, field = read_binding(bound.stages, context.knowledge.names, key, value)
            bind[str(socket)] = str(field)
        return dict(sorted(bind.items())), bound.options

    from flowkb.api.goals.question_views import BoundQuestion

    options = BoundQuestion(plan._found, context).options
    for key, value in context.written_out_options.items():
        pe_name, _, label = key.rpartition(".")
        options[StageOption(pe_name, label)] = value
    return dict(sorted(context.bind.items())), options


def _recorded_options(flow: "Flow", options: Mapping[StageOption, str]) -> dict[str, str | None]:
    """Each value with no password in it, or None where a node has it."""
    from flowkb.kb.xlm.pe_facts import option_in_use

    nodes = {node.name: node for node in flow.nodes}
    recorded: dict[str, str | None] = {}
    for (step, label), value in sorted(options.items()):
        is_on_node = step in nodes and option_in_use(nodes[step], label) is not None
        recorded[f"{step}.{label}"] = None if is_on_node else masked(label, value)
    return recorded
