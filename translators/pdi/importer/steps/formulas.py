"""The Formula step, which adds or replaces a field for each formula. `formula_terms.py` says what a formula means."""

from collections.abc import Mapping

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Term
from flowkb.relational.expressions.data_types import NUMBERS, family_of
from flowkb.relational.expressions.terms import any_of, call, cast, formula
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.conversions import converted
from flowkb.translators.pdi.importer.formula_syntax import parse_formula
from flowkb.translators.pdi.importer.formula_terms import FormulaReader
from flowkb.translators.pdi.importer.step import FaultyStepError, PdiStep, mask_of
from flowkb.translators.pdi.importer.streams import PdiStream
from flowkb.translators.pdi.masks import Mask

#: Hop writes a data type as its number.
_NUMBERED_TYPES = {"1": "double", "2": "string", "4": "boolean", "5": "integer", "6": "decimal"}


def formula_step(step: PdiStep) -> PdiStream:
    """The stream with a field added or replaced for each formula. A formula sees the results of those before it."""
    stream = step.stream()
    elements = step.all("formula") + step.all("formulas/formula")
    # In Hop, the name of a formula that replaces a field stands for that field.
    aliases = {}
    for element in elements:
        if element.text("replace_field") and step.transformation.is_hop_pipeline:
            aliases[element.text("field_name")] = element.text("replace_field")

    # Empty text becomes null only at the end, since the later formulas tell the two apart.
    texts = {}
    for element in elements:
        stream, name = _with_result(step, stream, element, aliases)
        if stream.type_of(name) == "string":
            texts[name] = formula("NULLIF($1, '')", name)
    return stream.extended(texts)


def _with_result(
    step: PdiStep, stream: PdiStream, element: PdiElement, aliases: Mapping[str, str]
) -> tuple[PdiStream, str]:
    """The stream with one formula's result, and the field that has it."""
    if not element.text("field_name"):
        raise FaultyStepError("one of its formulas has no name.")
    written = element.text("formula_string|formula")
    tree = parse_formula(step.variables.resolved(written) if step.transformation.is_hop_pipeline else written)
    family = _result_family(step, element)

    name = stream.new_name(element.text("field_name"))
    mask = mask_of(element)
    if element.text("replace_field"):
        name = step.typed_field(stream, element.text("replace_field"))
        mask = stream.mask(name)._replace(length=mask.length)
        if family_of(stream.type_of(name)) != family:
            raise InputError(f"a formula replaces {name!r} by a value of another data type.")

    reader = FormulaReader(step, stream, aliases, element.flag("set_na"))
    value = reader.result(tree, family)
    if family in NUMBERS:
        value = _as_number(step, value, reader.type_of(value), family)
    _add_checks(step, reader, element.text("field_name"))
    return reader.stream.extended({name: value}, {name: mask}), name


def _result_family(step: PdiStep, element: PdiElement) -> str:
    written = element.text("value_type").strip()
    if written.isdecimal():
        family = _NUMBERED_TYPES.get(written, "")
    else:
        family = family_of(step.data_type(element, "value_type"))
    if family not in _NUMBERED_TYPES.values():
        raise InputError(f"the formula {element.text('field_name')!r} is not declared as a number, text or a boolean.")
    return family


def _as_number(step: PdiStep, value: Term, data_type: str, family: str) -> Term:
    """A number in the result's family. For an Integer, Kettle cuts the fraction off, and Hop rounds."""
    if data_type == "double" and family == "decimal":
        raise InputError("a formula gives a BigNumber whose places are not known.")
    if data_type == "double" and family == "integer" and not step.transformation.is_hop_pipeline:
        return cast(call("TRUNC", value), "integer")
    return converted(value, data_type, "decimal(38,0)" if family == "decimal" else family, Mask())


def _add_checks(step: PdiStep, reader: FormulaReader, name: str) -> None:
    """Have a run fail on the rows for which the formula has no value."""
    conditions: dict[str, list[Term]] = {}
    for fault in reader.faults:
        conditions.setdefault(fault.cause, []).append(fault.condition)
    for cause, alternatives in conditions.items():
        failing = reader.stream.filtered(any_of(alternatives))
        step.fail_on(failing.rows, failing.fields, f"the formula {name} {cause}.")
