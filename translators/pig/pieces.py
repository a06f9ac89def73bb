"""Pig's ways to split a text into a bag or a tuple, and to use the pieces.

A flow has no lists. So a piece of a tuple is taken by a regular expression, and a bag can be counted or flattened.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from flowkb.kb.expressions.model import Constant, Name, Term
from flowkb.relational.expressions.terms import call, formula, text
from flowkb.translators.patterns import groups_in, pattern_for
from flowkb.translators.pig.fields import PigField, PigTuple, PigValue, Scalar, SplitText
from flowkb.translators.pig.frames import RowFrame
from flowkb.translators.pig.syntax import UnknownConstructError

#: A separator that matches one character, or a run of such.
_ONE_CHARACTER = re.compile(
    r"(?:\[(?!\^)(?P<class>(?:[^\[\]\\]|\\.)+)\]"
    r"|(?P<character>\\[^A-Za-z0-9]|\\[stdWS]|[^\\.^$|?*+()\[{]))"
    r"(?P<run>\+?)"
)
#: Group $4 of the pattern $3, in a text $1 that matches the pattern $2.
_GROUP_IF_MATCHED = "IF(MATCHES($1, $2), REGEXP_EXTRACT($1, $3, $4), NULL)"


def _tokenize(whole: Term, delimiters: str = ' ",()*') -> PigValue:
    characters = pattern_for(delimiters).replace("-", r"\-").replace("&", r"\&")
    return SplitText(whole, f"[{characters}]", is_bag=True)


def _split_to_bag(whole: Term, separator: str = r"\s", limit: str = "0") -> PigValue:
    if not limit.startswith("-"):
        raise UnknownConstructError("STRSPLITTOBAG", "STRSPLITTOBAG is supported only with a limit of -1.")
    return SplitText(whole, separator, is_bag=True, keeps_empty=True)


def _split_to_tuple(whole: Term, separator: str = r"\s", limit: str = "0") -> PigValue:
    return SplitText(whole, separator, is_bag=False, keeps_empty=int(limit) != 0, most=max(int(limit), 0))


def _extract_all(whole: Term, pattern: str) -> PigValue:
    count = groups_in(pattern)
    if not count:
        raise ValueError
    fields = []
    for number in range(1, count + 1):
        group = formula(_GROUP_IF_MATCHED, whole, text(pattern), text(f"^(?:{pattern})$"), number)
        fields.append(PigField("", Scalar(group, is_untyped=True)))
    return PigTuple(tuple(fields))


#: What reads each function, by the form that the dictionary gives it. They have the defaults that Pig has.
SPLITTERS: dict[str, Callable[..., PigValue]] = {
    "words": _tokenize,
    "bag of pieces": _split_to_bag,
    "tuple of pieces": _split_to_tuple,
    "tuple of groups": _extract_all,
}
#: The forms whose second argument is a regular expression.
BY_PATTERN = SPLITTERS.keys() - {"words"}


def split(name: str, form: str, arguments: Sequence[Term]) -> PigValue:
    """The value of a call of one of the `SPLITTERS`."""
    constants = [argument.text for argument in arguments[1:] if isinstance(argument, Constant) and argument.text]
    if len(constants) == len(arguments) - 1:
        # These come of too many arguments or too few, and of a constant that is not of the kind that is wanted.
        with suppress(TypeError, ValueError):
            return SPLITTERS[form](arguments[0], *constants)
    raise UnknownConstructError(name, f"{name} is supported only with a text and then constants, in its usual form.")


def piece(whole: SplitText, place: int) -> Scalar:
    """The field of the tuple at a place, from 0. It is null if there are too few."""
    found = _ONE_CHARACTER.fullmatch(whole.separator)
    if not found:
        reason = "STRSPLIT is supported only with a separator that is one character, or a run of it."
        raise UnknownConstructError("STRSPLIT", reason)
    if whole.most and place >= whole.most:
        return Scalar(formula("CAST(NULL AS string)"), is_untyped=True)
    characters = found["class"] or found["character"]
    separator = f"[{characters}]{found['run']}"
    other = f"[^{characters}]"
    before = ""
    if place > 0:
        before += f"{other}*{separator}"
    if place > 1:
        # Only the first piece can be empty between runs, and a run must not be taken for two.
        inner_piece = f"{other}+" if found["run"] else f"{other}*"
        before += f"(?:{inner_piece}{separator}){{{place - 1}}}"
    exists = f"(?s){before}.*"
    if not whole.keeps_empty:
        exists += f"{other}.*"
    has_the_rest = place + 1 == whole.most
    taken = f"(?s)^{before}(.*)" if has_the_rest else f"(?s)^{before}({other}*)"
    return Scalar(formula(_GROUP_IF_MATCHED, whole.term, text(exists), text(taken), 1), is_untyped=True)


def first_pieces(whole: SplitText, count: int) -> list[PigField]:
    """So many fields of the tuple, with no names."""
    return [PigField("", piece(whole, place)) for place in range(count)]


def counted(whole: SplitText) -> Scalar:
    """The number of tokens: the text is so much longer with one character for each than with none."""
    if whole.keeps_empty or not whole.is_bag:
        raise UnknownConstructError("bag", "It counts the pieces of a text, which is supported only for TOKENIZE.")
    token = f"[^{whole.separator[1:]}+"
    meaning = "LENGTH(REGEXP_REPLACE($1, $2, '.')) - LENGTH(REGEXP_REPLACE($1, $2, ''))"
    return Scalar(formula(meaning, whole.term, text(token)))


def flattened(frame: RowFrame, whole: SplitText) -> PigField:
    """Give the frame a row for each piece, and return the piece's field. Null gives one row, with null."""
    algebra = frame.algebra
    token = algebra.hidden("token")
    frame.rows = algebra.tokenize(frame.settle(), call("COALESCE", whole.term, text("")), whole.separator, token)
    if not whole.keeps_empty:
        frame.rows = algebra.filter(frame.rows, formula("$1 <> '' OR $2 IS NULL", token, whole.term))
    return PigField("token", Scalar(formula("IF($1 IS NULL, NULL, $2)", whole.term, Name(token))))
