"""What is asked of the planner, and the form of what it finds."""

import re
from typing import NamedTuple, TypeAlias

from flowkb.kb.catalogue.model import PE, Parameter, Port
from flowkb.kb.catalogue.types import Binding, Type
from flowkb.kb.vocabulary import FK, JOIN

#: The IRI of the stand-in source whose outputs are the fields that the user has.
HAVE = FK + "have"
#: Those of the other stand-ins: the step that takes the goals, the field that a role starts from, and a --where.
END, ROLE, FILTER = FK + "goal", FK + "role", FK + "filter"


class Role(NamedTuple):
    name: str
    #: The type of the field that it starts from.
    type: Type
    #: If it was named by a label: the PEs' outputs that have that.
    outputs: frozenset[tuple[str, str]]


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
    #: Types that some tuple on the way must have, though a clearing step may then drop them.
    passed: tuple[Parameter, ...] = ()
    #: The last tuple must have one output of each of these sets, by PE and label.
    outputs: tuple[frozenset[tuple[str, str]], ...] = ()
    #: Whether every join must look a row of a source up by its key.
    looks_up: bool = False


class Use(NamedTuple):
    """A step of a plan."""

    pe: PE
    binding: Binding
    #: None for a join or a sink.
    port: Port | None = None
    #: The type of each of the port's parameters, with variables bound and choices made.
    outputs: tuple[Type, ...] = ()
    #: In a role, it sees only the fields of that role.
    role: Role | None = None
    #: For the step of a goal: the labels that only a condition needs.
    passed: frozenset[str] = frozenset()


#: A plan's steps in postfix order. A source starts a branch, a join unites the last two branches,
#: and any other step extends the last one. One branch is left at the end.
#: That of a question has a step for the goal after each of its parts, and any sink after the first of those.
Recipe: TypeAlias = tuple[Use, ...]

JOIN_STEP = Use(PE(JOIN, (), ()), {})


def as_label(name: str) -> str:
    """The name without what --bind gives a meaning to."""
    return re.sub(r"[^\w-]+", "_", name).strip("_") or "field"


def have_source(request: Request) -> PE:
    return PE(HAVE, (), (Port("1", request.have),), cost=0)


def goal_step(goal: tuple[Parameter, ...]) -> Use:
    return Use(PE(END, goal, (), cost=0), {})


def role_step(role: Role) -> Use:
    port = Port("1", (Parameter(role.name, (role.type,)),))
    return Use(PE(ROLE, (Parameter("field", (role.type,)),), (port,), cost=0), {}, port, (role.type,), role)
