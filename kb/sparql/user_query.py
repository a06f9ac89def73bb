"""Running SPARQL that a user wrote, with the store's prefixes."""

import re
from typing import Any

from pyoxigraph import DefaultGraph, NamedNode, QueryBoolean, QuerySolutions, QueryTriples, Store

from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.kb.prefixes import Prefixes
from flowkb.kb.sources.brackets import NOT_CODE, code_only, refuse_deep_query
from flowkb.kb.sources.text import end_of
from flowkb.kb.sparql.safety import refuse_service

#: How many words and marks a query or a rule may have, beside its VALUES and the lists of IN.
LONGEST_QUERY = 4000

_DATA = re.compile(r"(?i)(?<![\w?$:])(?:VALUES\b[^{}]*+\{[^{}]*+\}|IN\s*\([\w\s,:.@^]*+\))")
_CURIE = re.compile(r"(?<![\w?$:.-])([^\W\d_][\w-]*|):((?:[\w.-]*\w)?)")
_RELATIVE = re.compile(r"<[\w#/.-]*>")
_DECLARED = re.compile(r"PREFIX\s*([\w.-]*):", re.IGNORECASE)
_UPDATE = re.compile(r"(?<![\w?$:])(INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|COPY|MOVE|ADD)\b(?!:)", re.IGNORECASE)


def mentions(query: str, *local_names: str) -> bool:
    """Whether the query names a term with one of these local names, by any prefix or by its IRI."""
    names = "|".join(local_names)
    return bool(re.search(rf":(?:{names})\b", code_only(query)) or re.search(rf"#(?:{names})>", query))


def prefixes_for(query: str, graph: Store, prefixes: Prefixes, file: str | None) -> dict[str, str]:
    """The namespace of each prefix. One that files disagree on gets the one that has the terms used."""
    code = code_only(query)
    declared = set(_DECLARED.findall(code))
    used: dict[str, set[str]] = {}
    for match in _CURIE.finditer(code):
        prefix = match[1]
        if prefix not in declared:
            if prefix not in prefixes.unique:
                hint = did_you_mean(f"{near}:" for near in near_spellings(prefix, prefixes.unique))
                cause = f"the prefix {prefix}: is declared neither here nor in a registered file.{hint}"
                raise InputError(cause, file or "query", *end_of(code[: match.start()]))
            used.setdefault(prefix, set()).add(match[2])
    chosen = dict(prefixes.unique)
    for prefix, names in used.items():
        namespaces = prefixes.meanings[prefix]
        fitting = [space for space in namespaces if any(_occurs(graph, space + name) for name in names)]
        if len(fitting) > 1:
            choices = listing((f"PREFIX {prefix}: <{namespace}>" for namespace in fitting), "or")
            raise InputError(f"the prefix {prefix}: differs between files. Start with {choices}.", file or "query")
        chosen[prefix] = (fitting or namespaces)[0]
    return chosen


def evaluate(
    graph: Store, query: str, prefixes: dict[str, str], file: str | None = None, **options: Any
) -> QuerySolutions | QueryBoolean | QueryTriples:
    refuse_excessive(query, file or "query")
    try:
        refuse_service(query, prefixes, file)
        return graph.query(query, prefixes=prefixes, **options)
    except SyntaxError as error:
        raise _explain(error, query, file or "query") from None
    except RuntimeError as error:
        raise InputError(f"the query cannot be evaluated: {error}.", file or "query") from None
    except UnicodeError as error:
        raise InputError("this text is not valid UTF-8.", file or "query") from error


def refuse_excessive(query: str, file: str) -> None:
    """A long chain of operators or patterns is as deep a tree, to a parser, as nested brackets are."""
    refuse_deep_query(query, file)
    if len(re.findall(r"[\w?$:]+|\S", _DATA.sub("", code_only(query)))) > LONGEST_QUERY:
        raise InputError(f"this has over {LONGEST_QUERY:,} words and marks. Put long lists in VALUES.", file)


def _occurs(graph: Store, iri: str) -> bool:
    try:
        node = NamedNode(iri)
    except ValueError:
        return False
    patterns = ((node, None, None), (None, node, None), (None, None, node))
    return any(any(True for _ in graph.quads_for_pattern(s, p, o, DefaultGraph())) for s, p, o in patterns)


def _explain(error: SyntaxError, query: str, file: str) -> InputError:
    code = code_only(query)
    if update := _UPDATE.search(code):
        cause = f"{update[1].upper()} is an update. Only `kb register` and `kb unregister` change the store."
        return InputError(cause, file, *end_of(query[: update.start()]))
    found = re.match(r"error at (\d+):(\d+): (.*)", str(error.msg), re.DOTALL)
    if not found:
        return InputError(f"this is not valid SPARQL: {error.msg}", file)
    cause = " ".join(found[3].split())
    for opening, closing in ("{}", "()"):
        if code.count(opening) != code.count(closing):
            cause = f"it has {code.count(opening)} {opening} and {code.count(closing)} {closing}"
    if not re.search(r"(?i)\bBASE\b", code) and (
        relative := next(filter(_RELATIVE.fullmatch, NOT_CODE.findall(query)), None)
    ):
        cause = f"{relative} is a relative IRI, which needs a BASE"
    if not re.search(r"(?i)SELECT|ASK|CONSTRUCT|DESCRIBE", code):
        cause = "it has no SELECT, ASK, CONSTRUCT or DESCRIBE"
    if len(cause) > 160 or "[_]" in cause:
        cause = "something at or just before this place does not belong there"
    return InputError(f"this is not valid SPARQL: {cause}.", file, int(found[1]), int(found[2]))
