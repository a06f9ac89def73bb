"""An expression as a tree. An operator is a call, under its name in the dictionary."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Name:
    name: str
    #: The node that the attribute comes from, if the expression says.
    origin: str = ""


@dataclass(frozen=True)
class Constant:
    #: As it was written. None is null.
    text: str | None
    data_type: str


@dataclass(frozen=True)
class Parameter:
    """`:name`, a value that is given at run time."""

    name: str


@dataclass(frozen=True)
class TypeName:
    name: str


@dataclass(frozen=True)
class Call:
    function: str
    arguments: "tuple[Term, ...]" = ()


Term: TypeAlias = Name | Constant | Parameter | TypeName | Call


def walk(term: Term) -> Iterator[Term]:
    """The term and all inside it, from left to right."""
    pending = [term]
    while pending:
        yield (each := pending.pop())
        if isinstance(each, Call):
            pending += reversed(each.arguments)
