"""The calls of aggregates in a query: finding their nodes, and reading each as a term.

`SUM(seconds) FILTER (WHERE is_member)` becomes `SUM(IF(is_member, seconds, NULL))`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlglot import exp

from flowkb.kb.dictionary.model import AGGREGATE
from flowkb.kb.expressions.model import Call, Term
from flowkb.relational.expressions.terms import NULL, call, text
from flowkb.relational.relation import Key
from flowkb.translators.sql import calls
from flowkb.translators.sql.decimal_quantiles import in_own_places
from flowkb.translators.sql.places import refusal
from flowkb.translators.sql.scope_reader import ScopeReader
from flowkb.translators.sql.syntax import is_aggregate_to_sqlglot

#: They tell which keys a row's grouping set lacks. A query reads them with its aggregates.
_GROUPING_FUNCTIONS = ("GROUPING", "GROUPING_ID")


class Aggregate(NamedTuple):
    """One call of an aggregate in a query with GROUP BY."""

    term: Term
    #: For a SUM or an AVG with DISTINCT, the column of which each value counts once in its group.
    distinct_column: str = ""


def aggregates_in(reader: ScopeReader, node: Any) -> Iterator[Any]:
    """The nodes of this query's aggregates in an expression. Those of a subquery and a window's own are not such."""
    if isinstance(node, exp.Window):
        function = _without_filter(node.this)
        parts = [function.expression] if isinstance(function, exp.WithinGroup) else list(function.iter_expressions())
        parts += [clause for clause in node.iter_expressions() if clause is not node.this]
    elif _is_aggregate(reader, node):
        yield node
        return
    elif isinstance(node, exp.Query):
        return
    else:
        parts = list(node.iter_expressions())
    for part in parts:
        yield from aggregates_in(reader, part)


def has_aggregate(reader: ScopeReader, node: Any) -> bool:
    return any(aggregates_in(reader, node))


def is_grouping(node: Any) -> bool:
    """Whether the node is a call of GROUPING or GROUPING_ID."""
    return isinstance(node, exp.Anonymous) and node.name.upper() in _GROUPING_FUNCTIONS


def is_null_without_rows(node: Any) -> bool:
    """Whether the expression is sure to be null for a group with no rows."""
    node = node.unalias().unnest()
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Neg | exp.Cast):
        return any(map(is_null_without_rows, node.iter_expressions()))
    return isinstance(node, exp.Anonymous) and node.name.upper() in ("SUM", "AVG", "MIN", "MAX")


def read_aggregate(reader: ScopeReader, node: Any) -> Aggregate | None:
    """An aggregate of GROUP BY. None if the dictionary lacks it."""
    read_call = _string_agg if isinstance(node, exp.GroupConcat) else function_of_group
    total = read_call(reader, node)
    if total is None:
        return None
    if not has_distinct(node):
        return Aggregate(in_own_places(reader, total))
    match total:
        case Call("COUNT_DISTINCT" | "MIN" | "MAX", _):
            return Aggregate(total)
        case Call("SUM" | "AVG", (argument,)):
            return Aggregate(total, reader.column(argument, "value"))
    raise refusal(node, "DISTINCT in this aggregate")


def function_of_group(reader: ScopeReader, node: Any) -> Term | None:
    """The term for an aggregate or an analytic function, with its FILTER. None if the dictionary lacks it.

    The caller must see to a DISTINCT in anything but a COUNT.
    """
    if isinstance(node, exp.WithinGroup):
        return _percentile(reader, node)
    condition = reader.term(node.expression.this) if isinstance(node, exp.Filter) else None
    function = _without_filter(node)
    if not isinstance(function, exp.Anonymous):
        return None
    given = function.expressions
    if any(isinstance(argument, exp.Order) for argument in given):
        return None
    is_count = function.name.upper() == "COUNT"
    if is_count and (not given or isinstance(given[0], exp.Star)):
        if condition is None:
            return call("COUNT_ROWS")
        return call("COUNT", call("IF", condition, 1, NULL))
    is_distinct = bool(given) and isinstance(given[0], exp.Distinct)
    if is_distinct:
        given = given[0].expressions
    arguments = [reader.term(argument) for argument in given]
    if arguments and condition is not None:
        # An aggregate passes over nulls.
        arguments[0] = call("IF", condition, arguments[0], NULL)
    if is_count and is_distinct:
        return Call("COUNT_DISTINCT", tuple(arguments))
    try:
        return calls.function(reader, function.name, arguments)
    except calls.UnknownFunctionError:
        return None


def has_distinct(node: Any) -> bool:
    """Whether the call itself says DISTINCT, whatever the calls inside it say."""
    return any(isinstance(argument, exp.Distinct) for argument in _without_filter(node).expressions)


def _without_filter(node: Any) -> Any:
    return node.this if isinstance(node, exp.Filter) else node


def _is_aggregate(reader: ScopeReader, node: Any) -> bool:
    """Whether the node is an aggregate: by the dialect's mappings, else by xLM's own names, else to sqlglot."""
    if not isinstance(node, exp.Anonymous):
        return isinstance(node, exp.Filter | exp.AggFunc | exp.WithinGroup)
    if is_grouping(node):
        return True
    dictionary = reader.algebra.dictionary
    for engine in reader.syntax.engines:
        for mapping in dictionary.native(node.name, engine):
            return dictionary.entries[mapping.entry].category == AGGREGATE
    if entry := dictionary.function(node.name):
        return entry.category == AGGREGATE
    return is_aggregate_to_sqlglot(node.name, reader.syntax.read_as)


def _percentile(reader: ScopeReader, node: exp.WithinGroup) -> Term | None:
    """`PERCENTILE_CONT(0.9) WITHIN GROUP (ORDER BY x)` as `QUANTILE_CONT(x, 0.9)`. None for any other WITHIN GROUP."""
    quantiles = {"PERCENTILE_CONT": "QUANTILE_CONT", "PERCENTILE_DISC": "QUANTILE_DISC"}
    function = node.this
    order = node.expression.expressions
    if not isinstance(function, exp.Anonymous) or function.name.upper() not in quantiles:
        return None
    if len(function.expressions) != 1 or len(order) != 1 or order[0].args.get("desc"):
        return None
    (fraction,) = function.expressions
    if not isinstance(fraction, exp.Literal | exp.Placeholder):
        return None
    return reader.call(quantiles[function.name.upper()], order[0].this, fraction)


def _string_agg(reader: ScopeReader, node: exp.GroupConcat) -> Term | None:
    """STRING_AGG as LISTAGG, which takes its order as one ascending value for each row."""
    value = node.this
    order_items = []
    if isinstance(value, exp.Order):
        order_items = value.expressions
        value = value.this
    if isinstance(value, exp.Distinct):
        return None
    order = reader.sort_keys(order_items)
    is_one_ascending_key = len(order) == 1 and order[0] == Key(order[0].column)
    place = order[0].column if is_one_ascending_key else reader.number_rows([], order)
    listed = reader.term(value)
    separator = node.args.get("separator")
    return call("LISTAGG", listed, reader.term(separator) if separator else text(","), place)
