"""Where each field of the model stands in XML and in RDF. The readers and writers follow this table."""

from typing import NamedTuple

from flowkb.kb.xlm.model import (
    Attribute,
    Edge,
    Element,
    Expression,
    Flow,
    Metadata,
    Node,
    Param,
    Schema,
    Trait,
)


class Slot(NamedTuple):
    field: str
    #: The XML element's name, after those of the elements that only wrap it.
    path: tuple[str, ...]
    #: The local name of the xlm: property. With none, the part's own fields go on its owner.
    predicate: str | None
    #: The construct that the element holds. With none, it holds text.
    holds: type[Element] | None = None
    many: bool = False
    #: Whether the element is left out when it is empty.
    optional: bool = False


def _text(field: str, tag: str | None = None, predicate: str | None = None, optional: bool = False) -> Slot:
    return Slot(field, (tag or field,), predicate or tag or field, optional=optional)


def _many(field: str, path: str, predicate: str, holds: type[Element]) -> Slot:
    return Slot(field, tuple(path.split("/")), predicate, holds, many=True)


def _traits(level: str) -> tuple[Slot, ...]:
    return (
        _many("properties", f"{level}properties/{level}prop", "property", Trait),
        _many("resources", f"{level}resources/{level}resource", "resource", Trait),
        _many("features", f"{level}features/{level}feature", "feature", Trait),
    )


#: Its children are named after subflows, so each encoding treats it apart.
INFO = Slot("info", ("info",), "info")
_EXPRESSION = Slot("expression", ("expr",), None, Expression)

LAYOUT: dict[type[Element], tuple[Slot, ...]] = {
    Flow: (
        Slot("metadata", ("metadata",), None, Metadata),
        _many("edges", "edges/edge", "edge", Edge),
        _many("nodes", "nodes/node", "node", Node),
        *_traits(""),
    ),
    Metadata: (
        _text("name"),
        INFO,
        _text("flow_id", "flowID"),
        _text("creation_date", "creationDate"),
        _text("version", "xlmVersion", "version"),
    ),
    Edge: (
        _text("source", "from", "fromName"),
        _text("target", "to", "toName"),
        *(_text(name, optional=True) for name in ("enabled", "color", "dashtype", "width")),
    ),
    Node: (
        *map(_text, ("name", "type", "optype", "implementation", "engine")),
        _text("flow_id", "flowID"),
        _many("inputs", "schemata/input", "input", Schema),
        _many("outputs", "schemata/output", "output", Schema),
        _many("params", "schemata/parameter/param", "param", Param),
        *_traits("nd"),
    ),
    Schema: (_text("card"), _many("attributes", "attr", "attribute", Attribute)),
    Attribute: (
        _text("name"),
        _text("type"),
        _many("properties", "attrproperties/attrprop", "property", Trait),
        _text("ifnull"),
    ),
    Param: (_text("pengine"), _text("ptype"), _EXPRESSION),
    Trait: (_text("ptype"), _EXPRESSION),
    Expression: tuple(map(_text, ("leftfun", "leftop", "op", "rightfun", "rightop"))),
}

#: Spellings that the specification itself uses in its examples.
OTHER_SPELLINGS: dict[type[Element], dict[str, str]] = {
    Param: {"engine": "pengine"},
    Expression: {"lefttop": "leftop", "righttop": "rightop"},
}
