"""From what the catalogue says of a series to a `Series`, and from `earlier(revenue, '1 year')` to a shifted one."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from flowkb.kb.catalogue.model import SeriesSettings
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Name, Term, names_in, walk
from flowkb.kb.expressions.parser import parse_expression
from flowkb.planner.questions.forms import OVER, outermost
from flowkb.planner.questions.parser import parse_term
from flowkb.planner.series.model import (
    METRIC_TIME_NAME,
    CalendarShift,
    Conversion,
    Reach,
    Series,
    Snapshot,
    as_calendar_period,
    as_series,
    series_in,
)
from flowkb.relational.expressions.data_types import TIMES
from flowkb.relational.expressions.periods import GRAINS, as_period, coarsest, is_finer, read_length

EARLIER = "EARLIER"
#: How many base series a series may have, once the series in it are written out.
MOST_BASE_SERIES = 200

_GRAIN = "|".join(GRAINS)


class SeriesParts(NamedTuple):
    """What a series shares with any other metric, already read."""

    name: str
    term: Term
    totals: list[Call]
    data_type: str
    conditions: tuple[Term, ...]


#: It resolves the names of a written term, and gives that with its data type.
NameReader = Callable[[Term], tuple[Term, str]]


def defined_series(parts: SeriesParts, settings: SeriesSettings, read: NameReader) -> Series:
    """The series. It raises InputError if its settings do not go together."""
    if any(map(as_series, parts.totals)):
        _refuse_settings_of_a_base(settings)
        series = derived_series(parts)
    else:
        series = _base_series(parts, settings, read)
    if settings.grain and is_finer(settings.grain, series.grain):
        raise InputError(f"its fk:grain is {settings.grain}, and its time is known only to the {series.grain}.")
    fill = parse_expression(settings.fill.removeprefix("+")) if settings.fill else None
    return replace(series, default_grain=settings.grain or series.default_grain, fill=fill)


def derived_series(parts: SeriesParts) -> Series:
    """The series that is an expression of others."""
    if not parts.totals or not all(map(as_series, parts.totals)) or outermost(OVER, parts.term):
        raise InputError("an expression of series can have no other total, and no window. Make each total a series.")
    inputs = series_in(parts.term)
    # Each mention counts, or a chain of series that each name the last twice would take exponential time.
    size = sum(series.size for series in filter(None, map(as_series, walk(parts.term))))
    if size > MOST_BASE_SERIES:
        raise InputError(f"when expanded, it has over {MOST_BASE_SERIES} series.")
    grain = coarsest(series.grain for series in inputs)
    default_grain = coarsest([grain, "day"])
    return Series(parts.name, parts.term, parts.data_type, grain, default_grain, size, conditions=parts.conditions)


def shifted_series(parts: SeriesParts, distance: Term, read: NameReader) -> Series:
    """The series in which each period has the value that the expression has so far before it."""
    written = (distance.text or "") if isinstance(distance, Constant) else ""
    shift = _reach(written, rf"start of ({_GRAIN})") or _calendar_shift(written, read)
    if shift is None:
        raise InputError(f"{EARLIER} takes a series, and then a text such as '14 days' or 'start of month'.")
    if not series_in(parts.term):
        raise InputError(f"{EARLIER} takes an fk:Series, which has a time of its own. For other totals, see LAG.")
    series = as_series(parts.term)
    if series is None or series.shift or series.conversion or _is_filtered_by_time(series):
        series = derived_series(parts)
    return replace(series, shift=shift)


def _is_filtered_by_time(series: Series) -> bool:
    """Whether a FILTER after the series names its time. That must not become a condition on the shifted periods."""
    return any(not series.own_times.isdisjoint(walk(condition)) for condition in series.added_conditions)


def _calendar_shift(written: str, read: NameReader) -> CalendarShift | None:
    match = re.fullmatch(r"([0-9]{1,6}) +(\w+)", written.strip())
    if match is None:
        return None
    with suppress(InputError):
        if period := as_calendar_period(read(Name(f"{METRIC_TIME_NAME}__{match[2]}"))[0]):
            return CalendarShift(int(match[1]), period)
    return None


def _base_series(parts: SeriesParts, settings: SeriesSettings, read: NameReader) -> Series:
    if not settings.time:
        raise InputError("a series of totals needs an fk:time: the type that says when each of its rows is.")
    if outermost(OVER, parts.term):
        raise InputError("a series has no OVER. For a running total, give it an fk:window.")
    time = _time(settings.time, "fk:time", read)
    period = as_period(time)
    grain = period.grain if period else GRAINS[0]
    series = Series(
        parts.name,
        parts.term,
        parts.data_type,
        grain,
        default_grain=coarsest([grain, "day"]),
        time=Name(names_in(time)[0]),
        conditions=parts.conditions,
        every_period=settings.every_period,
        snapshot=_snapshot(settings, read),
    )
    window = _window(settings.window) if settings.window else None
    if series.snapshot and (window or settings.after):
        raise InputError(
            "fk:first and fk:last take the rows of one time, so they cannot be used with fk:window or fk:after."
        )
    if settings.after:
        return _with_conversion(series, settings, window or Reach(), read)
    if settings.matches:
        raise InputError("fk:match needs fk:after.")
    if window and not period:
        raise InputError('a window moves in steps of its time\'s fk:grain. Give that type one, such as "day".')
    if settings.period_value and not window:
        raise InputError("fk:periodValue needs fk:window.")
    return replace(series, window=window, period_value=settings.period_value or series.period_value)


def _refuse_settings_of_a_base(settings: SeriesSettings) -> None:
    if settings._replace(grain="", fill="") != SeriesSettings():
        raise InputError("a series that is made of others has their times, and no setting but fk:grain and fk:fill.")


def _time(iri: str, setting: str, read: NameReader) -> Term:
    time, data_type = read(Name(iri))
    if data_type not in TIMES or len(names_in(time)) != 1:
        raise InputError(f"its {setting} must be a type of dates or timestamps, and is of the data type {data_type}.")
    return time


def _window(written: str) -> Reach:
    if written.strip().lower() == "all":
        return Reach()
    window = _reach(written, rf"({_GRAIN}) to date")
    if window is None:
        raise InputError(f"its fk:window must be like '7 days', 'month to date' or 'all', and not {written!r}.")
    return window


def _reach(written: str, to_a_start: str) -> Reach | None:
    """What a length stands for, or a text that fits the pattern, whose one group is a grain."""
    if length := read_length(written):
        return Reach(length)
    match = re.fullmatch(to_a_start, written.strip().lower())
    return Reach(start_of=match[1]) if match else None


def _snapshot(settings: SeriesSettings, read: NameReader) -> Snapshot | None:
    for_each = tuple(read(Name(iri))[0] for iri in settings.for_each)
    if settings.first and settings.last:
        raise InputError("it has both fk:first and fk:last. Make a series of each.")
    if settings.first:
        return Snapshot("MIN", _time(settings.first, "fk:first", read), for_each)
    if settings.last:
        return Snapshot("MAX", _time(settings.last, "fk:last", read), for_each)
    if settings.for_each:
        raise InputError("fk:forEach needs fk:first or fk:last.")
    return None


def _with_conversion(series: Series, settings: SeriesSettings, within: Reach, read: NameReader) -> Series:
    earlier = as_series(read(Name(settings.after))[0])
    if earlier is None or not earlier.time or earlier.window or earlier.snapshot or earlier.conversion:
        raise InputError("its fk:after must be a series of totals with no fk:window, fk:first, fk:last or fk:after.")
    if not settings.matches:
        raise InputError("fk:after needs an fk:match: the type that ties a row to an earlier one, such as the user.")
    matches = []
    for text in settings.matches:
        match parse_term(text):
            case Name() as name:
                matches.append((read(name)[0], read(name)[0]))
            case Call("=", (Name() as of_earlier, Name() as own)):
                matches.append((read(of_earlier)[0], read(own)[0]))
            case _:
                raise InputError(f"its fk:match must be a type, or two with = between them, and not {text!r}.")
    grain = coarsest([series.grain, earlier.grain])
    conversion = Conversion(earlier, tuple(matches), within)
    return replace(series, grain=grain, default_grain=coarsest([grain, "day"]), size=2, conversion=conversion)
