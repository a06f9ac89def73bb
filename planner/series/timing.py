"""Which of a question's groups and conditions are about a series' time, and at which grain the series is moved."""

from collections.abc import Iterator, Sequence

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Term, rewrite
from flowkb.planner.questions.printer import question_text
from flowkb.planner.questions.totals import leaves
from flowkb.planner.series.model import (
    METRIC_TIME,
    METRIC_TIME_NAME,
    CalendarShift,
    Reach,
    Series,
    as_series,
    calendar_periods_in,
)
from flowkb.relational.expressions.periods import Period, as_period, finest, is_finer


class Timing:
    """A series under some groups and conditions. It raises InputError if the series has no value under them.

    A term is *of time* if it needs nothing but the series' time. Under a window or a shift, that is not the time of a
    row but that of the period which the row counts for.
    """

    def __init__(self, series: Series, groups: Sequence[Term], asked_conditions: Sequence[Term]) -> None:
        self.series = series
        self._own_times = series.own_times
        self.groups = tuple(groups)
        self.time_groups = [group for group in groups if self.is_of_time(group)]
        self.other_groups = [group for group in groups if not self.is_of_time(group)]
        #: The conditions that come from outside the series' definition.
        self.asked_conditions = (*asked_conditions, *series.added_conditions)

        own_conditions = series.conditions if series.time else ()
        if series.conversion:
            own_conditions = series.conversion.earlier.conditions
        #: The series' own conditions on time, which are about the time that a shift takes its value from.
        self.conditions_before_shift: list[Term] = []
        conditions = list(self.asked_conditions)
        for condition in own_conditions:
            if series.shift and self.is_of_time(condition):
                self.conditions_before_shift.append(condition)
            else:
                conditions.append(condition)
        self.time_conditions = [condition for condition in conditions if self.is_of_time(condition)]
        self.other_conditions = [condition for condition in conditions if not self.is_of_time(condition)]
        self._check()

    def is_of_time(self, term: Term) -> bool:
        return self.has_time(term) and all(leaf in self._own_times for leaf in leaves(term))

    def has_time(self, term: Term) -> bool:
        return any(self._grains_in(term))

    def is_late(self, term: Term) -> bool:
        """Whether the term is worked out only once the series has its rows, since it needs their time or a calendar."""
        return self.has_time(term) or bool(calendar_periods_in(term))

    def at(self, term: Term, time: Term) -> Term:
        """The term, with this in the place of the series' time."""
        return rewrite(term, lambda part: time if part in self._own_times else None)

    # What is done to the rows

    @property
    def runs(self) -> bool:
        """Whether each period takes the rows of a window. With no period, a window over all time is a plain total."""
        return bool(self.series.window and self.time_groups)

    @property
    def fills_periods(self) -> bool:
        return self.series.every_period and bool(self.time_groups)

    @property
    def step(self) -> Term | None:
        """The finer period for which a window is totalled first, where the groups are longer periods."""
        if not self.runs or any(self._is_period(group, self.series.grain) for group in self.time_groups):
            return None
        return Period(self.series.grain, METRIC_TIME).as_term()

    @property
    def periods(self) -> list[Term]:
        """The groups of time for which the rows are totalled."""
        return [*self.time_groups, *filter(None, [self.step])]

    @property
    def shift_grain(self) -> str:
        """The grain of the periods that a shift matches.

        March of last year is all of that March, but a month shifted by five days is made of days.
        """
        shift = self.series.shift
        assert shift
        if isinstance(shift, CalendarShift):
            return shift.grain
        grain = self.grain_of(*self.periods)
        if not self.series.time:
            return grain
        is_by_whole_periods = any(self._is_period(period, grain) for period in self.periods)
        if not is_by_whole_periods or is_finer(shift.grain, grain) or (grain == "week" and shift.start_of):
            return self.series.grain
        return grain

    @property
    def shifts_whole_periods(self) -> bool:
        """Whether the shift leads from each of the goal's periods to another, and no condition is about less."""
        shift = self.series.shift
        if not isinstance(shift, Reach) or not shift.length:
            return False
        grain = self.grain_of(*self.time_groups, *self.time_conditions)
        has_the_period = any(self._is_period(group, grain) for group in self.time_groups)
        return has_the_period and shift.length.is_whole_number_of(grain)

    @property
    def shifts_calendar_periods(self) -> bool:
        """Whether the shift is by a calendar's own periods, and the goal has no time but those."""
        shift = self.series.shift
        if not isinstance(shift, CalendarShift):
            return False
        return {self.at(group, METRIC_TIME) for group in self.time_groups} == {shift.period.as_term()}

    @property
    def whole_periods(self) -> list[Term]:
        """Those of the periods that are of a grain, and so are neither a calendar's nor a part of a date."""
        return [period for period in self.periods if self._is_period(period, self.grain_of(period))]

    @property
    def moving_grain(self) -> str:
        """The grain of the calendar that a window or a shift needs."""
        grains = [self.grain_of(*self.periods, *self.time_conditions, *self.conditions_before_shift)]
        if self.series.shift:
            grains.append(self.shift_grain)
        return finest(grains)

    @property
    def filling_grain(self) -> str:
        """The grain of the calendar that fk:everyPeriod needs."""
        return self.grain_of(*self.periods, *self.time_conditions)

    def grain_of(self, *terms: Term) -> str:
        """The finest grain at which the terms take the series' time."""
        grains: list[str] = []
        for term in terms:
            grains += self._grains_in(term)
        return finest(grains)

    def _grains_in(self, term: Term) -> Iterator[str]:
        period = as_period(term)
        if period and period.time in self._own_times:
            yield period.grain
        elif term in self._own_times:
            yield self.series.grain
        elif isinstance(term, Call) and not as_series(term):
            for argument in term.arguments:
                yield from self._grains_in(argument)

    def _is_period(self, term: Term, grain: str) -> bool:
        period = as_period(term)
        return period is not None and period.grain == grain and period.time in self._own_times

    # What has no meaning

    def _check(self) -> None:
        series = self.series
        name = question_text(series.as_term())
        for term in (*self.groups, *self.time_conditions, *self.other_conditions, *self.conditions_before_shift):
            if self.has_time(term) and is_finer(self.grain_of(term), series.grain):
                raise InputError(f"{name} is known only to the {series.grain}, so it has no {question_text(term)}.")

        is_over_all_time = series.window is not None and not series.window.grain and not self.time_conditions
        if (series.shift or (series.window and not is_over_all_time)) and not self.time_groups:
            period = f"{METRIC_TIME_NAME}__{series.default_grain}"
            raise InputError(f"{name} has a value for each period. Add one to the goal, such as {period}.")

        if series.shift or self.runs or self.fills_periods:
            for term in (*self.other_groups, *self.other_conditions):
                if self.has_time(term):
                    raise InputError(
                        f"{question_text(term)} has both the time and values of rows, but {name} has periods other "
                        "than those of its rows. Write the two separately."
                    )
        # Its steps would be those of the earlier period, and so could not be filled from the one that is shown.
        fills_earlier_steps = self.step and self.fills_periods and self.shifts_calendar_periods
        if series.shift and (fills_earlier_steps or not self._leads_to_its_periods(series.shift)):
            period = f"{METRIC_TIME_NAME}__{finest([series.shift.grain, 'day'])}"
            raise InputError(f"{name} has no value for just these periods. It would have one by {period}.")

    def _leads_to_its_periods(self, shift: Reach | CalendarShift) -> bool:
        """A derived series has values only for the goal's own periods. And a month before a Monday, no week starts."""
        grain = self.shift_grain
        has_the_period = any(self._is_period(group, grain) for group in self.time_groups)
        has_finer_condition = self.grain_of(*self.time_groups, *self.time_conditions) != grain
        if not self.series.time and (has_finer_condition or not has_the_period):
            return False
        if isinstance(shift, CalendarShift):
            return not is_finer(grain, self.series.grain)
        if shift.length:
            return shift.length.is_whole_number_of(grain)
        return bool(self.whole_periods)
