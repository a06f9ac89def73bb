"""The jobs that give the page a plan's first rows, or its whole result: sorted, in blocks of rows or as a file.

The server keeps nothing between requests, so each block runs the plan again. Rows are therefore put in a full order,
and no two blocks share one.
"""

from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import flowkb
from flowkb.web.jobs import Arguments, plan_notes, previewed_run
from flowkb.web.replies import WORKBOOK, cell_text, json_reply
from flowkb.web.workers import RefusalError, Reply

if TYPE_CHECKING:
    from flowkb.web.messages import Arrangement

_BLOCK_ROWS = 2000
#: A line chart needs every row, so totals by time alone come in a larger block.
_TIME_SERIES_ROWS = 20_000
_PREVIEW_ROWS = 20


def result(store: "flowkb.Store", question: Arguments, arrangement: "Arrangement", most_rows: int) -> Reply:
    """The rows of one plan, as they are to be arranged. It refuses a result of more than `most_rows`."""
    picked, run = previewed_run(store, question, most_rows + 1)
    count = run.table.num_rows
    if count > most_rows:
        way_out = "Add a condition, a total or a limit, or download the program"
        raise RefusalError(422, f"The result has more than {most_rows:,} rows. {way_out}.")

    table = _with_goal_names(run.table, picked)
    groups = _group_places(table, picked)
    keys = _sort_keys(table, arrangement, groups, is_ordered=bool(question["order_by"]))
    table = _sorted(table, keys).slice(0, arrangement.first)
    if arrangement.format == "csv":
        return Reply(200, "text/csv", flowkb.to_csv(table))
    if arrangement.format == "xlsx":
        return Reply(200, WORKBOOK, flowkb.to_xlsx(table))

    is_time_series = len(groups) == 1 and _kind(table.field(groups[0]).type) == "time"
    size = _TIME_SERIES_ROWS if is_time_series else _BLOCK_ROWS
    block = _block(table.slice(arrangement.offset, size), picked, run)
    return json_reply({**block, "count": count, "kept": table.num_rows, "offset": arrangement.offset})


def first_rows(store: "flowkb.Store", question: Arguments) -> Reply:
    """The first rows of one plan. Unlike those of the public preview, its columns are named as the goals are."""
    picked, run = previewed_run(store, question, _PREVIEW_ROWS)
    return json_reply(_block(_with_goal_names(run.table, picked), picked, run))


def _block(table: Any, picked: "flowkb.Plan", run: "flowkb.Run") -> dict[str, object]:
    rows = []
    for row in replace(run, table=table):
        rows.append([_shown(value) for value in row])
    return {
        "columns": table.column_names,
        "kinds": [_kind(field.type) for field in table.schema],
        "groups": _group_places(table, picked),
        "rows": rows,
        "notes": [*plan_notes(picked), *run.notes],
    }


def _shown(value: object) -> str | None:
    """A cell's text. As in a download, a timestamp has no offset, since it may be the local time of a zone."""
    if isinstance(value, datetime):
        value = value.replace(tzinfo=None)
    return cell_text(value)


def _with_goal_names(table: Any, picked: "flowkb.Plan") -> Any:
    """The table with each goal's column named as the goal is. A question's columns are so already.

    A plain goal's first columns are its fields in order, each once, and have the labels that their PEs give them.
    """
    if picked.meaning:
        return table
    goal_of_field: dict[str | None, str] = {}
    for goal, field in picked.goal.items():
        goal_of_field.setdefault(field, goal)
    names = [*goal_of_field.values(), *table.column_names[len(goal_of_field) :]]
    return table.rename_columns(names) if len(set(names)) == table.num_columns else table


def _group_places(table: Any, picked: "flowkb.Plan") -> list[int]:
    return [place for place, name in enumerate(table.column_names) if name in picked.groups]


def _sort_keys(table: Any, arrangement: "Arrangement", groups: list[int], is_ordered: bool) -> list[tuple[int, str]]:
    """The place and the direction of each column to sort by. Ties keep the question's own order, if it has one."""
    keys = []
    if arrangement.sort is not None:
        if arrangement.sort >= table.num_columns:
            raise RefusalError(400, f"The result has no column {arrangement.sort + 1} to sort by.")
        keys.append((arrangement.sort, "descending" if arrangement.descending else "ascending"))
    if not is_ordered:
        others = [place for place in range(table.num_columns) if place not in groups]
        keys += [(place, "ascending") for place in groups + others]
    return keys


def _sorted(table: Any, keys: list[tuple[int, str]]) -> Any:
    """The table by these keys. Text is in alphabetical order: apple, Banana, Élan, fig."""
    import pyarrow as pa
    import pyarrow.compute as pc

    columns = []
    directions = []
    for place, direction in keys:
        column = table.column(place)
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            unaccented = pc.replace_substring_regex(pc.utf8_normalize(column, "NFKD"), r"\p{Mn}", "")
            columns.append(pc.utf8_lower(unaccented))
            directions.append(direction)
        columns.append(column)
        directions.append(direction)
    if not columns:
        return table
    names = [str(place) for place in range(len(columns))]
    return table.take(pc.sort_indices(pa.table(columns, names=names), list(zip(names, directions, strict=True))))


def _kind(arrow_type: Any) -> str:
    """What a chart can make of a column: `number`, `time` or `text`."""
    from pyarrow import types

    if types.is_integer(arrow_type) or types.is_floating(arrow_type) or types.is_decimal(arrow_type):
        return "number"
    if types.is_date(arrow_type) or types.is_timestamp(arrow_type):
        return "time"
    return "text"
