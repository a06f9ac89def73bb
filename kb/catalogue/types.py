"""Type expressions: named types, generic types with an argument, variables, and intersections."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias
from urllib.parse import quote

from flowkb.kb.errors import InputError
from flowkb.kb.vocabulary import OWL

#: How deep generic types may nest in a catalogue or a goal.
DEEPEST_GENERIC = 8
THING = OWL + "Thing"
COMPOSITE = "urn:flowkb:type:"


class Applied(NamedTuple):
    """A generic type with its argument: `link<scan>`."""

    generic: str
    argument: "Type"


class Variable(NamedTuple):
    name: str
    bound: "Type"


Member: TypeAlias = str | Applied | Variable
#: A field of this type is of every member. Members are sorted; with none it can be anything.
Type: TypeAlias = tuple[Member, ...]
#: The type that each variable, by name, has taken.
Binding: TypeAlias = Mapping[str, Type]


def intersection(members: Iterable[Member]) -> Type:
    unique = tuple(member for member in dict.fromkeys(members) if member != THING)
    return unique if len(unique) < 2 else tuple(sorted(unique, key=lambda member: type_text((member,))))


def walk(expression: Type) -> Iterator[Member]:
    """Every member, at any depth."""
    for member in expression:
        yield member
        if not isinstance(member, str):
            yield from walk(member[1])


def names_in(expression: Type) -> list[str]:
    members = (member for member in walk(expression) if not isinstance(member, Variable))
    return [member if isinstance(member, str) else member.generic for member in members]


def variables_in(expression: Type) -> list[Variable]:
    return [member for member in walk(expression) if isinstance(member, Variable)]


def depth(expression: Type) -> int:
    """How many generic types are nested in it."""
    inner = (depth(member[1]) + isinstance(member, Applied) for member in expression if not isinstance(member, str))
    return max(inner, default=0)


def substitute(expression: Type, binding: Binding) -> Type:
    """The type with each variable replaced by what it has taken, or else by its bound."""
    members: list[Member] = []
    for member in expression:
        if isinstance(member, Variable):
            members += binding[member.name] if member.name in binding else substitute(member.bound, binding)
        elif isinstance(member, Applied):
            members.append(Applied(member.generic, substitute(member.argument, binding)))
        else:
            members.append(member)
    return intersection(members)


def type_text(expression: Type, name: Callable[[str], str] = str, between: str = " & ") -> str:
    """The type written out. With the defaults, `type_from_text` reads a type with no variable back."""

    if len(expression) == 1 and isinstance(expression[0], str):
        return name(expression[0])

    def written(member: Member) -> str:
        if isinstance(member, str):
            return name(member)
        inner = type_text(member[1], name, between)
        if isinstance(member, Applied):
            return f"{name(member.generic)}<{inner}>"
        return f"?{member.name}"

    return between.join(map(written, expression)) or name(THING)


def type_iri(expression: Type) -> str:
    """The one IRI that stands for this type in RDF."""
    text = type_text(expression)
    return text if expression in ((), (text,)) else COMPOSITE + quote(text, safe=":/")


def type_from_text(
    text: str, resolve: Callable[[str], str] = str, is_name: Callable[[str], bool] = lambda _: False
) -> Type:
    """The type that `a&b<c>` stands for. Text that `is_name` as a whole is never taken apart."""
    if text.count("<") > 4 * DEEPEST_GENERIC:
        raise InputError(f"Generic types nest {DEEPEST_GENERIC} deep at most.")
    text = text.strip()
    if is_name(text):
        return intersection([resolve(text)])
    # An IRI can hold a bare &, but no space.
    parts = split_outside_brackets(text, " & " if resolve is str else "&")
    if len(parts) > 1:
        return intersection(member for part in parts for member in type_from_text(part, resolve, is_name))
    head, bracket, rest = text.partition("<")
    if not text or ">" in head or (bracket and not (rest.endswith(">") and rest[:-1].strip())):
        raise InputError(f"{text!r} is not a type. Write one as name, generic<name> or name&name.")
    if not bracket or not head.strip():
        return intersection([resolve(rest[:-1] or text)])
    result = (Applied(resolve(head.strip()), type_from_text(rest[:-1], resolve, is_name)),)
    if depth(result) > DEEPEST_GENERIC:
        raise InputError(f"Generic types nest {DEEPEST_GENERIC} deep at most.")
    return result


def split_outside_brackets(text: str, separator: str) -> list[str]:
    parts: list[str] = []
    for piece in text.split(separator):
        if parts and parts[-1].count("<") > parts[-1].count(">"):
            parts[-1] += separator + piece
        else:
            parts.append(piece)
    return parts
