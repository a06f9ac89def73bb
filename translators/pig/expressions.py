"""Pig's expressions as values of a frame.

seconds > 400 ? 'long' : 'short'   ->   Scalar(IF(seconds > 400, 'long', IF(NOT seconds > 400, 'short', NULL)))
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import ClassVar

from flowkb.kb.dictionary.model import OPERATORS
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Constant, Parameter, Term
from flowkb.relational.expressions.terms import NULL, all_of, any_of, call, cast, literal, text
from flowkb.relational.relation import UNPRINTABLE
from flowkb.translators.functions import read_call
from flowkb.translators.pig import bags, calls, pieces
from flowkb.translators.pig.fields import Bag, ListedBag, PigField, PigTuple, PigValue, Scalar, SplitText, scalar_of
from flowkb.translators.pig.frames import RowFrame
from flowkb.translators.pig.lookup import field_of, fields_in_range, parts_of
from flowkb.translators.pig.syntax import (
    ENGINE,
    PARAMETER,
    ParseNode,
    UnknownConstructError,
    children_of,
    fault,
    parameter_name,
    quoted,
    string_of,
)
from flowkb.translators.pig.type_rules import agreeing, chosen, converted, decimal_product, declared_type, typed_as

#: The type that each operator gives its operands if none has one. For any other operator, that is text.
_OPERAND_TYPES = {"+": "double", "-": "double", "*": "double", "/": "double", "%": "integer"}


class PigExpressionReader:
    """Reads expressions in one frame. Each rule of `pig.lark` has a method, which takes a node and its children."""

    def __init__(self, frame: RowFrame) -> None:
        self._frame = frame

    def fields(self, *items: ParseNode) -> list[PigField]:
        """The fields of these items, each of which is an expression, a star or a range."""
        fields = []
        for item in items:
            if item.data == "star":
                fields += fields_in_range(self._frame.table, None, None)
            elif item.data == "range":
                fields += fields_in_range(self._frame.table, *item.children)
            else:
                fields.append(self.field(item))
        return fields

    def field(self, node: ParseNode) -> PigField:
        """The value of an expression, with a name if it takes one from a field."""
        read = self._RULES[node.data](self, node, *node.children)
        return read if isinstance(read, PigField) else PigField("", read)

    def scalar(self, node: ParseNode) -> Scalar:
        return scalar_of(self.fields(node))

    def condition(self, node: ParseNode) -> Term:
        return typed_as(self._frame, self.scalar(node), "boolean").term

    def _column(self, _node: ParseNode, token: ParseNode) -> PigField:
        return self._frame.field(token)

    def _number(self, _node: ParseNode, token: str) -> Scalar:
        written = token.lower()
        digits = written.rstrip("bdilf")
        if written.endswith("bd"):
            return Scalar(Constant(format(Decimal(digits), "f"), "decimal"))
        if digits.isdecimal() and not written.endswith("f"):
            return Scalar(literal(str(int(digits)), "integer"))
        return Scalar(literal(repr(float(digits)), "double"))

    def _string(self, _node: ParseNode, token: ParseNode) -> Scalar:
        parameter = PARAMETER.fullmatch(token[1:-1])
        if parameter:
            return Scalar(cast(Parameter(parameter_name(parameter)), "string"))
        value = string_of(token)
        if UNPRINTABLE.search(value):
            raise UnknownConstructError("chararray", f"A flow cannot hold the control character in {quoted(value)}.")
        return Scalar(text(value))

    def _parameter(self, _node: ParseNode, token: str) -> Scalar:
        return Scalar(Parameter(token.strip("${}")))

    def _null(self, _node: ParseNode) -> Scalar:
        return Scalar(NULL)

    def _truth(self, _node: ParseNode, token: str) -> Scalar:
        return Scalar(literal(token.lower(), "boolean"))

    def _bracketed(self, _node: ParseNode, items: ParseNode) -> PigField | PigTuple:
        fields = self.fields(*items.children)
        return fields[0] if len(fields) == 1 else PigTuple(tuple(fields))

    def _listed(self, _node: ParseNode, items: ParseNode) -> ListedBag:
        return ListedBag(tuple(self.fields(*items.children)))

    def _collection(self, *_nodes: ParseNode) -> PigValue:
        raise UnknownConstructError("map", "It builds a map, or an empty bag or tuple, which a flow does not have.")

    def _lookup(self, *_nodes: ParseNode) -> PigValue:
        raise UnknownConstructError("#", "It looks in a map, which a flow does not have.")

    def _projection(self, _node: ParseNode, whole: ParseNode, columns: ParseNode) -> PigField | PigValue:
        """`whole.part` or `whole.(part, part)`, of a tuple, a bag, or another relation that is used as one value."""
        frame = self._frame
        first_token = columns.children[0].children[0]
        is_one_column = len(columns.children) == 1 and bool(children_of(columns, "column"))
        if is_one_column and self._is_other_relation(whole):
            return frame.scalar(str(whole.children[0]), first_token)
        name, value = self.field(whole)
        if isinstance(value, SplitText) and not value.is_bag and re.fullmatch(r"\$\d+", str(first_token)):
            return pieces.piece(value, int(first_token[1:]))
        if not isinstance(value, PigTuple | Bag) or isinstance(value, ListedBag):
            raise UnknownConstructError("tuple", f"It takes a part of {name or 'a value'}, whose parts are not known.")
        table = parts_of(value, frame.table)
        parts = []
        for column in columns.children:
            if column.data == "range":
                parts += fields_in_range(table, *column.children)
            else:
                parts.append(field_of(table, column.children[0]))
        if isinstance(value, Bag):
            return PigField(name, bags.narrowed(frame, value, parts))
        return parts[0] if len(parts) == 1 else PigTuple(tuple(parts))

    def _is_other_relation(self, node: ParseNode) -> bool:
        """Whether the node is an alias of the script that no field hides."""
        if node.data != "column":
            return False
        name = node.children[0]
        return name in self._frame.scope.aliases and not self._frame.knows(name)

    def _call(self, node: ParseNode, function: ParseNode, arguments: ParseNode) -> PigValue:
        # The grammar reads a dotted name, such as org.apache.Upper, as projections.
        for part in function.iter_subtrees():
            if part.data not in ("column", "columns", "projection"):
                raise fault(node, "only a function can be called.")
        dotted_name = ".".join(map(str, function.scan_values(lambda _token: True)))
        name = calls.function_called(self._frame.scope, dotted_name)
        if name == "ToDate" and (time := _time_in_milliseconds(arguments)):
            # That moves a time into the script's zone, and a flow's times are all in one.
            return typed_as(self._frame, self.scalar(time), "timestamp")
        return calls.called(self._frame, name, self.fields(*arguments.children))

    def _cast(self, _node: ParseNode, data_type: ParseNode, operand: ParseNode) -> PigField:
        field = self.field(operand)
        wanted = declared_type(self._frame.algebra.dictionary, data_type)
        return PigField(field.name, converted(self._frame, scalar_of([field]), wanted))

    def _negative(self, node: ParseNode, operand: ParseNode) -> Scalar:
        (value,) = agreeing(self._frame, [self.scalar(operand)], "double")
        if operand.data == "number" and isinstance(value.term, Constant):
            return Scalar(replace(value.term, text=f"-{value.term.text}"))
        return self._checked(node, call("NEGATE", value.term))

    def _binary(self, node: ParseNode, left: ParseNode, operator: ParseNode, right: ParseNode) -> Scalar:
        return self._operation(node, operator, self.scalar(left), self.scalar(right))

    def _operation(self, node: ParseNode, operator: str, left: Scalar, right: Scalar) -> Scalar:
        frame = self._frame
        is_matches = operator.lower() == "matches"
        if is_matches:
            right = calls.as_pattern(frame, "MATCHES", right)
        operands = [value.term for value in agreeing(frame, [left, right], _OPERAND_TYPES.get(operator, "string"))]
        term = read_call(frame.algebra.dictionary, ENGINE, operator, operands, frame.families_of(operands), OPERATORS)
        if term is None:
            raise UnknownConstructError(operator, f"The dictionary has no {operator} for these values.")
        if is_matches:
            # A pattern that xLM cannot take is no fault of the script.
            return Scalar(term)
        result = self._checked(node, term)
        if operator == "*" and frame.family_of(term) == "decimal":
            return decimal_product(frame, term, operands)
        return result

    def _checked(self, node: ParseNode, term: Term) -> Scalar:
        """The term, if its operands have the right types. Pig refuses others too, so they are a fault of the script."""
        try:
            self._frame.type_of(term)
        except InputError as error:
            raise fault(node, error.message) from None
        return Scalar(term)

    def _is_null(self, _node: ParseNode, operand: ParseNode, negated: ParseNode) -> Scalar:
        test = call("IS NULL", self.scalar(operand).term)
        return Scalar(call("NOT", test) if negated else test)

    def _among(self, node: ParseNode, operand: ParseNode, listed: ParseNode) -> Scalar:
        values = [self.scalar(item) for item in (operand, *listed.children)]
        terms = [value.term for value in agreeing(self._frame, values)]
        return self._checked(node, call("IN", *terms))

    def _negated(self, _node: ParseNode, operand: ParseNode) -> Scalar:
        return Scalar(call("NOT", self.condition(operand)))

    def _conjunction(self, _node: ParseNode, *operands: ParseNode) -> Scalar:
        return Scalar(all_of(map(self.condition, operands)))

    def _disjunction(self, _node: ParseNode, *operands: ParseNode) -> Scalar:
        return Scalar(any_of(map(self.condition, operands)))

    def _choice(self, _node: ParseNode, condition: ParseNode, if_true: ParseNode, if_false: ParseNode) -> Scalar:
        return self._first_that_holds([self.condition(condition)], [self.scalar(if_true), self.scalar(if_false)])

    def _case(self, _node: ParseNode, subject: ParseNode, *branches: ParseNode) -> Scalar:
        """A CASE, of which Pig makes a chain of ?:."""
        *whens, otherwise = branches
        conditions = []
        for when in whens:
            test = when.children[0]
            if subject:
                conditions.append(self._operation(test, "==", self.scalar(subject), self.scalar(test)).term)
            else:
                conditions.append(self.condition(test))
        default = self.scalar(otherwise) if otherwise else Scalar(NULL)
        results = [self.scalar(when.children[1]) for when in whens]
        return self._first_that_holds(conditions, [*results, default])

    def _first_that_holds(self, conditions: Sequence[Term], values: Sequence[Scalar]) -> Scalar:
        """The value for the first condition that holds. There is one more value, for when none does."""
        values = agreeing(self._frame, values)
        *results, default = values
        term = default.term
        for condition, result in zip(reversed(conditions), reversed(results), strict=True):
            term = chosen(condition, result.term, term)
        return Scalar(term, is_untyped=any(value.is_untyped for value in values))

    _RULES: ClassVar[dict[str, Callable[..., PigField | PigValue]]] = {
        "column": _column,
        "number": _number,
        "string": _string,
        "parameter": _parameter,
        "null": _null,
        "truth": _truth,
        "bracketed": _bracketed,
        "listed": _listed,
        "collection": _collection,
        "lookup": _lookup,
        "projection": _projection,
        "call": _call,
        "cast": _cast,
        "negative": _negative,
        "binary": _binary,
        "is_null": _is_null,
        "among": _among,
        "negated": _negated,
        "conjunction": _conjunction,
        "disjunction": _disjunction,
        "choice": _choice,
        "case": _case,
    }


def _time_in_milliseconds(arguments: ParseNode) -> ParseNode | None:
    """The `time` of arguments that are just `(ToMilliSeconds(time))`."""
    if len(arguments.children) != 1 or arguments.children[0].data != "call":
        return None
    function, inner = arguments.children[0].children
    if function.children == ["ToMilliSeconds"] and len(inner.children) == 1:
        return inner.children[0]
    return None
