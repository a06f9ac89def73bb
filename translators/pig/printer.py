"""Typed expressions in PigLatin, from the dictionary's mappings.

Pig differs from SQL in three ways that matter here. Its grammar keeps conditions apart from values. Its `?:` gives null
for a null test, where xLM's IF takes that for false. And a bigdecimal has no fixed number of places.
"""

import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import AGGREGATE, Entry
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Term
from flowkb.relational.expressions.data_types import MOST_DIGITS, TIMES, family_of, scale_of
from flowkb.relational.expressions.terms import call, formula, text
from flowkb.relational.expressions.typed import UNKNOWN, Application, Cast, Column, Literal, Typed, cast_of
from flowkb.relational.expressions.typer import Resolver, Typer
from flowkb.relational.sql.dialects import Dialect
from flowkb.relational.sql.expression_printer import ExpressionPrinter
from flowkb.relational.sql.fragments import Filled, Fragment, fill
from flowkb.translators.java_patterns import replacement_to_java, to_java
from flowkb.translators.patterns import ANY_CHARACTER, like_pattern, pattern_for, replacement_for
from flowkb.translators.pig.corrections import corrected
from flowkb.translators.pig.syntax import ENGINE, quoted

_LOGIC = ("AND", "OR", "NOT")
_COMPARISONS = ("=", "<>", "<", "<=", ">", ">=", "MATCHES")
#: Pig's function for each of these may end the job on a null, or take it for a value.
_NEEDING_VALUES = {
    *("ABS", "ASIN", "ACOS", "ATAN2", "POWER", "ROUND", "ROUND_EVEN", "STARTS_WITH", "REGEXP_EXTRACT"),
    *("ADD_SECONDS", "ADD_DAYS", "ADD_MONTHS", "DAYS_BETWEEN", "getDate"),
}
#: For a unit of time: how much of a date it keeps, and the text that fills in the rest.
_STARTS = {"year": (4, "-01-01"), "month": (7, "-01"), "day": (10, "")}
#: Java writes a smaller decimal with an exponent.
_MOST_PLAIN_PLACES = 6
#: A text, to be passed over, or a constant that a template casts to an int.
_CONSTANT_INT = re.compile(r"'(?:[^'\\]|\\.)*'|\(int\)(\d{1,9})L")
#: The bigdecimal $1 rounded to a multiple of $3, of which $2 is the inverse. ROUND_TO keeps only a double's digits.
_ROUNDED = "(bigdecimal)(biginteger)(($1 * $2) + ($1 < 0BD ? -0.5BD : 0.5BD)) * $3"
#: No text in Java is longer, and no regular expression may count further.
LARGEST_INT = 2**31 - 1


class PigTyper(Typer):
    """It first puts each call that Pig lacks in terms of others, where constant arguments allow that."""

    def typed(self, term: Term, resolve: Resolver) -> Typed:
        return super().typed(_in_pigs_terms(term) if isinstance(term, Call) else term, resolve)


