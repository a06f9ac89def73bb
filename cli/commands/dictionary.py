"""`kb dictionary`: what each engine calls an operation, a function or a data type."""

from itertools import groupby
from typing import Annotated, Literal

import typer

import flowkb
from flowkb.cli import console
from flowkb.cli.options import Output, StoreFolder, format_of_output, open_store

_BY_EXTENSION = {".txt": "text", ".json": "json", ".ttl": "turtle"}


def dictionary(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="An xLM name, an engine's own name for it, or a category.")
    ] = None,
    engine: Annotated[str | None, typer.Option(metavar="NAME", help="Show only this engine's names.")] = None,
    template: Annotated[
        str | None,
        typer.Option(metavar="ENGINE", help="Print a template for this new engine, to fill in and register."),
    ] = None,
    format: Annotated[
        Literal["text", "json", "turtle"] | None,
        typer.Option(help="The output format. json follows the xLM specification, and turtle is for --template."),
    ] = None,
    output: Output = None,
    store: StoreFolder = None,
) -> None:
    """Look up an operation, a function or a data type.

    Give its name in xLM or in any engine. With no name, the command lists them all.
    """
    format_name = format or format_of_output(output, _BY_EXTENSION)
    if template is not None:
        if name or engine:
            raise flowkb.InputError("--template takes the new engine's name, and no other name or engine.")
        template_format = "json" if format_name == "json" else "turtle"
        text = flowkb.engine_template(open_store(store), template, format=template_format)
    elif format_name == "turtle":
        raise flowkb.InputError("turtle is for --template. `kb export --standard` has the dictionary as Turtle.")
    elif format_name == "json":
        text = flowkb.export_dictionary(open_store(store), name, engine=engine)
    else:
        meanings = flowkb.look_up(open_store(store), name, engine=engine)
        text = console.plain(_meanings_text(meanings, name, with_native_names=engine is not None))
    console.result(text, output, store)


def _meanings_text(meanings: "list[flowkb.Meaning]", name: str | None, with_native_names: bool) -> str:
    """The whole dictionary, or a category of it, gets a line for each meaning. Any other name gets all the details."""
    is_listing = not name or all(meaning.category.casefold() == name.casefold() for meaning in meanings)
    if not is_listing:
        return "\n\n".join(map(_meaning_text, meanings))
    blocks = []
    for category, group in groupby(meanings, key=lambda meaning: meaning.category):
        rows = [_listing_row(meaning, with_native_names) for meaning in group]
        blocks.append(f"{category}\n{console.aligned(rows, '  ', fit=True)}")
    return "\n\n".join(blocks)


def _listing_row(meaning: "flowkb.Meaning", with_native_names: bool) -> list[str]:
    native_names = ""
    if with_native_names:
        native_names = ", ".join(dict.fromkeys(native.name for native in meaning.native_names))
    return [meaning.name, native_names, meaning.description]


def _meaning_text(meaning: "flowkb.Meaning") -> str:
    kind = meaning.category
    if meaning.synonyms:
        kind += f", also called {', '.join(meaning.synonyms)}"
    native_rows = [(native.engine, native.name, _native_details(native)) for native in meaning.native_names]
    blocks = [
        f"{meaning.name} ({kind})",
        meaning.description,
        console.aligned(meaning.parameters.items(), "  "),
        console.aligned(native_rows, "  "),
    ]
    return "\n".join(block for block in blocks if block)


def _native_details(native: "flowkb.NativeName") -> str:
    details = []
    if native.implementation and native.implementation != native.name:
        details.append(native.implementation)
    if native.template:
        details.append(native.template)
    if native.for_arguments:
        details.append(f"for {native.for_arguments}")
    if native.means:
        details.append(f"read as {native.means}")
    elif not native.written:
        details.append("only read")
    if native.ptypes:
        details.append(", ".join(f"{logical} is {own}" for logical, own in native.ptypes.items()))
    if native.synonyms:
        details.append(f"also {', '.join(native.synonyms)}")
    if native.cost:
        details.append(f"costs {native.cost}")
    if native.physical:
        details.append(", ".join(native.physical))
    return "; ".join(details)
