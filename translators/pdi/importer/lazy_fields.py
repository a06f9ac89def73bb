"""Fields that a CSV file input reads with "Lazy conversion", which PDI keeps as their text until a value is needed.

Each step sees the usual value. But if a Text file output has the format that the field was read with, it copies the
text: `1/2/2024` stays as it is under `dd/MM/yyyy`, and `yes` does not become `Y`. So the flow keeps the text of such a
field in a hidden column, which the field's mask names.
"""

from dataclasses import replace

from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.expressions.data_types import TIMES, family_of
from flowkb.relational.expressions.terms import call, formula
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.conversions import converted
from flowkb.translators.pdi.importer.step import LazyField, PdiStep, mask_of
from flowkb.translators.pdi.importer.streams import PdiStream
from flowkb.translators.pdi.masks import Mask


def may_be_copied(step: PdiStep, field: PdiElement) -> bool:
    """Whether an output may copy the text of one of the input's fields. An Integer is always written anew.

    An output that keeps a mask with an exponent is engine-specific, so it needs no text.
    """
    if not step.flag("lazy_conversion"):
        return False
    step_types = [other.text("type") for other in step.transformation.root.all("step|transform")]
    if "TextFileOutput" not in step_types:
        return False
    family = family_of(step.data_type(field))
    mask = mask_of(field)
    if family in ("double", "decimal"):
        return bool(mask.format and mask.group) and "E" not in mask.format
    return family in (*TIMES, "boolean")


def with_source_text(step: PdiStep, stream: PdiStream, name: str, field: PdiElement) -> PdiStream:
    """The stream with a hidden copy of a field that is still text."""
    column = step.algebra.hidden("text")
    stream = stream.extended({column: Name(name)}, {name: stream.mask(name)._replace(source_text=column)})
    step.transformation.lazy_fields[column] = LazyField(stream, field)
    return stream


def copied_text(
    step: PdiStep, stream: PdiStream, field: str, element: PdiElement | None, mask: Mask
) -> tuple[PdiStream, Term | None]:
    """The text that an output copies for a field, if it does, and the stream that has it.

    `element` lists the field in the output, and `mask` is what it is written by.
    The text is null on a row where a step has changed the value.
    """
    column = stream.mask(field).source_text
    if not column:
        return stream, None
    source = step.transformation.lazy_fields[column]
    data_type = stream.type_of(field)
    if data_type != step.data_type(source.field) or not _has_same_format(source.field, element, mask, data_type):
        return stream, None
    value_of_text = converted(Name(column), "string", data_type, mask_of(source.field))
    if column not in stream.rows.columns:
        stream = _with_first_spelling(stream, field, source.stream, column, value_of_text)
    return stream, formula("IF($1 = $2, $3, NULL)", field, value_of_text, column)


def _has_same_format(read: PdiElement, written: PdiElement | None, mask: Mask, data_type: str) -> bool:
    # An output that lists the field replaces the input's trim type with its own.
    if _is_trimmed(written or read):
        return False
    if data_type == "boolean":
        return True
    if data_type in TIMES:
        return mask.format == mask_of(read).format
    has_no_size = mask.length < 0 and (written or read).number("precision") < 0
    return has_no_size and mask._replace(length=-1, source_text="") == mask_of(read)._replace(length=-1)


def _is_trimmed(field: PdiElement) -> bool:
    return field.text("trim_type", "none").strip().lower() != "none"


def _with_first_spelling(
    stream: PdiStream, field: str, source: PdiStream, column: str, value_of_text: Term
) -> PdiStream:
    """The stream with the text that the file first has for each value. A group, for one, keeps its first row's key."""
    algebra = stream.algebra
    value = algebra.hidden("value")
    first = algebra.hidden("first")
    texts = algebra.extend(source.rows, {value: value_of_text})
    spellings = algebra.group(texts, [value], {first: call("MIN_BY", column, source.place)})
    joined = algebra.join("LeftOuterJoin", stream.rows, spellings, call("=", field, value))
    return replace(stream, rows=algebra.extend(joined, {column: Name(first)}), is_shuffled=True)
