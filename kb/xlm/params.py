"""What a node's params mean: which attribute each gives, and the expressions that it reads."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import AGNOSTIC, CALLABLE, Entry
from flowkb.kb.errors import InputError
from flowkb.kb.expressions.model import Name, Term, walk
from flowkb.kb.xlm import templates
from flowkb.kb.xlm.conventions import quoted, unquote
from flowkb.kb.xlm.model import Expression, Node, Param

_NAME = re.compile(r'[^\W\d]\w*|"(?:[^"]|"")*"')
_KEYWORDS = {"null", "true", "false", "current_date", "current_timestamp"}
_NAMING = ("assignment", "binding", "result")
_TAKES_A_LIST = re.compile(r"(?i)(?:NOT\s+)?(IN|BETWEEN)")


class Reading(NamedTuple):
    param: Param
    #: None if the dictionary lacks its engine or its ptype.
    ptype: Entry | None
    form: str
    #: The left operand, where that names an attribute or a label.
    target: str = ""
    #: One condition or value, or each item of a list. For another engine than xlm, just the attributes it names.
    terms: tuple[Term, ...] = ()
    #: Why the expression could not be parsed.
    fault: str = ""

    @property
    def assigns(self) -> str:
        return self.target if self.form in ("assignment", "result") else ""

    def names(self) -> list[Name]:
        return list(dict.fromkeys(each for term in self.terms for each in walk(term) if isinstance(each, Name)))


def read_params(node: Node, dictionary: Dictionary) -> list[Reading]:
    operation = dictionary.operation(node.optype)
    attributes = {attribute.name for schema in node.inputs for attribute in schema.attributes} if node.params else set()
    return [_read(param, operation, attributes, dictionary) for param in node.params]


def is_agnostic(param: Param, dictionary: Dictionary) -> bool:
    return dictionary.engine_name(param.pengine) == AGNOSTIC


def _read(param: Param, operation: Entry | None, attributes: set[str], dictionary: Dictionary) -> Reading:
    expression = param.expression
    ptype = dictionary.ptype(param.pengine, param.ptype, operation)
    form = (ptype and ptype.form) or "condition"
    if expression.op == templates.ASSIGNS and form not in (*_NAMING, "setting"):
        form = "assignment"
    elif form == "assignment" and not expression.op:
        form = "attributes"
    reading = Reading(param, ptype, form, unquote(expression.leftop) if form in _NAMING else "")
    sides = list(_sides(expression, form))
    items = [item for _, operand in sides for item in _items(operand, attributes)]
    named = tuple(Name(unquote(item)) for item in items if _is_name(item, attributes))
    is_whole = all(1 <= n <= len(templates.operands(o)) for f, o in sides for n in templates.placeholders(f))
    is_plain = form != "condition" and len(named) == len(items) and not any(function for function, _ in sides)
    if not is_agnostic(param, dictionary) or not is_whole or (is_plain and (form not in _NAMING or len(items) < 2)):
        return reading._replace(terms=named)

    from flowkb.kb.expressions.parsing import parse_expression

    try:
        texts = [_condition(expression, attributes, dictionary)] if form == "condition" else _values(sides, attributes)
        if form in _NAMING and len(texts) > 1:
            raise InputError("it gives several values to one name.")
        return reading._replace(terms=tuple(map(parse_expression, texts)))
    except InputError as error:
        return reading._replace(terms=named, fault=error.message)


def _sides(expression: Expression, form: str) -> Iterator[tuple[str, str]]:
    """The function and the operand of each side that reads attributes."""
    if form in ("condition", "attributes", "ordering"):
        yield expression.leftfun, expression.leftop
    if form in ("condition", "attributes", "assignment", "binding"):
        yield expression.rightfun, expression.rightop


def _items(operand: str, attributes: set[str]) -> list[str]:
    return [operand] if operand in attributes else templates.operands(operand)


def _is_name(item: str, attributes: set[str]) -> bool:
    return item in attributes or (bool(_NAME.fullmatch(item)) and item.lower() not in _KEYWORDS)


def _side(function: str, operand: str, attributes: set[str]) -> str:
    """The side as SQL, with each name in quotes so that none is taken for a keyword."""

    def spell(item: str) -> str:
        return quoted(item if item in attributes else unquote(item)) if _is_name(item, attributes) else item

    return templates.side(function, quoted(operand) if operand in attributes else operand, spell)


def _values(sides: list[tuple[str, str]], attributes: set[str]) -> list[str]:
    return [text for each in sides for text in templates.operands(_side(*each, attributes))]


def _condition(expression: Expression, attributes: set[str], dictionary: Dictionary) -> str:
    left = _side(expression.leftfun, expression.leftop, attributes)
    right = _side(expression.rightfun, expression.rightop, attributes)
    known = dictionary.entry(expression.op, *CALLABLE)
    operator = known.name if known else expression.op
    if known and known.name == "MATCHES":
        return f"MATCHES({left}, {right})"
    listed = _TAKES_A_LIST.fullmatch(operator)
    if listed and listed[1].upper() == "BETWEEN":
        right = " AND ".join(templates.operands(right))
    elif right and not operator.upper().startswith("IS") and not (listed and right.startswith("(")):
        right = f"({right})"
    return " ".join(filter(None, (left and f"({left})", operator, right)))
