"""An independent check of a finished plan, straight from the definition of one.

It shares no code with grounding, the search or the reasoner's comparison of types, so that a fault
in those cannot hide itself. Every plan passes it before anyone sees it.
"""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from flowkb.kb.catalogue.model import PE, Catalogue, Parameter, plain_name
from flowkb.kb.catalogue.types import Applied, Binding, Member, Type, Variable
from flowkb.kb.vocabulary import IDENTIFIER, JOIN
from flowkb.planner.clock import tick
from flowkb.planner.request import HAVE, Recipe, Request, Use


class NotAPlanError(Exception):
    """The planner produced something that is not a plan. This is a bug in flowkb."""


class _Field(NamedTuple):
    type: Type
    #: The --via constraints that steps met on the way to it.
    via: frozenset[str]


class _Branch(NamedTuple):
    fields: tuple[_Field, ...]
    ports: frozenset[tuple[str, str]]
    via_of_keys: frozenset[str]
    #: All the types that its fields are of, among those that the plan asks for by name.
    named: frozenset[Member] = frozenset()


_NOTHING = _Branch((), frozenset(), frozenset())


def check_plan(catalogue: Catalogue, request: Request, recipe: Recipe, cost: int) -> None:
    """Raise NotAPlanError unless the recipe is a plan for the request, at this cost."""
    checker = _Checker(catalogue, request, recipe)
    used = [use.pe.iri for use in recipe]
    sinks = [iri for iri in used if iri in catalogue.pes and catalogue.pes[iri].sink]
    conditions = {
        "its cost is wrong": cost == sum(1 if i == JOIN else 0 if i == HAVE else catalogue.pes[i].cost for i in used),
        "it does not start from --source": request.source is None or request.source in used,
        "it does not start from --have": bool(request.have) == (HAVE in used),
        "it does not end in --sink": sinks == ([request.sink] if request.sink else [])
        and set(used[:-1]).isdisjoint(sinks),
        "it has a step to avoid": not any(
            checker.constraints_met(use.pe, request.avoid) for use in recipe if request.avoid
        ),
        "it has a deprecated step": not any(use.pe.deprecated for use in recipe),
    }
    for fault, holds in conditions.items():
        if not holds:
            raise NotAPlanError(fault)
    # Each world is one way to bind the inputs so far. Only --via makes them differ.
    worlds: list[tuple[_Branch, ...]] = [()]
    for use in recipe[:-1] if request.sink else recipe:
        worlds = [after for world in worlds for after in checker.take(world, use)]
        worlds = list(set(worlds)) if len(worlds) > 1 else worlds
        if not worlds:
            raise NotAPlanError(f"its step {use.pe.iri} cannot be taken")
    if not any(len(world) == 1 and checker.ends(world[0], recipe[-1] if request.sink else None) for world in worlds):
        raise NotAPlanError("it does not end in one tuple that meets the goal")


