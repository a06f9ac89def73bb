"""From a written term to one of the question's: its names are labels of subjects, and its functions the dictionary's.

A name is a subject, a metric, or the name of a goal. The last two are written out. Where a name is several of these:

| The name stands | It means |
|---|---|
| In the argument or the FILTER of a total | The type |
| Elsewhere in a goal | The metric, or else the type |
| Elsewhere in --order-by | The goal, or else the metric |
| Elsewhere in --where | The metric, or else the type. If a goal of that name is something else, it is refused |

A type that nothing gives cannot be meant, and so takes no name from a metric or a goal.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from flowkb.kb.catalogue.types import substitute
from flowkb.kb.dictionary.lookup import dictionary_of
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Name, Term, members, names_in
from flowkb.kb.xlm.conventions import ANY_DATA_TYPE
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.questions import aggregates, checks, sql_forms
from flowkb.planner.questions.forms import OVER, PER, Subtotal, WindowCall, as_subtotal, as_window, outermost, totals_in
from flowkb.planner.questions.items import ItemReader
from flowkb.planner.questions.joined_names import JoinedNameReader
from flowkb.planner.questions.parser import FILTER, parse_term
from flowkb.planner.questions.printer import question_text
from flowkb.planner.questions.subjects import SubjectTable
from flowkb.planner.questions.term_types import TermTyper, term_type
from flowkb.planner.questions.totalling_pes import TotallingPEs, TotalOutput
from flowkb.planner.questions.whole_days import with_whole_days
from flowkb.planner.request import Request
from flowkb.planner.series.definitions import EARLIER, SeriesParts, defined_series, shifted_series
from flowkb.relational.expressions import date_functions
from flowkb.relational.expressions.data_types import family_of, scale_of
from flowkb.relational.expressions.terms import all_of, cast

Clause = Literal["goal", "where", "order", "metric"]

#: How deep metrics may be defined by other metrics.
DEEPEST_METRIC = 20
#: SQL writes these without brackets.
_CLOCKS = ("CURRENT_DATE", "CURRENT_TIMESTAMP")


class _Place(NamedTuple):
    """Where a name stands."""

    clause: Clause
    #: The aggregate that it is an argument of, if any. A window's own function is none.
    total: str | None = None
    #: Whether it stands where Oslo does in `town = Oslo`.
    is_like_a_value: bool = False


class QuestionTermReader:
    """It adds the subjects that it meets to its table. `metric_grain` is the period that a bare `metric_time` means."""

    def __init__(
        self, knowledge: Knowledge, request: Request, options: Mapping[str, str], metric_grain: str = "day"
    ) -> None:
        self._knowledge = knowledge
        self._engine = request.engine
        self.dictionary = dictionary_of(knowledge.catalogue.dictionary)
        self.subjects = SubjectTable(knowledge, request.have)
        self.joined_names = JoinedNameReader(knowledge, self.subjects, metric_grain)
        self.totalling_pes = TotallingPEs(knowledge, request, options, self.subjects, self.dictionary)
        #: The terms of the goals that have been read, by their names in folded letter case.
        self.named_goals: dict[str, Term] = {}
        #: Those that have been written out, by IRI.
        self.metrics: dict[str, Term] = {}
        #: The metrics that are being written out, outermost first.
        self._open_metrics: list[str] = []
        #: How many terms the goals and metrics in the current expression have added to it.
        self._written_out = 0

    def is_name(self, text: str) -> bool:
        return text.casefold() in self.named_goals or self._is_in_catalogue(text)

    def term(self, written: Term, clause: Clause) -> Term:
        """The term, with its size, its nesting and its data types checked."""
        self._written_out = 0
        try:
            term = self._checked(written, _Place(clause))
        except RecursionError:
            raise checks.too_deep() from None
        return self._with_whole_days(term)

    def condition(self, text: str) -> Term:
        term = self.term(parse_term(text), "where")
        self._check_is_condition(term, "it")
        return term

    def metric(self, iri: str) -> Term:
        """The metric's expression, with its conditions on each of its totals."""
        if iri in self.metrics:
            return self.metrics[iri]
        short = self._knowledge.names.short
        if iri in self._open_metrics:
            circle = [*self._open_metrics[self._open_metrics.index(iri) :], iri]
            raise InputError(f"metrics are defined in a cycle: {' uses '.join(map(short, circle))}.")
        if len(self._open_metrics) == DEEPEST_METRIC:
            raise InputError(f"metrics nest {DEEPEST_METRIC} deep at most.")
        self._open_metrics.append(iri)
        try:
            self.metrics[iri] = self._metric_written_out(iri)
        finally:
            self._open_metrics.pop()
        return self.metrics[iri]

    # Calls

    def _checked(self, written: Term, place: _Place) -> Term:
        checks.checked_size(written)
        term = self._resolved(written, place)
        checks.checked_size(term)
        checks.check_nesting(self.dictionary, term)
        # This raises if a function does not take its arguments.
        self._data_type(term)
        return term

    def _resolved(self, written: Term, place: _Place) -> Term:
        if isinstance(written, Name):
            return self._name(written.name, place)
        if not isinstance(written, Call):
            return written
        if window := as_window(written):
            return self._window(window, place)
        if subtotal := as_subtotal(written):
            return self._subtotal(subtotal, place)
        if written.function == FILTER:
            return self._filtered(written, place)
        if written.function.upper() == EARLIER and len(written.arguments) == 2:
            term, distance = written.arguments
            parts = self._series_parts("", self._checked(term, place), [])
            return shifted_series(parts, distance, self._setting).as_term()
        if aggregates.is_written_aggregate(self.dictionary, written):
            place = place._replace(total=written.function.upper())
        return self._call(written, place)

    def _call(self, written: Call, place: _Place) -> Call:
        compares = written.function in ("=", "<>", "<=", ">=", "LIKE", "IN")
        arguments = []
        for number, argument in enumerate(written.arguments):
            is_like_a_value = (compares and number > 0) or (place.is_like_a_value and written.function == "LOWER")
            arguments.append(self._resolved(argument, place._replace(is_like_a_value=is_like_a_value)))
        if self.dictionary.function(written.function) is None:
            meant = date_functions.written_out(written.function, arguments)
            if isinstance(meant, Call):
                return meant
        resolved = aggregates.dictionary_call(self.dictionary, written.function, tuple(arguments))
        if resolved.function in sql_forms.OVERLOADED:
            return sql_forms.for_data_types(TermTyper(self.dictionary, None, self._data_types()), resolved)
        return resolved

    def _window(self, window: WindowCall, place: _Place) -> Term:
        function = self._window_function(window.function, place)
        partition = tuple(self._resolved(term, place) for term in window.partition)
        order = tuple(key._replace(term=self._resolved(key.term, place)) for key in window.order)
        return WindowCall(function, partition, order).as_term()

    def _window_function(self, written: Call, place: _Place) -> Call:
        if written.function in (OVER, PER):
            raise InputError("OVER must follow a function call, as in sum(sum(amount)) OVER ().")
        if written.function != FILTER:
            return self._call(written, place)
        total, condition = written.arguments
        if not isinstance(total, Call) or not aggregates.is_written_aggregate(self.dictionary, total):
            raise InputError(f"before OVER, FILTER must follow an aggregate, and {question_text(total)} is not one.")
        return aggregates.filtered(self._call(total, place), self._resolved(condition, place))

    def _subtotal(self, subtotal: Subtotal, place: _Place) -> Term:
        inner = self._resolved(subtotal.term, _Place(place.clause))
        keys = []
        for written in subtotal.keys:
            key = self._resolved(written, _Place(place.clause, total=PER))
            if not isinstance(key, Name):
                raise InputError(f"the keys of PER must be types, and {written.name} is {question_text(key)}.")
            keys.append(key)
        return Subtotal(inner, tuple(dict.fromkeys(keys))).as_term()

    def _filtered(self, written: Call, place: _Place) -> Term:
        operand, written_condition = written.arguments
        term = self._resolved(operand, place)
        condition = self._row_condition(written_condition, place.clause, "what follows FILTER")
        checks.checked_size(term)
        if isinstance(operand, Call) and aggregates.is_written_aggregate(self.dictionary, operand):
            assert isinstance(term, Call)
            return aggregates.filtered(term, condition)
        if not totals_in(self.dictionary, term) and not outermost(PER, term):
            raise InputError(f"FILTER must follow a total, and {question_text(operand)} is not one.")
        return aggregates.with_each_total_filtered(self.dictionary, term, condition)

    def _row_condition(self, written: Term, clause: Clause, subject: str) -> Term:
        condition = self._checked(written, _Place(clause, total=FILTER))
        if totals_in(self.dictionary, condition) or outermost(OVER, condition):
            raise InputError(
                f"{subject} is a condition on rows, so a total in it needs PER, and it cannot have a window."
            )
        self._check_is_condition(condition, subject)
        return condition

    # Names

    def _name(self, name: str, place: _Place) -> Term:
        goal = None if place.clause == "metric" else self.named_goals.get(name.casefold())
        if goal is None:
            return self._from_catalogue(name, place)
        if place.total:
            is_outranked = self.subjects.is_given(name)
        else:
            is_outranked = place.clause != "order" and (self._is_metric(name) or self.subjects.is_given(name))
        if not is_outranked:
            return self._counted(goal)
        term = self._from_catalogue(name, place)
        if place.clause == "where" and not place.total and self._with_whole_days(term) != goal:
            kind = "metric" if self._is_metric(name) else "type"
            raise InputError(f"{name} is both a {kind} and the name of a goal. Rename the goal.")
        return term

    def _from_catalogue(self, name: str, place: _Place) -> Term:
        if joined := self.joined_names.term(name):
            return joined
        if self._is_metric(name) and not (place.total and self.subjects.is_given(name)):
            return self._defined_total(name, self._named_metric(name), place)
        wanted = self.subjects.type_without_roles(name)
        if wanted is not None and (output := self.totalling_pes.output_for(wanted)):
            return self._defined_total(name, self._output_written_out(output), place)
        if name.upper() in _CLOCKS and wanted is None:
            return Call(name.upper())
        try:
            return self.joined_names.subject_term(name)
        except InputError as error:
            raise InputError(error.message + self._hint(name, place)) from None

    def _hint(self, name: str, place: _Place) -> str:
        hint = ""
        if not self.subjects.is_subject(name) and (near := self._knowledge.names.near(name, "metric")):
            hint += f" There is a metric {near[0]}."
        if place.is_like_a_value:
            hint += " Text goes in single quotes."
        return hint

    def _defined_total(self, name: str, term: Term, place: _Place) -> Term:
        if place.total in (PER, FILTER):
            raise InputError(f"{name} is a total, so {place.total} cannot take it. `{name} PER some_type` is a value.")
        if place.total:
            example = f"{place.total}({name} PER some_type)"
            raise InputError(f"{name} is a total already. Write it alone, or group it with PER: {example}.")
        return self._counted(term)

    def _counted(self, term: Term) -> Term:
        """The term of a goal or a metric, if there is still room to write it out."""
        self._written_out += checks.checked_size(term)
        if self._written_out > checks.MOST_TERMS:
            raise checks.too_large()
        return term

    def _is_metric(self, name: str) -> bool:
        fits_a_metric = bool(self._knowledge.names.candidates(name, "metric"))
        return fits_a_metric and not self.joined_names.is_only_a_types(name)

    def _is_in_catalogue(self, name: str) -> bool:
        return self._is_metric(name) or self.subjects.is_subject(name) or self.joined_names.is_joined(name)

    # Metrics

    def _named_metric(self, name: str) -> Term:
        iri = self._knowledge.names.resolve(name, "metric")
        try:
            return self.metric(iri)
        except InputError as error:
            if self._open_metrics:
                raise
            raise InputError(f"the metric {self._knowledge.names.short(iri)}: {error.message}") from None

    def _metric_written_out(self, iri: str) -> Term:
        metric = self._knowledge.catalogue.metrics[iri]
        written = ItemReader(self._is_in_catalogue).goal(metric.expression.strip())
        if written.alias:
            raise InputError("a metric has its own name, so its expression takes no AS.")
        term = self._checked(written.term, _Place("metric"))
        totals = totals_in(self.dictionary, term)
        if not totals:
            raise InputError(f"a metric must contain a total, and {question_text(term)} has none.")
        if loose := checks.loose_part(self.dictionary, term):
            raise InputError(f"a metric is made of totals, and {question_text(loose)} is not inside a total.")

        conditions = []
        for text in metric.conditions:
            conditions.append(self._row_condition(parse_term(text), "metric", f"its condition {text!r}"))
        if metric.series:
            parts = self._series_parts(self._knowledge.names.short(iri), term, conditions)
            return defined_series(parts, metric.series, self._setting).as_term()
        if conditions:
            term = aggregates.with_each_total_filtered(self.dictionary, term, all_of(conditions))
            checks.checked_size(term)
        # Its count(*) is over the rows that it would be over if the metric were asked for alone.
        labels = aggregates.value_labels(*totals) or names_in(term)
        return aggregates.with_rows_named(self.dictionary, term, labels)

    def _series_parts(self, name: str, term: Term, conditions: list[Term]) -> SeriesParts:
        term = self._with_whole_days(term)
        each_condition: list[Term] = []
        for condition in conditions:
            each_condition += members("AND", self._with_whole_days(condition))
        return SeriesParts(name, term, totals_in(self.dictionary, term), self._data_type(term), tuple(each_condition))

    def _setting(self, written: Term) -> tuple[Term, str]:
        term = self._checked(written, _Place("metric"))
        return term, self._data_type(term)

    def _output_written_out(self, total: TotalOutput) -> Term:
        """The expression of a PE's output, as a value of the data type that the output declares."""
        term = self.totalling_pes.written_out(total)
        stated = self._knowledge.subsumption.data_type(substitute(total.output.alternatives[0], {}))
        declared = self.dictionary.data_type(stated) if stated else None
        computed = self._data_type(term)
        if not declared or (family_of(declared), scale_of(declared)) == (family_of(computed), scale_of(computed)):
            return term
        return cast(term, declared)

    # Data types

    def _with_whole_days(self, term: Term) -> Term:
        term = with_whole_days(TermTyper(self.dictionary, None, self._data_types()), term)
        checks.checked_size(term)
        return term

    def _check_is_condition(self, term: Term, subject: str) -> None:
        data_type = self._data_type(term)
        if data_type not in ("boolean", ANY_DATA_TYPE):
            raise InputError(f"{subject} is not a condition: its value is of the data type {data_type}.")

    def _data_type(self, term: Term) -> str:
        return term_type(self.dictionary, self._engine, term, self._data_types())

    def _data_types(self) -> dict[str, str]:
        data_types = {}
        for label, subject in self.subjects.by_label.items():
            data_types[label] = self._knowledge.subsumption.data_type(subject.type) or ANY_DATA_TYPE
        return data_types
