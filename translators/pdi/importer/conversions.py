"""PDI's conversions between data types, as expressions. Those to and from text go by the field's mask."""

import re
from datetime import datetime
from decimal import Decimal, InvalidOperation
from functools import reduce
from typing import NamedTuple

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Term
from flowkb.relational.expressions.data_types import NUMBERS, TIMES, family_of
from flowkb.relational.expressions.terms import call, cast, formula, literal, text
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.translators.patterns import pattern_for
from flowkb.translators.pdi.masks import PLAIN_MASKS, DateToken, Mask

#: What PDI takes for a number with a fraction that has no mask.
_USUAL_FRACTION = "####0.0#########"
#: The digits of a double that survive arithmetic, and the most places at which a usual number stays within them.
_SURE_DIGITS = 15
_FEW_PLACES = 6
#: No number of PDI's that a flow can hold has a greater exponent.
_GREATEST_EXPONENT = 400
#: The most grouping marks that a number is written with.
_MOST_GROUPING_MARKS = 6
_NUMBER_MASK = re.compile(r"([^#0.,E%¤']*+)([#0,]*)(?:\.(0{0,38})(#{0,38}))?([^#0.,E%¤']*)")

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH_CASES = " ".join(f"WHEN {number} THEN {name!r}" for number, name in enumerate(_MONTHS, 1))
#: The function for each unit that is written with no leading zero.
_UNPADDED_UNITS = {"M": "MONTH", "d": "DAY", "H": "HOUR"}
#: By directive: how many digits it matches if not one or two, and what it is if a mask lacks it, if not 00.
_DIGIT_COUNTS = {"%Y": "{4}", "%f": "+"}
_EPOCH = {"%Y": "1970", "%m": "01", "%d": "01"}


class _NumberMask(NamedTuple):
    """The parts of a number's mask. In `$#,##0.0# each` they are `$`, `#,##0`, `0`, `#` and ` each`."""

    prefix: str
    whole: str
    required_places: str
    optional_places: str
    suffix: str


def plain_value(written: str, data_type: str, mask: Mask) -> str | None:
    """A constant in its type's plain form. Empty text is null in PDI. It raises ValueError if it is none."""
    family = family_of(data_type)
    if family not in (*NUMBERS, *TIMES, "boolean"):
        return written or None
    stripped = written.strip()
    if not stripped:
        return None
    if family == "boolean":
        return "true" if stripped.upper() in ("Y", "YES", "TRUE", "1") else "false"
    try:
        if family in TIMES:
            return _plain_time(stripped, family, mask)
        return _plain_number(stripped, family, mask)
    except (InvalidOperation, ValueError):
        form = f" of the form {mask.format}" if mask.format.strip() else ""
        raise ValueError(f"{written!r} is no {family}{form}") from None


def converted(value: Term, given: str, wanted: str, mask: Mask) -> Term:
    """A value of the given data type in the wanted one, as PDI converts it."""
    given_family = family_of(given)
    wanted_family = family_of(wanted)
    if wanted_family in (given_family, UNKNOWN):
        return value
    if given_family == "string":
        return _from_text(formula("NULLIF(TRIM($1), '')", value), wanted, mask)
    if wanted_family == "string" and given_family != UNKNOWN:
        return as_text(value, given_family, mask)
    if wanted_family == "integer" and not _is_whole(value):
        if given_family == "double":
            value = formula("FLOOR($1 + 0.5)", value)
        elif given_family == "decimal":
            value = formula("TRUNC($1)", value)
    return cast(value, wanted)


def as_text(value: Term, family: str, mask: Mask) -> Term:
    """The text that PDI writes for a value."""
    if family == "boolean" and mask.spells_booleans:
        return formula("CAST($1 AS string)", value)
    if family == "boolean":
        return formula("CASE WHEN $1 THEN 'Y' WHEN NOT $1 THEN 'N' END", value)
    if family in TIMES:
        return _date_text(value, family, mask)
    if family not in NUMBERS:
        raise InputError(f"it converts a field of the type {family} to text.")
    if is_plain(family, mask):
        return cast(value, "string")
    number = _number_text(value, family, mask._replace(format=mask.format or _USUAL_FRACTION))
    if family == "double":
        return formula("IF($1 = CAST('NaN' AS double), 'NaN', $2)", value, number)
    return number


