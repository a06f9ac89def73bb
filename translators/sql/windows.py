"""A function with OVER, as a Window that adds a column to the scope's rows.

What not every engine has in a window is written out with what they all have: DISTINCT, IGNORE NULLS, and aggregates
such as MEDIAN.
"""

from typing import Any

from sqlglot import exp

from flowkb.kb.dictionary.model import ANALYTIC
from flowkb.kb.expressions.model import Call, Name, Term
from flowkb.kb.unique_names import free_name
from flowkb.kb.xlm.frames import DEFAULT_FRAME, goes_by_frame
from flowkb.relational.expressions.terms import NULL, call, same
from flowkb.relational.sql.expression_printer import NOT_IN_WINDOWS
from flowkb.translators.sql import calls
from flowkb.translators.sql.aggregate_calls import function_of_group, has_distinct
from flowkb.translators.sql.decimal_quantiles import in_own_places
from flowkb.translators.sql.frame_clause import Over, with_frame
from flowkb.translators.sql.places import fault, refusal
from flowkb.translators.sql.scope_reader import ScopeReader


def value(reader: ScopeReader, node: exp.Window) -> Term:
    """The term for a function with OVER."""
    clauses = _clauses(node)
    over = _partition_and_order(reader, clauses)
    spec = clauses.get("spec")
    if node.this.find(exp.IgnoreNulls):
        return _nearest_value(reader, node, with_frame(reader, over, spec) if spec else over)

    function = _function(reader, node)
    dictionary = reader.algebra.dictionary
    if spec and goes_by_frame(function.function, dictionary):
        over = with_frame(reader, over, spec)
    if over.is_whole_group and not dictionary.entry(function.function, ANALYTIC):
        over = Over(over.partition, [])

    if has_distinct(node.this):
        function = _of_first_values(reader, node, function, over)
    if function.function in NOT_IN_WINDOWS:
        return _joined_aggregate(reader, node, function, over)
    column = _added_column(reader, function, over, function.function.lower())
    default = _default_of(node.this)
    if default is None:
        return column
    # The default is for a row that is not there, and not for a null in one that is.
    found_row = _added_column(reader, call(function.function, 1, *function.arguments[1:]), over, "found")
    return call("IF", call("IS NULL", found_row), reader.read(default), column)


def _partition_and_order(reader: ScopeReader, clauses: dict[str, Any]) -> Over:
    """The OVER clause without its frame. In a correlated query, each outer row has partitions of its own."""
    partition = reader.scope.around.carried
    for key in clauses.get("partition_by", ()):
        partition.append(reader.column(reader.read(key), "partition_key"))
    order = reader.sort_keys(clauses["order"].expressions) if "order" in clauses else []
    return Over(partition, order)


def _added_column(reader: ScopeReader, function: Term, over: Over, wish: str) -> Name:
    """Add a column with the function's value to the scope's rows, and name it by the wish."""
    scope = reader.scope
    name = free_name(wish, scope.taken())
    scope.rows = reader.algebra.window(scope.rows, {name: function}, over.partition, over.order, over.frame)
    return Name(name)


def _of_first_values(reader: ScopeReader, node: exp.Window, function: Call, over: Over) -> Call:
    """An aggregate with DISTINCT, as a plain one that takes only the first row with each value in a partition."""
    if function.function in ("MIN", "MAX"):
        return function
    if function.function not in ("COUNT_DISTINCT", "SUM", "AVG") or len(function.arguments) != 1:
        raise refusal(node, "DISTINCT in this aggregate")
    if over.frame:
        raise refusal(node, "DISTINCT in a window with a frame")
    column = reader.column(function.arguments[0], "value")
    place = reader.number_rows([*over.partition, column], over.order)
    return call(function.function.removesuffix("_DISTINCT"), call("IF", call("=", place, 1), column, NULL))


def _joined_aggregate(reader: ScopeReader, node: exp.Window, function: Call, over: Over) -> Term:
    """An aggregate that a Window cannot have, from a Group of the partitions that is joined back to their rows."""
    if not over.is_whole_group:
        raise refusal(node, f"{function.function} over less than a whole partition")
    scope = reader.scope
    algebra = reader.algebra
    name = free_name(function.function.lower(), scope.taken())
    total = in_own_places(reader, function)
    groups, names = algebra.apart(algebra.group(scope.rows, over.partition, {name: total}), scope.rows)
    conditions = [same(key, names[key]) for key in over.partition]
    scope.rows = algebra.join("Join", scope.rows, groups, *conditions)
    return Name(names[name])


def _nearest_value(reader: ScopeReader, node: exp.Window, over: Over) -> Term:
    """The LAST_VALUE up to the current row, or the FIRST_VALUE from it on, with IGNORE NULLS. These fill gaps.

    PostgreSQL has no IGNORE NULLS. But a value and the nulls after it agree in the running count of values, so each
    row takes the value of those that share its count.
    """
    frame = over.frame or DEFAULT_FRAME
    fills_down = frame.start.offset.is_infinite() and frame.end.offset == 0
    fills_up = frame.start.offset == 0 and frame.end.offset.is_infinite()
    # It is written inside the brackets or after them.
    function = _without_ignore_nulls(node.this)
    has_one_argument = isinstance(function, exp.Anonymous) and len(function.expressions) == 1
    name = function.name.upper() if has_one_argument else ""
    if not ((name == "LAST_VALUE" and fills_down) or (name == "FIRST_VALUE" and fills_up)):
        raise refusal(node, "IGNORE NULLS with this function and frame")
    argument = reader.read(_without_ignore_nulls(function.expressions[0]))
    count = _added_column(reader, call("COUNT", argument), over, "values_so_far")
    return _added_column(reader, call("MAX", argument), Over([*over.partition, count.name], []), "filled")


def _without_ignore_nulls(node: Any) -> Any:
    return node.this if isinstance(node, exp.IgnoreNulls) else node


def _function(reader: ScopeReader, node: exp.Window) -> Call:
    """The function before OVER, without the default of a LAG or a LEAD."""
    function = node.this
    if _default_of(function) is None:
        term = function_of_group(reader, function)
    else:
        arguments = [reader.term(argument) for argument in function.expressions[:-1]]
        term = calls.function(reader, function.name, arguments)
    settled = term and reader.scope.settled(term)
    if not isinstance(settled, Call):
        raise refusal(node, "This window function")
    return settled


def _default_of(function: Any) -> Any:
    """The node that a LAG or a LEAD gives where there is no such row, if it has one."""
    is_shift = isinstance(function, exp.Anonymous) and function.name.upper() in ("LAG", "LEAD")
    if is_shift and len(function.expressions) > 2:
        return function.expressions[-1]
    return None


def _clauses(node: exp.Window) -> dict[str, Any]:
    """The window's clauses, with those of the definition in WINDOW that it names."""
    clauses = {key: clause for key, clause in node.args.items() if clause}
    if "alias" not in clauses:
        return clauses
    definitions: list[exp.Window] = []
    if select := node.parent_select:
        definitions = select.args.get("windows") or []
    if node.arg_key == "windows":
        # One definition can only name an earlier one.
        definitions = definitions[: node.index]
    for definition in definitions:
        if definition.name.casefold() == node.alias.casefold():
            return _clauses(definition) | clauses
    raise fault(node, f"there is no window {node.alias!r}.")
