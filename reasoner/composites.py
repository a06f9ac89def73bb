"""One name for each *composite* type (a generic type with its argument, or an intersection), for rules to compare.

Every PE writes `link<scan>` with a blank node of its own. Comparing those would take time and space
that grow with the square of their number; comparing the few distinct types does not. So with T for the one IRI of
`link<scan>`, a parameter of that type gets these triples:

    parameter fk:fieldType T .     T a fk:CompositeType ; fk:generic link ; fk:argument scan .

An intersection has two fk:member triples: its first member, and the intersection of the rest.
"""

import hashlib

from pyoxigraph import BlankNode, Store

from flowkb.kb.catalogue.type_reader import MalformedTypeError, TypeReader
from flowkb.kb.catalogue.types import Applied, Type, Variable, substitute, type_iri, type_text, variables_in
from flowkb.kb.sparql.graph import Resource, select
from flowkb.kb.vocabulary import FK, RDF

# The parameters whose type is more than one name.
_COMPOSITE_PARAMETERS = """
    SELECT DISTINCT ?parameter {
        [] mlv:parameter ?parameter LATERAL { ?parameter a ?t }
        FILTER (isBlank(?t) || ?t = owl:Thing || EXISTS { ?parameter a ?other FILTER (?other != ?t) })
    }"""
# A generic type with an argument that is named, or that a class is defined by.
_APPLICATIONS_IN_THE_HIERARCHY = """
    SELECT DISTINCT ?node {
        ?node mlv:genericParameter []
        FILTER (isIRI(?node) || EXISTS { ?below rdfs:subClassOf ?node FILTER (?below NOT IN (?node, owl:Nothing)) })
    }"""


def name_composites(graph: Store) -> bytes:
    """Triples that give each composite type its structure, and tie parameters and classes to it.

    A type that cannot be read is skipped here, and reported when the PEs are read.
    """
    reader = TypeReader(graph)
    namer = _Namer()
    for (parameter,) in select(graph, _COMPOSITE_PARAMETERS):
        try:
            alternatives = reader.field(parameter)
        except MalformedTypeError:
            continue
        for alternative in alternatives:
            namer.tie_parameter(parameter, alternative)
    for (node,) in select(graph, _APPLICATIONS_IN_THE_HIERARCHY):
        try:
            applications = reader.applications(node)
        except MalformedTypeError:
            continue
        for application in applications:
            if application:
                namer.tie_class(node, application)
    return "".join(sorted(namer.lines)).encode()


class _Namer:
    """The types that are named so far, and the N-Triples that describe them."""

    def __init__(self) -> None:
        self.lines: set[str] = set()
        self._names: dict[Type, str] = {}

    def tie_parameter(self, parameter: Resource, expression: Type) -> None:
        """State a parameter's type with its variables at their bounds, and if it has any, also with them open."""
        self._state(str(parameter), "fieldType", self._name(substitute(expression, {})))
        if variables_in(expression):
            self._state(str(parameter), "openType", self._name(expression))

    def tie_class(self, node: Resource, application: Type) -> None:
        """State that a class lies below the generic type that it applies."""
        name = self._name(substitute(application, {}))
        self._state(str(node), "subtypeOf", name)
        # A named one is a type of its own, below the application. An anonymous one is the application.
        if isinstance(node, BlankNode):
            self._state(name, "subtypeOf", str(node))

    def _state(self, subject: str, predicate: str, value: str) -> None:
        self.lines.add(f"{subject} <{FK}{predicate}> {value} .\n")

    def _name(self, expression: Type) -> str:
        """The type's node, as N-Triples writes it. The first time, the type is described too."""
        if expression not in self._names:
            self._names[expression] = self._describe(expression)
        return self._names[expression]

    def _describe(self, expression: Type) -> str:
        match expression:
            case (str(iri),):
                return f"<{iri}>"
            case (Variable(name, bound),):
                node = f"_:{name}"
                self._state(node, "bound", self._name(substitute(bound, {})))
            case (Applied(generic, argument),):
                node = self._new_node(expression)
                self._state(node, "generic", f"<{generic}>")
                self._state(node, "argument", self._name(argument))
            case _:
                node = self._new_node(expression)
                # The type with no member is owl:Thing, which has no structure.
                if expression:
                    self._state(node, "member", self._name(expression[:1]))
                    self._state(node, "member", self._name(expression[1:]))
        return node

    def _new_node(self, expression: Type) -> str:
        """An IRI for a composite type, or a blank node if it has variables."""
        if variables_in(expression):
            digest = hashlib.sha256(type_text(expression).encode()).hexdigest()
            return f"_:o{digest[:24]}"
        node = f"<{type_iri(expression)}>"
        self.lines.add(f"{node} <{RDF}type> <{FK}CompositeType> .\n")
        return node
