"""The jobs that give the page a plan's first rows, or its whole result: sorted, in blocks of rows or as a file.

The server keeps nothing between requests, so each block runs the plan again. Rows are therefore put in a full order,
and no two blocks share one.
"""

from typing import TYPE_CHECKING, Any

import flowkb
from flowkb.web.jobs import WORKBOOK, Arguments, cell_text, json_reply, plan_notes, previewed_run
from flowkb.web.workers import RefusalError, Reply

if TYPE_CHECKING:
    from flowkb.web.messages import Arrangement

_BLOCK_ROWS = 2000
_PREVIEW_ROWS = 20


def result(store: "flowkb.Store", question: Arguments, arrangement: "Arrangement", most_rows: int) -> Reply:
    """The rows of one plan, as they are to be arranged. It refuses a result of more than `most_rows`."""
    picked, run = previewed_run(store, question, most_rows + 1)
    count = run.table.num_rows
    if count > most_rows:
        way_out = "Add a condition, a total or a limit, or download the program"
        raise RefusalError(422, f"The result has more than {most_rows:,} rows. {way_out}.")

    table = _with_goal_names(run.table, picked)
    table = _sorted(table, arrangement, is_ordered=bool(question["order_by"])).slice(0, arrangement.first)
    if arrangement.format == "csv":
        return Reply(200, "text/csv", flowkb.to_csv(table))
    if arrangement.format == "xlsx":
        return Reply(200, WORKBOOK, flowkb.to_xlsx(table))

    block = _block(table.slice(arrangement.offset, _BLOCK_ROWS), picked, run)
    return json_reply({**block, "count": count, "kept": table.num_rows, "offset": arrangement.offset})


def first_rows(store: "flowkb.Store", question: Arguments) -> Reply:
    """The first rows of one plan. Unlike those of the public preview, its columns are named as the goals are."""
    picked, run = previewed_run(store, question, _PREVIEW_ROWS)
    return json_reply(_block(_with_goal_names(run.table, picked), picked, run))


def _block(table: Any, picked: "flowkb.Plan", run: "flowkb.Run") -> dict[str, object]:
    rows = []
    for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
        rows.append([cell_text(value) for value in row])
    return {
        "columns": table.column_names,
        "kinds": [_kind(field.type) for field in table.schema],
        "rows": rows,
        "notes": [*plan_notes(picked), *run.notes],
    }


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


def _sorted(table: Any, arrangement: "Arrangement", is_ordered: bool) -> Any:
    """The table by the column to sort by, and then in the question's own order, or else by each column in turn."""
    keys = []
    if arrangement.sort is not None:
        if arrangement.sort >= table.num_columns:
            raise RefusalError(400, f"The result has no column {arrangement.sort + 1} to sort by.")
        keys.append((arrangement.sort, "descending" if arrangement.descending else "ascending"))
    if not is_ordered:
        keys += [(place, "ascending") for place in range(table.num_columns)]
    return table.sort_by(keys) if keys else table


def _kind(arrow_type: Any) -> str:
    """What a chart can make of a column: `number`, `time` or `text`."""
    from pyarrow import types

    if types.is_integer(arrow_type) or types.is_floating(arrow_type) or types.is_decimal(arrow_type):
        return "number"
    if types.is_date(arrow_type) or types.is_timestamp(arrow_type):
        return "time"
    return "text"
