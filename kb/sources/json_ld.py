"""What Oxigraph's reader of JSON-LD must not be given: it follows nesting and definitions on the native stack."""

from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

from flowkb.kb.errors import InputError
from flowkb.kb.sources.json_text import DEEPEST_JSON, Members, read_json


def refuse_deep_json_ld(text: str, file: str) -> None:
    """Raise InputError if the JSON nests too deep, or the terms of a context depend on each other without end."""
    pending: list[tuple[Any, bool]] = [(read_json(text, file), False)]
    while pending:
        value, is_context = pending.pop()
        if isinstance(value, list):
            for item in value:
                pending.append((item, is_context))
        elif isinstance(value, Members):
            for key, member in value.items():
                if not isinstance(member, str):
                    pending.append((member, key == "@context"))
            if is_context and _is_endless(value):
                cause = f"terms of this @context are defined by each other in a cycle, or over {DEEPEST_JSON} deep."
                raise InputError(f"{cause} Write their IRIs in full.", file, value.line)


def _is_endless(context: Members) -> bool:
    """Whether some term is left after resolving, DEEPEST_JSON times, all those that wait for no other."""
    unresolved = {term: _terms_used_by(term, context) for term in context}
    order = TopologicalSorter(unresolved)
    with suppress(CycleError):
        order.prepare()
    for _ in range(DEEPEST_JSON):
        for term in order.get_ready():
            order.done(term)
            del unresolved[term]
    return bool(unresolved)


def _terms_used_by(term: str, context: Members) -> set[str]:
    """The context's other terms that this one's name or definition uses, whole or as a prefix."""
    definition = context[term]
    parts = definition.values() if isinstance(definition, dict) else [definition]
    names = set()
    for part in (term, *parts):
        if isinstance(part, str):
            names.add(part)
            names.add(part.partition(":")[0])
    return {name for name in names if name in context and name != term and not name.startswith("@")}
