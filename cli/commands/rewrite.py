"""The `kb flow` commands that rewrite a flow: place, push-down, partition, replicate, split and compose."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

import flowkb
from flowkb.cli import console
from flowkb.cli.flows import read_with_notes, write_or_print
from flowkb.cli.options import Dialect, FlowName, Output, StoreFolder, Tables, open_store, parse_assignments

Nodes = Annotated[list[str], typer.Option("--nodes", metavar="NODE,...", help="The nodes to make copies of.")]
Copies = Annotated[int, typer.Option("--copies", metavar="N", help="The number of copies of each node.")]


def place(
    flow: FlowName,
    output: Output = None,
    engine: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME,...", help="The engines to choose from. The default is duckdb, postgres and spark."),
    ] = None,
    pin: Annotated[list[str] | None, typer.Option(metavar="NODE=ENGINE", help="Put a node on this engine.")] = None,
    strip: Annotated[bool, typer.Option("--strip", help="Undo placement: remove the engine from every node.")] = False,
    format: Annotated[
        Literal["text", "json"], typer.Option(help="json prints the estimate, so the flow must be written with -o.")
    ] = "text",
    tables: Tables = None,
    dialect: Dialect = None,
    store: StoreFolder = None,
) -> None:
    """Assign each node to an engine, for the lowest estimated total time.

    A node that has an engine keeps it. If a requirement of the flow cannot be met, it is named, no flow is written,
    and the exit status is 1.
    """
    opened_store = open_store(store)
    if strip and (engine or pin or format != "text"):
        raise flowkb.InputError("--strip takes no --engine, --pin or --format.")
    given = read_with_notes(opened_store, flow, tables, dialect)
    if strip:
        _give_flow(opened_store, flowkb.strip_engines(opened_store, given), output)
        return

    placement = flowkb.place(opened_store, given, engines=engine, pins=parse_assignments(pin, "--pin NODE=ENGINE"))
    if format == "json":
        console.result(_estimate_json(placement))
    else:
        console.message(_estimate_table(placement))
    for sentence in placement.unmet:
        console.message(sentence)
    if placement.unmet:
        raise console.answer_is_no()
    # With json, standard output has the estimate, and so has no room for the flow.
    if output or format == "text":
        _give_flow(opened_store, placement.flow, output)


def push_down(
    flow: FlowName, output: Output = None, tables: Tables = None, dialect: Dialect = None, store: StoreFolder = None
) -> None:
    """Move filters and projections early, and costly PEs late, where that keeps the result the same."""
    opened_store = open_store(store)
    given = read_with_notes(opened_store, flow, tables, dialect)
    _give_flow(opened_store, flowkb.push_down(opened_store, given), output)


def partition(
    flow: FlowName,
    nodes: Nodes,
    copies: Copies,
    output: Output = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="METHOD", help="round_robin, hash or range. An aggregation is partitioned by the hash of its key."
        ),
    ] = None,
    key: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="The attributes to partition by, for hash or range.")
    ] = None,
    bounds: Annotated[
        list[str] | None,
        typer.Option(metavar="VALUE,...", help="The value at which each range after the first starts."),
    ] = None,
    tables: Tables = None,
    dialect: Dialect = None,
    store: StoreFolder = None,
) -> None:
    """Partition the rows among copies of some nodes, and merge their output."""
    opened_store = open_store(store)
    given = read_with_notes(opened_store, flow, tables, dialect)
    # As one text, the bounds are split at their commas, as the other lists are.
    all_bounds = ",".join(bounds or ())
    partitioned = flowkb.partition(opened_store, given, nodes, copies=copies, by=by, key=key, bounds=all_bounds)
    _give_flow(opened_store, partitioned, output)


def replicate(
    flow: FlowName,
    nodes: Nodes,
    copies: Copies,
    output: Output = None,
    tables: Tables = None,
    dialect: Dialect = None,
    store: StoreFolder = None,
) -> None:
    """Run copies of some nodes on the same rows, and keep the rows on which most agree."""
    opened_store = open_store(store)
    given = read_with_notes(opened_store, flow, tables, dialect)
    _give_flow(opened_store, flowkb.replicate(opened_store, given, nodes, copies=copies), output)


def split(
    flow: FlowName,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the flows.")],
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="FROM:TO", help="An edge to cut. The default is wherever the engine changes."),
    ] = None,
    tables: Tables = None,
    dialect: Dialect = None,
    store: StoreFolder = None,
) -> None:
    """Cut a flow into flows that run one after another, and print their files in that order."""
    opened_store = open_store(store)
    given = read_with_notes(opened_store, flow, tables, dialect)
    parts = flowkb.split(opened_store, given, at=at, folder=output)

    stem = Path(flow).stem
    # Leading zeros make the files sort in the order in which they are to run.
    digits = len(str(len(parts)))
    for number, part in enumerate(parts, 1):
        file = output / f"{stem}_{number:0{digits}}.xlm"
        _give_flow(opened_store, part, file)
        console.result(str(file))
    stale = output / f"{stem}_{len(parts) + 1}.xlm"
    if stale.exists():
        console.warning(f"{stale} is left from an earlier split, and is not part of this one.")


def compose(
    flows: Annotated[list[str], typer.Argument(metavar="FLOW...", help="Files, or the names of stored flows.")],
    output: Output = None,
    tables: Tables = None,
    dialect: Dialect = None,
    store: StoreFolder = None,
) -> None:
    """Join flows into one, where one's output is another's input."""
    opened_store = open_store(store)
    given = [read_with_notes(opened_store, flow, tables, dialect) for flow in flows]
    _give_flow(opened_store, flowkb.compose(opened_store, given), output)


def _give_flow(store: "flowkb.Store", flow: "flowkb.Flow", output: Path | None) -> None:
    """Write or print a rewritten flow, and then say what has changed in it."""
    write_or_print(store, flow, output)
    for sentence in flow.notes:
        console.message(sentence)


def _estimate_json(placement: "flowkb.Placement") -> str:
    estimate = {
        "seconds": placement.seconds,
        "nodes": placement.nodes,
        "unmet": placement.unmet,
        "notes": placement.flow.notes,
    }
    return console.as_json(estimate)


def _estimate_table(placement: "flowkb.Placement") -> str:
    table = [["node", "engine", "implementation", "rows", "seconds"]]
    for estimate in placement.nodes:
        # A node whose engine is xlm is on no engine.
        engine = "" if estimate.engine == "xlm" else estimate.engine
        rows = f"{math.ceil(estimate.rows):,}"
        table.append([estimate.node, engine, estimate.implementation, rows, f"{estimate.seconds:.3f}"])
    table.append(["in all", "", "", "", f"{placement.seconds:.3f}"])

    for heading in ("rows", "seconds"):
        _align_right(table, column=table[0].index(heading))
    return console.aligned(table)


def _align_right(table: list[list[str]], column: int) -> None:
    width = max(len(row[column]) for row in table)
    for row in table:
        row[column] = row[column].rjust(width)
