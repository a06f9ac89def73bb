"""FOREACH: its nested statements, the items that it generates, and the names and types that an AS gives those."""

from collections.abc import Sequence
from dataclasses import replace

from flowkb.kb.errors import InputError
from flowkb.relational.expressions.terms import call
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.translators.pig import pieces
from flowkb.translators.pig.bags import without_duplicates
from flowkb.translators.pig.expressions import PigExpressionReader
from flowkb.translators.pig.fields import (
    Bag,
    DelimitedLine,
    PigField,
    PigTable,
    PigTuple,
    PigValue,
    Scalar,
    SplitText,
    materialized,
)
from flowkb.translators.pig.flatten import flattened
from flowkb.translators.pig.foreign import KnownField, PartlyKnownError, declared_fields, known_fields, reason_for
from flowkb.translators.pig.frames import RowFrame, ScriptScope
from flowkb.translators.pig.nested_text import tuple_type_of
from flowkb.translators.pig.order import count_of, ordered
from flowkb.translators.pig.syntax import ParseNode, UnknownConstructError, children_of, fault
from flowkb.translators.pig.type_rules import converted, declared_type


def foreach(scope: ScriptScope, table: PigTable, node: ParseNode) -> PigTable:
    """The table that a FOREACH makes of its input."""
    frame = RowFrame(scope, table)
    for statement in children_of(node, "nested"):
        alias, operation = statement.children
        try:
            frame.nested_aliases[str(alias)] = _nested(frame, operation)
        except (UnknownConstructError, InputError) as error:
            frame.nested_aliases[str(alias)] = reason_for(error, "FOREACH")
    return materialized(scope.algebra, _generated(frame, node.children[-1]))


def _nested(frame: RowFrame, node: ParseNode) -> PigValue:
    """The value of a statement in a block, which is an expression or an operator on a bag."""
    reader = PigExpressionReader(frame)
    if not node.data.startswith("inner_"):
        return reader.field(node).value
    keyword = node.data.removeprefix("inner_").upper()
    bag = reader.field(node.children[0]).value
    if keyword == "CROSS" or not isinstance(bag, Bag):
        raise UnknownConstructError(keyword, f"It has a nested {keyword} of something other than one bag of a GROUP.")
    if keyword == "DISTINCT":
        return replace(bag, is_distinct=True)
    bag = without_duplicates(frame, bag)
    inside = frame.inside(bag)
    clause = node.children[1]
    if keyword == "ORDER":
        return replace(bag, members=ordered(inside, clause))
    if keyword == "FILTER":
        condition = PigExpressionReader(inside).condition(clause)
        members = replace(bag.members, rows=inside.settle())
        return replace(bag, members=members, conditions=(*bag.conditions, condition))
    if keyword == "LIMIT":
        return _nested_limit(frame, bag, clause)
    members = _generated(inside, clause)
    has_same_rows = members.rows is bag.members.rows
    return replace(bag, members=members, groups=bag.groups if has_same_rows else None)


def _nested_limit(frame: RowFrame, bag: Bag, count: ParseNode) -> Bag:
    """The members are numbered within each bag, and the limit becomes a condition on that number."""
    algebra = frame.algebra
    place = algebra.hidden("place")
    rows = algebra.filter(bag.members.rows, *bag.conditions)
    numbered = algebra.window(rows, {place: call("ROW_NUMBER")}, bag.keys, bag.members.order)
    is_among_first = call("<=", place, count_of(frame, count))
    return replace(bag.of(replace(bag.members, rows=numbered)), conditions=(is_among_first,))


def _generated(frame: RowFrame, node: ParseNode) -> PigTable:
    """The table that a GENERATE gives. If a flow cannot say an item, the error has what is known of all of them."""
    # Every item is read before any is flattened, since an aggregate is of the row as it comes.
    readings = [_read_item(frame, *generated.children) for generated in node.children]
    frame.settle()
    table = frame.table
    fields: list[PigField] = []
    known: list[KnownField | None] = []
    errors = []
    for generated, reading in zip(node.children, readings, strict=True):
        item, schema = generated.children
        try:
            if isinstance(reading, UnknownConstructError):
                raise reading
            item_fields = reading
            if item.data == "flatten":
                item_fields, table = flattened(frame, table, reading, len(schema.children) if schema else None)
            item_fields = _with_schema(frame, item_fields, schema)
            fields += item_fields
            known += known_fields(frame, item_fields)
        except UnknownConstructError as error:
            errors.append(error)
            known += _known_from_text(frame.scope, item, schema)
    if errors:
        raise PartlyKnownError(errors[0], known)
    return replace(table, rows=frame.rows, fields=tuple(fields), is_open=False, is_vague=False)


