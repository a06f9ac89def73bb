"""CAST and TRY_CAST. Dialects differ on fractions, on the texts that are true, and on what fails."""

from typing import Any

from sqlglot import exp

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Term, TypeName
from flowkb.relational.expressions.data_types import TIMES
from flowkb.relational.expressions.terms import call, cast, formula, text
from flowkb.translators.functions import read_call
from flowkb.translators.sql.dialects import CUTTING_TEXT
from flowkb.translators.sql.places import fault, refusal, shown
from flowkb.translators.sql.scope_reader import ScopeReader
from flowkb.translators.sql.sums import has_ambiguous_sum


def value(reader: ScopeReader, node: exp.Cast) -> Term:
    """The term for a cast."""
    syntax = reader.syntax
    operand = reader.term(node.this)
    data_type = reader.queries.tables.data_type(node.to)
    source = reader.family(operand)
    target = data_type.partition("(")[0]
    if source == "string" and target == "integer" and syntax.dialect in CUTTING_TEXT:
        operand = _without_fraction(operand)

    def as_mapped(engine: str, function: str) -> Term | None:
        arguments = [operand, TypeName(data_type)]
        return read_call(reader.algebra.dictionary, engine, function, arguments, [source, target])

    if isinstance(node, exp.TryCast) and (source == "string" or syntax.is_direct):
        if tried := as_mapped(syntax.read_as, "TRY_CAST"):
            return tried
        may_fail = (source == "string" or target == "decimal") and not _is_value_of(reader, operand, data_type)
        if may_fail and data_type != reader.type_of(operand):
            raise refusal(node, f"TRY_CAST to {data_type}")
    if source in TIMES and target == "string":
        return _time_as_text(reader, operand) or cast(operand, data_type)
    if source == "string" and target == "boolean":
        return as_mapped(syntax.read_as, "CAST") or cast(operand, data_type)
    if source == "integer" and target == "integer" and has_ambiguous_sum(reader, operand):
        # The cast changes no value, but it tells a later division that the sum is an integer.
        return cast(operand, data_type)
    if source in ("double", "decimal") and data_type == "integer" and not _is_whole(operand):
        if not syntax.own_engines:
            raise fault(node, f"dialects differ on the fraction in {shown(node)}. Put ROUND or FLOOR inside it.")
        return as_mapped(syntax.own_engines[0], "CAST") or cast(operand, data_type)
    return reader.as_type(operand, data_type)


def only_whole(reader: ScopeReader, node: Any) -> Term:
    """The node's value, but null for a text that is not a whole number."""
    operand = reader.term(node)
    if reader.family(operand) != "string":
        return operand
    return formula("IF(MATCHES($1, ' *[+-]?[0-9]+ *'), $1, NULL)", operand)


def with_times_as_text(reader: ScopeReader, term: Term) -> Term:
    """A concatenation with each date and timestamp in it written as the dialect does. Any other term stays as it is."""
    if not isinstance(term, Call) or term.function not in ("||", "CONCAT"):
        return term
    return Call(term.function, tuple(_time_as_text(reader, part) or part for part in term.arguments))


def _time_as_text(reader: ScopeReader, operand: Term) -> Term | None:
    """The text of a date or a timestamp. Dialects differ before the year 1 and after 9999. None for another value."""
    family = reader.family(operand)
    if family not in TIMES:
        return None
    arguments = [operand, TypeName("string")]
    return read_call(reader.algebra.dictionary, reader.syntax.engines[0], "CAST", arguments, [family, "string"])


def _is_value_of(reader: ScopeReader, operand: Term, data_type: str) -> bool:
    """Whether the operand is a constant that is plainly a value of the type, so that a cast of it cannot fail."""
    try:
        return reader.algebra.typed(cast(operand, data_type), *reader.scope.typed_by).constant is not None
    except InputError:
        return False


def _without_fraction(number: Term) -> Term:
    """The text of a number up to its point. A 0 goes before the digits, since `.5` has none."""
    return call("REGEXP_REPLACE", number, text("^ *([+-]?)([0-9]*)[.][0-9]* *$"), text(r"\10\2"))


def _is_whole(term: Term) -> bool:
    return isinstance(term, Call) and term.function in ("ROUND", "FLOOR", "CEIL", "TRUNC") and len(term.arguments) == 1
