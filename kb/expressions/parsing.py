"""Text in SQL's syntax to an expression. sqlglot parses it, and the dictionary says later what each name means."""

from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Any, ClassVar

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parser import Parser

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Name, Parameter, Term, TypeName

_OPERATORS: dict[type, str] = {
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
#: How an interval is added, and how many of that function's units one of its own is.
_UNITS = {
    "YEAR": ("ADD_MONTHS", 12),
    "MONTH": ("ADD_MONTHS", 1),
    "WEEK": ("ADD_DAYS", 7),
    "DAY": ("ADD_DAYS", 1),
    "HOUR": ("ADD_SECONDS", 3600),
    "MINUTE": ("ADD_SECONDS", 60),
    "SECOND": ("ADD_SECONDS", 1),
}
_NULL = Constant(None, "any")
_DIALECT = Dialect()


class _Parser(Parser):
    """It knows no function but those with a syntax of their own."""

    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: Parser.FUNCTION_PARSERS[name] for name in ("CAST", "EXTRACT", "SUBSTRING")
    }


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Term:
    try:
        found = _Parser(dialect=_DIALECT).parse_into(exp.Condition, _DIALECT.tokenize(text), text)
        if len(found) != 1 or found[0] is None:
            raise InputError("it is not one expression.")
        return _term(found[0])
    except ParseError as error:
        near = error.errors[0]["highlight"] if error.errors else ""
        raise InputError(f"it is not well formed{f' at {near!r}' if near else ''}.") from None
    except SqlglotError:
        raise InputError("a quote or a comment in it is not closed.") from None
    except RecursionError:
        raise InputError("it nests too deep.") from None
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        # sqlglot lets these through on some malformed text.
        raise InputError("it is not well formed.") from None


def _term(node: Any) -> Term:
    if isinstance(node, exp.Add | exp.Sub) and isinstance(node.expression, exp.Interval):
        return _shifted(node.this, node.expression, 1 if isinstance(node, exp.Add) else -1)
    if isinstance(node, exp.And | exp.Or):
        return _balanced(_OPERATORS[type(node)], [_term(each) for each in node.flatten(unnest=False)])
    if type(node) in _OPERATORS:
        term: Term = _call(_OPERATORS[type(node)], node.this, node.expression)
    elif type(node) in _READERS and not node.args.get("symmetric"):
        term = _READERS[type(node)](node)
    else:
        raise _unsupported(node)
    return Call("NOT", (term,)) if node.args.get("negate") else term


def _balanced(function: str, terms: list[Term]) -> Term:
    """A long chain of AND or OR as a shallow tree."""
    half = len(terms) // 2
    return Call(function, (_balanced(function, terms[:half]), _balanced(function, terms[half:]))) if half else terms[0]


def _unsupported(node: Any) -> InputError:
    return InputError(f"xLM's expressions have nothing like {node.sql()}.")


def _call(function: str, *arguments: Any) -> Call:
    return Call(function, tuple(_term(each) for each in arguments if each is not None))


def _column(node: exp.Column) -> Term:
    if node.args.get("db") or not isinstance(node.this, exp.Identifier):
        raise _unsupported(node)
    return Name(node.name, node.table)


def _literal(node: exp.Literal) -> Term:
    text: str = node.this
    number = "integer" if text.isdecimal() else "double" if "e" in text.lower() else "decimal"
    if not node.is_string:
        float(text)
    return Constant(text, "string" if node.is_string else number)


def _negative(node: exp.Neg) -> Term:
    inner = _term(node.this)
    if isinstance(inner, Constant) and inner.data_type in ("integer", "decimal", "double") and inner.text:
        return Constant(inner.text[1:] if inner.text[0] == "-" else f"-{inner.text}", inner.data_type)
    return Call("NEGATE", (inner,))


def _function(node: exp.Anonymous) -> Term:
    name, arguments = node.name, node.expressions
    if name.upper() == "COUNT" and len(arguments) == 1:
        if isinstance(arguments[0], exp.Star):
            return Call("COUNT_ROWS")
        if isinstance(arguments[0], exp.Distinct):
            return _call("COUNT_DISTINCT", *arguments[0].expressions)
    return _call(name, *arguments)


def _is(node: exp.Is) -> Term:
    if isinstance(node.expression, exp.Null):
        return _call("IS NULL", node.this)
    return _call("IS NOT DISTINCT FROM", node.this, node.expression)


def _in(node: exp.In) -> Term:
    if not node.expressions:
        raise _unsupported(node)
    return _call("IN", node.this, *node.expressions)


def _if(node: exp.If) -> Term:
    return Call("IF", (_term(node.this), _term(node.args["true"]), _otherwise(node.args.get("false"))))


def _case(node: exp.Case) -> Term:
    def before(rest: Term, branch: exp.If) -> Term:
        condition = _call("=", node.this, branch.this) if node.this else _term(branch.this)
        return Call("IF", (condition, _term(branch.args["true"]), rest))

    return reduce(before, reversed(node.args["ifs"]), _otherwise(node.args.get("default")))


def _otherwise(node: Any) -> Term:
    return _NULL if node is None else _term(node)


def _shifted(moment: Any, interval: exp.Interval, sign: int) -> Term:
    unit = _UNITS.get(interval.text("unit").upper().removesuffix("S"))
    amount = interval.this.name if isinstance(interval.this, exp.Literal) else ""
    if unit is None or not amount.removeprefix("-").isdecimal():
        raise _unsupported(interval)
    return Call(unit[0], (_term(moment), Constant(str(sign * unit[1] * int(amount)), "integer")))


_READERS: dict[type, Callable[[Any], Term]] = {
    exp.Column: _column,
    exp.Literal: _literal,
    exp.Boolean: lambda node: Constant(str(node.this).lower(), "boolean"),
    exp.CurrentDate: lambda _node: Call("CURRENT_DATE"),
    exp.CurrentTimestamp: lambda _node: Call("CURRENT_TIMESTAMP"),
    exp.Null: lambda _node: _NULL,
    exp.Placeholder: lambda node: Parameter(node.name),
    exp.Paren: lambda node: _term(node.this),
    exp.Neg: _negative,
    exp.Not: lambda node: _call("NOT", node.this),
    exp.NullSafeNEQ: lambda node: Call("NOT", (_call("IS NOT DISTINCT FROM", node.this, node.expression),)),
    exp.ILike: lambda node: Call("LIKE", (_call("LOWER", node.this), _call("LOWER", node.expression))),
    exp.Anonymous: _function,
    exp.Is: _is,
    exp.In: _in,
    exp.Between: lambda node: _call("BETWEEN", node.this, node.args["low"], node.args["high"]),
    exp.If: _if,
    exp.Case: _case,
    exp.Cast: lambda node: Call("CAST", (_term(node.this), TypeName(node.to.sql()))),
    exp.Extract: lambda node: _call(node.name, node.expression),
    exp.Substring: lambda node: _call("SUBSTRING", node.this, node.args.get("start"), node.args.get("length")),
}
