"""Finding a table's fields by name (`rider`), by place (`$0`) and by range (`rider .. $3`)."""

import re
from collections.abc import Sequence
from dataclasses import replace

from flowkb.kb.errors import did_you_mean, listing, near_spellings
from flowkb.kb.expressions.model import Term
from flowkb.relational.expressions.terms import NULL, call, cast, formula, literal, text
from flowkb.relational.limits import MOST_COLUMNS, check_count
from flowkb.relational.relation import UNPRINTABLE
from flowkb.translators.patterns import pattern_for
from flowkb.translators.pig.fields import Bag, DelimitedLine, PigField, PigTable, PigTuple, Scalar
from flowkb.translators.pig.syntax import ParseNode, UndeclaredPigFieldError, UnknownConstructError, fault, printable

#: A field that a row with no schema does not have.
MISSING = Scalar(literal(None, "string"), is_untyped=True)


def matching(fields: Sequence[PigField], name: str) -> list[PigField]:
    """The fields that have just this name, or else those that have it after a prefix."""
    name = re.sub(r"\s", "", name)
    exact = [field for field in fields if field.name == name]
    return exact or [field for field in fields if field.name.endswith(f"::{name}")]


def field_of(table: PigTable, token: ParseNode) -> PigField:
    """The field that a name or a place stands for."""
    if token.type == "PLACE":
        return _field_at(table, int(token[1:]), token)
    found = matching(table.fields, token)
    if len({field.value for field in found}) > 1:
        candidates = [field.name for field in found]
        raise fault(token, f"{token} could be {listing(candidates, 'or')}. Say which.")
    if found:
        return found[0]
    if table.is_vague:
        raise UndeclaredPigFieldError(str(token), table.rows)
    names = [field.name for field in table.fields if field.name]
    hint = did_you_mean(near_spellings(token, names))
    if not hint and names:
        hint = f" The fields are {listing(names)}."
    raise fault(token, f"there is no field {str(token)!r} here.{hint}")


def fields_in_range(table: PigTable, first: ParseNode, last: ParseNode) -> list[PigField]:
    """The fields of a range. Each end is a `column` of the grammar, or None if the range is open there."""
    if table.is_vague:
        raise UndeclaredPigFieldError("*", table.rows)
    first_token = first.children[0] if first else None
    start = _place_of(table, first_token) if first else 0
    if last:
        last_token = last.children[0]
        end = _place_of(table, last_token)
        check_count(end - start, MOST_COLUMNS, "fields in one range")
        fields = [_field_at(table, place, last_token) for place in range(start, end + 1)]
    else:
        fields = _fields_from(table, start)
    if not fields:
        raise fault(first_token, "this range has no field.")
    return fields


def parts_of(value: PigTuple | Bag, around: PigTable) -> PigTable:
    """The table in which the parts of a tuple or a bag are looked for."""
    return value.members if isinstance(value, Bag) else replace(around, fields=value.fields, is_vague=False)


def _place_of(table: PigTable, token: ParseNode) -> int:
    if token.type == "PLACE":
        return int(token[1:])
    return table.fields.index(field_of(table, token))


def _fields_from(table: PigTable, start: int) -> list[PigField]:
    """All the fields from a place on."""
    skipped = [field.value for field in table.fields[:start]]
    lines = [value for value in skipped if isinstance(value, DelimitedLine)]
    if not lines:
        return list(table.fields[start:])
    if len(table.fields) > 1:
        raise UnknownConstructError(
            "..", "It takes a range of fields from a LOAD with no schema. Give the LOAD an AS clause."
        )
    (line,) = lines
    mark = printable(pattern_for(line.delimiter))
    rest = call("REGEXP_EXTRACT", line.term, text(f"^(?:[^{mark}]*{mark}){{{start}}}(.*)"), 1)
    return [PigField("", DelimitedLine(rest, line.delimiter))]


def _field_at(table: PigTable, place: int, token: ParseNode) -> PigField:
    """The field at a place, from 0. Each cell of a line has a place of its own."""
    if table.is_vague:
        raise UndeclaredPigFieldError(str(token), table.rows)
    for start, field in enumerate(table.fields[: place + 1]):
        if not isinstance(field.value, DelimitedLine):
            continue
        offset = place - start
        is_last = start + 1 == len(table.fields)
        if is_last or offset == 0:
            return PigField("", field.value.cell(offset))
        term = _text_at(table.fields[start:], formula(str(offset + 1)), token)
        return PigField("", Scalar(term, is_untyped=True))
    if place < len(table.fields):
        return table.fields[place]
    if table.is_open:
        return PigField("", MISSING)
    raise fault(token, f"there is no field {token} here: the last is ${len(table.fields) - 1}.")


def _text_at(fields: Sequence[PigField], place: Term, token: ParseNode) -> Term:
    """The text at a place, from 1, that depends on how many cells each line has."""
    if not fields:
        return NULL
    first = fields[0].value
    if isinstance(first, Scalar):
        later = _text_at(fields[1:], call("-", place, 1), token)
        return call("IF", call("=", place, 1), cast(first.term, "string"), later)
    if not isinstance(first, DelimitedLine) or UNPRINTABLE.match(first.delimiter):
        reason = f"Which field {token} is depends on a LOAD with no schema. Give the LOAD an AS clause."
        raise UnknownConstructError(token, reason)
    delimiter = text(first.delimiter)
    width = formula("COALESCE(LENGTH($1) - LENGTH(REPLACE($1, $2, '')), 0) + 1", first.term, delimiter)
    own = formula("NULLIF(SPLIT_PART($1, $2, $3), '')", first.term, delimiter, place)
    later = _text_at(fields[1:], call("-", place, width), token)
    return call("IF", call("<=", place, width), own, later)
