"""The data type and the format of a text file's column of dates. The run's own parser is tried on all its values."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from flowkb.connectors.arrow_types import arrow_type
from flowkb.connectors.drafts.cell_forms import CellForm
from flowkb.connectors.drafts.model import ColumnReading, check
from flowkb.connectors.text_notation import Notation
from flowkb.connectors.text_values import MisfitError, from_text

#: The start of a form in which the order of day and month is open.
_IN_DIGITS = re.compile(r"99?(?P<separator>[./-])99?(?P=separator)(?P<year>9999|99)(?!9)")
_WITH_MONTH_AND_SHORT_YEAR = re.compile(r"99?(?P<separator>[ -])[A-Za-z]{3}(?P=separator)99(?!9)")
#: A number of a version, such as 1.2.10, is no date.
_VERSION = re.compile(r"9\.9+\.99?|9+\.9\.99?|9+\.9+\.9")


def date_reading(dates: list[CellForm], values: Any, day_first: bool | None) -> ColumnReading:
    """How to read a column that has these forms and these different values. `day_first` is the other columns' order."""
    if any(_VERSION.fullmatch(date.form) for date in dates):
        return ColumnReading("string")
    data_type = "timestamp" if any(":" in date.form for date in dates) else "date"
    values = pc.cast(values, pa.string())
    misfits = {pattern: _misfit(values, data_type, pattern) for pattern in _possible_formats(dates)}
    fitting = [pattern for pattern, misfit in misfits.items() if misfit is None]
    if not fitting:
        causes = " and ".join(dict.fromkeys(map(str, misfits.values())))
        return ColumnReading(
            "string", notes=(check(f"this column is read as text, since no one format fits all its dates: {causes}."),)
        )

    notes: tuple[str, ...] = ()
    if len(fitting) > 1 and day_first is not None:
        like_the_others = [pattern for pattern in fitting if pattern.startswith("DD" if day_first else "MM")]
        fitting = like_the_others or fitting
        notes = ("The order of day and month is that of the file's other dates.",)
    if len(fitting) > 1:
        doubt = (
            f"{dates[0].example!r} may be {' or '.join(fitting)}. A run stops with an error until you set "
            '"date_format".'
        )
        return ColumnReading(data_type, notes=(check(doubt),), takes_markers=True, is_undecided=True)
    settings = {"date_format": fitting[0]} if fitting[0] else {}
    return ColumnReading(data_type, settings, notes, takes_markers=True)


def _possible_formats(dates: list[CellForm]) -> list[str]:
    """The formats to try. An empty one stands for those that need no setting, such as ISO 8601."""
    for date in dates:
        named = _WITH_MONTH_AND_SHORT_YEAR.match(date.form)
        if named:
            return [named["separator"].join(("%d", "%b", "%y"))]
        parts = _IN_DIGITS.match(date.form)
        if parts:
            year = "Y" * len(parts["year"])
            orders = [("DD", "MM", year), ("MM", "DD", year)]
            if year == "YY" and parts["separator"] == "-":
                orders.append((year, "MM", "DD"))
            return [parts["separator"].join(order) for order in orders]
    return [""]


def _misfit(values: Any, data_type: str, pattern: str) -> str | None:
    """A value that cannot be read with this format, in words, if there is one."""
    try:
        from_text(values, arrow_type(data_type), Notation(date_format=pattern or None))
    except MisfitError as error:
        return f"{error.value!r} is not {pattern or 'a date'}"
    return None
