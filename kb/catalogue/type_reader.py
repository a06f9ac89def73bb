"""Reading the type of a parameter from RDF."""

from itertools import islice, product

from pyoxigraph import BlankNode, NamedNode, Store

from flowkb.kb.catalogue.types import DEEPEST_GENERIC, Applied, Type, Variable, intersection
from flowkb.kb.sources.extent import MOST_MEMBERS
from flowkb.kb.sparql.graph import Resource, list_items, objects
from flowkb.kb.vocabulary import FK, MLV, OWL, RDF, RDFS

#: The most types that one parameter's alternatives may multiply out to.
MOST_ALTERNATIVES = 4096

#: The parameters whose type is more than one name.
COMPOSITE_PARAMETERS = """
    SELECT DISTINCT ?parameter {
        [] mlv:parameter ?parameter LATERAL { ?parameter a ?t }
        FILTER (isBlank(?t) || ?t = owl:Thing || EXISTS { ?parameter a ?other FILTER (?other != ?t) })
    }"""
# Editors add these to whatever they save, and they say nothing of a field.
_NOT_BOUNDS = {OWL + "NamedIndividual", MLV + "type"}
_CLASSES = {OWL + "Class", OWL + "Restriction", RDFS + "Class"}


class MalformedTypeError(Exception):
    """A parameter's type cannot be read. The message continues a sentence about the parameter."""


class TypeReader:
    """Types are read as alternatives, each an intersection. A variable is named by its blank node."""

    def __init__(self, graph: Store) -> None:
        self._graph = graph
        self._read: dict[tuple[Resource, int], tuple[Type, ...]] = {}

    def field(self, node: Resource, level: int = 0) -> tuple[Type, ...]:
        """The types that a parameter or a variable is described with."""
        described = objects(self._graph, node, RDF + "type")
        return self._all_of([each for each in described if each.value not in _NOT_BOUNDS], level)

    def applications(self, node: Resource, level: int = 0) -> tuple[Type, ...]:
        """The generic parents of a node, each with the node's generic parameter."""
        parameters = objects(self._graph, node, MLV + "genericParameter")
        parents = self._parents(node)
        if isinstance(node, BlankNode) and not parents:
            raise MalformedTypeError("has an mlv:genericParameter with no mlv:parent to name the generic type")
        if level >= DEEPEST_GENERIC:
            raise MalformedTypeError(f"nests generic types more than {DEEPEST_GENERIC} deep, or in a circle")
        generics = [parent.value for parent in parents if isinstance(parent, NamedNode)]
        arguments = self._all_of(parameters, level + 1)
        return tuple(intersection(Applied(generic, argument) for generic in generics) for argument in arguments)

    def _all_of(self, nodes: list[Resource], level: int) -> tuple[Type, ...]:
        alternatives: tuple[Type, ...] = ((),)
        for node in nodes:
            pairs = list(islice(product(alternatives, self._expression(node, level)), MOST_ALTERNATIVES + 1))
            if len(pairs) > MOST_ALTERNATIVES:
                raise MalformedTypeError(f"has more than {MOST_ALTERNATIVES} alternative types")
            alternatives = tuple(dict.fromkeys(intersection(left + right) for left, right in pairs))
            if any(len(each) > MOST_MEMBERS for each in alternatives):
                raise MalformedTypeError(f"is of more than {MOST_MEMBERS} types at once")
        return alternatives

    def _expression(self, node: Resource, level: int) -> tuple[Type, ...]:
        if isinstance(node, NamedNode):
            return (intersection([node.value]),)
        # A node that several others share would otherwise be read once for each path to it.
        if (node, level) not in self._read:
            self._read[node, level] = self._anonymous(node, level)
        return self._read[node, level]

    def _anonymous(self, node: BlankNode, level: int) -> tuple[Type, ...]:
        if level > 2 * DEEPEST_GENERIC:
            raise MalformedTypeError(f"has a type that nests over {2 * DEEPEST_GENERIC} deep, or is defined by itself")
        if objects(self._graph, node, MLV + "genericParameter"):
            return self.applications(node, level)
        deeper = level + 1
        if members := self._members(node, OWL + "intersectionOf") or objects(self._graph, node, MLV + "parent"):
            return self._all_of(members, deeper)
        if members := self._members(node, OWL + "unionOf") or self._members(node, FK + "choiceOf"):
            return tuple(dict.fromkeys(each for member in members for each in self._expression(member, deeper)))
        if any(each.value in _CLASSES for each in objects(self._graph, node, RDF + "type")):
            raise MalformedTypeError("has an anonymous OWL class as its type. Give the class a name")
        if parents := self._parents(node):
            return self._all_of(parents, deeper)
        bounds = self.field(node, deeper)
        if len(bounds) != 1:
            raise MalformedTypeError("has a variable whose bound is a union. Give the union a name")
        return ((Variable(node.value, bounds[0]),),)

    def _parents(self, node: Resource) -> list[Resource]:
        """Its mlv:parent, or else the nearest of its superclasses, which the reasoner has closed."""

        def above(each: Resource) -> list[Resource]:
            return [upper for upper in objects(self._graph, each, RDFS + "subClassOf") if upper != each]

        if parents := objects(self._graph, node, MLV + "parent"):
            return parents
        named = [each for each in above(node) if isinstance(each, NamedNode) and each.value != OWL + "Thing"]
        return [each for each in named if not any(each in above(o) and o not in above(each) for o in named)]

    def _members(self, node: Resource, predicate: str) -> list[Resource]:
        heads = objects(self._graph, node, predicate)
        items = [item for head in heads for item in list_items(self._graph, head)]
        members = [item for item in items if isinstance(item, NamedNode | BlankNode)]
        if heads and (not members or len(members) < len(items)):
            raise MalformedTypeError("has a union, intersection or choice that is not a list of types")
        return members
