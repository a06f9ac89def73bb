"""Building relations, with each one's schema worked out from its inputs.

Each expression is typed as it is added, so a fault is found where it is written. What is built here is in *plain form*:
the sides of a join share no name, the inputs of a set operation have the same columns, keys are columns, and only a
Project, a Group and a Window compute anything.

    trips = algebra.scan("FileInput", {"rider": "string", "seconds": "integer"}, file_path="trips.csv")
    long = algebra.filter(trips, formula("$1 > 400", "seconds"))
    totals = algebra.group(long, ["rider"], {"total": call("SUM", "seconds")})
"""

import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import LONGEST_EXPRESSION, Call, Name, Parameter, Term, members
from flowkb.kb.passwords import without_passwords
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.frames import Frame
from flowkb.relational.declarations import Columns
from flowkb.relational.expressions.data_types import common_type
from flowkb.relational.expressions.terms import TRUE, call, cast, text
from flowkb.relational.expressions.typed import UNKNOWN, RuntimeValue, Typed, column
from flowkb.relational.expressions.typer import Typer, check_condition
from flowkb.relational.limits import MOST_COLUMNS, Budget, check_count, check_path
from flowkb.relational.namespace import Namespace
from flowkb.relational.operators.foreign import Foreign
from flowkb.relational.operators.groups import Distinct, Group, Window
from flowkb.relational.operators.joins import Join, SemiJoin
from flowkb.relational.operators.projections import DisabledEdge, Filter, Project
from flowkb.relational.operators.routes import Route, Router
from flowkb.relational.operators.sets import SetOperation
from flowkb.relational.operators.sorts import Limit, Sort, SortKey
from flowkb.relational.operators.stores import DataStore, FileList, ListedRows, Scan, Sink
from flowkb.relational.operators.tokenize import Tokenize
from flowkb.relational.relation import HIDDEN, UNPRINTABLE, Key, Origin, Relation, is_hidden, is_name

Made = TypeVar("Made", bound=Relation)

#: What each takes from the budget, beside its own characters. A flow within that has no more elements than xLM allows.
_NODE_COST = 400
_COLUMN_COST = 30
_CALL_COST = 5


