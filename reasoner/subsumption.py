"""Comparing type expressions, from what the reasoner found about named types."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from flowkb.kb.catalogue.model import Catalogue, Parameter
from flowkb.kb.catalogue.types import Applied, Binding, Member, Type, Variable, intersection
from flowkb.kb.vocabulary import IDENTIFIER


class Ancestry(NamedTuple):
    """All that a field of some type is."""

    names: frozenset[str]
    applications: tuple[Applied, ...]


class Subsumption:
    """The order of one catalogue's types. Only a pattern may have variables."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._ancestries: dict[Type, Ancestry] = {}
        self._simplest: dict[Type, Type] = {}

    def ancestry(self, field: Type) -> Ancestry:
        if found := self._ancestries.get(field):
            return found
        if len(field) == 1 and isinstance(name := field[0], str):
            # For one named type, the reasoner has already applied the definitions.
            found = Ancestry(
                frozenset(self._catalogue.above.get(name, (name,))), self._catalogue.applications.get(name, ())
            )
            return self._ancestries.setdefault(field, found)
        own = [member for member in field if isinstance(member, Applied)]
        names = {member if isinstance(member, str) else member[0] for member in field}
        while True:
            above = frozenset(chain.from_iterable(self._catalogue.above.get(name, (name,)) for name in names))
            inherited = (each for name in sorted(names) for each in self._catalogue.applications.get(name, ()))
            found = self._ancestries[field] = Ancestry(above, tuple(dict.fromkeys([*own, *inherited])))
            implied = [
                name
                for definition, implied_names in self._catalogue.definitions
                if not above.issuperset(implied_names) and self.is_subtype(field, definition)
                for name in implied_names
            ]
            if not implied:
                return found
            names.update(implied)

    def is_subtype(self, field: Type, wanted: Type) -> bool:
        ancestry = self.ancestry(field)
        for member in wanted:
            if isinstance(member, str):
                if member not in ancestry.names:
                    return False
            elif not any(self.is_subtype(argument, member[1]) for argument in self._arguments(ancestry, member[0])):
                return False
        return True

    def matches(self, field: Type, pattern: Type, binding: Binding) -> Iterator[Binding]:
        """Each extension of the binding under which the field meets the pattern."""
        if not pattern:
            yield binding
            return
        for extended in self._match_member(field, pattern[0], binding):
            yield from self.matches(field, pattern[1:], extended)

    def meets(self, field: Type, parameter: Parameter, binding: Binding) -> bool:
        """Whether the field meets the input with these variables bound, and any others free."""
        names = self.ancestry(field).names
        for pattern in parameter.alternatives:
            if names.issuperset(pattern):
                return True
            composite = any(type(member) is not str for member in pattern)
            if composite and next(self.matches(field, pattern, binding), None) is not None:
                return True
        return False

    def simplest(self, field: Type) -> Type:
        """One spelling for all equivalent ways to write a type with these members."""
        if field not in self._simplest:
            members = list(intersection(map(self._representative, field)))
            for member in list(members):
                others = tuple(other for other in members if other != member)
                if others and self.is_subtype(others, (member,)):
                    members.remove(member)
            self._simplest[field] = tuple(members)
        return self._simplest[field]

    def identifiers(self, field: Type) -> list[Type]:
        """The members of the type that lie strictly below type:identifier."""
        if IDENTIFIER not in self.ancestry(field).names:
            return []
        members = ((member,) for member in self.simplest(field))
        top = (IDENTIFIER,)
        return [each for each in members if self.is_subtype(each, top) and not self.is_subtype(top, each)]

    def joinable(self, left: Type, right: Type) -> bool:
        """Whether fields of these types can be the two sides of a join."""
        return any(
            self.is_subtype(one, other)
            or self.is_subtype(other, one)
            or bool(self._catalogue.joinable & self.ancestry(one).names & self.ancestry(other).names)
            for one in self.identifiers(left)
            for other in self.identifiers(right)
        )

    def can_be_equal(self, left: Type, right: Type) -> bool:
        """Whether fields of these types can be matched as part of a key, which need not be all identifiers."""
        if self.identifiers(left) or self.identifiers(right):
            return self.joinable(left, right)
        return self.is_subtype(left, right) or self.is_subtype(right, left)

    def data_type(self, field: Type) -> str | None:
        """How the field is stored: by the most specific of its types that says, or else that has a native code."""
        catalogue = self._catalogue
        for stated in (catalogue.data_types, catalogue.native_types):
            if known := stated.keys() & self.ancestry(field).names:
                return stated[max(sorted(known), key=lambda name: len(catalogue.above.get(name, ())))]
        return None

    def _match_member(self, field: Type, member: Member, binding: Binding) -> Iterator[Binding]:
        if isinstance(member, str):
            if member in self.ancestry(field).names:
                yield binding
        elif isinstance(member, Variable):
            taken = binding.get(member.name, self.simplest(field))
            if self.is_subtype(field, taken) and self.is_subtype(taken, field):
                yield from self.matches(field, member.bound, {**binding, member.name: taken})
        else:
            arguments = list(dict.fromkeys(map(self.simplest, self._arguments(self.ancestry(field), member.generic))))
            for argument in arguments:
                # Below link<scan> is also below link<blob>, but a variable takes the most specific.
                if not any(other != argument and self.is_subtype(other, argument) for other in arguments):
                    yield from self.matches(argument, member.argument, binding)

    def _arguments(self, ancestry: Ancestry, generic: str) -> Iterator[Type]:
        above = self._catalogue.above
        return (each.argument for each in ancestry.applications if generic in above.get(each.generic, (each.generic,)))

    def _representative(self, member: Member) -> Member:
        if not isinstance(member, str):
            return Applied(str(self._representative(member[0])), self.simplest(member[1]))
        above = self._catalogue.above
        size = len(above.get(member, ()))
        # Types with as many ancestors as a descendant of theirs are equivalent to it.
        return next(
            (name for name in above.get(member, ()) if ":" in name and len(above.get(name, ())) == size),
            member,
        )
