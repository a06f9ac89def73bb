"""The list of commands, and the flags that stand before one.

`--store` may stand before a command as well as after it. A callback hands it down as the default of each command's own.
"""

from collections.abc import Callable
from typing import Annotated

import typer

import flowkb
from flowkb.cli.commands import (
    dictionary,
    diff,
    draft,
    entries,
    export,
    flow,
    init,
    plan,
    query,
    register,
    replan,
    rewrite,
    run,
    search,
    serve,
    show,
    unregister,
    validate,
    why,
)
from flowkb.cli.options import StoreFolder

#: In the order in which `--help` lists them.
COMMANDS: dict[str, Callable[..., None]] = {
    "plan": plan.plan,
    "run": run.run,
    "validate": validate.validate,
    "serve": serve.serve,
    "init": init.init,
    "draft": draft.draft,
    "diff": diff.diff,
    "register": register.register,
    "unregister": unregister.unregister,
    "export": export.export,
    "list": entries.list_entries,
    "show": show.show,
    "search": search.search,
    "query": query.query,
    "why": why.why,
    "dictionary": dictionary.dictionary,
}
FLOW_COMMANDS: dict[str, Callable[..., None]] = {
    "convert": flow.convert,
    "draw": flow.draw,
    "describe": flow.describe,
    "replan": replan.replan,
    "place": rewrite.place,
    "push-down": rewrite.push_down,
    "partition": rewrite.partition,
    "replicate": rewrite.replicate,
    "split": rewrite.split,
    "compose": rewrite.compose,
    "schema": flow.schema,
}


def flow_group(context: typer.Context, store: StoreFolder = None) -> None:
    context.default_map = {name: {"store": store} for name in FLOW_COMMANDS}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"flowkb {flowkb.__version__}")
        raise typer.Exit


def kb(
    context: typer.Context,
    store: StoreFolder = None,
    # It is declared only for the help. `main` takes it off the command line, wherever it stands.
    debug: Annotated[
        bool, typer.Option("--debug", help="Show a traceback with an error. This flag can go anywhere in the command.")
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Name the data you want; get the best flows that produce it.

    The exit status is 0 on success, 1 if there is no plan or a check or run fails, and 2 if the input or the command
    line is wrong.
    """
    context.default_map = {name: {"store": store} for name in (*COMMANDS, "flow")}


def build_app(first_argument: str = "") -> typer.Typer:
    """The program with all its commands, or with only the one that its first argument names.

    Typer works out the options of every command that it has, which would add a tenth to the start of each.
    """
    app = typer.Typer(
        name="kb",
        callback=kb,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    if first_argument in COMMANDS:
        app.command(first_argument)(COMMANDS[first_argument])
        return app
    for name, command in COMMANDS.items():
        app.command(name)(command)

    flow_app = typer.Typer(callback=flow_group, no_args_is_help=True, rich_markup_mode=None)
    for name, command in FLOW_COMMANDS.items():
        flow_app.command(name)(command)
    app.add_typer(flow_app, name="flow", help="Convert, draw, describe, replan or rewrite a flow.")
    return app
