"""Where Oxigraph's reader of JSON-LD cannot be left alone.

It follows nesting and definitions on the native stack, and silently drops a triple that has a malformed term
or an undefined key.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, parse

from flowkb.kb.catalogue.values import parses
from flowkb.kb.errors import InputError, did_you_mean, near_spellings
from flowkb.kb.sources.json_text import DEEPEST_JSON, Members, read_json

_KEYWORDS = (
    "@base", "@container", "@context", "@direction", "@graph", "@id", "@import", "@included", "@index", "@json",
    "@language", "@list", "@nest", "@none", "@prefix", "@propagate", "@protected", "@reverse", "@set", "@type",
    "@value", "@version", "@vocab",
)  # fmt: skip
_KEYWORD_FORM = re.compile("@[A-Za-z]+")
#: JSON has no comments, so people write them under such keys.
_COMMENT_KEY = re.compile(r"//|#|\$schema$|[_$@]+comment", re.IGNORECASE)
_MALFORMED = (
    "is not valid as {}, so its triples would be lost. Write a space in an IRI as %20, and a language as in en-US."
)
_UNDEFINED_KEY = "has no IRI in the @context, so it is ignored. Give it one there, or null if it is not data."


class LostTerm(NamedTuple):
    text: str
    #: The cause and the way out, which follow the term in a message.
    cause: str
    #: False for an undefined key, which the standard allows, and which published files have.
    is_error: bool = True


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


def lost_terms(text: str, base_iri: str) -> Iterator[LostTerm]:
    """Each term whose triples the parser leaves out."""
    for word in _keyword_like(json.loads(text, parse_int=str)):
        if word not in _KEYWORDS and not _COMMENT_KEY.match(word):
            hint = did_you_mean(near_spellings(word, _KEYWORDS)[:1])
            yield LostTerm(word, f"is not a keyword of JSON-LD, so its triples would be lost.{hint}")
    for quad in parse(text, RdfFormat.JSON_LD, base_iri=base_iri, lenient=True):
        key = quad.predicate.value
        if _COMMENT_KEY.match(key):
            continue
        if ":" not in key:
            yield LostTerm(key, _UNDEFINED_KEY, is_error=False)
            continue
        for term in (quad.subject, quad.predicate, quad.object, quad.graph_name):
            if isinstance(term, NamedNode) and not parses(NamedNode, term.value):
                yield LostTerm(term.value, _MALFORMED.format("an IRI"))
            elif isinstance(term, BlankNode) and not parses(BlankNode, term.value):
                yield LostTerm(term.value, _MALFORMED.format("a blank node's label"))
            elif isinstance(term, Literal) and term.language is not None and not parses(_tagged_text, term.language):
                yield LostTerm(term.language, _MALFORMED.format("a language tag"))


def _keyword_like(value: Any) -> Iterator[str]:
    """The keys, ids and types that have the form of a keyword. The standard has a parser skip those that are none."""
    if isinstance(value, list):
        for item in value:
            yield from _keyword_like(item)
    elif isinstance(value, dict):
        for key, member in value.items():
            words = [key]
            if key in ("@id", "@type"):
                words += member if isinstance(member, list) else [member]
            for word in words:
                if isinstance(word, str) and _KEYWORD_FORM.fullmatch(word):
                    yield word
            # A value can be any JSON, which is kept as it is.
            if key != "@value":
                yield from _keyword_like(member)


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
