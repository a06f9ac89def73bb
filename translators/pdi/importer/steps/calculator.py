"""The Calculator step: a list of calculations, each one function of up to three fields."""

import re
from typing import NamedTuple

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.expressions.data_types import NUMBERS, TIMES, family_of
from flowkb.relational.expressions.simplifier import constant_in
from flowkb.relational.expressions.terms import any_of, call, formula
from flowkb.relational.nulls import term_may_be_null
from flowkb.relational.operators.projections import Filter, Project
from flowkb.relational.relation import Relation
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.conversions import converted
from flowkb.translators.pdi.importer.step import PdiStep, constant_term, mask_of
from flowkb.translators.pdi.importer.streams import PdiStream
from flowkb.translators.pdi.masks import Mask
from flowkb.translators.pdi.vocabulary import ENGINE

#: What each division makes of the Number $1 if the divisor is zero: an infinity or NaN, and null for a null.
_BY_ZERO = {
    "DIVIDE": "$1 * CAST('INF' AS double)",
    "PERCENT_1": "$1 * CAST('INF' AS double)",
    "REMAINDER": "$1 * CAST('NaN' AS double)",
}
_ADDITIONS_TO_DATES = ("ADD_MONTHS", "ADD_DAYS", "ADD_HOURS", "ADD_MINUTES", "ADD_SECONDS")


class _MaskedValue(NamedTuple):
    term: Term
    mask: Mask


def calculator(step: PdiStep) -> PdiStream:
    """The stream with a field for each calculation. One that is removed is written into the later ones that use it."""
    stream = step.stream()
    earlier: dict[str, _MaskedValue] = {}
    values: dict[str, Term] = {}
    masks = {}
    for calculation in step.all("calculation"):
        field = calculation.text("field_name")
        if not field:
            continue
        mask = mask_of(calculation)
        if calculation.text("calc_type") == "CONSTANT":
            value = constant_term(calculation.text("field_a"), step.data_type(calculation, "value_type"), mask)
        else:
            value = _calculated(step, stream, calculation, _operands(step, stream, calculation, earlier))
        earlier[field.casefold()] = _MaskedValue(value, mask)
        if not calculation.flag("remove"):
            name = stream.new_name(field, *values)
            values[name] = value
            masks[name] = mask
    return stream.extended(values, masks)


def _operands(
    step: PdiStep, stream: PdiStream, calculation: PdiElement, earlier: dict[str, _MaskedValue]
) -> list[_MaskedValue]:
    operands = []
    for setting in ("field_a", "field_b", "field_c"):
        name = calculation.text(setting)
        if name.casefold() in earlier and not stream.find(name):
            operands.append(earlier[name.casefold()])
        elif name:
            field = step.typed_field(stream, name)
            operands.append(_MaskedValue(Name(field), stream.mask(field)))
    return operands


def _calculated(step: PdiStep, stream: PdiStream, calculation: PdiElement, operands: list[_MaskedValue]) -> Term:
    function = calculation.text("calc_type").strip()
    is_arithmetic = _is_arithmetic(step, function)
    if function.upper() == "REMAINDER":
        arguments = _in_result_type(step, stream, calculation, operands)
    else:
        arguments = _arguments(step, stream, operands, is_arithmetic)
    value = _call(step, stream, function, arguments)
    value = _with_edge_cases(step, stream, calculation, arguments, value)

    value_type = step.algebra.type_of(value, stream.rows)
    usual_type = "double" if is_arithmetic and value_type == "integer" and function != "NVL" else value_type
    wanted = step.data_type(calculation, "value_type", default=usual_type)
    if value_type in TIMES and calculation.text("value_type") == "Date":
        return value
    if value_type == "integer" and wanted.startswith("decimal"):
        wanted = "decimal(38,0)"
    reads_text = value_type == "string" and family_of(wanted) in (*NUMBERS, *TIMES)
    mask = Mask()
    if reads_text or wanted == "string":
        mask = mask_of(calculation).over(operands[0].mask)
    return converted(value, value_type, wanted, mask)


