"""What a generated program is written in."""

import json
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TextIO

from flowkb.api.arguments import File
from flowkb.api.outputs import nearest_guard
from flowkb.api.run_results import NodeCount, Run, node_counts
from flowkb.connectors.data_frames import checked_frames
from flowkb.connectors.file_writer import check_extension
from flowkb.connectors.interrupts import stoppable
from flowkb.engines.registry import DEFAULT, ENGINES
from flowkb.engines.runtime import steps
from flowkb.engines.runtime.program_run import ProgramRun
from flowkb.engines.runtime.run_options import RunOptions
from flowkb.engines.runtime.shown_rows import ShownRows
from flowkb.engines.scheduler import ScheduledPart, run_program
from flowkb.kb.errors import InputError, listing
from flowkb.kb.files import refuse_url
from flowkb.kb.overwrite_guard import OverwriteGuard
from flowkb.kb.unique_names import free_name
from flowkb.relational.declarations import FILE_COLUMNS, Values

if TYPE_CHECKING:
    from flowkb.api.run_record import RunPlan

__all__ = ["NodeCount", "Program", "Run"]


class Program:
    """What `generate` writes. Each method adds a step, and nothing runs before `run` or `main`.

    A step that gives rows has a `name`, by which later steps and their SQL take them, and `columns`: the data
    type of each, in order. Reports and messages call it by its `node`, which is its name unless that is given.
    With `node=False` it only serves another step, and is left out of the report.
    `${NAME}` in a setting, an option, a parameter or a connection is read from the environment.
    """

    def __init__(self, file: File, *, engine: str = DEFAULT) -> None:
        """Paths start from the folder of `file`. Steps that come before any `part` run on the `engine`."""
        self._file = Path(file).absolute()
        self._steps: dict[str, steps.ProgramStep] = {}
        self._schedule: list[ScheduledPart] = []
        #: `flowkb.run` gives that of its store. A program that runs by itself looks for the nearest store.
        self._make_guard: Callable[[], OverwriteGuard] | None = None
        #: `flowkb.run` gives its flow. The provenance of a program that runs by itself names the program.
        self._plan: RunPlan | None = None
        self.part("the flow", engine=engine)

    def read(
        self,
        name: str,
        *,
        settings: Mapping[str, str],
        columns: Mapping[str, str],
        file_columns: Sequence[str] = (),
        stream: bool = False,
        node: str | bool = True,
    ) -> None:
        """Rows from files, or from a table.

        `settings` are those of a FileInput or a TableInput. `file_columns` names all the columns of a file that
        is read by place, where they are not just the `columns`. A streaming run follows it if it is a `stream`.
        """
        if file_columns:
            settings = {**settings, FILE_COLUMNS: json.dumps(list(file_columns))}
        self._add(steps.ReadStep(name=name, node=_node(name, node), columns=columns, settings=settings, stream=stream))

    def query(
        self,
        name: str,
        *,
        inputs: Sequence[str] = (),
        sql: str,
        columns: Mapping[str, str],
        parameters: Mapping[str, str] | None = None,
        holistic: bool = False,
        node: str | bool = True,
    ) -> None:
        """Rows from a SELECT in the engine's `sql`, which has each of the `inputs` as a table.

        `parameters` are texts that it has bound by name. It is `holistic` if it must see all rows before it gives one.
        """
        step = steps.QueryStep(
            name=name,
            node=_node(name, node),
            inputs=tuple(inputs),
            columns=columns,
            sql=sql,
            parameters=_texts(parameters),
            holistic=holistic,
        )
        self._add(step)

    def join(
        self,
        name: str,
        *,
        inputs: tuple[str, str],
        kind: Literal["inner", "left", "right", "full"],
        on: str,
        select: str,
        columns: Mapping[str, str],
        parameters: Mapping[str, str] | None = None,
        event_times: tuple[str, str] | None = None,
        lateness: float = 0,
        node: str | bool = True,
    ) -> None:
        """A join of this `kind` of the left and the right of the `inputs`, which counts the rows with no match.

        `on` is its condition and `select` its list of columns, in the engine's SQL. `parameters` are as for `query`.
        Two streams need `event_times`, the time column of each, and a row may be `lateness` seconds late.
        """
        step = steps.JoinStep(
            name=name,
            node=_node(name, node),
            inputs=inputs,
            columns=columns,
            kind=kind,
            on=on,
            select=select,
            parameters=_texts(parameters),
            event_times=event_times,
            lateness=lateness,
        )
        self._add(step)

    def call(
        self,
        name: str,
        *,
        input: str | None = None,
        code: str,
        folder: str | None = None,
        form: Literal["row", "batch", "holistic", "clearing"] = "row",
        arguments: Mapping[str, str] | None = None,
        results: Mapping[str, str] | None = None,
        options: Mapping[str, tuple[str, str]] | None = None,
        one_row_at_most: bool = False,
        columns: Mapping[str, str] | None = None,
        node: str | bool = True,
    ) -> None:
        """A PE's function. With no `input` it is a source, and with no `columns` a sink.

        `code` is `module:function`, looked for in the `folder` and then on the import path, or a standard PE's name.
        `form` says how it takes its rows. `arguments` has the column for each of its inputs, and `results` its
        output for each new column; other columns are carried past it. Each of the `options` is a data type, or
        `input path` or `output path`, and a value as text. With `one_row_at_most`, more for one row fail the run.
        """
        step = steps.CallStep(
            name=name,
            node=_node(name, node),
            inputs=(input,) if input else (),
            columns=columns or {},
            code=code if ":" in code else steps.STANDARD_CODE + code,
            folder=folder,
            form=form,
            arguments=arguments or {},
            results=results or {},
            options=options or {},
            one_row_at_most=one_row_at_most,
        )
        self._add(step)

    def write(self, *, input: str, settings: Mapping[str, str], node: str | None = None) -> None:
        """The rows of the `input` go where the `settings` of a FileOutput or a TableOutput say. `node` reports them."""
        self._add(steps.WriteStep(name=self._end_name(input, "written"), node=node, inputs=(input,), settings=settings))

    def show(self, *, input: str, sort: bool = False, node: str | None = None) -> None:
        """The rows of the `input` are the result. With `sort` they are printed in order. `node` reports them."""
        self._add(steps.ShowStep(name=self._end_name(input, "shown"), node=node, inputs=(input,), sort=sort))

    def check(self, *, input: str, key: Sequence[str]) -> None:
        """The run fails if two rows of the `input` agree in all the columns of the `key`."""
        self._add(steps.CheckStep(name=self._end_name(input, "key"), node=None, inputs=(input,), key=tuple(key)))

    def note(self, *, input: str, text: str) -> None:
        """If the `input` has rows, the run notes how many, with the `text` after that."""
        self._add(steps.NoteStep(name=self._end_name(input, "noted"), node=None, inputs=(input,), text=text))

    def fail(self, *, input: str, text: str, node: str | None = None) -> None:
        """If the `input` has rows, the run fails, with the `text` as its cause. With a `node`, a row is shown too."""
        self._add(steps.FailStep(name=self._end_name(input, "failed"), node=node, inputs=(input,), text=text))

    def log(self, *, input: str, text: str, verbose: bool = False, node: str | None = None) -> None:
        """Each row of the `input` goes to the logger `flowkb.rows`, after the `text`. `node` reports them.

        The level is WARNING, which Python prints on standard error by default, or with `verbose`, DEBUG.
        """
        name = self._end_name(input, "logged")
        self._add(steps.LogStep(name=name, node=node, inputs=(input,), text=text, verbose=verbose))

    def keep(self, *, input: str) -> None:
        """The rows of the `input` are a recovery point: if a later part fails, the next run starts from them."""
        self._add(steps.KeepStep(name=self._end_name(input, "kept"), node=None, inputs=(input,)))

    def gate(
        self,
        name: str,
        *,
        input: str | None = None,
        connector: str,
        after: Sequence[str] = (),
        outcome: Literal["success", "failure"] | None = None,
        otherwise: Literal["skip", "fail", "wait"] = "skip",
    ) -> None:
        """The condition of the node `connector`, for the parts that have this `name` among their gates.

        It comes `after` these transformations, whose outputs it publishes, and opens only on their `outcome`, if one
        is given. Its `input`, if it has one, is one boolean. Where that is not true, `otherwise` says whether the
        parts are skipped, the run fails, or it is asked again each second.
        """
        step = steps.GateStep(
            name=name,
            node=None,
            inputs=(input,) if input else (),
            connector=connector,
            after=tuple(after),
            outcome=outcome,
            otherwise=otherwise,
        )
        self._add(step)

    def part(
        self,
        name: str,
        *,
        engine: str,
        connection: str = "",
        gates: Sequence[Sequence[str]] = (),
        transformation: str = "",
        on_failure: Literal["stop", "outvote", "go on"] = "stop",
        spare_inputs: int = 0,
    ) -> None:
        """The steps that follow run on the `engine` after all before them, and on postgres inside the `connection`.

        They run only if each group of the `gates` has one that is open. In a job, they succeed or fail with their
        `transformation`. `on_failure` says whether the run stops, leaves it to a voter, or goes on to the gates after
        the transformation and fails at the end. A voter runs although `spare_inputs` of its inputs have failed.
        """
        if engine not in ENGINES:
            raise InputError(f"A Program runs on {listing(ENGINES, 'or')}, not on {engine}.")
        part = steps.ProgramPart(
            name=name,
            engine=engine,
            connection=connection,
            gates=tuple(map(tuple, gates)),
            transformation=transformation,
            on_failure=on_failure,
            spare_inputs=spare_inputs,
        )
        if self._schedule and not self._schedule[-1].step_names:
            self._schedule.pop()
        self._schedule.append(ScheduledPart(part))

    def run(
        self,
        *,
        frames: Mapping[str, object] | None = None,
        preview: int | None = None,
        rejects: File | None = None,
        provenance: File | None = None,
        master: str | None = None,
        checkpoint: File | None = None,
        follow: bool = False,
        counts: bool | Literal["all"] = True,
        output: TextIO | None = None,
        format: str = "table",
        output_file: File | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> Run:
        """The arguments are those of `flowkb.run`."""
        self._check_flags(master, is_incremental=bool(checkpoint or follow), preview=preview)
        if format not in ("table", "csv"):
            raise InputError(f"Rows are printed as table or csv, not as {format}.")
        if output is not None and not hasattr(output, "write"):
            raise TypeError(f"`output` is an open text file, such as sys.stdout, and not {output!r}.")
        if provenance and preview is not None:
            raise InputError("--preview writes nothing and stops early, so it takes no --provenance.")
        if output_file and (preview is not None or format != "table"):
            raise InputError(
                "-o writes all the rows, in the format of its extension, so it takes no --preview or --format."
            )
        if output_file:
            check_extension(os.fspath(output_file))
        for flag, path in {"--rejects": rejects, "--provenance": provenance, "--checkpoint": checkpoint}.items():
            if path:
                refuse_url(Path(path), flag)
        if follow and not checkpoint:
            checkpoint = self._file.with_suffix(".checkpoint")
        options = RunOptions(
            preview=preview,
            rejects=Path(rejects).absolute() if rejects and preview is None else None,
            sets_aside=bool(rejects),
            provenance=Path(provenance).absolute() if provenance else None,
            master=master,
            checkpoint=Path(checkpoint).absolute() if checkpoint else None,
            follow=follow,
            counts=bool(counts or provenance),
            counts_all=counts == "all",
            frames=checked_frames(frames),
            output_file=_output_target(output_file) if output_file else None,
            progress=progress or (lambda _stage: None),
            guard=self._overwrite_guard(bool(output_file or rejects or provenance)),
        )
        shown = ShownRows(output, format, is_live=bool(checkpoint))
        run = ProgramRun(list(self._steps.values()), self._file.parent, options, shown)
        with closing(run), run.reporting_errors(), ExitStack() as redirections:
            if output:
                # What a PE prints must not get among the rows.
                redirections.enter_context(redirect_stdout(sys.stderr))
            with self._recording(run):
                self._run_until_stopped(run)
            nodes = node_counts(run) if counts else ()
            return Run(nodes, tuple(run.all_notes()), shown.finish())

    def main(self) -> None:
        """Run with the flags on the command line, print the result, and exit with the status that `kb run` would."""
        from flowkb.api.program_flags import run_with_flags

        run_with_flags(self.run)

    def _recording(self, run: ProgramRun) -> AbstractContextManager[None]:
        if not run.options.provenance:
            return nullcontext()
        from flowkb.api.provenance import plan_of_program, recording

        return recording(run, self._schedule, self._plan or plan_of_program(self._file), run.options.provenance)

    def _run_until_stopped(self, run: ProgramRun) -> None:
        try:
            with stoppable(give_up=run.close):
                run_program(run, self._schedule, self._file.with_suffix(".recovery"))
        except KeyboardInterrupt:
            # That is how a run that follows its sources is meant to end.
            if not run.options.follow:
                raise

    def _check_flags(self, master: str | None, is_incremental: bool, preview: int | None) -> None:
        engines = [ENGINES[scheduled.part.engine] for scheduled in self._schedule]
        if preview is not None and preview < 1:
            raise InputError("--preview takes a number of rows, from 1.")
        if master and not any(engine.takes_master for engine in engines):
            names = [name for name, engine in ENGINES.items() if engine.takes_master]
            raise InputError(f"--master is for the engines {listing(names)}.")
        if is_incremental and not (len(engines) == 1 and engines[0].is_streaming):
            names = [name for name, engine in ENGINES.items() if engine.is_streaming]
            raise InputError(f"--follow and --checkpoint are for --engine {listing(names, 'or')}.")
        if is_incremental and preview is not None:
            raise InputError("--preview ends at once, so it takes no --follow or --checkpoint.")

    def _overwrite_guard(self, has_reports: bool) -> OverwriteGuard:
        """The guard for what the run writes. No store is looked for if it writes nothing."""
        ends = [step for step in self._steps.values() if steps.is_end(step)]
        has_sink = any(isinstance(end, steps.WriteStep | steps.CallStep) for end in ends)
        if not has_sink and not has_reports:
            return OverwriteGuard()
        return self._make_guard() if self._make_guard else nearest_guard(self._file.parent)

    def _add(self, step: steps.ProgramStep) -> None:
        if not re.fullmatch(r"[\w ]+", step.name) or step.name in self._steps:
            raise InputError(f"A step needs a name of its own, of letters, digits and _, and not {step.name!r}.")
        for name in step.inputs:
            if name not in self._steps or steps.is_end(self._steps[name]):
                raise InputError(f"{step.title} takes the rows of {name!r}, and no earlier step gives those.")
        self._steps[step.name] = step
        self._schedule[-1].step_names.append(step.name)

    def _end_name(self, input: str, word: str) -> str:
        """A name for a step whose rows no other takes."""
        return free_name(f"{input} {word}", self._steps)


def _output_target(file: File) -> str:
    """The URL, or else the absolute path, which keeps the `/` that asks for a folder of parts."""
    text = os.fspath(file)
    if "://" in text:
        return text
    refuse_url(Path(text), "An output_file that is a Path")
    return os.path.join(Path.cwd(), text)  # noqa: PTH118 (a Path would drop the last /)


def _node(name: str, node: str | bool) -> str | None:
    """The node that a step stands for, from its argument `node`."""
    if isinstance(node, str):
        return node
    return name if node else None


def _texts(parameters: Mapping[str, str] | None) -> Values:
    return {name: ("string", text) for name, text in (parameters or {}).items()}
