"""A typed expression as an engine's SQL. Each call is written by the dictionary's mapping of its function."""

import re
from collections.abc import Callable, Sequence

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import DATATYPE, OPERATORS, Entry, Mapping
from flowkb.kb.errors import InputError
from flowkb.relational.expressions.typed import UNKNOWN, Application, Cast, Column, Literal, RuntimeValue, Typed
from flowkb.relational.expressions.typer import OF_GROUPS, Typer
from flowkb.relational.sql import rounding
from flowkb.relational.sql.decimal_widths import widening_casts
from flowkb.relational.sql.dialects import Dialect
from flowkb.relational.sql.fragments import Filled, Fragment, fill

#: A template that would repeat its arguments past this many characters is refused.
_LONGEST = 1_000_000
#: In the template of an aggregate, each call that has no other inside it is one of a group.
_GROUP_CALL = re.compile(r"\w+\([^()]*\)")
#: It marks where a window's OVER goes, while a template is filled. No expression has this character.
_OVER = "\0"
#: Engines differ on these aggregates in a window, so no flow can have them there.
NOT_IN_WINDOWS = (
    *("MEDIAN", "QUANTILE_CONT", "QUANTILE_DISC", "QUANTILE_LOWER", "QUANTILE_HIGHER", "QUANTILE_WHOLE"),
    *("COUNT_DISTINCT", "LISTAGG", "MIN_BY", "MAX_BY"),
)