class Algebra:
    """Each relation that is made gets the current `origin`, and is paid for from the `budget`."""

    def __init__(self, dictionary: Dictionary, budget: Budget) -> None:
        self.dictionary = dictionary
        self.budget = budget
        self.origin = Origin()
        self.typer = Typer(dictionary, in_window=True)
        #: The names that `hidden` has given.
        self.made_up: set[str] = set()
        self._hidden = Namespace()
        #: The columns that terms were last typed over; and by its id, each call that was, with its typed form.
        self._typed_over: list[Columns] = []
        self._typed_calls: dict[int, tuple[Call, Typed]] = {}

    def hidden(self, wish: str) -> str:
        """A name for a column that only the translation needs. No other has it."""
        name = self._hidden.new(HIDDEN + wish.casefold())
        self.made_up.add(name)
        return name

    def reserve(self, names: Iterable[str]) -> None:
        """Keep `hidden` from giving any of these."""
        self._hidden.reserve(filter(is_hidden, names))

    def typed(self, term: Term, *inputs: Relation) -> Typed:
        """The term as a typed tree. An importer types each part as it builds a term, so each is typed only once."""
        columns = [rows.columns for rows in inputs]
        if len(columns) != len(self._typed_over) or not all(map(operator.is_, columns, self._typed_over)):
            self._typed_over = columns
            self._typed_calls = {}
        return self._typed(term)

    def type_of(self, term: Term, *inputs: Relation) -> str:
        return self.typed(term, *inputs).data_type

    def family_of(self, term: Term, *inputs: Relation) -> str:
        """The term's data type, without a decimal's size."""
        return self.typed(term, *inputs).family

    def as_type(self, term: Term, data_type: str, *inputs: Relation) -> Term:
        """The term, in a CAST if it has another type."""
        return term if data_type in (self.type_of(term, *inputs), UNKNOWN) else cast(term, data_type)

    def count_node(self, columns: Columns) -> None:
        check_count(len(columns), MOST_COLUMNS, "columns in one node")
        self.budget.spend(_NODE_COST + _COLUMN_COST * len(columns) + sum(map(len, columns)))

    def scan(self, operation: str, columns: Columns, *, implementation: str = "", **settings: str) -> Relation:
        return self._make(Scan, columns, operation=operation, implementation=implementation, settings=settings)

    def file_list(self, **settings: str) -> Relation:
        return self._make(FileList, FileList.COLUMNS, settings=settings)

    def values(self, columns: Columns, rows: Iterable[Sequence[str | None]], **settings: str) -> Relation:
        """Rows that are listed. With the setting `row_number`, the rows have no value for that column."""
        listed = self._make(ListedRows, columns, rows=tuple(map(tuple, rows)), settings=settings)
        data_types = list(listed.stored_columns.values())
        for row in listed.rows:
            for cell, data_type in zip(row, data_types, strict=False):
                self.typer.literal(cell, data_type)
        return listed

    def project(self, rows: Relation, values: Mapping[str, Term]) -> Relation:
        """The rows with just these columns."""
        return self._computing("Project", rows, values)

    def keep(self, rows: Relation, names: Iterable[str]) -> Relation:
        """The rows with just these of their columns, in this order."""
        wanted = list(names)
        return rows if wanted == list(rows.columns) else self.project(rows, carried(wanted))

    def extend(self, rows: Relation, values: Mapping[str, Term]) -> Relation:
        """The rows with all their columns and these. One of the same name is replaced where it stands."""
        return self._computing("AttributeAddition", rows, {**carried(rows.columns), **values}) if values else rows

    def held(self, rows: Relation, terms: Sequence[Term]) -> tuple[Relation, list[str]]:
        """The rows with a column for each term, and the names of those columns."""
        names = []
        added = {}
        for term in terms:
            if isinstance(term, Name):
                names.append(term.name)
            else:
                names.append(self.hidden("key"))
                added[names[-1]] = term
        return self.extend(rows, added), names

    def rename(self, rows: Relation, names: Mapping[str, str]) -> Relation:
        """The rows with other names for some columns. `names` has the new name for each old one."""
        if all(old == new for old, new in names.items()):
            return rows
        return self._computing("Rename", rows, {names.get(name, name): Name(name) for name in rows.columns})

    def filter(self, rows: Relation, *conditions: Term) -> Relation:
        checked = self._conditions(conditions, rows)
        return self._make(Filter, rows.columns, rows, conditions=checked) if checked else rows

    def disabled(self, rows: Relation) -> Relation:
        """The rows beyond a disabled edge."""
        return DisabledEdge(columns=dict(rows.columns), inputs=(rows,), origin=Origin("", self.origin.line))

    def route(self, rows: Relation, conditions: Sequence[Term]) -> list[Relation]:
        """For each condition, the rows that meet it."""
        router = self._make(Router, rows.columns, rows)
        self._conditions(conditions, rows)
        return [self._make(Route, rows.columns, router, conditions=(condition,)) for condition in conditions]

    def join(self, operation: str, left: Relation, right: Relation, *conditions: Term) -> Relation:
        """A join, a SemiJoin or an AntiJoin, as the optype says, of two sides that share no column's name."""
        assert left.columns.keys().isdisjoint(right.columns)
        checked = self._conditions(conditions, left, right)
        if not checked and operation in ("Join", "CrossJoin"):
            operation = "CrossJoin"
        elif not checked:
            checked = (TRUE,)
        if operation in SemiJoin.OPERATIONS:
            return self._make(SemiJoin, left.columns, left, right, operation=operation, conditions=checked)
        return self._make(Join, {**left.columns, **right.columns}, left, right, operation=operation, conditions=checked)

    def apart(self, rows: Relation, other: Relation, prefix: str = "") -> tuple[Relation, dict[str, str]]:
        """The rows with no column named like one of the other's, and the name that each column has now."""
        clashing = {name.casefold() for name in other.columns}
        namespace = Namespace((*other.columns, *rows.columns))
        names = {}
        for name in rows.columns:
            names[name] = name
            if name.casefold() in clashing:
                names[name] = namespace.new(name if is_hidden(name) else prefix + name)
        return self.rename(rows, names), names

    def group(self, rows: Relation, keys: Sequence[str], aggregates: Mapping[str, Term]) -> Relation:
        """A row for each group, with its keys and then the aggregates."""
        different_keys = list(dict.fromkeys(keys))
        if not aggregates:
            return self.distinct(self.keep(rows, different_keys))
        columns = {key: rows.columns[key] for key in different_keys} | self._types(aggregates, rows)
        return self._make(Group, columns, rows, group_by=tuple(map(Name, different_keys)), values=dict(aggregates))

    def window(
        self,
        rows: Relation,
        values: Mapping[str, Term],
        keys: Sequence[str] = (),
        order: Sequence[Key] = (),
        frame: Frame | None = None,
    ) -> Relation:
        """The rows with a new column for each value, which is one function of the row's group."""
        columns = {**rows.columns, **self._types(values, rows)}
        group_by = tuple(map(Name, keys))
        sort_keys = _sort_keys(order)
        window = self._make(
            Window, columns, rows, values=dict(values), group_by=group_by, sort_keys=sort_keys, frame=frame
        )
        window.check_frame(self.typer)
        return window

    def distinct(self, rows: Relation) -> Relation:
        return self._make(Distinct, rows.columns, rows)

    def sort(self, rows: Relation, order: Sequence[Key]) -> Relation:
        return self._make(Sort, rows.columns, rows, sort_keys=_sort_keys(order))

    def top(self, rows: Relation, order: Sequence[Key], limit: int, offset: int = 0) -> Relation:
        return self._make(Limit, rows.columns, rows, sort_keys=_sort_keys(order), limit=limit, offset=offset)

    def tokenize(self, rows: Relation, whole: Term, separator: str, piece: str, number: str | None = None) -> Relation:
        """A row for each piece of a text, which is in the column `piece`, with its place in the column `number`."""
        self.typed(call("MATCHES", whole, text(separator)), rows)
        self.budget.spend(len(separator))
        columns = {**rows.columns, piece: "string"}
        if number:
            columns[number] = "integer"
        return self._make(Tokenize, columns, rows, whole=whole, separator=separator, piece=piece, number=number)

    def combine(self, operation: str, inputs: Sequence[Relation]) -> Relation:
        """A Union, an Intersection or a Difference. Columns match by place, and have the first input's names."""
        columns = _common_columns(inputs)
        sides = [self._with_columns(rows, columns) for rows in inputs]
        return self._make(SetOperation, columns, *sides, operation=operation) if len(sides) > 1 else sides[0]

    def sink(
        self,
        operation: str,
        rows: Relation,
        names: Iterable[str] | None = None,
        implementation: str = "",
        **settings: str,
    ) -> Relation:
        """An end that takes these columns of the rows, or else all of them."""
        columns = rows.columns if names is None else {name: rows.columns[name] for name in names}
        return self._make(Sink, columns, rows, operation=operation, implementation=implementation, settings=settings)

    def foreign(
        self,
        engine: str,
        kind: str,
        columns: Columns,
        *inputs: Relation,
        source: str,
        reason: str,
        label: str = "",
        is_scrubbed: bool = False,
    ) -> Relation:
        """An engine-specific node. `kind` is what its engine calls it, and `reason` a sentence.

        Passwords are taken out of the `source`, unless it `is_scrubbed` already.
        """
        source = UNPRINTABLE.sub(" ", source if is_scrubbed else without_passwords(source))
        reason = UNPRINTABLE.sub(" ", without_passwords(reason))
        self.budget.spend(len(source) + len(reason))
        return self._make(
            Foreign, columns, *inputs, engine=engine, implementation=kind, source=source, reason=reason, label=label
        )

    def _make(self, operator: type[Made], columns: Columns, *inputs: Relation, **fields: Any) -> Made:
        self.count_node(columns)
        self.budget.spend(len(inputs))
        if issubclass(operator, DataStore):
            self.budget.spend(sum(map(len, fields["settings"].values())))
            check_path(fields["settings"].get(conventions.FILE_PATH, ""))
        _check_names(columns)
        self.reserve(columns)
        return operator(columns=dict(columns), inputs=inputs, origin=self.origin, **fields)

    def _computing(self, operation: str, rows: Relation, values: Mapping[str, Term]) -> Relation:
        computed = {name: term for name, term in values.items() if term != Name(name)}
        for name, term in computed.items():
            if self.typed(term, rows).has_aggregate:
                raise InputError(f"{name!r} has an aggregate where there is no group.")
        return self._make(Project, self._types(values, rows), rows, operation=operation, values=computed)

    def _with_columns(self, rows: Relation, columns: Columns) -> Relation:
        """The rows with their columns, place by place, under these names and in these types."""
        if list(rows.columns.items()) == list(columns.items()):
            return rows
        values = {}
        for own_name, (name, data_type) in zip(rows.columns, columns.items(), strict=True):
            values[name] = self.as_type(Name(own_name), data_type, rows)
        if list(values.items()) == list(carried(rows.columns).items()):
            return rows
        return self.project(rows, values)

    def _conditions(self, conditions: Sequence[Term], *inputs: Relation) -> tuple[Term, ...]:
        """The different parts that AND joins in the conditions, once it is checked that each is one."""
        parts: dict[Term, None] = {}
        for condition in conditions:
            self._paid_for(condition, *inputs)
            parts.update(dict.fromkeys(members("AND", condition)))
        parts.pop(TRUE, None)
        for part in parts:
            check_condition(self.typed(part, *inputs))
        return tuple(parts)

    def _types(self, values: Mapping[str, Term], rows: Relation) -> dict[str, str]:
        return {name: self._paid_for(term, rows).data_type for name, term in values.items()}

    def _paid_for(self, term: Term, *inputs: Relation) -> Typed:
        """The typed form of a term that the flow will hold, and that so counts against the budget."""
        value = self.typed(term, *inputs)
        if not isinstance(term, Name):
            self.budget.spend(value.size)
        return value

    def _typed(self, term: Term) -> Typed:
        if not isinstance(term, Call):
            return self.typer.typed(term, self._resolved)
        if id(term) not in self._typed_calls:
            self.budget.spend(_CALL_COST)
            arguments = [self._typed(argument) for argument in term.arguments]
            check_count(
                sum(argument.size for argument in arguments), LONGEST_EXPRESSION, "characters in one expression"
            )
            self._typed_calls[id(term)] = term, self.typer.call(term.function, *arguments)
        return self._typed_calls[id(term)][1]

    def _resolved(self, leaf: Name | Parameter) -> Typed:
        if isinstance(leaf, Parameter):
            return RuntimeValue(name=leaf.name, data_type=UNKNOWN, size=len(leaf.name))
        for columns in self._typed_over:
            if leaf.name in columns:
                return column(leaf.name, columns[leaf.name])
        raise InputError(f"there is no field {leaf.name!r} here.")