def _with_edge_cases(
    step: PdiStep, stream: PdiStream, calculation: PdiElement, arguments: list[Term], value: Term
) -> Term:
    """The value, with what Java gives where a flow's function gives null. Where Java fails, a check fails the run."""
    function = calculation.text("calc_type").strip().upper()
    name = calculation.text("field_name")
    family = step.algebra.family_of(arguments[0], stream.rows)
    if function == "SQUARE_ROOT" and family == "decimal":
        negative = stream.filtered(call("<", arguments[0], 0))
        step.fail_on(negative.rows, stream.fields, f"the calculation {name} takes the root of a negative BigNumber.")
    if function in _ADDITIONS_TO_DATES:
        _fail_on_null(step, stream, arguments[:2], f"the calculation {name} adds to a date, and a field of it is null.")
    if function not in _BY_ZERO or _is_never_zero(arguments[1], stream.rows):
        return value
    if family == "double":
        return call("IF", call("=", arguments[1], 0), formula(_BY_ZERO[function], arguments[0]), value)
    failing = stream.filtered(formula("$2 = 0 AND NOT $1 IS NULL", *arguments[:2]))
    step.fail_on(failing.rows, stream.fields, f"the calculation {name} divides by zero.")
    return value


def _fail_on_null(step: PdiStep, stream: PdiStream, arguments: list[Term], cause: str) -> None:
    tests = [call("IS NULL", argument) for argument in arguments if term_may_be_null(stream.rows, argument)]
    if tests:
        step.fail_on(stream.filtered(any_of(tests)).rows, stream.fields, cause)


def _is_never_zero(divisor: Term, rows: Relation) -> bool:
    """Whether the divisor is a constant other than zero, or a field to which an earlier step gave one."""
    while isinstance(divisor, Name) and isinstance(rows, Project | Filter):
        divisor = rows.value_of(divisor.name)
        rows = rows.inputs[0]
    constant = constant_in(divisor)
    return bool(constant and re.match("-?[0.]*[1-9]", constant.text or ""))


def _is_arithmetic(step: PdiStep, function: str) -> bool:
    """Whether PDI works the function out in the type of its first operand."""
    dictionary = step.algebra.dictionary
    entries = [dictionary.entries[mapping.entry] for mapping in dictionary.native(function, ENGINE)]
    return any(entry.category == "mathop" or entry.name in ("COALESCE", "SQRT") for entry in entries)


def _arguments(step: PdiStep, stream: PdiStream, operands: list[_MaskedValue], is_arithmetic: bool) -> list[Term]:
    """The operands, converted as PDI converts them."""
    arguments = [operand.term for operand in operands]
    types = [step.algebra.type_of(argument, stream.rows) for argument in arguments]
    match types:
        case ["integer" | "string" as first_type, *_] if is_arithmetic:
            for place, operand in enumerate(operands):
                arguments[place] = converted(operand.term, types[place], first_type, operand.mask)
        case [first_type, "double", *_] if first_type in TIMES:
            arguments[1] = converted(arguments[1], "double", "integer", Mask())
    return arguments


def _in_result_type(
    step: PdiStep, stream: PdiStream, calculation: PdiElement, operands: list[_MaskedValue]
) -> list[Term]:
    """The operands in the data type of the calculation's result, in which PDI takes a remainder."""
    wanted = step.data_type(calculation, "value_type", default="double")
    arguments = []
    for operand in operands:
        arguments.append(converted(operand.term, step.algebra.type_of(operand.term, stream.rows), wanted, operand.mask))
    return arguments


def _call(step: PdiStep, stream: PdiStream, function: str, arguments: list[Term]) -> Term:
    """The function of as many of the arguments as it takes. A step may name more fields than that."""
    for count in range(len(arguments), 0, -1):
        if value := step.call(function, arguments[:count], stream.rows, categories=("mathop", "function")):
            return value
    raise InputError(f"the dictionary has no calculation {function} of {len(arguments)} fields.")
