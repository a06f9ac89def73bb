"""The cause of a syntax error in SPARQL, and the place where the user must change something.

Oxigraph reports the furthest place that it tried, which may be some tokens past the fault, and some of what it would
have accepted there. So small *repairs* are tried near that place, and the one that reads furthest is the cause:

    SELECT * { ?a ?b ?c ?d ?e ?f }     query:1:20: a full stop is missing here, before ?d
"""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from flowkb.kb.errors import InputError, did_you_mean, near_spellings
from flowkb.kb.sources.brackets import code_only
from flowkb.kb.sources.syntax_errors import odd_character
from flowkb.kb.sources.text import end_of
from flowkb.kb.sparql.safety import syntax_error
from flowkb.kb.sparql.tokens import Token, tokens_of

_KEYWORDS = """
    BASE PREFIX VERSION SELECT DISTINCT REDUCED AS CONSTRUCT DESCRIBE ASK FROM NAMED WHERE GROUP BY HAVING ORDER ASC
    DESC LIMIT OFFSET VALUES UNDEF OPTIONAL LATERAL GRAPH SERVICE SILENT BIND MINUS UNION FILTER NOT IN EXISTS TRUE
    FALSE COUNT SUM MIN MAX AVG SAMPLE GROUP_CONCAT SEPARATOR STR LANG LANGDIR LANGMATCHES DATATYPE BOUND IRI URI
    BNODE RAND ABS CEIL FLOOR ROUND CONCAT SUBSTR STRLEN REPLACE UCASE LCASE ENCODE_FOR_URI CONTAINS STRSTARTS
    STRENDS STRBEFORE STRAFTER YEAR MONTH DAY HOURS MINUTES SECONDS TIMEZONE TZ NOW ADJUST UUID STRUUID MD5 SHA1
    SHA256 SHA384 SHA512 COALESCE IF STRLANG STRLANGDIR STRDT SAMETERM ISIRI ISURI ISBLANK ISLITERAL ISNUMERIC REGEX
    HASLANG HASLANGDIR TRIPLE SUBJECT PREDICATE OBJECT ISTRIPLE
""".split()  # noqa: SIM905
_AGGREGATES = {"COUNT", "SUM", "MIN", "MAX", "AVG", "SAMPLE", "GROUP_CONCAT"}
#: The order of the clauses after a pattern.
_CLAUSE_RANKS = {"GROUP": 1, "HAVING": 2, "ORDER": 3, "LIMIT": 4, "OFFSET": 4}
#: What other languages write, and what SPARQL has for it.
_FOREIGN = {"AND": "&&", "OR": "||", "==": "=", "<>": "!=", "LIKE": "CONTAINS(?text, ...) or REGEX(?text, ...)"}
_INSERTIONS = {".": "a full stop", ";": "a semicolon", ",": "a comma", "BY": "BY", "AS": "AS", "?_": "a term"}
_REPLACEMENTS = {
    ";": (".", "a new subject follows, so this semicolon should be a full stop"),
    ".": (";", "no subject follows, so this full stop should be a semicolon"),
    ",": ("", "this comma does not belong here"),
}
_RELATIVE = re.compile(r"<[\w#/.-]*>")
_UPDATE = re.compile(r"(?<![\w?$:])(INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|COPY|MOVE|ADD)\b(?!:)", re.IGNORECASE)
_POSITION = re.compile(r"error at (\d+):(\d+): (.*)", re.DOTALL)
#: Repairs are tried at this many tokens before the place that Oxigraph reports.
_REACH = 8
#: A new name is tried for this many variables after AS.
_MOST_ASSIGNMENTS = 50
#: A repair that leaves another error counts only if the parser gets at least this many tokens further.
_LEAST_PROGRESS = 3


class _Fault(NamedTuple):
    cause: str
    #: Counted in characters from the start of the query.
    position: int


class _Repair(NamedTuple):
    fault: _Fault
    repaired: str


def explain_query_error(error: SyntaxError, query: str, prefixes: Mapping[str, str], file: str) -> InputError:
    """Oxigraph's syntax error, with its place and a cause that a user can act on."""
    update = _UPDATE.search(code_only(query))
    if update:
        cause = f"{update[1].upper()} is an update. Only `kb register` and `kb unregister` change the store."
        return InputError(cause, file, *end_of(query[: update.start()]))
    reported = _reported(error, query)
    if not reported:
        return InputError(f"this is not valid SPARQL: {error.msg}", file)
    tokens = tokens_of(query)
    fault = (
        _bad_token(tokens, reported.position)
        or _missing_form(tokens)
        or _unmatched_bracket(tokens)
        or _bad_projection(tokens, reported)
        or _bare_condition(tokens)
        or _aggregate_in_pattern(tokens)
        or _misplaced_clause(tokens)
        or _reused_variable(query, tokens, prefixes)
        or _best_repair(query, tokens, prefixes, reported.position)
        or _bad_token(tokens, len(query))
        or _as_reported(reported)
    )
    return _error(fault, query, file)


