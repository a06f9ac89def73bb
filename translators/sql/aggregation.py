"""GROUP BY and aggregates, as a Group.

Each aggregate of a query becomes a column of the Group, and is noted in `scope.known`. The select list and HAVING are
read after that, so `SUM(seconds) / 60` finds its aggregate there and becomes `sum_seconds / 60`.

Several grouping sets become a Union of a Group for each. A set gives null for the keys that it lacks, and a constant
for each call of GROUPING.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from flowkb.kb.dictionary.model import AGGREGATE
from flowkb.kb.expressions.model import Call, Name, Term, names_in
from flowkb.kb.unique_names import free_name
from flowkb.relational.algebra import Algebra, carried
from flowkb.relational.expressions.terms import NULL, call, literal, same, text
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.relation import Key, Relation
from flowkb.translators.sql import calls
from flowkb.translators.sql.group_clause import GroupingSet, GroupKeys, item_for_key, read_keys
from flowkb.translators.sql.places import fault, placed, printed, refusal, refuse_extras, shown
from flowkb.translators.sql.scope import NamedTerm
from flowkb.translators.sql.scope_reader import ScopeReader
from flowkb.translators.sql.select_list import SelectItem
from flowkb.translators.sql.syntax import is_aggregate_to_sqlglot
from flowkb.translators.sql.trees import without_brackets

#: They tell which keys a row's grouping set lacks. A query reads them with its aggregates.
_GROUPING_FUNCTIONS = ("GROUPING", "GROUPING_ID")
#: The value of GROUPING has a bit for each key, and must fit an integer.
_MOST_GROUPING_BITS = 63


class _Aggregate(NamedTuple):
    term: Term
    #: For a SUM or an AVG with DISTINCT, the column of which each value counts once in its group.
    distinct_column: str = ""


class _GroupColumns(NamedTuple):
    """The columns that grouping gives beside its keys, by their names."""

    aggregates: dict[str, _Aggregate]
    #: The node of each aggregate that the dictionary lacks.
    unknown: dict[str, Any]
    #: The keys that each call of GROUPING asks about.
    groupings: dict[str, GroupingSet]


def aggregates_in(reader: ScopeReader, node: Any) -> Iterator[Any]:
    """The nodes of this query's aggregates in an expression. Those of a subquery and a window's own are not such."""
    if isinstance(node, exp.Window):
        parts = list(_without_filter(node.this).iter_expressions())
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


def is_null_without_rows(node: Any) -> bool:
    """Whether the expression is sure to be null for a group with no rows."""
    node = node.unalias().unnest()
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Neg | exp.Cast):
        return any(map(is_null_without_rows, node.iter_expressions()))
    return isinstance(node, exp.Anonymous) and node.name.upper() in ("SUM", "AVG", "MIN", "MAX")


def group_keys(reader: ScopeReader, select: exp.Select, items: Sequence[SelectItem]) -> GroupKeys | None:
    """What the query's GROUP BY says, if it has one. `items` is its select list."""
    clause = select.args.get("group")
    if clause is None:
        return None
    if clause.expressions or not clause.args.get("all"):
        return read_keys(reader, clause, items)
    refuse_extras(clause, "all")
    keys = []
    for item in items:
        is_aggregated = item.is_node and has_aggregate(reader, item.value)
        if not is_aggregated and not isinstance(item.value, exp.Literal):
            keys.append(NamedTerm(item.name, item.term(reader)))
    return GroupKeys.plain(keys) if keys else None


