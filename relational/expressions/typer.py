"""Giving an expression its data types, by the dictionary's description of each function.

The rules are the same for every engine and language, and nothing here writes SQL. With `n` an integer,
`n + 0.5 > '2'` becomes `n + 0.5 > 2`, a boolean: the sum is a decimal(38,1), and the quoted text a number beside it.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal

from flowkb.kb.catalogue.values import is_plain_text, misfit
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import AGGREGATE, ANALYTIC, Entry
from flowkb.kb.errors import InputError, did_you_mean, near_spellings, with_article
from flowkb.kb.expressions import meanings
from flowkb.kb.expressions.model import Constant, Name, Parameter, Term, TypeName, walk
from flowkb.relational.expressions.constant_arguments import fraction_text, ordinal_text, zone_name
from flowkb.relational.expressions.data_types import (
    MOST_DIGITS,
    NUMBERS,
    TIMES,
    UNIFIED,
    argument_kinds,
    common_type,
    family_of,
    result_type,
    scale_of,
    widens,
)
from flowkb.relational.expressions.typed import UNKNOWN, Application, Literal, RuntimeValue, Typed, cast_of, column

#: It gives the typed form of a column's name, or of a parameter.
Resolver = Callable[[Name | Parameter], Typed]

#: The categories of the functions that take a group of rows.
OF_GROUPS = (AGGREGATE, ANALYTIC)
#: The data type of an argument of each of these kinds.
_TYPE_OF_KIND = {"text": "string", "pattern": "string", "regex": "string", "count": "integer", "place": "integer"}
#: The least value for each of these kinds. Engines each read a smaller one in their own way.
_LEAST_OF_KIND = {"count": 0, "place": 1}
#: The families between which a value can be cast. Any can be cast to and from text.
_CASTABLE = (NUMBERS, TIMES, ("integer", "boolean"))
#: What Java's regular expressions and DuckDB's do not both have: a look-around, a back reference, a POSIX class.
_UNSHARED_REGEX = re.compile(r"\(\?<?[=!>]|\\[1-9]|\[:\w+:\]|[*+?}]\+")
_DATE_PATTERN = re.compile(r"(?:YYYY|MM|DD|[-/. ])+")
_NUMERAL = re.compile(r"[+-]?\d{1,19}(\.\d{1,19})?", re.ASCII)


class Typer:
    """Each method raises InputError for what does not fit. Only `in_window` are functions such as RANK allowed."""

    def __init__(self, dictionary: Dictionary, *, in_window: bool = False) -> None:
        self.dictionary = dictionary
        self._in_window = in_window

    def typed(self, term: Term, resolve: Resolver) -> Typed:
        if isinstance(term, Name | Parameter):
            return resolve(term)
        if isinstance(term, Constant):
            return self.literal(term.text, term.data_type)
        if isinstance(term, TypeName):
            # It stands only as the second argument of CAST, which looks at nothing but its type.
            return Literal(text=None, data_type=self.data_type(term.name))
        return self.call(term.function, *(self.typed(argument, resolve) for argument in term.arguments))

    def data_type(self, name: str) -> str:
        """The dictionary's spelling of a data type. An empty name is the unknown type."""
        found = self.dictionary.data_type(name or UNKNOWN)
        if found is None:
            raise InputError(f"the dictionary has no data type {name!r}.")
        size = re.fullmatch(r"decimal\((\d+),(\d+)\)", found)
        if size and not (0 < int(size[1]) <= MOST_DIGITS and int(size[2]) <= int(size[1])):
            raise InputError(
                f"{found} is not a valid decimal, which has 1 to 38 digits, of which some are after the point."
            )
        return "decimal(38,9)" if found == "decimal" else found

    def literal(self, text: str | None, data_type: str) -> Literal:
        """The text as a value of the type. A `decimal` with no size has the places that the text shows."""
        if text is None:
            return Literal(text=None, data_type=data_type, size=len("NULL"))
        if not is_plain_text(text):
            raise InputError(f"{text!r} has a NUL, or a byte that is not UTF-8, which SQL cannot hold.")
        if data_type == "decimal" or (data_type == "integer" and _is_too_large_for_an_integer(text)):
            digits = format(Decimal(text), "f")
            places = len(digits.partition(".")[2])
            return Literal(text=digits, data_type=f"decimal(38,{places})", is_numeral=True, size=len(digits))
        expected = misfit(text, data_type)
        if expected:
            raise InputError(f"{text!r} is not {expected}.")
        return Literal(text=text, data_type=data_type, size=len(text) + 2)

    def setting(self, name: str, text: str, data_type: str) -> Typed:
        """The value of an option or a parameter: a literal, or if it has `${NAME}` in it, a variable."""
        if "${" not in text:
            return self.literal(text, data_type)
        return cast_of(RuntimeValue(name=name, text=text, data_type="string", size=len(name)), data_type)

    def call(self, name: str, *given: Typed) -> Typed:
        """The function applied to these, each converted to the type that it takes."""
        function = self._function(name)
        if function.name == "CAST":
            return self.converted(given[0], given[1].data_type)
        has_aggregate = any(value.has_aggregate for value in given)
        if function.category in OF_GROUPS and has_aggregate:
            raise InputError(f"{function.name} cannot take another aggregate.")
        if function.category == ANALYTIC and not self._in_window:
            raise InputError(f"only a Window can compute {function.name}.")
        arguments, common = self._arguments(function, given)
        return Application(
            function=function,
            arguments=tuple(arguments),
            data_type=result_type(function, arguments, common),
            has_aggregate=has_aggregate or function.category in OF_GROUPS,
            size=len(function.name) + sum(argument.size + 1 for argument in arguments),
        )

    def converted(self, value: Typed, data_type: str) -> Typed:
        """The value as the type, by the rules of CAST. A constant is converted here and now, where it can be."""
        if data_type in (value.data_type, UNKNOWN):
            return value
        if value.constant is not None and _is_read_as(value, data_type):
            text = value.constant.strip()
            return self.literal(_padded_time(text) if data_type in TIMES else text, data_type)
        families = {value.family, family_of(data_type)}
        if families.isdisjoint((UNKNOWN, "string")) and not any(map(families.issubset, _CASTABLE)):
            raise InputError(f"{with_article(value.data_type)} cannot be made {with_article(data_type)}.")
        return cast_of(value, data_type)

    def meaning(self, function: Entry, arguments: Sequence[Typed]) -> Typed:
        """A call in terms of other functions, as its xlm:means says. That is for an engine that lacks this one."""
        return self.formula(function.means, *arguments)

    def formula(self, means: str, *arguments: Typed) -> Typed:
        """An expression of xLM, with $1 for the first argument."""
        if meanings.blanks_in(means) > len(arguments):
            raise InputError(f"the dictionary's {means!r} does not fit {len(arguments)} arguments.")

        def argument(blank: Name | Parameter) -> Typed:
            if isinstance(blank, Name):
                raise InputError(f"the dictionary's {means!r} names {blank.name}. Write $1 for an argument.")
            return arguments[meanings.place_of(blank)]

        return self.typed(meanings.with_blanks(means), argument)

    def _function(self, name: str) -> Entry:
        function = self.dictionary.function(name)
        if function is None:
            near = near_spellings(name, self.dictionary.names("function", AGGREGATE))
            hint = did_you_mean(near)
            if self.dictionary.native(name, "duckdb"):
                hint = f" `kb dictionary {name} --engine duckdb` says what to write for it."
            raise InputError(f"the dictionary has no function {name}.{hint}")
        return function

    def _arguments(self, function: Entry, given: Sequence[Typed]) -> tuple[list[Typed], str]:
        """The arguments as the function takes them, and the common type of those that are unified."""
        kinds = argument_kinds(function, len(given))
        values = list(given)
        unified = [place for place, kind in enumerate(kinds) if kind in UNIFIED]
        numbers = {values[place].family for place in unified}.intersection(NUMBERS)
        allowed = None
        for place in unified:
            allowed = allowed or UNIFIED[kinds[place]]
            if numbers:
                values[place] = self._beside_numbers(values[place], numbers)
        common = common_type(function.name, [values[place] for place in unified], allowed)
        arguments = [self._argument(function, value, kind, common) for value, kind in zip(values, kinds, strict=True)]
        return arguments, common

    def _argument(self, function: Entry, value: Typed, kind: str, common: str) -> Typed:
        if kind in UNIFIED:
            return value if _keeps_its_type(function, value, kind, common) else self.converted(value, common)
        if kind in ("fraction", "zone", "ordinal"):
            return self._constant_argument(function, value, kind)
        _check_argument(function, value, kind)
        argument = self.converted(value, _TYPE_OF_KIND.get(kind, kind))
        if kind in _LEAST_OF_KIND:
            return self._at_least(argument, _LEAST_OF_KIND[kind])
        return argument

    def _constant_argument(self, function: Entry, value: Typed, kind: str) -> Typed:
        is_unset_parameter = isinstance(value, RuntimeValue) and not value.text
        if is_unset_parameter:
            # It is checked when the flow is run, by which time it has a value.
            return value
        if kind == "zone":
            return self.literal(zone_name(function, value), "string")
        if kind == "ordinal":
            return self.literal(ordinal_text(function, value), "integer")
        # As a decimal it is exact, so that 0.07 of 100 values are 7.
        return self.literal(fraction_text(function, value), "decimal")

    def _beside_numbers(self, value: Typed, families: set[str]) -> Typed:
        """A parameter's text beside a number is the number that it would be if it were written there."""
        text = value.constant or ""
        is_number = value.family == "string" and _NUMERAL.fullmatch(text)
        if is_number and ("decimal" in families or "." in text):
            return self.literal(text, "decimal")
        return value

    def _at_least(self, value: Typed, least: int) -> Typed:
        bound = self.literal(str(least), "integer")
        if value.constant is not None:
            return bound if int(value.constant) < least else value
        return self.call("IF", self.call("<", value, bound), bound, value)


