"""A window's *frame*: the rows of a group that an aggregate takes, counted from the current row.

xLM writes one as SQL does: `ROWS BETWEEN 2 PRECEDING AND CURRENT ROW` counts rows, and
`RANGE BETWEEN INTERVAL '6' DAY PRECEDING AND CURRENT ROW` goes by the values of the window's one sort key.
"""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import ANALYTIC
from flowkb.kb.errors import InputError, with_article
from flowkb.kb.expressions.model import Call, Term, walk

ROWS = "ROWS"
RANGE = "RANGE"
UNBOUNDED = Decimal("Infinity")
#: The analytic functions that go by a frame, as aggregates do. The others go by a row's place in its whole group.
_FRAMED_FUNCTIONS = ("FIRST_VALUE", "LAST_VALUE", "NTH_VALUE")
#: Spark holds a number of rows, and one of days or months, in 32 bits.
_LARGEST_COUNT = 2**31 - 1

_FRAME = re.compile(r"(ROWS|RANGE) (?:BETWEEN (.+) AND (.+)|(.+))")
_NUMBER_BOUND = re.compile(r"(UNBOUNDED|[0-9]{1,18}(?:\.[0-9]{1,9})?) (PRECEDING|FOLLOWING)")
_INTERVAL_BOUND = re.compile(r"INTERVAL '?([0-9]{1,12})'? (MONTH|DAY|SECOND)S? (PRECEDING|FOLLOWING)")
#: The seconds that each unit can have, at its shortest and at its longest.
_SECONDS_IN = {"": (1,), "SECOND": (1,), "DAY": (86_400,), "MONTH": (28 * 86_400, 31 * 86_400)}


class Bound(NamedTuple):
    """One end of a frame."""

    #: How far it lies after the current row. It is negative before that, and infinite at an end of the group.
    offset: Decimal = Decimal(0)
    #: MONTH, DAY or SECOND, if the offset is an interval.
    unit: str = ""

    @property
    def is_offset(self) -> bool:
        """Whether it is neither the current row nor an end of the group."""
        return self.offset.is_finite() and self.offset != 0

    def __str__(self) -> str:
        if self.offset == 0:
            return "CURRENT ROW"
        side = "PRECEDING" if self.offset < 0 else "FOLLOWING"
        if self.offset.is_infinite():
            return f"UNBOUNDED {side}"
        distance = format(abs(self.offset), "f")
        return f"INTERVAL '{distance}' {self.unit} {side}" if self.unit else f"{distance} {side}"


class Frame(NamedTuple):
    """The rows from one bound to another."""

    #: ROWS or RANGE. For a RANGE, the current row stands for all the rows that tie with it.
    kind: str
    start: Bound
    end: Bound

    @property
    def offsets(self) -> list[Bound]:
        return [bound for bound in (self.start, self.end) if bound.is_offset]

    @property
    def is_whole_group(self) -> bool:
        return self.start.offset.is_infinite() and self.end.offset.is_infinite()

    @property
    def measures_key(self) -> bool:
        """Whether it adds its offsets to the value of the sort key."""
        return self.kind == RANGE and bool(self.offsets)

    def __str__(self) -> str:
        return f"{self.kind} BETWEEN {self.start} AND {self.end}"


#: The frame of a window that states none.
DEFAULT_FRAME = Frame(RANGE, Bound(-UNBOUNDED), Bound())


def goes_by_frame(function: str, dictionary: Dictionary) -> bool:
    """Whether a frame bears on a call of this function. It does not on RANK or LAG, for which Spark refuses one."""
    analytic = dictionary.entry(function, ANALYTIC)
    return analytic is None or analytic.name in _FRAMED_FUNCTIONS


def only_frame(texts: Sequence[str]) -> Frame | None:
    """The frame that a node's `frame` params give, if it has any. Raises InputError if they are not one frame."""
    if len(texts) > 1:
        raise InputError("it has several frames. Give each a Window of its own.")
    return parse_frame(texts[0]) if texts else None


