"""Parsing an expression in SQL's syntax.

sqlglot does the parsing, and `TermReader` turns its tree into terms. A function keeps the name that it was written
with: the dictionary says later what that means.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parser import Parser

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import (
    LONGEST_EXPRESSION,
    Call,
    Constant,
    Name,
    Parameter,
    Term,
    TypeName,
    balanced,
)
from flowkb.kb.expressions.printer import can_be_written

#: How deep calls and operators may nest. Each WHEN is a level. sqlglot runs out of stack at some forty brackets.
DEEPEST_EXPRESSION = 400

_TOO_DEEP = f"it is nested too deeply: over {DEEPEST_EXPRESSION} operators or WHENs, or about 40 brackets. Split it."
_BINARY_OPERATORS: dict[type, str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.And: "AND",
    exp.Or: "OR",
    exp.Like: "LIKE",
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.IntDiv: "DIV",
    exp.Mod: "%",
    exp.DPipe: "||",
}


class _IntervalUnit(NamedTuple):
    #: The function that adds such an interval to a moment.
    function: str
    #: How many of that function's units make one of these.
    size: int


_INTERVAL_UNITS = {
    "YEAR": _IntervalUnit("ADD_MONTHS", 12),
    "QUARTER": _IntervalUnit("ADD_MONTHS", 3),
    "MONTH": _IntervalUnit("ADD_MONTHS", 1),
    "WEEK": _IntervalUnit("ADD_DAYS", 7),
    "DAY": _IntervalUnit("ADD_DAYS", 1),
    "HOUR": _IntervalUnit("ADD_SECONDS", 3600),
    "MINUTE": _IntervalUnit("ADD_SECONDS", 60),
    "SECOND": _IntervalUnit("ADD_SECONDS", 1),
}
#: An amount and its unit in the singular, as in `3 DAYS`.
_INTERVAL_PART = re.compile(r"([+-]?[0-9]+) +([A-Z]+?)S?\b")
_NULL = Constant(None, "any")
_ONE = Constant("1", "integer")
_DIALECT = Dialect()


class ExpressionParser(Parser):
    """sqlglot's parser without its functions, except those with a syntax of their own, so that none is renamed."""

    NO_PAREN_IF_COMMANDS = False
    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: Parser.FUNCTION_PARSERS[name] for name in ("CAST", "EXTRACT", "SUBSTRING")
    }


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Term:
    """The text as a term. The message of an InputError calls the expression "it", for the caller to introduce."""
    if len(text) > LONGEST_EXPRESSION:
        raise InputError(f"it is over {LONGEST_EXPRESSION:,} characters long.")
    with syntax_errors():
        trees = ExpressionParser(dialect=_DIALECT).parse_into(exp.Condition, _DIALECT.tokenize(text), text)
        if len(trees) != 1 or trees[0] is None:
            raise InputError("it must be a single expression.")
        term = TermReader().term(trees[0])
    refuse_unprintable(term)
    return term


@contextmanager
def syntax_errors() -> Iterator[None]:
    """Turn whatever sqlglot raises for a malformed text into an InputError."""
    try:
        yield
    except ParseError as error:
        raise _syntax_error(error) from None
    except SqlglotError:
        raise InputError("a quote or a comment in it is not closed.") from None
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        # sqlglot lets these through on some malformed text.
        raise InputError("it is not well formed.") from None


def _syntax_error(error: ParseError) -> InputError:
    if isinstance(error.__cause__, RecursionError):
        return InputError(_TOO_DEEP)
    if error.errors and error.errors[0]["highlight"]:
        return InputError(f"it is not well formed at {error.errors[0]['highlight']!r}.")
    return InputError("it is not well formed.")


