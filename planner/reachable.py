"""The steps that could be taken if all branches shared one tuple, with their variables bound."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from flowkb.kb.catalogue.model import PE, Catalogue, Parameter, Port, anchors
from flowkb.kb.catalogue.types import Binding, Type, depth, substitute, variables_in
from flowkb.kb.vocabulary import IDENTIFIER
from flowkb.planner.request import Request, have_source
from flowkb.reasoner.subsumption import Subsumption

#: Planning nests generic types this deep, or as deep as the catalogue or the request does.
GENERIC_DEPTH = 3


class Step(NamedTuple):
    pe: PE
    binding: Binding
    port: Port
    #: The types that each of the port's parameters can be set to.
    choices: tuple[tuple[Type, ...], ...]


def does(catalogue: Catalogue, pe: PE, name: str) -> bool:
    """Whether the PE is the one named, or does the operation named."""
    return pe.iri == name or any(name in catalogue.above.get(each, (each,)) for each in pe.operations)


class Reachable:
    """A forward chaining from the sources. A PE waits on one unmet input at a time."""

    def __init__(
        self, catalogue: Catalogue, subsumption: Subsumption, request: Request, tick: Callable[[], None]
    ) -> None:
        self._catalogue = catalogue
        self._subsumption = subsumption
        self._avoid = request.avoid
        self._tick = tick
        asked = (each for parameter in (*request.goal, *request.have) for each in parameter.alternatives)
        self._deepest = max(GENERIC_DEPTH, catalogue.generic_depth, *map(depth, asked))
        self.steps: list[Step] = []
        #: For each type of field, the steps that can give it.
        self.producers: dict[Type, list[int]] = {}
        self._under: dict[str, list[Type]] = {}
        self._waiting: dict[str, dict[str, None]] = defaultdict(dict)
        self._woken: dict[str, None] = {}
        self._taken: set[object] = set()

        starts = [catalogue.pes[iri] for iri in catalogue.source_pes]
        for pe in [*([have_source(request)] if request.have else []), *filter(self.allows, starts)]:
            self._take(pe, {})
        while self._woken:
            woken, self._woken = self._woken, {}
            for iri in woken:
                self._try(catalogue.pes[iri])

    def allows(self, pe: PE) -> bool:
        return not pe.deprecated and not any(does(self._catalogue, pe, name) for name in self._avoid)

    def fields_meeting(self, parameter: Parameter, binding: Binding) -> list[Type]:
        alternatives = parameter.alternatives
        if len(alternatives) == 1 and len(alternatives[0]) == 1 and isinstance(name := alternatives[0][0], str):
            return self._under.get(name, [])
        return [field for field in self._candidates(parameter) if self._subsumption.meets(field, parameter, binding)]

    def identifiers(self) -> list[Type]:
        return self._under.get(IDENTIFIER, [])

    def bindings(self, pe: PE) -> list[Binding]:
        """Each binding of the PE's variables under which every input is met."""
        bindings: list[Binding] = [{}]
        for parameter in pe.inputs:
            extended: dict[object, Binding] = {}
            for binding in bindings:
                self._tick()
                for field in self._candidates(parameter):
                    for pattern in parameter.alternatives:
                        for match in self._subsumption.matches(field, pattern, binding):
                            extended.setdefault(frozenset(match.items()), match)
            bindings = list(extended.values())
        return bindings

    def _candidates(self, parameter: Parameter) -> Iterable[Type]:
        return dict.fromkeys(field for anchor in anchors(parameter) for field in self._under.get(anchor, ()))

    def _try(self, pe: PE) -> None:
        if pe.variables:
            # Any new field may give it a new binding, so it goes on waiting for all its inputs.
            for parameter in pe.inputs:
                self._wait(pe, parameter)
            for binding in self.bindings(pe) if self.allows(pe) else ():
                self._take(pe, binding)
            return
        for parameter in pe.inputs:
            if not self.fields_meeting(parameter, {}):
                self._wait(pe, parameter)
                return
        if self.allows(pe):
            self._take(pe, {})

    def _wait(self, pe: PE, parameter: Parameter) -> None:
        for anchor in anchors(parameter):
            self._waiting[anchor][pe.iri] = None

    def _take(self, pe: PE, binding: Binding) -> None:
        key = (pe.iri, frozenset(binding.items())) if binding else pe.iri
        if key in self._taken:
            return
        self._taken.add(key)
        for port in pe.ports:
            choices = tuple(self._choices(pe, parameter, binding) for parameter in port.parameters)
            if pe.variables and any(depth(field) > self._deepest for fields in choices for field in fields):
                continue
            for fields in choices:
                for field in fields:
                    if field not in self.producers:
                        self._reach(field)
                    self.producers[field].append(len(self.steps))
            self.steps.append(Step(pe, binding, port, choices))

    def _choices(self, pe: PE, parameter: Parameter, binding: Binding) -> tuple[Type, ...]:
        if not pe.variables or not any(map(variables_in, parameter.alternatives)):
            return parameter.alternatives
        return tuple(self._subsumption.simplest(substitute(each, binding)) for each in parameter.alternatives)

    def _reach(self, field: Type) -> None:
        self.producers[field] = []
        for name in ("", *sorted(self._subsumption.ancestry(field).names)):
            if name not in self._under:
                self._under[name] = []
                self._woken.update(dict.fromkeys(self._catalogue.consumers.get(name, ())))
            self._under[name].append(field)
            if name in self._waiting:
                self._woken.update(self._waiting.pop(name))
