"""One run of a program: what all its parts share, from the first check until the outputs are published."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Protocol, TypeAlias

from flowkb.connectors.environment import Environment
from flowkb.connectors.interrupts import stop_if_asked
from flowkb.connectors.shown_values import counted_rows, printable
from flowkb.engines.runtime.bindings import StepBindings, bind_steps
from flowkb.engines.runtime.file_conflicts import check_files
from flowkb.engines.runtime.outputs import PendingOutputs
from flowkb.engines.runtime.rejected_rows import RejectedRows
from flowkb.engines.runtime.row_counts import RowCounts
from flowkb.engines.runtime.run_options import RunOptions
from flowkb.engines.runtime.shown_rows import ShownRows
from flowkb.engines.runtime.source_versions import SourceVersions
from flowkb.engines.runtime.spool import TMPDIR_ADVICE, ScratchFolder
from flowkb.engines.runtime.step_graph import StepGraph
from flowkb.engines.runtime.steps import CallStep, NoteStep, ProgramPart, ProgramStep, ShowStep, WriteStep, is_end
from flowkb.kb.errors import FlowkbError, InputError, RunError

StepState: TypeAlias = Literal["ran", "resumed", "skipped", "failed"]

_SECONDS_BETWEEN_NEWS = 2


class LineageHooks(Protocol):
    """Where a run lets `lineage.Lineage` see what it reads and writes."""

    def note_part(self, steps: Iterable[ProgramStep], outputs: PendingOutputs) -> None: ...

    def publish(self, outputs: PendingOutputs, published: list[str]) -> None: ...


class ProgramRun:
    """Whoever makes one must close it. The program's paths start from `folder`."""

    def __init__(self, steps: Sequence[ProgramStep], folder: Path, options: RunOptions, shown: ShownRows) -> None:
        if options.preview is not None:
            steps = [_previewed(step) for step in steps]
        if options.output_file:
            steps = _with_output_file(steps, options.output_file)
        self.graph = StepGraph(steps)
        self.options = options
        #: Empty until `prepare`.
        self.bindings = StepBindings()
        self.versions = SourceVersions()
        self.scratch = ScratchFolder()
        self.news = _ProgressNews(options)
        self._environment = Environment(folder)

        # What the run produces.
        self.shown = shown
        self.rejected = RejectedRows(self.scratch.path / "rejects.jsonl", self._environment)
        #: By transformation, since each of a job's publishes its own. What belongs to none is under "".
        self.outputs: dict[str, PendingOutputs] = {}
        #: The files and tables that are out, which a failure can no longer take back.
        self._published: list[str] = []

        # What the run reports.
        self.counts = RowCounts()
        #: What became of each step that did not run to its end in this run.
        self.states: dict[str, StepState] = {}
        self.notes: list[str] = []
        #: Only a run that records its provenance has one.
        self.lineage: LineageHooks | None = None

    def prepare(self, transformations: Mapping[str, str]) -> None:
        """Bind the steps, and refuse any file that they must not write. `transformations` has that of each step."""
        self.bindings = bind_steps(self.graph, self._environment, self.options.frames)
        check_files(self.graph, self.bindings, self.options, transformations)
        for name, reader in self.bindings.readers.items():
            self.versions.expect_reads(reader, self.graph.consumers[name])

    def connection_of(self, part: ProgramPart) -> str:
        """The database that the part runs in, or nothing if it names none."""
        return self._environment.connection(part.connection, part.name) if part.connection else ""

    def outputs_of(self, transformation: str) -> PendingOutputs:
        if transformation not in self.outputs:
            self.outputs[transformation] = PendingOutputs(self.scratch.path, self._published)
        return self.outputs[transformation]

    def publish(self, outputs: PendingOutputs) -> None:
        """Publish the outputs, unless a source has changed while it was read."""
        self.versions.check()
        self.versions.release()
        # A stream's outputs are noted once, when it ends.
        if self.lineage and not self.options.checkpoint:
            self.lineage.publish(outputs, self._published)
        else:
            outputs.publish()

    def publish_at_end(self) -> None:
        """Publish the outputs that belong to no transformation, and with them the rows that were set aside."""
        if self.options.checkpoint:
            # Each micro-batch was published as it came.
            return
        stop_if_asked()
        outputs = self.outputs_of("")
        if self.options.rejects:
            self.rejected.write_to(Path(outputs.stage_file(str(self.options.rejects))))
        self.publish(outputs)

    def publish_micro_batch(self, outputs: PendingOutputs) -> None:
        """Publish the outputs of one micro-batch. Rows that were set aside go after those that their file has."""
        stop_if_asked()
        if self.options.rejects:
            self.rejected.append_to(self.options.rejects)
        self.rejected.clear()
        self.publish(outputs)

    def all_notes(self) -> list[str]:
        """The run's own notes, and then that of each NoteStep to which rows came."""
        notes = list(self.notes)
        for end in self.graph.ends:
            rows = self.counts.rows[end.name]
            if isinstance(end, NoteStep) and rows:
                notes.append(f"{counted_rows(rows)} {end.text}")
        return notes

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Whatever the machine or the data does wrong leaves this as an error that can be shown, with no secret."""
        try:
            with _machine_faults_as_run_errors():
                yield
        except FlowkbError as error:
            error.message = self._presentable(error.message)
            error.args = (error.message,)
            if self._environment.has_secrets:
                # The error that caused it may have a secret in its text.
                raise error from None
            raise

    def close(self) -> None:
        """Take away all that is not published. Another thread may call this, to end a run that will not stop."""
        for outputs in list(self.outputs.values()):
            outputs.discard()
        self.scratch.remove()
        self.versions.release()

    def _presentable(self, message: str) -> str:
        if self._published and not self.options.checkpoint:
            message += f"\nPublished despite the failure: {', '.join(self._published)}."
        is_about_scratch = str(self.scratch.path) in message
        message = self._environment.hidden(message)
        if is_about_scratch:
            message += f" A run keeps temporary files there. {TMPDIR_ADVICE}"
        return "\n".join(map(printable, message.split("\n")))


class _ProgressNews:
    """Tells the user how the run is going, but not too often, and not the same thing twice."""

    def __init__(self, options: RunOptions) -> None:
        self._progress = options.progress
        self._last_time = time.monotonic()
        self._last_news = ""

    def tell(self, news: str) -> None:
        now = time.monotonic()
        if now - self._last_time > _SECONDS_BETWEEN_NEWS and news != self._last_news:
            self._last_time = now
            self._last_news = news
            self._progress(f"Running: {news}")


def _previewed(step: ProgramStep) -> ProgramStep:
    """The step as a preview runs it: a sink shows its rows, and writes nothing."""
    if is_end(step) and isinstance(step, WriteStep | CallStep | ShowStep):
        return ShowStep(name=step.name, node=step.node, inputs=step.inputs)
    return step


def _with_output_file(steps: Sequence[ProgramStep], file: str) -> list[ProgramStep]:
    """The steps, with one that writes the file in place of the one that shows its rows."""
    shown = [step for step in steps if isinstance(step, ShowStep)]
    if len(shown) != 1:
        cause = f"this flow has {len(shown)} results" if shown else "all of this flow's rows go to its sinks"
        raise InputError(f"-o takes the rows of one result, and {cause}. Name a node with --show.")
    (show,) = shown
    settings = {"file_path": file}
    write = WriteStep(name=show.name, node=show.node, inputs=show.inputs, settings=settings, sort=show.sort)
    return [write if step is show else step for step in steps]


@contextmanager
def _machine_faults_as_run_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        # The reader of the rows has seen enough, which is no failure.
        raise
    except (OSError, OverflowError) as error:
        raise RunError(f"The run failed: {error}") from error
    except MemoryError as error:
        raise RunError("The run is out of memory.") from error
