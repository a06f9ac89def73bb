"""The result of a SPARQL query as an Arrow table, from which a spreadsheet's file is written."""

from contextlib import suppress
from decimal import Decimal

import pyarrow as pa

from flowkb.kb.errors import InputError
from flowkb.kb.sparql.results import QueryResult, Value

#: The sets of Python types that one column of Arrow holds with no loss.
_UNIFORM = ({int}, {float}, {bool}, {Decimal}, {int, Decimal})


def query_table(result: QueryResult) -> pa.Table:
    """The rows or the triples, with IRIs in full. A column is text unless all its values are numbers or booleans."""
    if not result.variables:
        raise InputError("This result has no columns, so it is not a table.")
    columns: list[list[Value]] = [[] for _ in result.variables]
    for row in result:
        for column, value in zip(columns, row, strict=True):
            column.append(value)
    return pa.table(list(map(_array, columns)), names=list(result.variables))


def _array(values: list[Value]) -> pa.Array:
    if {type(value) for value in values if value is not None} in _UNIFORM:
        # A number with too many digits for Arrow stays text.
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(values)
    return pa.array(map(_text, values), pa.string())


def _text(value: Value) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)
