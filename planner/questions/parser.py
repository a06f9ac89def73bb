"""From the SQL of a goal, a condition or a sort key to a *written* term, whose names are still as the user spelt them.

Besides the calls of `forms`, a written term may have FILTER(total, condition).
"""

import re
from decimal import Decimal
from typing import Any, NamedTuple

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import Token, TokenType

from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Call, Constant, Name, Term
from flowkb.kb.expressions.parser import ExpressionParser, TermReader, refuse_unprintable, syntax_errors
from flowkb.kb.expressions.printer import to_text
from flowkb.planner.questions.forms import OVER, PER, Subtotal, WindowCall
from flowkb.planner.questions.tokens import question_tokens, unsupported
from flowkb.relational.operators.sorts import SortKey

FILTER = "FILTER"

_QUANTILES = {"PERCENTILE_CONT": "QUANTILE_CONT", "PERCENTILE_DISC": "QUANTILE_DISC"}
_UNSUPPORTED_FUNCTIONS = ("ROLLUP", "CUBE", "GROUPING", "EXISTS", "ANY", "ALL", "UNNEST")
#: The names of the constructs for which sqlglot has these nodes.
_UNSUPPORTED_NODES: dict[type, str] = {
    exp.Subquery: "a subquery",
    exp.Select: "a subquery",
    exp.Exists: "EXISTS",
    exp.Any: "ANY",
    exp.All: "ALL",
    exp.Order: "ORDER BY inside a call",
    exp.IgnoreNulls: "IGNORE NULLS",
    exp.RespectNulls: "RESPECT NULLS",
    exp.Collate: "COLLATE",
    exp.Escape: "ESCAPE",
    exp.SimilarTo: "SIMILAR TO",
    exp.Lambda: "a lambda",
    exp.Tuple: "a row of values in brackets",
    exp.Array: "an array",
    exp.Bracket: "a subscript",
}


class WrittenGoal(NamedTuple):
    term: Term
    alias: str | None = None


def parse_goal(text: str) -> WrittenGoal:
    """An expression, with or without `AS name`."""
    with syntax_errors():
        tokens, alias = _without_alias(question_tokens(text), text)
        term = _QuestionTermReader().term(_tree(exp.Condition, tokens, text))
    refuse_unprintable(term)
    return WrittenGoal(term, alias)


def parse_term(text: str) -> Term:
    with syntax_errors():
        term = _QuestionTermReader().term(_tree(exp.Condition, question_tokens(text), text))
    refuse_unprintable(term)
    return term


def parse_sort_key(text: str) -> SortKey:
    """An expression, with or without ASC or DESC, and NULLS FIRST or NULLS LAST."""
    with syntax_errors():
        key = _QuestionTermReader().sort_key(_tree(exp.Ordered, question_tokens(text), text))
    refuse_unprintable(key.term)
    return key


def _without_alias(tokens: list[Token], text: str) -> tuple[list[Token], str | None]:
    places = [place for place, token in enumerate(tokens) if token.token_type == TokenType.ALIAS]
    if not places:
        return tokens, None
    term = tokens[: places[-1]]
    rest = tokens[places[-1] + 1 :]
    if len(rest) == 1 and rest[0].token_type == TokenType.IDENTIFIER and rest[0].text:
        return term, rest[0].text
    if rest and re.fullmatch(r"\w+", word := text[rest[0].start : rest[-1].end + 1]):
        return term, word
    return tokens, None


def _tree(kind: Any, tokens: list[Token], text: str) -> Any:
    trees = _QuestionParser(dialect=_DIALECT).parse_into(kind, tokens, text)
    if len(trees) != 1 or trees[0] is None:
        raise InputError("it must be a single expression.")
    return trees[0]


class _NullsLast(Dialect):
    NULL_ORDERING = "nulls_are_last"


_DIALECT = _NullsLast()


class _Per(exp.Expression):
    """`this PER (expressions)`."""

    arg_types = {"this": True, "expressions": True}  # noqa: RUF012


class _QuestionParser(ExpressionParser):
    def _parse_unary(self) -> Any:
        """An operand with any PER after it. FILTER may follow a metric's name or a bracket, as it does a call."""
        operand = super()._parse_unary()
        while operand is not None:
            if self._match_text_seq(PER):
                operand = _Per(this=operand, expressions=self._parse_keys())
            elif self._match_pair(TokenType.FILTER, TokenType.L_PAREN, advance=False):
                operand = self._parse_window(operand)
            else:
                break
        return operand

    def _parse_keys(self) -> list[Any]:
        if self._match(TokenType.L_PAREN, advance=False):
            return self._parse_wrapped_csv(self._parse_disjunction)
        return [self._parse_column()]


