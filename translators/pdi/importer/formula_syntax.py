"""The text of a formula as a parse tree. `formula.lark` has the grammar."""

import re
from functools import cache
from importlib.resources import files
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from flowkb.kb.errors import InputError

if TYPE_CHECKING:
    from lark import Lark

#: A lark Tree, whose `data` is its rule. The one child of a number, a text or a field is as it is written.
FormulaTree = Any

#: Within these, the expression for a formula is no deeper than xLM allows.
_MOST_OPERATORS = 100
_DEEPEST_BRACKETS = 15
_FIELD_OR_TEXT = re.compile(r'\[[^\[\]]*\]|"[^"]*"')


def parse_formula(written: str) -> FormulaTree:
    """The formula's tree. It raises InputError if the grammar does not have it, or it is too large."""
    from lark import UnexpectedInput

    _check_size(written)
    try:
        return _parser().parse(written)
    except UnexpectedInput as error:
        rest = written[error.pos_in_stream or 0 :].strip()
        raise InputError(f"a formula cannot be read from {rest[:40]!r} on.") from None


def _check_size(written: str) -> None:
    signs = re.findall(r"[-+*/^%&;,()]|[<>=]+", _FIELD_OR_TEXT.sub("", written))
    depths = accumulate({"(": 1, ")": -1}.get(sign, 0) for sign in signs)
    operators = [sign for sign in signs if sign not in "()"]
    if len(operators) > _MOST_OPERATORS or max(depths, default=0) > _DEEPEST_BRACKETS:
        limit = f"{_MOST_OPERATORS} operators or {_DEEPEST_BRACKETS} levels of brackets"
        raise InputError(f"a formula has over {limit}, the limit. Split it.")


@cache
def _parser() -> "Lark":
    from lark import Lark

    grammar = files("flowkb.translators.pdi.importer").joinpath("formula.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr")
