"""A condition as PDI has them: a tree of AND and OR, whose leaves compare a field with a field or a constant.

PDI's conditions are never unknown, so each comparison is guarded against null. `a < b + 1` becomes

    NOT a IS NULL  AND  NOT __value IS NULL  AND  a < __value

This module knows only that logic, and adds no step. It asks its caller for a field such as `__value`.
"""

import re
from collections.abc import Sequence
from typing import Protocol

from flowkb.kb.dictionary.model import Entry
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Term, members
from flowkb.relational.expressions.simplifier import constant_in
from flowkb.relational.expressions.terms import FALSE, TRUE, any_of, call, cast, text
from flowkb.relational.expressions.typed import Typed
from flowkb.translators.java_patterns import to_java
from flowkb.translators.patterns import like_pattern
from flowkb.translators.pdi.elements import Settings
from flowkb.translators.pdi.exporter.canvas import Canvas, Pipe, constant_text
from flowkb.translators.pdi.masks import USUAL_TIME
from flowkb.translators.pdi.variables import escaped_variables, literally

#: These give one of their arguments. Even if that is a boolean, they are values to calculate and not tests.
CHOOSING_FUNCTIONS = ("COALESCE", "NULLIF", "GREATEST", "LEAST")


class OperandSource(Protocol):
    """What a condition needs to know of its operands, and where it gets a field for each."""

    canvas: Canvas
    pipe: Pipe

    def column(self, term: Term) -> str: ...
    def type_of(self, term: Term) -> str: ...
    def families(self, term: Call) -> list[str]: ...
    def entry(self, term: Call) -> Entry: ...
    def expanded(self, term: Call) -> Term | None: ...


def pdi_condition(operands: OperandSource, term: Term, wanted: bool = True) -> Settings:
    """The <condition> that holds just where the term has the wanted value, and so never where it is null."""
    if not isinstance(term, Call) or operands.entry(term).name in ("CAST", "IF"):
        return _value_is(operands, term, wanted)
    function = operands.entry(term).name
    match function, term.arguments:
        case "NOT", (inner,):
            return pdi_condition(operands, inner, not wanted)
        case "AND" | "OR", _:
            # By De Morgan's laws, an AND is false where any of its parts is, and an OR where all are.
            operator = "AND" if (function == "AND") == wanted else "OR"
            parts = [pdi_condition(operands, part, wanted) for part in members(function, term)]
            return _combined(operands, operator, parts)
        case "COALESCE", (inner, Constant(fallback, "boolean")):
            if (fallback == "true") == wanted:
                return _negated(pdi_condition(operands, inner, not wanted))
            return pdi_condition(operands, inner, wanted)
    return _test_is(operands, term, wanted)


def _test_is(operands: OperandSource, term: Call, wanted: bool) -> Settings:
    """The condition for a call that is no logical operator."""
    function = operands.entry(term).name
    match function, term.arguments:
        case "IN", (value, *items):
            return pdi_condition(operands, any_of(call("=", value, item) for item in items), wanted)
        case "LIKE", (value, Constant(str() as pattern, _)):
            return pdi_condition(operands, call("MATCHES", value, text(like_pattern(pattern))), wanted)
        case "<>" | "=", (value, Constant("", "string")) | (Constant("", "string"), value):
            if (function == "<>") == wanted:
                # In PDI, text that is not null is not empty either.
                return pdi_condition(operands, call("IS NULL", value), wanted=False)
        case "IS NULL", _:
            return _negated_unless(wanted, _comparison(operands, term))
        case "IS NOT DISTINCT FROM", arguments:
            return _negated_unless(wanted, _comparison(operands, call("=", *arguments)))
    if function in CHOOSING_FUNCTIONS:
        return pdi_condition(operands, call("=", term, TRUE), wanted)
    if expanded := operands.expanded(term):
        return pdi_condition(operands, expanded, wanted)
    return _guarded_comparison(operands, term, wanted)


