"""The text of an expression (4.2.2): operand lists, `$$` templates and their placeholders."""

import re
from collections.abc import Callable, Iterator

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import LONGEST_EXPRESSION
from flowkb.kb.xlm.model import Expression

TEMPLATE = "$$"
ASSIGNS = ":="

# SQL doubles a quote inside a literal, which reads as two literals. Pig and Java put a backslash before it.
_DOUBLED = re.compile(r"""'[^']*'|"[^"]*"|\$[0-9]+|[(\[{,}\])]|['"]""")
_ESCAPED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\\['"]|\$[0-9]+|[(\[{,}\])]""", re.DOTALL)
_ATOM = re.compile(r"""[\w.$:]+|(?:'[^']*')+|(?:"[^"]*")+""")


def _marks(text: str) -> Iterator[re.Match[str]]:
    """The placeholders, commas and brackets that are outside quotes."""
    tokens = list(_DOUBLED.finditer(text))
    if any(token[0] in ("'", '"') for token in tokens):
        tokens = list(_ESCAPED.finditer(text))
    return (token for token in tokens if token[0][0] not in "'\"\\")


def operands(text: str) -> list[str]:
    """The items of an operand. A comma inside quotes or brackets separates nothing."""
    items, start, depth = [], 0, 0
    for mark in _marks(text) if "," in text else ():
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if mark[0] == "," and depth <= 0:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*items, text[start:].strip()] if text.strip() else []


def is_template(function: str) -> bool:
    return function.startswith(TEMPLATE)


def placeholders(function: str) -> list[int]:
    """The number of each placeholder. `$10` is the tenth, and a `$` inside a literal is none."""
    marks = _marks(function[2:]) if is_template(function) else ()
    return [_number(mark[0]) for mark in marks if mark[0].startswith("$")]


def fill(template: str, item: Callable[[int], str | None]) -> str:
    """The text with each placeholder replaced by `item` of its number. With None, it stays."""
    pieces, start, length = [], 0, 0
    for mark in _marks(template):
        if mark[0].startswith("$") and (text := item(_number(mark[0]))) is not None:
            pieces += [template[start : mark.start()], text]
            start = mark.end()
            if (length := length + len(text)) > LONGEST_EXPRESSION:
                raise InputError(f"with its operands, a template is over {LONGEST_EXPRESSION:,} characters long.")
    return "".join(pieces) + template[start:]


def side(function: str, operand: str, spell: Callable[[str], str] = str) -> str:
    """One side of an expression, written out. `spell` gives the text for each item of the operand."""
    items = [spell(item) for item in operands(operand)]
    if is_template(function):
        numbered = dict(enumerate((item if _ATOM.fullmatch(item) else f"({item})" for item in items), 1))
        return fill(function[2:], numbered.get).strip()
    return (
        f"{function}({', '.join(items)})" if function and not function.endswith(")") else function or ", ".join(items)
    )


def written(expression: Expression) -> str:
    """The expression as one line for people: `salary = wages + bonus`."""
    left = side(expression.leftfun, expression.leftop)
    right = side(expression.rightfun, expression.rightop)
    return " ".join(filter(None, (left, expression.op, right)))


def _number(placeholder: str) -> int:
    return int(placeholder[1:19])
