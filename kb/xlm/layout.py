"""Where each field of the model stands in XML, JSON and RDF. The readers and writers follow this table."""

from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from flowkb.kb.xlm.model import (
    Attribute,
    Edge,
    Element,
    Expression,
    Flow,
    Info,
    Metadata,
    Node,
    Param,
    Schema,
    Trait,
)

Construct = TypeVar("Construct", bound=Element)


class Slot(NamedTuple):
    #: The field, with a dot if it belongs to the construct's metadata or expression.
    field: str
    #: The XML element's name, after those of the elements that only wrap it.
    path: tuple[str, ...]
    #: The local name of the xlm: property.
    predicate: str
    #: The construct of which it holds any number. With none, it holds text.
    holds: type[Element] | None = None
    #: Whether the element is left out when it is empty.
    optional: bool = False

    def of(self, construct: Element) -> Any:
        return attrgetter(self.field)(construct)


def _text(field: str, path: str | None = None, predicate: str | None = None, optional: bool = False) -> Slot:
    tags = tuple((path or field).split("/"))
    return Slot(field, tags, predicate or tags[-1], optional=optional)


def _many(field: str, path: str, predicate: str, holds: type[Element], optional: bool = False) -> Slot:
    return Slot(field, tuple(path.split("/")), predicate, holds, optional)


def _traits(level: str) -> tuple[Slot, ...]:
    return (
        _many("properties", f"{level}properties/{level}prop", "property", Trait),
        _many("resources", f"{level}resources/{level}resource", "resource", Trait),
        _many("features", f"{level}features/{level}feature", "feature", Trait),
    )


#: Its entries are named after subflows, so the path ends at the element around them.
INFO = _many("metadata.info", "metadata/info", "info", Info)
_EXPRESSION = tuple(
    _text(f"expression.{name}", f"expr/{name}") for name in ("leftfun", "leftop", "op", "rightfun", "rightop")
)

LAYOUT: dict[type[Element], tuple[Slot, ...]] = {
    Flow: (
        _text("metadata.name", "metadata/name"),
        INFO,
        _text("metadata.flow_id", "metadata/flowID"),
        _text("metadata.creation_date", "metadata/creationDate"),
        _text("metadata.version", "metadata/xlmVersion", "version"),
        _many("edges", "edges/edge", "edge", Edge),
        _many("nodes", "nodes/node", "node", Node),
        *_traits(""),
    ),
    Info: (_text("name"), _text("text")),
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
        _many("params", "schemata/parameter/param", "param", Param, optional=True),
        *_traits("nd"),
    ),
    Schema: (_text("card"), _many("attributes", "attr", "attribute", Attribute)),
    Attribute: (
        _text("name"),
        _text("type"),
        _many("properties", "attrproperties/attrprop", "property", Trait),
        _text("ifnull"),
    ),
    Param: (_text("pengine"), _text("ptype"), *_EXPRESSION),
    Trait: (_text("ptype"), *_EXPRESSION),
}

_OPERANDS: dict[tuple[str, ...], str] = {("expr", "lefttop"): "leftop", ("expr", "righttop"): "rightop"}
#: Spellings that the specification itself uses in its examples.
OTHER_SPELLINGS: dict[type[Element], dict[tuple[str, ...], str]] = {
    Param: {("engine",): "pengine", **_OPERANDS},
    Trait: _OPERANDS,
}

_GROUPS = {"metadata": Metadata, "expression": Expression}


def made(kind: type[Construct], values: dict[str, Any]) -> Construct:
    """The construct with these values, by the slots' field names."""
    plain: dict[str, Any] = {}
    groups: dict[str, dict[str, Any]] = {}
    for field, value in values.items():
        group, _, name = field.rpartition(".")
        (groups.setdefault(group, {}) if group else plain)[name] = value
    return kind(**plain, **{group: _GROUPS[group](**fields) for group, fields in groups.items()})
