"""DuckDB's `date_diff`, `strftime` and arithmetic on dates, written out in functions that every engine has.

date_diff('year', a, b)   YEAR(b) - YEAR(a)
strftime(t, '%d/%m')      LPAD(CAST(DAY(t) AS string), 2, '0') || '/' || LPAD(CAST(MONTH(t) AS string), 2, '0')
"""

import re
from collections.abc import Sequence

from flowkb.kb.errors import InputError, listing
from flowkb.kb.expressions.model import Call, Constant, Term, balanced
from flowkb.relational.expressions.terms import call, formula, text

_DAYS = "DAYS_BETWEEN(CAST($2 AS date), CAST($1 AS date))"
_HOURS = f"{_DAYS} * 24 + (HOUR(CAST($2 AS timestamp)) - HOUR(CAST($1 AS timestamp)))"
_MINUTES = f"({_HOURS}) * 60 + (MINUTE(CAST($2 AS timestamp)) - MINUTE(CAST($1 AS timestamp)))"
#: How many starts of each unit lie after $1, up to $2. Weeks are the exception: they are whole runs of seven days.
_DIFFERENCES = {
    "year": "YEAR($2) - YEAR($1)",
    "quarter": "(YEAR($2) - YEAR($1)) * 4 + (QUARTER($2) - QUARTER($1))",
    "month": "(YEAR($2) - YEAR($1)) * 12 + (MONTH($2) - MONTH($1))",
    "week": f"{_DAYS} DIV 7",
    "day": _DAYS,
    "hour": _HOURS,
    "minute": _MINUTES,
    "second": f"({_MINUTES}) * 60 + (SECOND(CAST($2 AS timestamp)) - SECOND(CAST($1 AS timestamp)))",
}

_MONTH_NAME = (
    "SPLIT_PART('January February March April May June July August September October November December', ' ', "
    "MONTH($1))"
)
_DAY_NAME = "SPLIT_PART('Monday Tuesday Wednesday Thursday Friday Saturday Sunday', ' ', ISODOW($1))"
#: For each code of strftime that stands for a number: that number, and the digits that zeros fill it out to.
_NUMBER_CODES = {
    "Y": ("YEAR($1)", 4),
    "y": ("ABS(YEAR($1)) % 100", 2),
    "G": ("YEAR(ADD_DAYS($1, 4 - ISODOW($1)))", 4),
    "m": ("MONTH($1)", 2),
    "d": ("DAY($1)", 2),
    "j": ("DAY_OF_YEAR($1)", 3),
    "u": ("ISODOW($1)", 1),
    "w": ("ISODOW($1) % 7", 1),
    "V": ("WEEK($1)", 2),
    "U": ("(DAY_OF_YEAR($1) + 6 - ISODOW($1) % 7) DIV 7", 2),
    "W": ("(DAY_OF_YEAR($1) + 7 - ISODOW($1)) DIV 7", 2),
    "H": ("HOUR(CAST($1 AS timestamp))", 2),
    "I": ("(HOUR(CAST($1 AS timestamp)) + 11) % 12 + 1", 2),
    "M": ("MINUTE(CAST($1 AS timestamp))", 2),
    "S": ("SECOND(CAST($1 AS timestamp))", 2),
}
_WORD_CODES = {
    "B": _MONTH_NAME,
    "b": f"LEFT({_MONTH_NAME}, 3)",
    "A": _DAY_NAME,
    "a": f"LEFT({_DAY_NAME}, 3)",
    "p": "SPLIT_PART('AM PM', ' ', HOUR(CAST($1 AS timestamp)) DIV 12 + 1)",
}
#: A code, which with a minus is not filled out with zeros; or the text between codes.
_PATTERN_PART = re.compile(r"%(?P<minus>-?)(?P<code>.?)|[^%]+", re.DOTALL)


def day_arithmetic(left: Term, operator: str, right: Term, left_family: str, right_family: str) -> Call | None:
    """`left + right` or `left - right`, if that moves a date by days or counts the days between two dates."""
    match left_family, operator, right_family:
        case "date", "-", "date":
            return call("DAYS_BETWEEN", left, right)
        case "date", "+", "integer":
            return call("ADD_DAYS", left, right)
        case "date", "-", "integer":
            return call("ADD_DAYS", left, call("NEGATE", right))
        case "integer", "+", "date":
            return call("ADD_DAYS", right, left)
    return None


def written_out(function: str, arguments: Sequence[Term]) -> Term | None:
    """What a call of `date_diff` or `strftime` means. None for any other function, and InputError for a wrong call."""
    if function.lower() in ("date_diff", "datediff"):
        return _difference(arguments)
    if function.lower() == "strftime":
        return _formatted(arguments)
    return None


def _difference(arguments: Sequence[Term]) -> Term:
    match arguments:
        case [Constant(str(unit), "string"), start, end] if unit.lower().removesuffix("s") in _DIFFERENCES:
            return formula(_DIFFERENCES[unit.lower().removesuffix("s")], start, end)
    units = listing(_DIFFERENCES, "or", most=len(_DIFFERENCES))
    raise InputError(f"date_diff is written date_diff('day', start, end), with one of the units {units}.")


def _formatted(arguments: Sequence[Term]) -> Term:
    match arguments:
        # DuckDB takes them in either order.
        case [moment, Constant(str(pattern), "string")] | [Constant(str(pattern), "string"), moment]:
            parts = [_formatted_part(moment, part) for part in _PATTERN_PART.finditer(pattern)]
            if not all(isinstance(part, Constant) for part in parts):
                return balanced("||", parts)
    raise InputError("strftime takes a date or a timestamp, and a pattern in quotes, as in strftime(day, '%Y-%m').")


def _formatted_part(moment: Term, part: re.Match[str]) -> Term:
    """The text for one code of a pattern, or for what stands between two."""
    code = part["code"]
    if code is None:
        return text(part[0])
    if part[0] == "%%":
        return text("%")
    if code in _WORD_CODES and not part["minus"]:
        return formula(_WORD_CODES[code], moment)
    if code not in _NUMBER_CODES:
        known = " ".join(f"%{letter}" for letter in (*_NUMBER_CODES, *_WORD_CODES))
        raise InputError(f"strftime has no {part[0]} here. It has {known}.")
    number, width = _NUMBER_CODES[code]
    digits = f"CAST({number} AS string)"
    if part["minus"]:
        return formula(digits, moment)
    padded = f"LPAD({digits}, {width}, '0')"
    if code in ("Y", "G"):
        # LPAD would cut a year of five digits, and put zeros before a minus.
        padded = f"IF({number} BETWEEN 0 AND 999, {padded}, {digits})"
    return formula(padded, moment)
