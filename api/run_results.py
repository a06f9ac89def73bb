"""The result of running a program: its rows, and what each node did."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal

import pyarrow as pa

from flowkb.api import notebook_views
from flowkb.connectors.python_values import columns_of
from flowkb.connectors.shown_values import counted_rows, printable
from flowkb.engines.runtime.program_run import ProgramRun
from flowkb.kb.errors import InputError, listing
from flowkb.kb.text_tables import format_table

_STATE_REMARKS = {"resumed": "from an earlier run", "skipped": "did not run", "failed": "failed"}


@dataclass(frozen=True)
class NodeCount:
    """What one node of a run did."""

    node: str
    #: The rows that it gave, or for a sink, took. None if it did not run, or the engine did not count them.
    rows: int | None
    #: For a join: the rows of each input that found no match, as far as the engine can tell.
    unmatched: dict[str, int]
    set_aside: int
    #: A node before a recovery point is `resumed`, with the counts of the run that got there.
    state: Literal["ran", "resumed", "skipped", "failed"]


@dataclass(frozen=True)
class Run:
    """A run that succeeded. Iterating it gives each row of its `table` as a tuple."""

    nodes: tuple[NodeCount, ...]
    notes: tuple[str, ...]
    #: The rows, as a pyarrow.Table, of a flow with no sink or of a preview. None if they went to an `output`.
    table: Any = field(repr=False)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        if self.table is None:
            return iter(())
        return zip(*columns_of(self.table), strict=True)

    def __str__(self) -> str:
        """A line for each node, and then the notes. The wording is for people."""
        lines = []
        if self.nodes:
            rows = [(printable(count.node), _rows_cell(count.rows), _remarks(count)) for count in self.nodes]
            lines.append(format_table(rows, right_aligned=[1]))
        lines += map(printable, self.notes)
        return "\n".join(lines)

    def __repr__(self) -> str:
        if self.table is None:
            return "<flowkb.Run with no rows of its own>"
        return f"<flowkb.Run: {counted_rows(self.table.num_rows)} of {printable(listing(self.table.column_names))}>"

    def to_arrow(self) -> Any:
        """The rows as a pyarrow.Table. It raises InputError if they went somewhere else."""
        if self.table is None:
            raise InputError("This run's rows went to a sink or an output, so the result has none.")
        return self.table

    def to_pandas(self) -> Any:
        """The rows as a pandas.DataFrame. Integers and booleans that have nulls get pandas' nullable types."""
        pandas = import_module("pandas")
        table = self.to_arrow()
        frame = table.to_pandas(date_as_object=False)
        nullable_types = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}
        for place, column in enumerate(table.columns):
            if column.null_count and column.type in nullable_types:
                frame.isetitem(place, column.to_pandas(types_mapper=nullable_types.get))
        return frame

    def to_polars(self) -> Any:
        """The rows as a polars.DataFrame."""
        return import_module("polars").DataFrame(self.to_arrow())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The rows for any library that takes Arrow's PyCapsule interface."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def _repr_html_(self) -> str:
        if self.table is None:
            return notebook_views.text_html(str(self))
        return notebook_views.rows_html(self.table, self.notes)


def node_counts(run: ProgramRun) -> tuple[NodeCount, ...]:
    """What each node did in the run, in the order of the program."""
    counts = []
    for name, step in run.graph.steps.items():
        if not step.node:
            continue
        by_input = run.counts.unmatched.get(name, Counter())
        unmatched = {run.graph.origin(input): by_input[input] for input in step.inputs if input in by_input}
        count = NodeCount(
            node=step.node,
            rows=run.counts.rows.get(name),
            unmatched=unmatched,
            set_aside=run.rejected.counts[step.node],
            state=run.states.get(name, "ran"),
        )
        counts.append(count)
    return tuple(counts)


def _rows_cell(rows: int | None) -> str:
    """The count with its unit, which is padded so that the digits line up."""
    if rows is None:
        return "-     "
    return "1 row " if rows == 1 else f"{rows:,} rows"


def _remarks(count: NodeCount) -> str:
    remarks = []
    if count.state != "ran":
        remarks.append(_STATE_REMARKS[count.state])
    elif count.rows is None:
        remarks.append("not counted")
    for side, rows in count.unmatched.items():
        if rows:
            remarks.append(f"{counted_rows(rows)} of {printable(side)} found no match")
    if count.set_aside:
        remarks.append(f"{counted_rows(count.set_aside)} set aside")
    return "; ".join(remarks)
