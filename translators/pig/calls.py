"""Calls of Pig's functions, as the dictionary has them."""

import re
from collections.abc import Sequence

from flowkb.kb.dictionary.model import AGGREGATE, ANALYTIC, CALLABLE
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Term, members, rewrite
from flowkb.relational.expressions.terms import call, cast, text
from flowkb.translators.functions import read_call
from flowkb.translators.java_patterns import from_java, replacement_from_java
from flowkb.translators.pig import bags, durations, pieces
from flowkb.translators.pig.fields import Bag, ListedBag, PigField, PigTuple, PigValue, Scalar, SplitText, scalar_of
from flowkb.translators.pig.forms import BUILTIN, entry_names, form_of
from flowkb.translators.pig.frames import RowFrame, ScriptScope
from flowkb.translators.pig.syntax import ENGINE, UnknownConstructError
from flowkb.translators.pig.type_rules import typed_as

_SCALAR_CATEGORIES = tuple(category for category in CALLABLE if category not in (AGGREGATE, ANALYTIC))
#: The forms of TOTUPLE and TOBAG.
_CONSTRUCTORS = {"tuple": PigTuple, "bag": ListedBag}
#: The types that untyped arguments are tried in.
_TRIED_TYPES = ("string", "double", "integer", "timestamp")


def function_called(scope: ScriptScope, name: str) -> str:
    """The name that the dictionary has for a function of the script, which a DEFINE may have named."""
    if name in scope.defined:
        dotted, arguments = scope.defined[name].children
        name = ".".join(dotted.children)
        if arguments and arguments.children:
            raise UnknownConstructError(name, f"The dictionary has no function {name} with constructor arguments.")
    for spelling in (name.removeprefix(BUILTIN), name):
        if spelling in durations.SIGNS or scope.algebra.dictionary.native(spelling, ENGINE):
            return spelling
    raise UnknownConstructError(name, f"The dictionary has no function {name}.")


def called(frame: RowFrame, name: str, arguments: Sequence[PigField]) -> PigValue:
    """The value of a call. `name` is the function's in the dictionary."""
    dictionary = frame.algebra.dictionary
    form = form_of(dictionary, name, "Tokenizer", "Project")
    entries = entry_names(dictionary, name)
    if form in _CONSTRUCTORS and arguments:
        return _CONSTRUCTORS[form](tuple(arguments))
    only = arguments[0].value if len(arguments) == 1 else None
    if isinstance(only, Bag):
        return bags.aggregated(frame, name, only)
    if isinstance(only, SplitText) and entries & {"COUNT", "COUNT_ROWS"} and name != "IsEmpty":
        return pieces.counted(only)
    values = [scalar_of([argument]) for argument in arguments]
    if name in durations.SIGNS and len(values) == 2:
        return durations.shifted(name, values[0].term, values[1].term)
    takes_pattern = form in pieces.BY_PATTERN or entries & {"REGEXP_REPLACE", "REGEXP_EXTRACT"}
    if takes_pattern and len(values) > 1:
        values[1] = as_pattern(frame, name, values[1])
    if form in pieces.SPLITTERS:
        return pieces.split(name, form, [value.term for value in values])
    if "||" in entries and len(values) > 2:
        concatenated = values[0]
        for value in values[1:]:
            concatenated = _scalar_call(frame, name, [concatenated, value])
        return concatenated
    return _scalar_call(frame, name, values)


def as_pattern(frame: RowFrame, name: str, value: Scalar) -> Scalar:
    """A regular expression of Java's as xLM's. `name` is the function that takes it."""
    if not isinstance(value.term, Constant):
        node = frame.algebra.origin.name
        frame.scope.context.note(
            f"The pattern of {name} in {node} is not a constant, so it is read in RE2's syntax, not Java's."
        )
        return value
    if not value.term.text:
        return value
    try:
        return Scalar(text(from_java(value.term.text)))
    except InputError as error:
        raise UnknownConstructError(name, f"Its {name} cannot be translated: {error.message}") from None


def _scalar_call(frame: RowFrame, name: str, values: Sequence[Scalar]) -> Scalar:
    """A call on single values. Untyped arguments take the first type that fits."""
    reason = f"The dictionary has no {name} for these arguments."
    has_untyped = any(value.is_untyped for value in values)
    for data_type in _TRIED_TYPES if has_untyped else _TRIED_TYPES[:1]:
        terms = [typed_as(frame, value, data_type).term for value in values]
        term = read_call(frame.algebra.dictionary, ENGINE, name, terms, frame.families_of(terms), _SCALAR_CATEGORIES)
        if term is None:
            continue
        try:
            term = _with_xlm_constants(term, terms)
            # Pig has times, and no dates.
            return Scalar(cast(term, "timestamp") if frame.type_of(term) == "date" else term)
        except InputError as error:
            reason = f"Its {name} cannot be translated: {error.message}"
    raise UnknownConstructError(name, reason)


def _with_xlm_constants(term: Term, arguments: Sequence[Term]) -> Term:
    """The meaning of a call, with its constants as xLM wants them. Its arguments have been through this already."""

    def adapted(part: Term) -> Term | None:
        if part in arguments:
            return part
        return _respelt(part) or _concatenated_constants(part)

    return rewrite(term, adapted)


def _respelt(term: Term) -> Term | None:
    """The call with its last argument respelt, if that is a date's pattern or a replacement in Java's spelling."""
    if not isinstance(term, Call) or not term.arguments:
        return None
    *others, last = term.arguments
    if not isinstance(last, Constant) or not last.text:
        return None
    if term.function == "getDate" and re.fullmatch(r"(?:yyyy|YYYY|MM|dd|[-/. ])+", last.text):
        return call(term.function, *others, text(last.text.upper()))
    if term.function == "REGEXP_REPLACE":
        return call(term.function, *others, text(replacement_from_java(last.text)))
    return None


def _concatenated_constants(term: Term) -> Term | None:
    """A concatenation of constants as one constant, since a pattern is only checked if it is one."""
    parts = members("||", term)
    texts = [part.text for part in parts if isinstance(part, Constant) and part.text is not None]
    if len(parts) > 1 and len(texts) == len(parts):
        return text("".join(texts))
    return None
