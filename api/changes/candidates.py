"""The plans that a recorded question has today, each with the user's choices applied and with what it then means."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

from flowkb.api.goals.arguments import GoalArguments
from flowkb.api.goals.context import PlanContext
from flowkb.api.goals.goal_reader import Goal, listed_answer, read_goal
from flowkb.api.goals.meanings import PlanMeaning, meaning_of_plan
from flowkb.api.goals.selection import Selection, read_selection
from flowkb.api.plans import Answer, Plan
from flowkb.api.rival_plans import answer_by_keys, picked_by_keys
from flowkb.api.store import PlanningCatalogue, supposing
from flowkb.kb.catalogue.names import Names
from flowkb.kb.errors import InputError
from flowkb.kb.xlm.question_record import PlannedAs
from flowkb.planner.found_plan import FoundPlan

#: How many ways to settle the open choices of one plan are tried.
_MOST_BINDINGS = 256


@dataclass(frozen=True)
class RecordedQuestion:
    """What to ask again, and what the answer was."""

    #: For `plan`, less the next three.
    arguments: dict[str, Any]
    bind: dict[str, str]
    options: dict[str, str]
    auto_bind: bool
    planned_as: PlannedAs
    #: The keys of the choices that the user gives or unsets now.
    new_choices: frozenset[str] = frozenset()
    #: What the user should know of how it was read, a sentence each.
    notes: list[str] = field(default_factory=list)


class Candidate(NamedTuple):
    """A plan with one field for each of its choices."""

    plan: Plan
    #: Those of the user that still apply, and those that settle its open choices.
    bind: dict[str, str]
    #: The bindings that settle its open choices.
    settled: dict[str, str]
    #: The user's --bind and --set that it cannot keep, each with the cause.
    lost: dict[str, str]
    meaning: PlanMeaning


def answer_to(
    question: RecordedQuestion,
    known: PlanningCatalogue,
    *,
    top: int = 5,
    pick: int | str | None = None,
    timeout: float | None = 60,
    **arguments: Any,
) -> Answer:
    """The answer with these further arguments of `plan`. Each name stands for what it stood for, if that is there."""
    store = supposing(known._replace(names=Names(known.catalogue, frozenset(question.planned_as.names))))
    selection = read_selection(top, pick)
    goal = read_goal(store, GoalArguments(**question.arguments, **arguments), timeout)
    if question.planned_as.by_keys and not goal.is_question:
        return answer_by_keys(goal, selection)
    if selection.is_pick:
        return picked_by_keys(goal, selection) or listed_answer(goal, selection)
    return _with_own_plan(listed_answer(goal, selection), goal, question.planned_as.plan)


def _with_own_plan(answer: Answer, goal: Goal, plan_id: str) -> Answer:
    """The list, with the flow's own plan at its end if that was found by keys, and stands further down."""
    if answer.exhausted or not answer.plans or any(listed.id == plan_id for listed in answer.plans):
        return answer
    own = picked_by_keys(goal, Selection(1, id=plan_id))
    return replace(answer, plans=(*answer.plans, *own.plans)) if own else answer


def bare_answer_to(question: RecordedQuestion, known: PlanningCatalogue, **arguments: Any) -> Answer:
    """The answer with none of the user's choices, but for the options without which the question cannot be read."""
    options = {}
    for key, value in question.options.items():
        pes = [known.catalogue.pes[iri] for iri in known.names.candidates(key.rpartition(".")[0], "pe")]
        if any(pe.clears and not pe.native_code for pe in pes):
            options[key] = value
    return answer_to(question, known, options=options, **arguments)


def candidates_of(listed: Plan, question: RecordedQuestion) -> list[Candidate]:
    """The plan in each way to settle its open choices. The first takes the nearest fields, as --auto-bind does."""
    written_out = listed._context.written_out_options
    options = {key: value for key, value in question.options.items() if key not in written_out}
    context = listed._context._replace(bind=dict(question.bind), options=options)
    found = listed._found
    if not isinstance(found, FoundPlan):
        return [
            Candidate(listed, context.bind, {}, _lost_in_question(listed, context), meaning_of_plan(found, context))
        ]

    bound = context.bound(found)
    steps = {stage.id for stage in bound.stages}
    lost = {}
    for (flag, key), error in bound.refused.items():
        if flag == "bind":
            # Another input may have taken this one's place. The meaning shows whether that gets the same field.
            field_step = context.bind.pop(key).partition(".")[0]
            if field_step in steps and key not in question.new_choices:
                continue
        lost[key] = error.message

    candidates = []
    for settled in islice(ways_to_settle(found, context), _MOST_BINDINGS):
        bind = context.bind | settled
        candidates.append(Candidate(listed, bind, settled, lost, meaning_of_plan(found, context._replace(bind=bind))))
    return candidates


def ways_to_settle(found: FoundPlan, context: PlanContext) -> Iterator[dict[str, str]]:
    """Each set of further bindings that leaves the plan no open choice, nearest fields first."""
    open_choices = context.bound(found).open_choices
    if not open_choices:
        yield {}
        return
    socket, fields = next(iter(open_choices.items()))
    if str(socket) in context.bind:
        # Its binding was refused, so this is a dead end.
        return
    for fitting in fields:
        choice = {str(socket): str(fitting)}
        for rest in ways_to_settle(found, context._replace(bind=context.bind | choice)):
            yield choice | rest


def with_choices(
    question: RecordedQuestion, bind: dict[str, str], options: dict[str, str], unset: list[str]
) -> RecordedQuestion:
    """The question with these choices in place of any for the same inputs and options, and without those to `unset`."""
    keys = [*bind, *options, *unset]
    kept_bind = {key: value for key, value in question.bind.items() if not is_among(key, keys)}
    kept_options = {key: value for key, value in question.options.items() if not is_among(key, keys)}
    return replace(question, bind=kept_bind | bind, options=kept_options | options, new_choices=frozenset(keys))


def is_among(key: str, keys: list[str]) -> bool:
    """Whether one of the keys names this choice. `geoip.database` names `geoip@source.database` too."""
    step, _, label = key.partition(".")
    spellings = {key.casefold(), f"{step.partition('@')[0]}.{label}".casefold()}
    return not spellings.isdisjoint(given.casefold() for given in keys)


def _lost_in_question(listed: Plan, context: PlanContext) -> dict[str, str]:
    from flowkb.api.goals.question_views import BoundQuestion

    assert not isinstance(listed._found, FoundPlan)
    bound = BoundQuestion(listed._found, context)
    lost = {key: error.message for key, error in bound.refused.items()}
    for key, value in context.bind.items():
        try:
            BoundQuestion(listed._found, context._replace(bind={key: value})).sink_inputs()
        except InputError as error:
            lost[key] = error.message
        if not bound.agrees_with(key, value):
            lost[key] = f"No plan has {key}={value}."
    return lost
