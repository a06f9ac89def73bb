"""Functions of text that PDI lacks, or that would make empty text, in terms of those that it has."""

from collections.abc import Sequence

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Term
from flowkb.relational.expressions.terms import call, text
from flowkb.translators.patterns import ANY_CHARACTER, pattern_for, replacement_for

EMPTY = text("")
_LONGEST_PADDING = 100_000


def rewritten_text_call(function: str, arguments: Sequence[Term]) -> Term | None:
    """The call in other terms, if it is one of those."""
    if function == "||":
        return _joined_without_empty(*arguments)
    if function in ("LPAD", "RPAD"):
        return _padded(function, *arguments)
    return _as_regexp_replace(function, arguments)


def _padded(function: str, value: Term, length: Term, filler: Term) -> Term:
    """Padding as a concatenation that is then cut. PDI's own would count an emoji as two characters."""
    match length, filler:
        case Constant(str() as digits, _), Constant(str() as character, _) if len(character) == 1:
            if int(digits) > _LONGEST_PADDING:
                raise InputError(f"it pads a text to {int(digits):,} characters.")
            padding = text(character * int(digits))
        case _:
            raise InputError("PDI pads only with one character, to a length that is a constant.")
    if function == "RPAD":
        return call("SUBSTRING", call("||", value, padding), 1, length)
    return call("RIGHT", call("||", padding, call("SUBSTRING", value, 1, length)), length)


def _joined_without_empty(left: Term, right: Term) -> Term | None:
    """`left || right` with no empty text on either side, which PDI would take for null.

    `COALESCE(a, '') || b` is `IF(a IS NULL, b, a || b)`.
    """
    return _skipping_empty(left, right, is_left=True) or _skipping_empty(right, left, is_left=False)


def _skipping_empty(side: Term, other: Term, is_left: bool) -> Term | None:
    def joined(value: Term) -> Term:
        return call("||", value, other) if is_left else call("||", other, value)

    match side:
        case Constant() if side == EMPTY:
            return other
        case Call("IF", (test, if_true, if_false)) if EMPTY in (if_true, if_false):
            return call("IF", test, joined(if_true), joined(if_false))
        case Call("COALESCE", (value, fallback)) if fallback == EMPTY:
            return call("IF", call("IS NULL", value), other, joined(value))
    return None


def _as_regexp_replace(function: str, arguments: Sequence[Term]) -> Term | None:
    """What cuts a text at constant places, or at constant text, as a replacement by a regular expression."""
    constants = []
    for argument in arguments[1:]:
        if not isinstance(argument, Constant) or argument.text is None:
            return None
        constants.append(argument.text)

    # Each pattern matches what is cut away, and has what stays of that as its first group.
    character = ANY_CHARACTER
    match function, constants:
        case "SUBSTRING", [start]:
            pattern = f"^{character}{{0,{int(start) - 1}}}()"
        case "SUBSTRING", [start, length]:
            pattern = f"^{character}{{0,{int(start) - 1}}}({character}{{0,{length}}}){character}*"
        case "RIGHT", [count]:
            pattern = f"^{character}*({character}{{{count}}})$"
        case "SPLIT_PART", [separator, number] if separator:
            cut = pattern_for(separator)
            earlier_parts = f"(?:{character}*?{cut}){{{int(number) - 1}}}"
            pattern = f"^{earlier_parts}({character}*?)(?:{cut}{character}*)?$|^{character}+"
        case "REPLACE", [old, new] if old:
            return call("REGEXP_REPLACE", arguments[0], text(pattern_for(old)), text(replacement_for(new)))
        case _:
            return None
    return call("REGEXP_REPLACE", arguments[0], text(pattern), text(r"\1"))
