"""Merge rows (diff), which says how the rows of one stream differ from those of a reference."""

from dataclasses import replace
from typing import NamedTuple

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.expressions.data_types import family_of
from flowkb.relational.expressions.terms import all_of, call, formula, renamed, same
from flowkb.relational.relation import Key, Relation
from flowkb.translators.pdi.importer.step import FaultyStepError, PdiStep
from flowkb.translators.pdi.importer.streams import PdiStream

#: $1 and $2 are a row's turn in the reference and in the other stream, and $3 says whether the values agree.
_FLAG = "CASE WHEN $1 IS NULL THEN 'new' WHEN $2 IS NULL THEN 'deleted' WHEN $3 THEN 'identical' ELSE 'changed' END"


class _Side(NamedTuple):
    """One input, under hidden names."""

    rows: Relation
    #: The column for each of the reference's fields.
    columns: dict[str, str]
    #: The columns with what is compared of each key.
    keys: list[str]
    #: The column that numbers the rows of one key from 1.
    turn: str


def merge_rows(step: PdiStep) -> PdiStream:
    """The rows of both streams in the order of their keys, each with a flag. Null equals null.

    Where a key repeats, its nth row in one stream is paired with its nth in the other. A pair gives the newer row.
    """
    algebra = step.algebra
    reference = step.take("reference")
    compared = step.take("compare")
    _check_layouts(reference, compared)
    keys = [step.typed_field(reference, key.tag.text) for key in step.all("keys/key")]
    values = [step.field(reference, value.tag.text) for value in step.all("values/value")]
    if not step.text("flag_field"):
        raise FaultyStepError("it names no field for its flag.")

    old = _side(step, reference, reference, keys)
    new = _side(step, compared, reference, keys)
    key_pairs = list(zip(old.keys, new.keys, strict=True))
    conditions = [same(*pair) for pair in key_pairs]
    rows = algebra.join("FullOuterJoin", old.rows, new.rows, *conditions, call("=", old.turn, new.turn))
    rows, order = algebra.held(rows, [call("COALESCE", *pair) for pair in [*key_pairs, (old.turn, new.turn)]])
    stream = reference.renumbered(rows, [Key(column, nulls_first=True) for column in order])

    fields: dict[str, Term] = {}
    for field in reference.fields:
        fields[field] = formula("IF($1 IS NULL, $2, $3)", new.turn, old.columns[field], new.columns[field])
    agreements = []
    for field in values:
        value = reference.compared(field)
        agreements.append(same(renamed(value, old.columns), renamed(value, new.columns)))
    fields[reference.new_name(step.text("flag_field"))] = formula(_FLAG, old.turn, new.turn, all_of(agreements))
    return replace(
        stream.selected(fields, reference.masks),
        case_insensitive=reference.case_insensitive,
        sorted_by=tuple(keys),
        is_ascending=True,
        is_sorted=True,
    )


def _check_layouts(reference: PdiStream, compared: PdiStream) -> None:
    """Raise InputError unless the streams have the same fields. Kettle then fails, and Hop may align them."""
    if reference.open_at or compared.open_at:
        raise InputError("it compares rows whose fields are not all known.")
    if _layout(reference) != _layout(compared):
        raise InputError("its two inputs differ in their fields, or in the order or the data types of those.")


def _layout(stream: PdiStream) -> list[tuple[str, str]]:
    layout = []
    for field in stream.fields:
        family = family_of(stream.type_of(field))
        if family == "timestamp":
            # PDI's Date is either, as its mask has a time of day or not.
            family = "date"
        layout.append((field.casefold(), family))
    return layout


def _side(step: PdiStep, stream: PdiStream, reference: PdiStream, keys: list[str]) -> _Side:
    algebra = step.algebra
    own_names = dict(zip(reference.fields, stream.fields, strict=True))
    # The reference's field decides whether letter case counts.
    key_terms = {own_names[key]: renamed(reference.compared(key), own_names) for key in keys}
    if keys and not (stream.is_ascending and stream.starts_order_with(key_terms)):
        _require_order(step, stream, key_terms)

    columns = {field: algebra.hidden("value") for field in reference.fields}
    values: dict[str, Term] = {columns[field]: Name(own) for field, own in own_names.items()}
    key_columns = []
    for key in keys:
        column = algebra.hidden("key")
        key_columns.append(column)
        values[column] = key_terms[own_names[key]]
    place = algebra.hidden("row")
    turn = algebra.hidden("turn")
    rows = algebra.project(stream.rows, {**values, place: Name(stream.place)})
    rows = algebra.window(rows, {turn: call("ROW_NUMBER")}, key_columns, [Key(place)])
    return _Side(rows, columns, key_columns, turn)


def _require_order(step: PdiStep, stream: PdiStream, keys: dict[str, Term]) -> None:
    """Have a run fail if the rows are not sorted. PDI would then miss pairs, and no join misses just the same."""
    stream, columns = stream.dense().with_columns_for(keys.values())
    order = [Key(column, nulls_first=True) for column in columns]
    in_order = stream.renumbered(stream.rows, [*order, Key(stream.place)])
    misplaced = in_order.filtered(call("<>", in_order.place, stream.place))
    step.fail_on(misplaced.rows, list(keys), "an input is not in the ascending order of the keys. Sort it first.")
