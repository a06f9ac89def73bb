"""A column of text to typed values, in the notation that the column has.

Nothing is guessed, and nothing becomes null. A value that the known notation leaves open raises UndecidedError:

    "1.234,50"   as a double, with the decimal mark ","     1234.5
    "1,234"      as a double, with no known mark            UndecidedError
    "n/a"        as a double                                MisfitError
"""

import base64
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from flowkb.connectors.python_values import array_of, scalar_of
from flowkb.connectors.shown_values import brief
from flowkb.connectors.text_dates import parse_time
from flowkb.connectors.text_notation import Notation, TwoWaysError
from flowkb.connectors.text_numbers import MAYBE_THOUSANDS, parse_number

#: What a message calls a value of each of Arrow's types.
_KIND_NAMES = {
    "int64": "an integer",
    "double": "a number",
    "bool": "true or false",
    "date32[day]": "a date",
    "timestamp[us, tz=UTC]": "a timestamp",
    "string": "text",
    "binary": "bytes",
}
_TRUE = ("true", "t", "yes", "y", "1")
_FALSE = ("false", "f", "no", "n", "0")
_UNKNOWN_NOTATION = Notation()


class MisfitError(Exception):
    """The value at this place of an array is not of this kind, which is a type of Arrow's."""

    def __init__(self, place: int, value: Any, kind: Any) -> None:
        self.place = place
        self.value = value
        self.kind = kind
        #: The name of the column, once a caller that knows it has put it here.
        self.column = ""

    @property
    def cause(self) -> str:
        wanted = _KIND_NAMES.get(str(self.kind)) or f"a decimal({self.kind.precision},{self.kind.scale})"
        return f"{brief(self.value)} is not {wanted}"


class UndecidedError(MisfitError):
    """The value could be read in two ways."""


def from_text(texts: Any, kind: Any, notation: Notation = _UNKNOWN_NOTATION) -> Any:
    """An Arrow array of text as one of this kind. Arrow parses it if it can, since that is far faster."""
    values = cast_by_arrow(texts, kind, notation)
    return _parse_distinct(texts, kind, notation) if values is None else values


def cast_by_arrow(texts: Any, kind: Any, notation: Notation) -> Any:
    """The texts as an array of this kind, or None if one of them needs more than Arrow's own cast."""
    if pa.types.is_string(kind):
        return texts
    if _arrow_reads_alike(texts, kind, notation):
        with suppress(pa.ArrowException):
            return texts.cast(kind)
        if pa.types.is_timestamp(kind):
            # Texts with no zone, which mean UTC.
            with suppress(pa.ArrowException):
                return texts.cast(pa.timestamp("us")).cast(kind)
    return None


def _arrow_reads_alike(texts: Any, kind: Any, notation: Notation) -> bool:
    """Whether Arrow's cast, if it takes these texts at all, gives what `_parse` would.

    Arrow also takes hexadecimal integers and the year 0, and takes every point for a decimal mark.
    """
    import pyarrow.compute as pc

    if notation.decimal_mark == "," or pa.types.is_binary(kind):
        return False
    if pa.types.is_temporal(kind):
        return not notation.date_format and not _any_starts_with(texts, "0000")
    if pa.types.is_integer(kind):
        return not _may_be_hexadecimal(texts)
    if pa.types.is_decimal(kind) and _any_has_too_many_digits(texts):
        return False
    if notation.doubts_points and not notation.decimal_mark:
        return not pc.match_substring_regex(texts, MAYBE_THOUSANDS).true_count
    return True


def _any_has_too_many_digits(texts: Any) -> bool:
    """Whether a text has more digits than a decimal does. Arrow would keep only the lowest 128 bits of it."""
    import pyarrow.compute as pc

    if (pc.max(pc.binary_length(texts)).as_py() or 0) <= 38:
        return False
    return bool(pc.match_substring_regex(texts, r"[1-9](\.?\d){38}").true_count)


def _may_be_hexadecimal(texts: Any) -> bool:
    """Whether a text starts with 0x. One look at all their bytes nearly always shows that none has such a letter."""
    content = texts.buffers()[-1]
    if content is None or np.frombuffer(content, np.uint8).max(initial=0) < ord("X"):
        return False
    return _any_starts_with(texts, "0x") or _any_starts_with(texts, "0X")


def _any_starts_with(texts: Any, start: str) -> bool:
    import pyarrow.compute as pc

    return bool(pc.starts_with(texts, start).true_count)


def _parse_distinct(texts: Any, kind: Any, notation: Notation) -> Any:
    """The texts as parsed by Python, each different one once."""
    distinct = texts.dictionary_encode()
    values = []
    for text in distinct.dictionary.to_pylist():
        try:
            # The scalar shows whether the value is in the kind's range.
            values.append(scalar_of(_parse(text.strip(), kind, notation), kind).as_py())
        except TwoWaysError:
            raise UndecidedError(texts.index(text).as_py(), text, kind) from None
        except (ArithmeticError, KeyError, ValueError):
            raise MisfitError(texts.index(text).as_py(), text, kind) from None
    return array_of(values, kind).take(distinct.indices)


def _parse(text: str, kind: Any, notation: Notation) -> Any:
    """The value of one text. It raises ValueError or ArithmeticError if that is not of this kind."""
    if not text:
        return None
    if pa.types.is_boolean(kind):
        return _parse_boolean(text.lower())
    if pa.types.is_binary(kind):
        return base64.b64decode(text, validate=True)
    if pa.types.is_temporal(kind):
        return parse_time(text, kind, notation)
    return parse_number(text, kind, notation)


def _parse_boolean(word: str) -> bool:
    if word not in _TRUE and word not in _FALSE:
        raise ValueError
    return word in _TRUE
