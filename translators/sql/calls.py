"""A call of a function, by the dictionary's mappings for the script's dialect."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Name, Term
from flowkb.kb.expressions.printer import to_text
from flowkb.kb.unique_names import free_name
from flowkb.relational.expressions import date_functions
from flowkb.relational.expressions.data_types import argument_kinds
from flowkb.relational.expressions.terms import call, cast
from flowkb.relational.expressions.typed import UNKNOWN
from flowkb.translators.functions import read_call
from flowkb.translators.sql.dialects import COUNTING_WHOLE_UNITS, ROUNDING_OF_DOUBLES, TRANSACT, UNTRANSLATED
from flowkb.translators.sql.places import printed, shown
from flowkb.translators.sql.scope_reader import ScopeReader
from flowkb.translators.sql.syntax import DEFAULT
from flowkb.translators.sql.text_patterns import first_match_replaced

#: For each kind of argument, the least value on whose meaning the dialects agree.
_LEAST_AGREED = {"place": 1, "count": 0}


class UnknownFunctionError(Exception):
    """The dictionary has no function for a call."""


def value(reader: ScopeReader, node: Any, name: str, argument_nodes: Sequence[Any]) -> Term:
    """The term for a call. One that the dictionary lacks becomes an engine-specific node, which adds a column."""
    arguments = [reader.term(argument) for argument in argument_nodes]
    try:
        return function(reader, name, arguments, is_untranslated=UNTRANSLATED in node.meta)
    except UnknownFunctionError:
        reader.require_rows()
    return _foreign_call(reader, node, name)


def function(reader: ScopeReader, name: str, arguments: Sequence[Term], is_untranslated: bool = False) -> Term:
    """What the dictionary says that a call means. Raises UnknownFunctionError if it has no such call.

    A call `is_untranslated` if sqlglot did not know it, so that its name is not DuckDB's.
    """
    dictionary = reader.algebra.dictionary
    syntax = reader.syntax
    families = [reader.family(argument) for argument in arguments]
    entry = dictionary.function(name)
    if term := _by_data_types(syntax.dialect, entry.name if entry else name.upper(), arguments, families):
        return term
    engines = (*syntax.own_engines, "sql") if is_untranslated else syntax.engines
    if term := _mapped_call(dictionary, engines, name, arguments, families):
        return with_agreed_places(reader, term)
    if entry and entry.name == "REGEXP_REPLACE" and not is_untranslated:
        replaced = first_match_replaced(arguments)
        if replaced:
            return replaced
    # Other dialects have their own ideas of a week or an hour between two times, which sqlglot does not carry over.
    if syntax.dialect == DEFAULT:
        with suppress(InputError):
            if term := date_functions.written_out(name, arguments):
                return term
    raise UnknownFunctionError


def _by_data_types(dialect: str, name: str, arguments: Sequence[Term], families: list[str]) -> Term | None:
    """The term for a call that means something special for these data types in this dialect. None for most calls."""
    match name, families:
        case "AVG", ["integer"] if dialect in TRANSACT:
            raise InputError(f"{dialect} truncates the AVG of integers. CAST them to FLOAT.")
        case "SUM" | "AVG", ["boolean"]:
            return call(name, cast(arguments[0], "integer"))
        case "ROUND", ["double", "integer"] if dialect in ROUNDING_OF_DOUBLES:
            return call(ROUNDING_OF_DOUBLES[dialect], *arguments)
        case "DATE_DIFF", _ if dialect in COUNTING_WHOLE_UNITS:
            # Only between two dates are the whole days as many as the midnights, which DuckDB counts.
            counts_midnights = families[1:] == ["date", "date"] and to_text(arguments[0]).lower() == "'day'"
            if not counts_midnights:
                raise UnknownFunctionError
    return None


def _mapped_call(
    dictionary: Dictionary, engines: Sequence[str], name: str, arguments: Sequence[Term], families: Sequence[str]
) -> Term | None:
    """The call by the first mapping that has its name, or else another of the dictionary's names for its function."""
    spellings = [name]
    if entry := dictionary.function(name):
        spellings += [entry.name, *entry.synonyms]
    for spelling in spellings:
        for engine in engines:
            if term := read_call(dictionary, engine, spelling, arguments, families):
                return term
    return None


def with_agreed_places(reader: ScopeReader, term: Term) -> Term:
    """The term, unless it has a place below 1 or a count below 0. Each dialect has its own meaning for those."""
    if not isinstance(term, Call):
        return term
    entry = reader.algebra.dictionary.function(term.function)
    if entry is None:
        return term
    for kind, argument in zip(argument_kinds(entry, len(term.arguments)), term.arguments, strict=True):
        is_integer = isinstance(argument, Constant) and argument.data_type == "integer"
        if kind in _LEAST_AGREED and is_integer and int(to_text(argument)) < _LEAST_AGREED[kind]:
            raise InputError(f"dialects differ on {to_text(argument)} as a {kind} in {entry.name}.")
    return term


def _foreign_call(reader: ScopeReader, node: Any, name: str) -> Term:
    scope = reader.scope
    # sqlglot may have renamed the function, but the user knows it by the script's name.
    if not reader.syntax.is_direct and (as_written := re.match(r"(\w+)\s*\(", shown(node))):
        name = as_written[1]
    column = free_name(name.lower(), scope.taken())
    scope.rows = reader.algebra.foreign(
        "sql",
        name,
        {**scope.rows.columns, column: UNKNOWN},
        scope.rows,
        source=printed(node, reader.syntax.read_as),
        reason=f"The dictionary has no function for {shown(node)}.",
        label=name.lower(),
    )
    scope.known[id(node)] = Name(column)
    return Name(column)
