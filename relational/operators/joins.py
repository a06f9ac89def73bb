"""The joins."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from flowkb.kb.catalogue.values import NO_WINDOW, seconds_in
from flowkb.kb.dictionary.model import AGNOSTIC
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Name, Term
from flowkb.kb.xlm import conventions, param_writer
from flowkb.kb.xlm.model import Param, trait
from flowkb.relational.expressions.terms import InputName
from flowkb.relational.expressions.typed import Column, column
from flowkb.relational.node_reader import NodeReader
from flowkb.relational.operators.operator import Operator
from flowkb.relational.relation import Relation
from flowkb.relational.sql.fragments import Fragment
from flowkb.relational.sql.query_writer import JoinClauses, JoinKind, Query, QueryWriter

#: The kind of the join that each optype stands for. A cross join is an inner one with no condition.
JOIN_KINDS: dict[str, JoinKind] = {
    "Join": "inner",
    "LeftOuterJoin": "left",
    "RightOuterJoin": "right",
    "FullOuterJoin": "full",
    "CrossJoin": "inner",
}
#: How late a row of a stream may come, in seconds, unless its window is longer or the join says.
LATENESS = 3600
#: Some value of each data type, in PostgreSQL's SQL. For a number it is 0.
_SOME_VALUE = {
    "string": "''",
    "binary": "''",
    "boolean": "FALSE",
    "date": "DATE '1970-01-01'",
    "timestamp": "TIMESTAMP '1970-01-01 00:00:00'",
}


class TimeWindow(NamedTuple):
    """For a join of two streams: rows match only if their times are at most so many seconds apart."""

    seconds: float
    #: The time column of the left side, and that of the right.
    event_times: tuple[str, str]
    #: How many seconds late a row may come.
    lateness: float
    #: Its length as it was written, such as `10 minutes`.
    length: str


def time_window(length: str, event_times: tuple[str, str], lateness: str = NO_WINDOW) -> TimeWindow:
    """The window of a length and a lateness that are written as users write them."""
    seconds = _seconds(length)
    late_seconds = max(seconds, LATENESS) if lateness == NO_WINDOW else _seconds(lateness)
    return TimeWindow(seconds, event_times, late_seconds, length)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Join(Operator):
    """Each combination of the inputs' rows that meets the conditions. An outer join also keeps the unmatched rows."""

    OPERATIONS = tuple(JOIN_KINDS)
    PARTICIPLE = "joined"

    operation: str = "Join"
    conditions: tuple[Term, ...] = ()
    window: TimeWindow | None = None

    @property
    def kind(self) -> JoinKind:
        return JOIN_KINDS[self.operation]

    @classmethod
    def from_xlm(cls, node: NodeReader) -> Relation:
        conditions = _read_conditions(node)
        window = _read_window(node) if len(node.inputs) == 2 else None
        return node.make(Join, node.outputs(), operation=node.operation.name, conditions=conditions, window=window)

    def params(self) -> Iterator[Param]:
        yield from _condition_params(self.conditions)
        if self.window:
            length = trait(conventions.WINDOW, conventions.quote_value(self.window.length))
            yield Param(AGNOSTIC, conventions.WINDOW, length.expression)
            yield param_writer.attributes(conventions.EVENT_TIMES, list(self.window.event_times))
        yield from self.assignments("addition")

    def other_terms(self) -> Iterable[Term]:
        times = self.window.event_times if self.window else ()
        return [*self.conditions, *(InputName(name, side=side) for side, name in enumerate(times))]

    def to_sql(self, sql: QueryWriter) -> list[Query]:
        if self.operation == "CrossJoin":
            return [sql.select(sql.outputs(), f"FROM {' CROSS JOIN '.join(sql.tables)}", is_holistic=True)]
        if len(self.inputs) > 2:
            where = f"WHERE {sql.condition(self.conditions)}"
            return [sql.select(sql.outputs(), f"FROM {', '.join(sql.tables)}", where, is_holistic=True)]
        on = sql.condition([*self.conditions, *self._window_conditions(sql), *self._implied_equalities(sql)])
        if all(isinstance(self.typed_column(name, sql.typer), Column) for name in self.columns):
            return [self._join_query(sql, on, sql.outputs())]
        # Unmatched rows pass through the join to be counted, so nothing may be computed in it.
        joined = self._join_query(sql, on, self._all_input_columns(sql))
        return [joined, self._query_after(sql, joined)]

    def filterable_sides(self, columns: Collection[str]) -> Sequence[int]:
        return driving_sides(self.operation, len(self.inputs))

    def _window_conditions(self, sql: QueryWriter) -> list[Fragment]:
        if not self.window:
            return []
        left, right = (sql.value(InputName(name, side=side)).text for side, name in enumerate(self.window.event_times))
        seconds = f"{self.window.seconds:f}".rstrip("0").rstrip(".")
        span = f"INTERVAL '{seconds} seconds'"
        return [Fragment(f"{right} >= {left} - {span}", "boolean"), Fragment(f"{right} <= {left} + {span}", "boolean")]

    def _implied_equalities(self, sql: QueryWriter) -> list[Fragment]:
        """An `=` that follows from each `IS NOT DISTINCT FROM`, for an engine whose full join needs one to hash on."""
        if self.kind != "full" or not sql.dialect.full_join_needs_equality:
            return []
        equalities = []
        for condition in self.conditions:
            match condition:
                case Call("IS NOT DISTINCT FROM", (Name() as one, Name() as other)):
                    left, right = sql.value(one), sql.value(other)
                    filler = _SOME_VALUE.get(left.data_type, "0")
                    text = f"COALESCE({left.text}, {filler}) = COALESCE({right.text}, {filler})"
                    equalities.append(Fragment(text, "boolean"))
        return equalities

    def _join_query(self, sql: QueryWriter, on: str, outputs: Mapping[str, Fragment]) -> Query:
        clauses = JoinClauses(self.kind, on, sql.select_list(outputs))
        left, right = sql.tables
        text = f"SELECT {clauses.select}\nFROM {left}\n{self.kind.upper()} JOIN {right} ON {on}"
        columns = {name: value.data_type for name, value in outputs.items()}
        return Query(sql.new_name(), sql.names, columns, text, sql.parameters(), join=clauses)

    def _all_input_columns(self, sql: QueryWriter) -> dict[str, Fragment]:
        """Every column of both sides, each under the name `input.column`."""
        outputs = {}
        for side, rows in enumerate(self.inputs):
            for name, data_type in rows.columns.items():
                outputs[f"{sql.names[side]}.{name}"] = sql.printer.print(column(name, data_type, side))
        return outputs

    def _query_after(self, sql: QueryWriter, joined: Query) -> Query:
        """The query that computes the join's columns from `_all_input_columns`."""
        printer = sql.printer_for(lambda value: sql.dialect.name(f"{sql.names[value.side]}.{value.name}"))
        outputs = {name: printer.print(self.typed_column(name, sql.typer)) for name in self.columns}
        text = f"SELECT {sql.select_list(outputs)}\nFROM {sql.dialect.name(joined.name)}"
        return Query(sql.new_name(), (joined.name,), self.columns, text, printer.parameters)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class JoinOfGroups(Join):
    """Two sets of totals side by side. It has a condition for each group key, and computes those keys first."""

    OPERATIONS = ()

    def params(self) -> Iterator[Param]:
        """Each key's condition stands beside its value."""
        additions = self.assignments("addition")
        for condition in _condition_params(self.conditions):
            yield condition
            yield next(additions)
        yield from additions


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SemiJoin(Operator):
    """The left rows that have a match on the right, each once. As an AntiJoin, those that have none."""

    OPERATIONS = ("SemiJoin", "AntiJoin")

    operation: str = "SemiJoin"
    conditions: tuple[Term, ...]

    @property
    def is_anti(self) -> bool:
        return self.operation == "AntiJoin"

    @property
    def participle(self) -> str:
        return "unmatched" if self.is_anti else "matched"

    @classmethod
    def from_xlm(cls, node: NodeReader) -> Relation:
        conditions = _read_conditions(node)
        return node.make(SemiJoin, node.outputs(sides=[0]), operation=node.operation.name, conditions=conditions)

    def params(self) -> Iterator[Param]:
        return _condition_params(self.conditions)

    def other_terms(self) -> Iterable[Term]:
        return self.conditions

    def to_sql(self, sql: QueryWriter) -> list[Query]:
        left, right = sql.tables
        not_in = self._not_in()
        if not_in:
            value, excluded = (sql.value(name).text for name in not_in)
            matching = f"WHERE {value} NOT IN (SELECT {excluded} FROM {right})"
        elif sql.dialect.has_semi_join:
            matching = f"{'ANTI' if self.is_anti else 'SEMI'} JOIN {right} ON {sql.condition(self.conditions)}"
        else:
            test = "NOT EXISTS" if self.is_anti else "EXISTS"
            matching = f"WHERE {test} (SELECT 1 FROM {right} WHERE {sql.condition(self.conditions)})"
        return [sql.select(sql.outputs(), f"FROM {left}", matching, is_holistic=True)]

    def filterable_sides(self, columns: Collection[str]) -> Sequence[int]:
        return driving_sides(self.operation, len(self.inputs))

    def _not_in(self) -> tuple[Name, Name] | None:
        """For an AntiJoin on `COALESCE(a = b, TRUE)`: a and b. As NOT IN, engines need not try each pair."""
        match self.conditions:
            case [Call("COALESCE", (Call("=", (Name() as left, Name() as right)), Constant("true", "boolean")))]:
                if self.is_anti and (self.side_of(left), self.side_of(right)) == (0, 1):
                    return left, right
        return None


