"""The steps that bring streams together. In each, null equals null."""

import re
from dataclasses import replace
from typing import Literal

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.expressions.data_types import NUMBERS, TIMES, family_of
from flowkb.relational.expressions.terms import call, same
from flowkb.relational.join_order import joined
from flowkb.relational.relation import Key, Relation
from flowkb.translators.pdi.importer.conversions import converted
from flowkb.translators.pdi.importer.step import FaultyStepError, PdiStep, constant_term
from flowkb.translators.pdi.importer.steps.conditions import condition_of
from flowkb.translators.pdi.importer.streams import PdiStream, merged
from flowkb.translators.pdi.masks import Mask
from flowkb.translators.pdi.vocabulary import JOIN_TYPES

_FRACTION = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_PLAIN_DEFAULTS = {"integer": "[+-]?[0-9]+", "double": _FRACTION, "decimal": _FRACTION}


def append(step: PdiStep) -> PdiStream:
    return replace(merged([step.take("head_name"), step.take("tail_name")]), is_sorted=True)


def merge_join(step: PdiStep) -> PdiStream:
    """The join that PDI gives if both sides are sorted by the keys, as it needs them to be."""
    left = step.take("step1|transform1")
    right = step.take("step2|transform2")
    left_keys = [step.field(left, key.tag.text) for key in step.all("keys_1/key")]
    right_keys = [step.field(right, key.tag.text) for key in step.all("keys_2/key")]
    join_type = step.text("join_type", "INNER").strip().upper()
    if join_type not in JOIN_TYPES or len(left_keys) != len(right_keys):
        raise FaultyStepError(f"its join type is {join_type}, on {len(left_keys)} and {len(right_keys)} keys.")

    right, right_names = _renamed_apart(right, left)
    conditions = []
    either_keys = []
    for left_key, right_key in zip(left_keys, right_keys, strict=True):
        # The left field decides whether letter case counts.
        left_value = left.compared(left_key)
        right_value: Term = Name(right_names[right_key])
        if left_key in left.case_insensitive:
            right_value = call("LOWER", right_value)
        conditions.append(same(left_value, right_value))
        either_keys.append(call("COALESCE", left_value, right_value))
    rows = step.algebra.join(JOIN_TYPES[join_type], left.rows, right.rows, *conditions)

    stream, key_columns = _joined_stream(left, right, rows).with_columns_for(either_keys)
    order = [Key(column, nulls_first=True) for column in key_columns] + [Key(left.place), Key(right.place)]
    sorted_by = left_keys if join_type in ("INNER", "LEFT OUTER") else []
    return stream.renumbered(stream.rows, order, sorted_by)


def join_rows(step: PdiStep) -> PdiStream:
    """The cross join of all inputs, with the main one first, under the step's condition."""
    algebra = step.algebra
    inputs = [step.take("main")] if step.text("main") in step.inputs else []
    inputs += step.inputs.values()
    if not inputs:
        raise FaultyStepError("no hop brings it any rows.")

    # The condition is read against the whole product. The sides are then joined anew, in an order that suits it.
    product = inputs[0]
    sides = [product]
    for stream in inputs[1:]:
        side, _ = _renamed_apart(stream, product)
        product = _joined_stream(product, side, algebra.join("CrossJoin", product.rows, side.rows))
        sides.append(side)
    rows = joined(algebra, [side.rows for side in sides], [condition_of(step, product)])
    return product.renumbered(algebra.keep(rows, product.rows.columns), [Key(side.place) for side in sides])


