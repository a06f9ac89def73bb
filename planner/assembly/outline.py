"""A plan as named steps, each with the fields that could meet each of its inputs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from flowkb.kb.catalogue.model import PE, Parameter, plain_name
from flowkb.kb.catalogue.types import Binding, Type
from flowkb.kb.vocabulary import JOIN, local_name
from flowkb.planner.request import HAVE, Recipe, Request, Use
from flowkb.reasoner.subsumption import Subsumption

#: The name of the stand-in step whose inputs are the goals.
GOAL = "goal"
_NOT_IN_A_NAME = re.compile(r"[^\w-]+")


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


@dataclass(eq=False, slots=True)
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

    @property
    def event_time(self) -> Field | None:
        """The field that has the time of each of its rows, if they come from a stream."""
        pe = self.use.pe
        own = (field for field in self.adds if pe.stream and field.label == pe.event_time)
        carried = (earlier.event_time for earlier in self.upstream if not pe.clears)
        return next(own, None) or next(filter(None, carried), None)


def outline(recipe: Recipe, request: Request, subsumption: Subsumption) -> list[Stage]:
    """The plan's steps, with the goal as a step of its own: last, or just before the sink."""
    goal = Use(PE("", request.goal, ()), {})
    uses = [*recipe[:-1], goal, recipe[-1]] if request.sink else [*recipe, goal]
    wanted = {name for use in uses for parameter in use.pe.inputs if (name := plain_name(parameter))}
    stages: list[Stage] = []
    # Each open branch: its last stage, and its fields under each wanted name, nearest first.
    stack: list[tuple[Stage, dict[str, list[Field]]]] = []
    for place, (use, name) in enumerate(zip(uses, _names(uses, goal), strict=True)):
        upstream: tuple[Stage, ...] = ()
        received: tuple[Field, ...] = ()
        sockets: dict[Socket, list[Field]] = {}
        under: dict[str, list[Field]] = {}
        if use.pe.iri == JOIN:
            (right, of_right), (left, of_left) = stack.pop(), stack.pop()
            upstream, received, sockets = (
                (left, right),
                left.fields + right.fields,
                _keys(name, left, right, subsumption),
            )
            under = {each: of_right.get(each, []) + of_left.get(each, []) for each in (*of_left, *of_right)}
        elif not use.pe.is_source:
            before, under = stack.pop()
            upstream, received = (before,), before.fields
            for parameter in use.pe.inputs:
                plain = plain_name(parameter)
                sockets[Socket(name, parameter.label)] = (
                    under[plain] if plain else _fitting(received, parameter, use.binding, subsumption)
                )
        parameters = use.port.parameters if use.port else ()
        adds = tuple([Field(name, p.label, output, place) for p, output in zip(parameters, use.outputs, strict=True)])
        if use.pe.clears and not use.pe.sink:
            received, under = (), {}
        for field in reversed(adds):
            for each in wanted & subsumption.ancestry(field.type).names:
                under[each] = [field, *under.get(each, ())]
        stages.append(Stage(name, use, upstream, adds, received + adds, sockets))
        stack.append((stages[-1], under))
    return stages


def _names(uses: list[Use], goal: Use) -> Iterator[str]:
    """Each PE's local name, numbered from its second use. Only a join and --have may take their own names."""
    taken = {GOAL, "have", "join"}
    unused = {JOIN, HAVE}
    for use in uses:
        name = base = _step_name(use.pe.iri)
        number = 1
        while name.casefold() in taken and use.pe.iri not in unused:
            number += 1
            name = f"{base}_{number}"
        unused.discard(use.pe.iri)
        taken.add(GOAL if use is goal else name.casefold())
        yield GOAL if use is goal else name


@lru_cache(maxsize=4096)
def _step_name(iri: str) -> str:
    return _NOT_IN_A_NAME.sub("_", unquote(local_name(iri))) or "step"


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