def refuse_unprintable(whole: Term) -> None:
    """Raise InputError if the term is too deep or too large, or could not be printed and read back."""
    pending = [(whole, 1)]
    terms_seen = 0
    while pending:
        term, depth = pending.pop()
        terms_seen += 1
        if depth > DEEPEST_EXPRESSION:
            raise InputError(_TOO_DEEP)
        if terms_seen > LONGEST_EXPRESSION:
            raise InputError(f"written out, it has over {LONGEST_EXPRESSION:,} terms.")
        if isinstance(term, Call):
            if not can_be_written(term):
                given = len(term.arguments)
                raise InputError(f"there is no function {term.function!r} with this number of arguments: {given}.")
            for argument in term.arguments:
                pending.append((argument, depth + 1))
        elif term == Name("") or (isinstance(term, Parameter) and not re.fullmatch(r"\w+", term.name)):
            raise InputError("an attribute in it has no name, or a parameter has no name that is one word.")


class TermReader:
    """Turns sqlglot's tree of an expression into a term. The readers of SQL queries and of questions extend it."""

    def term(self, node: Any) -> Term:
        """The term for one of sqlglot's nodes."""
        kind = type(node)
        if isinstance(node, exp.Add | exp.Sub) and isinstance(node.expression, exp.Interval):
            sign = 1 if isinstance(node, exp.Add) else -1
            return self.shifted(self.term(node.this), node.expression, sign)
        if isinstance(node, exp.And | exp.Or):
            operands = [self.term(operand) for operand in node.flatten(unnest=False)]
            return balanced(_BINARY_OPERATORS[kind], operands)

        term: Term
        if kind in _BINARY_OPERATORS:
            term = self.call(_BINARY_OPERATORS[kind], node.this, node.expression)
        elif kind in _READERS and not node.args.get("symmetric"):
            term = _READERS[kind](self, node)
        else:
            raise self.unsupported(node)
        if node.args.get("negate"):
            return Call("NOT", (term,))
        return term

    def unsupported(self, node: Any) -> InputError:
        """The error for a node that has no term."""
        return InputError(f"xLM's expressions do not support {node.sql()}.")

    def call(self, function: str, *arguments: Any) -> Call:
        """A call with these of sqlglot's nodes as its arguments. One that is None is left out."""
        return Call(function, tuple(self.term(argument) for argument in arguments if argument is not None))

    def shifted(self, moment: Term, interval: exp.Interval, sign: int, times: Term | None = None) -> Term:
        """The moment moved by the interval, or by so many `times` it: `t + INTERVAL '2' WEEK` is `ADD_DAYS(t, 14)`."""
        parts = _interval_parts(interval)
        if not parts:
            raise self.unsupported(interval)
        for amount, unit in parts:
            count: Term = Constant(str(sign * unit.size * amount), "integer")
            if times is not None:
                count = times if count == _ONE else Call("*", (times, count))
            moment = Call(unit.function, (moment, count))
        return moment


def _column(reader: TermReader, node: exp.Column) -> Term:
    if node.args.get("db") or not isinstance(node.this, exp.Identifier):
        raise reader.unsupported(node)
    return Name(node.name, node.table)


def _negative(reader: TermReader, node: exp.Neg) -> Term:
    operand = reader.term(node.this)
    if isinstance(operand, Constant) and operand.data_type in ("integer", "decimal", "double") and operand.text:
        if operand.text.startswith("-"):
            return Constant(operand.text[1:], operand.data_type)
        return Constant(f"-{operand.text}", operand.data_type)
    return Call("NEGATE", (operand,))


def _function(reader: TermReader, node: exp.Anonymous) -> Term:
    arguments = node.expressions
    if node.name.upper() == "COUNT" and len(arguments) == 1:
        if isinstance(arguments[0], exp.Star):
            return Call("COUNT_ROWS")
        if isinstance(arguments[0], exp.Distinct):
            return reader.call("COUNT_DISTINCT", *arguments[0].expressions)
    return reader.call(node.name, *arguments)


def _is(reader: TermReader, node: exp.Is) -> Term:
    if isinstance(node.expression, exp.Null):
        return reader.call("IS NULL", node.this)
    return reader.call("IS NOT DISTINCT FROM", node.this, node.expression)


