"""A query as relations.

The clauses of a SELECT are read in the order in which SQL evaluates them: WITH, FROM, WHERE, GROUP BY, HAVING, the
select list with its windows, QUALIFY, DISTINCT, ORDER BY and LIMIT.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from sqlglot import exp

from flowkb.kb.expressions.model import Name
from flowkb.relational.algebra import Algebra
from flowkb.relational.limits import MOST_COLUMNS, check_count
from flowkb.relational.relation import Origin
from flowkb.translators.sql import (
    aggregate_calls,
    aggregation,
    query_endings,
    set_operations,
    subqueries,
    table_functions,
)
from flowkb.translators.sql.expressions import SqlExpressionReader
from flowkb.translators.sql.from_clause import join_tables
from flowkb.translators.sql.group_clause import GroupKeys
from flowkb.translators.sql.places import fault, place_of, placed, refusal, refuse_extras
from flowkb.translators.sql.scope import (
    Around,
    CorrelatedError,
    Correlation,
    NamedTerm,
    QueryRows,
    QueryScope,
    columns_of,
)
from flowkb.translators.sql.scope_reader import ScopeReader
from flowkb.translators.sql.select_list import SelectItem, select_items
from flowkb.translators.sql.syntax import SqlSyntax
from flowkb.translators.sql.tables import Tables
from flowkb.translators.sql.templates import Templates
from flowkb.translators.sql.trees import clauses_of, conjuncts

#: sqlglot's names for the clauses that can end any query, and for those that only a SELECT has.
_ENDING = ("order", "limit", "offset")
_SELECT_CLAUSES = (
    "expressions",
    "from_",
    "joins",
    "where",
    "group",
    "having",
    "qualify",
    "windows",
    "distinct",
    "hint",
    "into",
)


class QueryReader:
    """Reads the queries of one script. The clauses know it only as the protocol `Queries`."""

    def __init__(self, algebra: Algebra, syntax: SqlSyntax, tables: Tables) -> None:
        self.algebra = algebra
        self.syntax = syntax
        self.tables = tables
        self.templates = Templates(algebra.dictionary, syntax)

    def reader_for(self, scope: QueryScope) -> ScopeReader:
        return SqlExpressionReader(self, scope)

    def query(self, node: Any, around: Around) -> QueryRows:
        """The rows of a SELECT, a set operation, VALUES, or one of those in brackets."""
        origin = self.algebra.origin
        with self._coming_from(Origin(origin.name, place_of(node).line or origin.line)), placed(node):
            return self._query(node, self.with_ctes(node.args.get("with_"), around))

    def named(self, name: str, node: Any, around: Around, columns: Sequence[str] = ()) -> QueryRows:
        """The rows of a CTE or a view, whose last node will have its name. `columns` renames its first columns."""
        with self._coming_from(Origin(self.tables.origins.new(name), place_of(node).line)):
            result = self.query(node, around)
            if len(columns) > len(result.names):
                raise fault(node, f"{name} has {len(result.names)} columns, and is given {len(columns)} names.")
            names = (*columns, *result.names[len(columns) :])
            if names == result.names:
                return result
            values = {new: Name(old) for new, old in zip(names, result.names, strict=True)}
            return QueryRows(self.algebra.project(result.rows, values), names)

    def with_ctes(self, clause: exp.With | None, around: Around) -> Around:
        """What is around a query, with the CTEs of its WITH added."""
        if clause is None:
            return around
        for cte in clause.expressions:
            if clause.args.get("recursive") and _reads_itself(cte):
                raise refusal(cte, "A recursive CTE")
            # With no domain, any use of an outer column raises CorrelatedError.
            correlation = Correlation(around.correlation.outer) if around.correlation else None
            try:
                result = self.named(cte.alias, cte.this, Around(around.ctes, correlation), cte.alias_column_names)
            except CorrelatedError:
                raise refusal(cte, "A CTE that uses a column of the query around it") from None
            around = around._replace(ctes={**around.ctes, cte.alias.casefold(): result})
        return around

    @contextmanager
    def _coming_from(self, origin: Origin) -> Iterator[None]:
        """Give this origin to the relations that are made inside."""
        before = self.algebra.origin
        self.algebra.origin = origin
        try:
            yield
        finally:
            self.algebra.origin = before

    def _query(self, node: Any, around: Around) -> QueryRows:
        if isinstance(node, exp.Select):
            refuse_extras(node, "with_", *_SELECT_CLAUSES, *_ENDING)
            return _select(self.reader_for(QueryScope(around)), node)
        if isinstance(node, exp.Subquery):
            refuse_extras(node, "with_", "this", "alias", *_ENDING)
            result = self.query(node.this, around)
        elif isinstance(node, exp.SetOperation):
            result = set_operations.combine(self, node, around)
        elif isinstance(node, exp.Values) and not around.carried:
            rows = table_functions.values(self.reader_for(QueryScope(around)), node)
            result = QueryRows(rows, tuple(rows.columns))
        else:
            raise refusal(node, "This kind of query")
        if clauses_of(node).isdisjoint(_ENDING):
            return result
        # Its ORDER BY and LIMIT are read as those of a `SELECT *` from it.
        scope = QueryScope(around, [result.rows], columns=columns_of("", result.names, result.names), is_open=False)
        items = [NamedTerm(name, Name(name)) for name in result.names]
        return query_endings.finish(self.reader_for(scope), node, items, result.is_single)


def _reads_itself(cte: exp.CTE) -> bool:
    return any(table.name.casefold() == cte.alias.casefold() for table in cte.this.find_all(exp.Table))


def _select(reader: ScopeReader, select: exp.Select) -> QueryRows:
    left_over = join_tables(reader, select)
    for condition in left_over.needing_rows:
        subqueries.apply_condition(reader, condition)

    items = list(islice(select_items(reader.scope, select), MOST_COLUMNS + 1))
    check_count(len(items), MOST_COLUMNS, "columns in one node")

    having = select.args.get("having")
    aggregates = _aggregates_of(reader, select, items)
    keys = aggregation.group_keys(reader, select, items)
    if keys is None and (aggregates or having):
        keys = GroupKeys.plain([])
    if keys:
        aggregation.group(reader, keys, aggregates, items)
    for condition in conjuncts(having):
        subqueries.apply_condition(reader, condition)

    with placed(select):
        values = [NamedTerm(item.name, item.term(reader)) for item in items]
    _qualify(reader, select)
    is_single = list(keys.sets) == [()] if keys else not select.args.get("from_")
    return query_endings.finish(reader, select, values, is_single)


def _aggregates_of(reader: ScopeReader, select: exp.Select, items: Sequence[SelectItem]) -> list[Any]:
    """The nodes of the aggregates in all the clauses that are read after grouping."""
    trees = [item.value for item in items if item.is_node]
    for clause in ("having", "qualify", "order"):
        if select.args.get(clause):
            trees.append(select.args[clause])
    for definition in select.args.get("windows") or ():
        trees += definition.iter_expressions()
    aggregates: list[Any] = []
    for tree in trees:
        aggregates += aggregate_calls.aggregates_in(reader, tree)
    return aggregates


def _qualify(reader: ScopeReader, select: exp.Select) -> None:
    """Keep the rows that meet QUALIFY, the filter that comes after the windows."""
    conditions = [reader.read(node) for node in conjuncts(select.args.get("qualify"))]
    order = select.args.get("order")
    if order and conditions:
        # A window in ORDER BY sees the rows that QUALIFY drops.
        for window in order.find_all(exp.Window):
            reader.read(window)
    reader.scope.rows = reader.algebra.filter(reader.scope.rows, *conditions)