def _read_item(frame: RowFrame, item: ParseNode, schema: ParseNode) -> list[PigField] | UnknownConstructError:
    """The fields of an item before it is flattened, or why a flow cannot say it."""
    frame.aggregate_name = ""
    if schema and item.data == "call":
        name = schema.children[0].children[0]
        if isinstance(name, str):
            frame.aggregate_name = str(name)
    try:
        fields = PigExpressionReader(frame).fields(item.children[0] if item.data == "flatten" else item)
        # This finds the type of each, and so any that a flow cannot work out.
        known_fields(frame, fields)
    except (UnknownConstructError, InputError) as error:
        return reason_for(error, "FOREACH")
    return fields


def _known_from_text(scope: ScriptScope, item: ParseNode, schema: ParseNode) -> Sequence[KnownField | None]:
    """What the script itself says of the fields of an item that could not be read."""
    if schema:
        return declared_fields(scope, schema, UNKNOWN)
    if item.data in ("flatten", "star", "range"):
        return [None]
    if item.data == "column" and item.children[0].type == "NAME":
        return [KnownField(str(item.children[0]))]
    return [KnownField("")]


def _with_schema(frame: RowFrame, fields: Sequence[PigField], schema: ParseNode) -> list[PigField]:
    """The fields with the names and the types of an AS, if there is one."""
    if schema is None:
        return list(fields)
    count = len(schema.children)
    only = fields[0].value if len(fields) == 1 else None
    if isinstance(only, DelimitedLine):
        fields = [PigField("", only.cell(place)) for place in range(count)]
    elif isinstance(only, PigTuple) and count > 1:
        parts = _with_schema(frame, only.fields, schema)
        return [PigField(fields[0].name, replace(only, fields=tuple(parts)))]
    if len(fields) != count:
        if any(isinstance(field.value, DelimitedLine | Bag | SplitText) for field in fields):
            raise UnknownConstructError("AS", "Its AS names the fields of a value whose fields are not known.")
        raise fault(schema, f"this AS names {count} fields, and there are {len(fields)}.")
    declarations = zip(fields, schema.children, strict=True)
    return [_as_declared(frame, field.value, declaration) for field, declaration in declarations]


def _as_declared(frame: RowFrame, value: PigValue, declaration: ParseNode) -> PigField:
    if len(declaration.children) == 1:
        # It declares a tuple, a bag or a map with no name.
        return PigField("", value)
    name, type_node = declaration.children
    if type_node and isinstance(value, Scalar):
        value = converted(frame, value, declared_type(frame.algebra.dictionary, type_node))
    elif type_node and not isinstance(type_node, str):
        value = _with_declared_parts(frame, value, type_node)
    return PigField(str(name), value)


def _with_declared_parts(frame: RowFrame, value: PigValue, type_node: ParseNode) -> PigValue:
    """A tuple or a bag, with the names and the types that an AS gives its fields."""
    schema = tuple_type_of(type_node)
    if schema is None or not schema.children:
        return value
    if type(value) is PigTuple:
        return replace(value, fields=tuple(_with_schema(frame, value.fields, schema)))
    if isinstance(value, Bag):
        bag = without_duplicates(frame, value)
        fields = _with_schema(frame.inside(bag), bag.members.fields, schema)
        return replace(bag, members=replace(bag.members, fields=tuple(fields)))
    if isinstance(value, SplitText) and not value.is_bag:
        fields = _with_schema(frame, pieces.first_pieces(value, len(schema.children)), schema)
        return PigTuple(tuple(fields), is_null=call("IS NULL", value.term))
    return value
