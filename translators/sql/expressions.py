"""An expression of a query as a term, with its dialect's meaning. This module chooses who reads each kind of node.

In PostgreSQL, `seconds / 60` is `DIV(seconds, 60)` if `seconds` is an integer, and `day + 1` is `ADD_DAYS(day, 1)`.
"""

from typing import Any

from sqlglot import exp

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Term
from flowkb.relational.expressions.terms import all_of, any_of, call, text
from flowkb.translators.sql import arithmetic, calls, casts, subqueries, text_patterns, windows
from flowkb.translators.sql.dialects import ONLY_WHOLE, TYPED_DIVISION
from flowkb.translators.sql.places import fault, placed, refusal
from flowkb.translators.sql.scope import QueryScope
from flowkb.translators.sql.scope_reader import Queries, ScopeReader
from flowkb.translators.sql.trees import is_subquery


class SqlExpressionReader(ScopeReader):
    def __init__(self, queries: Queries, scope: QueryScope) -> None:
        super().__init__(queries, scope)
        #: The aliases whose expressions are being read. Inside its own expression, an alias is not itself.
        self._expanding: set[str] = set()
        #: The parts of the expression that is being read, by id. An alias may be used in it many times.
        self._parts: dict[int, Term] | None = None

    def term(self, node: Any) -> Term:
        if id(node) in self.scope.known:
            return self.scope.known[id(node)]
        before = self._parts
        parts = {} if before is None else before
        self._parts = parts
        try:
            if id(node) not in parts:
                with placed(node):
                    parts[id(node)] = self._new_term(node)
            return parts[id(node)]
        finally:
            self._parts = before

    def _new_term(self, node: Any) -> Term:
        if meant := self._from_template(node):
            return meant
        if isinstance(node, exp.Window) or is_subquery(node):
            self.require_rows()
            read_value = windows.value if isinstance(node, exp.Window) else subqueries.value
            value = read_value(self, node)
            self.scope.known[id(node)] = value
            return value
        term = self._by_dialect(node) or self._respelt(node)
        term = term or arithmetic.comparing_dates(self, self.common_term(node))
        return casts.with_times_as_text(self, term)

    def _from_template(self, node: Any) -> Term | None:
        """The call that the node stands for, if it is what an export writes for a function."""
        match = self.queries.templates.match(node)
        if match is None:
            return None
        meant = Call(match.function, tuple(map(self.term, match.arguments)))
        try:
            self.check(meant)
        except InputError:
            # The types do not fit, so a cast in the template was the writer's own.
            return None
        return meant

    def _by_dialect(self, node: Any) -> Term | None:
        """The term for a node whose meaning depends on the scope, the dialect or the data types."""
        match node:
            case exp.Column() if isinstance(node.this, exp.Identifier):
                return self._column_named(node.table, node.name)
            case exp.Anonymous() if node.name.lower() in ("date_part", "datepart") and len(node.expressions) == 2:
                unit, moment = node.expressions
                return calls.value(self, node, unit.name, [moment])
            case exp.Anonymous() if node.name.lower() == TYPED_DIVISION:
                return arithmetic.quotient(self, node.expressions[0], node.expressions[1], is_typed=True)
            case exp.Anonymous() if node.name.lower() == ONLY_WHOLE:
                return casts.only_whole(self, node.expressions[0])
            case exp.Anonymous():
                return calls.value(self, node, node.name, node.expressions)
            case exp.Extract():
                return calls.value(self, node, node.name, [node.expression])
            case exp.Div() | exp.IntDiv():
                is_typed = isinstance(node, exp.IntDiv) or bool(node.args.get("typed"))
                return arithmetic.quotient(self, node.this, node.expression, is_typed)
            case exp.Add() | exp.Sub():
                return arithmetic.sum_or_difference(self, node)
            case exp.Cast():
                return casts.value(self, node)
            case exp.Like() | exp.ILike() | exp.Escape():
                return text_patterns.like(self, node)
        return None

    def _respelt(self, node: Any) -> Term | None:
        """The term for a node that xLM only writes in another way."""
        match node:
            case exp.EQ() | exp.NEQ() | exp.In() if isinstance(node.this, exp.Tuple):
                return self._row_comparison(node)
            case exp.Substring():
                return calls.with_agreed_places(self, self.common_term(node))
            case exp.StrPosition() if not node.args.get("position"):
                return self.call("STRPOS", node.this, node.args["substr"])
            case exp.Trim():
                return text_patterns.trim(self, node)
            case exp.RegexpLike():
                return text_patterns.regexp_like(self, node)
            case exp.RegexpFullMatch():
                return self.call("MATCHES", node.this, node.expression)
            case exp.Pow():
                return self.call("POWER", node.this, node.expression)
            case exp.Collate() if node.expression.name.upper() in ("C", "POSIX", "BINARY"):
                return self.term(node.this)
            case exp.AtTimeZone() if node.args["zone"].name.upper() == "UTC":
                return self.term(node.this)
            case exp.National() | exp.RawString():
                return text(node.this)
            case exp.Placeholder() if not node.this or not node.name.isidentifier():
                raise fault(node, "a parameter needs a name here. Write :name, and give it with --set name=VALUE.")
        return None

    def _column_named(self, table: str, name: str) -> Term:
        """A name is first a column of the query's tables, then an alias in its select list, then an outer column."""
        own = self.scope.own(table, name)
        if own is not None:
            return own
        alias = name.casefold()
        if not table and alias in self.scope.aliases and alias not in self._expanding:
            self._expanding.add(alias)
            try:
                return self.term(self.scope.aliases[alias])
            finally:
                self._expanding.remove(alias)
        outer = self.scope.find(table, name)
        if outer is None:
            raise self.scope.unknown(table, name)
        return outer

    def _row_comparison(self, node: Any) -> Term:
        """A comparison of rows, column by column: `(a, b) = (1, 2)` is `a = 1 AND b = 2`."""
        compared = node.this.expressions
        rows = node.expressions if isinstance(node, exp.In) else [node.expression]
        for row in rows:
            if not isinstance(row, exp.Tuple) or len(row.expressions) != len(compared):
                raise refusal(node, "A comparison of rows")
        matches = []
        for row in rows:
            pairs = zip(compared, row.expressions, strict=True)
            matches.append(all_of(self.call("=", left, right) for left, right in pairs))
        if isinstance(node, exp.NEQ):
            return call("NOT", any_of(matches))
        return any_of(matches)
