"""What Oxigraph's reader of JSON-LD must not be given: it follows nesting and definitions on the native stack."""

from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

from flowkb.kb.errors import InputError
from flowkb.kb.sources.json_text import DEEPEST_JSON, Members, read_json


def refuse_deep_json_ld(text: str, file: str) -> None:
    pending: list[tuple[Any, bool]] = [(read_json(text, file), False)]
    while pending:
        value, is_context = pending.pop()
        if isinstance(value, list):
            pending += ((each, is_context) for each in value)
        elif isinstance(value, Members):
            pending += ((each, key == "@context") for key, each in value.items() if not isinstance(each, str))
            if is_context and _is_endless(value):
                cause = f"terms of this @context are defined by each other in a circle, or over {DEEPEST_JSON} deep."
                raise InputError(f"{cause} Write their IRIs in full.", file, value.line)


def _is_endless(context: Members) -> bool:
    uses = {}
    for term, meaning in context.items():
        texts = [term, *(meaning.values() if isinstance(meaning, dict) else [meaning])]
        names = (name for text in texts if isinstance(text, str) for name in (text, text.partition(":")[0]))
        uses[term] = {name for name in names if name in context and name != term and not name.startswith("@")}
    order = TopologicalSorter(uses)
    with suppress(CycleError):
        order.prepare()
    for _ in range(DEEPEST_JSON):
        order.done(*(ready := order.get_ready()))
        for term in ready:
            del uses[term]
    return bool(uses)
