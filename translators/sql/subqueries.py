"""Subqueries in expressions, as joins.

An EXISTS, IN, ANY or ALL that is a whole condition becomes a SemiJoin or an AntiJoin. Any other subquery is joined to
the scope's rows, and its value is then a term over the new columns.

A *simple* subquery has only a select list, FROM and WHERE, and uses outer columns only in its WHERE. Those conditions
move to the join. Any other is read as `correlation.py` describes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlglot import exp

from flowkb.kb.expressions.model import Call, Name, Term, names_in
from flowkb.relational.expressions.terms import TRUE, all_of, call, formula, renamed
from flowkb.relational.operators.joins import Join, SemiJoin
from flowkb.relational.operators.projections import Filter
from flowkb.relational.relation import Relation
from flowkb.translators.sql import aggregate_calls, aggregation
from flowkb.translators.sql.correlation import key_conditions, read_dependent
from flowkb.translators.sql.from_clause import join_tables
from flowkb.translators.sql.group_clause import UNNAMED_KEY, GroupKeys
from flowkb.translators.sql.places import fault, placed, refusal
from flowkb.translators.sql.scope import Around, CorrelatedError, Correlation, NamedTerm, QueryRows, QueryScope
from flowkb.translators.sql.scope_reader import ScopeReader
from flowkb.translators.sql.select_list import SelectItem, select_items
from flowkb.translators.sql.trees import AnyComparison, any_comparison, clauses_of

_SIMPLE_CLAUSES = {"expressions", "from_", "joins", "where"}
#: SQL's three-valued ANY. $1 is whether a row matches, $2 the number of rows, $3 the number that are not null, and $4
#: the value that is compared.
_ANY = "CASE WHEN $1 THEN TRUE WHEN COALESCE($2, 0) = 0 THEN FALSE WHEN $4 IS NULL OR $3 < $2 THEN NULL ELSE FALSE END"


class _SimpleSubquery(NamedTuple):
    #: The reader of its scope, whose rows share no name with the outer rows.
    reader: ScopeReader
    #: The conditions of its WHERE that use outer columns.
    conditions: list[Term]
    items: list[SelectItem]


def apply_condition(reader: ScopeReader, node: Any) -> None:
    """Keep only those of the scope's rows that meet a condition, which may have subqueries."""
    test = node.unnest() if isinstance(node, exp.Paren) else node
    is_negated = False
    while isinstance(test, exp.Not | exp.Paren):
        if isinstance(test, exp.Not):
            is_negated = not is_negated
        test = test.this
    with placed(node):
        if isinstance(test, exp.Exists):
            _filtering_join(reader, test.this, [], "=", is_negated)
        elif comparison := any_comparison(test):
            left_nodes = test.this.expressions if isinstance(test.this, exp.Tuple) else [test.this]
            compared = [reader.read(left) for left in left_nodes]
            if comparison.is_negated:
                is_negated = not is_negated
            _filtering_join(reader, comparison.query, compared, comparison.operator, is_negated)
        else:
            # Reading may add to the rows, so it comes first.
            condition = reader.read(node)
            reader.scope.rows = reader.algebra.filter(reader.scope.rows, condition)


def value(reader: ScopeReader, node: Any) -> Term:
    """The term for a subquery or a test of one. The scope's rows get the columns that it needs."""
    if isinstance(node, exp.Exists):
        return _exists(reader, node.this)
    comparison = any_comparison(node)
    if comparison is None:
        return _grouped_scalar(reader, node) or _scalar(reader, node)
    if isinstance(node.this, exp.Tuple):
        raise refusal(node, "A row that is compared with a subquery outside WHERE")
    holds = _any(reader, reader.read(node.this), comparison)
    return call("NOT", holds) if comparison.is_negated else holds


def _filtering_join(reader: ScopeReader, query: Any, compared: Sequence[Term], operator: str, is_negated: bool) -> None:
    """Keep the rows for which the subquery has a matching row, or if negated, has none. EXISTS compares nothing."""
    algebra = reader.algebra
    scope = reader.scope
    columns: list[str] = []
    if simple := _simple_subquery(reader, query, is_aggregate=False):
        if compared:
            terms = [item.term(simple.reader) for item in simple.items]
            columns = [simple.reader.column(term, algebra.hidden("value")) for term in terms]
        rows = simple.reader.scope.rows
        conditions = simple.conditions
    else:
        result, keys = read_dependent(reader, query)
        rows, names = algebra.apart(result.rows, scope.rows)
        conditions = key_conditions(keys, names)
        if compared:
            columns = [names[name] for name in result.names]
    if len(columns) != len(compared):
        raise fault(query, f"this subquery gives {len(columns)} columns, and is compared with {len(compared)}.")
    if compared:
        holds = all_of(call(operator, term, Name(column)) for term, column in zip(compared, columns, strict=True))
        if is_negated:
            # A row goes if the comparison is true or unknown for any row of the subquery.
            holds = call("COALESCE", holds, TRUE)
        conditions = [*conditions, holds]
    scope.rows = algebra.join("AntiJoin" if is_negated else "SemiJoin", scope.rows, rows, *conditions)


