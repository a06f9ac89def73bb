"""What the builders of one question's relations share: the names of columns and nodes, and the simplest relations."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.expressions.model import Name, Term, rewrite
from flowkb.planner.questions.model import GoalColumn
from flowkb.planner.questions.term_types import term_type
from flowkb.relational.namespace import Namespace
from flowkb.relational.operators.groups import Group
from flowkb.relational.operators.joins import Join
from flowkb.relational.operators.operator import Operator
from flowkb.relational.operators.projections import Filter, Project
from flowkb.relational.relation import Origin

Made = TypeVar("Made", bound=Operator)


class TermRows(NamedTuple):
    """A relation, and which of its columns has the value of which of the question's terms."""

    relation: Operator
    column_of: dict[Term, str]

    @classmethod
    def of_columns(cls, relation: Operator) -> "TermRows":
        """The relation, for terms whose names are those of its columns."""
        return cls(relation, {Name(column): column for column in relation.columns})

    def over_columns(self, term: Term) -> Term:
        """The term, with a column in the place of each part of it that has one."""
        return rewrite(term, lambda part: Name(self.column_of[part]) if part in self.column_of else None)


class Workspace:
    """No two columns of the flow have one name, unless one takes the other's place."""

    def __init__(
        self, dictionary: Dictionary, engine: str | None, goal: Sequence[GoalColumn], step_names: Iterable[str]
    ) -> None:
        self.dictionary = dictionary
        self.engine = engine
        self._columns = Namespace(column.name for column in goal)
        self._taken_columns = {column.name.casefold() for column in goal}
        self._nodes = Namespace(step_names)
        #: The names that the user asked for, until each is given to the first column that has its term.
        self._asked = {column.term: column.name for column in reversed(goal) if column.name}
        #: The catalogue's type of each column that has one.
        self.semantic_types: dict[str, str] = {}

    def new_column(self, *wishes: str, term: Term | None = None) -> str:
        """The name that was asked for the term, or else the first wish that is free, or else the last, numbered."""
        if term in self._asked:
            return self._asked.pop(term)
        wish = next((wish for wish in wishes if wish.casefold() not in self._taken_columns), wishes[-1])
        name = self._columns.new(wish)
        self._taken_columns.add(name.casefold())
        return name

    def release_names(self) -> dict[Term, str]:
        """Take the asked names away, while a question inside the user's is built. Its terms mean other things."""
        asked, self._asked = self._asked, {}
        return asked

    def restore_names(self, asked: dict[Term, str]) -> None:
        self._asked = asked

    def new_node(self, wish: str) -> str:
        return self._nodes.new(wish)

    def named(self, relation: Made, wish: str) -> Made:
        """The relation as a node of the flow."""
        return replace(relation, origin=Origin(self.new_node(wish)))

    def type_of(self, term: Term, columns: Mapping[str, str]) -> str:
        return term_type(self.dictionary, self.engine, term, columns)

    def extended(self, rows: Operator, values: Mapping[str, Term]) -> Operator:
        """The rows, with further columns. The values are in terms of theirs."""
        columns = dict(rows.columns) | {name: self.type_of(value, rows.columns) for name, value in values.items()}
        project = Project(operation="AttributeAddition", columns=columns, inputs=(rows,), values=values)
        return self.named(project, "compute")

    def holding(self, rows: TermRows, terms: Iterable[Term], wish: str = "value") -> TermRows:
        """The rows, with a column for each of the terms."""
        column_of = dict(rows.column_of)
        values = {}
        for term in terms:
            if term not in column_of:
                column_of[term] = self.new_column(wish, term=term)
                values[column_of[term]] = rows.over_columns(term)
        return TermRows(self.extended(rows.relation, values), column_of) if values else rows

    def filtered(self, rows: Operator, conditions: Sequence[Term]) -> Operator:
        if not conditions:
            return rows
        return self.named(Filter(columns=rows.columns, inputs=(rows,), conditions=tuple(conditions)), "filter")

    def meeting(self, rows: TermRows, conditions: Iterable[Term]) -> TermRows:
        """The rows that meet conditions of the question."""
        return rows._replace(relation=self.filtered(rows.relation, list(map(rows.over_columns, conditions))))

    def joined(self, left: Operator, right: Operator, conditions: Iterable[Term], operation: str = "Join") -> Operator:
        columns = {**left.columns, **right.columns}
        join = Join(operation=operation, columns=columns, inputs=(left, right), conditions=tuple(conditions))
        return self.named(join, "match")

    def grouped(self, rows: Operator, keys: Iterable[str], totals: Mapping[str, Term], wish: str) -> Operator:
        columns = {key: rows.columns[key] for key in keys}
        group_by = tuple(map(Name, columns))
        columns.update({name: self.type_of(total, rows.columns) for name, total in totals.items()})
        return self.named(Group(columns=columns, inputs=(rows,), group_by=group_by, values=totals), wish)
