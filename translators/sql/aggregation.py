"""A query's GROUP BY and its aggregates, as a Group.

Each aggregate of a query becomes a column of the Group, and is noted in `scope.known`. The select list and HAVING are
read after that, so `SUM(seconds) / 60` finds its aggregate there and becomes `sum_seconds / 60`.

Several grouping sets become a Union of a Group for each. A set gives null for the keys that it lacks, and a constant
for each call of GROUPING.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from flowkb.kb.expressions.model import Call, Name, Term, names_in
from flowkb.kb.unique_names import free_name
from flowkb.relational.algebra import Algebra, carried
from flowkb.relational.expressions.terms import NULL, call, literal, same
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.relation import Relation
from flowkb.translators.sql.aggregate_calls import Aggregate, has_aggregate, is_grouping, read_aggregate
from flowkb.translators.sql.group_clause import GroupingSet, GroupKeys, item_for_key, read_keys
from flowkb.translators.sql.places import fault, placed, printed, refusal, refuse_extras, shown
from flowkb.translators.sql.scope import NamedTerm
from flowkb.translators.sql.scope_reader import ScopeReader
from flowkb.translators.sql.select_list import SelectItem
from flowkb.translators.sql.trees import without_brackets

#: The value of GROUPING has a bit for each key, and must fit an integer.
_MOST_GROUPING_BITS = 63


class _GroupColumns(NamedTuple):
    """The columns that grouping gives beside its keys, by their names."""

    aggregates: dict[str, Aggregate]
    #: The node of each aggregate that the dictionary lacks.
    unknown: dict[str, Any]
    #: The keys that each call of GROUPING asks about.
    groupings: dict[str, GroupingSet]


def group_keys(reader: ScopeReader, select: exp.Select, items: Sequence[SelectItem]) -> GroupKeys | None:
    """What the query's GROUP BY says, if it has one. `items` is its select list."""
    clause = select.args.get("group")
    if clause is None:
        return None
    if clause.expressions or not clause.args.get("all"):
        return read_keys(reader, clause, items)
    refuse_extras(clause, "all")
    # This is GROUP BY ALL.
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
        else:
            values = carried(scope.around.carried) | _key_values(key_columns, keys, ungrouped)
            values |= carried([*columns.aggregates, *columns.unknown]) | constants
            # A query with neither keys nor aggregates has only the hidden count of its rows.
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
    if not values:
        # With no aggregate, a Group of no keys would not give its one row.
        values[algebra.hidden("rows")] = call("COUNT_ROWS")
    return algebra.group(rows, group_by, values)


def _key_values(key_columns: Mapping[Term, str], keys: GroupingSet, ungrouped: Relation) -> dict[str, Term]:
    """The value of each key's column in one grouping set, which is null for the keys that the set lacks."""
    values: dict[str, Term] = {}
    for key, column in key_columns.items():
        if key in keys:
            values[column] = Name(column)
        else:
            values[column] = literal(None, ungrouped.columns[column])
    return values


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
    names: dict[Aggregate | GroupingSet, str] = {}
    for node in nodes:
        with placed(node):
            value = _asked_keys(reader, node, keys, items) if is_grouping(node) else read_aggregate(reader, node)
            _refuse_outer_aggregate(reader, node)
        taken = scope.taken() | {name.casefold() for name in (*names.values(), *columns.unknown)}
        column = free_name(_name_for(node), taken)
        if value is None:
            columns.unknown[column] = node
        else:
            column = names.setdefault(value, column)
            if isinstance(value, Aggregate):
                columns.aggregates[column] = value
            else:
                columns.groupings[column] = value
        scope.known[id(node)] = Name(column)
    return columns


def _asked_keys(reader: ScopeReader, node: Any, keys: Sequence[Term], items: Sequence[SelectItem]) -> GroupingSet:
    """The keys that a call of GROUPING names. With no arguments, it asks about all."""
    asked = []
    for argument in node.expressions:
        asked.append(item_for_key(without_brackets(argument), items).term(reader))
        if asked[-1] not in keys:
            raise fault(argument, f"{node.name.upper()} takes keys of GROUP BY, and {printed(argument)} is not one.")
    if not asked:
        asked = list(keys)
    if not 0 < len(asked) <= _MOST_GROUPING_BITS:
        raise fault(node, f"{node.name.upper()} takes 1 to {_MOST_GROUPING_BITS} keys of GROUP BY.")
    return tuple(asked)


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
    algebra: Algebra, grouped: Relation, domain: Relation, aggregates: Mapping[str, Aggregate]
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