class ExpressionPrinter:
    """`column_text` says how a column is written in the query at hand."""

    def __init__(self, dialect: Dialect, dictionary: Dictionary, column_text: Callable[[Column], str]) -> None:
        self.dialect = dialect
        self.typer = Typer(dictionary, in_window=True)
        #: The data type and the text of each variable, by the name under which it is bound when the program runs.
        self.parameters: dict[str, tuple[str, str]] = {}
        #: In a window: the OVER clause that follows each function of a group.
        self.over = ""
        self._dictionary = dictionary
        self._column_text = column_text
        #: By id, since a part may be shared many times. Each is kept with its expression, so that the id stays its own.
        self._printed: dict[int, tuple[Typed, Fragment]] = {}
        #: The functions whose meanings are being printed. One that comes back to itself has no end.
        self._expanding: list[Entry] = []

    def print(self, value: Typed) -> Fragment:
        if id(value) not in self._printed:
            self._printed[id(value)] = value, self._fragment(value)
        return self._printed[id(value)][1]

    def type_name(self, data_type: str) -> str:
        family, bracket, size = data_type.partition("(")
        entry = self._dictionary.entry(family, DATATYPE)
        mappings = self._dictionary.mappings(self.dialect.engine, entry) if entry else ()
        if not mappings:
            raise InputError(f"{self.dialect.engine} has no data type {family}.")
        return mappings[0].name + bracket + size

    def cast(self, operand: Fragment, data_type: str) -> Fragment:
        function = self._dictionary.function("CAST")
        assert function
        return self._call(function, [operand, Fragment(self.type_name(data_type), data_type)], data_type)

    def clause(self, operation: str, *arguments: Fragment) -> str:
        """The template that the engine has for an operation, filled."""
        entry = self._dictionary.operation(operation)
        mappings = self._dictionary.mappings(self.dialect.engine, entry) if entry else ()
        if not mappings or not mappings[0].template:
            raise InputError(f"the dictionary has no template of a {operation} for {self.dialect.engine}.")
        return fill(mappings[0].template, arguments).text

    def _fragment(self, value: Typed) -> Fragment:
        match value:
            case Column():
                return Fragment(self._column_text(value), value.data_type, is_narrow=self.dialect.has_narrow_columns)
            case Literal():
                return self._literal(value)
            case RuntimeValue():
                return self._variable(value)
            case Cast():
                return self._conversion(value)
        assert isinstance(value, Application)
        return self._application(value)

    def _literal(self, value: Literal) -> Fragment:
        text, data_type = value.text, value.data_type
        if text is None:
            null = Fragment("NULL", UNKNOWN)
            return null if data_type == UNKNOWN else self.cast(null, data_type)
        is_signed = text.startswith(("+", "-"))
        if value.is_numeral:
            return Fragment(text, data_type, text, is_compound=is_signed)
        if data_type in ("integer", "boolean"):
            return Fragment(text.upper(), data_type, text, is_compound=is_signed, is_narrow=True)
        if data_type == "double" and text[-1].isdigit():
            with_exponent = text if "e" in text.lower() else f"{text}e0"
            return Fragment(with_exponent, data_type, text, is_compound=is_signed)
        quoted = self.dialect.text(value.plain_text)
        if data_type == "string":
            return Fragment(quoted, data_type, text)
        # It is in the type's plain form by now, so the engine's plain CAST will do.
        return self.cast(Fragment(quoted, UNKNOWN, text), data_type)._replace(constant=text)

    def _variable(self, value: RuntimeValue) -> Fragment:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", value.name).strip("_0123456789") or "value"
        name = f"{stem}_{len(self.parameters) + 1}"
        self.parameters[name] = (value.data_type, value.text)
        return Fragment(self.dialect.parameter + name, value.data_type)

    def _conversion(self, value: Cast) -> Fragment:
        return self.cast(self.print(value.operand), value.data_type)

    def _application(self, value: Application) -> Fragment:
        function = value.function
        if self.over and function.name in NOT_IN_WINDOWS:
            raise InputError(f"engines differ on {function.name} in a Window. Join the rows to a Grouper's.")
        if rounded := rounding.rewritten(value, self.typer):
            return self.print(rounded)
        arguments = [self.print(argument) for argument in value.arguments]
        if function.means and self._mapping(function, arguments) is None:
            return self._by_meaning(value)
        grows = value.data_type == "integer" and function.name in ("+", "-", "*")
        if grows and all(argument.is_narrow for argument in arguments):
            # In all 64 bits, so that the arithmetic does not overflow early.
            arguments[0] = self.cast(arguments[0], "integer")
        if self.dialect.has_narrow_decimals:
            for place, data_type in widening_casts(value).items():
                arguments[place] = self.cast(arguments[place], data_type)
        return self._call(function, arguments, value.data_type)._replace(is_narrow=not grows)

    def _by_meaning(self, value: Application) -> Fragment:
        """A call that the engine lacks, by what it means. The meaning of a function of many arguments is of two."""
        function, arguments = value.function, value.arguments
        if function in self._expanding:
            raise InputError(f"the dictionary has no {function.name} for {self.dialect.engine}.")
        if (function.arguments or "").endswith("...") and len(arguments) != 2:
            first, *others = arguments
            rest = self.typer.call(function.name, *others) if others else self.typer.literal(None, first.data_type)
            # It is printed before the expansion begins, where it would be taken for the meaning's own call.
            self.print(rest)
            arguments = (first, rest)
        self._expanding.append(function)
        try:
            return self.print(self.typer.converted(self.typer.meaning(function, arguments), value.data_type))
        finally:
            self._expanding.pop()

    def _call(self, function: Entry, arguments: list[Fragment], data_type: str) -> Fragment:
        text, is_compound = self._call_text(function, arguments)
        if len(text) > _LONGEST:
            raise InputError("an expression is too large. Split it over several nodes.")
        return Fragment(text, data_type, is_compound=is_compound, function=function.name)

    def _call_text(self, function: Entry, arguments: list[Fragment]) -> Filled:
        mapping = self._mapping(function, arguments)
        if mapping is None:
            raise InputError(f"the dictionary has no {function.name} for {self.dialect.engine}.")
        over = self.over if function.category in OF_GROUPS else ""
        if mapping.template and over:
            filled = fill(_GROUP_CALL.sub(rf"\g<0>{_OVER}", mapping.template), arguments)
            return filled._replace(text=filled.text.replace(_OVER, over))
        if mapping.template:
            return fill(mapping.template, arguments)
        if function.category in OPERATORS and len(arguments) == 2:
            left, right = (_operand_text(function, argument) for argument in arguments)
            return Filled(f"{left} {mapping.name} {right}", is_compound=True)
        listed = ", ".join(argument.text for argument in arguments)
        return Filled(f"{mapping.name}({listed}){over}", is_compound=False)

    def _mapping(self, function: Entry, arguments: Sequence[Fragment]) -> Mapping | None:
        families = [argument.family for argument in arguments]
        return self._dictionary.mapping_for(self.dialect.engine, function, families)


def _operand_text(operator: Entry, operand: Fragment) -> str:
    is_chained = operator.name in ("AND", "OR") and operand.function == operator.name
    return operand.text if is_chained else operand.bracketed
