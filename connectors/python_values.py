"""Python's values as Arrow arrays, without pandas, and Arrow's columns as Python's values.

Where pandas is installed, `pa.array` and `pa.scalar` import it to see whether they were given a series. So does any
function of `pyarrow.compute` that is given a Python value. That takes a quarter of a short run, so lists of the usual
classes are laid out here, in Arrow's own format.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from flowkb.kb.errors import RunError

#: For each class that is laid out here: its kind, and the value that fills the place of a null.
_LAYOUTS: dict[type, tuple[Any, Any]] = {
    int: (pa.int64(), 0),
    float: (pa.float64(), 0.0),
    bool: (pa.bool_(), False),
    str: (pa.string(), ""),
    bytes: (pa.binary(), b""),
    date: (pa.date32(), date.min),
}
_EPOCH_DAY = date(1970, 1, 1).toordinal()
#: The offsets of an array of text have 32 bits.
_MOST_BYTES = 2**31 - 2


def array_of(values: Sequence[Any], kind: Any = None) -> Any:
    """The array that `pa.array(values, kind)` gives, or its error."""
    classes = set(map(type, values))
    has_nulls = NoneType in classes
    classes.discard(NoneType)
    if not classes:
        return pa.nulls(len(values), kind)
    own_kind, filler = _LAYOUTS.get(classes.pop(), (None, None))
    if not classes and own_kind is not None and kind in (None, own_kind):
        # Arrow has its own words for a number that is too large, and for half of a surrogate pair.
        with suppress(OverflowError, UnicodeError):
            return _laid_out(values, own_kind, filler if has_nulls else None)
    return pa.array(values, kind)


def scalar_of(value: Any, kind: Any = None) -> Any:
    """The scalar that `pa.scalar(value, kind)` gives."""
    return array_of([value], kind)[0]


def values_of(column: Any, name: str) -> list[Any]:
    """The column's values. It raises RunError for a time that was worked out, and is too far off for Python."""
    try:
        values: list[Any] = column.to_pylist()
    except OverflowError as error:
        cause = f"The column {name!r} has a date outside the years 1 to 9999."
        raise RunError(f"{cause} Filter such rows out, cast the column to text, or write the rows as CSV.") from error
    return values


def columns_of(rows: Any) -> list[list[Any]]:
    """The values of each column of a batch or a table."""
    return list(map(values_of, rows.columns, rows.column_names))


def named_rows(rows: Any) -> list[dict[str, Any]]:
    """Each row of a batch or a table, with its values by their columns' names."""
    names = rows.column_names
    return [dict(zip(names, row, strict=True)) for row in zip(*columns_of(rows), strict=True)]


def _laid_out(values: Sequence[Any], kind: Any, filler: Any) -> Any:
    """The values, all of one class, as an array. If some are None, there is a `filler` for their places."""
    validity = None
    if filler is not None:
        validity = _bitmap([value is not None for value in values])
        values = [filler if value is None else value for value in values]
    return pa.Array.from_buffers(kind, len(values), [validity, *_value_buffers(values, kind)])


def _value_buffers(values: Sequence[Any], kind: Any) -> list[Any]:
    if pa.types.is_boolean(kind):
        return [_bitmap(values)]
    if pa.types.is_string(kind):
        joined = "".join(values)
        if joined.isascii():
            return [_offsets(values), pa.py_buffer(joined.encode())]
        return _value_buffers(list(map(str.encode, values)), pa.binary())
    if pa.types.is_binary(kind):
        return [_offsets(values), pa.py_buffer(b"".join(values))]
    if pa.types.is_date(kind):
        return [pa.py_buffer(np.fromiter(map(date.toordinal, values), np.int32) - _EPOCH_DAY)]
    return [pa.py_buffer(np.fromiter(values, np.int64 if pa.types.is_integer(kind) else np.float64, len(values)))]


def _bitmap(flags: Sequence[bool]) -> Any:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _offsets(values: Sequence[str | bytes]) -> Any:
    """Where each value starts when all are put end to end, and where the last one ends."""
    offsets = np.cumsum([0, *map(len, values)])
    if offsets[-1] > _MOST_BYTES:
        raise OverflowError
    return pa.py_buffer(offsets.astype(np.int32))