def carried(names: Iterable[str]) -> dict[str, Term]:
    """The values by which a projection keeps these columns as they are."""
    return {name: Name(name) for name in names}


def _sort_keys(order: Sequence[Key]) -> tuple[SortKey, ...]:
    return tuple(map(SortKey.of, order))


def _common_columns(inputs: Sequence[Relation]) -> dict[str, str]:
    """The first input's names, each with the type that all inputs' columns at its place can have."""
    names = list(inputs[0].columns)
    for rows in inputs:
        if len(rows.columns) != len(names):
            raise InputError(f"one side has {len(names)} columns, and another {len(rows.columns)}.")
    # A union may have thousands of inputs, most of them alike.
    schemata = dict.fromkeys(tuple(rows.columns.values()) for rows in inputs)
    columns = {}
    for place, name in enumerate(names):
        values = [column(name, data_types[place]) for data_types in schemata]
        is_all_null = all(value.data_type == UNKNOWN for value in values)
        columns[name] = UNKNOWN if is_all_null else common_type(name, values)
    return columns


def _check_names(columns: Columns) -> None:
    uses = Counter(name.casefold() for name in columns)
    for name in columns:
        if not is_name(name):
            raise InputError(f"a field cannot be called {name!r}. It needs a name with no space at its ends.")
        if uses[name.casefold()] > 1:
            raise InputError(f"two fields are called {name!r}, ignoring letter case.")
