"""The types of Parquet and of data frames, many of which flowkb has no data type for, and what each is read as.

a UUID, a time of day, an interval    text, as DuckDB writes it: `09:30:00.5`, `1 month 2 days`
a list, a struct, a map               JSON text
a duration                            a number of seconds
a dictionary, an extension type       the values that it holds
a decimal of over 38 digits           a double
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import pyarrow as pa

from flowkb.connectors.arrow_types import arrow_type, is_bytes

_MOST_DIGITS = 38
_INTEGER_DIGITS = 19
#: The data type that holds every unsigned 64-bit number.
_WIDE_INTEGER = "decimal(20,0)"
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_DATA_TYPES = {
    pa.types.is_integer: "integer",
    pa.types.is_floating: "double",
    pa.types.is_duration: "double",
    pa.types.is_boolean: "boolean",
    pa.types.is_date: "date",
    pa.types.is_timestamp: "timestamp",
    is_bytes: "binary",
}


def data_type_of(values_kind: Any, *, fits_integer: bool = False) -> str:
    """The data type for values of one of Arrow's types. `fits_integer` says that none is 2**63 or more."""
    kind = _held_kind(values_kind)
    if pa.types.is_uint64(kind) and not fits_integer:
        return _WIDE_INTEGER
    if pa.types.is_decimal(kind):
        scale = max(kind.scale, 0)
        return _decimal(max(kind.precision - kind.scale, 0), scale)
    for has_that_type, data_type in _DATA_TYPES.items():
        if has_that_type(kind):
            return data_type
    return "string"


def common_data_type(data_types: Iterable[str]) -> str:
    """The data type that holds the values of all these, as when files differ in how they store a column."""
    return reduce(_wider, data_types)


def plain_values(array: Any, wanted: Any) -> Any:
    """The array in a type that `conform` knows, for a column that is declared to have the kind `wanted`."""
    import pyarrow.compute as pc

    kind = array.type
    if kind == wanted:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), wanted)
    if pa.types.is_dictionary(kind):
        return plain_values(array.dictionary, wanted).take(array.indices)
    if pa.types.is_run_end_encoded(kind):
        return plain_values(pc.run_end_decode(array), wanted)
    if _is_uuid(kind) and not pa.types.is_binary(wanted):
        return _text_by_duckdb(array, "value")
    if isinstance(kind, pa.Bool8Type):
        return array.storage.cast(pa.bool_())
    if isinstance(kind, pa.BaseExtensionType):
        return plain_values(array.storage, wanted)
    if pa.types.is_nested(kind):
        return _text_by_duckdb(array.cast(_known_to_duckdb(kind)), "to_json(value)")
    return _plain_scalars(array, wanted)


def _plain_scalars(array: Any, wanted: Any) -> Any:
    import pyarrow.compute as pc

    kind = array.type
    is_text_wanted = pa.types.is_string(wanted)
    if pa.types.is_time(kind) or pa.types.is_interval(kind) or (pa.types.is_duration(kind) and is_text_wanted):
        return _text_by_duckdb(array, "value")
    if pa.types.is_duration(kind):
        ticks = array.view(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, float(_TICKS_PER_SECOND[kind.unit]))
    if pa.types.is_decimal(kind) and is_text_wanted and kind.scale == 0:
        return array.cast(pa.string())
    if pa.types.is_decimal(kind) and pa.types.is_floating(wanted):
        # Arrow's own cast does not always give the nearest double.
        return array.cast(pa.string()).cast(wanted)
    if pa.types.is_string_view(kind):
        return array.cast(pa.large_string())
    if pa.types.is_binary_view(kind):
        return array.cast(pa.large_binary())
    return array


def _held_kind(kind: Any) -> Any:
    """The type of the values themselves, if this one only says how they are kept."""
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return _held_kind(kind.value_type)
    if isinstance(kind, pa.Bool8Type):
        return pa.bool_()
    if isinstance(kind, pa.BaseExtensionType) and not _is_uuid(kind):
        return _held_kind(kind.storage_type)
    return kind


def _is_uuid(kind: Any) -> bool:
    return isinstance(kind, pa.UuidType)


def _known_to_duckdb(kind: Any) -> Any:
    """The type, with a double for each kind of number in it that DuckDB lacks."""
    if pa.types.is_float16(kind) or pa.types.is_decimal256(kind):
        return pa.float64()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_known_to_duckdb(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_known_to_duckdb(kind.key_type), _known_to_duckdb(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.large_list(_known_to_duckdb(kind.value_type))
    return kind


def _text_by_duckdb(array: Any, expression: str) -> Any:
    """The text of an expression over each `value` of the array. It raises ArrowInvalid if DuckDB cannot take them."""
    import duckdb

    from flowkb.connectors.duckdb_connection import connect

    try:
        with connect(threads="1") as connection:
            connection.execute("SET TimeZone = 'UTC'")
            # As a bare stream, since for a table DuckDB would import Arrow's data sets, and with them pandas.
            values = connection.from_arrow(pa.table({"value": array}).__arrow_c_stream__())
            texts = values.project(f"CAST({expression} AS VARCHAR)").to_arrow_table()
    except duckdb.Error as error:
        raise pa.ArrowInvalid(f"values of the type {array.type} cannot be converted to text: {error}") from None
    return texts.column(0).combine_chunks()


def _decimal(whole_digits: int, scale: int) -> str:
    if whole_digits + scale > _MOST_DIGITS:
        return "double"
    return f"decimal({whole_digits + scale},{scale})"


def _wider(one: str, other: str) -> str:
    if one == other:
        return one
    families = {one.partition("(")[0], other.partition("(")[0]}
    if families == {"date", "timestamp"}:
        return "timestamp"
    if families <= {"integer", "decimal"}:
        whole_digits, scales = zip(_digits(one), _digits(other), strict=True)
        return _decimal(max(whole_digits), max(scales))
    if families <= {"integer", "decimal", "double"}:
        return "double"
    return "string"


def _digits(data_type: str) -> tuple[int, int]:
    """How many digits an exact number has before its point, and how many after."""
    if data_type == "integer":
        return _INTEGER_DIGITS, 0
    kind = arrow_type(data_type)
    return kind.precision - kind.scale, kind.scale
