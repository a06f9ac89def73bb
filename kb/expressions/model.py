"""An expression as a tree. An operator is a call, under its name in the dictionary."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

#: In characters; and in terms, since the subject of a CASE is repeated for each WHEN.
LONGEST_EXPRESSION = 500_000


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


def rewrite(term: Term, replacement: Callable[[Term], Term | None]) -> Term:
    """The term with each outermost part replaced for which there is a replacement."""
    if (replaced := replacement(term)) is not None:
        return replaced
    return (
        Call(term.function, tuple(rewrite(each, replacement) for each in term.arguments))
        if isinstance(term, Call)
        else term
    )


def balanced(function: str, terms: Sequence[Term]) -> Term:
    """A long chain of AND or OR as a shallow tree."""
    half = len(terms) // 2
    return Call(function, (balanced(function, terms[:half]), balanced(function, terms[half:]))) if half else terms[0]


def members(function: str, term: Term) -> list[Term]:
    """The reverse of `balanced`."""
    if isinstance(term, Call) and term.function == function:
        return [each for argument in term.arguments for each in members(function, argument)]
    return [term]


def names_in(*terms: Term) -> list[str]:
    return list(dict.fromkeys(each.name for term in terms for each in walk(term) if isinstance(each, Name)))


def reads_clock(term: Term) -> bool:
    return any(isinstance(each, Call) and each.function.upper().startswith("CURRENT_") for each in walk(term))
