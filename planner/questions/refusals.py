"""What makes a solution wrong, and what the user is told. Each refusal names a goal, and one that would work."""

from collections.abc import Sequence

from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Call, Name, Term, rewrite, walk
from flowkb.planner.questions.model import Question, Subject
from flowkb.planner.questions.printer import question_text
from flowkb.planner.questions.solution import Part
from flowkb.planner.questions.totals import QuestionTerms, has_coarse_term, labels_in, values_in
from flowkb.planner.reason import Reason
from flowkb.planner.series.model import METRIC_TIME, calendar_periods_in, series_in
from flowkb.planner.ways.determination import determined_by
from flowkb.planner.ways.model import Producer, WayStep, in_making_order, ingredients
from flowkb.planner.ways.versions import has_versions
from flowkb.planner.ways.way_search import WaySearch


def fault_of(catalogue: Catalogue, question: Question, terms: QuestionTerms, part: Part) -> Reason | None:
    """Why the part cannot be offered, if it cannot."""
    if _takes_two_ports(part):
        return Reason("conflict", "The goal needs two output ports of one PE, but each row leaves by only one.")
    if fault := _look_up_without_a_time(catalogue, part):
        return fault
    if question.time and (fault := _repeats_rows_of_a_series(terms, part)):
        return fault
    for total in part.totals:
        if fault := _mixed_grains(question, part, total):
            return fault
    if question.allow_overlap:
        return None
    sums = [total for total in part.totals if total.function == "SUM"]
    groups = overlapping_groups(terms, part)
    return _overlap(question, part, sums[0], groups) if sums and groups else None


def refuse_times_of_series(question: Question, terms: QuestionTerms) -> None:
    """Raise InputError if a question that is not only of series has a time which only a series can give."""
    plain_totals = [total for total in terms.totals if not series_in(total)]
    asked = [column.term for column in question.columns] + [key.term for key in question.order]
    for term in (*terms.groups, *plain_totals, *terms.on_rows) if terms.totals else (*asked, *question.conditions):
        if METRIC_TIME in walk(term) or calendar_periods_in(term):
            if not plain_totals:
                raise InputError(f"{question_text(term)} is a period of a series. Add an fk:Series to the goal.")
            raise InputError(
                f"{question_text(term)} is for series, and {question_text(plain_totals[0])} is not a series."
            )


def overlapping_groups(terms: QuestionTerms, part: Part) -> list[Term]:
    """The group keys of which the keys allow a home row to have several values."""
    determined = part.determined
    constants = part.constants
    overlapping = []
    for group in terms.groups:
        values = [part.values[label] for label in labels_in(group)]
        if any(value.step not in determined and value not in constants for value in values):
            overlapping.append(group)
    return overlapping


def no_finest_table(total: Call, subjects: Sequence[Subject]) -> Reason:
    labels = [subject.label for subject in subjects] or labels_in(*values_in(total))
    apart = ",".join(question_text(Call(total.function, (Name(label),))) for label in labels)
    cause = f"No row has just one {listing(labels, 'and one')}."
    return Reason("grain", f"{question_text(total)} has no rows to be taken over.", (cause, f"{apart} would work."))


def unclear_rows(total: Call, table: Producer, overlapping: Producer) -> Reason:
    """A sum of constants may be over the rows of either table, and a row of the second can be in several groups."""
    details = (
        f"For the rows of {table.name}, give --source {table.name}.",
        f"For the rows of {overlapping.name}, give --source {overlapping.name} and --allow-overlap, since one of them "
        "can be in several groups.",
    )
    return Reason("unclear", f"{question_text(total)} does not say which source's rows to count.", details)


def no_way_from(search: WaySearch, table: Producer, subject: Subject) -> Reason:
    details = []
    if holders := search.tables_named_by(subject):
        details.append(f"{subject.label} comes from {listing([holder.name for holder in holders], 'or')}.")
    details.append("A way needs a whole fk:key on one side of each join.")
    if subject.roles and search.ways(table, subject._replace(roles=())):
        details.append(f"{subject.label.partition('@')[0]}, with no role, would work.")
    else:
        details.append(f"The question would work without {subject.label}.")
    return Reason("join", f"There is no way from {table.name} to {subject.label}.", tuple(details))


