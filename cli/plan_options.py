"""The flags that say what to plan, which `kb plan` and `kb run` share."""

from typing import Annotated, Any

import typer

import flowkb
from flowkb.cli.completion import GOALS, PES, TYPES
from flowkb.cli.options import parse_assignments

Texts = list[str] | None

Goal = Annotated[
    Texts,
    typer.Option(
        metavar="TYPE,...",
        help="The types that the flow must produce. TYPE@ROLE and aggregates such as sum(TYPE) also work.",
        autocompletion=GOALS,
    ),
]
Where = Annotated[
    Texts, typer.Option(metavar="EXPR", help="A condition on types, such as 'duration > 600'. You can repeat the flag.")
]
OrderBy = Annotated[Texts, typer.Option(metavar="EXPR,...", help="The order of the rows, such as 'revenue desc,name'.")]
Limit = Annotated[int | None, typer.Option(metavar="N", help="Keep only the first N rows.")]
Distinct = Annotated[bool, typer.Option("--distinct", help="Remove duplicate rows.")]
EmptyGroups = Annotated[bool, typer.Option("--empty-groups", help="Keep the groups that have no rows.")]
AllowOverlap = Annotated[bool, typer.Option("--allow-overlap", help="Let a sum count a row in several groups.")]
Source = Annotated[Texts, typer.Option(metavar="PE", help="A source that must start a branch.", autocompletion=PES)]
Sink = Annotated[Texts, typer.Option(metavar="PE", help="The sink to end in.", autocompletion=PES)]
Have = Annotated[
    Texts, typer.Option(metavar="TYPE,...", help="The types of fields to start from.", autocompletion=TYPES)
]
Via = Annotated[
    Texts, typer.Option(metavar="NAME,...", help="A PE or operation whose output must be used.", autocompletion=PES)
]
Avoid = Annotated[Texts, typer.Option(metavar="NAME,...", help="A PE or operation to leave out.", autocompletion=PES)]
Pick = Annotated[str | None, typer.Option(metavar="RANK|ID", help="Choose one plan, by its rank or its id.")]
Bind = Annotated[Texts, typer.Option(metavar="STEP.INPUT=FIELD", help="Choose a field where several fit.")]
AutoBind = Annotated[bool, typer.Option("--auto-bind", help="Take the nearest field where several fit.")]


def search_arguments(
    goal: Texts, source: Texts, sink: Texts, have: Texts, via: Texts, avoid: Texts, timeout: float | None
) -> dict[str, Any]:
    """The keyword arguments that both `flowkb.plan` and `flowkb.explore` take."""
    arguments: dict[str, Any] = {
        "source": _single_pe(source, "--source"),
        "sink": _single_pe(sink, "--sink"),
        "goal": goal or (),
        "have": have or (),
        "via": via or (),
        "avoid": avoid or (),
    }
    # Each of the two has a default of its own.
    if timeout is not None:
        arguments["timeout"] = timeout
    return arguments


def question_arguments(
    where: Texts, order_by: Texts, limit: int | None, distinct: bool, empty_groups: bool, allow_overlap: bool
) -> dict[str, Any]:
    """The keyword arguments of which any makes a goal a question."""
    return {
        "where": where or (),
        "order_by": order_by or (),
        "limit": limit,
        "distinct": distinct,
        "empty_groups": empty_groups,
        "allow_overlap": allow_overlap,
    }


def parse_bindings(texts: Texts) -> dict[str, str]:
    """The field for each `step.input` of `--bind`."""
    return parse_assignments(texts, "--bind STEP.INPUT=FIELD")


def _single_pe(given: Texts, flag: str) -> str | None:
    """The flag's one value. It is declared as a list, since a second value would otherwise replace the first unseen."""
    if not given:
        return None
    if len(set(given)) > 1:
        raise flowkb.InputError(f"{flag} takes one PE, but is given {' and '.join(given)}.")
    return given[0]
