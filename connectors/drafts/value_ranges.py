"""Whether a database's numbers and times are within the ranges of flowkb's data types."""

from flowkb.connectors.drafts.model import DraftColumn, check
from flowkb.relational.expressions.data_types import MOST_DIGITS


def stored_column(label: str, data_type: str | None) -> DraftColumn:
    """A column of this data type, or with none, one whose numbers or times can only be held as text."""
    if data_type:
        return DraftColumn(label, data_type, is_certain=True)
    doubt = check(
        "this column is read as text, since some of its values are outside the range of numbers or dates that flowkb "
        "supports."
    )
    return DraftColumn(label, "string", is_certain=True, notes=(doubt,))


def outside_calendar(time: str) -> str:
    """An aggregate in SQL: whether any of these times is infinite, or otherwise not in the years 1 to 9999."""
    return f"(min({time}) < DATE '0001-01-01' OR max({time}) >= DATE '10000-01-01')"


def decimal_type(largest: str, places: int) -> str | None:
    """The decimal with these places, if one can also hold the digits of this whole number."""
    if len(largest.lstrip("-0")) + places > MOST_DIGITS:
        return None
    return f"decimal({MOST_DIGITS},{places})"
