"""The statements that take several relations: GROUP and COGROUP, JOIN, CROSS and UNION."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term
from flowkb.relational.expressions.terms import NULL, any_of, call, renamed, text
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.relation import Relation
from flowkb.translators.pig.bags import aggregate_column
from flowkb.translators.pig.expressions import PigExpressionReader
from flowkb.translators.pig.fields import (
    AliasedTable,
    Bag,
    DelimitedLine,
    PigField,
    PigTable,
    PigTuple,
    PigValue,
    Scalar,
    flat_terms,
    map_field_terms,
    materialized,
    prefixed,
)
from flowkb.translators.pig.frames import RowFrame, ScriptScope, over_renamed_columns
from flowkb.translators.pig.syntax import ParseNode, UnknownConstructError, children_of, fault
from flowkb.translators.pig.type_rules import UNTYPED, converted

#: The optype for the word after a JOIN's first key.
_JOINS = {"inner": "Join", "left": "LeftOuterJoin", "right": "RightOuterJoin", "full": "FullOuterJoin"}


class _KeyedRows(NamedTuple):
    """An input of a GROUP, with a column for each part of its key."""

    rows: Relation
    key_columns: list[str]


def group(scope: ScriptScope, sources: Sequence[AliasedTable], node: ParseNode) -> PigTable:
    """A row for each key, whose bags are the inputs' rows. Those are only grouped when an aggregate needs it."""
    algebra = scope.algebra
    clauses = children_of(node, "grouped")
    frames = [RowFrame(scope, source.table) for source in sources]
    keys = _keys(frames, clauses)
    is_all = _is_by_all(clauses[0])
    sides = _keyed_rows(frames, keys, is_all)
    keys_of_sides = [algebra.keep(side.rows, dict.fromkeys(side.key_columns)) for side in sides]
    groups = algebra.distinct(algebra.combine("Union", keys_of_sides))
    owner = tuple(map(Name, sides[0].key_columns))
    fields = [PigField("group", _group_value(keys[0], owner))]
    inner_bags = []
    for source, side, clause in zip(sources, sides, clauses, strict=True):
        members = replace(source.table, rows=side.rows, order=())
        bag = Bag(members, tuple(side.key_columns), owner, groups if len(sides) == 1 else None)
        fields.append(PigField(source.alias, bag))
        if str(clause.children[2]).lower() == "inner":
            inner_bags.append(bag)
    frame = RowFrame(scope, PigTable(groups, tuple(fields), has_one_row=is_all))
    not_empty = [call(">", aggregate_column(frame, bag, call("COUNT_ROWS")), 0) for bag in inner_bags]
    return replace(frame.table, rows=algebra.filter(frame.settle(), *not_empty))


def _keyed_rows(frames: Sequence[RowFrame], keys: Sequence[Sequence[PigField]], is_all: bool) -> list[_KeyedRows]:
    algebra = frames[0].algebra
    if len(frames) == 1:
        terms = flat_terms(keys[0], "groups by")
        return [_KeyedRows(*algebra.held(frames[0].settle(), terms))]
    sides = []
    for number, (frame, key) in enumerate(zip(frames, keys, strict=True), 1):
        terms = flat_terms(key, "groups by")
        if not is_all:
            # The null keys of one input are not those of another.
            has_null = any_of(call("IS NULL", term) for term in terms)
            terms.append(call("IF", has_null, number, 0))
        values = {algebra.hidden("key"): term for term in terms}
        sides.append(_KeyedRows(algebra.extend(frame.settle(), values), list(values)))
    return sides


def _group_value(key: Sequence[PigField], columns: Sequence[Term]) -> PigValue:
    """The field `group`: the key, with each of its flat terms in turn replaced by its column."""
    unused = iter(columns)
    fields = map_field_terms(key, lambda _term: next(unused))
    return fields[0].value if len(fields) == 1 else PigTuple(fields)


def _is_by_all(clause: ParseNode) -> bool:
    return isinstance(clause.children[1], str)


def _keys(frames: Sequence[RowFrame], clauses: Sequence[ParseNode]) -> list[list[PigField]]:
    """The key of each input of a GROUP or a JOIN, in types that agree."""
    keys: list[list[PigField]] = []
    for frame, clause in zip(frames, clauses, strict=True):
        if _is_by_all(clause):
            key = [PigField("", Scalar(text("all")))]
        else:
            key = PigExpressionReader(frame).fields(clause.children[1])
        if len(key) == 1 and isinstance(key[0].value, PigTuple):
            key = list(key[0].value.fields)
        if keys and len(key) != len(keys[0]):
            raise fault(clause, f"this has {len(key)} keys, and the first input has {len(keys[0])}.")
        keys.append(key)
    _make_types_agree(frames, keys)
    return keys


def _make_types_agree(frames: Sequence[RowFrame], sides: Sequence[list[PigField]]) -> None:
    """In each place, give an untyped field the type that another side has there."""
    for place in range(len(sides[0])):
        wanted = _first_type(frames, [side[place].value for side in sides])
        for frame, side in zip(frames, sides, strict=True):
            name, value = side[place]
            if isinstance(value, Scalar) and value.is_untyped:
                side[place] = PigField(name, converted(frame, value, wanted))