def stream_lookup(step: PdiStep) -> PdiStream:
    """The stream with values from a lookup table. Of several rows there with one key, the last counts."""
    algebra = step.algebra
    table = step.take("from")
    stream = step.stream()
    keys = step.all("lookup/key")
    wanted = step.all("lookup/value")
    stream_keys = [step.field(stream, key.text("name")) for key in keys]

    # The table's fields get hidden names, which none of the stream's can have.
    hidden_names = {}
    for written in [key.text("field") for key in keys] + [value.text("name") for value in wanted]:
        field = step.field(table, written)
        hidden_names[field] = algebra.hidden("found")
    table_keys = [hidden_names[step.field(table, key.text("field"))] for key in keys]
    lookup, match_count = one_row_for_each_key(table, hidden_names, table_keys, "MAX_BY")
    conditions = []
    for stream_key, table_key in zip(stream_keys, table_keys, strict=True):
        conditions.append(same(_lookup_key(stream, stream_key, lookup.columns[table_key]), table_key))

    values: dict[str, Term] = {}
    masks = {}
    for element in wanted:
        field = step.field(table, element.text("name"))
        name = stream.new_name(element.text("rename") or element.text("name"), *values)
        values[name] = Name(hidden_names[field])
        masks[name] = table.mask(field)
        if element.text("default"):
            default = _lookup_default(step, element.text("default"), table, field)
            values[name] = call("IF", call(">", match_count, 0), values[name], default)
    rows = algebra.join("LeftOuterJoin", stream.rows, lookup, *conditions)
    return replace(stream, rows=rows, is_shuffled=True).extended(values, masks)


def _lookup_default(step: PdiStep, written: str, table: PdiStream, field: str) -> Term:
    """The field's value for a row that has no match. Hop fills in the variables in it, and Kettle does not.

    The field's mask plays no part. PDI reads a number as Java writes it, and a date as the machine's language does.
    """
    if step.transformation.is_hop_pipeline:
        written = step.variables.resolved(written)
    family = family_of(table.type_of(field))
    if written and (family in TIMES or not re.fullmatch(_PLAIN_DEFAULTS.get(family, "(?s).*"), written)):
        raise InputError(f"its default {written!r} is no {family} that PDI reads alike on every machine.")
    return constant_term(written, table.type_of(field), Mask())


def one_row_for_each_key(
    table: PdiStream, new_names: dict[str, str], keys: list[str], choice: Literal["MIN_BY", "MAX_BY"]
) -> tuple[Relation, str]:
    """The first or last row of each key, with these fields under their new names; and a column that counts its rows."""
    algebra = table.algebra
    place = algebra.hidden("place")
    values = {new: Name(old) for old, new in new_names.items()}
    rows = algebra.project(table.rows, {**values, place: Name(table.place)})
    aggregates = {name: call(choice, name, place) for name in values if name not in keys}
    match_count = algebra.hidden("matches")
    aggregates[match_count] = call("COUNT_ROWS")
    return algebra.group(rows, keys, aggregates), match_count


def _lookup_key(stream: PdiStream, field: str, table_type: str) -> Term:
    """A field in the data type of the key that it is looked up in."""
    own_type = stream.type_of(field)
    if family_of(own_type) in NUMBERS and family_of(table_type) in NUMBERS:
        return Name(field)
    return converted(Name(field), own_type, table_type, stream.mask(field))


def _renamed_apart(stream: PdiStream, other: PdiStream) -> tuple[PdiStream, dict[str, str]]:
    """The stream with no name of the other's, and each field's name in it."""
    names: dict[str, str] = {}
    for field in stream.fields:
        is_taken = other.find(field) or field.casefold() in map(str.casefold, names.values())
        names[field] = other.new_name(field, *names.values()) if is_taken else field
    place = stream.algebra.hidden("row")
    values = {new: Name(old) for old, new in names.items()}
    values.update({column: Name(column) for column in stream.source_texts if column not in other.rows.columns})
    rows = stream.algebra.project(stream.rows, {**values, place: Name(stream.place)})
    masks = {new: stream.mask(old) for old, new in names.items()}
    return replace(stream, rows=rows, place=place, masks=masks), names


def _joined_stream(left: PdiStream, right: PdiStream, rows: Relation) -> PdiStream:
    return replace(left, rows=rows, masks={**left.masks, **right.masks}, open_at=left.open_at or right.open_at)