def check_condition(value: Typed) -> None:
    """Raise InputError unless the value can say whether one row is kept."""
    if value.has_aggregate:
        raise InputError(f"{value} is not a condition on a row: it is an aggregate.")
    if value.family not in ("boolean", UNKNOWN):
        raise InputError(f"{value} is not a condition on a row: it is {with_article(value.data_type)}.")


def data_type_of(dictionary: Dictionary, engine: str | None, term: Term, columns: Mapping[str, str]) -> str:
    """The data type of a term over these columns. It is an InputError if the engine lacks a function of it."""
    typer = Typer(dictionary)

    def resolve(leaf: Name | Parameter) -> Typed:
        if isinstance(leaf, Parameter):
            return RuntimeValue(name=leaf.name, data_type=UNKNOWN)
        return column(leaf.name, typer.data_type(columns[leaf.name]))

    value = typer.typed(term, resolve)
    if engine:
        _check_engine_has(dictionary, engine, value)
    # A parameter's value may have more decimal places than what it stands beside.
    if value.data_type != "boolean" and any(isinstance(part, Parameter) for part in walk(term)):
        return UNKNOWN
    return value.data_type


def _check_engine_has(dictionary: Dictionary, engine: str, value: Typed) -> None:
    if isinstance(value, Application):
        families = [argument.family for argument in value.arguments]
        if not value.function.means and dictionary.mapping_for(engine, value.function, families) is None:
            raise InputError(f"the dictionary has no {value.function.name} for {engine}.")
    for part in value.parts:
        _check_engine_has(dictionary, engine, part)


