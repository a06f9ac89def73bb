"""Values that are given as text: whether one fits a data type, lengths of time, and `${NAME}` variables."""

import re
from collections.abc import Callable, Mapping
from datetime import date, datetime

#: `${NAME}`, or `${NAME:-default}`
VARIABLE = re.compile(r"\$\{(\w+)(?::-([^{}]*))?\}")
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_FORMS = {
    "integer": (r"[+-]?[0-9]+", "a whole number"),
    "double": (rf"{_NUMBER}(?:[eE][+-]?[0-9]+)?|[+-]?INF|NaN", "a number such as 2.5"),
    "boolean": ("(?i:true|false)", "true or false"),
}
#: In place of a length of time.
NO_WINDOW = "none"
_DURATION = re.compile(
    r"(?P<amount>[0-9]{1,9}(?:\.[0-9]{1,6})?)\s*"
    r"(?:(?P<ms>ms|millisecond)|(?P<s>s)(?:ec|econd)?|(?P<m>m)(?:in|inute)?|(?P<h>h)(?:our)?|(?P<d>d)(?:ay)?|)s?"
)
_SECONDS_IN_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def is_plain_text(text: str) -> bool:
    """Whether the text has no NUL, which ends a path or a statement, and no surrogate from a byte that is not UTF-8."""
    return not re.search(r"[\0\ud800-\udfff]", text)


def misfit(value: str, data_type: str) -> str | None:
    """None if the value is of the data type, and otherwise what such a value looks like: `a whole number`."""
    if data_type in _FORMS:
        pattern, expected = _FORMS[data_type]
        return None if re.fullmatch(pattern, value) else expected
    decimal = re.fullmatch(r"decimal\((\d+),\s*(\d+)\)", data_type)
    if decimal:
        return _decimal_misfit(value, precision=int(decimal[1]), scale=int(decimal[2]))
    if data_type == "date" and not parses(date.fromisoformat, value):
        return "a date such as 2024-01-31"
    if data_type == "timestamp" and not parses(datetime.fromisoformat, value):
        return "a time such as 2024-01-31T09:30:00Z"
    return None


def _decimal_misfit(value: str, precision: int, scale: int) -> str | None:
    whole, _, fraction = value.lstrip("+-").partition(".")
    fits = len(whole.lstrip("0")) <= precision - scale and len(fraction.rstrip("0")) <= scale
    if fits and re.fullmatch(_NUMBER, value):
        return None
    return f"a number with at most {precision - scale} digits before the point and {scale} after"


def parses(parse: Callable[[str], object], value: str) -> bool:
    """Whether `parse` takes the value, and so raises no ValueError."""
    try:
        parse(value)
    except ValueError:
        return False
    return True


def option_misfit(value: str, data_type: str) -> str | None:
    """The `misfit` of an option's value. One with a `${NAME}` passes, since that is only known at run time."""
    return None if VARIABLE.search(value) else misfit(value, data_type)


def seconds_in(text: str) -> float | None:
    """The seconds in a length of time, such as `90`, `1.5 h` or `10 minutes`. None if the text is not one."""
    duration = _DURATION.fullmatch(text.strip().lower())
    if not duration:
        return None
    amount = float(duration["amount"])
    for unit, seconds in _SECONDS_IN_UNIT.items():
        if duration[unit]:
            return amount * seconds
    return amount


def with_values(text: str, values: Mapping[str, str], unset: Callable[[str], str] = "${{{}}}".format) -> str:
    """The text with each variable's value, else its default, else what `unset` gives for its name."""

    def value(variable: re.Match[str]) -> str:
        found = values.get(variable[1], variable[2])
        return unset(variable[1]) if found is None else found

    return VARIABLE.sub(value, text)
