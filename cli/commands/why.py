"""`kb why`: a proof about two types, two PEs or a triple."""

from typing import Annotated

import typer

import flowkb
from flowkb.cli import console
from flowkb.cli.completion import NAMES
from flowkb.cli.options import StoreFolder, TextOrJson, open_store


def why(
    a: Annotated[str, typer.Argument(metavar="A", help="A type, a PE, or a subject.", autocompletion=NAMES)],
    b: Annotated[str, typer.Argument(metavar="B", help="Another type or PE, or a predicate.", autocompletion=NAMES)],
    c: Annotated[
        str | None, typer.Argument(metavar="[C]", help="The object of a triple.", autocompletion=NAMES)
    ] = None,
    format: TextOrJson = "text",
    store: StoreFolder = None,
) -> None:
    """Prove a subtype, a link between PEs or a triple, or say why not.

    With two names, it proves that type A is a B, or that PE A can feed B. With three, it proves the triple A B C.
    """
    explanation = flowkb.why(open_store(store), a, b, c)
    if format == "json":
        console.result(console.as_json(explanation))
    else:
        console.result(console.plain(str(explanation)))
    if not explanation.holds:
        raise console.answer_is_no()
