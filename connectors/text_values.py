"""Text to typed values, in the notations that people's files have.

A *notation* is how a column writes its values: its decimal mark, and the order of day and month. Nothing is guessed,
and nothing becomes null. A value that the known notation leaves open raises UndecidedError:

    "1.234,50"   as a double, with the decimal mark ","     1234.5
    "1,234"      as a double, with no known mark            UndecidedError
    "n/a"        as a double                                MisfitError
"""

import base64
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from flowkb.connectors.python_values import array_of, scalar_of
from flowkb.connectors.shown_values import brief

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


def _number_pattern(decimal_mark: str, thousands_mark: str) -> re.Pattern[str]:
    in_threes = rf"[1-9]\d{{0,2}}(?:[{thousands_mark}]\d{{3}})+"
    # As in India: 12,34,567.
    in_twos = rf"[1-9]\d?(?:[{thousands_mark}]\d\d)+[{thousands_mark}]\d{{3}}"
    whole = rf"(?:{in_threes}|{in_twos}|\d+)" if thousands_mark == "," else rf"(?:{in_threes}|\d+)"
    digits = rf"(?:{whole}(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+)"
    return re.compile(rf"[+-]?{digits}(?:[eE][+-]?\d{{1,3}})?", re.ASCII)


#: By decimal mark.
_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_DIGIT = re.compile(r"\d")
#: A space or an apostrophe between thousands.
_DIGIT_GAP = re.compile(r"(?<=\d)[ '\u2019\u00a0\u202f](?=\d{3}(?!\d))")
#: A number such as 1.234, whose point may be either mark.
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"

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


class Notation(NamedTuple):
    """How one column writes its values, as far as that is known."""

    decimal_mark: str | None = None
    day_first: bool | None = None
    date_format: str | None = None
    #: Whether `1.234` may well be over a thousand, as in a file with semicolons.
    doubts_points: bool = False
    #: The sign of a currency or a unit, which may stand before or after a number.
    symbol: str = ""
    #: Whether `(12)` and `12-` are negative.
    is_accounting: bool = False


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


class _TwoWaysError(Exception):
    """One text could be read in two ways. Its place is not known yet."""


# Arrays of text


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
        return not pc.match_substring_regex(texts, _MAYBE_THOUSANDS).true_count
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
        except _TwoWaysError:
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
        return _parse_time(text, kind, notation)
    return _parse_number(text, kind, notation)


def _parse_boolean(word: str) -> bool:
    if word not in _TRUE and word not in _FALSE:
        raise ValueError
    return word in _TRUE


# Numbers


def decimal_mark_in(texts: Iterable[str]) -> str | None:
    """The decimal mark of the first number that can be read in only one way."""
    for text in texts:
        marks = possible_marks(text.strip())
        if len(marks) == 1:
            return marks[0]
    return None


def number_in(text: str, notation: Notation) -> Decimal:
    """The number that one text is, with a point where it could have either mark. It raises ValueError if it is none."""
    digits = _plain_digits(bare_number(text, notation))
    marks = [notation.decimal_mark] if notation.decimal_mark else possible_marks(digits)
    if not marks:
        raise ValueError
    return _parse_decimal(digits, notation._replace(decimal_mark=marks[0]))


def bare_number(text: str, notation: Notation) -> str:
    """The number without its symbol, and with any minus in front: `($1,200)` gives `-1,200`."""
    if notation.symbol:
        before, _, after = text.partition(notation.symbol)
        # Between digits it is no symbol, and the text is no number.
        if not (_DIGIT.search(before) and _DIGIT.search(after)):
            text = before.strip() + after.strip()
    if notation.is_accounting and text.startswith("(") and text.endswith(")"):
        return "-" + text[1:-1].strip()
    if notation.is_accounting and text.endswith("-"):
        return "-" + text[:-1].strip()
    return text


def without_point(number: str) -> str:
    """The same number in a form that no decimal mark can make another: `1.234` gives `1234e-3`."""
    if "." not in number:
        return number
    is_negative, digits, exponent = Decimal(number).as_tuple()
    sign = "-" if is_negative else ""
    return f"{sign}{''.join(map(str, digits))}e{exponent}"


def possible_marks(text: str) -> list[str]:
    """The decimal marks with which this text is a number."""
    digits = _plain_digits(text)
    return [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(digits)]


def _plain_digits(text: str) -> str:
    """The number with no gaps between its thousands, and a hyphen for a typesetter's minus."""
    return _DIGIT_GAP.sub("", text).replace("\u2212", "-")


def _parse_number(text: str, kind: Any, notation: Notation) -> int | float | Decimal:
    if pa.types.is_floating(kind) and text.lower().lstrip("+-") in ("nan", "inf", "infinity"):
        return float(text)
    number = _parse_decimal(_plain_digits(bare_number(text, notation)), notation)
    if pa.types.is_floating(kind):
        return float(number)
    if not pa.types.is_integer(kind):
        return number
    if number != int(number):
        raise ValueError
    return int(number)


def _parse_decimal(text: str, notation: Notation) -> Decimal:
    mark = notation.decimal_mark
    if not mark:
        mark = _evident_mark(text, notation.doubts_points)
    elif not _NUMBERS[mark].fullmatch(text):
        raise ValueError
    if mark == ".":
        return Decimal(text.replace(",", ""))
    return Decimal(text.replace(".", "").replace(",", "."))


def _evident_mark(text: str, doubts_points: bool) -> str:
    """The decimal mark of a number in a column whose mark is not known. Any comma is left to the whole column."""
    marks = possible_marks(text)
    if not marks:
        raise ValueError
    if "," in text:
        raise _TwoWaysError
    if re.search(_MAYBE_THOUSANDS, text) and (doubts_points or text.endswith("000")):
        raise _TwoWaysError
    return marks[0]


# Dates and times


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


def _parse_time(text: str, kind: Any, notation: Notation) -> date | datetime:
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
        raise _TwoWaysError
    if notation.day_first is None and first != second:
        raise _TwoWaysError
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
