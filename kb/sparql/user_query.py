"""Running SPARQL that a user wrote, with the store's prefixes."""

import re
from typing import Any

from pyoxigraph import QueryBoolean, QuerySolutions, QueryTriples, Store

from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.kb.prefixes import Prefixes
from flowkb.kb.sources.brackets import code_only, refuse_deep_query
from flowkb.kb.sources.text import end_of
from flowkb.kb.sparql.graph import is_mentioned
from flowkb.kb.sparql.safety import has_keyword, refuse_service
from flowkb.kb.sparql.syntax_errors import explain_query_error

#: How many tokens a query or a rule may have, beside its VALUES and the lists of IN.
LONGEST_QUERY = 4000

_DATA = re.compile(r"(?i)(?<![\w?$:])(?:VALUES\b[^{}]*+\{[^{}]*+\}|IN\s*\([\w\s,:.@^]*+\))")
_CURIE = re.compile(r"(?<![\w?$:.-])([^\W\d_][\w-]*|):((?:[\w.-]*\w)?)")
_DECLARED = re.compile(r"PREFIX\s*([\w.-]*):", re.IGNORECASE)


def mentions(query: str, *local_names: str) -> bool:
    """Whether the query names a term with one of these local names, by any prefix or by its IRI."""
    names = "|".join(local_names)
    return bool(re.search(rf":(?:{names})\b", code_only(query)) or re.search(rf"#(?:{names})>", query))


def names_a_graph(query: str, prefixes: dict[str, str], file: str | None) -> bool:
    """Whether the query is valid, and has GRAPH or FROM."""
    refuse_excessive(query, file or "query")
    return has_keyword(query, prefixes, "GRAPH", "FROM")


def prefixes_for(query: str, graph: Store, prefixes: Prefixes, file: str | None) -> dict[str, str]:
    """The namespace of each prefix. One that files disagree on gets the one that has the terms used."""
    file = file or "query"
    chosen = dict(prefixes.unique)
    for prefix, names in _undeclared_uses(query, prefixes, file).items():
        namespaces = prefixes.meanings[prefix]
        fitting = [namespace for namespace in namespaces if _has_any(graph, namespace, names)]
        if len(fitting) > 1:
            choices = listing((f"PREFIX {prefix}: <{namespace}>" for namespace in fitting), "or")
            raise InputError(f"the prefix {prefix}: differs between files. Start with {choices}.", file)
        chosen[prefix] = (fitting or namespaces)[0]
    return chosen


def _undeclared_uses(query: str, prefixes: Prefixes, file: str) -> dict[str, set[str]]:
    """For each prefix that the query leaves to the store, the local names that it is used with."""
    code = code_only(query)
    declared = set(_DECLARED.findall(code))
    uses: dict[str, set[str]] = {}
    for curie in _CURIE.finditer(code):
        prefix, name = curie.groups()
        if prefix in declared:
            continue
        if prefix not in prefixes.unique:
            raise _undeclared_error(code, curie, prefixes, file)
        uses.setdefault(prefix, set()).add(name)
    return uses


def _undeclared_error(code: str, curie: re.Match[str], prefixes: Prefixes, file: str) -> InputError:
    """The error for a prefix that nothing declares, which may be the start of an IRI, or declared wrongly."""
    prefix = curie[1]
    position = curie.start()
    without_colon = re.search(rf"(?i:\bPREFIX)\s+{re.escape(prefix)}(?![\w.:-])", code)
    if code.startswith("//", curie.end()):
        cause = f"an IRI needs angle brackets: <{prefix}://...>."
    elif without_colon:
        cause = f"a colon is missing here, after {prefix}."
        position = without_colon.end()
    else:
        hint = did_you_mean(f"{near}:" for near in near_spellings(prefix, prefixes.unique))
        cause = f"the prefix {prefix}: is declared neither here nor in a registered file.{hint}"
    return InputError(cause, file, *end_of(code[:position]))


def evaluate(
    graph: Store, query: str, prefixes: dict[str, str], file: str | None = None, **options: Any
) -> QuerySolutions | QueryBoolean | QueryTriples:
    """Run the query, unless it is too large or would use the network. Each fault in it is an InputError."""
    refuse_excessive(query, file or "query")
    try:
        refuse_service(query, prefixes, file)
        return graph.query(query, prefixes=prefixes, **options)
    except SyntaxError as error:
        raise explain_query_error(error, query, prefixes, file or "query") from None
    except RuntimeError as error:
        raise InputError(f"the query cannot be evaluated: {error}.", file or "query") from None
    except UnicodeError as error:
        raise InputError("this text is not valid UTF-8.", file or "query") from error


def refuse_excessive(query: str, file: str) -> None:
    """Refuse a query that is too deep or too long. To a parser, a long chain of operators is a deep tree too."""
    refuse_deep_query(query, file)
    tokens = re.findall(r"[\w?$:]+|\S", _DATA.sub("", code_only(query)))
    if len(tokens) > LONGEST_QUERY:
        raise InputError(f"the query has over {LONGEST_QUERY:,} tokens. Put long lists in VALUES.", file)


def _has_any(graph: Store, namespace: str, names: set[str]) -> bool:
    """Whether some triple mentions one of these names in this namespace."""
    return any(is_mentioned(graph, namespace + name) for name in names)
