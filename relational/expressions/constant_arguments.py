"""The arguments that must be constants: a quantile's fraction, the number in NTILE or NTH_VALUE, and a time zone.

Each engine has its own limits and its own errors for these, so they are checked here, before any engine sees them.
"""

from decimal import Decimal, InvalidOperation
from functools import cache

from flowkb.kb.dictionary.model import Entry
from flowkb.kb.errors import InputError, did_you_mean, near_spellings
from flowkb.relational.expressions.data_types import NUMBERS
from flowkb.relational.expressions.typed import Typed

#: With more, the product of a fraction and a count of rows does not fit Spark's decimals.
_MOST_PLACES = 17


def fraction_text(function: Entry, value: Typed) -> str:
    """The digits of a constant from 0 to 1. Any other value raises InputError."""
    fraction = _number(value)
    if fraction is None or not 0 <= fraction <= 1:
        raise InputError(f"{function.name} takes a constant from 0 to 1, such as 0.9, and is given {value.in_message}.")
    return format(round(abs(fraction), _MOST_PLACES).normalize(), "f")


def ordinal_text(function: Entry, value: Typed) -> str:
    """The digits of a whole constant from 1 that fits 32 bits. Any other value raises InputError."""
    number = _number(value)
    if number is None or not 1 <= number < 2**31 or number != int(number):
        raise InputError(f"{function.name} takes a whole constant from 1, such as 4, and is given {value.in_message}.")
    return str(int(number))


def _number(value: Typed) -> Decimal | None:
    """The value, if it is a finite constant. Text counts, since a parameter's value may come as text."""
    if value.constant is None or value.family not in (*NUMBERS, "string"):
        return None
    try:
        number = Decimal(value.constant)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def zone_name(function: Entry, value: Typed) -> str:
    """The tz database's spelling of the zone that a constant names in any letter case. Else it raises InputError."""
    if value.constant is None or value.family != "string":
        wanted = "a time zone in quotes, such as 'Europe/Paris'"
        raise InputError(f"{function.name} takes {wanted}, and is given {value.in_message}.")
    zones = _zones()
    wanted = value.constant.casefold()
    if wanted in zones:
        return zones[wanted]
    near = [zone for folded, zone in zones.items() if folded.endswith("/" + wanted.replace(" ", "_"))]
    hint = did_you_mean(near or near_spellings(value.constant, zones.values()))
    raise InputError(f"{function.name} has no time zone {value.constant!r}. Name one as Area/City, or write UTC.{hint}")


@cache
def _zones() -> dict[str, str]:
    """The zones by their names in lower case.

    Names with no area are left out, since engines differ on them: CET has summer time in DuckDB and none in PostgreSQL.
    """
    from zoneinfo import available_timezones

    names = ["UTC", *sorted(name for name in available_timezones() if "/" in name)]
    return {name.casefold(): name for name in names}