def _is_distinct(reader: TermReader, node: exp.NullSafeNEQ) -> Term:
    return Call("NOT", (reader.call("IS NOT DISTINCT FROM", node.this, node.expression),))


def _ilike(reader: TermReader, node: exp.ILike) -> Term:
    return Call("LIKE", (reader.call("LOWER", node.this), reader.call("LOWER", node.expression)))


def _in(reader: TermReader, node: exp.In) -> Term:
    if not node.expressions:
        raise reader.unsupported(node)
    return reader.call("IN", node.this, *node.expressions)


def _between(reader: TermReader, node: exp.Between) -> Term:
    return reader.call("BETWEEN", node.this, node.args["low"], node.args["high"])


def _cast(reader: TermReader, node: exp.Cast) -> Term:
    return Call("CAST", (reader.term(node.this), TypeName(node.to.sql())))


def _substring(reader: TermReader, node: exp.Substring) -> Term:
    return reader.call("SUBSTRING", node.this, node.args.get("start"), node.args.get("length"))


def _if(reader: TermReader, node: exp.If) -> Term:
    condition = reader.term(node.this)
    value = reader.term(node.args["true"])
    return Call("IF", (condition, value, _term_or_null(reader, node.args.get("false"))))


def _case(reader: TermReader, node: exp.Case) -> Term:
    """A CASE as a chain of IFs, which is built from its ELSE outwards."""
    subject = reader.term(node.this) if node.this else None
    chain = _term_or_null(reader, node.args.get("default"))
    for branch in reversed(node.args["ifs"]):
        condition = reader.term(branch.this)
        if subject:
            condition = Call("=", (subject, condition))
        chain = Call("IF", (condition, reader.term(branch.args["true"]), chain))
    return chain


def _term_or_null(reader: TermReader, node: Any) -> Term:
    if node is None:
        return _NULL
    return reader.term(node)


def _interval_parts(interval: exp.Interval) -> list[tuple[int, _IntervalUnit]]:
    """Each amount of an interval with its unit. There are none unless all of it is whole amounts of known units."""
    if not isinstance(interval.this, exp.Literal):
        return []
    text = f"{interval.this.name} {interval.text('unit')}"
    matches = _INTERVAL_PART.findall(text.upper())
    if "." in text or len(text.split()) != 2 * len(matches):
        return []
    parts = []
    for amount, unit in matches:
        if unit not in _INTERVAL_UNITS:
            return []
        parts.append((int(amount), _INTERVAL_UNITS[unit]))
    return parts


def _literal(node: exp.Literal) -> Term:
    text: str = node.this
    if node.is_string:
        return Constant(text, "string")
    # sqlglot takes `1e` for a number. This raises ValueError for it.
    float(text)
    if text.isdecimal():
        return Constant(text, "integer")
    if "e" in text.lower():
        return Constant(text, "double")
    return Constant(text, "decimal")


#: How each kind of node is read, other than the binary operators.
_READERS: dict[type, Callable[[TermReader, Any], Term]] = {
    exp.Literal: lambda _reader, node: _literal(node),
    exp.Boolean: lambda _reader, node: Constant(str(node.this).lower(), "boolean"),
    exp.Null: lambda _reader, _node: _NULL,
    exp.Placeholder: lambda _reader, node: Parameter(node.name),
    exp.CurrentDate: lambda _reader, _node: Call("CURRENT_DATE"),
    exp.CurrentTimestamp: lambda _reader, _node: Call("CURRENT_TIMESTAMP"),
    exp.Paren: lambda reader, node: reader.term(node.this),
    exp.Not: lambda reader, node: reader.call("NOT", node.this),
    exp.Extract: lambda reader, node: reader.call(node.name, node.expression),
    exp.Column: _column,
    exp.Neg: _negative,
    exp.Anonymous: _function,
    exp.Is: _is,
    exp.NullSafeNEQ: _is_distinct,
    exp.ILike: _ilike,
    exp.In: _in,
    exp.Between: _between,
    exp.Cast: _cast,
    exp.Substring: _substring,
    exp.If: _if,
    exp.Case: _case,
}
