"""A function with OVER, as a Window that adds a column to the scope's rows.

A frame that is the default, or that has the whole group, is left out. GROUPS, which not every engine has, becomes a
RANGE over the rows' dense ranks.
"""

from typing import Any

from sqlglot import exp

from flowkb.kb.dictionary.model import ANALYTIC
from flowkb.kb.expressions.model import Call, Constant, Name, Term
from flowkb.kb.unique_names import free_name
from flowkb.relational.expressions.terms import NULL, call
from flowkb.relational.operators.frames import RANGE, ROWS, UNBOUNDED, Bound, Frame, goes_by_frame, parse_frame
from flowkb.relational.relation import Key
from flowkb.translators.sql import calls
from flowkb.translators.sql.aggregation import function_of_group
from flowkb.translators.sql.places import fault, refusal, refuse_extras, shown
from flowkb.translators.sql.scope_reader import ScopeReader
from flowkb.translators.sql.trees import without_brackets


def value(reader: ScopeReader, node: exp.Window) -> Term:
    """The term for a function with OVER."""
    scope = reader.scope
    algebra = reader.algebra
    clauses = _clauses(node)
    keys = scope.around.carried
    for key in clauses.get("partition_by", ()):
        keys.append(reader.column(reader.read(key), "partition_key"))
    order = reader.sort_keys(clauses["order"].expressions) if "order" in clauses else []
    if node.this.find(exp.IgnoreNulls):
        return _nearest_value(reader, node, clauses.get("spec"), keys, order)
    function = scope.settled(_function(reader, node))
    frame = None
    is_framed = not isinstance(function, Call) or goes_by_frame(function.function, algebra.dictionary)
    if "spec" in clauses and is_framed:
        order, frame = _framed(reader, node, clauses["spec"], keys, order)
        is_analytic = isinstance(function, Call) and algebra.dictionary.entry(function.function, ANALYTIC)
        if frame and frame.is_whole_group and not is_analytic:
            order, frame = [], None

    wish = function.function.lower() if isinstance(function, Call) else "over"
    name = free_name(wish, scope.taken())
    default = _default_of(node.this)
    if default is None or not isinstance(function, Call):
        scope.rows = algebra.window(scope.rows, {name: function}, keys, order, frame)
        return Name(name)
    # The default is for a row that is not there, and not for a null in one that is.
    found_row = algebra.hidden("found")
    values = {name: function, found_row: call(function.function, 1, *function.arguments[1:])}
    scope.rows = algebra.window(scope.rows, values, keys, order)
    return call("IF", call("IS NULL", found_row), reader.read(default), Name(name))


def _nearest_value(
    reader: ScopeReader, node: exp.Window, spec: exp.WindowSpec | None, keys: list[str], order: list[Key]
) -> Term:
    """The LAST_VALUE up to the current row, or the FIRST_VALUE from it on, with IGNORE NULLS. These fill gaps.

    PostgreSQL has no IGNORE NULLS. But a value and the nulls after it agree in the running count of values, so each
    row takes the value of those that share its count.
    """
    scope = reader.scope
    frame = None
    if spec:
        order, frame = _framed(reader, node, spec, keys, order)
    frame = frame or Frame(RANGE, Bound(-UNBOUNDED), Bound())
    fills_down = frame.start.offset.is_infinite() and frame.end.offset == 0
    fills_up = frame.start.offset == 0 and frame.end.offset.is_infinite()
    # It is written inside the brackets or after them.
    function = node.this.this if isinstance(node.this, exp.IgnoreNulls) else node.this
    name = function.name.upper() if isinstance(function, exp.Anonymous) and len(function.expressions) == 1 else ""
    if not ((name == "LAST_VALUE" and fills_down) or (name == "FIRST_VALUE" and fills_up)):
        raise refusal(node, "IGNORE NULLS with this function and frame")
    (given,) = function.expressions
    argument = reader.read(given.this if isinstance(given, exp.IgnoreNulls) else given)
    count = reader.algebra.hidden("count")
    scope.rows = reader.algebra.window(scope.rows, {count: call("COUNT", argument)}, keys, order, frame)
    filled = free_name("filled", scope.taken())
    scope.rows = reader.algebra.window(scope.rows, {filled: call("MAX", argument)}, [*keys, count])
    return Name(filled)


def _function(reader: ScopeReader, node: exp.Window) -> Term:
    """The function before OVER, without the default of a LAG or a LEAD."""
    function = node.this
    if _default_of(function) is not None:
        arguments = [reader.term(argument) for argument in function.expressions[:-1]]
        return calls.function(reader, function.name, arguments)
    term = function_of_group(reader, function)
    if term is None or function.find(exp.Distinct):
        raise refusal(node, "This window function")
    return term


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


def _framed(
    reader: ScopeReader, node: exp.Window, spec: exp.WindowSpec, keys: list[str], order: list[Key]
) -> tuple[list[Key], Frame | None]:
    """The order and the frame of a Window that takes the rows which the SQL's frame has."""
    exclusion = spec.text("exclude").upper()
    if exclusion not in ("", "NO OTHERS"):
        raise refusal(node, f"EXCLUDE {exclusion}")
    refuse_extras(spec, "kind", "start", "start_side", "end", "end_side", "exclude")
    kind = spec.text("kind").upper()
    bounds = f"BETWEEN {_bound(reader, spec, 'start')} AND {_bound(reader, spec, 'end')}"
    frame = parse_frame(f"{RANGE if kind == RANGE else ROWS} {bounds}")
    if kind == "GROUPS":
        frame = frame._replace(kind=RANGE)
        if frame.offsets:
            rank = reader.algebra.hidden("rank")
            reader.scope.rows = reader.algebra.window(reader.scope.rows, {rank: call("DENSE_RANK")}, keys, order)
            return [Key(rank)], frame
    if kind == RANGE and len(order) == 1 and reader.family(Name(order[0].column)) == "date":
        frame = parse_frame(f"{RANGE} BETWEEN {_in_days(frame.start)} AND {_in_days(frame.end)}")
    if frame == Frame(RANGE, Bound(-UNBOUNDED), Bound()):
        return order, None
    return order, frame


def _in_days(bound: Bound) -> Bound:
    """A whole number beside a date is so many days."""
    is_whole_number = bound.is_offset and not bound.unit and bound.offset % 1 == 0
    return Bound(round(bound.offset, 0), "DAY") if is_whole_number else bound


def _bound(reader: ScopeReader, spec: exp.WindowSpec, which: str) -> str:
    """The frame's "start" or "end", as xLM writes it."""
    distance = without_brackets(spec.args.get(which)) or "CURRENT ROW"
    side = spec.text(f"{which}_side")
    if isinstance(distance, str):
        return f"{distance} {side}".strip()
    if isinstance(distance, exp.Cast) and distance.to.is_type("interval"):
        distance = distance.this
    if distance.is_string and not distance.name.isdecimal():
        # PostgreSQL takes a text for an interval here.
        distance = exp.Interval(this=distance.copy())
    if isinstance(distance, exp.Literal):
        return f"{distance.name} {side}"
    if isinstance(distance, exp.Interval) and distance.this:
        # xLM adds an interval in months, days or seconds, which are a frame's units too.
        interval = exp.Interval(this=without_brackets(distance.this).copy(), unit=exp.Var(this=distance.text("unit")))
        match reader.shifted(NULL, interval, 1):
            case Call(function, (moment, Constant(amount))) if moment == NULL:
                return f"INTERVAL '{amount}' {function.removeprefix('ADD_')} {side}"
    raise fault(distance, f"a frame takes a plain number or an INTERVAL of one unit, and not {shown(distance)}.")