def parse_frame(text: str) -> Frame:
    """The frame that the text says. With one bound, it ends at the current row. Raises InputError if it is none."""
    parts = _FRAME.fullmatch(" ".join(text.upper().split()))
    start = end = None
    if parts:
        start = _parse_bound(parts[2] or parts[4])
        end = _parse_bound(parts[3] or "CURRENT ROW")
    if parts is None or start is None or end is None:
        raise InputError(
            f"the frame {text!r} cannot be read. Write one as in ROWS BETWEEN 2 PRECEDING AND CURRENT ROW."
        )
    frame = Frame(parts[1], start, end)
    _check_bounds(frame)
    return frame


def _parse_bound(text: str) -> Bound | None:
    if text == "CURRENT ROW":
        return Bound()
    if number := _NUMBER_BOUND.fullmatch(text):
        distance = UNBOUNDED if number[1] == "UNBOUNDED" else Decimal(number[1])
        unit = ""
    elif interval := _INTERVAL_BOUND.fullmatch(text):
        distance = Decimal(interval[1])
        unit = interval[2]
    else:
        return None
    return Bound(-distance if text.endswith("PRECEDING") else distance, unit)


def _check_bounds(frame: Frame) -> None:
    """Refuse the frames that some engine refuses."""
    if _is_backwards(frame.start, frame.end):
        raise InputError(f"the frame {frame} ends before it starts.")
    for bound in frame.offsets:
        if frame.kind == ROWS and (bound.unit or "." in str(bound)):
            raise InputError(f"the frame {frame} counts rows, so it takes whole numbers.")
        is_count = frame.kind == ROWS or bound.unit in ("MONTH", "DAY")
        if is_count and abs(bound.offset) > _LARGEST_COUNT:
            raise InputError(f"the frame {frame} reaches too far. Write UNBOUNDED.")


def _is_backwards(start: Bound, end: Bound) -> bool:
    """Whether the start can lie after the end. Between different units, that depends on the length of the month."""
    if start.offset == UNBOUNDED or end.offset == -UNBOUNDED:
        return True
    if start.unit == end.unit:
        return start.offset > end.offset
    latest_start = max(start.offset * seconds for seconds in _SECONDS_IN[start.unit])
    earliest_end = min(end.offset * seconds for seconds in _SECONDS_IN[end.unit])
    return latest_start > earliest_end


def check_functions(values: Iterable[Term], dictionary: Dictionary) -> None:
    """Raise InputError if the values of a window with a frame call a function that takes none."""
    for value in values:
        for part in walk(value):
            if isinstance(part, Call) and not goes_by_frame(part.function, dictionary):
                raise InputError(f"{part.function} takes no frame. Give it a Window of its own.")


def check_sort_keys(frame: Frame, key_types: Sequence[str]) -> None:
    """Raise InputError unless the frame can measure by sort keys of these data types. An unknown type is empty."""
    if not frame.measures_key:
        return
    if len(key_types) != 1:
        raise InputError(f"the frame {frame} needs exactly one sort key to measure by.")
    family = key_types[0].partition("(")[0]
    if not family:
        return
    units = {bound.unit for bound in frame.offsets}
    measures_time = family in ("date", "timestamp") and "" not in units
    measures_number = family in ("integer", "decimal", "double") and units == {""}
    if not measures_time and not measures_number:
        advice = "A number takes numbers, and a date or a timestamp takes intervals."
        raise InputError(f"the frame {frame} cannot measure {with_article(key_types[0])}. {advice}")
    # A month before 31 March, 01:00 is earlier than a month before 30 March, 23:00, and engines differ on that.
    if "MONTH" in units and (family == "timestamp" or "SECOND" in units):
        raise InputError(f"the frame {frame} counts months, so its sort key must be a date. Give it in days.")
