"""Totals that are made in two stages, so that a window need not join each row to each period that it counts for.

The first stage has a row for each group and day, or whatever the series' grain is. The second combines those.

    SUM(x)              is   SUM(s)              where   s = SUM(x)
    COUNT(x)            is   SUM(n)              where   n = COUNT(x)
    AVG(x)              is   SUM(s) / SUM(n)
    COUNT(DISTINCT x)   is   COUNT(DISTINCT x)   where   x is a further key of the first stage

Under a window that only grows, such as a year to date, each day's row holds the totals *so far*. It then counts only
until the next day that has a row, so a period is joined to one row of each group.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flowkb.kb.expressions.model import Call, Name, Term, TypeName
from flowkb.planner.answers.windows import with_windows
from flowkb.planner.answers.workspace import TermRows, Workspace
from flowkb.planner.questions.forms import COUNT_ROWS, WindowCall
from flowkb.planner.series.model import Reach
from flowkb.relational.expressions.data_types import family_of
from flowkb.relational.expressions.terms import any_of, call, literal
from flowkb.relational.operators.sorts import SortKey

#: For each aggregate, the one that gives it from its values for parts of the rows.
_COMBINED_BY = {"SUM": "SUM", "COUNT": "SUM", COUNT_ROWS: "SUM", "MIN": "MIN", "MAX": "MAX"}
#: The engines that have window functions. A flow that is planned for no engine may be written in Pig or PDI.
_ENGINES_WITH_WINDOWS = ("duckdb", "spark", "postgres")
_LAST_DAY = "9999-12-31"


class PartialTotals(NamedTuple):
    """The rows of the first stage."""

    rows: TermRows
    #: The column with each row's day.
    day: Name
    #: The second stage of each total, over those rows.
    totals: dict[Call, Term]
    #: Where the rows have the totals so far, the column with the day of the group's next row.
    next_day: Name | None = None

    def is_latest_at(self, end: Term) -> list[Term]:
        """The conditions that no later row stands in for a row at this time."""
        if self.next_day is None:
            return []
        # The first follows from the second. It is there since engines join quickly on a range that has two ends.
        last = literal(_LAST_DAY, "date")
        upper_end = call("<=", end, call("COALESCE", self.next_day, last))
        return [upper_end, any_of([call("IS NULL", self.next_day), call("<", end, self.next_day)])]


def partial_totals(
    workspace: Workspace, rows: TermRows, groups: Sequence[Term], day: Term, totals: Mapping[Call, Term], window: Reach
) -> PartialTotals | None:
    """The first stage, or None if a total needs all its rows, as a median does. `day` and `totals` are over columns."""
    stages = _Stages(workspace, rows.relation.columns)
    combined = {}
    for total, value in totals.items():
        assert isinstance(value, Call)
        second_stage = stages.split(value)
        if second_stage is None:
            return None
        combined[total] = second_stage

    day_column = workspace.new_column("period")
    group_columns = {group: rows.column_of[group] for group in groups}
    relation = workspace.extended(rows.relation, {day_column: day, **stages.keys})
    keys = [*group_columns.values(), day_column, *stages.keys]
    relation = workspace.grouped(relation, keys, stages.totals, "subtotals")
    first_stage = PartialTotals(TermRows(relation, group_columns), Name(day_column), combined)
    only_adds_days = not window.length and not stages.keys and relation.columns[day_column] == "date"
    if only_adds_days and workspace.engine in _ENGINES_WITH_WINDOWS:
        return _so_far(workspace, first_stage, stages.totals, window)
    return first_stage


def _so_far(workspace: Workspace, stage: PartialTotals, totals: Mapping[str, Call], window: Reach) -> PartialTotals:
    """The first stage, with each of its totals taken from the start of the window."""
    relation = workspace.filtered(stage.rows.relation, [call("NOT", call("IS NULL", stage.day))])
    partition: list[Term] = [Name(column) for column in stage.rows.column_of.values()]
    if window.start_of:
        partition.append(window.back_from(stage.day))

    def over_days(function: str, column: str) -> Term:
        return WindowCall(call(function, column), tuple(partition), (SortKey(stage.day),)).as_term()

    so_far = {column: over_days(_COMBINED_BY[total.function], column) for column, total in totals.items()}
    next_day = over_days("LEAD", stage.day.name)
    rows = with_windows(workspace, TermRows.of_columns(relation), [*so_far.values(), next_day])
    renamed = TermRows(rows.relation, {Name(column): rows.column_of[term] for column, term in so_far.items()})
    combined = {total: renamed.over_columns(value) for total, value in stage.totals.items()}
    with_groups = stage.rows._replace(relation=rows.relation)
    return PartialTotals(with_groups, stage.day, combined, Name(rows.column_of[next_day]))


class _Stages:
    """It collects the first stage of the aggregates that it splits."""

    def __init__(self, workspace: Workspace, columns: Mapping[str, str]) -> None:
        self._workspace = workspace
        self._columns = columns
        #: The further keys and the totals, by their new columns.
        self.keys: dict[str, Term] = {}
        self.totals: dict[str, Call] = {}

    def split(self, aggregate: Call) -> Term | None:
        """The second stage of the aggregate, if it has one."""
        if aggregate.function in _COMBINED_BY:
            return self._combined(aggregate)
        if aggregate.function == "COUNT_DISTINCT":
            column = self._workspace.new_column("key")
            self.keys[column] = aggregate.arguments[0]
            return call(aggregate.function, column)
        if aggregate.function == "AVG":
            (value,) = aggregate.arguments
            if family_of(self._workspace.type_of(value, self._columns)) == "integer":
                # Their sum could overflow where their average does not.
                value = _as_double(value)
            total = _as_double(self._combined(call("SUM", value)))
            return call("/", total, call("NULLIF", self._combined(call("COUNT", value)), 0))
        return None

    def _combined(self, aggregate: Call) -> Term:
        column = self._workspace.new_column("subtotal")
        self.totals[column] = aggregate
        return call(_COMBINED_BY[aggregate.function], column)


def _as_double(value: Term) -> Term:
    return call("CAST", value, TypeName("double"))
