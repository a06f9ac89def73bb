"""Generating a flow's program, and running it.

A run executes the program that `generate` writes, in this process. It differs only in that it may ask a server, and so
can push work down into PostgreSQL. The program of an *added generator*, which another package provides, gets a process
of its own, since flowkb knows nothing of what is in it.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TextIO

from flowkb.api.arguments import File, as_texts
from flowkb.api.flows.notes import report_notes
from flowkb.api.flows.parameters import (
    check_parameters_used,
    node_options,
    open_parameters,
    parameter_options,
    still_to_set,
)
from flowkb.api.flows.reader import as_flow
from flowkb.api.flows.validity import require_valid
from flowkb.api.outputs import check_sinks, flow_guard
from flowkb.api.store import Store, current_snapshot
from flowkb.engines.compiler.flow_compiler import CompileTarget, compile_flow
from flowkb.engines.compiler.program_text import program_text
from flowkb.engines.compiler.pushdown import TableProbe
from flowkb.engines.registry import ENGINES, QueryDeclinedError, added_generator
from flowkb.kb.catalogue.model import PE
from flowkb.kb.errors import InputError, RunError
from flowkb.kb.sources.source import BUILT_IN
from flowkb.kb.xlm.model import Flow
from flowkb.kb.xlm.passwords import hide_passwords, with_registered_passwords
from flowkb.kb.xlm.paths import move_flow
from flowkb.relational.flow_settings import up_to, with_settings
from flowkb.relational.operators.stores import Scan

if TYPE_CHECKING:
    from flowkb.api.programs import Program, Run


def generate(
    store: Store,
    flow: Flow | File,
    *,
    engine: str | None = None,
    folder: File = ".",
    options: Mapping[str, object] | None = None,
    on_note: Callable[[str], None] | None = None,
) -> str:
    """The Python program that runs the flow on the engine. Its paths start from `folder`, where it is to be kept.

    With no engine, each node runs on its own, or else on duckdb. `options` maps `node.option`, or a parameter's
    name, to a value. For a script that needs `tables` or a `dialect`, give the flow that `read_flow` makes of it.
    The program reads each password from a variable. `on_note` is told which, as for `translate`.
    """
    flow = as_flow(store, flow, options)
    values = as_texts(options)
    hidden = hide_passwords(_with_node_options(store, flow, values))
    text = _write_program(store, hidden.flow, _choose_engine(flow, engine), Path(folder).resolve(), values)
    report_notes(hidden.notes, on_note)
    return text


def run(
    store: Store,
    flow: Flow | File,
    *,
    engine: str | None = None,
    options: Mapping[str, object] | None = None,
    frames: Mapping[str, object] | None = None,
    preview: int | None = None,
    rejects: File | None = None,
    provenance: File | None = None,
    master: str | None = None,
    checkpoint: File | None = None,
    follow: bool = False,
    counts: bool | Literal["all"] = True,
    show: str | None = None,
    output: TextIO | None = None,
    format: str = "table",
    output_file: File | None = None,
) -> "Run":
    """Run the program that `generate` gives. It raises RunError if that fails, and old outputs then stay as they were.

    With no `engine`, PostgreSQL does the work on its own tables wherever that gives the same rows.
    `preview` gives so many rows, and writes to no sink. `rejects` is a file for the rows on which a PE fails.
    `master` is Spark's. With a `checkpoint` folder, a streaming run goes on from where the last one stopped; with
    `follow` it runs until it is interrupted. Rows that go to no sink are printed to `output`, as a table or
    as csv; with no `output` they are the result's `table`. Without `counts` the result has no `nodes`. With
    `counts="all"` they have even the counts that take a second pass over large sources. `show` names the one node whose
    rows are wanted, in place of any sink.
    With an `output_file`, the rows go there, in the format of its extension. `frames` has the table of pandas, Polars
    or Arrow for each source whose path is `frame://NAME`.
    `provenance` is a file for the record of the run, as PROV-O. That has the counts, whatever `counts` says.
    """
    from flowkb.api.programs import Run
    from flowkb.connectors.data_frames import checked_frames

    flow = as_flow(store, flow, options)
    if show:
        flow = up_to(flow, show, current_snapshot(store).catalogue)
    folder = flow.folder or Path.cwd()
    probe = None if engine else partial(_probe_tables, folder)
    engine = _choose_engine(flow, engine)
    values = as_texts(options)
    flow = _with_node_options(store, flow, values)

    if engine and engine not in ENGINES:
        if frames or output_file:
            raise InputError(f"The generator {engine} is not flowkb's own, so it takes no data frames and no -o.")
        if preview is not None or rejects or provenance or master or checkpoint or follow or format != "table":
            raise InputError(f"The generator {engine} is not flowkb's own, so it takes only --set.")
        # This program goes into a file, so it gets its passwords from the environment.
        hidden = hide_passwords(flow)
        text = _write_program(store, hidden.flow, engine, folder, values)
        _run_in_subprocess(text, folder, output, hidden.passwords)
        return Run((), (), None)

    all_frames = store._frames | checked_frames(frames)

    def run_text(text: str) -> Run:
        program = _load_program(text, folder / _program_file_name(flow))
        program._make_guard = lambda: flow_guard(store, flow)
        if provenance:
            from flowkb.api.provenance import plan_of_flow

            program._plan = plan_of_flow(flow, store.path.parent if store.path else Path.cwd())
        return program.run(
            frames=all_frames,
            preview=preview,
            rejects=rejects,
            provenance=provenance,
            master=master,
            checkpoint=checkpoint,
            follow=follow,
            counts=counts,
            output=output,
            format=format,
            output_file=output_file,
            progress=store._progress,
        )

    write = partial(_write_program, store, flow, engine, folder, values, is_previewed=preview is not None)
    pushed_down = write(probe=probe)
    try:
        return run_text(pushed_down)
    except QueryDeclinedError as error:
        # What is pushed down runs first, so no function has been called yet, and nothing has been written.
        as_written = write()
        if as_written == pushed_down:
            raise
        note = (
            "The tables were read in full, since the query that was pushed down to the database failed. "
            f"{error.message}"
        )
    done = run_text(as_written)
    return replace(done, notes=(*done.notes, note))


def _probe_tables(folder: Path, scans: Sequence[Scan]) -> list[Scan]:
    from flowkb.engines.postgres.table_probe import tables_read_alike

    return tables_read_alike(folder, scans)


def _choose_engine(flow: Flow, given: str | None) -> str | None:
    """The engine for the whole flow: the given one, or the one that all nodes have. None leaves each node its own."""
    if given:
        return given.lower()
    engines = {node.engine.lower() for node in flow.nodes}
    if len(engines) == 1 and engines <= ENGINES.keys():
        return engines.pop()
    return None


def _with_node_options(store: Store, flow: Flow, options: dict[str, str]) -> Flow:
    """The flow with the passwords that its PEs have, and with those of the options that are for its nodes."""
    snapshot = current_snapshot(store)
    settings = node_options(still_to_set(flow, options))
    flow = with_registered_passwords(flow, snapshot.catalogue, snapshot.root)
    return with_settings(flow, settings, snapshot.catalogue)


def _write_program(
    store: Store,
    flow: Flow,
    engine: str | None,
    folder: Path,
    options: dict[str, str],
    *,
    is_previewed: bool = False,
    probe: TableProbe | None = None,
) -> str:
    """Check the flow, and give the text of its program. Of the `options`, only parameters are still to be applied."""
    generator = None
    if engine is not None and engine not in ENGINES:
        generator = added_generator(engine)
    snapshot = current_snapshot(store)
    require_valid(store, flow, "The flow is not valid, so it cannot run.")
    if not is_previewed:
        check_sinks(store, flow)

    parameters = parameter_options(still_to_set(flow, options))
    given = {key.removeprefix(":"): value for key, value in parameters.items()}
    flow = move_flow(flow, folder)
    check_parameters_used(flow, given, open_parameters(flow))
    if generator:
        return generator(store, flow, folder=folder, options=given)

    def folder_of(pe: PE) -> str | None:
        """Where the PE's code is looked for, as a path from the program. A standard PE's is on the import path."""
        source = snapshot.catalogue.terms[pe.iri].source
        if source.startswith(BUILT_IN):
            return None
        return os.path.relpath((snapshot.root / source).parent, folder)

    target = CompileTarget(engine, snapshot.catalogue, folder_of, given, is_previewed, probe)
    return program_text(compile_flow(flow, target))


def _program_file_name(flow: Flow) -> str:
    """The name that the program would have if it were saved beside the flow."""
    if flow.file:
        stem = Path(flow.file).stem
    else:
        stem = "".join(character for character in flow.metadata.name if character.isalnum() or character == "_")
    return f"{stem or 'flow'}.py"


def _load_program(text: str, file: Path) -> "Program":
    """Execute the text as if it were imported from this file. That declares the program's steps, and runs none."""
    namespace: dict[str, Any] = {"__name__": "flow", "__file__": str(file)}
    exec(compile(text, "<flow>", "exec"), namespace)
    program: Program = namespace["program"]
    return program


def _run_in_subprocess(text: str, folder: Path, output: TextIO | None, variables: dict[str, str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        script = Path(scratch, "flow.py")
        script.write_text(text, encoding="utf-8")
        process = subprocess.run(
            [sys.executable, str(script)],
            cwd=folder,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
    if process.returncode:
        raise RunError(f"The generated program ended with the status {process.returncode}.")
    (output or sys.stdout).write(process.stdout)
