"""LIKE, TRIM and regular expressions, where SQL has a form that xLM's functions lack."""

import re
from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from flowkb.kb.expressions.model import Constant, Term
from flowkb.relational.expressions.terms import call, text
from flowkb.translators.functions import read_call
from flowkb.translators.patterns import ANY_CHARACTER, groups_in, like_pattern, matches_nothing, pattern_for
from flowkb.translators.sql.dialects import ESCAPING
from flowkb.translators.sql.places import refusal
from flowkb.translators.sql.scope_reader import ScopeReader
from flowkb.translators.sql.syntax import DEFAULT

#: Unicode's noncharacters, which stand for an escaped escape, % and _ while a pattern is matched.
_LITERAL_ESCAPE = "\ufdd0"
_LITERAL_PERCENT = "\ufdd1"
_LITERAL_UNDERSCORE = "\ufdd2"
#: A replacement refers to a group by one digit.
_LAST_GROUP = 9


def like(reader: ScopeReader, node: Any) -> Term:
    """The term for a LIKE or an ILIKE, with or without an ESCAPE around it. xLM's LIKE has no escape."""
    escape = "\\" if reader.syntax.dialect in ESCAPING else ""
    if isinstance(node, exp.Escape):
        if not isinstance(node.this, exp.Like | exp.ILike) or not node.expression.is_string:
            raise refusal(node, "ESCAPE")
        escape = node.expression.name
        node = node.this
    if escape and not node.expression.is_string:
        matches = _like_computed_pattern(reader, node, escape)
    elif escape and escape in node.expression.name:
        matches = _like_as_regex(reader, node, escape)
    else:
        return reader.common_term(node)
    return call("NOT", matches) if node.args.get("negate") else matches


def _like_as_regex(reader: ScopeReader, node: Any, escape: str) -> Term:
    """A LIKE whose pattern is a constant with escapes."""
    pattern = node.expression.name
    value = reader.term(node.this)
    if isinstance(node, exp.ILike):
        pattern = pattern.lower()
        value = call("LOWER", value)
    tokens = re.findall(rf"(?s){re.escape(escape)}.|.", pattern)
    return call("MATCHES", value, text(like_pattern(tokens)))


def _like_computed_pattern(reader: ScopeReader, node: Any, escape: str) -> Term:
    """A LIKE whose pattern is only known in a run. A literal % or _ gets a stand-in, in both pattern and value."""
    if escape in "%_":
        raise refusal(node, f"ESCAPE '{escape}' with a pattern that is not a constant")
    value = reader.term(node.this)
    pattern = reader.term(node.expression)
    pattern = _replaced(pattern, escape + escape, _LITERAL_ESCAPE)
    pattern = _replaced(pattern, escape + "%", _LITERAL_PERCENT)
    pattern = _replaced(pattern, escape + "_", _LITERAL_UNDERSCORE)
    pattern = _replaced(pattern, escape, "")
    pattern = _replaced(pattern, _LITERAL_ESCAPE, escape)
    value = _replaced(value, "%", _LITERAL_PERCENT)
    value = _replaced(value, "_", _LITERAL_UNDERSCORE)
    if isinstance(node, exp.ILike):
        return call("LIKE", call("LOWER", value), call("LOWER", pattern))
    return call("LIKE", value, pattern)


def _replaced(term: Term, old: str, new: str) -> Term:
    return call("REPLACE", term, text(old), text(new))


def trim(reader: ScopeReader, node: exp.Trim) -> Term:
    """The term for a TRIM. xLM's own takes off only spaces."""
    side = node.text("position").upper()
    characters = node.expression
    if not characters or characters.name == " ":
        function = {"LEADING": "LTRIM", "TRAILING": "RTRIM"}.get(side, "TRIM")
        return reader.call(function, node.this)
    if not (characters.is_string and characters.name):
        raise refusal(node, "TRIM of characters that are not constant")
    run = f"(?:{'|'.join(map(pattern_for, characters.name))})+"
    ends = []
    if side != "TRAILING":
        ends.append(f"^{run}")
    if side != "LEADING":
        ends.append(f"{run}$")
    return call("REGEXP_REPLACE", reader.term(node.this), text("|".join(ends)), text(""))


def regexp_like(reader: ScopeReader, node: exp.RegexpLike) -> Term | None:
    """The term for a test that some part of a text matches a pattern."""
    arguments = [reader.term(node.this), reader.term(node.expression)]
    return read_call(reader.algebra.dictionary, DEFAULT, "regexp_matches", arguments, ["string", "string"])


def first_match_replaced(arguments: Sequence[Term]) -> Term | None:
    """The term for a REGEXP_REPLACE with no flags, which replaces only the first match. None if there is no such term.

    xLM's replaces every match, so the first is made to take in the rest of the text, and to put that back.
    """
    match arguments:
        case [value, Constant(str(pattern), "string"), Constant(str(replacement), "string")]:
            # The whole match would now have the rest in it, and a last backslash would escape what is added.
            if re.search(r"\\[0&]|\\$", replacement):
                return None
            groups = groups_in(pattern)
            if groups is None or groups >= _LAST_GROUP or matches_nothing(pattern):
                return None
            with_rest = f"(?:{pattern})({ANY_CHARACTER}*)"
            return call("REGEXP_REPLACE", value, text(with_rest), text(rf"{replacement}\{groups + 1}"))
    return None
