"""One name for each generic type and intersection, so that rules can compare them.

Every PE writes `link<scan>` with a blank node of its own. Comparing those would take time and space
that grow with the square of their number; comparing the few distinct types does not.
"""

import hashlib

from pyoxigraph import BlankNode, Store

from flowkb.kb.catalogue.type_reader import COMPOSITE_PARAMETERS, MalformedTypeError, TypeReader
from flowkb.kb.catalogue.types import (
    THING,
    Applied,
    Type,
    Variable,
    substitute,
    type_iri,
    type_text,
    variables_in,
)
from flowkb.kb.sparql.graph import select
from flowkb.kb.vocabulary import FK, RDF

# A generic type with an argument that is named, or that a class is defined by.
_APPLICATIONS_IN_THE_HIERARCHY = """
    SELECT DISTINCT ?node {
        ?node mlv:genericParameter []
        FILTER (isIRI(?node) || EXISTS { ?below rdfs:subClassOf ?node FILTER (?below NOT IN (?node, owl:Nothing)) })
    }"""


def name_composites(graph: Store) -> bytes:
    """Triples that give each such type its structure, and tie parameters and classes to it.

    A type that cannot be read is passed over here, and reported when the PEs are read.
    """
    reader, namer = TypeReader(graph), _Namer()
    for (parameter,) in select(graph, COMPOSITE_PARAMETERS):
        try:
            alternatives = reader.field(parameter)
        except MalformedTypeError:
            continue
        for alternative in alternatives:
            namer.say(str(parameter), "fieldType", namer.name(substitute(alternative, {})))
            if variables_in(alternative):
                namer.say(str(parameter), "openType", namer.name(alternative))
    for (node,) in select(graph, _APPLICATIONS_IN_THE_HIERARCHY):
        try:
            applications = reader.applications(node)
        except MalformedTypeError:
            continue
        for application in filter(None, applications):
            name = namer.name(substitute(application, {}))
            namer.say(str(node), "subtypeOf", name)
            # A named one is a type of its own, below the application. An anonymous one is the application.
            if isinstance(node, BlankNode):
                namer.say(name, "subtypeOf", str(node))
    return "".join(sorted(namer.lines)).encode()


class _Namer:
    def __init__(self) -> None:
        self.lines: set[str] = set()
        self._names: dict[Type, str] = {}

    def say(self, subject: str, predicate: str, value: str) -> None:
        self.lines.add(f"{subject} <{FK}{predicate}> {value} .\n")

    def name(self, expression: Type) -> str:
        if expression not in self._names:
            self._names[expression] = self._describe(expression)
        return self._names[expression]

    def _describe(self, expression: Type) -> str:
        first = expression[0] if expression else THING
        if len(expression) == 1 and isinstance(first, str):
            return f"<{first}>"
        if len(expression) == 1 and isinstance(first, Variable):
            self.say(f"_:{first.name}", "bound", self.name(substitute(first.bound, {})))
            return f"_:{first.name}"
        if variables_in(expression):
            name = f"_:o{hashlib.sha256(type_text(expression).encode()).hexdigest()[:24]}"
        else:
            name = f"<{type_iri(expression)}>"
            self.lines.add(f"{name} <{RDF}type> <{FK}CompositeType> .\n")
        if len(expression) > 1:
            self.say(name, "member", self.name(expression[:1]))
            self.say(name, "member", self.name(expression[1:]))
        elif isinstance(first, Applied):
            self.say(name, "generic", f"<{first.generic}>")
            self.say(name, "argument", self.name(first.argument))
        return name
