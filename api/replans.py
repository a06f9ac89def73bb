"""Planning a flow again, from the question that it records: `kb flow replan`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from flowkb.api.arguments import File, NameList, as_list, as_texts
from flowkb.api.assembly import assemble
from flowkb.api.changes.candidates import RecordedQuestion, answer_to, with_choices
from flowkb.api.changes.recorded_questions import recorded_question
from flowkb.api.changes.successors import Successor, picked_successor, successor
from flowkb.api.errors import MeaningError, NoPlanError
from flowkb.api.flows.reader import as_flow
from flowkb.api.goals.meanings import meaning_of_plan
from flowkb.api.goals.requests import read_timeout
from flowkb.api.plans import Plan
from flowkb.api.store import PlanningCatalogue, Store, catalogue_to_plan_in
from flowkb.kb.errors import InputError, listing
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.model import Flow, value_of
from flowkb.planner.found_plan import FoundPlan


@dataclass(frozen=True)
class Replan:
    """A flow that was planned again. Its `notes` say how it differs from the old one, a sentence each."""

    flow: Flow
    plan: Plan
    notes: tuple[str, ...]


def replan(
    store: Store,
    flow: Flow | File,
    *,
    pick: int | str | None = None,
    bind: Mapping[str, str] | None = None,
    options: Mapping[str, object] | None = None,
    auto_bind: bool = False,
    unset: NameList = (),
    timeout: float | None = 60,
) -> Replan:
    """The flow planned again in today's catalogue: the cheapest plan that means the same and keeps the user's choices.

    `bind` and `options` add to those choices or replace them, and `unset` has the keys of those to leave out. If no
    plan means the same, or several tie, this raises MeaningError, and `pick` takes one of its plans. A choice that
    cannot be kept raises InputError, and a new one that is open ChoiceError. Nothing is written or registered.
    """
    read_timeout(timeout)
    known = catalogue_to_plan_in(store)
    old = as_flow(store, flow)
    new_bind = dict(bind or {})
    new_options = as_texts(options)
    to_unset = as_list(unset)
    try:
        recorded = recorded_question(old, known, timeout, [*new_bind, *new_options], to_unset)
        recorded = replace(recorded, auto_bind=recorded.auto_bind or auto_bind)
        question = with_choices(recorded, new_bind, new_options, to_unset)
        found = _successor(recorded, question, known, pick, timeout)
        plan = _plan_with_choices(question, found, known, timeout)
        if pick is None:
            plan = replace(plan, _is_alternative=question.planned_as.is_alternative)
        new = assemble(plan)
    except InputError as error:
        error.message = f"{old.file or 'The flow'} cannot be planned again. {error.message}"
        error.file = None
        raise
    # A stored flow is known by its name.
    new = replace(new, metadata=replace(new.metadata, name=old.metadata.name or new.metadata.name))
    notes = [*question.notes, *_differences(old, new, question, found, plan)]
    if any(source.name == old.file for source in known.catalogue.sources):
        notes.append("The store keeps the old flow until you register the new one in its place.")
    return Replan(new, plan, tuple(notes))


def _successor(
    recorded: RecordedQuestion,
    question: RecordedQuestion,
    known: PlanningCatalogue,
    pick: int | str | None,
    timeout: float | None,
) -> Successor:
    """The plan to take for the question, which is the recorded one with the choices that the user gives now."""
    if pick is not None:
        return picked_successor(question, known, pick, timeout)
    try:
        return successor(question, known, timeout)
    except MeaningError as error:
        if not question.new_choices:
            raise
        # If the plan means the same but for the new choices, then the user has asked for the difference.
        try:
            unchanged = successor(recorded, known, timeout).candidate
            settled = {key: field for key, field in unchanged.settled.items() if key not in question.new_choices}
            return picked_successor(replace(question, bind=settled | question.bind), known, unchanged.plan.id, timeout)
        except InputError:
            raise error from None


def _plan_with_choices(
    question: RecordedQuestion, found: Successor, known: PlanningCatalogue, timeout: float | None
) -> Plan:
    candidate = found.candidate
    answer = answer_to(
        question,
        known,
        pick=candidate.plan.id,
        bind=candidate.bind,
        options=question.options,
        auto_bind=question.auto_bind,
        timeout=timeout,
    )
    if not answer.plans:
        raise NoPlanError(answer)
    return answer.plans[0]


def _differences(old: Flow, new: Flow, question: RecordedQuestion, found: Successor, plan: Plan) -> list[str]:
    notes = []
    meaning = meaning_of_plan(plan._found, plan._context)
    if meaning.exact != question.planned_as.exact_meaning and meaning.sentence != question.planned_as.meaning:
        notes.append(f"It now means: {meaning.sentence}.")

    old_steps = _steps(old)
    new_steps = _steps(new)
    if gained := [name for iri, name in new_steps.items() if iri not in old_steps]:
        notes.append(f"It now uses {listing(gained)}.")
    if dropped := [name for iri, name in old_steps.items() if iri not in new_steps]:
        notes.append(f"It no longer uses {listing(dropped)}.")
    old_cost = value_of(old.resources, "cost")
    if old_cost and old_cost != str(plan.cost):
        notes.append(f"Its cost was {old_cost} and is now {plan.cost}.")

    # A question's other meanings are no news, and nor is a plan that the user has passed over.
    cheapest = found.cheapest
    if isinstance(cheapest._found, FoundPlan) and cheapest.cost < plan.cost and not plan._is_alternative:
        cause = f"Plan {cheapest.id} costs only {cheapest.cost}, but it may give other rows or lose a choice of yours."
        notes.append(f"{cause} `--pick {cheapest.id}` takes it.")
    return notes


def _steps(flow: Flow) -> dict[str, str]:
    """The name of a node for each of the flow's PEs, by the PE's IRI."""
    steps: dict[str, str] = {}
    for node in flow.nodes:
        if iri := value_of(node.properties, conventions.PE):
            steps.setdefault(iri, node.name)
    return steps
