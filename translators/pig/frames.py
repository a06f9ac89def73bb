"""The row that a statement's expressions see, with the aggregates and other relations that they bring to it.

An expression such as `SUM(trips.seconds)` or `overall.total` needs a column that the statement's input does not have.
The *frame* promises that column at once, by name, so that the rest of the expression can be read and typed. `settle`
then makes all the promised columns together, so that the aggregates of one bag share one Group.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from flowkb.kb.expressions.model import Call, Name, Term, names_in, rewrite
from flowkb.relational.algebra import Algebra
from flowkb.relational.expressions.data_types import family_of
from flowkb.relational.expressions.terms import call, renamed, same, text
from flowkb.relational.relation import Relation
from flowkb.translators.context import Context
from flowkb.translators.pig.fields import Bag, PigField, PigTable, PigValue, map_field_terms, map_terms
from flowkb.translators.pig.lookup import field_of, matching
from flowkb.translators.pig.syntax import ParseNode, UnknownConstructError


@dataclass
class ScriptScope:
    """What a script has defined so far."""

    context: Context
    algebra: Algebra
    aliases: dict[str, PigTable] = field(default_factory=dict)
    #: The function that each DEFINE names.
    defined: dict[str, ParseNode] = field(default_factory=dict)


class _BagIdentity(NamedTuple):
    """The aggregates of bags that agree in this can share one Group, whatever their conditions."""

    members: Relation
    keys: tuple[str, ...]
    owner: tuple[Term, ...]


class _PromisedAggregates(NamedTuple):
    bag: Bag
    #: The column that has been promised for each aggregate.
    names: dict[Term, str]


class _Enclosure(NamedTuple):
    """For the frame of a nested statement: the frame of its FOREACH, and the bag there whose members it sees."""

    frame: "RowFrame"
    bag: Bag


class RowFrame:
    """A row of a table, as the expressions of one statement see it."""

    def __init__(self, scope: ScriptScope, table: PigTable, enclosure: _Enclosure | None = None) -> None:
        self.scope = scope
        self.algebra = scope.algebra
        self.table = table
        #: The table's rows, with all that has been joined to them or flattened so far.
        self.rows = table.rows
        #: The aliases of a nested block. One that a flow cannot say only raises its error if it is used.
        self.nested_aliases: dict[str, PigValue | UnknownConstructError] = {}
        #: What to call the next aggregate.
        self.aggregate_name = ""
        self._enclosure = enclosure
        self._aggregates: dict[_BagIdentity, _PromisedAggregates] = {}
        #: For each relation that is used as one value, the column that has been promised for each expression of it.
        self._scalars: dict[Relation, dict[Term, str]] = {}
        #: The alias of each of them that is not known to have one row at most.
        self._unsure_scalars: dict[Relation, str] = {}
        #: The data type of each promised column.
        self._promised: dict[str, str] = {}

    def inside(self, bag: Bag) -> "RowFrame":
        """The frame for a member of one of this row's bags."""
        return RowFrame(self.scope, bag.members, _Enclosure(self, bag))

    def type_of(self, term: Term) -> str:
        return self.algebra.type_of(term, self.rows, Relation(columns=self._promised))

    def family_of(self, term: Term) -> str:
        return family_of(self.type_of(term))

    def families_of(self, terms: Sequence[Term]) -> list[str]:
        return [self.family_of(term) for term in terms]

    def knows(self, name: str) -> bool:
        """Whether the name is of a nested alias or of a field."""
        return name in self.nested_aliases or bool(matching(self.table.fields, name))

    def field(self, token: ParseNode) -> PigField:
        """What a name or a place stands for: a nested alias, a field, or else a field of the enclosing row."""
        value = self.nested_aliases.get(token)
        if isinstance(value, UnknownConstructError):
            raise value
        if value:
            return PigField(str(token), value)
        if self._enclosure and token.type == "NAME" and not self.knows(token) and self._enclosure.frame.knows(token):
            return _enclosing_field(self._enclosure, token)
        return field_of(self.table, token)

    def aggregate(self, bag: Bag, term: Term) -> Name:
        """Promise a column with this aggregate of all the bag's members."""
        members = bag.members.rows
        identity = _BagIdentity(members, bag.keys, bag.owner)
        names = self._aggregates.setdefault(identity, _PromisedAggregates(bag, {})).names
        if term not in names:
            data_type = self.algebra.type_of(term, members)
            taken = {name.casefold() for name in (*self.rows.columns, *members.columns, *self._promised)}
            if self.aggregate_name and self.aggregate_name.casefold() not in taken:
                names[term] = self.aggregate_name
            else:
                names[term] = self.algebra.hidden("total")
            self._promised[names[term]] = data_type
        return Name(names[term])

    def scalar(self, alias: str, token: ParseNode) -> PigField:
        """Promise a field of another relation, which must have one row at most."""
        table = self.scope.aliases[alias]
        if not table.has_one_row:
            if table.rows is self.table.rows:
                reason = f"It uses its own input as one value, which fails in Pig. Write just {token}."
                raise UnknownConstructError(alias, reason)
            self._unsure_scalars[table.rows] = alias
        name, value = field_of(table, token)
        names = self._scalars.setdefault(table.rows, {})

        def promised_column(term: Term) -> Term:
            if term not in names:
                names[term] = self.algebra.hidden(alias)
                self._promised[names[term]] = self.algebra.type_of(term, table.rows)
            return Name(names[term])

        return PigField(name, map_terms(value, promised_column))

    def settle(self) -> Relation:
        """Give the rows every column that has been promised, and return them."""
        # A Group that can take the place of the rows must come before anything is joined to them.
        in_order = sorted(self._aggregates.values(), key=lambda promised: promised.bag.groups is not self.rows)
        for bag, names in in_order:
            self._add_aggregates(bag, names)
        for rows, names in self._scalars.items():
            values = self.algebra.project(rows, {name: term for term, name in names.items()})
            if rows in self._unsure_scalars:
                values = self._checked_for_second_row(values, self._unsure_scalars[rows])
            self.rows = self.algebra.join("LeftOuterJoin", self.rows, values)
        self._aggregates = {}
        self._scalars = {}
        return self.rows

    def attach(self, operation: str, bag: Bag, rows: Relation) -> Mapping[str, str]:
        """Join rows that have the bag's keys. The result has the name that each of their columns has now."""
        rows, names = self.algebra.apart(rows, self.rows)
        conditions = [same(owner, names[key]) for owner, key in zip(bag.owner, bag.keys, strict=True)]
        self.rows = self.algebra.join(operation, self.rows, rows, *conditions)
        return names

    def _checked_for_second_row(self, rows: Relation, alias: str) -> Relation:
        """The rows with a constant as their unique key, so that a run fails as Pig does if there are two."""
        key = self.algebra.hidden("scalar")
        return replace(self.algebra.extend(rows, {key: text(alias)}), unique_keys=((key,),), label="scalar")

    def _add_aggregates(self, bag: Bag, names: Mapping[Term, str]) -> None:
        groups = self.algebra.group(bag.members.rows, bag.keys, {name: term for term, name in names.items()})
        if bag.groups is self.rows:
            self.rows = groups
            return
        self.attach("LeftOuterJoin", bag, groups)
        # An empty bag has no group, and its count is 0.
        counts = {}
        for term, name in names.items():
            if isinstance(term, Call) and "COUNT" in term.function:
                counts[name] = call("COALESCE", name, 0)
        self.rows = self.algebra.extend(self.rows, counts)


def _enclosing_field(enclosure: _Enclosure, token: ParseNode) -> PigField:
    """A field of the enclosing row, in terms of the members' columns. They know only the bag's key of that row."""
    key_for: dict[Term, Term] = dict(zip(enclosure.bag.owner, map(Name, enclosure.bag.keys), strict=True))

    def over_members(term: Term) -> Term:
        if any(Name(name) not in key_for for name in names_in(term)):
            reason = f"A nested statement uses {token}, which is not of its bag or its key."
            raise UnknownConstructError("FOREACH", reason)
        return rewrite(term, key_for.get)

    name, value = enclosure.frame.field(token)
    return PigField(name, map_terms(value, over_members))


def over_renamed_columns(fields: Sequence[PigField], names: Mapping[str, str]) -> tuple[PigField, ...]:
    """The same fields, for rows whose columns have been given these new names."""
    return map_field_terms(fields, lambda term: renamed(term, names))
