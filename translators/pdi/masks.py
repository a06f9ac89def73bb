"""Java's masks, such as `#,##0.00` and `dd/MM/yyyy`, by which PDI reads and writes a field as text."""

import re
from typing import NamedTuple

from flowkb.kb.errors import InputError

#: What PDI takes for a date that has no mask.
USUAL_TIME = "yyyy/MM/dd HH:mm:ss.SSS"
#: The masks under which text has all of a value, in its plain form.
PLAIN_MASKS = {
    "integer": "#",
    "double": "0.0################",
    "date": "yyyy-MM-dd",
    "timestamp": "yyyy-MM-dd HH:mm:ss.SSSSSS",
}


class DateUnit(NamedTuple):
    """A year, a month or such: strptime's directive for it, and where it stands in ISO 8601, counted from 1."""

    directive: str
    start: int
    length: int


_UNITS = {
    "yyyy": DateUnit("%Y", 1, 4),
    "yy": DateUnit("%y", 3, 2),
    "MM": DateUnit("%m", 6, 2),
    "M": DateUnit("%m", 6, 2),
    "MMM": DateUnit("%b", 6, 2),
    "dd": DateUnit("%d", 9, 2),
    "d": DateUnit("%d", 9, 2),
    "HH": DateUnit("%H", 12, 2),
    "H": DateUnit("%H", 12, 2),
    "mm": DateUnit("%M", 15, 2),
    "ss": DateUnit("%S", 18, 2),
    "SSS": DateUnit("%f", 21, 3),
    "SSSSSS": DateUnit("%f", 21, 6),
    "SSSSSSSSS": DateUnit("%f", 21, 9),
}
#: A run of one letter, text in quotes, or other text.
_DATE_TOKEN = re.compile(r"([A-Za-z])\1*|'[^']*'|[^A-Za-z']+")


class DateToken(NamedTuple):
    """A part of a date's mask. One with no unit is plain text."""

    text: str
    unit: DateUnit | None


class Mask(NamedTuple):
    """A field's format, with its decimal mark, its mark between groups of digits, and its length."""

    format: str = ""
    decimal: str = ""
    group: str = ""
    length: int = -1
    #: The hidden column with the text that the field was read from, if an output may copy that.
    source_text: str = ""

    def over(self, earlier: "Mask") -> "Mask":
        """This mask, with what it leaves open taken from the earlier one."""
        return Mask(
            format=self.format or earlier.format,
            decimal=self.decimal or earlier.decimal,
            group=self.group or earlier.group,
            length=self.length if self.length >= 0 else earlier.length,
        )

    @property
    def has_clock(self) -> bool:
        unquoted = re.sub("'[^']*'", "", self.format or USUAL_TIME)
        return bool(re.search("[HhkKms]", unquoted))

    @property
    def has_decimal_point(self) -> bool:
        return self.decimal in ("", ".")

    @property
    def spells_booleans(self) -> bool:
        """Whether a boolean is written as true or false, and not as Y or N."""
        return self.length >= 3

    @property
    def grouping_mark(self) -> str:
        """The mark between groups of digits, which is never the decimal mark."""
        if self.group and self.group != (self.decimal or "."):
            return self.group
        return "." if self.decimal == "," else ","

    def date_tokens(self) -> list[DateToken]:
        tokens = []
        for found in _DATE_TOKEN.finditer(self.format or USUAL_TIME):
            part = found[0]
            if part in _UNITS:
                tokens.append(DateToken(part, _UNITS[part]))
            elif part[0].isascii() and part[0].isalpha():
                raise InputError(f"its mask {self.format} has {part}, which flowkb does not read.")
            else:
                tokens.append(DateToken(part.strip("'") or "'", None))
        return tokens

    @property
    def directives(self) -> str:
        """A date's mask as strptime has it."""
        tokens = self.date_tokens()
        used = [token.unit.directive for token in tokens if token.unit]
        if "%y" in used:
            raise InputError(
                f"its mask {self.format} has a year of two digits, whose century PDI takes from the clock."
            )
        if len(set(used)) < len(used):
            raise InputError(f"its mask {self.format} has a part of a date twice.")
        return "".join(token.unit.directive if token.unit else token.text.replace("%", "%%") for token in tokens)