def _keeps_its_type(function: Entry, value: Typed, kind: str, common: str) -> bool:
    """Whether a unified argument needs no cast. An exact number's own places decide those of a sum or a product."""
    if value.family not in ("integer", "decimal") or family_of(common) != "decimal":
        return False
    # Engines cast the default of LAG or LEAD to the type of its value, which may have fewer places.
    if function.category == ANALYTIC:
        return False
    # Where IF or COALESCE chooses between a decimal of 38 digits and one with more places, engines drop those places.
    is_a_choice = kind == "same" and function.result == "same"
    is_numeral = isinstance(value, Literal) and value.is_numeral
    if is_a_choice and value.family == "decimal" and not is_numeral:
        return scale_of(value.data_type) == scale_of(common)
    return True


def _check_argument(function: Entry, value: Typed, kind: str) -> None:
    text = value.constant or ""
    if kind == "regex" and (unshared := _UNSHARED_REGEX.search(re.sub(r"\\\D", "_", text))):
        raise InputError(
            f"engines differ on {unshared[0]} in a regular expression, so {function.name} does not take it."
        )
    wanted = _TYPE_OF_KIND.get(kind, kind)
    given = f"{value.in_message}, {with_article(value.data_type)}"
    if kind == "pattern" and not (widens(value, wanted) and _DATE_PATTERN.fullmatch(text)):
        raise InputError(f"{function.name} takes a pattern of YYYY, MM and DD, and is given {given}.")
    if kind not in ("text", UNKNOWN) and not widens(value, wanted):
        raise InputError(f"{function.name} takes {with_article(wanted)}, and is given {given}.")


def _is_read_as(constant: Typed, data_type: str) -> bool:
    """Whether the constant's text is simply read as the other type. A number with too many places must be rounded."""
    text = constant.constant or ""
    if family_of(data_type) == "decimal" and misfit(text, data_type) and not misfit(text, "double"):
        return False
    return constant.family == "string" or (constant.family in NUMBERS and data_type == "double")


def _padded_time(text: str) -> str:
    """The text with two digits in each part, as SQL reads it: `2024-3-1 9:30` gives `2024-03-01 09:30`."""
    if not re.match(r"\d{4}-\d\d?-\d", text):
        return text
    return re.sub(r"(?<![\d.])\d(?!\d)", r"0\g<0>", text)


def _is_too_large_for_an_integer(text: str) -> bool:
    return len(text) > 18 and not misfit(text, "integer") and abs(Decimal(text)) >= 2**63
