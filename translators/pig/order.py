"""ORDER, LIMIT and RANK."""

from collections.abc import Iterable
from dataclasses import replace

from flowkb.kb.expressions.model import Constant, Name, Parameter, walk
from flowkb.relational.expressions.terms import call
from flowkb.relational.relation import Key
from flowkb.translators.pig.expressions import PigExpressionReader
from flowkb.translators.pig.fields import PigField, PigTable, Scalar, flat_terms, materialized
from flowkb.translators.pig.frames import RowFrame, ScriptScope
from flowkb.translators.pig.syntax import ParseNode, UnknownConstructError, fault, lacks_value

_LARGEST_LIMIT = 2**62


def order(scope: ScriptScope, table: PigTable, node: ParseNode) -> PigTable:
    _, keys, comparator = node.children[:3]
    if comparator:
        raise UnknownConstructError("ORDER", "It orders by a custom comparator.")
    table = ordered(RowFrame(scope, table), keys)
    return replace(table, rows=scope.algebra.sort(table.rows, table.order))


def limit(scope: ScriptScope, table: PigTable, node: ParseNode) -> PigTable:
    count = count_of(RowFrame(scope, table), node.children[1])
    rows = scope.algebra.top(table.rows, table.order, count)
    return replace(table, rows=rows, has_one_row=table.has_one_row or count <= 1)


def rank(scope: ScriptScope, table: PigTable, node: ParseNode) -> PigTable:
    """The table with each row's rank as its first field, in the order of that."""
    source, keys, is_dense = node.children
    algebra = scope.algebra
    function = "ROW_NUMBER"
    if keys:
        table = ordered(RowFrame(scope, table), keys)
        function = "RANK"
    if is_dense:
        function = "DENSE_RANK"
    column = algebra.hidden("rank")
    ranked = algebra.window(table.rows, {column: call(function)}, (), table.order)
    alias = source.children[0]
    name = f"rank_{alias}" if isinstance(alias, str) else "rank"
    by_rank = (Key(column, nulls_first=True),)
    fields = (PigField(name, Scalar(Name(column))), *table.fields)
    return materialized(algebra, replace(table, rows=algebra.sort(ranked, by_rank), fields=fields, order=by_rank))


def ordered(frame: RowFrame, keys: ParseNode) -> PigTable:
    """The frame's table with this order and a column for each key, but not yet sorted. Null is the least value."""
    terms = []
    directions = []
    for key in keys.children:
        item, direction = key.children
        for term in flat_terms(PigExpressionReader(frame).fields(item), "orders by"):
            terms.append(term)
            directions.append(str(direction).lower())
    rows, columns = frame.algebra.held(frame.settle(), terms)
    sort_keys = []
    for column, direction in zip(columns, directions, strict=True):
        descending = direction == "desc"
        sort_keys.append(Key(column, descending, nulls_first=not descending))
    return replace(frame.table, rows=rows, order=without_repeated_columns(sort_keys))


def without_repeated_columns(keys: Iterable[Key]) -> tuple[Key, ...]:
    """The same order, with only the first key for each column."""
    first_keys: dict[str, Key] = {}
    for key in keys:
        first_keys.setdefault(key.column, key)
    return tuple(first_keys.values())


def count_of(frame: RowFrame, node: ParseNode) -> int:
    """The number of rows that a LIMIT keeps."""
    term = PigExpressionReader(frame).scalar(node).term
    for part in walk(term):
        if isinstance(part, Parameter):
            raise fault(node, lacks_value(part.name))
    if not (isinstance(term, Constant) and term.text and term.text.isdecimal()):
        raise UnknownConstructError(
            "LIMIT", "Its LIMIT is computed at run time, and a flow's limit must be a constant."
        )
    return min(int(term.text), _LARGEST_LIMIT)