def group(reader: ScopeReader, by: GroupKeys, aggregates: Sequence[Any], items: Sequence[SelectItem]) -> None:
    """Group the scope's rows, with a column for each of the aggregates' nodes. `items` is the select list.

    A correlated query gives a grand total even for outer values that no row of its own has.
    """
    scope = reader.scope
    algebra = reader.algebra
    # Of two equal keys, the first gives the name.
    key_columns: dict[Term, str] = {}
    for key in by.keys:
        if key.term not in key_columns:
            key_columns[key.term] = reader.column(key.term, key.name)
    columns = _read_aggregates(reader, aggregates, list(key_columns), items)
    ungrouped = scope.rows

    levels = []
    for keys in by.sets:
        group_by = [*scope.around.carried, *(key_columns[key] for key in keys)]
        grouped = _group_once(reader, group_by, columns, aggregates)
        if not keys and scope.around.domain:
            grouped = _with_empty_groups(algebra, grouped, scope.around.domain, columns.aggregates)
        constants = {name: _grouping_bits(asked, keys) for name, asked in columns.groupings.items()}
        if len(by.sets) == 1:
            levels.append(algebra.extend(grouped, constants))
            continue
        values = carried(scope.around.carried)
        for key_term, column in key_columns.items():
            values[column] = Name(column) if key_term in keys else literal(None, ungrouped.columns[column])
        values |= carried([*columns.aggregates, *columns.unknown]) | constants
        levels.append(algebra.project(grouped, values or carried(grouped.columns)))

    keys_by_term: dict[Term, Term] = {key_term: Name(column) for key_term, column in key_columns.items()}
    if len(by.sets) > 1:
        _tie_constant_keys_to_items(reader, keys_by_term, items)
    scope.rows = algebra.combine("Union", levels)
    scope.ungrouped = ungrouped
    scope.keys = keys_by_term


def _group_once(reader: ScopeReader, group_by: list[str], columns: _GroupColumns, nodes: Sequence[Any]) -> Relation:
    """The scope's rows, grouped by one set of columns."""
    algebra = reader.algebra
    rows = reader.scope.rows
    values = {}
    for name, (total, distinct_column) in columns.aggregates.items():
        values[name] = total
        if distinct_column and isinstance(total, Call):
            # Only the first of each value in a group counts.
            place = algebra.hidden("place")
            rows = algebra.window(rows, {place: call("ROW_NUMBER")}, [*group_by, distinct_column])
            values[name] = call(total.function, call("IF", call("=", place, 1), distinct_column, NULL))
    if columns.unknown:
        return _foreign_group(reader, rows, carried(group_by) | values, columns.unknown, nodes)
    return algebra.group(rows, group_by, values or {algebra.hidden("rows"): call("COUNT_ROWS")})


def _tie_constant_keys_to_items(reader: ScopeReader, keys: dict[Term, Term], items: Sequence[SelectItem]) -> None:
    """Take the constants out of `keys`. In `SELECT 1 AS k, count(*) + 1 ... ROLLUP (k)`, only the item can be null."""
    constants = {key: keys.pop(key) for key in list(keys) if not names_in(key)}
    for item in items:
        is_plain = item.is_node and not item.value.find(exp.Column, exp.Window, exp.Query)
        if constants and is_plain and not has_aggregate(reader, item.value):
            column = constants.pop(reader.term(item.value), None)
            if column:
                reader.scope.known[id(item.value)] = column


def _read_aggregates(
    reader: ScopeReader, nodes: Sequence[Any], keys: Sequence[Term], items: Sequence[SelectItem]
) -> _GroupColumns:
    """A column for each different aggregate and each different call of GROUPING."""
    scope = reader.scope
    columns = _GroupColumns({}, {}, {})
    names: dict[_Aggregate | GroupingSet, str] = {}
    for node in nodes:
        with placed(node):
            value = _asked_keys(reader, node, keys, items) if _is_grouping(node) else _aggregate(reader, node)
            _refuse_outer_aggregate(reader, node)
        taken = scope.taken() | {name.casefold() for name in (*names.values(), *columns.unknown)}
        column = free_name(_name_for(node), taken)
        if value is None:
            columns.unknown[column] = node
        else:
            column = names.setdefault(value, column)
            if isinstance(value, _Aggregate):
                columns.aggregates[column] = value
            else:
                columns.groupings[column] = value
        scope.known[id(node)] = Name(column)
    return columns


def _is_grouping(node: Any) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.upper() in _GROUPING_FUNCTIONS


def _asked_keys(reader: ScopeReader, node: Any, keys: Sequence[Term], items: Sequence[SelectItem]) -> GroupingSet:
    """The keys that a call of GROUPING names. With no arguments, it asks about all."""
    asked = []
    for argument in node.expressions:
        asked.append(item_for_key(without_brackets(argument), items).term(reader))
        if asked[-1] not in keys:
            raise fault(argument, f"{node.name.upper()} takes keys of GROUP BY, and {printed(argument)} is not one.")
    if not 0 < len(asked or keys) <= _MOST_GROUPING_BITS:
        raise fault(node, f"{node.name.upper()} takes 1 to {_MOST_GROUPING_BITS} keys of GROUP BY.")
    return tuple(asked or keys)


