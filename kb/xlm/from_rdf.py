"""Reading the flows that an RDF document describes.

The document may name a flow's parts as it likes, or leave them blank. Each is renamed to the IRI that `to_rdf` gives
it. A *foreign* statement is one about a part in another vocabulary than xlm. It is kept among the part's `others`, as
XML, so that the other encodings have it too.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from pyoxigraph import BlankNode, Literal, NamedNode, Triple

from flowkb.kb.errors import InputError, did_you_mean, near_spellings
from flowkb.kb.vocabulary import PACKAGE, RDF, XLM, local_name
from flowkb.kb.xlm import conventions
from flowkb.kb.xlm.from_tree import flow_from_tree
from flowkb.kb.xlm.layout import LAYOUT, Construct, new_construct
from flowkb.kb.xlm.markup import Tag, is_name, markup, refuse_unwritable
from flowkb.kb.xlm.model import NODE_TYPES, Attribute, Edge, Flow, Info, Node, Other, XlmElement, trait, value_of
from flowkb.kb.xlm.to_rdf import part_iri
from flowkb.kb.xlm.to_tree import flow_to_tree

_TYPE = RDF + "type"
#: The end of a predicate's IRI that can be the name of an XML element.
_XML_NAME_AT_END = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,200}$")
#: How deep the blank nodes of a foreign statement may nest.
_DEEPEST_FOREIGN = 8
#: It sorts after any position that can be given, which has at most eighteen digits.
_NO_POSITION = 10**18


class DescribedFlows(NamedTuple):
    #: By the IRI that each has in a store.
    flows: dict[str, Flow]
    #: What else the document says, with the flows' parts under those IRIs.
    rest: list[Triple]


def flows_from_rdf(
    triples: Sequence[Triple], lines: Iterable[int], file: str, iri_of: Callable[[Any, int], str]
) -> DescribedFlows:
    """The flows among the triples, and the triples that are left.

    `lines` has the line of each triple, if that is known. `iri_of` names the n-th flow, given its RDF node.
    """
    reader = _RdfFlowReader(triples, lines, file)
    flows = {}
    for number, root in enumerate(reader.roots()):
        iri = iri_of(root, number)
        flow = reader.construct(Flow, root, iri)
        # Going through the tree gives the same padding, order and checks as the other encodings have.
        flows[iri] = flow_from_tree(flow_to_tree(flow, file), file)

    renamed = reader.renamed
    rest = []
    for subject, predicate, value in triples:
        if subject not in renamed or not _is_xlm(predicate.value, value):
            rest.append(Triple(renamed.get(subject, subject), predicate, renamed.get(value, value)))
    return DescribedFlows(flows, rest)


def _is_xlm(predicate: str, value: Any) -> bool:
    """Whether a statement is in the xlm vocabulary, by its predicate or by the class that it gives."""
    return predicate.startswith(XLM) or (predicate == _TYPE and str(value).startswith(f"<{XLM}"))


@cache
def _derived_terms() -> frozenset[str]:
    """The xlm terms that follow from the others. A store's export has them, so they are allowed."""
    ontology = (PACKAGE / "ontology" / "xlm-derived.ttl").read_text("utf-8")
    return frozenset(re.findall(r"(?m)^xlm:(\w+)", ontology))


