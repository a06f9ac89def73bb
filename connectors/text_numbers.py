"""Numbers as people write them, such as `1.234,50`, `1 234.5` and `($1,200)`."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import pyarrow as pa

from flowkb.connectors.text_notation import Notation, TwoWaysError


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
MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"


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


def parse_number(text: str, kind: Any, notation: Notation) -> int | float | Decimal:
    """The number as a value of this kind, which is a type of Arrow's. It raises ValueError if it is none."""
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
        raise TwoWaysError
    if re.search(MAYBE_THOUSANDS, text) and (doubts_points or text.endswith("000")):
        raise TwoWaysError
    return marks[0]