class _QuestionTermReader(TermReader):
    def term(self, node: Any) -> Term:
        match node:
            case _Per():
                return self._subtotal(node)
            case exp.Window():
                return self._window(node)
            case exp.Filter():
                return self.call(FILTER, node.this, node.expression.this)
            case exp.WithinGroup():
                return self._quantile(node)
            case exp.AtTimeZone():
                return self.call("AT_TIME_ZONE", node.this, node.args["zone"])
            case exp.Add() if isinstance(node.this, exp.Interval):
                return self.shifted(self.term(node.expression), node.this, 1)
            case exp.Anonymous():
                _check_function(node)
        return super().term(node)

    def unsupported(self, node: Any) -> InputError:
        if type(node) in _UNSUPPORTED_NODES:
            return unsupported(_UNSUPPORTED_NODES[type(node)])
        if isinstance(node, exp.Interval):
            advice = "An INTERVAL is a whole number of a unit, added to a time or taken from it. See also ADD_DAYS."
            return unsupported(node.sql(), advice)
        if node.find(_Per):
            # sqlglot cannot print that node.
            return unsupported(node.key.upper())
        return super().unsupported(node)

    def sort_key(self, node: exp.Ordered) -> SortKey:
        if node.args.get("with_fill"):
            raise unsupported("WITH FILL")
        return SortKey(self.term(node.this), bool(node.args.get("desc")), bool(node.args.get("nulls_first")))

    def _subtotal(self, node: _Per) -> Term:
        keys = [self.term(key) for key in node.expressions if key is not None]
        names = tuple(key for key in keys if isinstance(key, Name))
        if not keys or len(names) < len(keys):
            raise InputError("PER takes a type, or several in brackets, as in sum(amount) PER (customer_id, day).")
        return Subtotal(self.term(node.this), names).as_term()

    def _window(self, node: exp.Window) -> Term:
        if node.args.get("alias"):
            raise unsupported("a named window", "Write OVER (PARTITION BY ... ORDER BY ...).")
        if node.args.get("over") != OVER or node.args.get("first") is not None:
            raise unsupported("KEEP")
        if not _has_default_frame(node):
            advice = "A window has the rows up to this one and its ties, or with no ORDER BY, its whole partition."
            raise unsupported(f"a window frame ({node.args['spec'].text('kind').upper()})", advice)
        function = self.term(node.this)
        if not isinstance(function, Call):
            raise InputError("OVER must follow a function call, as in sum(sum(amount)) OVER ().")
        partition = tuple(map(self.term, node.args.get("partition_by") or ()))
        order = node.args["order"].expressions if node.args.get("order") else ()
        return WindowCall(function, partition, tuple(map(self.sort_key, order))).as_term()

    def _quantile(self, node: exp.WithinGroup) -> Term:
        """`percentile_cont(0.9) WITHIN GROUP (ORDER BY x)` is QUANTILE_CONT(x, 0.9)."""
        name = node.this.name.upper()
        if name not in _QUANTILES:
            raise unsupported(f"WITHIN GROUP after {name}", "PERCENTILE_CONT and PERCENTILE_DISC take it.")
        if len(node.this.expressions) != 1 or len(node.expression.expressions) != 1:
            raise InputError(f"{name} takes one fraction, and one value to order by.")
        fraction = self.term(node.this.expressions[0])
        key = self.sort_key(node.expression.expressions[0])
        if key.descending:
            is_number = isinstance(fraction, Constant) and fraction.data_type in ("integer", "decimal")
            if name == "PERCENTILE_DISC" or not is_number:
                raise unsupported(f"DESC in the WITHIN GROUP of {name}", "Sort ascending, and adjust the fraction.")
            fraction = Constant(str(1 - Decimal(to_text(fraction))), "decimal")
        return Call(_QUANTILES[name], (key.term, fraction))


def check_function_name(written: str) -> None:
    """Raise InputError for what looks like a function and is some other construct."""
    name = written.upper()
    if name in _UNSUPPORTED_FUNCTIONS:
        raise unsupported(name)
    if name in (OVER, PER, FILTER):
        raise InputError(f"{name} is not a function. Write it after a total.")
    if name in _QUANTILES:
        raise InputError(f"{name} is written {name}(0.9) WITHIN GROUP (ORDER BY value).")


def _check_function(node: exp.Anonymous) -> None:
    name = node.name.upper()
    check_function_name(name)
    if name != "COUNT" and any(isinstance(argument, exp.Distinct) for argument in node.expressions):
        raise unsupported(f"{name}(DISTINCT ...)", "Only COUNT takes DISTINCT.")


def _has_default_frame(window: exp.Window) -> bool:
    frame = window.args.get("spec")
    if frame is None:
        return True
    start = f"{frame.text('start')} {frame.text('start_side')}".upper()
    end = f"{frame.text('end')} {frame.text('end_side')}".upper().strip()
    if start != "UNBOUNDED PRECEDING" or frame.args.get("exclude"):
        return False
    if end == "UNBOUNDED FOLLOWING":
        return not window.args.get("order")
    return frame.text("kind").upper() == "RANGE" and end in ("", "CURRENT ROW")