def refuse_misplaced_aggregate(query: str, file: str) -> None:
    """Refuse an aggregate in a FILTER or a BIND. Oxigraph takes one in a SELECT, and gives it no value."""
    fault = _aggregate_in_pattern(tokens_of(query))
    if fault:
        raise _error(fault, query, file)


def _error(fault: _Fault, query: str, file: str) -> InputError:
    cause = fault.cause if fault.cause.endswith(("?", ".", '"')) else f"{fault.cause}."
    return InputError(f"this is not valid SPARQL: {cause}", file, *end_of(query[: fault.position]))


def _reported(error: SyntaxError, query: str) -> _Fault | None:
    """What Oxigraph says, or None if it gives no place."""
    found = _POSITION.match(str(error.msg))
    if not found:
        return None
    lines_before = query.split("\n")[: int(found[1]) - 1]
    position = sum(len(line) + 1 for line in lines_before) + int(found[2]) - 1
    return _Fault(" ".join(found[3].split()), position)


def _as_reported(reported: _Fault) -> _Fault:
    """Oxigraph's complaint if it is a sentence. A list of tokens is incomplete, and misleads."""
    sentence = re.search(r"\b[A-Z][a-z]+(?: [\w*']+){3,}", reported.cause)
    if sentence:
        return reported._replace(cause=sentence[0][0].lower() + sentence[0][1:])
    return reported._replace(cause="something at or just before this place does not belong there")


def _bad_token(tokens: list[Token], reached: int) -> _Fault | None:
    """The first token that is wrong wherever it stands, among those that the parser reached."""
    has_base = any(token.keyword == "BASE" for token in tokens)
    for token in tokens:
        if token.start > reached:
            break
        cause = _wrong_with(token, has_base)
        if cause:
            return _Fault(cause, token.start)
    return None


def _wrong_with(token: Token, has_base: bool) -> str | None:
    text = token.text
    if text.upper() in _FOREIGN:
        return f"for {text}, write {_FOREIGN[text.upper()]}"
    if token.kind == "word" and text != "a" and token.keyword not in _KEYWORDS:
        # A slip seldom changes the first letter, and without that test `thing` would be taken for HAVING.
        alike = [keyword for keyword in _KEYWORDS if keyword[0] == token.keyword[0]]
        hint = did_you_mean(near_spellings(text, alike)[:1])
        hint = hint or " A variable starts with ?, a name has a prefix, and text has quotes."
        return f"{text} is not a keyword.{hint}"
    if text.lower() in ("@prefix", "@base"):
        return f"{text} is Turtle syntax. Write {text[1:].upper()}, and no full stop after the IRI"
    if text in ('"', "'"):
        return "this quote is not closed on its line"
    if _RELATIVE.fullmatch(text) and not has_base:
        return f"{text} is a relative IRI, which needs a BASE"
    return odd_character(text) if len(text) == 1 else None


def _missing_form(tokens: list[Token]) -> _Fault | None:
    if any(token.keyword in ("SELECT", "ASK", "CONSTRUCT", "DESCRIBE") for token in tokens):
        return None
    return _Fault("it has no SELECT, ASK, CONSTRUCT or DESCRIBE", 0)


def _unmatched_bracket(tokens: list[Token]) -> _Fault | None:
    closing = {"(": ")", "[": "]", "{": "}"}
    unclosed: list[Token] = []
    for token in tokens:
        if token.text in closing:
            unclosed.append(token)
        elif token.text in closing.values():
            awaited = [closing[bracket.text] for bracket in unclosed]
            if token.text not in awaited:
                return _Fault(f"this {token.text} closes nothing", token.start)
            if token.text != awaited[-1]:
                break
            unclosed.pop()
    if not unclosed:
        return None
    bracket = unclosed[-1]
    return _Fault(f"this {bracket.text} has no {closing[bracket.text]}", bracket.start)


def _bad_projection(tokens: list[Token], reported: _Fault) -> _Fault | None:
    """A fault in the columns of the outermost SELECT: a bare aggregate, or a variable that is not grouped."""
    keywords = [token.keyword for token in tokens]
    if "SELECT" not in keywords:
        return None
    variables = []
    depth = 0
    for token in tokens[keywords.index("SELECT") :]:
        if token.text == "{":
            break
        depth += {"(": 1, ")": -1}.get(token.text, 0)
        if depth == 0 and token.keyword in _AGGREGATES:
            return _Fault(f"a computed column needs brackets and a name: ({token.text}(...) AS ?name)", token.start)
        if depth == 0 and token.kind == "variable":
            variables.append(token)

    if "variable that is unbound" not in reported.cause or keywords.count("SELECT") > 1:
        return None
    grouped = []
    if "GROUP" in keywords:
        for token in tokens[keywords.index("GROUP") :]:
            if token.keyword in ("HAVING", "ORDER"):
                break
            grouped.append(token.text)
    for variable in variables:
        if variable.text not in grouped:
            cause = f"{variable.text} is selected but not grouped. Add it to GROUP BY, or aggregate it"
            return _Fault(cause, variable.start)
    return None


