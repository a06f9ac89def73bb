"""From the text of a goal, its conditions and its order to a `Question`.

`--goal 'town_name, sum(amount) as revenue' --where 'amount > 0 AND revenue > 100' --order-by 'revenue desc'` gives

    subjects     town_name, amount
    columns      town_name, called town_name; SUM(amount), called revenue
    conditions   amount > 0; SUM(amount) > 100
    order        SUM(amount), descending

`items` and `parser` turn each text into a written term, and `term_reader` resolves the names in that.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from flowkb.kb.catalogue.model import Parameter
from flowkb.kb.catalogue.names import fold
from flowkb.kb.catalogue.types import substitute
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Name, Term, members, names_in, rewrite, walk
from flowkb.kb.vocabulary import local_name
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.questions.checks import loose_part, too_deep
from flowkb.planner.questions.forms import COUNT_ROWS, OVER, as_subtotal, outermost, totals_in
from flowkb.planner.questions.items import ItemReader
from flowkb.planner.questions.model import GoalColumn, Question
from flowkb.planner.questions.printer import question_text
from flowkb.planner.questions.term_reader import QuestionTermReader
from flowkb.planner.request import Request
from flowkb.planner.series.model import METRIC_TIME, series_in
from flowkb.relational.expressions.periods import coarsest
from flowkb.relational.operators.sorts import SortKey

#: The most characters in a name that is made from a goal's text. PostgreSQL keeps 63.
LONGEST_DEFAULT_NAME = 60
#: The most characters of a goal, a condition or an order that an error repeats.
_LONGEST_QUOTED = 300
#: A function, or a word of SQL that belongs to a total. A default name has these in lower case.
_WORD_OF_A_TOTAL = re.compile(r"\w+\(|\b(?:DISTINCT|FILTER \(WHERE|OVER|PARTITION BY|ORDER BY|DESC|NULLS FIRST|PER)\b")


def read_question(
    knowledge: Knowledge,
    request: Request,
    goal: Iterable[str],
    where: Iterable[str],
    order_by: Iterable[str] = (),
    options: Mapping[str, str] | None = None,
) -> Question:
    """The question, with every name resolved and every expression typed. The request has its sink and its engine.

    `options` are those of --set. They matter for a PE whose totals are written out.
    """
    texts = (list(goal), list(where), list(order_by))
    reader = _QuestionReader(knowledge, request, options or {}, "day")
    question = reader.read(*texts)
    if not reader.has_bare_metric_time:
        return question
    # What a bare `metric_time` means is known only once the series of the goal are.
    grains = [series.default_grain for series in series_in(*(column.term for column in question.columns))]
    if grains and coarsest(grains) != "day":
        return _QuestionReader(knowledge, request, options or {}, coarsest(grains)).read(*texts)
    return question


def check_metric(knowledge: Knowledge, iri: str) -> None:
    """Raise InputError if no question could use the metric. The message is for the caller to introduce."""
    try:
        QuestionTermReader(knowledge, Request(()), {}).metric(iri)
    except RecursionError:
        raise too_deep() from None


class _QuestionReader:
    def __init__(self, knowledge: Knowledge, request: Request, options: Mapping[str, str], metric_grain: str) -> None:
        self._knowledge = knowledge
        self._request = request
        self._terms = QuestionTermReader(knowledge, request, options, metric_grain)
        self._dictionary = self._terms.dictionary
        self._subjects = self._terms.subjects
        self._items = ItemReader(self._terms.is_name)
        self._columns: list[GoalColumn] = []
        #: The terms of the goals that have no AS.
        self._unnamed: list[Term] = []

    @property
    def has_bare_metric_time(self) -> bool:
        return self._terms.joined_names.has_used_metric_grain

    def read(self, goal: Iterable[str], where: Iterable[str], order_by: Iterable[str]) -> Question:
        for text in goal:
            for item in self._items.split(text):
                with _errors_about("The goal", item):
                    self._add_column(item)

        conditions: list[Term] = []
        for text in where:
            with _errors_about("--where", text):
                # Each side of an AND can be tested in a place of its own.
                conditions += members("AND", self._terms.condition(text))

        order = []
        for text in order_by:
            for item in self._items.split(text):
                with _errors_about("--order-by", item):
                    order.append(self._sort_key(item))

        goal_terms = [column.term for column in self._columns]
        sort_terms = [key.term for key in order]
        group_keys = [term for term in goal_terms if not self._is_of_groups(term)]
        has_totals = bool(totals_in(self._dictionary, *goal_terms, *conditions, *sort_terms))
        if has_totals:
            for term in (*filter(self._is_of_groups, goal_terms + conditions), *sort_terms):
                self._check_is_grouped(term, group_keys)

        for_the_sink = self._subjects_for_the_sink(group_keys, has_totals)
        return Question(
            subjects=self._subjects.by_label,
            columns=tuple(self._columns),
            conditions=tuple(conditions),
            used_options=frozenset(self._terms.totalling_pes.used_options),
            written_out=frozenset([*self._terms.metrics, *self._terms.totalling_pes.used_pes]),
            order=tuple(order),
            for_the_sink=for_the_sink,
        )

    def _add_column(self, text: str) -> None:
        written = self._items.goal(text)
        term = self._terms.term(written.term, "goal")
        self._check_names_a_type(term)
        if not written.alias:
            if term in self._unnamed and isinstance(term, Name):
                return
            self._unnamed.append(term)
        name = written.alias or self._default_name(written.term, term)

        namesake = self._terms.named_goals.get(name.casefold())
        if namesake is None:
            self._terms.named_goals[name.casefold()] = term
            self._columns.append(GoalColumn(term, name))
        elif namesake != term:
            raise InputError(f"another goal is called {name} too. Give one of them another name with AS.")

    def _default_name(self, written: Term, term: Term) -> str:
        """A name as it was typed, and `sum_amount` for `SUM(amount)`."""
        if isinstance(written, Name):
            return self._name_as_typed(written.name)
        if term == Call(COUNT_ROWS):
            return "count"
        text = question_text(rewrite(written, self._with_usual_spelling))
        words = re.findall(r"[^\W_]+", _WORD_OF_A_TOTAL.sub(lambda word: word[0].lower(), text))
        name = "_".join(words)
        if len(name) <= LONGEST_DEFAULT_NAME:
            return name
        # Two long goals may differ only in what is cut off.
        start = name[: LONGEST_DEFAULT_NAME - len("_500")].rsplit("_", 1)[0]
        name = start
        number = 1
        while self._terms.named_goals.get(name.casefold(), term) != term:
            number += 1
            name = f"{start}_{number}"
        return name

    def _name_as_typed(self, text: str) -> str:
        """The text, unless it has an IRI or a prefix, which would make a poor name for a column."""
        if ":" not in text or fold(text) in self._knowledge.catalogue.spellings:
            return text
        return self._subjects.labels.get(text) or local_name(text.strip("<>"))

    def _with_usual_spelling(self, written: Term) -> Term | None:
        """A subject under its label, or a function under its name in the dictionary."""
        if isinstance(written, Name):
            return Name(self._subjects.labels.get(written.name) or self._name_as_typed(written.name))
        if isinstance(written, Call) and (function := self._dictionary.function(written.function)):
            arguments = [rewrite(argument, self._with_usual_spelling) for argument in written.arguments]
            return Call(function.name, tuple(arguments))
        return None

    def _sort_key(self, text: str) -> SortKey:
        key = self._items.sort_key(text)
        if isinstance(key.term, Constant) and key.term.data_type == "integer":
            places = {str(place): column for place, column in enumerate(self._columns, 1)}
            if key.term.text not in places:
                raise InputError(f"a number here must be the position of a column, from 1 to {len(places)}.")
            return key._replace(term=places[key.term.text].term)
        term = self._terms.term(key.term, "order")
        self._check_names_a_type(term)
        return key._replace(term=term)

    def _check_names_a_type(self, term: Term) -> None:
        if not names_in(term) and not self._is_of_groups(term) and METRIC_TIME not in walk(term):
            raise InputError("it names no type.")

    def _is_of_groups(self, term: Term) -> bool:
        """Whether the term has a total or a window."""
        return bool(totals_in(self._dictionary, term) or outermost(OVER, term))

    def _check_is_grouped(self, term: Term, group_keys: list[Term]) -> None:
        loose = loose_part(self._dictionary, term, group_keys)
        if loose is None:
            return
        # Only a sort key can be loose as a whole.
        place = "--order-by" if loose == term else question_text(term)
        message = f"In {place}, {question_text(loose)} is neither inside a total nor in the goal by itself."
        if isinstance(loose, Name) and loose.name.casefold() in self._terms.named_goals:
            message += " There it means the type. To use the goal of that name, rename the goal."
        elif as_subtotal(loose):
            message += " A window compares a group with others, as in sum(x) / sum(sum(x)) OVER (PARTITION BY region)."
        elif isinstance(loose, Name) and loose != term:
            message += " To compare each row with the overall total, put OVER () after the total."
        raise InputError(message)

    def _subjects_for_the_sink(self, group_keys: list[Term], has_totals: bool) -> tuple[str, ...]:
        """The labels of the subjects that are added for those inputs of the sink that no goal meets."""
        if self._request.sink is None:
            return ()
        labels = []
        for parameter in self._knowledge.catalogue.pes[self._request.sink].inputs:
            if self._is_met_by_a_key(parameter, group_keys):
                continue
            needed = substitute(parameter.alternatives[0], {})
            if has_totals:
                title = self._knowledge.names.type_title(needed)
                raise InputError(f"The sink needs {title}. With totals, that must be in the goal.")
            labels.append(self._subjects.add(needed).label)
        return tuple(labels)

    def _is_met_by_a_key(self, parameter: Parameter, group_keys: list[Term]) -> bool:
        for key in group_keys:
            if isinstance(key, Name):
                subject = self._subjects.by_label[key.name]
                if self._knowledge.subsumption.meets(subject.type, parameter, {}):
                    return True
        return False


@contextmanager
def _errors_about(subject: str, text: str) -> Iterator[None]:
    """Put the subject and the start of its text before the message of an InputError."""
    if len(text) > _LONGEST_QUOTED:
        text = f"{text[:_LONGEST_QUOTED]}..."
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject} {text!r}: {error.message}") from None
