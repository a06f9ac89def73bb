"""Whether a column can hold a null, as far as the relations before it show."""

from flowkb.kb.expressions.model import Call, Constant, Name, Term, TypeName
from flowkb.relational.operators.joins import Join
from flowkb.relational.operators.stores import ListedRows
from flowkb.relational.relation import Relation

#: These give null only for a null.
_STRICT_FUNCTIONS = ("+", "-", "*", "CAST")


def may_be_null(relation: Relation, column: str) -> bool:
    """False only where it is plain that the column has no null."""
    pending = [(relation, column)]
    seen = set(pending)
    while pending:
        rows, name = pending.pop()
        if isinstance(rows, ListedRows):
            if _lists_a_null(rows, name):
                return True
            continue
        if isinstance(rows, Join) and rows.kind != "inner":
            return True
        for part in _nullable_parts(rows.value_of(name)):
            if not isinstance(part, Name):
                return True
            sources = {(earlier, part.name) for earlier in rows.inputs if part.name in earlier.columns}
            if not sources:
                return True
            pending += sources - seen
            seen |= sources
    return False


def term_may_be_null(relation: Relation, value: Term) -> bool:
    """False only where it is plain that an expression over the relation's columns gives no null."""
    return any(not isinstance(part, Name) or may_be_null(relation, part.name) for part in _nullable_parts(value))


def _nullable_parts(value: Term) -> list[Term]:
    """The parts of an expression, one of which is null whenever it is. For `a + 1` that is only `a`."""
    parts = []
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, Call) and part.function in _STRICT_FUNCTIONS:
            pending += part.arguments
        elif not _is_never_null(part):
            parts.append(part)
    return parts


def _is_never_null(value: Term) -> bool:
    if isinstance(value, Call):
        return value.function.startswith(("COUNT", "ROW_NUMBER"))
    # To PDI, empty text is null.
    return isinstance(value, TypeName) or (isinstance(value, Constant) and bool(value.text))


def _lists_a_null(listed: ListedRows, column: str) -> bool:
    if column == listed.row_number:
        return False
    place = list(listed.stored_columns).index(column)
    return any(row[place] is None for row in listed.rows)