def _value_is(operands: OperandSource, term: Term, wanted: bool) -> Settings:
    """The condition for a boolean that is a value, such as a column or a constant."""
    constant = constant_in(term)
    if not constant:
        return pdi_condition(operands, call("=", term, TRUE), wanted)
    always: Settings = {"negated": False, "leftvalue": operands.pipe.any_column, "function": "TRUE"}
    return _negated_unless(constant == (TRUE if wanted else FALSE), always)


def _guarded_comparison(operands: OperandSource, term: Call, wanted: bool) -> Settings:
    constants = [constant_in(argument) for argument in term.arguments]
    if any(constant and constant.text is None for constant in constants):
        return pdi_condition(operands, FALSE)
    comparison = _negated_unless(wanted, _comparison(operands, term))
    # With a null on its left and a constant on its right, only <> holds.
    if wanted and operands.entry(term).name != "<>" and constants[-1]:
        return comparison
    guards = []
    for argument in term.arguments:
        if not constant_in(argument):
            guards.append(_negated(_comparison(operands, call("IS NULL", argument))))
    return _combined(operands, "AND", [*guards, comparison])


def _comparison(operands: OperandSource, term: Call) -> Settings:
    """A leaf of the tree: a function of PDI's, of one or two operands."""
    canvas = operands.canvas
    function = canvas.required_function_name(operands.entry(term), operands.families(term))
    if len(term.arguments) == 1:
        return {"negated": False, "leftvalue": operands.column(term.arguments[0]), "function": function}

    left, right = term.arguments
    # PDI brings the right side to the type of the left.
    if operands.type_of(left) == "integer" and operands.type_of(right).startswith("decimal"):
        left = cast(left, "decimal(38,0)")
    if operands.type_of(left) == "double" and _is_zero(right):
        # To PDI -0.0 is less than 0.0. Adding a zero makes the two one value.
        left = call("+", left, right)
    comparison: Settings = {"negated": False, "leftvalue": operands.column(left), "function": function}
    if function == "REGEXP" and (pattern := constant_in(right)) and pattern.text:
        right = text(escaped_variables(to_java(pattern.text)))
    value = canvas.algebra.typed(right) if constant_in(right) else None
    if value is None or value.constant is None:
        comparison["rightvalue"] = operands.column(right)
    else:
        comparison["value"] = _constant_operand(canvas, value)
    return comparison


def _is_zero(term: Term) -> bool:
    constant = constant_in(term)
    return bool(constant and re.fullmatch("[0.]+(e0)?", constant.text or ""))


def _constant_operand(canvas: Canvas, value: Typed) -> Settings:
    if not value.constant:
        raise InputError("PDI treats the constant '' as null.")
    literally(value.constant)
    field = canvas.field("constant", value.data_type)
    mask = field["format"]
    written = constant_text(value)
    if value.family == "date":
        # Kettle reads this form whatever the mask, and Hop goes by the mask.
        mask = USUAL_TIME
        written = value.constant.replace("-", "/") + " 00:00:00.000"
    return {
        "name": "constant",
        "type": field["type"],
        "text": written,
        "length": -1,
        "precision": field["precision"],
        "isnull": False,
        "mask": mask,
    }


def _negated(condition: Settings) -> Settings:
    return {**condition, "negated": not condition["negated"]}


def _negated_unless(is_kept: bool, condition: Settings) -> Settings:
    return condition if is_kept else _negated(condition)


def _combined(operands: OperandSource, operator: str, parts: Sequence[Settings]) -> Settings:
    """The parts joined by AND or OR. In PDI, each part but the first carries the operator before it."""
    if len(parts) == 1:
        return parts[0]
    operator_name = operands.canvas.function_name(operands.entry(call(operator)), ["boolean", "boolean"])
    later_parts: list[Settings] = [{"operator": operator_name, **part} for part in parts[1:]]
    return {"negated": False, "conditions": {"condition": [parts[0], *later_parts]}}
