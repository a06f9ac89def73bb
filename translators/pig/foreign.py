"""A statement that a flow cannot say, as an engine-specific node with what is known of its fields.

What is known is a list of `KnownField`s, in which None stands for any number of fields that are not known.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name
from flowkb.relational.expressions.terms import NULL
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.relational.relation import Relation, in_order
from flowkb.translators.pig.fields import Bag, DelimitedLine, PigField, PigTable, Scalar, column_names
from flowkb.translators.pig.frames import RowFrame, ScriptScope
from flowkb.translators.pig.syntax import ENGINE, ParseNode, UndeclaredPigFieldError, UnknownConstructError
from flowkb.translators.pig.type_rules import UNTYPED, declared_type


class KnownField(NamedTuple):
    """A field as a schema has it, with no value. Its name may be empty."""

    name: str
    data_type: str = UNKNOWN


class PartlyKnownError(UnknownConstructError):
    """A flow cannot say the statement, but these of its fields are known."""

    def __init__(self, cause: UnknownConstructError, fields: Sequence[KnownField | None]) -> None:
        super().__init__(cause.kind, cause.reason)
        self.cause = cause
        self.fields = fields


class FieldLearntError(Exception):
    """An engine-specific node has turned out to have a field, so the script must be read again."""


@dataclass
class LearntFields:
    """The fields that later statements take from engine-specific nodes which do not declare theirs."""

    by_node: dict[str, list[str]] = field(default_factory=dict)

    def learn_from(self, error: UnknownConstructError) -> None:
        """If a field was missing, and just one node can be where it comes from, note it and raise FieldLearntError."""
        if isinstance(error, PartlyKnownError):
            error = error.cause
        if not isinstance(error, UndeclaredPigFieldError):
            return
        name = error.kind.rpartition("::")[2]
        if not name.isidentifier():
            return
        upstream = {relation.origin.name for relation in in_order([error.rows])}
        candidates = upstream & self.by_node.keys()
        if len(candidates) != 1:
            return
        known = self.by_node[candidates.pop()]
        if name not in known:
            known.append(name)
            raise FieldLearntError


def reason_for(error: UnknownConstructError | InputError, kind: str) -> UnknownConstructError:
    """Why a flow cannot say a construct of this kind.

    An InputError with a line is a fault of the script, and is raised again. One with none is a limit of xLM's.
    """
    if isinstance(error, UnknownConstructError):
        return error
    if error.line:
        raise error
    return UnknownConstructError(kind, f"A flow cannot express it: {error.message}")


def declared_fields(scope: ScriptScope, schema: ParseNode, otherwise: str = UNTYPED) -> list[KnownField]:
    """The fields of an AS. `otherwise` is the type of one that has none."""
    fields = []
    for declaration in schema.children:
        if len(declaration.children) == 1:
            # It is a tuple, a bag or a map with no name.
            fields.append(KnownField(""))
            continue
        name, type_node = declaration.children
        data_type = declared_type(scope.algebra.dictionary, type_node) if type_node else otherwise
        fields.append(KnownField(str(name), data_type))
    return fields


def known_fields(frame: RowFrame, fields: Sequence[PigField]) -> list[KnownField | None]:
    """The names and the types of these fields."""
    known: list[KnownField | None] = []
    for name, value in fields:
        if isinstance(value, Scalar):
            data_type = frame.type_of(value.term)
            known.append(KnownField(name, UNTYPED if value.is_untyped else data_type))
        elif isinstance(value, DelimitedLine):
            known.append(None)
        else:
            known.append(KnownField(name))
    return known


def column_names_for(fields: Sequence[KnownField]) -> list[str]:
    """A column's name for each of these fields."""
    return column_names([PigField(known.name, Scalar(NULL)) for known in fields])


def foreign_table(
    scope: ScriptScope,
    cause: UnknownConstructError,
    source: str,
    inputs: Sequence[PigTable],
    fields: Sequence[KnownField | None],
) -> PigTable:
    """The table that an engine-specific node gives. `source` is its statement as it was written."""
    # No schema is empty.
    known = list(filter(None, fields)) or [KnownField("")]
    columns = {}
    own_fields = []
    for column, (name, data_type) in zip(column_names_for(known), known, strict=True):
        is_untyped = data_type == UNTYPED
        columns[column] = "string" if is_untyped else data_type
        own_fields.append(PigField(name, Scalar(Name(column), is_untyped)))
    sides: dict[Relation, None] = {}
    for table in inputs:
        sides.update(dict.fromkeys(relations_behind(table)))
    rows = scope.algebra.foreign(ENGINE, str(cause.kind), columns, *sides, source=source, reason=cause.reason)
    return PigTable(rows, tuple(own_fields), is_vague=not fields or None in fields)


def relations_behind(table: PigTable) -> list[Relation]:
    """The relations that hold a table's data: the rows of its bags, and its own unless those are just their keys."""
    bags = [value for _, value in table.fields if isinstance(value, Bag)]
    is_just_keys = any(bag.groups is table.rows for bag in bags)
    relations = [] if is_just_keys else [table.rows]
    for bag in bags:
        relations += relations_behind(bag.members)
    return relations
