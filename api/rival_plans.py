"""The plans between which only the user can decide: one for each meaning, or else those of the least cost.

A plain goal that joins sources with keys may have several meanings, though its list of plans does not show that. So
it is answered *by keys*, as a question. Where the catalogue shows that every plan has such a join, that comes first,
and the search for the list, which looks at every table, is not needed.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from flowkb.api.arguments import NameList
from flowkb.api.goals.arguments import GoalArguments
from flowkb.api.goals.context import PlanContext
from flowkb.api.goals.goal_reader import Goal, listed_answer, read_goal
from flowkb.api.goals.plain_answers import plan_with_same_steps
from flowkb.api.goals.selection import MOST_TO_CHOOSE_FROM, Selection, read_selection
from flowkb.api.plans import Answer, Plan
from flowkb.api.store import Store
from flowkb.kb.errors import InputError
from flowkb.kb.vocabulary import JOIN
from flowkb.planner.found_plan import FoundPlan


def plans_to_choose_from(
    store: Store, goal: NameList, *, pick: int | str | None = None, timeout: float | None = 60, **arguments: Any
) -> Answer:
    """A plan for each meaning, or else those of the least cost. The arguments are those of `plan`, but for `top`."""
    selection = read_selection(MOST_TO_CHOOSE_FROM, pick)
    asked = read_goal(store, GoalArguments(goal, **arguments), timeout)
    if selection.is_pick:
        return _picked(asked, selection)

    answer = _with_every_meaning(asked, selection)
    if not answer.plans:
        return answer
    first = answer.plans[0]
    if first._rivals:
        return replace(answer, plans=first._rivals)
    return replace(answer, plans=tuple(other for other in answer.plans if other.cost == first.cost))


def answer_by_keys(goal: Goal, selection: Selection) -> Answer:
    """The answer to a plain goal as a question, with a plan for each meaning."""
    from flowkb.api.goals.question_answers import as_question, question_answer

    return question_answer(goal.context, as_question(goal.context), selection, goal.started, goal.seconds)


def picked_by_keys(goal: Goal, selection: Selection) -> Answer | None:
    """The plan with the selected id, if it is one of the goal's by keys. It is as the list has it, if the list does."""
    if not (selection.id and _needs_a_keyed_join(goal)):
        return None
    try:
        answer = answer_by_keys(goal, selection)
    except InputError:
        return None
    if not answer.plans:
        return None
    listed = plan_with_same_steps(answer.plans[0], goal.context, goal.started, goal.seconds)
    return replace(answer, plans=(listed,)) if listed else answer


def _picked(goal: Goal, selection: Selection) -> Answer:
    # A meaning's plan can stand very far down the list.
    if answer := picked_by_keys(goal, selection):
        return answer
    try:
        return listed_answer(goal, selection)
    except InputError:
        # The id may be that of a meaning which is not among the listed plans.
        if selection.id and _may_go_by_keys(goal) and _has_keyed_join(listed_answer(goal, Selection(1))):
            with suppress(InputError):
                if answer := answer_by_keys(goal, selection):
                    return answer
        raise


def _with_every_meaning(goal: Goal, selection: Selection) -> Answer:
    """The cheapest plans, of which the first has its rivals if there are several meanings."""
    by_keys = None
    if _needs_a_keyed_join(goal):
        by_keys = answer_by_keys(goal, selection)
        if by_keys.plans or by_keys.timed_out:
            return _as_listed(goal, by_keys)

    listed = _cheapest_listed(goal)
    if not _has_keyed_join(listed) or _has_own_bindings(listed.plans[0]._context):
        return listed
    if goal.context.request.constraints:
        return _with_rival_meanings(listed)
    if by_keys is None:
        by_keys = answer_by_keys(goal._replace(context=goal.context._replace(bind={})), selection)
    if by_keys.plans or by_keys.timed_out:
        return _as_listed(goal, by_keys)
    # A listed plan that joins on no key says so in a warning. It is for the user to pick.
    return by_keys if listed.plans[0].warnings else listed


def _cheapest_listed(goal: Goal) -> Answer:
    try:
        return listed_answer(goal, Selection(MOST_TO_CHOOSE_FROM, ties_only=True))
    except InputError:
        if not (goal.context.bind or goal.context.options):
            raise
        # A setting is no mistake if a costlier plan takes it.
        return listed_answer(goal, Selection(MOST_TO_CHOOSE_FROM))


def _as_listed(goal: Goal, by_keys: Answer) -> Answer:
    """The answer by keys. If that leaves one plan, it is as the list has it, so that its joins have the same names."""
    if not by_keys.plans:
        return by_keys
    first, *others = by_keys.plans
    is_settled = not first._rivals and all(other.cost > first.cost for other in others)
    if not is_settled or first.totals:
        return by_keys
    listed = plan_with_same_steps(first, goal.context, goal.started, goal.seconds)
    if listed is None or listed.choices or listed.warnings:
        return by_keys
    if _joined_fields(listed) == _joined_fields(first):
        return replace(by_keys, plans=(listed,))

    # The list joins the same steps in another sound way. If it has that plan first, that is what the user has seen.
    cheapest = _cheapest_listed(goal)
    if cheapest.plans and cheapest.plans[0].id != first.id:
        return by_keys
    return replace(cheapest, plans=cheapest.plans[:1])


def _joined_fields(plan: Plan) -> set[frozenset[str | None]]:
    """The fields of both sides of each join. The same steps can be joined in several ways."""
    return {frozenset(step.inputs.values()) for step in plan.steps if step.pe == JOIN}


def _may_go_by_keys(goal: Goal) -> bool:
    return not (goal.is_question or goal.context.request.constraints or _has_own_bindings(goal.context))


def _has_own_bindings(context: PlanContext) -> bool:
    """Whether the user has said which fields are meant, so that the keys need not."""
    return bool(context.bind or context.auto_bind or context.request.have)


def _needs_a_keyed_join(goal: Goal) -> bool:
    """Whether the goal is to be answered by keys, as far as that shows without a search."""
    if not _may_go_by_keys(goal):
        return False
    from flowkb.planner.ways.keyed_goals import needs_a_keyed_join

    return needs_a_keyed_join(goal.context.knowledge, goal.context.request)


def _has_keyed_join(answer: Answer) -> bool:
    """Whether the first plan is a plain goal's, and has a join and a source with a key."""
    if not answer.plans:
        return False
    first = answer.plans[0]
    if not isinstance(first._found, FoundPlan):
        return False
    stages = first._context.bound(first._found).stages
    return any(stage.is_join for stage in stages) and any(stage.keys for stage in stages)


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
