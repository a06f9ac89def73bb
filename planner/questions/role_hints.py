"""What to write to ask for just one of a question's meanings: `nation_name@customer`, or `--source orders`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call
from flowkb.kb.xlm.conventions import quote_name
from flowkb.planner.clock import tick
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.questions.model import Subject
from flowkb.planner.questions.question_planner import QuestionPlan
from flowkb.planner.questions.reader import read_question
from flowkb.planner.questions.solution import Part
from flowkb.planner.request import Request
from flowkb.planner.ways.derivations import meaning_of
from flowkb.planner.ways.model import Producer, WayValue, in_making_order


class RoleHints:
    """`plans` has one for each meaning of a question. Most spellings are tried for several, and are read once."""

    def __init__(self, knowledge: Knowledge, plans: Sequence[QuestionPlan]) -> None:
        self._knowledge = knowledge
        self._plans = plans
        self._subjects: dict[str, Subject | None] = {}

    def of_plan(self, plan: QuestionPlan) -> dict[str, str]:
        """For each subject that the plans reach in several ways, a spelling that gives this plan's, if one does."""
        hints: dict[str, str] = {}
        if len(self._plans) < 2:
            return hints
        if source := self._source(plan):
            hints["--source"] = source.name

        for label in plan.solution.question.subjects:
            parts = [part for part in plan.solution.all_parts() if label in part.values]
            if not any(_has_rival(part, label, self._plans) for part in parts):
                continue
            if spelling := self._spelling(plan, parts, label):
                hints[label] = spelling
        return hints

    def _source(self, plan: QuestionPlan) -> Producer | None:
        """A table that tells the plan from another, unless --source would also move a further total to it."""
        own_starts = _starts(plan)
        all_starts = [_starts(other) for other in self._plans]
        would_move_a_total: set[Producer] = set()
        for starts in all_starts:
            would_move_a_total.update(table for total, table in starts.items() if own_starts.get(total) is not table)
        for total, table in own_starts.items():
            is_telling = any(starts.get(total) is not table for starts in all_starts)
            if is_telling and table not in would_move_a_total:
                return table
        return None

    def _spelling(self, plan: QuestionPlan, parts: list[Part], label: str) -> str | None:
        """The first that has this plan's way, and no other, in each of the parts."""
        spellings: list[str] = []
        for part in parts:
            spellings += _spellings(label, part.values[label])
        for spelling in dict.fromkeys(spellings):
            tick()
            subject = self._subject(spelling)
            if subject is None:
                continue
            if all(plan.search.is_only_way(part.start.producer, subject, part.values[label]) for part in parts):
                return spelling
        return None

    def _subject(self, spelling: str) -> Subject | None:
        """The one subject that the spelling is read as, if it is."""
        if spelling not in self._subjects:
            self._subjects[spelling] = None
            with suppress(InputError, ValueError):
                (subject,) = read_question(self._knowledge, Request(()), [spelling], []).subjects.values()
                self._subjects[spelling] = subject
        return self._subjects[spelling]


def _starts(plan: QuestionPlan) -> dict[Call | None, Producer]:
    """The table that each total starts from. A part with no totals is under None."""
    starts: dict[Call | None, Producer] = {}
    for part in plan.solution.all_parts():
        for total in part.totals or [None]:
            starts.setdefault(total, part.start.producer)
    return starts


def _has_rival(part: Part, label: str, plans: Sequence[QuestionPlan]) -> bool:
    """Whether some plan has another way to the subject from the same table."""
    for plan in plans:
        for other in plan.solution.all_parts():
            is_comparable = other.start is part.start and label in other.values
            if is_comparable and meaning_of(other.values[label]) != meaning_of(part.values[label]):
                return True
    return False


def _spellings(label: str, value: WayValue) -> Iterator[str]:
    """The subject with one further role: a source, and else a field, the last on its way first. Then with several."""
    sources = []
    fields = _names_of(value)
    for step in reversed(in_making_order(value.step.way)):
        if step.is_row and step.kind != "start":
            sources.append(quote_name(step.producer.name))
        for field in step.arguments[:1] if step.is_row else step.arguments:
            fields += _names_of(field)
    type_name, _, given_roles = label.partition("@")
    for role in (*sources, *fields):
        yield "@".join(filter(None, [type_name, role, given_roles]))
        if given_roles:
            yield f"{label}@{role}"

    nested = []
    for step in in_making_order(value.step.way):
        if step.kind == "fan-out":
            nested += [quote_name(step.producer.name)]
        elif step.arguments and step.is_row:
            nested += _names_of(step.arguments[0])[-1:]
    for length in range(2, len(nested) + 1):
        yield "@".join([type_name, *reversed(nested[:length])])


def _names_of(field: WayValue) -> list[str]:
    label = quote_name(field.label)
    return [label, f"{quote_name(field.step.producer.name)}.{label}"]
