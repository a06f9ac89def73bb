"""The steps that could be taken if all branches shared one tuple, with their variables bound.

A *field* is known here only by its type. It *meets* an input if that type lies below one which the input accepts.
A field is *reached* once some step gives it, and a PE is *taken* once reached fields meet all its inputs. From

    scans: -> link<scan>       fetch: link<?T> -> ?T       transcribe: audio -> text

`scans` is taken, then `fetch` with T = scan, which reaches `scan`. `transcribe` is never even looked at.

Joins and clearing steps are ignored, so a step that is found may be in no plan. One that is not found is in none.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable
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

#: The name that is above every type, as in `anchors`.
_TOP = ""


class BoundStep(NamedTuple):
    """A PE with its variables bound, and one of its output ports."""

    pe: PE
    binding: Binding
    port: Port
    #: The types that each of the port's parameters can be set to.
    choices: tuple[tuple[Type, ...], ...]


def does(catalogue: Catalogue, pe: PE, name: str) -> bool:
    """Whether the PE is the one named, or does the operation named."""
    if pe.iri == name:
        return True
    return any(name in catalogue.above.get(operation, (operation,)) for operation in pe.operations)


class Reachable:
    """The steps and fields that a request can reach, found by chaining forward from the sources.

    A PE that cannot be taken yet *waits* under the name of a type that it lacks, one input at a time. It is
    *woken*, and tried again, when a field below that name is reached.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        subsumption: Subsumption,
        request: Request,
        alone: bool = False,
        among: Container[str] | None = None,
    ) -> None:
        """Chain forward from every source, or with `alone` only from --have and --source.

        With `among`, no PE that has inputs is tried unless its IRI is there.
        """
        self._among = among
        self._catalogue = catalogue
        self._subsumption = subsumption
        self._avoid = request.avoid
        self._runnable = None
        if request.engine:
            from flowkb.planner.task.runnable import Runnable

            self._runnable = Runnable(catalogue, subsumption, request.engine)

        #: No field nests generic types deeper than this. A PE that wraps its input would otherwise never stop.
        self.deepest = _depth_limit(catalogue, request)
        self.steps: list[BoundStep] = []
        #: For each reached field, the positions of the steps that can give it.
        self.producers: dict[Type, list[int]] = {}

        #: The reached fields, under each name above them.
        self._under: dict[str, list[Type]] = {}
        #: The reached fields of a generic type, under each name above their argument.
        self._by_argument: dict[str, list[Type]] = defaultdict(list)
        #: The IRIs of the PEs that wait under each name, in order.
        self._waiting: dict[str, dict[str, None]] = defaultdict(dict)
        self._woken: list[str] = []
        #: Each PE that was taken, with its binding if it has one.
        self._taken: set[Hashable] = set()
        #: How many bindings each generic PE has so far, and their sum.
        self._binding_counts: Counter[str] = Counter()
        self._all_bindings = 0
        #: The cache of `fields_meeting`.
        self._fields_meeting: dict[Hashable, list[Type]] = {}

        self._take_sources(request, alone)
        self._chain_forward()

    def allows(self, pe: PE) -> bool:
        """Whether a plan for this request may have the PE."""
        if pe.deprecated:
            return False
        for name in self._avoid:
            if does(self._catalogue, pe, name):
                return False
        return not self.obstacle(pe)

    def obstacle(self, pe: PE) -> str | None:
        """Why the engine that was asked for cannot run the PE, or None if it can."""
        return self._runnable.obstacle(pe) if self._runnable else None

    def identifiers(self) -> list[Type]:
        """The reached fields that are identifiers."""
        return self._under.get(IDENTIFIER, [])

    def fields_meeting(self, parameter: Parameter, binding: Binding) -> list[Type]:
        """The reached fields that meet the input. The answer is cached, so the chaining itself does not ask."""
        if name := plain_name(parameter):
            return self._under.get(name, [])
        key = (parameter.alternatives, *binding.items())
        if key not in self._fields_meeting:
            candidates = self._candidates(parameter, binding)
            meets = self._subsumption.meets
            self._fields_meeting[key] = [field for field in candidates if meets(field, parameter, binding)]
        return self._fields_meeting[key]

    def bindings(self, pe: PE) -> list[Binding]:
        """Each binding of the PE's variables under which every input is met."""
        bindings: list[Binding] = [{}]
        for parameter in pe.inputs:
            extended: dict[Hashable, Binding] = {}
            for binding in bindings:
                tick()
                for match in self._extensions(binding, parameter):
                    extended.setdefault(frozenset(match.items()), match)
                if len(extended) > MOST_BINDINGS:
                    raise _too_many_bindings(pe.iri)
            bindings = list(extended.values())
        return bindings

    def _extensions(self, binding: Binding, parameter: Parameter) -> Iterable[Binding]:
        """Each extension of the binding under which a reached field meets the input, with repeats."""
        for field in self._candidates(parameter, binding):
            for pattern in parameter.alternatives:
                yield from self._subsumption.matches(field, pattern, binding)

    def _candidates(self, parameter: Parameter, binding: Binding) -> Iterable[Type]:
        """The reached fields that might meet the input. No other does."""
        candidates: dict[Type, None] = {}
        for pattern in parameter.alternatives:
            if binding or variables_in(pattern):
                pattern = substitute(pattern, binding)
            candidates.update(dict.fromkeys(self._under_rarest_member(pattern)))
        return candidates

    def _under_rarest_member(self, wanted: Type) -> list[Type]:
        """The shortest list of fields that is indexed under a name in the type. A field that meets it is in all."""
        indexed = [self._under.get(_TOP, [])]
        for member in wanted:
            if isinstance(member, str):
                indexed.append(self._under.get(member, []))
                continue
            generic, argument = member
            indexed.append(self._under.get(generic, []))
            for name in argument:
                if isinstance(name, str):
                    indexed.append(self._by_argument.get(name, []))
        return min(indexed, key=len)

    def _take_sources(self, request: Request, alone: bool) -> None:
        if request.have:
            self._take(have_source(request), {})
        for iri in self._catalogue.source_pes:
            if alone and iri != request.source:
                continue
            source = self._catalogue.pes[iri]
            if self.allows(source):
                self._take(source, {})

    def _chain_forward(self) -> None:
        while self._woken:
            woken = dict.fromkeys(self._woken)
            self._woken = []
            for iri in woken:
                if self._among is not None and iri not in self._among:
                    continue
                tick()
                pe = self._catalogue.pes[iri]
                if pe.variables:
                    self._try_generic(pe)
                else:
                    self._try_plain(pe)

    def _try_plain(self, pe: PE) -> None:
        """Take a PE that has no variables, or have it wait for its first unmet input."""
        for parameter in pe.inputs:
            name = plain_name(parameter)
            is_met = name in self._under if name else self._is_met(parameter)
            if not is_met:
                self._wait(pe, parameter)
                return
        if self.allows(pe):
            self._take(pe, {})

    def _is_met(self, parameter: Parameter) -> bool:
        return any(self._subsumption.meets(field, parameter, {}) for field in self._candidates(parameter, {}))

    def _try_generic(self, pe: PE) -> None:
        """Take a PE under every binding that it has so far."""
        # Any new field may give it a new binding, so it goes on waiting for all its inputs.
        for parameter in pe.inputs:
            self._wait(pe, parameter)
        if not self.allows(pe):
            return

        bindings = self.bindings(pe)
        self._all_bindings += len(bindings) - self._binding_counts[pe.iri]
        self._binding_counts[pe.iri] = len(bindings)
        if self._all_bindings > MOST_BINDINGS:
            most_bound, _ = self._binding_counts.most_common(1)[0]
            raise _too_many_bindings(most_bound)

        for binding in bindings:
            self._take(pe, binding)

    def _wait(self, pe: PE, parameter: Parameter) -> None:
        for anchor in anchors(parameter):
            self._waiting[anchor][pe.iri] = None

    def _take(self, pe: PE, binding: Binding) -> None:
        """Add a step for each of the PE's ports, unless that was done with this binding before."""
        key = (pe.iri, frozenset(binding.items())) if binding else pe.iri
        if key in self._taken:
            return
        self._taken.add(key)
        tick()
        for step in self.steps_of(pe, binding):
            self._add_step(step)

    def steps_of(self, pe: PE, binding: Binding) -> list[BoundStep]:
        """A step for each of the PE's ports that can give a row with this binding."""
        steps = []
        for port in pe.ports:
            choices = self._choices(port, binding)
            if choices is not None and self._catalogue.empty_types:
                choices = self._without_empty_types(choices)
            if choices is not None:
                steps.append(BoundStep(pe, binding, port, choices))
        return steps

    def _choices(self, port: Port, binding: Binding) -> tuple[tuple[Type, ...], ...] | None:
        """The types that each output can be set to, or None if the binding would nest one too deep."""
        if not binding:
            return tuple([parameter.alternatives for parameter in port.parameters])
        choices = []
        for parameter in port.parameters:
            fields = tuple([self._bound(output, binding) for output in parameter.alternatives])
            if any(depth(field) > self.deepest for field in fields):
                return None
            choices.append(fields)
        return tuple(choices)

    def _without_empty_types(self, choices: tuple[tuple[Type, ...], ...]) -> tuple[tuple[Type, ...], ...] | None:
        """The choices that can have members, or None if that leaves an output with none."""
        empty = self._catalogue.empty_types
        possible = tuple(tuple(filter(empty.isdisjoint, fields)) for fields in choices)
        return possible if all(possible) else None

    def _bound(self, output: Type, binding: Binding) -> Type:
        if not variables_in(output):
            return output
        return self._subsumption.simplest(substitute(output, binding))

    def _add_step(self, step: BoundStep) -> None:
        number = len(self.steps)
        self.steps.append(step)
        producers = self.producers
        for fields in step.choices:
            for field in fields:
                if field in producers:
                    producers[field].append(number)
                else:
                    producers[field] = [number]
                    self._reach(field)

    def _reach(self, field: Type) -> None:
        """Index a new field, and wake the PEs that it may serve."""
        # Most fields have one named type, and the catalogue lists what is above that.
        names: Iterable[str] | None = None
        if len(field) == 1 and isinstance(field[0], str):
            names = self._catalogue.above.get(field[0])
        if not names or field[0] in self._catalogue.applications:
            self._index_by_argument(field)
        if not names:
            names = sorted(self._subsumption.ancestry(field).names)

        under = self._under
        waiting = self._waiting
        for name in (_TOP, *names):
            if name in under:
                under[name].append(field)
            else:
                under[name] = [field]
                # Until it is first tried, a PE waits in the catalogue's own index, under its first input.
                self._woken += self._catalogue.consumers.get(name, ())
            if name in waiting:
                self._woken += waiting.pop(name)

    def _index_by_argument(self, field: Type) -> None:
        names: set[str] = set()
        for applied in self._subsumption.ancestry(field).applications:
            names |= self._subsumption.ancestry(applied.argument).names
        for name in names:
            self._by_argument[name].append(field)


def _depth_limit(catalogue: Catalogue, request: Request) -> int:
    depths = [GENERIC_DEPTH, catalogue.generic_depth]
    for parameter in (*request.goal, *request.have):
        depths += map(depth, parameter.alternatives)
    return max(depths)


def _too_many_bindings(iri: str) -> InputError:
    return InputError(
        f"The variables of generic PEs can be bound in over {MOST_BINDINGS:,} ways, most of all those of {iri}. "
        "Narrow their bounds, or leave it out with --avoid."
    )
