"""Short ways to write flows."""

import re
from itertools import pairwise
from pathlib import Path

from flowkb.kb.xlm import model
from flowkb.kb.xlm.xml_encoding import flow_to_xml

EXAMPLES = Path(__file__).parents[2] / "examples"
STORES = ("FileInput", "FileOutput", "TableInput", "TableOutput", "FlowInput")


def schema(text, card=1):
    """`a b:integer` is a string and an integer. `a:string:IRI` has a semantic type."""
    attributes = []
    for name, data_type, semantic in ([*each.split(":", 2), "", ""][:3] for each in text.split()):
        properties = (model.trait("semantic_type", semantic),) if semantic else ()
        attributes.append(model.Attribute(name, data_type or "string", properties))
    return model.Schema(str(card), tuple(attributes))


def expression(text):
    """`left op right`, where a side may be `function|operands`. With no operator, it is all on the left."""
    left, op, right = [*re.split(r" (:=|<=|>=|<>|=|<|>) ", text, maxsplit=1), "", ""][:3]
    (leftfun, _, leftop), (rightfun, _, rightop) = (
        side.rpartition("|") if "||" not in side else ("", "", side) for side in (left, right)
    )
    return model.Expression(leftfun, leftop, op, rightfun, rightop)


def param(text):
    """`ptype: expression`, or `engine.ptype: expression`."""
    head, _, rest = text.partition(": ")
    engine, _, ptype = head.rpartition(".")
    return model.Param(engine or "xlm", ptype, expression(rest))


def node(name, optype, takes, gives=None, *params, engine="xlm", flow_id="", origins=(), **properties):
    """`takes` and `gives` are schemata, or lists of them. An operator gives what it takes unless it says."""
    inputs, outputs = ([each] if isinstance(each, str) else each for each in (takes, gives or takes))
    kind = "Datastore" if optype in STORES else "Intermediate" if optype == "Checkpoint" else "Operator"
    cards = (model.Trait("card_origin", model.Expression("", str(n), "=", "", o)) for n, o in enumerate(origins, 1))
    return model.Node(
        *(name, kind, optype, "", engine, flow_id),
        tuple(schema(each, card) for card, each in enumerate(inputs, 1)),
        tuple(schema(each, card) for card, each in enumerate(outputs[: None if gives else 1], 1))
        * (kind == "Operator"),
        tuple(map(param, params)),
        (*cards, *(model.trait(key, str(value)) for key, value in properties.items())),
    )


def flow(*nodes, edges=None, name="test"):
    """`edges` is `a>b>c d>c`. With none, a node is fed by its origins, or else by the node before it."""
    pairs = [pair for chain in (edges or "").split() for pair in pairwise(chain.split(">"))]
    for before, each in pairwise(nodes) if edges is None else ():
        origins = [t.expression.rightop for t in each.properties if t.ptype == "card_origin"]
        pairs += [(origin, each.name) for origin in origins or [before.name] * (not each.optype.endswith("Input"))]
    return model.Flow(model.Metadata(name, version="1.0"), tuple(model.Edge(*pair) for pair in pairs), nodes)


def saved(made, name="flow.xlm"):
    Path(name).write_text(flow_to_xml(made), encoding="utf-8")
    return name
