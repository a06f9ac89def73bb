"""`kb run`: running a flow, or the plan for a goal."""

import gc
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, TextIO, cast

import typer

import flowkb
from flowkb.cli import completion, console, plan_choices, plan_options
from flowkb.cli.constraint_options import with_constraint_flags
from flowkb.cli.interrupts import allow_clean_up
from flowkb.cli.options import (
    Dialect,
    Settings,
    StoreFolder,
    Tables,
    open_store,
    parse_settings,
    refuse_to_replace_input,
)
from flowkb.cli.progress import PROGRESS

_OBJECTS_BETWEEN_COLLECTIONS = 10_000


class _RowOutput:
    """Standard output, with any spinner cleared away before the first row."""

    def __init__(self) -> None:
        self._stream = sys.stdout

    def write(self, text: str) -> int:
        PROGRESS.stop()
        return self._stream.write(text)

    def flush(self) -> None:
        self._stream.flush()


@with_constraint_flags
def run(
    flow: Annotated[str | None, typer.Argument(metavar="[FLOW]", help="A file, or the name of a stored flow.")] = None,
    goal: plan_options.Goal = None,
    where: plan_options.Where = None,
    order_by: plan_options.OrderBy = None,
    limit: plan_options.Limit = None,
    distinct: plan_options.Distinct = False,
    empty_groups: plan_options.EmptyGroups = False,
    allow_overlap: plan_options.AllowOverlap = False,
    source: plan_options.Source = None,
    sink: plan_options.Sink = None,
    have: plan_options.Have = None,
    via: plan_options.Via = None,
    avoid: plan_options.Avoid = None,
    constraints: dict[str, Any] | None = None,
    pick: plan_options.Pick = None,
    bind: plan_options.Bind = None,
    auto_bind: plan_options.AutoBind = False,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The time limit of the search. The default is 60.")
    ] = None,
    engine: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            autocompletion=completion.ENGINES,
            help="duckdb, spark, spark-streaming or postgres. The default is each node's engine, or else duckdb.",
        ),
    ] = None,
    format: Annotated[Literal["table", "csv"], typer.Option(help="How to print rows that go to no sink.")] = "table",
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write the rows to this file: .csv, .xlsx, .parquet or .jsonl."
        ),
    ] = None,
    set_: Settings = None,
    tables: Tables = None,
    dialect: Dialect = None,
    preview: Annotated[int | None, typer.Option(metavar="N", help="Show N rows, and write to no sink.")] = None,
    show: Annotated[
        str | None, typer.Option(metavar="NODE", help="Print this node's rows, and write to no sink.")
    ] = None,
    rejects: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the rows on which a PE fails to this JSON Lines file, and continue."),
    ] = None,
    provenance: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Record what the run read and wrote in this file, as PROV-O.")
    ] = None,
    master: Annotated[
        str | None, typer.Option(metavar="URL", help="The Spark master URL. By default, Spark runs on this machine.")
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep streaming until stopped.")] = False,
    checkpoint: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Resume a streaming run from this checkpoint. --follow keeps one next to the flow."
        ),
    ] = None,
    record: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the flow to this file, with the sizes and selectivities of this run."),
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Do not count or report each node's rows.")] = False,
    count_all: Annotated[
        bool,
        typer.Option(
            "--count-all", help="Count every node's rows, even if that takes a second pass over large sources."
        ),
    ] = False,
    store: StoreFolder = None,
) -> None:
    """Run a flow, or plan for a --goal and run that.

    A flow with no sink prints its rows. If the run fails, every output stays as it was.
    """
    opened_store = open_store(store)
    options = parse_settings(set_)
    planning = {
        **plan_options.search_arguments(goal, source, sink, have, via, avoid, timeout),
        **plan_options.question_arguments(where, order_by, limit, distinct, empty_groups, allow_overlap),
        "constraints": constraints,
        "pick": pick,
        "bind": plan_options.parse_bindings(bind),
        "auto_bind": auto_bind,
    }
    if flow:
        _refuse_planning_flags({**planning, "constraints": None, **(constraints or {})}, flow)
        refuse_to_replace_input(Path(output) if output else None, Path(flow), "a flow")
    elif not goal:
        raise flowkb.InputError("Name a flow to run, or give a --goal.")
    if quiet and count_all:
        raise flowkb.InputError("--quiet counts no rows, so it takes no --count-all.")
    if record:
        _check_record(record, counts_all_rows=not (quiet or show or follow or preview is not None))
        if provenance and provenance.resolve() == record.resolve():
            raise flowkb.InputError(f"--record and --provenance name the same file, {record}. Give each its own.")

    if flow:
        to_run = flowkb.read_flow(flow, store=opened_store, tables=tables, dialect=dialect, options=options)
    elif tables or dialect:
        raise flowkb.InputError("--tables and --dialect are for reading a script, not for a --goal.")
    else:
        # The options of steps go into the plan. Those that are left are parameters, for the run.
        step_options = {key: value for key, value in options.items() if "." in key}
        options = {key: value for key, value in options.items() if "." not in key}
        plan = plan_choices.choose_plan(opened_store, **planning, engine=engine or "duckdb", options=step_options)
        to_run = plan_choices.assemble_with_choices(plan)
        plan_choices.report_on(plan)

    _collect_cycles_rarely()
    allow_clean_up(5)
    finished = flowkb.run(
        opened_store,
        to_run,
        engine=engine,
        options=options,
        counts="all" if count_all or record else not quiet,
        preview=preview,
        show=show,
        rejects=rejects,
        provenance=provenance,
        master=master,
        checkpoint=checkpoint,
        follow=follow,
        output=cast(TextIO, _RowOutput()),
        format=format,
        output_file=output,
    )

    # A preview stops early, so its counts of rows would mislead.
    report = str(finished) if preview is None else "\n".join(finished.notes)
    if report:
        console.message(report)
    if record:
        recorded = flowkb.record_sizes(opened_store, to_run, finished)
        flowkb.write_flow(recorded, record, store=opened_store, on_note=console.note)
        console.message(recorded.notes[-1])


def _collect_cycles_rarely() -> None:
    """Other commands are too short to need the collector, but a run may be long and its PEs may make cycles."""
    if not gc.isenabled():
        # By default it would go through the catalogue again and again while the engine is imported.
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()


def _refuse_planning_flags(planning: dict[str, Any], flow: str) -> None:
    for name, value in planning.items():
        if value or (name == "limit" and value is not None):
            raise flowkb.InputError(f"--{name.replace('_', '-')} is for planning, and {flow} is planned already.")


def _check_record(record: Path, counts_all_rows: bool) -> None:
    """Refuse now a `--record` that could not be written after the run."""
    if not counts_all_rows:
        raise flowkb.InputError(
            "--record needs a whole run's counts, so it cannot be used with --quiet, --show, --preview or --follow."
        )
    if record.suffix.lower() not in (".xlm", ".xml", ".json", ".ttl"):
        raise flowkb.InputError("--record writes a flow file. Use .xlm, .json or .ttl.", str(record))