class _Checker:
    def __init__(self, catalogue: Catalogue, request: Request, recipe: Recipe) -> None:
        inputs = (*request.goal, *request.passed, *(parameter for use in recipe for parameter in use.pe.inputs))
        self._asked: frozenset[Member] = frozenset(filter(None, map(plain_name, inputs)))
        self._catalogue = catalogue
        self._request = request
        self._supertypes: dict[Type, set[Member]] = {}

    def take(self, world: tuple[_Branch, ...], use: Use) -> Iterator[tuple[_Branch, ...]]:
        tick()
        pe = use.pe
        if pe.iri == JOIN:
            if len(world) > 1:
                yield from ((*world[:-2], joined) for joined in self._joins(*world[-2:]))
            return
        if use.port is None or use.port not in pe.ports or not self._gives(use) or (pe.inputs and not world):
            return
        rest, branch = (world[:-1], world[-1]) if pe.inputs else (world, _NOTHING)
        fields, ports, _, named = _NOTHING if pe.clears else branch
        if ports and any(iri == pe.iri and label != use.port.label for iri, label in ports):
            return
        if len(pe.ports) > 1:
            ports |= {(pe.iri, use.port.label)}
        named = named.union(*[self._asked.intersection(self._above(output)) for output in use.outputs])
        for via in self._ways(branch, use):
            added = tuple([_Field(output, via) for output in use.outputs])
            yield (*rest, _Branch(fields + added, ports, branch.via_of_keys, named))

    def ends(self, branch: _Branch, sink: Use | None) -> bool:
        passed = (each for each in self._request.passed if self._ways(branch, Use(PE("", (each,), ()), {})))
        of_goal = self._ways(branch, Use(PE("", (*self._request.goal, *passed), ()), {}))
        of_sink = self._ways(branch, sink) if sink else {frozenset()}
        return any(
            one | other | branch.via_of_keys == set(self._request.via) for one, other in product(of_goal, of_sink)
        )

    def constraints_met(self, pe: PE, names: tuple[str, ...]) -> frozenset[str]:
        return frozenset(
            name for name in names if name == pe.iri or any(self._is((each,), (name,)) for each in pe.operations)
        )

    def _ways(self, branch: _Branch, use: Use) -> set[frozenset[str]]:
        """The --via constraints behind each way to meet the step's inputs that no other way betters."""
        if not self._request.via and not use.pe.distinct_inputs:
            if branch.named.issuperset(map(plain_name, use.pe.inputs)):
                return {frozenset()}
            met = (plain_name(p) in branch.named or self._fitting(branch, p, use.binding) for p in use.pe.inputs)
            return {frozenset()} if all(met) else set()
        ways: set[tuple[frozenset[int], frozenset[str]]] = {
            (frozenset(), self.constraints_met(use.pe, self._request.via))
        }
        for parameter in use.pe.inputs:
            tick()
            fitting = self._fitting(branch, parameter, use.binding)
            ways = {
                (taken | {place} if use.pe.distinct_inputs else taken, via | branch.fields[place].via)
                for taken, via in ways
                for place in fitting
                if place not in taken
            }
        return _fullest({via for _, via in ways})

    def _fitting(self, branch: _Branch, parameter: Parameter, binding: Binding) -> list[int]:
        return [
            place
            for place, field in enumerate(branch.fields)
            if any(self._is(field.type, wanted, binding) for wanted in parameter.alternatives)
        ]

    def _gives(self, use: Use) -> bool:
        parameters = use.port.parameters if use.port else ()
        if use.outputs == tuple([parameter.alternatives[0] for parameter in parameters]):
            return True
        return len(parameters) == len(use.outputs) and all(
            output in parameter.alternatives
            or any(self._is(_bound(each, use.binding), output) for each in parameter.alternatives)
            for parameter, output in zip(parameters, use.outputs, strict=True)
        )

    def _joins(self, left: _Branch, right: _Branch) -> Iterator[_Branch]:
        keys = (
            {(key, each.via) for each in side.fields for key in self._identifiers(each.type)} for side in (left, right)
        )
        ways = {
            left.via_of_keys | right.via_of_keys | via | other
            for (key, via), (partner, other) in product(*keys)
            if self._match(key, partner)
        }
        for via in _fullest(ways):
            yield _Branch(left.fields + right.fields, left.ports | right.ports, via, left.named | right.named)

    def _match(self, key: Type, partner: Type) -> bool:
        tick()
        shared = (self._is(key, (name,)) and self._is(partner, (name,)) for name in self._catalogue.joinable)
        return self._is(key, partner) or self._is(partner, key) or any(shared)

    def _above(self, field: Type) -> Iterable[Member]:
        named = self._catalogue.above.get(field[0]) if len(field) == 1 and isinstance(field[0], str) else None
        return named or self._supertypes.get(field) or self._work_out(field)

    def _identifiers(self, field: Type) -> list[Type]:
        top = (IDENTIFIER,)
        return [(member,) for member in field if self._is((member,), top) and not self._is(top, (member,))]

    def _is(self, field: Type, wanted: Type, binding: Binding | None = None) -> bool:
        supertypes = self._supertypes.get(field) or self._work_out(field)
        for member in wanted:
            if isinstance(member, str):
                holds = member in supertypes
            elif isinstance(member, Variable):
                taken = (binding or {}).get(member.name)
                holds = taken is not None and self._is(field, taken) and self._is(taken, field)
                holds = holds and self._is(field, member.bound, binding)
            else:
                holds = any(
                    self._is((each.generic,), (member.generic,)) and self._is(each.argument, member.argument, binding)
                    for each in list(supertypes)
                    if isinstance(each, Applied)
                )
            if not holds:
                return False
        return True

    def _work_out(self, field: Type) -> set[Member]:
        found = self._supertypes[field] = set()
        pending: list[Member] = list(field)
        while pending:
            for member in pending:
                name = member if isinstance(member, str) else member[0]
                found.update(
                    (member, name),
                    self._catalogue.above.get(name, ()),
                    self._catalogue.applications.get(name, ()),
                )
            definitions = self._catalogue.definitions if found else ()
            pending = [n for defined, names in definitions if self._is(field, defined) for n in names if n not in found]
        return found


def _fullest(ways: set[frozenset[str]]) -> set[frozenset[str]]:
    return {way for way in ways if not any(way < other for other in ways)}


def _bound(expression: Type, binding: Binding) -> Type:
    members: list[Member] = []
    for member in expression:
        if isinstance(member, Variable):
            members += binding[member.name] if member.name in binding else _bound(member.bound, binding)
        else:
            members.append(member if isinstance(member, str) else Applied(member[0], _bound(member[1], binding)))
    return tuple(members)
