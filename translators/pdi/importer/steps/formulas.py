"""The Formula step, as far as its formulas are arithmetic on numbers.

Kettle works in exact decimals, gives null for a null, and cuts a result's fraction off for an Integer.
Hop works as a spreadsheet does: in doubles, with null as 0, and it rounds for an Integer.
"""

from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Constant, Name, Term
from flowkb.relational.expressions.data_types import NUMBERS, family_of, scale_of
from flowkb.relational.expressions.terms import call, cast, formula, literal
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.conversions import converted
from flowkb.translators.pdi.importer.formula_syntax import FormulaTree, parse_formula
from flowkb.translators.pdi.importer.step import FaultyStepError, PdiStep, mask_of
from flowkb.translators.pdi.importer.streams import PdiStream
from flowkb.translators.pdi.masks import Mask

_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "POWER"}
#: Hop writes a data type as its number.
_NUMBERED_TYPES = {"1": "double", "5": "integer", "6": "decimal"}
#: The double $1, or its neighbour of six places if rounding errors explain the gap. $2 is its magnitude.
_AS_IN_DECIMALS = "IF(ABS($1 - ROUND($1, 6)) <= $2 * 1e-15, ROUND($1, 6), $1)"
#: With more places than this, too few of a decimal's digits are left for its whole part.
_MOST_PLACES = 18


class _Number(NamedTuple):
    """A part of a formula."""

    value: Term
    #: What the value would be if no term cancelled another. Rounding errors are in proportion to this.
    magnitude: Term


def formula_step(step: PdiStep) -> PdiStream:
    """The stream with a field added or replaced for each formula. A formula sees the results of those before it."""
    stream = step.stream()
    elements = step.all("formula") + step.all("formulas/formula")
    # In Hop, the name of a formula that replaces a field stands for that field.
    aliases = {}
    for element in elements:
        if element.text("replace_field") and step.transformation.is_hop_pipeline:
            aliases[element.text("field_name")] = element.text("replace_field")
    for element in elements:
        stream = _with_result(step, stream, element, aliases)
    return stream


def _with_result(step: PdiStep, stream: PdiStream, element: PdiElement, aliases: Mapping[str, str]) -> PdiStream:
    if not element.text("field_name"):
        raise FaultyStepError("one of its formulas has no name.")
    written = element.text("formula_string|formula")
    tree = parse_formula(step.variables.resolved(written) if step.transformation.is_hop_pipeline else written)
    family = _NUMBERED_TYPES.get(element.text("value_type").strip())
    if not element.text("value_type").strip().isdecimal():
        family = family_of(step.data_type(element, "value_type"))
    if family not in NUMBERS:
        raise InputError(f"the result of the formula {element.text('field_name')!r} is not declared as a number.")

    name = stream.new_name(element.text("field_name"))
    mask = mask_of(element)
    if element.text("replace_field"):
        name = step.typed_field(stream, element.text("replace_field"))
        mask = stream.mask(name)._replace(length=mask.length)
        if family_of(stream.type_of(name)) != family:
            raise InputError(f"a formula replaces {name!r} by a number of another data type.")

    stream, value = _Arithmetic(step, stream, aliases, element.flag("set_na")).result(tree, family)
    return stream.extended({name: value}, {name: mask})


class _Arithmetic:
    """One formula over a stream."""

    def __init__(self, step: PdiStep, stream: PdiStream, aliases: Mapping[str, str], keeps_nulls: bool) -> None:
        self._step = step
        self._stream = stream
        self._aliases = aliases
        self._is_hop = step.transformation.is_hop_pipeline
        self._keeps_nulls = keeps_nulls or not self._is_hop

    def result(self, tree: FormulaTree, family: str) -> tuple[PdiStream, Term]:
        """The formula's value as a number of this family, and the stream with any column that the value needs."""
        stream = self._stream
        if tree.data == "field" and not self._keeps_nulls:
            raise InputError("a formula only copies a field, and releases of Hop differ on what a null then gives.")
        number = self._number(tree)
        value = number.value
        data_type = self._type_of(value)
        if family == "decimal" and data_type == "double":
            raise InputError("a formula gives a BigNumber whose places are not known.")
        if self._is_hop or data_type != "double":
            return stream, converted(value, data_type, "decimal(38,0)" if family == "decimal" else family, Mask())
        if tree.data not in ("field", "number"):
            # In doubles 19.99 * 100 is just below 1999, which would be cut to 1998.
            stream, (column,) = stream.with_columns_for([value])
            value = formula(_AS_IN_DECIMALS, column, number.magnitude)
        if family == "integer":
            value = cast(call("TRUNC", value), "integer")
        return stream, value

    def _number(self, tree: FormulaTree) -> _Number:
        match tree.data, tree.children:
            case "number", [digits]:
                return self._numeral(str(digits))
            case "field", [bracketed]:
                value = self._field(bracketed[1:-1])
                return _Number(value, call("ABS", self._as_double(value)))
            case "negate", [operand]:
                number = self._number(operand)
                return number._replace(value=call("NEGATE", number.value))
            case "percent", [operand]:
                return self._combined("/", self._number(operand), self._numeral("100"))
        left, right = map(self._number, tree.children)
        return self._combined(_OPERATORS[tree.data], left, right)

    def _combined(self, operator: str, left: _Number, right: _Number) -> _Number:
        value: Term = call(operator, left.value, right.value)
        if scale_of(self._type_of(value)) > _MOST_PLACES:
            value = call(operator, cast(left.value, "double"), right.value)
        if operator == "POWER":
            return _Number(value, call("ABS", value))
        if operator == "/":
            return _Number(value, call("/", left.magnitude, call("ABS", right.value)))
        return _Number(value, call(operator.replace("-", "+"), left.magnitude, right.magnitude))

    def _numeral(self, written: str) -> _Number:
        digits = format(Decimal(written), "f")
        double = literal(digits, "double")
        if self._is_hop or len(digits) > _MOST_PLACES:
            return _Number(double, double)
        return _Number(Constant(digits, "decimal" if "." in digits else "integer"), double)

    def _field(self, written: str) -> Term:
        stream = self._stream
        field = self._step.typed_field(stream, self._aliases.get(written, written))
        family = family_of(stream.type_of(field))
        # Hop hands a BigNumber over as its text, which a mask may have rounded.
        is_masked = self._is_hop and family == "decimal" and stream.mask(field).format
        if family not in (*NUMBERS, UNKNOWN) or is_masked:
            raise InputError(f"a formula calculates with {field!r}, which is not a plain number.")
        value: Term = Name(field)
        if self._is_hop or family == UNKNOWN:
            value = self._as_double(value)
        return value if self._keeps_nulls else call("COALESCE", value, literal("0", "double"))

    def _as_double(self, value: Term) -> Term:
        return self._step.algebra.as_type(value, "double", self._stream.rows)

    def _type_of(self, value: Term) -> str:
        return self._step.algebra.type_of(value, self._stream.rows)