class PigPrinter(ExpressionPrinter):
    """Each integer is a long. `field_text` says how a column is written."""

    def __init__(self, dictionary: Dictionary, field_text: Callable[[Column], str]) -> None:
        super().__init__(Dialect(ENGINE, str, quoted, "$"), dictionary, field_text)
        self.typer = PigTyper(dictionary)
        #: The bag that an aggregate with no argument is of.
        self.bag = ""
        #: Whether a time has been written, so that the script must set its zone.
        self.has_times = False
        #: Whether a double has been made text, since this was last cleared.
        self.prints_double = False
        #: Whether a text that is cast to a decimal may have more places than that. A file's cell may not.
        self.rounds_text = True
        #: For the text of each condition, that of one which is false where it is null.
        self._never_null: dict[str, str] = {}

    def print(self, value: Typed) -> Fragment:
        if value.family in TIMES:
            self.has_times = True
        return super().print(value)

    def operand(self, value: Fragment) -> Fragment:
        """The value, for where a condition cannot stand."""
        if value.text not in self._never_null:
            return value
        return value._replace(text=f"({value.text} ? true : false)", is_compound=False, function="")

    def constant(self, value: str | None, data_type: str) -> Fragment:
        return self.print(self.typer.literal(value, data_type))

    def pattern(self, value: Fragment) -> Fragment:
        """A regular expression, as Java has it."""
        return self.constant(to_java(value.constant), "string") if value.constant else value

    def type_name(self, data_type: str) -> str:
        family = family_of(data_type)
        if family in TIMES:
            self.has_times = True
            return super().type_name("timestamp")
        return super().type_name(family)

    def cast(self, operand: Fragment, data_type: str) -> Fragment:
        if operand.text == "null":
            return self.constant(None, data_type)
        if operand.family == UNKNOWN and operand.constant is not None:
            operand = operand._replace(data_type="string")
        if (operand.family, data_type) == ("double", "string"):
            self.prints_double = True
        return super().cast(operand, data_type)

    def _literal(self, value: Literal) -> Fragment:
        written, data_type = value.text, value.data_type
        if written is None:
            return Fragment("null" if data_type == UNKNOWN else f"({self.type_name(data_type)})null", data_type)
        if data_type == "binary":
            raise InputError("Pig has no way to write constant bytes.")
        if data_type in TIMES:
            if datetime.fromisoformat(written).microsecond % 1000:
                raise InputError(f"Pig's times have only milliseconds, so they cannot hold {written!r}.")
            return Fragment(f"ToDate({quoted(value.plain_text.replace(' ', 'T'))})", data_type, written)
        numeral = _numeral(written, value.family)
        if numeral is None:
            return super()._literal(value)
        return Fragment(numeral, data_type, written, is_compound=written.startswith("-"))

    def _conversion(self, value: Cast) -> Fragment:
        """A bigdecimal has any number of places, so a cast to fewer is a rounding."""
        operand, data_type = value.operand, value.data_type
        if value.family == "decimal":
            return self._as_places(self.print(operand), data_type)
        if data_type == "string" and operand.family == "decimal" and not isinstance(value, _PlainCast):
            return self.print(self._with_its_places(operand))
        return self.cast(self.print(operand), data_type)

    def _as_places(self, value: Fragment, data_type: str) -> Fragment:
        """The value as a bigdecimal with no more places than the data type has."""
        places = scale_of(data_type)
        if value.family == "double":
            # Like a flow's cast, this rounds the digits that the double is printed with.
            return self.cast(value._replace(text=f"ROUND_TO({value.text}, {places}, 4)", is_compound=False), data_type)
        if value.family == "decimal":
            is_finer = scale_of(value.data_type) > places
            return self._rounded(value, places, data_type) if is_finer else value._replace(data_type=data_type)
        number = self.cast(value, data_type)
        return self._rounded(number, places, data_type) if value.family == "string" and self.rounds_text else number

    def _rounded(self, number: Fragment, places: int, data_type: str) -> Fragment:
        """A bigdecimal or a long, rounded with all its digits."""
        if number.family == "integer" and places >= 0:
            return number
        inverse = self.constant(format(Decimal(10) ** places, "f"), "decimal")
        unit = self.constant(format(Decimal(10) ** -places, "f"), "decimal")
        written = fill(_ROUNDED, [self._as_decimal(number), inverse, unit]).text
        if data_type == "integer":
            written = f"(long)({written})"
        return Fragment(written, data_type, is_compound=True)

    def _with_its_places(self, number: Typed) -> Typed:
        """A decimal as text. A bigdecimal may have fewer zeros at its end than its type has, or more."""
        places, typer = scale_of(number.data_type), self.typer
        if places > _MOST_PLAIN_PLACES:
            raise InputError(f"it casts a {number.data_type} to text, and Pig writes a small one with an exponent.")
        padded = typer.call("+", number, typer.literal(f"{0:.{places}f}", "decimal"))
        as_text = _PlainCast(**vars(cast_of(padded, "string")))
        surplus, kept = (f"([.][0-9]{{{places}}})0+$", r"\1") if places else ("[.]0+$", "")
        return typer.call("REGEXP_REPLACE", as_text, typer.literal(surplus, "string"), typer.literal(kept, "string"))

    def _application(self, value: Application) -> Fragment:
        if value.function.name == "ROUND" and value.family in ("integer", "decimal"):
            number, *places = value.arguments
            written = places[0].constant if places else "0"
            if written is not None and abs(int(written)) <= MOST_DIGITS:
                return self._rounded(self.print(number), int(written), value.data_type)
        return super()._application(corrected(value, self.typer))

    def _widened(self, operand: Fragment, data_type: str) -> Fragment:
        return operand

    def _call(self, function: Entry, arguments: list[Fragment], data_type: str) -> Fragment:
        """The call, behind a test that gives null for the arguments on which Pig would fail."""
        value = super()._call(function, arguments, data_type)
        tests = _failing_cases(function.name, arguments)
        if not tests or value.text == arguments[0].text:
            return value
        null = self.constant(None, data_type).text
        return value._replace(text=f"({' OR '.join(tests)} ? {null} : {value.bracketed})", is_compound=False)

    def _call_text(self, function: Entry, arguments: list[Fragment]) -> Filled:
        arguments = self._pig_arguments(function, arguments)
        if function.name == "SUBSTRING" and all(argument.constant for argument in arguments[1:]):
            return _substring(*arguments)
        filled = super()._call_text(function, arguments)
        written = _CONSTANT_INT.sub(lambda found: found[1] or found[0], filled.text)
        self._note_condition(function.name, written, arguments)
        return filled._replace(text=written)

    def _pig_arguments(self, function: Entry, given: list[Fragment]) -> list[Fragment]:
        if function.category == AGGREGATE and not given:
            return [Fragment(self.bag, UNKNOWN)]
        if function.name in _LOGIC:
            return given
        arguments = [self.operand(argument) for argument in given]
        if function.name == "IF":
            arguments[0] = given[0]._replace(text=self._false_for_null(given[0]), is_compound=False)
        if any(argument.family == "decimal" for argument in arguments) and function.name not in ("ROUND", "CAST"):
            arguments = [self._as_decimal(argument) for argument in arguments]
        if function.name == "MATCHES" and _may_be_misread(arguments[1].constant):
            arguments[1] = self.constant(f"(?:{arguments[1].constant})", "string")
        if function.name in ("MATCHES", "REGEXP_REPLACE", "REGEXP_EXTRACT"):
            arguments[1] = self.pattern(arguments[1])
        if function.name == "REGEXP_REPLACE":
            arguments[2] = self._replacement(arguments[2])
        if function.name == "getDate":
            arguments[1] = self.constant((arguments[1].constant or "").lower().replace("m", "M"), "string")
        return arguments

    def _as_decimal(self, value: Fragment) -> Fragment:
        """Pig does no arithmetic between a long and a bigdecimal."""
        if value.family != "integer":
            return value
        return self.constant(value.constant, "decimal") if value.constant else self.cast(value, "decimal(38,0)")

    def _replacement(self, value: Fragment) -> Fragment:
        if value.constant is None:
            raise InputError("the replacement of REGEXP_REPLACE must be a constant, since Pig spells it differently.")
        return self.constant(replacement_to_java(value.constant), "string")

    def _note_condition(self, function: str, written: str, arguments: list[Fragment]) -> None:
        """If the call is a condition, note how to write it so that it is never null."""
        if function in _COMPARISONS:
            known = [f"{argument.bracketed} IS NOT NULL" for argument in arguments if argument.constant is None]
            self._never_null[written] = " AND ".join((*known, written))
        elif function == "IS NULL" or (function in _LOGIC and all(map(self._is_never_null, arguments))):
            self._never_null[written] = written
        elif function in ("AND", "OR"):
            guarded = [f"({self._false_for_null(argument)})" for argument in arguments]
            self._never_null[written] = f" {function} ".join(guarded)
        elif function in ("NOT", "IN"):
            self._never_null[written] = f"({written} ? true : false) IS NOT NULL AND ({written})"

    def _is_never_null(self, condition: Fragment) -> bool:
        return self._false_for_null(condition) == condition.text

    def _false_for_null(self, condition: Fragment) -> str:
        value = condition.bracketed
        return self._never_null.get(condition.text) or f"{value} IS NOT NULL AND {value} == true"


