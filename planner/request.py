"""What is asked of the planner, and the form of what it finds."""

from typing import NamedTuple, TypeAlias

from flowkb.kb.catalogue.model import PE, Parameter, Port
from flowkb.kb.catalogue.types import Binding, Type
from flowkb.kb.vocabulary import FK, JOIN

#: The IRI of the stand-in source whose outputs are the fields that the user has.
HAVE = FK + "have"


class Request(NamedTuple):
    """Every name is resolved. A goal or a given field is a parameter, labelled by its type's name."""

    goal: tuple[Parameter, ...]
    have: tuple[Parameter, ...] = ()
    source: str | None = None
    sink: str | None = None
    #: PEs or operations.
    via: tuple[str, ...] = ()
    avoid: tuple[str, ...] = ()
    #: The engine that must be able to run every step.
    engine: str | None = None


class Use(NamedTuple):
    """A step of a plan."""

    pe: PE
    binding: Binding
    #: None for a join or a sink.
    port: Port | None = None
    #: The type of each of the port's parameters, with variables bound and choices made.
    outputs: tuple[Type, ...] = ()


#: A plan's steps in postfix order. A source starts a branch, a join unites the last two branches,
#: and any other step extends the last one. One branch is left at the end.
Recipe: TypeAlias = tuple[Use, ...]

JOIN_STEP = Use(PE(JOIN, (), ()), {})


def have_source(request: Request) -> PE:
    return PE(HAVE, (), (Port("1", request.have),), cost=0)
