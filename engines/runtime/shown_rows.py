"""The rows that go to no sink: for a terminal, a pipe, or the caller."""

import math
import shutil
from collections.abc import Iterator
from typing import TextIO

import pyarrow as pa

from flowkb.connectors import file_writer
from flowkb.connectors.python_values import values_of
from flowkb.connectors.shown_values import printable
from flowkb.engines.runtime.spool import Spool, write_spool
from flowkb.engines.runtime.steps import ShowStep
from flowkb.kb.text_tables import ColumnLayout

_WIDEST_COLUMN = 60
#: A table's columns are as wide as about so many of its first rows need.
_MEASURED_ROWS = 10_000
#: Python sorts so many rows in less time than it takes to import Arrow's functions.
_FEW_ROWS = 500


class ShownRows:
    """The rows of each ShowStep. They are printed to the `output`, or with none, returned as a table.

    A run that may yet fail prints none, unless it `is_live`: a stream prints each micro-batch as it comes.
    """

    def __init__(self, output: TextIO | None, format: str, is_live: bool) -> None:
        self._output = output
        self._format = format
        self._is_live = is_live
        #: The rows that wait for the end of the run, by the title of their step.
        self._waiting: dict[str, list[Spool]] = {}
        self._printed_titles: set[str] = set()

    def add(self, end: ShowStep, rows: Spool) -> None:
        title = end.node or "result"
        if end.sort:
            rows = sorted_rows(rows)
        if self._is_live and self._output:
            self._print(rows, self._output, with_heading=title not in self._printed_titles)
            self._printed_titles.add(title)
            rows.path.unlink()
        else:
            self._waiting.setdefault(title, []).append(rows)

    def finish(self) -> pa.Table | None:
        """Print the rows that wait. With no output, return those of the last step instead."""
        if self._output is None:
            return self._last_table()
        for title, spools in self._waiting.items():
            if len(self._waiting) > 1:
                self._output.write(f"{printable(title)}:\n")
            for rows in spools:
                self._print(rows, self._output, with_heading=True)
        return None

    def _last_table(self) -> pa.Table | None:
        if not self._waiting:
            return None
        spools = list(self._waiting.values())[-1]
        batches: list[pa.RecordBatch] = []
        for rows in spools:
            batches += rows.batches()
        return pa.Table.from_batches(batches, spools[0].schema)

    def _print(self, rows: Spool, output: TextIO, with_heading: bool) -> None:
        if self._format == "csv":
            _print_csv(rows, output, with_heading)
        else:
            _print_table(rows, output, with_heading)
        output.flush()


def sorted_rows(rows: Spool) -> Spool:
    table = pa.Table.from_batches(rows.batches(), rows.schema)
    if table.num_rows > _FEW_ROWS:
        table = table.sort_by([(name, "ascending") for name in rows.schema.names])
    elif table.num_rows:
        keys = list(zip(*(_sort_keys(column.combine_chunks()) for column in table.columns), strict=True))
        order = sorted(range(len(keys)), key=keys.__getitem__)
        table = pa.concat_tables([table.slice(place, 1) for place in order]).combine_chunks()
    return write_spool(table.to_batches(), rows.schema, rows.path.with_suffix(".sorted"))


def _sort_keys(column: pa.Array) -> Iterator[tuple[int, object]]:
    """A key for each value, in the order of Arrow's sort: values, then NaN, then null."""
    if pa.types.is_temporal(column.type):
        # A time that was worked out may be outside Python's years.
        column = column.view(pa.int32() if pa.types.is_date32(column.type) else pa.int64())
    for value in column.to_pylist():
        if value is None:
            yield 2, 0
        elif isinstance(value, float) and math.isnan(value):
            yield 1, 0
        else:
            yield 0, value


def _print_csv(rows: Spool, output: TextIO, with_heading: bool) -> None:
    path = rows.path.with_suffix(".csv")
    file_writer.write(rows.batches(), rows.schema, str(path), {"format": "csv", "header": str(with_heading).lower()})
    with path.open(encoding="utf-8", newline="") as file:
        shutil.copyfileobj(file, output)
    path.unlink()


def _print_table(rows: Spool, output: TextIO, with_heading: bool) -> None:
    """Print the rows in columns that are as wide as the first rows need, with numbers to the right."""
    heading = tuple(map(_cell, rows.schema.names))
    numbers = {position for position, arrow_type in enumerate(rows.schema.types) if _is_number(arrow_type)}
    batches = rows.batches()
    first_rows: list[tuple[str, ...]] = []
    for batch in batches:
        first_rows += row_cells(batch)
        if len(first_rows) >= _MEASURED_ROWS:
            break
    layout = ColumnLayout.fitting([heading, *first_rows], numbers, _WIDEST_COLUMN)

    if with_heading:
        output.write(layout.line(heading) + "\n")
    for row in first_rows:
        output.write(layout.line(row) + "\n")
    for batch in batches:
        for row in row_cells(batch):
            output.write(layout.line(row) + "\n")


def _is_number(arrow_type: pa.DataType) -> bool:
    return bool(pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type) or pa.types.is_decimal(arrow_type))


def row_cells(batch: pa.RecordBatch) -> list[tuple[str, ...]]:
    """The text of each value, row by row."""
    columns = []
    for name, column in zip(batch.column_names, batch.columns, strict=True):
        columns.append(map(_cell, values_of(_without_zone(column), name)))
    return list(zip(*columns, strict=True))


def _without_zone(column: pa.Array) -> pa.Array:
    """The column with no time zone. Every timestamp is in UTC, and to give one its zone Arrow would import pandas."""
    if pa.types.is_timestamp(column.type):
        return column.view(pa.timestamp(column.type.unit))
    return column


def _cell(value: object) -> str:
    if isinstance(value, str):
        return printable(value)
    if value is None:
        return ""
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)