def is_plain(family: str, mask: Mask) -> bool:
    """Whether PDI writes such a value as flowkb does."""
    match family:
        case "integer":
            return re.fullmatch(r"#*0?(;-#*0?)?", mask.format) is not None
        case "decimal":
            return not mask.format and mask.has_decimal_point
        case "date":
            return mask.format == PLAIN_MASKS["date"]
        case _:
            return family in ("string", UNKNOWN)


def _plain_time(written: str, family: str, mask: Mask) -> str:
    to_microseconds = re.sub(r"(\.\d{6})\d+$", r"\1", written)
    moment = datetime.strptime(to_microseconds, mask.directives)
    return str(moment.date() if family == "date" else moment)


def _plain_number(written: str, family: str, mask: Mask) -> str:
    digits = written.replace(mask.grouping_mark, "").replace(mask.decimal or ".", ".")
    number = Decimal(digits.replace("∞", "Infinity"))
    if number.is_nan():
        return "NaN"
    if number.is_infinite():
        return "-INF" if number < 0 else "INF"
    if abs(number.adjusted()) > _GREATEST_EXPONENT:
        raise ValueError
    return str(int(number)) if family == "integer" else format(number, "f")


def _is_whole(value: Term) -> bool:
    match value:
        case Call("FLOOR" | "CEIL", _) | Call("ROUND", (_,)):
            return True
        case _:
            return False


def _from_text(value: Term, wanted: str, mask: Mask) -> Term:
    family = family_of(wanted)
    if family == "boolean":
        return formula("UPPER($1) IN ('Y', 'YES', 'TRUE', '1')", value)
    if family in TIMES:
        return cast(_as_iso_text(value, mask), wanted)
    if family not in NUMBERS or re.search("[%¤E]", mask.format):
        by_mask = f" by the mask {mask.format}" if mask.format else ""
        raise InputError(f"it reads text as {family}{by_mask}.")
    if "," in mask.format:
        value = call("REPLACE", value, text(mask.grouping_mark), text(""))
    if not mask.has_decimal_point:
        value = call("REPLACE", value, text(mask.decimal), text("."))
    if family == "integer":
        # PDI cuts a fraction off, where a CAST would round it.
        value = call("REGEXP_REPLACE", value, text("([0-9])[.][0-9]*$"), text(r"\1"))
    return cast(value, wanted)


def _as_iso_text(value: Term, mask: Mask) -> Term:
    r"""A date's text rearranged into ISO 8601. For `dd/MM/yyyy`, three groups are replaced by `\3-\2-\1`."""
    tokens = mask.date_tokens()
    if mask.format == PLAIN_MASKS["date"]:
        return value
    pattern = ""
    group_count = 0
    references: dict[str, str] = {}
    for token in tokens:
        if token.unit is None:
            pattern += pattern_for(token.text)
            continue
        if token.text == "yy":
            raise InputError(f"it reads a year of two digits, by the mask {mask.format}.")
        if token.text == "MMM":
            pattern += "([A-Za-z]{3})"
        else:
            pattern += "([0-9]" + _DIGIT_COUNTS.get(token.unit.directive, "{1,2}") + ")"
        group_count += 1
        references[token.unit.directive] = f"\\{group_count}"

    iso_form = "%Y-%b-%d" if "%b" in references else "%Y-%m-%d"
    if mask.has_clock:
        iso_form += " %H:%M:%S"
    if "%f" in references:
        iso_form += ".%f"
    units = _EPOCH | references
    replacement = re.sub("%.", lambda directive: units.get(directive[0], "00"), iso_form)
    iso = call("REGEXP_REPLACE", value, text(f"^{pattern}.*$"), text(replacement))
    if "%b" in references:
        iso = call("LOWER", iso)
        for number, month in enumerate(_MONTHS, 1):
            iso = call("REPLACE", iso, text(month.lower()), text(f"{number:02}"))
    return iso


def _date_text(value: Term, family: str, mask: Mask) -> Term:
    pieces = [_date_piece(value, family, token) for token in mask.date_tokens()]
    return reduce(lambda left, right: call("||", left, right), pieces or [text("")])


