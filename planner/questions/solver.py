"""Every meaning that a question can have.

1. Each total gets a table to start from (`starts`). Those with the same one are solved together.
2. From that table, each subject gets a way (`ways/`).
3. The totals are divided into parts by their homes, and each part is tested for what would make a sum wrong.

Where a step leaves several choices, each combination is another solution.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product
from operator import getitem
from typing import TypeVar

from flowkb.kb.dictionary.lookup import dictionary_of
from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Call, Name, Term
from flowkb.planner.clock import tick
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.questions import refusals
from flowkb.planner.questions.clearing import inner_question
from flowkb.planner.questions.empty_groups import group_rows, may_keep_an_empty_group
from flowkb.planner.questions.forms import PER, as_subtotal, outermost
from flowkb.planner.questions.model import GoalColumn, Question, Subject
from flowkb.planner.questions.printer import question_text
from flowkb.planner.questions.solution import AnyPart, Part, Rollup, Solution
from flowkb.planner.questions.starts import StartFinder, Starts, doubt_of_counted_rows, subjects_in
from flowkb.planner.questions.totals import (
    QuestionTerms,
    counted_label,
    is_of_subtotals,
    labels_in,
    leaves,
    sort_terms,
    values_in,
)
from flowkb.planner.reason import Reason
from flowkb.planner.request import Request
from flowkb.planner.series.model import as_series, series_in
from flowkb.planner.series.series_solver import SeriesSolver
from flowkb.planner.ways.determination import determined_by
from flowkb.planner.ways.key_graph import is_whole_key
from flowkb.planner.ways.model import Producer, WayStep, WayValue, in_making_order, ingredients, steps_of
from flowkb.planner.ways.versions import with_further_matches
from flowkb.planner.ways.way_search import WaySearch

#: The most combinations that are tried at each choice.
MOST_SOLUTIONS = 200

Chosen = TypeVar("Chosen")


class Solver:
    """It solves a question, and those inside it, over one set of tables."""

    def __init__(self, knowledge: Knowledge, request: Request, search: WaySearch, options: Mapping[str, str]) -> None:
        self.search = search
        #: Why solutions were refused, in the order in which that was found.
        self.reasons: list[Reason] = []
        #: False once some choice had over MOST_SOLUTIONS combinations.
        self.is_complete = True
        self._dictionary = dictionary_of(knowledge.catalogue.dictionary)
        self._request = request
        self._options = options
        self._catalogue = knowledge.catalogue
        self._subsumption = knowledge.subsumption
        self._series = SeriesSolver(knowledge.catalogue, self._dictionary, self.solutions, self._combinations)
        #: The clearing PEs whose own input is being solved, and which can be no part of it.
        self._clearing: list[Producer] = []
        self._starts = StartFinder(search, request, self.reasons, self._clearing, self._combinations)

    def solutions(self, question: Question) -> list[Solution]:
        terms = sort_terms(self._dictionary, question)
        rollups = self._rollup_choices(question, terms)
        series = self._series_choices(question, terms)
        solutions: list[Solution] = []
        solved: list[Starts] = []
        refused: list[Starts] = []
        for totals_by_table in self._starts.starts(question, terms):
            choices = [self._part_choices(question, terms, *start) for start in totals_by_table.items()]
            if all(choices):
                solved.append(totals_by_table)
            else:
                refused.append(totals_by_table)
            for combination in self._thinned(self._combinations([*choices, *rollups, *series]), len(solutions)):
                parts: list[AnyPart] = []
                for some in combination:
                    parts += some
                solutions.append(Solution(question, terms, tuple(parts), self._group_rows(question, terms, parts)))
        if len(solved) == 1 and (doubt := doubt_of_counted_rows(solved[0], refused)):
            self.reasons.insert(0, doubt)
            return []
        return solutions

    def _thinned(self, choices: Iterable[Chosen], found: int) -> Iterable[Chosen]:
        """The choices, or only the first if very many are `found` already, so that nested choices do not multiply.

        Every outer choice keeps one, and the first keeps all, so a question with several meanings still has several.
        """
        # Only a whole plan shows whether it meets these, so any that is left out could be the one that does.
        is_constrained = self._request.via or self._request.source or self._request.have
        if found <= MOST_SOLUTIONS or is_constrained:
            return choices
        self.is_complete = False
        return islice(choices, 1)

    def _combinations(self, choices: Sequence[Sequence[Chosen]]) -> list[tuple[Chosen, ...]]:
        """Each way to take one from every list. Of too many, those are sure to be kept that differ in one place."""
        tick()
        places = list(islice(product(*(range(len(choice)) for choice in choices)), MOST_SOLUTIONS + 1))
        if len(places) > MOST_SOLUTIONS:
            # So a second meaning is never lost behind the dearer plans of the first.
            self.is_complete = False
            for varied, choice in enumerate(choices):
                after = (0,) * (len(choices) - varied - 1)
                places += [(0,) * varied + (place, *after) for place in range(len(choice))]
        return [tuple(map(getitem, choices, combination)) for combination in dict.fromkeys(places)]

    # The ways from one table

    def _part_choices(
        self, question: Question, terms: QuestionTerms, table: Producer, totals: list[Call]
    ) -> list[Sequence[AnyPart]]:
        """For each choice of ways from the table, the parts of these totals."""
        needed = subjects_in(question, *terms.groups, *totals)
        choices: list[Sequence[AnyPart]] = []
        value_choices = self._value_choices(question, table, needed)
        for label in filter(None, map(counted_label, totals)):
            value_choices = self._counting_own_key(table, question.subjects[label], value_choices)
        for values in value_choices:
            choices += self._thinned(self._sound_parts(question, terms, table, totals, values), len(choices))
        return choices

    def _counting_own_key(
        self, table: Producer, counted: Subject, choices: list[dict[str, WayValue]]
    ) -> list[dict[str, WayValue]]:
        """In `count(employee_id)`, the key is meant, and not another field of its type, such as the boss."""
        by_a_key = [values for values in choices if is_whole_key([values[counted.label]])]
        if by_a_key or counted.roles:
            return by_a_key or choices
        # The key may have lost to a field with fk:defaultWay.
        for field in self.search.maker.start(table).values:
            if is_whole_key([field]) and self._subsumption.is_subtype(field.type, counted.type):
                return [values | {counted.label: field} for values in choices]
        return choices

    def _sound_parts(
        self, question: Question, terms: QuestionTerms, table: Producer, totals: list[Call], values: dict[str, WayValue]
    ) -> Iterator[Sequence[AnyPart]]:
        """For each choice of ways for the conditions and subtotals, the parts, unless one would give a wrong number."""
        for bare in self._with_conditions(question, terms, table, values):
            for part in self._with_subtotals(question, terms, bare, totals):
                parts = self._divided(question, part, terms, totals)
                faults = [refusals.fault_of(self._catalogue, question, terms, divided) for divided in parts]
                self.reasons += filter(None, faults)
                if parts and not any(faults):
                    yield parts

    def _value_choices(self, question: Question, table: Producer, subjects: list[Subject]) -> list[dict[str, WayValue]]:
        time = None
        if question.time:
            time = self.search.ways(table, question.subjects[question.time]._replace(roles=()), 0)[0].value
        choices = []
        for subject in subjects:
            ways = self.search.ways(table, subject)
            values = [way.value for way in ways if not self._needs_its_own_output(way.value)]
            if not values:
                self.reasons.append(refusals.no_way_from(self.search, table, subject))
            choices.append([with_further_matches(self._catalogue, self.search.maker, value, time) for value in values])
        labels = [subject.label for subject in subjects]
        return [dict(zip(labels, values, strict=True)) for values in self._combinations(choices)]

    def _needs_its_own_output(self, value: WayValue) -> bool:
        """Whether the value comes from one of the clearing PEs whose input is being solved."""
        return any(step.producer in self._clearing for step in value.step.way)

    def _with_conditions(
        self, question: Question, terms: QuestionTerms, table: Producer, values: dict[str, WayValue]
    ) -> Iterator[Part]:
        """The part with a way for each condition. One on what a clearing PE drops is tested before that PE."""
        start = self.search.maker.start(table)
        moved_in: dict[WayStep, list[Term]] = {}
        own = []
        for condition in terms.on_rows:
            takers = self._clearing_rows_for(question, condition, start, values)
            for row in takers:
                moved_in.setdefault(row, []).append(condition)
            if not takers:
                own.append(condition)

        tested = [subject for subject in subjects_in(question, *own) if subject.label not in values]
        for further in self._value_choices(question, table, tested):
            part = Part(start, (start,), values | further, tuple(own))
            rows = _clearing_rows(part.steps)
            inputs = [self._inputs_of(row, question, moved_in.get(row, [])) for row in rows]
            for solutions in self._combinations(inputs):
                yield replace(part, cleared=dict(zip(rows, solutions, strict=True)))

    def _clearing_rows_for(
        self, question: Question, condition: Term, start: WayStep, values: dict[str, WayValue]
    ) -> list[WayStep]:
        """The clearing PEs before which the condition is to be tested."""
        rows = _clearing_rows(steps_of(values.values()) | {start})
        ways = [self.search.ways(start.producer, subject, 0) for subject in subjects_in(question, condition)]
        if not rows:
            return []
        if all(ways):
            # A look-up from its result would test the groups, where the rows before it are meant.
            is_on_its_outputs = all(found[0].named_rows == {start} for found in ways)
            if start not in rows or is_on_its_outputs:
                return []
        return [row for row in rows if self._inputs_of(row, question, [condition])]

    def _inputs_of(self, row: WayStep, outer: Question, conditions: list[Term]) -> list[Solution]:
        inner = inner_question(self._dictionary, row.producer.use, outer, self._options)
        self._clearing.append(row.producer)
        try:
            return self.solutions(inner._replace(conditions=tuple(conditions)))
        finally:
            self._clearing.pop()

    def _with_subtotals(
        self, question: Question, terms: QuestionTerms, part: Part, totals: list[Call]
    ) -> Iterator[Part]:
        """The part with a solution for each subtotal. That is over the rows which meet the plain conditions."""
        calls = outermost(PER, *terms.groups, *part.conditions, *totals)
        plain = tuple(condition for condition in terms.on_rows if not outermost(PER, condition))
        choices = []
        for call in calls:
            # A series has its own rows, to which the conditions on this question's may not even apply.
            conditions = () if series_in(call) else plain
            choices.append(self.solutions(_question_of_subtotals(question, [call], (), conditions)))
        for solutions in self._combinations(choices):
            yield replace(part, subtotals=dict(zip(calls, solutions, strict=True)))

    def _divided(self, question: Question, part: Part, terms: QuestionTerms, totals: list[Call]) -> list[Part]:
        """A part for each home among the totals. There are none if a total has no one home."""
        if not totals:
            asked = steps_of(part.values[label] for label in labels_in(*terms.groups))
            finer = [step for step in in_making_order(asked) if step.multiplies]
            return [replace(part, homes=(part.start, *finer))]

        # A function may drop or repeat rows, which must not reach a total that has no need of it.
        by_rows: dict[tuple[WayStep, frozenset[WayStep]], list[Call]] = {}
        homes: list[WayStep] = []
        with_values = [total for total in totals if values_in(total)]
        counts_the_start = len(with_values) < len(totals) and self._starts.counts_keys(question, with_values)
        for total in sorted(totals, key=lambda total: not values_in(total)):
            home = _home_of(total, part) if values_in(total) else next(iter(homes), part.start)
            # A count of different keys says nothing of whose rows count(*) counts, and is the same over finer ones.
            if counts_the_start and home in determined_by([part.start], part.steps):
                home = part.start
            if home is None:
                self.reasons.append(refusals.no_finest_table(total, []))
                return []
            homes.append(home)
            steps = steps_of(part.values[label] for label in labels_in(total, *terms.groups, *part.conditions))
            functions = frozenset(step for step in steps if _may_change_rows(step))
            by_rows.setdefault((home, functions), []).append(total)

        parts = []
        for (home, _), own_totals in by_rows.items():
            needed = (*terms.groups, *part.conditions, *own_totals)
            values = {label: part.values[label] for label in labels_in(*needed)}
            subtotals = {call: part.subtotals[call] for call in outermost(PER, *needed)}
            steps = steps_of(values.values()) | {part.start}
            cleared = {row: inner for row, inner in part.cleared.items() if row in steps}
            parts.append(Part(part.start, (home,), values, part.conditions, tuple(own_totals), subtotals, cleared))
        return parts

    # Totals of totals, series, and empty groups

    def _rollup_choices(self, question: Question, terms: QuestionTerms) -> list[list[Sequence[AnyPart]]]:
        """For each set of keys that totals of totals have, each way to make those."""
        by_keys: dict[tuple[Name, ...], list[Call]] = {}
        for total in filter(is_of_subtotals, terms.totals):
            by_keys.setdefault(_keys_of_rollup(total, terms), []).append(total)
        choices: list[list[Sequence[AnyPart]]] = []
        for keys, totals in by_keys.items():
            inner = _question_of_subtotals(question, outermost(PER, *totals), terms.groups, terms.on_rows)
            inner = inner._replace(empty_groups=question.empty_groups)
            choices.append([[Rollup(tuple(totals), keys, solution)] for solution in self.solutions(inner)])
        return choices

    def _series_choices(self, question: Question, terms: QuestionTerms) -> list[list[Sequence[AnyPart]]]:
        """For each set of series that are answered together, each way to answer it."""
        wanted = list(filter(None, map(as_series, terms.totals)))
        if len(wanted) < len(terms.totals) or not wanted:
            refusals.refuse_times_of_series(question, terms)
        if wanted and question.empty_groups:
            raise InputError("--empty-groups is not for a series. One with fk:everyPeriod has every period.")
        choices = self._series.choices(question, wanted, terms.groups, terms.on_rows)
        return [[[part] for part in meanings] for meanings in choices]

    def _group_rows(self, question: Question, terms: QuestionTerms, parts: list[AnyPart]) -> tuple[Part, ...]:
        is_wanted = question.empty_groups or may_keep_an_empty_group(terms)
        if not (is_wanted and terms.totals and terms.groups) or outermost(PER, *terms.groups):
            return ()
        if series_in(*terms.totals):
            return ()
        first = next(Solution(question, terms, tuple(parts)).all_parts())
        return group_rows(self.search, first, terms.groups)


def _clearing_rows(steps: frozenset[WayStep]) -> list[WayStep]:
    return [step for step in in_making_order(steps) if step.producer.use.pe.clears]


def _may_change_rows(step: WayStep) -> bool:
    """Whether it is a call that may give no row, or several, for one."""
    return step.kind == "call" and (not step.producer.use.pe.is_formula or len(step.producer.use.pe.ports) > 1)


def _home_of(total: Call, part: Part) -> WayStep | None:
    """Of the rows that the total's values come from, the one that determines the others."""
    values = [part.values[label] for label in labels_in(*values_in(total))]
    rows: set[WayStep] = set()
    for value in values:
        rows.update(stored.step for stored in ingredients(value, through_multipliers=False))
    for row in in_making_order(rows):
        if rows <= determined_by([row], steps_of(values)):
            return row
    return None