def _bare_condition(tokens: list[Token]) -> _Fault | None:
    for token, following in pairwise(tokens):
        if token.keyword in ("FILTER", "HAVING") and (following.kind == "variable" or following.text == "!"):
            return _Fault(f"a condition needs brackets: {token.keyword} (...)", following.start)
    return None


def _aggregate_in_pattern(tokens: list[Token]) -> _Fault | None:
    """An aggregate between braces that hold a pattern. Those of a subquery may have one."""
    # For each brace that is open, whether it holds a pattern.
    open_braces: list[bool] = []
    for token, following in pairwise(tokens):
        if token.text == "{":
            open_braces.append(following.keyword != "SELECT")
        elif token.text == "}" and open_braces:
            open_braces.pop()
        elif token.keyword in _AGGREGATES and following.text == "(" and open_braces and open_braces[-1]:
            call = f"{token.keyword}(...)"
            cause = f"{token.keyword} is an aggregate, and a FILTER or a BIND sees one row at a time."
            advice = f"Test it after GROUP BY, with HAVING ({call} > 1), or select it as ({call} AS ?name)"
            return _Fault(f"{cause} {advice}", token.start)
    return None


def _misplaced_clause(tokens: list[Token]) -> _Fault | None:
    """A clause after a pattern that follows one which it must come before."""
    latest = ""
    for token in tokens:
        if token.text in ("{", "}"):
            latest = ""
        elif token.keyword in _CLAUSE_RANKS:
            if latest and _CLAUSE_RANKS[token.keyword] < _CLAUSE_RANKS[latest]:
                return _Fault(f"{token.keyword} must come before {latest}", token.start)
            latest = token.keyword
    return None


def _reused_variable(query: str, tokens: list[Token], prefixes: Mapping[str, str]) -> _Fault | None:
    """A variable after AS that has a value already, which shows in that the query is valid with a new one."""
    assigned = [following for token, following in pairwise(tokens) if token.keyword == "AS"]
    for variable in assigned[:_MOST_ASSIGNMENTS]:
        renamed = f"{query[: variable.start]}?_renamed{query[variable.end :]}"
        if variable.kind == "variable" and syntax_error(renamed, prefixes) is None:
            return _Fault(f"{variable.text} has a value already, and AS needs a new variable", variable.start)
    return None


def _best_repair(query: str, tokens: list[Token], prefixes: Mapping[str, str], reached: int) -> _Fault | None:
    """The fault whose repair makes the query valid, or else takes the parser furthest."""
    count = sum(token.start <= reached for token in tokens)
    best = None
    furthest = len(query)
    if count + _LEAST_PROGRESS <= len(tokens):
        furthest = tokens[count + _LEAST_PROGRESS - 1].start - 1
    for repair in _repairs(query, tokens[max(count - _REACH, 0) : count]):
        error = syntax_error(repair.repaired, prefixes)
        if error is None:
            return repair.fault
        remaining = _reported(error, repair.repaired)
        position = remaining.position - (len(repair.repaired) - len(query)) if remaining else 0
        if position > furthest:
            best = repair.fault
            furthest = position
    return best


def _repairs(query: str, tokens: list[Token]) -> Iterator[_Repair]:
    """Each change of one token, the likeliest first."""
    neighbours = list(pairwise(tokens))[::-1]
    # Of two places that would both do, the end of a line is the one that was meant.
    neighbours.sort(key=lambda pair: pair[0].text == "{" or "\n" not in query[pair[0].end : pair[1].start])

    def replaced(token: Token, text: str, cause: str) -> _Repair:
        return _Repair(_Fault(cause, token.start), f"{query[: token.start]} {text} {query[token.end :]}")

    def inserted(text: str, name: str) -> Iterator[_Repair]:
        for before, after in neighbours:
            fault = _Fault(f"{name} is missing here, before {after.text[:40]}", before.end)
            yield _Repair(fault, f"{query[: before.end]} {text} {query[before.end :]}")

    for token in reversed(tokens):
        if token.text in _REPLACEMENTS:
            yield replaced(token, *_REPLACEMENTS[token.text])
    for text, name in _INSERTIONS.items():
        yield from inserted(text, name)
    for token in reversed(tokens):
        yield replaced(token, "", f"{token.text[:40]} does not belong here")