def _simple_subquery(reader: ScopeReader, query: Any, is_aggregate: bool) -> _SimpleSubquery | None:
    """The subquery with its FROM and WHERE read, if it is simple.

    With `is_aggregate`, it must select one aggregate that is null without rows. Otherwise it must select none.
    """
    select = query.unnest()
    outer = reader.scope
    if not isinstance(select, exp.Select) or not clauses_of(select) <= _SIMPLE_CLAUSES:
        return None
    correlation = Correlation(outer)
    inner = reader.queries.reader_for(QueryScope(Around(outer.around.ctes, correlation)))
    if not _has_simple_items(inner, select, is_aggregate):
        return None
    try:
        left_over = join_tables(inner, select, beside=outer.rows)
        for node in left_over.needing_rows:
            apply_condition(inner, node)
        items = list(select_items(inner.scope, select))
        _resolve_selected_columns(inner, select)
        # A subquery of its own has joined further columns to the rows, which no name in this query refers to.
        inner.scope.rows, _ = reader.algebra.apart(inner.scope.rows, outer.rows)
    except CorrelatedError as error:
        if error.correlation is not correlation:
            raise
        return None

    # The conditions that are left will be those of a join, so they are read with both its sides at hand.
    inner_rows = inner.scope.rows
    correlation.names = {name: name for name in outer.rows.columns}
    inner.scope.parts = [inner_rows, outer.rows]
    inner.scope.is_open = True
    conditions = [inner.read(node) for node in left_over.correlated]
    inner.scope.rows = inner_rows
    inner.scope.is_open = False
    return _SimpleSubquery(inner, conditions, items)


def _has_simple_items(inner: ScopeReader, select: exp.Select, is_aggregate: bool) -> bool:
    items = select.expressions
    if is_aggregate:
        if len(items) != 1 or not aggregate_calls.is_null_without_rows(items[0]):
            return False
    elif any(aggregate_calls.has_aggregate(inner, item) for item in items):
        return False
    return not any(item.find(exp.Window, exp.Query) for item in items)


def _resolve_selected_columns(inner: ScopeReader, select: exp.Select) -> None:
    """Look up each column in the select list, which raises CorrelatedError for one of the outer query."""
    for item in select.expressions:
        for column in item.find_all(exp.Column):
            if not column.is_star:
                inner.term(column)


def _grouped_scalar(reader: ScopeReader, query: Any) -> Term | None:
    """The term for an aggregate of the rows that equal the outer row in some columns. None for any other subquery.

    The subquery is grouped by those columns, and each outer row is joined with its group.
    """
    algebra = reader.algebra
    outer = reader.scope
    simple = _simple_subquery(reader, query, is_aggregate=True)
    if simple is None:
        return None
    inner = simple.reader
    (item,) = simple.items
    keys = _equated(simple.conditions, outer.rows)
    if keys is None:
        return None
    for inner_key, outer_key in keys.items():
        # Only the groups of the keys that pass the outer query's filter are worked out.
        if isinstance(outer_key, Name) and (filtered := _filtered_table(outer.rows, outer_key.name)):
            wanted = algebra.keep(filtered, [outer_key.name])
            inner.scope.rows = algebra.join("SemiJoin", inner.scope.rows, wanted, call("=", inner_key, outer_key))

    group_keys = GroupKeys.plain([NamedTerm(UNNAMED_KEY, inner_key) for inner_key in keys])
    aggregation.group(inner, group_keys, list(aggregate_calls.aggregates_in(inner, item.value)), simple.items)
    column = inner.column(inner.read(item.value), "value")
    groups, names = algebra.apart(inner.scope.rows, outer.rows)
    conditions = []
    for inner_key, outer_key in keys.items():
        conditions.append(call("=", outer_key, renamed(inner.scope.settled(inner_key), names)))
    outer.rows = algebra.join("LeftOuterJoin" if keys else "Join", outer.rows, groups, *conditions)
    return Name(names[column])