def _keys_of_rollup(total: Call, terms: QuestionTerms) -> tuple[Name, ...]:
    """The keys of the subtotals in a total of totals, which must all have the same."""
    subtotals = list(filter(None, map(as_subtotal, leaves(total))))
    keys = subtotals[0].keys
    if any(set(subtotal.keys) != set(keys) for subtotal in subtotals):
        raise InputError(f"In {question_text(total)}, every PER must have the same keys.")
    loose = [leaf.name for leaf in leaves(total) if isinstance(leaf, Name) and leaf not in (*keys, *terms.groups)]
    if loose:
        raise InputError(f"In {question_text(total)}, {listing(loose)} must be inside a total, or a key of its PER.")
    return keys


def _question_of_subtotals(
    outer: Question, calls: Sequence[Call], groups: tuple[Term, ...], conditions: tuple[Term, ...]
) -> Question:
    """The question that gives these subtotals for each of the groups and of their keys."""
    subtotals = list(filter(None, map(as_subtotal, calls)))
    asked = dict.fromkeys([*groups, *subtotals[0].keys, *(subtotal.term for subtotal in subtotals)])
    columns = tuple(GoalColumn(term, "") for term in asked)
    return Question(outer.subjects, columns, conditions, allow_overlap=outer.allow_overlap)