def driving_sides(operation: str, input_count: int) -> Sequence[int]:
    """The inputs of a join each of whose rows has its own rows in the result, with its values as they were.

    A side that an outer join fills with nulls is not among them, nor is the right side of a semi-join.
    """
    sides = range(input_count)
    if operation in ("Join", "CrossJoin"):
        return sides
    if operation == "RightOuterJoin":
        return sides[1:2]
    if operation == "FullOuterJoin":
        return ()
    return sides[:1]


def _condition_params(conditions: Iterable[Term]) -> Iterator[Param]:
    for condition in conditions:
        yield param_writer.condition(conventions.JOIN_CONDITION, condition)


def _read_conditions(node: NodeReader) -> tuple[Term, ...]:
    written = node.written_terms(conventions.JOIN_CONDITION)
    return node.conditions([_across_sides(node, term) or node.resolved(term) for term in written])


def _across_sides(node: NodeReader, term: Term) -> Term | None:
    """A comparison of two names takes one from each side, and if both sides have both, the first from the left."""
    match term:
        case Call(function, (Name() as first, Name() as second)) if len(node.inputs) == 2:
            for side in (0, 1):
                one, other = _on_side(node, first, side), _on_side(node, second, 1 - side)
                if one and other:
                    return Call(function, (one, other))
    return None


def _on_side(node: NodeReader, name: Name, side: int) -> Name | None:
    for match in node.matches(name):
        if match.side == side:
            return node.shortest(match)
    return None


def _read_window(node: NodeReader) -> TimeWindow | None:
    window = node.setting(conventions.WINDOW, NO_WINDOW)
    if window == NO_WINDOW:
        return None
    written = [term for term in node.written_terms(conventions.EVENT_TIMES) if isinstance(term, Name)]
    times = []
    for side, name in enumerate(written[:2]):
        time = _on_side(node, name, side)
        if time and node.inputs[side].columns[time.name] == "timestamp":
            times.append(time.name)
    if len(times) != 2:
        raise InputError("its window needs event_times: a timestamp of the left side, and one of the right.")
    return time_window(window, (times[0], times[1]), node.setting("lateness", NO_WINDOW))


def _seconds(text: str) -> float:
    seconds = seconds_in(text)
    if seconds is None:
        raise InputError(f"{text!r} is not a duration. Write seconds, or 10 minutes.")
    return seconds
