"""A window's *frame*: the rows of a group that an aggregate takes, counted from the current row.

xLM writes one as SQL does: `ROWS BETWEEN 2 PRECEDING AND CURRENT ROW` counts rows, and
`RANGE BETWEEN INTERVAL '6' DAY PRECEDING AND CURRENT ROW` goes by the values of the window's one sort key.
"""

import re
from decimal import Decimal
from typing import NamedTuple

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import ANALYTIC
from flowkb.kb.errors import InputError, with_article
from flowkb.relational.expressions.data_types import TIMES, scale_of
from flowkb.relational.sql.query_writer import QueryWriter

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
#: The most and the fewest seconds in each unit.
_LONGEST = {"": 1, "SECOND": 1, "DAY": 86_400, "MONTH": 31 * 86_400}
_SHORTEST = _LONGEST | {"MONTH": 28 * 86_400}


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


def goes_by_frame(function: str, dictionary: Dictionary) -> bool:
    """Whether a frame bears on a call of this function. It does not on RANK or LAG, for which Spark refuses one."""
    analytic = dictionary.entry(function, ANALYTIC)
    return analytic is None or analytic.name in _FRAMED_FUNCTIONS


def frame_clause(frame: Frame, sql: QueryWriter) -> str:
    """The frame in an engine's SQL. An engine for which the dictionary cannot add days has no intervals."""
    dictionary = sql.typer.dictionary
    add_days = dictionary.function("ADD_DAYS")
    has_intervals = add_days and dictionary.mappings(sql.dialect.engine, add_days)
    if any(bound.unit for bound in frame.offsets) and not has_intervals:
        raise InputError(f"the dictionary has no INTERVAL for {sql.dialect.engine}.")
    return str(frame)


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
    start, end = frame.start, frame.end
    is_backwards = start.offset > end.offset
    if start.unit != end.unit:
        latest_start = start.offset * (_LONGEST if start.offset > 0 else _SHORTEST)[start.unit]
        earliest_end = end.offset * (_SHORTEST if end.offset > 0 else _LONGEST)[end.unit]
        is_backwards = latest_start > earliest_end
    if is_backwards or start.offset == UNBOUNDED or end.offset == -UNBOUNDED:
        raise InputError(f"the frame {frame} ends before it starts.")
    for bound in frame.offsets:
        if frame.kind == ROWS and (bound.unit or "." in str(bound)):
            raise InputError(f"the frame {frame} counts rows, so it takes whole numbers.")
        is_count = frame.kind == ROWS or bound.unit in ("MONTH", "DAY")
        if is_count and abs(bound.offset) > _LARGEST_COUNT:
            raise InputError(f"the frame {frame} reaches too far. Write UNBOUNDED.")


def measured_type(frame: Frame, key_types: list[str]) -> str:
    """The data type in which a RANGE's offsets are added to its sort key. Raises InputError if they cannot be.

    Engines cast an offset to the type of the key, so that type must hold it.
    """
    if len(key_types) != 1:
        raise InputError(f"the frame {frame} needs exactly one sort key to measure by.")
    (key_type,) = key_types
    family = key_type.partition("(")[0]
    units = {bound.unit for bound in frame.offsets}
    if family in TIMES and "" not in units:
        data_type = "timestamp" if "SECOND" in units else key_type
        # A month before 31 March, 01:00 is earlier than a month before 30 March, 23:00, and engines differ on that.
        if "MONTH" in units and data_type == "timestamp":
            raise InputError(f"the frame {frame} counts months, so its sort key must be a date. Give it in days.")
        return data_type
    if family not in ("integer", "decimal", "double") or units != {""}:
        advice = "A number takes numbers, and a date or a timestamp takes intervals."
        raise InputError(f"the frame {frame} cannot measure {with_article(key_type)}. {advice}")
    places = max(len(format(bound.offset, "f").partition(".")[2]) for bound in frame.offsets)
    if family == "double" or (family == "integer" and not places):
        return key_type
    return f"decimal(38,{max(places, scale_of(key_type))})"
