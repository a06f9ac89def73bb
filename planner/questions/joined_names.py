"""Names that are joined by two underscores, as dbt writes them: roles before a type, and a period after it.

customer__nation__nation_name   nation_name@nation@customer
order_date__month               the month of order_date
metric_time__extract_dow        the day of the week of each series' own time
metric_time__fiscal_year        the field of that type in a calendar
"""

from collections.abc import Iterable
from typing import NamedTuple

from flowkb.kb.catalogue.model import TermKind
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Name, Term
from flowkb.kb.vocabulary import local_name
from flowkb.kb.xlm.conventions import ANY_DATA_TYPE
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.questions.subjects import SubjectTable
from flowkb.planner.series.calendars import Calendars
from flowkb.planner.series.model import METRIC_TIME, METRIC_TIME_NAME, CalendarPeriod
from flowkb.relational.expressions.data_types import TIMES
from flowkb.relational.expressions.periods import DATE_PARTS, GRAINS, Period, coarsest, is_finer

_JOINT = "__"
#: A name with more parts is read as one name.
_MOST_PARTS = 12


class _JoinedName(NamedTuple):
    #: The subject, written with @. It is empty for `metric_time`.
    subject: str
    #: A grain, a part of a date, the label of a calendar's field, or nothing.
    period: str


class JoinedNameReader:
    """`metric_grain` is the period that a bare `metric_time` means."""

    def __init__(self, knowledge: Knowledge, subjects: SubjectTable, metric_grain: str) -> None:
        self._knowledge = knowledge
        self._subjects = subjects
        self._metric_grain = metric_grain
        #: Whether a bare `metric_time` has been read.
        self.has_used_metric_grain = False
        self._calendars = Calendars(knowledge.catalogue)

    def is_joined(self, name: str) -> bool:
        return self._split(name) is not None

    def is_only_a_types(self, name: str) -> bool:
        """Whether the name has two underscores as a type's has, and no metric's: `order__total`, not `order_total`."""
        return _JOINT in name and self._is_spelt_so(name, ["type"]) and not self._is_spelt_so(name, ["metric"])

    def term(self, name: str) -> Term | None:
        """What the name stands for, if it is a joined name or `metric_time`."""
        joined = self._split(name)
        if joined is None:
            return None
        if not joined.subject:
            if not joined.period:
                self.has_used_metric_grain = True
            return self._period_of(METRIC_TIME, joined.period or self._metric_grain, "")
        if not joined.period:
            return self.subject_term(joined.subject)

        subject = self._subjects.read(joined.subject)
        data_type = self._knowledge.subsumption.data_type(subject.type)
        if data_type not in TIMES:
            raise InputError(f"{name} needs a date or a timestamp, and {subject.label} is neither.")
        grain = self._knowledge.catalogue.grain_of(subject.type)
        if grain and joined.period in GRAINS and is_finer(joined.period, grain):
            raise InputError(f"{subject.label} is known only to the {grain}, so it has no {joined.period}.")
        return self._period_of(Name(subject.label), joined.period, grain)

    def subject_term(self, text: str) -> Term:
        """The subject. If its type has an fk:grain, that is the period which it lies in."""
        subject = self._subjects.read(text)
        if grain := self._knowledge.catalogue.grain_of(subject.type):
            return Period(grain, Name(subject.label)).as_term()
        return Name(subject.label)

    def _period_of(self, time: Term, period: str, own_grain: str) -> Term:
        if period in GRAINS:
            return Period(period, time).as_term()
        if period in DATE_PARTS:
            grain = period.removeprefix("extract_")
            grain = coarsest([grain if grain in GRAINS else "day", own_grain or "day"])
            return Call(DATE_PARTS[period], (Period(grain, time).as_term(),))
        calendar = self._calendars.with_period(period)
        assert calendar
        data_type = self._knowledge.subsumption.data_type(calendar.periods[period]) or ANY_DATA_TYPE
        return CalendarPeriod(period, Period(calendar.grain, time).as_term(), data_type).as_term()

    def _split(self, name: str) -> _JoinedName | None:
        """The parts of the name. A type or a metric that has this very name comes first."""
        parts = name.strip().split(_JOINT)
        could_be_joined = 1 < len(parts) <= _MOST_PARTS or name.casefold() == METRIC_TIME_NAME
        if not could_be_joined or not all(parts) or self._is_spelt_so(name):
            return None
        *before, last = parts
        period = last.lower()
        is_period = period in GRAINS or period in DATE_PARTS or self._calendars.with_period(period)
        time = self._subject(before) if before and is_period else None
        # `month` may be a type as well, as in `order__month`.
        whole = self._subject(parts)
        if time is not None and (whole is None or self._is_a_time(time)):
            return _JoinedName(time, period)
        return None if whole is None else _JoinedName(whole, "")

    def _subject(self, parts: list[str]) -> str | None:
        """The subject that the parts name, with the longest name of a type at their end and roles before it."""
        if len(parts) == 1 and parts[0].casefold() == METRIC_TIME_NAME and not self._is_spelt_so(parts[0]):
            return ""
        for place in range(len(parts)):
            type_name = _JOINT.join(parts[place:])
            subject = "@".join([type_name, *reversed(parts[:place])])
            is_one_name = place == len(parts) - 1 or self._is_spelt_so(type_name)
            if is_one_name and self._subjects.is_subject(subject):
                return subject
        return None

    def _is_a_time(self, subject: str) -> bool:
        field = self._subjects.type_without_roles(subject.partition("@")[0]) if subject else None
        return field is None or self._knowledge.subsumption.data_type(field) in TIMES

    def _is_spelt_so(self, name: str, kinds: Iterable[TermKind] = ("type", "metric")) -> bool:
        """Whether a type or a metric has this name with just these underscores, which other names may leave out."""
        wanted = name.strip().casefold()
        for iri in self._knowledge.names.candidates(name, *kinds):
            term = self._knowledge.catalogue.terms[iri]
            if ":" in name or wanted in map(str.casefold, (local_name(iri), term.label, *term.synonyms)):
                return True
        return False
