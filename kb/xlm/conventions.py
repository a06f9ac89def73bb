"""How a flow records what flowkb adds to xLM, within the elements that the specification has."""

import re

from flowkb.kb.catalogue.types import Type, type_from_text
from flowkb.kb.xlm.model import Attribute, Node, Schema, value_of

# Properties of a node
PE = "pe"
PE_SIGNATURE = "pe_signature"
PE_PORT = "pe_port"
AUTO_BOUND = "auto_bound"
CARD_ORIGIN = "card_origin"
FILE_PATH = "file_path"
TABLE = "table"
CONNECTION = "connection"

# Params of an operator. A data store has no params, so there they are properties.
JOIN_CONDITION = "join_cond"
#: `label = 'value'`
OPTION = "option"
#: `label := attribute`
INPUT = "input"
#: `attribute := label`
OUTPUT = "output"

# Property of an attribute
SEMANTIC_TYPE = "semantic_type"

#: The type of an attribute whose semantic type has no fk:dataType.
ANY_DATA_TYPE = "any"

# Property of a flow: `type := attribute` for each goal, in order
GOAL = "goal"

_PLAIN_NAME = re.compile(r"[^\W\d]\w*")


def quote_value(value: str) -> str:
    """The value as a literal, so that it is never taken for an attribute's name, or trimmed."""
    return "'" + value.replace("'", "''") + "'"


def quote_name(name: str) -> str:
    """The name as an operand. One with a comma, a quote or a space in it goes in double quotes."""
    return name if _PLAIN_NAME.fullmatch(name) else '"' + name.replace('"', '""') + '"'


def unquote(operand: str) -> str:
    """What `quote_value` or `quote_name` was given."""
    mark = operand[:1]
    if mark in ("'", '"') and len(operand) > 1 and operand.endswith(mark):
        return operand[1:-1].replace(mark * 2, mark)
    return operand


def assignments(node: Node, ptype: str) -> list[tuple[str, str]]:
    """Both operands of each of the node's params and properties of this ptype, unquoted."""
    expressions = [
        *(param.expression for param in node.params if param.ptype == ptype),
        *(each.expression for each in node.properties if each.ptype == ptype),
    ]
    return [(unquote(expression.leftop), unquote(expression.rightop)) for expression in expressions]


def sent_schema(node: Node) -> Schema | None:
    """The schema of what leaves the node, if it has just one."""
    schemata = node.outputs if node.type == "Operator" else node.inputs
    return schemata[0] if len(schemata) == 1 else None


def filled_schema(node: Node, predecessor: str) -> Schema | None:
    """The input schema that a predecessor fills: the only one, or the one that card_origin names."""
    if len(node.inputs) == 1:
        return node.inputs[0]
    cards = {card for card, origin in assignments(node, CARD_ORIGIN) if origin == predecessor}
    return next((schema for schema in node.inputs if schema.card in cards), None)


def semantic_type(attribute: Attribute) -> Type | None:
    text = value_of(attribute.properties, SEMANTIC_TYPE)
    return type_from_text(text) if text else None
