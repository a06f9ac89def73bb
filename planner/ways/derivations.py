"""The values that PEs can make from others.

Two values that are made from different stored values mean different things: the country of the sender, and that of the
receiver. Two that other PEs make from the same ones mean the same, and cost may choose between them.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, product

from flowkb.kb.catalogue.model import Parameter
from flowkb.kb.catalogue.types import Binding, Type
from flowkb.planner.clock import tick
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.request import HAVE, Request, Use, have_source
from flowkb.planner.task.reachable import BoundStep, Reachable, does
from flowkb.planner.ways.model import (
    Producer,
    StepMaker,
    WayStep,
    WayValue,
    cost_of_calls,
    fan_outs,
    ingredients,
    steps_of,
)

#: Of the values for one input that mean the same, so many of the cheapest are kept.
MOST_ALIKE = 3
#: The most values that are tried for one input, and the most calls of one PE.
MOST_VALUES = 16
MOST_CALLS = 64


class Deriver:
    """It knows the PEs that a request can reach. Sources and clearing PEs give tables, and it calls the rest."""

    def __init__(self, knowledge: Knowledge, request: Request, maker: StepMaker) -> None:
        """The request's goal is what is wanted, which says how deep generic types may nest."""
        self._knowledge = knowledge
        self._request = request
        self._maker = maker
        # Most tables of a warehouse give nothing that a PE takes, so the same PEs are reached without them.
        catalogue = knowledge.catalogue
        sources = set(catalogue.source_pes)
        feeding = tuple(iri for iri in catalogue.outputs.feeding if iri in sources)
        self._reachable = Reachable(catalogue._replace(source_pes=feeding), knowledge.subsumption, request)
        self._producers: dict[int, list[Producer]] = {}
        self._tables: dict[str, list[Producer]] = {}

    def allows(self, iri: str) -> bool:
        """Whether a plan for the request may have the PE."""
        return self._reachable.allows(self._knowledge.catalogue.pes[iri])

    def tables_of(self, iri: str) -> list[Producer]:
        """The tables of a source or of --have. There are none if the request rules it out."""
        if iri not in self._tables:
            steps = []
            if iri == HAVE and self._request.have:
                steps = self._reachable.steps_of(have_source(self._request), {})
            elif iri != HAVE and self.allows(iri):
                steps = self._reachable.steps_of(self._knowledge.catalogue.pes[iri], {})
            self._tables[iri] = list(chain.from_iterable(map(_producers_of, steps)))
        return self._tables[iri]

    def reaches(self, wanted: Parameter) -> bool:
        """Whether a PE can make the type, or a source that feeds one has it."""
        return bool(self._reachable.fields_meeting(wanted, {}))

    def made_identifiers(self) -> list[Type]:
        """The identifiers that some PE makes from other values."""
        made = []
        for field in self._reachable.identifiers():
            if any(self._reachable.steps[place].pe.inputs for place in self._reachable.producers[field]):
                made.append(field)
        return made

    def functions_for(self, wanted: Iterable[Parameter]) -> list[Producer]:
        """The PEs that can help to make one of these without a clearing step, roughly in the order of their use."""
        places = self._places_behind(wanted, through_clearing=False)
        return self._producers_at(place for place in places if _is_function(self._reachable.steps[place]))

    def clearing_pes_for(self, wanted: Iterable[Parameter]) -> list[Producer]:
        places = self._places_behind(wanted, through_clearing=True)
        return self._producers_at(place for place in places if self._reachable.steps[place].pe.clears)

    def derived(self, given: Iterable[WayValue], functions: list[Producer]) -> list[WayValue]:
        """The given values, and those that the functions can make from them."""
        values = dict.fromkeys(given)
        called: set[WayStep] = set()
        while True:
            calls_before = len(called)
            for function in functions:
                tick()
                for call in self._calls(function, values):
                    if call not in called:
                        called.add(call)
                        values.update(dict.fromkeys(call.values))
            if len(called) == calls_before:
                return list(values)

    def best(self, values: Iterable[WayValue], wanted: Parameter, binding: Binding) -> list[WayValue]:
        """Those of the values that can be meant by the parameter. Of one meaning, the cheapest comes first.

        Ways that meet other --via constraints do not compete, since only a whole plan shows which are needed.
        """
        meets = self._knowledge.subsumption.meets
        fitting = [value for value in values if meets(value.type, wanted, binding)]
        if len(fitting) < 2:
            return fitting
        by_vias: dict[frozenset[str], list[WayValue]] = {}
        for value in self._without_detours(fitting, wanted):
            by_vias.setdefault(self.vias_met(value.step.way), []).append(value)
        best = []
        for rivals in by_vias.values():
            best += _cheapest_of_each_meaning(_default_ways(_with_fewest_fan_outs(rivals)))
        return best

    def vias_met(self, steps: Iterable[WayStep]) -> frozenset[str]:
        met = set()
        for name in self._request.via:
            if any(does(self._knowledge.catalogue, step.producer.use.pe, name) for step in steps):
                met.add(name)
        return frozenset(met)

    def _without_detours(self, fitting: list[WayValue], wanted: Parameter) -> list[WayValue]:
        """The values whose way passes no step that has the value already, unless a --via calls for the detour."""
        givers = {value.step for value in fitting}
        exact_givers = {value.step for value in fitting if self._is_exactly(value, wanted)}
        kept = []
        for value in fitting:
            if value.step in exact_givers and not self._is_exactly(value, wanted):
                # `person` is a row's own id, and not its `boss`, which is a person too.
                continue
            passed = givers & value.step.before
            if all(self.vias_met(step.way) != self.vias_met(value.step.way) for step in passed):
                kept.append(value)
        return kept

    def _is_exactly(self, value: WayValue, wanted: Parameter) -> bool:
        return value.type in wanted.alternatives

    def _calls(self, function: Producer, values: Iterable[WayValue]) -> Iterator[WayStep]:
        pe = function.use.pe
        choices = []
        for parameter in pe.inputs:
            usable = [value for value in self.best(values, parameter, function.use.binding) if _is_new(value, function)]
            if not usable:
                return
            choices.append(usable[:MOST_VALUES])
        for arguments in islice(product(*choices), MOST_CALLS):
            if not pe.distinct_inputs or len(set(arguments)) == len(arguments):
                yield self._maker.step("call", function, arguments)

    def _places_behind(self, wanted: Iterable[Parameter], through_clearing: bool) -> list[int]:
        """The places among the reachable steps of those that give these types, or an input of one that does."""
        places: set[int] = set()
        pending: list[tuple[Parameter, Binding]] = [(parameter, {}) for parameter in wanted]
        while pending:
            tick()
            for field in self._reachable.fields_meeting(*pending.pop()):
                for place in set(self._reachable.producers[field]) - places:
                    places.add(place)
                    step = self._reachable.steps[place]
                    if through_clearing or not step.pe.clears:
                        pending += [(parameter, step.binding) for parameter in step.pe.inputs]
        return sorted(places)

    def _producers_at(self, places: Iterable[int]) -> list[Producer]:
        producers = []
        for place in places:
            if place not in self._producers:
                self._producers[place] = list(_producers_of(self._reachable.steps[place]))
            producers += self._producers[place]
        return producers


