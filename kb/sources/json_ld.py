"""What Oxigraph's reader of JSON-LD must not be given.

It follows nesting and definitions on the native stack, and drops a triple with a malformed term in silence.
"""

from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pyoxigraph import Literal

from flowkb.kb.errors import InputError
from flowkb.kb.sources.json_text import DEEPEST_JSON, Members, read_json


def check_json_ld(text: str, file: str) -> None:
    """Raise InputError if the JSON nests too deep, has a malformed term, or has a context whose terms never resolve."""
    pending: list[tuple[Any, bool]] = [(read_json(text, file), False)]
    while pending:
        value, is_context = pending.pop()
        if isinstance(value, list):
            for item in value:
                pending.append((item, is_context))
        elif isinstance(value, Members):
            _refuse_malformed_terms(value, file)
            for key, member in value.items():
                if not isinstance(member, str):
                    pending.append((member, key == "@context"))
            if is_context and _is_endless(value):
                cause = f"terms of this @context are defined by each other in a cycle, or over {DEEPEST_JSON} deep."
                raise InputError(f"{cause} Write their IRIs in full.", file, value.line)


def _refuse_malformed_terms(members: Members, file: str) -> None:
    """Refuse the two slips that people make by hand: a language such as `en_US`, and a space in an IRI."""
    language = members.get("@language")
    if isinstance(language, str):
        try:
            Literal("", language=language)
        except ValueError:
            raise InputError(f"{language!r:.60} is not a language tag, such as en-US.", file, members.line) from None
    iri = members.get("@id")
    if isinstance(iri, str) and " " in iri and not iri.startswith("_:"):
        raise InputError(f"the @id {iri!r:.80} has a space in it. Write %20, or take it out.", file, members.line)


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