def _date_piece(value: Term, family: str, token: DateToken) -> Term:
    """The text for one token of a mask. Most are cut from the value's text in ISO 8601."""
    unit = token.unit
    if unit is None:
        return text(token.text)
    if family == "date" and unit.start > len("yyyy-MM-dd"):
        return text("0" * len(token.text))
    if token.text == "MMM":
        return formula(f"CASE MONTH($1) {_MONTH_CASES} END", value)
    if token.text in _UNPADDED_UNITS:
        return cast(call(_UNPADDED_UNITS[token.text], value), "string")
    iso = cast(value, "string")
    if unit.directive == "%f":
        # A fraction of a second is written without its last zeros, or not at all.
        padded = f"COALESCE(NULLIF(SUBSTRING($1, {unit.start}), ''), '0') || '000000000'"
        return formula(f"LEFT({padded}, {unit.length})", iso)
    return call("SUBSTRING", iso, unit.start, unit.length)


def _number_text(value: Term, family: str, mask: Mask) -> Term:
    """A number's text. After a semicolon, a mask may have another prefix and suffix for negative numbers."""
    positive_format, _, negative_format = mask.format.partition(";")
    positive = _number_mask(positive_format, mask)
    if negative_format:
        negative = _number_mask(negative_format, mask)
    else:
        negative = positive._replace(prefix=f"-{positive.prefix}")

    places = len(positive.required_places + positive.optional_places)
    digits = _formatted_digits(_rounded_digits(value, family, places), positive, mask)
    if family == "double":
        digits = formula("IF(ABS($1) = CAST('INF' AS double), '∞', $2)", value, digits)
    is_negative = call("<", value, 0)
    number = call("||", call("IF", is_negative, text(negative.prefix), text(positive.prefix)), digits)
    if positive.suffix or negative.suffix:
        number = call("||", number, call("IF", is_negative, text(negative.suffix), text(positive.suffix)))
    return number


def _number_mask(number_format: str, mask: Mask) -> _NumberMask:
    parts = _NUMBER_MASK.fullmatch(number_format)
    if not parts:
        raise InputError(f"it writes a number by the mask {mask.format}.")
    return _NumberMask(*parts.groups(""))


def _rounded_digits(value: Term, family: str, places: int) -> Term:
    """The text of the absolute value with just these places. Java rounds a half to the even neighbour."""
    absolute = call("ABS", value)
    rounded: Term = absolute
    if family == "decimal":
        half = f"0.{'0' * places}5"
        rounded = formula(f"IF($1 * {10**places} % 2 = 0.5, $1 - {half}, $1)", absolute)
    elif family == "double":
        rounded = call("ROUND_EVEN", absolute, places)
        if places > _FEW_PLACES:
            # Java goes by the shortest digits that give the double, and not by its exact value.
            is_small = call("<", absolute, literal(f"1e{_SURE_DIGITS - places}", "double"))
            rounded = cast(call("IF", is_small, rounded, absolute), "string")
    return cast(cast(rounded, f"decimal(38,{places})"), "string")


def _formatted_digits(digits: Term, parts: _NumberMask, mask: Mask) -> Term:
    """The digits with just the zeros at either end that the mask asks for, and with its marks."""
    replacements = []
    if parts.optional_places:
        replacements.append((f"0{{1,{len(parts.optional_places)}}}$", ""))
        if not parts.required_places:
            replacements.append((r"\.$", ""))

    least_whole_digits = parts.whole.count("0")
    if least_whole_digits > 1:
        digits = call("||", text("0" * least_whole_digits), digits)
        replacements.append((f"^0*([0-9]{{{least_whole_digits},}})", r"\1"))
    elif least_whole_digits == 0 and parts.required_places:
        replacements.append((r"^0\.", "."))
    if not mask.has_decimal_point:
        replacements.append((r"\.", mask.decimal))
    if "," in parts.whole:
        group_size = len(parts.whole.rpartition(",")[2])
        for _ in range(_MOST_GROUPING_MARKS):
            replacements.append((f"^([0-9]+)([0-9]{{{group_size}}})", rf"\1{mask.grouping_mark}\2"))

    for pattern, replacement in replacements:
        digits = call("REGEXP_REPLACE", digits, text(pattern), text(replacement))
    return digits
