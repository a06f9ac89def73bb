"""Running the parts of a program in turn, each on its engine.

Most programs are one part, which is run and then published. Between several parts, rows are *handed on* in Parquet
files. A part that is skipped or fails hands on files with no rows, so that a later union or voter can still run.

A *job* is a program whose parts belong to named *transformations*. Each of those succeeds or fails as a whole, and
its outputs are published when a gate comes after it, so that the next one can read them.
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from flowkb.connectors.interrupts import stop_if_asked
from flowkb.engines.registry import ENGINES
from flowkb.engines.runtime.delivery import write_handed_rows
from flowkb.engines.runtime.part_run import PartRun
from flowkb.engines.runtime.program_run import ProgramRun, StepState
from flowkb.engines.runtime.recovery import RecoveryPoints
from flowkb.engines.runtime.row_counts import RowCounts
from flowkb.engines.runtime.steps import GateStep, KeepStep, ProgramPart, ProgramStep
from flowkb.kb.errors import RunError

_SECONDS_BETWEEN_ASKING = 1


@dataclass(frozen=True)
class ScheduledPart:
    part: ProgramPart
    step_names: list[str] = field(default_factory=list)


def run_program(run: ProgramRun, schedule: Sequence[ScheduledPart], recovery_folder: Path) -> None:
    """Refuse all that can be refused before a row is read, run each part, and publish what they have written."""
    transformations: dict[str, str] = {}
    for scheduled in schedule:
        transformations |= dict.fromkeys(scheduled.step_names, scheduled.part.transformation)
    run.prepare(transformations)
    for scheduled in schedule:
        steps = [run.graph.steps[name] for name in scheduled.step_names]
        ENGINES[scheduled.part.engine].load().check(steps, run.graph, run.connection_of(scheduled.part))

    has_control = any(isinstance(end, GateStep | KeepStep) for end in run.graph.ends)
    if len(schedule) == 1 and not has_control:
        _run_only_part(run, schedule[0].part)
    else:
        _run_in_turn(run, schedule, recovery_folder)


def _run_only_part(run: ProgramRun, part: ProgramPart) -> None:
    steps = list(run.graph.steps.values())
    _run_on(part.engine, PartRun(run, steps, run.connection_of(part), run.counts, run.outputs_of("")))
    run.publish_at_end()


def _run_in_turn(run: ProgramRun, schedule: Sequence[ScheduledPart], recovery_folder: Path) -> None:
    recovery = RecoveryPoints(run, recovery_folder if run.options.preview is None else None)
    scheduler = _Scheduler(run, recovery)
    try:
        for scheduled in schedule:
            scheduler.take_turn(scheduled)
        scheduler.finish()
    except RunError as error:
        error.message += recovery.advice()
        raise


def _run_on(engine: str, part_run: PartRun) -> None:
    # A stream with a checkpoint has no end at which to compare its sources. Each file is checked as it is read.
    if not part_run.options.checkpoint:
        part_run.hold_sources()
    if part_run.whole.lineage:
        part_run.whole.lineage.note_part(part_run.graph.steps.values(), part_run.delivery.outputs)
    try:
        ENGINES[engine].load().run(part_run)
    except RunError:
        # A file that is being rewritten looks damaged, and the change is then the cause.
        part_run.whole.versions.check()
        raise


class _Scheduler:
    """What the parts that have had their turn leave for the later ones: rows, open gates and failures."""

    def __init__(self, run: ProgramRun, recovery: RecoveryPoints) -> None:
        self._run = run
        self._recovery = recovery
        #: The file in which the rows of each step wait for a later part.
        self._waiting_rows = recovery.resume()
        #: For a step that has no rows because its part failed, the failure.
        self._lost_rows: dict[str, RunError] = {}
        self._open_gates: set[str] = set()
        #: The transformations that have failed, after which the job goes on.
        self._failures: dict[str, RunError] = {}
        self._needed = self._needed_steps()

        resumed = [name for name in run.graph.steps if name not in self._needed]
        self._mark(resumed, "resumed")
        recovery.restore_counts(resumed)

    def take_turn(self, scheduled: ScheduledPart) -> None:
        """Run the part, unless its gates skip it. A failure is raised, or noted, as its `on_failure` says."""
        part = scheduled.part
        names = [name for name in scheduled.step_names if name in self._needed]
        steps = [self._run.graph.steps[name] for name in names]
        handed_on = self._files_to_hand_on(set(names))
        if not self._is_let_through(part, steps):
            self._mark(names, "skipped")
            self._hand_on_no_rows(handed_on)
            return
        try:
            self._check_earlier_failures(part, steps)
            self._run_part(part, steps, handed_on)
        except RunError as error:
            stop_if_asked()
            if part.on_failure == "stop":
                raise
            self._hand_on_no_rows(handed_on)
            self._mark(names, "failed")
            self._lost_rows |= dict.fromkeys(handed_on, error)
            if part.on_failure == "go on":
                self._failures[part.transformation] = error

    def finish(self) -> None:
        """Publish each transformation that has succeeded. If another has failed, the run then fails."""
        for transformation, outputs in self._run.outputs.items():
            if transformation and transformation not in self._failures:
                self._run.publish(outputs)
        if self._failures:
            first = next(iter(self._failures.values()))
            raise RunError(f"{first.message} The job continued along its failure path.") from first
        self._run.publish_at_end()
        self._recovery.forget()

    def _needed_steps(self) -> set[str]:
        """The steps that must run, which are all but those that only lead to a recovery point that is resumed."""
        graph = self._run.graph
        needed = {end.name for end in graph.ends if isinstance(end, GateStep) or not self._recovery.is_done(end)}
        for step in reversed(graph.steps.values()):
            if step.name in needed:
                needed.update(name for name in step.inputs if name not in self._waiting_rows)
        return needed

    def _files_to_hand_on(self, own: set[str]) -> dict[str, Path]:
        """A file for each of a part's own steps whose rows another part takes, or a recovery point keeps."""
        files = {}
        for step in self._run.graph.steps.values():
            is_elsewhere = step.name in self._needed and step.name not in own
            if is_elsewhere or isinstance(step, KeepStep):
                for name in step.inputs:
                    if name in own:
                        files[name] = self._run.scratch.path / f"{name}.parquet"
        return files

    def _is_let_through(self, part: ProgramPart, steps: list[ProgramStep]) -> bool:
        """Whether the gates before the part are open, and its own gates have the outcomes that they ask for."""
        for alternatives in part.gates:
            if self._open_gates.isdisjoint(alternatives):
                return False
        for gate in _gates_among(steps):
            self._publish_transformations(gate.after)
            has_failed = any(name in self._failures for name in gate.after)
            outcome = "failure" if has_failed else "success"
            if gate.outcome not in (None, outcome):
                return False
        return True

    def _publish_transformations(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self._run.outputs and name not in self._failures:
                self._run.publish(self._run.outputs[name])

    def _check_earlier_failures(self, part: ProgramPart, steps: list[ProgramStep]) -> None:
        """Raise the failure that keeps the part from running, if there is one. A voter notes those that it outvotes."""
        inputs = dict.fromkeys(name for step in steps for name in step.inputs)
        lost = [self._lost_rows[name] for name in inputs if name in self._lost_rows]
        handles_failure = any(gate.outcome == "failure" for gate in _gates_among(steps))
        if len(lost) > part.spare_inputs and not handles_failure:
            raise lost[0]
        if part.transformation in self._failures:
            raise self._failures[part.transformation]
        if part.spare_inputs:
            for error in lost:
                self._run.notes.append(f"A replica failed, and was outvoted: {error}")

    def _run_part(self, part: ProgramPart, steps: list[ProgramStep], handed_on: dict[str, Path]) -> None:
        run = self._run
        part_run = PartRun(
            run,
            [step for step in steps if _is_for_engine(step)],
            run.connection_of(part),
            RowCounts(),
            run.outputs_of(part.transformation),
            received=self._waiting_rows,
            handed_on=handed_on,
        )
        if part_run.graph.ends:
            run.options.progress(f"Running {part.name} on {part.engine}")
            _run_on(part.engine, part_run)
            run.versions.check()
        gates = _gates_among(steps)
        for gate in gates:
            self._decide(gate, part.engine, part_run)

        run.counts.add(part_run.counts, {step.name for step in steps})
        self._waiting_rows |= handed_on
        if any(gate.name not in self._open_gates for gate in gates):
            self._hand_on_no_rows(handed_on)
        # Rows that were set aside are published only at the end, so a run that resumed would lose them.
        if not run.rejected.counts:
            for step in steps:
                if isinstance(step, KeepStep):
                    self._recovery.save(step, handed_on[step.inputs[0]])

    def _decide(self, gate: GateStep, engine: str, part_run: PartRun) -> None:
        """Open the gate if its condition holds, or if it has none. Or else do as its `otherwise` says."""
        conditions = part_run.delivery.gate_conditions
        while gate.otherwise == "wait" and not conditions[gate.name]:
            time.sleep(_SECONDS_BETWEEN_ASKING)
            part_run.counts.rows.clear()
            # What the gate waits for may be a change at a URL.
            self._run.versions.forget_downloads()
            part_run.download_sources()
            ENGINES[engine].load().run(part_run)

        if conditions.get(gate.name, True):
            self._open_gates.add(gate.name)
        elif gate.otherwise == "fail":
            raise RunError(
                f"All rows have come to {gate.connector}, and its block_cond does not hold, so they cannot continue."
            )
        else:
            self._run.notes.append(f"The condition of {gate.connector} does not hold, so what follows it did not run.")

    def _hand_on_no_rows(self, files: dict[str, Path]) -> None:
        for name, file in files.items():
            write_handed_rows((), self._run.graph.schema(name), file)
        self._waiting_rows |= files

    def _mark(self, names: Iterable[str], state: StepState) -> None:
        for name in names:
            self._run.states[name] = state


def _gates_among(steps: Iterable[ProgramStep]) -> list[GateStep]:
    return [step for step in steps if isinstance(step, GateStep)]


def _is_for_engine(step: ProgramStep) -> bool:
    """The scheduler itself sees to a recovery point, and to a gate that has no condition."""
    if isinstance(step, KeepStep):
        return False
    return bool(step.inputs or step.columns)
