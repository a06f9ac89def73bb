"""Calls and keys that Pig would work out differently from a flow, rewritten so that it does not.

Pig compares numbers as Java's objects do. So -0.0 is less than 0.0 and is no zero divisor, and the bigdecimals 1.5 and
1.50 hash differently. Adding a zero gives equal numbers one form: `x < 0` is written `(x + 0.0) < 0.0`.

A difference that one template can make up for is in the dictionary instead.
"""

from dataclasses import replace

from flowkb.kb.expressions.model import Call, Constant, Name, Term
from flowkb.relational.expressions.data_types import family_of, scale_of
from flowkb.relational.expressions.terms import call, cast, literal
from flowkb.relational.expressions.typed import Application, Cast, Typed
from flowkb.relational.expressions.typer import Typer

_ORDERINGS = ("<", "<=", ">", ">=")
_EQUALITIES = ("=", "<>", "IN")
#: Ten to a higher power than this is no exact double.
_MOST_EXACT_PLACES = 22


def corrected(value: Application, typer: Typer) -> Application:
    """The call in a form of which Pig gives the flow's value. Most calls stay as they are."""
    name, arguments = value.function.name, value.arguments
    family = arguments[0].family if arguments else ""
    if name in _ORDERINGS and family == "boolean":
        return replace(value, arguments=tuple(typer.converted(side, "integer") for side in arguments))
    if name in (*_ORDERINGS, *_EQUALITIES) and family == "double":
        if not any(map(_may_be_zero, arguments[1:])) or not _may_be_zero(arguments[0]):
            return value
        return replace(value, arguments=tuple(_without_negative_zero(side, typer) for side in arguments))
    if name == "/":
        return replace(value, arguments=(arguments[0], _without_negative_zero(arguments[1], typer)))
    if name in ("ROUND", "ROUND_EVEN") and family == "double" and len(arguments) == 2:
        return _rounded_after_scaling(value, typer)
    return value


def comparable(name: str, data_type: str) -> Term:
    """The column in a form by which Pig can group and join: one for all values that are equal."""
    if data_type == "double":
        return call("+", Name(name), literal("0.0", "double"))
    if family_of(data_type) == "decimal":
        return call("+", Name(name), Constant(f"{0:.{scale_of(data_type)}f}", "decimal"))
    return Name(name)


def aggregated_value(aggregate: Call, data_type: str) -> Term:
    """What Pig must aggregate in place of the aggregate's one column, which has this data type."""
    (argument,) = aggregate.arguments
    assert isinstance(argument, Name)
    if aggregate.function == "COUNT_DISTINCT":
        return comparable(argument.name, data_type)
    if aggregate.function == "AVG" and data_type == "integer":
        # Pig would add them up in a long, which wraps around.
        return cast(argument, "decimal(38,0)")
    if aggregate.function in ("MIN", "MAX") and data_type == "boolean":
        return cast(argument, "integer")
    return argument


def _may_be_zero(number: Typed) -> bool:
    return number.constant is None or float(number.constant) == 0


def _without_negative_zero(number: Typed, typer: Typer) -> Typed:
    if number.constant is not None:
        return typer.literal("0.0", "double") if _may_be_zero(number) else number
    if isinstance(number, Cast) and number.operand.family in ("integer", "decimal"):
        return number
    return typer.call("+", number, typer.literal("0.0", "double"))


def _rounded_after_scaling(rounding: Application, typer: Typer) -> Application:
    """A flow rounds the double 1.005 as 100.49999999999999 hundredths, where ROUND_TO would round its digits up."""
    number, places = rounding.arguments
    if places.constant is not None and int(places.constant) == 0:
        return rounding
    if places.constant is not None and abs(int(places.constant)) <= _MOST_EXACT_PLACES:
        factor: Typed = typer.literal(repr(10.0 ** int(places.constant)), "double")
    else:
        factor = typer.call("POWER", typer.literal("10", "integer"), places)
    whole = typer.call(rounding.function.name, typer.call("*", number, factor), typer.literal("0", "integer"))
    quotient = typer.call("/", whole, factor)
    assert isinstance(quotient, Application)
    return quotient
