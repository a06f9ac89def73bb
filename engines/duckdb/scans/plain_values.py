"""The ways to write a value in which DuckDB and flowkb's reader are known to agree, as regular expressions.

Each is narrower than what either takes. `1e3` is an integer to both, but is not plain, since `15e-1` would be too.
"""

import re
from typing import NamedTuple

import pyarrow as pa

from flowkb.connectors.text_dates import directives_of
from flowkb.connectors.text_notation import Notation
from flowkb.engines.duckdb.scans.plain_lines import any_of, literal
from flowkb.engines.duckdb.scans.scan import NotPlainError
from flowkb.kb.xlm.conventions import quote_value

_INTEGER = "-?(?:[0-9]{1,18}|[1-8][0-9]{18})"
_BOOLEAN = "(?:true|false|True|False|TRUE|FALSE|yes|no|Yes|No|YES|NO|[tfynTFYN01])"
_CLOCK = r"[ T](?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,6})?(?:Z|\+00|\+00:00)?)?"

_ISO_DATE = "%Y-%m-%d"
_NUMERIC_FORMAT = re.compile(r"%Y([./-])%m\1%d|%d([./-])%m\2%Y|%m([./-])%d\3%Y")
_YEAR = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_LEAP_YEAR = "(?:[0-9]{2}(?:0[48]|[2468][048]|[13579][26])|(?:0[48]|[2468][048]|[13579][26])00)"
#: Together, these years, months and days are all the dates that there are.
_CALENDAR = (
    (_YEAR, "(?:0[1-9]|1[0-2])", "(?:0[1-9]|1[0-9]|2[0-8])"),
    (_YEAR, "(?:0[13-9]|1[0-2])", "(?:29|30)"),
    (_YEAR, "(?:0[13578]|1[02])", "31"),
    (_LEAP_YEAR, "02", "29"),
)


class PlainValue(NamedTuple):
    """How the values of one column are written."""

    pattern: str
    #: SQL that makes the text, which stands for `{}`, one that DuckDB's CAST reads rightly.
    conversion: str = "{}"


def plain_value(kind: pa.DataType, notation: Notation) -> PlainValue:
    """The plain form of any type but text. It raises NotPlainError if there is none."""
    if notation.symbol or notation.is_accounting:
        raise NotPlainError
    if pa.types.is_integer(kind):
        return PlainValue(_INTEGER)
    if pa.types.is_boolean(kind):
        return PlainValue(_BOOLEAN)
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return _plain_fraction(kind, notation)
    if pa.types.is_date(kind):
        return _plain_date(directives_of(notation.date_format or _ISO_DATE))
    if pa.types.is_timestamp(kind) and not notation.date_format:
        return PlainValue(f"{_plain_date(_ISO_DATE).pattern}(?:{_CLOCK})?")
    raise NotPlainError


def _plain_fraction(kind: pa.DataType, notation: Notation) -> PlainValue:
    mark = literal(notation.decimal_mark or ".")
    # Where 1.234 may be over a thousand, the reader decides by the rest of the file.
    is_doubted = notation.doubts_points and not notation.decimal_mark
    if pa.types.is_floating(kind):
        places = "(?:[0-9]{1,2}|[0-9]{4,})" if is_doubted else "[0-9]+"
        pattern = f"-?[0-9]{{1,20}}(?:{mark}{places})?(?:[eE][+-]?[0-9]{{1,2}})?"
    else:
        whole_digits = kind.precision - kind.scale
        pattern = f"-?[0-9]{{1,{whole_digits}}}" if whole_digits else "-?0"
        most_places = min(kind.scale, 2) if is_doubted else kind.scale
        if most_places:
            pattern += f"(?:{mark}[0-9]{{1,{most_places}}})?"
    if notation.decimal_mark == ",":
        return PlainValue(pattern, "replace({}, ',', '.')")
    return PlainValue(pattern)


def _plain_date(directives: str) -> PlainValue:
    if not _NUMERIC_FORMAT.fullmatch(directives):
        raise NotPlainError
    dates = []
    for year, month, day in _CALENDAR:
        dates.append(directives.replace(".", r"\.").replace("%Y", year).replace("%m", month).replace("%d", day))
    if directives == _ISO_DATE:
        return PlainValue(any_of(dates))
    return PlainValue(any_of(dates), f"strptime({{}}, {quote_value(directives)})")
