"""`kb plan`: the plans for a goal, one plan's flow, or what else is within reach."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import flowkb
from flowkb.cli import completion, console, plan_choices, plan_options
from flowkb.cli.constraint_options import with_constraint_flags
from flowkb.cli.flows import write_or_print
from flowkb.cli.options import Output, Settings, StoreFolder, format_of_output, open_store, parse_settings
from flowkb.cli.plan_text import PlanPrinter, answer_text, exploration_text

_BY_EXTENSION = {".xlm": "xlm", ".xml": "xlm", ".ttl": "xlm", ".json": "json", ".txt": "text"}
_DEFAULT_TOP = 5


@with_constraint_flags
def plan(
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
    ape_config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the goal, --have and constraints from an APE configuration file."),
    ] = None,
    constraints: dict[str, Any] | None = None,
    engine: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", autocompletion=completion.ENGINES, help="Offer only plans that this engine can run."
        ),
    ] = None,
    explore: Annotated[
        bool,
        typer.Option(
            "--explore", help="List the types and metrics that you can add to the goal, with their extra cost."
        ),
    ] = False,
    top: Annotated[int, typer.Option(metavar="N", help="How many plans to list.")] = _DEFAULT_TOP,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="The time limit of the search. The default is 60, or 10 with --explore."),
    ] = None,
    pick: plan_options.Pick = None,
    bind: plan_options.Bind = None,
    auto_bind: plan_options.AutoBind = False,
    set_: Settings = None,
    format: Annotated[
        Literal["text", "json", "xlm"] | None,
        typer.Option(help="The default follows the extension of -o, or is text."),
    ] = None,
    output: Output = None,
    store: StoreFolder = None,
) -> None:
    """Find the cheapest flows that give the goal.

    A type is an IRI, a CURIE, a local name or a label, in any letter case. Write a generic type as
    'URL<image>' and an intersection as 'a&b'. You can repeat a list option or use commas. xLM output is of
    the first plan, unless --pick names another. A question with several meanings needs a --pick or a role.
    """
    format_name = format or format_of_output(output, _BY_EXTENSION) or "text"
    arguments = plan_options.search_arguments(goal, source, sink, have, via, avoid, timeout)
    arguments["engine"] = engine
    arguments |= plan_options.question_arguments(where, order_by, limit, distinct, empty_groups, allow_overlap)
    if explore:
        if pick or bind or auto_bind or set_ or top != _DEFAULT_TOP:
            flags = "--top, --pick, --bind, --auto-bind or --set"
            raise flowkb.InputError(f"--explore lists no plans, so it takes no {flags}.")
        if constraints or ape_config:
            raise flowkb.InputError("--explore takes no constraints but --via and --avoid.")
        _explore(open_store(store), arguments, format_name, output)
        return

    arguments["constraints"] = constraints
    arguments["ape_config"] = ape_config
    arguments["pick"] = pick
    arguments["bind"] = plan_options.parse_bindings(bind)
    arguments["options"] = parse_settings(set_)
    arguments["auto_bind"] = auto_bind
    opened_store = open_store(store)
    if format_name == "xlm":
        _write_plan(opened_store, plan_choices.choose_plan(opened_store, **arguments, break_ties=True), output)
        return

    printer = PlanPrinter()
    on_plan = printer if format_name == "text" and not output else None
    answer = flowkb.plan(opened_store, **arguments, top=top, on_plan=on_plan)
    text = answer_text(answer, pick is not None, printer.printed)
    console.result(answer.to_json() if format_name == "json" else text, output, store)
    if not answer.plans:
        # The user is told why, unless that has just been printed as the result.
        if format_name != "text" or output:
            console.message(text)
        raise plan_choices.exit_for(flowkb.NoPlanError(answer))


def _explore(store: "flowkb.Store", arguments: dict[str, Any], format: str, output: Path | None) -> None:
    if format == "xlm":
        raise flowkb.InputError("--explore gives a list, not a flow. Use --format text or json.")
    exploration = flowkb.explore(store, **arguments)
    text = exploration.to_json() if format == "json" else exploration_text(exploration)
    console.result(text, output, store.path)
    if exploration.cost is None:
        raise console.answer_is_no()


def _write_plan(store: "flowkb.Store", chosen: "flowkb.Plan", output: Path | None) -> None:
    """Give the plan's flow, and say what it still needs. It is XML, unless the extension names another encoding."""
    flow = plan_choices.assemble_with_choices(chosen)
    names_encoding = output is not None and output.suffix.lower() in (".json", ".ttl")
    write_or_print(store, flow, output, format=None if names_encoding else "xlm")

    if output:
        console.message(f"Wrote plan {chosen.rank} to {output}: {plan_choices.step_names(chosen)}.")
    plan_choices.report_on_written(chosen)
