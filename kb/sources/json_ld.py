"""Where Oxigraph's reader of JSON-LD cannot be left alone.

It follows nesting and definitions on the native stack, and silently drops a triple that has a malformed term.
"""

from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, parse

from flowkb.kb.catalogue.values import parses
from flowkb.kb.errors import InputError
from flowkb.kb.sources.json_text import DEEPEST_JSON, Members, read_json


def check_json_ld(text: str, file: str) -> None:
    """Raise InputError if the JSON nests too deep, or has a context whose terms never resolve."""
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


def malformed_terms(text: str, base_iri: str) -> Iterator[tuple[str, str]]:
    """Each term that would lose its triple, with what it should be, as in `("en_US", "a language tag")`."""
    for quad in parse(text, RdfFormat.JSON_LD, base_iri=base_iri, lenient=True):
        # A key that the context does not define is not data, by the standard. People use that for comments.
        if ":" not in quad.predicate.value:
            continue
        for term in (quad.subject, quad.predicate, quad.object, quad.graph_name):
            if isinstance(term, NamedNode) and not parses(NamedNode, term.value):
                yield term.value, "an IRI"
            elif isinstance(term, BlankNode) and not parses(BlankNode, term.value):
                yield term.value, "a blank node's label"
            elif isinstance(term, Literal) and term.language and not parses(_tagged_text, term.language):
                yield term.language, "a language tag"


def _tagged_text(language: str) -> Literal:
    return Literal("", language=language)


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
