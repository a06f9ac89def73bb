"""What an engine is given: the steps of one part, with the means to read, call, count and deliver their rows."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from flowkb.connectors import sources
from flowkb.connectors.interrupts import stop_if_asked
from flowkb.engines.runtime.delivery import RowDelivery, handed_rows_settings
from flowkb.engines.runtime.outputs import PendingOutputs
from flowkb.engines.runtime.pe_calls import SetAside
from flowkb.engines.runtime.program_run import ProgramRun
from flowkb.engines.runtime.row_counts import RowCounts
from flowkb.engines.runtime.step_graph import StepGraph
from flowkb.engines.runtime.steps import ProgramStep, ReadStep, WriteStep

_UNCOUNTED_NOTE = "Rows that found no match were not counted, since that takes a second pass. --count-all counts them."


class PartRun:
    """One part's share of a run. To its engine it looks like a whole program.

    Rows that an earlier part has left in a file are `received`, and come from a ReadStep with the name of the step
    that made them. Rows that a later part needs are `handed_on`, and go to a WriteStep. Both give the file for
    each step's name.
    """

    def __init__(
        self,
        whole: ProgramRun,
        steps: Sequence[ProgramStep],
        connection: str,
        counts: RowCounts,
        outputs: PendingOutputs,
        *,
        received: Mapping[str, Path] | None = None,
        handed_on: Mapping[str, Path] | None = None,
    ) -> None:
        self.whole = whole
        self.options = whole.options
        self.scratch = whole.scratch
        self.counts = counts
        #: The database, for an engine that runs inside one, and the snapshot in which it must read, if any.
        self.connection = connection
        self.snapshot = ""

        reads = _receiving_steps(steps, received or {}, whole.graph)
        writes = []
        handed_files = {}
        for name, file in (handed_on or {}).items():
            write = WriteStep(name=f"{name} handed on", node=None, inputs=(name,), settings={})
            writes.append(write)
            handed_files[write.name] = file
        self.graph = StepGraph([*reads, *steps, *writes])
        self.delivery = RowDelivery(whole, outputs, handed_files)

        self.callers = whole.bindings.callers
        self.parameters = whole.bindings.parameters
        self._own_reads = [step.name for step in steps if isinstance(step, ReadStep)]
        self.readers = {name: whole.bindings.readers[name] for name in self._own_reads}
        for read in reads:
            self.readers[read.name] = sources.source(read.name, read.settings, read.columns)

    @property
    def set_aside(self) -> SetAside | None:
        """What a PE's caller does with a row that fails. None if that is to fail the run."""
        return self.whole.rejected.add_row if self.options.sets_aside else None

    def hold_sources(self) -> None:
        """Settle the version of each source that is about to be read. Received files are the run's own."""
        versions = self.whole.versions
        for name in self._own_reads:
            reader = self.readers[name]
            if not self._has_database_to_itself(reader):
                versions.hold(reader)
            if reader.is_table:
                self.readers[name] = replace(reader, snapshot=versions.snapshot_of(reader.settings["connection"]))
        self.snapshot = versions.snapshot_of(self.connection)
        self.download_sources()
        for name in self._own_reads:
            self.whole.notes += [note for note in self.readers[name].notes() if note not in self.whole.notes]

    def _has_database_to_itself(self, reader: sources.Source) -> bool:
        """Whether the part runs in the reader's database, and no other reads that. One transaction then suffices."""
        if not reader.is_table or reader.settings["connection"] != self.connection:
            return False
        others = [other for name, other in self.whole.bindings.readers.items() if name not in self._own_reads]
        return all(other.settings.get("connection") != self.connection for other in others)

    def download_sources(self) -> None:
        """Give each reader of an HTTP URL the run's copy of it."""
        for name in self._own_reads:
            download = self.whole.versions.download_of(self.readers[name], self.whole.scratch.path)
            self.readers[name] = replace(self.readers[name], download=download)

    def counted(self, step: ProgramStep, batches: Iterable[pa.RecordBatch]) -> Generator[pa.RecordBatch, None, None]:
        """The same batches, counted as the step's while they are read."""
        self.counts.start(step.name)
        for batch in batches:
            stop_if_asked()
            self.counts.rows[step.name] += batch.num_rows
            self.whole.news.tell(f"{step.title} has given {self.counts.rows[step.name]:,} rows")
            yield batch

    def note_unmatched_uncounted(self) -> None:
        """Say so, since a report that is silent about a join would seem to say that all its rows matched."""
        if self.options.preview is None and _UNCOUNTED_NOTE not in self.whole.notes:
            self.whole.notes.append(_UNCOUNTED_NOTE)

    def deliver(self, end: ProgramStep, batches: Iterable[pa.RecordBatch]) -> None:
        """Give an end all its rows, and count them. In a preview, not all the batches are read."""
        self.delivery.deliver(end, self.counted(end, batches))


def _receiving_steps(steps: Sequence[ProgramStep], received: Mapping[str, Path], graph: StepGraph) -> list[ReadStep]:
    reads = {}
    for step in steps:
        for name in step.inputs:
            if name in received:
                settings = handed_rows_settings(received[name])
                reads[name] = ReadStep(name=name, node=None, columns=graph.steps[name].columns, settings=settings)
    return list(reads.values())
