"""The code of Turtle and SPARQL, apart from its strings, and how deep that nests.

Oxigraph follows nesting on the native stack, and overflowing that ends the process.
"""

import re

from flowkb.kb.errors import InputError
from flowkb.kb.sources.text import end_of

#: How deep the brackets of a query or a rule, and the triple terms of Turtle, may nest.
DEEPEST_BRACKETS = 64

NOT_CODE = re.compile(
    "|".join(
        [
            *(rf"{q * 3}(?:[^{q}\\]++|\\.|{q}(?!{q * 2}))*+{q * 3}|{q}(?:[^{q}\\\n]++|\\.)*+{q}" for q in "\"'"),
            r'<[^<>\s"{}]*+>|#[^\n]*|\\.',
        ]
    )
)
#: Oxigraph reads the arguments of these functions twice, so each counts for several brackets.
_SPARQL = re.compile(r"(?i)(?P<twice>\b(?:REPLACE|SUBSTR|REGEX)\s*\()|(?P<open>[(\[{]|<<)|[)\]}]|>>")
_TRIPLE_TERMS = re.compile(r"(?P<open><<)|>>")


def code_only(text: str) -> str:
    """The text with its strings, IRIs and comments blanked out. Positions stay as they were."""
    return NOT_CODE.sub(lambda match: "\n".join(" " * len(line) for line in match[0].split("\n")), text)


def refuse_deep_query(query: str, file: str) -> None:
    _refuse_deep(code_only(query), _SPARQL, "brackets", file)


def refuse_deep_turtle(turtle: str, file: str) -> None:
    if turtle.count("<<") > DEEPEST_BRACKETS:
        _refuse_deep(code_only(turtle), _TRIPLE_TERMS, "triple terms", file)


def _refuse_deep(code: str, marks: re.Pattern[str], what: str, file: str) -> None:
    depths = [0]
    for mark in marks.finditer(code):
        if mark.lastgroup:
            depths.append(depths[-1] + (4 if mark.lastgroup == "twice" else 1))
        elif len(depths) > 1:
            depths.pop()
        if depths[-1] > DEEPEST_BRACKETS:
            counted = ", where a REPLACE, SUBSTR or REGEX counts as four" * (depths[-1] >= len(depths))
            cause = f"{what} nest more than {DEEPEST_BRACKETS} deep{counted}. Give an inner part a name of its own."
            raise InputError(cause, file, *end_of(code[: mark.start()]))
