"""`kb flow replan`: a flow planned again from the question that it records."""

from typing import Annotated

import typer

import flowkb
from flowkb.cli import console, plan_choices, plan_options
from flowkb.cli.flows import write_or_print
from flowkb.cli.options import FlowName, Output, Settings, StoreFolder, open_store, parse_settings


def replan(
    flow: FlowName,
    output: Output = None,
    pick: plan_options.Pick = None,
    bind: plan_options.Bind = None,
    auto_bind: plan_options.AutoBind = False,
    set_: Settings = None,
    unset: Annotated[
        list[str] | None,
        typer.Option(metavar="STEP.NAME", help="Drop a --set or a --bind that the flow was planned with."),
    ] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="The time limit of the search.")] = 60,
    store: StoreFolder = None,
) -> None:
    """Plan a flow again, from the question that it records.

    It takes the cheapest plan that means the same and keeps your choices. If none does, it names what is gone, and
    --pick takes another. -o may name the flow's own file. A stored flow changes once you register the new file.
    """
    opened_store = open_store(store)
    bindings = plan_options.parse_bindings(bind)
    options = parse_settings(set_)
    try:
        replanned = flowkb.replan(
            opened_store,
            flow,
            pick=pick,
            bind=bindings,
            options=options,
            auto_bind=auto_bind,
            unset=unset,
            timeout=timeout,
        )
    except flowkb.NoPlanError as error:
        console.message(str(error))
        raise plan_choices.exit_for(error) from None

    write_or_print(opened_store, replanned.flow, output)
    if output:
        console.message(f"Wrote the new plan to {output}: {plan_choices.step_names(replanned.plan)}.")
    for sentence in replanned.notes:
        console.note(sentence)
    plan_choices.report_on_written(replanned.plan)