def _equated(conditions: Sequence[Term], outer_rows: Relation) -> dict[Term, Term] | None:
    """For each inner term, the outer one that it must equal. None unless the conditions say that and no more."""
    outer_names = set(outer_rows.columns)
    keys: dict[Term, Term] = {}
    for condition in conditions:
        if not isinstance(condition, Call) or condition.function != "=":
            return None
        inner_sides = [side for side in condition.arguments if outer_names.isdisjoint(names_in(side))]
        outer_sides = [side for side in condition.arguments if outer_names.issuperset(names_in(side))]
        if len(inner_sides) != 1 or len(outer_sides) != 1 or inner_sides == outer_sides or inner_sides[0] in keys:
            return None
        keys[inner_sides[0]] = outer_sides[0]
    return keys


def _filtered_table(rows: Relation, column: str) -> Relation | None:
    """The filtered table that the column comes from, by way of joins."""
    while isinstance(rows, Join | SemiJoin):
        rows = next(side for side in rows.inputs if column in side.columns)
    if isinstance(rows, Filter) and not rows.inputs[0].inputs:
        return rows
    return None


def _scalar(reader: ScopeReader, query: Any) -> Term:
    """The term for any subquery that stands for one value."""
    algebra = reader.algebra
    result, keys = read_dependent(reader, query)
    column = _only_column(result, query)
    rows = algebra.keep(result.rows, [*keys.values(), column])
    if not result.is_single:
        rows = _checked_for_second_rows(reader, rows, keys)
    names = _attach(reader, rows, keys, always_matches=False)
    return Name(names[column])


def _checked_for_second_rows(reader: ScopeReader, rows: Relation, keys: Mapping[str, str]) -> Relation:
    """The rows with a unique key, so that a run fails as SQL does if an outer row has two of them."""
    algebra = reader.algebra
    unique: dict[str, Term] = {}
    for column in keys.values():
        # No null may hide a key that repeats.
        unique[algebra.hidden("key")] = formula("COALESCE('=' || $1, '')", column)
    if not unique:
        unique[algebra.hidden("key")] = TRUE
    return replace(algebra.extend(rows, unique), unique_keys=(tuple(unique),), label="subquery")


def _exists(reader: ScopeReader, query: Any) -> Term:
    result, keys = read_dependent(reader, query)
    counted = reader.algebra.group(result.rows, list(keys.values()), {"matches": call("COUNT_ROWS")})
    names = _attach(reader, counted, keys, always_matches=not keys)
    return formula("COALESCE($1, 0) > 0", names["matches"])


def _any(reader: ScopeReader, compared: Term, comparison: AnyComparison) -> Term:
    """The term for `compared <operator> ANY (subquery)`. All operators but `=` need only the subquery's extremes."""
    algebra = reader.algebra
    scope = reader.scope
    operator = comparison.operator
    result, keys = read_dependent(reader, comparison.query)
    column = _only_column(result, comparison.query)
    carried = list(keys.values())
    aggregates = {
        "rows": call("COUNT_ROWS"),
        "known": call("COUNT", column),
        "least": call("MIN", column),
        "greatest": call("MAX", column),
    }
    totals = _attach(reader, algebra.group(result.rows, carried, aggregates), keys, always_matches=not keys)
    has_match: Term
    if operator == "=":
        different = algebra.distinct(algebra.keep(result.rows, [*carried, column]))
        different, names = algebra.apart(different, scope.rows)
        conditions = [*key_conditions(keys, names), call("=", compared, names[column])]
        scope.rows = algebra.join("LeftOuterJoin", scope.rows, different, *conditions)
        has_match = formula("NOT $1 IS NULL", names[column])
    elif operator == "<>":
        has_match = formula("$1 <> $2 OR $1 <> $3", compared, totals["least"], totals["greatest"])
    elif operator in ("<", "<="):
        has_match = call(operator, compared, totals["greatest"])
    else:
        has_match = call(operator, compared, totals["least"])
    return formula(_ANY, has_match, totals["rows"], totals["known"], compared)


def _only_column(result: QueryRows, query: Any) -> str:
    if len(result.names) != 1:
        raise fault(query, f"this subquery gives {len(result.names)} columns, where one is wanted.")
    return result.names[0]


def _attach(reader: ScopeReader, rows: Relation, keys: Mapping[str, str], always_matches: bool) -> dict[str, str]:
    """Join each of the scope's rows with its one of these rows, and give what their columns are called there."""
    scope = reader.scope
    rows, names = reader.algebra.apart(rows, scope.rows)
    operation = "Join" if always_matches else "LeftOuterJoin"
    scope.rows = reader.algebra.join(operation, scope.rows, rows, *key_conditions(keys, names))
    return names
