"""The steps that work on text. What they leave empty is null, as it is to PDI."""

import re

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Name, Term
from flowkb.relational.expressions.terms import call, formula, term, text
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.relation import Key
from flowkb.translators.java_patterns import from_java, replacement_from_java
from flowkb.translators.patterns import ANY_CHARACTER, matches_nothing, pattern_for
from flowkb.translators.pdi.elements import PdiElement
from flowkb.translators.pdi.importer.conversions import converted
from flowkb.translators.pdi.importer.step import FaultyStepError, PdiStep, mask_of
from flowkb.translators.pdi.importer.streams import PdiStream

#: The settings of String operations, in the order in which PDI applies them.
_OPERATIONS = (
    "trim_type",
    "lower_upper",
    "padding_type",
    "init_cap",
    "mask_xml",
    "digits",
    "remove_special_characters",
)
#: In Java.
_LONGEST_TEXT = 2**31 - 1
#: A pattern that is one character or one class of them, and then * or ?.
_OPTIONAL_CHARACTER = re.compile(r"(\\\w|\\\W|\[(?:[^\]\\]|\\.)+\]|[^\\()\[\]|^$])([*?])")
#: The patterns and replacements, in turn, that make a field's text a replacement of xLM's.
#: For Hop they escape each backslash, and write a group as `\1`.
_HOP_RESPELLINGS = ((r"(\\)|\$([0-9])", r"\\\1\2"),)
#: For Kettle they unescape digits, write a group as `\1`, and unescape all else but backslashes.
_KETTLE_RESPELLINGS = (
    (r"(\\[^0-9])|\\([0-9])", r"\1\2"),
    (r"\\([^0-9])|\$([0-9])", r"\\\1\2"),
    (r"(\\[\\0-9])|\\([^0-9])", r"\1\2"),
)


def string_operations(step: PdiStep) -> PdiStream:
    stream = step.stream()
    values: dict[str, Term] = {}
    masks = {}
    for element in step.all("fields/field"):
        field = step.field(stream, element.text("in_stream_name"))
        value: Term = Name(field)
        for setting in _OPERATIONS:
            if setting == "padding_type":
                value = _padded(step, stream, element, value)
            else:
                value = _applied(step, stream, setting, element.text(setting), value)
        target = element.text("out_stream_name")
        values[stream.new_name(target, *values) if target else field] = value
        if not target and step.count(element, "pad_len"):
            # The field's old length must not cut the padding off again in a file.
            masks[field] = stream.mask(field)._replace(length=-1)
    return stream.extended(values, masks)


def _padded(step: PdiStep, stream: PdiStream, element: PdiElement, value: Term) -> Term:
    length = step.count(element, "pad_len")
    if length is None or not element.text("pad_char"):
        return value
    filler = step.variables.resolved(element.text("pad_char"))
    if len(filler.encode("utf-16-le")) != 2:
        raise InputError("it pads with several characters, or with an emoji.")
    return _applied(step, stream, "padding_type", element.text("padding_type"), value, term(length), text(filler))


def _applied(step: PdiStep, stream: PdiStream, setting: str, choice: str, value: Term, *more: Term) -> Term:
    """The value after one operation, which the dictionary knows by a name such as `trim_type:both`."""
    if choice.strip().lower() in ("", "none", "no", "n"):
        return value
    result = step.call(f"{setting}:{choice.strip()}", [value, *more], stream.rows, categories=("function", "mathop"))
    if result is None:
        raise InputError(f"the dictionary has no {setting} {choice}.")
    if isinstance(result, Call) and result.function.endswith("REPLACE"):
        return _null_if_empty(result)
    return result


def string_cut(step: PdiStep) -> PdiStream:
    stream = step.stream()
    values: dict[str, Term] = {}
    for element in step.all("fields/field"):
        field = step.field(stream, element.text("in_stream_name"))
        if stream.type_of(field) not in ("string", UNKNOWN):
            raise FaultyStepError(f"it cuts {field!r}, which is not text.")
        start = int(step.numeral(element, "cut_from", "0"))
        end = int(step.numeral(element, "cut_to", "0"))
        target = step.variables.resolved(element.text("out_stream_name"))
        values[stream.new_name(target, *values) if target else field] = _cut(field, start, end)
    return stream.extended(values)