def no_way_between(search: WaySearch, subjects: Sequence[Subject]) -> Reason:
    """The first subject that the table of the first one does not reach."""
    for table in search.tables_named_by(subjects[0]):
        for subject in subjects:
            if not search.ways(table, subject):
                return no_way_from(search, table, subject)
    return Reason("join", f"No source leads to {listing(subject.label for subject in subjects)}.")


def _takes_two_ports(part: Part) -> bool:
    ports = {(step.producer.iri, step.producer.use.port) for step in part.steps}
    return len(ports) > len({iri for iri, _ in ports})


def _look_up_without_a_time(catalogue: Catalogue, part: Part) -> Reason | None:
    for step in in_making_order(part.steps):
        if step.kind in ("look-up", "assumed") and has_versions(catalogue, step.producer) and not step.is_of_a_version:
            details = ("It needs a field with fk:validFrom and one with fk:validTo.", "An fk:Series has such a time.")
            return Reason("grain", f"{step.producer.name} has versions, and is looked up only at a time.", details)
    return None


def _repeats_rows_of_a_series(terms: QuestionTerms, part: Part) -> Reason | None:
    """A series totals each row of its source once, so each row must have one value for every group."""
    totals = listing(map(question_text, part.totals))
    if part.homes != (part.start,):
        details = (f"Give the series the fk:time of {part.homes[0].producer.name}.",)
        return Reason(
            "grain", f"{totals} is not over the rows of {part.start.producer.name}, which has its time.", details
        )
    if groups := listing(map(question_text, overlapping_groups(terms, part))):
        details = (f"The question would work without {groups}.",)
        return Reason("grain", f"A row of {part.start.producer.name} can have several of {groups}.", details)
    return None


def _mixed_grains(question: Question, part: Part, total: Call) -> Reason | None:
    """`sum(price + freight)` may take an order's freight once, or once for each of its lines."""
    (home,) = part.homes

    def is_coarse(leaf: Term) -> bool:
        if not isinstance(leaf, Name) or any(
            role.source == home.producer.iri for role in question.subjects[leaf.name].roles
        ):
            return False
        rows = [stored.step for stored in ingredients(part.values[leaf.name], through_multipliers=False)]
        return home not in determined_by(rows, part.steps)

    if not has_coarse_term(total, is_coarse):
        return None
    coarse = list(dict.fromkeys(filter(is_coarse, values_in(total))))
    finer = home.producer.name
    repeated = rewrite(total, lambda leaf: Name(f"{question_text(leaf)}@{finer}") if leaf in coarse else None)
    what = listing(map(question_text, coarse))
    once = "give it a SUM of its own"
    match total.arguments[0]:
        case Call("+" | "-" as operator, sides):
            once = "write " + question_text(Call(operator, tuple(Call("SUM", (side,)) for side in sides)))
    details = (f"To take {what} once, {once}.", f"To take it for each row of {finer}, write {question_text(repeated)}.")
    return Reason(
        "unclear", f"{question_text(total)} can mean two things, since {what} is coarser than {finer}.", details
    )


def _overlap(question: Question, part: Part, total: Call, groups: list[Term]) -> Reason:
    (home,) = part.homes
    determined = part.determined
    group_steps: set[WayStep] = set()
    for label in labels_in(*groups):
        group_steps |= part.values[label].step.way
    repeating = next(step for step in in_making_order(group_steps) if step not in determined)
    finer = repeating.producer.name
    if repeating.kind == "fan-out":
        pairs = zip(repeating.arguments, repeating.far, strict=True)
        on = " and ".join(f"{near.step.producer.name}.{near.label} = {finer}.{far.label}" for near, far in pairs)
        cause = f"The join on {on} meets several rows of {finer}"
    elif repeating.is_row:
        cause = f"Several rows of {finer} lead to one"
    else:
        cause = f"{finer} gives several rows for each input row"

    others = [question_text(column.term) for column in question.columns if column.term not in groups]
    details = (
        f"{cause}, so it can be in several groups of {listing(map(question_text, groups))}.",
        f"--goal '{','.join(others)}' would work.",
        "--allow-overlap would work too, but the groups then add up to more than the whole.",
    )
    return Reason("grain", f"{question_text(total)} would count a row of {home.producer.name} more than once.", details)
