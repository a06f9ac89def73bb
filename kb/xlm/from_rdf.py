"""Reading the flows that an RDF document describes."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from pyoxigraph import BlankNode, Literal, NamedNode, Triple

from flowkb.kb.errors import InputError, did_you_mean, near_spellings
from flowkb.kb.vocabulary import PACKAGE, RDF, XLM, local_name
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.from_tree import flow_from_tree
from flowkb.kb.xlm.layout import LAYOUT, Construct, made
from flowkb.kb.xlm.markup import Tag, is_name, markup, refuse_unwritable
from flowkb.kb.xlm.model import NODE_TYPES, Attribute, Edge, Element, Flow, Info, Node, Other, trait, value_of
from flowkb.kb.xlm.to_rdf import part_iri
from flowkb.kb.xlm.to_tree import flow_to_tree

_TYPE = RDF + "type"
#: The links that a document may give in place of the property that they are read from.
_SHORTHANDS = {Node: ("pe", conventions.PE), Attribute: ("semanticType", conventions.SEMANTIC_TYPE)}


class Described(NamedTuple):
    #: By the IRI that each has in a store.
    flows: dict[str, Flow]
    #: What else the document says, with the flows' parts under those IRIs.
    rest: list[Triple]


def flows_from_rdf(
    triples: Sequence[Triple], lines: Iterable[int], file: str, iri_of: Callable[[Any, int], str]
) -> Described:
    """`lines` has the line of each triple, if that is known. `iri_of` names the n-th flow, given its node."""
    reader = _Reader(triples, lines, file)
    roots = [node for node, said in reader.said.items() if NamedNode(XLM + "Flow") in said.get(_TYPE, ())]
    flows = {}
    for number, root in enumerate(roots):
        iri = iri_of(root, number)
        # Going through the tree gives the same padding, order and checks as the other encodings have.
        flows[iri] = flow_from_tree(flow_to_tree(reader.construct(Flow, root, iri), file), file)
    renamed = reader.renamed.get
    rest = [
        Triple(renamed(subject, subject), predicate, renamed(value, value))
        for subject, predicate, value in triples
        if subject not in reader.renamed or not _is_ours(predicate.value, value)
    ]
    return Described(flows, rest)


def _is_ours(predicate: str, value: Any) -> bool:
    return predicate.startswith(XLM) or (predicate == _TYPE and str(value).startswith(f"<{XLM}"))


@cache
def _derived() -> frozenset[str]:
    """The terms that follow from the others, as in a store's export."""
    return frozenset(re.findall(r"(?m)^xlm:(\w+)", (PACKAGE / "ontology" / "xlm-derived.ttl").read_text("utf-8")))


