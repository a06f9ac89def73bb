"""How a column of text writes its values: its decimal mark, and the order of day and month."""

from typing import NamedTuple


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


class TwoWaysError(Exception):
    """One text could be read in two ways. Its place is not known yet."""
