"""Reading the type of a parameter from RDF.

Unions are multiplied out, so that the result is a tuple of *alternatives*, each an intersection:

    a ex:public, [ owl:unionOf ( ex:scan ex:photo ) ]      public & scan, or photo & public
    a [ mlv:parent ex:link ; mlv:genericParameter ex:scan ]    link<scan>
    a [ a ex:scan ]                                        a variable whose bound is scan
"""

from itertools import islice, product

from pyoxigraph import BlankNode, NamedNode, Store

from flowkb.kb.catalogue.types import DEEPEST_GENERIC, THING, Applied, Type, Variable, intersection
from flowkb.kb.sources.extent import MOST_MEMBERS
from flowkb.kb.sparql.graph import Resource, list_items, objects
from flowkb.kb.vocabulary import FK, MLV, OWL, RDF, RDFS

#: The most types that one parameter's alternatives may multiply out to.
MOST_ALTERNATIVES = 4096

# Editors add these to whatever they save, and they say nothing of a field.
_NOT_BOUNDS = {OWL + "NamedIndividual", MLV + "type"}
_CLASSES = {OWL + "Class", OWL + "Restriction", RDFS + "Class"}


class MalformedTypeError(Exception):
    """A parameter's type cannot be read. The message continues a sentence about the parameter."""


class TypeReader:
    """Reads the types of one graph. A variable is named by its blank node, and `level` counts the nesting so far."""

    def __init__(self, graph: Store) -> None:
        self._graph = graph
        self._read: dict[tuple[Resource, int], tuple[Type, ...]] = {}

    def field(self, node: Resource, level: int = 0) -> tuple[Type, ...]:
        """The types that a parameter or a variable is described with."""
        described = objects(self._graph, node, RDF + "type")
        return self._all_of([bound for bound in described if bound.value not in _NOT_BOUNDS], level)

    def applications(self, node: Resource, level: int = 0) -> tuple[Type, ...]:
        """The generic parents of a node, each with the node's generic parameter."""
        parameters = objects(self._graph, node, MLV + "genericParameter")
        parents = self._parents(node)
        if isinstance(node, BlankNode) and not parents:
            raise MalformedTypeError("has an mlv:genericParameter with no mlv:parent to name the generic type")
        if level >= DEEPEST_GENERIC:
            raise MalformedTypeError(f"nests generic types more than {DEEPEST_GENERIC} deep, or in a cycle")
        generics = [parent.value for parent in parents if isinstance(parent, NamedNode)]
        alternatives = []
        for argument in self._all_of(parameters, level + 1):
            alternatives.append(intersection(Applied(generic, argument) for generic in generics))
        return tuple(alternatives)

    def _all_of(self, nodes: list[Resource], level: int) -> tuple[Type, ...]:
        """The intersection of the nodes' types: an alternative for each way to pick one from every node."""
        alternatives: tuple[Type, ...] = ((),)
        for node in nodes:
            pairs = list(islice(product(alternatives, self._expression(node, level)), MOST_ALTERNATIVES + 1))
            if len(pairs) > MOST_ALTERNATIVES:
                raise MalformedTypeError(f"has more than {MOST_ALTERNATIVES} alternative types")
            alternatives = tuple(dict.fromkeys(intersection(left + right) for left, right in pairs))
            if any(len(alternative) > MOST_MEMBERS for alternative in alternatives):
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
        members = self._members(node, OWL + "intersectionOf") or objects(self._graph, node, MLV + "parent")
        if members:
            return self._all_of(members, deeper)
        choices = self._members(node, OWL + "unionOf") or self._members(node, FK + "choiceOf")
        if choices:
            return self._any_of(choices, deeper)
        if any(kind.value in _CLASSES for kind in objects(self._graph, node, RDF + "type")):
            raise MalformedTypeError("has an anonymous OWL class as its type. Give the class a name")
        parents = self._parents(node)
        if parents:
            return self._all_of(parents, deeper)
        # Any other blank node is a variable.
        bounds = self.field(node, deeper)
        if len(bounds) != 1:
            raise MalformedTypeError("has a variable whose bound is a union. Give the union a name")
        return ((Variable(node.value, bounds[0]),),)

    def _any_of(self, nodes: list[Resource], level: int) -> tuple[Type, ...]:
        """The union of the nodes' types."""
        alternatives: list[Type] = []
        for node in nodes:
            alternatives += self._expression(node, level)
        return tuple(dict.fromkeys(alternatives))

    def _parents(self, node: Resource) -> list[Resource]:
        """The node's mlv:parent, or else the nearest of its superclasses, which the reasoner has closed."""
        parents = objects(self._graph, node, MLV + "parent")
        if parents:
            return parents
        named = [upper for upper in self._superclasses(node) if isinstance(upper, NamedNode) and upper.value != THING]
        nearest: list[Resource] = []
        for candidate in named:
            if not any(self._is_strictly_below(other, candidate) for other in named):
                nearest.append(candidate)
        return nearest

    def _superclasses(self, node: Resource) -> list[Resource]:
        return [upper for upper in objects(self._graph, node, RDFS + "subClassOf") if upper != node]

    def _is_strictly_below(self, lower: Resource, upper: Resource) -> bool:
        return upper in self._superclasses(lower) and lower not in self._superclasses(upper)

    def _members(self, node: Resource, predicate: str) -> list[Resource]:
        """The types in the RDF lists that are the node's values of this property."""
        heads = objects(self._graph, node, predicate)
        items = []
        for head in heads:
            items += list_items(self._graph, head)
        members = [item for item in items if isinstance(item, NamedNode | BlankNode)]
        if heads and (not members or len(members) < len(items)):
            raise MalformedTypeError("has a union, intersection or choice that is not a list of types")
        return members