class _Reader:
    def __init__(self, triples: Sequence[Triple], lines: Iterable[int], file: str) -> None:
        self._file = file
        self.said: dict[Any, dict[str, dict[Any, None]]] = {}
        self.renamed: dict[Any, Any] = {}
        #: XML has no way to share a blank node, and copies of copies would multiply.
        self._copied: set[Any] = set()
        for subject, predicate, value in triples:
            self.said.setdefault(subject, {}).setdefault(predicate.value, {})[value] = None
        self._lines = dict(reversed([(triple.subject, line) for triple, line in zip(triples, lines, strict=False)]))

    def construct(self, kind: type[Construct], node: Any, iri: str) -> Construct:
        if node in self.renamed:
            raise self._fault(node, f"this {kind.__name__.lower()} is a part of two things. Give each its own.")
        self.renamed[node] = NamedNode(iri)
        self._refuse_strangers(kind, node)
        values: dict[str, Any] = {"line": self._lines.get(node), "others": self._others(node, iri)}
        for slot in LAYOUT[kind]:
            if slot.holds:
                parts = enumerate(self._parts(node, slot.predicate))
                values[slot.field] = tuple(
                    self.construct(slot.holds, part, part_iri(iri, slot.predicate, place)) for place, part in parts
                )
            else:
                values[slot.field] = self._text(node, slot.predicate)
        self._complete(kind, node, values)
        return made(kind, values)

    def _complete(self, kind: type[Element], node: Any, values: dict[str, Any]) -> None:
        """Fill in what the document gives by a link or a class."""
        if kind is Edge:
            for field, predicate in (("source", "from"), ("target", "to")):
                for end in self._values(node, predicate):
                    name = self._text(end, "name") or local_name(end.value)
                    if values[field] not in ("", name):
                        raise self._fault(node, f"this edge has both {values[field]!r} and {name!r} as its {field}.")
                    values[field] = name
        if kind is Node and not values["type"]:
            classes = self.said[node].get(_TYPE, ()) if node in self.said else ()
            values["type"] = next((each for each in reversed(NODE_TYPES) if NamedNode(XLM + each) in classes), "")
        if kind is Info and values["name"]:
            self._check_name(node, values["name"])
        if kind in _SHORTHANDS:
            predicate, ptype = _SHORTHANDS[kind]
            if value_of(values["properties"], ptype) is None:
                values["properties"] += tuple(trait(ptype, each.value) for each in self._values(node, predicate))

    def _others(self, node: Any, iri: str) -> tuple[Other, ...]:
        others = []
        for place, part in enumerate(self._parts(node, "other")):
            self.renamed[part] = NamedNode(part_iri(iri, "other", place))
            others.append(Other(*(self._text(part, predicate) for predicate in Other._fields)))
            if others[-1].within.count("/") > 3:
                raise self._fault(part, "xlm:within is the path to an element of xLM, such as schemata/parameter.")
            for name in filter(None, (others[-1].name, *others[-1].within.split("/"))):
                self._check_name(part, name)
        said = self.said.get(node, {}).items()
        foreign = (self._as_tag(name, each, 0) for name, found in said for each in found if not _is_ours(name, each))
        # An export has such a statement both ways, and it is kept once.
        stated = set(others)
        return (*others, *(new for tag in foreign if (new := Other("", "", markup(tag))) not in stated))

    def _as_tag(self, predicate: str, value: Any, depth: int) -> Tag:
        """A statement in another vocabulary, as RDF/XML would have it."""
        name = re.search(r"[A-Za-z_][A-Za-z0-9_.-]{0,200}$", predicate)
        if not name or depth > 8 or isinstance(value, Triple) or value in self._copied:
            raise InputError(f"what a flow's part says with <{predicate}> cannot be kept in xLM.", self._file)
        tag = Tag(f"ns:{name[0]}", {"xmlns:ns": predicate[: name.start()]})
        if isinstance(value, Literal):
            refuse_unwritable(value.value, self._file)
            tag.content.append(value.value)
            if value.language:
                tag.attributes["xml:lang"] = value.language
            elif str(value).endswith(">"):
                tag.attributes |= {"xmlns:rdf": RDF, "rdf:datatype": value.datatype.value}
        elif isinstance(value, BlankNode):
            self._copied.update([value] * bool(depth))
            tag.attributes |= {"xmlns:rdf": RDF, "rdf:parseType": "Resource"}
            said = self.said.get(value, {}).items()
            tag.content += (self._as_tag(inner, each, depth + 1) for inner, found in said for each in found)
        else:
            tag.attributes |= {"xmlns:rdf": RDF, "rdf:resource": value.value}
        return tag

    def _refuse_strangers(self, kind: type[Element], node: Any) -> None:
        own = {"position", "other", *(slot.predicate for slot in LAYOUT[kind])}
        for name in (each.removeprefix(XLM) for each in self.said.get(node, ()) if each.startswith(XLM)):
            if name not in own and name not in _derived():
                hint = did_you_mean(f"xlm:{each}" for each in near_spellings(name, own))
                raise self._fault(node, f"an xlm:{kind.__name__} has no xlm:{name}.{hint}")

    def _values(self, node: Any, predicate: str) -> list[Any]:
        return list(self.said.get(node, {}).get(XLM + predicate, ()))

    def _parts(self, node: Any, predicate: str) -> list[Any]:
        """In the order of their positions, and with none, in that of the document."""
        parts = self._values(node, predicate)
        if not all(isinstance(part, NamedNode | BlankNode) for part in parts):
            raise self._fault(node, f"xlm:{predicate} takes a node of the graph, such as [ ... ], not text.")
        positions = {part: self._text(part, "position") for part in parts}
        for part, position in positions.items():
            if position and not re.fullmatch("[0-9]{1,18}", position):
                raise self._fault(part, f"xlm:position is a whole number, not {position!r}.")
        return sorted(parts, key=lambda part: int(positions[part] or 10**18))

    def _text(self, node: Any, predicate: str) -> str:
        found = self._values(node, predicate)
        if len(found) > 1:
            raise self._fault(node, f"xlm:{predicate} is given twice, as {found[0]} and {found[1]}. Keep one.")
        if found and not isinstance(found[0], Literal):
            raise self._fault(node, f"xlm:{predicate} takes text in quotes, not {found[0]}.")
        text: str = found[0].value if found else ""
        refuse_unwritable(text, self._file, self._lines.get(node))
        return text

    def _check_name(self, node: Any, name: str) -> None:
        if not is_name(name):
            raise self._fault(node, f"{name!r} cannot be the name of an xLM element: it is not an XML name.")

    def _fault(self, node: Any, cause: str) -> InputError:
        return InputError(cause, self._file, self._lines.get(node))
