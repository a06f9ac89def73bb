"""Dates and times as people write them, such as `31/01/2024`, `Jan 31, 2024` and `2024-01-31 2:30 PM`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Any

import pyarrow as pa

from flowkb.connectors.text_notation import Notation, TwoWaysError

_NUMERIC_DATE = re.compile(
    r"(?P<first>\d{1,4})(?P<separator>[./-])(?P<second>\d{1,2})(?P=separator)(?P<third>\d{1,4})"
    r"(?:,?[ T]+(?P<clock>.+))?",
    re.ASCII,
)
_DATES_WITH_MONTH_NAMES = ("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y")
_DATE_AND_CLOCK = re.compile(r"(?P<date>.{1,20}\d{4}),? (?P<clock>\d{1,2}:.+)")
_CLOCK = re.compile(
    r"(?P<hour>\d{1,2})(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|[+-]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)
#: strptime's directive for each part of a date_format. A part comes before any that it starts with.
_DIRECTIVES = {
    "YYYY": "%Y",
    "yyyy": "%Y",
    "YY": "%y",
    "yy": "%y",
    "MM": "%m",
    "DD": "%d",
    "dd": "%d",
    "HH": "%H",
    "mm": "%M",
    "MI": "%M",
    "ss": "%S",
    "SS": "%S",
}


def day_first_in(texts: Iterable[str]) -> bool | None:
    """Whether the day comes before the month, by the first date that can be read in only one way."""
    for text in texts:
        parts = _NUMERIC_DATE.fullmatch(text.strip())
        if parts and len(parts["third"]) == 4:
            if int(parts["first"]) > 12:
                return True
            if int(parts["second"]) > 12:
                return False
    return None


def directives_of(pattern: str) -> str:
    """A date_format as strptime has it: `DD/MM/YYYY` gives `%d/%m/%Y`."""
    if "%" in pattern:
        return pattern
    return re.sub("|".join(_DIRECTIVES), lambda part: _DIRECTIVES[part[0]], pattern)


def is_date_format(pattern: str) -> bool:
    """Whether strptime can read a date that is written in this pattern."""
    directives = directives_of(pattern)
    try:
        example = datetime(2000, 1, 1, tzinfo=UTC).strftime(directives)
        datetime.strptime(example, directives)
    except (ValueError, re.error):
        return False
    return True


def parse_time(text: str, kind: Any, notation: Notation) -> date | datetime:
    """A date, which must have no time of day, or a timestamp, which is in UTC unless it names a zone."""
    moment = _parse_moment(text, notation)
    if not pa.types.is_date(kind):
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    if moment.time() != time():
        raise ValueError
    return moment.date()


def _parse_moment(text: str, notation: Notation) -> datetime:
    if notation.date_format:
        with suppress(ValueError):
            return _parse_by_format(text, directives_of(notation.date_format))
    parts = _NUMERIC_DATE.fullmatch(text)
    if parts:
        midnight = datetime.combine(_numeric_date(parts, notation), time())
        return _at_clock(midnight, parts["clock"])
    with suppress(ValueError):
        return _parse_with_month_name(text)
    return datetime.fromisoformat(text)


def _parse_by_format(text: str, directives: str) -> datetime:
    """The moment in a text that has the format, or has it and then a time of day."""
    try:
        return datetime.strptime(text, directives)
    except ValueError:
        day, _, clock = text.partition(" ")
        return _at_clock(datetime.strptime(day, directives), clock)


def _parse_with_month_name(text: str) -> datetime:
    day, clock = text, None
    parts = _DATE_AND_CLOCK.fullmatch(text)
    if parts:
        day, clock = parts.groups()
    for directives in _DATES_WITH_MONTH_NAMES:
        with suppress(ValueError):
            return _at_clock(datetime.strptime(day, directives), clock)
    raise ValueError


def _numeric_date(parts: re.Match[str], notation: Notation) -> date:
    first, second, third = map(int, parts.group("first", "second", "third"))
    if len(parts["first"]) == 4:
        return date(year=first, month=second, day=third)
    if notation.date_format:
        # The format was tried, and this is not in it.
        raise ValueError
    if len(parts["third"]) != 4:
        raise TwoWaysError
    if notation.day_first is None and first != second:
        raise TwoWaysError
    if notation.day_first:
        return date(year=third, month=second, day=first)
    return date(year=third, month=first, day=second)


def _at_clock(day: datetime, clock: str | None) -> datetime:
    """The day at a time such as `14:30`, `2:30 PM` or `14:30:05.5+02:00`, if there is one."""
    if not clock:
        return day
    parts = _CLOCK.fullmatch(clock)
    if not parts:
        raise ValueError
    hour = int(parts["hour"])
    if parts["half"]:
        hour %= 12
        if parts["half"].upper() == "PM":
            hour += 12
    zone = (parts["zone"] or "").upper().replace("UTC", "Z")
    return datetime.combine(day, time.fromisoformat(f"{hour:02}{parts['rest']}{zone}"))
