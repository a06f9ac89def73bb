"""What each kind of end does with the rows that an engine delivers to it."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from flowkb.connectors import file_writer, part_folders
from flowkb.connectors.python_values import named_rows
from flowkb.connectors.shown_values import printable, row_text
from flowkb.engines.runtime.outputs import PendingOutputs
from flowkb.engines.runtime.program_run import ProgramRun
from flowkb.engines.runtime.shown_rows import sorted_rows
from flowkb.engines.runtime.steps import (
    CallStep,
    CheckStep,
    FailStep,
    GateStep,
    LogStep,
    NoteStep,
    ProgramStep,
    ShowStep,
    WriteStep,
)
from flowkb.kb.errors import RunError
from flowkb.relational.relation import is_hidden

if TYPE_CHECKING:
    from flowkb.connectors.databases.table_writer import MicroBatch


class RowDelivery:
    """The ends of one part. What they write waits in `outputs` until it is published."""

    def __init__(self, run: ProgramRun, outputs: PendingOutputs, handed_files: Mapping[str, Path]) -> None:
        self.outputs = outputs
        #: Whether the condition of each gate held, when it was last worked out.
        self.gate_conditions: dict[str, bool] = {}
        self._run = run
        #: The file of each end that hands rows on to a later part.
        self._handed_files = handed_files

    def deliver(
        self, end: ProgramStep, batches: Iterable[pa.RecordBatch], micro_batch: "MicroBatch | None" = None
    ) -> None:
        """Give an end all its rows, or those of one micro-batch."""
        if isinstance(end, CallStep):
            self._call_sink(end, batches)
        elif isinstance(end, CheckStep):
            self._refuse_repeated_key(end, batches)
        elif isinstance(end, FailStep):
            _refuse_any_row(end, batches)
        elif isinstance(end, LogStep):
            _log_rows(end, batches)
        elif isinstance(end, NoteStep):
            # The rows are counted as they are read, and a note needs no more.
            _read_to_end(batches)
        elif isinstance(end, GateStep):
            self.gate_conditions[end.name] = _first_column(batches) == [True]
        elif isinstance(end, ShowStep):
            self._show(end, batches)
        elif end.name in self._handed_files:
            write_handed_rows(batches, self._run.graph.input_schema(end), self._handed_files[end.name])
        elif "table" in self._run.bindings.targets[end.name]:
            self._write_table(end, batches, micro_batch)
        else:
            self._write_file(end, batches)

    def _call_sink(self, end: CallStep, batches: Iterable[pa.RecordBatch]) -> None:
        """Call the function, with a staged file in place of each file that it writes."""
        run = self._run
        caller = run.bindings.callers[end.name]
        options = dict(caller.options)
        for label in end.output_paths():
            options[label] = self.outputs.stage_file(options[label])
        set_aside = run.rejected.add_row if run.options.sets_aside else None
        _read_to_end(replace(caller, options=options).call(batches, set_aside))

    def _refuse_repeated_key(self, end: CheckStep, batches: Iterable[pa.RecordBatch]) -> None:
        repeated = []
        for batch in batches:
            repeated += named_rows(batch)
        if repeated:
            table = self._run.graph.origin(end.inputs[0])
            key = row_text(repeated[0])
            raise RunError(f"The flow relies on the key of {table}, but several of its rows have {key}.")

    def _show(self, end: ShowStep, batches: Iterable[pa.RecordBatch]) -> None:
        run = self._run
        if run.options.preview is not None:
            batches = _first_rows(batches, run.options.preview)
        run.shown.add(end, run.scratch.spool(batches, run.graph.input_schema(end)))

    def _write_file(self, end: ProgramStep, batches: Iterable[pa.RecordBatch]) -> None:
        if isinstance(end, WriteStep) and end.sort:
            batches = sorted_rows(self._run.scratch.spool(batches, self._run.graph.input_schema(end))).batches()
        target = self._run.bindings.targets[end.name]
        schema = self._run.graph.input_schema(end)
        if part_folders.is_folder(target["file_path"]):
            parts = self.outputs.stage_parts(target)
            parts.kept = [parts.writer.write(batches, schema)]
        else:
            file_writer.write(batches, schema, self.outputs.stage_file(target["file_path"]), target)

    def _write_table(
        self, end: ProgramStep, batches: Iterable[pa.RecordBatch], micro_batch: "MicroBatch | None"
    ) -> None:
        from flowkb.connectors.databases.table_writer import TableWrite

        run = self._run
        target = run.bindings.targets[end.name]
        schema = run.graph.input_schema(end)
        continues_stream = micro_batch is not None and micro_batch.number > 0
        write = TableWrite(
            connection=target["connection"],
            table=target["table"],
            mode="append" if continues_stream else target.get("mode", "replace").lower(),
            schema=schema,
            rows=run.scratch.spool(batches, schema).batches,
            guarded=run.options.guard.tables_in(target["connection"]),
            micro_batch=micro_batch,
        )
        self.outputs.stage_table(write)


def handed_rows_settings(file: Path) -> dict[str, str]:
    """The settings with which one part writes rows for a later one, and with which that reads them."""
    return {"file_path": str(file), "format": "parquet"}


def write_handed_rows(batches: Iterable[pa.RecordBatch], schema: pa.Schema, file: Path) -> None:
    file_writer.write(batches, schema, str(file), handed_rows_settings(file))


def _refuse_any_row(end: FailStep, batches: Iterable[pa.RecordBatch]) -> None:
    for batch in batches:
        for row in named_rows(batch.slice(0, 1)):
            cells = _visible_cells(row) if end.node else ""
            raise RunError(f"{end.text}\nThe row has {cells}." if cells else end.text)


def _log_rows(end: LogStep, batches: Iterable[pa.RecordBatch]) -> None:
    logger = logging.getLogger("flowkb.rows")
    # Python prints a warning even where no one has set logging up.
    level = logging.DEBUG if end.verbose else logging.WARNING
    for batch in batches:
        if logger.isEnabledFor(level):
            for row in named_rows(batch):
                logger.log(level, "%s", printable(f"{end.text} {_visible_cells(row)}".rstrip()))


def _visible_cells(row: Mapping[str, object]) -> str:
    return row_text({name: value for name, value in row.items() if not is_hidden(name)})


def _read_to_end(batches: Iterable[pa.RecordBatch]) -> None:
    deque(batches, maxlen=0)


def _first_column(batches: Iterable[pa.RecordBatch]) -> list[object]:
    values = []
    for batch in batches:
        values += batch.column(0).to_pylist()
    return values


def _first_rows(batches: Iterable[pa.RecordBatch], wanted: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield batch.slice(0, wanted)
        wanted -= batch.num_rows
        if wanted <= 0:
            return
