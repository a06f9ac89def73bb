"""The operators `+`, `-` and `/`, whose meaning depends on the dialect and on the data types of their operands."""

from typing import Any, NamedTuple

from sqlglot import exp

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Term, TypeName
from flowkb.kb.expressions.printer import COMPARISONS
from flowkb.relational.expressions.data_types import TIMES
from flowkb.relational.expressions.date_functions import day_arithmetic
from flowkb.relational.expressions.terms import call, cast
from flowkb.translators.sql.dialects import KEEPING_DATES, TRANSACT
from flowkb.translators.sql.scope_reader import ScopeReader
from flowkb.translators.sql.sums import has_ambiguous_sum


class _ScaledInterval(NamedTuple):
    interval: exp.Interval
    #: The node that the interval is multiplied by, if any.
    factor: Any = None


def quotient(reader: ScopeReader, left: Any, right: Any, is_typed: bool) -> Term:
    """The term for `left / right`. A *typed* division of two integers gives an integer."""
    dividend = reader.term(left)
    divisor = reader.term(right)
    match divisor:
        # In a flow, a division by zero is null without this guard.
        case Call("NULLIF", (guarded, Constant("0", "integer"))):
            divisor = guarded
    if not is_typed or {reader.family(dividend), reader.family(divisor)} != {"integer"}:
        return call("/", dividend, divisor)
    if has_ambiguous_sum(reader, dividend) or has_ambiguous_sum(reader, divisor):
        raise InputError(
            "/ truncates a SUM of INT in PostgreSQL, but not one of BIGINT. CAST the sum to bigint or numeric."
        )
    return call("DIV", dividend, divisor)


def sum_or_difference(reader: ScopeReader, node: exp.Add | exp.Sub) -> Term:
    """The term for `+` or `-`, which also move dates, and in Transact-SQL join texts."""
    operator = "+" if isinstance(node, exp.Add) else "-"
    left_node = node.this
    right_node = node.expression
    if operator == "+" and _interval_in(left_node):
        left_node, right_node = right_node, left_node
    left = reader.term(left_node)
    if interval := _interval_in(right_node):
        return _moved(reader, left, operator, interval)
    right = reader.term(right_node)
    families = reader.family(left), reader.family(right)
    if operator == "+" and families == ("string", "string") and reader.syntax.dialect in TRANSACT:
        return call("||", left, right)
    return day_arithmetic(left, operator, right, *families) or call(operator, left, right)


def comparing_dates(reader: ScopeReader, term: Term) -> Term:
    """The term with no casts of dates to timestamps, if it compares moments.

    A date and an interval make a timestamp, which compares with a date just as the date would.
    """
    if not isinstance(term, Call) or term.function not in (*COMPARISONS, "BETWEEN"):
        return term
    arguments = tuple(_as_date(reader, argument) for argument in term.arguments)
    if arguments != term.arguments and all(reader.family(argument) in TIMES for argument in arguments):
        return Call(term.function, arguments)
    return term


def _as_date(reader: ScopeReader, term: Term) -> Term:
    match term:
        case Call("CAST", (moment, TypeName("timestamp"))) if reader.family(moment) == "date":
            return moment
    return term


def _moved(reader: ScopeReader, moment: Term, operator: str, scaled: _ScaledInterval) -> Term:
    """The moment with an interval added or subtracted."""
    factor = None
    if scaled.factor:
        factor = reader.term(scaled.factor)
        is_whole_decimal = reader.type_of(factor).endswith(",0)")
        if is_whole_decimal:
            factor = cast(factor, "integer")
    sign = 1 if operator == "+" else -1
    moved = reader.shifted(moment, scaled.interval, sign, factor)
    if reader.syntax.dialect in KEEPING_DATES:
        return moved
    return reader.as_type(moved, "timestamp")


def _interval_in(node: Any) -> _ScaledInterval | None:
    """The node as a constant interval and a factor, if it is an interval."""
    node = node.unnest()
    if isinstance(node, exp.Mul):
        left = node.this.unnest()
        right = node.expression.unnest()
        if isinstance(left, exp.Interval):
            return _ScaledInterval(left, right)
        if isinstance(right, exp.Interval):
            return _ScaledInterval(right, left)
    if isinstance(node, exp.Cast) and node.to.is_type("interval") and node.this.is_string:
        return _ScaledInterval(exp.Interval(this=node.this.copy()))
    if not isinstance(node, exp.Interval):
        return None
    if isinstance(node.this, exp.Literal):
        return _ScaledInterval(node)
    one_unit = exp.Interval(this=exp.Literal.string("1"), unit=exp.var(node.text("unit")))
    return _ScaledInterval(one_unit, node.this)