class _RdfFlowReader:
    def __init__(self, triples: Sequence[Triple], lines: Iterable[int], file: str) -> None:
        self._file = file
        #: The values of each subject's predicates, once each and in the order of the document.
        self._graph: dict[Any, dict[str, dict[Any, None]]] = {}
        for subject, predicate, value in triples:
            self._graph.setdefault(subject, {}).setdefault(predicate.value, {})[value] = None
        #: The first line on which each subject is described.
        self._lines: dict[Any, int] = {}
        for triple, line in zip(triples, lines, strict=False):
            self._lines.setdefault(triple.subject, line)
        #: The new IRI of each subject that has been read as a part.
        self.renamed: dict[Any, Any] = {}
        #: The nested blank nodes that are in XML already. XML cannot share one, and copies of copies would multiply.
        self._copied: set[Any] = set()

    def roots(self) -> list[Any]:
        """The subjects that are flows."""
        return [subject for subject in self._graph if self._has_class(subject, "Flow")]

    def construct(self, kind: type[Construct], subject: Any, iri: str) -> Construct:
        """Read the subject, with all its parts, as a construct that is to have this IRI."""
        if subject in self.renamed:
            raise self._error(subject, f"this {kind.__name__.lower()} belongs to two elements. Give each its own copy.")
        self.renamed[subject] = NamedNode(iri)
        self._refuse_unknown_predicates(kind, subject)

        values: dict[str, Any] = {"line": self._lines.get(subject), "others": self._others(subject, iri)}
        for slot in LAYOUT[kind]:
            if slot.holds is None:
                values[slot.field] = self._text(subject, slot.predicate)
                continue
            parts = []
            for place, part in enumerate(self._parts(subject, slot.predicate)):
                parts.append(self.construct(slot.holds, part, part_iri(iri, slot.predicate, place)))
            values[slot.field] = tuple(parts)
        self._complete(kind, subject, values)
        return new_construct(kind, values)

    # What a document may give by a link or a class, in place of text

    def _complete(self, kind: type[XlmElement], subject: Any, values: dict[str, Any]) -> None:
        if kind is Edge:
            self._complete_end(subject, values, "source", "from")
            self._complete_end(subject, values, "target", "to")
        elif kind is Node:
            values["type"] = values["type"] or self._node_type(subject)
            self._complete_property(subject, values, conventions.PE, "pe")
        elif kind is Attribute:
            self._complete_property(subject, values, conventions.SEMANTIC_TYPE, "semanticType")
        elif kind is Info and values["name"]:
            self._check_xml_name(subject, values["name"])

    def _complete_end(self, edge: Any, values: dict[str, Any], field: str, predicate: str) -> None:
        """Take the name of an edge's source or target from the node that it links to."""
        for node in self._values(edge, predicate):
            name = self._text(node, "name") or local_name(node.value)
            if values[field] not in ("", name):
                raise self._error(edge, f"this edge has both {values[field]!r} and {name!r} as its {field}.")
            values[field] = name

    def _complete_property(self, subject: Any, values: dict[str, Any], ptype: str, predicate: str) -> None:
        """Add a property for each link, unless the construct has one of that ptype."""
        if value_of(values["properties"], ptype) is None:
            values["properties"] += tuple(trait(ptype, linked.value) for linked in self._values(subject, predicate))

    def _node_type(self, node: Any) -> str:
        for node_type in reversed(NODE_TYPES):
            if self._has_class(node, node_type):
                return node_type
        return ""

    # What the specification does not name

    def _others(self, subject: Any, iri: str) -> tuple[Other, ...]:
        """The subject's xlm:other parts, and then its foreign statements."""
        others = []
        for place, part in enumerate(self._parts(subject, "other")):
            self.renamed[part] = NamedNode(part_iri(iri, "other", place))
            others.append(self._other(part))
        # An export has a foreign statement both as itself and as an xlm:other, and it is kept once.
        stated = set(others)
        for predicate, value in self._statements(subject):
            if _is_xlm(predicate, value):
                continue
            foreign = Other("", "", markup(self._as_tag(predicate, value, depth=0)))
            if foreign not in stated:
                others.append(foreign)
        return tuple(others)

    def _other(self, part: Any) -> Other:
        other = Other(self._text(part, "within"), self._text(part, "name"), self._text(part, "text"))
        if other.within.count("/") > 3:
            raise self._error(part, "xlm:within is the path to an element of xLM, such as schemata/parameter.")
        for name in (other.name, *other.within.split("/")):
            if name:
                self._check_xml_name(part, name)
        return other

    def _as_tag(self, predicate: str, value: Any, depth: int) -> Tag:
        """A foreign statement, as RDF/XML would have it."""
        name = _XML_NAME_AT_END.search(predicate)
        if not name or depth > _DEEPEST_FOREIGN or isinstance(value, Triple) or value in self._copied:
            raise InputError(f"the property <{predicate}> on a part of a flow cannot be kept in xLM.", self._file)
        tag = Tag(f"ns:{name[0]}", {"xmlns:ns": predicate[: name.start()]})
        if isinstance(value, Literal):
            refuse_unwritable(value.value, self._file)
            tag.content.append(value.value)
            tag.attributes.update(_literal_attributes(value))
        elif isinstance(value, BlankNode):
            if depth > 0:
                self._copied.add(value)
            tag.attributes.update({"xmlns:rdf": RDF, "rdf:parseType": "Resource"})
            for inner_predicate, inner_value in self._statements(value):
                tag.content.append(self._as_tag(inner_predicate, inner_value, depth + 1))
        else:
            tag.attributes.update({"xmlns:rdf": RDF, "rdf:resource": value.value})
        return tag

    # Checked access to the graph

    def _statements(self, subject: Any) -> Iterator[tuple[str, Any]]:
        """The predicate and the value of each statement about the subject."""
        for predicate, values in self._graph.get(subject, {}).items():
            for value in values:
                yield predicate, value

    def _has_class(self, subject: Any, class_name: str) -> bool:
        return NamedNode(XLM + class_name) in self._graph.get(subject, {}).get(_TYPE, ())

    def _values(self, subject: Any, predicate: str) -> list[Any]:
        """The values of an xlm predicate, which is given by its local name."""
        return list(self._graph.get(subject, {}).get(XLM + predicate, ()))

    def _parts(self, subject: Any, predicate: str) -> list[Any]:
        """The subject's parts in the order of their positions, and then those with none, as the document has them."""
        parts = self._values(subject, predicate)
        for part in parts:
            if not isinstance(part, NamedNode | BlankNode):
                raise self._error(subject, f"xlm:{predicate} takes a node of the graph, such as [ ... ], not text.")
        return sorted(parts, key=self._position)

    def _position(self, part: Any) -> int:
        position = self._text(part, "position")
        if not position:
            return _NO_POSITION
        if not re.fullmatch("[0-9]{1,18}", position):
            raise self._error(part, f"xlm:position must be a whole number, not {position!r}.")
        return int(position)

    def _text(self, subject: Any, predicate: str) -> str:
        values = self._values(subject, predicate)
        if not values:
            return ""
        if len(values) > 1:
            raise self._error(subject, f"xlm:{predicate} is given twice, as {values[0]} and {values[1]}. Keep one.")
        literal = values[0]
        if not isinstance(literal, Literal):
            raise self._error(subject, f"xlm:{predicate} takes text in quotes, not {literal}.")
        refuse_unwritable(literal.value, self._file, self._lines.get(subject))
        return literal.value

    def _refuse_unknown_predicates(self, kind: type[XlmElement], subject: Any) -> None:
        allowed = {slot.predicate for slot in LAYOUT[kind]} | {"position", "other"}
        for predicate in self._graph.get(subject, ()):
            name = predicate.removeprefix(XLM)
            if predicate.startswith(XLM) and name not in allowed and name not in _derived_terms():
                hint = did_you_mean(f"xlm:{spelling}" for spelling in near_spellings(name, allowed))
                raise self._error(subject, f"an xlm:{kind.__name__} has no xlm:{name}.{hint}")

    def _check_xml_name(self, subject: Any, name: str) -> None:
        if not is_name(name):
            raise self._error(subject, f"{name!r} cannot be the name of an xLM element: it is not an XML name.")

    def _error(self, subject: Any, cause: str) -> InputError:
        return InputError(cause, self._file, self._lines.get(subject))


def _literal_attributes(literal: Literal) -> dict[str, str]:
    """The XML attributes that give a literal's language or its data type. A plain string needs none."""
    if literal.language:
        return {"xml:lang": literal.language}
    # N-Triples ends a literal with its data type's IRI, unless that is xsd:string.
    if str(literal).endswith(">"):
        return {"xmlns:rdf": RDF, "rdf:datatype": literal.datatype.value}
    return {}