def _cut(field: str, start: int, end: int) -> Term:
    """The text between two places, which count from 0. From 0 to -n is the last n, and from 0 to 0 is all of it."""
    if start == end == 0:
        return Name(field)
    if start == 0 and -_LONGEST_TEXT < end < 0:
        return formula("UTF16_SUBSTRING($1, GREATEST(UTF16_LENGTH($1) - $2, 0) + 1, $2)", field, -end)
    if not (0 <= start < _LONGEST_TEXT and 0 <= end < _LONGEST_TEXT):
        raise InputError(f"it cuts from {start} to {end}.")
    return _null_if_empty(call("UTF16_SUBSTRING", field, start + 1, max(end - start, 0)))


def field_splitter(step: PdiStep) -> PdiStream:
    """The stream with a field cut into several, which stand where it did."""
    stream = step.stream()
    delimiter = step.resolved("delimiter")
    split_field = step.field(stream, step.text("splitfield"))
    pieces = step.all("fields/field")
    if step.text("enclosure") or any(piece.text("id") for piece in pieces) or not delimiter:
        raise InputError("it finds pieces by ids or between quotes, or has no delimiter.")

    values: dict[str, Term] = {}
    masks = {}
    for field in stream.fields:
        if field != split_field or step.flag("keep_split_field"):
            values[field] = Name(field)
        if field != split_field:
            continue
        for number, piece in enumerate(pieces, 1):
            name = piece.text("name")
            takes_over_name = name == split_field and name not in values
            if not takes_over_name:
                name = stream.new_name(name, *values)
            cell = _null_if_empty(call("SPLIT_PART", split_field, text(delimiter), number))
            values[name] = read_cell(step, stream, piece, cell)
            masks[name] = mask_of(piece)
    return stream.selected(values, masks)


def read_cell(step: PdiStep, stream: PdiStream, field: PdiElement, cell: Term) -> Term:
    """Text as the field that the element describes."""
    data_type = step.data_type(field)
    if data_type == "string" or field.text("nullif"):
        cell = trimmed(step, stream, field, cell)
    if field.text("nullif"):
        cell = call("NULLIF", cell, text(field.text("nullif")))
    if field.text("ifnull"):
        cell = call("COALESCE", cell, text(field.text("ifnull")))
    return converted(cell, "string", data_type, mask_of(field))


def trimmed(step: PdiStep, stream: PdiStream, field: PdiElement, value: Term) -> Term:
    """Text without the spaces that the element's trim type takes off."""
    return _applied(step, stream, "trim_type", field.text("trim_type|trimtype"), value)


def split_field_to_rows(step: PdiStep) -> PdiStream:
    """A row for each piece of a field. Null gives one row, with null."""
    algebra = step.algebra
    stream = step.stream()
    field = step.field(stream, step.text("splitfield"))
    delimiter = step.resolved("delimiter")
    if not delimiter:
        raise FaultyStepError("it has no delimiter.")
    separator = from_java(delimiter) if step.flag("delimiter_is_regex") else pattern_for(delimiter)
    piece = algebra.hidden("piece")
    number = algebra.hidden("number")
    rows = algebra.tokenize(stream.rows, formula("COALESCE($1, '')", field), separator, piece, number)
    stream = stream.renumbered(rows, [Key(stream.place), Key(number)], stream.sorted_by)
    values = {stream.new_name(step.text("newfield")): _null_if_empty(Name(piece))}
    if step.flag("rownum"):
        counter = number if step.flag("resetrownumber") else stream.place
        values[stream.new_name(step.text("rownum_field"), *values)] = Name(counter)
    return stream.extended(values)