class _PlainCast(Cast):
    """A cast that Pig's own does rightly, since its operand has been prepared for that."""


def _failing_cases(function: str, arguments: list[Fragment]) -> list[str]:
    """Pig's conditions for the arguments with which the function is null in a flow, and would end a job in Pig."""
    if function == "%":
        divisor = arguments[1]
        is_safe = divisor.constant is not None and float(divisor.constant) != 0
        return [] if is_safe else [f"{divisor.bracketed} == 0L"]
    if function == "CAST":
        # Only a cast to or from a time calls a function.
        has_time = any(argument.family in TIMES for argument in arguments)
        at_risk = arguments[:1] if has_time else []
    elif function == "SUBSTRING":
        # The places become a pattern, which must not be null.
        at_risk = arguments[1:]
    else:
        at_risk = arguments if function in _NEEDING_VALUES else []
    return [f"{argument.bracketed} IS NULL" for argument in at_risk if argument.constant is None]


def _numeral(written: str, family: str) -> str | None:
    """A constant as Pig writes one with no quotes, if it can."""
    if family == "integer":
        return f"{int(written)}L"
    if family == "decimal":
        return f"{written.removeprefix('+')}BD"
    if family == "double" and written[-1].isdigit():
        return repr(float(written))
    return written.lower() if family == "boolean" else None


