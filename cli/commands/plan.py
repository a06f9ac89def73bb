import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import flowkb
from flowkb.cli import printing
from flowkb.cli.options import Output, Settings, StoreFolder, opened, settings
from flowkb.cli.plan_text import answer_text, exploration_text

_BY_EXTENSION = {".xlm": "xlm", ".xml": "xlm", ".ttl": "xlm", ".json": "json", ".txt": "text", "": "text"}


def plan(
    goal: Annotated[
        list[str] | None, typer.Option(metavar="TYPE,...", help="The types that the flow must end with.")
    ] = None,
    source: Annotated[list[str] | None, typer.Option(metavar="PE", help="A source that must start a branch.")] = None,
    sink: Annotated[list[str] | None, typer.Option(metavar="PE", help="The sink to end in.")] = None,
    have: Annotated[
        list[str] | None, typer.Option(metavar="TYPE,...", help="The types of fields to start from.")
    ] = None,
    via: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME,...", help="A PE or operation whose output must be used."),
    ] = None,
    avoid: Annotated[list[str] | None, typer.Option(metavar="NAME,...", help="A PE or operation to leave out.")] = None,
    engine: Annotated[
        str | None, typer.Option(metavar="NAME", help="Offer only plans that this engine can run.")
    ] = None,
    explore: Annotated[
        bool, typer.Option("--explore", help="List what else is within reach, and at what extra cost.")
    ] = False,
    top: Annotated[int, typer.Option(metavar="N", help="How many plans to list.")] = 5,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop searching after this long: 60, or 10 with --explore.")
    ] = None,
    pick: Annotated[
        str | None, typer.Option(metavar="RANK|ID", help="One plan. xLM output takes the first by default.")
    ] = None,
    bind: Annotated[
        list[str] | None, typer.Option(metavar="STEP.INPUT=FIELD", help="Choose a field where several fit.")
    ] = None,
    auto_bind: Annotated[bool, typer.Option("--auto-bind", help="Take the nearest field where several fit.")] = False,
    set_: Settings = None,
    format: Annotated[
        Literal["text", "json", "xlm"] | None,
        typer.Option(help="By default text, or what the extension of -o says."),
    ] = None,
    output: Output = None,
    store: StoreFolder = None,
) -> None:
    """Find the cheapest flows that give the goal.

    A type is an IRI, a CURIE, a local name or a label, in any letter case. Write a generic type as
    'URL<image>' and an intersection as 'a&b'. List options repeat or take commas.
    """
    chosen = format or _BY_EXTENSION.get(output.suffix.lower() if output else "")
    if chosen is None:
        raise flowkb.InputError(
            "this extension does not say what to write. Use .xlm, .ttl, .json or .txt, or give --format.", str(output)
        )
    asked: dict[str, Any] = {"source": _one(source, "--source"), "sink": _one(sink, "--sink"), "engine": engine}
    asked |= {"goal": goal or (), "have": have or (), "via": via or (), "avoid": avoid or ()}
    asked |= {} if timeout is None else {"timeout": timeout}
    if explore:
        _explore(opened(store), asked, chosen, output)
        return
    answer = flowkb.plan(
        opened(store),
        **asked,
        top=top,
        pick=pick or (1 if chosen == "xlm" else None),
        bind=settings(bind, "--bind STEP.INPUT=FIELD"),
        options=settings(set_, "--set STEP.OPTION=VALUE"),
        auto_bind=auto_bind,
    )
    text = answer_text(answer, picked=chosen == "xlm" or pick is not None)
    if chosen != "xlm":
        printing.result(answer.to_json() if chosen == "json" else text, output)
    if not answer.plans:
        if chosen != "text" or output:
            printing.message(text)
        raise printing.answer_is_no()
    if chosen == "xlm":
        flow = _assemble(answer.plans[0])
        if output:
            flowkb.write_flow(flow, output, format=None if output.suffix.lower() in (".json", ".ttl") else "xlm")
        else:
            printing.result(flowkb.to_xlm(flow))
        _summarise(answer.plans[0], str(output) if output else None)


def _explore(store: "flowkb.Store", asked: dict[str, Any], format: str, output: Path | None) -> None:
    if format == "xlm":
        raise flowkb.InputError("--explore gives a list, not a flow. Use --format text or json.")
    found = flowkb.explore(store, **asked)
    printing.result(found.to_json() if format == "json" else exploration_text(found), output)
    if found.cost is None:
        raise printing.answer_is_no()


def _one(given: list[str] | None, flag: str) -> str | None:
    if given and len(set(given)) > 1:
        raise flowkb.InputError(f"{flag} takes one PE, but is given {' and '.join(given)}.")
    return given[0] if given else None


def _assemble(chosen: "flowkb.Plan") -> "flowkb.Flow":
    """On a terminal, ask for each open choice in turn."""
    answers: dict[str, str] = {}
    while True:
        try:
            return flowkb.assemble(chosen, bind=answers)
        except flowkb.ChoiceError as error:
            if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
                raise
            choice = error.choices[0]
            answers[f"{choice.step}.{choice.input}"] = _ask(choice)


def _ask(choice: "flowkb.Choice") -> str:
    printing.message(f"Which field should {choice.step}.{choice.input} be?")
    numbered = {str(number): field for number, field in enumerate(choice.names, 1)}
    printing.message(
        printing.aligned(zip(numbered, choice.names, (f"({flag})" for flag in choice.flags), strict=True), "  ")
    )
    while True:
        print("Number: ", end="", file=sys.stderr, flush=True)
        typed = sys.stdin.readline()
        if not typed:
            raise flowkb.ChoiceError((choice,))
        if (field := numbered.get(typed.strip(), typed.strip())) in choice.names:
            return field


def _summarise(chosen: "flowkb.Plan", file: str | None) -> None:
    if file:
        steps = ", ".join(step.id for step in chosen.steps) or "no steps"
        printing.message(f"Wrote plan {chosen.rank} to {file}: {steps}.")
    if not chosen.proven:
        printing.message("warning: time ran out, so this plan is not proven cheapest.")
    unset = [f"{step.id}.{label}" for step in chosen.steps for label, value in step.options.items() if value is None]
    if unset:
        printing.message(f"warning: the flow cannot run until --set gives {', '.join(unset)}.")
