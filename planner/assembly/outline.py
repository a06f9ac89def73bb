"""A plan as named steps, each with the fields that could meet each of its inputs."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from flowkb.kb.catalogue.model import PE, Parameter
from flowkb.kb.catalogue.types import Binding, Type
from flowkb.kb.vocabulary import JOIN, local_name
from flowkb.planner.request import HAVE, Recipe, Request, Use
from flowkb.reasoner.subsumption import Subsumption

#: The name of the stand-in step whose inputs are the goals.
GOAL = "goal"


class Field(NamedTuple):
    step: str
    label: str
    type: Type
    #: The place of its step in the plan.
    place: int

    def __str__(self) -> str:
        return f"{self.step}.{self.label}"


class Socket(NamedTuple):
    """An input of a step, a side of a join, or a goal."""

    step: str
    label: str

    def __str__(self) -> str:
        return f"{self.step}.{self.label}"


@dataclass(frozen=True, eq=False)
class Stage:
    id: str
    use: Use
    upstream: tuple["Stage", ...]
    adds: tuple[Field, ...]
    #: The whole tuple after it.
    fields: tuple[Field, ...]
    #: The fields that fit each input, nearest first.
    sockets: dict[Socket, list[Field]]

    @property
    def is_join(self) -> bool:
        return self.use.pe.iri == JOIN


def outline(recipe: Recipe, request: Request, subsumption: Subsumption) -> list[Stage]:
    """The plan's steps, with the goal as a step of its own: last, or just before the sink."""
    goal = Use(PE("", request.goal, ()), {})
    uses = [*recipe[:-1], goal, recipe[-1]] if request.sink else [*recipe, goal]
    stages: list[Stage] = []
    stack: list[Stage] = []
    taken = {GOAL, "have", "join"}
    for place, use in enumerate(uses):
        name = (
            GOAL
            if use is goal
            else _name(use, taken, {stage.id for stage in stages} if use.pe.iri in (JOIN, HAVE) else None)
        )
        arity = 2 if use.pe.iri == JOIN else int(bool(use.pe.inputs) or use.pe.sink)
        upstream = tuple(stack[len(stack) - arity :])
        del stack[len(stack) - arity :]
        received = tuple(field for stage in upstream for field in stage.fields)
        if arity == 2:
            sockets = _keys(name, upstream[0], upstream[1], subsumption)
        else:
            sockets = {Socket(name, p.label): _fitting(received, p, use.binding, subsumption) for p in use.pe.inputs}
        parameters = use.port.parameters if use.port else ()
        adds = tuple(Field(name, p.label, output, place) for p, output in zip(parameters, use.outputs, strict=True))
        stages.append(Stage(name, use, upstream, adds, adds if use.pe.clears else received + adds, sockets))
        stack.append(stages[-1])
    return stages


def _name(use: Use, taken: set[str], instead: set[str] | None) -> str:
    """The PE's local name, numbered from its second use. Only a join and --have may take their own names."""
    base = re.sub(r"[^\w-]+", "_", local_name(use.pe.iri)) or "step"
    name, number = base, 1
    while name.casefold() in (instead if instead is not None and number == 1 else taken):
        number += 1
        name = f"{base}_{number}"
    taken.add(name.casefold())
    return name


def _nearest_first(fields: list[Field]) -> list[Field]:
    return sorted(fields, key=lambda field: -field.place)


def _fitting(
    fields: tuple[Field, ...], parameter: Parameter, binding: Binding, subsumption: Subsumption
) -> list[Field]:
    return _nearest_first([field for field in fields if subsumption.meets(field.type, parameter, binding)])


def _keys(name: str, left: Stage, right: Stage, subsumption: Subsumption) -> dict[Socket, list[Field]]:
    pairs = [
        (one, other) for one in left.fields for other in right.fields if subsumption.joinable(one.type, other.type)
    ]
    return {
        Socket(name, side): _nearest_first(list(dict.fromkeys(keys)))
        for side, keys in zip(("left", "right"), zip(*pairs, strict=True), strict=True)
    }