def _first_type(frames: Sequence[RowFrame], values: Sequence[PigValue]) -> str:
    for frame, value in zip(frames, values, strict=True):
        if isinstance(value, Scalar) and not value.is_untyped:
            data_type = frame.type_of(value.term)
            if data_type != UNKNOWN:
                return data_type
    return UNTYPED


def join(scope: ScriptScope, sources: Sequence[AliasedTable], node: ParseNode) -> PigTable:
    clauses = children_of(node, "joined")
    frames = [RowFrame(scope, source.table) for source in sources]
    keys = [flat_terms(key, "joins by") for key in _keys(frames, clauses)]
    kind = _join_kind(clauses[0])
    if kind != "inner" and len(clauses) > 2:
        raise fault(node, "an outer join has just two inputs.")
    for clause in clauses[1:]:
        if _join_kind(clause) != "inner":
            word = clause.children[2]
            raise fault(word, f"{word.upper()} belongs after the first input's key.")
    settled = []
    for source, frame in zip(sources, frames, strict=True):
        settled.append(AliasedTable(source.alias, replace(source.table, rows=frame.settle())))
    if kind != "inner" and any(_has_nested_field(source.table) for source in sources):
        raise UnknownConstructError("JOIN", "Its outer join may make a whole tuple or bag null, which a flow cannot.")
    return _joined(scope, _JOINS[kind], settled, keys)


def cross(scope: ScriptScope, sources: Sequence[AliasedTable], _node: ParseNode) -> PigTable:
    return _joined(scope, "CrossJoin", sources, [[] for _ in sources])


def _join_kind(clause: ParseNode) -> str:
    return str(clause.children[2] or "inner").lower()


def _has_nested_field(table: PigTable) -> bool:
    return any(isinstance(field.value, Bag | PigTuple) for field in table.fields)


def _joined(
    scope: ScriptScope, operation: str, sources: Sequence[AliasedTable], keys: Sequence[Sequence[Term]]
) -> PigTable:
    """Each further input joined in turn, on the first input's key."""
    first = sources[0]
    rows = first.table.rows
    fields = prefixed(first.alias, first.table.fields)
    for (alias, table), key in zip(sources[1:], keys[1:], strict=True):
        other, names = scope.algebra.apart(table.rows, rows, f"{alias}_" if alias else "")
        conditions = [call("=", left, renamed(right, names)) for left, right in zip(keys[0], key, strict=True)]
        rows = scope.algebra.join(operation, rows, other, *conditions)
        fields += prefixed(alias, over_renamed_columns(table.fields, names))
    is_open = any(source.table.is_open for source in sources)
    is_vague = any(source.table.is_vague for source in sources)
    return PigTable(rows, tuple(fields), is_open=is_open, is_vague=is_vague)


def union(scope: ScriptScope, sources: Sequence[AliasedTable], node: ParseNode) -> PigTable:
    algebra = scope.algebra
    tables = [source.table for source in sources]
    if any(table.is_vague for table in tables):
        raise UnknownConstructError("UNION", "It has an input whose fields are not known.")
    is_on_schema = bool(node.children[0])
    sides = _aligned_by_name(tables, node) if is_on_schema else [list(table.fields) for table in tables]
    shapes = {tuple(map(_shape, side)) for side in sides}
    if len(shapes) > 1:
        raise UnknownConstructError(
            "UNION", "Its inputs do not have the same fields, so its rows have no single schema."
        )
    _make_types_agree([RowFrame(scope, table) for table in tables], sides)
    inputs = []
    for table, side in zip(tables, sides, strict=True):
        inputs.append(materialized(algebra, PigTable(table.rows, tuple(side))))
    try:
        rows = algebra.combine("Union", [table.rows for table in inputs])
    except InputError as error:
        raise UnknownConstructError("UNION", f"Its inputs do not agree in their types: {error.message}") from None
    return PigTable(rows, inputs[0].fields, is_open=tables[0].is_open)


def _shape(field: PigField) -> object:
    """A value that is equal for two fields just if their columns match up. A bag is refused."""
    flat_terms([field], "unites")
    value = field.value
    if isinstance(value, PigTuple):
        return tuple(map(_shape, value.fields)), value.is_null is None
    return value.delimiter if isinstance(value, DelimitedLine) else None


def _aligned_by_name(tables: Sequence[PigTable], node: ParseNode) -> list[list[PigField]]:
    """Each input's fields for UNION ONSCHEMA: all names in one order, with null for those that it lacks."""
    written_names: set[str] = set()
    for table in tables:
        written_names.update(field.name for field in table.fields)
    if "" in written_names:
        raise fault(node, "UNION ONSCHEMA needs a name for every field.")
    sides = [_values_by_name(table, written_names) for table in tables]
    all_names: dict[str, None] = {}
    for side in sides:
        all_names.update(dict.fromkeys(side))
    aligned = []
    for side in sides:
        aligned.append([PigField(name, side.get(name, Scalar(NULL))) for name in all_names])
    return aligned


def _values_by_name(table: PigTable, written_names: set[str]) -> dict[str, PigValue]:
    """A name with a prefix is the same as that name with none, if some input has it so and it is not ambiguous."""
    plain_names = [field.plain_name for field in table.fields]
    values = {}
    for field in table.fields:
        drops_prefix = field.plain_name in written_names and plain_names.count(field.plain_name) == 1
        values[field.plain_name if drops_prefix else field.name] = field.value
    return values
