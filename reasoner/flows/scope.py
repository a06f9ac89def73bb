"""Which input attribute a name in a param stands for."""

from typing import NamedTuple

from flowkb.kb.expressions.model import Name
from flowkb.kb.xlm.structure import Structure


class Place(NamedTuple):
    """An attribute, by its place and that of its input schema."""

    schema: int
    attribute: int


class Scope:
    """The attributes that one node receives."""

    def __init__(self, structure: Structure, place: int) -> None:
        nodes = structure.flow.nodes
        self._inputs = nodes[place].inputs
        self._origins = {nodes[link.source].name: link.fills for link in structure.entering[place]}
        self._exact: dict[str, list[Place]] = {}
        self._folded: dict[str, list[Place]] = {}
        for number, schema in enumerate(self._inputs):
            for position, attribute in enumerate(schema.attributes):
                self._exact.setdefault(attribute.name, []).append(Place(number, position))
                self._folded.setdefault(attribute.name.casefold(), []).append(Place(number, position))

    def find(self, name: Name) -> list[Place]:
        """Each attribute of that name, or else of that name in another letter case. `node.name` is that node's."""
        if name.origin and (whole := self._exact.get(f"{name.origin}.{name.name}")):
            return whole
        found = self._exact.get(name.name) or self._folded.get(name.name.casefold(), [])
        return [each for each in found if each.schema == self._origins.get(name.origin)] if name.origin else found

    def spelling(self, name: Name) -> str:
        """The name as the schema has it, or as it was written if no schema does."""
        if found := self.find(name):
            return self._inputs[found[0].schema].attributes[found[0].attribute].name
        return f"{name.origin}.{name.name}" if name.origin else name.name
