"""The relations of a series.

A base series goes through those of these stages that it needs:

    its rows -> each after an earlier event -> into each period whose window has it -> shifted to a later period
             -> the first or last of each period -> totals -> every period -> one value for each longer period

A derived series sets its series side by side, computes its expression, and may be shifted.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from flowkb.kb.expressions.model import Call, Name, Term, rewrite
from flowkb.planner.answers.calendar_rows import CalendarRows
from flowkb.planner.answers.partial_totals import partial_totals
from flowkb.planner.answers.windows import with_windows
from flowkb.planner.answers.workspace import TermRows, Workspace
from flowkb.planner.questions.forms import COUNT_ROWS, WindowCall, totals_in
from flowkb.planner.questions.solution import SeriesPart, Solution
from flowkb.planner.questions.totals import leaves
from flowkb.planner.series.model import METRIC_TIME, Conversion, Reach, Snapshot
from flowkb.relational.expressions.periods import Period
from flowkb.relational.expressions.terms import NULL, call, same
from flowkb.relational.operators.sorts import SortKey


class SeriesContext(NamedTuple):
    """What the builder of a series needs from the builder of the flow."""

    workspace: Workspace
    #: It gives the result of a question inside this one.
    inner_rows: Callable[[Solution], TermRows]
    #: It gives the rows that such a question's totals would be taken over.
    home_rows: Callable[[Solution], TermRows]
    #: It joins two sets of totals on these groups.
    side_by_side: Callable[[TermRows, TermRows, tuple[Term, ...]], TermRows]


class SeriesBuilder:
    def __init__(self, part: SeriesPart, context: SeriesContext) -> None:
        self._part = part
        self._timing = part.timing
        self._series = part.timing.series
        self._context = context
        self._workspace = context.workspace
        calendars = {purpose: context.inner_rows(rows) for purpose, rows in part.calendars.items()}
        self._calendars = CalendarRows(context.workspace, part.timing, calendars)

    def rows(self) -> TermRows:
        """A row for each group, with a column for each group key and each series of the part."""
        rows = self._base_rows(self._part.rows) if self._part.rows else self._derived_rows()
        terms = (*self._timing.groups, *self._part.totals)
        return TermRows(rows.relation, {term: rows.column_of[term] for term in terms})

    # A derived series

    def _derived_rows(self) -> TermRows:
        inputs = self._part.inputs
        groups = inputs[0].timing.groups
        each_input = [SeriesBuilder(part, self._context).rows() for part in inputs]
        rows = reduce(lambda left, right: self._context.side_by_side(left, right, groups), each_input)
        (total,) = self._part.totals
        rows = self._filled(self._with_values(rows, {total: self._series.term}))
        if not self._series.shift:
            return rows
        rows = self._shifted(rows, Name(rows.column_of[groups[-1]]))
        return self._filled(self._in_every_period(rows)) if self._timing.fills_periods else rows

    # A base series

    def _base_rows(self, solution: Solution) -> TermRows:
        timing = self._timing
        series = self._series
        rows = self._context.home_rows(solution)
        assert series.time
        own_time = Name(rows.column_of[series.time])
        # From here on, a term with the time in it may be about a period, and no longer about the row.
        totals = {total: _over_columns(total, rows) for total in self._totals()}
        snapshot_time = rows.over_columns(series.snapshot.time) if series.snapshot else None

        if series.conversion:
            rows = self._after_earlier_rows(rows, own_time, series.conversion)
        elif timing.runs and not series.snapshot:
            rows, totals = self._in_periods_by_day(rows, own_time, totals)
        else:
            rows = self._in_periods(rows, own_time)
        if series.snapshot and snapshot_time:
            rows = self._at_one_time(rows, series.snapshot, snapshot_time)

        rows = self._grouped(rows, [*timing.other_groups, *timing.periods], totals)
        rows = self._with_values(rows, {member.as_term(): member.term for member in self._part.series})
        if timing.fills_periods:
            rows = self._in_every_period(rows)
        rows = self._filled(rows)
        return self._for_longer_periods(rows, timing.step) if timing.step else rows

    def _totals(self) -> list[Call]:
        return totals_in(self._workspace.dictionary, *(series.term for series in self._part.series))

    def _in_periods(self, rows: TermRows, time: Term) -> TermRows:
        """The rows that meet all the conditions, each once for each period that it counts for, with all the groups."""
        rows = self._with_other_groups(rows, time)
        if self._timing.runs:
            rows, time = self._in_each_window(rows, time)
        return self._with_periods(rows, time)

    def _in_periods_by_day(
        self, rows: TermRows, time: Term, totals: dict[Call, Term]
    ) -> tuple[TermRows, dict[Call, Term]]:
        """As `_in_periods` under a window, with each day's totals in the place of its rows if the totals allow that."""
        assert self._series.window
        rows = self._with_other_groups(rows, time)
        groups = self._timing.other_groups
        by_day = partial_totals(self._workspace, rows, groups, self._at_grain(time), totals, self._series.window)
        if by_day is None:
            return self._with_periods(*self._in_each_window(rows, time)), totals
        rows, end = self._in_each_window(by_day.rows, by_day.day, by_day.is_latest_at)
        return self._with_periods(rows, end), by_day.totals

    def _with_other_groups(self, rows: TermRows, time: Term) -> TermRows:
        """The rows that meet the conditions which are not of time, with such groups."""
        timing = self._timing
        late_conditions = [condition for condition in timing.other_conditions if timing.is_late(condition)]
        rows = self._calendars.meeting(rows, late_conditions, time)
        return self._calendars.holding(rows, [group for group in timing.other_groups if timing.is_late(group)], time)

    def _with_periods(self, rows: TermRows, time: Term) -> TermRows:
        """The rows that meet the conditions on time, with the periods that they count for."""
        timing = self._timing
        if self._series.shift:
            rows = self._calendars.meeting(rows, timing.conditions_before_shift, time)
            return self._shifted(rows, time)
        rows = self._calendars.meeting(rows, timing.time_conditions, time)
        return self._calendars.holding(rows, timing.periods, time)

    def _in_each_window(
        self, rows: TermRows, time: Term, further: Callable[[Term], list[Term]] | None = None
    ) -> tuple[TermRows, Term]:
        """Each row once for each period whose window it lies in, and the time of that period.

        `further` gives any other conditions on that time.
        """
        window = self._series.window
        assert window
        step = self._at_grain(METRIC_TIME)
        steps = self._calendars.periods(self._timing.moving_grain, [step], ())
        end = Name(steps.column_of[step])
        conditions = _within(window, self._at_grain(time), end)
        if further:
            # An engine joins on the first two ranges, and only tests the rest.
            conditions[1:1] = further(end)
        return rows._replace(relation=self._workspace.joined(steps.relation, rows.relation, conditions)), end

    def _shifted(self, rows: TermRows, time: Term) -> TermRows:
        """The rows, each in the periods that take their value from that of its time."""
        periods, earlier = self._calendars.shifted_periods()
        condition = call("=", earlier, Period(self._timing.shift_grain, time).as_term())
        joined = self._workspace.joined(periods.relation, rows.relation, [condition])
        return TermRows(joined, rows.column_of | periods.column_of)

    def _after_earlier_rows(self, rows: TermRows, time: Term, conversion: Conversion) -> TermRows:
        """The rows that follow an earlier one, each with the groups of the latest that it follows."""
        assert self._part.earlier_rows and conversion.earlier.time
        workspace = self._workspace
        earlier = self._context.home_rows(self._part.earlier_rows)
        earlier_time = Name(earlier.column_of[conversion.earlier.time])
        earlier = self._in_periods(earlier, earlier_time)

        number = WindowCall(Call("ROW_NUMBER")).as_term()
        rows = with_windows(workspace, rows, [number])
        # These are copied to columns of no type, since the two sides need not be identifiers of one kind.
        matched = {workspace.new_column("match"): rows.over_columns(own) for _, own in conversion.matches}
        conditions = _within(conversion.within, self._at_grain(earlier_time), self._at_grain(time))
        for (of_earlier, _), column in zip(conversion.matches, matched, strict=True):
            conditions.append(call("=", earlier.column_of[of_earlier], column))
        pairs = workspace.joined(earlier.relation, workspace.extended(rows.relation, matched), conditions)

        # Of several at one time, the groups decide, so that every engine takes the same.
        ties = [SortKey(Name(earlier.column_of[group])) for group in self._timing.groups]
        order = (SortKey(earlier_time, descending=True), *ties)
        latest = self._first_of_each(TermRows.of_columns(pairs), [Name(rows.column_of[number])], order)
        return TermRows(latest.relation, earlier.column_of)

    def _at_one_time(self, rows: TermRows, snapshot: Snapshot, time: Term) -> TermRows:
        """The rows with the first or the last time. That is one time for all the groups of a period."""
        of_its_time = [group for group in self._timing.groups if self._is_period_of(group, snapshot)]
        partition = tuple(Name(rows.column_of[term]) for term in (*snapshot.for_each, *of_its_time))
        chosen = WindowCall(call(snapshot.function, time), partition).as_term()
        windowed = with_windows(self._workspace, TermRows.of_columns(rows.relation), [chosen])
        conditions: list[Term] = [call("=", time, windowed.column_of[chosen])]
        conditions += [call("NOT", call("IS NULL", rows.column_of[name])) for name in snapshot.for_each]
        return rows._replace(relation=self._workspace.filtered(windowed.relation, conditions))

    def _is_period_of(self, group: Term, snapshot: Snapshot) -> bool:
        time = list(leaves(snapshot.time))
        if time == [self._series.time]:
            return self._timing.is_of_time(group)
        return list(leaves(group)) == time

    def _grouped(self, rows: TermRows, groups: list[Term], totals: dict[Call, Term]) -> TermRows:
        keys = {group: rows.column_of[group] for group in groups}
        names = {total: self._workspace.new_column("total") for total in totals}
        values = {names[total]: value for total, value in totals.items()}
        return TermRows(self._workspace.grouped(rows.relation, keys.values(), values, "totals"), keys | names)

    def _in_every_period(self, rows: TermRows) -> TermRows:
        """A period with no rows gets one, with null for the other groups, if that meets the conditions on those."""
        timing = self._timing
        periods = self._calendars.periods(timing.filling_grain, timing.periods, timing.time_conditions)
        conditions = [same(periods.column_of[period], rows.column_of[period]) for period in timing.periods]
        joined = self._workspace.joined(periods.relation, rows.relation, conditions, "LeftOuterJoin")
        rows = TermRows(joined, rows.column_of | periods.column_of)

        on_groups = []
        for condition in timing.asked_conditions:
            without_groups = rewrite(condition, lambda term: NULL if term in timing.other_groups else None)
            if not timing.has_time(condition) and not any(leaves(without_groups)):
                on_groups.append(condition)
        return self._workspace.meeting(rows, on_groups)

    def _for_longer_periods(self, rows: TermRows, step: Term) -> TermRows:
        """One row for each group, from those that a window gave for each of its steps."""
        groups = self._timing.groups
        if self._series.period_value != "average":
            order = SortKey(step, descending=self._series.period_value == "last")
            return self._first_of_each(rows, groups, (order,))
        (total,) = self._part.totals
        return self._grouped(rows, list(groups), {total: call("AVG", rows.column_of[total])})

    def _at_grain(self, time: Term) -> Term:
        return Period(self._series.grain, time).as_term()

    # Both kinds

    def _with_values(self, rows: TermRows, expressions: dict[Call, Term]) -> TermRows:
        """The rows, with a column for each of these series, which has the value of its expression."""
        held = self._workspace.holding(rows, list(expressions.values()))
        values = {series: held.column_of[expression] for series, expression in expressions.items()}
        return TermRows(held.relation, held.column_of | values)

    def _filled(self, rows: TermRows) -> TermRows:
        """The rows, with each series' fk:fill in the place of null. Two series never share a column."""
        column_of = dict(rows.column_of)
        values: dict[str, Term] = {}
        for series in self._part.series:
            total = series.as_term()
            value = Name(rows.column_of[total])
            is_shared = any(rows.column_of[other] == value.name for other in self._part.totals if other != total)
            if series.fill or is_shared:
                column_of[total] = self._workspace.new_column("value")
                values[column_of[total]] = call("COALESCE", value, series.fill) if series.fill else value
        return TermRows(self._workspace.extended(rows.relation, values), column_of) if values else rows

    def _first_of_each(self, rows: TermRows, partition: Iterable[Term], order: Sequence[SortKey]) -> TermRows:
        place = WindowCall(Call("ROW_NUMBER"), tuple(partition), tuple(order)).as_term()
        return self._workspace.meeting(with_windows(self._workspace, rows, [place]), [call("=", place, 1)])


def _within(reach: Reach, time: Term, end: Term) -> list[Term]:
    """The conditions that a time lies within the reach of an end. A length includes the end, and not its own start."""
    conditions: list[Term] = [call("<=", time, end)]
    if reach.grain:
        conditions.append(call(">" if reach.length else ">=", time, reach.back_from(end)))
    return conditions


def _over_columns(total: Call, rows: TermRows) -> Term:
    """The arguments of COUNT_ROWS only say whose rows it counts."""
    return Call(COUNT_ROWS) if total.function == COUNT_ROWS else rows.over_columns(total)