def _producers_of(step: BoundStep) -> Iterator[Producer]:
    """One for each choice of the types that its outputs can be set to."""
    labels = [parameter.label for parameter in step.port.parameters]
    for types in islice(product(*step.choices), MOST_CALLS):
        use = Use(step.pe, step.binding, step.port, types)
        yield Producer(use, dict(zip(labels, types, strict=True)), step.port.keys)


def _is_function(step: BoundStep) -> bool:
    return bool(step.pe.inputs) and not step.pe.clears


def _is_new(value: WayValue, function: Producer) -> bool:
    """Whether the function has not yet been called on the way to the value, since the row that it is made from."""
    if value.is_stored:
        return True
    return all(step.producer is not function or step.row is not value.step.row for step in value.step.way)


def _with_fewest_fan_outs(values: list[WayValue]) -> list[WayValue]:
    fewest = min(fan_outs(value.step.way) for value in values)
    return [value for value in values if fan_outs(value.step.way) == fewest]


def _default_ways(values: list[WayValue]) -> list[WayValue]:
    """A way loses to one that goes through the same fields with `fk:defaultWay`, and a further one."""
    steps = steps_of(values)
    # The far side of a join may be made by a PE.
    steps |= steps_of(far for step in steps for far in step.far)
    if not any(map(_has_a_default_way, {step.producer for step in steps})):
        return values
    marks = {value: _marked_fields(value) for value in values}
    different = set(marks.values())
    return [value for value in values if not any(marks[value] < other for other in different)]


def _has_a_default_way(producer: Producer) -> bool:
    port = producer.use.port
    return port is not None and any(parameter.is_default_way for parameter in port.parameters)


def _marked_fields(value: WayValue) -> frozenset[tuple[str, str]]:
    passed = [value]
    for step in value.step.way:
        passed += (*step.arguments, *step.far)
    marked = set()
    for field in passed:
        port = field.step.producer.use.port
        assert port
        if any(parameter.is_default_way and parameter.label == field.label for parameter in port.parameters):
            marked.add((field.step.producer.iri, field.label))
    return frozenset(marked)


def meaning_of(value: WayValue) -> tuple[frozenset[WayValue], str]:
    """What two values have in common if they mean the same: their ingredients, and which of a PE's like outputs."""
    outputs = value.step.producer.outputs
    has_twin = sum(output == value.type for output in outputs.values()) > 1
    return ingredients(value), value.label if has_twin else ""


def _cheapest_of_each_meaning(values: list[WayValue]) -> list[WayValue]:
    by_meaning: dict[object, list[WayValue]] = {}
    for value in sorted(values, key=cost_of_calls):
        alike = by_meaning.setdefault(meaning_of(value), [])
        if len(alike) < MOST_ALIKE:
            alike.append(value)
    cheapest = [alike[0] for alike in by_meaning.values()]
    dearer = []
    for alike in by_meaning.values():
        dearer += alike[1:]
    return cheapest + dearer
