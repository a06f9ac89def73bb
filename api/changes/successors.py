"""The plan that takes the place of a flow's: the cheapest that means the same and keeps all the user's choices.

Of several that cost the same, the flow's own stays. So does one that the user chose over the first.
"""

import shlex
from dataclasses import replace
from typing import NamedTuple

from flowkb.api.changes.candidates import Candidate, RecordedQuestion, bare_answer_to, candidates_of
from flowkb.api.errors import MeaningError, NoPlanError
from flowkb.api.goals.selection import MOST_PLANS_TO_PICK_FROM, MOST_TO_CHOOSE_FROM
from flowkb.api.plans import Answer, Plan
from flowkb.api.store import PlanningCatalogue
from flowkb.kb.errors import InputError, listing
from flowkb.kb.xlm.question_record import PlannedAs


class Successor(NamedTuple):
    candidate: Candidate
    #: The cheapest plan for the question, whatever it means and whichever choices it loses.
    cheapest: Plan


def successor(question: RecordedQuestion, known: PlanningCatalogue, timeout: float | None) -> Successor:
    """The plan to take. It raises NoPlanError, MeaningError if the user must pick, or InputError for a lost choice."""
    for top in (MOST_TO_CHOOSE_FROM, MOST_PLANS_TO_PICK_FROM):
        answer = bare_answer_to(question, known, top=top, timeout=timeout)
        if not answer.plans:
            raise NoPlanError(answer)
        by_plan = _with_new_choices([candidates_of(listed, question) for listed in answer.plans], question)
        alike = _of_the_same_meaning(by_plan, question)
        best = _best(alike, question)
        if _has_listed_enough(answer, best, question):
            break

    if len(best) > 1:
        raise MeaningError(tuple(candidate.plan for candidate in best))
    if not best:
        error = _refusal(question, by_plan, alike, known)
        if answer.timed_out:
            error.message += "\nTime ran out before all plans were seen. Raise --timeout."
        raise error
    return Successor(best[0], min(answer.plans, key=lambda listed: listed.cost))


def picked_successor(
    question: RecordedQuestion, known: PlanningCatalogue, pick: int | str, timeout: float | None
) -> Successor:
    """The plan that the user picks, whatever it means. Its open choices are settled only if that keeps the meaning."""
    answer = bare_answer_to(question, known, pick=pick, timeout=timeout)
    if not answer.plans:
        raise NoPlanError(answer)
    candidates = candidates_of(answer.plans[0], question)
    alike = _of_the_same_meaning([candidates], question)
    candidate = alike[0] if alike else _unsettled(candidates[0])
    if candidate.lost:
        raise _lost_choice(candidate, question)
    return Successor(candidate, candidate.plan)


def _with_new_choices(by_plan: list[list[Candidate]], question: RecordedQuestion) -> list[list[Candidate]]:
    """The plans that take all the choices which the user gives now. If none does, all of them, to tell why."""
    taking = [candidates for candidates in by_plan if question.new_choices.isdisjoint(candidates[0].lost)]
    return taking or by_plan


def _of_the_same_meaning(by_plan: list[list[Candidate]], question: RecordedQuestion) -> list[Candidate]:
    """For each plan that can mean what the flow meant, the candidate that does."""
    for has_meaning in (_reads_the_same_fields, _is_own_plan_with_renamed_fields):
        alike = []
        for candidates in by_plan:
            matching = [candidate for candidate in candidates if has_meaning(candidate, question.planned_as)]
            if not matching:
                continue
            if question.auto_bind and matching[0] is candidates[0]:
                alike.append(_unsettled(matching[0]))
            elif question.auto_bind:
                alike.append(matching[0])
            else:
                alike.append(_as_far_as_agreed(matching))
        if alike:
            return alike
    return []


def _reads_the_same_fields(candidate: Candidate, recorded: PlannedAs) -> bool:
    meaning = candidate.meaning
    return meaning.exact == recorded.exact_meaning and set(meaning.names).issuperset(recorded.names)


def _is_own_plan_with_renamed_fields(candidate: Candidate, recorded: PlannedAs) -> bool:
    """Whether it has the flow's steps, and differs at most in fields for which there was and is no other."""
    meaning = candidate.meaning
    has_same_words = meaning.sentence == recorded.meaning and set(meaning.names).issuperset(recorded.names)
    return has_same_words and candidate.plan.id == recorded.plan