def _substring(whole: Fragment, start: Fragment, length: Fragment | None = None) -> Filled:
    """SUBSTRING between constant places: the dictionary's template, with its pattern as one constant."""
    skipped = min(int(start.constant or 1) - 1, LARGEST_INT)
    taken = int(length.constant or 0) if length else LARGEST_INT
    before = f".{{0,{skipped}}}" if skipped else ""
    piece = f".{{0,{taken}}}" if taken < LARGEST_INT else ".*"
    return Filled(f"REGEX_EXTRACT({whole.text}, '(?s){before}({piece})', 1)", is_compound=False)


def _may_be_misread(pattern: str | None) -> bool:
    """Whether MATCHES may give a constant pattern to a library other than Java's, in which it means something else.

    There a double quote starts plain text, and `\\t` is a letter. A pattern with `(?` or `\\s` goes to Java.
    """
    if not pattern or pattern.startswith("(?") or ANY_CHARACTER in pattern:
        return False
    return any(character in pattern for character in '"\\.|(')


def _constant_text(term: Term) -> str | None:
    if isinstance(term, Call) and term.function == "LOWER" and (inner := _constant_text(term.arguments[0])):
        return inner.lower()
    return term.text if isinstance(term, Constant) else None


def _in_pigs_terms(term: Call) -> Term:
    """The call by other functions, if Pig has it only where some of its arguments are constants."""
    constants = [_constant_text(argument) for argument in term.arguments]
    first = term.arguments[0] if term.arguments else term
    match term.function, constants:
        case "LIKE", [_, str(pattern)]:
            return call("MATCHES", first, text(like_pattern(pattern)))
        case "REPLACE", [_, str(old), str(new)] if old:
            return call("REGEXP_REPLACE", first, text(pattern_for(old)), text(replacement_for(new)))
        case "SPLIT_PART", [_, str(mark), str(place)] if len(mark) == 1 and place.isdecimal() and int(place):
            other = f"[^{pattern_for(mark)}]*"
            before = f"(?:{other}{pattern_for(mark)}){{{int(place) - 1}}}"
            return call("REGEXP_EXTRACT", first, text(f"^{before}({other})"), 1)
        case "DATE_TRUNC", [str(unit), _] if unit.lower() in _STARTS:
            length, rest = _STARTS[unit.lower()]
            day = "CAST(CAST(CAST($1 AS timestamp) AS date) AS string)"
            return formula(f"CAST(LEFT({day}, $2) || $3 AS timestamp)", term.arguments[1], length, text(rest))
        case "LPAD" | "RPAD", [_, str(width), str(filling)] if filling and width.isdecimal() and int(width) < 200:
            missing = "SUBSTRING($3, 1, $2 - LENGTH($1))"
            joined = f"{missing} || $1" if term.function == "LPAD" else f"$1 || {missing}"
            meaning = f"IF(LENGTH($1) < $2, {joined}, LEFT($1, $2))"
            return formula(meaning, first, int(width), text(filling * int(width)))
    return term
