"""Data types as Arrow has them, and making values fit them.

A *data type* is flowkb's name for one, such as `integer` or `decimal(8,2)`. A *kind* is Arrow's, such as `pa.int64()`.
"""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

import pyarrow as pa

from flowkb.connectors.python_values import array_of
from flowkb.connectors.text_values import MisfitError, from_text
from flowkb.relational.declarations import Columns

_KINDS = {
    "string": pa.string(),
    "integer": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "binary": pa.binary(),
}
#: What Arrow raises for values that it cannot convert. A cast that would lose something raises TypeError here too.
_REFUSALS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def arrow_type(data_type: str) -> Any:
    decimal = re.fullmatch(r"decimal\((\d+),(\d+)\)", data_type)
    if decimal:
        return pa.decimal128(int(decimal[1]), int(decimal[2]))
    return _KINDS[data_type]


def schema_of(columns: Columns) -> Any:
    return pa.schema([(name, arrow_type(data_type)) for name, data_type in columns.items()])


def recast(batch: Any, schema: Any) -> Any:
    """The batch that an engine gave, under this schema. Columns match by place."""
    if batch.schema.equals(schema):
        return batch
    arrays = []
    for array, kind in zip(batch.columns, schema.types, strict=True):
        if array.type != kind:
            array = array.cast(kind)
        arrays.append(array)
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def conform(values: Any, kind: Any) -> Any:
    """An Arrow array or a sequence, as an array of this kind. It raises MisfitError where a value would be lost."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    try:
        return _cast(_as_array(values), kind)
    except _REFUSALS:
        # The values are of mixed kinds, or one does not fit and its place is to be found.
        if isinstance(values, pa.Array):
            values = values.to_pylist()
        return _cast_one_by_one(list(values), kind)


def is_number(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _is_time(kind: Any) -> bool:
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_bytes(kind: Any) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind)


def _as_array(values: Any) -> Any:
    """The values as an array of the kind that Arrow infers."""
    if isinstance(values, pa.Array):
        return values
    if isinstance(values, list):
        first = next((value for value in values if value is not None), None)
        if isinstance(first, datetime):
            # Arrow would take the zone of the first for all.
            values = [value.astimezone(UTC) if getattr(value, "tzinfo", None) else value for value in values]
        return array_of(values)
    return pa.array(values)


def _cast(array: Any, kind: Any) -> Any:
    given = array.type
    if given == kind:
        return array
    if pa.types.is_dictionary(given):
        return _cast(array.dictionary_decode(), kind)
    if pa.types.is_null(given):
        return pa.nulls(len(array), kind)
    if is_text(given):
        return from_text(array.cast(pa.string()), kind)
    if is_number(given) and pa.types.is_decimal(kind):
        return _cast_to_decimal(array, kind)
    if _is_time(given) and _is_time(kind):
        return _cast_time(array, kind)
    if _keeps_its_meaning(array, kind):
        return array.cast(kind, safe=not pa.types.is_floating(kind))
    raise TypeError


def _keeps_its_meaning(array: Any, kind: Any) -> bool:
    """Whether Arrow's own cast to this kind may be used. It would also take 2 for true, or 0.1 for a text."""
    given = array.type
    if pa.types.is_boolean(kind):
        return bool(pa.types.is_integer(given)) and set(array.unique().to_pylist()) <= {0, 1, None}
    if pa.types.is_string(kind):
        # Identifiers are often stored as these.
        return bool(pa.types.is_integer(given) or pa.types.is_date(given))
    if is_number(kind):
        return is_number(given)
    return is_bytes(kind) and is_bytes(given)


def _cast_time(array: Any, kind: Any) -> Any:
    """Times as dates or timestamps. Nanoseconds are cut off, and only a midnight is a date."""
    has_nanoseconds = getattr(array.type, "unit", "") == "ns"
    moments = array.cast(_KINDS["timestamp"], safe=not has_nanoseconds)
    result = moments.cast(kind)
    if pa.types.is_date(kind) and not result.cast(moments.type).equals(moments):
        raise TypeError
    return result


def _cast_to_decimal(array: Any, kind: Any) -> Any:
    """Numbers as decimals. A double has no exact decimal places, so it is rounded. A decimal is not."""
    if pa.types.is_integer(array.type):
        return array.cast(pa.decimal128(38, 0)).cast(kind)
    if pa.types.is_decimal(array.type):
        return array.cast(kind)
    unit = Decimal(1).scaleb(-kind.scale)
    rounded: list[Decimal | None] = []
    try:
        for number in array.to_pylist():
            if number is None:
                rounded.append(None)
            else:
                rounded.append(Decimal(repr(number)).quantize(unit, ROUND_HALF_UP))
    except ArithmeticError:
        raise TypeError from None
    return pa.array(rounded, kind)


def _cast_one_by_one(values: Sequence[Any], kind: Any) -> Any:
    if not values:
        return pa.nulls(0, kind)
    arrays = []
    for place, value in enumerate(values):
        try:
            arrays.append(_cast(_as_array([value]), kind))
        except (MisfitError, *_REFUSALS):
            raise MisfitError(place, value, kind) from None
    return pa.concat_arrays(arrays)
