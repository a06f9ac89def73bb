"""The flags for a plan's constraints. Each is a key of the `constraints` that `flowkb.plan` takes."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from flowkb.cli.completion import PES, TYPES

_PANEL = "Constraints"

_SWITCHES = {
    "use_all": "Use every --have field.",
    "use_any": "Use at least one --have field.",
    "make_goal": "Require a step to produce each goal, even if --have already meets it.",
    "use_all_results": "Use every output of every step.",
    "allow_unused": "Allow a step whose outputs nothing uses.",
    "narrow": "Let a tool's output or a --have field count as any subtype of its own type.",
}
_NUMBERS = {
    "min_steps": "The minimum number of steps.",
    "max_steps": "The maximum number of steps. With constraints, the default is 12.",
}
#: The arguments and the help of each. A and B are PEs or operations, and T and U are types.
_WITH_NAMES = {
    "include": ("A", "Require some step to be A. Write 'A|B' for either, here and below."),
    "end_with": ("A", "Require the last step to be A."),
    "once": ("A", "No PE of the kind A is used twice."),
    "before": ("A,B", "There is an A and a B, and every A comes before every B."),
    "if_then": ("A,B", "Each A has a B after it."),
    "if_then_not": ("A,B", "No A has a B after it."),
    "only_after": ("A,B", "Each A has a B before it."),
    "followed_by": ("A,B", "Each A has a B right after it."),
    "preceded_by": ("A,B", "Each A has a B right before it."),
    "feeds": ("A,B", "Some B takes what an A gives."),
    "never_feeds": ("A,B", "No B takes what an A gives."),
    "via_type": ("T", "A field of type T is used."),
    "avoid_type": ("T", "No field of type T is used."),
    "if_type_then": ("T,U", "After each use of a T, a U is used."),
    "if_type_then_not": ("T,U", "After a use of a T, no U is used."),
    "takes": ("A,T", "Some A takes a field of type T."),
    "gives": ("A,T", "Some A gives a field of type T."),
}


def with_constraint_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command with a flag for each constraint, in place of its parameter `constraints`, which gets their values."""
    flags = constraint_flags()

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {flag.name: arguments.pop(flag.name) for flag in flags}
        constraints = {name: value for name, value in given.items() if value is not None and value is not False}
        command(**arguments, constraints=constraints)

    signature = inspect.signature(command)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "constraints"]
    parameters += flags
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def constraint_flags() -> list[inspect.Parameter]:
    """A parameter of the command for each kind of constraint."""
    flags = []
    for name, help_text in _SWITCHES.items():
        option = typer.Option("--" + name.replace("_", "-"), help=help_text, rich_help_panel=_PANEL)
        flags.append(_parameter(name, Annotated[bool, option], False))
    for name, help_text in _NUMBERS.items():
        option = typer.Option(metavar="N", help=help_text, rich_help_panel=_PANEL)
        flags.append(_parameter(name, Annotated[int | None, option], None))
    for name, (metavar, help_text) in _WITH_NAMES.items():
        names = TYPES if metavar.startswith("T") else PES
        option = typer.Option(metavar=metavar, help=help_text, autocompletion=names, rich_help_panel=_PANEL)
        flags.append(_parameter(name, Annotated[list[str] | None, option], None))
    return flags


def _parameter(name: str, annotation: object, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
