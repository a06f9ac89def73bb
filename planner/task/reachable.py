"""The steps that could be taken if all branches shared one tuple, with their variables bound."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flowkb.kb.catalogue.model import PE, Catalogue, Parameter, Port, anchors, plain_name
from flowkb.kb.catalogue.types import Binding, Type, depth, substitute, variables_in
from flowkb.kb.errors import InputError
from flowkb.kb.vocabulary import IDENTIFIER
from flowkb.planner.clock import tick
from flowkb.planner.request import Request, have_source
from flowkb.reasoner.subsumption import Subsumption

#: Planning nests generic types this deep, or as deep as the catalogue or the request does.
GENERIC_DEPTH = 3
#: The most ways to bind the variables of generic PEs, in all. Each takes memory, which a time limit does not bound.
MOST_BINDINGS = 100_000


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
        self,
        catalogue: Catalogue,
        subsumption: Subsumption,
        request: Request,
        alone: bool = False,
    ) -> None:
        """With `alone`, it starts only from --have and --source."""
        self._catalogue = catalogue
        self._subsumption = subsumption
        self._avoid = request.avoid
        self._runnable = None
        if request.engine:
            from flowkb.planner.task.runnable import Runnable

            self._runnable = Runnable(catalogue, subsumption, request.engine)
        asked = (each for parameter in (*request.goal, *request.have) for each in parameter.alternatives)
        self.deepest = max(GENERIC_DEPTH, catalogue.generic_depth, *map(depth, asked))
        self.steps: list[Step] = []
        #: For each type of field, the steps that can give it.
        self.producers: dict[Type, list[int]] = {}
        self._under: dict[str, list[Type]] = {}
        #: The fields of a generic type, under each name above its argument.
        self._by_argument: dict[str, list[Type]] = defaultdict(list)
        self._waiting: dict[str, dict[str, None]] = defaultdict(dict)
        self._woken: list[str] = []
        self._met_by: dict[object, list[Type]] = {}
        self._taken: set[object] = set()
        #: How many bindings each generic PE has so far.
        self._binding_counts: Counter[str] = Counter()
        self._all_bindings = 0

        starts = [catalogue.pes[iri] for iri in catalogue.source_pes if not alone or iri == request.source]
        for pe in [*([have_source(request)] if request.have else []), *filter(self.allows, starts)]:
            self._take(pe, {})
        while self._woken:
            woken, self._woken = dict.fromkeys(self._woken), []
            for iri in woken:
                tick()
                self._try(catalogue.pes[iri])

    def allows(self, pe: PE) -> bool:
        is_avoided = self._avoid and any(does(self._catalogue, pe, name) for name in self._avoid)
        return not (pe.deprecated or is_avoided or self.obstacle(pe))

    def obstacle(self, pe: PE) -> str | None:
        """Why the engine that was asked for cannot run it."""
        return self._runnable.obstacle(pe) if self._runnable else None

    def fields_meeting(self, parameter: Parameter, binding: Binding) -> list[Type]:
        if name := plain_name(parameter):
            return self._under.get(name, [])
        key = (parameter.alternatives, *binding.items())
        if key not in self._met_by:
            self._met_by[key] = list(self._meeting(parameter, binding))
        return self._met_by[key]

    def identifiers(self) -> list[Type]:
        return self._under.get(IDENTIFIER, [])

    def bindings(self, pe: PE) -> list[Binding]:
        """Each binding of the PE's variables under which every input is met."""
        bindings: list[Binding] = [{}]
        for parameter in pe.inputs:
            extended: dict[object, Binding] = {}
            for binding in bindings:
                tick()
                for field in self._candidates(parameter, binding):
                    for pattern in parameter.alternatives:
                        for match in self._subsumption.matches(field, pattern, binding):
                            extended.setdefault(frozenset(match.items()), match)
                if len(extended) > MOST_BINDINGS:
                    raise _too_many_bindings(pe.iri)
            bindings = list(extended.values())
        return bindings

    def _meeting(self, parameter: Parameter, binding: Binding) -> Iterator[Type]:
        return (f for f in self._candidates(parameter, binding) if self._subsumption.meets(f, parameter, binding))

    def _candidates(self, parameter: Parameter, binding: Binding) -> Iterable[Type]:
        """For each alternative, the fields under its rarest member. No other could meet it."""
        found: dict[Type, None] = {}
        for pattern in parameter.alternatives:
            lists = [self._under.get("", [])]
            for member in substitute(pattern, binding) if binding or variables_in(pattern) else pattern:
                if isinstance(member, str):
                    lists.append(self._under.get(member, []))
                else:
                    lists.append(self._under.get(member[0], []))
                    lists += (self._by_argument.get(name, []) for name in member[1] if isinstance(name, str))
            rarest = min(lists, key=len)
            found.update(dict.fromkeys(rarest))
        return found

    def _try(self, pe: PE) -> None:
        if pe.variables:
            # Any new field may give it a new binding, so it goes on waiting for all its inputs.
            for parameter in pe.inputs:
                self._wait(pe, parameter)
            bindings = self.bindings(pe) if self.allows(pe) else []
            self._all_bindings += len(bindings) - self._binding_counts[pe.iri]
            self._binding_counts[pe.iri] = len(bindings)
            if self._all_bindings > MOST_BINDINGS:
                raise _too_many_bindings(self._binding_counts.most_common(1)[0][0])
            for binding in bindings:
                self._take(pe, binding)
            return
        for parameter in pe.inputs:
            name = plain_name(parameter)
            if name not in self._under and (name or next(self._meeting(parameter, {}), None) is None):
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
        tick()
        producers = self.producers
        for port in pe.ports:
            choices = tuple([parameter.alternatives for parameter in port.parameters])
            if binding:
                choices = tuple([tuple([self._bound(each, binding) for each in fields]) for fields in choices])
                if any(depth(field) > self.deepest for fields in choices for field in fields):
                    continue
            number = len(self.steps)
            for fields in choices:
                for field in fields:
                    if field in producers:
                        producers[field].append(number)
                    else:
                        producers[field] = [number]
                        self._reach(field)
            self.steps.append(Step(pe, binding, port, choices))

    def _bound(self, output: Type, binding: Binding) -> Type:
        return self._subsumption.simplest(substitute(output, binding)) if variables_in(output) else output

    def _reach(self, field: Type) -> None:
        under, waiting = self._under, self._waiting
        names = self._catalogue.above.get(field[0]) if len(field) == 1 else None  # type: ignore[arg-type]
        if not names or field[0] in self._catalogue.applications:
            arguments = (each.argument for each in self._subsumption.ancestry(field).applications)
            for name in {name for each in arguments for name in self._subsumption.ancestry(each).names}:
                self._by_argument[name].append(field)
        for name in ("", *(names or sorted(self._subsumption.ancestry(field).names))):
            if name in under:
                under[name].append(field)
            else:
                under[name] = [field]
                self._woken += self._catalogue.consumers.get(name, ())
            if name in waiting:
                self._woken += waiting.pop(name)


def _too_many_bindings(iri: str) -> InputError:
    return InputError(
        f"The variables of generic PEs can be bound in over {MOST_BINDINGS:,} ways, most of all those of {iri}. "
        "Narrow their bounds, or leave it out with --avoid."
    )
