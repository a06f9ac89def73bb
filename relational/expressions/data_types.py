"""The rules for the data types of a call's arguments and of its result.

A data type's *family* is its name without a size: that of `decimal(8,2)` is `decimal`. In the dictionary, each argument
of a function has a *kind*, which is a family or a word such as `same`, `number`, `text` or `count`.
"""

from collections.abc import Sequence

from flowkb.kb.dictionary.model import OPERATORS, Entry
from flowkb.kb.errors import InputError, with_article
from flowkb.relational.expressions.typed import UNKNOWN, Typed

#: Each is ordered from the narrowest family to the widest.
NUMBERS = ("integer", "decimal", "double")
TIMES = ("date", "timestamp")
#: The kinds of the arguments that are brought to one common type, each with the families that it allows, if not all.
UNIFIED: dict[str, tuple[str, ...] | None] = {"same": None, "number": NUMBERS, "time": TIMES}
MOST_DIGITS = 38
#: DuckDB holds a decimal of up to so many digits in 64 bits, and has other rules for a wider one.
NARROW_DIGITS = 18
#: A decimal of so many digits has one nearest double, which every engine finds.
DOUBLE_DIGITS = 15

_NARROWER = {"double": ("integer", "decimal"), "timestamp": ("date",)}


def family_of(data_type: str) -> str:
    return data_type.partition("(")[0]


def precision_of(data_type: str) -> int:
    """The digits that a decimal has, with those after the point."""
    return int(data_type.removeprefix("decimal(").partition(",")[0])


def scale_of(data_type: str) -> int:
    """The places after the point that a decimal has. Any other type has none."""
    return int(data_type.rstrip(")").partition(",")[2] or 0)


def argument_kinds(function: Entry, count: int) -> list[str]:
    """The kind of each of so many arguments. In the dictionary, `?` marks one as optional and `...` as repeated."""
    if function.arguments is None:
        return [UNKNOWN] * count
    listed = function.arguments.split()
    repeats = bool(listed) and listed[-1].endswith("...")
    fewest = sum(not kind.endswith(("?", "...")) for kind in listed)
    if repeats and function.category in OPERATORS:
        fewest += 1
    if count < fewest or (count > len(listed) and not repeats):
        noun = "argument" if count == 1 else "arguments"
        raise InputError(f"{function.name} takes ({', '.join(listed)}), and is given {count} {noun}.")
    return [listed[min(place, len(listed) - 1)].rstrip("?.") for place in range(count)]


def widens(value: Typed, wanted: str) -> bool:
    """Whether the value becomes the wanted type with no CAST written."""
    return value.family in (wanted, UNKNOWN, *_NARROWER.get(wanted, ())) or _is_quoted(value)


def common_type(subject: str, values: Sequence[Typed], allowed: tuple[str, ...] | None = None) -> str:
    """The widest of the values' types. A null, or text in quotes, takes the type of what it stands beside.

    `subject` is the function or the column that needs one type, and `allowed` the families that it takes, if not all.
    """
    deciding = [value for value in values if value.family != UNKNOWN and not _is_quoted(value)]
    if not deciding and allowed:
        return allowed[-1]
    if not deciding:
        return "string" if values else UNKNOWN
    for value in deciding:
        if allowed and value.family not in allowed:
            wanted = "a number" if allowed == NUMBERS else "a date or a timestamp"
            given = f"{value.in_message}, {with_article(value.data_type)}"
            hint = ""
            if subject in ("+", "-") and value.family in TIMES:
                hint = " Use an INTERVAL, or DAYS_BETWEEN(later, earlier) of two dates."
            raise InputError(f"{subject} takes {wanted}, and is given {given}.{hint}")
    widest = _widest_family(subject, {value.family for value in deciding})
    data_types = {value.data_type for value in deciding}
    if widest != "decimal":
        return widest
    if len(data_types) == 1:
        return data_types.pop()
    return f"decimal({MOST_DIGITS},{max(map(scale_of, data_types))})"


def result_type(function: Entry, arguments: Sequence[Typed], common: str) -> str:
    """The type that the function gives, if `common` is that of its unified arguments.

    A decimal keeps its places, a product has those of both sides, and each may be as large as a decimal can.
    """
    if function.result not in ("same", ""):
        return function.result
    if common == UNKNOWN and arguments:
        return arguments[0].data_type
    if family_of(common) != "decimal":
        return common
    kinds = argument_kinds(function, len(arguments))
    scales = [scale_of(value.data_type) for value, kind in zip(arguments, kinds, strict=True) if kind in UNIFIED]
    scale = sum(scales) if function.name == "*" else max(scales)
    return f"decimal({MOST_DIGITS},{min(scale, MOST_DIGITS)})"


def _widest_family(subject: str, families: set[str]) -> str:
    if len(families) == 1:
        return next(iter(families))
    for ladder in (NUMBERS, TIMES):
        if families.issubset(ladder):
            return max(families, key=ladder.index)
    given = " and ".join(map(with_article, sorted(families)))
    advice = "CAST one to the other."
    if "integer" in families and not families.isdisjoint(TIMES):
        advice += " A date goes in single quotes, as in '2024-01-31'."
    elif "string" in families and not families.isdisjoint(NUMBERS):
        advice += " A code goes in single quotes, as in '02134'."
    raise InputError(f"{subject} is given {given}. {advice}")


def _is_quoted(value: Typed) -> bool:
    return value.family == "string" and value.constant is not None
