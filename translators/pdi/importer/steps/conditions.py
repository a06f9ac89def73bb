"""A step's <condition> as an expression. PDI's is true or false, and the expression may be null where that is false."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from flowkb.kb.dictionary.model import CALLABLE
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Name, Term
from flowkb.kb.expressions.printer import COMPARISONS
from flowkb.relational.expressions.data_types import NUMBERS, TIMES, family_of
from flowkb.relational.expressions.simplifier import constant_in, simplified
from flowkb.relational.expressions.terms import FALSE, TRUE, all_of, call, is_not_true, literal, text
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.translators.java_patterns import from_java
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.conversions import converted, plain_value
from flowkb.translators.pdi.importer.step import FaultyStepError, PdiStep, constant_term, mask_of
from flowkb.translators.pdi.importer.streams import PdiStream
from flowkb.translators.pdi.masks import PLAIN_MASKS, USUAL_TIME, Mask

_OPERATORS: dict[str, Callable[[Term, Term], Term]] = {
    "AND": lambda left, right: call("AND", left, right),
    "OR": lambda left, right: call("OR", left, right),
    "AND NOT": lambda left, right: call("AND", left, negated(right)),
    "OR NOT": lambda left, right: call("OR", left, negated(right)),
    "XOR": lambda left, right: call("<>", negated(left), negated(right)),
}


class _RightSide(NamedTuple):
    """What a field is compared with."""

    term: Term
    data_type: str


def condition_of(step: PdiStep, stream: PdiStream) -> Term:
    """The step's condition. It is true just where PDI's is, and else false or null."""
    return simplified(all_of(_condition(step, stream, element) for element in step.all("compare/condition")))


def negated(condition: Term) -> Term:
    """The condition that is true just where this one is false or null."""
    is_never_null = condition in (TRUE, FALSE) or (isinstance(condition, Call) and condition.function == "IS NULL")
    return call("NOT", condition) if is_never_null else is_not_true(condition)


def _condition(step: PdiStep, stream: PdiStream, element: PdiElement) -> Term:
    parts = element.all("conditions/condition")
    condition = _condition(step, stream, parts[0]) if parts else _comparison(step, stream, element)
    # PDI goes from left to right, and AND binds no more tightly than OR.
    for part in parts[1:]:
        operator = part.text("operator").strip().upper()
        if operator not in _OPERATORS:
            raise InputError(f"its condition has the operator {operator!r}.")
        condition = _OPERATORS[operator](condition, _condition(step, stream, part))
    return negated(condition) if element.flag("negated") else condition


def _comparison(step: PdiStep, stream: PdiStream, element: PdiElement) -> Term:
    function = element.text("function", "=").strip().upper()
    if function == "TRUE" or not element.text("leftvalue"):
        return TRUE
    field = step.field(stream, element.text("leftvalue"))
    if "NULL" in function and (null_test := step.call(function, [Name(field)], stream.rows, categories=CALLABLE)):
        return null_test
    if function == "IN LIST":
        return _in_list(step, stream, field, element)

    right = _right_side(step, stream, element)
    if function == "REGEXP" and (pattern := constant_in(right.term)) and pattern.text:
        right = right._replace(term=text(from_java(pattern.text)))
    comparison = step.call(function, _operands(function, stream, field, right), stream.rows, categories=CALLABLE)
    if comparison is None:
        raise InputError(f"the dictionary has no condition {function}.")
    return comparison


def _operands(function: str, stream: PdiStream, field: str, right: _RightSide) -> list[Term]:
    """Both sides, in the data types in which PDI compares them."""
    left = Name(field)
    left_type = stream.type_of(field)
    mask = stream.mask(field)
    if function not in COMPARISONS or function == "LIKE":
        return [converted(left, left_type, "string", mask), converted(right.term, right.data_type, "string", mask)]
    if left_type == UNKNOWN:
        return [converted(left, left_type, right.data_type, mask), right.term]
    families = {family_of(left_type), family_of(right.data_type)}
    if families.issubset(NUMBERS) or families.issubset(TIMES):
        return [left, right.term]
    in_left_type = converted(right.term, right.data_type, left_type, mask)
    if field in stream.case_insensitive:
        return [call("LOWER", left), call("LOWER", in_left_type)]
    return [left, in_left_type]


def _right_side(step: PdiStep, stream: PdiStream, element: PdiElement) -> _RightSide:
    if element.text("rightvalue"):
        field = step.field(stream, element.text("rightvalue"))
        return _RightSide(Name(field), stream.type_of(field))
    values = element.all("value")
    if not values:
        raise FaultyStepError(f"its condition compares {element.text('leftvalue')} with nothing.")

    value = values[0]
    data_type = step.data_type(value)
    written = step.variables.term("" if value.flag("isnull") else value.text("text"))
    if not isinstance(written, Constant):
        return _RightSide(converted(written, "string", data_type, mask_of(value)), data_type)
    if written.text and data_type in TIMES:
        return _moment(step, written.text, value)
    return _RightSide(constant_term(written.text or "", data_type, mask_of(value)), data_type)


def _moment(step: PdiStep, written: str, value: PdiElement) -> _RightSide:
    """A constant that is a Date or a Timestamp.

    Kettle saves a Date in its usual form whatever the mask, and tries ISO 8601 first for a Timestamp.
    Hop goes by the mask.
    """
    is_date = value.text("type").strip().lower() == "date"
    if not is_date:
        masks = [Mask(PLAIN_MASKS["timestamp"]), Mask("yyyy-MM-dd HH:mm:ss"), Mask(), mask_of(value)]
    elif step.transformation.is_hop_pipeline:
        masks = [Mask(), mask_of(value)]
    else:
        masks = [Mask()]
    for mask in masks:
        with suppress(ValueError):
            moment = plain_value(written, "timestamp", mask)
            if is_date and moment and moment.endswith(" 00:00:00"):
                return _RightSide(literal(moment.partition(" ")[0], "date"), "date")
            return _RightSide(literal(moment, "timestamp"), "timestamp")
    form = masks[-1].format or USUAL_TIME
    raise FaultyStepError(f"its condition has {written!r}, which is not a date of the form {form}.")


def _in_list(step: PdiStep, stream: PdiStream, field: str, element: PdiElement) -> Term:
    """IN LIST. The list has semicolons between its items, and a backslash before one within an item."""
    if element.text("rightvalue"):
        raise InputError("it looks in a list that is another field's value.")
    written = step.variables.resolved(element.text("value/text"))
    items = [text(item.replace("\\", "")) for item in re.split(r"(?<!\\);", written)]
    return call("IN", converted(Name(field), stream.type_of(field), "string", stream.mask(field)), *items)