def _grouping_bits(asked: GroupingSet, keys: GroupingSet) -> Term:
    """The value of GROUPING in one set: a bit for each key that the set lacks, with the last key's the lowest."""
    bits = 0
    for key in asked:
        bits *= 2
        if key not in keys:
            bits += 1
    return literal(str(bits), "integer")


def _foreign_group(
    reader: ScopeReader,
    rows: Relation,
    values: Mapping[str, Term],
    unknown: Mapping[str, Any],
    aggregates: Sequence[Any],
) -> Relation:
    """An engine-specific node for a whole grouping, some of whose aggregates are unknown."""
    types = {name: reader.algebra.type_of(term, rows) for name, term in values.items()}
    first_unknown = next(iter(unknown.values()))
    return reader.algebra.foreign(
        "sql",
        "GroupBy",
        types | dict.fromkeys(unknown, UNKNOWN),
        rows,
        source=", ".join(printed(node, reader.syntax.read_as) for node in aggregates),
        reason=f"The dictionary has no aggregate for {shown(first_unknown)}.",
        label="grouper",
    )


def _with_empty_groups(
    algebra: Algebra, grouped: Relation, domain: Relation, aggregates: Mapping[str, _Aggregate]
) -> Relation:
    """A row for each row of the domain. Where it has no group, the counts are 0 and the other aggregates null."""
    groups, names = algebra.apart(grouped, domain)
    conditions = [same(name, names[name]) for name in domain.columns]
    joined = algebra.join("LeftOuterJoin", domain, groups, *conditions)
    counts = {}
    for name, aggregate in aggregates.items():
        if isinstance(aggregate.term, Call) and aggregate.term.function.startswith("COUNT"):
            counts[name] = call("COALESCE", name, 0)
    return algebra.extend(joined, counts)


def function_of_group(reader: ScopeReader, node: Any) -> Term | None:
    """The term for an aggregate or an analytic function, with its FILTER. None if the dictionary lacks it.

    The caller must see to a DISTINCT in anything but a COUNT.
    """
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


def _without_filter(node: Any) -> Any:
    return node.this if isinstance(node, exp.Filter) else node


def _is_aggregate(reader: ScopeReader, node: Any) -> bool:
    """Whether the node is an aggregate: by the dialect's mappings, else by xLM's own names, else to sqlglot."""
    if not isinstance(node, exp.Anonymous):
        return isinstance(node, exp.Filter | exp.AggFunc | exp.WithinGroup)
    if _is_grouping(node):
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


def _aggregate(reader: ScopeReader, node: Any) -> _Aggregate | None:
    """An aggregate of GROUP BY. None if the dictionary lacks it."""
    if isinstance(node, exp.WithinGroup):
        total = _percentile(reader, node)
    elif isinstance(node, exp.GroupConcat):
        total = _string_agg(reader, node)
    else:
        total = function_of_group(reader, node)
    if total is None:
        return None
    if not any(isinstance(argument, exp.Distinct) for argument in _without_filter(node).expressions):
        return _Aggregate(total)
    match total:
        case Call("COUNT_DISTINCT" | "MIN" | "MAX", _):
            return _Aggregate(total)
        case Call("SUM" | "AVG", (argument,)):
            return _Aggregate(total, reader.column(argument, "value"))
    raise refusal(node, "DISTINCT in this aggregate")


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


def _refuse_outer_aggregate(reader: ScopeReader, node: Any) -> None:
    """Refuse an aggregate of only outer columns. SQL gives such an aggregate to the query around."""
    scope = reader.scope
    if not scope.around.carried:
        return
    columns = [column for column in node.find_all(exp.Column) if column.parent_select is node.parent_select]
    for column in columns:
        is_alias = not column.table and column.name.casefold() in scope.aliases
        if scope.own(column.table, column.name) or is_alias:
            return
    if columns:
        raise refusal(node, "An aggregate of only the outer query's columns")


def _name_for(aggregate: Any) -> str:
    """The name for an aggregate's column: its alias, or else one such as `sum_seconds`."""
    if isinstance(aggregate.parent, exp.Alias):
        return aggregate.parent.alias
    function = aggregate.find(exp.Anonymous)
    words = [function.name.lower() if function else "aggregate"]
    if column := aggregate.find(exp.Column):
        words.append(column.name)
    return "_".join(filter(None, words))