def replace_string(step: PdiStep) -> PdiStream:
    stream = step.stream()
    values: dict[str, Term] = {}
    for element in step.all("fields/field"):
        field = step.field(stream, element.text("in_stream_name"))
        target = step.variables.resolved(element.text("out_stream_name"))
        # An earlier line of the step may have changed the field.
        replaced = _replaced(step, stream, element, values.get(field, Name(field)))
        values[stream.new_name(target, *values) if target else field] = replaced
    return stream.extended({name: _null_if_empty(value) for name, value in values.items()})


def _replaced(step: PdiStep, stream: PdiStream, element: PdiElement, value: Term) -> Term:
    search = step.variables.resolved(element.text("replace_string"))
    replacing_field = element.text("replace_field_by_string")
    if not search and replacing_field:
        raise InputError("it searches for empty text.")
    pattern = from_java(search) if element.flag("use_regex") else pattern_for(search)
    if element.flag("whole_word"):
        pattern = rf"\b{pattern}\b"
    flags = "" if element.flag("case_sensitive") else "(?i)"
    if flags and not element.flag("use_regex"):
        # Java disregards the case of ASCII's letters only.
        pattern = re.sub(r"[^\x00-\x7f]+", r"(?-i:\g<0>)", pattern)

    if element.flag("set_empty_string"):
        java_replacement = ""
    elif replacing_field:
        return _replaced_by_field(step, value, flags + pattern, step.field(stream, replacing_field))
    else:
        java_replacement = step.variables.resolved(element.text("replace_by_string"))
    if step.transformation.is_hop_pipeline:
        # To Hop a backslash in a replacement is plain text. To Kettle it is an escape, as it is to Java.
        java_replacement = java_replacement.replace("\\", "\\\\")
    replacement = replacement_from_java(java_replacement)

    if not search:
        return _inserted_everywhere(value, "", replacement) if replacement else value
    if replacement and matches_nothing(pattern) and not pattern.startswith("^"):
        return _replaced_with_empty_matches(value, flags, pattern, replacement)
    if pattern == pattern_for(search) and not flags and "\\" not in replacement:
        return call("REPLACE", value, text(search), text(replacement))
    return call("REGEXP_REPLACE", value, text(flags + pattern), text(replacement))


def _replaced_by_field(step: PdiStep, value: Term, pattern: str, field: str) -> Term:
    """The value with each match replaced by the field's text, in which `$1` is a group as it is in a constant."""
    replacement: Term = Name(field)
    for old, new in _HOP_RESPELLINGS if step.transformation.is_hop_pipeline else _KETTLE_RESPELLINGS:
        replacement = call("REGEXP_REPLACE", replacement, text(old), text(new))
    if_null = formula("IF(MATCHES($1, $2), NULL, $1)", value, text(pattern))
    return call("IF", call("IS NULL", field), if_null, call("REGEXP_REPLACE", value, text(pattern), replacement))


def _replaced_with_empty_matches(value: Term, flags: str, pattern: str, replacement: str) -> Term:
    """A replacement by a pattern that can match empty text, such as `x*`.

    Java also replaces the empty match just after a full one, and DuckDB does not. What this gives has no empty match.
    """
    optional = _OPTIONAL_CHARACTER.fullmatch(pattern)
    if not optional or "\\" in replacement:
        raise InputError(f"engines differ on {pattern}, which can match empty text.")
    character, quantifier = optional.groups()
    full_match = f"{character}+" if quantifier == "*" else character
    return _inserted_everywhere(value, f"{flags}{full_match}|", replacement)


def _inserted_everywhere(value: Term, first_alternative: str, replacement: str) -> Term:
    """The value with the replacement before each character and at the end, and for what the alternative matches."""
    pattern = f"{first_alternative}({ANY_CHARACTER})"
    return call("||", call("REGEXP_REPLACE", value, text(pattern), text(rf"{replacement}\1")), text(replacement))


def _null_if_empty(value: Term) -> Term:
    return formula("NULLIF($1, '')", value)
