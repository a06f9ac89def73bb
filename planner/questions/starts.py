"""The table that each total of a question starts from: one of its `homes`, or the one that --source names."""

from collections.abc import Iterator
from typing import TypeAlias

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Name, Term
from flowkb.planner.questions import refusals
from flowkb.planner.questions.homes import homes_of_counted_rows, homes_of_rows, homes_of_values
from flowkb.planner.questions.model import Question, Subject
from flowkb.planner.questions.printer import question_text
from flowkb.planner.questions.totals import (
    QuestionTerms,
    is_of_subtotals,
    labels_in,
    values_in,
)
from flowkb.planner.reason import Reason
from flowkb.planner.request import HAVE, Request
from flowkb.planner.series.model import as_series
from flowkb.planner.series.series_solver import Combiner
from flowkb.planner.ways.model import Producer
from flowkb.planner.ways.way_search import WaySearch

#: For each table, the totals that start from it.
Starts: TypeAlias = dict[Producer, list[Call]]


class StartFinder:
    """It adds to `reasons` where a total has no start. `clearing` has the PEs whose own input is being solved."""

    def __init__(
        self,
        search: WaySearch,
        request: Request,
        reasons: list[Reason],
        clearing: list[Producer],
        combinations: Combiner,
    ) -> None:
        self._search = search
        self._request = request
        self._reasons = reasons
        self._clearing = clearing
        self._combinations = combinations

    def starts(self, question: Question, terms: QuestionTerms) -> Iterator[Starts]:
        """Each way to give every total a table to start from. With no totals, a table has an empty list."""
        if question.time:
            time = question.subjects[question.time]._replace(roles=())
            for table in self._found(homes_of_values(self._search, [time]), [time]):
                yield {table: list(terms.totals)}
            return
        if not terms.totals:
            for table in self._tables_for_rows(question, terms):
                yield {table: []}
            return

        by_values: dict[tuple[str, ...], list[Call]] = {}
        for total in plain_totals(terms):
            by_values.setdefault(tuple(labels_in(*values_in(total))), []).append(total)
        homeless = by_values.pop((), [])
        if homeless and all(self.counts_keys(question, totals) for totals in by_values.values()):
            yield from self._starts_of_counts(question, terms)
            return

        is_alone = len(by_values) == 1
        choices = [self._tables_for_values(question, totals, is_alone) for totals in by_values.values()]
        for tables in self._combinations(choices):
            starts: Starts = {}
            for table, totals in zip(tables, by_values.values(), strict=True):
                starts.setdefault(table, []).extend(totals)
            if not homeless:
                yield starts
                continue
            named = [table for table in starts if table.iri == self._request.source]
            for table in named or starts:
                yield {**starts, table: [*starts[table], *homeless]}

    def counts_keys(self, question: Question, totals: list[Call]) -> bool:
        """Whether the totals are all like `count(distinct customer_id)`, whose values any table may have."""
        for total in totals:
            argument = total.arguments[0]
            if total.function != "COUNT_DISTINCT" or not isinstance(argument, Name):
                return False
            if not self._search.graph.owners(question.subjects[argument.name].type):
                return False
        return True

    def _starts_of_counts(self, question: Question, terms: QuestionTerms) -> Iterator[Starts]:
        """The starts where no total says whose rows `count(*)` counts."""
        totals = plain_totals(terms)
        subjects = subjects_in(question, *terms.groups, *terms.on_rows, *totals)
        given = self._given_tables()
        if not given and not subjects:
            raise InputError(f"{question_text(totals[0])} does not say which source's rows to count. Give --source.")
        tables = given or self._found(homes_of_counted_rows(self._search, subjects), subjects)
        if given or len(tables) != 1:
            for table in tables:
                yield {table: totals}
            return
        starts: Starts = {}
        for total in totals:
            starts.setdefault(self._owner_of_counted_keys(question, terms, total) or tables[0], []).append(total)
        yield starts

    def _owner_of_counted_keys(self, question: Question, terms: QuestionTerms, total: Call) -> Producer | None:
        """The customers for `count(distinct customer_id)`, unless a group or a condition needs a finer table.

        A condition inside another total must not narrow this one to the customers who have an order.
        """
        if not values_in(total):
            return None
        owners = self._usable(homes_of_values(self._search, subjects_in(question, total)))
        shared = subjects_in(question, *terms.groups, *terms.on_rows)
        if len(owners) == 1 and all(self._search.ways(owners[0], subject, 0) for subject in shared):
            return owners[0]
        return None

    def _tables_for_values(self, question: Question, totals: list[Call], is_alone: bool) -> list[Producer]:
        """--source picks among a total's homes. With no other total, it may also name a table that refers to a key."""
        subjects = subjects_in(question, *values_in(totals[0]))
        tables = self._usable(homes_of_values(self._search, subjects))
        for table in self._given_tables():
            start = self._search.maker.start(table)
            ways = [self._search.ways(table, subject, 0) for subject in subjects]
            has_the_values = all(ways) and any(start in found[0].named_rows for found in ways)
            if table in tables or (is_alone and has_the_values):
                return [table]
        if not tables and len(subjects) > 1 and homes_of_rows(self._search, subjects):
            self._reasons.append(refusals.no_finest_table(totals[0], subjects))
            return []
        return self._found(tables, subjects)

    def _tables_for_rows(self, question: Question, terms: QuestionTerms) -> list[Producer]:
        subjects = subjects_in(question, *terms.groups)
        # A --source that is coarser than the goal is only passed on the way.
        given = [
            table
            for table in self._given_tables()
            if table.iri == HAVE or all(self._search.ways(table, subject, 0) for subject in subjects)
        ]
        if given:
            return given
        if not subjects:
            window = question_text(question.columns[0].term)
            raise InputError(f"{window} does not say which source's rows it is over. Add a column, or give --source.")
        tables = self._found(homes_of_rows(self._search, subjects), subjects)
        return [table for table in tables if table in self._given_tables()] or tables

    def _given_tables(self) -> list[Producer]:
        """The table of --source, or else that of --have. Beside a clearing PE, those are for its input."""
        tables = self._search.tables
        if tables.cleared and not self._clearing:
            return []
        return tables.named(self._request.source or HAVE)

    def _usable(self, tables: list[Producer]) -> list[Producer]:
        """The tables, but for a clearing PE in its own input. Inside one, a source is preferred to another."""
        if not self._clearing:
            return tables
        sources = [table for table in tables if not table.use.pe.clears]
        return sources or [table for table in tables if table not in self._clearing]

    def _found(self, tables: list[Producer], subjects: list[Subject]) -> list[Producer]:
        tables = self._usable(tables)
        if not tables:
            self._reasons.append(refusals.no_way_between(self._search, subjects))
        return tables


def doubt_of_counted_rows(solved: Starts, refused: list[Starts]) -> Reason | None:
    """Why the only starts that have a solution may not be what is meant.

    `sum(if(late, 1, 0))` counts rows, as `count(*)` does. Where several tables' rows may be meant, a refusal of the
    others for an overlap does not show that this one is.
    """
    own_tables = _table_of_each(solved)
    for starts in refused:
        tables = _table_of_each(starts)
        moved = [total for total in own_tables if total.function == "SUM" and tables[total] is not own_tables[total]]
        if moved and not any(map(values_in, moved)):
            return refusals.unclear_rows(moved[0], own_tables[moved[0]], tables[moved[0]])
    return None


def _table_of_each(starts: Starts) -> dict[Call, Producer]:
    tables = {}
    for table, totals in starts.items():
        tables.update(dict.fromkeys(totals, table))
    return tables


def subjects_in(question: Question, *terms: Term) -> list[Subject]:
    """The subjects that the terms need of a row."""
    return [question.subjects[label] for label in labels_in(*terms)]


def plain_totals(terms: QuestionTerms) -> list[Call]:
    """The totals that are taken over this question's own rows."""
    return [total for total in terms.totals if not is_of_subtotals(total) and not as_series(total)]