def _unsettled(candidate: Candidate) -> Candidate:
    """The candidate with its open choices left open."""
    bind = {key: field for key, field in candidate.bind.items() if key not in candidate.settled}
    return candidate._replace(bind=bind, settled={})


def _as_far_as_agreed(candidates: list[Candidate]) -> Candidate:
    """The candidate with only the bindings that all these share. The rest is for the user to choose."""
    first = candidates[0]
    bind = {}
    for key, field in first.bind.items():
        if all(other.bind.get(key) == field for other in candidates):
            bind[key] = field
    return first._replace(bind=bind)


def _best(alike: list[Candidate], question: RecordedQuestion) -> list[Candidate]:
    """The candidates between which nothing decides."""
    recorded = question.planned_as
    keeping = [candidate for candidate in alike if not candidate.lost]
    if not recorded.is_alternative and keeping:
        least = min(candidate.plan.cost for candidate in keeping)
        keeping = [candidate for candidate in keeping if candidate.plan.cost == least]
    own = [candidate for candidate in keeping if candidate.plan.id == recorded.plan]
    return own if own or recorded.is_alternative else keeping


def _has_listed_enough(answer: Answer, best: list[Candidate], question: RecordedQuestion) -> bool:
    """Whether no plan further down the list could be a better one."""
    if answer.exhausted or answer.timed_out:
        return True
    if not best:
        return False
    return best[0].plan.id == question.planned_as.plan or best[0].plan.cost < answer.plans[-1].cost


def _refusal(
    question: RecordedQuestion, by_plan: list[list[Candidate]], alike: list[Candidate], known: PlanningCatalogue
) -> InputError:
    """The error that names what is gone, and the plans that the user can pick in its place."""
    recorded = question.planned_as
    own = [candidate for candidate in alike if candidate.plan.id == recorded.plan]
    if own or (alike and not recorded.is_alternative):
        return _lost_choice((own or alike)[0], question)

    if alike:
        lines = [f"It was planned with {recorded.plan}, which you picked, and which is no longer a plan for its goal."]
        offers = alike
    else:
        lines = ["No plan has the same meaning as before:", f"  {recorded.meaning}"]
        offers = _one_of_each_meaning(by_plan)
        lost_names = set(recorded.names).difference(*(offer.meaning.names for offer in offers))
        if lost_names:
            lines.append(
                f"Its question no longer names {listing(map(known.catalogue.prefixes.shorten, sorted(lost_names)))}."
            )

    lines.append("To choose another plan, give the flags of one of these lines:")
    for offer in offers[:MOST_TO_CHOOSE_FROM]:
        steps = ", ".join(step.id for step in offer.plan.steps if step.adds)
        if alike:
            lines.append(f"  {_flags(offer)}  {steps}")
        elif offer.meaning.sentence == recorded.meaning:
            lines.append(f"  {_flags(offer)}  The same from other fields, by {steps}")
        else:
            lines.append(f"  {_flags(offer)}  {offer.meaning.sentence}")
    if len(offers) > MOST_TO_CHOOSE_FROM:
        lines.append(f"  and {len(offers) - MOST_TO_CHOOSE_FROM} more")
    plans = tuple(replace(offer.plan, meaning=offer.meaning.sentence) for offer in offers[:MOST_TO_CHOOSE_FROM])
    return MeaningError(plans, "\n".join(lines))


def _one_of_each_meaning(by_plan: list[list[Candidate]]) -> list[Candidate]:
    by_meaning: dict[str, Candidate] = {}
    for candidates in by_plan:
        for candidate in candidates:
            by_meaning.setdefault(candidate.meaning.exact, candidate)
    return list(by_meaning.values())


def _flags(offer: Candidate) -> str:
    flags = ["--pick", offer.plan.id]
    for key, field in offer.settled.items():
        flags += ["--bind", f"{key}={field}"]
    for key in offer.lost:
        flags += ["--unset", key]
    return shlex.join(flags)


def _lost_choice(candidate: Candidate, question: RecordedQuestion) -> InputError:
    key, cause = next(iter(candidate.lost.items()))
    if key in question.new_choices:
        return InputError(cause)
    flag = "--set" if key in question.options else "--bind"
    return InputError(f"Its {flag} {key} cannot be kept. {cause} To do without it, give `--unset {shlex.quote(key)}`.")
